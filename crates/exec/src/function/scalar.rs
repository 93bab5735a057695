//! The interface between a compiled plan and the functions that it calls.

use std::fmt::Debug;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{ArrowError, DataType};

use crate::error::Error;

/// A function that maps each value of an array to one value, for a fixed pair of types.
///
/// The argument may contain slots that no reader of the batch can see, such as those under a null
/// struct or outside every list. They can contain any value, so a function does not fail for a
/// value. It marks the slot in [`FunctionOutput::failures`], and the caller requests an error for
/// the first marked slot that is visible.
pub trait ScalarFunction: Debug + Send + Sync {
    /// Applies the function to every slot of `argument`.
    ///
    /// # Errors
    ///
    /// If the output cannot be built at all, for example because its offsets overflow.
    fn invoke_array(&self, argument: &ArrayRef) -> Result<FunctionOutput, ArrowError>;

    /// Returns the error for `value`, a slice of length 1 that [`Self::invoke_array`] marked as a
    /// failure. The value is in the field `path`, in the row with the index `row`.
    fn build_error(&self, value: &ArrayRef, path: String, row: u64) -> Error;
}

/// The result of [`ScalarFunction::invoke_array`].
#[derive(Clone, Debug)]
pub struct FunctionOutput {
    /// An array of the function's output type, with the length and the nulls of the argument. A
    /// slot that failed contains an arbitrary value.
    pub values: ArrayRef,
    /// A bit for each slot, which is set if the function failed for it. `None` if none failed.
    pub failures: Option<BooleanBuffer>,
}

impl FunctionOutput {
    /// Checks that the output has `expected_type` and `expected_len`. The arrays that contain it
    /// are built without validation.
    pub(crate) fn check_shape(
        &self,
        expected_type: &DataType,
        expected_len: usize,
    ) -> Result<(), ArrowError> {
        let actual_type = self.values.data_type();
        if actual_type != expected_type {
            return Err(ArrowError::ComputeError(format!(
                "a function returned type {actual_type}, expected {expected_type}"
            )));
        }
        let failures_len = self.failures.as_ref().map(BooleanBuffer::len);
        for actual_len in [self.values.len()].into_iter().chain(failures_len) {
            if actual_len != expected_len {
                return Err(ArrowError::ComputeError(format!(
                    "a function returned {actual_len} slots, expected {expected_len}"
                )));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::new_null_array;

    use super::*;

    #[test]
    fn check_shape_rejects_other_type_or_length() {
        let mut output = FunctionOutput {
            values: new_null_array(&DataType::Int32, 2),
            failures: None,
        };
        assert!(output.check_shape(&DataType::Int32, 2).is_ok());
        assert!(output.check_shape(&DataType::Int64, 2).is_err());
        assert!(output.check_shape(&DataType::Int32, 3).is_err());
        output.failures = Some(BooleanBuffer::new_unset(1));
        assert!(output.check_shape(&DataType::Int32, 2).is_err());
    }
}
