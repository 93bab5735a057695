//! Schemas, first rows, schema diffs, and recipe and schema files.

use arrow_array::RecordBatchIterator;
use nestwright::formats::write_json_lines;
use nestwright::text::{to_ddl, to_json};
use nestwright::{
    ErrorKind, Input, Recipe, RejectionReason, UsageReason, load_recipe, load_schema,
};

use crate::support::*;

/// Returns the result of [`Input::head`] as JSON Lines.
fn read_head(input: &Input, recipe: &Recipe, row_count: usize) -> String {
    let (schema, batches) = input.head(recipe, row_count).unwrap();
    let batches = RecordBatchIterator::new(batches.into_iter().map(Ok), schema);
    let mut text = Vec::new();
    write_json_lines(batches, &mut text).unwrap();
    String::from_utf8(text).unwrap().trim_end().to_owned()
}

#[test]
fn schema_and_head_have_the_fields_of_all_files() {
    let directory = TestDirectory::new();
    directory.write_rows("in/1.parquet", r#"{"a":1,"s":[{"x":1}]}"#);
    directory.write_rows("in/2.parquet", r#"{"s":[{"y":2,"x":3}],"c":"z"}"#);
    let input = Input::new(directory.resolve_path("in"));
    let recipe = Recipe::new();
    assert_eq!(input.plan(&recipe).unwrap().len(), 2);
    assert_eq!(
        to_ddl(&input.output_schema(&recipe).unwrap()),
        "a BIGINT,s ARRAY<STRUCT<x: BIGINT, y: BIGINT>>,c STRING"
    );
    let expected_rows = [
        r#"{"a":1,"s":[{"x":1,"y":null}],"c":null}"#,
        r#"{"a":null,"s":[{"x":3,"y":2}],"c":"z"}"#,
    ];
    assert_eq!(read_head(&input, &recipe, 1), expected_rows[0]);
    assert_eq!(read_head(&input, &recipe, 5), expected_rows.join("\n"));

    directory.write_rows("in/3.parquet", r#"{"a":"text"}"#);
    let error = assert_rejected(
        input.output_schema(&recipe),
        RejectionReason::ConflictingTypes {
            path: "a".into(),
            expected: "bigint".into(),
            actual: "string".into(),
            earlier_file: directory.resolve_path("in/1.parquet").display().to_string(),
        },
    );
    assert_error_file(&error, "3.parquet");
    assert_eq!(read_head(&input, &recipe, 2), expected_rows.join("\n"));
}

#[test]
fn head_ignores_invalid_values_after_its_rows() {
    let directory = TestDirectory::new();
    directory.write("x.jsonl", "{\"a\":\"1\"}\n{\"a\":\"x\"}\n");
    let input = Input::new(directory.resolve_path("x.jsonl"));
    let recipe = Recipe::new().cast([("a", "int")]);
    assert_eq!(read_head(&input, &recipe, 0), "");
    assert_eq!(read_head(&input, &recipe, 1), r#"{"a":1}"#);
    assert_eq!(input.head(&recipe, 2).unwrap_err().path(), Some("a"));
}

#[test]
fn schema_is_loaded_from_data_spark_json_or_ddl() {
    let directory = create_files(&["x.parquet", "no-extension", "rows.json", "dataset/x.arrow"]);
    let load = |name| load_schema(directory.resolve_path(name)).unwrap();
    directory.write("x.ddl", "\u{feff}a long,\r\nb long\r\n");
    directory.write("spark.json", to_json(&load("x.ddl")));
    for name in [
        "x.parquet",
        "no-extension",
        "rows.json",
        "dataset",
        "x.ddl",
        "spark.json",
    ] {
        assert_eq!(to_ddl(&load(name)), "a BIGINT,b BIGINT", "{name}");
    }

    directory.write("new.ddl", "a long, b long, c int");
    let new_input = Input::new(directory.resolve_path("new.ddl"));
    let diff = Input::new(directory.resolve_path("dataset"))
        .diff(&new_input)
        .unwrap();
    assert_eq!(diff.to_string(), "+ c: int\n");
}

#[test]
fn invalid_schema_file_is_rejected() {
    let directory = TestDirectory::new();
    directory.write(
        "invalid.json",
        "{\n\"type\": \"struct\",\n\"fields\": [,]\n}",
    );
    assert_error_kind!(
        load_schema(directory.resolve_path("invalid.json")),
        ErrorKind::Rejected(RejectionReason::InvalidSchemaText(error))
            if error.position.is_some_and(|(line, _)| line == 3),
    );
    directory.write("utf16.ddl", b"\xff\xfea\0");
    let result = load_schema(directory.resolve_path("utf16.ddl"));
    let error = assert_rejected(result, RejectionReason::InvalidUtf8 { offset: 0 });
    assert_error_file(&error, "utf16.ddl");
}

#[test]
fn schema_paths_in_a_recipe_are_relative_to_the_recipe() {
    let directory = create_files(&["x.parquet"]);
    directory.write("recipes/schemas/new.ddl", "b long, a long, c int");
    directory.write(
        "recipes/r.toml",
        "[[steps]]\nconform = \"schemas/new.ddl\"\n",
    );
    let recipe = load_recipe(directory.resolve_path("recipes/r.toml")).unwrap();
    let input = Input::new(directory.resolve_path("x.parquet"));
    assert_eq!(read_head(&input, &recipe, 1), r#"{"b":2,"a":1,"c":null}"#);
    assert_usage_error(
        load_recipe(directory.resolve_path("")),
        UsageReason::RecipeIsDataset,
    );
}
