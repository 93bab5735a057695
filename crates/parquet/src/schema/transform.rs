//! Applies a transform stage to a schema tree, and groups the calls that depend on each other.
//!
//! The fields of a result have no levels in the input file, so they get *virtual* definition levels
//! above that of the argument. Later stages pass them on like real ones. The level of an output
//! field therefore shows from which depth of the result it takes its nulls.

use arrow_schema::FieldRef;
use nestwright_schema_ops::plan::{FieldIndex, Shape, Transform, TransformCall};

use super::from_arrow::build_node;
use super::{NodeKind, SchemaNode};
use crate::error::{Error, Result};
use crate::types::Dialect;

/// Each depth of a result has one level for a field that is not null, and one for an element.
const LEVELS_PER_DEPTH: u8 = 2;

/// A call of a transform stage, resolved against the schema of a file.
pub(crate) struct ResolvedCall {
    pub call: TransformCall,
    /// The node of the argument in the input of the stage.
    pub argument: SchemaNode,
    /// The nodes of the result. Each leaf has its [`Leaf::result_index`](super::Leaf).
    pub result: SchemaNode,
    /// The index of a later call of the same group, if this call is not the last.
    later_call_index: Option<u32>,
}

impl ResolvedCall {
    /// Converts the virtual definition `level` of a field of the result to the depth of that field,
    /// and 1 if the level is that of an element of it. Returns `None` for a level of the input.
    pub(crate) fn split_virtual_level(&self, level: u8) -> Option<(usize, u8)> {
        let offset = level.checked_sub(self.argument.definition_level + 1)?;
        Some((
            (offset / LEVELS_PER_DEPTH).into(),
            offset % LEVELS_PER_DEPTH,
        ))
    }
}

/// Returns the index of the last of `calls` in the group of `call_index`. A group consists of calls
/// that read each other's results, so one job must compute them.
pub(crate) fn find_call_group(calls: &[ResolvedCall], mut call_index: u32) -> u32 {
    while let Some(later_index) = calls[call_index as usize].later_call_index {
        call_index = later_index;
    }
    call_index
}

/// Replaces the argument of each call of `transform` in `columns` with its result, and appends the
/// calls to `calls`.
pub(super) fn apply_transform(
    transform: &Transform,
    columns: &mut [SchemaNode],
    dialect: &Dialect,
    calls: &mut Vec<ResolvedCall>,
) -> Result<()> {
    let mut replacer = ArgumentReplacer {
        transform,
        dialect,
        calls,
    };
    replacer.replace_in_children(FieldIndex::ROW, columns, transform.output.fields())
}

struct ArgumentReplacer<'a> {
    transform: &'a Transform,
    dialect: &'a Dialect,
    calls: &'a mut Vec<ResolvedCall>,
}

impl ArgumentReplacer<'_> {
    /// Replaces the arguments at or under `nodes`, which are the children of `parent` and become
    /// `output_fields`.
    fn replace_in_children(
        &mut self,
        parent: FieldIndex,
        nodes: &mut [SchemaNode],
        output_fields: &[FieldRef],
    ) -> Result<()> {
        let transform = self.transform;
        if nodes.len() != output_fields.len() {
            return Err(Error::PlanSchemaMismatch);
        }
        let indices = transform.inputs.children(parent);
        for ((index, node), field) in indices.zip(nodes).zip(output_fields) {
            if let Some(call) = transform.find_call(index) {
                self.replace_argument(call, node)?;
            } else if !transform.get_calls_within(index).is_empty() {
                node.field = field.clone();
                node.legacy_elements = None;
                let child_fields = Shape::from_data_type(field.data_type()).children();
                self.replace_in_children(index, &mut node.children, child_fields)?;
            }
        }
        Ok(())
    }

    fn replace_argument(&mut self, call: &TransformCall, node: &mut SchemaNode) -> Result<()> {
        let call_index = self.calls.len() as u32;
        let mut earlier_groups = Vec::new();
        node.edit_subtree(&mut |argument_node| {
            let earlier_index = argument_node.call_index;
            earlier_groups.extend(earlier_index.map(|index| find_call_group(self.calls, index)));
        });
        for last_index in earlier_groups {
            self.calls[last_index as usize].later_call_index = Some(call_index);
        }
        let mut result = build_node(&call.result, self.dialect)?;
        assign_virtual_levels(&mut result, node.definition_level.saturating_add(1));
        let mut leaf_count = 0;
        result.edit_subtree(&mut |result_node| {
            result_node.call_index = Some(call_index);
            result_node.exploded_by = node.exploded_by.clone();
            if let NodeKind::Leaf(leaf) = &mut result_node.kind {
                leaf.result_index = Some(leaf_count);
                leaf_count += 1;
            }
        });
        self.calls.push(ResolvedCall {
            call: call.clone(),
            argument: std::mem::replace(node, result.clone()),
            result,
            later_call_index: None,
        });
        Ok(())
    }
}

/// Gives `node` the definition level `level`, and its descendants the levels above it.
fn assign_virtual_levels(node: &mut SchemaNode, level: u8) {
    // The level of an element must fit too. Only a chain of calls can reach this limit.
    node.definition_level = level.min(u8::MAX - 1);
    for child in &mut node.children {
        assign_virtual_levels(child, level.saturating_add(LEVELS_PER_DEPTH));
    }
}
