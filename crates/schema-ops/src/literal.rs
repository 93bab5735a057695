//! Parses the default value of a new field.
//!
//! A default is written once, in a recipe, so its syntax is stricter than that of a cast: a number
//! has no exponent, a date has no time, and a timestamp's offset is never ignored or inferred.

use arrow_schema::{DataType, TimeUnit};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use crate::plan::Literal;
use crate::types::{get_integer_range, get_plain_type, get_precision_and_scale};
use crate::value::{DecimalDigits, NANOS_PER_SECOND, Rounding, get_unit_nanos};

const MILLIS_PER_DAY: i128 = 86_400_000;
const MAX_FLOAT16: f64 = 65_504.0;

/// Parses `text` as an exact value of `data_type`. The error is a hint with the expected syntax.
pub(crate) fn parse_literal(text: &str, data_type: &DataType) -> Result<Literal, &'static str> {
    use DataType::*;
    let data_type = get_plain_type(data_type);
    if let Some(range) = get_integer_range(data_type) {
        return parse_unscaled(text, 0)
            .filter(|value| range.contains(value))
            .map(Literal::Integer)
            .ok_or("write an integer within the type's range");
    }
    if let Some((precision, scale)) = get_precision_and_scale(data_type) {
        let fits_precision = |value: &i128| {
            let log = value.unsigned_abs().checked_ilog10();
            log.is_none_or(|log| (log as i32) < precision)
        };
        return parse_unscaled(text, scale as i8)
            .filter(fits_precision)
            .map(Literal::Integer)
            .ok_or("write a number within the type's precision and scale");
    }
    match data_type {
        Utf8 | LargeUtf8 | Utf8View => Ok(Literal::Text(text.into())),
        FixedSizeBinary(size) if usize::try_from(*size) != Ok(text.len()) => {
            Err("write text with the type's length in bytes")
        }
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Ok(Literal::Bytes(text.into())),
        Boolean => text
            .to_lowercase()
            .parse()
            .map(Literal::Boolean)
            .or(Err("write true or false")),
        Float16 | Float32 | Float64 => parse_float(text, data_type)
            .map(Literal::Float)
            .ok_or("write a number within the type's range"),
        _ => parse_temporal(text, data_type).map(Literal::Integer),
    }
}

/// Returns the stored integer of a temporal `data_type` for `text`, or a hint.
fn parse_temporal(text: &str, data_type: &DataType) -> Result<i128, &'static str> {
    const DATE_HINT: &str = "write a date such as 2024-01-31";
    match data_type {
        DataType::Date32 => parse_epoch_days(text).ok_or(DATE_HINT),
        DataType::Date64 => Ok(parse_epoch_days(text).ok_or(DATE_HINT)? * MILLIS_PER_DAY),
        DataType::Time32(unit) | DataType::Time64(unit) => parse_time_of_day(text, *unit)
            .ok_or("write a time such as 12:30:00, no more precise than the type's unit"),
        DataType::Timestamp(unit, None) => parse_timestamp(text, *unit, None).ok_or(
            "write a timestamp such as 2024-01-31T12:30:00, with no offset and no more precise \
             than the type's unit",
        ),
        DataType::Timestamp(unit, Some(zone_name)) => parse_timestamp(text, *unit, Some(zone_name))
            .ok_or(
                "write a timestamp such as 2024-01-31T12:30:00+01:00, no more precise than the \
                 type's unit",
            ),
        DataType::Duration(_) => text
            .parse::<i64>()
            .map(i128::from)
            .or(Err("write an integer count of the type's unit")),
        _ => Err("a field of this type can only be added without a default"),
    }
}

/// Returns the number `text`, which has no exponent, times `10^scale`, if that is an integer.
fn parse_unscaled(text: &str, scale: i8) -> Option<i128> {
    if text.contains(['e', 'E']) {
        return None;
    }
    DecimalDigits::parse(text).ok()?.to_exact_i128(scale)
}

/// Returns the float nearest to `text`, unless the number is outside the range of `data_type`.
fn parse_float(text: &str, data_type: &DataType) -> Option<f64> {
    let (value, max_magnitude): (f64, f64) = match data_type {
        DataType::Float16 => (text.parse().ok()?, MAX_FLOAT16),
        DataType::Float32 => (text.parse::<f32>().ok()?.into(), f64::MAX),
        _ => (text.parse().ok()?, f64::MAX),
    };
    let is_infinity_or_nan = DecimalDigits::parse(text).is_err();
    (value.abs() <= max_magnitude || is_infinity_or_nan).then_some(value)
}

fn parse_epoch_days(text: &str) -> Option<i128> {
    Some(text.parse::<NaiveDate>().ok()?.to_epoch_days().into())
}

fn parse_time_of_day(text: &str, unit: TimeUnit) -> Option<i128> {
    let time: NaiveTime = text.parse().ok()?;
    let seconds = time.num_seconds_from_midnight();
    to_unit_count(seconds.into(), time.nanosecond(), unit)
}

/// Returns the stored integer of a timestamp type with `unit` and `zone_name` for `text`.
///
/// Text with an offset needs a type with a time zone. Text without one is stored as written, which
/// is correct for a type with a time zone only if that is UTC.
fn parse_timestamp(text: &str, unit: TimeUnit, zone_name: Option<&str>) -> Option<i128> {
    let date_time = match (DateTime::parse_from_rfc3339(text), zone_name) {
        (Ok(instant), Some(_)) => instant.naive_utc(),
        (Err(_), None | Some("UTC" | "Etc/UTC" | "+00:00")) => text
            .replacen(' ', "T", 1)
            .parse()
            .or_else(|_| text.parse::<NaiveDate>().map(NaiveDateTime::from))
            .ok()?,
        _ => return None,
    };
    to_unit_count(
        date_time.and_utc().timestamp(),
        date_time.nanosecond(),
        unit,
    )
}

/// Converts `seconds` and `fraction_nanos` to a count of `unit`. Returns `None` for a leap second,
/// and if the count is not an integer in the range of `i64`.
fn to_unit_count(seconds: i64, fraction_nanos: u32, unit: TimeUnit) -> Option<i128> {
    let fraction_nanos = i128::from(fraction_nanos);
    if fraction_nanos >= NANOS_PER_SECOND {
        return None;
    }
    let nanos = i128::from(seconds) * NANOS_PER_SECOND + fraction_nanos;
    let unit_nanos = get_unit_nanos(unit).into();
    let count = Rounding::Exact.divide(nanos, unit_nanos).ok()?;
    i64::try_from(count).ok().map(i128::from)
}
