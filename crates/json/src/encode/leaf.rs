//! Writers for the values of arrays without children.

use std::collections::TryReserveError;
use std::fmt::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayAccessor, ArrowPrimitiveType, downcast_integer};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use arrow_cast::base64::{BASE64_STANDARD, Engine};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field, TimeUnit};
use jiter::JsonWriter;
use nestwright_schema_ops::annotation::UUID_EXTENSION;
use nestwright_schema_ops::value::{TemporalFormatter, get_unit_nanos};
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use crate::error::Error;

/// Writes the non-null value at an index of the array that the function has captured.
pub(super) type WriteValueFn<'a> = Box<dyn FnMut(usize, &mut JsonWriter) -> Result<(), Error> + 'a>;

/// Returns the writer of `array`, which has no children and belongs to `field` if that is known.
pub(super) fn build_leaf_writer<'a>(
    field: Option<&Field>,
    array: &'a dyn Array,
) -> Result<WriteValueFn<'a>, Error> {
    use DataType::*;
    macro_rules! integer_writer {
        ($arrow_type:ty) => {
            build_primitive_writer::<$arrow_type>(array, |value, writer| match i128::from(value) {
                value @ ..0 => writer.write_i64(value as i64),
                value => writer.write_u64(value as u64),
            })
        };
    }
    let write_bool = |value, writer: &mut JsonWriter| writer.write_bool(value);
    let write_f32 = |value, writer: &mut JsonWriter| writer.write_f32(value);
    let write_f64 = |value, writer: &mut JsonWriter| writer.write_f64(value);
    let write_string = |value: &str, writer: &mut JsonWriter| writer.write_str(value);
    Ok(downcast_integer! {
        array.data_type() => (integer_writer),
        Null => Box::new(|_, writer| Ok(writer.write_null()?)),
        Boolean => build_accessor_writer(array.as_boolean(), write_bool),
        Float16 => build_float_writer::<Float16Type>(array, |value, writer| {
            writer.write_f32(value.into())
        }),
        Float32 => build_float_writer::<Float32Type>(array, write_f32),
        Float64 => build_float_writer::<Float64Type>(array, write_f64),
        Utf8 => build_accessor_writer(array.as_string::<i32>(), write_string),
        LargeUtf8 => build_accessor_writer(array.as_string::<i64>(), write_string),
        Utf8View => build_accessor_writer(array.as_string_view(), write_string),
        Binary => build_base64_writer(array.as_binary::<i32>()),
        LargeBinary => build_base64_writer(array.as_binary::<i64>()),
        BinaryView => build_base64_writer(array.as_binary_view()),
        FixedSizeBinary(16) if field.and_then(Field::extension_type_name) == Some(UUID_EXTENSION) => {
            build_uuid_writer(array)
        }
        FixedSizeBinary(_) => build_base64_writer(array.as_fixed_size_binary()),
        Duration(unit) => build_duration_writer(array, *unit),
        data_type => match (TemporalFormatter::new(data_type), data_type.primitive_width()) {
            (Some(formatter), Some(4)) => build_temporal_writer::<i32>(array, formatter),
            (Some(formatter), _) => build_temporal_writer::<i64>(array, formatter),
            (None, _) => build_display_writer(array)?,
        },
    })
}

/// Returns a writer that passes each value of `array` to `write_value`.
pub(super) fn build_accessor_writer<'a, A: ArrayAccessor + 'a>(
    array: A,
    write_value: impl Fn(A::Item, &mut JsonWriter) -> Result<(), TryReserveError> + 'a,
) -> WriteValueFn<'a> {
    Box::new(move |index, writer| Ok(write_value(array.value(index), writer)?))
}

/// Like [`build_accessor_writer`], but captures the slice of values instead of the array. In a
/// wide row, each additional indirection is a cache miss.
fn build_primitive_writer<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    write_value: impl Fn(T::Native, &mut JsonWriter) -> Result<(), TryReserveError> + 'a,
) -> WriteValueFn<'a> {
    let values: &[T::Native] = array.as_primitive::<T>().values();
    Box::new(move |index, writer| Ok(write_value(values[index], writer)?))
}

/// Writes binary values as base64 strings, which need no escaping.
fn build_base64_writer<'a>(array: impl ArrayAccessor<Item = &'a [u8]> + 'a) -> WriteValueFn<'a> {
    let mut json = String::new();
    Box::new(move |index, writer| {
        json.clear();
        json.push('"');
        BASE64_STANDARD.encode_string(array.value(index), &mut json);
        json.push('"');
        Ok(writer.write_raw(&json)?)
    })
}

/// Writes the values of a `FixedSizeBinary(16)` array as hyphenated lower-case UUIDs.
fn build_uuid_writer(array: &dyn Array) -> WriteValueFn<'_> {
    let (values, _) = array.as_fixed_size_binary().value_data().as_chunks();
    Box::new(move |index, writer| {
        let mut text = [0; Hyphenated::LENGTH];
        let uuid = Uuid::from_bytes(values[index]).hyphenated();
        Ok(writer.write_str(uuid.encode_lower(&mut text))?)
    })
}

/// Writes finite floats with `write_finite`. JSON has no number for NaN or the infinities, so they
/// are written as strings, as Spark does.
fn build_float_writer<'a, T: ArrowPrimitiveType<Native: Into<f64>>>(
    array: &'a dyn Array,
    write_finite: impl Fn(T::Native, &mut JsonWriter) -> Result<(), TryReserveError> + 'a,
) -> WriteValueFn<'a> {
    build_primitive_writer::<T>(array, move |value, writer| match value.into() {
        widened_value if f64::is_finite(widened_value) => write_finite(value, writer),
        f64::INFINITY => writer.write_str("Infinity"),
        f64::NEG_INFINITY => writer.write_str("-Infinity"),
        _ => writer.write_str("NaN"),
    })
}

/// Writes dates, times and timestamps, whose native type is `T`. A timestamp with a time zone is
/// written in UTC, because ISO 8601 cannot express every historical offset.
fn build_temporal_writer<'a, T: ArrowNativeType + Into<i64>>(
    array: &dyn Array,
    formatter: TemporalFormatter<'a>,
) -> WriteValueFn<'a> {
    let values = get_native_values::<T>(array);
    let mut text = String::new();
    Box::new(move |index, writer| {
        text.clear();
        formatter.write(values[index].into(), &mut text)?;
        Ok(writer.write_str(&text)?)
    })
}

/// Writes durations in `unit` as ISO 8601 seconds, such as `-PT1.5S`.
fn build_duration_writer(array: &dyn Array, unit: TimeUnit) -> WriteValueFn<'_> {
    let values = get_native_values::<i64>(array);
    let fraction_digits = 9 - get_unit_nanos(unit).ilog10() as usize;
    let units_per_second = 10_u64.pow(fraction_digits as u32);
    let mut text = String::new();
    Box::new(move |index, writer| {
        let sign = if values[index] < 0 { "-" } else { "" };
        let magnitude = values[index].unsigned_abs();
        let fraction = magnitude % units_per_second;
        let seconds = magnitude / units_per_second;
        text.clear();
        // Writing to a `String` cannot fail.
        let _ = write!(text, "{sign}PT{seconds}.{fraction:0fraction_digits$}");
        text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
        text.push('S');
        Ok(writer.write_str(&text)?)
    })
}

/// Writes Arrow's display text: decimals as numbers with all their digits, intervals as strings.
fn build_display_writer(array: &dyn Array) -> Result<WriteValueFn<'_>, Error> {
    let options = FormatOptions::new().with_display_error(false);
    let formatter = ArrayFormatter::try_new(array, &options)?;
    let is_numeric = array.data_type().is_numeric();
    let mut text = String::new();
    Ok(Box::new(move |index, writer| {
        text.clear();
        formatter.value(index).write(&mut text)?;
        if is_numeric {
            Ok(writer.write_raw(&text)?)
        } else {
            Ok(writer.write_str(&text)?)
        }
    }))
}

/// Returns the values of a primitive `array` whose native type is `T`, for any data type.
fn get_native_values<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}
