//! Reads the decoded input of a pipeline slice by slice.

use arrow_array::RecordBatch;

use crate::decode::{ArrowDecoder, DecodedBatches, MAX_BATCH_ROWS};
use crate::error::Result;
use crate::row_group::RowGroupSlice;

/// The decoded input of an [`ArrowPipeline`](super::ArrowPipeline) for one row group.
pub(crate) struct BatchReader {
    /// `None` after the last batch of the row group.
    batches: Option<DecodedBatches>,
    /// The remainder of a batch that extended beyond the previous slice.
    pending_batch: Option<RecordBatch>,
    /// The index in the row group of the next row to return.
    next_row: u64,
}

impl BatchReader {
    /// Opens the columns of `decoder` in the row group of `slice`.
    pub(super) fn new(decoder: &ArrowDecoder, slice: &RowGroupSlice) -> Result<Self> {
        let row_groups = slice.row_group_index..=slice.row_group_index;
        Ok(Self {
            batches: Some(decoder.read_row_groups(slice.file, row_groups, MAX_BATCH_ROWS)?),
            pending_batch: None,
            next_row: 0,
        })
    }

    /// Returns the next rows of the row group of `slice` before the row `end_row`, if any remain.
    pub(super) fn read_batch(
        &mut self,
        slice: &RowGroupSlice,
        end_row: u64,
    ) -> Result<Option<RecordBatch>> {
        if self.next_row >= end_row {
            return Ok(None);
        }
        let batch = match self.pending_batch.take() {
            Some(batch) => Some(batch),
            None => self.decode_batch(slice)?,
        };
        let Some(mut batch) = batch else {
            return Ok(None);
        };
        let max_row_count = (end_row - self.next_row) as usize;
        if batch.num_rows() > max_row_count {
            self.pending_batch = Some(batch.slice(max_row_count, batch.num_rows() - max_row_count));
            batch = batch.slice(0, max_row_count);
        }
        self.next_row += batch.num_rows() as u64;
        Ok(Some(batch))
    }

    /// Decodes the next batch. After the last one, checks that the chunk has no further rows, and
    /// frees the decoder's pages.
    fn decode_batch(&mut self, slice: &RowGroupSlice) -> Result<Option<RecordBatch>> {
        let Some(batches) = &mut self.batches else {
            return Ok(None);
        };
        let batch = batches.next().transpose()?;
        let row_count = batch.as_ref().map_or(0, RecordBatch::num_rows);
        if self.next_row + row_count as u64 == slice.row_group_len() {
            batches.next().transpose()?;
            self.batches = None;
        }
        Ok(batch)
    }
}
