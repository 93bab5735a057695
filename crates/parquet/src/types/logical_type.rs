//! The logical type of a leaf, and its two encodings: the `LogicalType` union and the older
//! `ConvertedType` enum.

use arrow_schema::{DECIMAL256_MAX_PRECISION, TimeUnit};
use nestwright_schema_ops::annotation::{DEFAULT_CRS, SpatialType};

use super::{INTERVAL_SIZE, PhysicalType};
use crate::error::{DecodeError, DecodeResult};
use crate::thrift::enums::converted_type;
use crate::thrift::fields::{
    decimal_type, int_type, logical_type, spatial_type, time_type, time_unit,
};
use crate::thrift::{EMPTY_STRUCT, FieldValue, ThriftReader, WireType, encode_struct};

/// The names of the `EdgeInterpolationAlgorithm` enum, indexed by value.
const EDGE_ALGORITHMS: [&str; 5] = ["spherical", "vincenty", "thomas", "andoyer", "karney"];

/// The converted type that parquet-cpp 1.3 wrote for columns of nulls. It is not in the format.
const PARQUET_CPP_NULL_TYPE: i32 = 24;

/// A logical type, or the equivalent of a converted type.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum LogicalType {
    None,
    /// A type that is newer than this crate, or not valid for the physical type. The values have no
    /// known sort order.
    Unrecognized,
    /// `UNKNOWN` in the format: every value is null.
    Null,
    String,
    Enum,
    Json,
    Bson,
    Uuid,
    Float16,
    Date,
    Interval,
    Integer {
        bit_width: i8,
        is_signed: bool,
    },
    Decimal {
        precision: i32,
        scale: i32,
    },
    Time {
        unit: TimeUnit,
        is_utc: bool,
    },
    Timestamp {
        unit: TimeUnit,
        is_utc: bool,
    },
    Spatial(SpatialType),
}

impl LogicalType {
    /// Returns whether the format allows this type to annotate `physical_type`.
    pub(super) fn is_valid_for(&self, physical_type: PhysicalType) -> bool {
        use PhysicalType::{ByteArray, FixedLength, Int32, Int64};
        match *self {
            Self::None | Self::Unrecognized | Self::Null => true,
            Self::String | Self::Enum | Self::Json | Self::Bson | Self::Spatial(_) => {
                physical_type == ByteArray
            }
            Self::Uuid => physical_type == FixedLength(16),
            Self::Float16 => physical_type == FixedLength(2),
            Self::Interval => physical_type == FixedLength(INTERVAL_SIZE),
            Self::Date
            | Self::Time {
                unit: TimeUnit::Millisecond,
                ..
            } => physical_type == Int32,
            Self::Time { .. } | Self::Timestamp { .. } => physical_type == Int64,
            Self::Integer { bit_width, .. } => {
                matches!(
                    (bit_width, physical_type),
                    (8 | 16 | 32, Int32) | (64, Int64)
                )
            }
            // An invalid precision or scale must be an error, in `check_decimal_parameters`. As an
            // unrecognized type, the column would be read as its unscaled integers.
            Self::Decimal { .. } => {
                matches!(physical_type, Int32 | Int64 | ByteArray | FixedLength(_))
            }
        }
    }

    /// Checks that Arrow can represent the precision and the scale, if this is a decimal.
    pub(crate) fn check_decimal_parameters(&self) -> DecodeResult<()> {
        let &Self::Decimal { precision, scale } = self else {
            return Ok(());
        };
        for (subject, range, value) in [
            (
                "decimal precision",
                1..=DECIMAL256_MAX_PRECISION.into(),
                precision.into(),
            ),
            ("decimal scale", 0..=precision.into(), scale.into()),
        ] {
            if !range.contains(&value) {
                return Err(DecodeError::value_out_of_range(subject, range, value));
            }
        }
        Ok(())
    }

    /// Returns the equivalent of the `ConvertedType` `id`. A decimal gets `precision` and `scale`.
    pub(super) fn from_converted_type(id: i32, precision: i32, scale: i32) -> Self {
        use converted_type::*;
        // The format says that these times are in UTC, but writers use them for local times, and
        // readers show them as local times.
        let local_time = |unit| Self::Time {
            unit,
            is_utc: false,
        };
        let utc_timestamp = |unit| Self::Timestamp { unit, is_utc: true };
        match id {
            UTF8 => Self::String,
            ENUM => Self::Enum,
            DECIMAL => Self::Decimal { precision, scale },
            DATE => Self::Date,
            TIME_MILLIS => local_time(TimeUnit::Millisecond),
            TIME_MICROS => local_time(TimeUnit::Microsecond),
            TIMESTAMP_MILLIS => utc_timestamp(TimeUnit::Millisecond),
            TIMESTAMP_MICROS => utc_timestamp(TimeUnit::Microsecond),
            UINT_8..=UINT_64 => Self::Integer {
                bit_width: 8 << (id - UINT_8),
                is_signed: false,
            },
            INT_8..=INT_64 => Self::Integer {
                bit_width: 8 << (id - INT_8),
                is_signed: true,
            },
            JSON => Self::Json,
            BSON => Self::Bson,
            INTERVAL => Self::Interval,
            PARQUET_CPP_NULL_TYPE => Self::Null,
            _ => Self::Unrecognized,
        }
    }

    /// Returns the `ConvertedType` to write with this type, if there is one. A time or a timestamp
    /// gets the one of its unit, whether or not it is adjusted to UTC.
    pub(super) fn to_converted_type(&self) -> Option<i32> {
        let is_equivalent = |id: &i32| match (Self::from_converted_type(*id, 0, 0), self) {
            (Self::Decimal { .. }, Self::Decimal { .. }) => true,
            (Self::Time { unit, .. }, Self::Time { unit: own_unit, .. })
            | (Self::Timestamp { unit, .. }, Self::Timestamp { unit: own_unit, .. }) => {
                unit == *own_unit
            }
            (converted, _) => converted == *self && converted != Self::Unrecognized,
        };
        (converted_type::UTF8..=converted_type::INTERVAL).find(is_equivalent)
    }

    /// Reads a `LogicalType` union. Returns `None` if no member is set.
    pub(super) fn read(
        reader: &mut ThriftReader,
        wire_type: WireType,
    ) -> DecodeResult<Option<Self>> {
        use logical_type::*;
        let mut result = None;
        reader.read_struct(wire_type, |reader, member_id, wire_type| {
            result = Some(match member_id {
                STRING => Self::String,
                ENUM => Self::Enum,
                DATE => Self::Date,
                UNKNOWN => Self::Null,
                JSON => Self::Json,
                BSON => Self::Bson,
                UUID => Self::Uuid,
                FLOAT16 => Self::Float16,
                DECIMAL => read_decimal_type(reader, wire_type)?,
                TIME => read_time_type(reader, wire_type, |unit, is_utc| Self::Time {
                    unit,
                    is_utc,
                })?,
                TIMESTAMP => read_time_type(reader, wire_type, |unit, is_utc| Self::Timestamp {
                    unit,
                    is_utc,
                })?,
                INTEGER => read_integer_type(reader, wire_type)?,
                GEOMETRY | GEOGRAPHY => {
                    read_spatial_type(reader, wire_type, member_id == GEOGRAPHY)?
                }
                _ => Self::Unrecognized,
            });
            Ok(())
        })?;
        Ok(result)
    }

    /// Returns the encoded `LogicalType` union, or `None` if it has no member for this type.
    pub(super) fn encode_union(&self) -> Option<Vec<u8>> {
        use logical_type::*;
        let (member_id, parameters) = match *self {
            Self::None | Self::Unrecognized | Self::Interval => return None,
            Self::String => (STRING, EMPTY_STRUCT.to_vec()),
            Self::Enum => (ENUM, EMPTY_STRUCT.to_vec()),
            Self::Date => (DATE, EMPTY_STRUCT.to_vec()),
            Self::Null => (UNKNOWN, EMPTY_STRUCT.to_vec()),
            Self::Json => (JSON, EMPTY_STRUCT.to_vec()),
            Self::Bson => (BSON, EMPTY_STRUCT.to_vec()),
            Self::Uuid => (UUID, EMPTY_STRUCT.to_vec()),
            Self::Float16 => (FLOAT16, EMPTY_STRUCT.to_vec()),
            Self::Decimal { precision, scale } => {
                let fields = [
                    (decimal_type::SCALE, FieldValue::I32(scale)),
                    (decimal_type::PRECISION, FieldValue::I32(precision)),
                ];
                (DECIMAL, encode_struct(&fields))
            }
            Self::Time { unit, is_utc } => (TIME, encode_time_type(unit, is_utc)),
            Self::Timestamp { unit, is_utc } => (TIMESTAMP, encode_time_type(unit, is_utc)),
            Self::Integer {
                bit_width,
                is_signed,
            } => {
                let fields = [
                    (int_type::BIT_WIDTH, FieldValue::I8(bit_width)),
                    (int_type::IS_SIGNED, FieldValue::Bool(is_signed)),
                ];
                (INTEGER, encode_struct(&fields))
            }
            Self::Spatial(ref spatial) if spatial.edges.is_some() => {
                (GEOGRAPHY, encode_spatial_type(spatial)?)
            }
            Self::Spatial(ref spatial) => (GEOMETRY, encode_spatial_type(spatial)?),
        };
        Some(encode_struct(&[(
            member_id,
            FieldValue::Struct(&parameters),
        )]))
    }
}

/// Reads a `DecimalType`. It is unrecognized if it has no precision.
fn read_decimal_type(reader: &mut ThriftReader, wire_type: WireType) -> DecodeResult<LogicalType> {
    let mut precision = None;
    let mut scale = 0;
    reader.read_struct(wire_type, |reader, field_id, wire_type| {
        match field_id {
            decimal_type::SCALE => scale = reader.read_i32(wire_type)?,
            decimal_type::PRECISION => precision = Some(reader.read_i32(wire_type)?),
            _ => {}
        }
        Ok(())
    })?;
    Ok(match precision {
        Some(precision) => LogicalType::Decimal { precision, scale },
        None => LogicalType::Unrecognized,
    })
}

/// Reads a `TimeType` or a `TimestampType`, and passes its unit and whether it is adjusted to UTC
/// to `build_type`. It is unrecognized if either is missing or unknown.
fn read_time_type(
    reader: &mut ThriftReader,
    wire_type: WireType,
    build_type: fn(TimeUnit, bool) -> LogicalType,
) -> DecodeResult<LogicalType> {
    let mut unit = None;
    let mut is_utc = None;
    reader.read_struct(wire_type, |reader, field_id, wire_type| {
        match field_id {
            time_type::IS_ADJUSTED_TO_UTC => is_utc = Some(reader.read_bool(wire_type)?),
            time_type::UNIT => unit = read_time_unit(reader, wire_type)?,
            _ => {}
        }
        Ok(())
    })?;
    Ok(match (unit, is_utc) {
        (Some(unit), Some(is_utc)) => build_type(unit, is_utc),
        _ => LogicalType::Unrecognized,
    })
}

/// Reads a `TimeUnit` union. Returns `None` if no known member is set.
fn read_time_unit(
    reader: &mut ThriftReader,
    wire_type: WireType,
) -> DecodeResult<Option<TimeUnit>> {
    let mut unit = None;
    reader.read_struct(wire_type, |_, member_id, _| {
        unit = match member_id {
            time_unit::MILLIS => Some(TimeUnit::Millisecond),
            time_unit::MICROS => Some(TimeUnit::Microsecond),
            time_unit::NANOS => Some(TimeUnit::Nanosecond),
            _ => None,
        };
        Ok(())
    })?;
    Ok(unit)
}

/// Returns an encoded `TimeType` or `TimestampType`. Seconds are stored as milliseconds.
fn encode_time_type(unit: TimeUnit, is_utc: bool) -> Vec<u8> {
    let member_id = match unit {
        TimeUnit::Second | TimeUnit::Millisecond => time_unit::MILLIS,
        TimeUnit::Microsecond => time_unit::MICROS,
        TimeUnit::Nanosecond => time_unit::NANOS,
    };
    let encoded_unit = encode_struct(&[(member_id, FieldValue::Struct(EMPTY_STRUCT))]);
    encode_struct(&[
        (time_type::IS_ADJUSTED_TO_UTC, FieldValue::Bool(is_utc)),
        (time_type::UNIT, FieldValue::Struct(&encoded_unit)),
    ])
}

/// Reads an `IntType`. It is unrecognized if a field is missing.
fn read_integer_type(reader: &mut ThriftReader, wire_type: WireType) -> DecodeResult<LogicalType> {
    let mut bit_width = None;
    let mut is_signed = None;
    reader.read_struct(wire_type, |reader, field_id, wire_type| {
        match field_id {
            int_type::BIT_WIDTH => {
                let encoded = reader.skip_value(wire_type)?;
                bit_width = encoded.first().map(|byte| byte.cast_signed());
            }
            int_type::IS_SIGNED => is_signed = Some(reader.read_bool(wire_type)?),
            _ => {}
        }
        Ok(())
    })?;
    Ok(match (bit_width, is_signed) {
        (Some(bit_width @ 0..), Some(is_signed)) => LogicalType::Integer {
            bit_width,
            is_signed,
        },
        _ => LogicalType::Unrecognized,
    })
}

/// Reads a `GeographyType` if `is_geography`, and otherwise a `GeometryType`. It is unrecognized if
/// its edge algorithm is unknown.
fn read_spatial_type(
    reader: &mut ThriftReader,
    wire_type: WireType,
    is_geography: bool,
) -> DecodeResult<LogicalType> {
    let mut crs: &[u8] = &[];
    let mut algorithm_id = 0;
    reader.read_struct(wire_type, |reader, field_id, wire_type| {
        match field_id {
            spatial_type::CRS => crs = reader.read_binary(wire_type)?,
            spatial_type::ALGORITHM if is_geography => algorithm_id = reader.read_i32(wire_type)?,
            _ => {}
        }
        Ok(())
    })?;
    let crs = match crs {
        [] => DEFAULT_CRS.to_owned(),
        bytes => String::from_utf8_lossy(bytes).into_owned(),
    };
    let algorithm = usize::try_from(algorithm_id)
        .ok()
        .and_then(|index| EDGE_ALGORITHMS.get(index));
    let Some(&algorithm) = algorithm else {
        return Ok(LogicalType::Unrecognized);
    };
    let edges = is_geography.then(|| algorithm.to_owned());
    Ok(LogicalType::Spatial(SpatialType { crs, edges }))
}

/// Returns an encoded `GeographyType` if `spatial` has edges, and otherwise a `GeometryType`.
/// Returns `None` if the format lacks its edge algorithm.
fn encode_spatial_type(spatial: &SpatialType) -> Option<Vec<u8>> {
    let crs = if spatial.crs == DEFAULT_CRS {
        FieldValue::Absent
    } else {
        FieldValue::Binary(spatial.crs.as_bytes())
    };
    let algorithm = match &spatial.edges {
        Some(edges) => {
            FieldValue::I32(EDGE_ALGORITHMS.iter().position(|name| name == edges)? as i32)
        }
        None => FieldValue::Absent,
    };
    Some(encode_struct(&[
        (spatial_type::CRS, crs),
        (spatial_type::ALGORITHM, algorithm),
    ]))
}
