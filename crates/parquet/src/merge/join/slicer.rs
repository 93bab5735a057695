//! Cuts a data page at row boundaries.

use super::levels::PageLevels;
use super::page::{DataPage, LazyValues, PageValues, ReadBuffers};
use crate::column::ValueBuffer;
use crate::error::DecodeResult;
use crate::merge::format::OutputLeaf;
use crate::rle::RleDecoder;

/// A slice has at most this many entries, which bounds the memory for decoded levels.
const MAX_SLICE_LEN: usize = 20_000;

/// The entries of a page that have not been returned yet.
#[derive(Clone)]
pub(super) struct PageSlicer {
    remaining_entry_count: usize,
    repetition_decoder: RleDecoder,
    definition_decoder: RleDecoder,
    /// The repetition levels that were decoded to find the end of a row, and are not returned yet.
    repetition_levels: Vec<u32>,
    encoding: i32,
    values: PageValues,
}

impl PageSlicer {
    pub(super) fn new(
        mut page: DataPage,
        leaf: &OutputLeaf,
        buffers: &mut ReadBuffers,
    ) -> DecodeResult<Self> {
        Ok(Self {
            values: page.load_values(leaf, buffers)?,
            remaining_entry_count: page.entry_count,
            repetition_decoder: page.repetition_levels.create_decoder(),
            definition_decoder: page.definition_levels.create_decoder(),
            repetition_levels: Vec::new(),
            encoding: page.encoding,
        })
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.remaining_entry_count == 0
    }

    /// Returns the next entries, in which at most `max_row_count` rows start, or `None` if there
    /// are no such entries. Those that continue a row are returned separately.
    pub(super) fn next_slice(
        &mut self,
        max_row_count: usize,
        leaf: &OutputLeaf,
    ) -> DecodeResult<Option<DataPage>> {
        let entry_count = self.find_slice_len(max_row_count, leaf)?;
        if entry_count == 0 {
            return Ok(None);
        }
        self.remaining_entry_count -= entry_count;
        let mut levels = vec![0; entry_count];
        if leaf.max_repetition_level > 0 {
            levels = self.repetition_levels.drain(..entry_count).collect();
        }
        let repetition_levels = PageLevels::from_levels(&levels, leaf.max_repetition_level)?;
        if leaf.max_definition_level > 0 {
            levels.clear();
            self.definition_decoder.read(entry_count, &mut levels)?;
        }
        let definition_levels = PageLevels::from_levels(&levels, leaf.max_definition_level)?;
        let value_count = definition_levels.count_level(leaf.max_definition_level);
        let values = match &mut self.values {
            PageValues::Indices(decoder) => {
                let values = PageValues::Indices(decoder.clone());
                levels.clear();
                decoder.read(value_count, &mut levels)?;
                values
            }
            PageValues::Plain(bytes) => {
                let size = ValueBuffer::measure_plain(&leaf.column.descriptor, bytes, value_count)?;
                PageValues::Plain(bytes.split_to(size))
            }
        };
        let values = LazyValues::Loaded(values);
        DataPage::from_levels(
            repetition_levels,
            definition_levels,
            entry_count,
            self.encoding,
            values,
            leaf,
        )
        .map(Some)
    }

    /// Returns the number of entries in the next slice.
    fn find_slice_len(&mut self, max_row_count: usize, leaf: &OutputLeaf) -> DecodeResult<usize> {
        let max_len = self.remaining_entry_count.min(MAX_SLICE_LEN);
        if leaf.max_repetition_level == 0 {
            return Ok(max_len.min(max_row_count));
        }
        let levels = &mut self.repetition_levels;
        self.repetition_decoder
            .read(max_len - levels.len(), levels)?;
        let continues_row = levels.first().is_some_and(|&level| level > 0);
        let row_count = if continues_row { 0 } else { max_row_count };
        let mut row_starts = (0..max_len).filter(|&index| levels[index] == 0);
        Ok(match row_starts.clone().nth(row_count) {
            Some(end) => end,
            None if max_len == self.remaining_entry_count => max_len,
            // The last row may continue, so it is left for the next slice unless it is the only one.
            None => row_starts
                .next_back()
                .filter(|&end| end > 0)
                .unwrap_or(max_len),
        })
    }
}
