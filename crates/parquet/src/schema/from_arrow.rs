//! Builds schema nodes from Arrow fields, for columns that are newly encoded.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Metadata};
use nestwright_exec::retype::retype_field;
use nestwright_schema_ops::annotation::VARIANT_EXTENSION;
use nestwright_schema_ops::plan::{MAX_DEPTH, Shape};

use super::{Annotation, Leaf, NodeKind, SchemaNode, find_node};
use crate::error::{Error, Result};
use crate::thrift::EMPTY_STRUCT;
use crate::types::{Dialect, LeafType, get_stored_type};

/// The encoded `ColumnOrder` `TYPE_ORDER`. New columns always get it, because readers that predate
/// the other orders reject a file that has one.
pub(crate) const TYPE_ORDER: &[u8] = &[0x1c, 0, 0];

/// Returns the node that `field` is stored as in a file of `dialect`. It may contain a struct without
/// fields, which a later stage can still remove.
pub(super) fn build_node(field: &FieldRef, dialect: &Dialect) -> Result<SchemaNode> {
    let stored_field = retype_field(field, &mut get_stored_type);
    let mut node = build_stored_node(&stored_field, dialect, 0)?;
    restore_field(&mut node, field);
    Ok(node)
}

/// Replaces the field of `node`, which has stored types, with the original `field`.
fn restore_field(node: &mut SchemaNode, field: &FieldRef) {
    if node.field == *field {
        return;
    }
    let stored_field = std::mem::replace(&mut node.field, field.clone());
    if let NodeKind::Leaf(leaf) = &mut node.kind {
        leaf.embedded_field = Some(stored_field);
    }
    let child_fields = Shape::from_data_type(field.data_type()).children();
    for (child, child_field) in node.children.iter_mut().zip(child_fields) {
        restore_field(child, child_field);
    }
}

/// Returns the node that each of `fields` is stored as in a file of `dialect`.
pub(crate) fn build_nodes(fields: &[FieldRef], dialect: &Dialect) -> Result<Vec<SchemaNode>> {
    let nodes = fields.iter().map(|field| build_node(field, dialect));
    let nodes = nodes.collect::<Result<Vec<_>>>()?;
    check_no_empty_struct(&nodes)?;
    Ok(nodes)
}

/// Returns the node of `field`, which has only stored types, and has `depth` ancestors.
fn build_stored_node(field: &FieldRef, dialect: &Dialect, depth: usize) -> Result<SchemaNode> {
    let reject = |reason: &str| Err(Error::unsupported_field(field.name(), reason));
    // A map counts twice in `depth`: as itself and as its entries struct.
    if depth > 2 * MAX_DEPTH {
        return reject(&format!("it is nested deeper than {MAX_DEPTH} levels"));
    }
    let data_type = field.data_type();
    let shape = Shape::from_data_type(data_type);
    let (kind, annotation) = match shape {
        Shape::Leaf => {
            let Some(leaf_type) = LeafType::from_field(field, dialect) else {
                return reject(&format!("Parquet has no type for {data_type}"));
            };
            let leaf = Leaf {
                input_index: None,
                result_index: None,
                column_order: Some(TYPE_ORDER.into()),
                embedded_field: None,
                derived_metadata: Metadata::new(),
            };
            (NodeKind::Leaf(leaf), leaf_type.to_annotation())
        }
        Shape::Struct(_) if field.extension_type_name() == Some(VARIANT_EXTENSION) => {
            (NodeKind::STRUCT, Annotation::encode_variant())
        }
        Shape::Struct(_) => (NodeKind::STRUCT, EMPTY_STRUCT.to_vec()),
        Shape::List(_) if matches!(data_type, DataType::Map(..)) => {
            (NodeKind::Map, Annotation::encode_map())
        }
        Shape::List(_) => (NodeKind::new_list(), Annotation::encode_list()),
    };
    let children = shape
        .children()
        .iter()
        .map(|child| build_stored_node(child, dialect, depth + 1))
        .collect::<Result<_>>()?;
    Ok(SchemaNode {
        field: Arc::clone(field),
        is_optional: field.is_nullable(),
        definition_level: 0,
        annotation: annotation.into(),
        kind,
        children,
        legacy_elements: None,
        input_leaves: 0..0,
        exploded_by: Vec::new(),
        call_index: None,
    })
}

/// Returns an error if there is a struct without fields at or under `nodes`.
pub(super) fn check_no_empty_struct(nodes: &[SchemaNode]) -> Result<()> {
    let is_empty_struct = |node: &SchemaNode| {
        matches!(node.kind, NodeKind::Struct { .. }) && node.children.is_empty()
    };
    match find_node(nodes, &is_empty_struct) {
        Some(node) => Err(Error::unsupported_field(
            node.field.name(),
            "Parquet cannot store a struct without fields",
        )),
        None => Ok(()),
    }
}
