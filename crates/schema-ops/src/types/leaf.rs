//! Properties of leaf types.

use std::ops::RangeInclusive;

use arrow_schema::DataType;

/// A group of leaf types whose values have the same meaning.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TypeFamily {
    Null,
    Boolean,
    Number,
    Text,
    Bytes,
    Date,
    Timestamp,
    Time,
    Duration,
    Other,
}

/// Returns the family of `data_type`, or of its values if it is dictionary or run-end encoded.
pub(super) fn get_family(data_type: &DataType) -> TypeFamily {
    use DataType::*;
    match get_plain_type(data_type) {
        Null => TypeFamily::Null,
        Boolean => TypeFamily::Boolean,
        Utf8 | LargeUtf8 | Utf8View => TypeFamily::Text,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => TypeFamily::Bytes,
        Date32 | Date64 => TypeFamily::Date,
        Timestamp(..) => TypeFamily::Timestamp,
        Time32(_) | Time64(_) => TypeFamily::Time,
        Duration(_) => TypeFamily::Duration,
        other if other.is_numeric() => TypeFamily::Number,
        _ => TypeFamily::Other,
    }
}

/// Returns the value type of a dictionary or run-end encoded `data_type`, and any other type
/// unchanged.
pub fn get_plain_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, value_type) => get_plain_type(value_type),
        DataType::RunEndEncoded(_, values) => get_plain_type(values.data_type()),
        other => other,
    }
}

/// Returns the precision and the scale of `data_type`, if it is a decimal type.
pub(crate) fn get_precision_and_scale(data_type: &DataType) -> Option<(i32, i32)> {
    match *data_type {
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale) => Some((precision.into(), scale.into())),
        _ => None,
    }
}

/// Returns the range of the values of `data_type`, if it is an integer type.
pub(crate) fn get_integer_range(data_type: &DataType) -> Option<RangeInclusive<i128>> {
    if !data_type.is_integer() {
        return None;
    }
    let value_count = 1 << (8 * data_type.primitive_width()?);
    Some(if data_type.is_signed_integer() {
        -value_count / 2..=value_count / 2 - 1
    } else {
        0..=value_count - 1
    })
}
