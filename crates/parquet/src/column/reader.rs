//! Reads a column chunk in batches of a few thousand entries, and returns whole rows.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::basic::{Encoding, Type};
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescPtr;

use super::fallback::{FallbackDecoder, create_fallback_decoder};
use super::values::ValueBuffer;
use crate::decode::{ChunkPageReader, LeafDescriptor};
use crate::error::{DecodeError, DecodeResult, Error, Result};
use crate::file::ParquetFile;
use crate::levels::get_bit_width;
use crate::rle::RleDecoder;

/// The number of entries that are decoded at a time. They fit in the cache of one core.
pub(crate) const BATCH_ENTRY_COUNT: usize = 8192;

/// The buffered entries of a [`ColumnChunkReader`]. The vectors have one element for each entry.
#[derive(Default)]
pub(crate) struct LevelBatch {
    pub repetition_levels: Vec<u32>,
    pub definition_levels: Vec<u32>,
    /// Indices into `values`, unspecified for nulls. Empty if only levels are read.
    pub value_ids: Vec<u32>,
    pub values: ValueBuffer,
}

/// Decodes the levels, and optionally the physical values, of one column chunk.
pub(crate) struct ColumnChunkReader {
    pages: ChunkPageReader,
    max_repetition_level: u8,
    max_definition_level: u8,
    /// The type of the values. `None` if only levels are read.
    value_type: Option<ColumnDescPtr>,
    page: PageDecoder,
    batch: LevelBatch,
    /// The index of the first entry of each row in `batch`. After the last page, the number of
    /// entries follows.
    row_offsets: Vec<u32>,
    /// The index in `row_offsets` of the next row to return.
    next_row_index: usize,
    is_exhausted: bool,
    /// The value ids of the non-null entries that were decoded last.
    non_null_ids: Vec<u32>,
    expected_row_count: u64,
    returned_row_count: u64,
}

/// The state of the current data page.
#[derive(Default)]
struct PageDecoder {
    remaining_entry_count: usize,
    repetition_levels: RleDecoder,
    definition_levels: RleDecoder,
    values: Option<PageValues>,
}

enum PageValues {
    DictionaryIndices(RleDecoder),
    Plain(Bytes),
    Fallback(FallbackDecoder),
}

impl ColumnChunkReader {
    /// Creates a reader for the chunk of `column` in the row group `row_group_index` of `file`.
    ///
    /// Values are decoded as `value_type`, or skipped if that is `None`. The read-ahead budget is
    /// divided among `open_reader_count` readers.
    pub(crate) fn new(
        file: &ParquetFile,
        row_group_index: usize,
        column: &Arc<LeafDescriptor>,
        value_type: Option<ColumnDescPtr>,
        open_reader_count: usize,
    ) -> Self {
        let values = value_type.as_deref().map(ValueBuffer::new);
        Self {
            pages: ChunkPageReader::new(file, column.clone(), row_group_index, open_reader_count),
            max_repetition_level: column.max_repetition_level,
            max_definition_level: column.max_definition_level,
            value_type,
            page: PageDecoder::default(),
            batch: LevelBatch {
                values: values.unwrap_or_default(),
                ..LevelBatch::default()
            },
            row_offsets: Vec::new(),
            next_row_index: 0,
            is_exhausted: false,
            non_null_ids: Vec::new(),
            expected_row_count: file.footer().row_groups[row_group_index].row_count,
            returned_row_count: 0,
        }
    }

    pub(crate) fn max_repetition_level(&self) -> u8 {
        self.max_repetition_level
    }

    /// Converts `error` to an [`Error`] that names this reader's column and row group.
    pub(crate) fn add_location(&self, error: DecodeError) -> Error {
        error.with_location(self.pages.describe_location())
    }

    /// Buffers at least one row, and returns the number of buffered rows. Returns an error if the
    /// chunk has no more rows.
    pub(crate) fn peek_row_count(&mut self) -> Result<usize> {
        match self.fill_batch()? {
            0 => Err(self.row_count_error(self.returned_row_count)),
            row_count => Ok(row_count),
        }
    }

    /// Returns the next rows: at least one and at most `max_row_count`.
    ///
    /// The slice has the index in the batch of each row's first entry, and then the end of the last
    /// row. Returns an error if the chunk has no more rows.
    pub(crate) fn read_rows(&mut self, max_row_count: usize) -> Result<(&LevelBatch, &[u32])> {
        let row_count = self.peek_row_count()?.min(max_row_count);
        let first_row_index = self.next_row_index;
        self.next_row_index += row_count;
        self.returned_row_count += row_count as u64;
        let row_offsets = &self.row_offsets[first_row_index..=self.next_row_index];
        Ok((&self.batch, row_offsets))
    }

    /// Returns an error if the chunk has more rows than were read.
    pub(crate) fn check_exhausted(&mut self) -> Result<()> {
        let mut row_count = self.returned_row_count;
        while let buffered_row_count @ 1.. = self.fill_batch()? {
            self.next_row_index += buffered_row_count;
            row_count += buffered_row_count as u64;
        }
        if row_count > self.returned_row_count {
            return Err(self.row_count_error(row_count));
        }
        Ok(())
    }

    fn row_count_error(&self, actual: u64) -> Error {
        self.add_location(DecodeError::count_mismatch(
            "rows",
            self.expected_row_count,
            actual,
        ))
    }

    /// Decodes entries until a whole row is buffered, and returns the number of buffered rows,
    /// which is zero at the end of the chunk.
    ///
    /// A row is whole only once the next row has started, since it may continue in another page.
    fn fill_batch(&mut self) -> Result<usize> {
        while self.next_row_index + 1 >= self.row_offsets.len() && !self.is_exhausted {
            self.discard_returned_rows();
            let result = if self.page.remaining_entry_count == 0 {
                let page = self.pages.read_next_page()?;
                self.start_page(page)
            } else {
                self.decode_entries()
            };
            result.map_err(|error| self.add_location(error))?;
        }
        Ok(self.row_offsets.len() - 1 - self.next_row_index)
    }

    /// Removes the returned rows from the batch. Only the incomplete last row remains.
    fn discard_returned_rows(&mut self) {
        if self.next_row_index == 0 {
            return;
        }
        let discarded_count = self.row_offsets[self.next_row_index] as usize;
        self.row_offsets.clear();
        self.row_offsets.push(0);
        self.next_row_index = 0;
        let batch = &mut self.batch;
        batch.repetition_levels.drain(..discarded_count);
        batch.definition_levels.drain(..discarded_count);
        if self.value_type.is_none() {
            return;
        }
        batch.value_ids.drain(..discarded_count);

        let max_level = u32::from(self.max_definition_level);
        let dictionary_len = batch.values.dictionary_len;
        let mut plain_count = 0;
        for (value_id, &level) in batch.value_ids.iter_mut().zip(&batch.definition_levels) {
            if level == max_level && *value_id as usize >= dictionary_len {
                *value_id = (dictionary_len + plain_count) as u32;
                plain_count += 1;
            }
        }
        let unused_count = batch.values.len() - dictionary_len - plain_count;
        batch.values.remove_plain_values(unused_count);
    }

    /// Prepares to decode `page`, which is `None` at the end of the chunk.
    fn start_page(&mut self, page: Option<Page>) -> DecodeResult<()> {
        let Some(page) = page else {
            self.is_exhausted = true;
            self.row_offsets
                .push(self.batch.definition_levels.len() as u32);
            return Ok(());
        };
        let mut body = page.buffer().clone();
        let (repetition_size, definition_size) = match page {
            Page::DictionaryPage { num_values, .. } => {
                return self.read_dictionary(body, num_values);
            }
            Page::DataPage { .. } => (None, None),
            Page::DataPageV2 {
                rep_levels_byte_len,
                def_levels_byte_len,
                ..
            } => (Some(rep_levels_byte_len), Some(def_levels_byte_len)),
        };
        let page_size = body.len();
        let mut split_levels = |max_level: u8, declared_size: Option<u32>| {
            let truncation_error = |needed: usize, remaining: usize| {
                DecodeError::unexpected_end(page_size - remaining, needed, remaining)
            };
            let size = match declared_size {
                Some(size) => size as usize,
                None if max_level == 0 => 0,
                None => body
                    .try_get_u32_le()
                    .map_err(|error| truncation_error(error.requested, error.available))?
                    as usize,
            };
            if size > body.len() {
                return Err(truncation_error(size, body.len()));
            }
            RleDecoder::new(body.split_to(size), get_bit_width(max_level))
        };
        let repetition_levels = split_levels(self.max_repetition_level, repetition_size)?;
        let definition_levels = split_levels(self.max_definition_level, definition_size)?;
        let values = match &self.value_type {
            Some(column) => Some(PageValues::new(column, &page, body)?),
            None => None,
        };
        self.page = PageDecoder {
            remaining_entry_count: page.num_values() as usize,
            repetition_levels,
            definition_levels,
            values,
        };
        Ok(())
    }

    fn read_dictionary(&mut self, mut body: Bytes, value_count: u32) -> DecodeResult<()> {
        let Some(column) = &self.value_type else {
            return Ok(());
        };
        let values = &mut self.batch.values;
        if values.len() > 0 || !self.row_offsets.is_empty() {
            return Err(DecodeError::invalid(format!(
                "a dictionary page of {value_count} values is not the first page of its chunk"
            )));
        }
        if column.physical_type() == Type::BOOLEAN {
            let mut decode = create_fallback_decoder(column, Encoding::PLAIN, body, value_count);
            decode(value_count as usize, values)?;
        } else {
            values.read_plain(&mut body, value_count as usize)?;
        }
        values.dictionary_len = values.len();
        Ok(())
    }

    /// Appends up to [`BATCH_ENTRY_COUNT`] entries of the current page to the batch.
    fn decode_entries(&mut self) -> DecodeResult<()> {
        let batch = &mut self.batch;
        let page = &mut self.page;
        let first_entry = batch.definition_levels.len();
        let entry_count = page.remaining_entry_count.min(BATCH_ENTRY_COUNT);
        page.remaining_entry_count -= entry_count;
        let buffered_count = first_entry + entry_count + batch.values.len();
        if u32::try_from(buffered_count).is_err() {
            return Err(DecodeError::invalid(format!(
                "a row needs {buffered_count} buffered levels and values, but the maximum is {}",
                u32::MAX
            )));
        }
        decode_levels(
            &mut page.repetition_levels,
            "repetition level",
            self.max_repetition_level,
            entry_count,
            &mut batch.repetition_levels,
        )?;
        decode_levels(
            &mut page.definition_levels,
            "definition level",
            self.max_definition_level,
            entry_count,
            &mut batch.definition_levels,
        )?;
        if let level @ 1.. = batch.repetition_levels[0] {
            return Err(DecodeError::invalid(format!(
                "the first repetition level of the column chunk is {level}, expected 0"
            )));
        }
        // Branch-free: every entry is stored, and kept only if it starts a row.
        let mut row_count = self.row_offsets.len();
        self.row_offsets.resize(row_count + entry_count, 0);
        let new_levels = &batch.repetition_levels[first_entry..];
        for (entry_index, &level) in (first_entry as u32..).zip(new_levels) {
            self.row_offsets[row_count] = entry_index;
            row_count += usize::from(level == 0);
        }
        self.row_offsets.truncate(row_count);
        self.decode_values(first_entry)
    }

    /// Appends the values and the value ids of the entries from `first_entry` on to the batch.
    fn decode_values(&mut self, first_entry: usize) -> DecodeResult<()> {
        let Some(page_values) = &mut self.page.values else {
            return Ok(());
        };
        let levels = &self.batch.definition_levels[first_entry..];
        let max_level = u32::from(self.max_definition_level);
        let non_null_count = levels.iter().filter(|&&level| level == max_level).count();
        let values = &mut self.batch.values;
        let first_plain_id = values.len() as u32;
        let non_null_ids = &mut self.non_null_ids;
        non_null_ids.clear();
        match page_values {
            PageValues::DictionaryIndices(decoder) => decoder.read(non_null_count, non_null_ids)?,
            PageValues::Plain(bytes) => values.read_plain(bytes, non_null_count)?,
            PageValues::Fallback(decode) => decode(non_null_count, values)?,
        }
        if let Some(max_index) = non_null_ids.iter().copied().max()
            && max_index as usize >= values.dictionary_len
        {
            return Err(DecodeError::invalid(format!(
                "dictionary index {max_index} is out of range for a dictionary of {} values",
                values.dictionary_len
            )));
        }
        non_null_ids.extend(first_plain_id..values.len() as u32);
        if non_null_count == levels.len() {
            self.batch.value_ids.extend_from_slice(non_null_ids);
            return Ok(());
        }
        // Branch-free: a null takes the id of the next value, or this padding after the last.
        non_null_ids.push(0);
        let mut next_index = 0;
        self.batch.value_ids.extend(levels.iter().map(|&level| {
            let value_id = non_null_ids[next_index];
            next_index += usize::from(level == max_level);
            value_id
        }));
        Ok(())
    }
}

impl PageValues {
    /// Creates the decoder for `bytes`, which are the values of `page` of `column`.
    fn new(column: &ColumnDescPtr, page: &Page, mut bytes: Bytes) -> DecodeResult<Self> {
        Ok(match page.encoding() {
            Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY => {
                // A page of nulls may lack even the bit width.
                let bit_width = bytes.try_get_u8().unwrap_or(0);
                Self::DictionaryIndices(RleDecoder::new(bytes, bit_width.into())?)
            }
            Encoding::PLAIN if column.physical_type() != Type::BOOLEAN => Self::Plain(bytes),
            encoding => {
                let value_count = page.num_values();
                Self::Fallback(create_fallback_decoder(
                    column,
                    encoding,
                    bytes,
                    value_count,
                ))
            }
        })
    }
}

/// Appends `count` levels from `decoder` to `output`, and checks them against `max_level`.
/// `level_name` is used in the error.
pub(crate) fn decode_levels(
    decoder: &mut RleDecoder,
    level_name: &'static str,
    max_level: u8,
    count: usize,
    output: &mut Vec<u32>,
) -> DecodeResult<()> {
    let start = output.len();
    if max_level == 0 {
        output.resize(start + count, 0);
        return Ok(());
    }
    decoder.read(count, output)?;
    let new_levels = &output[start..];
    // This fold has no early exit, so it is vectorized.
    let has_invalid_level = new_levels.iter().fold(false, |is_found, &level| {
        is_found | (level > max_level.into())
    });
    if has_invalid_level {
        let level = new_levels.iter().copied().max().unwrap_or_default();
        let valid_levels = 0..=max_level.into();
        return Err(DecodeError::value_out_of_range(
            level_name,
            valid_levels,
            level.into(),
        ));
    }
    Ok(())
}
