//! Columns whose values are in the paths of files: Hive partition keys, and the path itself.
//!
//! A plan has a [parameter](nestwright_schema_ops::plan::Literal::Parameter) for each such column
//! that it reads, so files with one schema share the plan.

mod checks;
mod directories;
mod keys;
mod planning;

pub(crate) use directories::DirectoryMapper;
pub(crate) use keys::{KeyTargets, KeyUsage, PartitionKeys, PathColumns};
pub(crate) use planning::KeyedPlan;
