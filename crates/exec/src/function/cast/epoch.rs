//! Casts between timestamps or dates and numbers that count units since 1970-01-01 00:00:00 UTC.
//!
//! A number with a fraction passes through a decimal with nine fractional digits, so no digit of a
//! nanosecond is lost to binary arithmetic.

use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DECIMAL128_MAX_PRECISION, DataType};
use nestwright_schema_ops::value::{CastErrorKind, EpochUnit, Rounding, TemporalType};

use super::float::cast_to_float;
use super::integer::cast_to_integer;
use super::native::NativeInteger;
use super::output::{CastOutput, PrimitiveMapper};

/// The scale of the intermediate decimal of a number with a fraction.
const FRACTION_SCALE: i8 = 9;

/// Converts integers from one unit to another.
#[derive(Clone, Copy)]
struct Rescaler {
    multiplier: i128,
    divisor: i128,
    rounding: Rounding,
}

impl Rescaler {
    /// `source_unit` and `target_unit` are lengths in any common unit. A `lossy` conversion rounds
    /// toward the earlier time.
    fn new(source_unit: i128, target_unit: i128, lossy: bool) -> Self {
        let mut common_factor = source_unit;
        let mut remainder = target_unit;
        while remainder != 0 {
            (common_factor, remainder) = (remainder, common_factor % remainder);
        }
        Self {
            multiplier: source_unit / common_factor,
            divisor: target_unit / common_factor,
            rounding: Rounding::Floor.if_lossy(lossy),
        }
    }

    #[inline]
    fn rescale_value(self, value: i128) -> Result<i128, CastErrorKind> {
        let product = value.checked_mul(self.multiplier);
        let product = product.ok_or(CastErrorKind::Overflow)?;
        if self.divisor == 1 {
            return Ok(product);
        }
        self.rounding.divide(product, self.divisor)
    }
}

/// Casts the numbers of `input`, which count `unit`s, to the timestamp or date `target_type`.
pub(super) fn cast_from_epoch(
    input: &ArrayRef,
    target_type: &DataType,
    unit: EpochUnit,
    lossy: bool,
) -> Result<CastOutput, ArrowError> {
    let target = describe_temporal_type(target_type)?;
    let tick_nanos = target.get_resolution_nanos();
    let units_per_tick = tick_nanos / target.unit_nanos;
    if input.data_type().is_signed_integer() {
        let rescaler = Rescaler::new(unit.to_nanos(), tick_nanos, lossy);
        let integers = cast(input, &DataType::Int64)?;
        return store_ticks::<i64>(&integers, target_type, rescaler, units_per_tick);
    }
    let decimals = cast_to_integer(input, &build_decimal_type(FRACTION_SCALE), lossy)?;
    let scaled_tick = tick_nanos * 10_i128.pow(FRACTION_SCALE as u32);
    let rescaler = Rescaler::new(unit.to_nanos(), scaled_tick, lossy);
    decimals.and_then(|values| store_ticks::<i128>(values, target_type, rescaler, units_per_tick))
}

/// Converts `input`, which is stored as `I`, to ticks with `rescaler`, and returns each tick as
/// `units_per_tick` stored units of `target_type`.
fn store_ticks<I: NativeInteger>(
    input: &dyn Array,
    target_type: &DataType,
    rescaler: Rescaler,
    units_per_tick: i128,
) -> Result<CastOutput, ArrowError> {
    let mapper = PrimitiveMapper { input, target_type };
    let convert = |value: I| {
        let tick_count = rescaler.rescale_value(value.into())?;
        let stored = tick_count.checked_mul(units_per_tick);
        stored
            .and_then(|stored| i64::try_from(stored).ok())
            .ok_or(CastErrorKind::Overflow)
    };
    if target_type.primitive_width() == Some(4) {
        mapper
            .map_values(|value| i32::try_from(convert(value)?).map_err(|_| CastErrorKind::Overflow))
    } else {
        mapper.map_values(convert)
    }
}

/// Casts the timestamps or dates of `input` to the numeric `target_type`, as a count of `unit`s.
pub(super) fn cast_to_epoch(
    input: &dyn Array,
    target_type: &DataType,
    unit: EpochUnit,
    lossy: bool,
) -> Result<CastOutput, ArrowError> {
    let source = describe_temporal_type(input.data_type())?;
    let scale = if target_type.is_integer() {
        0
    } else {
        FRACTION_SCALE
    };
    let scaled_unit = source.unit_nanos * 10_i128.pow(scale as u32);
    let rescaler = Rescaler::new(scaled_unit, unit.to_nanos(), lossy);
    let mapper = PrimitiveMapper {
        input,
        target_type: &build_decimal_type(scale),
    };
    // The largest result, 2^63 seconds in nanoseconds with nine fractional digits, has 37 digits.
    let decimals = match input.data_type().primitive_width() {
        Some(4) => mapper.map_values(|value: i32| rescaler.rescale_value(value.into()))?,
        _ => mapper.map_values(|value: i64| rescaler.rescale_value(value.into()))?,
    };
    decimals.and_then(|values| {
        if target_type.is_floating() {
            cast_to_float(values, target_type, lossy)
        } else {
            cast_to_integer(values, target_type, lossy)
        }
    })
}

fn build_decimal_type(scale: i8) -> DataType {
    DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale)
}

fn describe_temporal_type(data_type: &DataType) -> Result<TemporalType<'_>, ArrowError> {
    TemporalType::from_data_type(data_type).ok_or_else(|| {
        ArrowError::CastError(format!(
            "expected a timestamp or date type, found {data_type}"
        ))
    })
}
