//! Applies the stages of a plan, or a projection, to a schema tree.

use std::borrow::Cow;

use bytes::Bytes;
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{Expr, FieldIndex, Node, Projection, Stage};

use super::explode::{ExplodeStage, apply_explode, make_map_keys_required};
use super::field::get_field_id;
use super::from_arrow::{build_node, check_no_empty_struct};
use super::lookup::NodeLookup;
use super::relabel::{get_epoch_leaf_type, get_relabeled_input, update_annotation};
use super::transform::{ResolvedCall, apply_transform};
use super::{NodeKind, SchemaNode};
use crate::error::Result;
use crate::thrift::EMPTY_STRUCT;
use crate::types::Dialect;

/// The schema that a plan produces.
pub(crate) struct ReshapedSchema {
    /// The top-level fields.
    pub columns: Vec<SchemaNode>,
    /// The explode stages, in plan order.
    pub explodes: Vec<ExplodeStage>,
    /// The calls of all transform stages, in plan order.
    pub calls: Vec<ResolvedCall>,
}

/// Applies `plan` to the `input_columns` of a file in `input_dialect`.
pub(crate) fn reshape_schema(
    input_columns: &[SchemaNode],
    input_dialect: &Dialect,
    plan: &Plan,
) -> Result<ReshapedSchema> {
    let dialect = input_dialect.for_output(plan.output().metadata());
    let mut columns = Cow::Borrowed(input_columns);
    let mut explodes = Vec::new();
    let mut calls = Vec::new();
    for (stage_index, stage) in plan.stages().iter().enumerate() {
        match stage {
            Stage::Reshape(reshape) => {
                let builder = OutputNodeBuilder {
                    inputs: NodeLookup::new(&reshape.inputs, &columns),
                    dialect: &dialect,
                };
                columns = builder.build_outputs(&reshape.columns, false)?.into();
            }
            Stage::Explode(explode) => {
                let explode_index = explodes.len() as u32;
                explodes.push(ExplodeStage {
                    stage_index,
                    lists: apply_explode(explode, explode_index, columns.to_mut(), &dialect)?,
                    drop_empty: explode.drop_empty,
                });
            }
            Stage::Transform(transform) => {
                apply_transform(transform, columns.to_mut(), &dialect, &mut calls)?;
            }
        }
    }
    let mut columns = columns.into_owned();
    check_no_empty_struct(&columns)?;
    if !explodes.is_empty() {
        for column in &mut columns {
            make_map_keys_required(column);
        }
    }
    Ok(ReshapedSchema {
        columns,
        explodes,
        calls,
    })
}

/// Builds the output schema nodes of one reshape stage.
struct OutputNodeBuilder<'a> {
    inputs: NodeLookup<'a>,
    /// The dialect of the output file.
    dialect: &'a Dialect,
}

impl OutputNodeBuilder<'_> {
    /// Returns the schema node of each of `plan_nodes`. `is_parent_map` is whether they are the
    /// entries struct of a map.
    fn build_outputs(&self, plan_nodes: &[Node], is_parent_map: bool) -> Result<Vec<SchemaNode>> {
        // Collecting an iterator of results would leave up to half of the capacity unused.
        let mut nodes = Vec::with_capacity(plan_nodes.len());
        for plan_node in plan_nodes {
            nodes.push(self.build_output(plan_node, is_parent_map)?);
        }
        Ok(nodes)
    }

    fn build_output(&self, plan_node: &Node, is_parent_map: bool) -> Result<SchemaNode> {
        let field = &plan_node.field;
        let anchor = self.inputs.find_node(plan_node.anchor());
        let definition_level = self.inputs.get_definition_level(plan_node.anchor());
        let call_index = anchor.and_then(|anchor| anchor.call_index);
        let build_new_node = || {
            let mut node = build_node(field, self.dialect)?;
            node.definition_level = definition_level;
            node.edit_subtree(&mut |node| node.call_index = call_index);
            Result::Ok(node)
        };
        // A map key that is optional in violation of the format keeps its definition level.
        let is_optional = field.is_nullable()
            || anchor.is_some_and(|anchor| anchor.is_optional && !anchor.field.is_nullable());
        match &plan_node.expr {
            Expr::Input(field_index) => self.copy_input(*field_index, plan_node, is_optional),
            Expr::Call { .. } if let Some(field_index) = get_relabeled_input(plan_node) => {
                let mut node = self.copy_input(field_index, plan_node, is_optional)?;
                if let NodeKind::Leaf(leaf) = &mut node.kind {
                    leaf.embedded_field = Some(field.clone());
                }
                Ok(node)
            }
            Expr::Call { .. }
                if let Some(input) = anchor
                    && let Some(leaf_type) =
                        get_epoch_leaf_type(plan_node, input, self.dialect) =>
            {
                let mut node = self.copy_input(plan_node.anchor(), plan_node, is_optional)?;
                node.annotation = leaf_type.to_annotation().into();
                node.legacy_elements = None;
                if let NodeKind::Leaf(leaf) = &mut node.kind {
                    leaf.embedded_field = Some(field.clone());
                }
                Ok(node)
            }
            Expr::Call { .. } => {
                let mut node: SchemaNode = build_new_node()?;
                if let Some(anchor) = anchor
                    && matches!(anchor.kind, NodeKind::Leaf(_))
                {
                    node.input_leaves = anchor.input_leaves.clone();
                    node.exploded_by = anchor.exploded_by.clone();
                }
                Ok(node)
            }
            Expr::Const { .. } => build_new_node(),
            Expr::Struct { children, .. } => Ok(SchemaNode {
                field: field.clone(),
                is_optional,
                definition_level,
                annotation: if is_parent_map {
                    self.inputs.get_node(plan_node.anchor())?.annotation.clone()
                } else {
                    Bytes::from(EMPTY_STRUCT)
                },
                kind: NodeKind::STRUCT,
                children: self.build_outputs(children, false)?,
                legacy_elements: None,
                input_leaves: 0..0,
                exploded_by: Vec::new(),
                call_index,
            }),
            Expr::List { item, .. } => {
                let list_index = plan_node.anchor();
                let input = self.inputs.get_node(list_index)?;
                let is_map = matches!(input.kind, NodeKind::Map);
                let mut node =
                    input.with_children(self.build_outputs(plan_node.children(), is_map)?);
                node.field = field.clone();
                node.is_optional = is_optional;
                // One input list may have become several, which cannot share a field id.
                if let NodeKind::List {
                    repeated_group_id: group_id,
                    ..
                } = &mut node.kind
                    && self.inputs.schema_index.parent(item.anchor()) != list_index
                {
                    *group_id = None;
                }
                Ok(node)
            }
        }
    }

    /// Returns a copy of the input node `field_index` that has the field of `plan_node` and the
    /// repetition `is_optional`.
    fn copy_input(
        &self,
        field_index: FieldIndex,
        plan_node: &Node,
        is_optional: bool,
    ) -> Result<SchemaNode> {
        let input = self.inputs.get_node(field_index)?;
        let mut node = SchemaNode {
            field: plan_node.field.clone(),
            is_optional,
            ..input.clone()
        };
        if node.legacy_elements.is_some() && !has_same_element(input, &node) {
            node.legacy_elements = None;
        }
        update_annotation(&mut node, &input.field, self.dialect);
        Ok(node)
    }
}

/// Returns whether two nodes have the same name, repetition and field id.
fn has_same_element(left: &SchemaNode, right: &SchemaNode) -> bool {
    left.field.name() == right.field.name()
        && left.is_optional == right.is_optional
        && get_field_id(&left.field) == get_field_id(&right.field)
}

/// Returns the parts of the sibling `nodes` that `projection` selects.
pub(crate) fn project_nodes<'a>(
    nodes: &'a [SchemaNode],
    projection: &Projection,
) -> Cow<'a, [SchemaNode]> {
    if *projection == Projection::All {
        return Cow::Borrowed(nodes);
    }
    projection
        .select_children(nodes)
        .map(|(node, child_projection)| SchemaNode {
            field: child_projection.project_field(&node.field),
            ..node.with_children(project_nodes(&node.children, child_projection).into_owned())
        })
        .collect()
}
