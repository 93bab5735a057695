//! Tests of explodes, for the cases that small random files do not reach.

use arrow_array::builder::{Int32Builder, ListBuilder};
use arrow_array::types::{Float16Type, Int32Type};
use arrow_array::*;
use parquet::basic::{Encoding, Type};
use parquet::file::properties::WriterVersion;

use super::*;
use crate::error::{DecodeErrorKind, Error};
use crate::thrift::fields::schema_element;

fn explode_recipe() -> Recipe {
    Recipe::new().explode("l")
}

/// Returns lists of `lengths` whose elements are consecutive integers.
fn build_lists(lengths: impl IntoIterator<Item = usize>) -> ArrayRef {
    let mut builder = ListBuilder::new(Int32Builder::new());
    let mut numbers = (0..).map(Some);
    for len in lengths {
        builder.append_value(numbers.by_ref().take(len));
    }
    Arc::new(builder.finish())
}

fn build_batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn build_strings(values: impl IntoIterator<Item = String>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

fn plain_properties() -> WriterPropertiesBuilder {
    WriterProperties::builder().set_dictionary_enabled(false)
}

/// Like [`rewrite_and_compare`], for the recipe that explodes `l`.
fn explode_and_compare(input: &RecordBatch, properties: WriterPropertiesBuilder) -> Bytes {
    rewrite_and_compare(&explode_recipe(), input, properties)
}

/// Writes `input` with `properties`, applies `recipe` to that file, and returns the output. Asserts
/// that it has the same rows as the result of the in-memory back end.
fn rewrite_and_compare(
    recipe: &Recipe,
    input: &RecordBatch,
    properties: WriterPropertiesBuilder,
) -> Bytes {
    let output = rewrite_file(&write_batch(input, properties), recipe).unwrap();
    let expected = apply_in_memory(input, recipe).unwrap();
    let builder = ParquetRecordBatchReaderBuilder::try_new(output.clone()).unwrap();
    let created_by = builder.metadata().file_metadata().created_by();
    assert!(created_by.unwrap().starts_with("nestwright"));
    let mut row_count = 0;
    for batch in builder.build().unwrap() {
        let batch = batch.unwrap();
        assert!(
            batch == expected.slice(row_count, batch.num_rows()),
            "at row {row_count}"
        );
        row_count += batch.num_rows();
    }
    assert_eq!(row_count, expected.num_rows());
    output
}

#[test]
fn row_group_above_the_row_limit_is_split_evenly() {
    let names = build_strings((0..1100).map(|row| format!("row {row}")));
    let input = build_batch([("name", names), ("l", build_lists([1000; 1100]))]);
    let output = explode_and_compare(&input, WriterProperties::builder());
    assert_eq!(get_row_group_lens(&output), [550_000; 2]);
}

#[test]
fn rows_of_any_length_cross_batches_and_the_dictionary_fallback() {
    let special_lengths = [0, 1, 9000, 0, 3, 20_001, 8191, 1, 2];
    let lists = build_lists(
        special_lengths
            .into_iter()
            .chain((0..9000).map(|row| row % 4)),
    );
    let names = build_strings((0..lists.len()).map(|row| "n".repeat(row % 7) + &row.to_string()));
    let siblings = build_lists((0..lists.len()).map(|row| if row == 4 { 10_000 } else { row % 3 }));
    let input = build_batch([("name", names), ("sibling", siblings), ("l", lists)]);
    explode_and_compare(
        &input,
        WriterProperties::builder().set_dictionary_page_size_limit(4096),
    );
}

#[test]
fn every_value_encoding_is_decoded() {
    let mut json = String::new();
    for n in 0..300 {
        let integer = -n * n;
        let flag = n % 3 == 0;
        json += &format!(r#"{{"i":{integer},"d":{n}.5,"s":"name {n}","b":{flag},"m":{n},"#);
        json += &format!(r#""l":[{n},null]}} {{}}"#);
    }
    let ddl = "i bigint, d double, s string, b boolean, m decimal(20,0), l array<int>";
    let input = parse_batch(parse_schema(ddl), &json);
    explode_and_compare(&input, plain_properties());
    explode_and_compare(
        &input,
        plain_properties().set_writer_version(WriterVersion::PARQUET_2_0),
    );
    let mut properties =
        plain_properties().set_column_encoding("s".into(), Encoding::DELTA_LENGTH_BYTE_ARRAY);
    for name in ["i", "d", "m"] {
        properties = properties.set_column_encoding(name.into(), Encoding::BYTE_STREAM_SPLIT);
    }
    explode_and_compare(&input, properties);
}

#[test]
fn repeated_plain_values_are_dictionary_encoded() {
    let texts = build_strings((0..50).map(|row| format!("{row:500}")));
    let input = build_batch([("text", texts), ("l", build_lists([100; 50]))]);
    let output = explode_and_compare(&input, plain_properties());
    assert!(
        read_metadata(&output)
            .row_group(0)
            .column(0)
            .compressed_size()
            < 30_000
    );
}

#[test]
fn chunk_far_above_its_estimate_is_spilled_and_complete() {
    let texts = build_strings((0..20_000).map(|row| "x".repeat(if row == 7 { 4000 } else { 0 })));
    let lists = build_lists((0..20_000).map(|row| if row == 7 { 1000 } else { 1 }));
    let output = explode_and_compare(
        &build_batch([("text", texts), ("l", lists)]),
        plain_properties(),
    );
    assert!(
        output.len() > 4_000_000,
        "the chunk must exceed the spill threshold"
    );
}

#[test]
fn bounds_follow_the_sort_order_of_each_type() {
    let to_half = |value| <Float16Type as ArrowPrimitiveType>::Native::from_f32(value);
    let decimals = Decimal128Array::from(vec![-300, 2, 256]).with_precision_and_scale(20, 0);
    let input = build_batch([
        (
            "signed",
            Arc::new(Int64Array::from(vec![3, i64::MIN, -1])) as ArrayRef,
        ),
        (
            "unsigned",
            Arc::new(UInt32Array::from(vec![u32::MAX, 1, 7])),
        ),
        (
            "float",
            Arc::new(Float32Array::from(vec![-2.0, f32::NEG_INFINITY, -0.5])),
        ),
        ("zero", Arc::new(Float64Array::from(vec![0.0, 0.0, 0.0]))),
        (
            "half",
            Arc::new(Float16Array::from_iter_values(
                [-1.0, -3.0, 2.0].map(to_half),
            )),
        ),
        ("decimal", Arc::new(decimals.unwrap())),
        ("text", build_strings(["é", "", "z"].map(String::from))),
        (
            "flag",
            Arc::new(BooleanArray::from(vec![true, false, true])),
        ),
        (
            "nan",
            Arc::new(Float64Array::from(vec![1.0, f64::NAN, 2.0])),
        ),
        (
            "long",
            build_strings(["a".into(), "b".repeat(2000), "b".into()]),
        ),
        ("l", build_lists([2, 0, 1])),
    ]);
    let output = read_metadata(&explode_and_compare(&input, WriterProperties::builder()));
    let chunks = output.row_group(0).columns();
    let bounds = chunks.iter().map(|chunk| {
        let statistics = chunk.statistics().unwrap();
        statistics.min_bytes_opt().zip(statistics.max_bytes_opt())
    });
    let expected: [Option<(&[u8], &[u8])>; _] = [
        Some((&i64::MIN.to_le_bytes(), &3i64.to_le_bytes())),
        Some((&1u32.to_le_bytes(), &u32::MAX.to_le_bytes())),
        Some((&f32::NEG_INFINITY.to_le_bytes(), &(-0.5f32).to_le_bytes())),
        Some((&(-0f64).to_le_bytes(), &0f64.to_le_bytes())),
        Some((&to_half(-3.0).to_le_bytes(), &to_half(2.0).to_le_bytes())),
        Some((&(-300i128).to_be_bytes()[7..], &256i128.to_be_bytes()[7..])),
        Some((b"", "é".as_bytes())),
        Some((&[0], &[1])),
        None,
        None,
        Some((&0i32.to_le_bytes(), &2i32.to_le_bytes())),
    ];
    assert_eq!(bounds.collect::<Vec<_>>(), expected);
    let get_nan_count = |index: usize| chunks[index].statistics().unwrap().nan_count_opt();
    assert_eq!([get_nan_count(2), get_nan_count(8)], [Some(0), Some(1)]);
    let page_indexes = output.page_index_for_row_group(0);
    assert_eq!(page_indexes.column_index(2).unwrap().nan_count(0), Some(0));
}

#[test]
fn values_of_a_dropped_row_are_not_in_the_output() {
    let json = r#"{"s":"kept","l":[1]} {"s":"secret","l":[]} {"s":"last","l":[2]}"#;
    let input = write_json_rows("s string, l array<int>", json);
    let output = rewrite_file(&input, &Recipe::new().explode_drop_empty("l")).unwrap();
    assert_eq!(read_rows(&output), "{s:kept,l:1} {s:last,l:2}");
    assert!(contains_bytes(&input, b"secret") && !contains_bytes(&output, b"secret"));
}

#[test]
fn categorical_dictionary_keeps_its_order() {
    let sizes: DictionaryArray<Int32Type> =
        ["small", "medium", "large", "medium"].into_iter().collect();
    let input_batch = build_batch([("size", Arc::new(sizes)), ("l", build_lists([0, 0, 1, 1]))]);
    let input = write_batch(&input_batch, WriterProperties::builder());
    let output = rewrite_file(&input, &Recipe::new().explode_drop_empty("l")).unwrap();
    assert_eq!(read_rows(&output), "{size:large,l:0} {size:medium,l:1}");
    assert!(contains_bytes(
        &output,
        b"small\x06\0\0\0medium\x05\0\0\0large"
    ));
}

#[test]
fn annotation_without_an_arrow_type_is_kept() {
    use crate::thrift::enums::converted_type;

    let input = write_json_rows(
        "id string, l array<int>",
        r#"{"id":"a","l":[1,2]} {"id":"b"}"#,
    );
    let annotate_as_json = |element: &[u8]| {
        if !contains_bytes(element, b"\x02id") {
            return element.to_vec();
        }
        let changes = [
            (
                schema_element::CONVERTED_TYPE,
                FieldValue::I32(converted_type::JSON),
            ),
            (schema_element::LOGICAL_TYPE, FieldValue::Absent),
        ];
        patch_to_vec(element, &changes)
    };
    let output = rewrite_file(
        &edit_footer(&input, SCHEMA_ELEMENTS_PATH, &annotate_as_json),
        &explode_recipe(),
    )
    .unwrap();
    assert_eq!(read_rows(&output), "{id:a,l:1} {id:a,l:2} {id:b,l:null}");
    let column = read_metadata(&output)
        .file_metadata()
        .schema_descr()
        .column(0);
    assert_eq!(column.physical_type(), Type::BYTE_ARRAY);
    assert_eq!(column.converted_type(), parquet::basic::ConvertedType::JSON);
}

#[test]
fn casts_and_new_fields_have_the_row_groups_of_the_other_leaves() {
    let numbers: ArrayRef = Arc::new(Int32Array::from_iter_values(0..1100));
    let input = build_batch([
        ("a", numbers.clone()),
        ("b", numbers.clone()),
        ("l", build_lists([1000; 1100])),
        ("c", numbers),
    ]);
    let recipe = Recipe::new()
        .cast([("a", "bigint")])
        .explode("l")
        .add_default("z", "int", "7");
    let output = rewrite_and_compare(&recipe, &input, WriterProperties::builder());
    assert_eq!(read_metadata(&output).num_row_groups(), 2);
}

#[test]
fn only_leaf_of_a_list_can_be_cast() {
    let names = build_strings(["a", "b", "c"].map(String::from));
    let input = build_batch([("name", names), ("l", build_lists([2, 0, 1]))]);
    for recipe in [
        Recipe::new().cast([("l", "array<double>")]).explode("l"),
        explode_recipe().cast([("l", "double")]),
    ] {
        rewrite_and_compare(&recipe, &input, WriterProperties::builder());
    }
}

#[test]
fn new_fields_follow_the_nulls_and_lists_of_their_parents_through_explodes() {
    let ddl = "s struct<l:array<struct<x:int,m:map<string,struct<y:int>>>>>, k array<int>";
    let json = r#"{"s":{"l":[{"x":1,"m":{"a":{"y":2},"b":null}},null,{"x":3}]},"k":[1,2]}
                  {"s":{"l":[]},"k":[]} {"k":[3]} {"s":{}}"#;
    let recipe = Recipe::new()
        .add_default("s.l.m.value.before", "int", "1")
        .add("s.l.nested", "array<struct<p:int,q:string>>")
        .explode("s.l")
        .add_default("s.between", "int", "2")
        .explode("k")
        .explode("s.l.m")
        .explode("s.l.nested")
        .add_default("s.l.m.value.after", "int", "3")
        .cast([("s.l.m.value.y", "string"), ("s.between", "double")]);
    rewrite_and_compare(
        &recipe,
        &parse_batch(parse_schema(ddl), json),
        WriterProperties::builder(),
    );
}

#[test]
fn invalid_value_is_reported_with_its_input_row() {
    use nestwright_schema_ops::Conform;

    let json = r#"{"s":"1","l":[1,2]} {"s":"2","l":[3]} {"s":"3","l":[4,5]} {"s":"x","l":[]}"#;
    let input_batch = parse_batch(parse_schema("s string, l array<int>"), json);
    let input = write_batch(
        &input_batch,
        WriterProperties::builder().set_max_row_group_row_count(Some(2)),
    );
    for recipe in [
        explode_recipe().cast([("s", "int")]),
        Recipe::new().cast([("s", "int")]).explode_drop_empty("l"),
        explode_recipe().conform(Conform::new(parse_schema("s string, l int not null"))),
    ] {
        let expected = apply_in_memory(&input_batch, &recipe).unwrap_err();
        assert_eq!(expected.row(), Some(3));
        let Err(Error::Value(actual)) = rewrite_file(&input, &recipe) else {
            panic!("expected Error::Value");
        };
        assert_eq!(actual.to_string(), expected.to_string());
    }
}

#[test]
fn lists_of_different_lengths_in_two_leaves_are_corrupt() {
    let input = super::compatibility::write_int32_columns(
        "repeated group l { required int32 a; required int32 b; }",
        &[
            (&[1, 2], &[1, 1], &[0, 1]),
            (&[1, 2, 3], &[1, 1, 1], &[0, 1, 1]),
        ],
    );
    for recipe in [explode_recipe(), explode_recipe().cast([("l.b", "bigint")])] {
        let Err(Error::Corrupt { location, cause }) = rewrite_file(&input, &recipe) else {
            panic!("expected Error::Corrupt");
        };
        assert_eq!(location, "column l.b in row group 0");
        assert_eq!(
            cause,
            crate::DecodeError::list_length_mismatch("rows", 2, 3)
        );
    }
}

#[test]
fn row_count_that_differs_from_the_footer_is_corrupt() {
    let input = write_json_rows("a int, l array<int>", r#"{"a":1,"l":[1]} {"a":2,"l":[2]}"#);
    for declared_count in [1, 3] {
        let row_count = FieldValue::from_u64(declared_count);
        let input = patch_footer(
            &input,
            &[file_metadata::ROW_GROUPS],
            &[(row_group::NUM_ROWS, row_count)],
        );
        let input = patch_footer(
            &input,
            FILE_METADATA_PATH,
            &[(file_metadata::NUM_ROWS, row_count)],
        );
        let Err(Error::Corrupt { cause, .. }) = rewrite_file(&input, &explode_recipe()) else {
            panic!("expected Error::Corrupt");
        };
        let expected = DecodeErrorKind::CountMismatch {
            subject: "rows",
            expected: declared_count,
            actual: 2,
        };
        assert_eq!(*cause.kind(), expected);
    }
}

#[test]
fn corrupt_page_bytes_never_cause_a_panic() {
    let json = r#"{"s":"ab","b":true,"l":[{"x":1,"y":["c"]},{"x":2}]} {}
                  {"s":"d","b":false,"l":[{"y":["e","f"]}]}"#;
    let ddl = "s string, b boolean, l array<struct<x:int,y:array<string>>>";
    let input_batch = parse_batch(parse_schema(ddl), json);
    for properties in [
        WriterProperties::builder(),
        plain_properties().set_writer_version(WriterVersion::PARQUET_2_0),
    ] {
        let input = write_batch(&input_batch, properties);
        let data_end = Footer::read(&input)
            .unwrap()
            .get_column_chunk(0, 3)
            .byte_range
            .end as usize;
        let mut error_count = 0;
        for offset in MAGIC.len()..data_end {
            for flipped_bits in [1, 6, 0xff] {
                let mut bytes = input.to_vec();
                bytes[offset] ^= flipped_bits;
                error_count += usize::from(rewrite_file(&bytes.into(), &explode_recipe()).is_err());
            }
        }
        assert!(
            error_count > data_end,
            "{error_count} errors in {data_end} bytes"
        );
    }
}
