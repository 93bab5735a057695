//! The input field that each output field of a stage is derived from, for every kind of stage.

use std::collections::HashMap;

use arrow_schema::FieldRef;

use crate::plan::node::{Expr, Node};
use crate::plan::schema_index::{FieldIndex, SchemaIndex, build_row_field};
use crate::plan::stage::Stage;
use crate::plan::transform::Transform;
use crate::types::Shape;

/// The lineage of the entire output of a stage.
pub(super) struct StageLineage<'a> {
    pub(super) inputs: &'a SchemaIndex,
    /// The output row, whose children are the output columns.
    pub(super) row: FieldLineage,
    /// Whether each input row becomes exactly one output row.
    pub(super) preserves_rows: bool,
}

/// The lineage of an output field at any depth.
pub(super) struct FieldLineage {
    pub(super) field: FieldRef,
    /// The input field that this field is derived from. `None` for a new field.
    pub(super) origin: Option<FieldIndex>,
    /// Whether this field has the values of `origin`, and its descendants have the same names.
    pub(super) is_unchanged: bool,
    pub(super) children: Vec<FieldLineage>,
}

impl<'a> StageLineage<'a> {
    pub(super) fn new(stage: &'a Stage) -> Self {
        let inputs = stage.inputs();
        let row_field = build_row_field(stage.output());
        let row = match stage {
            Stage::Reshape(reshape) => {
                let columns = FieldLineage::from_nodes(inputs, &reshape.columns, FieldIndex::ROW);
                FieldLineage::from_children(inputs, row_field, Some(FieldIndex::ROW), columns)
            }
            Stage::Explode(explode) => {
                FieldLineage::from_input(inputs, row_field, FieldIndex::ROW, &explode.lists)
            }
            Stage::Transform(transform) => {
                FieldLineage::from_transform(transform, row_field, FieldIndex::ROW)
            }
        };
        Self {
            inputs,
            row,
            preserves_rows: stage.preserves_rows(),
        }
    }

    /// Returns whether the output has exactly the fields and values of the input.
    pub(super) fn is_identity(&self) -> bool {
        self.row.is_unchanged && self.row.field == *self.inputs.field(FieldIndex::ROW)
    }

    /// Returns the input columns by name, without the names that several columns share.
    pub(super) fn index_input_columns(&self) -> HashMap<&'a str, FieldIndex> {
        let mut columns = HashMap::new();
        for index in self.inputs.children(FieldIndex::ROW) {
            columns
                .entry(self.inputs.field(index).name().as_str())
                .and_modify(|duplicate| *duplicate = None)
                .or_insert(Some(index));
        }
        columns
            .into_iter()
            .filter_map(|(name, index)| Some((name, index?)))
            .collect()
    }

    /// Returns the output columns by their origin. Of several copies of one input field, this
    /// selects the one that kept the name, or else the first.
    pub(super) fn index_output_columns(&self) -> HashMap<FieldIndex, &FieldLineage> {
        let mut columns = HashMap::new();
        for column in &self.row.children {
            if let Some(origin) = column.origin {
                let selected = columns.entry(origin).or_insert(column);
                if column.field.name() == self.inputs.field(origin).name() {
                    *selected = column;
                }
            }
        }
        columns
    }
}

impl FieldLineage {
    /// Returns the origin, if this field is unchanged.
    pub(super) fn get_unchanged_origin(&self) -> Option<FieldIndex> {
        if self.is_unchanged { self.origin } else { None }
    }

    fn from_nodes(inputs: &SchemaIndex, nodes: &[Node], parent_anchor: FieldIndex) -> Vec<Self> {
        nodes
            .iter()
            .map(|node| Self::from_node(inputs, node, parent_anchor))
            .collect()
    }

    fn from_node(inputs: &SchemaIndex, node: &Node, parent_anchor: FieldIndex) -> Self {
        match &node.expr {
            Expr::Input(index) => Self::from_input(inputs, node.field.clone(), *index, &[]),
            Expr::Const { .. } => Self::from_new_field(&node.field),
            Expr::Call { argument, .. } => Self {
                origin: Self::from_node(inputs, argument, parent_anchor).origin,
                ..Self::from_new_field(&node.field)
            },
            Expr::Struct { .. } | Expr::List { .. } => {
                let anchor = node.anchor();
                let children = Self::from_nodes(inputs, node.children(), anchor);
                let origin = (anchor != parent_anchor).then_some(anchor);
                Self::from_children(inputs, node.field.clone(), origin, children)
            }
        }
    }

    /// Returns the lineage of `field`, which has the structure of the input field `index`, except
    /// that each of `exploded_lists` is replaced by its element. A child that the input field
    /// lacks is new.
    fn from_input(
        inputs: &SchemaIndex,
        field: FieldRef,
        index: FieldIndex,
        exploded_lists: &[FieldIndex],
    ) -> Self {
        let origin = if exploded_lists.contains(&index) {
            inputs.children(index).next().unwrap_or(index)
        } else {
            index
        };
        if let Shape::Leaf = inputs.shape(origin) {
            return Self {
                field,
                origin: Some(origin),
                is_unchanged: true,
                children: Vec::new(),
            };
        }
        let mut input_children = inputs.children(origin);
        let children = Shape::from_data_type(field.data_type())
            .children()
            .iter()
            .map(|child| match input_children.next() {
                Some(index) => Self::from_input(inputs, child.clone(), index, exploded_lists),
                None => Self::from_new_field(child),
            })
            .collect();
        Self::from_children(inputs, field, Some(origin), children)
    }

    /// Returns the lineage of `field`, which `transform` outputs for its input field `index`.
    fn from_transform(transform: &Transform, field: FieldRef, index: FieldIndex) -> Self {
        let inputs = &transform.inputs;
        match transform.get_calls_within(index) {
            [] => Self::from_input(inputs, field, index, &[]),
            [call, ..] if call.argument == index => {
                let mut lineage = Self::from_new_field(&field);
                lineage.origin = Some(index);
                if let Some(value) = call.find_pivot_value(inputs) {
                    for child in &mut lineage.children {
                        *child = Self::from_input(inputs, child.field.clone(), value, &[]);
                    }
                }
                lineage
            }
            _ => {
                let children = Shape::from_data_type(field.data_type()).children().iter();
                let children = children
                    .zip(inputs.children(index))
                    .map(|(child, index)| Self::from_transform(transform, child.clone(), index))
                    .collect();
                Self::from_children(inputs, field, Some(index), children)
            }
        }
    }

    /// Returns the lineage of `field` if neither it nor any descendant has an origin.
    fn from_new_field(field: &FieldRef) -> Self {
        let child_fields = Shape::from_data_type(field.data_type()).children();
        Self {
            field: field.clone(),
            origin: None,
            is_unchanged: false,
            children: child_fields.iter().map(Self::from_new_field).collect(),
        }
    }

    /// Returns the lineage of the nested `field`, which is unchanged if `children` are exactly the
    /// unchanged children of `origin`.
    fn from_children(
        inputs: &SchemaIndex,
        field: FieldRef,
        origin: Option<FieldIndex>,
        children: Vec<Self>,
    ) -> Self {
        let is_same_child = |(child, index): (&Self, FieldIndex)| {
            child.get_unchanged_origin() == Some(index)
                && child.field.name() == inputs.field(index).name()
        };
        let is_unchanged = origin.is_some_and(|origin| {
            let mut pairs = children.iter().zip(inputs.children(origin));
            inputs.shape(origin).children().len() == children.len() && pairs.all(is_same_child)
        });
        Self {
            field,
            origin,
            is_unchanged,
            children,
        }
    }
}
