//! Validates the directory that a run writes to, and the files that it already contains.

use std::collections::HashSet;

use nestwright_formats::Format;
use nestwright_io::storage::{FileMetadata, Listing, Location};

use super::mapping::OutputMapping;
use crate::error::{Result, ResultExt};
use crate::list::Dataset;
use crate::reason::RejectionReason;
use crate::resume::journal::Journal;
use crate::table::data_file::{detect_formats, get_path_format, is_auxiliary_type};
use crate::table::directory::DirectoryTable;
use crate::table::markers::{check_no_enclosing_table, check_no_nested_table};
use crate::table::sidecars::find_summaries;
use crate::task::RewriteTask;

/// A directory that is not part of a table with a log, and has no unfinished run but its own.
pub(super) struct OutputDirectory {
    pub(super) root: Location,
    pub(super) entries: Listing,
    pub(super) journal: Journal,
}

impl OutputDirectory {
    /// Lists `root`, which is resolved and need not exist, for a run that may read `dataset`.
    pub(super) fn open(root: Location, dataset: Option<&Dataset>) -> Result<Self> {
        if root
            .get_metadata()?
            .is_some_and(|metadata| !metadata.is_directory())
        {
            return Err(RejectionReason::OutputIsFile).with_path(root);
        }
        let entries = root.list_files(&|_| true)?;
        check_no_nested_table(&root, &entries, &[])?;
        check_no_enclosing_table(&root)?;
        let journal = Journal::open_for_dataset(&root)?;
        if let Some(Dataset { table, listing, .. }) = dataset {
            journal.check_no_other_run(&table.root, &listing.other_entries)?;
        }
        journal.check_no_other_run(&root, &entries)?;
        Ok(Self {
            root,
            entries,
            journal,
        })
    }

    /// Fails if one of `other_files`, which the run does not replace, would be read together with
    /// outputs of `output_format`.
    pub(super) fn check_no_other_data(
        &self,
        other_files: Vec<(String, FileMetadata)>,
        output_format: Format,
    ) -> Result<()> {
        let formats = detect_formats(&self.root, &other_files, None)?;
        let mut data_paths = Vec::new();
        for ((path, _), format) in other_files.into_iter().zip(formats) {
            let is_data = if is_auxiliary_type(&path) {
                get_path_format(&path) == Some(output_format)
            } else {
                format.is_some()
            };
            if is_data {
                data_paths.push(path);
            }
        }
        if data_paths.is_empty() {
            return Ok(());
        }
        Err(RejectionReason::UnrelatedDataInOutput { files: data_paths }).with_path(&self.root)
    }

    /// Returns a mapping without tasks whose outputs are committed to this directory.
    pub(super) fn into_mapping(self) -> Result<OutputMapping> {
        let mut mapping = OutputMapping {
            journal: Some(self.journal),
            ..OutputMapping::default()
        };
        mapping.stale_sidecars.summaries = find_summaries(&self.root, &self.entries)?;
        mapping.output_table = Some(Box::new(DirectoryTable::new(self.root)));
        Ok(mapping)
    }
}

/// Fails if a later listing of `input` would include one of `output_paths` below `output_root`.
pub(super) fn check_output_outside_input(
    input: &DirectoryTable,
    output_root: &Location,
    output_paths: &[String],
) -> Result<()> {
    if !output_root.is_within(&input.root) {
        return Ok(());
    }
    let mut prefix = String::new();
    for directory in output_root
        .ancestors()
        .take_while(|ancestor| *ancestor != input.root)
    {
        prefix = format!("{}/{prefix}", directory.file_name());
    }
    if output_paths
        .iter()
        .any(|path| input.matches_path(&format!("{prefix}{path}")))
    {
        return Err(RejectionReason::OutputInsideInput).with_path(output_root);
    }
    Ok(())
}

/// Resolves the symbolic links in the output locations of `tasks`.
///
/// Fails if a resolved location equals an input or another output.
pub(super) fn resolve_output_links(tasks: &mut [RewriteTask]) -> Result<()> {
    let mut used_locations = HashSet::new();
    for input in tasks.iter().flat_map(RewriteTask::input_files) {
        used_locations.insert(input.file.location.canonicalize()?);
    }
    for output in tasks.iter_mut().flat_map(RewriteTask::output_files_mut) {
        let resolved_location = output.location.canonicalize()?;
        if !used_locations.insert(resolved_location.clone()) {
            let resolved_path = resolved_location.to_string();
            return Err(RejectionReason::AliasedOutput { resolved_path })
                .with_path(&output.location);
        }
        output.location = resolved_location;
    }
    Ok(())
}
