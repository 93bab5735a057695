//! The Rust methods of the steps that replace values.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, TimestampMillisecondArray};
use nestwright::text::{SPARK_SCHEMA_KEY, parse_ddl};
use nestwright::{DiagnosticKind, EpochUnit, Recipe, Reshaper, compute_key_check_values};
use serde_json::{Value, json};

/// Cargo sets this variable to `nestwright` when it runs the tests.
const KEY_VARIABLE: &str = "CARGO_PKG_NAME";

fn build_batch() -> RecordBatch {
    let column: ArrayRef = Arc::new(Int64Array::from(vec![42]));
    RecordBatch::try_from_iter(["a", "b", "c"].map(|name| (name, column.clone()))).unwrap()
}

fn build_recipe() -> Recipe {
    Recipe::new()
        .hash(["a"], KEY_VARIABLE)
        .nullify(["b"])
        .cast_epoch([("c", "timestamp")], EpochUnit::Second)
}

#[test]
fn steps_replace_values() {
    let batch = build_batch();
    let plan = build_recipe().plan(batch.schema()).unwrap();
    let output = Reshaper::new(&plan).apply(&batch).unwrap();
    assert_eq!(
        output["a"].as_string::<i32>().value(0),
        "dbeac1701ef805526e85306200cdbb65ca290bbf97361300fea88219611b8b63"
    );
    assert_eq!(output["b"].as_primitive(), &Int64Array::new_null(1));
    let expected = TimestampMillisecondArray::from(vec![42_000]).with_timezone("UTC");
    assert_eq!(output["c"].as_primitive(), &expected);
}

#[test]
fn nullified_spark_variant_keeps_its_type() {
    let spark_schema = json!({"type": "struct", "fields": [
        {"name": "v", "type": "variant", "nullable": true, "metadata": {}},
    ]});
    let mut schema = parse_ddl("v struct<value: binary, metadata: binary>").unwrap();
    schema
        .metadata
        .insert(SPARK_SCHEMA_KEY, spark_schema.to_string());
    let plan = Recipe::new().nullify(["v"]).plan(Arc::new(schema)).unwrap();
    let actual = plan.output().metadata().get(SPARK_SCHEMA_KEY).unwrap();
    assert_eq!(serde_json::from_str::<Value>(actual).unwrap(), spark_schema);
}

#[test]
fn stored_forms_are_stable() {
    assert_eq!(
        serde_json::to_value(build_recipe()).unwrap(),
        json!({"steps": [
            {"hash": ["a"], "hash-key-env": KEY_VARIABLE},
            {"nullify": ["b"]},
            {"cast": [{"path": "c", "type": "timestamp"}], "epoch-unit": "s"},
        ]})
    );
    assert_eq!(
        compute_key_check_values(&build_recipe()).unwrap(),
        ["efe51f4c5a290ae4c3cc83c7b683aab7263a494c24636d1a15a8ec43b08c4dad"]
    );
}

#[test]
fn unset_key_variable_is_rejected() {
    let recipe = Recipe::new().hash(["a"], "NESTWRIGHT_UNSET_VARIABLE");
    let plan_error = recipe.plan(build_batch().schema()).unwrap_err();
    assert_eq!(plan_error.kind(), DiagnosticKind::Environment);
    assert_eq!(compute_key_check_values(&recipe), Err(plan_error));
}
