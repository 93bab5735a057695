//! Writes one leaf of Arrow arrays as the pages of a column chunk.

use std::ops::Range;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use parquet::basic::Type;

use super::interner::Interner;
use super::leaf::{DirectLeaf, Entries, get_byte_buffers};
use crate::column::{
    ChunkOptions, CompressionBuffers, DataPageSummary, DistinctIds, LENGTH_PREFIX_SIZE, PageStore,
    SizeStatistics, ValueBuffer,
};
use crate::error::{Error, Result};
use crate::levels::get_bit_width;
use crate::output::{EncodedChunk, EncodedMetadata, PageIndexes, SpillPool};
use crate::rle;
use crate::thrift::enums::encoding;
use crate::thrift::patch_struct;

/// Rows are encoded in steps of at most this many entries and string bytes, or of one row.
const MAX_STEP_ENTRY_COUNT: usize = 8192;
const MAX_STEP_SIZE: usize = 256 << 10;

/// A page ends after the step with which it reaches this many entries or bytes of plain values.
const TARGET_PAGE_ENTRY_COUNT: usize = 16_384;
const TARGET_PAGE_SIZE: usize = 768 << 10;

/// Later values are plain-encoded once the dictionary has this size.
const MAX_DICTIONARY_SIZE: usize = 1 << 20;

/// It exceeds the size of the longest bound that statistics store.
const MAX_KEPT_BOUND_SIZE: usize = 2048;

/// The temporary memory that the writers of one thread share.
#[derive(Default)]
pub(in crate::encode) struct DirectBuffers {
    entries: Entries,
    distinct_ids: DistinctIds,
    page_body: Vec<u8>,
    compression: CompressionBuffers,
}

/// Writes one column chunk of v1 data pages.
pub(in crate::encode) struct DirectWriter<'a> {
    leaf: &'a DirectLeaf,
    has_page_indexes: bool,
    pages: PageStore<'a>,
    dictionary: Interner,
    /// Whether values are plain-encoded. It is never reset.
    is_plain: bool,
    /// The contents of the current page.
    repetition_levels: Vec<u32>,
    definition_levels: Vec<u32>,
    /// The indices of its values in `dictionary`, or else in `plain_values`.
    value_ids: Vec<u32>,
    plain_values: ValueBuffer,
}

impl<'a> DirectWriter<'a> {
    /// Creates the writer of `leaf`. If it `is_plain`, the chunk has no dictionary.
    pub(in crate::encode) fn new(
        leaf: &'a DirectLeaf,
        options: ChunkOptions,
        is_plain: bool,
    ) -> Self {
        let descriptor = &leaf.column.descriptor;
        Self {
            leaf,
            has_page_indexes: options.has_page_indexes,
            pages: PageStore::new(&leaf.column, options.codec, SpillPool::new(usize::MAX)),
            dictionary: Interner::new(descriptor),
            is_plain: is_plain || descriptor.physical_type() == Type::BOOLEAN,
            repetition_levels: Vec::new(),
            definition_levels: Vec::new(),
            value_ids: Vec::new(),
            plain_values: ValueBuffer::new(descriptor),
        }
    }

    /// Appends `rows` of the top-level `array`. The first entry has `repetition_level`, which is
    /// above zero if it continues a row.
    pub(in crate::encode) fn write_rows(
        &mut self,
        array: &dyn Array,
        rows: Range<usize>,
        repetition_level: u32,
        buffers: &mut DirectBuffers,
    ) -> Result<()> {
        let (entry_count, size) = self.leaf.measure_rows(array, rows.clone());
        if rows.len() > 1 && (entry_count > MAX_STEP_ENTRY_COUNT || size > MAX_STEP_SIZE) {
            let middle = rows.start + rows.len() / 2;
            self.write_rows(array, rows.start..middle, repetition_level, buffers)?;
            return self.write_rows(array, middle..rows.end, 0, buffers);
        }
        let entries = &mut buffers.entries;
        let values = self.leaf.compute_entries(array, rows, entries);
        if let Some(first_level) = entries.repetition_levels.first_mut() {
            *first_level = repetition_level;
        }
        self.repetition_levels
            .extend_from_slice(&entries.repetition_levels);
        self.definition_levels
            .extend_from_slice(&entries.definition_levels);
        self.append_values(values, &entries.slots);

        let is_dictionary_full = self.dictionary.values.as_bytes().len() >= MAX_DICTIONARY_SIZE;
        if (is_dictionary_full && !self.is_plain)
            || self.definition_levels.len() >= TARGET_PAGE_ENTRY_COUNT
            || self.plain_values.as_bytes().len() >= TARGET_PAGE_SIZE
        {
            self.flush_page(buffers)?;
        }
        if is_dictionary_full {
            self.is_plain = true;
            self.dictionary.drop_indices();
        }
        Ok(())
    }

    /// Appends the values at `slots` of the leaf's `array` to the page.
    fn append_values(&mut self, array: &dyn Array, slots: &[u32]) {
        let slots = slots.iter().map(|&slot| slot as usize);
        if let Some((offsets, bytes)) = get_byte_buffers(array) {
            let ranges = slots.map(|slot| offsets[slot] as usize..offsets[slot + 1] as usize);
            if self.is_plain {
                ranges.for_each(|range| self.plain_values.push_value(&bytes[range]));
            } else {
                self.value_ids
                    .extend(ranges.map(|range| self.dictionary.intern_bytes(bytes, range)));
            }
        } else if let Some(booleans) = array.as_boolean_opt() {
            slots.for_each(|slot| self.plain_values.push_value(&[booleans.value(slot).into()]));
        } else if let Some(width) = array.data_type().primitive_width() {
            let data = array.to_data();
            let bytes = &data.buffers()[0][data.offset() * width..];
            match width {
                4 => self.append_numbers::<4>(bytes, slots),
                _ => self.append_numbers::<8>(bytes, slots),
            }
        }
    }

    fn append_numbers<const WIDTH: usize>(
        &mut self,
        bytes: &[u8],
        slots: impl Iterator<Item = usize>,
    ) {
        let numbers = slots.map(|slot| &bytes.as_chunks::<WIDTH>().0[slot]);
        if self.is_plain {
            numbers.for_each(|number| self.plain_values.push_value(number));
        } else {
            self.value_ids
                .extend(numbers.map(|number| self.dictionary.intern_number(number)));
        }
    }

    /// Encodes and stores the current page, unless it is empty.
    fn flush_page(&mut self, buffers: &mut DirectBuffers) -> Result<()> {
        let entry_count = self.definition_levels.len();
        if entry_count == 0 {
            return Ok(());
        }
        let descriptor = &self.leaf.column.descriptor;
        let body = &mut buffers.page_body;
        body.clear();
        let [repetition_histogram, definition_histogram] = [
            (&self.repetition_levels, descriptor.max_rep_level()),
            (&self.definition_levels, descriptor.max_def_level()),
        ]
        .map(|(levels, max_level)| encode_levels(levels, max_level as u8, body));

        // A page of nulls needs no dictionary, and the chunk may never get one.
        let is_dictionary_encoded = !self.is_plain && self.dictionary.values.len() > 0;
        let (values, distinct_ids) = if is_dictionary_encoded {
            let values = &self.dictionary.values;
            let bit_width = values.len().next_power_of_two().ilog2().max(1);
            body.push(bit_width as u8);
            rle::encode_hybrid(&self.value_ids, bit_width as usize, body);
            (
                values,
                buffers
                    .distinct_ids
                    .find_distinct(&self.value_ids, values.len()),
            )
        } else {
            let values = &self.plain_values;
            match descriptor.physical_type() {
                Type::BOOLEAN => rle::pack_booleans(values.as_bytes(), body),
                _ => body.extend_from_slice(values.as_bytes()),
            }
            self.value_ids.extend(0..values.len() as u32);
            (values, &self.value_ids[..])
        };
        let value_count = self.value_ids.len();
        let byte_array_size = values.fixed_width().is_none().then(|| {
            (values.sum_plain_sizes(&self.value_ids) - LENGTH_PREFIX_SIZE * value_count) as u64
        });
        let mut summary = DataPageSummary {
            encoding: if is_dictionary_encoded {
                encoding::RLE_DICTIONARY
            } else {
                encoding::PLAIN
            },
            entry_count,
            row_count: repetition_histogram
                .first()
                .map_or(entry_count, |&count| count as usize),
            continues_row: self
                .repetition_levels
                .first()
                .is_some_and(|&level| level > 0),
            null_count: entry_count - value_count,
            size_statistics: SizeStatistics {
                byte_array_size,
                repetition_histogram,
                definition_histogram,
            },
            ..DataPageSummary::default()
        };
        if let Some(sort_order) = self.leaf.column.sort_order {
            sort_order.update_bounds(&mut summary.bounds, values, distinct_ids);
            summary.nan_count = sort_order.count_nans(&summary.bounds, values, &self.value_ids);
            // A bound that is too long to be written only has to remain so.
            for bound in summary
                .bounds
                .iter_mut()
                .flat_map(|bounds| [&mut bounds.min, &mut bounds.max])
            {
                bound.truncate(MAX_KEPT_BOUND_SIZE);
                bound.shrink_to_fit();
            }
        }
        self.repetition_levels.clear();
        self.definition_levels.clear();
        self.value_ids.clear();
        self.plain_values
            .remove_plain_values(self.plain_values.len());
        self.pages
            .add_data_page(body, summary, &buffers.compression)
    }

    /// Flushes the last page, and returns the complete chunk.
    pub(in crate::encode) fn finish(mut self, buffers: &mut DirectBuffers) -> Result<EncodedChunk> {
        self.flush_page(buffers)?;
        self.pages
            .set_dictionary(&self.dictionary.values, &buffers.compression)?;
        let mut chunk = self.pages.finish(None)?;
        if !self.has_page_indexes {
            let mut column_metadata = Vec::new();
            patch_struct(&mut column_metadata, &chunk.metadata.into_parts().0, &[])
                .map_err(|error| Error::Encode(error.to_string()))?;
            chunk.metadata = EncodedMetadata::new(&column_metadata, PageIndexes::default());
        }
        Ok(chunk)
    }
}

/// Appends `levels` to the page `body` and returns their histogram, unless `max_level` is zero.
fn encode_levels(levels: &[u32], max_level: u8, body: &mut Vec<u8>) -> Vec<u64> {
    if max_level == 0 {
        return Vec::new();
    }
    rle::encode_v1_levels(levels, get_bit_width(max_level), body);
    let count_level = |level| {
        levels
            .iter()
            .map(|&other| u32::from(other == level))
            .sum::<u32>()
    };
    (0..=max_level.into())
        .map(|level| count_level(level).into())
        .collect()
}
