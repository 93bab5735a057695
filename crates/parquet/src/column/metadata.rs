//! Builds the `ColumnMetaData` and the page indexes of an output chunk from summaries of its pages.

use std::collections::BTreeMap;

use super::options::ColumnType;
use super::statistics::{Bounds, SortOrder};
use crate::codec::CompressionCodec;
use crate::output::{EncodedMetadata, PageIndexes};
use crate::thrift::enums::{boundary_order, encoding, page_type};
use crate::thrift::fields::{
    column_index, column_metadata, offset_index, page_encoding_stats, page_location,
    size_statistics, statistics,
};
use crate::thrift::{FieldValue, ListBuilder, WireType, encode_struct};

/// The provisional file offset of the chunk. An offset of zero would mean that a page is absent.
const CHUNK_OFFSET: u64 = 4;

/// The counts and statistics of one data page. The default is an empty, plain v1 page.
#[derive(Default)]
pub(crate) struct DataPageSummary {
    /// The `Encoding` of the values.
    pub encoding: i32,
    pub is_v2: bool,
    pub entry_count: usize,
    /// The number of rows that start in the page.
    pub row_count: usize,
    /// Whether the first entry belongs to a row of the previous page, which page indexes forbid.
    pub continues_row: bool,
    pub null_count: usize,
    pub nan_count: usize,
    /// `None` if all entries are null or the column has no sort order.
    pub bounds: Option<Bounds>,
    pub size_statistics: SizeStatistics,
}

/// The `SizeStatistics` of one data page. A chunk has the parts that all its pages have.
#[derive(Default)]
pub(crate) struct SizeStatistics {
    /// The size of the `BYTE_ARRAY` values without their lengths.
    pub byte_array_size: Option<u64>,
    /// The number of entries that have each level. Empty if unknown.
    pub repetition_histogram: Vec<u64>,
    pub definition_histogram: Vec<u64>,
}

/// The pages of one chunk so far.
pub(super) struct ChunkMetadataBuilder<'a> {
    column: &'a ColumnType,
    codec: CompressionCodec,
    pages: Vec<DataPageSummary>,
    /// The compressed size of each data page. All sizes include the page headers.
    compressed_sizes: Vec<u64>,
    dictionary_page_size: u64,
    uncompressed_size: u64,
}

impl<'a> ChunkMetadataBuilder<'a> {
    pub(super) fn new(column: &'a ColumnType, codec: CompressionCodec) -> Self {
        Self {
            column,
            codec,
            pages: Vec::new(),
            compressed_sizes: Vec::new(),
            dictionary_page_size: 0,
            uncompressed_size: 0,
        }
    }

    pub(super) fn add_data_page(
        &mut self,
        summary: DataPageSummary,
        compressed_size: usize,
        uncompressed_size: usize,
    ) {
        self.pages.push(summary);
        self.compressed_sizes.push(compressed_size as u64);
        self.uncompressed_size += uncompressed_size as u64;
    }

    pub(super) fn set_dictionary_page(&mut self, compressed_size: usize, uncompressed_size: usize) {
        self.dictionary_page_size = compressed_size as u64;
        self.uncompressed_size += uncompressed_size as u64;
    }

    pub(super) fn sum_over_pages(&self, get_count: fn(&DataPageSummary) -> usize) -> u64 {
        self.pages.iter().map(|page| get_count(page) as u64).sum()
    }

    pub(super) fn finish(self) -> EncodedMetadata {
        let mut page_indexes = PageIndexes::default();
        if !self.pages.iter().any(|page| page.continues_row) {
            page_indexes.column_index = self.encode_column_index().unwrap_or_default().into();
            page_indexes.offset_index = self.encode_offset_index().into();
        }
        EncodedMetadata::new(&self.encode_column_metadata(), page_indexes)
    }

    /// Returns the `ColumnMetaData` without `path_in_schema`, which the footer writer adds.
    fn encode_column_metadata(&self) -> Vec<u8> {
        use column_metadata::*;

        let mut encodings = vec![encoding::PLAIN, encoding::RLE];
        encodings.extend(self.pages.iter().map(|page| page.encoding));
        encodings.sort_unstable();
        encodings.dedup();
        let encodings =
            ListBuilder::from_values(WireType::I32, encodings.into_iter().map(FieldValue::I32));
        let dictionary_page_offset = match self.dictionary_page_size {
            0 => FieldValue::Absent,
            _ => FieldValue::from_u64(CHUNK_OFFSET),
        };
        let data_page_offset = CHUNK_OFFSET + self.dictionary_page_size;
        let compressed_size = self.dictionary_page_size + self.compressed_sizes.iter().sum::<u64>();
        let entry_count = self.sum_over_pages(|page| page.entry_count);
        let size_statistics = self.encode_size_statistics();
        encode_struct(&[
            (TYPE, FieldValue::I32(self.column.physical_type.get_id())),
            (ENCODINGS, FieldValue::List(&encodings)),
            (CODEC, FieldValue::I32(self.codec as i32)),
            (NUM_VALUES, FieldValue::from_u64(entry_count)),
            (
                TOTAL_UNCOMPRESSED_SIZE,
                FieldValue::from_u64(self.uncompressed_size),
            ),
            (TOTAL_COMPRESSED_SIZE, FieldValue::from_u64(compressed_size)),
            (DATA_PAGE_OFFSET, FieldValue::from_u64(data_page_offset)),
            (DICTIONARY_PAGE_OFFSET, dictionary_page_offset),
            (STATISTICS, FieldValue::Struct(&self.encode_statistics())),
            (
                ENCODING_STATS,
                FieldValue::List(&self.encode_encoding_stats()),
            ),
            (
                SIZE_STATISTICS,
                size_statistics
                    .as_deref()
                    .map_or(FieldValue::Absent, FieldValue::Struct),
            ),
        ])
    }

    /// Returns the list of `PageEncodingStats`.
    fn encode_encoding_stats(&self) -> ListBuilder {
        let mut page_counts = BTreeMap::new();
        if self.dictionary_page_size > 0 {
            page_counts.insert((page_type::DICTIONARY_PAGE, encoding::PLAIN), 1);
        }
        for page in &self.pages {
            let page_type = if page.is_v2 {
                page_type::DATA_PAGE_V2
            } else {
                page_type::DATA_PAGE
            };
            *page_counts.entry((page_type, page.encoding)).or_default() += 1;
        }
        let mut encoding_stats = ListBuilder::new(WireType::STRUCT);
        for ((page_type, encoding), page_count) in page_counts {
            encoding_stats.start_element().extend(encode_struct(&[
                (page_encoding_stats::PAGE_TYPE, FieldValue::I32(page_type)),
                (page_encoding_stats::ENCODING, FieldValue::I32(encoding)),
                (page_encoding_stats::COUNT, FieldValue::I32(page_count)),
            ]));
        }
        encoding_stats
    }

    /// Returns the `Statistics` of the chunk.
    fn encode_statistics(&self) -> Vec<u8> {
        let bounds = self.column.sort_order.and_then(|sort_order| {
            let page_bounds = self.pages.iter().filter_map(|page| page.bounds.as_ref());
            sort_order.finalize_bounds(sort_order.merge_bounds(page_bounds.map(Bounds::as_slices))?)
        });
        let null_count = self.sum_over_pages(|page| page.null_count);
        let mut fields = vec![(statistics::NULL_COUNT, FieldValue::from_u64(null_count))];
        if let Some(bounds) = &bounds {
            fields.extend([
                (statistics::MAX_VALUE, FieldValue::Binary(&bounds.max)),
                (statistics::MIN_VALUE, FieldValue::Binary(&bounds.min)),
                (statistics::IS_MAX_VALUE_EXACT, FieldValue::Bool(true)),
                (statistics::IS_MIN_VALUE_EXACT, FieldValue::Bool(true)),
            ]);
        }
        if self.column.sort_order == Some(SortOrder::Float) {
            let nan_count = self.sum_over_pages(|page| page.nan_count);
            fields.push((statistics::NAN_COUNT, FieldValue::from_u64(nan_count)));
        }
        encode_struct(&fields)
    }

    /// Returns the `SizeStatistics` of the chunk, or `None` if no part is known.
    fn encode_size_statistics(&self) -> Option<Vec<u8>> {
        use size_statistics::*;

        let sum_histograms = |select_histogram| {
            let histograms = self.get_histograms(select_histogram)?;
            let sum_level = |level| histograms.iter().map(|counts| counts[level]).sum();
            Some(build_count_list(
                (0..histograms.first()?.len()).map(sum_level),
            ))
        };
        let byte_array_size = self.get_byte_array_sizes().map(|sizes| sizes.iter().sum());
        let repetition = sum_histograms(|page| &page.repetition_histogram);
        let definition = sum_histograms(|page| &page.definition_histogram);
        (byte_array_size.is_some() || repetition.is_some() || definition.is_some()).then(|| {
            let byte_array_size = byte_array_size.map_or(FieldValue::Absent, FieldValue::from_u64);
            encode_struct(&[
                (UNENCODED_BYTE_ARRAY_DATA_BYTES, byte_array_size),
                (REPETITION_LEVEL_HISTOGRAM, to_list_field(&repetition)),
                (DEFINITION_LEVEL_HISTOGRAM, to_list_field(&definition)),
            ])
        })
    }

    /// Returns one histogram of each page, if all have it.
    fn get_histograms(
        &self,
        select_histogram: fn(&SizeStatistics) -> &[u64],
    ) -> Option<Vec<&[u64]>> {
        let histograms = self
            .pages
            .iter()
            .map(|page| select_histogram(&page.size_statistics));
        histograms
            .map(|histogram| (!histogram.is_empty()).then_some(histogram))
            .collect()
    }

    /// Returns the size of the byte arrays of each page, if there are pages and all have it.
    fn get_byte_array_sizes(&self) -> Option<Vec<u64>> {
        self.pages.first()?;
        let pages = self.pages.iter();
        pages
            .map(|page| page.size_statistics.byte_array_size)
            .collect()
    }

    /// Returns the `ColumnIndex`, or `None` if a page that has values has no writable bounds.
    fn encode_column_index(&self) -> Option<Vec<u8>> {
        use column_index::*;

        let sort_order = self.column.sort_order?;
        let pages = &self.pages;
        let mut page_bounds = Vec::with_capacity(pages.len());
        for page in pages {
            page_bounds.push(match &page.bounds {
                Some(bounds) => sort_order.finalize_bounds(bounds.clone())?,
                None => Bounds::default(),
            });
        }
        let null_pages = ListBuilder::from_bools(pages.iter().map(|page| page.bounds.is_none()));
        let build_bound_list = |select_bound: fn(&Bounds) -> &[u8]| {
            let bounds = page_bounds.iter().map(select_bound);
            ListBuilder::from_values(WireType::BINARY, bounds.map(FieldValue::Binary))
        };
        let null_counts = build_count_list(pages.iter().map(|page| page.null_count as u64));
        let concatenate_histograms = |select_histogram| {
            Some(build_count_list(
                self.get_histograms(select_histogram)?.concat(),
            ))
        };
        let repetition = concatenate_histograms(|page| &page.repetition_histogram);
        let definition = concatenate_histograms(|page| &page.definition_histogram);
        // A page with a NaN has no writable bounds, so every count is zero.
        let nan_counts =
            (sort_order == SortOrder::Float).then(|| build_count_list(pages.iter().map(|_| 0)));
        Some(encode_struct(&[
            (NULL_PAGES, FieldValue::List(&null_pages)),
            (
                MIN_VALUES,
                FieldValue::List(&build_bound_list(|bounds| &bounds.min)),
            ),
            (
                MAX_VALUES,
                FieldValue::List(&build_bound_list(|bounds| &bounds.max)),
            ),
            (BOUNDARY_ORDER, FieldValue::I32(boundary_order::UNORDERED)),
            (NULL_COUNTS, FieldValue::List(&null_counts)),
            (REPETITION_LEVEL_HISTOGRAMS, to_list_field(&repetition)),
            (DEFINITION_LEVEL_HISTOGRAMS, to_list_field(&definition)),
            (NAN_COUNTS, to_list_field(&nan_counts)),
        ]))
    }

    /// Returns the `OffsetIndex`.
    fn encode_offset_index(&self) -> Vec<u8> {
        use page_location::*;

        let mut locations = ListBuilder::new(WireType::STRUCT);
        let mut page_offset = CHUNK_OFFSET + self.dictionary_page_size;
        let mut first_row_index = 0;
        for (page, &compressed_size) in self.pages.iter().zip(&self.compressed_sizes) {
            locations.start_element().extend(encode_struct(&[
                (OFFSET, FieldValue::from_u64(page_offset)),
                (
                    COMPRESSED_PAGE_SIZE,
                    FieldValue::I32(compressed_size as i32),
                ),
                (FIRST_ROW_INDEX, FieldValue::from_u64(first_row_index)),
            ]));
            page_offset += compressed_size;
            first_row_index += page.row_count as u64;
        }
        let byte_array_sizes = self.get_byte_array_sizes().map(build_count_list);
        encode_struct(&[
            (offset_index::PAGE_LOCATIONS, FieldValue::List(&locations)),
            (
                offset_index::UNENCODED_BYTE_ARRAY_DATA_BYTES,
                to_list_field(&byte_array_sizes),
            ),
        ])
    }
}

fn build_count_list(counts: impl IntoIterator<Item = u64>) -> ListBuilder {
    ListBuilder::from_values(WireType::I64, counts.into_iter().map(FieldValue::from_u64))
}

fn to_list_field(list: &Option<ListBuilder>) -> FieldValue<'_> {
    list.as_ref().map_or(FieldValue::Absent, FieldValue::List)
}
