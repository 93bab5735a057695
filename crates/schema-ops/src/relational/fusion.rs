//! Combines two consecutive reshape stages into one, so that unchanged Parquet pages are copied.

use crate::plan::{Expr, FieldIndex, Node, Reshape, Shape};

/// Returns one stage that computes `second` from the input of `first`.
///
/// Each column of `second` must be a constant of the row, or an input field whose ancestors are all
/// structs. Returns `None` if such a field is inside a value that is opaque to `first`.
pub(super) fn fuse_stages(first: &Reshape, second: &Reshape) -> Option<Reshape> {
    let fuse_column = |column: &Node| {
        let expr = match column.expr {
            Expr::Input(index) => find_expr(first, &second.inputs.list_positions(index))?,
            _ => column.expr.clone(),
        };
        let field = column.field.clone();
        Some(Node { field, expr })
    };
    Some(Reshape {
        inputs: first.inputs.clone(),
        columns: second
            .columns
            .iter()
            .map(fuse_column)
            .collect::<Option<_>>()?,
        output: second.output.clone(),
    })
}

/// Returns the expression of the output field of `stage` that `positions` lead to through structs.
///
/// It is also valid for a top-level column, because a node has the nulls of its anchor's ancestors.
fn find_expr(stage: &Reshape, positions: &[usize]) -> Option<Expr> {
    let mut nodes = stage.columns.as_slice();
    for (depth, &position) in positions.iter().enumerate() {
        let remaining_positions = &positions[depth + 1..];
        match &nodes[position].expr {
            expr if remaining_positions.is_empty() => return Some(expr.clone()),
            Expr::Struct { children, .. } => nodes = children,
            Expr::Input(index) => {
                return find_input(stage, *index, remaining_positions).map(Expr::Input);
            }
            null @ Expr::Const { value: None, .. } => return Some(null.clone()),
            _ => return None,
        }
    }
    None
}

/// Returns the descendant of the input field `ancestor` of `stage` at `positions`.
fn find_input(stage: &Reshape, ancestor: FieldIndex, positions: &[usize]) -> Option<FieldIndex> {
    let inputs = &stage.inputs;
    positions
        .iter()
        .try_fold(ancestor, |parent, &position| match inputs.shape(parent) {
            Shape::Struct(_) => inputs.children(parent).nth(position),
            _ => None,
        })
}
