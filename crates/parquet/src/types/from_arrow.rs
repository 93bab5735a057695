//! Maps the Arrow type of a leaf to the Parquet type that it is stored as.

use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use nestwright_exec::retype::retype_field;
use nestwright_schema_ops::annotation::{
    ADJUSTED_TO_UTC_KEY, JSON_EXTENSION, LOGICAL_TYPE_KEY, SpatialType, UUID_EXTENSION,
};

use super::{Dialect, INTERVAL_SIZE, LeafType, LogicalType, PhysicalType};

/// Returns the Arrow type that values of `data_type` are converted to for storage and read back as,
/// if Parquet has no annotation for `data_type`. Without the conversion, readers would see plain
/// integers.
///
/// Returns `None` for a type that is stored as it is, and for every struct and list, regardless of
/// its children.
pub fn get_stored_type(data_type: &DataType) -> Option<DataType> {
    match data_type {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            Some(DataType::Timestamp(TimeUnit::Millisecond, zone.clone()))
        }
        DataType::Time32(TimeUnit::Second) => Some(DataType::Time32(TimeUnit::Millisecond)),
        DataType::Date64 => Some(DataType::Date32),
        DataType::RunEndEncoded(_, values) => {
            Some(map_types(values.data_type(), &mut get_stored_type))
        }
        DataType::Dictionary(_, values) => {
            let plain_type = map_types(values, &mut get_stored_type);
            let is_unsupported = plain_type.is_nested()
                || matches!(
                    plain_type,
                    DataType::Boolean | DataType::Null | DataType::Interval(_)
                );
            (is_unsupported || plain_type != **values).then_some(plain_type)
        }
        _ => None,
    }
}

/// Returns `data_type` with each type in it replaced by the result of `get_new_type`, if any.
fn map_types(
    data_type: &DataType,
    get_new_type: &mut dyn FnMut(&DataType) -> Option<DataType>,
) -> DataType {
    retype_field(&Field::new("", data_type.clone(), true), get_new_type)
        .data_type()
        .clone()
}

/// Returns the type of the arrays that the `parquet` crate encodes for `data_type` in a file of
/// `dialect`, or `None` if the values need no conversion.
pub(crate) fn get_transport_type(data_type: &DataType, dialect: &Dialect) -> Option<DataType> {
    match data_type {
        _ if let Some(stored_type) = get_stored_type(data_type) => {
            Some(map_types(&stored_type, &mut |inner_type| {
                get_transport_type(inner_type, dialect)
            }))
        }
        DataType::Interval(IntervalUnit::YearMonth) if dialect.has_spark_schema => {
            Some(DataType::Int32)
        }
        DataType::Interval(_) => Some(DataType::FixedSizeBinary(INTERVAL_SIZE)),
        DataType::Dictionary(_, values) => get_transport_type(values, dialect),
        _ => dialect
            .calendar
            .needs_rebase(data_type)
            .then(|| data_type.clone()),
    }
}

/// Returns the type to put in the embedded schema for a leaf of `data_type` that is stored as
/// `physical`, if other readers would fail on `data_type`.
pub(crate) fn get_embedded_type(data_type: &DataType, physical: PhysicalType) -> Option<DataType> {
    match (data_type, physical) {
        (DataType::Interval(IntervalUnit::MonthDayNano), _)
        | (DataType::Interval(_), PhysicalType::Int32) => Some(physical.to_arrow()),
        _ => None,
    }
}

impl LeafType {
    /// Returns the Parquet type of `field` in a file of `dialect`, or `None` if there is none.
    /// [`get_stored_type`] must already have been applied to `field`.
    pub(crate) fn from_field(field: &Field, dialect: &Dialect) -> Option<Self> {
        use PhysicalType::{ByteArray, FixedLength, Int32, Int64};
        let data_type = match field.data_type() {
            DataType::Dictionary(_, value_type) => value_type,
            plain_type => plain_type,
        };
        let annotation_name = field
            .extension_type_name()
            .or(field.metadata().get(LOGICAL_TYPE_KEY).map(String::as_str));
        let (physical, logical) = match *data_type {
            DataType::Null => (Int32, LogicalType::Null),
            DataType::Boolean => (PhysicalType::Boolean, LogicalType::None),
            DataType::Int32 => (Int32, LogicalType::None),
            DataType::Int64 | DataType::Duration(_) => (Int64, LogicalType::None),
            _ if data_type.is_integer() => {
                let bit_width = 8 * data_type.primitive_width()? as i8;
                let physical = if bit_width == 64 { Int64 } else { Int32 };
                (
                    physical,
                    LogicalType::Integer {
                        bit_width,
                        is_signed: data_type.is_signed_integer(),
                    },
                )
            }
            DataType::Float16 => (FixedLength(2), LogicalType::Float16),
            DataType::Float32 => (PhysicalType::Float, LogicalType::None),
            DataType::Float64 => (PhysicalType::Double, LogicalType::None),
            DataType::Decimal32(precision, scale)
            | DataType::Decimal64(precision, scale)
            | DataType::Decimal128(precision, scale)
            | DataType::Decimal256(precision, scale) => (
                get_decimal_physical_type(precision),
                LogicalType::Decimal {
                    precision: precision.into(),
                    scale: scale.into(),
                },
            ),
            DataType::Date32 => (Int32, LogicalType::Date),
            DataType::Time32(unit @ TimeUnit::Millisecond)
            | DataType::Time64(unit @ (TimeUnit::Microsecond | TimeUnit::Nanosecond)) => {
                let physical = if unit == TimeUnit::Millisecond {
                    Int32
                } else {
                    Int64
                };
                (
                    physical,
                    LogicalType::Time {
                        unit,
                        is_utc: field.metadata().contains_key(ADJUSTED_TO_UTC_KEY),
                    },
                )
            }
            DataType::Timestamp(unit, ref zone) if unit != TimeUnit::Second => (
                Int64,
                LogicalType::Timestamp {
                    unit,
                    is_utc: zone.as_ref().is_some_and(|zone| !zone.is_empty()),
                },
            ),
            DataType::Interval(IntervalUnit::YearMonth) if dialect.has_spark_schema => {
                (Int32, LogicalType::None)
            }
            DataType::Interval(_) => (FixedLength(INTERVAL_SIZE), LogicalType::Interval),
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => match annotation_name {
                Some(JSON_EXTENSION) => (ByteArray, LogicalType::Json),
                Some("ENUM") => (ByteArray, LogicalType::Enum),
                _ => (ByteArray, LogicalType::String),
            },
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView => {
                match SpatialType::from_field(field) {
                    Some(spatial_type) => (ByteArray, LogicalType::Spatial(spatial_type)),
                    None if annotation_name == Some("BSON") => (ByteArray, LogicalType::Bson),
                    None => (ByteArray, LogicalType::None),
                }
            }
            DataType::FixedSizeBinary(16) if annotation_name == Some(UUID_EXTENSION) => {
                (FixedLength(16), LogicalType::Uuid)
            }
            DataType::FixedSizeBinary(length @ 1..) => (FixedLength(length), LogicalType::None),
            _ => return None,
        };
        logical.check_decimal_parameters().ok()?;
        Some(Self { physical, logical })
    }
}

/// Returns the smallest physical type for a decimal of `precision` digits.
fn get_decimal_physical_type(precision: u8) -> PhysicalType {
    match precision {
        ..=9 => PhysicalType::Int32,
        10..=18 => PhysicalType::Int64,
        _ => {
            // The magnitude, and one bit for the sign.
            let bit_count = f64::from(precision) * std::f64::consts::LOG2_10 + 1.0;
            PhysicalType::FixedLength((bit_count / 8.0).ceil() as i32)
        }
    }
}
