//! Writes the entries of an input leaf to an output leaf, each as often as the output has it.

use std::ops::Range;
use std::sync::Arc;

use nestwright_io::Control;

use super::cursor::{ExplodeCursor, for_each_exploded_row};
use crate::column::{
    BATCH_ENTRY_COUNT, ColumnChunkReader, ColumnChunkWriter, ColumnType, LevelBatch,
    LevelTransform, WriteError,
};
use crate::decode::LeafDescriptor;
use crate::error::{DecodeError, Error};
use crate::io::range_length;
use crate::row_group::RowGroupSlice;

/// Values that are repeated at least this often on average are worth hashing into a dictionary.
const MIN_REPEATS_FOR_DEDUPLICATION: u64 = 4;

/// Produces an output leaf that has the values of an input leaf, but other rows.
pub(crate) struct LeafRewriter {
    pub input_leaf_index: usize,
    pub input_column: Arc<LeafDescriptor>,
    pub column_type: ColumnType,
    pub level_transform: LevelTransform,
    /// The indices of the explodes whose lists the leaf is inside, outermost first.
    pub exploded_by: Vec<u32>,
    /// The lowest input definition level of an entry that remains. Present if the leaf may keep
    /// its pages: it is inside the lists of all explodes, and its statistics are in `TYPE_ORDER`.
    pub min_kept_level: Option<u8>,
}

/// An error while a batch borrows its reader, which is needed to locate a [`DecodeError`].
enum BatchError {
    Decode(DecodeError),
    Write(WriteError),
}

impl From<DecodeError> for BatchError {
    fn from(error: DecodeError) -> Self {
        Self::Decode(error)
    }
}

impl LeafRewriter {
    /// Opens the input chunk of `slice`. The read-ahead budget is divided among
    /// `open_reader_count` readers.
    pub(crate) fn open_reader(
        &self,
        slice: &RowGroupSlice,
        open_reader_count: usize,
    ) -> ColumnChunkReader {
        ColumnChunkReader::new(
            slice.file,
            slice.row_group_index,
            &self.input_column,
            Some(self.column_type.descriptor.clone()),
            open_reader_count,
        )
    }

    /// Returns whether the explodes of `slice` repeat each value of this leaf several times.
    pub(crate) fn repeats_values(&self, slice: &RowGroupSlice) -> bool {
        // Only the explodes after the leaf's innermost one repeat its values.
        let first_repeating_index = self
            .exploded_by
            .last()
            .map_or(0, |&index| index as usize + 1);
        let Some(explode) = slice.explodes.get(first_repeating_index) else {
            return false;
        };
        slice.output_row_count >= MIN_REPEATS_FOR_DEDUPLICATION * explode.list_lengths.len() as u64
    }

    /// Writes the output rows of `slice` to `writer`. `reader` must be at the slice's first row.
    pub(crate) fn write_slice(
        &self,
        slice: &RowGroupSlice,
        reader: &mut ColumnChunkReader,
        writer: &mut ColumnChunkWriter,
        control: &Control,
    ) -> Result<(), WriteError> {
        let initial_row_count = writer.row_count();
        writer.start_input_chunk();
        let mut cursors = ExplodeCursor::build_cursors(&slice.explodes, &self.exploded_by);
        let mut indices = TakeIndices::default();
        let mut remaining_row_count = range_length(&slice.rows) as usize;
        while remaining_row_count > 0 {
            let (batch, row_offsets) = reader.read_rows(remaining_row_count)?;
            remaining_row_count -= row_offsets.len() - 1;
            let result = self.write_rows(
                batch,
                row_offsets,
                &mut cursors,
                &mut indices,
                writer,
                control,
            );
            match result {
                Ok(()) => {}
                Err(BatchError::Decode(error)) => return Err(reader.add_location(error).into()),
                Err(BatchError::Write(error)) => return Err(error),
            }
        }
        let row_count = writer.row_count() - initial_row_count;
        if row_count != slice.output_row_count {
            let error =
                DecodeError::list_length_mismatch("rows", slice.output_row_count, row_count);
            return Err(reader.add_location(error).into());
        }
        if slice.ends_row_group() {
            reader.check_exhausted()?;
        }
        Ok(())
    }

    /// Applies the explodes of `cursors` to the rows of `batch` that `row_offsets` delimits, and
    /// writes the results to `writer`. `indices` is a reusable buffer.
    fn write_rows(
        &self,
        batch: &LevelBatch,
        row_offsets: &[u32],
        cursors: &mut [ExplodeCursor],
        indices: &mut TakeIndices,
        writer: &mut ColumnChunkWriter,
        control: &Control,
    ) -> Result<(), BatchError> {
        let check_cancelled = || control.check_cancelled().map_err(Error::from);
        // The most common case needs no index for each output entry.
        if let [cursor] = cursors
            && self.input_column.max_repetition_level == 0
            && let Some(counts) = cursor
                .try_next_row_counts(row_offsets.len() - 1, writer.choose_step_len(&batch.values))
        {
            check_cancelled().map_err(|error| BatchError::Write(error.into()))?;
            let level_map = &self.level_transform.definition_levels;
            let result = writer.write_repeats(batch, row_offsets[0] as usize, &counts, level_map);
            return result.map_err(BatchError::Write);
        }
        let levels = &batch.repetition_levels;
        take_entries(cursors, levels, row_offsets, indices, |entry_indices| {
            check_cancelled()?;
            writer.write_entries(batch, entry_indices, &self.level_transform)
        })
    }
}

/// Applies the explodes of `cursors` to the input rows that `row_offsets` delimits, and passes the
/// entry indices of the output rows to `write_entries` in batches. `indices` is a reusable buffer.
fn take_entries(
    cursors: &mut [ExplodeCursor],
    repetition_levels: &[u32],
    row_offsets: &[u32],
    indices: &mut TakeIndices,
    mut write_entries: impl FnMut(&[u32]) -> Result<(), WriteError>,
) -> Result<(), BatchError> {
    let mut flush =
        |indices: &mut TakeIndices| write_entries(indices.drain_all()).map_err(BatchError::Write);
    let input_row_count = row_offsets.len() - 1;
    let entry_count = (row_offsets[input_row_count] - row_offsets[0]) as usize;
    let [earlier_cursors @ .., last_cursor] = cursors else {
        indices.push_sequence::<1>(row_offsets[0], entry_count);
        return flush(indices);
    };
    // The writer finds the rows of the last explode by their repetition levels, so the entries of a
    // leaf inside its list are not split here.
    let is_inside_list = last_cursor.element_level.is_some();
    if earlier_cursors.is_empty() && is_inside_list && last_cursor.min_row_count > 0 {
        last_cursor.next_lengths(input_row_count)?;
        indices.push_sequence::<1>(row_offsets[0], entry_count);
        return flush(indices);
    }
    for_each_exploded_row(earlier_cursors, repetition_levels, row_offsets, |entries| {
        let row_count = last_cursor.next_row_count()?;
        let repeat_count = if is_inside_list {
            row_count.min(1)
        } else {
            row_count
        };
        indices.push_repeats(entries, repeat_count, &mut flush)
    })?;
    flush(indices)
}

/// A buffer of entry indices that is filled in whole blocks.
#[derive(Default)]
struct TakeIndices {
    /// Only the first `len` elements are valid.
    storage: Vec<u32>,
    len: usize,
}

impl TakeIndices {
    /// Writing a whole block, whose excess the next row overwrites, saves short lists a branch.
    const BLOCK_LEN: usize = 8;

    /// Appends `count` indices that start at `start` and increase by `STEP`.
    #[inline(always)]
    fn push_sequence<const STEP: u32>(&mut self, start: u32, count: usize) {
        let required_len = self.len + count + Self::BLOCK_LEN;
        if self.storage.len() < required_len {
            self.storage.resize(2 * required_len, 0);
        }
        let mut written_count = 0;
        loop {
            let block: [u32; Self::BLOCK_LEN] = std::array::from_fn(|index| {
                start.wrapping_add(STEP * (written_count + index) as u32)
            });
            self.storage[self.len + written_count..][..Self::BLOCK_LEN].copy_from_slice(&block);
            written_count += Self::BLOCK_LEN;
            if written_count >= count {
                break;
            }
        }
        self.len += count;
    }

    /// Appends `entries` `count` times, and calls `flush` whenever the buffer has a batch of them.
    #[inline(always)]
    fn push_repeats(
        &mut self,
        entries: Range<u32>,
        count: u32,
        flush: &mut impl FnMut(&mut Self) -> Result<(), BatchError>,
    ) -> Result<(), BatchError> {
        let is_short_run = entries.len() == 1 && count as usize <= BATCH_ENTRY_COUNT;
        if is_short_run {
            self.push_sequence::<0>(entries.start, count as usize);
        } else {
            for _ in 0..count {
                if self.len >= BATCH_ENTRY_COUNT {
                    flush(self)?;
                }
                self.push_sequence::<1>(entries.start, entries.len());
            }
        }
        if self.len >= BATCH_ENTRY_COUNT {
            flush(self)?;
        }
        Ok(())
    }

    /// Returns the indices, and empties the buffer.
    fn drain_all(&mut self) -> &[u32] {
        &self.storage[..std::mem::take(&mut self.len)]
    }
}
