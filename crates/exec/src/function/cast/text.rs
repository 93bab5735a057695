//! Casts that format values as text, either as the result or as an exact intermediate form.

use std::fmt::{Arguments, Display, Write};
use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, i256};
use arrow_cast::display::FormatOptions;
use arrow_schema::ArrowError;
use nestwright_schema_ops::value::CastErrorKind;

use super::native::{NativeFloat, get_scale, with_native_float, with_native_integer};
use super::output::{CastFailures, CastOutput, PrimitiveMapper};
use crate::display::create_formatter;
use crate::retype::get_native_values;

/// Formats the number at an index into a reusable buffer, and returns the text.
type NumberFormatter = Box<dyn Fn(usize, &mut String) -> &str>;

/// Formats the temporal values of `input` as `LargeUtf8`.
///
/// Arrow's kernel is not used because, for a value that it cannot format, it outputs the error
/// message as the string.
pub(super) fn format_temporals(input: &ArrayRef) -> Result<CastOutput, ArrowError> {
    const ESTIMATED_TEXT_BYTES: usize = 16;
    /// The text that Arrow's formatter writes for a duration that is out of its range.
    const INVALID_DURATION: &[u8] = b"<invalid>";

    let formatter = create_formatter(input, FormatOptions::new())?;
    let mut builder =
        LargeStringBuilder::with_capacity(input.len(), input.len() * ESTIMATED_TEXT_BYTES);
    let mut failures = CastFailures::new();
    for index in 0..input.len() {
        if input.is_null(index) {
            builder.append_null();
            continue;
        }
        let start = builder.values_slice().len();
        let result = formatter.value(index).write(&mut builder);
        if result.is_err() || &builder.values_slice()[start..] == INVALID_DURATION {
            failures.record_failure(index, CastErrorKind::Overflow);
        }
        // This ends the value that was written through `fmt::Write`.
        builder.append_value("");
    }
    Ok(CastOutput {
        values: Arc::new(builder.finish()),
        failures,
    })
}

/// Converts the input of `mapper` with `parse`. Strings are parsed directly. Numbers are formatted
/// first, which is slow but exact for every numeric type.
pub(super) fn cast_via_text<O: ArrowNativeType>(
    mapper: PrimitiveMapper,
    parse: &dyn Fn(&str) -> Result<O, CastErrorKind>,
) -> Result<CastOutput, ArrowError> {
    if mapper.input.data_type().is_string() {
        return mapper.map_strings(parse);
    }
    let format_number = create_number_formatter(mapper.input);
    let mut buffer = String::new();
    mapper.map_indices(|index| {
        parse(format_number(index, &mut buffer)).map_err(map_non_finite_to_overflow)
    })
}

/// Converts the error from parsing a formatted number. Only infinity and NaN fail to parse, and
/// they are out of range.
pub(super) fn map_non_finite_to_overflow(kind: CastErrorKind) -> CastErrorKind {
    match kind {
        CastErrorKind::Invalid => CastErrorKind::Overflow,
        other => other,
    }
}

/// Replaces the contents of `buffer` by `arguments`, and returns them.
pub(super) fn format_into<'a>(buffer: &'a mut String, arguments: Arguments) -> &'a str {
    buffer.clear();
    buffer
        .write_fmt(arguments)
        .expect("formatting a number into a string cannot fail");
    buffer
}

fn create_number_formatter(numbers: &dyn Array) -> NumberFormatter {
    let data_type = numbers.data_type();
    if data_type.is_floating() {
        return with_native_float!(data_type, F => create_float_formatter::<F>(numbers));
    }
    with_native_integer!(
        data_type,
        I => create_decimal_formatter::<I>(numbers),
        _ => create_decimal_formatter::<i256>(numbers),
    )
}

fn create_float_formatter<F: NativeFloat>(floats: &dyn Array) -> NumberFormatter {
    let values = get_native_values::<F>(floats);
    Box::new(move |index, buffer| format_into(buffer, format_args!("{:e}", values[index])))
}

/// Creates a formatter for integers or decimals that are stored as `T`.
fn create_decimal_formatter<T: ArrowNativeType + Display>(numbers: &dyn Array) -> NumberFormatter {
    let exponent = -i32::from(get_scale(numbers.data_type()));
    let values = get_native_values::<T>(numbers);
    Box::new(move |index, buffer| format_into(buffer, format_args!("{}e{exponent}", values[index])))
}
