//! Estimates the memory that the rows of a page occupy in Arrow arrays, without decoding values.
//!
//! The stored size does not bound it: a dictionary index or a DELTA_BYTE_ARRAY prefix stands for a
//! value of any length, and a run of levels for a list of any length.

use std::sync::Arc;

use arrow_schema::DataType;
use bytes::{Buf, Bytes};
use nestwright_schema_ops::get_plain_type;
use parquet::basic::Encoding;
use parquet::column::page::Page;

use super::delta::decode_prefix_lengths;
use super::pages::{DataPageSections, LeafDescriptor};
use crate::levels::get_bit_width;
use crate::rle::RleDecoder;
use crate::schema::SchemaNode;

/// The bytes of the offset of a string or binary value.
const OFFSET_BYTES: usize = 4;
/// The bytes of the two levels that the `parquet` crate buffers for a value inside a list.
const LEVEL_BYTES: usize = 4;
/// The number of levels that are decoded at a time.
const LEVELS_PER_STEP: usize = 4096;

/// The memory layout of the decoded values of a leaf.
#[derive(Clone, Copy)]
pub(super) struct ValueLayout {
    /// The bytes that each value or null occupies, without the content of a byte array.
    pub(super) fixed_bytes: usize,
    /// Whether the values are strings or binary values of variable length.
    pub(super) is_byte_array: bool,
    /// Whether the leaf is inside a list or a map.
    pub(super) is_repeated: bool,
    /// The product of the lengths of the enclosing fixed-size lists. A null list has these slots
    /// too.
    pub(super) min_slots_per_row: usize,
}

impl ValueLayout {
    /// Returns the layout of the last of `ancestors`, which start at a top-level column.
    pub(super) fn new(ancestors: &[&SchemaNode]) -> Self {
        let leaf_type = ancestors[ancestors.len() - 1].field.data_type();
        let value_bytes = match get_plain_type(leaf_type) {
            DataType::Null | DataType::Boolean => Some(1),
            DataType::FixedSizeBinary(width) => Some(width.unsigned_abs() as usize),
            data_type => data_type.primitive_width(),
        };
        let is_repeated = ancestors.iter().any(|node| node.is_list_or_map());
        let level_bytes = if is_repeated { LEVEL_BYTES } else { 0 };
        let mut min_slots_per_row: usize = 1;
        for node in ancestors {
            if let DataType::FixedSizeList(_, length) = node.field.data_type() {
                min_slots_per_row =
                    min_slots_per_row.saturating_mul(length.unsigned_abs() as usize);
            }
        }
        Self {
            fixed_bytes: value_bytes.unwrap_or(OFFSET_BYTES) + level_bytes,
            is_byte_array: value_bytes.is_none(),
            is_repeated,
            min_slots_per_row,
        }
    }

    /// Returns whether the size of a row depends on the data.
    pub(super) fn has_variable_row_size(self) -> bool {
        self.is_byte_array || self.is_repeated
    }
}

/// The decoded size of the rows of one data page.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct PageSize {
    /// The estimated maximum number of bytes that the page contributes to one batch. The page is
    /// measured in consecutive windows of a batch's row count, and a batch can overlap two of them.
    pub(super) batch_bytes: usize,
    /// The bytes of the largest row, including its part in earlier pages. It is 0 if unknown.
    pub(super) max_row_bytes: usize,
}

/// The lengths of the non-null values of a page, beyond those that the page stores literally.
enum SharedLengths {
    /// The page stores every value in full.
    None,
    /// The values are the dictionary entries with these indices.
    Dictionary(RleDecoder),
    /// Each value repeats this many bytes of the previous value.
    Prefixes(std::vec::IntoIter<u32>),
}

/// Estimates the decoded size of each page of one column chunk.
pub(super) struct PageSizeEstimator {
    leaf: Arc<LeafDescriptor>,
    layout: ValueLayout,
    rows_per_batch: usize,
    /// The length of each dictionary entry, if the values are byte arrays.
    dictionary_lengths: Vec<u32>,
    max_dictionary_length: usize,
    /// The bytes of the last row of the previous page, which may continue in the next page.
    open_row_bytes: usize,
}

impl PageSizeEstimator {
    pub(super) fn new(
        leaf: Arc<LeafDescriptor>,
        layout: ValueLayout,
        rows_per_batch: usize,
    ) -> Self {
        Self {
            leaf,
            layout,
            rows_per_batch,
            dictionary_lengths: Vec::new(),
            max_dictionary_length: 0,
            open_row_bytes: 0,
        }
    }

    /// Returns the size of the next `page` of the chunk, or `None` for a dictionary page or a
    /// malformed page, which the `parquet` crate will reject.
    ///
    /// It returns an upper bound if that is at most `spare_bytes`. Only otherwise does it decode
    /// the levels and the dictionary indices.
    pub(super) fn estimate_page(&mut self, page: &Page, spare_bytes: usize) -> Option<PageSize> {
        if page.is_dictionary_page() {
            self.read_dictionary_lengths(page.buffer().clone());
            return None;
        }
        let open_row_bytes = std::mem::take(&mut self.open_row_bytes);
        let sections = self.leaf.split_data_page(page)?;
        let level_count = page.num_values() as usize;
        let mut bytes_per_level = self.layout.fixed_bytes;
        let mut shared_lengths = SharedLengths::None;
        let mut max_shared_length = 0;
        if self.layout.is_byte_array {
            // The mean length of the literal bytes suffices: its error is below the size of the
            // page, which is already in memory.
            bytes_per_level += sections.values.len().checked_div(level_count)?;
            match page.encoding() {
                Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY => {
                    let mut indices = sections.values.clone();
                    // A page of nulls may omit the bit width.
                    let bit_width = indices.try_get_u8().unwrap_or(0);
                    let decoder = RleDecoder::new(indices, bit_width.into()).ok()?;
                    shared_lengths = SharedLengths::Dictionary(decoder);
                    max_shared_length = self.max_dictionary_length;
                }
                Encoding::DELTA_BYTE_ARRAY => {
                    let lengths = decode_prefix_lengths(&sections.values, level_count)?;
                    max_shared_length = lengths.iter().copied().max().unwrap_or(0) as usize;
                    shared_lengths = SharedLengths::Prefixes(lengths.into_iter());
                }
                _ => {}
            }
        }

        let levels_per_batch = if self.layout.is_repeated {
            level_count
        } else {
            level_count.min(self.rows_per_batch)
        };
        let upper_bound = PageSize {
            batch_bytes: levels_per_batch.saturating_mul(bytes_per_level + max_shared_length),
            max_row_bytes: bytes_per_level,
        };
        let is_exact = !self.layout.is_repeated && max_shared_length == 0;
        if is_exact || upper_bound.batch_bytes <= spare_bytes {
            return Some(upper_bound);
        }
        self.open_row_bytes = open_row_bytes;
        let measured_size =
            self.measure_rows(sections, level_count, bytes_per_level, shared_lengths);
        Some(measured_size.unwrap_or(upper_bound))
    }

    /// Records the entry lengths of the PLAIN-encoded `dictionary`, if it contains byte arrays.
    fn read_dictionary_lengths(&mut self, dictionary: Bytes) {
        if !self.layout.is_byte_array {
            return;
        }
        self.dictionary_lengths.clear();
        let mut remaining_bytes = &dictionary[..];
        while let Ok(length) = remaining_bytes.try_get_u32_le()
            && remaining_bytes.split_off(..length as usize).is_some()
        {
            self.dictionary_lengths.push(length);
            self.max_dictionary_length = self.max_dictionary_length.max(length as usize);
        }
    }

    /// Adds up the rows of a page with `level_count` levels. Each level counts as
    /// `bytes_per_level`, and each non-null value additionally as its entry in `shared_lengths`.
    fn measure_rows(
        &mut self,
        sections: DataPageSections,
        level_count: usize,
        bytes_per_level: usize,
        mut shared_lengths: SharedLengths,
    ) -> Option<PageSize> {
        let mut repetition_levels =
            LevelReader::new(sections.repetition_levels, self.leaf.max_repetition_level)?;
        let mut definition_levels =
            LevelReader::new(sections.definition_levels, self.leaf.max_definition_level)?;
        let non_null_level = u32::from(self.leaf.max_definition_level);
        let mut lengths = Vec::new();
        let mut size = PageSize::default();
        let mut window_bytes = 0;
        let mut window_row_count = 0;
        for step_start in (0..level_count).step_by(LEVELS_PER_STEP) {
            let step_length = LEVELS_PER_STEP.min(level_count - step_start);
            let repetitions = repetition_levels.read_levels(step_length)?;
            let definitions = definition_levels.read_levels(step_length)?;
            let value_count = definitions
                .iter()
                .filter(|&&level| level == non_null_level)
                .count();
            self.read_shared_lengths(&mut shared_lengths, value_count, &mut lengths)?;
            let mut lengths = lengths.iter();
            for (&repetition, &definition) in repetitions.iter().zip(definitions) {
                if repetition == 0 {
                    self.open_row_bytes = 0;
                    if window_row_count == self.rows_per_batch {
                        window_bytes = 0;
                        window_row_count = 0;
                    }
                    window_row_count += 1;
                }
                let mut level_bytes = bytes_per_level;
                if definition == non_null_level {
                    level_bytes += lengths.next().map_or(0, |&length| length as usize);
                }
                self.open_row_bytes = self.open_row_bytes.saturating_add(level_bytes);
                window_bytes = level_bytes.saturating_add(window_bytes);
                size.max_row_bytes = size.max_row_bytes.max(self.open_row_bytes);
                size.batch_bytes = size.batch_bytes.max(window_bytes);
            }
        }
        Some(size)
    }

    /// Replaces `lengths` with the next `count` of `shared_lengths`.
    fn read_shared_lengths(
        &self,
        shared_lengths: &mut SharedLengths,
        count: usize,
        lengths: &mut Vec<u32>,
    ) -> Option<()> {
        lengths.clear();
        match shared_lengths {
            SharedLengths::None => {}
            SharedLengths::Dictionary(indices) => {
                indices.read(count, lengths).ok()?;
                for entry in lengths {
                    *entry = *self.dictionary_lengths.get(*entry as usize)?;
                }
            }
            SharedLengths::Prefixes(prefix_lengths) => lengths.extend(prefix_lengths.take(count)),
        }
        Some(())
    }
}

/// Decodes repetition or definition levels into a reused buffer.
struct LevelReader {
    /// `None` if the maximum level is 0, in which case the page stores no levels.
    decoder: Option<RleDecoder>,
    levels: Vec<u32>,
}

impl LevelReader {
    fn new(bytes: Bytes, max_level: u8) -> Option<Self> {
        let decoder = match max_level {
            0 => None,
            _ => Some(RleDecoder::new(bytes, get_bit_width(max_level)).ok()?),
        };
        Some(Self {
            decoder,
            levels: Vec::new(),
        })
    }

    /// Returns the next `count` levels, or `None` if there are fewer.
    fn read_levels(&mut self, count: usize) -> Option<&[u32]> {
        self.levels.clear();
        match &mut self.decoder {
            Some(decoder) => decoder.read(count, &mut self.levels).ok()?,
            None => self.levels.resize(count, 0),
        }
        Some(&self.levels)
    }
}
