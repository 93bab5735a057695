//! Reads and commits the log of a Delta Lake table. It reads and writes no data pages.
//!
//! `delta_kernel` replays the log. It cannot commit a drop, a rename or a type change, so a
//! [`Transaction`] writes the commit file itself.

#![forbid(unsafe_code)]

mod action;
mod constraints;
mod engine;
mod error;
mod protocol;
mod revision;
mod schema;
mod schema_writer;
mod snapshot;
mod statistics;
mod storage;
mod transaction;

pub use action::{AddFile, DeletionVector, Metadata};
pub use error::{Error, Result};
pub use protocol::Protocol;
pub use revision::Revision;
pub use schema::{PartitionColumn, TableSchema};
pub use snapshot::Snapshot;
pub use statistics::compute_statistics;
pub use storage::{LOG_DIRECTORY, TableStorage};
pub use transaction::Transaction;
