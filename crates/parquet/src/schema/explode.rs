//! Applies an explode stage to a schema tree.

use std::ops::Range;

use nestwright_schema_ops::plan::{Explode, FieldIndex, Shape};

use super::from_arrow::build_node;
use super::{NodeKind, SchemaNode, find_node};
use crate::error::{Error, Result};
use crate::thrift::EMPTY_STRUCT;
use crate::types::Dialect;

/// An explode stage of a plan, resolved against the schema of a file.
pub(crate) struct ExplodeStage {
    /// Its index among the stages of the plan.
    pub stage_index: usize,
    /// The lists that are exploded side by side.
    pub lists: Vec<ExplodedList>,
    /// Whether a null or empty list produces no row.
    pub drop_empty: bool,
}

/// A list or a map that a plan explodes.
pub(crate) struct ExplodedList {
    /// Its path in the input of the stage, for errors.
    pub path: String,
    /// The position among its siblings of each field of that path.
    pub positions: Vec<usize>,
    /// Whether a call of a transform stage produces it, so that no input leaf has its levels.
    pub is_computed: bool,
    /// Whether a field in it is the result of such a call.
    pub contains_result: bool,
    /// The indices of its leaves in the input. Empty for a list that a step added or computed.
    pub input_leaves: Range<u32>,
    /// The indices of the earlier explodes whose lists contained it.
    pub exploded_by: Vec<u32>,
    /// The input definition level of an empty list. Any higher level belongs to an element.
    pub definition_level: u8,
}

/// Replaces each list of `explode` in `columns` with its element, appends the index column, and
/// returns the lists. `explode_index` is the index of the stage among the explodes of the plan.
pub(super) fn apply_explode(
    explode: &Explode,
    explode_index: u32,
    columns: &mut Vec<SchemaNode>,
    dialect: &Dialect,
) -> Result<Vec<ExplodedList>> {
    let lists = explode.lists.iter();
    let lists = lists
        .map(|&list| replace_list(explode, list, explode_index, columns))
        .collect::<Option<_>>();
    if explode.has_index {
        let field = explode.output.fields().last();
        columns.push(build_node(
            field.ok_or(Error::PlanSchemaMismatch)?,
            dialect,
        )?);
    }
    lists.ok_or(Error::PlanSchemaMismatch)
}

/// Replaces `list` in `columns` with its element. Returns `None` if `columns` is not the input of
/// `explode`.
fn replace_list(
    explode: &Explode,
    list: FieldIndex,
    explode_index: u32,
    columns: &mut [SchemaNode],
) -> Option<ExplodedList> {
    let positions = explode.inputs.list_positions(list);
    let (&list_position, ancestor_positions) = positions.split_last()?;
    let mut siblings = columns;
    let mut output_fields = &explode.output.fields()[..];
    for &position in ancestor_positions {
        let ancestor = siblings.get_mut(position)?;
        ancestor.field = output_fields.get(position)?.clone();
        output_fields = Shape::from_data_type(output_fields[position].data_type()).children();
        siblings = &mut ancestor.children;
    }
    let node = siblings.get_mut(list_position)?;
    let field = output_fields.get(list_position)?;

    let exploded_list = ExplodedList {
        path: explode.inputs.format_path(list),
        positions,
        is_computed: node.call_index.is_some(),
        contains_result: find_node(&node.children, &|child| child.call_index.is_some()).is_some(),
        input_leaves: node.input_leaves.clone(),
        exploded_by: node.exploded_by.clone(),
        definition_level: node.definition_level,
    };
    let mut element = node.children.pop()?;
    element.edit_subtree(&mut |node| node.exploded_by.push(explode_index));
    if matches!(node.kind, NodeKind::Map) {
        element.annotation = EMPTY_STRUCT.into();
    }
    *node = SchemaNode {
        field: field.clone(),
        is_optional: field.is_nullable(),
        legacy_elements: None,
        ..element
    };
    Some(exploded_list)
}

/// Makes each optional map key under `node` required. Returns whether there was one.
pub(super) fn make_map_keys_required(node: &mut SchemaNode) -> bool {
    let mut has_changed = node.is_optional != node.field.is_nullable();
    node.is_optional = node.field.is_nullable();
    for child in &mut node.children {
        has_changed |= make_map_keys_required(child);
    }
    if has_changed {
        node.legacy_elements = None;
    }
    has_changed
}
