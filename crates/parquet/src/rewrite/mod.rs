//! Compiles a plan for one file to column operations and row group plans.

mod compiled;
mod exploded;
mod footer;
mod hooks;
mod operations;
mod report;
mod rewriter;

#[cfg(test)]
pub(crate) use compiled::describe_input_leaves;
#[cfg(test)]
pub(crate) use operations::{OperationContext, choose_operations};
pub use report::ColumnReport;
pub use rewriter::Rewriter;
