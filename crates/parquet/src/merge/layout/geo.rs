//! Combines the GeoParquet `geo` keys of the inputs.

use std::collections::BTreeMap;

use arrow_schema::Metadata;
use nestwright_schema_ops::quote_name;
use serde_json::{Map, Value};

use super::fields::FieldDifference;
use crate::merge::error::Incompatibility;
use crate::schema::{self, SchemaNode};
use crate::types::{LogicalType, PhysicalType};

pub(super) const GEO_KEY: &str = "geo";

/// The properties of a column that determine the meaning of its values, and their names in errors.
const VALUE_PROPERTIES: [(&str, &str); 4] = [
    ("crs", "the CRS"),
    ("encoding", "the geometry encoding"),
    ("edges", "the edges"),
    ("epoch", "the coordinate epoch"),
];

/// The GeoParquet metadata of some inputs.
#[derive(Clone)]
pub(super) struct GeoMetadata {
    /// The document of the first input that has one.
    document: Option<Value>,
    /// The top-level columns that may have geometries in some input.
    columns: BTreeMap<String, GeoColumn>,
}

#[derive(Clone)]
struct GeoColumn {
    /// The first input that has values for the column.
    file_name: String,
    /// `None` if that input does not declare it as a geometry column.
    properties: Option<Map<String, Value>>,
}

impl GeoMetadata {
    /// Removes the GeoParquet key from `metadata` if it is valid, and returns it. The input is
    /// called `file_name` and has `nodes`.
    pub(super) fn new(file_name: &str, metadata: &mut Metadata, nodes: &[SchemaNode]) -> Self {
        let document = metadata
            .get(GEO_KEY)
            .and_then(|text| serde_json::from_str(text).ok());
        let document = document.filter(|document: &Value| document["columns"].is_object());
        if document.is_some() {
            metadata.remove(GEO_KEY);
        }
        let mut columns = BTreeMap::new();
        for node in nodes {
            let name = node.field.name();
            let properties = document
                .as_ref()
                .and_then(|document| document["columns"][name].as_object());
            if properties.is_some() || may_have_geometries(node) {
                let column = GeoColumn {
                    file_name: file_name.to_owned(),
                    properties: properties.cloned(),
                };
                columns.insert(name.clone(), column);
            }
        }
        Self { document, columns }
    }

    /// Extends this metadata to the inputs of `next`.
    pub(super) fn append(&mut self, next: Self) -> Result<(), Incompatibility> {
        self.document = self.document.take().or(next.document);
        for (name, next_column) in next.columns {
            match self.columns.get_mut(&name) {
                Some(column) => column.append(&name, next_column)?,
                None => drop(self.columns.insert(name, next_column)),
            }
        }
        Ok(())
    }

    /// Returns the value of the key, if any input has it.
    pub(super) fn to_json(&self) -> Option<String> {
        let mut document = self.document.clone()?;
        for (name, column) in &self.columns {
            if let Some(properties) = &column.properties {
                document["columns"][name] = properties.clone().into();
            }
        }
        Some(document.to_string())
    }
}

/// Returns whether `node` is a binary column with values from its input. A column that unification
/// adds has only nulls, which fit any CRS.
fn may_have_geometries(node: &SchemaNode) -> bool {
    let mut has_values = false;
    schema::for_each_leaf(std::slice::from_ref(node), |_, leaf| {
        has_values |= leaf.input_index.is_some();
    });
    has_values && node.children.is_empty() && {
        let leaf_type = node.get_leaf_type();
        leaf_type.physical == PhysicalType::ByteArray && leaf_type.logical == LogicalType::None
    }
}

impl GeoColumn {
    /// Extends the properties of the column `name` to the inputs of `next`.
    fn append(&mut self, name: &str, next: Self) -> Result<(), Incompatibility> {
        for (key, property) in VALUE_PROPERTIES {
            let (value, next_value) = (self.describe_property(key), next.describe_property(key));
            if value != next_value {
                let format = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
                let difference = FieldDifference::new(
                    quote_name(name).to_string(),
                    property,
                    &format(&value),
                    &format(&next_value),
                );
                return Err(difference.with_files(&self.file_name, &next.file_name));
            }
        }
        let (Some(properties), Some(next_properties)) = (&mut self.properties, next.properties)
        else {
            return Ok(());
        };
        properties.retain(|key, value| {
            let next_value = next_properties.get(key).unwrap_or(&Value::Null);
            let merged_value = match key.as_str() {
                "bbox" => merge_boxes(value, next_value),
                "geometry_types" => Some(merge_geometry_types(value, next_value)),
                _ => {
                    let is_checked = VALUE_PROPERTIES.iter().any(|(name, _)| name == key);
                    return is_checked || value == next_value;
                }
            };
            merged_value
                .map(|merged_value| *value = merged_value)
                .is_some()
        });
        Ok(())
    }

    /// Returns the property `key` in a form that is equal for equivalent values.
    fn describe_property(&self, key: &str) -> Value {
        let Some(properties) = &self.properties else {
            return "none".into();
        };
        match (key, properties.get(key)) {
            ("crs", None) => "OGC:CRS84".into(),
            // Versions of PROJ describe one registered CRS in different words.
            ("crs", Some(crs)) if let Some(authority) = crs["id"]["authority"].as_str() => {
                let code = crs["id"]["code"].to_string();
                format!("{authority}:{}", code.trim_matches('"')).into()
            }
            ("edges", None) => "planar".into(),
            (_, value) => value.cloned().unwrap_or_default(),
        }
    }
}

/// Returns the bounding box that contains `left` and `right`, or `None` if they differ in their
/// dimensions or one is missing or crosses the antimeridian.
fn merge_boxes(left: &Value, right: &Value) -> Option<Value> {
    let parse_box = |value: &Value| {
        let bounds = value.as_array()?.iter().map(Value::as_f64);
        let bounds: Vec<_> = bounds.collect::<Option<_>>()?;
        (bounds.first()? <= bounds.get(bounds.len() / 2)?).then_some(bounds)
    };
    let (left, right) = (parse_box(left)?, parse_box(right)?);
    let merge_bound = |index: usize| {
        let select_bound = if index < left.len() / 2 {
            f64::min
        } else {
            f64::max
        };
        select_bound(left[index], right[index])
    };
    (left.len() == right.len()).then(|| (0..left.len()).map(merge_bound).collect())
}

/// Returns the union of two lists of geometry types. An empty list means that any type can occur.
fn merge_geometry_types(left: &Value, right: &Value) -> Value {
    match (left.as_array(), right.as_array()) {
        (Some(left), Some(right)) if !left.is_empty() && !right.is_empty() => {
            let added_types = right.iter().filter(|name| !left.contains(name));
            left.iter().chain(added_types).cloned().collect()
        }
        _ => Value::Array(Vec::new()),
    }
}
