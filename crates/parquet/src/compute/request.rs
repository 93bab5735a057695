//! Traces a request for some output fields of a stage backwards, to the input fields that it needs.
//!
//! A request is a [`Projection`]. [`Projection::All`] asks for a field with its values and its exact
//! type, and a projection without children asks only for the nulls of a field.

use std::borrow::Cow;
use std::collections::BTreeMap;

use arrow_schema::DataType;
use nestwright_schema_ops::plan::{
    Explode, Expr, FieldIndex, Node, Projection, Reshape, SchemaIndex, Transform, TransformCall,
};

/// The request for only the nulls of a field, or for only the row count.
pub(crate) const NULLS_ONLY: Projection = Projection::Children(BTreeMap::new());

/// Returns the part of `request` at `positions`, after adding it if it is missing. Returns `None`
/// if an ancestor is requested entirely.
fn select_path<'a>(request: &'a mut Projection, positions: &[usize]) -> Option<&'a mut Projection> {
    positions
        .iter()
        .try_fold(request, |parent, &position| match parent {
            Projection::All => None,
            Projection::Children(children) => Some(children.entry(position).or_insert(NULLS_ONLY)),
        })
}

/// Extends `request` with the request `addition` for the field at `positions`.
pub(crate) fn add_request(request: &mut Projection, positions: &[usize], addition: &Projection) {
    let Some(request) = select_path(request, positions) else {
        return;
    };
    match addition {
        Projection::All => *request = Projection::All,
        Projection::Children(children) => {
            for (&position, child) in children {
                add_request(request, &[position], child);
            }
        }
    }
}

/// Returns the part of `request` at `positions`, if that field is requested.
pub(super) fn find_request<'a>(
    request: &'a Projection,
    positions: &[usize],
) -> Option<&'a Projection> {
    positions
        .iter()
        .try_fold(request, |parent, &position| parent.get_child(position))
}

/// Returns the position, the value and the request of each of `children` that `request` selects.
/// Unlike [`Projection::select_children`], it does not visit the others.
pub(super) fn iter_requested<'a, 'r, T>(
    request: &'r Projection,
    children: &'a [T],
) -> impl Iterator<Item = (usize, &'a T, &'r Projection)> {
    let (all_positions, selected) = match request {
        Projection::All => (0..children.len(), None),
        Projection::Children(selected) => (0..0, Some(selected)),
    };
    let selected = selected.into_iter().flatten();
    all_positions
        .map(move |position| (position, request))
        .chain(selected.map(|(&position, child)| (position, child)))
        .map(|(position, child)| (position, &children[position], child))
}

/// Returns `request` for a map, extended with at least the nulls of its key and its value.
pub(super) fn add_key_and_value(request: &Projection) -> Cow<'_, Projection> {
    if *request == Projection::All {
        return Cow::Borrowed(request);
    }
    let mut request = request.clone();
    select_path(&mut request, &[0, 0]);
    select_path(&mut request, &[0, 1]);
    Cow::Owned(request)
}

/// Returns the request for the input of `reshape` that `request` for its output needs.
pub(super) fn trace_reshape(reshape: &Reshape, request: &Projection) -> Projection {
    let mut input_request = NULLS_ONLY;
    for (_, column, request) in iter_requested(request, &reshape.columns) {
        trace_node(&reshape.inputs, column, request, &mut input_request);
    }
    input_request
}

/// Adds the fields of `inputs` that `request` for `node` needs to `input_request`.
fn trace_node(
    inputs: &SchemaIndex,
    node: &Node,
    request: &Projection,
    input_request: &mut Projection,
) {
    let positions = inputs.list_positions(node.anchor());
    select_path(input_request, &positions);
    match &node.expr {
        Expr::Input(_) => add_request(input_request, &positions, request),
        Expr::Call { argument, .. } if *request != NULLS_ONLY => {
            trace_node(inputs, argument, &Projection::All, input_request);
        }
        Expr::Call { .. } | Expr::Const { .. } => {}
        Expr::Struct { .. } | Expr::List { .. } => {
            // A list must stay a list even if its element is a constant that is anchored at it.
            if matches!(node.expr, Expr::List { .. }) && *request != NULLS_ONLY {
                select_path(input_request, &[&positions[..], &[0]].concat());
            }
            // A map is built only from a map, which an input remains only with both children.
            let has_child = |position| find_request(request, &[0, position]).is_some();
            if matches!(node.field.data_type(), DataType::Map(..)) && has_child(0) && has_child(1) {
                add_request(input_request, &positions, &add_key_and_value(&NULLS_ONLY));
            }
            for (_, child, request) in iter_requested(request, node.children()) {
                trace_node(inputs, child, request, input_request);
            }
        }
    }
}

/// The part of an explode that a request needs.
pub(super) struct ExplodeTrace {
    /// The lists whose elements are requested.
    pub lists: Vec<FieldIndex>,
    pub has_index: bool,
}

/// Converts `request` for the output of `explode` to the request for its input.
pub(super) fn trace_explode(explode: &Explode, request: &mut Projection) -> ExplodeTrace {
    let index_position = explode.inputs.schema().fields().len();
    let has_index = match request {
        Projection::All => explode.has_index,
        Projection::Children(columns) => columns.remove(&index_position).is_some(),
    };
    let mut lists = Vec::new();
    for &list in &explode.lists {
        let positions = explode.inputs.list_positions(list);
        if find_request(request, &positions).is_none() {
            continue;
        }
        lists.push(list);
        if let Some(list_request @ Projection::Children(_)) = select_path(request, &positions) {
            let element_request = std::mem::replace(list_request, NULLS_ONLY);
            *list_request = Projection::Children([(0, element_request)].into());
        }
    }
    ExplodeTrace { lists, has_index }
}

/// Replaces the projection of the list at `positions` in `projection` with that of its element.
pub(super) fn replace_list_with_element(projection: &mut Projection, positions: &[usize]) {
    if let Some(list) = select_path(projection, positions) {
        *list = list.get_child(0).cloned().unwrap_or(NULLS_ONLY);
    }
}

/// The calls of a transform stage, by the positions of their arguments.
pub(super) struct CallsByPosition<'a> {
    calls: BTreeMap<Vec<usize>, &'a TransformCall>,
}

impl<'a> CallsByPosition<'a> {
    pub(super) fn new(transform: &'a Transform) -> Self {
        let inputs = &transform.inputs;
        let calls = transform.calls.iter();
        Self {
            calls: calls
                .map(|call| (inputs.list_positions(call.argument), call))
                .collect(),
        }
    }

    /// Converts `request` for the stage's output to the request for its input. Returns the calls
    /// whose results are requested.
    pub(super) fn trace_request(&self, request: &mut Projection) -> Vec<&'a TransformCall> {
        let mut calls = Vec::new();
        self.collect_calls(&mut Vec::new(), request, &mut calls);
        calls
    }

    fn collect_calls(
        &self,
        positions: &mut Vec<usize>,
        request: &mut Projection,
        calls: &mut Vec<&'a TransformCall>,
    ) {
        if self.calls.contains_key(positions) {
            *request = Projection::All;
        }
        let Projection::Children(children) = request else {
            let later_calls = self.calls.range(positions.clone()..);
            let calls_within = later_calls.take_while(|(path, _)| path.starts_with(positions));
            return calls.extend(calls_within.map(|(_, &call)| call));
        };
        for (&position, child) in children {
            positions.push(position);
            self.collect_calls(positions, child, calls);
            positions.pop();
        }
    }
}
