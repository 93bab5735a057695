//! Appends the pages of input chunks to one output chunk.

use std::sync::Arc;

use bytes::Bytes;
use nestwright_io::Control;

use super::cursor::ChunkCursor;
use super::page::{DataPage, InputDictionary, PageValues, ReadBuffers};
use super::pages::{OutputPages, WriteBuffers};
use super::slicer::PageSlicer;
use crate::codec::CompressionCodec;
use crate::column::{DistinctIds, ValueBuffer};
use crate::error::{DecodeError, Error, Result};
use crate::merge::format::OutputLeaf;
use crate::output::{EncodedChunk, SpillPool};
use crate::thrift::enums::encoding;
use crate::types::PhysicalType;
use crate::writer::Route;

/// An input page whose plain values exceed this size is cut into parts of a quarter of it.
const MAX_APPENDED_SIZE: usize = 2 << 20;
/// If plain pages follow a dictionary of this size, the writer of the input has filled it.
const MIN_FULL_DICTIONARY_SIZE: usize = 512 << 10;
/// The sizes of a dictionary of fixed-width values and of byte arrays from which compressing it
/// together with other values gains too little.
const MIN_MOVED_FIXED_WIDTH_SIZE: usize = 8 << 10;
const MIN_MOVED_BYTE_ARRAY_SIZE: usize = 32 << 10;

/// The state that one thread reuses for all its chunks.
#[derive(Default)]
pub(crate) struct JoinBuffers {
    read: ReadBuffers,
    write: WriteBuffers,
    value_ids: Vec<u32>,
    distinct_ids: DistinctIds,
}

/// An error whose location, if it is a [`DecodeError`], is the current input chunk.
enum JoinError {
    Decode(DecodeError),
    Other(Error),
}

impl From<DecodeError> for JoinError {
    fn from(error: DecodeError) -> Self {
        Self::Decode(error)
    }
}

impl From<Error> for JoinError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

type JoinResult<T = ()> = Result<T, JoinError>;

/// Builds one output chunk from consecutive rows of any number of input chunks.
pub(crate) struct ChunkJoiner<'a> {
    leaf: &'a OutputLeaf,
    output: OutputPages<'a>,
    row_count: u64,
    route: Route,
    /// The number of entries of the input dictionary that have an output index.
    mapped_count: usize,
    /// The values of the current page end with this many leading entries of the input dictionary,
    /// which have not been copied. If they become the whole dictionary, it is moved instead.
    deferred_count: usize,
    /// Whether the current page must end with the current row.
    is_page_closed: bool,
}

impl<'a> ChunkJoiner<'a> {
    /// Starts a chunk of `leaf`, in a row group of `leaf_count` leaves and at most about
    /// `expected_row_count` rows. Its pages are kept in `spill_pool`.
    pub(crate) fn new(
        leaf: &'a OutputLeaf,
        leaf_count: usize,
        expected_row_count: u64,
        spill_pool: Arc<SpillPool>,
    ) -> Self {
        Self {
            leaf,
            output: OutputPages::new(leaf, leaf_count, expected_row_count, spill_pool),
            row_count: 0,
            route: Route::Relevel,
            mapped_count: 0,
            deferred_count: 0,
            is_page_closed: false,
        }
    }

    pub(crate) fn row_count(&self) -> u64 {
        self.row_count
    }

    /// Returns the slowest route that any page has taken.
    pub(crate) fn route(&self) -> Route {
        self.route
    }

    /// Returns whether the keys of a categorical column cannot address the whole dictionary.
    pub(crate) fn has_too_many_categories(&self) -> bool {
        self.output.dictionary.len() > self.leaf.max_category_count
    }

    /// Appends the next `row_count` rows of `cursor`.
    pub(crate) fn append_rows(
        &mut self,
        cursor: &mut ChunkCursor,
        row_count: u64,
        buffers: &mut JoinBuffers,
        control: &Control,
    ) -> Result<()> {
        if !self.leaf.codec.accepts_pages_of(cursor.codec as i32) {
            self.route = self.route.max(Route::Recompress);
        }
        self.clear_index_map();
        let end = self.row_count + row_count;
        let mut result = Ok(());
        while result.is_ok()
            && let Some(page) =
                cursor.read_page(end - self.row_count, self.leaf, &mut buffers.read)?
        {
            control.check_cancelled()?;
            self.row_count += page.row_count as u64;
            result = self.append_page(page, cursor, buffers);
        }
        match result.and_then(|()| self.copy_deferred_values(cursor, buffers)) {
            Ok(()) => Ok(()),
            Err(JoinError::Decode(error)) => Err(cursor.add_location(self.leaf, error)),
            Err(JoinError::Other(error)) => Err(error),
        }
    }

    pub(crate) fn finish(self, buffers: &mut JoinBuffers) -> Result<EncodedChunk> {
        self.output.finish(&mut buffers.write)
    }

    fn clear_index_map(&mut self) {
        self.output.dictionary.clear_value_ids();
        self.mapped_count = 0;
    }

    /// Appends `page`, which belongs to the chunk of `cursor`.
    fn append_page(
        &mut self,
        mut page: DataPage,
        cursor: &ChunkCursor,
        buffers: &mut JoinBuffers,
    ) -> JoinResult {
        if !page.is_dictionary_encoded() || page.non_null_count == 0 {
            self.copy_deferred_values(cursor, buffers)?;
        }
        if !page.continues_row {
            if !self.output.is_plain() && self.ends_dictionary(&page, cursor) {
                self.output.switch_to_plain(&mut buffers.write)?;
            }
            if self.deferred_count == 0 && (self.is_page_closed || self.output.is_page_full()) {
                self.is_page_closed = false;
                self.output.flush_page(&mut buffers.write)?;
            }
        }
        // Readers expose the dictionary of a categorical column, with its order and unused values.
        if self.leaf.column.is_categorical
            && !self.output.is_plain()
            && self.mapped_count == 0
            && page.is_dictionary_encoded()
            && let Some(dictionary) = &cursor.dictionary
        {
            let values = dictionary.load_values(self.leaf, &mut buffers.read)?;
            self.mapped_count = self
                .output
                .dictionary
                .add_values(values, 0..values.len() as u32);
        }
        if page.non_null_count == 0 {
            return Ok(self.output.page.append_entries(&page, self.leaf)?);
        }
        // pyarrow reads a categorical column only from dictionary-encoded and plain pages.
        let is_readable = page.encoding == encoding::PLAIN || !self.leaf.column.is_categorical;
        if let Some(bytes) = page
            .movable_bytes
            .take_if(|_| self.output.is_plain() && is_readable)
        {
            return self.move_page(page, &bytes, cursor, buffers);
        }
        match page.load_values(self.leaf, &mut buffers.read)? {
            PageValues::Indices(mut decoder) => {
                buffers.value_ids.clear();
                decoder.read(page.non_null_count, &mut buffers.value_ids)?;
                self.append_indices(page, cursor, buffers)
            }
            PageValues::Plain(bytes) if bytes.len() > MAX_APPENDED_SIZE && page.row_count > 1 => {
                self.append_in_parts(page, bytes.len(), cursor, buffers)
            }
            PageValues::Plain(bytes) => self.append_plain_values(page, bytes, buffers),
        }
    }

    /// Returns whether `page` of the chunk of `cursor` should be the first plain page.
    fn ends_dictionary(&self, page: &DataPage, cursor: &ChunkCursor) -> bool {
        if page.non_null_count == 0 {
            return false;
        }
        if page.is_dictionary_encoded() {
            return self.output.is_dictionary_full() && !self.leaf.column.is_categorical;
        }
        let dictionary_size = cursor
            .dictionary
            .as_ref()
            .map_or(0, |page| page.stored.uncompressed_size);
        // The writer of the input has chosen an encoding that suits these values.
        let has_special_encoding = page.movable_bytes.is_some() && page.encoding != encoding::PLAIN;
        self.output.is_dictionary_full()
            || dictionary_size >= MIN_FULL_DICTIONARY_SIZE
            || (has_special_encoding && self.output.dictionary.len() == 0)
    }

    /// Appends `page`, whose values take `plain_size` bytes, in slices of fewer rows.
    fn append_in_parts(
        &mut self,
        page: DataPage,
        plain_size: usize,
        cursor: &ChunkCursor,
        buffers: &mut JoinBuffers,
    ) -> JoinResult {
        let row_count = (page.row_count / plain_size.div_ceil(MAX_APPENDED_SIZE / 4)).max(1);
        let mut slicer = PageSlicer::new(page, self.leaf, &mut buffers.read)?;
        while let Some(slice) = slicer.next_slice(row_count, self.leaf)? {
            self.append_page(slice, cursor, buffers)?;
        }
        Ok(())
    }

    /// Appends `page`, whose stored form is `bytes`, as a page of its own.
    fn move_page(
        &mut self,
        mut page: DataPage,
        bytes: &[u8],
        cursor: &ChunkCursor,
        buffers: &mut JoinBuffers,
    ) -> JoinResult {
        self.output.flush_page(&mut buffers.write)?;
        let mut nan_count = 0;
        if self.needs_values(&page)
            && let PageValues::Plain(bytes) = page.load_values(self.leaf, &mut buffers.read)?
        {
            let values = self.read_plain_values(&page, bytes, buffers)?;
            nan_count =
                self.summarize_values(&mut page, &values, &buffers.value_ids, &buffers.value_ids);
        }
        let moved_page = self.output.adapt_page(
            bytes,
            cursor.codec,
            cursor.has_valid_statistics,
            &mut buffers.write,
        )?;
        Ok(self.output.add_moved_page(moved_page, page, nan_count)?)
    }

    /// Appends `page`, whose values are the plain-encoded `bytes`.
    fn append_plain_values(
        &mut self,
        mut page: DataPage,
        bytes: Bytes,
        buffers: &mut JoinBuffers,
    ) -> JoinResult {
        if page.encoding != encoding::PLAIN
            && self.leaf.column.physical_type != PhysicalType::Boolean
        {
            self.route = Route::Encode;
        }
        let values = self.read_plain_values(&page, bytes, buffers)?;
        let value_ids = &buffers.value_ids;
        let nan_count = self.summarize_values(&mut page, &values, value_ids, value_ids);
        let output = &mut self.output;
        if output.is_plain() {
            output
                .page
                .plain_values
                .extend_from_slice(values.as_bytes());
        } else {
            output
                .dictionary
                .add_values(&values, value_ids.iter().copied());
            output
                .dictionary
                .append_indices(value_ids, &mut output.page.indices);
            output.page.indexed_size += values.as_bytes().len();
            self.clear_index_map();
        }
        self.append_entries(&page, nan_count)
    }

    /// Appends `page`, whose values are the dictionary indices `buffers.value_ids`.
    fn append_indices(
        &mut self,
        mut page: DataPage,
        cursor: &ChunkCursor,
        buffers: &mut JoinBuffers,
    ) -> JoinResult {
        let max_index = buffers.value_ids.iter().copied().fold(0, u32::max);
        let dictionary_len = cursor
            .dictionary
            .as_ref()
            .map_or(0, |dictionary| dictionary.len);
        let Some(dictionary) = cursor
            .dictionary
            .as_deref()
            .filter(|_| (max_index as usize) < dictionary_len)
        else {
            return Err(DecodeError::invalid(format!(
                "dictionary index {max_index} is out of range for a dictionary of {dictionary_len} values"
            )).into());
        };
        if self.continues_dictionary(dictionary, &buffers.value_ids) {
            return self.append_deferred_values(page, dictionary, buffers);
        }
        self.copy_deferred_values(cursor, buffers)?;
        let values = dictionary.load_values(self.leaf, &mut buffers.read)?;
        let value_ids = &buffers.value_ids[..];
        let plain_size = values.sum_plain_sizes(value_ids);
        let is_plain = self.output.is_plain();
        if is_plain && plain_size > MAX_APPENDED_SIZE && page.row_count > 1 {
            return self.append_in_parts(page, plain_size, cursor, buffers);
        }
        let has_unmapped_entries = !is_plain && self.mapped_count < values.len();
        let mut distinct_ids = &[][..];
        if has_unmapped_entries || self.needs_values(&page) {
            distinct_ids = buffers.distinct_ids.find_distinct(value_ids, values.len());
        }
        let nan_count = self.summarize_values(&mut page, values, value_ids, distinct_ids);
        let output = &mut self.output;
        if is_plain {
            values.gather_plain(value_ids, &mut output.page.plain_values);
        } else {
            if has_unmapped_entries {
                self.mapped_count += output
                    .dictionary
                    .add_values(values, distinct_ids.iter().copied());
            }
            output
                .dictionary
                .append_indices(value_ids, &mut output.page.indices);
            output.page.indexed_size += plain_size;
        }
        self.append_entries(&page, nan_count)
    }

    /// Returns whether `indices` are the next entries of a `dictionary` that can be moved. The page
    /// of a dictionary of unique values is also the plain encoding of the whole chunk.
    fn continues_dictionary(&self, dictionary: &InputDictionary, indices: &[u32]) -> bool {
        let size = dictionary.stored.uncompressed_size;
        let has_suitable_size = match self.output.dictionary.values().fixed_width() {
            Some(width) => size >= MIN_MOVED_FIXED_WIDTH_SIZE && size == width * dictionary.len,
            None => size >= MIN_MOVED_BYTE_ARRAY_SIZE,
        };
        let first_index = self.deferred_count as u32;
        let find_differences = |bits, (expected, &index): (u32, &u32)| bits | (expected ^ index);
        self.output.is_plain()
            && has_suitable_size
            && size <= MAX_APPENDED_SIZE
            && [dictionary.stored.codec, self.leaf.codec.kind] == [CompressionCodec::Snappy; 2]
            && indices.last() == Some(&(first_index + indices.len() as u32 - 1))
            && (first_index..).zip(indices).fold(0, find_differences) == 0
    }

    /// Appends `page`, whose values are the next entries of `dictionary`.
    fn append_deferred_values(
        &mut self,
        mut page: DataPage,
        dictionary: &InputDictionary,
        buffers: &mut JoinBuffers,
    ) -> JoinResult {
        let mut nan_count = 0;
        if self.needs_values(&page) {
            let values = dictionary.load_values(self.leaf, &mut buffers.read)?;
            nan_count =
                self.summarize_values(&mut page, values, &buffers.value_ids, &buffers.value_ids);
        }
        self.deferred_count += page.non_null_count;
        if self.deferred_count == dictionary.len
            && self
                .output
                .page
                .append_compressed_dictionary(dictionary, &buffers.write.compression)?
        {
            self.deferred_count = 0;
            // Unused bytes may follow the last byte array, and must not precede another value.
            self.is_page_closed = self.leaf.column.physical_type == PhysicalType::ByteArray;
        }
        self.append_entries(&page, nan_count)
    }

    /// Copies the deferred entries of the dictionary of `cursor` to the current page.
    fn copy_deferred_values(
        &mut self,
        cursor: &ChunkCursor,
        buffers: &mut JoinBuffers,
    ) -> JoinResult {
        if let count @ 1.. = std::mem::take(&mut self.deferred_count)
            && let Some(dictionary) = &cursor.dictionary
        {
            let values = dictionary.load_values(self.leaf, &mut buffers.read)?;
            self.output
                .page
                .plain_values
                .extend_from_slice(values.get_plain_prefix(count));
        }
        Ok(())
    }

    /// Returns the values of `page` from `bytes`, and sets `buffers.value_ids` to their ids.
    fn read_plain_values(
        &self,
        page: &DataPage,
        mut bytes: Bytes,
        buffers: &mut JoinBuffers,
    ) -> JoinResult<ValueBuffer> {
        let mut values = ValueBuffer::new(&self.leaf.column.descriptor);
        values.read_plain(&mut bytes, page.non_null_count)?;
        buffers.value_ids.clear();
        buffers.value_ids.extend(0..values.len() as u32);
        Ok(values)
    }

    /// Returns whether the statistics or the bloom filter need the values of `page`.
    fn needs_values(&self, page: &DataPage) -> bool {
        (page.bounds.is_none() && self.leaf.column.sort_order.is_some())
            || self.output.bloom_filter.is_some()
    }

    /// Computes the bounds of `page` unless it has them, adds its values to the bloom filter, and
    /// returns its number of NaNs. It has the `values` with the ids `value_ids`, which are
    /// `distinct_ids` without duplicates.
    fn summarize_values(
        &mut self,
        page: &mut DataPage,
        values: &ValueBuffer,
        value_ids: &[u32],
        distinct_ids: &[u32],
    ) -> usize {
        if let Some(bloom_filter) = &mut self.output.bloom_filter {
            bloom_filter.insert_values(values, distinct_ids.iter().copied());
        }
        let Some(sort_order) = self
            .leaf
            .column
            .sort_order
            .filter(|_| page.bounds.is_none())
        else {
            return 0;
        };
        sort_order.update_bounds(&mut page.bounds, values, distinct_ids);
        sort_order.count_nans(&page.bounds, values, value_ids)
    }

    fn append_entries(&mut self, page: &DataPage, nan_count: usize) -> JoinResult {
        self.output.page.summary.nan_count += nan_count;
        Ok(self.output.page.append_entries(page, self.leaf)?)
    }
}
