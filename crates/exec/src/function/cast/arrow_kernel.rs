//! The casts that are delegated to Arrow's kernel, because it cannot change their values.

use arrow_array::{Array, ArrayRef};
use arrow_cast::{CastOptions, can_cast_types, cast, cast_with_options};
use arrow_schema::{ArrowError, DataType};
use nestwright_schema_ops::value::CastErrorKind;

use super::output::{CastFailures, CastOutput};
use crate::nulls::{add_nulls, remove_nulls};

/// Returns the values of `array` in the layout `target_type`, such as a dictionary or its decoded
/// form.
pub(super) fn convert_layout(
    array: &ArrayRef,
    target_type: &DataType,
) -> Result<ArrayRef, ArrowError> {
    if array.data_type() == target_type {
        return Ok(array.clone());
    }
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    // Arrow can dictionary-encode booleans and durations only as integers.
    if let DataType::Boolean | DataType::Duration(_) = array.data_type()
        && let DataType::Dictionary(key_type, _) = target_type
    {
        let dictionary_type = DataType::Dictionary(key_type.clone(), DataType::Int64.into());
        let dictionary = convert_layout(&cast(array, &DataType::Int64)?, &dictionary_type)?;
        return cast_with_options(&dictionary, target_type, &options);
    }
    cast_with_options(array, target_type, &options)
}

/// Casts the plain array `input` to the plain `target_type`. Each value for which Arrow's kernel
/// returns null is a failure.
pub(super) fn cast_with_arrow(
    input: &ArrayRef,
    target_type: &DataType,
) -> Result<CastOutput, ArrowError> {
    let values = cast_without_offset_overflow(input, target_type)?;
    if values.null_count() == input.null_count() {
        return Ok(values.into());
    }
    let mut failures = CastFailures::new();
    if let Some(nulls) = values.nulls() {
        for index in (!nulls.inner()).set_indices() {
            if input.is_valid(index) {
                failures.record_failure(index, CastErrorKind::Invalid);
            }
        }
    }
    // Each new null is either invisible or an error. A required field may not contain it anyway.
    let mut values = remove_nulls(&values)?;
    if let Some(input_nulls) = input.nulls() {
        values = add_nulls(&values, input_nulls)?;
    }
    Ok(CastOutput { values, failures })
}

/// Calls Arrow's kernel, through a type with 64-bit offsets if the result might exceed 2 GiB.
///
/// The kernel panics if it overflows 32-bit offsets while it builds an array, but returns an error
/// if it cannot narrow 64-bit offsets.
fn cast_without_offset_overflow(
    input: &ArrayRef,
    target_type: &DataType,
) -> Result<ArrayRef, ArrowError> {
    let source_type = input.data_type();
    let may_overflow = may_overflow_offsets(input);
    if *target_type == DataType::Utf8
        && may_overflow
        && can_cast_types(source_type, &DataType::LargeUtf8)
    {
        convert_layout(&cast(input, &DataType::LargeUtf8)?, target_type)
    } else if (*target_type == DataType::Binary && may_overflow)
        || !can_cast_types(source_type, target_type)
    {
        cast(&cast(input, &DataType::LargeBinary)?, target_type)
    } else {
        cast(input, target_type)
    }
}

/// Returns whether Arrow's kernel could overflow 32-bit offsets, unchecked, in a cast of `input`.
fn may_overflow_offsets(input: &dyn Array) -> bool {
    /// An upper bound of the length of the text of a boolean, an integer or a float.
    const MAX_NUMBER_TEXT_BYTES: usize = 32;
    match input.data_type() {
        // The kernel reuses or narrows the offsets of these types.
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Binary | DataType::LargeBinary => false,
        source_type
            if source_type.is_integer()
                || source_type.is_floating()
                || *source_type == DataType::Boolean =>
        {
            input.len() > i32::MAX as usize / MAX_NUMBER_TEXT_BYTES
        }
        _ => true,
    }
}
