//! Maps one file or one pipe to its output.

use std::ffi::OsStr;
use std::mem;
use std::path::Path;

use nestwright_formats::Format;
use nestwright_io::storage::{FileMetadata, Listing, Location};

use super::mapping::{OutputMapping, OutputType};
use super::partitions::{PartitionKeys, PathColumns};
use super::validation::{check_in_place, check_overwrite_input};
use crate::error::{Error, ErrorKind, Result, ResultExt};
use crate::list::{Destination, PipeInput};
use crate::options::RewriteOptions;
use crate::reason::{RejectionReason, UsageReason};
use crate::resume::journal::Journal;
use crate::table::data_file::{DataFile, get_path_format};
use crate::table::directory::{DirectoryTable, MirroredDirectory};
use crate::table::markers::check_no_enclosing_table;
use crate::table::sidecars::find_summaries;
use crate::task::{OutputFile, RewriteTask, TaskInput, TaskOutput};

/// Maps `file` to `destination`, or to itself if that is `None`.
///
/// One file needs no journal, unless its footer is patched or it `is_distributed`.
pub(super) fn map_file(
    options: &RewriteOptions,
    file: DataFile,
    destination: Option<Destination>,
    is_distributed: bool,
) -> Result<OutputMapping> {
    let needs_journal = options.patch_footer || is_distributed;
    let Some(destination) = destination else {
        let resolved_location = file.location.canonicalize()?;
        return map_in_place(options, file, resolved_location, needs_journal);
    };
    let output = resolve_output(options, destination, file.format, Some(&file))?;
    match &output {
        TaskOutput::Pipe { .. } if is_distributed => return Err(UsageReason::PipeInJob.into()),
        TaskOutput::File(output)
            if output.existing.is_some() && output.location == file.location.canonicalize()? =>
        {
            check_overwrite_input(options, &output.location)?;
            return map_in_place(options, file, output.location.clone(), needs_journal);
        }
        _ => {}
    }
    let mapping = OutputMapping {
        input_name: file.location.file_name(),
        ..create_mapping(options)
    };
    add_only_task(
        options,
        mapping,
        RewriteTask::one_to_one(file, output),
        needs_journal,
    )
}

/// Maps `pipe` to `destination`. It fails before the pipe is read if the output cannot be written.
pub(super) fn map_pipe(
    options: &RewriteOptions,
    pipe: PipeInput,
    destination: Option<Destination>,
) -> Result<OutputMapping> {
    let destination = destination.ok_or(UsageReason::PipeInPlace)?;
    let format = pipe.resolve_format(options.input_format)?;
    let output = resolve_output(options, destination, format, None)?;
    if let Some(output) = output.as_file()
        && output.has_conflict()
    {
        return Err(ErrorKind::Exists).with_path(&output.location);
    }
    let task = RewriteTask::one_to_one(TaskInput::Pipe { pipe, format }, output);
    add_only_task(options, create_mapping(options), task, false)
}

/// Maps `file` to `resolved_location`, which is its own location without symbolic links.
fn map_in_place(
    options: &RewriteOptions,
    mut file: DataFile,
    resolved_location: Location,
    needs_journal: bool,
) -> Result<OutputMapping> {
    check_in_place(options, std::slice::from_ref(&file), false)?;
    let mut mapping = OutputMapping {
        is_in_place: true,
        input_name: resolved_location.file_name(),
        ..create_mapping(options)
    };
    let link = mem::replace(&mut file.location, resolved_location);
    mapping.stale_sidecars.links.push(link);
    add_only_task(options, mapping, RewriteTask::in_place(file), needs_journal)
}

/// Returns a mapping without tasks, for an input that is not in a partition directory.
fn create_mapping(options: &RewriteOptions) -> OutputMapping {
    OutputMapping {
        partition_keys: PartitionKeys::new([], PathColumns::from_options(options)),
        ..OutputMapping::default()
    }
}

/// Completes `mapping` with `task`, which has one output, and validates that output's directory.
pub(super) fn add_only_task(
    options: &RewriteOptions,
    mut mapping: OutputMapping,
    task: RewriteTask,
    needs_journal: bool,
) -> Result<OutputMapping> {
    if let Some(output) = task.output_files().next() {
        let directory = output.location.with_file_name("");
        if output.replaces_existing() {
            let journal = Journal::open_for_file(&output.location)?;
            check_no_enclosing_table(&directory)?;
            journal.check_no_other_run(&directory, &Listing::default())?;
            if journal.previous_state().is_some() && !options.patch_footer {
                return Err(journal.create_error(RejectionReason::UnfinishedRun));
            }
            mapping.journal = needs_journal.then_some(journal);
            mapping.stale_sidecars.summaries = find_summaries(&directory, &Listing::default())?;
        } else if needs_journal {
            mapping.journal = Some(Journal::open_for_file(&output.location)?);
        }
        mapping.partition_keys =
            (mapping.partition_keys).with_output_directory(&directory, mapping.is_in_place)?;
        if directory.as_local().is_some() && directory.get_metadata()?.is_none() {
            mapping.directories.push(MirroredDirectory {
                output: directory.clone(),
                input: None,
            });
        }
        mapping.output_table = Some(Box::new(DirectoryTable::new(directory)));
    }
    mapping.tasks.push(task);
    Ok(mapping)
}

/// Returns the output of `input_file`, or else of a pipe or of merged files, in `destination`.
///
/// If `destination` is a directory, the output is in that directory, which need not exist. An
/// existing file is identified by its location after symbolic links are resolved.
pub(super) fn resolve_output(
    options: &RewriteOptions,
    destination: Destination,
    input_format: Format,
    input_file: Option<&DataFile>,
) -> Result<TaskOutput> {
    let is_exact_file = matches!(destination, Destination::File(_));
    let (mut location, has_trailing_separator) = match destination {
        Destination::StandardOutput => {
            return Ok(TaskOutput::Pipe {
                location: None,
                format: options.output_format.unwrap_or(input_format),
            });
        }
        Destination::Location {
            location,
            has_trailing_separator,
        } => (location, has_trailing_separator),
        Destination::File(location) => (location, false),
    };
    let mut existing = location.get_metadata()?;
    let is_directory = has_trailing_separator
        || existing.as_ref().is_some_and(FileMetadata::is_directory)
        || location.file_name().is_empty();
    if is_directory && !is_exact_file {
        let file = match input_file {
            Some(file) => file,
            None if options.single_file => {
                return Err(RejectionReason::OutputIsDirectory).with_path(location);
            }
            None => return Err(UsageReason::PipeToDirectory).with_path(location),
        };
        location =
            location.join(&OutputType::new(options.output_format, None).get_output_name(file));
        existing = location.get_metadata()?;
    }
    let format = match options.output_format {
        Some(format) => format,
        None => infer_output_format(&location, input_format, input_file)?,
    };
    match &existing {
        Some(metadata) if metadata.is_pipe() => {
            let location = Some(location);
            return Ok(TaskOutput::Pipe { location, format });
        }
        Some(metadata) if metadata.is_directory() => {
            return Err(RejectionReason::OutputIsDirectory).with_path(location);
        }
        Some(_) => location = location.canonicalize()?,
        None if is_directory || is_exact_file => {}
        None => check_parent_exists(&location)?,
    }
    Ok(TaskOutput::File(OutputFile {
        location,
        format,
        existing,
        may_replace: options.overwrite,
        later_part_count: 0,
    }))
}

/// Returns the format that the extension of `output` stands for.
///
/// It is `input_format` if `output` has no extension, or the same one as `input_file`.
fn infer_output_format(
    output: &Location,
    input_format: Format,
    input_file: Option<&DataFile>,
) -> Result<Format> {
    let name = output.file_name();
    let format = get_path_format(&name);
    let has_input_extension = input_file.is_some_and(|file| {
        let path = &file.relative_path;
        get_extension(path) == get_extension(&name) && get_path_format(path) == format
    });
    match get_extension(&name) {
        Some(extension) if !has_input_extension => format
            .ok_or_else(|| UsageReason::UnknownOutputExtension {
                extension: extension.display().to_string(),
            })
            .with_path(output),
        _ => Ok(input_format),
    }
}

fn check_parent_exists(output: &Location) -> Result<()> {
    let directory = output.with_file_name("");
    if directory.as_local().is_some() && directory.get_metadata()?.is_none() {
        return Err(Error::not_found("the parent directory does not exist").with_path(output));
    }
    Ok(())
}

fn get_extension(name: &str) -> Option<&OsStr> {
    Path::new(name).extension()
}
