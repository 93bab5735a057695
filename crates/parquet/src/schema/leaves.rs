//! Visits the leaves of a schema tree, and formats their paths.
//!
//! The *node path* of a field is the nodes from its top-level column down to the field itself.

use nestwright_schema_ops::quote_name;

use super::{Annotation, Leaf, NodeKind, SchemaNode};
use crate::error::{Error, Result};

/// Calls `visit` with the node path and the data of each leaf under `nodes`, in column order.
pub(crate) fn for_each_leaf<'a>(
    nodes: &'a [SchemaNode],
    mut visit: impl FnMut(&[&'a SchemaNode], &'a Leaf),
) {
    visit_leaves(nodes, &mut Vec::new(), &mut visit);
}

/// Like [`for_each_leaf`], where `node_path` has the ancestors of `nodes`.
fn visit_leaves<'a>(
    nodes: &'a [SchemaNode],
    node_path: &mut Vec<&'a SchemaNode>,
    visit: &mut impl FnMut(&[&'a SchemaNode], &'a Leaf),
) {
    for node in nodes {
        node_path.push(node);
        match &node.kind {
            NodeKind::Leaf(leaf) => visit(node_path, leaf),
            _ => visit_leaves(&node.children, node_path, visit),
        }
        node_path.pop();
    }
}

/// Returns the first node at or under `nodes` that satisfies `predicate`.
pub(crate) fn find_node<'a>(
    nodes: &'a [SchemaNode],
    predicate: &impl Fn(&SchemaNode) -> bool,
) -> Option<&'a SchemaNode> {
    nodes.iter().find_map(|node| {
        if predicate(node) {
            Some(node)
        } else {
            find_node(&node.children, predicate)
        }
    })
}

/// Returns an error if a node at or under `nodes` has the `FILE` type, and so cannot be moved to
/// another file.
pub(crate) fn check_no_file_type(nodes: &[SchemaNode]) -> Result<()> {
    let has_file_type =
        |node: &SchemaNode| Annotation::from_encoded(&node.annotation).is_file_type();
    let Some(node) = find_node(nodes, &has_file_type) else {
        return Ok(());
    };
    let reason = "values of the FILE type may be offsets into the input file, which a rewrite would \
                  invalidate";
    Err(Error::unsupported_field(node.field.name(), reason))
}

/// Returns the one of `siblings`, which are nodes of a file, that is or contains its leaf
/// `leaf_index`.
pub(crate) fn find_leaf_ancestor(
    siblings: &[SchemaNode],
    leaf_index: usize,
) -> Option<&SchemaNode> {
    siblings.get(siblings.partition_point(|node| node.input_leaves.end as usize <= leaf_index))
}

/// Returns the node path of the leaf `leaf_index` of a file that has `columns`.
pub(crate) fn find_leaf_path(columns: &[SchemaNode], leaf_index: usize) -> Vec<&SchemaNode> {
    let column = find_leaf_ancestor(columns, leaf_index);
    std::iter::successors(column, |node| {
        find_leaf_ancestor(&node.children, leaf_index)
    })
    .collect()
}

/// Returns, for each leaf at or under `node`, the position among its siblings of each field below
/// `node` on the path to it.
pub(crate) fn list_leaf_positions(node: &SchemaNode) -> Vec<Vec<usize>> {
    if let NodeKind::Leaf(_) = node.kind {
        return vec![Vec::new()];
    }
    let mut paths = Vec::new();
    for (position, child) in node.children.iter().enumerate() {
        for mut path in list_leaf_positions(child) {
            path.insert(0, position);
            paths.push(path);
        }
    }
    paths
}

/// Returns the number of leaves under `nodes`.
pub(crate) fn count_leaves(nodes: &[SchemaNode]) -> usize {
    nodes
        .iter()
        .map(|node| count_leaves(&node.children).max(1))
        .sum()
}

/// Returns the result of `map` for the node path and the data of each leaf under `nodes`, in
/// column order.
pub(crate) fn map_leaves<'a, T>(
    nodes: &'a [SchemaNode],
    mut map: impl FnMut(&[&'a SchemaNode], &'a Leaf) -> T,
) -> Vec<T> {
    let mut results = Vec::with_capacity(count_leaves(nodes));
    for_each_leaf(nodes, |node_path, leaf| results.push(map(node_path, leaf)));
    results
}

/// Returns the segment that each node of `node_path` has in a field path of a recipe. The element
/// of a list and the entries struct of a map have none.
fn iter_path_segments<'a>(node_path: &[&'a SchemaNode]) -> impl Iterator<Item = Option<&'a str>> {
    node_path
        .iter()
        .enumerate()
        .map(|(depth, &node)| match node_path[..depth] {
            [.., parent] if parent.is_list_or_map() => None,
            [.., grandparent, entries] if matches!(grandparent.kind, NodeKind::Map) => {
                let is_key = std::ptr::eq(&entries.children[0], node);
                Some(if is_key { "key" } else { "value" })
            }
            _ => Some(node.field.name().as_str()),
        })
}

/// Returns the field path of the last node of `node_path`, as a recipe spells it.
pub(crate) fn format_path(node_path: &[&SchemaNode]) -> String {
    let quoted_segments: Vec<_> = iter_path_segments(node_path)
        .flatten()
        .map(quote_name)
        .collect();
    quoted_segments.join(".")
}
