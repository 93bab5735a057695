//! The operations of a compiled reshape stage.

use std::sync::Arc;

use arrow_schema::{FieldRef, Fields, SchemaRef};
use nestwright_schema_ops::plan::{FieldIndex, SchemaIndex};
use nestwright_schema_ops::quote_name;

use crate::constant::Constant;
use crate::function::ScalarFunction;

/// A compiled reshape stage.
#[derive(Debug)]
pub(crate) struct Program {
    pub(super) inputs: SchemaIndex,
    pub(super) output: SchemaRef,
    pub(super) scope: Scope,
    pub(super) columns: Vec<Operation>,
}

/// The inputs that are shared by the operations on arrays of one length: those of the row, or those
/// of the elements of one list.
#[derive(Debug, Default)]
pub(super) struct Scope {
    /// The input structs whose children are read, parents first. The children of `structs[n]` are
    /// sibling group `n + 1`.
    pub(super) structs: Vec<ArrayIndex>,
    /// The masks that the operations apply. Each refers only to earlier ones.
    pub(super) masks: Vec<NullMask>,
}

/// Identifies an input array in a [`Scope`].
#[derive(Clone, Copy, Debug)]
pub(super) struct ArrayIndex {
    /// The sibling group. Group 0 is the columns of the batch, or the values of the scope's list.
    pub(super) group: u32,
    /// The position of the array in its group.
    pub(super) position: u32,
}

/// The union of the nulls of an input array and those of its parent's mask.
#[derive(Debug)]
pub(super) struct NullMask {
    /// An index into [`Scope::masks`].
    pub(super) parent_mask_index: Option<u32>,
    pub(super) array: ArrayIndex,
}

/// Builds one output array.
#[derive(Debug)]
pub(super) struct Operation {
    pub(super) kind: OperationKind,
    /// The nulls that the array inherits from the input, as an index into [`Scope::masks`].
    pub(super) mask_index: Option<u32>,
    /// Whether the output field is required although the array may have a visible null.
    pub(super) checks_nulls: bool,
    /// The input field whose path errors report.
    pub(super) anchor: FieldIndex,
}

impl Operation {
    /// Returns the path that errors report: that of the anchor in `inputs`, followed by the name of
    /// a constant.
    pub(super) fn format_path(&self, inputs: &SchemaIndex) -> String {
        match &self.kind {
            OperationKind::Call(call) => call.argument.format_path(inputs),
            OperationKind::Const(operation) => {
                let name = quote_name(&operation.name);
                match self.anchor {
                    FieldIndex::ROW => name.to_string(),
                    anchor => format!("{}.{name}", inputs.format_path(anchor)),
                }
            }
            _ => inputs.format_path(self.anchor),
        }
    }
}

#[derive(Debug)]
pub(super) enum OperationKind {
    Input(ArrayIndex),
    Struct(Box<StructOperation>),
    List(Box<ListOperation>),
    Const(Box<ConstOperation>),
    Call(Box<CallOperation>),
}

/// Builds a struct array from other operations.
#[derive(Debug)]
pub(super) struct StructOperation {
    pub(super) fields: Fields,
    pub(super) children: Vec<Operation>,
    /// Whether the struct has the nulls of its parent. Arrow allows a required child to be null
    /// only where its direct parent is.
    pub(super) inherits_nulls: bool,
}

/// Builds a list or map array from the offsets of an input array and new elements.
#[derive(Debug)]
pub(super) struct ListOperation {
    pub(super) input: ArrayIndex,
    pub(super) item_field: FieldRef,
    /// The scope of `item`.
    pub(super) scope: Scope,
    pub(super) item: Operation,
    pub(super) item_cost: SlotCost,
}

/// Repeats a constant.
#[derive(Debug)]
pub(super) struct ConstOperation {
    pub(super) constant: Constant,
    /// The name of the output field, which errors report because there is no input field.
    pub(super) name: String,
}

/// Applies a function to the output of another operation.
#[derive(Debug)]
pub(super) struct CallOperation {
    pub(super) function: Arc<dyn ScalarFunction>,
    pub(super) argument: Operation,
    /// The field whose type the output of `function` must have.
    pub(super) output_field: FieldRef,
}

/// The greatest cost of an operation for each slot, in increasing order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SlotCost {
    /// The operation takes constant time.
    Zero,
    /// The operation combines validity bitmaps.
    Bit,
    /// The operation writes or checks values.
    Value,
}
