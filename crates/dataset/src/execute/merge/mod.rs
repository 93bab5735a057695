//! Writes the rows of a task's inputs to one file, or to several parts.
//!
//! `parts` writes, verifies and commits the files. Their content comes from the Parquet merge, or
//! from `rows`, the decoded rows of all inputs, which `size_limit` divides.

mod parts;
mod report;
mod rows;
mod size_limit;
mod time_units;

pub(super) use parts::{CommittedParts, write_merge};
pub(super) use report::predict_merge;
