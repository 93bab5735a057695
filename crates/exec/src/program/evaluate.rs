//! Runs a [`Program`] on a batch.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray};
use arrow_buffer::NullBuffer;
use arrow_schema::ArrowError;
use nestwright_schema_ops::plan::SchemaIndex;

use super::operation::{
    ArrayIndex, CallOperation, ListOperation, Operation, OperationKind, Program, Scope, SlotCost,
    StructOperation,
};
use crate::bitmap::{NullUnionBatch, contains_nulls, union_nulls};
use crate::error::Error;
use crate::list::ListParts;
use crate::nulls::{add_nulls, get_logical_nulls, remove_nulls, remove_source_text, with_nulls};
use crate::visibility::ParentArray;

impl Program {
    /// Reshapes `batch`, whose first row has the index `first_row` in the entire input.
    ///
    /// # Safety
    ///
    /// The columns of `batch` must have exactly the types of the stage's input schema.
    pub(crate) unsafe fn run_unchecked(
        &self,
        batch: &RecordBatch,
        first_row: u64,
    ) -> Result<RecordBatch, Error> {
        let row_count = batch.num_rows();
        let evaluator = ScopeEvaluator {
            first_row,
            ..ScopeEvaluator::new(&self.inputs, &self.scope, batch.columns(), row_count)
        };
        let columns = evaluator.build_arrays(&self.columns, &ParentArray::ROW)?;
        // SAFETY: each operation outputs the type of its field and the length of its scope. See the
        // documentation of the `program` module.
        Ok(unsafe { RecordBatch::new_unchecked(self.output.clone(), columns, row_count) })
    }
}

/// A [`Scope`] that is bound to the arrays of one batch.
struct ScopeEvaluator<'a> {
    inputs: &'a SchemaIndex,
    /// The length of every array in the scope.
    len: usize,
    first_row: u64,
    /// The arrays of each sibling group.
    groups: Vec<&'a [ArrayRef]>,
    /// The nulls of each of [`Scope::masks`]. `None` if it has none in this batch.
    masks: Vec<Option<Cow<'a, NullBuffer>>>,
}

impl<'a> ScopeEvaluator<'a> {
    /// Binds `scope` to `root_arrays`, which are sibling group 0 and have the length `len`.
    fn new(
        inputs: &'a SchemaIndex,
        scope: &Scope,
        root_arrays: &'a [ArrayRef],
        len: usize,
    ) -> Self {
        let mut evaluator = Self {
            inputs,
            len,
            first_row: 0,
            groups: Vec::with_capacity(scope.structs.len() + 1),
            masks: Vec::with_capacity(scope.masks.len()),
        };
        evaluator.groups.push(root_arrays);
        for &index in &scope.structs {
            let children = evaluator.get_array(index).as_struct().columns();
            evaluator.groups.push(children);
        }
        for mask in &scope.masks {
            let array_nulls = get_logical_nulls(evaluator.get_array(mask.array).as_ref());
            let parent_nulls = mask
                .parent_mask_index
                .and_then(|index| evaluator.masks[index as usize].as_ref());
            let nulls = match (array_nulls, parent_nulls) {
                (Some(nulls), Some(parent_nulls)) if !contains_nulls(&nulls, parent_nulls) => {
                    Some(Cow::Owned(union_nulls(&nulls, parent_nulls)))
                }
                (None, parent_nulls) => parent_nulls.cloned(),
                (nulls, _) => nulls,
            };
            evaluator.masks.push(nulls);
        }
        evaluator
    }

    fn get_array(&self, index: ArrayIndex) -> &'a ArrayRef {
        &self.groups[index.group as usize][index.position as usize]
    }

    fn get_mask(&self, operation: &Operation) -> Option<&NullBuffer> {
        self.masks[operation.mask_index? as usize].as_deref()
    }

    /// Builds the children of `parent`, one for each of `operations`.
    ///
    /// This is the hot loop for wide schemas, so it handles unchecked input arrays itself.
    fn build_arrays(
        &self,
        operations: &[Operation],
        parent: &ParentArray,
    ) -> Result<Vec<ArrayRef>, Error> {
        let mut arrays = Vec::with_capacity(operations.len());
        let mut unions = NullUnionBatch::new(operations.len());
        for (position, operation) in operations.iter().enumerate() {
            let mask = self.get_mask(operation);
            arrays.push(match (&operation.kind, mask, operation.checks_nulls) {
                (OperationKind::Input(index), None, false) => self.get_array(*index).clone(),
                (OperationKind::Input(index), Some(mask), false) => {
                    let array = self.get_array(*index);
                    match array.nulls() {
                        Some(nulls) if contains_nulls(nulls, mask) => array.clone(),
                        // The nulls of this array are replaced when `unions` is drained.
                        Some(nulls) if unions.try_push(position, nulls, mask) => array.clone(),
                        Some(nulls) => {
                            self.with_path(operation, with_nulls(array, union_nulls(nulls, mask)))?
                        }
                        None => self.with_path(operation, with_nulls(array, mask.clone()))?,
                    }
                }
                _ => self.build_array(operation, parent)?,
            });
            if position + 1 == operations.len() || unions.is_full() {
                let result = unions.drain_unions(|position, nulls| {
                    arrays[position] = with_nulls(&arrays[position], nulls)?;
                    Ok(())
                });
                self.with_path(operation, result)?;
            }
        }
        Ok(arrays)
    }

    /// Builds the child of `parent` that `operation` outputs.
    fn build_array(&self, operation: &Operation, parent: &ParentArray) -> Result<ArrayRef, Error> {
        let mask = self.get_mask(operation);
        let apply_mask = |array: ArrayRef| match mask {
            Some(mask) => add_nulls(&array, mask),
            None => Ok(array),
        };
        let array = match &operation.kind {
            OperationKind::Input(index) => {
                self.with_path(operation, apply_mask(self.get_array(*index).clone()))?
            }
            OperationKind::Const(repeated) => {
                let array = repeated.constant.build_array(self.first_row, self.len);
                self.with_path(operation, array.and_then(apply_mask))?
            }
            OperationKind::Struct(operation) => self.build_struct(operation, mask, parent)?,
            OperationKind::List(operation) => self.build_list(operation, mask, parent)?,
            OperationKind::Call(operation) => self.call_function(operation, parent)?,
        };
        if operation.checks_nulls {
            self.check_no_visible_nulls(operation, array, parent)
        } else {
            Ok(array)
        }
    }

    fn build_struct(
        &self,
        operation: &StructOperation,
        mask: Option<&NullBuffer>,
        parent: &ParentArray,
    ) -> Result<ArrayRef, Error> {
        let nulls = if operation.inherits_nulls {
            parent.nulls
        } else {
            mask
        };
        let struct_array = ParentArray {
            nulls,
            lists: None,
            parent: Some(parent),
        };
        let children = self.build_arrays(&operation.children, &struct_array)?;
        let fields = operation.fields.clone();
        // SAFETY: the children have the types of `fields`, and they and the nulls have the length
        // of the scope.
        Ok(Arc::new(unsafe {
            StructArray::new_unchecked_with_length(fields, children, nulls.cloned(), self.len)
        }))
    }

    fn build_list(
        &self,
        operation: &ListOperation,
        nulls: Option<&NullBuffer>,
        parent: &ParentArray,
    ) -> Result<ArrayRef, Error> {
        let mut lists = ListParts::from_array(self.get_array(operation.input))
            .expect("compilation checked that the input is a list");
        if should_trim_values(&lists, operation.item_cost) {
            lists = lists.trim_values();
        }
        let list_array = ParentArray {
            nulls,
            lists: Some(&lists),
            parent: Some(parent),
        };
        let elements = std::slice::from_ref(lists.values());
        let values =
            ScopeEvaluator::new(self.inputs, &operation.scope, elements, elements[0].len())
                .build_array(&operation.item, &list_array)?;
        let item_field = operation.item_field.clone();
        // SAFETY: compilation checked that `item` outputs the type of `item_field`, and that this
        // is valid for the entries of a map.
        Ok(unsafe { lists.into_array_with_values(item_field, values, nulls.cloned()) })
    }

    /// Applies the function of `call`. It fails if the function fails for a visible slot.
    fn call_function(&self, call: &CallOperation, parent: &ParentArray) -> Result<ArrayRef, Error> {
        let argument = self.build_array(&call.argument, parent)?;
        let argument = self.with_path(&call.argument, remove_source_text(argument))?;
        let output = call.function.invoke_array(&argument).and_then(|output| {
            output.check_shape(call.output_field.data_type(), argument.len())?;
            Ok(output)
        });
        let output = self.with_path(&call.argument, output)?;
        if let Some(failures) = &output.failures
            && let Some(slot) = parent.find_first_visible(failures)
        {
            let path = call.argument.format_path(self.inputs);
            let value = argument.slice(slot.index, 1);
            return Err(call.function.build_error(&value, path, slot.row));
        }
        Ok(output.values)
    }

    /// Returns `array` as the array of a required field, or fails if it has a visible null.
    fn check_no_visible_nulls(
        &self,
        operation: &Operation,
        array: ArrayRef,
        parent: &ParentArray,
    ) -> Result<ArrayRef, Error> {
        let Some(nulls) = get_logical_nulls(&array) else {
            return Ok(array);
        };
        // Arrow allows a required struct field to be null where the struct is.
        if parent.lists.is_none()
            && let Some(parent_nulls) = parent.nulls
            && contains_nulls(parent_nulls, &nulls)
        {
            return Ok(array);
        }
        match parent.find_first_visible(&!nulls.inner()) {
            Some(slot) => Err(Error::Null {
                path: operation.format_path(self.inputs),
                row: slot.row,
            }),
            None => self.with_path(operation, remove_nulls(&array)),
        }
    }

    /// Adds the input path of `operation` to the error of `result`.
    fn with_path<T>(
        &self,
        operation: &Operation,
        result: Result<T, ArrowError>,
    ) -> Result<T, Error> {
        result.map_err(|cause| Error::Arrow {
            path: operation.format_path(self.inputs),
            cause,
        })
    }
}

/// Returns whether `lists` refers to so few of its values that rewriting its offsets is faster than
/// spending `item_cost` on every value.
fn should_trim_values(lists: &ListParts, item_cost: SlotCost) -> bool {
    /// The fixed cost of trimming, as a number of slots.
    const TRIM_OVERHEAD: usize = 512;
    let max_ratio = match item_cost {
        SlotCost::Zero => return false,
        SlotCost::Bit => 64,
        SlotCost::Value => 2,
    };
    let trimmed_cost = lists.get_referenced_range().len() + lists.len() + TRIM_OVERHEAD;
    lists.values().len() / max_ratio > trimmed_cost
}
