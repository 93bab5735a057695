//! The schema of a table as Arrow fields, and its mappings from and to the data files.

use std::sync::Arc;

use arrow_schema::{
    DataType, Field, FieldRef, Fields, Metadata as FieldMetadata, Schema, SchemaRef,
};
use nestwright_schema_ops::annotation::VARIANT_EXTENSION;
use nestwright_schema_ops::plan::{Shape, with_children};
use nestwright_schema_ops::text::{self, FIELD_ID_KEY};
use nestwright_schema_ops::{FieldMapping, FieldSource};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::action::Metadata;
use crate::error::{Error, Result};
use crate::protocol::Protocol;

pub(crate) const COLUMN_ID_KEY: &str = "delta.columnMapping.id";
pub(crate) const PHYSICAL_NAME_KEY: &str = "delta.columnMapping.physicalName";
pub(crate) const COMMENT_KEY: &str = "comment";
/// The key in an Arrow field's metadata whose value is its [`FieldOrigin`], as JSON.
const ORIGIN_KEY: &str = "nestwright.delta_origin";

/// How the data files of a table identify its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnMapping {
    /// By their logical names.
    None,
    /// By physical names, which a rename does not change.
    Name,
    /// By Parquet field ids.
    Id,
}

/// A struct field of a table. Steps preserve field metadata, so it identifies the field in the
/// output of a plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FieldOrigin {
    /// The names of the struct fields from the column down to this one.
    pub(crate) path: Vec<String>,
    /// The type's name if it is a leaf, and otherwise `struct`, `array` or `map`.
    pub(crate) type_name: String,
    /// The field's metadata in the table's schema.
    pub(crate) metadata: Map<String, Value>,
}

impl FieldOrigin {
    pub(crate) fn from_field(field: &Field) -> Option<Self> {
        serde_json::from_str(field.metadata().get(ORIGIN_KEY)?).ok()
    }

    fn get_column_id(&self) -> Option<i32> {
        self.metadata.get(COLUMN_ID_KEY)?.as_i64()?.try_into().ok()
    }
}

/// The logical schema of one version of a table.
#[derive(Clone, Debug)]
pub struct TableSchema {
    /// Each struct field has a [`FieldOrigin`].
    schema: SchemaRef,
    pub(crate) column_mapping: ColumnMapping,
    partition_columns: Vec<PartitionColumn>,
}

impl TableSchema {
    /// Parses the schema in `metadata`, for a table with `protocol`.
    pub fn new(metadata: &Metadata, protocol: &Protocol) -> Result<Self> {
        let schema = text::parse_json(&metadata.schema_string).map_err(Error::from_log_error)?;
        let json: Value =
            serde_json::from_str(&metadata.schema_string).map_err(Error::from_log_error)?;
        let mode = metadata.configuration.get("delta.columnMapping.mode");
        let column_mapping = match mode.map(|mode| mode.to_lowercase()).as_deref() {
            _ if !protocol.has_column_mapping() => ColumnMapping::None,
            Some("name") => ColumnMapping::Name,
            Some("id") => ColumnMapping::Id,
            _ => ColumnMapping::None,
        };
        let fields = attach_origins(schema.fields(), &json, &[]);
        let mut schema = Self {
            schema: Arc::new(Schema::new(fields)),
            column_mapping,
            partition_columns: Vec::new(),
        };
        for name in &metadata.partition_columns {
            // A partition column may be listed in another letter case than the schema has.
            let mut fields = schema.schema.fields().iter();
            let Some(field) =
                fields.find(|field| field.name().to_lowercase() == name.to_lowercase())
            else {
                return Err(Error::Log(format!(
                    "the partition column {name} is not in the schema"
                )));
            };
            schema.partition_columns.push(PartitionColumn {
                logical_name: field.name().clone(),
                physical_name: schema.get_physical_name(field),
            });
        }
        Ok(schema)
    }

    /// Returns the logical schema, with the field metadata that
    /// [`Revision::for_plan`](crate::Revision::for_plan) needs.
    pub fn annotated_schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Returns the logical and the physical name of each partition column, outermost first.
    pub fn partition_columns(&self) -> &[PartitionColumn] {
        &self.partition_columns
    }

    fn is_partition_column(&self, name: &str) -> bool {
        self.partition_columns
            .iter()
            .any(|column| column.logical_name == name)
    }

    /// Returns the mapping from a data file to the logical schema. Each partition column is a
    /// parameter with its logical name.
    pub fn build_input_mapping(&self) -> FieldMapping {
        let fields = map_fields(self.schema.fields(), &|field, origin| {
            let mut source = FieldSource::default();
            if origin.path.len() == 1 && self.is_partition_column(field.name()) {
                source.parameter = Some(field.name().clone());
            } else if self.column_mapping == ColumnMapping::Id {
                source.id = origin.get_column_id();
            } else {
                source.names.push(self.get_physical_name(field));
            }
            let mut metadata = get_type_metadata(field);
            if let Some(Value::String(comment)) = origin.metadata.get(COMMENT_KEY) {
                metadata.insert(COMMENT_KEY, comment);
            }
            source.attach_to(field.clone().with_metadata(metadata))
        });
        FieldMapping::new(Arc::new(Schema::new(fields)))
    }

    /// Returns the mapping from the logical schema, without its partition columns, to a new file.
    pub fn build_output_mapping(&self) -> FieldMapping {
        let fields = self.map_data_fields(|logical_name, field| {
            let source = FieldSource {
                names: vec![logical_name.into()],
                ..FieldSource::default()
            };
            source.attach_to(field)
        });
        FieldMapping::new(Arc::new(Schema::new(fields)))
    }

    /// Returns the schema of a new data file.
    pub fn build_file_schema(&self) -> Schema {
        Schema::new(self.map_data_fields(|_, field| field))
    }

    /// Returns the fields of a new data file. `convert` is applied to each struct field at any
    /// depth, with its logical name.
    fn map_data_fields(&self, convert: impl Fn(&str, Field) -> Field) -> Fields {
        let mut columns = self.schema.fields().to_vec();
        columns.retain(|column| !self.is_partition_column(column.name()));
        map_fields(&columns, &|field, origin| {
            let mut metadata = get_type_metadata(field);
            if self.column_mapping != ColumnMapping::None
                && let Some(id) = origin.get_column_id()
            {
                metadata.insert(FIELD_ID_KEY, id.to_string());
            }
            let physical_field = field.clone().with_name(self.get_physical_name(field));
            convert(field.name(), physical_field.with_metadata(metadata))
        })
    }

    fn get_physical_name(&self, field: &Field) -> String {
        if self.column_mapping != ColumnMapping::None
            && let Some(origin) = FieldOrigin::from_field(field)
            && let Some(Value::String(name)) = origin.metadata.get(PHYSICAL_NAME_KEY)
        {
            return name.clone();
        }
        field.name().clone()
    }
}

/// The names of a partition column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionColumn {
    /// The name that users see.
    pub logical_name: String,
    /// The key in [`AddFile::partition_values`](crate::AddFile::partition_values).
    pub physical_name: String,
}

/// Returns the metadata that is part of the type of `field`, which marks a Variant.
fn get_type_metadata(field: &Field) -> FieldMetadata {
    let mut metadata = field.metadata().clone();
    let is_variant = field.extension_type_name() == Some(VARIANT_EXTENSION);
    metadata.retain(|key, _| is_variant && key.starts_with("ARROW:extension:"));
    metadata
}

/// Returns `fields`, those of the struct type `json` at `parent_path`, with their origins.
fn attach_origins(fields: &[FieldRef], json: &Value, parent_path: &[String]) -> Fields {
    let attach_origin = |(index, field): (usize, &Arc<Field>)| {
        let field_json = &json["fields"][index];
        let type_json = &field_json["type"];
        let type_name = type_json.as_str().or(type_json["type"].as_str());
        let origin = FieldOrigin {
            path: [parent_path, &[field.name().clone()]].concat(),
            type_name: type_name.unwrap_or_default().into(),
            metadata: field_json["metadata"]
                .as_object()
                .cloned()
                .unwrap_or_default(),
        };
        let mut field = attach_nested_origins(field, type_json, &origin.path);
        let origin_json = serde_json::json!(origin).to_string();
        field.metadata_mut().insert(ORIGIN_KEY, origin_json);
        field
    };
    fields.iter().enumerate().map(attach_origin).collect()
}

/// Returns `field`, which has the type `json`, with only the origins of its descendants and its
/// type metadata.
fn attach_nested_origins(field: &Field, json: &Value, path: &[String]) -> Field {
    let attach = |child: &Field, key| Arc::new(attach_nested_origins(child, &json[key], path));
    let data_type = match (field.data_type(), Shape::from_field(field)) {
        (DataType::Map(entries, _), _) => {
            let children = Shape::from_field(entries).children();
            let pair = [
                attach(&children[0], "keyType"),
                attach(&children[1], "valueType"),
            ];
            let entries_type = with_children(entries.data_type(), pair);
            let entries = Field::clone(entries).with_data_type(entries_type);
            DataType::Map(entries.into(), false)
        }
        (data_type, Shape::List(element)) => {
            with_children(data_type, [attach(element, "elementType")])
        }
        (_, Shape::Struct(children)) => DataType::Struct(attach_origins(children, json, path)),
        (data_type, Shape::Leaf) => data_type.clone(),
    };
    let field = field.clone().with_data_type(data_type);
    let metadata = get_type_metadata(&field);
    field.with_metadata(metadata)
}

/// Returns `fields` with each field that has an origin, at any depth, replaced by `convert`'s result.
fn map_fields(fields: &[Arc<Field>], convert: &impl Fn(&Field, &FieldOrigin) -> Field) -> Fields {
    let map_field = |field: &Arc<Field>| {
        let mut field = Field::clone(field);
        let children = Shape::from_field(&field).children();
        if !children.is_empty() {
            let children = map_fields(children, convert).to_vec();
            field.set_data_type(with_children(field.data_type(), children));
        }
        match FieldOrigin::from_field(&field) {
            Some(origin) => convert(&field, &origin),
            None => field,
        }
    };
    fields.iter().map(map_field).collect()
}

/// Calls `visit` with the origin of each of `fields` and of their descendants.
pub(crate) fn visit_origins(fields: &[Arc<Field>], visit: &mut impl FnMut(FieldOrigin)) {
    for field in fields {
        if let Some(origin) = FieldOrigin::from_field(field) {
            visit(origin);
        }
        visit_origins(Shape::from_field(field).children(), visit);
    }
}
