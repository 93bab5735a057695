//! Which leaf types convert to which.

use arrow_schema::{DataType, TimeUnit};

use super::leaf::{
    TypeFamily, get_family, get_integer_range, get_plain_type, get_precision_and_scale,
};

/// Returns whether the `cast` step converts a leaf of type `from` to type `to`. Individual values
/// may still fail.
///
/// Numbers and booleans convert to each other, and so do dates and timestamps. Strings convert to
/// and from all of these, binary values and times of day, and from durations. Numbers and temporal
/// types do not convert to each other, because the unit is unknown; see [`can_cast_epoch`].
///
/// ```
/// use arrow_schema::DataType;
/// use nestwright_schema_ops::can_cast;
///
/// assert!(can_cast(&DataType::Utf8, &DataType::Date32));
/// assert!(!can_cast(&DataType::Int32, &DataType::Date32));
/// ```
pub fn can_cast(from: &DataType, to: &DataType) -> bool {
    use TypeFamily::*;
    match (get_family(from), get_family(to)) {
        _ if from == to => true,
        (Null, _) => true,
        (Other, Other) => {
            get_plain_type(from) == get_plain_type(to) && !get_plain_type(from).is_nested()
        }
        (Other, _) | (_, Other | Null) => false,
        (Text, to_family) => to_family != Duration,
        (_, Text) => true,
        (Boolean | Number, Boolean | Number) | (Date | Timestamp, Date | Timestamp) => true,
        (from_family, to_family) => from_family == to_family,
    }
}

/// Returns whether one of `from` and `to` is a numeric type and the other a timestamp or date type,
/// so that the `cast` step converts them if it has an epoch unit.
pub fn can_cast_epoch(from: &DataType, to: &DataType) -> bool {
    use TypeFamily::*;
    matches!(
        (get_family(from), get_family(to)),
        (Number, Date | Timestamp) | (Date | Timestamp, Number)
    )
}

/// Returns whether the `hash` step accepts a leaf of `data_type`: a string, binary, integer or null
/// type, in any layout.
pub fn can_hash(data_type: &DataType) -> bool {
    use TypeFamily::*;
    matches!(get_family(data_type), Null | Text | Bytes) || get_plain_type(data_type).is_integer()
}

/// Returns whether the `conform` step converts a leaf of type `from` to type `to`, which it does if
/// no value can be rounded.
///
/// ```
/// use arrow_schema::DataType;
/// use nestwright_schema_ops::can_widen;
///
/// assert!(can_widen(&DataType::Int32, &DataType::Float64));
/// assert!(!can_widen(&DataType::Int64, &DataType::Float64));
/// ```
pub fn can_widen(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    if !can_cast(from, to) {
        return false;
    }
    match (get_plain_type(from), get_plain_type(to)) {
        (from, to) if from == to => true,
        (Null, _) | (Date32, Date64) | (Date32 | Date64, Timestamp(_, None)) => true,
        (Float16, Float32 | Float64) | (Float32, Float64) => true,
        (Timestamp(from_unit, from_zone), Timestamp(to_unit, to_zone)) => {
            from_unit <= to_unit && from_zone.is_some() == to_zone.is_some()
        }
        (Time32(from_unit) | Time64(from_unit), Time32(to_unit) | Time64(to_unit))
        | (Duration(from_unit), Duration(to_unit)) => from_unit <= to_unit,
        (_, FixedSizeBinary(_)) => false,
        (from, to) if matches!(get_family(from), TypeFamily::Text | TypeFamily::Bytes) => {
            get_family(from) == get_family(to)
        }
        (from, to) => represents_every_number(from, to).unwrap_or(false),
    }
}

/// Returns whether `to` represents every value of the integer or decimal type `from` exactly.
/// Returns `None` for pairs of types that are not comparable in this way.
fn represents_every_number(from: &DataType, to: &DataType) -> Option<bool> {
    if let Some((to_precision, to_scale)) = get_precision_and_scale(to) {
        let (from_precision, from_scale) = match get_integer_range(from) {
            Some(range) => (range.end().ilog10() as i32 + 1, 0),
            None => get_precision_and_scale(from)?,
        };
        return Some(
            from_scale <= to_scale && from_precision - from_scale <= to_precision - to_scale,
        );
    }
    let from_range = get_integer_range(from)?;
    let to_range = match to {
        DataType::Float16 => -1 << 11..=1 << 11,
        DataType::Float32 => -1 << 24..=1 << 24,
        DataType::Float64 => -1 << 53..=1 << 53,
        _ => get_integer_range(to)?,
    };
    Some(to_range.contains(from_range.start()) && to_range.contains(from_range.end()))
}

/// Returns whether a cast from `from` to `to` parses text. Different texts can then have equal
/// results.
pub(crate) fn parses_text(from: &DataType, to: &DataType) -> bool {
    get_family(from) == TypeFamily::Text
        && !matches!(get_family(to), TypeFamily::Text | TypeFamily::Bytes)
}

/// Returns whether a cast from `from` to `to` converts instants in a time zone without a fixed
/// offset to local dates or times. Different instants can then have equal results.
pub(crate) fn removes_zone(from: &DataType, to: &DataType) -> bool {
    let DataType::Timestamp(_, Some(zone)) = get_plain_type(from) else {
        return false;
    };
    let has_fixed_offset = zone.starts_with(['+', '-']) || ["UTC", "Etc/UTC"].contains(&&**zone);
    let is_local = matches!(
        get_plain_type(to),
        DataType::Timestamp(_, None) | DataType::Date32 | DataType::Date64
    );
    !has_fixed_offset && is_local
}

/// Returns whether `from` is the type that Arrow reads an INT96 timestamp as, and `to` is Spark's
/// `timestamp`.
pub(crate) fn is_int96_to_spark_timestamp(from: &DataType, to: &DataType) -> bool {
    *from == DataType::Timestamp(TimeUnit::Nanosecond, None)
        && matches!(to, DataType::Timestamp(TimeUnit::Microsecond, Some(zone)) if &**zone == "UTC")
}

/// Returns whether a leaf of type `actual` already satisfies `spark_type`, which was parsed from a
/// Spark type name. Such a name covers every layout and unit.
pub(crate) fn matches_spark_type(actual: &DataType, spark_type: &DataType) -> bool {
    use DataType::*;
    use TimeUnit::Microsecond;
    let actual = get_plain_type(actual);
    match (actual, spark_type) {
        _ if actual == spark_type || is_int96_to_spark_timestamp(actual, spark_type) => true,
        (_, Utf8 | Binary | Date32 | Time64(Microsecond) | Duration(Microsecond)) => {
            get_family(actual) == get_family(spark_type)
        }
        (Timestamp(_, zone), Timestamp(Microsecond, None)) => zone.is_none(),
        (Timestamp(_, zone), Timestamp(Microsecond, Some(spark_zone))) => {
            zone.is_some() && &**spark_zone == "UTC"
        }
        (_, Decimal128(..)) => {
            get_precision_and_scale(actual) == get_precision_and_scale(spark_type)
        }
        _ => false,
    }
}
