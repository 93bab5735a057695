//! Parses Spark's JSON to a [`SparkField`].

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::field::{SparkField, SparkTypeKind};
use crate::name::quote_name;
use crate::text::error::{ParseError, format_depth_error};
use crate::text::keys::COLLATIONS_KEY;
use crate::types::MAX_DEPTH;

/// The JSON of a nested type. Its children stay unparsed, because [`MAX_DEPTH`] structs exceed the
/// recursion limit of `serde_json`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a type")]
struct NestedTypeJson<'a> {
    r#type: String,
    #[serde(borrow)]
    fields: Option<Vec<&'a RawValue>>,
    element_type: Option<&'a RawValue>,
    key_type: Option<&'a RawValue>,
    value_type: Option<&'a RawValue>,
    #[serde(alias = "valueContainsNull")]
    contains_null: Option<bool>,
    sql_type: Option<&'a RawValue>,
    class: Option<String>,
    py_class: Option<String>,
    #[serde(rename = "serializedClass")]
    _serialized_class: Option<&'a RawValue>,
}

/// The JSON of a struct field.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a field")]
struct FieldJson<'a> {
    name: String,
    #[serde(borrow)]
    r#type: &'a RawValue,
    nullable: Option<bool>,
    metadata: Option<Map<String, Value>>,
}

/// Well-formed JSON is not a valid Spark schema.
pub(in crate::text) struct SparkSchemaError {
    message: String,
    /// The quoted names of the enclosing fields, innermost first.
    reversed_path: Vec<String>,
}

impl SparkSchemaError {
    pub(in crate::text) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            reversed_path: Vec::new(),
        }
    }

    /// Prepends the field `name` to the path, unless it is empty.
    pub(in crate::text) fn with_parent_field(mut self, name: &str) -> Self {
        if !name.is_empty() {
            self.reversed_path.push(quote_name(name).into_owned());
        }
        self
    }
}

impl From<SparkSchemaError> for ParseError {
    fn from(error: SparkSchemaError) -> Self {
        let mut path = error.reversed_path;
        path.reverse();
        let message = if path.is_empty() {
            error.message
        } else {
            format!("field {}: {}", path.join("."), error.message)
        };
        Self {
            message,
            position: None,
        }
    }
}

impl SparkField {
    /// Parses `json_text` as an entire schema.
    pub(crate) fn from_json(json_text: &str) -> Result<Self, ParseError> {
        let json: &RawValue = serde_json::from_str(json_text).map_err(|error| ParseError {
            message: format!("invalid JSON: {}", format_without_position(&error)),
            position: Some((error.line(), error.column().max(1))),
        })?;
        if json.get().starts_with('{')
            && let row = read_type(json, 0)?
            && matches!(row.kind, SparkTypeKind::Struct)
        {
            return Ok(row);
        }
        let message = r#"expected a JSON schema of the form {"type": "struct", "fields": […]}"#;
        Err(SparkSchemaError::new(message).into())
    }

    /// Sets the collation of each string in this field, which is at `path`, from `collations`.
    fn set_collations(&mut self, path: &str, collations: &Value) {
        let segments = self.kind.collation_segments();
        let children = match &mut self.kind {
            SparkTypeKind::Named { collation, .. } => {
                *collation = collations[path].as_str().map(str::to_owned);
                return;
            }
            SparkTypeKind::Map => &mut self.children[0].children,
            _ => &mut self.children,
        };
        for (child, segment) in children.iter_mut().zip(segments) {
            child.set_collations(&format!("{path}.{segment}"), collations);
        }
    }
}

fn format_without_position(error: &serde_json::Error) -> String {
    let mut text = error.to_string();
    if let Some(position_start) = text.rfind(" at line ") {
        text.truncate(position_start);
    }
    text
}

fn deserialize_json<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Result<T, SparkSchemaError> {
    serde_json::from_str(json.get())
        .map_err(|error| SparkSchemaError::new(format_without_position(&error)))
}

/// Reads the type `json` as an unnamed field, whose children are `depth` levels below the columns.
fn read_type(json: &RawValue, depth: usize) -> Result<SparkField, SparkSchemaError> {
    if json.get().starts_with('"') {
        let kind = SparkTypeKind::from_name(deserialize_json(json)?);
        return Ok(SparkField::new_unnamed(kind, Vec::new()));
    }
    if depth > MAX_DEPTH {
        return Err(SparkSchemaError::new(format_depth_error()));
    }
    let nested: NestedTypeJson = deserialize_json(json)?;
    let missing_key_error =
        |key| SparkSchemaError::new(format!("the {} type has no `{key}` key", nested.r#type));
    let read_child = |json: Option<&RawValue>, key, nullable: Option<bool>| {
        let mut child = read_type(json.ok_or_else(|| missing_key_error(key))?, depth + 1)?;
        child.nullable = nullable.unwrap_or(true);
        Ok::<_, SparkSchemaError>(child)
    };
    match nested.r#type.as_str() {
        "struct" => {
            let fields = nested.fields.as_ref();
            let children = fields
                .ok_or_else(|| missing_key_error("fields"))?
                .iter()
                .map(|json| read_field(json, depth + 1))
                .collect::<Result<_, _>>()?;
            Ok(SparkField::new_unnamed(SparkTypeKind::Struct, children))
        }
        "array" => {
            let element = read_child(nested.element_type, "elementType", nested.contains_null)?;
            Ok(SparkField::new_unnamed(SparkTypeKind::Array, vec![element]))
        }
        "map" => {
            let key = read_child(nested.key_type, "keyType", Some(false))?;
            let value = read_child(nested.value_type, "valueType", nested.contains_null)?;
            let entries = SparkField::new_unnamed(SparkTypeKind::Struct, vec![key, value]);
            Ok(SparkField::new_unnamed(SparkTypeKind::Map, vec![entries]))
        }
        "udt" => {
            let class = match (&nested.class, &nested.py_class) {
                (Some(class), _) => class.clone(),
                (None, Some(_)) => "PythonUserDefinedType".into(),
                (None, None) => return Err(missing_key_error("class")),
            };
            let storage_type = read_child(nested.sql_type, "sqlType", None)?;
            let json = json.to_owned();
            let kind = SparkTypeKind::Udt { class, json };
            Ok(SparkField::new_unnamed(kind, vec![storage_type]))
        }
        other => Err(SparkSchemaError::new(format!(
            "expected the type `struct`, `array`, `map` or `udt`, found `{other}`"
        ))),
    }
}

/// Reads the struct field `json`, whose children are `depth` levels below the columns.
fn read_field(json: &RawValue, depth: usize) -> Result<SparkField, SparkSchemaError> {
    let field_json: FieldJson = deserialize_json(json)?;
    let mut field = read_type(field_json.r#type, depth)
        .map_err(|error| error.with_parent_field(&field_json.name))?;
    field.metadata = field_json.metadata.unwrap_or_default();
    if let Some(collations) = field.metadata.shift_remove(COLLATIONS_KEY) {
        field.set_collations(&field_json.name, &collations);
    }
    field.name = field_json.name;
    field.nullable = field_json.nullable.unwrap_or(true);
    Ok(field)
}
