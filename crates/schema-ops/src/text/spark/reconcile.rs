//! Combines an Arrow schema with the Spark schema that its metadata declares, which may be stale.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, IntervalUnit, Schema};

use super::field::{SparkField, SparkTypeKind};
use crate::text::ddl::parse_type;
use crate::text::keys::SPARK_SCHEMA_KEY;
use crate::text::type_names::get_spark_name;
use crate::types::Shape;

impl SparkField {
    /// Describes exactly the fields of `schema`, using the Spark schema in its metadata wherever
    /// that matches.
    pub(crate) fn from_schema(schema: &Schema) -> Self {
        let json_text = schema.metadata().get(SPARK_SCHEMA_KEY);
        let declared = json_text.and_then(|json_text| Self::from_json(json_text).ok());
        Self::from_declared_schema(schema, declared)
    }

    /// Describes exactly the fields of `schema`, using `declared` wherever that matches.
    pub(crate) fn from_declared_schema(schema: &Schema, declared: Option<Self>) -> Self {
        let row = Field::new_struct("", schema.fields().clone(), false);
        Self::from_declared_field(&row, declared)
    }

    /// Describes `field`, using `declared` wherever that matches.
    pub(in crate::text) fn from_declared_field(field: &Field, declared: Option<Self>) -> Self {
        let mut description = declared
            .unwrap_or_else(|| Self::new_unnamed(SparkTypeKind::Arrow(DataType::Null), Vec::new()));
        if !description.is_matching_leaf(field) {
            let declared_children = std::mem::take(&mut description.children);
            description.kind = SparkTypeKind::from_field(field);
            if !matches!(description.kind, SparkTypeKind::Named { .. }) {
                description.children = describe_children(field.data_type(), declared_children);
            }
        }
        description.with_field_attributes(field)
    }

    /// Returns whether this is a leaf for Spark, and `field` can store its values.
    fn is_matching_leaf(&self, field: &Field) -> bool {
        match (&self.kind, field.data_type()) {
            (SparkTypeKind::Named { name, .. }, DataType::Struct(children)) => {
                name == "variant" && children.find("metadata").is_some()
            }
            (SparkTypeKind::Named { name, .. }, data_type) => {
                name != "variant" && can_be_read_as(name, data_type)
            }
            (SparkTypeKind::Udt { .. }, _) => self
                .children
                .iter()
                .all(|storage_type| storage_type.matches_entirely(field)),
            _ => false,
        }
    }

    /// Returns whether this describes `field` and all of its descendants.
    fn matches_entirely(&self, field: &Field) -> bool {
        match (&self.kind, SparkTypeKind::from_field(field)) {
            (SparkTypeKind::Struct, SparkTypeKind::Struct)
            | (SparkTypeKind::Array, SparkTypeKind::Array)
            | (SparkTypeKind::Map, SparkTypeKind::Map) => {
                let child_fields = Shape::from_data_type(field.data_type()).children();
                let mut pairs = self.children.iter().zip(child_fields);
                self.children.len() == child_fields.len()
                    && pairs.all(|(declared, child)| {
                        (declared.name.is_empty() || declared.name == *child.name())
                            && declared.matches_entirely(child)
                    })
            }
            _ => self.is_matching_leaf(field),
        }
    }
}

/// Describes the children of `data_type`, using `declared_children` wherever they match.
fn describe_children(
    data_type: &DataType,
    mut declared_children: Vec<SparkField>,
) -> Vec<SparkField> {
    match Shape::from_data_type(data_type) {
        Shape::Leaf => Vec::new(),
        Shape::List(item) => {
            let mut declared_item = declared_children
                .pop()
                .filter(|declared| declared.name.is_empty());
            // Spark does not name the key and the value, so they are matched by position.
            if let (DataType::Map(..), Some(entries)) = (data_type, &mut declared_item) {
                let child_fields = Shape::from_field(item).children();
                for (declared, child) in entries.children.iter_mut().zip(child_fields) {
                    declared.name.clone_from(child.name());
                }
            }
            vec![SparkField::from_declared_field(item, declared_item)]
        }
        Shape::Struct(fields) => {
            // Of several declarations with one name, the first is used.
            let mut declared_by_name: HashMap<_, _> = declared_children
                .into_iter()
                .rev()
                .map(|declared| (declared.name.clone(), declared))
                .collect();
            let mut children = Vec::with_capacity(fields.len());
            for field in fields {
                let declared = declared_by_name.remove(field.name());
                children.push(SparkField::from_declared_field(field, declared));
            }
            children
        }
    }
}

/// Returns whether a column of the Spark type `spark_name` can be read as `data_type`.
fn can_be_read_as(spark_name: &str, data_type: &DataType) -> bool {
    use DataType::*;
    match (parse_type(spark_name), data_type) {
        (_, Dictionary(_, value_type)) => can_be_read_as(spark_name, value_type),
        // A geometry, or a type of a later Spark version, can be stored in any leaf.
        (Err(_), _) => !data_type.is_nested(),
        // INT96 is read without a time zone.
        (Ok(Timestamp(_, spark_zone)), Timestamp(_, zone)) => {
            spark_zone.is_some() || zone.is_none()
        }
        // Parquet stores Spark's intervals as integers.
        (Ok(Duration(_)), Int64) | (Ok(Interval(IntervalUnit::YearMonth)), Int32) => true,
        (Ok(Time64(_)), Time64(_)) | (Ok(Binary), FixedSizeBinary(_)) => true,
        (Ok(spark_type), _) => {
            let canonical_name = get_spark_name(&spark_type);
            canonical_name.is_some() && canonical_name == get_spark_name(data_type)
        }
    }
}
