//! Converts an Arrow schema to the schema of a table.

use std::collections::{BTreeSet, HashSet};

use arrow_schema::{DataType, Field, FieldRef};
use nestwright_schema_ops::annotation::VARIANT_EXTENSION;
use nestwright_schema_ops::plan::Shape;
use nestwright_schema_ops::text::format_type;
use nestwright_schema_ops::{get_plain_type, quote_name};
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::schema::{COLUMN_ID_KEY, COMMENT_KEY, FieldOrigin, PHYSICAL_NAME_KEY};

const MAX_DECIMAL_PRECISION: u8 = 38;

/// Which metadata a field keeps from the table field that it comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeptMetadata {
    /// Only the comment, for another table.
    Comment,
    /// What still applies after all files of the table are rewritten.
    Applicable,
    /// Everything, because the files stay.
    All,
}

/// Builds the JSON of a schema, and records what the table needs for it.
pub(crate) struct SchemaWriter {
    kept_metadata: KeptMetadata,
    /// If it is set, each field gets the next column id and a new physical name.
    pub(crate) max_column_id: Option<i64>,
    /// The table features that the types need.
    pub(crate) features: BTreeSet<&'static str>,
    /// The names of the struct fields from the column down to the current one.
    path: Vec<String>,
}

impl SchemaWriter {
    pub(crate) fn new(kept_metadata: KeptMetadata, max_column_id: Option<i64>) -> Self {
        Self {
            kept_metadata,
            max_column_id,
            features: BTreeSet::new(),
            path: Vec::new(),
        }
    }

    /// Returns the struct type with `fields`. Fails if one of them cannot be stored in a table.
    pub(crate) fn format_struct(&mut self, fields: &[FieldRef]) -> Result<Value> {
        let mut lowercase_names = HashSet::new();
        let mut fields_json = Vec::new();
        for field in fields {
            self.path.push(field.name().clone());
            if !lowercase_names.insert(field.name().to_lowercase()) {
                return Err(self.build_error("has the name of another field, ignoring case".into()));
            }
            let type_json = self.format_type(field)?;
            fields_json.push(json!({
                "name": field.name(),
                "nullable": field.is_nullable(),
                "metadata": self.build_metadata(field, &type_json),
                "type": type_json,
            }));
            self.path.pop();
        }
        Ok(json!({"type": "struct", "fields": fields_json}))
    }

    fn format_type(&mut self, field: &Field) -> Result<Value> {
        if field.extension_type_name() == Some(VARIANT_EXTENSION) {
            // Each file has its own shredding, which readers must then support.
            self.features.insert("variantType");
            let columns = Shape::from_data_type(field.data_type()).children();
            if columns.iter().any(|column| column.name() == "typed_value") {
                self.features.insert("variantShredding");
            }
            return Ok("variant".into());
        }
        match (field.data_type(), Shape::from_data_type(field.data_type())) {
            (DataType::Map(entries, _), _) => {
                let children = Shape::from_field(entries).children();
                Ok(json!({
                    "type": "map",
                    "keyType": self.format_type(&children[0])?,
                    "valueType": self.format_type(&children[1])?,
                    "valueContainsNull": children[1].is_nullable(),
                }))
            }
            (_, Shape::List(element)) => Ok(json!({
                "type": "array",
                "elementType": self.format_type(element)?,
                "containsNull": element.is_nullable(),
            })),
            (_, Shape::Struct(fields)) => self.format_struct(fields),
            (data_type, Shape::Leaf) => self.format_leaf(data_type).map(Value::String),
        }
    }

    /// Returns the name of the narrowest Delta type that has the values of `data_type`, except
    /// for nanoseconds.
    fn format_leaf(&mut self, data_type: &DataType) -> Result<String> {
        use DataType::*;
        let name = match get_plain_type(data_type) {
            Boolean => "boolean",
            Int8 => "byte",
            Int16 | UInt8 => "short",
            Int32 | UInt16 => "integer",
            Int64 | UInt32 => "long",
            UInt64 => "decimal(20,0)",
            Float16 | Float32 => "float",
            Float64 => "double",
            Utf8 | LargeUtf8 | Utf8View => "string",
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "binary",
            Date32 | Date64 => "date",
            Timestamp(_, Some(_)) => "timestamp",
            Timestamp(_, None) => {
                self.features.insert("timestampNtz");
                "timestamp_ntz"
            }
            Decimal32(precision, scale @ 0..)
            | Decimal64(precision, scale @ 0..)
            | Decimal128(precision @ ..=MAX_DECIMAL_PRECISION, scale @ 0..)
            | Decimal256(precision @ ..=MAX_DECIMAL_PRECISION, scale @ 0..) => {
                return Ok(format!("decimal({precision},{scale})"));
            }
            _ => {
                let problem = format!("has the type {}", format_type(data_type));
                return Err(self.build_error(problem));
            }
        };
        Ok(name.into())
    }

    /// Returns the metadata of `field`, whose Delta type is `type_json`.
    fn build_metadata(&mut self, field: &Field, type_json: &Value) -> Map<String, Value> {
        let mut metadata = Map::new();
        if let Some(comment) = field.metadata().get(COMMENT_KEY) {
            metadata.insert(COMMENT_KEY.into(), comment.as_str().into());
        }
        if let Some(origin) = FieldOrigin::from_field(field) {
            let is_same_type =
                *type_json == origin.type_name || type_json["type"] == origin.type_name;
            let is_applicable = |key: &str| match key.strip_prefix("delta.") {
                Some(key) if key.starts_with("columnMapping.") || key == "typeChanges" => false,
                // A copy of a field is not generated, and has no invariant.
                Some(_) => origin.path == self.path,
                None => is_same_type,
            };
            metadata.extend(origin.metadata.clone().into_iter().filter(|(key, _)| {
                match self.kept_metadata {
                    KeptMetadata::Comment => key == COMMENT_KEY,
                    KeptMetadata::Applicable => key == COMMENT_KEY || is_applicable(key),
                    KeptMetadata::All => true,
                }
            }));
        }
        if let Some(column_id) = &mut self.max_column_id {
            *column_id += 1;
            let physical_name = format!("col-{}", uuid::Uuid::new_v4());
            metadata.insert(COLUMN_ID_KEY.into(), (*column_id).into());
            metadata.insert(PHYSICAL_NAME_KEY.into(), physical_name.into());
        }
        metadata
    }

    fn build_error(&self, problem: String) -> Error {
        Error::UnsupportedField {
            path: format_path(&self.path),
            problem,
        }
    }
}

/// Joins `names` to a path for a message.
pub(crate) fn format_path(names: &[String]) -> String {
    let quoted_names: Vec<_> = names.iter().map(|name| quote_name(name)).collect();
    quoted_names.join(".")
}
