//! Infers one schema from all JSON Lines files of a dataset.

use nestwright_formats::{Error as FormatError, Format, SchemaInferrer};
use nestwright_io::Control;
use nestwright_io::scheduler::map_parallel;

use super::json_schema::{InferenceSettings, JsonSchema};
use crate::error::{Result, ResultExt};
use crate::parallelism::limit_file_threads;
use crate::table::data_file::DataFile;

/// How many files, and how many of their bytes, are scanned for each thread before their results
/// are merged. This bounds the memory of a large dataset, in which each file may have its own keys.
const FILES_PER_THREAD: usize = 64;
const BYTES_PER_THREAD: u64 = 4 << 20;

/// How inference treats a file that it cannot read or parse.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UnreadableFiles {
    Fail,
    /// Skips the file, unless no file is readable. It fails later, when its rows are read.
    Skip,
}

/// Returns the schema to decode `files` with, if they are JSON Lines: `json_schema`, which is
/// inferred from all of them if it is unresolved. Returns `None` for a format that stores its schema.
pub(crate) fn resolve_json_schema(
    files: &[&DataFile],
    json_schema: Option<&JsonSchema>,
    unreadable_files: UnreadableFiles,
    control: &Control,
) -> Result<Option<JsonSchema>> {
    let Some(first_file) = files.first() else {
        return Ok(None);
    };
    let json_schema = json_schema.cloned().unwrap_or_default();
    json_schema.check_format(first_file.format)?;
    if first_file.format != Format::JsonLines {
        return Ok(None);
    }
    let JsonSchema::Unresolved(settings) = json_schema else {
        return Ok(Some(json_schema));
    };
    let inferrer = scan_files(files, &settings, unreadable_files, control)?;
    Ok(Some(JsonSchema::Inferred(settings.select_types(inferrer)?)))
}

fn scan_files(
    files: &[&DataFile],
    settings: &InferenceSettings,
    unreadable_files: UnreadableFiles,
    control: &Control,
) -> Result<SchemaInferrer> {
    let mut merged = SchemaInferrer::default();
    let mut first_error = None;
    let mut has_readable_file = false;
    for chunk in split_files(files, control.jobs) {
        let thread_count = control.jobs.min(chunk.len());
        let inferences = map_parallel(chunk, thread_count, |file| {
            let mut file_control = limit_file_threads(control, file.metadata.size, files.len());
            file_control.memory /= thread_count;
            scan_file(file, settings, &file_control)
        });
        for (file, inference) in chunk.iter().zip(inferences) {
            match inference {
                Ok(inference) => {
                    has_readable_file = true;
                    merged
                        .merge(inference)
                        .map_err(FormatError::from)
                        .with_path(&file.location)?;
                }
                Err(error) if error.is_cancelled() => return Err(error),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
    }
    match first_error {
        Some(error) if !has_readable_file || unreadable_files == UnreadableFiles::Fail => {
            Err(error)
        }
        _ => Ok(merged),
    }
}

/// Splits `files` into the groups that `thread_count` threads scan before a merge.
fn split_files<'a, 'f>(
    files: &'a [&'f DataFile],
    thread_count: usize,
) -> impl Iterator<Item = &'a [&'f DataFile]> {
    let (mut file_count, mut byte_count) = (0, 0);
    files.chunk_by(move |file, _| {
        file_count += 1;
        byte_count += file.metadata.size.min(BYTES_PER_THREAD);
        let is_full = file_count >= FILES_PER_THREAD * thread_count
            || byte_count >= BYTES_PER_THREAD * thread_count as u64;
        if is_full {
            (file_count, byte_count) = (0, 0);
        }
        !is_full
    })
}

fn scan_file(
    file: &DataFile,
    settings: &InferenceSettings,
    control: &Control,
) -> Result<SchemaInferrer> {
    let (source, _) = file.location.open_source(&file.metadata, control.memory)?;
    settings
        .scan_source(source, Some(&file.location.to_string()), control)
        .with_path(&file.location)
}
