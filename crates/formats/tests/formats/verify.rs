//! Verification of outputs.

use std::sync::Arc;

use arrow_array::{Float64Array, RecordBatch};
use nestwright_formats::{BatchReader, Error, Format, verify_batches, verify_rewrite};
use nestwright_parquet::{DecodeErrorKind, ParquetFile};
use nestwright_schema_ops::{Flatten, Recipe};
use parquet::data_type::{ByteArrayType, FixedLenByteArrayType, Int32Type, Int64Type, Int96Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::support::*;

const INPUT_DDL: &str = "s struct<x: double, l: array<struct<t: string>>>";
const INPUT_ROWS: &str =
    r#"{"s":{"x":"NaN","l":[]}} {"s":null} {"s":{"x":0.0}} {"s":{"x":4.5,"l":[{"t":"a"},null]}}"#;
const FLAT_DDL: &str = "s_x double, s_l array<struct<t: string>>";
const FLAT_ROWS: &str =
    r#"{"s_x":"NaN","s_l":[]} {} {"s_x":0.0} {"s_x":4.5,"s_l":[{"t":"a"},null]}"#;

/// The Unix epoch as an INT96 value.
const INT96_EPOCH: [u32; 3] = [0, 0, 2_440_588];

/// The fields of an [`Error::Mismatch`].
#[derive(Debug, PartialEq)]
struct Mismatch<'a> {
    row: Option<u64>,
    path: Option<&'a str>,
    property: &'a str,
    /// The expected and the actual value.
    values: [&'a str; 2],
}

impl<'a> Mismatch<'a> {
    #[track_caller]
    fn from_error(error: &'a Error) -> Self {
        let Error::Mismatch {
            path,
            row,
            property,
            expected,
            actual,
        } = error
        else {
            panic!("expected a mismatch, found {error:?}");
        };
        Self {
            row: *row,
            path: path.as_deref(),
            property,
            values: [expected, actual],
        }
    }
}

/// Decodes the JSON `text` with the schema `ddl`, into at least one batch of `batch_rows` rows.
fn decode_batches(ddl: &str, text: &str, batch_rows: usize) -> Vec<RecordBatch> {
    let batch = concat_reader(open_json_lines(ddl, text).unwrap()).unwrap();
    let row_count = batch.num_rows();
    (0..row_count.max(1))
        .step_by(batch_rows)
        .map(|start| batch.slice(start, batch_rows.min(row_count - start)))
        .collect()
}

fn verify_output(
    input: BatchReader,
    recipe: &Recipe,
    format: Format,
    output: &[u8],
) -> Result<(), Error> {
    let plan = recipe.plan(input.schema()).unwrap();
    verify_batches(input, &plan, format, build_source(output), &build_control())
}

/// Verifies `output_rows` with the schema `output_ddl` as the result of flattening [`INPUT_ROWS`].
fn verify_flattening(format: Format, output_ddl: &str, output_rows: &str) -> Result<(), Error> {
    let input = build_reader(&decode_batches(INPUT_DDL, INPUT_ROWS, 3));
    let output = write_bytes(format, &decode_batches(output_ddl, output_rows, 2)).unwrap();
    verify_output(
        input,
        &Recipe::new().flatten(Flatten::new()),
        format,
        &output,
    )
}

#[test]
fn a_correct_output_passes_with_different_batch_boundaries() {
    for format in Format::READABLE {
        verify_flattening(format, FLAT_DDL, FLAT_ROWS).unwrap();
    }
}

#[test]
fn a_wrong_value_is_reported_with_its_row_and_path() {
    let last_row = &FLAT_ROWS[FLAT_ROWS.rfind(' ').unwrap()..];
    #[rustfmt::skip]
    let cases = [
        (["4.5", "4.25"], 3, Some("s_x"), "value", ["4.5", "4.25"]),
        (["0.0", "-0.0"], 2, Some("s_x"), "value", ["0.0", "-0.0"]),
        (["\"NaN\"", "null"], 0, Some("s_x"), "value", ["NaN", "null"]),
        (["\"a\"", "\"b\""], 3, Some("s_l.t"), "value", ["\"a\"", "\"b\""]),
        ([",null]", ",{}]"], 3, Some("s_l"), "value", ["null", "{t: null}"]),
        ([",null]", "]"], 3, Some("s_l"), "length", ["2", "1"]),
        ([" {} ", " {\"s_l\":[]} "], 1, Some("s_l"), "value", ["null", "[]"]),
        (["null]}", "null]} {}"], 4, None, "row count", ["4", "> 4"]),
        ([last_row, ""], 3, None, "row count", ["> 3", "3"]),
    ];
    for ([original, replacement], row, path, property, values) in cases {
        let expected = Mismatch {
            row: Some(row),
            path,
            property,
            values,
        };
        for format in Format::READABLE {
            let output_rows = FLAT_ROWS.replace(original, replacement);
            let error = verify_flattening(format, FLAT_DDL, &output_rows).unwrap_err();
            assert_eq!(Mismatch::from_error(&error), expected, "{format}");
        }
    }
}

#[test]
fn a_mismatch_message_has_the_row_the_path_and_both_values() {
    let output_rows = FLAT_ROWS.replace("4.5", "4.25");
    let error = verify_flattening(Format::IpcFile, FLAT_DDL, &output_rows).unwrap_err();
    assert_eq!(
        error.to_string(),
        "verification failed at row index 3: field s_x: expected value 4.5, found 4.25"
    );
}

#[test]
fn a_wrong_schema_is_reported_with_its_path() {
    #[rustfmt::skip]
    let cases = [
        (["s_x", "s_y"], Some("s_x"), "name", ["\"s_x\"", "\"s_y\""]),
        (["double", "float"], Some("s_x"), "type", ["Float64", "Float32"]),
        (["string", "string not null"], Some("s_l.t"), "nullability", ["true", "false"]),
        ([">>", ">>, extra int"], None, "field count", ["2", "3"]),
    ];
    for ([original, replacement], path, property, values) in cases {
        let output_ddl = FLAT_DDL.replace(original, replacement);
        let error = verify_flattening(Format::Parquet, &output_ddl, "").unwrap_err();
        assert_eq!(
            Mismatch::from_error(&error),
            Mismatch {
                row: None,
                path,
                property,
                values
            }
        );
    }
}

#[test]
fn all_nans_are_equal() {
    let batches = [build_batch(Arc::new(Float64Array::from(vec![-f64::NAN])))];
    let output = write_bytes(Format::JsonLines, &batches).unwrap();
    verify_output(
        build_reader(&batches),
        &Recipe::new(),
        Format::JsonLines,
        &output,
    )
    .unwrap();
}

#[test]
fn a_page_checksum_mismatch_is_an_error() {
    let verify_against_itself = |bytes: &[u8]| {
        let input = open_bytes(Format::Parquet, bytes, None).unwrap();
        verify_output(input, &Recipe::new(), Format::Parquet, bytes)
    };
    let mut bytes = load_test_file("spark_people.parquet");
    verify_against_itself(&bytes).unwrap();

    // Both sides have the same corruption, as after a copy, so only the checksum detects it.
    let offset = bytes
        .windows(5)
        .position(|window| window == b"James")
        .unwrap();
    bytes[offset] = b'G';
    let error = verify_against_itself(&bytes).unwrap_err();
    let Error::Parquet(nestwright_parquet::Error::Corrupt { cause, .. }) = &error else {
        panic!("expected a corrupt file, found {error:?}");
    };
    assert!(
        matches!(cause.kind(), DecodeErrorKind::ChecksumMismatch { .. }),
        "{error:?}"
    );
}

/// Writes one `value` of one required leaf with the `parquet` crate, without any type mapping.
/// `declaration` has the Parquet type and the name of the leaf.
fn write_single_value<T: parquet::data_type::DataType>(
    declaration: &str,
    value: T::T,
    properties: WriterPropertiesBuilder,
) -> Vec<u8> {
    let schema =
        parse_message_type(&format!("message schema {{ required {declaration}; }}")).unwrap();
    let mut writer =
        SerializedFileWriter::new(Vec::new(), schema.into(), properties.build().into()).unwrap();
    let mut row_group = writer.next_row_group().unwrap();
    let mut column = row_group.next_column().unwrap().unwrap();
    column
        .typed::<T>()
        .write_batch(&[value], None, None)
        .unwrap();
    column.close().unwrap();
    row_group.close().unwrap();
    writer.into_inner().unwrap()
}

/// Returns the error of verifying `output` as a copy of `input`, after `input` itself has passed.
fn get_copy_error(input: &[u8], output: &[u8]) -> Error {
    let file = ParquetFile::open(build_source(input)).unwrap();
    let plan = Recipe::new().plan(file.schema().clone()).unwrap();
    verify_rewrite(&file, &plan, build_source(input), &build_control()).unwrap();
    verify_rewrite(&file, &plan, build_source(output), &build_control()).unwrap_err()
}

/// Asserts that `output` fails as a copy of `input` because of `property` of the leaf `v`.
#[track_caller]
fn assert_copy_differs_in(input: &[u8], output: &[u8], property: &str) {
    let error = get_copy_error(input, output);
    let mismatch = Mismatch::from_error(&error);
    assert_eq!(mismatch.path, Some("v"));
    assert_eq!(mismatch.property, property);
    assert_ne!(mismatch.values[0], mismatch.values[1]);
}

#[test]
fn an_unchanged_leaf_must_keep_its_stored_bytes() {
    let write_months = |months| {
        let value = [vec![months], vec![0; 11]].concat().into();
        let declaration = "fixed_len_byte_array(12) v (INTERVAL)";
        write_single_value::<FixedLenByteArrayType>(declaration, value, WriterProperties::builder())
    };
    let error = get_copy_error(&write_months(12), &write_months(0));
    let expected = Mismatch {
        row: Some(0),
        path: Some("v"),
        property: "value",
        values: ["0c0000000000000000000000", "000000000000000000000000"],
    };
    assert_eq!(Mismatch::from_error(&error), expected);
}

#[test]
fn an_unchanged_leaf_must_keep_its_parquet_type() {
    let properties = WriterProperties::builder;
    let int96 =
        write_single_value::<Int96Type>("int96 v", INT96_EPOCH.to_vec().into(), properties());
    let nanos =
        write_single_value::<Int64Type>("int64 v (TIMESTAMP(NANOS,false))", 0, properties());
    assert_copy_differs_in(&int96, &nanos, "Parquet type");

    let bson = write_single_value::<ByteArrayType>("binary v (BSON)", "".into(), properties());
    let binary = write_single_value::<ByteArrayType>("binary v", "".into(), properties());
    assert_copy_differs_in(&bson, &binary, "Parquet type");
}

#[test]
fn an_unchanged_leaf_must_keep_the_footer_fields_that_define_its_values() {
    let write_int96 = |created_by: &str| {
        let properties = WriterProperties::builder().set_created_by(created_by.into());
        write_single_value::<Int96Type>("int96 v", INT96_EPOCH.to_vec().into(), properties)
    };
    assert_copy_differs_in(
        &write_int96("parquet-mr"),
        &write_int96("other"),
        "created_by",
    );

    let write_date = |spark_version: &str| {
        let entry = KeyValue::new("org.apache.spark.version".into(), spark_version.to_owned());
        let properties = WriterProperties::builder().set_key_value_metadata(Some(vec![entry]));
        write_single_value::<Int32Type>("int32 v (DATE)", 0, properties)
    };
    assert_copy_differs_in(&write_date("2.4.8"), &write_date("3.5.0"), "calendar");
}

#[test]
fn variant_in_json_output_is_compared_by_its_text() {
    let batch = read_bytes(
        Format::Parquet,
        load_test_file("spark_variant.parquet"),
        None,
    );
    let batches = [batch.unwrap()];
    let output = write_bytes(Format::JsonLines, &batches).unwrap();
    let verify_json = |output: &[u8]| {
        let input = build_reader(&batches);
        verify_output(input, &Recipe::new(), Format::JsonLines, output)
    };
    verify_json(&output).unwrap();

    let text = String::from_utf8(output).unwrap();
    let error = verify_json(text.replacen(":{", ":{\"extra\":1,", 1).as_bytes()).unwrap_err();
    assert_eq!(Mismatch::from_error(&error).property, "value");
}
