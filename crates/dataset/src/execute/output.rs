//! Creates the writer of a task's output, and commits it if no input has changed.

use std::fs::File;
use std::io::{self, Write};

use nestwright_io::Control;
use nestwright_io::storage::{AtomicWriter, Location, PipeWriter, WriteOptions};

use super::content::StagedOutput;
use crate::error::{Error, ErrorKind, Result, ResultExt};
use crate::plan::context::RunContext;
use crate::plan::status::OpenedVersion;
use crate::resume::receipt::Receipt;
use crate::table::sidecars::remove_checksum;
use crate::task::{OutputFile, TaskOutput};

/// Returns a writer for `output`, which is made from the input files with `versions`.
pub(super) fn create_writer(
    context: &RunContext,
    output: &TaskOutput,
    versions: &[OpenedVersion],
    control: &Control,
) -> Result<Box<dyn AtomicWriter>> {
    let output = match output {
        TaskOutput::File(output) => output,
        TaskOutput::Pipe { location, .. } => return open_pipe(location.as_ref()),
    };
    // An edit in place must replace exactly the version that it read.
    let replaced_input = versions
        .iter()
        .find(|version| context.is_in_place() && version.input.file.location == output.location)
        .map(|version| &version.metadata);
    Ok(output.location.create_writer(WriteOptions {
        input: (versions.iter().map(|version| &version.metadata))
            .min_by_key(|metadata| metadata.count_read_permissions()),
        replaced_file: replaced_input.or(output.existing.as_ref()),
        is_in_place: replaced_input.is_some(),
        is_durable: false,
        // The other half of the memory is for the inputs.
        memory_limit: control.memory / 2,
    })?)
}

/// Opens the named pipe or device at `location`, or else standard output.
fn open_pipe(location: Option<&Location>) -> Result<Box<dyn AtomicWriter>> {
    let writer: Box<dyn Write + Send> = match location.and_then(Location::as_local) {
        Some(path) => Box::new(File::options().write(true).open(path)?),
        None => Box::new(io::stdout()),
    };
    Ok(Box::new(PipeWriter::new(writer)))
}

/// Commits `staged`, which has `stamp`, if the inputs still have `versions`.
///
/// The output is synced first, so that little time passes between the check and the rename.
pub(super) fn commit_output(
    context: &RunContext,
    mut staged: StagedOutput,
    versions: &[OpenedVersion],
    stamp: Option<&str>,
) -> Result<()> {
    let Some(output) = staged.output.as_file() else {
        context.options.check_cancelled()?;
        return Ok(staged.writer.commit()?);
    };
    staged.writer.sync_contents().with_path(&output.location)?;
    // In place, the writer checks the version when it commits.
    if !context.is_in_place() {
        check_inputs_unchanged(versions)?;
    }
    let receipt = stamp
        .zip(staged.fingerprint)
        .map(|(stamp, fingerprint)| Receipt {
            stamp: stamp.to_owned(),
            input_version: join_portable_versions(versions),
            output: fingerprint,
        });
    commit_with_receipt(context, output, staged.writer, receipt)
}

/// Fails if a local input no longer has its opened version. A store checks that on each read.
fn check_inputs_unchanged(versions: &[OpenedVersion]) -> Result<()> {
    for opened in versions {
        let location = &opened.input.file.location;
        if location.as_local().is_some() && opened.input.file.view.placeholder_schema.is_none() {
            let current = location.get_metadata()?;
            if current.is_none_or(|current| current.version != opened.metadata.version) {
                return Err(ErrorKind::Changed).with_path(location);
            }
        }
    }
    Ok(())
}

fn join_portable_versions(versions: &[OpenedVersion]) -> String {
    let versions = versions
        .iter()
        .map(|version| version.metadata.get_portable_version());
    versions.collect::<Vec<_>>().join(",")
}

/// Writes `receipt`, if there is one, and then commits `writer` as `output`.
fn commit_with_receipt(
    context: &RunContext,
    output: &OutputFile,
    writer: Box<dyn AtomicWriter>,
    receipt: Option<Receipt>,
) -> Result<()> {
    let location = &output.location;
    let Some(receipt) = receipt else {
        return commit_file(context, location, writer);
    };
    receipt.write(location, context.is_in_place())?;
    let result = commit_file(context, location, writer);
    // Only under the lock is it certain that no concurrent attempt has committed with this receipt.
    if result.is_err() && context.is_in_place() && location.as_local().is_some() {
        Receipt::get_location(location).remove_file()?;
    }
    result
}

/// Commits `writer` as the file at `location`.
pub(super) fn commit_file(
    context: &RunContext,
    location: &Location,
    writer: Box<dyn AtomicWriter>,
) -> Result<()> {
    context.options.check_cancelled()?;
    remove_checksum(location)?;
    let result = writer.commit().map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => ErrorKind::Exists.into(),
        _ => Error::from(error),
    });
    result.with_path(location)
}
