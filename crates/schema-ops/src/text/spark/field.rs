//! The tree of a Spark schema.

use arrow_schema::{DataType, Field};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::annotation::{SpatialType, VARIANT_EXTENSION};
use crate::text::keys::{COMMENT_KEY, FIELD_ID_KEY, SPARK_FIELD_ID_KEY};
use crate::types::Shape;

/// A struct field, a list's element, a map's entries, key or value, or an entire schema.
#[derive(Clone, Debug)]
pub(crate) struct SparkField {
    pub(crate) name: String,
    pub(crate) nullable: bool,
    pub(crate) metadata: Map<String, Value>,
    pub(crate) kind: SparkTypeKind,
    /// As in Arrow, a map has one child: the struct of its key and value.
    pub(crate) children: Vec<SparkField>,
}

/// The type of a [`SparkField`], without its children.
#[derive(Clone, Debug)]
pub(crate) enum SparkTypeKind {
    Struct,
    Array,
    Map,
    /// A leaf with its type name in Spark's JSON.
    Named {
        name: String,
        /// The collation of a string, with its provider: `spark.UTF8_LCASE`.
        collation: Option<String>,
    },
    /// A user-defined type, with its class name and its JSON. The only child is its storage type.
    Udt {
        class: String,
        json: Box<RawValue>,
    },
    /// A leaf of which only the Arrow type is known.
    Arrow(DataType),
}

impl SparkField {
    /// Creates a nullable field without a name or metadata.
    pub(crate) fn new_unnamed(kind: SparkTypeKind, children: Vec<Self>) -> Self {
        Self {
            name: String::new(),
            nullable: true,
            metadata: Map::new(),
            kind,
            children,
        }
    }

    /// Returns this type with the name, nullability and field id of `field`, and with its comment
    /// if it has one.
    pub(crate) fn with_field_attributes(mut self, field: &Field) -> Self {
        if let Some(comment) = field.metadata().get(COMMENT_KEY) {
            self.metadata
                .insert(COMMENT_KEY.into(), comment.as_str().into());
        }
        let field_id = field.metadata().get(FIELD_ID_KEY);
        match field_id.and_then(|text| text.parse::<i32>().ok()) {
            Some(id) => self.metadata.insert(SPARK_FIELD_ID_KEY.into(), id.into()),
            None => self.metadata.shift_remove(SPARK_FIELD_ID_KEY),
        };
        Self {
            name: field.name().clone(),
            nullable: field.is_nullable(),
            ..self
        }
    }

    /// Returns the children as Spark's syntax has them: those of a map are its key and value.
    pub(in crate::text) fn logical_children(&self) -> &[Self] {
        match (&self.kind, &self.children[..]) {
            (SparkTypeKind::Map, [entries]) => &entries.children,
            (_, children) => children,
        }
    }
}

impl SparkTypeKind {
    /// Returns the leaf with the Spark type name `name` and no collation.
    pub(crate) fn from_name(name: String) -> Self {
        Self::Named {
            name,
            collation: None,
        }
    }

    /// Returns the kind that the Arrow type and the extension type of `field` imply.
    pub(crate) fn from_field(field: &Field) -> Self {
        if field.extension_type_name() == Some(VARIANT_EXTENSION) {
            return Self::from_name("variant".into());
        }
        if let Some(spatial_type) = SpatialType::from_field(field)
            && let Some(name) = spatial_type.to_spark_name()
        {
            return Self::from_name(name);
        }
        match (field.data_type(), Shape::from_data_type(field.data_type())) {
            (DataType::Map(..), _) => Self::Map,
            (_, Shape::List(_)) => Self::Array,
            (_, Shape::Struct(_)) => Self::Struct,
            (leaf_type, Shape::Leaf) => Self::Arrow(leaf_type.clone()),
        }
    }

    /// Returns the path segments of the logical children in a field's collation metadata. These
    /// paths enter lists and maps, but not structs.
    pub(super) fn collation_segments(&self) -> &'static [&'static str] {
        match self {
            Self::Array => &["element"],
            Self::Map => &["key", "value"],
            _ => &[],
        }
    }
}
