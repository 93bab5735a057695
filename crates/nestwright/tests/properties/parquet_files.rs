//! Properties of the Parquet back end.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use bytes::Bytes;
use nestwright::Reshaper;
use nestwright_parquet::{Control, Options, ParquetFile, Rewriter, Route};
use nestwright_testkit::{
    Rng, StepChain, Table, TypeSet, choose_one, for_each_seed, generate_batch, generate_schema,
    one_in,
};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::metadata::{ColumnChunkMetaData, PageIndexPolicy, ParquetMetaData};
use parquet::file::properties::{
    BloomFilterPosition, EnabledStatistics, WriterProperties, WriterVersion,
};

use crate::fixtures::{assert_matches_model, describe_case, pick_row_count, plan_chain};
use crate::footer_checks::assert_footer_matches_pages;

/// Encodes `input` as a Parquet file with the `parquet` crate and random writer properties.
pub(crate) fn write_with_random_properties(rng: &mut Rng, input: &RecordBatch) -> Bytes {
    // Snappy has the most complex page rewrite, so it is chosen most often.
    let codecs = [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::SNAPPY,
        Compression::SNAPPY,
        Compression::GZIP(Default::default()),
        Compression::BROTLI(Default::default()),
        Compression::ZSTD(Default::default()),
        Compression::LZ4,
        Compression::LZ4_RAW,
    ];
    let mut properties = WriterProperties::builder()
        .set_writer_version(choose_one(
            rng,
            &[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0],
        ))
        .set_compression(choose_one(rng, &codecs))
        .set_dictionary_enabled(rng.bool())
        .set_dictionary_page_size_limit(choose_one(rng, &[16, 1 << 20]))
        .set_write_batch_size(choose_one(rng, &[1, 4, 1024]))
        .set_data_page_row_count_limit(choose_one(rng, &[1, 5, 16, 20_000]))
        .set_max_row_group_row_count(Some(choose_one(rng, &[input.num_rows() / 3 + 1, 1 << 20])))
        .set_statistics_enabled(choose_one(
            rng,
            &[
                EnabledStatistics::None,
                EnabledStatistics::Chunk,
                EnabledStatistics::Page,
            ],
        ))
        .set_write_page_header_statistics(rng.bool())
        .set_offset_index_disabled(one_in(rng, 3))
        .set_bloom_filter_position(choose_one(
            rng,
            &[BloomFilterPosition::AfterRowGroup, BloomFilterPosition::End],
        ));
    if rng.bool() {
        properties = properties
            .set_bloom_filter_enabled(true)
            .set_bloom_filter_max_ndv(64);
    }
    // Only the Arrow schema marks a Variant, because the writer is built without that type.
    let has_extension_type = input
        .schema()
        .flattened_fields()
        .iter()
        .any(|field| field.extension_type_name().is_some());
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(one_in(rng, 3) && !has_extension_type);
    let mut writer =
        ArrowWriter::try_new_with_options(Vec::new(), input.schema(), options).unwrap();
    writer.write(input).unwrap();
    writer.into_inner().unwrap().into()
}

/// Opens `file` with the `parquet` crate's reader, and loads the page index if there is one.
pub(crate) fn open_reference_reader(file: &Bytes) -> ParquetRecordBatchReaderBuilder<Bytes> {
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Optional);
    ParquetRecordBatchReaderBuilder::try_new_with_options(file.clone(), options).unwrap()
}

/// Reads the rows that `builder` selects into the model's representation.
fn read_table(builder: ParquetRecordBatchReaderBuilder<Bytes>) -> Table {
    let reader = builder.build().unwrap();
    let output_schema = reader.schema();
    let batches = reader.collect::<Result<Vec<_>, _>>().unwrap();
    Table::from_batches(&output_schema, &batches)
}

#[test]
fn rewrite_matches_model() {
    for_each_seed(300, |rng| {
        let row_count = if one_in(rng, 40) {
            600
        } else {
            pick_row_count(rng)
        };
        let input_schema = generate_schema(rng, TypeSet::Parquet);
        let input_batch = generate_batch(rng, &input_schema, row_count);
        let input = write_with_random_properties(rng, &input_batch);
        let chain = StepChain::new(
            rng,
            read_table(open_reference_reader(&input)),
            TypeSet::Parquet,
        );
        assert_rewrite_matches_model(rng, &input, &chain);
    });
}

/// Asserts that both back ends compute the expected result of `chain` from the Parquet file `input`,
/// and that the metadata of the rewritten file describes its pages.
pub(crate) fn assert_rewrite_matches_model(rng: &mut Rng, input: &Bytes, chain: &StepChain) {
    let file = ParquetFile::open(Arc::new(input.clone())).unwrap();
    let plan = plan_chain(chain, file.schema().clone());

    let batches = Reshaper::new(&plan)
        .reader(file.read_batches(rng.usize(1..50)).unwrap())
        .collect::<Result<Vec<_>, _>>();
    let memory_output = batches.map(|batches| Table::from_batches(plan.output(), &batches));
    assert_matches_model(memory_output, chain, file.schema());

    let mut options = Options::default();
    if one_in(rng, 8) {
        options.compression = Some(
            choose_one(rng, &["snappy", "zstd", "none"])
                .parse()
                .unwrap(),
        );
    }
    let rewriter = Rewriter::new(&file, &plan, &options)
        .unwrap_or_else(|error| panic!("{error}\n{}", describe_case(chain, file.schema())));
    let control = Control {
        jobs: choose_one(rng, &[1, 1, 1, 2]),
        memory: choose_one(rng, &[1, 1 << 20]),
        ..Control::default()
    };
    let mut output = Vec::new();
    let result = rewriter.write(&mut output, &control);
    let output = Bytes::from(output);
    let parquet_output = result
        .as_ref()
        .map(|_| read_table(open_reference_reader(&output)));
    assert_matches_model(parquet_output, chain, file.schema());
    let (Ok(summary), Some(expected)) = (result, &chain.expected) else {
        return;
    };

    let reader = open_reference_reader(&output);
    let output_metadata = reader.metadata();
    assert_eq!(
        summary.rows,
        output_metadata.file_metadata().num_rows() as u64
    );
    assert_eq!(summary.bytes, output.len() as u64);
    assert_footer_matches_pages(&output, output_metadata);
    let routes: Vec<_> = rewriter
        .columns()
        .iter()
        .map(|column| column.route)
        .collect();
    let input_reader = open_reference_reader(input);
    assert_keeps_pruning_metadata(input_reader.metadata(), output_metadata, &routes);
    assert_row_selection_matches(rng, reader, expected);
}

/// Reads two random row ranges with `reader`, which skips pages by the page index, and asserts
/// that they equal the same ranges of `expected`.
fn assert_row_selection_matches(
    rng: &mut Rng,
    reader: ParquetRecordBatchReaderBuilder<Bytes>,
    expected: &Table,
) {
    let row_count = reader.metadata().file_metadata().num_rows() as usize;
    let mut bounds: Vec<_> = (0..4).map(|_| rng.usize(..=row_count)).collect();
    bounds.sort();
    let ranges = [bounds[0]..bounds[1], bounds[2]..bounds[3]];
    let selection = RowSelection::from_consecutive_ranges(ranges.iter().cloned(), row_count);
    let actual = read_table(reader.with_row_selection(selection));
    assert_eq!(
        actual.find_difference(&expected.select_rows(&ranges)),
        None,
        "rows {ranges:?}"
    );
}

/// Asserts that the statistics, page indexes and bloom filters that every chunk of `input` has are
/// also in every chunk of `output` whose entry in `routes` is not [`Route::Encode`].
fn assert_keeps_pruning_metadata(
    input: &ParquetMetaData,
    output: &ParquetMetaData,
    routes: &[Route],
) {
    let assert_kept = |name: &str, is_present: fn(&ColumnChunkMetaData) -> bool| {
        let mut input_chunks = input.row_groups().iter().flat_map(|group| group.columns());
        let is_expected = input_chunks.all(is_present);
        for row_group in output.row_groups() {
            assert_eq!(row_group.num_columns(), routes.len());
            for (chunk, route) in row_group.columns().iter().zip(routes) {
                if is_expected && *route != Route::Encode {
                    assert!(is_present(chunk), "{} has no {name}", chunk.column_path());
                }
            }
        }
    };
    assert_kept("statistics", |chunk| chunk.statistics().is_some());
    assert_kept("column index", |chunk| {
        chunk.column_index_offset().is_some()
    });
    assert_kept("offset index", |chunk| {
        chunk.offset_index_offset().is_some()
    });
    assert_kept("bloom filter", |chunk| {
        chunk.bloom_filter_offset().is_some()
    });
}
