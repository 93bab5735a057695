//! Rebuilds the nodes of a reshape stage for a projected input, with only the requested fields.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Metadata, Schema};
use nestwright_schema_ops::plan::{
    Expr, FieldIndex, Literal, Node, Projection, Reshape, SchemaIndex, Shape, with_children,
};

use super::request::{NULLS_ONLY, add_key_and_value, iter_requested};
use super::stage_input::StageInput;
use crate::schema::SchemaNode;

/// The top-level columns of a projected reshape stage.
pub(super) struct ProjectedColumns {
    columns: Vec<Node>,
    /// The fields of the original output that `columns` have. It includes the request.
    projection: Projection,
}

impl ProjectedColumns {
    /// Returns the columns of `reshape` that `request` selects, computed from `input`.
    pub(super) fn from_reshape(
        reshape: &Reshape,
        request: &Projection,
        input: &StageInput,
    ) -> Self {
        let columns = iter_requested(request, &reshape.columns).map(|(position, node, request)| {
            (
                position,
                project_node(&reshape.inputs, node, request, input),
            )
        });
        Self::from_nodes(columns)
    }

    /// Returns the columns of `input` that `request` selects. `schema` is the original input.
    pub(super) fn from_input(schema: &Schema, request: &Projection, input: &StageInput) -> Self {
        Self::from_nodes(project_input_children(
            FieldIndex::ROW,
            schema.fields(),
            request,
            input,
        ))
    }

    fn from_nodes(nodes: impl IntoIterator<Item = (usize, ProjectedNode)>) -> Self {
        let (columns, projections) = nodes
            .into_iter()
            .map(|(position, child)| (child.node, (position, child.projection)))
            .unzip();
        Self {
            columns,
            projection: Projection::Children(projections),
        }
    }

    /// Gives each field the repetition that it has in `output_columns`, which are stored. A map key
    /// that is wrongly optional then keeps its definition level.
    pub(super) fn apply_repetitions(&mut self, output_columns: &[SchemaNode]) {
        apply_repetitions(&mut self.columns, &self.projection, output_columns);
    }

    /// Returns the stage that computes the columns from `input`, and the projection of its output.
    pub(super) fn into_stage(self, input: StageInput) -> (Reshape, Projection) {
        let stage = Reshape::new(input.index, self.columns, Metadata::new());
        (stage, self.projection)
    }
}

/// A rebuilt node, and the descendants of the original node that it has.
struct ProjectedNode {
    node: Node,
    projection: Projection,
}

impl ProjectedNode {
    /// Returns the node that has all descendants of the original, with `data_type` and `expr`.
    fn new_complete(field: &FieldRef, data_type: &DataType, expr: Expr) -> Self {
        let field = if field.data_type() == data_type {
            field.clone()
        } else {
            Arc::new(Field::clone(field).with_data_type(data_type.clone()))
        };
        Self {
            node: Node { field, expr },
            projection: Projection::All,
        }
    }

    /// Returns the node that substitutes for `field` with only the nulls of `anchor`.
    fn new_placeholder(field: &Field, anchor: FieldIndex) -> Self {
        let field = Field::new(field.name(), DataType::Boolean, field.is_nullable());
        let expr = Expr::Const {
            value: Some(Literal::Boolean(true)),
            anchor,
        };
        Self {
            node: Node {
                field: Arc::new(field),
                expr,
            },
            projection: NULLS_ONLY,
        }
    }

    /// Returns the struct, list or map `field` with only `children`, for `request`.
    fn new_parent(
        field: &FieldRef,
        anchor: FieldIndex,
        request: &Projection,
        children: Vec<(usize, Self)>,
        input: &StageInput,
    ) -> Self {
        let ProjectedColumns {
            columns: mut children,
            projection,
        } = ProjectedColumns::from_nodes(children);
        let child_fields = children.iter().map(|child| child.field.clone());
        let (data_type, expr) = match Shape::from_data_type(field.data_type()) {
            Shape::List(_) => {
                let data_type = with_children(input.index.field(anchor).data_type(), child_fields);
                let item = Box::new(children.remove(0));
                (data_type, Expr::List { anchor, item })
            }
            _ => (
                DataType::Struct(child_fields.collect()),
                Expr::Struct { children, anchor },
            ),
        };
        if *request == Projection::All {
            return Self::new_complete(field, &data_type, expr);
        }
        // Later stages would not enter a field that has the metadata of an extension type.
        let field = Arc::new(Field::new(field.name(), data_type, field.is_nullable()));
        Self {
            node: Node { field, expr },
            projection,
        }
    }
}

/// Rebuilds `node`, whose anchors refer to `original`, for `request` and `input`.
fn project_node(
    original: &SchemaIndex,
    node: &Node,
    request: &Projection,
    input: &StageInput,
) -> ProjectedNode {
    let field = &node.field;
    let anchor = input.resolve_field(original, node.anchor());
    match &node.expr {
        Expr::Const { value, .. } => {
            let value = value.clone();
            ProjectedNode::new_complete(field, field.data_type(), Expr::Const { value, anchor })
        }
        _ if *request == NULLS_ONLY && !node.is_constant() => {
            ProjectedNode::new_placeholder(field, anchor)
        }
        Expr::Call { function, argument } => {
            let expr = Expr::Call {
                function: function.clone(),
                argument: Box::new(project_node(original, argument, &Projection::All, input).node),
            };
            ProjectedNode::new_complete(field, field.data_type(), expr)
        }
        Expr::Input(index) if input.find_field(original, *index).is_none() => {
            build_absent_field(field, anchor, request, input)
        }
        Expr::Input(_) => project_input(field, anchor, request, input),
        Expr::Struct { .. } | Expr::List { .. } => {
            let request = match node.expr {
                Expr::List { .. } => complete_map_request(request, anchor, input),
                _ => Cow::Borrowed(request),
            };
            let children = iter_requested(&request, node.children())
                .map(|(position, child, request)| {
                    (position, project_node(original, child, request, input))
                })
                .collect();
            ProjectedNode::new_parent(field, anchor, &request, children, input)
        }
    }
}

/// Returns the node that outputs `request` of the field `index` of `input`, as `field`.
fn project_input(
    field: &FieldRef,
    index: FieldIndex,
    request: &Projection,
    input: &StageInput,
) -> ProjectedNode {
    if *request == NULLS_ONLY {
        return ProjectedNode::new_placeholder(field, index);
    }
    let input_field = input.index.field(index);
    if *request == Projection::All || input_field.extension_type_name().is_some() {
        return ProjectedNode::new_complete(field, input_field.data_type(), Expr::Input(index));
    }
    let request = complete_map_request(request, index, input);
    let child_fields = Shape::from_data_type(field.data_type()).children();
    let children = project_input_children(index, child_fields, &request, input);
    ProjectedNode::new_parent(field, index, &request, children, input)
}

/// Calls [`project_input`] for each child of `parent` that `request` selects from `fields`.
fn project_input_children(
    parent: FieldIndex,
    fields: &[FieldRef],
    request: &Projection,
    input: &StageInput,
) -> Vec<(usize, ProjectedNode)> {
    iter_requested(request, fields)
        .map(|(position, field, request)| {
            // A field is absent if it is never null, and only nulls are requested from it.
            let child = match input.find_child(parent, position) {
                Some(index) => project_input(field, index, request, input),
                None => build_absent_field(field, parent, request, input),
            };
            (position, child)
        })
        .collect()
}

/// Returns `request` of `field`, a struct or a leaf that has only the nulls of its `ancestor`.
fn build_absent_field(
    field: &FieldRef,
    ancestor: FieldIndex,
    request: &Projection,
    input: &StageInput,
) -> ProjectedNode {
    if *request == NULLS_ONLY {
        return ProjectedNode::new_placeholder(field, ancestor);
    }
    let child_fields = Shape::from_data_type(field.data_type()).children();
    let children = iter_requested(request, child_fields)
        .map(|(position, child, request)| {
            (
                position,
                build_absent_field(child, ancestor, request, input),
            )
        })
        .collect();
    ProjectedNode::new_parent(field, ancestor, request, children, input)
}

/// Returns `request`, with both children of the entries if the field `index` of `input` is a map.
/// A stage cannot convert a map to a list.
fn complete_map_request<'a>(
    request: &'a Projection,
    index: FieldIndex,
    input: &StageInput,
) -> Cow<'a, Projection> {
    match input.index.field(index).data_type() {
        DataType::Map(..) => add_key_and_value(request),
        _ => Cow::Borrowed(request),
    }
}

/// See [`ProjectedColumns::apply_repetitions`]. `nodes` are the `projection` of `stored_nodes`.
fn apply_repetitions(nodes: &mut [Node], projection: &Projection, stored_nodes: &[SchemaNode]) {
    for (node, (_, stored_node, projection)) in nodes
        .iter_mut()
        .zip(iter_requested(projection, stored_nodes))
    {
        let children = match &mut node.expr {
            _ if matches!(node.field.data_type(), DataType::Map(..)) => &mut [],
            Expr::Struct { children, .. } => &mut children[..],
            Expr::List { item, .. } => std::slice::from_mut(&mut **item),
            Expr::Input(_) | Expr::Const { .. } | Expr::Call { .. } => &mut [],
        };
        let field = Arc::make_mut(&mut node.field);
        field.set_nullable(stored_node.is_optional);
        if !children.is_empty() {
            apply_repetitions(children, projection, &stored_node.children);
            let child_fields = children.iter().map(|child| child.field.clone());
            field.set_data_type(with_children(field.data_type(), child_fields));
        }
    }
}

/// Returns the stage that outputs the columns of `inputs` whose positions satisfy `is_selected`.
pub(super) fn select_columns(inputs: SchemaIndex, is_selected: impl Fn(usize) -> bool) -> Reshape {
    let columns = inputs
        .children(FieldIndex::ROW)
        .filter(|&index| is_selected(inputs.position(index)))
        .map(|index| Node {
            field: inputs.field(index).clone(),
            expr: Expr::Input(index),
        })
        .collect();
    Reshape::new(inputs, columns, Metadata::new())
}
