//! Projection pushdown: removes the fields that a plan's result does not depend on.

use arrow_schema::Metadata;

use super::node::{Expr, Node};
use super::projection::{Projection, ProjectionError, build_identity_nodes};
use super::schema_index::{FieldIndex, SchemaIndex};
use super::stage::{Explode, Plan, Reshape, Stage};
use super::transform::{Transform, TransformCall};

impl Plan {
    /// Returns the projection of the input that the plan reads, and a plan that computes the same
    /// result from the projected input.
    ///
    /// # Errors
    ///
    /// [`ProjectionError::AnchorOutOfRange`] for an invalid, manually built plan.
    pub fn prune_input(&self) -> Result<(Projection, Self), ProjectionError> {
        self.check_anchors()?;
        if let [Stage::Reshape(first_stage), later_stages @ ..] = self.stages()
            && let projection @ Projection::Children(_) = Projection::from_stage_inputs(first_stage)
        {
            let first_stage = with_projected_input(first_stage, &projection);
            let plan = Self::new(first_stage, later_stages.to_vec(), self.notes().to_vec());
            return Ok((projection, plan));
        }
        Ok((Projection::All, self.clone()))
    }

    /// Returns a plan that outputs only `projection` of this plan's result, without schema
    /// metadata. `projection` is extended with the fields that the result needs to be valid, such
    /// as the keys of a map.
    ///
    /// # Errors
    ///
    /// [`ProjectionError::ChildOutOfRange`] if `projection` does not match the output schema, and
    /// [`ProjectionError::AnchorOutOfRange`] for an invalid, manually built plan.
    pub fn project_output(&self, projection: &mut Projection) -> Result<Self, ProjectionError> {
        self.check_anchors()?;
        let output = SchemaIndex::new(self.output().clone());
        projection.check_positions(&output, FieldIndex::ROW)?;
        Ok(self.project_valid_output(&output, projection))
    }

    /// Like [`Self::project_output`], for a valid plan with the indexed `output`, and a `projection`
    /// that matches it.
    pub(super) fn project_valid_output(
        &self,
        output: &SchemaIndex,
        projection: &mut Projection,
    ) -> Self {
        projection.add_required_children(output, FieldIndex::ROW);
        let mut stages = self.stages().to_vec();
        let (inputs, columns) = match stages.pop_if(|stage| matches!(stage, Stage::Reshape(_))) {
            Some(Stage::Reshape(last_stage)) => (last_stage.inputs, last_stage.columns),
            _ => {
                let columns = build_identity_nodes(output, FieldIndex::ROW);
                (output.clone(), columns)
            }
        };
        projection.select_opaque_fields(&inputs, &columns);
        let columns = projection.project_nodes(&inputs, &columns);
        let last_stage = Reshape::new(inputs, columns, Metadata::new());
        stages.push(Stage::Reshape(last_stage));
        push_down_projection(&mut stages);
        self.with_stages(stages)
    }

    /// Checks that every node is anchored at a field of its stage's input.
    fn check_anchors(&self) -> Result<(), ProjectionError> {
        for stage in self.stages() {
            if let Stage::Reshape(reshape) = stage {
                check_node_anchors(&reshape.columns, reshape.inputs.field_count())?;
            }
        }
        Ok(())
    }
}

fn check_node_anchors(nodes: &[Node], field_count: usize) -> Result<(), ProjectionError> {
    for node in nodes {
        let index = node.anchor().index();
        if index >= field_count {
            return Err(ProjectionError::AnchorOutOfRange {
                name: node.field.name().clone(),
                index,
                field_count,
            });
        }
        match &node.expr {
            Expr::Call { argument, .. } => {
                check_node_anchors(std::slice::from_ref(argument), field_count)?;
            }
            _ => check_node_anchors(node.children(), field_count)?,
        }
    }
    Ok(())
}

/// Removes from each of `stages` the fields that a later stage drops, so that an explode does not
/// repeat them first, and a transform does not compute them.
pub(crate) fn push_down_projection(stages: &mut [Stage]) {
    for end in (3..=stages.len()).rev() {
        if let [Stage::Reshape(previous), stage, Stage::Reshape(next)] = &mut stages[end - 3..end] {
            match stage {
                Stage::Explode(explode) => push_through_explode(previous, explode, next),
                Stage::Transform(transform) => push_through_transform(previous, transform, next),
                Stage::Reshape(_) => {}
            }
        }
    }
}

/// Removes the fields that `next` does not read from `explode` and from the output of `previous`.
fn push_through_explode(previous: &mut Reshape, explode: &mut Explode, next: &mut Reshape) {
    let index_position = previous.columns.len();
    let mut projection = Projection::from_stage_inputs(next);
    let has_index = match &mut projection {
        Projection::All => return,
        Projection::Children(columns) => columns.remove(&index_position).is_some(),
    };
    // Before the explode, the element that `next` reads is the only child of a list.
    for &list in &explode.lists {
        if let Some(list) = projection.select_field(&explode.inputs, list) {
            let element = std::mem::replace(list, Projection::All);
            *list = Projection::Children([(0, element)].into());
        }
    }
    projection.add_required_children(&explode.inputs, FieldIndex::ROW);
    if projection == Projection::All {
        return;
    }
    let (inputs, new_indices) = project_stage_output(previous, &explode.inputs, &mut projection);

    // After the explode, the element replaces the list again.
    for &list in &explode.lists {
        if let Some(list @ Projection::Children(_)) = projection.select_field(&explode.inputs, list)
        {
            *list = list.get_child(0).cloned().unwrap_or(Projection::All);
        }
    }
    if has_index && let Projection::Children(columns) = &mut projection {
        columns.insert(index_position, Projection::All);
    }
    *next = with_projected_input(next, &projection);
    let lists = explode.lists.iter().map(|list| new_indices[list.index()]);
    *explode = Explode {
        inputs,
        lists: lists.collect(),
        drop_empty: explode.drop_empty,
        has_index,
        output: next.inputs.schema().clone(),
    };
}

/// Removes the fields that `next` does not read from `transform` and from the output of `previous`.
fn push_through_transform(previous: &mut Reshape, transform: &mut Transform, next: &mut Reshape) {
    // A function reads its whole argument, and returns its whole result. The projection then has
    // the same form before and after the stage.
    let mut projection = Projection::from_stage_inputs(next);
    for call in &transform.calls {
        if projection.contains_field(&transform.inputs, call.argument)
            && let Some(argument) = projection.select_field(&transform.inputs, call.argument)
        {
            *argument = Projection::All;
        }
    }
    projection.add_required_children(&transform.inputs, FieldIndex::ROW);
    if projection == Projection::All {
        return;
    }
    let (inputs, new_indices) = project_stage_output(previous, &transform.inputs, &mut projection);
    *next = with_projected_input(next, &projection);
    let calls = transform.calls.iter();
    let calls = calls
        .filter(|call| projection.contains_field(&transform.inputs, call.argument))
        .map(|call| TransformCall {
            argument: new_indices[call.argument.index()],
            ..call.clone()
        });
    *transform = Transform {
        inputs,
        calls: calls.collect(),
        output: next.inputs.schema().clone(),
    };
}

/// Applies `projection` to the indexed `output` of `stage`, after extending it with the fields that
/// `stage` cannot divide. Returns the result of [`Projection::project_schema`].
fn project_stage_output(
    stage: &mut Reshape,
    output: &SchemaIndex,
    projection: &mut Projection,
) -> (SchemaIndex, Vec<FieldIndex>) {
    projection.select_opaque_fields(&stage.inputs, &stage.columns);
    let columns = projection.project_nodes(&stage.inputs, &stage.columns);
    *stage = Reshape::new(stage.inputs.clone(), columns, Metadata::new());
    projection.project_schema(output)
}

/// Returns `stage` for an input to which `projection` was applied.
fn with_projected_input(stage: &Reshape, projection: &Projection) -> Reshape {
    let (inputs, new_indices) = projection.project_schema(&stage.inputs);
    let mut columns = stage.columns.clone();
    remap_anchors(&mut columns, &new_indices);
    Reshape {
        inputs,
        columns,
        output: stage.output.clone(),
    }
}

/// Replaces each anchor in `nodes`, at any depth, by its entry in `new_indices`.
pub(super) fn remap_anchors(nodes: &mut [Node], new_indices: &[FieldIndex]) {
    for node in nodes {
        match &mut node.expr {
            Expr::Input(index)
            | Expr::Struct { anchor: index, .. }
            | Expr::List { anchor: index, .. }
            | Expr::Const { anchor: index, .. } => *index = new_indices[index.index()],
            Expr::Call { .. } => {}
        }
        remap_anchors(node.operands_mut(), new_indices);
    }
}
