//! Recipes in TOML files and through serde.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, UnionMode};
use nestwright_schema_ops::{Error, ErrorKind, Recipe};
use serde_json::json;

use crate::support::{
    ErrorAssertions, assert_output, assert_rejected, get_type_error_message, parse_schema,
};

/// Parses the recipe file `text`. The only schema file that exists is `new.ddl`.
pub(crate) fn parse_toml(text: &str) -> Result<Recipe, Error> {
    Recipe::from_toml(text, |file_name| match file_name {
        "new.ddl" => Ok(parse_schema("z int, a bigint")),
        _ => Err("no such file"),
    })
}

/// Parses a recipe file whose first step starts on line 2, and whose line 3 is the first of `step`.
#[track_caller]
fn assert_step_rejected(step: &str, kind: ErrorKind, line: usize) -> Error {
    let error = parse_toml(&format!("# A recipe\n[[steps]]\n{step}\n")).unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert_eq!(error.mistakes()[0].line, Some(line), "{error}");
    assert!(error.hint().is_some(), "{error}");
    error
}

#[test]
fn file_contains_steps_with_their_options() {
    let text = r#"
        [[steps]]
        rename = { S.x = "y", "k" = "a" }
        ignore-case = true

        [[steps]]
        flatten = true
        separator = "+"
        leaves = ["s.y=why"]

        [[steps]]
        add = ["b=decimal(9, 2) default 1", { path = "c", type = "int", default = 2 }]

        [[steps]]
        drop = "b, c"

        [[steps]]
        conform = "new.ddl"
        extra = "keep"
        "#;
    assert_output(
        "k int, s struct<x: int, w: int>",
        parse_toml(text).unwrap(),
        "z, a:Int64, why, s+w",
    );
    let text = "\u{feff}ignore-case = true\r\nsteps = [{ drop = ['A'] }]\r\n";
    assert_output("a int", parse_toml(text).unwrap(), "");
}

#[test]
fn syntax_error_has_a_line_and_a_specific_hint() {
    for (step, line, expected_hint) in [
        ("renam = ['a=b']", 3, "did you mean rename?"),
        (
            "flatten = true\nleaf_names = true",
            4,
            "did you mean leaf-names?",
        ),
        ("drop = ['a']\nlossy = true", 4, "drop takes ignore-case"),
        ("drop = ['a']\nkeep = ['b']", 4, "[[steps]] before each"),
        ("separator = '_'", 2, "one of the keys"),
        ("flatten = false", 3, "flatten = true"),
        ("flatten = true\non-collision = 'skip'", 4, "suffix"),
        ("drop = a", 3, "TOML"),
        ("drop =\u{a0}'a'", 3, "U+00A0"),
        ("drop = “a”", 3, "U+201C"),
    ] {
        assert_step_rejected(step, ErrorKind::Syntax, line).assert_hint_contains(expected_hint);
    }
}

#[test]
fn invalid_value_has_a_line_and_a_specific_message() {
    for (step, line, expected_message) in [
        ("flatten = true\nmax-depth = '2'", 4, "max-depth"),
        ("drop = ['a']\nignore-case = 1", 4, "ignore-case"),
        ("rename = ['a']", 3, "PATH=NAME"),
        ("rename-with = '<function>'", 3, "unknown step"),
        ("drop = [1]", 3, "expected"),
        ("cast = ['a=itn']", 3, &get_type_error_message("itn")),
        (
            "add = [{ path = 'x', type = 'decimal(30, 20)', default = 0.1 }]",
            3,
            "in quotes",
        ),
        ("drop = ['a']\n[[step]]", 4, "`steps`"),
    ] {
        assert_step_rejected(step, ErrorKind::Syntax, line)
            .assert_message_contains(expected_message);
    }
    assert_step_rejected("conform = 'old.ddl'", ErrorKind::Load, 3)
        .assert_message_contains("no such file");
    assert_eq!(parse_toml("").unwrap_err().kind(), ErrorKind::Syntax);
}

#[test]
fn errors_of_all_steps_are_reported() {
    let error = parse_toml("steps = [{ drop = 1 }, { keep = 1 }]").unwrap_err();
    assert_eq!(error.mistakes().len(), 2);
}

#[test]
fn planning_error_has_the_line_of_its_step() {
    let recipe = parse_toml("\n[[steps]]\ndrop = 'b'").unwrap();
    let error = assert_rejected("a int", recipe, ErrorKind::NotFound);
    assert_eq!(error.mistakes()[0].line, Some(3));
    assert!(error.to_string().starts_with("line 3: step 1 (drop): "));
}

#[test]
fn inline_schema_round_trips_every_type() {
    let unusual = Field::new("a \"b\"\n", DataType::Int8, false).with_metadata([("k", "\"v\"")]);
    let struct_type = DataType::Struct(vec![unusual.clone()].into());
    let run_ends = Field::new("ends", DataType::Int16, false);
    let map_value = Field::new("v", struct_type.clone(), true);
    let mut fields = vec![
        Field::new_dictionary("d", DataType::UInt8, struct_type, true).with_dict_is_ordered(true),
        Field::new_union(
            "u",
            [3, 7],
            [unusual.clone(), run_ends.clone()],
            UnionMode::Dense,
        ),
        Field::new(
            "r",
            DataType::RunEndEncoded(run_ends.into(), unusual.clone().into()),
            true,
        ),
        Field::new_map("m", "pairs", unusual.clone(), map_value, true, false),
        Field::new_fixed_size_list("f", unusual.clone(), 3, true),
        Field::new("w", DataType::LargeListView(unusual.into()), true),
    ];
    let others = parse_schema(
        "e struct<>, t Timestamp(ns, \"+01:00\"), v variant, n Decimal256(50, -2), i interval",
    );
    fields.extend(others.fields().iter().map(|field| Field::clone(field)));
    let schema = Arc::new(Schema::new_with_metadata(fields, [("k", "v")]));
    let recipe = Recipe::new().field_ids_from(schema);
    let json = serde_json::to_string(&recipe).unwrap();
    let restored: Recipe = serde_json::from_str(&json).unwrap();
    // The debug form has the schema's metadata and every property of its fields.
    let expected = format!("{recipe:?}");
    assert!(expected.contains("dict_is_ordered: true"), "{expected}");
    assert_eq!(format!("{restored:?}"), expected);
}

#[test]
fn serde_rejects_functions_schema_files_and_unknown_keys() {
    let recipe = Recipe::new().rename_with(|path| path.concat());
    let error = serde_json::to_string(&recipe).unwrap_err();
    assert!(error.to_string().contains("naming function"), "{error}");

    let truncated = json!({"name": "s", "type": "Struct()", "nullable": true, "children": 9});
    for (step, expected_message) in [
        (json!({"conform": "new.ddl"}), "recipe file"),
        (json!({"drop": ["a"], "force": true}), "'force'"),
        (
            json!({"conform": {"fields": [truncated]}}),
            "expected 9 children, found 0",
        ),
    ] {
        let error = serde_json::from_value::<Recipe>(json!({"steps": [step]})).unwrap_err();
        assert!(error.to_string().contains(expected_message), "{error}");
    }
}
