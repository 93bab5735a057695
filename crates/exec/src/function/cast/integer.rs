//! Casts to integers and decimals.

use arrow_array::Array;
use arrow_buffer::i256;
use arrow_schema::{ArrowError, DECIMAL128_MAX_PRECISION, DataType};
use nestwright_schema_ops::value::{CastErrorKind, DecimalDigits, Rounding, parse_integer};

use super::native::{
    DecimalType, NativeFloat, NativeInteger, POWERS_OF_TEN, get_scale, with_native_float,
    with_native_integer,
};
use super::output::{CastOutput, PrimitiveMapper};
use super::text::{cast_via_text, format_into, map_non_finite_to_overflow};
use crate::retype::get_native_values;

/// Casts the numbers or strings of `input` to the integer or decimal `target_type`.
///
/// As in Spark, a `lossy` cast truncates to an integer, and rounds half up to a decimal.
pub(super) fn cast_to_integer(
    input: &dyn Array,
    target_type: &DataType,
    lossy: bool,
) -> Result<CastOutput, ArrowError> {
    let mapper = PrimitiveMapper { input, target_type };
    let (decimal_type, rounding) = match DecimalType::from_data_type(target_type) {
        Some(decimal_type) => (decimal_type, Rounding::HalfUp.if_lossy(lossy)),
        None => (DecimalType::INTEGER, Rounding::TowardZero.if_lossy(lossy)),
    };
    with_native_integer!(
        target_type,
        O => cast_to_native::<O>(mapper, IntegerTarget::new(decimal_type, rounding)),
        _ => cast_to_decimal256(mapper, decimal_type, rounding),
    )
}

/// The scale and range of a target type of up to 128 bits, and the rounding mode of the cast.
#[derive(Clone, Copy)]
struct IntegerTarget {
    scale: i8,
    /// The largest unscaled magnitude that the precision allows.
    max_magnitude: u128,
    rounding: Rounding,
}

impl IntegerTarget {
    fn new(decimal_type: DecimalType, rounding: Rounding) -> Self {
        Self {
            scale: decimal_type.scale,
            max_magnitude: 10_u128.pow(decimal_type.precision.into()) - 1,
            rounding,
        }
    }

    /// Converts the unscaled `value` to `O`, if it is within the precision and the range of `O`.
    #[inline]
    fn check_range<O: NativeInteger>(&self, value: i128) -> Result<O, CastErrorKind> {
        match O::try_from(value) {
            Ok(native) if value.unsigned_abs() <= self.max_magnitude => Ok(native),
            _ => Err(CastErrorKind::Overflow),
        }
    }

    /// Returns the unscaled value of the number `text`.
    fn parse_unscaled(&self, text: &str) -> Result<i128, CastErrorKind> {
        if self.scale == 0 {
            return parse_integer(text, self.rounding);
        }
        DecimalDigits::parse(text)?.to_unscaled(self.scale, DECIMAL128_MAX_PRECISION, self.rounding)
    }

    /// Returns the unscaled value of `float`, using `buffer` for its text if necessary.
    ///
    /// A float represents the shortest decimal number that round-trips, so `0.1` is exact at scale
    /// 1.
    fn scale_float<F: NativeFloat>(
        &self,
        float: F,
        buffer: &mut String,
    ) -> Result<i128, CastErrorKind> {
        // The fast path applies if the rounding error of the multiplication cannot matter.
        if F::DIGITS == f64::DIGITS
            && let Some(factor) = POWERS_OF_TEN.get(self.scale as usize)
        {
            let scaled = float.to_f64() * factor;
            let nearest = (scaled + 0.5_f64.copysign(scaled)) as i64;
            let is_exact = scaled.abs() < 1e15 && nearest as f64 / factor == float.to_f64();
            let is_far_from_tie = || (scaled - nearest as f64).abs() < 0.49 && scaled.abs() < 1e12;
            if is_exact || (self.rounding == Rounding::HalfUp && is_far_from_tie()) {
                return Ok(nearest.into());
            }
        }
        self.parse_unscaled(format_into(buffer, format_args!("{float:e}")))
            .map_err(map_non_finite_to_overflow)
    }
}

/// Casts to a type that is stored as `O`.
fn cast_to_native<O: NativeInteger>(
    mapper: PrimitiveMapper,
    target: IntegerTarget,
) -> Result<CastOutput, ArrowError> {
    let source_type = mapper.input.data_type();
    if source_type.is_floating() {
        return with_native_float!(source_type, F => cast_floats::<F, O>(mapper, target));
    }
    let parse = |text: &str| target.check_range::<O>(target.parse_unscaled(text)?);
    let scale_change = i32::from(target.scale) - i32::from(get_scale(source_type));
    let Some(factor) = 10_i128.checked_pow(scale_change.unsigned_abs()) else {
        return cast_via_text(mapper, &parse);
    };
    with_native_integer!(
        source_type,
        I => rescale_integers::<I, O>(mapper, target, scale_change, factor),
        _ => cast_via_text(mapper, &parse),
    )
}

/// Casts integers or decimals that are stored as `I`. `scale_change` is the target scale minus the
/// source scale, and `factor` is `10^|scale_change|`.
fn rescale_integers<I: NativeInteger, O: NativeInteger>(
    mapper: PrimitiveMapper,
    target: IntegerTarget,
    scale_change: i32,
    factor: i128,
) -> Result<CastOutput, ArrowError> {
    if scale_change == 0 && mapper.target_type.is_integer() {
        return mapper
            .map_values(|value: I| O::try_from(value.into()).map_err(|_| CastErrorKind::Overflow));
    }
    let max_input_magnitude = target.max_magnitude / factor as u128;
    mapper.map_values(|value: I| {
        let value: i128 = value.into();
        if scale_change < 0 {
            target.check_range::<O>(target.rounding.divide(value, factor)?)
        } else if value.unsigned_abs() <= max_input_magnitude {
            target.check_range(value * factor)
        } else {
            Err(CastErrorKind::Overflow)
        }
    })
}

/// Casts floats that are stored as `F`.
fn cast_floats<F: NativeFloat, O: NativeInteger>(
    mapper: PrimitiveMapper,
    target: IntegerTarget,
) -> Result<CastOutput, ArrowError> {
    /// Floats below this magnitude fit an `i64`. All others are integers, or are not finite.
    const I64_LIMIT: f64 = 9e18;

    if !mapper.target_type.is_integer() {
        let floats = get_native_values::<F>(mapper.input);
        let mut buffer = String::new();
        return mapper.map_indices(|index| {
            target.check_range::<O>(target.scale_float(floats[index], &mut buffer)?)
        });
    }
    mapper.map_values(|value: F| {
        let value = value.to_f64();
        if value.abs() < I64_LIMIT {
            let truncated = value as i64;
            let native = O::try_from(truncated.into()).map_err(|_| CastErrorKind::Overflow)?;
            if truncated as f64 == value || target.rounding != Rounding::Exact {
                Ok(native)
            } else {
                Err(CastErrorKind::Inexact)
            }
        } else if value.is_finite() {
            target.check_range(value as i128)
        } else {
            Err(CastErrorKind::Overflow)
        }
    })
}

fn cast_to_decimal256(
    mapper: PrimitiveMapper,
    decimal_type: DecimalType,
    rounding: Rounding,
) -> Result<CastOutput, ArrowError> {
    let DecimalType { precision, scale } = decimal_type;
    let magnitude_limit = i256::from_i128(10).wrapping_pow(precision.into());
    cast_via_text(mapper, &|text| {
        let value: i256 = DecimalDigits::parse(text)?.to_unscaled(scale, precision, rounding)?;
        // Rounding up can add a digit.
        if value.wrapping_abs() < magnitude_limit {
            Ok(value)
        } else {
            Err(CastErrorKind::Overflow)
        }
    })
}
