//! Writes the content of one output, and verifies it before it is committed.

use std::io::{self, BufReader, Seek};
use std::sync::Arc;

use nestwright_formats::Format;
use nestwright_io::storage::AtomicWriter;
use nestwright_io::{Control, FileSource, Sink, Source, WriteSummary, create_temp_file};

use crate::error::Result;
use crate::plan::context::RunContext;
use crate::read::reader::without_progress;
use crate::resume::fingerprint::{FileFingerprint, FingerprintSink};
use crate::task::TaskOutput;

/// The buffer size for copying a verified temporary file to its output.
const COPY_BUFFER_SIZE: usize = 1 << 20;

/// The source of an output's bytes.
pub(super) trait OutputContent {
    fn write_content(&mut self, sink: &mut dyn Sink, control: &Control) -> Result<WriteSummary>;

    /// Fails unless `output`, which was written last and has `row_count` rows, is correct.
    fn verify_content(
        &mut self,
        output: Arc<dyn Source>,
        row_count: u64,
        control: &Control,
    ) -> Result<()>;
}

/// An output that is completely written and verified, but not committed.
pub(super) struct StagedOutput {
    pub(super) output: TaskOutput,
    pub(super) writer: Box<dyn AtomicWriter>,
    pub(super) summary: WriteSummary,
    /// The fingerprint of the content, if the output needs a receipt.
    pub(super) fingerprint: Option<FileFingerprint>,
}

/// Writes `content` to `writer`, the writer of `output`, and verifies it if that is enabled.
pub(super) fn stage_output(
    context: &RunContext,
    content: &mut dyn OutputContent,
    output: TaskOutput,
    mut writer: Box<dyn AtomicWriter>,
    control: &Control,
) -> Result<StagedOutput> {
    let verifies = context.options.verify;
    let needs_receipt = context.config.has_journal && output.format() != Format::Parquet;
    // The bytes for a store or a pipe cannot be read back before they are committed.
    let mut temp_file = (verifies && writer.open_uncommitted().is_none())
        .then(create_temp_file)
        .transpose()?;
    let sink = match &mut temp_file {
        Some(temp_file) => temp_file,
        None => writer.sink(),
    };
    let (summary, fingerprint) = if needs_receipt {
        let mut sink = FingerprintSink::new(sink);
        let summary = content.write_content(&mut sink, control)?;
        (summary, Some(sink.into_fingerprint()))
    } else {
        (content.write_content(sink, control)?, None)
    };

    let control = without_progress(control);
    if let Some(mut temp_file) = temp_file {
        let source = Arc::new(FileSource::new(temp_file.try_clone()?)?);
        content.verify_content(source, summary.rows, &control)?;
        temp_file.rewind()?;
        let mut reader = BufReader::with_capacity(COPY_BUFFER_SIZE, temp_file);
        io::copy(&mut reader, writer.sink())?;
    } else if verifies && let Some(source) = writer.open_uncommitted() {
        content.verify_content(source?, summary.rows, &control)?;
    }
    Ok(StagedOutput {
        output,
        writer,
        summary,
        fingerprint,
    })
}
