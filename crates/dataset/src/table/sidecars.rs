//! Files beside the data that a rewrite makes stale: checksums, summaries and temporary files.

use std::collections::{HashMap, HashSet};

use nestwright_io::storage::{Listing, Location, get_temp_file_prefix, is_temp_file_name};

use super::data_file::get_file_name;
use crate::error::{Result, ResultExt};
use crate::message::format_name_list;

/// The Parquet summary files, which repeat the schema and the offsets of a whole dataset.
const SUMMARY_NAMES: [&str; 2] = ["_metadata", "_common_metadata"];

/// The longest file name whose checksum file has a name of at most 255 bytes.
const MAX_CHECKSUMMED_NAME_LENGTH: usize = 250;

/// The sidecar files that describe the content which a run replaces.
#[derive(Default)]
pub(crate) struct StaleSidecars {
    pub(crate) summaries: Vec<Location>,
    /// Symbolic links to files that are edited in place. Each may have its own checksum file.
    pub(crate) links: Vec<Location>,
}

impl StaleSidecars {
    /// Removes the summaries and the checksums of the links, unless `is_dry_run`.
    ///
    /// Returns a warning that names the summaries, if there are any.
    pub(crate) fn remove_files(self, is_dry_run: bool) -> Result<Option<String>> {
        if !is_dry_run {
            for link in &self.links {
                remove_checksum(link)?;
            }
            remove_with_checksums(&self.summaries)?;
        }
        if self.summaries.is_empty() {
            return Ok(None);
        }
        let verb = if is_dry_run {
            "would remove"
        } else {
            "removed"
        };
        Ok(Some(format!(
            "{verb} summary files that describe the old data: {}",
            format_name_list(&self.summaries)
        )))
    }
}

/// Removes the checksum that Hadoop keeps beside a local `file`. Spark fails on a stale one.
pub(crate) fn remove_checksum(file: &Location) -> Result<()> {
    let name = file.file_name();
    if file.as_local().is_some() && name.len() <= MAX_CHECKSUMMED_NAME_LENGTH {
        file.with_file_name(&format!(".{name}.crc")).remove_file()?;
    }
    Ok(())
}

/// Removes each of `files` in order, after its checksum.
pub(crate) fn remove_with_checksums<'a>(
    files: impl IntoIterator<Item = &'a Location>,
) -> Result<()> {
    for file in files {
        remove_checksum(file)?;
        file.remove_file()?;
    }
    Ok(())
}

/// Returns the summaries that cover `directory`: those in `entries`, which were listed below it,
/// its own, and those of the dataset that it is a partition of.
pub(crate) fn find_summaries(directory: &Location, entries: &Listing) -> Result<Vec<Location>> {
    let mut candidates: Vec<_> = entries
        .hidden_entries
        .iter()
        .filter(|relative_path| SUMMARY_NAMES.contains(&get_file_name(relative_path)))
        .map(|relative_path| directory.join(relative_path))
        .collect();
    for ancestor in directory.ancestors() {
        candidates.extend(SUMMARY_NAMES.map(|name| ancestor.join(name)));
        if !ancestor.file_name().contains('=') {
            break;
        }
    }
    let mut visited = HashSet::new();
    let mut summaries = Vec::new();
    for candidate in &candidates {
        if visited.insert(candidate)
            && let Some(metadata) = candidate.get_metadata().ignore_permission_denied()?
            && !metadata.is_directory()
        {
            summaries.push(candidate.clone());
        }
    }
    Ok(summaries)
}

/// Removes the temporary files that interrupted attempts to write `targets` have left.
///
/// It lists each local directory once. An object store has no temporary files.
pub(crate) fn remove_temp_files<'a>(targets: impl IntoIterator<Item = &'a Location>) -> Result<()> {
    let mut prefixes_by_directory: HashMap<Location, HashSet<String>> = HashMap::new();
    for target in targets {
        if target.as_local().is_some() {
            prefixes_by_directory
                .entry(target.with_file_name(""))
                .or_default()
                .insert(get_temp_file_prefix(&target.file_name()));
        }
    }
    // All prefixes have the same length.
    let prefix_length = get_temp_file_prefix("").len();
    for (directory, prefixes) in prefixes_by_directory {
        for name in directory.list_files(&|_| false)?.hidden_entries {
            if is_temp_file_name(&name)
                && let Some(prefix) = name.get(..prefix_length)
                && prefixes.contains(prefix)
            {
                directory.join(&name).remove_file()?;
            }
        }
    }
    Ok(())
}
