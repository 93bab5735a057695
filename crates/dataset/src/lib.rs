//! Rewrites files and datasets.
//!
//! A file, a pipe, a directory, a glob and a distributed [`Job`] all pass through four stages:
//!
//! | Stage | Work |
//! |---|---|
//! | `list` | Resolves the input location to a pipe, a file, or the data files of a table |
//! | `plan` | Maps inputs to outputs as tasks, validates the run, and writes the journal |
//! | `execute` | Runs the tasks in parallel. Each converts its inputs and commits its outputs |
//! | `commit` | Commits the written files to the output table, and closes the journal |
//!
//! `run` connects the stages, and [`Rewrite`] is the builder of their options. The stages share
//! `table` (the files of a dataset), `read` (an open input), `task` (the unit of work) and `resume`
//! (stamps, receipts and the journal). `job` distributes a run, and `portable` serializes its
//! tasks. `inspect` has the read-only operations of [`Input`].

#![forbid(unsafe_code)]
#![allow(
    clippy::mutable_key_type,
    reason = "a Location is hashed by its URL, not by its client"
)]

mod commit;
mod derivation;
mod error;
mod execute;
mod inspect;
mod job;
mod list;
mod message;
mod options;
mod parallelism;
mod plan;
mod portable;
mod read;
mod reason;
pub mod relational;
mod report;
mod resume;
mod rewrite;
mod run;
mod scan;
mod table;
mod task;
#[cfg(feature = "delta")]
mod transaction;

pub use error::{Error, ErrorKind};
pub use inspect::input::Input;
pub use inspect::load::{load_recipe, load_schema};
pub use inspect::schema::{DatasetSchema, SchemaGroup};
pub use job::Job;
pub use portable::Task;
pub use reason::{RejectionReason, TableFormat, TableReason, UsageReason};
pub use report::{Failure, Progress, Report, SchemaReport, TableReport};
pub use rewrite::Rewrite;
