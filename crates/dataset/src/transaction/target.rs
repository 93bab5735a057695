//! Decides whether a run writes a Delta table, and validates the table's directory.

use nestwright_formats::FileType;
use nestwright_io::storage::Location;

use crate::error::{Result, ResultExt};
use crate::list::{Destination, ResolvedInput};
use crate::options::RewriteOptions;
use crate::reason::{RejectionReason, TableReason};
use crate::table::data_file::{detect_formats, get_file_name};
use crate::table::markers::check_no_enclosing_table;
use crate::table::parts::PartName;

/// The number of hexadecimal digits in the id of a run.
const RUN_ID_LENGTH: usize = 32;

/// Returns the resolved root of the table that a run from `input` to `destination` commits to, or
/// `None` if its outputs are plain files.
pub(crate) fn find_table_root(
    options: &RewriteOptions,
    input: &ResolvedInput,
    destination: Option<&Destination>,
) -> Result<Option<Location>> {
    let source_root = input
        .as_delta_table()
        .map(|table| table.root().canonicalize());
    let source_root = source_root.transpose()?;
    if options.incremental && (source_root.is_none() || destination.is_none()) {
        return Err(TableReason::IncrementalWithoutTables.into());
    }
    if source_root.is_none() && !options.writes_delta {
        return Ok(None);
    }
    let root = match destination {
        None => Some(source_root.clone().ok_or(TableReason::ConversionInPlace)?),
        Some(Destination::StandardOutput) => None,
        Some(Destination::Location { location, .. } | Destination::File(location)) => {
            Some(location.canonicalize()?)
        }
    };
    let is_in_place = root == source_root && root.is_some();
    let requires_table = options.writes_delta || options.incremental || is_in_place;
    let requires_files =
        options.output_format.is_some() || options.single_file || options.patch_footer;
    match root {
        Some(root) if !requires_files => {
            let is_table = requires_table || FileType::from_path(root.file_name()).is_none();
            Ok(is_table.then_some(root))
        }
        _ if requires_table => Err(TableReason::PlainOutput.into()),
        _ => Ok(None),
    }
}

/// Fails unless a new table can be created at `root`, which has no commit. It may contain the
/// files of runs that were killed before their commit.
pub(super) fn check_new_table_root(root: &Location) -> Result<()> {
    if root
        .get_metadata()?
        .is_some_and(|metadata| !metadata.is_directory())
    {
        return Err(RejectionReason::OutputIsFile).with_path(root);
    }
    if let Some(parent) = root.parent() {
        check_no_enclosing_table(&parent)?;
    }
    let mut files = root.list_files(&|_| true)?.files;
    files.retain(|(path, _)| !has_run_id(get_file_name(path)));
    let formats = detect_formats(root, &files, None)?;
    let data_files = files.into_iter().zip(formats);
    let files: Vec<_> = data_files
        .filter_map(|((path, _), format)| format.and(Some(path)))
        .collect();
    if files.is_empty() {
        return Ok(());
    }
    Err(RejectionReason::UnrelatedDataInOutput { files }).with_path(root)
}

/// Returns whether a run with a table as its output wrote the file `file_name`.
fn has_run_id(file_name: &str) -> bool {
    let run_id =
        PartName::parse(file_name).and_then(|name| name.extension.strip_suffix(".parquet"));
    run_id.is_some_and(|run_id| run_id.len() == RUN_ID_LENGTH)
}
