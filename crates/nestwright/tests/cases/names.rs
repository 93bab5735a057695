//! Field names, positions and ids.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Int32Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use nestwright::{Conform, DiagnosticKind, Flatten, MatchBy, Recipe, Setting, Style};
use nestwright_parquet::{Options, ParquetFile, Rewriter, Route};

use crate::fixtures::{
    apply_in_memory, assert_contains_tokens, assert_output, assert_rejected, build_flatten_recipe,
    parse_batch, parse_batch_with_schema, parse_schema, write_parquet,
};

fn build_conform_recipe(target_ddl: &str) -> Recipe {
    Recipe::new().conform(Conform::new(parse_schema(target_ddl)))
}

#[test]
fn flatten_collision_reports_both_paths() {
    for ddl in ["a struct<b: int>, a_b int", "a_b int, a struct<b: int>"] {
        let input = parse_batch(ddl, "{}");
        let diagnostic =
            assert_rejected(&input, &build_flatten_recipe(), DiagnosticKind::Collision);
        assert_contains_tokens(&diagnostic.message, &["a.b", "a_b"]);
    }
    let input = parse_batch("home struct<city: string>, work struct<city: string>", "{}");
    let recipe = Recipe::new().flatten(Flatten::new().leaf_names(true));
    let diagnostic = assert_rejected(&input, &recipe, DiagnosticKind::Collision);
    assert_contains_tokens(&diagnostic.message, &["home.city", "work.city"]);
}

#[test]
fn names_are_case_sensitive() {
    let input = parse_batch("k int, K int", r#"{"k": 1, "K": 2}"#);
    assert_output(
        &input,
        &Recipe::new().rename([("k", "x")]),
        &["{x: 1, K: 2}"],
    );
    let recipe = Recipe::new().rename_all(Style::Lower);
    let diagnostic = assert_rejected(&input, &recipe, DiagnosticKind::Collision);
    assert_contains_tokens(&diagnostic.message, &["k", "K"]);

    let input = parse_batch("userId int", r#"{"userId": 1}"#);
    let recipe = build_conform_recipe("userid int");
    let diagnostic = assert_rejected(&input, &recipe, DiagnosticKind::Mismatch);
    assert!(
        diagnostic
            .hint
            .unwrap()
            .contains_setting(Setting::IgnoreCase)
    );
    assert_output(&input, &recipe.ignore_case(true), &["{userid: 1}"]);
}

#[test]
fn backticks_distinguish_dotted_name_from_path() {
    let input = parse_batch(
        "`a.b` int, a struct<b: int>",
        r#"{"a.b": 1, "a": {"b": 2}}"#,
    );
    assert_output(
        &input,
        &Recipe::new().rename([("`a.b`", "x")]),
        &["{x: 1, a: {b: 2}}"],
    );
    assert_output(
        &input,
        &Recipe::new().rename([("a.b", "x")]),
        &["{a.b: 1, a: {x: 2}}"],
    );
}

#[test]
fn misspelled_path_hint_suggests_nearest_path() {
    let diagnostic = assert_rejected(
        &parse_batch("s struct<a: int>", "{}"),
        &Recipe::new().rename([("s.aa", "x")]),
        DiagnosticKind::NotFound,
    );
    assert_eq!(diagnostic.path.as_deref(), Some("s.aa"));
    assert_contains_tokens(&diagnostic.hint.unwrap(), &["s.a"]);
}

#[test]
fn duplicate_column_names_are_addressable_only_by_position() {
    let build_column = |value| ("a", Arc::new(Int32Array::from(vec![value])) as ArrayRef);
    let input = RecordBatch::try_from_iter([build_column(1), build_column(2)]).unwrap();
    assert_rejected(
        &input,
        &Recipe::new().rename([("a", "x")]),
        DiagnosticKind::Ambiguous,
    );
    assert_output(&input, &Recipe::new().names(["x", "y"]), &["{x: 1, y: 2}"]);
}

#[test]
fn flattened_leaves_keep_position_of_their_struct() {
    let input = parse_batch(
        "a int, s struct<x: int>, z int",
        r#"{"a": 1, "s": {"x": 2}, "z": 3}"#,
    );
    assert_output(&input, &build_flatten_recipe(), &["{a: 1, s_x: 2, z: 3}"]);
}

#[test]
fn unflatten_rejects_name_of_both_leaf_and_struct() {
    let diagnostic = assert_rejected(
        &parse_batch("a int, a_b int", "{}"),
        &Recipe::new().unflatten("_"),
        DiagnosticKind::Collision,
    );
    assert_eq!(diagnostic.path.as_deref(), Some("a"));
}

#[test]
fn cast_matches_by_position_and_conform_by_name() {
    let input = parse_batch("s struct<a: int, b: int>", r#"{"s": {"a": 1, "b": 2}}"#);
    let build_cast_recipe = |target_type| Recipe::new().cast([("s", target_type)]);
    let recipe = build_cast_recipe("struct<p: int, q: int>");
    assert_output(&input, &recipe, &["{s: {p: 1, q: 2}}"]);

    let recipe = build_cast_recipe("struct<p: int>");
    let diagnostic = assert_rejected(&input, &recipe, DiagnosticKind::Mismatch);
    assert_contains_tokens(&diagnostic.message, &["2", "1"]);

    let recipe = build_cast_recipe("struct<b: int, a: int>");
    let diagnostic = assert_rejected(&input, &recipe, DiagnosticKind::Mismatch);
    assert_contains_tokens(&diagnostic.hint.unwrap(), &["conform"]);

    let recipe = build_conform_recipe("s struct<b: int, a: int, n: int>");
    assert_output(&input, &recipe, &["{s: {b: 2, a: 1, n: null}}"]);

    let recipe = build_conform_recipe("s struct<p: int, q: int>");
    let diagnostic = assert_rejected(&input, &recipe, DiagnosticKind::Mismatch);
    assert_contains_tokens(&diagnostic.message, &["s"]);
}

/// Returns a schema with one struct `s` of field id 1. `children` has the name, type and field id
/// of each child of `s`.
fn build_schema_with_ids(children: &[(&str, DataType, i32)]) -> SchemaRef {
    let with_id =
        |field: Field, id: i32| field.with_metadata([("PARQUET:field_id", id.to_string())]);
    let children: Vec<_> = children
        .iter()
        .map(|(name, data_type, id)| with_id(Field::new(*name, data_type.clone(), true), *id))
        .collect();
    let parent = with_id(Field::new_struct("s", children, true), 1);
    Arc::new(Schema::new(vec![parent]))
}

#[test]
fn conform_by_id_matches_ids_and_requires_them() {
    let target = build_schema_with_ids(&[
        ("z", DataType::Int32, 2),
        ("b", DataType::Int32, 3),
        ("c", DataType::Utf8, 4),
    ]);
    let recipe = Recipe::new().conform(Conform::new(target).match_by(MatchBy::Id));
    let row = r#"{"s": {"a": 10, "c": "z"}}"#;
    let schema = build_schema_with_ids(&[("a", DataType::Int32, 2), ("c", DataType::Utf8, 4)]);
    let input = parse_batch_with_schema(schema, row);
    assert_output(&input, &recipe, &["{s: {z: 10, b: null, c: z}}"]);

    let input_without_ids = parse_batch("s struct<a: int, c: string>", row);
    let diagnostic = assert_rejected(&input_without_ids, &recipe, DiagnosticKind::Mismatch);
    assert_eq!(diagnostic.path.as_deref(), Some("s"));
}

#[test]
fn list_element_field_is_renamed_without_copying_values() {
    let build_list_schema = |element_name| {
        let element = Field::new(element_name, DataType::Int32, true);
        Arc::new(Schema::new(vec![Field::new_list("l", element, true)]))
    };
    let input = parse_batch_with_schema(build_list_schema("item"), r#"{"l": [1, 2]}"#);
    let target = build_list_schema("element");
    let recipe = Recipe::new().conform(Conform::new(target.clone()));
    assert_eq!(assert_output(&input, &recipe, &["{l: [1, 2]}"]), *target);

    let get_values = |batch: &RecordBatch| batch.column(0).as_list::<i32>().values().clone();
    let output = apply_in_memory(&input, &recipe).unwrap();
    assert!(Arc::ptr_eq(&get_values(&output), &get_values(&input)));

    let file = ParquetFile::open(Arc::new(write_parquet(&input))).unwrap();
    let plan = recipe.plan(file.schema().clone()).unwrap();
    let rewriter = Rewriter::new(&file, &plan, &Options::default()).unwrap();
    assert_eq!(rewriter.columns()[0].route, Route::Copy);
}
