//! Each limit accepts its maximum and rejects the next value.

use nestwright_schema_ops::plan::{MAX_DEPTH, MAX_LEAVES};

use super::*;
use crate::error::{Error, Limit};
use crate::thrift::encode_struct;
use crate::thrift::enums::physical_type;
use crate::thrift::fields::{file_metadata, schema_element};

/// Returns a file without rows that has `depth` nested optional structs around `leaf_count` leaves.
fn build_empty_file(depth: usize, leaf_count: usize) -> Bytes {
    let optional = (schema_element::REPETITION_TYPE, FieldValue::I32(1));
    let mut elements = ListBuilder::new(WireType::STRUCT);
    for level in 0..=depth {
        let child_count = if level == depth { leaf_count } else { 1 };
        elements.start_element().extend(encode_struct(&[
            optional,
            (schema_element::NAME, FieldValue::Binary(b"s")),
            (
                schema_element::NUM_CHILDREN,
                FieldValue::I32(child_count as i32),
            ),
        ]));
    }
    for leaf_index in 0..leaf_count {
        let name = leaf_index.to_string();
        elements.start_element().extend(encode_struct(&[
            (schema_element::TYPE, FieldValue::I32(physical_type::INT32)),
            optional,
            (schema_element::NAME, FieldValue::Binary(name.as_bytes())),
        ]));
    }
    let footer = encode_struct(&[
        (file_metadata::VERSION, FieldValue::I32(1)),
        (file_metadata::SCHEMA, FieldValue::List(&elements)),
        (file_metadata::NUM_ROWS, FieldValue::I64(0)),
    ]);
    append_footer(b"PAR1", &footer)
}

/// Asserts that `result` is the error for `expected_value` exceeding `expected_limit`.
#[track_caller]
fn assert_limit_exceeded(result: Result<ParquetFile>, expected_limit: Limit, expected_value: u64) {
    let Err(Error::LimitExceeded { limit, actual, .. }) = result else {
        panic!("expected Error::LimitExceeded, found {result:?}");
    };
    assert_eq!(limit, expected_limit);
    assert_eq!(actual, expected_value);
}

#[test]
fn nesting_depth_is_limited() {
    let deepest = build_empty_file(MAX_DEPTH, 1);
    assert_eq!(get_routes(&deepest, &flatten_recipe()), [Route::Relevel]);
    for depth in [MAX_DEPTH + 1, 100_000] {
        assert_limit_exceeded(
            open_file(&build_empty_file(depth, 1)),
            Limit::NestingDepth,
            51,
        );
    }
}

#[test]
fn maps_at_maximum_depth_keep_their_values_and_embedded_schema() {
    // In a debug build, the `parquet` crate needs more stack for this than a test thread has.
    let thread = std::thread::Builder::new().stack_size(32 << 20).spawn(|| {
        let map_count = MAX_DEPTH - 1;
        let ddl = format!(
            "s struct<m:{}int{}>",
            "map<string,".repeat(map_count),
            ">".repeat(map_count)
        );
        let value = format!("{}7{}", r#"{"k":"#.repeat(map_count), "}".repeat(map_count));
        let input = write_json_rows(&ddl, &format!(r#"{{"s":{{"m":{value}}}}} {{}}"#));
        let output = open_file(&rewrite_file(&input, &flatten_recipe()).unwrap()).unwrap();
        assert!(output.stored_keys().embedded_metadata.is_some());
        let expected = format!("{{s_m:{}}} {{s_m:null}}", value.replace('"', ""));
        assert_eq!(format_batches(output.read_batches(10).unwrap()), expected);
    });
    thread.unwrap().join().unwrap();
}

#[test]
fn leaf_count_is_limited() {
    let widest = open_file(&build_empty_file(0, MAX_LEAVES)).unwrap();
    assert_eq!(widest.schema().fields().len(), MAX_LEAVES);
    let too_wide = build_empty_file(0, MAX_LEAVES + 1);
    assert_limit_exceeded(open_file(&too_wide), Limit::LeafCount, 200_001);
}

/// A 2 GiB file that declares a footer of `footer_length` bytes. Only its last MiB is readable.
struct TrailerOnlySource {
    footer_length: u32,
}

impl crate::Source for TrailerOnlySource {
    fn size(&self) -> u64 {
        2 << 30
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> std::io::Result<()> {
        if offset < self.size() - (1 << 20) {
            return Err(std::io::ErrorKind::PermissionDenied.into());
        }
        let trailer = [self.footer_length.to_le_bytes(), *b"PAR1"].concat();
        let trailer_offset = buffer.len() - trailer.len();
        buffer[trailer_offset..].copy_from_slice(&trailer);
        Ok(())
    }
}

#[test]
fn footer_above_size_limit_is_rejected_without_reading_it() {
    let open_source =
        |footer_length| ParquetFile::open(Arc::new(TrailerOnlySource { footer_length }));
    assert!(matches!(
        open_source(1 << 30),
        Err(Error::Read(error)) if error.kind() == std::io::ErrorKind::PermissionDenied
    ));
    assert_limit_exceeded(open_source((1 << 30) + 1), Limit::FooterSize, (1 << 30) + 1);
}

/// Returns the results of `format_item` for `0..count`, separated by commas.
fn join_items(count: usize, format_item: impl Fn(usize) -> String) -> String {
    (0..count).map(format_item).collect::<Vec<_>>().join(",")
}

/// Returns a file with three structs of 140 leaves, in 20 row groups of one row. These are more
/// leaves, and more page indexes, than are in memory at one time.
///
/// Only the first and the last leaf of each struct are not null.
fn write_wide_file() -> Bytes {
    let leaves = join_items(140, |leaf_index| format!("f{leaf_index}:int"));
    let ddl = join_items(3, |index| format!("s{index} struct<{leaves}>"));
    let format_row = |row_index| {
        let structs = join_items(3, |index| {
            format!(r#""s{index}":{{"f0":{index},"f139":{row_index}}}"#)
        });
        format!("{{{structs}}}")
    };
    let json_rows: String = (0..20).map(format_row).collect();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(1));
    write_batch(&parse_batch(parse_schema(&ddl), &json_rows), properties)
}

#[test]
fn row_limit_returns_first_rows_of_wide_file() {
    let input = open_file(&write_wide_file()).unwrap();
    let plan = Recipe::new().plan(input.schema().clone()).unwrap();
    let all_rows = input.read_batches(100).unwrap().next().unwrap().unwrap();
    let control = Control::default();
    for row_limit in [1, 3, 20, 25] {
        let (_, mut batches) = input
            .read_projected(&plan, row_limit, row_limit as u64, &control)
            .unwrap();
        assert!(batches.next().unwrap().unwrap() == all_rows.slice(0, row_limit.min(20)));
    }
}

#[test]
fn thousands_of_page_indexes_stay_with_their_column_chunks() {
    let output = read_metadata(&rewrite_file(&write_wide_file(), &flatten_recipe()).unwrap());
    for (row_group_index, row_group) in output.row_groups().iter().enumerate() {
        let page_index = output.page_index_for_row_group(row_group_index);
        for (column_index, chunk) in row_group.columns().iter().enumerate() {
            assert_eq!(
                page_index.page_locations(column_index).unwrap()[0].offset,
                chunk.data_page_offset()
            );
            assert_eq!(
                page_index
                    .column_index(column_index)
                    .unwrap()
                    .is_null_page(0),
                ![0, 139].contains(&(column_index % 140))
            );
        }
    }
}
