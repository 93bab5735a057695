//! Writes batches in a line-based text format, and encodes one range of rows on each thread.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader, StructArray};
use nestwright_io::Control;
use nestwright_io::scheduler::{Job, run_ordered};

use crate::batch_size::{RowRange, count_fields, split_rows};
use crate::error::Error;

/// The estimated size of the values that one job encodes.
const TARGET_JOB_BYTES: usize = 1 << 20;
/// Each job creates an encoder for each field, so a wide schema gets larger jobs.
const TARGET_JOB_BYTES_PER_FIELD: usize = 1 << 10;
/// The ratio of the maximum text of a job to its target size. The estimate omits keys and escapes,
/// and uses the mean size of dictionary entries, so the text can be much larger than estimated.
const MAX_TEXT_TO_TARGET_RATIO: usize = 16;

type EncodeJobs = Box<dyn Iterator<Item = Result<Job<EncodedLines, Error>, Error>> + Send>;

/// The encoding of rows in one text format.
pub(crate) trait RowEncoder: Send + Sync {
    /// Appends the lines of `rows` of `array` to `text`, until none remain or `text` has at least
    /// `max_text_bytes`. It removes the encoded rows from the start of `rows`.
    fn encode_rows(
        &self,
        array: &StructArray,
        rows: &mut Range<usize>,
        max_text_bytes: usize,
        text: &mut Vec<u8>,
    ) -> Result<(), Error>;
}

/// Writes the rows of `batches` with `encoder`, flushes `output`, and returns the number of rows.
pub(crate) fn write_rows(
    batches: impl RecordBatchReader + Send,
    encoder: Arc<dyn RowEncoder>,
    output: &mut (dyn Write + Send),
    control: &Control,
) -> Result<u64, Error> {
    let field_count = count_fields(batches.schema().fields());
    let target_bytes = TARGET_JOB_BYTES.max(field_count * TARGET_JOB_BYTES_PER_FIELD);
    let jobs = batches.flat_map(|batch| match batch {
        Ok(batch) => build_jobs(batch, encoder.clone(), target_bytes),
        Err(error) => Box::new(std::iter::once(Err(error.into()))),
    });
    let mut row_count = 0;
    run_ordered(jobs, control, |mut lines| {
        loop {
            output.write_all(&lines.text)?;
            row_count += lines.row_count as u64;
            let Some(remaining_rows) = lines.remaining_rows else {
                return Ok(());
            };
            control.check_cancelled()?;
            lines = remaining_rows.encode_lines(lines.text)?;
        }
    })?;
    output.flush()?;
    Ok(row_count)
}

/// Returns the jobs that encode `batch`, each for values of about `target_bytes`.
fn build_jobs(batch: RecordBatch, encoder: Arc<dyn RowEncoder>, target_bytes: usize) -> EncodeJobs {
    let array = Arc::new(StructArray::from(batch.clone()));
    let max_text_bytes = MAX_TEXT_TO_TARGET_RATIO * target_bytes;
    Box::new(split_rows(batch, target_bytes).map(
        move |RowRange {
                  rows,
                  estimated_bytes,
              }| {
            let pending_rows = PendingRows {
                encoder: encoder.clone(),
                array: array.clone(),
                rows,
                max_text_bytes,
            };
            let capacity = estimated_bytes.saturating_mul(2).min(max_text_bytes);
            Ok(Job::new(capacity, move || {
                pending_rows.encode_lines(Vec::with_capacity(capacity))
            }))
        },
    ))
}

/// Rows that have not been encoded.
struct PendingRows {
    encoder: Arc<dyn RowEncoder>,
    array: Arc<StructArray>,
    rows: Range<usize>,
    max_text_bytes: usize,
}

/// The text of the first `row_count` of some [`PendingRows`].
struct EncodedLines {
    text: Vec<u8>,
    row_count: usize,
    /// The rows that did not fit. The writer encodes them after it has written `text`.
    remaining_rows: Option<PendingRows>,
}

impl PendingRows {
    /// Encodes rows until none remain or the text has `max_text_bytes`. It reuses the memory of
    /// `text`, whose content it discards.
    fn encode_lines(mut self, mut text: Vec<u8>) -> Result<EncodedLines, Error> {
        text.clear();
        let first_row = self.rows.start;
        self.encoder
            .encode_rows(&self.array, &mut self.rows, self.max_text_bytes, &mut text)?;
        Ok(EncodedLines {
            text,
            row_count: self.rows.start - first_row,
            remaining_rows: (!self.rows.is_empty()).then_some(self),
        })
    }
}
