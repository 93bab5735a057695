//! Detects tables with a log, whose files must not be treated as a plain directory.

use nestwright_io::storage::{Listing, Location};

use super::data_file::DataFile;
use crate::error::{Error, Result, ResultExt};
use crate::parallelism::map_requests;
use crate::reason::{RejectionReason, TableFormat};

/// The log directory that identifies the root of a table.
struct TableMarker {
    format: TableFormat,
    directory_name: &'static str,
    /// The suffix of a file in that directory. If it is empty, any entry matches.
    file_suffix: &'static str,
}

const TABLE_MARKERS: [TableMarker; 6] = [
    TableMarker::new(TableFormat::Delta, "_delta_log", ""),
    TableMarker::new(TableFormat::Hudi, ".hoodie", ""),
    TableMarker::new(TableFormat::SparkStreaming, "_spark_metadata", ""),
    TableMarker::new(TableFormat::Iceberg, "metadata", ".metadata.json"),
    TableMarker::new(TableFormat::Iceberg, "metadata", ".metadata.json.gz"),
    // In a long log, the manifests fill the first page of a listing.
    TableMarker::new(TableFormat::Iceberg, "metadata", "-m0.avro"),
];

impl TableMarker {
    const fn new(
        format: TableFormat,
        directory_name: &'static str,
        file_suffix: &'static str,
    ) -> Self {
        Self {
            format,
            directory_name,
            file_suffix,
        }
    }

    /// Returns the relative path of the table's root, if the listed `entry_path` is this marker.
    ///
    /// A listing has the hidden log directories themselves, and the files of a visible one.
    fn find_table_root<'a>(&self, entry_path: &'a str) -> Option<&'a str> {
        let log_path = if self.file_suffix.is_empty() {
            entry_path
        } else if entry_path.ends_with(self.file_suffix) {
            entry_path.rsplit_once('/')?.0
        } else {
            return None;
        };
        let (root_path, log_name) = log_path.rsplit_once('/').unwrap_or(("", log_path));
        (log_name == self.directory_name).then_some(root_path)
    }

    fn create_error(&self, table_root: &Location) -> Error {
        Error::from(RejectionReason::UnsupportedTable(self.format)).with_path(table_root)
    }
}

/// Fails if `directory`, which must be resolved, is the root of a table or is inside one.
pub(crate) fn check_no_enclosing_table(directory: &Location) -> Result<()> {
    let mut candidates = Vec::new();
    for root in directory.ancestors() {
        candidates.extend(TABLE_MARKERS.iter().map(|marker| (root.clone(), marker)));
    }
    map_requests(directory, &candidates, |(root, marker)| {
        let log_directory = root.join(marker.directory_name);
        let has_log = log_directory.contains_entry_with_suffix(marker.file_suffix);
        if has_log.ignore_permission_denied()? {
            return Err(marker.create_error(root));
        }
        Ok(())
    })?;
    Ok(())
}

/// Fails if `entries` or `data_files`, which were listed below `root`, include the log of a table.
pub(crate) fn check_no_nested_table(
    root: &Location,
    entries: &Listing,
    data_files: &[DataFile],
) -> Result<()> {
    let entry_paths = entries
        .hidden_entries
        .iter()
        .chain(entries.files.iter().map(|(path, _)| path))
        .chain(data_files.iter().map(|file| &file.relative_path));
    for entry_path in entry_paths {
        for marker in &TABLE_MARKERS {
            if let Some(root_path) = marker.find_table_root(entry_path) {
                return Err(marker.create_error(&root.join(root_path)));
            }
        }
    }
    Ok(())
}

/// Truncates `relative_path` before a `metadata` segment.
///
/// Iceberg's is the only log that is not hidden. A listing that filters by the truncated path sees
/// the log of every table that it enters.
pub(crate) fn strip_iceberg_log(relative_path: &str) -> &str {
    match relative_path.find("/metadata/") {
        Some(index) => &relative_path[..index],
        None => relative_path
            .strip_suffix("/metadata")
            .unwrap_or(relative_path),
    }
}
