//! Casts to floating-point numbers.
//!
//! A cast of an integer or another float is exact if the value is unchanged. A cast of a decimal or
//! of text is exact if its digits round-trip: no float equals 0.1, but the nearest loses nothing.

use arrow_array::Array;
use arrow_schema::{ArrowError, DataType};
use half::f16;
use nestwright_schema_ops::value::{CastErrorKind, DecimalDigits};

use super::native::{
    DecimalType, NativeFloat, NativeInteger, POWERS_OF_TEN, with_native_float, with_native_integer,
};
use super::output::{CastOutput, PrimitiveMapper};
use super::text::{cast_via_text, format_into};
use crate::retype::get_native_values;

/// Casts the numbers or strings of `input` to the floating-point `target_type`. A `lossy` cast
/// rounds to the nearest value.
pub(super) fn cast_to_float(
    input: &dyn Array,
    target_type: &DataType,
    lossy: bool,
) -> Result<CastOutput, ArrowError> {
    let mapper = PrimitiveMapper { input, target_type };
    with_native_float!(target_type, O => cast_to_native::<O>(mapper, lossy))
}

fn cast_to_native<O: NativeFloat>(
    mapper: PrimitiveMapper,
    lossy: bool,
) -> Result<CastOutput, ArrowError> {
    let source_type = mapper.input.data_type();
    let parse = |text: &str| parse_float::<O>(text, lossy);
    match DecimalType::from_data_type(source_type) {
        None if source_type.is_floating() => with_native_float!(
            source_type,
            I => mapper.map_values(|value: I| convert_float::<O>(value.to_f64(), lossy))
        ),
        None => with_native_integer!(
            source_type,
            I => mapper.map_values(|value: I| convert_integer::<O>(value, lossy)),
            _ => cast_via_text(mapper, &parse),
        ),
        Some(decimal_type) => with_native_integer!(
            source_type,
            I => cast_decimals::<I, O>(mapper, decimal_type.scale, lossy),
            _ => cast_via_text(mapper, &parse),
        ),
    }
}

/// Returns `nearest`, the float nearest to an input value, if the cast allows that rounding.
#[inline]
fn check_rounding<O: NativeFloat>(
    nearest: O,
    is_exact: bool,
    lossy: bool,
) -> Result<O, CastErrorKind> {
    if !is_exact && nearest.to_f64().is_infinite() {
        Err(CastErrorKind::Overflow)
    } else if is_exact || lossy {
        Ok(nearest)
    } else {
        Err(CastErrorKind::Inexact)
    }
}

#[inline]
fn convert_float<O: NativeFloat>(value: f64, lossy: bool) -> Result<O, CastErrorKind> {
    let nearest = O::from_f64(value);
    check_rounding(nearest, nearest.to_f64() == value || value.is_nan(), lossy)
}

#[inline]
fn convert_integer<O: NativeFloat>(
    value: impl NativeInteger,
    lossy: bool,
) -> Result<O, CastErrorKind> {
    let value: i128 = value.into();
    let nearest = O::from_i128(value);
    let is_exact = value.unsigned_abs() <= 1 << O::MANTISSA_DIGITS
        || (!lossy && nearest.to_f64() as i128 == value);
    check_rounding(nearest, is_exact, lossy)
}

/// Casts decimals with `scale` that are stored as `I`.
fn cast_decimals<I: NativeInteger, O: NativeFloat>(
    mapper: PrimitiveMapper,
    scale: i8,
    lossy: bool,
) -> Result<CastOutput, ArrowError> {
    let values = get_native_values::<I>(mapper.input);
    let mut buffer = String::new();
    // Dividing two exact `f64` values rounds once, as parsing the digits does. This fast path is
    // not used for `f16`, whose normal range is too small.
    let divisor = if O::DIGITS > f16::DIGITS {
        POWERS_OF_TEN.get(scale as usize)
    } else {
        None
    };
    mapper.map_indices(|index| {
        let unscaled: i128 = values[index].into();
        if let Some(divisor) = divisor
            && unscaled.unsigned_abs() < 10_u128.pow(O::DIGITS)
        {
            return Ok(O::from_f64(unscaled as i64 as f64 / divisor));
        }
        let exponent = -i32::from(scale);
        let text = format_into(&mut buffer, format_args!("{unscaled}e{exponent}"));
        parse_float(text, lossy)
    })
}

/// Returns the float nearest to `text`. Unless `lossy` is set, its digits must round-trip.
fn parse_float<O: NativeFloat>(text: &str, lossy: bool) -> Result<O, CastErrorKind> {
    let nearest: O = text.parse().map_err(|_| CastErrorKind::Invalid)?;
    let magnitude = nearest.to_f64().abs();
    let is_normal = (O::MIN_NORMAL..=f64::MAX).contains(&magnitude);
    if (lossy && magnitude.is_finite()) || (is_normal && text.len() <= O::DIGITS as usize) {
        return Ok(nearest);
    }
    // A valid float that has no digits is infinity or NaN.
    let Ok(digits) = DecimalDigits::parse(text) else {
        return Ok(nearest);
    };
    let is_exact = digits.digit_count() == 0
        || (is_normal && digits.digit_count() <= O::DIGITS as usize)
        || digits.round_trips_as(nearest);
    check_rounding(nearest, is_exact, lossy)
}
