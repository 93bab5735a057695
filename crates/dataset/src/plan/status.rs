//! Determines the status of a task's files: locked, already rewritten, or pending.
//!
//! Planning does this for all tasks of a run with a journal. Each task does it again when it runs,
//! because another process may have written the files in between.

use std::io;
use std::time::Duration;

use nestwright_formats::Format;
use nestwright_io::scheduler::run_blocking;
use nestwright_io::storage::{FileLock, FileMetadata};
use nestwright_io::{Control, Source};
use nestwright_parquet::ParquetFile;

use super::cache::CachedPlan;
use super::context::RunContext;
use crate::error::{Result, ResultExt};
use crate::read::reader::InputReader;
use crate::reason::RejectionReason;
use crate::resume::footer_patch::roll_back_patch;
use crate::resume::receipt::Receipt;
use crate::resume::stamp::{STAMP_KEY, StampMatch, StampedInput, read_stamp};
use crate::table::data_file::DataFile;
use crate::task::{InputFile, OutputFile, RewriteTask};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// An open input file to which the recipe has not been applied yet.
pub(crate) struct PendingFile<'a> {
    pub(crate) reader: InputReader,
    pub(crate) version: OpenedVersion<'a>,
}

/// The version of an input file that was opened, which may be newer than the listed one.
#[derive(Clone)]
pub(crate) struct OpenedVersion<'a> {
    pub(crate) input: &'a InputFile,
    pub(crate) metadata: FileMetadata,
}

impl<'a> OpenedVersion<'a> {
    /// Returns the version of `input` that was listed.
    pub(crate) fn from_listing(input: &'a InputFile) -> Self {
        Self {
            input,
            metadata: input.file.metadata.clone(),
        }
    }
}

/// Locks each local file that `task` replaces or patches. A dry run locks nothing.
pub(crate) fn lock_outputs(context: &RunContext, task: &RewriteTask) -> Result<Vec<FileLock>> {
    let mut locks = Vec::new();
    for output in task.output_files() {
        if output.replaces_existing() && !context.options.dry_run {
            locks.extend(lock_output(context, output)?);
        }
    }
    Ok(locks)
}

fn lock_output(context: &RunContext, output: &OutputFile) -> Result<Option<FileLock>> {
    let Some(path) = output.location.as_local() else {
        return Ok(None);
    };
    loop {
        match FileLock::try_acquire(path) {
            Ok(Some(lock)) => return Ok(Some(lock)),
            Ok(None) if context.config.is_distributed => context.options.check_cancelled()?,
            Ok(None) => return Err(RejectionReason::FileLocked).with_path(&output.location),
            // An unreadable file can be replaced, and no in-place edit can be reading it.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(None),
            Err(error) => return Err(error).with_path(&output.location),
        }
        run_blocking(|| std::thread::sleep(LOCK_POLL_INTERVAL));
    }
}

/// Opens `input`. Returns `None` if the run is in place and has already rewritten the file.
///
/// It rolls back an interrupted footer patch, for which the caller must hold the file's lock.
pub(crate) fn open_pending_file<'a>(
    context: &RunContext,
    input: &'a InputFile,
    control: &Control,
) -> Result<Option<PendingFile<'a>>> {
    let file = &input.file;
    // The other half of the memory is for the output.
    let (source, metadata) = file.open_source(control.memory / 2, control)?;
    if file.format != Format::Parquet && has_completed_receipt(context, input, &*source, &metadata)?
    {
        return Ok(None);
    }
    // An interrupted patch can leave an invalid file, so an error is deferred past the rollback.
    let json_schema = context.json_schema.as_ref();
    let reader = InputReader::from_source(source.clone(), file.format, json_schema, control);
    if let Ok(reader) = &reader
        && let Some(stamp) = read_stamp(reader)
    {
        if context.config.stamps.is_completed(stamp) {
            return Ok(None);
        }
        if context.config.stamps.has_other_hash_key(stamp) {
            return Err(RejectionReason::HashKeyMismatch.into());
        }
    }
    if context.options.patch_footer
        && !context.options.dry_run
        && let Some(fingerprint) = input.fingerprint
        && roll_back_patch(&file.location, &*source, fingerprint)?
    {
        return open_pending_file(context, input, control);
    }
    Ok(Some(PendingFile {
        reader: reader?,
        version: OpenedVersion { input, metadata },
    }))
}

/// Returns whether `input`, a JSON Lines or IPC file that was opened as `source` with `metadata`,
/// is the output of this in-place run. Fails if neither that nor the opposite can be proved.
fn has_completed_receipt(
    context: &RunContext,
    input: &InputFile,
    source: &dyn Source,
    metadata: &FileMetadata,
) -> Result<bool> {
    if !context.config.skips_completed || !context.is_in_place() {
        return Ok(false);
    }
    let location = &input.file.location;
    if let Some(receipt) = Receipt::read(location)?
        && context.config.stamps.is_completed(&receipt.stamp)
    {
        if receipt.output.matches_contents(source)? {
            return Ok(true);
        }
        if receipt.input_version == metadata.get_portable_version() {
            return Ok(false);
        }
        let receipt = Some(Receipt::get_location(location).to_string());
        return Err(RejectionReason::ModifiedSinceInterruption { receipt }.into());
    }
    // A version 1 journal has the fingerprint of each input, and nothing about its output.
    if let Some(fingerprint) = input.fingerprint
        && !fingerprint.matches_contents(source)?
    {
        return Err(RejectionReason::ModifiedSinceInterruption { receipt: None }.into());
    }
    Ok(false)
}

/// Returns the stamps that identify a new output of `file`, in the version of `metadata`, with
/// `plan`. The first is the one to write.
///
/// New JSON files can add fields to an inferred schema. An output that does not depend on those
/// remains current, so its stamp identifies the plan's result. Stored stamps may have the plan's id.
pub(crate) fn compute_file_stamps(
    context: &RunContext,
    file: &DataFile,
    metadata: &FileMetadata,
    plan: &CachedPlan,
) -> Vec<String> {
    let is_inferred = file.format == Format::JsonLines && context.options.declared_schema.is_none();
    let result_digest = is_inferred.then(|| plan.get_result_digest());
    let compute_stamp = |plan_id| {
        let input = describe_input(context, file, plan_id, &metadata.version);
        context.config.stamps.compute_output_stamp([input])
    };
    let plan_ids = result_digest.into_iter().chain([plan.id.as_str()]);
    plan_ids.map(compute_stamp).collect()
}

/// Returns the stamp of the outputs of `task` in a run that merges, unless the task has a pipe.
pub(crate) fn compute_group_stamp(context: &RunContext, task: &RewriteTask) -> Option<String> {
    let schema_digest = context.unification.as_ref()?.digest();
    let inputs = task.input_files().map(|InputFile { file, .. }| {
        describe_input(
            context,
            file,
            schema_digest,
            file.metadata.get_portable_version(),
        )
    });
    (!task.has_pipe()).then(|| context.config.stamps.compute_output_stamp(inputs))
}

fn describe_input<'a>(
    context: &'a RunContext,
    file: &'a DataFile,
    plan_id: &'a str,
    version: &'a str,
) -> StampedInput<'a> {
    let derivation = context.options.derivation.as_ref();
    StampedInput {
        plan_id,
        relative_path: &file.relative_path,
        version,
        derivation_digest: derivation.map(|table| table.get_input_digest(&file.relative_path)),
    }
}

/// Compares the stamp of the file at `output` with `expected_stamps`, those that identify what the
/// run would write there. Returns `None` if there is no such file.
pub(crate) fn compare_output_stamp(
    context: &RunContext,
    output: &OutputFile,
    expected_stamps: &[String],
) -> Option<StampMatch> {
    let stamp = read_output_stamp(output, output.existing.as_ref()?);
    let compare = |expected: &String| {
        Some(
            context
                .config
                .stamps
                .compare_stamps(expected, stamp.as_ref()?),
        )
    };
    let best_match = expected_stamps.iter().filter_map(compare).min();
    Some(best_match.unwrap_or(StampMatch::Foreign))
}

/// Returns the stamp in the footer of `output`, or in a receipt that matches its content.
fn read_output_stamp(output: &OutputFile, metadata: &FileMetadata) -> Option<String> {
    if output.format == Format::Parquet {
        let file = open_parquet_output(output, metadata)?;
        return file.get_metadata_value(STAMP_KEY).map(str::to_owned);
    }
    let receipt = Receipt::read(&output.location).ok()??;
    let (source, _) = output.location.open_source(metadata, 0).ok()?;
    let is_intact = receipt.output.matches_contents(&*source).ok()?;
    is_intact.then_some(receipt.stamp)
}

/// Opens the file with `metadata` at `output`, if the output is Parquet and the file is valid.
pub(crate) fn open_parquet_output(
    output: &OutputFile,
    metadata: &FileMetadata,
) -> Option<ParquetFile> {
    if output.format != Format::Parquet {
        return None;
    }
    let (source, _) = output.location.open_source(metadata, 0).ok()?;
    ParquetFile::open(source).ok()
}
