//! Builds the leaf nodes of a schema that is being read.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Metadata};
use bytes::Bytes;

use super::element::SchemaElement;
use super::field::build_field;
use super::{Leaf, NodeKind, SchemaNode};
use crate::error::{DecodeResult, Limit};
use crate::footer::KeyValue;
use crate::types::{Dialect, Int96Unit, LeafType};

/// Everything that differs between leaves and determines their [`ArrowLeafType`].
#[derive(PartialEq, Eq, Hash)]
struct LeafTypeKey<'a> {
    annotation: Bytes,
    embedded_type: Option<&'a DataType>,
    int96_unit: Int96Unit,
}

#[derive(Clone)]
struct ArrowLeafType {
    /// The annotation, in a buffer that all leaves of this type share.
    annotation: Bytes,
    data_type: DataType,
    /// The field metadata that the annotation implies.
    derived_metadata: Metadata,
}

/// Builds the leaves of one schema, in column order.
pub(super) struct LeafBuilder<'a> {
    column_orders: Option<&'a [Bytes]>,
    key_value_metadata: &'a [KeyValue],
    microsecond_leaves: &'a BTreeSet<usize>,
    dialect: Dialect,
    leaf_count: usize,
    /// A cache, because a wide schema has few distinct leaf types.
    arrow_types: HashMap<LeafTypeKey<'a>, ArrowLeafType>,
}

impl<'a> LeafBuilder<'a> {
    /// Returns a builder for a footer with `column_orders` and `key_value_metadata`.
    /// `microsecond_leaves` has the indices of the INT96 leaves to read as microseconds.
    pub(super) fn new(
        column_orders: Option<&'a [Bytes]>,
        key_value_metadata: &'a [KeyValue],
        microsecond_leaves: &'a BTreeSet<usize>,
    ) -> Self {
        Self {
            column_orders,
            key_value_metadata,
            microsecond_leaves,
            dialect: Dialect::from_key_value_metadata(key_value_metadata),
            leaf_count: 0,
            arrow_types: HashMap::new(),
        }
    }

    /// Returns the number of leaves built so far.
    pub(super) fn leaf_count(&self) -> usize {
        self.leaf_count
    }

    /// Returns the node of the next leaf, which has `element` and `annotation`, and is not null
    /// from `definition_level`. `embedded_field` is its field in the embedded schema, if any.
    pub(super) fn build_next_leaf(
        &mut self,
        element: &SchemaElement,
        annotation: Vec<u8>,
        embedded_field: Option<&'a FieldRef>,
        definition_level: u8,
    ) -> DecodeResult<SchemaNode> {
        let leaf_index = self.leaf_count;
        self.leaf_count += 1;
        Limit::LeafCount.check_value(self.leaf_count as u64)?;

        let embedded_field = embedded_field.filter(|field| !field.data_type().is_nested());
        let key = LeafTypeKey {
            annotation: annotation.into(),
            embedded_type: embedded_field.map(|field| field.data_type()),
            int96_unit: if self.microsecond_leaves.contains(&leaf_index) {
                Int96Unit::Microsecond
            } else {
                Int96Unit::Nanosecond
            },
        };
        let ArrowLeafType {
            annotation,
            data_type,
            mut derived_metadata,
        } = self.get_arrow_type(key)?;

        let retyped_embedded_field = embedded_field.filter(|field| *field.data_type() != data_type);
        let mut field = build_field(element, data_type, embedded_field);
        let is_embedded_key = |key: &String| field.metadata().contains_key(key);
        if derived_metadata.keys().any(is_embedded_key) {
            derived_metadata = Metadata::new();
        } else if !derived_metadata.is_empty() {
            field.metadata_mut().extend(derived_metadata.clone());
        }
        let column_order = self.column_orders.and_then(|orders| orders.get(leaf_index));
        Ok(SchemaNode {
            is_optional: field.is_nullable(),
            field: Arc::new(field),
            definition_level,
            annotation,
            kind: NodeKind::Leaf(Leaf {
                input_index: Some(leaf_index),
                result_index: None,
                column_order: column_order.cloned(),
                embedded_field: retyped_embedded_field.cloned(),
                derived_metadata,
            }),
            children: Vec::new(),
            legacy_elements: None,
            input_leaves: leaf_index as u32..leaf_index as u32 + 1,
            exploded_by: Vec::new(),
            call_index: None,
        })
    }

    /// Returns the Arrow type for `key`, from the cache if it is there.
    fn get_arrow_type(&mut self, key: LeafTypeKey<'a>) -> DecodeResult<ArrowLeafType> {
        if let Some(arrow_type) = self.arrow_types.get(&key) {
            return Ok(arrow_type.clone());
        }
        let leaf_type = LeafType::parse(&key.annotation)?;
        leaf_type.logical.check_decimal_parameters()?;
        let arrow_type = ArrowLeafType {
            annotation: key.annotation.clone(),
            data_type: leaf_type.to_arrow(key.embedded_type, &self.dialect, key.int96_unit),
            derived_metadata: leaf_type.to_field_metadata(self.key_value_metadata),
        };
        self.arrow_types.insert(key, arrow_type.clone());
        Ok(arrow_type)
    }
}
