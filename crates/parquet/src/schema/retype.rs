//! Changes the Arrow types of the leaves of a schema tree.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, FieldRef, IntervalUnit};
use nestwright_schema_ops::annotation::VARIANT_EXTENSION;
use nestwright_schema_ops::plan::{Shape, with_children};
use nestwright_schema_ops::text::{SPARK_SCHEMA_KEY, parse_json};

use super::{NodeKind, SchemaNode};
use crate::footer::KeyValue;
use crate::types::{LeafType, LogicalType, PhysicalType};

impl SchemaNode {
    /// Returns the Parquet type of this leaf. Its annotation is valid, because it was either
    /// parsed or encoded when the node was built.
    pub(crate) fn get_leaf_type(&self) -> LeafType {
        LeafType::parse(&self.annotation).unwrap_or(LeafType::new(
            PhysicalType::ByteArray,
            LogicalType::Unrecognized,
        ))
    }

    /// Sets the type of the field to `data_type`. The children are not changed.
    pub(crate) fn set_data_type(&mut self, data_type: DataType) {
        if data_type != *self.field.data_type() {
            Arc::make_mut(&mut self.field).set_data_type(data_type);
        }
    }

    /// Returns a copy in which each leaf has its physical type, so that decoding interprets no
    /// value.
    pub(crate) fn to_physical(&self) -> Self {
        self.to_physical_where(|_| true)
    }

    /// Like [`Self::to_physical`], for only the leaves that satisfy `is_selected`.
    pub(crate) fn to_physical_where(&self, is_selected: impl Fn(&Self) -> bool) -> Self {
        let mut node = self.clone();
        node.edit_leaves(&mut |leaf| {
            if is_selected(leaf) {
                leaf.remove_logical_type();
            }
        });
        node
    }

    /// Returns a copy in which each string or binary leaf whose input index satisfies `is_selected`
    /// is decoded as a dictionary.
    pub(crate) fn to_dictionary_where(&self, is_selected: impl Fn(usize) -> bool) -> Self {
        let mut node = self.clone();
        node.edit_leaves(&mut |node| {
            let value_type = match node.field.data_type() {
                DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8,
                DataType::Binary | DataType::LargeBinary | DataType::BinaryView => DataType::Binary,
                _ => return,
            };
            if matches!(&node.kind, NodeKind::Leaf(leaf) if leaf.input_index.is_some_and(&is_selected)) {
                node.set_data_type(DataType::Dictionary(DataType::Int32.into(), value_type.into()));
            }
        });
        node
    }

    /// Sets the annotation and the Arrow type of this leaf to those of its physical transport type.
    fn remove_logical_type(&mut self) {
        let physical_type = self.get_leaf_type().to_transport().physical;
        self.annotation = LeafType::new(physical_type, LogicalType::None)
            .to_annotation()
            .into();
        self.set_data_type(match physical_type {
            PhysicalType::ByteArray => DataType::LargeBinary,
            _ => physical_type.to_arrow(),
        });
    }

    /// Calls `edit_leaf` for each leaf, and updates the types of their ancestors.
    fn edit_leaves(&mut self, edit_leaf: &mut impl FnMut(&mut Self)) {
        if matches!(self.kind, NodeKind::Leaf(_)) {
            return edit_leaf(self);
        }
        for child in &mut self.children {
            child.edit_leaves(edit_leaf);
        }
        self.update_nested_type();
    }

    /// Rebuilds the type of this struct, list or map from the fields of its children.
    fn update_nested_type(&mut self) {
        let child_fields = self.children.iter().map(|child| child.field.clone());
        self.set_data_type(with_children(self.field.data_type(), child_fields));
    }
}

/// Applies the types that only Spark's schema in `key_value_metadata` records to `columns`: the
/// intervals of integer leaves, and the Variants that Spark 4.0 writes without an annotation.
pub(super) fn apply_spark_types(columns: &mut [SchemaNode], key_value_metadata: &[KeyValue]) {
    if let Some(json) = KeyValue::find_text(key_value_metadata, SPARK_SCHEMA_KEY)
        && (json.contains("\"interval ") || json.contains("\"variant\""))
        && let Ok(spark_schema) = parse_json(json)
    {
        apply_types_by_name(columns, spark_schema.fields());
    }
}

/// Calls [`apply_spark_field`] for each of `nodes` that has a field of its name in `spark_fields`.
fn apply_types_by_name(nodes: &mut [SchemaNode], spark_fields: &[FieldRef]) {
    let fields_by_name: HashMap<_, _> = spark_fields
        .iter()
        .map(|field| (field.name(), field))
        .collect();
    for node in nodes {
        if let Some(spark_field) = fields_by_name.get(node.field.name()) {
            apply_spark_field(node, spark_field);
        }
    }
}

/// Applies the intervals and the Variants in `spark_field` to `node` and its descendants.
fn apply_spark_field(node: &mut SchemaNode, spark_field: &Field) {
    let spark_type = spark_field.data_type();
    match (&mut node.kind, node.field.data_type(), spark_type) {
        (NodeKind::Leaf(_), DataType::Int32, DataType::Interval(IntervalUnit::YearMonth))
        | (NodeKind::Leaf(_), DataType::Int64, DataType::Duration(_)) => {
            return node.set_data_type(spark_type.clone());
        }
        (
            NodeKind::Struct {
                has_added_extension_name,
            },
            DataType::Struct(fields),
            _,
        ) if spark_field.extension_type_name() == Some(VARIANT_EXTENSION) => {
            if node.field.extension_type_name().is_none() && fields.find("metadata").is_some() {
                *has_added_extension_name = true;
                let metadata = Arc::make_mut(&mut node.field).metadata_mut();
                metadata.insert(EXTENSION_TYPE_NAME_KEY, VARIANT_EXTENSION);
            }
            return;
        }
        (NodeKind::Struct { .. }, _, DataType::Struct(spark_fields)) => {
            apply_types_by_name(&mut node.children, spark_fields);
        }
        (NodeKind::List { .. }, _, DataType::List(spark_element)) => {
            apply_spark_field(&mut node.children[0], spark_element);
        }
        (NodeKind::Map, _, DataType::Map(spark_entries, _)) => {
            let entries = &mut node.children[0];
            let spark_fields = Shape::from_field(spark_entries).children();
            for (child, spark_field) in entries.children.iter_mut().zip(spark_fields) {
                apply_spark_field(child, spark_field);
            }
            entries.update_nested_type();
        }
        _ => return,
    }
    node.update_nested_type();
}
