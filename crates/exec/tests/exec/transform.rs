//! The errors, counts, buffers and batch sizes of the steps that parse, format and pivot fields.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::*;
use arrow_buffer::NullBuffer;
use nestwright_exec::{Error, Resolve, ResolveError, ValueErrorKind};
use nestwright_schema_ops::text::to_ddl;
use nestwright_schema_ops::{Extra, OnInvalid, Parse, Pivot, Recipe};

use crate::fixtures::{build_batch, build_list, build_reshaper, build_struct};

fn build_strings(values: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from(values.to_vec()))
}

fn build_dictionary(keys: Vec<i32>, values: &ArrayRef) -> ArrayRef {
    Arc::new(DictionaryArray::new(Int32Array::from(keys), values.clone()))
}

fn build_entries(lengths: &[usize], keys: ArrayRef, values: ArrayRef) -> ArrayRef {
    let entries = StructArray::try_from(vec![("key", keys), ("value", values)]).unwrap();
    build_list(lengths, Arc::new(entries))
}

fn parse_as(path: &str, data_type: &str) -> Parse {
    Parse::new().typed_path(path, data_type)
}

/// Returns the path, the row and the kind of an [`Error::Value`].
fn describe_error(error: &Error) -> (&str, u64, ValueErrorKind) {
    match error {
        Error::Value {
            path, row, kind, ..
        } => (path, *row, *kind),
        other => panic!("expected an error for a value, found {other:?}"),
    }
}

#[test]
fn unchanged_columns_and_siblings_are_shared() {
    let sibling = build_strings(&["x"]);
    let parent = StructArray::try_from(vec![
        ("text", build_strings(&["1"])),
        ("sibling", sibling.clone()),
    ]);
    let input = build_batch([
        ("other", build_strings(&["y"])),
        ("s", Arc::new(parent.unwrap())),
    ]);
    let recipe = Recipe::new()
        .parse_json(parse_as("s.text", "int"))
        .to_json(["s.text"]);
    let output = build_reshaper(&recipe, &input).apply(&input).unwrap();
    assert!(Arc::ptr_eq(&output["other"], &input["other"]));
    assert!(Arc::ptr_eq(output["s"].as_struct().column(1), &sibling));
    assert_eq!(output["s"].as_struct().column(0), &build_strings(&["1"]));
}

#[test]
fn invisible_text_is_neither_parsed_nor_inferred() {
    let texts = build_strings(&["{sliced", "1", "{null parent", r#"{"unreferenced": 1}"#]);
    let nulls = NullBuffer::from(vec![true, true, false]);
    for texts in [texts.slice(0, 3), build_dictionary(vec![0, 1, 2], &texts)] {
        let lists = build_list(&[1, 2], build_struct("text", texts, Some(nulls.clone())));
        let input = build_batch([("l", lists)]).slice(1, 1);
        let recipe = Recipe::new().parse_json(Parse::new().path("l.text"));
        let recipe = recipe.resolve(std::slice::from_ref(&input)).unwrap();
        let output = build_reshaper(&recipe, &input).apply(&input).unwrap();
        let elements = output["l"].as_list::<i32>().value(0);
        let values = elements.as_struct().column(0).as_primitive::<Int64Type>();
        assert_eq!(values.iter().collect::<Vec<_>>(), [Some(1), None]);
    }
}

#[test]
fn parse_errors_have_the_inner_path_and_the_input_row() {
    for (text, expected) in [
        (r#"{"a": "x"}"#, ("l.a", 12, ValueErrorKind::Invalid)),
        (r#"{"b": 1}"#, ("l.b", 12, ValueErrorKind::ExtraKey)),
        ("{} {}", ("l", 12, ValueErrorKind::Invalid)),
    ] {
        let input = build_batch([(
            "l",
            build_list(&[3, 0, 2], build_strings(&["{}", "{}", "{}", "{}", text])),
        )]);
        for recipe in [Recipe::new(), Recipe::new().explode("l")] {
            let recipe = recipe.parse_json(parse_as("l", "struct<a: int>"));
            let reshaper = build_reshaper(&recipe, &input).starting_at_row(10);
            assert_eq!(
                describe_error(&reshaper.apply(&input).unwrap_err()),
                expected
            );
        }
    }
}

#[test]
fn scan_error_has_the_input_row_across_batches_and_explodes() {
    let build_input =
        |text| build_batch([("l", build_list(&[2, 1], build_strings(&["1", "2", text])))]);
    let recipe = Recipe::new()
        .explode("l")
        .parse_json(Parse::new().path("l"));
    let Err(ResolveError::Batch(error)) = recipe.resolve(&[build_input("3"), build_input("[")])
    else {
        panic!("expected an error for a value");
    };
    assert_eq!(describe_error(&error), ("l", 3, ValueErrorKind::Invalid));
}

#[test]
fn batches_that_share_a_dictionary_count_each_invalid_slot() {
    let texts = build_strings(&["1", "oops", "3", "null"]);
    let inputs = [vec![1, 0, 1], vec![2, 1, 3, 0]]
        .map(|keys| build_batch([("t", build_dictionary(keys, &texts))]));
    let recipe = Recipe::new().parse_json(parse_as("t", "int").on_invalid(OnInvalid::Null));
    let reshaper = build_reshaper(&recipe, &inputs[0]);
    let mut values = Vec::new();
    for input in &inputs {
        values.extend(reshaper.clone().apply(input).unwrap()["t"].as_primitive::<Int32Type>());
    }
    assert_eq!(values, [None, Some(1), None, Some(3), None, None, Some(1)]);
    assert_eq!(
        reshaper.get_invalid_value_counts(),
        [("t".to_owned(), 3)].into()
    );
}

#[test]
fn resolution_scans_each_step_after_the_previous_one() {
    let inputs = [
        r#"[{"key": "b", "value": 1}]"#,
        r#"[{"key": "a", "value": 2.5}]"#,
    ]
    .map(|text| build_batch([("t", build_strings(&[text]))]));
    let recipe = Recipe::new()
        .parse_json(Parse::new().path("t"))
        .pivot(Pivot::new("t"));
    let plan = recipe
        .resolve(&inputs)
        .unwrap()
        .plan(inputs[0].schema())
        .unwrap();
    assert_eq!(to_ddl(plan.output()), "t STRUCT<a: DOUBLE, b: DOUBLE>");
}

#[test]
fn pivot_keeps_no_value_of_another_key() {
    let values = build_dictionary(vec![0, 1], &build_strings(&["public", "secret"]));
    let entries = build_entries(
        &[2],
        build_strings(&["a", "b"]),
        build_struct("v", values, None),
    );
    let input = build_batch([("m", entries)]);
    let recipe = Recipe::new().pivot(Pivot::new("m").keys(["a"]).extra(Extra::Drop));
    let output = build_reshaper(&recipe, &input).apply(&input).unwrap();
    let leaf = output["m"].as_struct().column(0).as_struct().column(0);
    assert_eq!(
        leaf.as_any_dictionary().values(),
        &build_strings(&["public"])
    );
}

#[test]
fn wide_pivot_is_split_into_batches() {
    let keys: Vec<_> = (0..2048).map(|index| format!("k{index}")).collect();
    let mut entry_keys = vec!["k7"; 5000];
    entry_keys[4500] = "unlisted";
    let values = Arc::new(Int32Array::from_iter_values(0..5000));
    let input = build_batch([(
        "m",
        build_entries(&[1; 5000], build_strings(&entry_keys), values),
    )]);
    let reshaper = build_reshaper(&Recipe::new().pivot(Pivot::new("m").keys(keys)), &input);
    let mut outputs = reshaper.batches(&input);
    for first_value in [0, 2048] {
        let output = outputs.next().unwrap().unwrap();
        let values = output["m"]
            .as_struct()
            .column(7)
            .as_primitive::<Int32Type>();
        assert!(
            values
                .values()
                .iter()
                .copied()
                .eq(first_value..first_value + 2048)
        );
    }
    let error = outputs.next().unwrap().unwrap_err();
    assert_eq!(
        describe_error(&error),
        ("m", 4500, ValueErrorKind::ExtraKey)
    );
    assert!(outputs.next().is_none());
}
