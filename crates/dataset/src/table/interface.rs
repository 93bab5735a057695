//! The interface between a run and the table that it reads or writes.

use std::collections::HashSet;

use nestwright_io::storage::{Listing, Location};

use super::data_file::DataFile;
use crate::error::Result;
use crate::report::Report;

/// A set of data files that readers see as one table.
pub(crate) trait Table: Send + Sync {
    /// Returns the directory that contains the table.
    fn root(&self) -> &Location;

    /// Lists the data files in path order. Fails unless there are some, all of one format.
    fn list_files(&self) -> Result<TableListing>;

    /// Makes `changes`, whose files are completely written, a durable part of the table.
    fn commit(&self, changes: &TableChanges) -> Result<()>;
}

/// The commit that makes the outputs of a run part of a table with a log, all at once. Dropping it
/// discards them.
pub(crate) trait TableTransaction: Send + Sync {
    /// Commits the outputs, which are all complete, and records the new version in `report`.
    fn commit(self: Box<Self>, report: &mut Report) -> Result<()>;
}

/// The result of [`Table::list_files`].
#[derive(Clone, Default)]
pub(crate) struct TableListing {
    pub(crate) files: Vec<DataFile>,
    /// The entries below the table's root that are not in `files`.
    pub(crate) other_entries: Listing,
    /// Warnings about skipped files.
    pub(crate) warnings: Vec<String>,
}

/// An output that a task has written or, in a dry run, would write.
#[derive(Debug)]
pub(crate) struct WrittenFile {
    /// `None` for a pipe.
    pub(crate) location: Option<Location>,
    pub(crate) row_count: u64,
    pub(crate) byte_count: u64,
}

/// The effect of a run's successful tasks on the output table.
#[derive(Debug, Default)]
pub(crate) struct TableChanges {
    pub(crate) written_files: Vec<WrittenFile>,
    /// The files that `written_files` supersede. In a directory they have the same locations.
    pub(crate) replaced_files: HashSet<Location>,
}
