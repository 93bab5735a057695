//! The contents of an output page that is being assembled.

use super::levels::LevelBuffer;
use super::page::{DataPage, InputDictionary};
use crate::column::statistics::Bounds;
use crate::column::{
    CompressionBuffers, DataPageSummary, DictionaryBuilder, LENGTH_PREFIX_SIZE, PageStore,
    SizeStatistics, SnappyTags,
};
use crate::error::{DecodeResult, Result};
use crate::merge::format::OutputLeaf;
use crate::rle;
use crate::thrift::enums::encoding;
use crate::types::PhysicalType;

/// The levels, the values and the statistics of consecutive input pages.
#[derive(Default)]
pub(super) struct PageBuffer {
    repetition_levels: LevelBuffer,
    definition_levels: LevelBuffer,
    pub summary: DataPageSummary,
    /// The values as indices into the output dictionary.
    pub indices: Vec<u32>,
    /// The plain-encoded values, which follow those in `compressed_values`.
    pub plain_values: Vec<u8>,
    compressed_values: SnappyTags,
    /// The plain-encoded size of the values that `indices` refer to.
    pub indexed_size: usize,
}

impl PageBuffer {
    /// Returns the size of the plain-encoded values.
    pub(super) fn get_plain_size(&self) -> usize {
        self.compressed_values.uncompressed_size() + self.plain_values.len()
    }

    /// Appends the levels of `page`, and merges its counts and bounds. The caller adds its values.
    pub(super) fn append_entries(
        &mut self,
        page: &DataPage,
        leaf: &OutputLeaf,
    ) -> DecodeResult<()> {
        self.repetition_levels.append(&page.repetition_levels)?;
        self.definition_levels.append(&page.definition_levels)?;
        let summary = &mut self.summary;
        summary.entry_count += page.entry_count;
        summary.row_count += page.row_count;
        summary.null_count += page.entry_count - page.non_null_count;
        if let Some(sort_order) = leaf.column.sort_order
            && page.bounds.is_some()
        {
            let bounds = summary.bounds.iter().chain(&page.bounds);
            summary.bounds = sort_order.merge_bounds(bounds.map(Bounds::as_slices));
        }
        Ok(())
    }

    /// Appends all entries of the Snappy `dictionary` as plain values without decompressing them.
    /// Returns `false` if its stream has the wrong length.
    pub(super) fn append_compressed_dictionary(
        &mut self,
        dictionary: &InputDictionary,
        buffers: &CompressionBuffers,
    ) -> Result<bool> {
        self.compress_plain_values(buffers)?;
        let stored = &dictionary.stored;
        Ok(self
            .compressed_values
            .append_stream(&stored.bytes, stored.uncompressed_size)
            .is_some())
    }

    fn compress_plain_values(&mut self, buffers: &CompressionBuffers) -> Result<()> {
        if !self.plain_values.is_empty() {
            self.compressed_values
                .append_bytes(&self.plain_values, buffers)?;
            self.plain_values.clear();
        }
        Ok(())
    }

    /// Replaces the indices by the entries of `dictionary` that they refer to.
    pub(super) fn expand_indices(&mut self, dictionary: &DictionaryBuilder) {
        dictionary
            .values()
            .gather_plain(&self.indices, &mut self.plain_values);
        self.indices.clear();
        self.indexed_size = 0;
    }

    /// Adds this page of `leaf` to `store`, and empties it. It is dictionary-encoded if there is a
    /// `dictionary`. `body` is a reusable buffer.
    pub(super) fn write_page(
        &mut self,
        store: &mut PageStore,
        dictionary: Option<&DictionaryBuilder>,
        leaf: &OutputLeaf,
        body: &mut Vec<u8>,
        buffers: &CompressionBuffers,
    ) -> Result<()> {
        let mut summary = std::mem::take(&mut self.summary);
        let non_null_count = summary.entry_count - summary.null_count;
        let plain_size = self.get_plain_size() + std::mem::take(&mut self.indexed_size);
        body.clear();
        summary.size_statistics = SizeStatistics {
            byte_array_size: compute_byte_array_size(leaf, plain_size, non_null_count),
            repetition_histogram: std::mem::take(&mut self.repetition_levels).finish(body),
            definition_histogram: std::mem::take(&mut self.definition_levels).finish(body),
        };
        if self.compressed_values.uncompressed_size() > 0 {
            self.compress_plain_values(buffers)?;
            store.add_snappy_page(body, &self.compressed_values, summary, buffers)?;
            self.compressed_values.clear();
            return Ok(());
        }
        if let Some(dictionary) = dictionary {
            summary.encoding = encoding::RLE_DICTIONARY;
            dictionary.encode_indices(&self.indices, body);
        } else if leaf.column.physical_type == PhysicalType::Boolean {
            rle::pack_booleans(&self.plain_values, body);
        } else {
            body.extend_from_slice(&self.plain_values);
        }
        self.indices.clear();
        self.plain_values.clear();
        store.add_data_page(body, summary, buffers)
    }
}

/// Returns the size without length prefixes of `count` values that take `plain_size` bytes, if
/// `leaf` has byte arrays.
pub(super) fn compute_byte_array_size(
    leaf: &OutputLeaf,
    plain_size: usize,
    count: usize,
) -> Option<u64> {
    let size = plain_size.saturating_sub(LENGTH_PREFIX_SIZE * count);
    (leaf.column.physical_type == PhysicalType::ByteArray).then_some(size as u64)
}
