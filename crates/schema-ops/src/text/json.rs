//! Converts between Arrow schemas and Spark's JSON.

use arrow_schema::{DataType, Field, Schema};
use serde_json::Value;

use super::ddl::{build_list_type, build_map_type, parse_unnamed_field};
use super::error::ParseError;
use super::keys::{FIELD_ID_KEY, SPARK_FIELD_ID_KEY};
use super::spark::{SparkField, SparkSchemaError, SparkTypeKind};
use super::tokenizer::strip_byte_order_mark;

/// Parses a schema in the JSON that Spark's `schema.json()` returns.
///
/// A field's metadata is kept, with `parquet.field.id` as its field id. A user-defined type is
/// replaced by its storage type.
///
/// # Errors
///
/// If `text` is not JSON, or is not a Spark struct type.
pub fn parse_json(text: &str) -> Result<Schema, ParseError> {
    let json_text = strip_byte_order_mark(text).trim_end().trim_end_matches(';');
    let row = SparkField::from_json(json_text)?;
    Ok(Schema::new(to_arrow_fields(&row.children)?))
}

/// Formats `schema` as Spark's `schema.json()` does, on one line.
pub fn to_json(schema: &Schema) -> String {
    SparkField::from_schema(schema).to_json()
}

fn to_arrow_fields(spark_fields: &[SparkField]) -> Result<Vec<Field>, SparkSchemaError> {
    let mut fields = Vec::with_capacity(spark_fields.len());
    for spark_field in spark_fields {
        let mut field = to_unnamed_arrow_field(spark_field)
            .map_err(|error| error.with_parent_field(&spark_field.name))?;
        for (key, value) in &spark_field.metadata {
            let key = if key == SPARK_FIELD_ID_KEY {
                FIELD_ID_KEY
            } else {
                key
            };
            let text = match value {
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            field.metadata_mut().insert(key, text);
        }
        field.set_nullable(spark_field.nullable);
        fields.push(field.with_name(&spark_field.name));
    }
    Ok(fields)
}

/// Converts the type of `spark_field`. The result is a field because it may have an extension type.
fn to_unnamed_arrow_field(spark_field: &SparkField) -> Result<Field, SparkSchemaError> {
    let mut children = to_arrow_fields(spark_field.logical_children())?;
    let data_type = match &spark_field.kind {
        SparkTypeKind::Named { name, .. } => {
            return parse_unnamed_field(name).map_err(|error| SparkSchemaError::new(error.message));
        }
        SparkTypeKind::Udt { .. } => return Ok(children.remove(0)),
        SparkTypeKind::Arrow(data_type) => data_type.clone(),
        SparkTypeKind::Struct => DataType::Struct(children.into()),
        SparkTypeKind::Array => build_list_type(children.remove(0)),
        SparkTypeKind::Map => {
            let key = children.remove(0);
            let value = children.remove(0);
            build_map_type(key, value)
        }
    };
    Ok(Field::new("", data_type, true))
}
