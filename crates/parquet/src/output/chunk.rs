//! A column chunk at its offset in the output, and the serialization of its `ColumnChunk`.

use std::ops::Range;

use nestwright_io::Source;

use crate::error::DecodeResult;
use crate::footer::{ColumnChunk, IndexRanges};
use crate::io::range_length;
use crate::levels::LevelMap;
use crate::page::PageStats;
use crate::thrift::enums::encoding;
use crate::thrift::fields::{column_chunk, column_metadata, size_statistics};
use crate::thrift::{FieldValue, ListBuilder, ThriftReader, WireType, patch_struct};

/// A column chunk in the output: its original metadata, and what differs from that.
pub(crate) struct OutputChunk<'a> {
    /// The metadata from the footer of the input file, or from the encoder.
    pub original: ColumnChunk<'a>,
    /// The file offset of the first page.
    pub offset: u64,
    /// `None` if the pages are the bytes that `original` describes.
    pub rewritten_pages: Option<RewrittenPages<'a>>,
    pub page_index_source: PageIndexSource<'a>,
    /// The ranges of the bloom filter and the page indexes in the output.
    pub index_ranges: IndexRanges,
}

/// The pages of a column chunk after their levels or their codec were changed.
pub(crate) struct RewrittenPages<'a> {
    /// The map that was applied to the definition levels, if any.
    pub level_map: Option<&'a LevelMap>,
    /// The `CompressionCodec` id.
    pub codec: i32,
    /// Lists every data page if the chunk has an offset index, and at least the first otherwise.
    pub stats: PageStats,
}

/// The storage of the original page indexes of a column chunk.
#[derive(Clone, Copy)]
pub(crate) enum PageIndexSource<'a> {
    /// An input file, at the ranges in [`OutputChunk::original`].
    File(&'a dyn Source),
    Memory(&'a PageIndexes),
}

/// The encoded `ColumnIndex` and `OffsetIndex` of a column chunk. An empty index is absent.
#[derive(Default)]
pub(crate) struct PageIndexes {
    pub column_index: Box<[u8]>,
    pub offset_index: Box<[u8]>,
}

impl<'a> OutputChunk<'a> {
    /// Describes the unchanged pages of `original` at the file offset `offset`.
    pub(crate) fn new(
        original: ColumnChunk<'a>,
        page_index_source: PageIndexSource<'a>,
        offset: u64,
    ) -> Self {
        Self {
            original,
            offset,
            rewritten_pages: None,
            page_index_source,
            index_ranges: IndexRanges::default(),
        }
    }

    pub(crate) fn compressed_size(&self) -> u64 {
        match &self.rewritten_pages {
            Some(pages) => pages.stats.compressed_size,
            None => range_length(&self.original.byte_range),
        }
    }

    pub(super) fn uncompressed_size(&self) -> u64 {
        match &self.rewritten_pages {
            Some(pages) => pages.stats.uncompressed_size,
            None => self.original.uncompressed_size,
        }
    }

    pub(super) fn level_map(&self) -> Option<&'a LevelMap> {
        self.rewritten_pages.as_ref()?.level_map
    }

    /// Appends the `ColumnChunk` to `output`, with `path` as its `path_in_schema`. `scratch` is a
    /// reusable buffer.
    pub(super) fn write_column_chunk(
        &self,
        output: &mut Vec<u8>,
        path: &ListBuilder,
        scratch: &mut Vec<u8>,
    ) -> DecodeResult<()> {
        scratch.clear();
        self.write_column_metadata(scratch, path)?;
        let offset_index = RangeFields::new(&self.index_ranges.offset_index, FieldValue::Absent);
        let column_index = RangeFields::new(&self.index_ranges.column_index, FieldValue::Absent);
        let changes = [
            (column_chunk::FILE_OFFSET, FieldValue::I64(0)),
            (column_chunk::META_DATA, FieldValue::Struct(scratch)),
            (column_chunk::OFFSET_INDEX_OFFSET, offset_index.offset),
            (column_chunk::OFFSET_INDEX_LENGTH, offset_index.length),
            (column_chunk::COLUMN_INDEX_OFFSET, column_index.offset),
            (column_chunk::COLUMN_INDEX_LENGTH, column_index.length),
        ];
        patch_struct(output, self.original.encoded, &changes)
    }

    /// Appends the `ColumnMetaData` to `output`, with `path` as its `path_in_schema`.
    pub(super) fn write_column_metadata(
        &self,
        output: &mut Vec<u8>,
        path: &ListBuilder,
    ) -> DecodeResult<()> {
        use column_metadata::*;

        let original_metadata = &self.original.encoded[self.original.metadata_offset..];
        let page_offsets = self.compute_page_offsets();
        let level_fields = match self.level_map() {
            Some(level_map) => LevelFields::compute(original_metadata, level_map)?,
            None => LevelFields::default(),
        };
        let encodings = level_fields.encodings.as_ref();
        let size_statistics = level_fields.size_statistics.as_deref();
        let codec = match &self.rewritten_pages {
            Some(pages) => FieldValue::I32(pages.codec),
            None => FieldValue::Unchanged,
        };
        // A vendor used the ids of the bloom filter fields for other data, which must be kept.
        let missing_bloom_filter = if self.original.has_stale_bloom_filter {
            FieldValue::Absent
        } else {
            FieldValue::Unchanged
        };
        let bloom_filter = RangeFields::new(&self.index_ranges.bloom_filter, missing_bloom_filter);
        let to_field =
            |offset: Option<u64>| offset.map_or(FieldValue::Absent, FieldValue::from_u64);
        let changes = [
            (
                ENCODINGS,
                encodings.map_or(FieldValue::Unchanged, FieldValue::List),
            ),
            (PATH_IN_SCHEMA, FieldValue::List(path)),
            (CODEC, codec),
            (
                TOTAL_UNCOMPRESSED_SIZE,
                FieldValue::from_u64(self.uncompressed_size()),
            ),
            (
                TOTAL_COMPRESSED_SIZE,
                FieldValue::from_u64(self.compressed_size()),
            ),
            (
                DATA_PAGE_OFFSET,
                FieldValue::from_u64(page_offsets.data.unwrap_or(0)),
            ),
            (INDEX_PAGE_OFFSET, to_field(page_offsets.index)),
            (DICTIONARY_PAGE_OFFSET, to_field(page_offsets.dictionary)),
            (BLOOM_FILTER_OFFSET, bloom_filter.offset),
            (BLOOM_FILTER_LENGTH, bloom_filter.length),
            (
                SIZE_STATISTICS,
                size_statistics.map_or(FieldValue::Unchanged, FieldValue::Struct),
            ),
        ];
        patch_struct(output, original_metadata, &changes)
    }

    fn compute_page_offsets(&self) -> PageOffsets {
        let original = &self.original;
        let relocate = |offset: u64| {
            let is_present = offset > 0 && offset >= original.byte_range.start;
            is_present.then(|| offset - original.byte_range.start + self.offset)
        };
        let mut offsets = match &self.rewritten_pages {
            Some(RewrittenPages { stats, .. }) => PageOffsets {
                data: stats
                    .data_page_ranges
                    .first()
                    .map(|page| self.offset + page.start),
                dictionary: stats.has_dictionary_page.then_some(self.offset),
                index: None,
            },
            None => PageOffsets {
                data: relocate(original.data_page_offset),
                dictionary: relocate(original.dictionary_page_offset),
                index: if original.byte_range.contains(&original.index_page_offset) {
                    relocate(original.index_page_offset)
                } else {
                    None
                },
            },
        };
        // A chunk whose pages all have unknown types still needs a start offset.
        if offsets.data.is_none() && offsets.dictionary.is_none() && self.compressed_size() > 0 {
            offsets.data = Some(self.offset);
        }
        offsets
    }
}

/// The output file offset of the first page of each type.
struct PageOffsets {
    data: Option<u64>,
    dictionary: Option<u64>,
    index: Option<u64>,
}

/// The values of an offset field and its length field.
pub(super) struct RangeFields {
    pub offset: FieldValue<'static>,
    pub length: FieldValue<'static>,
}

impl RangeFields {
    /// Returns the fields for `range`, or `if_empty` for both if `range` is empty.
    pub(super) fn new(range: &Range<u64>, if_empty: FieldValue<'static>) -> Self {
        if range.is_empty() {
            return Self {
                offset: if_empty,
                length: if_empty,
            };
        }
        Self {
            offset: FieldValue::from_u64(range.start),
            length: FieldValue::I32(range_length(range) as i32),
        }
    }
}

/// The `ColumnMetaData` fields that depend on definition levels. `None` means unchanged.
#[derive(Default)]
struct LevelFields {
    encodings: Option<ListBuilder>,
    size_statistics: Option<Vec<u8>>,
}

impl LevelFields {
    /// Returns the fields of `metadata` after its levels are mapped by `level_map` and RLE-encoded.
    fn compute(metadata: &[u8], level_map: &LevelMap) -> DecodeResult<Self> {
        let mut fields = Self::default();
        ThriftReader::new(metadata).read_struct(
            WireType::STRUCT,
            |reader, field_id, wire_type| {
                if field_id == column_metadata::ENCODINGS {
                    let mut encodings = reader.read_list(wire_type, ThriftReader::read_i32)?;
                    if !encodings.contains(&encoding::RLE) {
                        encodings.push(encoding::RLE);
                        let encodings = encodings.into_iter().map(FieldValue::I32);
                        fields.encodings = Some(ListBuilder::from_values(WireType::I32, encodings));
                    }
                } else if field_id == column_metadata::SIZE_STATISTICS
                    && wire_type == WireType::STRUCT
                {
                    map_level_histograms(
                        fields.size_statistics.insert(Vec::new()),
                        reader.skip_value(wire_type)?,
                        size_statistics::DEFINITION_LEVEL_HISTOGRAM,
                        level_map,
                    )?;
                }
                Ok(())
            },
        )?;
        Ok(fields)
    }
}

/// Appends the struct `original` to `output`, with the definition level histograms in its field
/// `histogram_field_id` mapped by `level_map`. Histograms of the wrong length are removed.
pub(super) fn map_level_histograms(
    output: &mut Vec<u8>,
    original: &[u8],
    histogram_field_id: i16,
    level_map: &LevelMap,
) -> DecodeResult<()> {
    let mut counts = Vec::new();
    ThriftReader::new(original).read_struct(WireType::STRUCT, |reader, field_id, wire_type| {
        if field_id == histogram_field_id {
            counts = reader.read_list(wire_type, ThriftReader::read_i64)?;
        }
        Ok(())
    })?;
    let mapped_counts = level_map.map_histograms(&counts).map(|counts| {
        ListBuilder::from_values(WireType::I64, counts.into_iter().map(FieldValue::I64))
    });
    let value = if counts.is_empty() {
        FieldValue::Unchanged
    } else {
        mapped_counts
            .as_ref()
            .map_or(FieldValue::Absent, FieldValue::List)
    };
    patch_struct(output, original, &[(histogram_field_id, value)])
}
