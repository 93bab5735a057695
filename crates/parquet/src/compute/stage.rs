//! Rebuilds one stage of a plan for a projected input, as a plan of its own.

use std::sync::Arc;

use arrow_array::{LargeListArray, NullArray, RecordBatch};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, FieldRef, Fields, Metadata, Schema};
use nestwright_exec::Reshaper;
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{
    Explode, FieldIndex, Projection, SchemaIndex, Shape, Stage, Transform, TransformCall,
};

use super::request::{ExplodeTrace, add_request, find_request, replace_list_with_element};
use super::reshape::{ProjectedColumns, select_columns};
use super::stage_input::StageInput;
use crate::error::Result;

/// A stage of a plan, with only the fields that one [`ArrowPipeline`](super::ArrowPipeline) needs.
pub(super) struct ArrowStage {
    plan: Plan,
    reshaper: Reshaper,
    pub kind: StageKind,
}

/// What the caller of an [`ArrowStage`] must do for it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum StageKind {
    Reshape,
    Transform,
    /// An explode of lists that the input has.
    Explode,
    /// An explode of lists that the input lacks. The caller appends their lengths to each batch.
    Repeat,
}

impl ArrowStage {
    /// Returns the stage that computes `columns` from `input`, and the input of the next stage.
    pub(super) fn new_reshape(columns: ProjectedColumns, input: StageInput) -> (Self, StageInput) {
        let (reshape, projection) = columns.into_stage(input);
        let plan = Plan::new(reshape, Vec::new(), Vec::new());
        Self::from_plan(plan, StageKind::Reshape, projection)
    }

    /// Returns the stage that applies `calls` of `original` to `input`, and the input of the next
    /// stage.
    pub(super) fn new_transform(
        original: &Transform,
        calls: &[&TransformCall],
        input: StageInput,
    ) -> (Self, StageInput) {
        let project_call = |call: &&TransformCall| {
            let argument = input.resolve_field(&original.inputs, call.argument);
            let name = input.index.field(argument).name();
            TransformCall {
                argument,
                function: call.function,
                result: Arc::new(Field::clone(&call.result).with_name(name)),
            }
        };
        let calls = calls.iter().map(project_call).collect();
        let transform = Transform::new(input.index, calls, Metadata::new());
        let plan = build_plan(vec![Stage::Transform(transform)]);
        Self::from_plan(plan, StageKind::Transform, input.projection)
    }

    /// Returns the stage that applies the part `trace` of `original` to `input`, and the input of
    /// the next stage.
    pub(super) fn new_explode(
        original: &Explode,
        trace: &ExplodeTrace,
        input: StageInput,
    ) -> (Self, StageInput) {
        let mut projection = input.projection.clone();
        let mut lists = Vec::new();
        for &original_list in &trace.lists {
            let positions = original.inputs.list_positions(original_list);
            replace_list_with_element(&mut projection, &positions);
            let list = input.resolve_field(&original.inputs, original_list);
            let original_element = get_field_at(&original.output, &positions);
            let mut element = to_element_field(&input.index, list, original_element.is_nullable());
            if find_request(&projection, &positions) == Some(&Projection::All) {
                element.set_metadata(original_element.metadata().clone());
            }
            lists.push((list, Arc::new(element)));
        }
        let column_count = input.index.schema().fields().len();
        let (inputs, kind) = if lists.is_empty() {
            let inputs = append_lengths_field(input.index.schema());
            let list = inputs.children(FieldIndex::ROW).last();
            let list = list.expect("a column was appended");
            lists.push((list, Arc::new(to_element_field(&inputs, list, true))));
            (inputs, StageKind::Repeat)
        } else {
            (input.index, StageKind::Explode)
        };

        let mut fields = replace_lists(&inputs, FieldIndex::ROW, &lists).to_vec();
        if trace.has_index {
            let position = original.inputs.schema().fields().len();
            fields.push(original.output.fields()[position].clone());
            add_request(&mut projection, &[position], &Projection::All);
        }
        let output = Arc::new(Schema::new(fields));
        let mut stages = vec![Stage::Explode(Explode {
            inputs,
            lists: lists.into_iter().map(|(list, _)| list).collect(),
            drop_empty: original.drop_empty,
            has_index: trace.has_index,
            output: output.clone(),
        })];
        if kind == StageKind::Repeat {
            let is_kept = |position| position != column_count;
            let reshape = select_columns(SchemaIndex::new(output), is_kept);
            stages.push(Stage::Reshape(reshape));
        }
        Self::from_plan(build_plan(stages), kind, projection)
    }

    fn from_plan(plan: Plan, kind: StageKind, projection: Projection) -> (Self, StageInput) {
        let next_input = StageInput::new(plan.output().clone(), projection);
        let stage = Self {
            reshaper: Reshaper::new(&plan),
            plan,
            kind,
        };
        (stage, next_input)
    }

    /// Returns the reshaper for one run. That of a transform has its own count of invalid values.
    pub(super) fn create_reshaper(&self) -> Reshaper {
        match self.kind {
            StageKind::Transform => Reshaper::new(&self.plan),
            _ => self.reshaper.clone(),
        }
    }

    /// Returns the input of a [`StageKind::Repeat`]: `batch`, with a last column whose lists of
    /// nulls have `lengths`.
    pub(super) fn append_lengths(
        &self,
        batch: RecordBatch,
        lengths: &[u32],
    ) -> Result<RecordBatch> {
        let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|&length| length as usize));
        let elements = NullArray::new(offsets[lengths.len()] as usize);
        let element_field = Arc::new(Field::new_list_field(DataType::Null, true));
        let lists = LargeListArray::new(element_field, offsets, Arc::new(elements), None);
        let (_, mut columns, _) = batch.into_parts();
        columns.push(Arc::new(lists));
        Ok(RecordBatch::try_new(self.plan.input().clone(), columns)?)
    }
}

/// Returns the plan that consists of `stages`, after a stage that changes nothing.
fn build_plan(stages: Vec<Stage>) -> Plan {
    let first_stage = select_columns(stages[0].inputs().clone(), |_| true);
    Plan::new(first_stage, stages, Vec::new())
}

/// Returns the field of `schema` at the non-empty path `positions`.
fn get_field_at<'a>(schema: &'a Schema, positions: &[usize]) -> &'a Field {
    let column = schema.field(positions[0]);
    positions[1..].iter().fold(column, |parent, &position| {
        &Shape::from_data_type(parent.data_type()).children()[position]
    })
}

/// Returns the field without metadata that replaces `list` of `inputs` when it is exploded.
fn to_element_field(inputs: &SchemaIndex, list: FieldIndex, is_nullable: bool) -> Field {
    let element_type = inputs.shape(list).children()[0].data_type().clone();
    Field::new(inputs.field(list).name(), element_type, is_nullable)
}

/// Returns the schema of the result of [`ArrowStage::append_lengths`] for a batch of `schema`.
fn append_lengths_field(schema: &Schema) -> SchemaIndex {
    let data_type = DataType::new_large_list(DataType::Null, true);
    let lengths = Arc::new(Field::new("lengths", data_type, true));
    let columns: Fields = schema.fields().iter().cloned().chain([lengths]).collect();
    SchemaIndex::new(Arc::new(Schema::new(columns)))
}

/// Returns the children of the struct `parent` of `inputs`, in which each of `lists` is replaced
/// with the field that it is paired with.
fn replace_lists(
    inputs: &SchemaIndex,
    parent: FieldIndex,
    lists: &[(FieldIndex, FieldRef)],
) -> Fields {
    let replace_child = |child| {
        let field = inputs.field(child);
        match lists.iter().find(|(list, _)| inputs.contains(child, *list)) {
            None => field.clone(),
            Some((list, element)) if *list == child => element.clone(),
            Some(_) => {
                let data_type = DataType::Struct(replace_lists(inputs, child, lists));
                Arc::new(Field::clone(field).with_data_type(data_type))
            }
        }
    };
    inputs.children(parent).map(replace_child).collect()
}
