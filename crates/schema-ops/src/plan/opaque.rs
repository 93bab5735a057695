//! Finds the nested fields that schema metadata makes opaque, so that steps treat them as leaves.

use std::collections::HashSet;

use arrow_schema::Schema;
use serde_json::{Map, Value};

use crate::text::SPARK_SCHEMA_KEY;
use crate::text::spark::SparkField;

/// The key of the GeoParquet metadata.
pub(super) const GEO_KEY: &str = "geo";

/// Returns the `columns` object of the GeoParquet metadata `json_text`, or an empty one if that is
/// malformed. Its keys are the names of the geometry columns.
pub(super) fn parse_geometry_columns(json_text: &str) -> Map<String, Value> {
    let mut json: Value = serde_json::from_str(json_text).unwrap_or_default();
    match json.get_mut("columns") {
        Some(Value::Object(columns)) => std::mem::take(columns),
        _ => Map::new(),
    }
}

/// Returns the names of the GeoParquet geometry columns of `schema`, whose nested structure the
/// specification fixes.
pub(super) fn find_geometry_columns(schema: &Schema) -> HashSet<String> {
    let Some(json_text) = schema.metadata().get(GEO_KEY) else {
        return HashSet::new();
    };
    let columns = parse_geometry_columns(json_text);
    columns.into_iter().map(|(name, _)| name).collect()
}

/// Returns the Spark schema of `schema`, if that may contain a user-defined type or a variant.
pub(super) fn find_spark_schema_with_opaque_types(schema: &Schema) -> Option<SparkField> {
    let json_text = schema.metadata().get(SPARK_SCHEMA_KEY)?;
    let may_have_opaque_types = json_text.contains("\"udt\"") || json_text.contains("\"variant\"");
    may_have_opaque_types.then(|| SparkField::from_schema(schema))
}
