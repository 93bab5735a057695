//! Derives a plan for an input whose leaves have other types, such as their stored Parquet types.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Fields, Schema, SchemaRef};

use super::node::{Expr, Node};
use super::schema_index::{FieldIndex, SchemaIndex};
use super::stage::{Explode, Plan, Reshape, Stage};
use super::transform::{Transform, TransformCall};
use crate::types::{Shape, with_children};

/// What [`Plan::with_input_types`] does with each [`Expr::Call`] of a plan. The calls of a
/// [`Transform`] are always kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallHandling {
    /// The function is applied to the new type of its argument.
    Keep,
    /// The call is replaced by its argument.
    Remove,
}

impl Plan {
    /// Returns this plan for the schema `input`, which differs from the plan's own input only in
    /// the types of its leaves.
    ///
    /// Each output leaf that is not a constant or the result of a call has the new type of its
    /// input leaf.
    pub fn with_input_types(&self, input: SchemaRef, call_handling: CallHandling) -> Self {
        let mut stage_input = input;
        let mut stages = Vec::new();
        for stage in self.stages() {
            let stage = retype_stage(stage, stage_input, call_handling);
            stage_input = stage.output().clone();
            stages.push(stage);
        }
        self.with_stages(stages)
    }
}

fn retype_stage(stage: &Stage, input: SchemaRef, call_handling: CallHandling) -> Stage {
    let inputs = stage.inputs().with_schema(input);
    let metadata = stage.output().metadata().clone();
    match stage {
        Stage::Reshape(reshape) => {
            let mut columns = reshape.columns.clone();
            for column in &mut columns {
                retype_node(column, &inputs, call_handling);
            }
            Stage::Reshape(Reshape::new(inputs, columns, metadata))
        }
        Stage::Explode(explode) => {
            let output_fields = explode.output.fields();
            let index_field = output_fields.last().filter(|_| explode.has_index);
            let fields =
                retype_exploded_fields(output_fields, FieldIndex::ROW, &explode.lists, &inputs);
            let fields: Fields = fields.iter().chain(index_field).cloned().collect();
            Stage::Explode(Explode {
                inputs,
                output: Arc::new(Schema::new_with_metadata(fields, metadata)),
                ..explode.clone()
            })
        }
        Stage::Transform(transform) => {
            let calls = transform
                .calls
                .iter()
                .map(|call| retype_call(call, &inputs));
            Stage::Transform(Transform::new(inputs.clone(), calls.collect(), metadata))
        }
    }
}

/// Returns `call` for the leaf types of `inputs`. Only the result of a pivot depends on them.
fn retype_call(call: &TransformCall, inputs: &SchemaIndex) -> TransformCall {
    let mut call = call.clone();
    if let Some(value) = call.find_pivot_value(inputs) {
        let value_type = inputs.field(value).data_type();
        let fields = Shape::from_field(&call.result).children().iter();
        let fields = fields.map(|field| with_type(field, value_type.clone()));
        call.result = with_type(&call.result, DataType::Struct(fields.collect()));
    }
    call
}

fn with_type(field: &FieldRef, data_type: DataType) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// Updates the types of `node` and its descendants for the leaf types of `inputs`.
fn retype_node(node: &mut Node, inputs: &SchemaIndex, call_handling: CallHandling) {
    for operand in node.operands_mut() {
        retype_node(operand, inputs, call_handling);
    }
    let data_type = match &node.expr {
        Expr::Input(index) => inputs.field(*index).data_type().clone(),
        Expr::Struct { .. } | Expr::List { .. } => {
            let child_fields = node.children().iter().map(|child| child.field.clone());
            with_children(node.field.data_type(), child_fields)
        }
        Expr::Call { argument, .. } if call_handling == CallHandling::Remove => {
            let data_type = argument.field.data_type().clone();
            node.expr = argument.expr.clone();
            data_type
        }
        Expr::Const { .. } | Expr::Call { .. } => return,
    };
    node.field = with_type(&node.field, data_type);
}

/// Retypes `fields`, the children of the field `parent` of `inputs` after `lists` are exploded.
fn retype_exploded_fields(
    fields: &[FieldRef],
    parent: FieldIndex,
    lists: &[FieldIndex],
    inputs: &SchemaIndex,
) -> Fields {
    let retype_field = |(field, index): (&FieldRef, FieldIndex)| {
        let data_type = if lists.contains(&index) {
            inputs.shape(index).children()[0].data_type().clone()
        } else if lists.iter().any(|&list| inputs.contains(index, list)) {
            let children = Shape::from_field(field).children();
            DataType::Struct(retype_exploded_fields(children, index, lists, inputs))
        } else {
            inputs.field(index).data_type().clone()
        };
        with_type(field, data_type)
    };
    fields
        .iter()
        .zip(inputs.children(parent))
        .map(retype_field)
        .collect()
}
