//! The fuzz targets for the parsers of step flags and of schema text.

use std::sync::{Arc, LazyLock};

use arrow_schema::SchemaRef;
use nestwright_schema_ops::{Recipe, Step, StepOptions, text};

/// The schema that fuzzed steps are planned against.
pub(crate) const INPUT_DDL: &str = "a int not null, `a.b` string, \
    s struct<x: date, `y,z`: struct<k: double>>, \
    l array<struct<p: decimal(9,2), q: array<timestamp>>>, m map<string, struct<v: boolean>>";

/// The maximum number of steps in one input. Each step may double the size of the schema.
const MAX_STEP_COUNT: usize = 4;

/// Checks that the steps in `bytes` either plan or return an error, and that a recipe that plans
/// has the same output schema after a round trip through its serialized form.
///
/// Each line of `bytes` is a flag name and its values, separated by tabs.
pub(crate) fn check_step_flags(bytes: &[u8]) {
    let mut options = StepOptions::new();
    options.set_value("separator", "_");
    let load_schema = |ddl: &str| text::parse_schema(ddl).map(Arc::new);
    let mut recipe = Recipe::new();
    for line in String::from_utf8_lossy(bytes).lines().take(MAX_STEP_COUNT) {
        let arguments: Vec<_> = line.split('\t').collect();
        if let Ok(step) = Step::parse_flag(arguments[0], &arguments[1..], &options, load_schema) {
            recipe = recipe.with_step(step);
        }
    }
    if let Ok(expected) = plan_output_schema(&recipe) {
        let json = serde_json::to_string(&recipe).expect("a recipe without functions serializes");
        let deserialized = serde_json::from_str(&json).expect("a serialized recipe deserializes");
        assert_eq!(plan_output_schema(&deserialized), Ok(expected));
    }
}

/// Returns the output schema of `recipe` for [`INPUT_DDL`], or the message of the planning error.
fn plan_output_schema(recipe: &Recipe) -> Result<SchemaRef, String> {
    static INPUT_SCHEMA: LazyLock<SchemaRef> =
        LazyLock::new(|| text::parse_ddl(INPUT_DDL).unwrap().into());
    match recipe.plan(INPUT_SCHEMA.clone()) {
        Ok(plan) => Ok(plan.output().clone()),
        Err(error) => Err(error.to_string()),
    }
}

/// Checks that if `bytes` parse as a schema, in DDL or JSON, its DDL survives a round trip, its
/// JSON parses, and it prints as a tree.
pub(crate) fn check_schema_text(bytes: &[u8]) {
    let schema = match text::parse_schema(&String::from_utf8_lossy(bytes)) {
        Ok(schema) => schema,
        Err(error) => {
            // Formatting the error must not panic either.
            _ = error.to_string();
            return;
        }
    };
    if schema.fields().is_empty() {
        return;
    }
    let ddl = text::to_ddl(&schema);
    let reparsed = text::parse_ddl(&ddl).expect("generated DDL parses");
    assert_eq!(text::to_ddl(&reparsed), ddl);
    assert!(text::parse_json(&text::to_json(&schema)).is_ok());
    assert!(text::to_tree(&schema).starts_with("root"));
}
