//! Projects a plan to some fields of its output, or of the input of one of its stages.
//!
//! The request is traced backwards through the stages to the input file, and the stages are then
//! rebuilt with only the traced fields. The time is proportional to the size of the request, not to
//! the width of the file.

use arrow_schema::{Schema, SchemaRef};
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{Explode, Projection, Reshape, Stage, Transform, TransformCall};

use super::file_input::{FileInput, InputSelector};
use super::request::{CallsByPosition, ExplodeTrace, NULLS_ONLY, trace_explode, trace_reshape};
use super::reshape::ProjectedColumns;
use super::stage::ArrowStage;
use super::stage_input::StageInput;
use crate::decode::{ArrowDecoder, build_schema};
use crate::error::Result;
use crate::file::ParquetFile;
use crate::schema::SchemaNode;

/// The decoder and the stages that compute the requested fields.
pub(super) struct ProjectedPlan {
    pub decoder: ArrowDecoder,
    pub stages: Vec<ArrowStage>,
    pub output_schema: SchemaRef,
    /// The fields that `output_schema` has. It includes the request.
    pub output_projection: Projection,
}

/// Traces any number of requests through one plan for one file.
pub(crate) struct PlanProjector<'a> {
    plan: &'a Plan,
    input_selector: InputSelector<'a>,
    /// The calls of each transform stage, in plan order.
    transform_calls: Vec<Option<CallsByPosition<'a>>>,
}

/// The part of a stage that a request needs.
enum StageTrace<'a> {
    /// The stage, with the request for its output.
    Reshape(&'a Reshape, Projection),
    Explode(&'a Explode, ExplodeTrace),
    Transform(&'a Transform, Vec<&'a TransformCall>),
}

/// The parts of the stages of a plan, and of its input file, that a request needs.
pub(super) struct PlanTrace<'a> {
    pub input: FileInput,
    stages: Vec<StageTrace<'a>>,
    /// The original output of the last of `stages`.
    output: &'a Schema,
    request: Projection,
}

impl<'a> PlanProjector<'a> {
    pub(crate) fn new(file: &'a ParquetFile, plan: &'a Plan) -> Self {
        let index_calls = |stage: &'a Stage| match stage {
            Stage::Transform(transform) => Some(CallsByPosition::new(transform)),
            Stage::Reshape(_) | Stage::Explode(_) => None,
        };
        Self {
            plan,
            input_selector: InputSelector::new(file),
            transform_calls: plan.stages().iter().map(index_calls).collect(),
        }
    }

    pub(super) fn stage_count(&self) -> usize {
        self.plan.stages().len()
    }

    /// Traces `request` for the output of the first `stage_count` stages, which is at least 1.
    pub(super) fn trace_request(
        &mut self,
        stage_count: usize,
        request: &Projection,
    ) -> PlanTrace<'a> {
        let stages = &self.plan.stages()[..stage_count];
        let mut input_request = request.clone();
        let mut traces = Vec::with_capacity(stage_count);
        let mut has_calls = false;
        for (stage, calls) in stages.iter().zip(&self.transform_calls).rev() {
            match stage {
                Stage::Reshape(reshape) => {
                    let request = std::mem::replace(&mut input_request, NULLS_ONLY);
                    input_request = trace_reshape(reshape, &request);
                    traces.push(StageTrace::Reshape(reshape, request));
                }
                Stage::Explode(explode) => {
                    let trace = trace_explode(explode, &mut input_request);
                    traces.push(StageTrace::Explode(explode, trace));
                }
                Stage::Transform(transform) => {
                    let calls = calls.as_ref().expect("every transform is indexed");
                    let calls = calls.trace_request(&mut input_request);
                    if !calls.is_empty() {
                        has_calls = true;
                        traces.push(StageTrace::Transform(transform, calls));
                    }
                }
            }
        }
        traces.reverse();
        PlanTrace {
            input: self.input_selector.select_input(&input_request, has_calls),
            stages: traces,
            output: stages[stage_count - 1].output(),
            request: request.clone(),
        }
    }
}

impl PlanTrace<'_> {
    /// Returns whether the request needs a call of a transform stage.
    pub(super) fn has_calls(&self) -> bool {
        let is_transform = |stage: &StageTrace| matches!(stage, StageTrace::Transform(..));
        self.stages.iter().any(is_transform)
    }

    /// Builds the stages for `input_columns`, which differ from those of [`Self::input`] at most in
    /// the layouts of leaves. If the result is stored, `output_columns` is the output schema.
    pub(super) fn build_plan(
        &self,
        input_columns: &[SchemaNode],
        output_columns: Option<&[SchemaNode]>,
    ) -> Result<ProjectedPlan> {
        let input_schema = build_schema(input_columns);
        let decoder = ArrowDecoder::new(input_columns, input_schema.clone())?;
        let mut input = StageInput::new(input_schema, self.input.projection.clone());
        let (earlier_traces, last_reshape) = match &self.stages[..] {
            [earlier_traces @ .., StageTrace::Reshape(reshape, _)] => {
                (earlier_traces, Some(reshape))
            }
            traces => (traces, None),
        };
        let mut stages = Vec::with_capacity(earlier_traces.len() + 1);
        for trace in earlier_traces {
            let stage;
            (stage, input) = match trace {
                StageTrace::Reshape(reshape, request) => {
                    let columns = ProjectedColumns::from_reshape(reshape, request, &input);
                    ArrowStage::new_reshape(columns, input)
                }
                StageTrace::Explode(explode, trace) => {
                    ArrowStage::new_explode(explode, trace, input)
                }
                StageTrace::Transform(transform, calls) => {
                    ArrowStage::new_transform(transform, calls, input)
                }
            };
            stages.push(stage);
        }
        // The last stage is always a reshape, which removes the fields that were not requested.
        let mut columns = match last_reshape {
            Some(reshape) => ProjectedColumns::from_reshape(reshape, &self.request, &input),
            None => ProjectedColumns::from_input(self.output, &self.request, &input),
        };
        if let Some(output_columns) = output_columns {
            columns.apply_repetitions(output_columns);
        }
        let (last_stage, output) = ArrowStage::new_reshape(columns, input);
        stages.push(last_stage);
        Ok(ProjectedPlan {
            decoder,
            stages,
            output_schema: output.index.schema().clone(),
            output_projection: output.projection,
        })
    }
}
