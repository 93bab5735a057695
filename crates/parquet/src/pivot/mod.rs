//! Pivots maps and lists of entries on levels and value ids, without Arrow.
//!
//! A [`KeyRouter`](router::KeyRouter) reads the key leaf, and groups the entries of a few thousand
//! rows by key. Each output leaf then takes the levels and the value ids of its key's entries from
//! one value leaf. Only the entries of the key dictionary are hashed.

mod builder;
mod key_scan;
mod keys;
mod output;
mod router;

pub(crate) use builder::plan_pivot;
pub use key_scan::scan_pivot_keys;
