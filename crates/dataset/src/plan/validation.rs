//! Preconditions of a run that need no schema.

use nestwright_formats::Format;
use nestwright_io::storage::Location;
use nestwright_schema_ops::{Setting, hint};

use crate::error::{Error, ErrorKind, Result, ResultExt};
use crate::list::ResolvedInput;
use crate::message::format_name_list;
use crate::options::RewriteOptions;
use crate::read::reader::InputReader;
use crate::reason::{RejectionReason, UsageReason};
use crate::resume::stamp::read_stamp;
use crate::table::data_file::DataFile;
use crate::task::{RewriteTask, TaskOutput};

/// Fails if the `options` that merge, split or add columns conflict with each other, with `input`
/// or with `is_in_place`.
pub(super) fn check_layout_options(
    options: &RewriteOptions,
    input: &ResolvedInput,
    is_in_place: bool,
) -> Result<(), UsageReason> {
    if options.single_file && options.target_file_size.is_some() {
        Err(UsageReason::SingleFileWithTargetSize)
    } else if options.is_merging() && is_in_place {
        Err(UsageReason::MergeInPlace)
    } else if options.row_group_size.is_some() && options.patch_footer {
        Err(UsageReason::PatchWithRowGroupSize)
    } else if options.filename_column.is_some() && matches!(input, ResolvedInput::Pipe(_)) {
        Err(UsageReason::FilenameOfPipe)
    } else {
        Ok(())
    }
}

/// Fails unless other processes can read `input` independently of each other.
pub(super) fn check_distributable(options: &RewriteOptions, input: &ResolvedInput) -> Result<()> {
    if matches!(input, ResolvedInput::Pipe(_)) {
        return Err(UsageReason::PipeInJob.into());
    }
    let has_json = input
        .files()
        .iter()
        .any(|file| file.format == Format::JsonLines);
    if has_json && options.declared_schema.is_none() {
        return Err(UsageReason::JobRequiresSchema.into());
    }
    Ok(())
}

/// Fails if an output of `tasks` has a format that one of `options` does not apply to.
pub(super) fn check_output_formats(
    options: &RewriteOptions,
    tasks: &[RewriteTask],
) -> Result<(), UsageReason> {
    let outputs = tasks.iter().flat_map(|task| &task.outputs);
    for format in outputs.map(TaskOutput::format) {
        if options.verify && !format.is_readable() {
            return Err(UsageReason::UnverifiableFormat { format });
        }
        if options.row_group_size.is_some() && format != Format::Parquet {
            return Err(UsageReason::RowGroupsRequireParquet { format });
        }
    }
    Ok(())
}

/// Fails unless `files`, which have one format, can be edited in place with `options`.
///
/// `has_unfinished_run` is whether there is a journal to resume.
pub(super) fn check_in_place(
    options: &RewriteOptions,
    files: &[DataFile],
    has_unfinished_run: bool,
) -> Result<()> {
    let Some(first_file) = files.first() else {
        return Ok(());
    };
    let format = first_file.format;
    if let Some(output_format) = options.output_format
        && output_format != format
    {
        return Err(UsageReason::FormatChangeInPlace {
            input_format: format,
            output_format,
        }
        .into());
    }
    let is_local_parquet = format == Format::Parquet && first_file.location.as_local().is_some();
    if options.patch_footer && !is_local_parquet {
        return Err(UsageReason::PatchRequiresLocalParquet.into());
    }
    // Without a journal, only stamps can show whether the recipe was already applied.
    if options.resume && !has_unfinished_run {
        if format != Format::Parquet {
            return Err(RejectionReason::ResumeWithoutStamp { format }.into());
        }
        if options.recipe.has_naming_function() {
            check_no_stamps(options, files)?;
        }
    }
    check_no_hard_links(files)
}

/// Fails unless `options` allow an output at `location`, which is the input itself.
pub(super) fn check_overwrite_input(options: &RewriteOptions, location: &Location) -> Result<()> {
    if options.overwrite {
        return Ok(());
    }
    let hint = hint!(
        "the output is the input; use ",
        Setting::InPlace,
        " to edit it"
    );
    Err(Error::from(ErrorKind::Exists)
        .with_path(location)
        .with_hint(hint))
}

/// Fails if one of `files` has a stamp, which cannot identify a naming function.
fn check_no_stamps(options: &RewriteOptions, files: &[DataFile]) -> Result<()> {
    for file in files {
        if let Ok(reader) = InputReader::from_file(file, None, &options.create_control())
            && read_stamp(&reader).is_some()
        {
            return Err(RejectionReason::ResumeWithNamingFunction).with_path(&file.location);
        }
    }
    Ok(())
}

fn check_no_hard_links(files: &[DataFile]) -> Result<()> {
    let locations: Vec<_> = files
        .iter()
        .filter(|file| file.metadata.hard_link_count() > 1)
        .map(|file| &file.location)
        .collect();
    if locations.is_empty() {
        return Ok(());
    }
    Err(RejectionReason::HardLinks).with_path(format_name_list(&locations))
}
