//! Reads shredded Variants without decoding them.
//!
//! Where the `value` leaves of a Variant hold only nulls, its `typed_value` leaves are ordinary
//! typed columns, and `parse-variant` is a reshape of them. [`ShreddedPlans`] derives such a plan
//! for each row group.
//!
//! | Module | Job |
//! |---|---|
//! | `group` | Finds `value` and `typed_value` in the schema |
//! | `chunks` | Summarizes the chunks of a row group, from their statistics if possible |
//! | `expose` | Turns shredded Variants into plain structs, so that a plan can address their leaves |
//! | `unshred` | Builds the reshape that replaces one call |
//! | `copied_leaves` | Combines the leaves of a derived plan with those of the original one |
//! | `plans` | Derives the plan of each row group |
//! | `scan` | Infers the type of a row group |

mod chunks;
mod copied_leaves;
mod expose;
mod group;
mod plans;
mod scan;
mod unshred;

pub(crate) use plans::ShreddedPlans;
pub use scan::scan_shredded_variants;
