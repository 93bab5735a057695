//! Random schemas, data and recipes, a row-by-row model of the steps, and fixtures, for
//! nestwright's tests.
//!
//! The model shares no logic with the planner or a back end: it edits each row as a tree of plain
//! values. It uses `nestwright-schema-ops` only to build the recipes that it is compared with.

#![forbid(unsafe_code)]

mod arrays;
mod cell;
mod chain;
mod directory;
mod documents;
mod model;
mod random;
mod schemas;
mod table;
mod variant;

pub use arrays::generate_batch;
pub use chain::StepChain;
pub use directory::TestDirectory;
pub use documents::{DocumentEncoding, Documents, generate_documents};
pub use fastrand::Rng;
pub use random::{choose_one, for_each_seed, one_in};
pub use schemas::{TypeSet, generate_schema};
pub use table::{Table, format_rows};
pub use variant::build_variant_column;
