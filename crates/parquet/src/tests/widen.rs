//! Tests of casts that convert only the dictionary of a chunk.

use parquet::basic::Compression;
use parquet::file::properties::WriterVersion;
use parquet::file::statistics::Statistics;

use super::*;

#[test]
fn widened_leaves_have_the_values_and_the_bounds_of_the_wide_type() {
    let format_row = |row: i32| match row % 5 {
        0 => "{}".to_owned(),
        1 => r#"{"s":{"l":[]}}"#.to_owned(),
        _ => format!(r#"{{"s":{{"n":{},"l":[null,{row}]}}}}"#, 100 - row),
    };
    let json: String = (0..300).map(format_row).collect();
    let batch = parse_batch(parse_schema("s struct<n:int,l:array<int>>"), &json);
    let recipe = flatten_recipe().cast([("s_n", "bigint"), ("s_l", "array<bigint>")]);
    // With the small limit, the later pages are not dictionary-encoded.
    for (version, dictionary_limit, keeps_pages) in [
        (WriterVersion::PARQUET_1_0, 1 << 20, true),
        (WriterVersion::PARQUET_2_0, 1 << 20, true),
        (WriterVersion::PARQUET_1_0, 200, false),
    ] {
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_compression(Compression::SNAPPY)
            .set_dictionary_page_size_limit(dictionary_limit)
            .set_write_batch_size(50)
            .set_data_page_row_count_limit(50);
        let metadata = read_metadata(&check_recipe(&write_batch(&batch, properties), &recipe));
        let Some(Statistics::Int64(statistics)) = metadata.row_group(0).column(0).statistics()
        else {
            panic!("expected statistics of 64-bit integers");
        };
        assert_eq!(
            (statistics.min_opt(), statistics.max_opt()),
            (Some(&-199), Some(&98))
        );
        assert_eq!(statistics.null_count_opt(), Some(120));
        let page_count = metadata
            .page_index_for_row_group(0)
            .page_locations(0)
            .unwrap()
            .len();
        assert_eq!(page_count, if keeps_pages { 6 } else { 1 });
    }
}
