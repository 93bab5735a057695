//! The one writer of Parquet files.
//!
//! A producer, such as a rewrite or an explode, describes each output row group with a
//! [`RowGroupPlan`]: slices of input row groups, and a [`ColumnOperation`] for each output leaf.
//! [`FileWriter`] divides the plans into tasks, combines small tasks into jobs, runs the jobs in
//! parallel, and writes their results in order. It keeps a compact log of the written chunks, from
//! which it produces the page indexes and the footer.

mod buffered;
mod encode_job;
mod file_writer;
mod handoff;
mod log;
mod operation;
mod plan;
mod tasks;

pub(crate) use file_writer::{FileWriter, Workload, check_has_columns};
pub use operation::Route;
pub(crate) use operation::{ChunkBuilder, ColumnOperation, Encode, PageCopy, RewriteEntries};
pub(crate) use plan::{RowGroupPlan, estimate_encoded_size};
