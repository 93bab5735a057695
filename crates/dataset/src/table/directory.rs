//! A table that consists of the data files below a directory.

use std::collections::HashSet;
use std::mem;

use nestwright_formats::Format;
use nestwright_io::scheduler::{IO_THREAD_COUNT, map_parallel};
use nestwright_io::storage::{Listing, Location};

use super::data_file::{
    DataFile, detect_formats, get_file_name, get_path_format, is_auxiliary_type,
};
use super::glob::Glob;
use super::interface::{Table, TableChanges, TableListing};
use super::markers::{check_no_nested_table, strip_iceberg_log};
use crate::error::{Error, Result};
use crate::message::format_name_list;
use crate::reason::RejectionReason;

/// An output directory, and the input directory whose permissions it follows.
pub(crate) struct MirroredDirectory {
    pub(crate) output: Location,
    pub(crate) input: Option<Location>,
}

impl MirroredDirectory {
    pub(crate) fn create_output(&self) -> Result<()> {
        // The partitions of a table with a log need not be directories.
        let exists = |input: &&Location| input.as_local().is_some_and(std::path::Path::exists);
        Ok(self
            .output
            .create_directory(self.input.as_ref().filter(exists))?)
    }
}

/// A local directory or an object store prefix, optionally filtered by a glob and a format.
#[derive(Clone)]
pub(crate) struct DirectoryTable {
    pub(crate) root: Location,
    /// Selects files by their path relative to `root`.
    pub(crate) glob: Option<Glob>,
    /// Selects files by their format.
    pub(crate) format: Option<Format>,
}

impl DirectoryTable {
    /// Returns the table of all data files below `root`.
    pub(crate) fn new(root: Location) -> Self {
        Self {
            root,
            glob: None,
            format: None,
        }
    }

    /// Returns whether the glob, if there is one, matches `relative_path`.
    pub(crate) fn matches_path(&self, relative_path: &str) -> bool {
        self.glob
            .as_ref()
            .is_none_or(|glob| glob.matches(relative_path))
    }

    /// Moves the data files out of `entries`. Also returns a warning if it skips non-empty files.
    fn take_data_files(&self, entries: &mut Listing) -> Result<(Vec<DataFile>, Option<String>)> {
        let (matching_files, other_files): (Vec<_>, _) = mem::take(&mut entries.files)
            .into_iter()
            .partition(|(relative_path, _)| self.matches_path(relative_path));
        entries.files = other_files;

        let formats = detect_formats(&self.root, &matching_files, self.format)?;
        let skips_auxiliary_json = self.format.is_none()
            && formats
                .iter()
                .flatten()
                .any(|&format| format != Format::JsonLines);
        let mut files = Vec::new();
        let mut skipped_paths = Vec::new();
        for ((relative_path, metadata), format) in matching_files.into_iter().zip(formats) {
            if let Some(format) = format
                && self.format.is_none_or(|expected| expected == format)
                && !(skips_auxiliary_json
                    && format == Format::JsonLines
                    && is_auxiliary_type(&relative_path))
            {
                files.push(DataFile {
                    view: Default::default(),
                    location: self.root.join(&relative_path),
                    relative_path,
                    metadata,
                    format,
                });
                continue;
            }
            if metadata.size > 0 {
                skipped_paths.push(relative_path.clone());
            }
            entries.files.push((relative_path, metadata));
        }
        let warning = (!skipped_paths.is_empty()).then(|| {
            format!(
                "skipped files that are not {}: {}",
                self.format.map_or("data", Format::name),
                format_name_list(&skipped_paths)
            )
        });
        Ok((files, warning))
    }

    /// Returns a warning that names the hidden files in `entries` with an extension of `format`.
    fn describe_hidden_data(&self, entries: &Listing, format: Format) -> Option<String> {
        let is_data = |relative_path: &&String| {
            // macOS stores the resource fork of `name` in `._name`.
            get_path_format(relative_path) == Some(format)
                && self.matches_path(relative_path)
                && !get_file_name(relative_path).starts_with("._")
        };
        let mut hidden_paths: Vec<_> = entries.hidden_files.iter().filter(is_data).collect();
        hidden_paths.sort();
        (!hidden_paths.is_empty()).then(|| {
            format!(
                "skipped data files with a name or a directory that starts with _ or .: {}",
                format_name_list(&hidden_paths)
            )
        })
    }
}

impl Table for DirectoryTable {
    fn root(&self) -> &Location {
        &self.root
    }

    fn list_files(&self) -> Result<TableListing> {
        let mut entries = self.root.list_files(&|relative_path| {
            self.glob
                .as_ref()
                .is_none_or(|glob| glob.may_match_descendant(strip_iceberg_log(relative_path)))
        })?;
        let (files, skip_warning) = self.take_data_files(&mut entries)?;
        let Some(first_file) = files.first() else {
            let error = Error::not_found("no data files found");
            return Err(match skip_warning {
                Some(warning) => error.with_hint(warning),
                None => error,
            });
        };
        if let Some(other_file) = files.iter().find(|file| file.format != first_file.format) {
            // The JSON metadata of an Iceberg table looks like data in a second format.
            check_no_nested_table(&self.root, &entries, &files)?;
            return Err(RejectionReason::MixedFormats {
                first_file: first_file.relative_path.clone(),
                first_format: first_file.format,
                other_file: other_file.relative_path.clone(),
                other_format: other_file.format,
            }
            .into());
        }
        let hidden_warning = self.describe_hidden_data(&entries, first_file.format);
        Ok(TableListing {
            files,
            other_entries: entries,
            warnings: skip_warning.into_iter().chain(hidden_warning).collect(),
        })
    }

    /// Syncs each directory in which a file was replaced. The rename has already made each file
    /// visible, and a new file is not synced, as with `cp`.
    fn commit(&self, changes: &TableChanges) -> Result<()> {
        let directories: HashSet<_> = changes
            .written_files
            .iter()
            .filter_map(|file| file.location.as_ref())
            .filter(|location| changes.replaced_files.contains(location))
            .map(|location| location.with_file_name(""))
            .collect();
        let directories = Vec::from_iter(directories);
        for result in map_parallel(&directories, IO_THREAD_COUNT, Location::sync_directory) {
            result?;
        }
        Ok(())
    }
}
