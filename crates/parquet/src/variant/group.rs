//! The groups of a shredded Variant in a schema tree.

use std::collections::HashSet;

use nestwright_json::variant::{TYPED_VALUE_NAME, VALUE_NAME};
use nestwright_schema_ops::plan::{FieldIndex, SchemaIndex};

use crate::schema::{self, NodeKind, SchemaNode};
use crate::types::PhysicalType;

/// A Variant, one of its shredded fields, or the element of a shredded array.
pub(super) struct ValueGroup<'a> {
    pub node: &'a SchemaNode,
    /// The leaf with the values that are not shredded.
    pub value: Option<&'a SchemaNode>,
    /// The shredded values, and their position in `node`.
    pub typed_value: Option<(usize, &'a SchemaNode)>,
    /// The fields of a shredded object, or the element of a shredded array.
    pub children: Vec<Self>,
}

impl<'a> ValueGroup<'a> {
    /// Returns the group of the Variant `index` of `inputs`, whose schema tree is `columns`.
    /// Returns `None` unless it is shredded, is well formed, and has unchanged input leaves.
    pub(super) fn find_shredded(
        columns: &'a [SchemaNode],
        inputs: &SchemaIndex,
        index: FieldIndex,
    ) -> Option<Self> {
        let positions = inputs.list_positions(index);
        let (&column_index, positions) = positions.split_first()?;
        let node = (positions.iter()).try_fold(columns.get(column_index)?, |node, &position| {
            node.children.get(position)
        })?;
        let mut has_input_leaves = true;
        schema::for_each_leaf(&node.children, |_, leaf| {
            has_input_leaves &= leaf.input_index.is_some();
        });
        Self::new(node).filter(|group| has_input_leaves && group.typed_value.is_some())
    }

    fn new(node: &'a SchemaNode) -> Option<Self> {
        let find_child = |name| {
            let mut children = node.children.iter().enumerate();
            children.find(|(_, child)| child.field.name() == name)
        };
        let value = find_child(VALUE_NAME).map(|(_, value)| value);
        let typed_value = find_child(TYPED_VALUE_NAME);
        let children = match typed_value {
            Some((_, typed_value)) => &typed_value.children[..],
            None => &[],
        };
        let keys: HashSet<_> = children.iter().map(|child| child.field.name()).collect();
        let is_binary = |value: &SchemaNode| {
            matches!(value.kind, NodeKind::Leaf(_))
                && value.get_leaf_type().physical == PhysicalType::ByteArray
        };
        let is_well_formed = matches!(node.kind, NodeKind::Struct { .. })
            && value.map_or(typed_value.is_some(), is_binary)
            && typed_value.is_none_or(|(_, node)| !matches!(node.kind, NodeKind::Map))
            && keys.len() == children.len();
        Some(Self {
            node: is_well_formed.then_some(node)?,
            value,
            typed_value,
            children: children.iter().map(Self::new).collect::<Option<_>>()?,
        })
    }
}
