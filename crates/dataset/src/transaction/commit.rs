//! Commits the files that the tasks of a run have written to a Delta table.

use std::collections::{BTreeMap, HashSet};

use nestwright_delta::{AddFile, TableSchema, TableStorage, Transaction, compute_statistics};
use nestwright_io::scheduler::{IO_THREAD_COUNT, map_parallel};
use nestwright_io::storage::{FileMetadata, Location};

use crate::error::{Error, ErrorKind, Result, ResultExt};
use crate::report::Report;
use crate::table::interface::TableTransaction;
use crate::table::partition_path::iter_partitions;
use crate::table::parts::{iter_later_parts, list_later_parts};
use crate::task::RewriteTask;

/// A transaction whose new files are not written yet. Dropping it removes them.
pub(super) struct PendingCommit {
    transaction: Transaction,
    /// The resolved root of the table, which is an ancestor of every new file.
    root: Location,
    /// The schema of the table after the commit.
    schema: TableSchema,
    /// The first file of each task, as long as no commit may refer to it.
    first_outputs: Vec<Location>,
    /// Whether a task can write more than one file.
    has_parts: bool,
}

impl PendingCommit {
    pub(super) fn new(
        transaction: Transaction,
        root: Location,
        schema: TableSchema,
        tasks: &[RewriteTask],
        has_parts: bool,
    ) -> Self {
        let outputs = tasks.iter().flat_map(RewriteTask::output_files);
        Self {
            transaction,
            root,
            schema,
            first_outputs: outputs.map(|output| output.location.clone()).collect(),
            has_parts,
        }
    }

    /// Returns an action for each file with rows that the task of `first_output` has written.
    fn describe_outputs(&self, first_output: &Location) -> Result<Vec<AddFile>> {
        let metadata = first_output.get_metadata()?;
        let metadata = metadata.ok_or(ErrorKind::Changed).with_path(first_output)?;
        let mut outputs = vec![(first_output.clone(), metadata)];
        if self.has_parts {
            outputs.extend(list_later_parts(first_output)?);
        }
        let mut files = Vec::new();
        for (location, metadata) in outputs {
            files.extend(
                self.describe_file(&location, &metadata)
                    .with_path(&location)?,
            );
        }
        Ok(files)
    }

    /// Returns the action for the file at `location`, or removes the file if it has no rows.
    fn describe_file(
        &self,
        location: &Location,
        metadata: &FileMetadata,
    ) -> Result<Option<AddFile>> {
        let (source, _) = location.open_source(metadata, 0)?;
        let leaf_count = self.transaction.get_indexed_leaf_count();
        let Some(stats) =
            compute_statistics(&*source, &self.schema.build_file_schema(), leaf_count)?
        else {
            location.remove_file()?;
            return Ok(None);
        };
        // The commit may make the only other copy of these rows eligible for deletion.
        if self.transaction.version() > 0
            && let Some(file) = source.file()
        {
            file.sync_all()?;
        }
        let ancestors = location
            .ancestors()
            .take_while(|ancestor| ancestor != &self.root);
        let mut names: Vec<_> = ancestors.map(|ancestor| ancestor.file_name()).collect();
        names.reverse();
        let relative_path = names.join("/");
        Ok(Some(AddFile {
            stats: Some(stats),
            partition_values: self.get_partition_values(&relative_path),
            ..AddFile::new(TableStorage::encode_path(&relative_path), metadata.size)
        }))
    }

    /// Returns the values in the directories of `relative_path`, by physical name.
    fn get_partition_values(&self, relative_path: &str) -> BTreeMap<String, Option<String>> {
        let mut values = BTreeMap::new();
        for column in self.schema.partition_columns() {
            let mut partitions = iter_partitions(relative_path);
            let partition = partitions.find(|partition| partition.key == column.logical_name);
            let value = partition.and_then(|partition| partition.decode_value());
            values.insert(column.physical_name.clone(), value.map(String::from));
        }
        values
    }

    /// Makes the names of the new files durable.
    fn sync_directories(&self) -> Result<()> {
        let outputs = self.first_outputs.iter();
        let directories: HashSet<_> = outputs
            .flat_map(|output| {
                output
                    .ancestors()
                    .skip(1)
                    .take_while(|parent| parent != &self.root)
            })
            .collect();
        let directories = Vec::from_iter(directories);
        map_parallel(&directories, IO_THREAD_COUNT, Location::sync_directory)
            .into_iter()
            .try_for_each(|result| result.map_err(Error::from))
    }
}

impl TableTransaction for PendingCommit {
    fn commit(mut self: Box<Self>, report: &mut Report) -> Result<()> {
        let results = map_parallel(&self.first_outputs, IO_THREAD_COUNT, |output| {
            self.describe_outputs(output)
        });
        for files in results {
            self.transaction.added_files.extend(files?);
        }
        if self.transaction.version() > 0 {
            self.sync_directories()?;
        }
        let result = self.transaction.commit();
        // After a storage error, the commit may exist.
        if matches!(result, Ok(()) | Err(nestwright_delta::Error::Storage(_))) {
            self.first_outputs.clear();
        }
        result.with_path(&self.root)?;
        report.files = self.transaction.added_files.len() as u64;
        report.table_version = Some(self.transaction.version());
        Ok(())
    }
}

impl Drop for PendingCommit {
    /// Removes the files that no commit refers to. One that remains is harmless, so errors are ignored.
    fn drop(&mut self) {
        map_parallel(&self.first_outputs, IO_THREAD_COUNT, |output| {
            let _ = output.remove_file();
            let part_count = if self.has_parts {
                list_later_parts(output).map_or(0, |parts| parts.len())
            } else {
                0
            };
            for part in iter_later_parts(output).take(part_count) {
                let _ = part.remove_file();
            }
        });
    }
}
