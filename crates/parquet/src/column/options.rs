//! The type of an output column and the storage options of its chunks.

use arrow_schema::{DataType, FieldRef};
use parquet::schema::types::ColumnDescPtr;

use super::bloom_filter::BloomFilter;
use super::statistics::{Bounds, SortOrder};
use super::values::ValueBuffer;
use crate::codec::{CompressionCodec, PageCodec};
use crate::error::Result;
use crate::footer::{ColumnChunk, Statistics};
use crate::schema::{NodeKind, SchemaNode};
use crate::types::PhysicalType;

/// The properties of an output leaf column that determine how its values are written.
pub(crate) struct ColumnType {
    /// The maximum levels and the transport type, which has the width of `physical_type`.
    pub descriptor: ColumnDescPtr,
    pub physical_type: PhysicalType,
    /// `None` if the type has no defined order, and therefore no minimum or maximum.
    pub(crate) sort_order: Option<SortOrder>,
    /// Whether readers expose the dictionary, which then keeps its order and its unused values.
    pub(crate) is_categorical: bool,
}

impl ColumnType {
    /// Returns the type of the leaf `node`, whose `parquet` crate descriptor is `descriptor`.
    pub(crate) fn new(node: &SchemaNode, descriptor: ColumnDescPtr) -> Self {
        let leaf_type = node.get_leaf_type();
        let sort_order = if leaf_type.has_sort_order() {
            SortOrder::for_column(&descriptor)
        } else {
            None
        };
        let is_dictionary =
            |field: &FieldRef| matches!(field.data_type(), DataType::Dictionary(..));
        let has_embedded_dictionary = matches!(
            &node.kind,
            NodeKind::Leaf(leaf) if leaf.embedded_field.as_ref().is_some_and(is_dictionary)
        );
        Self {
            descriptor,
            physical_type: leaf_type.physical,
            sort_order,
            is_categorical: is_dictionary(&node.field) || has_embedded_dictionary,
        }
    }

    /// Returns the bounds in `statistics`, if they are valid for this type and known to hold for
    /// every value. Bounds of floats exclude NaN, so there must be none.
    pub(crate) fn read_bounds(&self, statistics: &Statistics) -> Option<Bounds> {
        let bounds = Bounds {
            min: statistics.min_value?.to_vec(),
            max: statistics.max_value?.to_vec(),
        };
        let width = ValueBuffer::get_fixed_width(&self.descriptor);
        let is_valid = width.is_none_or(|width| [bounds.min.len(), bounds.max.len()] == [width; 2])
            && (self.sort_order? != SortOrder::Float
                || (statistics.nan_count == Some(0) && !bounds.contains_nan()));
        is_valid.then_some(bounds)
    }

    /// Like [`Self::read_bounds`], but only if the bounds are values of the column.
    pub(crate) fn read_exact_bounds(&self, statistics: &Statistics) -> Option<Bounds> {
        // Writers truncate only byte arrays, and old ones do not record it.
        let is_exact_by_default =
            !matches!(self.sort_order?, SortOrder::Bytes | SortOrder::Decimal);
        let flags = [statistics.is_min_value_exact, statistics.is_max_value_exact];
        let is_exact = flags.iter().all(|flag| flag.unwrap_or(is_exact_by_default));
        is_exact.then(|| self.read_bounds(statistics))?
    }

    /// Returns this type with dictionaries that have only the values that their chunks use.
    pub(crate) fn without_unused_values(self) -> Self {
        Self {
            is_categorical: false,
            ..self
        }
    }
}

/// How a new column chunk is stored.
#[derive(Clone, Copy)]
pub(crate) struct ChunkOptions {
    pub codec: PageCodec,
    /// Whether the `parquet` crate writes page indexes. A `ColumnChunkWriter` always does.
    pub has_page_indexes: bool,
    /// The number of distinct values that the bloom filter is allocated for, if there is one. The
    /// filter is folded to its actual contents before it is written.
    pub bloom_filter_capacity: Option<u64>,
}

impl ChunkOptions {
    /// Returns the options for a chunk without an input: `compression` or Snappy, page indexes, and
    /// no bloom filter.
    pub(crate) fn new(compression: Option<PageCodec>) -> Self {
        Self {
            codec: compression.unwrap_or(CompressionCodec::Snappy.into()),
            has_page_indexes: true,
            bloom_filter_capacity: None,
        }
    }

    /// Returns the options for a chunk that has the values of `input_chunks`.
    ///
    /// It is stored like the first of them, except that `compression` overrides the codec. Its
    /// bloom filter is sized by their value count.
    pub(crate) fn inherit_from<'a>(
        input_chunks: impl IntoIterator<Item = ColumnChunk<'a>>,
        compression: Option<PageCodec>,
    ) -> Result<Self> {
        let mut input_chunks = input_chunks.into_iter();
        let Some(first_chunk) = input_chunks.next() else {
            return Ok(Self::new(compression));
        };
        let codec = match compression {
            Some(codec) => codec,
            None => CompressionCodec::from_id(first_chunk.codec)?.into(),
        };
        let value_count = input_chunks
            .map(|chunk| chunk.value_count)
            .fold(first_chunk.value_count, u64::saturating_add);
        let has_bloom_filter = first_chunk.index_ranges.bloom_filter.start > 0;
        Ok(Self {
            codec,
            has_page_indexes: !first_chunk.index_ranges.offset_index.is_empty(),
            bloom_filter_capacity: has_bloom_filter
                .then(|| BloomFilter::limit_capacity(value_count)),
        })
    }
}

/// What the caller of a `ColumnChunkWriter` knows about the values in advance.
#[derive(Clone, Copy)]
pub(crate) struct ValueEstimate {
    /// Whether equal values with different value ids are so frequent that hashing them is worth its
    /// cost. Values that are plain-encoded in the input are then dictionary-encoded too.
    pub has_many_duplicates: bool,
    /// The size of the compressed data pages above which they are spilled to a temporary file.
    pub spill_threshold: usize,
}
