//! Formats a [`SparkField`] as Spark's JSON.

use std::borrow::Cow;

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::{Map, Value};

use super::field::{SparkField, SparkTypeKind};
use crate::text::keys::COLLATIONS_KEY;
use crate::text::type_names::get_leaf_name;

impl SparkField {
    /// Returns the JSON of this field's type.
    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string(&SerializedType { field: self }).expect("all keys are strings")
    }

    /// Adds the collation of each string in this field, which is at `path`, to `collations`.
    fn collect_collations(&self, path: &str, collations: &mut Map<String, Value>) {
        if let SparkTypeKind::Named { collation, .. } = &self.kind
            && let Some(collation) = collation
        {
            collations.insert(path.to_owned(), collation.as_str().into());
        }
        let segments = self.kind.collation_segments();
        for (child, segment) in self.logical_children().iter().zip(segments) {
            child.collect_collations(&format!("{path}.{segment}"), collations);
        }
    }
}

/// Serializes the type of `field`.
struct SerializedType<'a> {
    field: &'a SparkField,
}

/// Serializes a struct field.
#[derive(Serialize)]
struct SerializedField<'a> {
    name: &'a str,
    r#type: SerializedType<'a>,
    nullable: bool,
    metadata: Cow<'a, Map<String, Value>>,
}

impl<'a> SerializedField<'a> {
    fn new(field: &'a SparkField) -> Self {
        let mut metadata = Cow::Borrowed(&field.metadata);
        let mut collations = Map::new();
        field.collect_collations(&field.name, &mut collations);
        if !collations.is_empty() {
            metadata
                .to_mut()
                .insert(COLLATIONS_KEY.into(), collations.into());
        }
        Self {
            name: &field.name,
            r#type: SerializedType { field },
            nullable: field.nullable,
            metadata,
        }
    }
}

impl Serialize for SerializedType<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = match &self.field.kind {
            SparkTypeKind::Named { name, .. } => return name.serialize(serializer),
            SparkTypeKind::Arrow(data_type) => {
                return get_leaf_name(data_type).serialize(serializer);
            }
            SparkTypeKind::Udt { json, .. } => return json.serialize(serializer),
            SparkTypeKind::Struct | SparkTypeKind::Array | SparkTypeKind::Map => {
                serializer.serialize_map(None)?
            }
        };
        match (&self.field.kind, self.field.logical_children()) {
            (SparkTypeKind::Array, [element]) => {
                map.serialize_entry("type", "array")?;
                map.serialize_entry("elementType", &Self { field: element })?;
                map.serialize_entry("containsNull", &element.nullable)?;
            }
            (SparkTypeKind::Map, [key, value]) => {
                map.serialize_entry("type", "map")?;
                map.serialize_entry("keyType", &Self { field: key })?;
                map.serialize_entry("valueType", &Self { field: value })?;
                map.serialize_entry("valueContainsNull", &value.nullable)?;
            }
            (_, children) => {
                let fields: Vec<_> = children.iter().map(SerializedField::new).collect();
                map.serialize_entry("type", "struct")?;
                map.serialize_entry("fields", &fields)?;
            }
        }
        map.end()
    }
}
