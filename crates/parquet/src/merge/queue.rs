//! The position of a merge in its inputs, which are opened a bounded number at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use nestwright_io::Control;
use nestwright_io::scheduler::{IO_THREAD_COUNT, map_parallel};

use super::error::MergeError;
use super::format::OutputFormat;
use super::input::MergeInputs;
use super::join::ChunkCursor;
use super::prepare::{InputChunk, PreparedInput};

/// The limits of the inputs that are opened or downloaded together.
const MAX_BATCH_LEN: usize = 32;
pub(super) const MAX_BATCH_SIZE: u64 = 16 << 20;

/// Consecutive rows of one input row group.
pub(super) struct InputSlice {
    pub input: Arc<PreparedInput>,
    /// An index into the row groups of `input`.
    pub row_group_index: usize,
    /// The rows, relative to the row group.
    pub rows: Range<u64>,
    /// The file offset and the bytes of the row group, if it has been downloaded.
    download: Option<(u64, Bytes)>,
}

impl InputSlice {
    pub(super) fn row_count(&self) -> u64 {
        self.rows.end - self.rows.start
    }

    /// Returns the compressed size of the row group, in proportion to the rows of this slice.
    pub(super) fn estimate_size(&self) -> u64 {
        let row_group = &self.input.row_groups[self.row_group_index];
        scale_count(row_group.size, self.row_count(), row_group.row_count).max(1)
    }

    /// Returns the pages of `chunk`, which belongs to this slice's row group, if they are in memory.
    pub(super) fn get_buffered_pages(&self, chunk: &InputChunk) -> Option<Bytes> {
        let (offset, bytes) = match (&chunk.file.bytes, &self.download) {
            (Some(bytes), _) => (0, bytes),
            (None, Some((offset, bytes))) if !chunk.leaf.is_converted => (*offset, bytes),
            _ => return None,
        };
        let range = &chunk.metadata.byte_range;
        Some(bytes.slice((range.start - offset) as usize..(range.end - offset) as usize))
    }

    pub(super) fn ends_row_group(&self) -> bool {
        self.rows.end == self.input.row_groups[self.row_group_index].row_count
    }

    pub(super) fn is_whole_row_group(&self) -> bool {
        self.rows.start == 0 && self.ends_row_group()
    }
}

/// Downloads each small row group that starts in `slices` with one request, instead of one for each
/// of its chunks.
pub(super) fn download_slices(slices: &mut [InputSlice]) -> Result<(), MergeError> {
    let find_request = |(position, slice): (usize, &InputSlice)| {
        let range = slice.input.find_remote_range(slice.row_group_index)?;
        (slice.rows.start == 0).then(|| (position, slice.input.clone(), range))
    };
    let requests: Vec<_> = slices.iter().enumerate().filter_map(find_request).collect();
    let results = map_parallel(&requests, IO_THREAD_COUNT, |(_, input, range)| {
        input.read_range(range)
    });
    for ((position, input, range), result) in requests.into_iter().zip(results) {
        let bytes = result.map_err(|error| MergeError::for_input(input.index, error))?;
        slices[position].download = Some((range.start, bytes));
    }
    Ok(())
}

/// Returns `count` multiplied by the ratio of `numerator` to `denominator`.
fn scale_count(count: u64, numerator: u64, denominator: u64) -> u64 {
    let result = u128::from(count) * u128::from(numerator) / u128::from(denominator.max(1));
    u64::try_from(result).unwrap_or(u64::MAX)
}

/// The rows that no output row group has taken yet. A clone is a position to return to.
#[derive(Clone)]
pub(super) struct InputQueue<'a> {
    inputs: &'a dyn MergeInputs,
    /// The open inputs that have remaining rows.
    open_inputs: VecDeque<Arc<PreparedInput>>,
    /// The index of the first input that has not been opened.
    next_input_index: usize,
    /// The size of all inputs that have been opened.
    opened_size: u64,
    /// The number of values that the plans of opened inputs have replaced with null, and that no
    /// summary has reported.
    pub invalid_value_count: u64,
    /// The next row group of the first open input, and the next row of that.
    row_group_index: usize,
    row_index: u64,
    /// If the next row is inside a row group, the cursor of each leaf.
    pub cursors: Vec<Option<ChunkCursor>>,
}

impl<'a> InputQueue<'a> {
    pub(super) fn new(inputs: &'a dyn MergeInputs) -> Self {
        Self {
            inputs,
            open_inputs: VecDeque::new(),
            next_input_index: 0,
            opened_size: 0,
            invalid_value_count: 0,
            row_group_index: 0,
            row_index: 0,
            cursors: Vec::new(),
        }
    }

    /// Returns whether [`Self::peek_slice`] would open further inputs.
    pub(super) fn is_batch_exhausted(&self) -> bool {
        self.open_inputs.is_empty() && self.next_input_index < self.inputs.count()
    }

    /// Returns the remaining rows of the next row group, or `None` after the last input.
    pub(super) fn peek_slice(
        &mut self,
        format: &OutputFormat,
        control: &Control,
    ) -> Result<Option<InputSlice>, MergeError> {
        while self.is_batch_exhausted() {
            self.open_batch(format, control)?;
        }
        Ok(self.open_inputs.front().map(|input| InputSlice {
            input: input.clone(),
            row_group_index: self.row_group_index,
            rows: self.row_index..input.row_groups[self.row_group_index].row_count,
            download: None,
        }))
    }

    /// Advances past `slice`, which is a prefix of the last result of [`Self::peek_slice`].
    pub(super) fn consume_slice(&mut self, slice: &InputSlice) {
        self.row_index = slice.rows.end;
        if slice.ends_row_group() {
            self.row_index = 0;
            self.row_group_index += 1;
        }
        if self.row_group_index == slice.input.row_groups.len() {
            self.row_group_index = 0;
            self.open_inputs.pop_front();
        }
    }

    /// Returns the size of the inputs in proportion to the consumed rows.
    pub(super) fn compute_consumed_size(&self) -> u64 {
        let get_size = |input: &Arc<PreparedInput>| self.inputs.get_size(input.index);
        let consumed_part = self.open_inputs.front().map_or(0, |input| {
            let row_counts = input.row_groups.iter().map(|row_group| row_group.row_count);
            let previous_rows: u64 = row_counts.clone().take(self.row_group_index).sum();
            let total_rows = row_counts.fold(0, u64::saturating_add);
            scale_count(get_size(input), previous_rows + self.row_index, total_rows)
        });
        self.opened_size - self.open_inputs.iter().map(get_size).sum::<u64>() + consumed_part
    }

    /// Opens at least one further input.
    fn open_batch(&mut self, format: &OutputFormat, control: &Control) -> Result<(), MergeError> {
        let mut indices = Vec::new();
        let mut batch_size = 0;
        for index in (self.next_input_index..self.inputs.count()).take(MAX_BATCH_LEN) {
            let size = self.inputs.get_size(index);
            if !indices.is_empty() && batch_size + size > MAX_BATCH_SIZE {
                break;
            }
            batch_size += size;
            indices.push(index);
        }
        self.next_input_index += indices.len();
        self.opened_size += batch_size;
        let open_input = |&index: &usize| {
            control.check_cancelled()?;
            PreparedInput::open(self.inputs, index, format, control)
        };
        let thread_count = if self.inputs.is_remote() {
            IO_THREAD_COUNT
        } else {
            control.jobs
        };
        for input in map_parallel(&indices, thread_count, open_input) {
            let input = input?;
            self.invalid_value_count += input.invalid_value_count;
            if !input.row_groups.is_empty() {
                self.open_inputs.push_back(input);
            }
        }
        Ok(())
    }
}
