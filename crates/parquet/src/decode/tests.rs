//! Tests of the size bound of batches, and of cancellation and progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, RecordBatch, RecordBatchReader};
use bytes::Bytes;
use nestwright_io::Control;
use nestwright_schema_ops::Recipe;
use parquet::basic::{Compression, Encoding};
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::properties::{
    EnabledStatistics, WriterProperties, WriterPropertiesBuilder, WriterVersion,
};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use super::batch_size::{SizeLimits, TARGET_BATCH_BYTES};
use super::delta::decode_prefix_lengths;
use super::pages::{ChunkPageReader, LeafDescriptor};
use crate::error::Error;
use crate::file::ParquetFile;
use crate::schema;

const MAX_BATCH_ROWS: usize = 8192;
/// A value length that reaches the size limit in 64 rows.
const LARGE_VALUE_BYTES: usize = TARGET_BATCH_BYTES / 8;

type RowGroupWriter<'a> = SerializedRowGroupWriter<'a, Vec<u8>>;

/// Returns properties without statistics, so that no metadata reveals the decoded size.
fn build_properties() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_statistics_enabled(EnabledStatistics::None)
        .set_dictionary_page_size_limit(usize::MAX)
        .set_compression(Compression::UNCOMPRESSED)
}

/// Writes a file with the columns `fields`. `write_row_group` receives the index of each row group.
fn write_file(
    fields: &str,
    properties: WriterPropertiesBuilder,
    row_group_count: usize,
    mut write_row_group: impl FnMut(usize, &mut RowGroupWriter),
) -> ParquetFile {
    let schema = parse_message_type(&format!("message schema {{ {fields} }}")).unwrap();
    let mut writer =
        SerializedFileWriter::new(Vec::new(), schema.into(), properties.build().into()).unwrap();
    for index in 0..row_group_count {
        let mut row_group = writer.next_row_group().unwrap();
        write_row_group(index, &mut row_group);
        row_group.close().unwrap();
    }
    ParquetFile::open(Arc::new(Bytes::from(writer.into_inner().unwrap()))).unwrap()
}

fn write_column<T: parquet::data_type::DataType>(
    row_group: &mut RowGroupWriter,
    values: &[T::T],
    definition_levels: Option<&[i16]>,
    repetition_levels: Option<&[i16]>,
) {
    let mut column = row_group.next_column().unwrap().unwrap();
    let writer = column.typed::<T>();
    writer
        .write_batch(values, definition_levels, repetition_levels)
        .unwrap();
    column.close().unwrap();
}

/// Writes a column `id` with the row index, and `binary_column_count` optional binary columns.
/// Each row group is given as the lengths of its values, where 0 stands for null.
fn write_binary_file(
    properties: WriterPropertiesBuilder,
    binary_column_count: usize,
    row_groups: &[Vec<usize>],
) -> ParquetFile {
    let mut fields = "required int64 id;".to_owned();
    for index in 0..binary_column_count {
        fields += &format!("optional binary value_{index};");
    }
    let content = Bytes::from(vec![b'x'; *row_groups.concat().iter().max().unwrap()]);
    let mut next_id = 0;
    write_file(&fields, properties, row_groups.len(), |index, row_group| {
        let lengths = &row_groups[index];
        let ids: Vec<i64> = (next_id..).take(lengths.len()).collect();
        next_id += ids.len() as i64;
        write_column::<parquet::data_type::Int64Type>(row_group, &ids, None, None);
        let levels: Vec<_> = lengths
            .iter()
            .map(|&length| i16::from(length > 0))
            .collect();
        let non_null_lengths = lengths.iter().filter(|&&length| length > 0);
        let values: Vec<_> = non_null_lengths
            .map(|&length| ByteArray::from(content.slice(..length)))
            .collect();
        for _ in 0..binary_column_count {
            write_column::<ByteArrayType>(row_group, &values, Some(&levels), None);
        }
    })
}

fn read_file(file: &ParquetFile, jobs: usize) -> impl RecordBatchReader {
    let control = Control {
        jobs,
        ..Control::default()
    };
    file.read_parallel(MAX_BATCH_ROWS, &control).unwrap()
}

/// Asserts that `reader` returns the rows of [`write_binary_file`] for `row_groups`, in order, and
/// that the values of no batch exceed `max_bytes`. Returns the row count of each batch.
#[track_caller]
fn assert_bounded_rows(
    reader: impl RecordBatchReader,
    row_groups: &[Vec<usize>],
    max_bytes: usize,
) -> Vec<usize> {
    let expected_lengths = row_groups.concat();
    let mut row_counts = Vec::new();
    let mut first_row = 0;
    for batch in reader {
        let batch = batch.unwrap();
        let rows = first_row..first_row + batch.num_rows();
        let ids = batch.column(0).as_primitive::<Int64Type>().values();
        assert!(ids.iter().map(|&id| id as usize).eq(rows.clone()));
        let mut batch_bytes = 0;
        for column in &batch.columns()[1..] {
            let values = column.as_binary::<i32>();
            assert!(
                values
                    .offsets()
                    .lengths()
                    .eq(expected_lengths[rows.clone()].iter().copied())
            );
            batch_bytes += values.values().len();
        }
        assert!(
            batch_bytes <= max_bytes,
            "rows {rows:?} have {batch_bytes} bytes"
        );
        row_counts.push(batch.num_rows());
        first_row = rows.end;
    }
    assert_eq!(first_row, expected_lengths.len());
    row_counts
}

fn get_max_batch_bytes() -> usize {
    SizeLimits::new(1).max_bytes()
}

/// Returns the properties for each encoding of byte arrays and each page version.
fn list_encodings() -> Vec<WriterPropertiesBuilder> {
    let mut all_properties = Vec::new();
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let properties = || build_properties().set_writer_version(version);
        all_properties.push(properties());
        for encoding in [Encoding::PLAIN, Encoding::DELTA_BYTE_ARRAY] {
            let properties = properties().set_dictionary_enabled(false);
            all_properties.push(properties.set_column_encoding("value_0".into(), encoding));
        }
    }
    all_properties
}

#[test]
fn large_values_are_bounded_in_every_encoding() {
    let row_groups = [vec![LARGE_VALUE_BYTES; 200]];
    for properties in list_encodings() {
        let file = write_binary_file(properties, 1, &row_groups);
        assert_bounded_rows(read_file(&file, 1), &row_groups, get_max_batch_bytes());
    }
}

#[test]
fn large_values_after_many_small_ones_are_bounded() {
    let mut lengths = [3, 0].repeat(5000);
    lengths.extend([LARGE_VALUE_BYTES; 200]);
    lengths.extend([5; 100]);
    let row_groups = [vec![1; 7], lengths];
    for properties in list_encodings() {
        let properties = properties.set_write_batch_size(16);
        let file = write_binary_file(properties, 1, &row_groups);
        assert_bounded_rows(read_file(&file, 1), &row_groups, get_max_batch_bytes());
    }
}

#[test]
fn the_batch_size_recovers_after_a_row_group_of_large_values() {
    let mut row_groups = vec![vec![LARGE_VALUE_BYTES; 10]; 20];
    row_groups.extend(vec![vec![1; 10_000]; 8]);
    let file = write_binary_file(build_properties(), 1, &row_groups);
    let row_counts = assert_bounded_rows(read_file(&file, 1), &row_groups, get_max_batch_bytes());
    assert!(row_counts.iter().any(|&row_count| row_count >= 1024));
}

#[test]
fn one_oversized_row_does_not_reduce_the_batch_size() {
    let mut lengths = vec![1; 20_000];
    lengths[15_000] = get_max_batch_bytes() + 1;
    let row_groups = [lengths];
    let file = write_binary_file(build_properties(), 1, &row_groups);
    let row_counts = assert_bounded_rows(read_file(&file, 1), &row_groups, usize::MAX);
    assert!(row_counts.len() <= 20, "{row_counts:?}");
}

#[test]
fn partitions_with_different_batch_sizes_are_aligned() {
    let mut lengths = vec![2; 300_000];
    lengths[200_000..200_200].fill(LARGE_VALUE_BYTES);
    let row_groups: Vec<_> = lengths.chunks(50_000).map(<[_]>::to_vec).collect();
    let file = write_binary_file(build_properties(), 1, &row_groups);
    assert_bounded_rows(read_file(&file, 2), &row_groups, get_max_batch_bytes());
}

#[test]
fn the_first_rows_of_a_wide_file_are_bounded() {
    let row_groups = [vec![LARGE_VALUE_BYTES / 64; 40]];
    let file = write_binary_file(build_properties(), 300, &row_groups);
    let plan = Recipe::new().plan(file.schema().clone()).unwrap();
    let (_, reader) = file
        .read_projected(&plan, 40, 40, &Control::default())
        .unwrap();
    assert_bounded_rows(reader, &row_groups, SizeLimits::new(301).max_bytes());
}

#[test]
fn long_lists_of_repeated_values_are_bounded() {
    const EMPTY_LIST_COUNT: usize = 50_000;
    const LONG_LIST_COUNT: usize = 40;
    const VALUE_BYTES: usize = 1024;
    let list_length = 4 * LARGE_VALUE_BYTES / VALUE_BYTES;
    let mut definition_levels = vec![0; EMPTY_LIST_COUNT];
    let mut repetition_levels = vec![0; EMPTY_LIST_COUNT];
    for _ in 0..LONG_LIST_COUNT {
        definition_levels.extend(vec![1; list_length]);
        repetition_levels.extend((0..list_length).map(|index| i16::from(index > 0)));
    }
    let values = vec![ByteArray::from(vec![0; VALUE_BYTES]); LONG_LIST_COUNT * list_length];
    let file = write_file(
        "repeated binary list;",
        build_properties(),
        1,
        |_, row_group| {
            let definition_levels = Some(&definition_levels[..]);
            write_column::<ByteArrayType>(
                row_group,
                &values,
                definition_levels,
                Some(&repetition_levels),
            );
        },
    );
    let mut row_count = 0;
    let mut element_count = 0;
    for batch in read_file(&file, 1) {
        let batch = batch.unwrap();
        let lists = batch.column(0).as_list::<i32>();
        assert!(lists.values().len() * VALUE_BYTES <= get_max_batch_bytes());
        row_count += batch.num_rows();
        element_count += lists.offsets().lengths().sum::<usize>();
    }
    assert_eq!(row_count, EMPTY_LIST_COUNT + LONG_LIST_COUNT);
    assert_eq!(element_count, values.len());
}

#[test]
fn small_values_fill_every_batch() {
    let row_groups = vec![vec![20; 1000]; 20];
    let file = write_binary_file(build_properties(), 2, &row_groups);
    let row_counts = assert_bounded_rows(read_file(&file, 1), &row_groups, usize::MAX);
    assert_eq!(row_counts, [MAX_BATCH_ROWS, MAX_BATCH_ROWS, 3616]);
}

#[test]
fn prefix_lengths_match_those_of_the_parquet_crate() {
    let mut rng = fastrand::Rng::with_seed(1);
    for count in [1, 2, 33, 34, 129, 130, 1000] {
        let lengths: Vec<_> = (0..count).map(|_| rng.usize(1..500)).collect();
        let properties = build_properties()
            .set_dictionary_enabled(false)
            .set_column_encoding("value_0".into(), Encoding::DELTA_BYTE_ARRAY);
        let file = write_binary_file(properties, 1, std::slice::from_ref(&lengths));
        let leaf = Arc::new(schema::map_leaves(file.columns(), LeafDescriptor::new).remove(1));
        let page = ChunkPageReader::new(&file, leaf.clone(), 0, 1)
            .read_next_page()
            .unwrap()
            .unwrap();
        let values = leaf.split_data_page(&page).unwrap().values;

        let mut expected = vec![0];
        expected.extend(lengths.windows(2).map(|pair| pair[0].min(pair[1]) as u32));
        assert_eq!(decode_prefix_lengths(&values, count), Some(expected));
        assert_eq!(decode_prefix_lengths(&values, count - 1), None);
        assert_eq!(decode_prefix_lengths(&values[..3], count), None);
    }
}

#[test]
fn a_reader_reports_progress_and_stops_when_cancelled() {
    let file = write_binary_file(build_properties(), 1, &[vec![1; 1000]]);
    let is_cancelled = AtomicBool::new(false);
    let reported_bytes = AtomicU64::new(0);
    let add_progress = |bytes| _ = reported_bytes.fetch_add(bytes, Ordering::Relaxed);
    let control = Control {
        cancel: Some(&is_cancelled),
        progress: Some(&add_progress),
        ..Control::default()
    };
    let batches: Result<Vec<RecordBatch>, _> = file.read_parallel(250, &control).unwrap().collect();
    assert_eq!(batches.unwrap().len(), 4);
    assert_eq!(reported_bytes.swap(0, Ordering::Relaxed), file.size());

    let mut reader = file.read_parallel(250, &control).unwrap();
    reader.next().unwrap().unwrap();
    assert_eq!(reported_bytes.load(Ordering::Relaxed), file.size() / 4);
    is_cancelled.store(true, Ordering::Relaxed);
    let error = Error::from(reader.next().unwrap().unwrap_err());
    assert!(matches!(error, Error::Cancelled), "{error:?}");
    assert!(reader.next().is_none());
}
