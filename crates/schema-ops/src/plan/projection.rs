//! A selection of the fields of a schema, at any depth.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_schema::{FieldRef, Fields, Schema};

use super::node::{Expr, Node};
use super::schema_index::{FieldIndex, SchemaIndex};
use super::stage::Reshape;
use crate::types::{Shape, with_children};

/// The selected descendants of a row or a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Projection {
    /// The field with all of its descendants.
    All,
    /// The field's nulls and offsets, and the children at these positions.
    Children(BTreeMap<usize, Projection>),
}

/// Why a plan cannot be projected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProjectionError {
    /// A projection selects a child that the plan's output does not have.
    #[error(
        "the projection selects child {position} of {}, which has {child_count} children",
        if path.is_empty() { "the row" } else { path }
    )]
    ChildOutOfRange {
        /// The path of the parent field. It is empty for the row.
        path: String,
        /// The selected position.
        position: usize,
        /// The number of children of the parent field.
        child_count: usize,
    },
    /// A node of a manually built plan refers to a field that its stage's input does not have.
    #[error("node {name:?} is anchored at field {index}, but its input has {field_count} fields")]
    AnchorOutOfRange {
        /// The name of the node's field.
        name: String,
        /// The depth-first index of the anchor.
        index: usize,
        /// The number of input fields at every depth, including the row.
        field_count: usize,
    },
}

impl Projection {
    /// The projection that selects no children.
    pub(super) const EMPTY: Self = Self::Children(BTreeMap::new());

    /// Returns the projection of the child at `position`, if that child is selected.
    pub fn get_child(&self, position: usize) -> Option<&Self> {
        match self {
            Self::All => Some(self),
            Self::Children(children) => children.get(&position),
        }
    }

    /// Returns the selected items of `children`, each with its own projection.
    pub fn select_children<T>(
        &self,
        children: impl IntoIterator<Item = T>,
    ) -> impl Iterator<Item = (T, &Self)> {
        children
            .into_iter()
            .enumerate()
            .filter_map(|(position, child)| Some((child, self.get_child(position)?)))
    }

    /// Returns `field` with only the selected descendants.
    pub fn project_field(&self, field: &FieldRef) -> FieldRef {
        if *self == Self::All {
            return field.clone();
        }
        let children = self
            .select_children(Shape::from_field(field).children())
            .map(|(child, projection)| projection.project_field(child));
        let data_type = with_children(field.data_type(), children);
        Arc::new(field.as_ref().clone().with_data_type(data_type))
    }

    /// Extends this projection of the field `index` of `inputs` with the children that a valid
    /// field needs: one leaf, which stores its nulls, and the key and value of a map.
    ///
    /// A field whose descendants are then all selected becomes [`Projection::All`].
    pub fn add_required_children(&mut self, inputs: &SchemaIndex, index: FieldIndex) {
        let Self::Children(children) = self else {
            return;
        };
        let required_count = if inputs.is_map_entries(index) {
            2
        } else {
            usize::from(index != FieldIndex::ROW && children.is_empty())
        };
        let mut selects_all = true;
        for (position, child_index) in inputs.children(index).enumerate() {
            if position < required_count {
                children.entry(position).or_insert(Self::EMPTY);
            }
            match children.get_mut(&position) {
                Some(child) => {
                    child.add_required_children(inputs, child_index);
                    selects_all &= *child == Self::All;
                }
                None => selects_all = false,
            }
        }
        if selects_all {
            *self = Self::All;
        }
    }

    /// Checks that the field `index` of `inputs` has every child that this projection selects.
    /// Children of a leaf are ignored, because a leaf is always selected entirely.
    pub(super) fn check_positions(
        &self,
        inputs: &SchemaIndex,
        index: FieldIndex,
    ) -> Result<(), ProjectionError> {
        let shape = inputs.shape(index);
        let (Self::Children(children), Shape::Struct(_) | Shape::List(_)) = (self, shape) else {
            return Ok(());
        };
        let child_count = shape.children().len();
        if let Some((&position, _)) = children.range(child_count..).next() {
            return Err(ProjectionError::ChildOutOfRange {
                path: inputs.format_path(index),
                position,
                child_count,
            });
        }
        for (child_index, child) in self.select_children(inputs.children(index)) {
            child.check_positions(inputs, child_index)?;
        }
        Ok(())
    }

    /// Returns the projection of the input row that `stage` reads.
    pub(super) fn from_stage_inputs(stage: &Reshape) -> Self {
        let mut projection = Self::EMPTY;
        for column in &stage.columns {
            projection.add_node_inputs(&stage.inputs, column);
        }
        projection.add_required_children(&stage.inputs, FieldIndex::ROW);
        projection
    }

    /// Adds the fields that `node` reads to this projection of the row of `inputs`.
    fn add_node_inputs(&mut self, inputs: &SchemaIndex, node: &Node) {
        match (&node.expr, self.select_field(inputs, node.anchor())) {
            (Expr::Input(_), Some(projection)) => *projection = Self::All,
            (Expr::Call { argument, .. }, _) => self.add_node_inputs(inputs, argument),
            _ => {
                for child in node.children() {
                    self.add_node_inputs(inputs, child);
                }
            }
        }
    }

    /// Returns whether this projection of the row of `inputs` selects any part of the field `index`.
    pub(super) fn contains_field(&self, inputs: &SchemaIndex, index: FieldIndex) -> bool {
        let mut positions = inputs.list_positions(index).into_iter();
        positions.try_fold(self, Self::get_child).is_some()
    }

    /// Adds the field `index` to this projection of the row of `inputs`, and returns the field's
    /// projection. Returns `None` if an ancestor is selected entirely.
    pub(super) fn select_field(
        &mut self,
        inputs: &SchemaIndex,
        index: FieldIndex,
    ) -> Option<&mut Self> {
        if index == FieldIndex::ROW {
            return Some(self);
        }
        let Self::Children(siblings) = self.select_field(inputs, inputs.parent(index))? else {
            return None;
        };
        Some(
            siblings
                .entry(inputs.position(index))
                .or_insert(Self::EMPTY),
        )
    }

    /// Extends this projection of `nodes` to entirely select each field that is opaque to the stage
    /// with `inputs`, although a later stage may address its children.
    pub(super) fn select_opaque_fields(&mut self, inputs: &SchemaIndex, nodes: &[Node]) {
        let Self::Children(children) = self else {
            return;
        };
        for (&position, child) in children {
            let node = &nodes[position];
            match node.expr {
                Expr::Input(index) => child.add_required_children(inputs, index),
                Expr::Const { .. } | Expr::Call { .. } => *child = Self::All,
                Expr::Struct { .. } | Expr::List { .. } => {
                    child.select_opaque_fields(inputs, node.children());
                }
            }
        }
    }

    /// Applies this projection to the row of `inputs`. Returns the projected schema, and a table
    /// from the [index](FieldIndex::index) of each selected field to its index in that schema.
    pub(super) fn project_schema(&self, inputs: &SchemaIndex) -> (SchemaIndex, Vec<FieldIndex>) {
        let fields: Fields = self
            .select_children(inputs.schema().fields())
            .map(|(field, projection)| projection.project_field(field))
            .collect();
        let projected = SchemaIndex::new(Arc::new(Schema::new(fields)));
        let mut new_indices = vec![FieldIndex::ROW; inputs.field_count()];
        let mut pending = vec![((FieldIndex::ROW, self), FieldIndex::ROW)];
        while let Some(((old_index, projection), new_index)) = pending.pop() {
            new_indices[old_index.index()] = new_index;
            let selected_children = projection.select_children(inputs.children(old_index));
            pending.extend(selected_children.zip(projected.children(new_index)));
        }
        (projected, new_indices)
    }

    /// Applies this projection to `nodes`, the children of an output node of a stage with `inputs`.
    pub(super) fn project_nodes(&self, inputs: &SchemaIndex, nodes: &[Node]) -> Vec<Node> {
        self.select_children(nodes)
            .map(|(node, projection)| projection.project_node(inputs, node))
            .collect()
    }

    fn project_node(&self, inputs: &SchemaIndex, node: &Node) -> Node {
        if *self == Self::All {
            return node.clone();
        }
        let field = self.project_field(&node.field);
        let anchor = node.anchor();
        let mut children = match &node.expr {
            Expr::Input(_) => self.project_nodes(inputs, &build_identity_nodes(inputs, anchor)),
            _ => self.project_nodes(inputs, node.children()),
        };
        let expr = match Shape::from_field(&field) {
            Shape::List(_) => Expr::List {
                anchor,
                item: Box::new(children.remove(0)),
            },
            _ => Expr::Struct { children, anchor },
        };
        Node { field, expr }
    }
}

/// Returns nodes that output the children of the field `parent` of `inputs` unchanged.
pub(super) fn build_identity_nodes(inputs: &SchemaIndex, parent: FieldIndex) -> Vec<Node> {
    inputs
        .children(parent)
        .map(|index| Node::from_input(inputs, index))
        .collect()
}
