//! Reconciles the output of a plan with that of a derived plan, which copies some of the leaves
//! that the former computes. Both schema trees have the same shape.

use std::collections::BTreeSet;

use crate::schema::{self, NodeKind, ReshapedSchema, SchemaNode};

/// Makes `reshaped` copy the leaves that `derived_nodes` copy, so that its calls compute only the
/// others. Returns `false` if the result is unusable, because a call would no longer run and
/// reject values, or because the plan has an explode.
pub(super) fn add_copied_leaves(
    reshaped: &mut ReshapedSchema,
    derived_nodes: &[SchemaNode],
) -> bool {
    let list_calls = |nodes: &[SchemaNode]| {
        let indices = schema::map_leaves(nodes, |path, _| path[path.len() - 1].call_index);
        BTreeSet::from_iter(indices.into_iter().flatten())
    };
    let calls = list_calls(&reshaped.columns);
    reshaped.explodes.is_empty()
        && replace_copied_leaves(&mut reshaped.columns, derived_nodes)
        && list_calls(&reshaped.columns) == calls
}

/// Replaces each leaf that only `derived_nodes` copy, and gives its ancestors their definition
/// levels in the input file. Returns whether there was one.
fn replace_copied_leaves(nodes: &mut [SchemaNode], derived_nodes: &[SchemaNode]) -> bool {
    let mut has_replaced = false;
    for (node, derived_node) in nodes.iter_mut().zip(derived_nodes) {
        if is_newly_copied(node, derived_node) {
            *node = derived_node.clone();
            has_replaced = true;
        } else if replace_copied_leaves(&mut node.children, &derived_node.children) {
            node.definition_level = derived_node.definition_level;
            has_replaced = true;
        }
    }
    has_replaced
}

fn is_newly_copied(node: &SchemaNode, derived_node: &SchemaNode) -> bool {
    matches!(
        (&node.kind, &derived_node.kind),
        (NodeKind::Leaf(leaf), NodeKind::Leaf(derived_leaf))
            if leaf.input_index.is_none() && derived_leaf.input_index.is_some()
    )
}

/// Gives each computed leaf under `nodes` the annotation and the column order that it has under
/// `derived_nodes`, if it is copied there. Returns `false`, and changes nothing, unless the two then
/// [`have_same_storage`].
pub(super) fn adopt_copied_types(nodes: &mut [SchemaNode], derived_nodes: &[SchemaNode]) -> bool {
    let mut adopted_nodes = nodes.to_vec();
    set_copied_types(&mut adopted_nodes, derived_nodes);
    let is_valid = have_same_storage(&adopted_nodes, derived_nodes);
    if is_valid {
        nodes.swap_with_slice(&mut adopted_nodes);
    }
    is_valid
}

fn set_copied_types(nodes: &mut [SchemaNode], derived_nodes: &[SchemaNode]) {
    for (node, derived_node) in nodes.iter_mut().zip(derived_nodes) {
        if is_newly_copied(node, derived_node)
            && let (NodeKind::Leaf(leaf), NodeKind::Leaf(derived_leaf)) =
                (&mut node.kind, &derived_node.kind)
        {
            leaf.column_order = derived_leaf.column_order.clone();
            node.annotation = derived_node.annotation.clone();
        }
        set_copied_types(&mut node.children, &derived_node.children);
    }
}

/// Returns whether the chunks for `derived_nodes` are valid in a file with the schema `nodes`.
pub(super) fn have_same_storage(nodes: &[SchemaNode], derived_nodes: &[SchemaNode]) -> bool {
    let has_same_storage = |(node, derived_node): (&SchemaNode, &SchemaNode)| {
        node.is_optional == derived_node.is_optional
            && match (&node.kind, &derived_node.kind) {
                (NodeKind::Leaf(leaf), NodeKind::Leaf(derived_leaf)) => {
                    leaf.column_order == derived_leaf.column_order
                        && node.get_leaf_type().physical == derived_node.get_leaf_type().physical
                }
                _ => have_same_storage(&node.children, &derived_node.children),
            }
    };
    nodes.len() == derived_nodes.len() && nodes.iter().zip(derived_nodes).all(has_same_storage)
}
