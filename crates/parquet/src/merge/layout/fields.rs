//! Compares the schema trees of two inputs.

use std::sync::Arc;

use arrow_schema::DataType;
use nestwright_schema_ops::annotation::SpatialType;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::merge::error::Incompatibility;
use crate::schema::{self, NodeKind, SchemaNode};
use crate::types::{LeafType, LogicalType};

/// A field that two inputs store in ways that cannot be combined.
pub(crate) struct FieldDifference {
    pub field: String,
    pub reason: String,
}

impl FieldDifference {
    /// Describes `field`, whose `property` is `first` in one input and `second` in another.
    pub(super) fn new(field: String, property: &str, first: &str, second: &str) -> Self {
        let reason =
            format!("has {property} {first} in the first file, but {second} in the second");
        Self { field, reason }
    }

    pub(crate) fn with_files(self, first_file: &str, second_file: &str) -> Incompatibility {
        Incompatibility {
            first_file: first_file.to_owned(),
            second_file: second_file.to_owned(),
            field: self.field,
            reason: self.reason,
        }
    }
}

/// Checks that the columns `first` and `second` have the same fields, apart from their layouts.
pub(crate) fn check_same_fields(
    first: &[SchemaNode],
    second: &[SchemaNode],
) -> Result<(), FieldDifference> {
    check_siblings(first, second, &mut Vec::new())
}

/// Like [`check_same_fields`], for nodes whose ancestors in the first input are `path`.
fn check_siblings<'a>(
    first: &'a [SchemaNode],
    second: &'a [SchemaNode],
    path: &mut Vec<&'a SchemaNode>,
) -> Result<(), FieldDifference> {
    let has_names = !path
        .iter()
        .rev()
        .enumerate()
        .take(2)
        .any(|(distance, node)| {
            matches!(
                (distance, &node.kind),
                (0, NodeKind::List { .. }) | (_, NodeKind::Map)
            )
        });
    for index in 0..first.len().max(second.len()) {
        let (first_node, second_node) = (first.get(index), second.get(index));
        path.extend(first_node.or(second_node));
        let difference = match first_node.zip(second_node) {
            Some((first, second)) if !has_names || first.field.name() == second.field.name() => {
                find_node_difference(first, second)
            }
            _ => {
                let find_position = |nodes: &[SchemaNode]| {
                    let name = path[path.len() - 1].field.name();
                    let position = nodes.iter().position(|node| node.field.name() == name);
                    position.map_or("none".to_owned(), |position| position.to_string())
                };
                Some(("the position", find_position(first), find_position(second)))
            }
        };
        if let Some((property, first, second)) = difference {
            let field = schema::format_path(path);
            return Err(FieldDifference::new(field, property, &first, &second));
        }
        check_siblings(&first[index].children, &second[index].children, path)?;
        path.pop();
    }
    Ok(())
}

/// Returns the first property in which two nodes themselves differ, with its value in each.
fn find_node_difference(
    first: &SchemaNode,
    second: &SchemaNode,
) -> Option<(&'static str, String, String)> {
    let describe_both = |property, describe: fn(&SchemaNode) -> String| {
        Some((property, describe(first), describe(second)))
    };
    let has_same_type = match (&first.kind, &second.kind) {
        (NodeKind::Leaf(_), NodeKind::Leaf(_)) => {
            remove_layout(first.field.data_type()) == remove_layout(second.field.data_type())
        }
        (first, second) => std::mem::discriminant(first) == std::mem::discriminant(second),
    };
    if !has_same_type {
        return describe_both("the type", |node| node.field.data_type().to_string());
    }
    if first.field.is_nullable() != second.field.is_nullable() {
        return describe_both("the repetition", |node| {
            let repetition = if node.field.is_nullable() {
                "optional"
            } else {
                "required"
            };
            repetition.to_owned()
        });
    }
    if first.field.metadata() != second.field.metadata()
        && SpatialType::from_field(&first.field) != SpatialType::from_field(&second.field)
    {
        return describe_both("the CRS", |node| {
            match SpatialType::from_field(&node.field) {
                Some(SpatialType { crs, edges: None }) => crs,
                Some(SpatialType {
                    crs,
                    edges: Some(edges),
                }) => format!("{crs} with {edges} edges"),
                None => "none".to_owned(),
            }
        });
    }
    let is_uninterpreted = |node: &SchemaNode| match node.kind {
        NodeKind::Leaf(_) => node.get_leaf_type().logical == LogicalType::Unrecognized,
        NodeKind::Struct {
            has_added_extension_name,
        } => has_added_extension_name,
        _ => false,
    };
    if first.annotation != second.annotation
        && (is_uninterpreted(first) || is_uninterpreted(second))
        && (first.children.is_empty()
            || first.field.extension_type_name() != second.field.extension_type_name())
    {
        return describe_both("the annotation", |node| {
            format!("\"{}\"", node.annotation.escape_ascii())
        });
    }
    None
}

/// Returns the type of the values of a leaf of `data_type`, regardless of their layout in memory.
fn remove_layout(data_type: &DataType) -> DataType {
    match *data_type {
        DataType::Dictionary(_, ref value_type) => remove_layout(value_type),
        DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8,
        DataType::LargeBinary | DataType::BinaryView => DataType::Binary,
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale) => DataType::Decimal256(precision, scale),
        _ => data_type.clone(),
    }
}

/// Changes `nodes` to the standard layout where it differs from that of `other_nodes`, which have
/// the same fields. Calls `visit_leaves` with each pair of leaves. Returns whether anything differs.
pub(super) fn unify_nodes(
    nodes: &mut [SchemaNode],
    other_nodes: &[SchemaNode],
    visit_leaves: &mut impl FnMut(&SchemaNode, &SchemaNode),
) -> bool {
    let mut has_difference = false;
    for (node, other) in nodes.iter_mut().zip(other_nodes) {
        if node.children.is_empty() {
            visit_leaves(node, other);
        }
        let mut differs = unify_nodes(&mut node.children, &other.children, visit_leaves)
            || node.legacy_elements != other.legacy_elements;
        if node.is_optional != other.is_optional {
            node.is_optional = node.field.is_nullable();
            differs = true;
        }
        // An id that means another field in some input would mislead readers that select by id.
        let field_id = node.field.metadata().get(PARQUET_FIELD_ID_META_KEY);
        let other_id = other.field.metadata().get(PARQUET_FIELD_ID_META_KEY);
        if field_id.is_some() && field_id != other_id {
            Arc::make_mut(&mut node.field)
                .metadata_mut()
                .remove(PARQUET_FIELD_ID_META_KEY);
            differs = true;
        }
        // The lists of other inputs may have other lengths.
        if let DataType::FixedSizeList(element, length) = node.field.data_type()
            && !matches!(other.field.data_type(), DataType::FixedSizeList(_, other) if other == length)
        {
            node.set_data_type(DataType::List(element.clone()));
        }
        if differs {
            node.legacy_elements = None;
        }
        has_difference |= differs;
    }
    has_difference
}

/// Returns whether leaves of the same Arrow type store the same bytes in `first` and in `second`.
pub(super) fn has_same_values(first: &LeafType, second: &LeafType) -> bool {
    use LogicalType::*;

    let is_uninterpreted = |logical: &LogicalType| {
        matches!(
            logical,
            None | String
                | Enum
                | Json
                | Bson
                | Uuid
                | Spatial(_)
                | Integer {
                    is_signed: true,
                    ..
                }
        )
    };
    first.physical == second.physical
        && (first.logical == second.logical
            || (is_uninterpreted(&first.logical) && is_uninterpreted(&second.logical)))
}

/// The properties of a leaf that determine the bytes of its pages.
pub(crate) struct StoredType {
    pub leaf_type: LeafType,
    /// One bit for each node on the path to the leaf that is optional but not nullable.
    optional_keys: u128,
}

impl StoredType {
    /// Describes the leaf at the end of the node path `path`.
    pub(crate) fn new(path: &[&SchemaNode]) -> Self {
        let add_node = |bits: u128, node: &&SchemaNode| {
            bits.rotate_left(1) | u128::from(node.is_optional != node.field.is_nullable())
        };
        Self {
            leaf_type: path[path.len() - 1].get_leaf_type(),
            optional_keys: path.iter().fold(0, add_node),
        }
    }

    /// Returns whether the pages of this leaf are also valid pages of `other`, which is the same
    /// field in another file.
    pub(crate) fn is_compatible_with(&self, other: &Self) -> bool {
        self.optional_keys == other.optional_keys
            && has_same_values(&self.leaf_type, &other.leaf_type)
    }
}
