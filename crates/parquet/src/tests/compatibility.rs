//! Legacy layouts and encodings, and the deviations of real writers from the format.

use arrow_array::TimestampMicrosecondArray;
use arrow_array::cast::AsArray;
use parquet::data_type::{AsBytes, DataType, Int32Type, Int96, Int96Type};
use parquet::file::metadata::KeyValue;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::*;
use crate::error::Error;
use crate::page::iter_pages;
use crate::thrift::enums::encoding;
use crate::thrift::fields::{
    column_chunk, column_metadata, data_page_header, file_metadata, logical_type, page_header,
    schema_element,
};
use crate::thrift::{EMPTY_STRUCT, encode_struct};

/// The values, definition levels and repetition levels of a leaf column.
type ColumnData<'a, T> = (&'a [T], &'a [i16], &'a [i16]);

/// Returns a file with one row group of `columns`. `fields` is the body of its schema in Parquet's
/// message syntax, and `metadata_keys` are footer keys with empty values.
fn write_columns<T: DataType>(
    fields: &str,
    columns: &[ColumnData<T::T>],
    metadata_keys: &[&str],
) -> Bytes {
    let schema = parse_message_type(&format!("message m {{ {fields} }}")).unwrap();
    let mut writer =
        SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
    for &key in metadata_keys {
        writer.append_key_value_metadata(KeyValue::new(key.into(), String::new()));
    }
    let mut row_group = writer.next_row_group().unwrap();
    for (values, definition_levels, repetition_levels) in columns {
        let mut column = row_group.next_column().unwrap().unwrap();
        column
            .typed::<T>()
            .write_batch(values, Some(definition_levels), Some(repetition_levels))
            .unwrap();
        column.close().unwrap();
    }
    row_group.close().unwrap();
    writer.into_inner().unwrap().into()
}

/// Like [`write_columns`], for INT32 columns and no footer keys.
pub(super) fn write_int32_columns(fields: &str, columns: &[ColumnData<i32>]) -> Bytes {
    write_columns::<Int32Type>(fields, columns, &[])
}

/// Returns the rows of the file `bytes` as this crate decodes them, in JSON without quotes.
fn decode_rows(bytes: &Bytes) -> String {
    format_batches(open_file(bytes).unwrap().read_batches(100).unwrap())
}

#[test]
fn legacy_list_of_structs_remains_one_after_dropping_a_field() {
    let input = write_int32_columns(
        "optional group xs (LIST) { repeated group pair { required int32 a; required int32 b; } }",
        &[
            (&[1, 2], &[2, 2, 1, 0], &[0, 1, 0, 0]),
            (&[3, 4], &[2, 2, 1, 0], &[0, 1, 0, 0]),
        ],
    );
    let recipe = Recipe::new().drop(["xs.b"]);
    assert_eq!(get_routes(&input, &recipe), [Route::Copy]);
    assert_eq!(
        read_rows(&rewrite_file(&input, &recipe).unwrap()),
        "{xs:[{a:1},{a:2}]} {xs:[]} {xs:null}"
    );
}

#[test]
fn renaming_a_list_does_not_change_which_legacy_name_rule_applies() {
    let recipe = Recipe::new().rename([("foo", "bar")]);
    for (group_name, expected) in [
        ("foo_tuple", "{bar:[{a:1}]}"),
        ("array", "{bar:[{a:1}]}"),
        ("bar_tuple", "{bar:[1]}"),
    ] {
        let fields = format!(
            "required group foo (LIST) {{ repeated group {group_name} {{ required int32 a; }} }}"
        );
        let input = write_int32_columns(&fields, &[(&[1], &[1], &[0])]);
        assert_eq!(read_rows(&rewrite_file(&input, &recipe).unwrap()), expected);
    }
}

#[test]
fn unannotated_repeated_field_becomes_standard_list_only_when_it_changes() {
    let input = write_int32_columns(
        "optional group s { repeated int32 xs; }",
        &[(&[1, 2], &[2, 2, 1, 0], &[0, 1, 0, 0])],
    );
    assert_eq!(
        read_rows(&rewrite_file(&input, &flatten_recipe()).unwrap()),
        "{s_xs:[1,2]} {s_xs:[]} {s_xs:null}"
    );
    let renamed =
        read_metadata(&rewrite_file(&input, &Recipe::new().rename([("s", "t")])).unwrap());
    assert_eq!(
        renamed.row_group(0).column(0).column_path().string(),
        "t.xs"
    );
}

#[test]
fn optional_map_key_keeps_its_definition_level() {
    let input = write_int32_columns(
        "optional group s {
            optional group m (MAP) {
                repeated group key_value { optional int32 key; optional int32 value; }
            }
        }",
        &[(&[1], &[4, 0], &[0, 0]), (&[2], &[4, 0], &[0, 0])],
    );
    let flattened = rewrite_file(&input, &flatten_recipe()).unwrap();
    let exploded = rewrite_file(&flattened, &Recipe::new().explode("s_m")).unwrap();
    assert_eq!(read_rows(&exploded), "{s_m:{key:1,value:2}} {s_m:null}");
}

/// Returns a file with a group `v` whose `LogicalType` union has the member `member_id`.
fn write_annotated_group(member_id: i16) -> Bytes {
    let input = write_int32_columns(
        "optional group v { optional int32 a; }",
        &[(&[1], &[2], &[0])],
    );
    let logical_type = encode_struct(&[(member_id, FieldValue::Struct(EMPTY_STRUCT))]);
    let change = (
        schema_element::LOGICAL_TYPE,
        FieldValue::Struct(&logical_type),
    );
    edit_footer(&input, SCHEMA_ELEMENTS_PATH, &|element| {
        if contains_bytes(element, b"\x01v") {
            patch_to_vec(element, &[change])
        } else {
            element.to_vec()
        }
    })
}

#[test]
fn annotated_group_is_not_flattened() {
    const UNKNOWN_MEMBER_ID: i16 = 2555;
    for member_id in [logical_type::VARIANT, UNKNOWN_MEMBER_ID] {
        let input = write_annotated_group(member_id);
        let output = Footer::read(&rewrite_file(&input, &flatten_recipe()).unwrap()).unwrap();
        assert_eq!(
            output.schema_elements,
            Footer::read(&input).unwrap().schema_elements
        );
        assert_eq!(
            output.get_metadata_value(crate::schema::EMBEDDED_SCHEMA_KEY),
            None
        );
    }
}

#[test]
fn group_of_file_type_is_rejected() {
    let error = rewrite_file(
        &write_annotated_group(logical_type::FILE),
        &flatten_recipe(),
    )
    .unwrap_err();
    assert!(
        matches!(&error, Error::UnsupportedField { name, .. } if name == "v"),
        "{error:?}"
    );
}

/// Returns 9999-12-31, which is outside the range of 64-bit nanoseconds.
fn build_year_9999_timestamp() -> Int96 {
    Int96::from(vec![0, 0, 5_373_484])
}

/// Returns a file with `metadata_keys` and a list `t` of one [`build_year_9999_timestamp`].
fn write_int96_list(metadata_keys: &[&str]) -> Bytes {
    let column = (&[build_year_9999_timestamp()][..], &[1][..], &[0][..]);
    write_columns::<Int96Type>("repeated int96 t;", &[column], metadata_keys)
}

#[test]
fn explode_preserves_int96_outside_nanosecond_range() {
    let timestamp = build_year_9999_timestamp();
    let explode = Recipe::new().explode("t");
    let spark_input = write_int96_list(&["org.apache.spark.version"]);
    assert_eq!(
        decode_rows(&rewrite_file(&spark_input, &explode).unwrap()),
        "{t:9999-12-31T00:00:00Z}"
    );
    let output = rewrite_file(&write_int96_list(&[]), &explode).unwrap();
    assert!(contains_bytes(&output, timestamp.as_bytes()));

    let input_with_sibling = write_columns::<Int96Type>(
        "required int96 u; repeated int96 t;",
        &[(&[timestamp], &[0], &[0]), (&[], &[0], &[0])],
        &[],
    );
    let output = rewrite_file(&input_with_sibling, &explode.clone().add("n", "int")).unwrap();
    assert!(contains_bytes(&output, timestamp.as_bytes()));

    let explode_and_add = explode.add("m", "int").add("n", "int");
    assert_eq!(
        decode_rows(&rewrite_file(&spark_input, &explode_and_add).unwrap()),
        "{t:9999-12-31T00:00:00Z,m:null,n:null}"
    );
}

#[test]
fn int96_outside_nanosecond_range_is_decoded_only_as_microseconds() {
    let input = open_file(&write_int96_list(&[])).unwrap();
    let error = Error::from(input.read_batches(1).unwrap().next().unwrap().unwrap_err());
    let Error::Conversion(error) = error else {
        panic!("expected Error::Conversion, found {error:?}");
    };
    assert!(
        error.message.contains("253402214400000000000 ns"),
        "{error}"
    );

    let resolved = input
        .resolve_int96_units(crate::DecodeScope::File, &Control::default())
        .unwrap()
        .unwrap();
    let batch = resolved.read_batches(1).unwrap().next().unwrap().unwrap();
    let expected = TimestampMicrosecondArray::from(vec![253_402_214_400_000_000]);
    assert_eq!(
        batch.column(0).as_list::<i32>().values().as_ref(),
        &expected
    );
}

#[test]
fn bit_packed_levels_are_converted_to_rle() {
    let json_rows = r#"{"s":{"a":7}} {"s":{}} {} {"s":{"a":9}}"#;
    let properties = WriterProperties::builder().set_dictionary_enabled(false);
    let original = write_batch(
        &parse_batch(parse_schema("s struct<a:int>"), json_rows),
        properties,
    );
    let range = Footer::read(&original)
        .unwrap()
        .get_column_chunk(0, 0)
        .byte_range;
    let (header, _) = iter_pages(&original[range.start as usize..range.end as usize])
        .next()
        .unwrap()
        .unwrap();

    // The definition levels 2, 1, 0 and 2, and then the plain values 7 and 9.
    let body = [0b10_01_00_10, 7, 0, 0, 0, 9, 0, 0, 0];
    let body_size = FieldValue::I32(body.len() as i32);
    let level_encoding = (
        data_page_header::DEFINITION_LEVEL_ENCODING,
        FieldValue::I32(encoding::BIT_PACKED),
    );
    let type_header = patch_to_vec(header.encoded_type_header, &[level_encoding]);
    let mut page = patch_to_vec(
        header.encoded,
        &[
            (page_header::UNCOMPRESSED_PAGE_SIZE, body_size),
            (page_header::COMPRESSED_PAGE_SIZE, body_size),
            (
                page_header::DATA_PAGE_HEADER,
                FieldValue::Struct(&type_header),
            ),
        ],
    );
    page.extend(body);
    let mut bytes = original.to_vec();
    bytes[range.start as usize..][..page.len()].copy_from_slice(&page);
    let chunk_size = (
        column_metadata::TOTAL_COMPRESSED_SIZE,
        FieldValue::from_u64(page.len() as u64),
    );
    let input = patch_footer(&bytes.into(), COLUMN_METADATA_PATH, &[chunk_size]);

    assert_eq!(
        decode_rows(&input),
        "{s:{a:7}} {s:{a:null}} {s:null} {s:{a:9}}"
    );
    assert_eq!(
        read_rows(&rewrite_file(&input, &flatten_recipe()).unwrap()),
        "{s_a:7} {s_a:null} {s_a:null} {s_a:9}"
    );
}

#[test]
fn nonstandard_page_offsets_and_chunk_sizes_are_accepted() {
    use column_metadata::{
        DATA_PAGE_OFFSET, DICTIONARY_PAGE_OFFSET, INDEX_PAGE_OFFSET, TOTAL_COMPRESSED_SIZE,
    };
    const DICTIONARY_PAGE_HEADER_SIZE: u64 = 13;
    let original = patch_footer(
        &write_json_rows("s struct<a:int>", r#"{"s":{"a":1}} {}"#),
        COLUMN_CHUNKS_PATH,
        &[
            (column_chunk::OFFSET_INDEX_OFFSET, FieldValue::Absent),
            (column_chunk::COLUMN_INDEX_OFFSET, FieldValue::Absent),
        ],
    );

    // In these two, the data page offset points to the dictionary page.
    let absent_dictionary_offset = patch_footer(
        &original,
        COLUMN_METADATA_PATH,
        &[
            (DATA_PAGE_OFFSET, FieldValue::I64(4)),
            (DICTIONARY_PAGE_OFFSET, FieldValue::Absent),
        ],
    );
    let zero_offsets = patch_footer(
        &original,
        COLUMN_METADATA_PATH,
        &[
            (DATA_PAGE_OFFSET, FieldValue::I64(4)),
            (INDEX_PAGE_OFFSET, FieldValue::I64(0)),
            (DICTIONARY_PAGE_OFFSET, FieldValue::I64(0)),
        ],
    );

    let chunk_size = crate::io::range_length(
        &Footer::read(&original)
            .unwrap()
            .get_column_chunk(0, 0)
            .byte_range,
    );
    let created_by = FieldValue::Binary(b"parquet-mr version 1.2.8");
    let understated_size = patch_footer(
        &patch_footer(
            &original,
            FILE_METADATA_PATH,
            &[(file_metadata::CREATED_BY, created_by)],
        ),
        COLUMN_METADATA_PATH,
        &[(
            TOTAL_COMPRESSED_SIZE,
            FieldValue::from_u64(chunk_size - DICTIONARY_PAGE_HEADER_SIZE),
        )],
    );

    for input in [absent_dictionary_offset, zero_offsets, understated_size] {
        assert_eq!(
            read_rows(&rewrite_file(&input, &flatten_recipe()).unwrap()),
            "{s_a:1} {s_a:null}"
        );
        assert_eq!(
            read_rows(&rewrite_file(&input, &Recipe::new().rename([("s", "t")])).unwrap()),
            "{t:{a:1}} {t:null}"
        );
    }
}

#[test]
fn missing_bloom_filter_length_is_read_from_its_header() {
    let original = write_batch(
        &parse_batch(parse_schema("a int"), r#"{"a":5}"#),
        WriterProperties::builder().set_bloom_filter_enabled(true),
    );
    let change = (column_metadata::BLOOM_FILTER_LENGTH, FieldValue::Absent);
    let output = rewrite_file(
        &patch_footer(&original, COLUMN_METADATA_PATH, &[change]),
        &Recipe::new(),
    )
    .unwrap();
    let get_length = |bytes| {
        read_metadata(bytes)
            .row_group(0)
            .column(0)
            .bloom_filter_length()
    };
    assert!(get_length(&original).is_some());
    assert_eq!(get_length(&output), get_length(&original));
}

#[test]
fn row_group_without_rows_is_rewritten_by_every_route() {
    let input = read_sample("pyarrow_no_rows");
    let recipe = flatten_recipe().add("new", "array<struct<a:int,b:string>>");
    let output = rewrite_file(&input, &recipe).unwrap();
    assert_eq!(
        read_metadata(&output).num_row_groups(),
        read_metadata(&input).num_row_groups()
    );
    assert_eq!(read_rows(&output), "");
    assert_eq!(decode_rows(&output), "");
}
