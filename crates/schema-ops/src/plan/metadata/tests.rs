//! Tests of the rewritten schema metadata.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::plan::Note;
use crate::text::{SPARK_SCHEMA_KEY, parse_ddl, parse_json, to_json};
use crate::{Conform, Error, ErrorKind, Extra, Flatten, Plan, Recipe};

/// An input schema with one metadata entry.
struct TestSchema<'a> {
    ddl: &'a str,
    key: &'a str,
    text: String,
}

impl<'a> TestSchema<'a> {
    fn new(ddl: &'a str, key: &'a str, value: impl ToString) -> Self {
        let text = value.to_string();
        Self { ddl, key, text }
    }

    fn plan_recipe(&self, recipe: Recipe) -> Result<Plan, Error> {
        let schema = parse_ddl(self.ddl).unwrap();
        let schema = schema.with_metadata([(self.key, self.text.clone())]);
        recipe.plan(Arc::new(schema))
    }

    /// Returns the entry's value after `recipe`, or null if it was removed. Asserts that the plan
    /// has a note exactly in that case.
    #[track_caller]
    fn rewrite_value(&self, recipe: Recipe) -> Value {
        let plan = self.plan_recipe(recipe).unwrap();
        let output_text = plan.output().metadata().get(self.key);
        let removal_note = Note::KeyRemoved {
            key: self.key.into(),
        };
        assert_eq!(plan.notes().contains(&removal_note), output_text.is_none());
        output_text.map_or(Value::Null, |text| serde_json::from_str(text).unwrap())
    }
}

fn build_flatten_recipe() -> Recipe {
    Recipe::new().flatten(Flatten::new())
}

fn build_spark_field(name: &str, data_type: impl Into<Value>, metadata: Value) -> Value {
    json!({"name": name, "type": data_type.into(), "nullable": true, "metadata": metadata})
}

fn build_spark_struct(fields: &[Value]) -> Value {
    json!({"type": "struct", "fields": fields})
}

fn build_pandas_column(name: &str, pandas_type: &str, numpy_type: &str) -> Value {
    json!({
        "name": name,
        "field_name": name,
        "pandas_type": pandas_type,
        "numpy_type": numpy_type,
        "metadata": null,
    })
}

#[test]
fn spark_schema_matches_output_of_every_step() {
    let ddl = "id int not null, s struct<a: int not null, l: array<struct<x: date>>>,
        m map<string, struct<y: double>>";
    let schema = TestSchema::new(ddl, SPARK_SCHEMA_KEY, to_json(&parse_ddl(ddl).unwrap()));
    for recipe in [
        build_flatten_recipe(),
        Recipe::new().flatten(Flatten::new().through_lists(true)),
        Recipe::new()
            .rename([("s.l.x", "z"), ("m.value.y", "w")])
            .drop(["s.a"]),
        Recipe::new()
            .select(["s.l.x", "m.value.y"])
            .nest("n", ["x", "y"]),
        Recipe::new()
            .cast([("s.a", "decimal(12,2)")])
            .add("s.new", "map<int, struct<b: timestamp>>"),
        Recipe::new()
            .explode("s.l")
            .explode("m")
            .then(build_flatten_recipe()),
        Recipe::new()
            .keep(["id", "s.a"])
            .field_ids_auto()
            .copy([("id", "id_copy")]),
    ] {
        let output = schema.plan_recipe(recipe).unwrap().output().clone();
        let spark_schema = parse_json(&output.metadata()[SPARK_SCHEMA_KEY]).unwrap();
        assert_eq!(spark_schema.fields(), output.fields());
    }
}

#[test]
fn spark_only_attributes_move_with_their_fields() {
    let storage_type = build_spark_struct(&[build_spark_field("x", "double", json!({}))]);
    let udt = json!({"type": "udt", "class": "Point", "sqlType": storage_type});
    let opaque_types = build_spark_struct(&[
        build_spark_field("p", udt.clone(), json!({})),
        build_spark_field("v", "variant", json!({})),
    ]);
    let spark_schema = build_spark_struct(&[
        build_spark_field("s", opaque_types, json!({})),
        build_spark_field("t", "timestamp", json!({"comment": "when"})),
        build_spark_field(
            "l",
            json!({"type": "array", "elementType": "string", "containsNull": true}),
            json!({"comment": "words", "__COLLATIONS": {"l.element": "spark.UTF8_LCASE"}}),
        ),
        build_spark_field(
            "c",
            "string",
            json!({"comment": "code", "__CHAR_VARCHAR_TYPE_STRING": "char(2)"}),
        ),
    ]);
    let ddl = "s struct<p: struct<x: double>, v: struct<value: binary, metadata: binary>>,
        t Timestamp(ns), l array<string>, c string";
    let schema = TestSchema::new(ddl, SPARK_SCHEMA_KEY, spark_schema);

    let recipe = build_flatten_recipe()
        .explode("l")
        .rename([("t", "at"), ("l", "word")])
        .cast([("c", "int")]);
    let expected = build_spark_struct(&[
        build_spark_field("s_p", udt, json!({})),
        build_spark_field("s_v", "variant", json!({})),
        build_spark_field("at", "timestamp", json!({"comment": "when"})),
        build_spark_field(
            "word",
            "string",
            json!({"comment": "words", "__COLLATIONS": {"word": "spark.UTF8_LCASE"}}),
        ),
        build_spark_field("c", "integer", json!({"comment": "code"})),
    ]);
    assert_eq!(schema.rewrite_value(recipe), expected);

    let rename_inside_udt = Recipe::new().rename([("s.p.x", "y")]);
    assert!(schema.plan_recipe(rename_inside_udt).is_err());
}

#[test]
fn stale_spark_schema_is_corrected_or_removed() {
    let stale = build_spark_struct(&[
        build_spark_field("a", "string", json!({})),
        build_spark_field("b", "long", json!({"comment": "stale"})),
    ]);
    let corrected = build_spark_struct(&[build_spark_field("b", "integer", json!({}))]);
    let schema = TestSchema::new("a int", SPARK_SCHEMA_KEY, stale);
    let recipe = Recipe::new().rename([("a", "b")]);
    assert_eq!(schema.rewrite_value(recipe), corrected);

    let schema = TestSchema::new("a int", SPARK_SCHEMA_KEY, "StructType(List())");
    assert_eq!(schema.rewrite_value(Recipe::new()), Value::Null);

    let schema = TestSchema::new("b int", SPARK_SCHEMA_KEY, corrected);
    let add_unsupported_type = Recipe::new().add("n", "Duration(s)");
    assert_eq!(schema.rewrite_value(add_unsupported_type), Value::Null);
}

#[test]
fn pandas_index_and_dtypes_move_with_their_columns() {
    let columns = [
        build_pandas_column("n", "int32", "Int32"),
        build_pandas_column("secret", "unicode", "str"),
        build_pandas_column("k", "int64", "int64"),
        build_pandas_column("stale", "bool", "boolean"),
    ];
    let metadata = json!({"index_columns": ["k", "secret"], "columns": columns, "v": 1});
    let schema = TestSchema::new("n int, secret string, k long", "pandas", metadata);
    let recipe = Recipe::new()
        .drop(["secret"])
        .rename([("k", "stale")])
        .cast([("n", "long")]);
    let expected_columns = [
        build_pandas_column("n", "int64", "Int64"),
        build_pandas_column("stale", "int64", "int64"),
    ];
    let expected = json!({"index_columns": ["stale"], "columns": expected_columns, "v": 1});
    assert_eq!(schema.rewrite_value(recipe), expected);
}

#[test]
fn geometry_is_top_level_leaf_and_covering_moves_with_its_column() {
    let ddl = "a struct<x: double, y: double>, box struct<xmin: double>, b binary, n int";
    let build_point = |bbox_column| {
        let covering = json!({"bbox": {"xmin": [bbox_column, "xmin"]}});
        json!({"encoding": "point", "crs": null, "covering": covering})
    };
    let uncovered_point = json!({"encoding": "point", "crs": null});
    let wkb = json!({"encoding": "WKB"});
    let metadata = json!({"primary_column": "a", "columns": {"a": build_point("box"), "b": wkb}});
    let schema = TestSchema::new(ddl, "geo", metadata);

    assert_eq!(
        schema.rewrite_value(build_flatten_recipe())["columns"],
        json!({"a": uncovered_point, "b": wkb})
    );
    assert_eq!(
        schema.rewrite_value(Recipe::new().rename([("a", "b"), ("b", "a"), ("box", "bounds")])),
        json!({"primary_column": "b", "columns": {"b": build_point("bounds"), "a": wkb}})
    );
    assert_eq!(
        schema.rewrite_value(Recipe::new().drop(["box"]))["columns"]["a"],
        uncovered_point
    );
    assert_eq!(
        schema.rewrite_value(Recipe::new().drop(["a"]).copy([("b", "c")])),
        json!({"primary_column": "b", "columns": {"b": wkb, "c": wkb}})
    );
    assert_eq!(schema.rewrite_value(Recipe::new().keep(["n"])), Value::Null);

    let nest_geometry = Recipe::new().nest("s", ["b", "n"]);
    let error = schema.plan_recipe(nest_geometry).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Type);
    assert_eq!(error.path(), Some("b"));
    assert!(error.to_string().contains("GeoParquet"), "{error}");
}

#[test]
fn hugging_face_features_move_with_their_fields() {
    let label = json!({"names": ["cat", "dog"], "_type": "ClassLabel"});
    let image = json!({"_type": "Image"});
    let build_sequence =
        |feature: &Value| json!({"feature": feature, "length": -1, "_type": "Sequence"});
    let ddl = "y long, image struct<bytes: binary, path: string>,
        seen struct<kind: array<long>, secret: array<long>>";
    let seen = build_sequence(&json!({"kind": label, "secret": label}));
    let features = json!({"y": label, "image": image, "seen": seen});
    let metadata = json!({"info": {"features": features}, "fingerprint": "f00"});
    let schema = TestSchema::new(ddl, "huggingface", &metadata);
    assert_eq!(schema.rewrite_value(Recipe::new()), metadata);

    let recipe = Recipe::new()
        .rename([("y", "label"), ("image", "photo")])
        .drop(["seen.secret"]);
    let expected_features =
        json!({"label": label, "photo": image, "seen": {"kind": build_sequence(&label)}});
    assert_eq!(
        schema.rewrite_value(recipe),
        json!({"info": {"features": expected_features}})
    );

    let recipe = Recipe::new()
        .keep(["image.path", "seen.kind"])
        .explode("seen.kind");
    let string_feature = json!({"dtype": "string", "_type": "Value"});
    assert_eq!(
        schema.rewrite_value(recipe)["info"]["features"],
        json!({"image": {"path": string_feature}, "seen": {"kind": label}})
    );
}

#[test]
fn unsupported_schema_copies_are_removed_by_any_change() {
    let ddl = "a int, b int";
    for key in [
        "parquet.avro.schema",
        "iceberg.schema",
        "parquet.proto.descriptor",
    ] {
        let schema = TestSchema::new(ddl, key, 1);
        assert_eq!(schema.rewrite_value(build_flatten_recipe()), 1);
        let rename = Recipe::new().rename([("a", "c")]);
        assert_eq!(schema.rewrite_value(rename), Value::Null);
        let swap_values = Recipe::new().select(["b", "a"]).names(["a", "b"]);
        assert_eq!(schema.rewrite_value(swap_values), Value::Null);
    }
    for key in ["owner", "org.apache.spark.version"] {
        let schema = TestSchema::new(ddl, key, 1);
        assert_eq!(schema.rewrite_value(Recipe::new().drop(["a"])), 1);
    }
}

#[test]
fn malformed_values_are_removed() {
    for key in [SPARK_SCHEMA_KEY, "pandas", "geo", "huggingface"] {
        for text in [
            "",
            "[]",
            "{}",
            r#"{"columns": [1], "index_columns": 2, "info": {"features": 3}}"#,
        ] {
            let schema = TestSchema::new("a int", key, text);
            let value = schema.rewrite_value(Recipe::new().rename([("a", "b")]));
            assert_eq!(value, Value::Null, "{key}: {text}");
        }
    }
}

#[test]
fn conform_does_not_copy_schema_descriptions_from_target() {
    let target_metadata = [("pandas", "{}"), ("org.apache.spark.legacyDateTime", "")];
    let target = parse_ddl("a int").unwrap().with_metadata(target_metadata);
    let recipe = Recipe::new().conform(Conform::new(Arc::new(target)).extra(Extra::Keep));
    let schema = TestSchema::new("a int, b int", "owner", "billing");
    let plan = schema.plan_recipe(recipe).unwrap();
    let output_keys: Vec<_> = plan.output().metadata().keys().collect();
    assert_eq!(output_keys, ["owner"]);
}
