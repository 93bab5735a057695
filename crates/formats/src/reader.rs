//! The reader that the formats return.

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use nestwright_io::Control;

use crate::counting::ByteCounter;
use crate::error::Error;

/// The record batches of one input, decoded on demand. It borrows the cancellation flag and the
/// progress callback of the [`Control`] with which it was opened.
pub type BatchReader<'a> = Box<dyn RecordBatchReader + Send + 'a>;

/// Returns a reader of `batches`, which have `schema`. It checks `control.cancel` before each
/// batch, and after each batch reports the bytes that were added to `input_bytes`.
pub(crate) fn build_reader<'a>(
    batches: impl Iterator<Item = Result<RecordBatch, Error>> + Send + 'static,
    schema: SchemaRef,
    input_bytes: ByteCounter,
    control: &Control<'a>,
) -> BatchReader<'a> {
    Box::new(ControlledReader {
        batches: Some(batches),
        schema,
        input_bytes,
        control: *control,
    })
}

struct ControlledReader<'a, I> {
    /// `None` after the last batch or an error.
    batches: Option<I>,
    schema: SchemaRef,
    input_bytes: ByteCounter,
    control: Control<'a>,
}

impl<I: Iterator<Item = Result<RecordBatch, Error>>> ControlledReader<'_, I> {
    fn read_batch(&mut self) -> Result<Option<RecordBatch>, Error> {
        let Some(mut batches) = self.batches.take() else {
            return Ok(None);
        };
        self.control.check_cancelled()?;
        let batch = batches.next().transpose()?;
        if batch.is_some() {
            self.batches = Some(batches);
        }
        let new_bytes = self.input_bytes.take_bytes();
        if new_bytes > 0 {
            self.control.report_progress(new_bytes);
        }
        Ok(batch)
    }
}

impl<I: Iterator<Item = Result<RecordBatch, Error>>> Iterator for ControlledReader<'_, I> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_batch().map_err(ArrowError::from).transpose()
    }
}

impl<I: Iterator<Item = Result<RecordBatch, Error>>> RecordBatchReader for ControlledReader<'_, I> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

/// Returns `control` without its progress callback, for a read that is not the pass over the input.
pub(crate) fn remove_progress<'a>(control: &Control<'a>) -> Control<'a> {
    Control {
        progress: None,
        ..*control
    }
}
