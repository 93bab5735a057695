//! Builders of arrays, batches and plans.

use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, RecordBatch, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Metadata};
use nestwright_exec::{Error, Reshaper};
use nestwright_schema_ops::Recipe;
use nestwright_schema_ops::plan::{Expr, FieldIndex, Function, Node, Plan, Reshape, SchemaIndex};

/// Returns a batch of nullable `columns`.
pub(crate) fn build_batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    let columns = columns.map(|(name, array)| (name, array, true));
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

/// Returns a list array that splits `values` into lists with `lengths`.
pub(crate) fn build_list(lengths: &[usize], values: ArrayRef) -> ArrayRef {
    let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths(lengths.iter().copied());
    Arc::new(ListArray::new(item, offsets, values, None))
}

/// Returns a struct array with `nulls` whose only field is `child`, named `child_name`.
pub(crate) fn build_struct(
    child_name: &str,
    child: ArrayRef,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let field = Field::new(child_name, child.data_type().clone(), true);
    Arc::new(StructArray::new(vec![field].into(), vec![child], nulls))
}

/// Returns a nullable node named `x`.
pub(crate) fn build_node(data_type: DataType, expr: Expr) -> Node {
    Node {
        field: Arc::new(Field::new("x", data_type, true)),
        expr,
    }
}

/// Returns a node that casts `argument` to `target_type`.
pub(crate) fn build_cast_node(argument: Node, target_type: DataType, lossy: bool) -> Node {
    let call = Expr::Call {
        function: Function::Cast { lossy },
        argument: Box::new(argument),
    };
    build_node(target_type, call)
}

/// Returns a node that outputs the first column of `inputs` unchanged.
pub(crate) fn build_first_column_node(inputs: &SchemaIndex) -> Node {
    let index = inputs.children(FieldIndex::ROW).next().unwrap();
    Node {
        field: inputs.field(index).clone(),
        expr: Expr::Input(index),
    }
}

/// Returns a plan that outputs `column` from `inputs`, without the planner's checks.
pub(crate) fn build_plan(inputs: &SchemaIndex, column: Node) -> Plan {
    let stage = Reshape::new(inputs.clone(), vec![column], Metadata::new());
    Plan::new(stage, Vec::new(), Vec::new())
}

/// Plans `recipe` for the schema of `input`, and compiles the plan.
pub(crate) fn build_reshaper(recipe: &Recipe, input: &RecordBatch) -> Reshaper {
    Reshaper::new(&recipe.plan(input.schema()).unwrap())
}

/// Returns a reshaper that casts the first column of `input` to `target_type`.
pub(crate) fn build_cast_reshaper(
    input: &RecordBatch,
    target_type: &DataType,
    lossy: bool,
) -> Reshaper {
    let inputs = SchemaIndex::new(input.schema());
    let column = build_cast_node(build_first_column_node(&inputs), target_type.clone(), lossy);
    Reshaper::new(&build_plan(&inputs, column))
}

/// Casts `array`, as the column `a`, to `target_type`. Asserts that the result is a valid array.
pub(crate) fn cast_array(
    array: ArrayRef,
    target_type: &DataType,
    lossy: bool,
) -> Result<ArrayRef, Error> {
    let input = build_batch([("a", array)]);
    let output = build_cast_reshaper(&input, target_type, lossy).apply(&input)?;
    let array = output.column(0).clone();
    array.to_data().validate_full().unwrap();
    assert_eq!(array.data_type(), target_type);
    Ok(array)
}
