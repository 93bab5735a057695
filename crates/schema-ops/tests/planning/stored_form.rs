//! The serialized form of every step.
//!
//! Journals store this text and stamps hash it. A change to an expected text below means that
//! interrupted runs can no longer be resumed.

use arrow_schema::{DataType, Field};
use nestwright_schema_ops::{Conform, Extra, Flatten, MatchBy, OnCollision, Recipe, Style};

use crate::support::parse_schema;

/// Returns recipes of one step each, with the JSON text of that step.
fn list_cases() -> Vec<(Recipe, &'static str)> {
    let new = Recipe::new;
    let flatten = Flatten::new()
        .path("s")
        .separator("")
        .leaf_names(true)
        .max_depth(2)
        .through_lists(true)
        .on_collision(OnCollision::Suffix)
        .name("s.a", "x=y");
    let conform = Conform::new(parse_schema("a int"));
    let uuid = Field::new("u", DataType::FixedSizeBinary(16), false)
        .with_metadata([("ARROW:extension:name", "arrow.uuid")]);
    vec![
        (new().flatten(Flatten::new()), r#"{"flatten":true}"#),
        (
            new().flatten(flatten),
            concat!(
                r#"{"flatten":"s","separator":"","leaf-names":true,"max-depth":2,"#,
                r#""on-collision":"suffix","through-lists":true,"leaves":["s.a=`x=y`"]}"#
            ),
        ),
        (
            new().flatten(
                Flatten::new()
                    .name("a", "b")
                    .name_with(|path| path.concat()),
            ),
            r#"{"flatten":true,"name-with":"<function>","leaves":["a=b"]}"#,
        ),
        (
            new().then(new().rename([("`a,b`.*", " `c` ")]).ignore_case(true)),
            r#"{"rename":["`a,b`.*=` ``c`` `"],"ignore-case":true}"#,
        ),
        (
            new().rename_if_exists([("a", "")]),
            r#"{"rename-if-exists":["a=``"]}"#,
        ),
        (new().rename_all(Style::Camel), r#"{"rename-all":"camel"}"#),
        (
            new().rename_regex("(a)", "${1},"),
            r#"{"rename-regex":["(a)","${1},"]}"#,
        ),
        (
            new().rename_with(|path| path.concat()),
            r#"{"rename-with":"<function>"}"#,
        ),
        (new().names(["a.b", "*"]), r#"{"names":["`a.b`","`*`"]}"#),
        (
            new().select_as([("a", None), ("b", Some("c,d"))]),
            r#"{"select":["a","b=`c,d`"]}"#,
        ),
        (new().keep(["**.a"]), r#"{"keep":["**.a"]}"#),
        (new().drop(["a,b"]), r#"{"drop":["a,b"]}"#),
        (
            new().copy([("z", "b"), ("a", "c")]),
            r#"{"copy":["z=b","a=c"]}"#,
        ),
        (
            new().add("a", "int"),
            r#"{"add":[{"path":"a","type":"int"}]}"#,
        ),
        (
            new().add_default("b", "string", "null"),
            r#"{"add":[{"path":"b","type":"string","default":"null"}]}"#,
        ),
        (
            new().add("a", uuid),
            concat!(
                r#"{"add":[{"path":"a","type":{"fields":[{"name":"u","#,
                r#""type":"FixedSizeBinary(16)","nullable":false,"#,
                r#""metadata":{"ARROW:extension:name":"arrow.uuid"}}]}}]}"#
            ),
        ),
        (
            new().cast([("a", "map<int, int>")]),
            r#"{"cast":[{"path":"a","type":"map<int, int>"}]}"#,
        ),
        (
            new().cast_lossy([("a", DataType::new_list(DataType::Int8, false))]),
            concat!(
                r#"{"cast":[{"path":"a","type":{"fields":[{"name":"","#,
                r#""type":"List(non-null Null, field: '_')","nullable":true,"children":1},"#,
                r#"{"name":"item","type":"Int8","nullable":false}]}}],"lossy":true}"#
            ),
        ),
        (new().nest("s=", ["b", "a"]), r#"{"nest":"`s=`=b,a"}"#),
        (
            new().unflatten("."),
            r#"{"unflatten":true,"separator":"."}"#,
        ),
        (new().explode("l"), r#"{"explode":"l"}"#),
        (
            new().explode_drop_empty("m"),
            r#"{"explode":"m","drop-empty":true}"#,
        ),
        (
            new().conform(conform.clone()),
            r#"{"conform":{"fields":[{"name":"a","type":"Int32","nullable":true}]}}"#,
        ),
        (
            new().conform(conform.match_by(MatchBy::Id).extra(Extra::Drop)),
            concat!(
                r#"{"conform":{"fields":[{"name":"a","type":"Int32","nullable":true}]},"#,
                r#""match":"id","extra":"drop"}"#
            ),
        ),
        (new().field_ids_auto(), r#"{"field-ids":"auto"}"#),
        (
            new().field_ids_from(parse_schema("a int comment '#1'")),
            concat!(
                r#"{"field-ids":{"fields":[{"name":"a","type":"Int32","nullable":true,"#,
                r#""metadata":{"PARQUET:field_id":"1"}}]}}"#
            ),
        ),
    ]
}

#[test]
fn serialized_text_is_unchanged() {
    for (recipe, step_text) in list_cases() {
        let expected = format!(r#"{{"steps":[{step_text}]}}"#);
        assert_eq!(recipe.to_json_with_placeholders().to_string(), expected);
        assert_eq!(
            recipe.has_naming_function(),
            step_text.contains("<function>")
        );
        if !recipe.has_naming_function() {
            assert_eq!(serde_json::to_string(&recipe).unwrap(), expected);
        }
    }
    assert_eq!(
        serde_json::to_string(&Recipe::new().ignore_case(true)).unwrap(),
        r#"{"ignore-case":true,"steps":[]}"#
    );
}

#[test]
fn serialized_text_round_trips_through_json_and_toml() {
    for (recipe, step_text) in list_cases() {
        if recipe.has_naming_function() {
            continue;
        }
        let json = format!(r#"{{"steps":[{step_text}]}}"#);
        let from_json: Recipe = serde_json::from_str(&json).unwrap();
        assert_eq!(format!("{from_json:?}"), format!("{recipe:?}"));
        let from_toml = crate::documents::parse_toml(&toml::to_string(&recipe).unwrap()).unwrap();
        assert_eq!(serde_json::to_string(&from_toml).unwrap(), json);
    }
}

#[test]
fn only_lossy_is_removed_as_error_suppressing() {
    for (recipe, step_text) in list_cases() {
        let mut document = recipe.to_json_with_placeholders();
        Recipe::remove_error_suppressing_options(&mut document);
        let expected = step_text.replace(r#","lossy":true"#, "");
        assert_eq!(document["steps"][0].to_string(), expected);
    }
}
