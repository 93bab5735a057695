//! Merging and splitting, checked with the `parquet` crate.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, Int64Array, StringArray};
use nestwright_io::Source;
use nestwright_testkit::{
    Rng, Table, TypeSet, choose_one, for_each_seed, generate_batch, generate_schema, one_in,
};
use parquet::basic::{Compression, Encoding, PageType};
use parquet::file::metadata::{KeyValue, SortingColumn};
use parquet::file::properties::{EnabledStatistics, WriterVersion};

use super::*;
use crate::error::Error;
use crate::merge::{
    MergeError, MergeInput, MergeInputs, MergeLayout, MergeOptions, Merger, OpenError,
};
use crate::verify::check_page_index;

fn open_inputs(files: &[Bytes]) -> Vec<MergeInput> {
    let files = files.iter().map(|bytes| open_file(bytes).unwrap());
    files.map(MergeInput::from_file).collect()
}

/// Returns the outputs of a merge of `inputs`, and the route of each leaf.
fn run_merge(
    inputs: &dyn MergeInputs,
    options: &MergeOptions,
    control: &Control,
) -> Result<(Vec<Bytes>, Vec<Route>), MergeError> {
    let mut merger = Merger::new(inputs, &MergeLayout::scan(inputs, control)?, options)?;
    let mut outputs = Vec::new();
    while merger.has_next_file() {
        let mut output = Vec::new();
        let summary = merger.write_next_file(&mut output, control)?;
        assert_eq!(summary.bytes, output.len() as u64);
        let output = Bytes::from(output);
        let file = open_file(&output)?;
        assert_eq!(summary.rows, file.num_rows());
        check_page_index(&file)?;
        outputs.push(output);
    }
    Ok((
        outputs,
        merger.columns().iter().map(|column| column.route).collect(),
    ))
}

/// Merges `files` to one output with the default options.
fn merge_files(files: &[Bytes]) -> (Bytes, Vec<Route>) {
    let (mut outputs, routes) = run_merge(
        &open_inputs(files),
        &MergeOptions::default(),
        &Control::default(),
    )
    .unwrap();
    assert_eq!(outputs.len(), 1);
    (outputs.remove(0), routes)
}

fn split_files(files: &[Bytes], row_group_size: u64, target_file_size: u64) -> Vec<Bytes> {
    let options = MergeOptions {
        row_group_size: NonZeroU64::new(row_group_size),
        target_file_size: NonZeroU64::new(target_file_size),
        ..MergeOptions::default()
    };
    run_merge(&open_inputs(files), &options, &Control::default())
        .unwrap()
        .0
}

fn read_batches(files: &[Bytes]) -> Vec<RecordBatch> {
    let open_reader = |bytes: &Bytes| {
        ParquetRecordBatchReaderBuilder::try_new(bytes.clone())
            .unwrap()
            .build()
            .unwrap()
    };
    files
        .iter()
        .flat_map(open_reader)
        .map(Result::unwrap)
        .collect()
}

fn write_column(
    array: impl arrow_array::Array + 'static,
    properties: WriterPropertiesBuilder,
) -> Bytes {
    let batch =
        RecordBatch::try_from_iter_with_nullable([("a", Arc::new(array) as ArrayRef, true)]);
    write_batch(&batch.unwrap(), properties)
}

fn write_integers(
    values: impl IntoIterator<Item = i64>,
    properties: WriterPropertiesBuilder,
) -> Bytes {
    write_column(Int64Array::from_iter_values(values), properties)
}

fn read_integers(files: &[Bytes]) -> Vec<i64> {
    let batches = read_batches(files);
    let arrays = batches.iter().map(|batch| {
        batch
            .column(0)
            .as_any()
            .downcast_ref::<Int64Array>()
            .unwrap()
    });
    arrays.flat_map(|array| array.values().to_vec()).collect()
}

/// Returns the type, the encoding and the value count of each page of the first column.
fn list_pages(bytes: &Bytes, row_group_index: usize) -> Vec<(PageType, Encoding, u32)> {
    use parquet::file::reader::{FileReader, SerializedFileReader};
    let reader = SerializedFileReader::new(bytes.clone()).unwrap();
    let pages = reader
        .get_row_group(row_group_index)
        .unwrap()
        .get_column_page_reader(0)
        .unwrap();
    pages
        .map(Result::unwrap)
        .map(|page| (page.page_type(), page.encoding(), page.num_values()))
        .collect()
}

fn generate_properties(rng: &mut Rng) -> WriterPropertiesBuilder {
    let codecs = [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::LZ4_RAW,
    ];
    WriterProperties::builder()
        .set_writer_version(choose_one(
            rng,
            &[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0],
        ))
        .set_compression(choose_one(rng, &codecs))
        .set_dictionary_enabled(rng.bool())
        .set_dictionary_page_size_limit(choose_one(rng, &[16, 1 << 20]))
        .set_write_batch_size(choose_one(rng, &[1, 7, 1024]))
        .set_data_page_row_count_limit(choose_one(rng, &[3, 20_000]))
        .set_max_row_group_row_count(Some(choose_one(rng, &[5, 40, 1000])))
        .set_write_page_header_statistics(rng.bool())
        .set_bloom_filter_enabled(one_in(rng, 4))
        .set_bloom_filter_max_ndv(100)
}

#[test]
fn outputs_have_the_rows_of_random_inputs_for_any_control() {
    for_each_seed(80, |rng| {
        let schema = generate_schema(rng, TypeSet::Parquet);
        let mut files = Vec::new();
        for _ in 0..rng.usize(1..5) {
            let row_count = choose_one(rng, &[0, 1, 9, 60]);
            files.push(write_batch(
                &generate_batch(rng, &schema, row_count),
                generate_properties(rng),
            ));
        }
        let options = MergeOptions {
            row_group_size: NonZeroU64::new(choose_one(rng, &[0, 0, 7, 40])),
            target_file_size: NonZeroU64::new(choose_one(rng, &[0, 0, 6000, 20_000])),
            ..MergeOptions::default()
        };
        let inputs = open_inputs(&files);
        let (outputs, _) = run_merge(&inputs, &options, &Control::default()).unwrap();
        let expected = Table::from_batches(&schema, &read_batches(&files));
        let actual = Table::from_batches(&schema, &read_batches(&outputs));
        assert_eq!(actual.find_difference(&expected), None);
        let max_size = options
            .target_file_size
            .map_or(u64::MAX, |size| size.get() * 5 / 4);
        for output in &outputs {
            assert!(output.len() as u64 <= max_size || open_file(output).unwrap().num_rows() <= 1);
        }
        let control = Control {
            jobs: 1,
            memory: 0,
            ..Control::default()
        };
        assert_eq!(run_merge(&inputs, &options, &control).unwrap().0, outputs);
    });
}

#[test]
fn small_chunks_become_one_page_with_one_dictionary() {
    let files: Vec<_> = (0..40)
        .map(|index| {
            write_integers(
                (0..50).map(|row| (index + row) % 7),
                WriterProperties::builder(),
            )
        })
        .collect();
    let (output, routes) = merge_files(&files);
    assert_eq!(routes, [Route::Relevel]);
    assert_eq!(
        list_pages(&output, 0),
        [
            (PageType::DICTIONARY_PAGE, Encoding::PLAIN, 7),
            (PageType::DATA_PAGE, Encoding::RLE_DICTIONARY, 2000)
        ]
    );
    let metadata = read_metadata(&output);
    let chunk = metadata.row_group(0).column(0);
    let statistics = chunk.statistics().unwrap();
    assert_eq!(statistics.min_bytes_opt(), Some(&0_i64.to_le_bytes()[..]));
    assert_eq!(statistics.max_bytes_opt(), Some(&6_i64.to_le_bytes()[..]));
    assert_eq!(
        chunk.definition_level_histogram().unwrap().values(),
        [0, 2000]
    );
}

#[test]
fn plain_pages_follow_a_full_dictionary() {
    let write_file = |index: usize| {
        let values = (0..900).map(|row| format!("{index}-{:01000}", row % 300));
        write_column(
            StringArray::from_iter_values(values),
            WriterProperties::builder(),
        )
    };
    let files: Vec<_> = (0..6).map(write_file).collect();
    let (output, _) = merge_files(&files);
    let mut encodings: Vec<_> = list_pages(&output, 0).iter().map(|page| page.1).collect();
    encodings.dedup();
    assert_eq!(
        encodings,
        [Encoding::PLAIN, Encoding::RLE_DICTIONARY, Encoding::PLAIN]
    );
    assert_eq!(
        read_rows(&output),
        files.iter().map(read_rows).collect::<Vec<_>>().join(" ")
    );
}

#[test]
fn snappy_dictionaries_of_unique_values_are_moved() {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_data_page_row_count_limit(1000);
    let write_file = |index: usize| {
        // The last file repeats a value, so its dictionary is not its contents.
        let values = (0..3000).map(|row| {
            format!(
                "{index}-{:0100}",
                if (index, row) == (5, 2500) { 0 } else { row }
            )
        });
        write_column(StringArray::from_iter_values(values), properties.clone())
    };
    let files: Vec<_> = (0..6).map(write_file).collect();
    let (output, _) = merge_files(&files);
    assert!(
        list_pages(&output, 0)
            .iter()
            .all(|page| page.1 == Encoding::PLAIN)
    );
    let dictionary_end = read_metadata(&files[4])
        .row_group(0)
        .column(0)
        .data_page_offset() as usize;
    assert!(contains_bytes(&output, &files[4][100..dictionary_end]));
    assert_eq!(
        read_rows(&output),
        files.iter().map(read_rows).collect::<Vec<_>>().join(" ")
    );
}

#[test]
fn large_delta_pages_are_moved_and_small_ones_are_encoded() {
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_encoding(Encoding::DELTA_BINARY_PACKED);
    for (row_count, expected_route, expected_encoding) in [
        (10_000, Route::Relevel, Encoding::DELTA_BINARY_PACKED),
        (100, Route::Encode, Encoding::PLAIN),
    ] {
        let files = [0, row_count]
            .map(|start| write_integers(start..start + row_count, properties.clone()));
        let (output, routes) = merge_files(&files);
        assert_eq!(routes, [expected_route]);
        assert!(
            list_pages(&output, 0)
                .iter()
                .all(|page| page.1 == expected_encoding)
        );
        assert!(read_integers(&[output]).into_iter().eq(0..2 * row_count));
    }
}

#[test]
fn large_row_groups_are_copied_and_small_ones_are_joined() {
    let files = [10, 20, 250_000, 30, 40].map(|count| {
        write_integers(
            (0..count).map(|row| row / 1000),
            WriterProperties::builder(),
        )
    });
    let (output, _) = merge_files(&files);
    assert_eq!(get_row_group_lens(&output), [30, 250_000, 70]);
    let (start, length) = read_metadata(&files[2]).row_group(0).column(0).byte_range();
    assert!(contains_bytes(
        &output,
        &files[2][start as usize..(start + length) as usize]
    ));
    assert_eq!(
        merge_files(&[files[2].clone(), files[2].clone()]).1,
        [Route::Copy]
    );
}

#[test]
fn parts_have_only_their_own_dictionary_entries_and_bounds() {
    let file = write_integers((0..3000).map(|row| row / 100), WriterProperties::builder());
    let output = split_files(&[file], 1000, 0).remove(0);
    assert_eq!(get_row_group_lens(&output), [1000; 3]);
    assert_eq!(
        list_pages(&output, 1)[0],
        (PageType::DICTIONARY_PAGE, Encoding::PLAIN, 10)
    );
    let metadata = read_metadata(&output);
    let statistics = metadata.row_group(1).column(0).statistics().unwrap();
    assert_eq!(statistics.min_bytes_opt(), Some(&10_i64.to_le_bytes()[..]));
    assert_eq!(statistics.max_bytes_opt(), Some(&19_i64.to_le_bytes()[..]));
}

#[test]
fn target_size_holds_for_skewed_rows_and_tiny_files() {
    let mut rng = Rng::with_seed(1);
    let mut generate_text = |len| {
        std::iter::repeat_with(|| rng.alphanumeric())
            .take(len)
            .collect::<String>()
    };
    let values: Vec<_> = (0..5000)
        .map(|row| generate_text(if row % 2500 < 100 { 2000 } else { 2 }))
        .collect();
    let write_file = |values: &[String]| {
        write_column(
            StringArray::from_iter_values(values),
            WriterProperties::builder(),
        )
    };
    for rows_per_file in [5000, 10] {
        let files: Vec<_> = values.chunks(rows_per_file).map(write_file).collect();
        let outputs = split_files(&files, 0, 50_000);
        let sizes: Vec<_> = outputs.iter().map(Bytes::len).collect();
        assert!(sizes.iter().all(|&size| size <= 62_500), "{sizes:?}");
        assert!(
            sizes[..sizes.len() - 1].iter().all(|&size| size >= 35_000),
            "{sizes:?}"
        );
        assert_eq!(
            outputs.iter().map(read_rows).collect::<Vec<_>>().join(" "),
            read_rows(&write_file(&values))
        );
    }
}

#[test]
fn bloom_filter_has_the_values_of_all_inputs() {
    let files = [true, false].map(|has_filter| {
        let start = 1000 * i64::from(has_filter);
        write_integers(
            start..start + 100,
            WriterProperties::builder().set_bloom_filter_enabled(has_filter),
        )
    });
    let builder = ParquetRecordBatchReaderBuilder::try_new(merge_files(&files).0).unwrap();
    let filter = builder
        .get_row_group_column_bloom_filter(0, 0)
        .unwrap()
        .unwrap();
    assert!(
        (0..100_i64)
            .chain(1000..1100)
            .all(|value| filter.check(&value))
    );
    assert!((200..900_i64).filter(|value| filter.check(value)).count() < 100);
}

#[test]
fn statistics_of_different_writers_are_recomputed() {
    let write_file = |created_by: &str| {
        let properties = WriterProperties::builder()
            .set_created_by(created_by.into())
            .set_statistics_enabled(EnabledStatistics::None);
        write_integers(0..100, properties)
    };
    for (second_writer, has_statistics) in [("first", false), ("second", true)] {
        let output =
            split_files(&[write_file("first"), write_file(second_writer)], 100, 0).remove(0);
        let metadata = read_metadata(&output);
        assert_eq!(
            metadata.row_group(1).column(0).statistics().is_some(),
            has_statistics
        );
        assert_eq!(
            metadata.file_metadata().created_by() == Some("first"),
            !has_statistics
        );
    }
}

#[test]
fn sort_claim_is_kept_only_where_statistics_prove_it() {
    let count_keys = |is_descending: bool, keys: [[i64; 2]; 2]| {
        let sort_by = |column_idx| SortingColumn {
            column_idx,
            descending: is_descending,
            nulls_first: false,
        };
        let properties =
            WriterProperties::builder().set_sorting_columns(Some(vec![sort_by(0), sort_by(1)]));
        let files = keys.map(|[first, last]| {
            let json = format!(r#"{{"a":{first},"b":1}} {{"a":{last},"b":1}}"#);
            write_batch(
                &parse_batch(parse_schema("a bigint, b bigint"), &json),
                properties.clone(),
            )
        });
        let metadata = read_metadata(&merge_files(&files).0);
        metadata.row_group(0).sorting_columns().map_or(0, Vec::len)
    };
    assert_eq!(count_keys(false, [[1, 2], [3, 4]]), 2);
    assert_eq!(count_keys(false, [[1, 2], [2, 4]]), 1);
    assert_eq!(count_keys(false, [[1, 3], [2, 4]]), 0);
    assert_eq!(count_keys(true, [[4, 3], [2, 1]]), 2);
    assert_eq!(count_keys(true, [[2, 1], [4, 3]]), 0);
}

#[test]
fn row_group_ends_before_its_categories_exceed_the_key_type() {
    let write_file = |index: usize| {
        let values: Vec<_> = (0..50).map(|row| format!("{index}-{row}")).collect();
        let array: DictionaryArray<Int8Type> = values.iter().map(String::as_str).collect();
        write_column(array, WriterProperties::builder())
    };
    let files: Vec<_> = (0..5).map(write_file).collect();
    assert_eq!(get_row_group_lens(&merge_files(&files).0), [100, 100, 50]);
}

fn write_with_keys(ddl: &str, json: &str, keys: &[(&str, &str)]) -> Bytes {
    let entries = keys
        .iter()
        .map(|&(key, value)| KeyValue::new(key.into(), value.to_owned()));
    let properties = WriterProperties::builder().set_key_value_metadata(Some(entries.collect()));
    write_batch(&parse_batch(parse_schema(ddl), json), properties)
}

fn write_geometry(properties: &str) -> Bytes {
    let geo =
        format!(r#"{{"primary_column":"g","columns":{{"g":{{"encoding":"WKB",{properties}}}}}}}"#);
    write_with_keys("g binary", r#"{"g":"00"}"#, &[("geo", &geo)])
}

#[test]
fn footer_keys_are_kept_where_all_inputs_agree() {
    let files = [1, 2].map(|stop| {
        let pandas =
            format!(r#"{{"index_columns":[{{"kind":"range","stop":{stop}}}],"columns":[]}}"#);
        let keys = [
            ("equal", "x"),
            ("different", &stop.to_string()),
            ("pandas", &pandas),
        ];
        write_with_keys("a int", "{}", &keys)
    });
    let output = open_file(&merge_files(&files).0).unwrap();
    assert_eq!(output.get_metadata_value("equal"), Some("x"));
    assert!(!output.schema().metadata().contains_key("different"));
    assert_eq!(
        output.get_metadata_value("pandas"),
        Some(r#"{"index_columns":[],"columns":[]}"#)
    );

    let files = [
        write_geometry(r#""geometry_types":["Point"],"bbox":[0,1,2,3]"#),
        write_geometry(r#""geometry_types":["Polygon"],"bbox":[-1,2,1,4]"#),
    ];
    let output = open_file(&merge_files(&files).0).unwrap();
    let expected = r#""geometry_types":["Point","Polygon"],"bbox":[-1.0,1.0,2.0,4.0]"#;
    assert!(output.get_metadata_value("geo").unwrap().contains(expected));
}

#[test]
fn incompatible_inputs_name_both_files_and_the_field() {
    for (files, expected_field) in [
        (
            [
                write_geometry(r#""crs":null"#),
                write_geometry(r#""edges":"planar""#),
            ],
            "g",
        ),
        (
            [
                write_json_rows("s struct<a int>", "{}"),
                write_json_rows("s struct<a string>", "{}"),
            ],
            "s.a",
        ),
        (
            [
                write_json_rows("a int", "{}"),
                write_json_rows("a int, b int", "{}"),
            ],
            "b",
        ),
    ] {
        let result = MergeLayout::scan(&open_inputs(&files), &Control::default());
        let Some(MergeError::Incompatible(error)) = result.err() else {
            panic!("expected an incompatibility in {expected_field}");
        };
        assert_eq!(
            [error.first_file, error.second_file, error.field],
            ["input 0", "input 1", expected_field]
        );
    }
}

#[test]
fn legacy_calendar_is_kept_or_rebased_but_never_mixed() {
    let write_date = |version| {
        write_with_keys(
            "d date",
            r#"{"d":"1000-01-06"}"#,
            &[("org.apache.spark.version", version)],
        )
    };
    let (legacy, modern) = (write_date("2.4.8"), write_date("3.5.0"));
    for (second, expected_version, expected_rows) in [
        (&legacy, "2.4.8", "{d:1000-01-06} {d:1000-01-06}"),
        (&modern, "3.5.0", "{d:1000-01-01} {d:1000-01-06}"),
    ] {
        let (output, _) = merge_files(&[legacy.clone(), second.clone()]);
        assert_eq!(read_rows(&output), expected_rows);
        let output = open_file(&output).unwrap();
        assert_eq!(
            output.get_metadata_value("org.apache.spark.version"),
            Some(expected_version)
        );
    }
}

#[test]
fn plans_run_before_the_merge() {
    let bytes = write_json_rows(
        "s struct<a int, b array<int>>, c int",
        r#"{"s":{"a":1,"b":[2,3]},"c":4} {"c":5}"#,
    );
    let file = open_file(&bytes).unwrap();
    for recipe in [
        flatten_recipe(),
        Recipe::new().with_column_renamed("c", "d"),
    ] {
        let plan = Arc::new(recipe.plan(file.schema().clone()).unwrap());
        let inputs = vec![MergeInput::new(file.clone(), plan); 2];
        let (outputs, _) =
            run_merge(&inputs, &MergeOptions::default(), &Control::default()).unwrap();
        let rows = read_rows(&rewrite_file(&bytes, &recipe).unwrap());
        assert_eq!(read_rows(&outputs[0]), format!("{rows} {rows}"));
    }
}

#[test]
fn corrupt_pages_are_errors_that_name_their_input() {
    let valid = write_json_rows(
        "a array<string>, b int",
        &r#"{"a":["x",null],"b":1} {"a":[]}"#.repeat(5),
    );
    let data_end = open_file(&valid).unwrap().footer().file_offset as usize;
    let mut error_count = 0;
    for (offset, byte) in
        (4..data_end).flat_map(|offset| [(offset, 0), (offset, 0x7f), (offset, 0xff)])
    {
        let mut corrupt = valid.to_vec();
        corrupt[offset] = byte;
        let inputs = open_inputs(&[valid.clone(), corrupt.into()]);
        let options = MergeOptions {
            row_group_size: NonZeroU64::new(7),
            ..MergeOptions::default()
        };
        if let Err(error) = run_merge(&inputs, &options, &Control::default()) {
            assert!(
                matches!(
                    error,
                    MergeError::Input {
                        index: 1,
                        source: Error::Corrupt { .. }
                    }
                ),
                "{error}"
            );
            error_count += 1;
        }
    }
    assert!(error_count > 50);
}

/// Copies of one file, which count how many of them are open.
struct CountedInputs {
    bytes: Bytes,
    /// Each open source has a clone.
    token: Arc<()>,
    max_open_count: AtomicUsize,
}

struct CountedSource {
    bytes: Bytes,
    _token: Arc<()>,
}

impl Source for CountedSource {
    fn size(&self) -> u64 {
        self.bytes.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> std::io::Result<()> {
        self.bytes.read_at(offset, buffer)
    }
}

impl MergeInputs for CountedInputs {
    fn count(&self) -> usize {
        1000
    }

    fn get_name(&self, index: usize) -> String {
        index.to_string()
    }

    fn get_size(&self, _: usize) -> u64 {
        self.bytes.size()
    }

    fn open(&self, _: usize) -> Result<MergeInput, OpenError> {
        self.max_open_count
            .fetch_max(Arc::strong_count(&self.token), Ordering::Relaxed);
        let source = CountedSource {
            bytes: self.bytes.clone(),
            _token: self.token.clone(),
        };
        Ok(MergeInput::from_file(ParquetFile::open(Arc::new(source))?))
    }
}

#[test]
fn open_inputs_are_bounded_and_progress_adds_up() {
    let inputs = CountedInputs {
        bytes: write_integers(0..3, WriterProperties::builder()),
        token: Arc::default(),
        max_open_count: AtomicUsize::new(0),
    };
    let progress = AtomicUsize::new(0);
    let report_progress = |size| _ = progress.fetch_add(size as usize, Ordering::Relaxed);
    let control = Control {
        progress: Some(&report_progress),
        ..Control::default()
    };
    let (outputs, _) = run_merge(&inputs, &MergeOptions::default(), &control).unwrap();
    assert_eq!(get_row_group_lens(&outputs[0]), [3000]);
    assert!(inputs.max_open_count.into_inner() <= Control::default().jobs);
    assert_eq!(progress.into_inner(), 1000 * inputs.bytes.len());
}
