//! Checks the metadata in a Parquet footer against the pages. If the metadata is correct, a reader
//! that prunes by it skips no matching row.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{SortOrder, Type};
use parquet::bloom_filter::Sbbf;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::*;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescriptor;

/// The Thrift compact header of a list field whose id is the previous field's id plus one.
const NEXT_LIST_FIELD: u8 = 0x19;
/// The Thrift compact header of an `i32` field whose id is the previous field's id plus one.
const NEXT_I32_FIELD: u8 = 0x15;
/// The Thrift compact type code of a string.
const BINARY_TYPE: u8 = 8;

/// Asserts that the offsets, sizes, statistics, page indexes and bloom filters in `metadata`
/// describe the pages in `file`.
pub(crate) fn assert_footer_matches_pages(file: &Bytes, metadata: &ParquetMetaData) {
    let footer_size = u32::from_le_bytes(file[file.len() - 8..][..4].try_into().unwrap()) as usize;
    let footer = &file[file.len() - 8 - footer_size..];
    let mut previous_chunk_end = b"PAR1".len() as u64;
    for (row_group_index, row_group) in metadata.row_groups().iter().enumerate() {
        let page_index = metadata.page_index_for_row_group(row_group_index);
        let chunk_sizes = row_group
            .columns()
            .iter()
            .map(|chunk| chunk.uncompressed_size());
        assert_eq!(row_group.total_byte_size(), chunk_sizes.sum::<i64>());
        let (first_chunk_start, _) = row_group.column(0).byte_range();
        assert_eq!(row_group.file_offset().unwrap() as u64, first_chunk_start);

        for (leaf_index, chunk_metadata) in row_group.columns().iter().enumerate() {
            let (start, length) = chunk_metadata.byte_range();
            assert!(
                start >= previous_chunk_end,
                "{} starts at offset {start}, but the previous chunk ends at {previous_chunk_end}",
                chunk_metadata.column_path()
            );
            previous_chunk_end = start + length;
            if row_group_index == 0 {
                assert_path_is_stored(footer, chunk_metadata, metadata.num_row_groups());
            }
            let chunk = ColumnChunk {
                file,
                metadata: chunk_metadata,
                row_count: row_group.num_rows(),
                page_locations: page_index.page_locations(leaf_index).map(Vec::as_slice),
                column_index: page_index.column_index(leaf_index),
            };
            chunk.check_sizes();
            match chunk_metadata.column_type() {
                Type::BOOLEAN => chunk.check_values::<BoolType>(),
                Type::INT32 => chunk.check_values::<Int32Type>(),
                Type::INT64 => chunk.check_values::<Int64Type>(),
                Type::INT96 => chunk.check_values::<Int96Type>(),
                Type::FLOAT => chunk.check_values::<FloatType>(),
                Type::DOUBLE => chunk.check_values::<DoubleType>(),
                Type::BYTE_ARRAY => chunk.check_values::<ByteArrayType>(),
                Type::FIXED_LEN_BYTE_ARRAY => chunk.check_values::<FixedLenByteArrayType>(),
            }
        }
    }
}

/// Asserts that `footer` contains the path of `chunk` at least once for each row group.
///
/// parquet-java finds chunks by `path_in_schema`, but the `parquet` crate skips that field, so this
/// function searches for its Thrift encoding.
fn assert_path_is_stored(footer: &[u8], chunk: &ColumnChunkMetaData, row_group_count: usize) {
    let names = chunk.column_path().parts();
    let mut encoded = vec![
        NEXT_LIST_FIELD,
        (names.len().min(15) as u8) << 4 | BINARY_TYPE,
    ];
    if names.len() >= 15 {
        write_varint(names.len(), &mut encoded);
    }
    for name in names {
        write_varint(name.len(), &mut encoded);
        encoded.extend(name.bytes());
    }
    let match_count = footer
        .windows(encoded.len())
        .filter(|window| window[0] == NEXT_LIST_FIELD && *window == encoded)
        .count();
    assert!(
        match_count >= row_group_count,
        "the footer has the path {} {match_count} times, expected {row_group_count}",
        chunk.column_path()
    );
}

fn write_varint(mut value: usize, output: &mut Vec<u8>) {
    while value >= 0x80 {
        output.push(value as u8 | 0x80);
        value >>= 7;
    }
    output.push(value as u8);
}

/// Consumes the next Thrift field from `bytes`, which must be a non-negative `i32`.
fn read_i32_field(bytes: &mut &[u8]) -> i64 {
    assert_eq!(bytes.split_off_first(), Some(&NEXT_I32_FIELD));
    let mut zigzag = 0;
    for shift in (0..).step_by(7) {
        let byte = bytes.split_off_first().unwrap();
        zigzag |= i64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            break;
        }
    }
    zigzag / 2
}

/// One column chunk of `file`, with its page index.
struct ColumnChunk<'a> {
    file: &'a Bytes,
    metadata: &'a ColumnChunkMetaData,
    row_count: i64,
    page_locations: Option<&'a [PageLocation]>,
    column_index: Option<&'a ColumnIndexMetaData>,
}

/// The decoded contents of a page or a column chunk.
#[derive(Default)]
struct DecodedRows {
    definition_levels: Vec<i16>,
    repetition_levels: Vec<i16>,
    /// The plain encoding of each non-null value.
    values: Vec<Vec<u8>>,
}

impl ColumnChunk<'_> {
    /// Checks that the pages in the offset index are contiguous and sum to the chunk's sizes.
    fn check_sizes(&self) {
        let Some(locations) = self.page_locations else {
            return;
        };
        assert_eq!(locations[0].offset, self.metadata.data_page_offset());
        let mut page_ranges = Vec::new();
        if let Some(dictionary_offset) = self.metadata.dictionary_page_offset() {
            page_ranges.push(dictionary_offset..locations[0].offset);
        }
        for page in locations {
            page_ranges.push(page.offset..page.offset + i64::from(page.compressed_page_size));
        }

        let (chunk_start, chunk_length) = self.metadata.byte_range();
        let mut expected_offset = chunk_start as i64;
        let mut uncompressed_size = 0;
        for range in page_ranges {
            assert_eq!(range.start, expected_offset);
            let mut header = &self.file[range.start as usize..];
            let _page_type = read_i32_field(&mut header);
            let uncompressed_body_size = read_i32_field(&mut header);
            let compressed_body_size = read_i32_field(&mut header);
            let header_size = range.end - range.start - compressed_body_size;
            uncompressed_size += header_size + uncompressed_body_size;
            expected_offset = range.end;
        }
        assert_eq!(expected_offset as u64, chunk_start + chunk_length);
        assert_eq!(uncompressed_size, self.metadata.uncompressed_size());
    }

    /// Decodes each page as the physical type `T`, and checks the column index, the statistics and
    /// the bloom filter against the values.
    fn check_values<T: DataType>(&self) {
        let file = Arc::new(self.file.clone());
        let page_reader =
            SerializedPageReader::new(file, self.metadata, self.row_count as usize, None).unwrap();
        let mut reader =
            ColumnReaderImpl::<T>::new(self.metadata.column_descr_ptr(), Box::new(page_reader));
        let first_rows = match self.page_locations {
            Some(locations) => locations.iter().map(|page| page.first_row_index).collect(),
            None => vec![0],
        };

        let mut chunk = DecodedRows::default();
        for (page_index, first_row) in first_rows.iter().enumerate() {
            let end_row = first_rows.get(page_index + 1).unwrap_or(&self.row_count);
            let page = decode_rows(&mut reader, (end_row - first_row) as usize);
            if let Some(index) = self.column_index {
                assert_eq!(index.is_null_page(page_index), page.values.is_empty());
                self.check_histograms(
                    &page,
                    index.definition_level_histogram(page_index),
                    index.repetition_level_histogram(page_index),
                );
                let bounds = get_page_bounds(index, page_index);
                self.check_statistics(&page, index.null_count(page_index), bounds);
            }
            chunk.definition_levels.extend(page.definition_levels);
            chunk.repetition_levels.extend(page.repetition_levels);
            chunk.values.extend(page.values);
        }

        assert_eq!(
            self.metadata.num_values(),
            chunk.definition_levels.len() as i64
        );
        self.check_histograms(
            &chunk,
            self.metadata
                .definition_level_histogram()
                .map(|counts| counts.values()),
            self.metadata
                .repetition_level_histogram()
                .map(|counts| counts.values()),
        );
        if let Some(statistics) = self.metadata.statistics() {
            let null_count = statistics.null_count_opt().map(|count| count as i64);
            let bounds = statistics.min_bytes_opt().zip(statistics.max_bytes_opt());
            self.check_statistics(&chunk, null_count, bounds);
        }
        if let Some(filter) = Sbbf::read_from_column_chunk(self.metadata, self.file).unwrap() {
            assert!(
                chunk.values.iter().all(|value| filter.check(value)),
                "the bloom filter of {} excludes a value",
                self.metadata.column_path()
            );
        }
    }

    /// Checks each level histogram that is present against the levels of `rows`.
    fn check_histograms(
        &self,
        rows: &DecodedRows,
        definition_histogram: Option<&[i64]>,
        repetition_histogram: Option<&[i64]>,
    ) {
        let column = self.metadata.column_descr();
        for (histogram, levels, max_level) in [
            (
                definition_histogram,
                &rows.definition_levels,
                column.max_def_level(),
            ),
            (
                repetition_histogram,
                &rows.repetition_levels,
                column.max_rep_level(),
            ),
        ] {
            let mut expected_counts = vec![0; max_level as usize + 1];
            for &level in levels {
                expected_counts[level as usize] += 1;
            }
            if let Some(counts) = histogram
                && !counts.is_empty()
            {
                assert_eq!(counts, expected_counts, "{}", column.path());
            }
        }
    }

    /// Checks `null_count` and the minimum and maximum in `bounds`, if present, against `rows`.
    fn check_statistics(
        &self,
        rows: &DecodedRows,
        null_count: Option<i64>,
        bounds: Option<(&[u8], &[u8])>,
    ) {
        let column = self.metadata.column_descr();
        if let Some(null_count) = null_count {
            let expected_null_count = rows.definition_levels.len() - rows.values.len();
            assert_eq!(null_count, expected_null_count as i64, "{}", column.path());
        }
        let Some((min, max)) = bounds else {
            return;
        };
        let range = get_sort_key(column, min)..=get_sort_key(column, max);
        for value in &rows.values {
            assert!(
                range.contains(&get_sort_key(column, value)),
                "{}: value {value:?} is outside {min:?}..={max:?}",
                column.path()
            );
        }
    }
}

/// Decodes the next `row_count` rows of `reader`.
fn decode_rows<T: DataType>(reader: &mut ColumnReaderImpl<T>, row_count: usize) -> DecodedRows {
    let mut rows = DecodedRows::default();
    let mut values = Vec::new();
    let (actual_row_count, _, level_count) = reader
        .read_records(
            row_count,
            Some(&mut rows.definition_levels),
            Some(&mut rows.repetition_levels),
            &mut values,
        )
        .unwrap();
    assert_eq!(actual_row_count, row_count);
    // The reader omits the levels of a column whose maximum level is 0.
    rows.definition_levels.resize(level_count, 0);
    rows.repetition_levels.resize(level_count, 0);
    rows.values = values
        .iter()
        .map(|value| value.as_bytes().to_vec())
        .collect();
    rows
}

/// Returns a key that orders the plain-encoded `value` by the sort order of `column`. The generated
/// numbers are small, so `f64` represents all of them exactly.
fn get_sort_key<'a>(column: &ColumnDescriptor, value: &'a [u8]) -> (f64, &'a [u8]) {
    let number = match column.physical_type() {
        Type::INT32 => i32::from_le_bytes(value.try_into().unwrap()).into(),
        Type::INT64 => i64::from_le_bytes(value.try_into().unwrap()) as f64,
        Type::FLOAT => f32::from_le_bytes(value.try_into().unwrap()).into(),
        Type::DOUBLE => f64::from_le_bytes(value.try_into().unwrap()),
        _ if column.sort_order() == SortOrder::SIGNED => return (f64::from(value[0] as i8), value),
        _ => return (0.0, value),
    };
    (number, &[])
}

/// Returns the minimum and maximum of the page `page_index` in `index`, in plain encoding.
fn get_page_bounds(index: &ColumnIndexMetaData, page_index: usize) -> Option<(&[u8], &[u8])> {
    macro_rules! get_bounds {
        ($($variant:ident),*) => {
            match index {
                $(ColumnIndexMetaData::$variant(index) => {
                    let min = index.min_value(page_index)?;
                    let max = index.max_value(page_index)?;
                    Some((min.as_bytes(), max.as_bytes()))
                })*
            }
        };
    }
    get_bounds!(
        BOOLEAN,
        INT32,
        INT64,
        INT96,
        FLOAT,
        DOUBLE,
        BYTE_ARRAY,
        FIXED_LEN_BYTE_ARRAY
    )
}
