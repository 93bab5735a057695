//! Null propagation and array layouts.

use std::sync::Arc;

use arrow_array::builder::UnionBuilder;
use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema};
use nestwright::plan::with_children;
use nestwright::{CastErrorKind, Conform, Flatten, Recipe, Setting};
use nestwright_parquet::Error as ParquetError;
use nestwright_testkit::format_rows;

use crate::fixtures::{
    apply_in_memory, assert_output, build_flatten_recipe, parse_batch, parse_schema,
    rewrite_parquet, write_parquet,
};

/// Returns a batch whose only column is `array`, as a nullable field named `name`.
fn build_batch(name: &str, array: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([(name, array, true)]).unwrap()
}

/// Returns a batch of two rows with a struct column `s`, whose only child is `values`. The struct
/// is null in the second row, which masks the second value.
fn build_masked_batch(child_name: &str, values: ArrayRef) -> RecordBatch {
    let field = Field::new(child_name, values.data_type().clone(), true);
    let nulls = vec![true, false].into();
    let parent = StructArray::new(vec![field].into(), vec![values], Some(nulls));
    build_batch("s", Arc::new(parent))
}

#[test]
fn value_under_null_struct_is_null_after_flatten() {
    assert_output(
        &build_masked_batch("a", Arc::new(Int32Array::from(vec![1, 2]))),
        &build_flatten_recipe(),
        &["{s_a: 1}", "{s_a: null}"],
    );
}

#[test]
fn required_child_of_nullable_struct_becomes_nullable_for_any_data() {
    for ddl in ["s struct<a: int not null>", "s struct<a: int>"] {
        let output_schema = assert_output(
            &parse_batch(ddl, r#"{"s": {"a": 1}} {}"#),
            &build_flatten_recipe(),
            &["{s_a: 1}", "{s_a: null}"],
        );
        assert!(output_schema.field(0).is_nullable());
        assert_eq!(
            assert_output(
                &parse_batch(ddl, r#"{"s": {"a": 1}}"#),
                &build_flatten_recipe(),
                &["{s_a: 1}"]
            ),
            output_schema
        );
    }
}

#[test]
fn null_struct_stays_null_after_drop_and_add() {
    let input = parse_batch("s struct<a: int, b: int>", r#"{} {"s": {"a": 1, "b": 2}}"#);
    assert_output(
        &input,
        &Recipe::new().drop(["s.a"]),
        &["{s: null}", "{s: {b: 2}}"],
    );
    assert_output(
        &input,
        &Recipe::new().add_default("s.d", "int", "5"),
        &["{s: null}", "{s: {a: 1, b: 2, d: 5}}"],
    );
}

#[test]
fn null_elements_empty_lists_and_null_lists_stay_distinct() {
    let input = parse_batch(
        "l array<struct<a: int>>",
        r#"{"l": [{"a": 1}, null]} {"l": []} {}"#,
    );
    assert_output(
        &input,
        &Recipe::new().rename([("l.a", "b")]),
        &["{l: [{b: 1}, null]}", "{l: []}", "{l: null}"],
    );
    let through_lists = Recipe::new().flatten(Flatten::new().through_lists(true));
    assert_output(
        &input,
        &through_lists,
        &["{l_a: [1, null]}", "{l_a: []}", "{l_a: null}"],
    );
}

#[test]
fn parent_nulls_propagate_to_every_layout() {
    let build_union = |mut builder: UnionBuilder| {
        builder.append::<Int32Type>("m", 1).unwrap();
        builder.append::<Int32Type>("m", 2).unwrap();
        Arc::new(builder.build().unwrap())
    };
    for union in [
        build_union(UnionBuilder::new_dense()),
        build_union(UnionBuilder::new_sparse()),
    ] {
        let output =
            apply_in_memory(&build_masked_batch("u", union), &build_flatten_recipe()).unwrap();
        assert_eq!(format_rows(&output), ["{s_u: 0=1}", "{s_u: null}"]);
    }
    let runs =
        RunArray::try_new(&Int32Array::from(vec![2]), &StringArray::from(vec!["x"])).unwrap();
    let output = apply_in_memory(
        &build_masked_batch("u", Arc::new(runs)),
        &build_flatten_recipe(),
    )
    .unwrap();
    assert_eq!(format_rows(&output), ["{s_u: x}", "{s_u: null}"]);

    assert_output(
        &build_masked_batch("u", Arc::new(NullArray::new(2))),
        &build_flatten_recipe(),
        &["{s_u: null}", "{s_u: null}"],
    );
    let dictionary = Arc::new(DictionaryArray::<Int32Type>::from_iter(["x", "y"]));
    for array in [
        dictionary,
        Arc::new(StringViewArray::from(vec!["x", "y"])) as ArrayRef,
    ] {
        assert_output(
            &build_masked_batch("u", array),
            &build_flatten_recipe(),
            &["{s_u: x}", "{s_u: null}"],
        );
    }
}

#[test]
fn sliced_batch_produces_corresponding_output_rows() {
    let input = parse_batch("s struct<x: int>", r#"{"s": {"x": 4}} {"s": {"x": 5}} {}"#);
    for (recipe, expected_rows) in [
        (
            build_flatten_recipe(),
            ["{s_x: 4}", "{s_x: 5}", "{s_x: null}"],
        ),
        (
            Recipe::new().rename([("s.x", "y")]),
            ["{s: {y: 4}}", "{s: {y: 5}}", "{s: null}"],
        ),
        (
            Recipe::new().cast([("s.x", "double")]),
            ["{s: {x: 4.0}}", "{s: {x: 5.0}}", "{s: null}"],
        ),
    ] {
        assert_output(&input.slice(1, 2), &recipe, &expected_rows[1..]);
        assert_output(&input.slice(0, 2), &recipe, &expected_rows[..2]);
    }
}

#[test]
fn list_layout_is_preserved() {
    let list_batch = parse_batch(
        "l array<struct<a: int, b: int>>",
        r#"{"l": [{"a": 1, "b": 2}]} {}"#,
    );
    let DataType::List(item) = list_batch.column(0).data_type().clone() else {
        unreachable!()
    };
    for list_type in [
        DataType::ListView(item.clone()),
        DataType::LargeList(item.clone()),
        DataType::FixedSizeList(item, 1),
    ] {
        let input = build_batch("l", cast(list_batch.column(0), &list_type).unwrap());
        for (recipe, expected_row) in [
            (Recipe::new().rename([("l.a", "c")]), "{l: [{c: 1, b: 2}]}"),
            (Recipe::new().drop(["l.a"]), "{l: [{b: 2}]}"),
            (
                Recipe::new().conform(Conform::new(parse_schema(
                    "l array<struct<b: int, a: int>>",
                ))),
                "{l: [{b: 2, a: 1}]}",
            ),
        ] {
            let output = assert_output(&input, &recipe, &[expected_row, "{l: null}"]);
            let erase_element_type =
                |list| with_children(list, [Arc::new(Field::new("", DataType::Null, true))]);
            assert_eq!(
                erase_element_type(output.field(0).data_type()),
                erase_element_type(&list_type)
            );
        }
    }
}

#[test]
fn zero_columns_keep_row_count_in_memory_and_are_rejected_in_parquet() {
    let input = build_batch("e", Arc::new(StructArray::new_empty_fields(3, None)));
    let output = apply_in_memory(&input, &build_flatten_recipe()).unwrap();
    assert_eq!(output.num_rows(), 3);
    assert_eq!(*output.schema(), Schema::empty());

    // No writer stores an empty struct, so the test writes the flattened batch.
    let reader = RecordBatchIterator::new([Ok(output.clone())], output.schema());
    let result = nestwright_parquet::write_batches(
        reader,
        &mut Vec::new(),
        &Default::default(),
        &Default::default(),
    );
    assert!(
        matches!(&result, Err(ParquetError::Unsupported { .. })),
        "{result:?}"
    );
}

#[test]
fn cast_ignores_masked_values_and_values_outside_slice() {
    let texts = Arc::new(StringArray::from(vec!["1", "x"]));
    assert_output(
        &build_masked_batch("t", texts),
        &Recipe::new().cast([("s.t", "int")]),
        &["{s: {t: 1}}", "{s: null}"],
    );
    let lists = parse_batch(
        "l array<string>",
        r#"{"l": ["x"]} {"l": ["1"]} {"l": ["y"]}"#,
    );
    assert_output(
        &lists.slice(1, 1),
        &Recipe::new().cast([("l", "array<int>")]),
        &["{l: [1]}"],
    );
}

#[test]
fn rounding_and_truncation_require_lossy_cast() {
    let nanos = Arc::new(TimestampNanosecondArray::from(vec![0, 1]));
    for (input, target_type, value, expected_rows) in [
        (
            parse_batch("a double", r#"{"a": 0} {"a": 1.9}"#),
            "int",
            "1.9",
            ["{a: 0}", "{a: 1}"],
        ),
        (
            parse_batch("a bigint", r#"{"a": 0} {"a": 9007199254740993}"#),
            "double",
            "9007199254740993",
            ["{a: 0.0}", "{a: 9007199254740992.0}"],
        ),
        (
            build_batch("a", nanos),
            "date",
            "1970-01-01T00:00:00.000000001",
            ["{a: 1970-01-01}"; 2],
        ),
    ] {
        let strict = Recipe::new().cast([("a", target_type)]);
        let error = apply_in_memory(&input, &strict).unwrap_err();
        assert_eq!(error.path(), Some("a"));
        assert_eq!(error.row(), Some(1));
        assert!(error.hint().unwrap().contains_setting(Setting::Lossy));
        let message = error.to_string();
        assert!(message.contains(value), "{message}");
        assert!(message.contains(target_type), "{message}");
        assert!(
            message.contains(&CastErrorKind::Inexact.to_string()),
            "{message}"
        );

        let parquet_error = rewrite_parquet(write_parquet(&input), &strict).unwrap_err();
        assert!(matches!(parquet_error, ParquetError::Value(_)));
        assert_eq!(parquet_error.to_string(), message);

        assert_output(
            &input,
            &Recipe::new().cast_lossy([("a", target_type)]),
            &expected_rows,
        );
    }
}

#[test]
fn explode_skips_values_in_offset_range_of_null_list() {
    let item = Field::new_list_field(DataType::Int32, true);
    let values = Int32Array::from(vec![1, 2, 3]);
    let offsets = OffsetBuffer::from_lengths([1, 1, 0, 1]);
    let nulls = vec![true, false, true, true].into();
    let input = build_batch(
        "l",
        Arc::new(ListArray::new(
            item.into(),
            offsets,
            Arc::new(values),
            Some(nulls),
        )),
    );
    assert_output(
        &input,
        &Recipe::new().explode("l"),
        &["{l: 1}", "{l: null}", "{l: null}", "{l: 3}"],
    );
    assert_output(
        &input,
        &Recipe::new().explode_drop_empty("l"),
        &["{l: 1}", "{l: 3}"],
    );
}
