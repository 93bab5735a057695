//! Adapts a plan so that, from JSON to JSON, a value that no step casts keeps its exact text.
//!
//! The recipe is planned for the typed schema. The leaves of that plan are then replaced by
//! [`source_text`] leaves, whose text the decoder stores and the encoder writes unchanged.

use std::collections::HashSet;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{CallHandling, Expr, Node, Stage, TransformFunction};
use nestwright_schema_ops::value::source_text;

use crate::leaves::{Leaf, decode_leaf_index, encode_leaf_index, iter_leaf_types, map_leaf_fields};

/// The field metadata key of a leaf whose type the user has declared. The decoder converts a JSON
/// value of another kind, such as a string in an integer field, instead of keeping its text.
pub(crate) const DECLARED_TYPE_KEY: &str = "nestwright.declared_type";

/// The origin of the types of a JSON input.
pub enum SchemaOrigin<'a> {
    /// The user declared them.
    Declared,
    /// They were inferred.
    Inferred {
        /// The paths of the fields whose types the user has overridden.
        declared_paths: &'a HashSet<String>,
        /// Returns the output schema of the recipe for another input schema, or `None` if the
        /// recipe declares no types or does not apply to that schema.
        plan_output: &'a dyn Fn(&SchemaRef) -> Option<SchemaRef>,
    },
}

impl SchemaOrigin<'_> {
    /// Returns whether the user has declared the type of the field `path` or of an ancestor.
    fn is_declared(&self, path: &str) -> bool {
        let Self::Inferred { declared_paths, .. } = self else {
            return true;
        };
        let prefixes = path.match_indices('.').map(|(end, _)| &path[..end]);
        prefixes
            .chain([path])
            .any(|prefix| declared_paths.contains(prefix))
    }
}

/// Returns `plan` for an input whose leaves are source text.
///
/// Only the leaves that a function reads, or whose type is declared according to `origin`, are parsed.
pub fn plan_source_text(plan: &Plan, origin: &SchemaOrigin) -> Plan {
    let traced_input = map_text_leaves(plan.input(), |leaf| {
        leaf.field
            .clone()
            .with_data_type(encode_leaf_index(leaf.index))
    });
    let traced_plan = plan.with_input_types(traced_input, CallHandling::Keep);
    let mut cast_leaves = HashSet::new();
    for stage in traced_plan.stages() {
        match stage {
            Stage::Reshape(reshape) => {
                for node in &reshape.columns {
                    collect_cast_leaves(node, &mut cast_leaves);
                }
            }
            Stage::Transform(transform) => {
                for call in &transform.calls {
                    let argument = transform.inputs.field(call.argument);
                    let mut leaf_types = iter_leaf_types(std::slice::from_ref(argument));
                    // The text to parse is the only leaf, and the key of a pivot is the first.
                    if call.function != TransformFunction::ToJson {
                        cast_leaves.extend(leaf_types.next().and_then(decode_leaf_index));
                    }
                }
            }
            Stage::Explode(_) => {}
        }
    }
    let declared_strings = match origin {
        SchemaOrigin::Declared => HashSet::new(),
        SchemaOrigin::Inferred { plan_output, .. } => {
            find_declared_strings(plan, &traced_plan, plan_output)
        }
    };
    let input = map_text_leaves(plan.input(), |leaf| {
        let mut field = leaf.field.clone();
        let is_declared = origin.is_declared(leaf.path) || declared_strings.contains(&leaf.index);
        if is_declared {
            field.metadata_mut().insert(DECLARED_TYPE_KEY, "");
        }
        let parsed_type = if is_declared || cast_leaves.contains(&leaf.index) {
            field.data_type().clone()
        } else {
            DataType::Null
        };
        field.with_data_type(source_text::build_type(parsed_type))
    });
    plan.with_input_types(input, CallHandling::Keep)
}

/// Adds to `leaf_indices` each traced input leaf that is a function argument at or below `node`.
fn collect_cast_leaves(node: &Node, leaf_indices: &mut HashSet<usize>) {
    if let Expr::Call { argument, .. } = &node.expr {
        leaf_indices.extend(decode_leaf_index(argument.field.data_type()));
        collect_cast_leaves(argument, leaf_indices);
    } else {
        for child in node.children() {
            collect_cast_leaves(child, leaf_indices);
        }
    }
}

/// Returns the indices of the inferred string leaves that a step declares to be strings.
///
/// Such a leaf may contain numbers that no numeric type can store, but the plan has no cast for it.
/// A leaf of type `Null` adopts the type that a step declares, so planning with `Null` instead of
/// each string type finds these leaves.
fn find_declared_strings(
    plan: &Plan,
    traced_plan: &Plan,
    plan_output: &dyn Fn(&SchemaRef) -> Option<SchemaRef>,
) -> HashSet<usize> {
    let untyped_input = map_leaf_fields(plan.input(), |leaf| {
        let is_string = leaf.field.data_type().is_string();
        is_string.then(|| leaf.field.clone().with_data_type(DataType::Null))
    });
    let Some(untyped_output) = plan_output(&untyped_input) else {
        return HashSet::new();
    };
    iter_leaf_types(traced_plan.output().fields())
        .zip(iter_leaf_types(untyped_output.fields()))
        .filter(|(_, declared_type)| declared_type.is_string())
        .filter_map(|(traced_type, _)| decode_leaf_index(traced_type))
        .collect()
}

/// Like [`map_leaf_fields`], without the nulls and the booleans, which have only one JSON text.
fn map_text_leaves(schema: &Schema, mut map_leaf: impl FnMut(Leaf) -> Field) -> SchemaRef {
    map_leaf_fields(schema, |leaf| {
        let has_one_text = matches!(leaf.field.data_type(), DataType::Null | DataType::Boolean);
        (!has_one_text).then(|| map_leaf(leaf))
    })
}
