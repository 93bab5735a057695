//! Determines which output leaves of a plan have the values of an input leaf, and which have new
//! values.

use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::Projection;

use crate::error::Result;
use crate::file::ParquetFile;
use crate::schema::{self, NodeKind, SchemaNode};

/// The output schema of a plan. Each unchanged leaf has the index of its input leaf.
pub(crate) struct Provenance {
    pub columns: Vec<SchemaNode>,
    /// Whether an exploded list is the result of a call, or contains one.
    pub explodes_computed_list: bool,
}

impl Provenance {
    /// Applies `plan` to the schema of `file`.
    pub(crate) fn new(file: &ParquetFile, plan: &Plan) -> Result<Self> {
        let output = schema::reshape_schema(file.columns(), file.dialect(), plan)?;
        let mut lists = output.explodes.iter().flat_map(|explode| &explode.lists);
        Ok(Self {
            explodes_computed_list: lists.any(|list| list.is_computed || list.contains_result),
            columns: output.columns,
        })
    }

    /// Returns the projection of the output to the leaves that are cast or added, if there are any.
    pub(crate) fn get_changed_projection(&self) -> Option<Projection> {
        self.select_by_change(true)
    }

    /// Returns the projection of the output to all other leaves, if there are any.
    pub(crate) fn get_unchanged_projection(&self) -> Option<Projection> {
        self.select_by_change(false)
    }

    /// Returns the projection to the changed leaves if `is_changed`, and otherwise to the others.
    fn select_by_change(&self, is_changed: bool) -> Option<Projection> {
        let mut flags = Vec::new();
        for column in &self.columns {
            flag_changed_leaves(column, &mut flags);
        }
        if !flags.contains(&is_changed) {
            return None;
        }
        let mut selection = flags.into_iter().map(|flag| flag == is_changed);
        Some(select_leaves(&self.columns, &mut selection))
    }
}

/// Appends to `flags`, for each leaf under `node`, whether its values are new.
///
/// A map cannot be read without both keys and values. If all leaves of either are new, the whole
/// map counts as changed.
fn flag_changed_leaves(node: &SchemaNode, flags: &mut Vec<bool>) {
    if let NodeKind::Leaf(leaf) = &node.kind {
        return flags.push(leaf.input_index.is_none());
    }
    let start = flags.len();
    for child in &node.children {
        flag_changed_leaves(child, flags);
    }
    if let (NodeKind::Map, [entries]) = (&node.kind, &node.children[..]) {
        let key_leaf_count = schema::count_leaves(&entries.children[..1]);
        let (key_flags, value_flags) = flags[start..].split_at(key_leaf_count);
        if !key_flags.contains(&false) || !value_flags.contains(&false) {
            flags[start..].fill(true);
        }
    }
}

/// Returns the projection of the sibling `nodes` to the leaves for which `flags`, in column order,
/// yields true.
pub(crate) fn select_leaves(
    nodes: &[SchemaNode],
    flags: &mut impl Iterator<Item = bool>,
) -> Projection {
    let mut selected = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        if node.children.is_empty() {
            if flags.next() == Some(true) {
                selected.push((index, Projection::All));
            }
            continue;
        }
        let projection = select_leaves(&node.children, flags);
        if projection != Projection::Children([].into()) {
            selected.push((index, projection));
        }
    }
    Projection::Children(selected.into_iter().collect())
}

/// Appends to `flags`, for each leaf under the sibling `nodes`, whether `projection` selects it.
/// `None` selects no leaf.
pub(crate) fn flag_selected_leaves(
    nodes: &[SchemaNode],
    projection: Option<&Projection>,
    flags: &mut Vec<bool>,
) {
    for (index, node) in nodes.iter().enumerate() {
        let child_projection = projection.and_then(|projection| projection.get_child(index));
        if node.children.is_empty() {
            flags.push(child_projection.is_some());
        } else {
            flag_selected_leaves(&node.children, child_projection, flags);
        }
    }
}
