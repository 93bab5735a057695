//! Derives, for each row group, the plan that decodes the least of its shredded Variants.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{
    FieldIndex, Node, ParseOptions, Projection, Reshape, SchemaIndex, Stage, Transform,
    TransformCall, TransformFunction,
};

use super::chunks::ChunkInspector;
use super::copied_leaves::{add_copied_leaves, adopt_copied_types, have_same_storage};
use super::expose::{expose_file, expose_stage, is_shredded};
use super::group::ValueGroup;
use super::unshred::{Unshredded, Unshredder, build_input_node, build_parent_node};
use crate::error::Result;
use crate::file::ParquetFile;
use crate::schema::{self, ReshapedSchema, SchemaNode};
use crate::types::Dialect;

/// The maximum number of derived plans for one file, each of which is compiled for all leaves.
/// A row group that needs a further one is decoded.
const MAX_PLAN_COUNT: usize = 256;

/// The replacement of each [`ShreddedCall`] in one row group, or `None` where the call remains.
type Replacements = Vec<Option<Unshredded>>;

/// The view of a file that has the input schema of a plan, the plan, and its output.
pub(crate) type FilePlan = (ParquetFile, Plan, ReshapedSchema);

/// The plans that produce the same leaves as one plan does, each for some row groups of a file.
pub(crate) struct ShreddedPlans {
    pub plans: Vec<FilePlan>,
    /// For each row group, the index of its plan.
    pub plan_indices: Vec<usize>,
}

impl ShreddedPlans {
    /// Derives the plans for `plan`, which produces `output_columns` from `file`. Returns `None` if
    /// `plan` itself is best for every row group.
    ///
    /// If one plan serves all row groups, the leaves that it copies keep their physical type and
    /// their column order, and `output_columns` is updated.
    pub(crate) fn new(
        file: &ParquetFile,
        plan: &Plan,
        output_columns: &mut [SchemaNode],
    ) -> Result<Option<Self>> {
        let Some(deriver) = PlanDeriver::new(file, plan) else {
            return Ok(None);
        };
        let (mut replacements, mut plan_indices) = deriver.choose_replacements(None)?;
        let has_one_plan = replacements.len() == 1;
        if !has_one_plan {
            let dialect = file.dialect().for_output(plan.output().metadata());
            (replacements, plan_indices) = deriver.choose_replacements(Some(&dialect))?;
        }
        let mut plans = Vec::new();
        let mut has_derived_plan = false;
        for replacements in &replacements {
            let build_original = || -> Result<FilePlan> {
                let reshaped = schema::reshape_schema(file.columns(), file.dialect(), plan)?;
                Ok((file.clone(), plan.clone(), reshaped))
            };
            let derived = match deriver.build_plan(replacements)? {
                Some((_, plan, derived)) if needs_original_calls(replacements, &plan) => {
                    let (file, plan, mut reshaped) = build_original()?;
                    add_copied_leaves(&mut reshaped, &derived.columns)
                        .then_some((file, plan, reshaped))
                }
                derived => derived,
            };
            let derived = derived.filter(|(_, _, reshaped)| {
                if has_one_plan {
                    adopt_copied_types(output_columns, &reshaped.columns)
                } else {
                    have_same_storage(output_columns, &reshaped.columns)
                }
            });
            has_derived_plan |= derived.is_some();
            plans.push(derived.map_or_else(build_original, Ok)?);
        }
        Ok(has_derived_plan.then_some(Self {
            plans,
            plan_indices,
        }))
    }
}

/// A `parse-variant` call on a shredded Variant.
struct ShreddedCall {
    stage_index: usize,
    call: TransformCall,
    options: ParseOptions,
}

/// A plan and its file, with their shredded Variants as structs.
struct PlanDeriver {
    view: ParquetFile,
    stages: Vec<Stage>,
    calls: Vec<ShreddedCall>,
    /// The schema tree of the input of each stage that has one of `calls`.
    stage_inputs: BTreeMap<usize, Vec<SchemaNode>>,
}

impl PlanDeriver {
    /// Returns `None` if `plan` has no call that can be replaced.
    fn new(file: &ParquetFile, plan: &Plan) -> Option<Self> {
        let mut call_indices = Vec::new();
        for (stage_index, stage) in plan.stages().iter().enumerate() {
            for (call_index, call) in get_calls(stage).iter().enumerate() {
                if let TransformFunction::ParseVariant(options) = call.function
                    && is_shredded(stage.inputs().field(call.argument))
                {
                    call_indices.push((stage_index, call_index, options));
                }
            }
        }
        if call_indices.is_empty() {
            return None;
        }
        let view = expose_file(file);
        let stages: Vec<_> = plan
            .stages()
            .iter()
            .map(expose_stage)
            .collect::<Option<_>>()?;
        let mut calls = Vec::new();
        let mut stage_inputs = BTreeMap::new();
        for (stage_index, call_index, options) in call_indices {
            if let Entry::Vacant(entry) = stage_inputs.entry(stage_index) {
                let earlier_plan = build_plan_of_stages(stages[..stage_index].to_vec())?;
                let input = schema::reshape_schema(view.columns(), view.dialect(), &earlier_plan);
                entry.insert(input.ok()?.columns);
            }
            calls.push(ShreddedCall {
                stage_index,
                call: get_calls(&stages[stage_index])[call_index].clone(),
                options,
            });
        }
        Some(Self {
            view,
            stages,
            calls,
            stage_inputs,
        })
    }

    /// Returns the distinct replacements, and for each row group the index of its own.
    fn choose_replacements(
        &self,
        encoded_dialect: Option<&Dialect>,
    ) -> Result<(Vec<Replacements>, Vec<usize>)> {
        let find_group = |call: &ShreddedCall| {
            let inputs = self.stages[call.stage_index].inputs();
            let columns = &self.stage_inputs[&call.stage_index];
            ValueGroup::find_shredded(columns, inputs, call.call.argument)
        };
        let groups: Vec<_> = self.calls.iter().map(find_group).collect();
        let mut inspector = ChunkInspector::new(&self.view, 0);
        let mut distinct: Vec<Replacements> = Vec::new();
        let mut indices = Vec::new();
        for row_group_index in 0..self.view.footer().row_groups.len() {
            inspector.row_group_index = row_group_index;
            let mut replacements = Vec::new();
            for (shredded, group) in self.calls.iter().zip(&groups) {
                let unshredder = Unshredder {
                    inputs: self.stages[shredded.stage_index].inputs(),
                    options: shredded.options,
                    inspector: &inspector,
                    encoded_dialect,
                };
                let call = &shredded.call;
                replacements.push(match group {
                    Some(group) => unshredder.unshred_group(group, call.argument, &call.result)?,
                    None => None,
                });
            }
            if distinct.len() >= MAX_PLAN_COUNT && !distinct.contains(&replacements) {
                replacements.fill_with(|| None);
            }
            let index = distinct.iter().position(|other| *other == replacements);
            indices.push(index.unwrap_or(distinct.len()));
            if index.is_none() {
                distinct.push(replacements);
            }
        }
        Ok((distinct, indices))
    }

    /// Returns the plan with `replacements`, or `None` if they replace nothing.
    fn build_plan(&self, replacements: &Replacements) -> Result<Option<FilePlan>> {
        let is_derived = replacements.iter().any(Option::is_some);
        let stages = is_derived
            .then(|| self.build_stages(replacements))
            .flatten();
        let Some(plan) = stages.and_then(build_plan_of_stages) else {
            return Ok(None);
        };
        let reshaped = schema::reshape_schema(self.view.columns(), self.view.dialect(), &plan)?;
        Ok(Some((self.view.clone(), plan, reshaped)))
    }

    fn build_stages(&self, replacements: &Replacements) -> Option<Vec<Stage>> {
        let mut stages = Vec::new();
        for (stage_index, stage) in self.stages.iter().enumerate() {
            let stage_replacements: BTreeMap<_, _> = (self.calls.iter().zip(replacements))
                .filter(|(shredded, _)| shredded.stage_index == stage_index)
                .filter_map(|(shredded, replacement)| {
                    Some((shredded.call.argument, replacement.as_ref()?))
                })
                .collect();
            match stage {
                Stage::Transform(transform) if !stage_replacements.is_empty() => {
                    stages.extend(replace_calls(transform, &stage_replacements)?);
                }
                _ => stages.push(stage.clone()),
            }
        }
        Some(stages)
    }
}

/// Returns whether `plan`, which has `replacements`, is right only for the leaves that it copies.
fn needs_original_calls(replacements: &Replacements, plan: &Plan) -> bool {
    // A residual call whose result a later stage drops would not run, but must reject values.
    let count_calls = |plan: &Plan| plan.stages().iter().flat_map(get_calls).count();
    let needed_plan = plan.project_output(&mut Projection::All);
    (replacements.iter().flatten()).any(|replacement| replacement.has_placeholders)
        || !needed_plan.is_ok_and(|needed_plan| count_calls(&needed_plan) == count_calls(plan))
}

fn get_calls(stage: &Stage) -> &[TransformCall] {
    match stage {
        Stage::Transform(transform) => &transform.calls,
        Stage::Reshape(_) | Stage::Explode(_) => &[],
    }
}

/// Returns the plan of `stages`, or `None` if the first is not a reshape.
fn build_plan_of_stages(stages: Vec<Stage>) -> Option<Plan> {
    let mut stages = stages.into_iter();
    match stages.next()? {
        Stage::Reshape(first_stage) => Some(Plan::new(first_stage, stages.collect(), Vec::new())),
        _ => None,
    }
}

/// Returns the stages that equal `transform`: a reshape with the `replacements` of some arguments,
/// and a transform with the remaining and the residual calls.
fn replace_calls(
    transform: &Transform,
    replacements: &BTreeMap<FieldIndex, &Unshredded>,
) -> Option<[Stage; 2]> {
    let inputs = &transform.inputs;
    let metadata = transform.output.metadata();
    let columns = build_child_nodes(inputs, FieldIndex::ROW, replacements);
    let reshape = Reshape::new(inputs.clone(), columns, metadata.clone());
    let new_inputs = SchemaIndex::new(reshape.output.clone());
    let mut calls = Vec::new();
    for call in &transform.calls {
        let whole_call = [(Vec::new(), call.result.clone())];
        let new_calls = match replacements.get(&call.argument) {
            Some(replacement) => &replacement.residual_calls[..],
            None => &whole_call,
        };
        for (inner_positions, result) in new_calls {
            let mut positions = inputs.list_positions(call.argument);
            positions.extend(inner_positions);
            calls.push(TransformCall {
                argument: new_inputs.find_descendant(&positions)?,
                function: call.function,
                result: result.clone(),
            });
        }
    }
    let transform = Transform::new(new_inputs, calls, metadata.clone());
    Some([Stage::Reshape(reshape), Stage::Transform(transform)])
}

/// Returns the nodes that output the children of `parent` unchanged, except for `replacements`.
fn build_child_nodes(
    inputs: &SchemaIndex,
    parent: FieldIndex,
    replacements: &BTreeMap<FieldIndex, &Unshredded>,
) -> Vec<Node> {
    let build_node = |index| match replacements.range(index..).next() {
        Some((&argument, replacement)) if argument == index => replacement.node.clone(),
        Some((&argument, _)) if inputs.contains(index, argument) => {
            let children = build_child_nodes(inputs, index, replacements);
            build_parent_node(inputs.field(index), index, children)
        }
        _ => build_input_node(inputs, index),
    };
    inputs.children(parent).map(build_node).collect()
}
