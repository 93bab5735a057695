//! Maps the Parquet type of a leaf to the Arrow type and field metadata that it is read as.

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, IntervalUnit, Metadata, TimeUnit};
use nestwright_schema_ops::annotation::{
    ADJUSTED_TO_UTC_KEY, JSON_EXTENSION, LOGICAL_TYPE_KEY, SpatialType, UUID_EXTENSION,
};

use super::{Dialect, INT96_SIZE, LeafType, LogicalType, PhysicalType};
use crate::footer::KeyValue;

/// The unit to read an INT96 leaf in, if neither Spark's metadata keys nor the embedded schema
/// specify a time zone or a coarser unit for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Int96Unit {
    Nanosecond,
    /// For a leaf with values outside the years 1677 to 2262.
    Microsecond,
}

impl PhysicalType {
    /// Returns the Arrow type that has exactly the stored values.
    pub(crate) fn to_arrow(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::Int96 => DataType::FixedSizeBinary(INT96_SIZE),
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::ByteArray => DataType::Binary,
            Self::FixedLength(length) => DataType::FixedSizeBinary(length),
        }
    }
}

impl LeafType {
    /// Returns the Arrow type of this leaf in a file of `dialect`.
    ///
    /// `embedded_type` is its type in the embedded schema, and applies if it has the same values.
    /// `int96_unit` applies only to an INT96 leaf.
    pub(crate) fn to_arrow(
        &self,
        embedded_type: Option<&DataType>,
        dialect: &Dialect,
        int96_unit: Int96Unit,
    ) -> DataType {
        if self.physical == PhysicalType::Int96 && self.logical != LogicalType::Null {
            return match (embedded_type, int96_unit) {
                (_, Int96Unit::Microsecond) => DataType::Timestamp(TimeUnit::Microsecond, None),
                (Some(embedded_type @ DataType::Timestamp(..)), _) => embedded_type.clone(),
                _ if dialect.is_written_by_spark => {
                    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
                }
                _ => DataType::Timestamp(TimeUnit::Nanosecond, None),
            };
        }
        let default_type = self.get_default_type();
        embedded_type
            .and_then(|embedded_type| {
                self.apply_embedded_type(&default_type, embedded_type, dialect)
            })
            .unwrap_or(default_type)
    }

    /// Returns the Arrow type for a file without an embedded schema.
    fn get_default_type(&self) -> DataType {
        match self.logical {
            LogicalType::Null => DataType::Null,
            LogicalType::String | LogicalType::Enum | LogicalType::Json => DataType::Utf8,
            LogicalType::Float16 => DataType::Float16,
            LogicalType::Date => DataType::Date32,
            LogicalType::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
            LogicalType::Integer {
                bit_width,
                is_signed,
            } => match (bit_width, is_signed) {
                (8, true) => DataType::Int8,
                (16, true) => DataType::Int16,
                (32, true) => DataType::Int32,
                (_, true) => DataType::Int64,
                (8, false) => DataType::UInt8,
                (16, false) => DataType::UInt16,
                (32, false) => DataType::UInt32,
                (_, false) => DataType::UInt64,
            },
            LogicalType::Decimal { precision, scale } => {
                if precision > DECIMAL128_MAX_PRECISION.into()
                    || matches!(self.physical, PhysicalType::FixedLength(17..))
                {
                    DataType::Decimal256(precision as u8, scale as i8)
                } else {
                    DataType::Decimal128(precision as u8, scale as i8)
                }
            }
            LogicalType::Time {
                unit: TimeUnit::Millisecond,
                ..
            } => DataType::Time32(TimeUnit::Millisecond),
            LogicalType::Time { unit, .. } => DataType::Time64(unit),
            LogicalType::Timestamp { unit, is_utc } => {
                DataType::Timestamp(unit, is_utc.then(|| "UTC".into()))
            }
            LogicalType::None
            | LogicalType::Unrecognized
            | LogicalType::Bson
            | LogicalType::Uuid
            | LogicalType::Spatial(_) => self.physical.to_arrow(),
        }
    }

    /// Returns the type closest to `embedded_type` that values of `default_type` can be read as, or
    /// `None` if `embedded_type` does not apply.
    fn apply_embedded_type(
        &self,
        default_type: &DataType,
        embedded_type: &DataType,
        dialect: &Dialect,
    ) -> Option<DataType> {
        use DataType::*;
        let is_rebased = dialect.calendar.needs_rebase(default_type);
        let is_compatible = match (default_type, embedded_type) {
            (_, Dictionary(_, value_type)) => {
                let plain_type = self
                    .apply_embedded_type(default_type, value_type, dialect)
                    .unwrap_or_else(|| default_type.clone());
                let needs_conversion = is_rebased || matches!(plain_type, Interval(_));
                return Some(if plain_type == **value_type && !needs_conversion {
                    embedded_type.clone()
                } else {
                    plain_type
                });
            }
            // A writer may store another unit than the embedded one. The time zone still applies.
            (Timestamp(unit, zone), Timestamp(embedded_unit, Some(embedded_zone)))
                if zone.is_some() || unit == embedded_unit =>
            {
                return Some(Timestamp(*unit, Some(embedded_zone.clone())));
            }
            (
                Decimal128(precision, scale),
                Decimal32(embedded_precision, embedded_scale)
                | Decimal64(embedded_precision, embedded_scale)
                | Decimal256(embedded_precision, embedded_scale),
            ) => {
                let stored_width = match self.physical {
                    PhysicalType::Int32 => size_of::<i32>(),
                    PhysicalType::Int64 => size_of::<i64>(),
                    PhysicalType::FixedLength(length) => length as usize,
                    _ => size_of::<i128>(),
                };
                (precision, scale) == (embedded_precision, embedded_scale)
                    && embedded_type
                        .primitive_width()
                        .is_some_and(|width| stored_width <= width)
            }
            (Date32, Date64) => !is_rebased,
            // Arrow's writers store the types that Parquet lacks as plain integers.
            (Int32, Time32(_))
            | (Int64, Timestamp(..) | Time64(_) | Duration(_) | Date64)
            | (Utf8, LargeUtf8 | Utf8View)
            | (Binary, LargeBinary | BinaryView | Utf8 | LargeUtf8 | Utf8View)
            | (Interval(_), Interval(_)) => true,
            _ => false,
        };
        is_compatible.then(|| embedded_type.clone())
    }

    /// Returns the field metadata for a logical type that the Arrow type does not express.
    ///
    /// A CRS of the form `projjson:KEY` is resolved in the footer's `key_value_metadata`.
    pub(crate) fn to_field_metadata(&self, key_value_metadata: &[KeyValue]) -> Metadata {
        let (key, value) = match &self.logical {
            LogicalType::Uuid => (EXTENSION_TYPE_NAME_KEY, UUID_EXTENSION),
            LogicalType::Json => (EXTENSION_TYPE_NAME_KEY, JSON_EXTENSION),
            LogicalType::Enum => (LOGICAL_TYPE_KEY, "ENUM"),
            LogicalType::Bson => (LOGICAL_TYPE_KEY, "BSON"),
            LogicalType::Time { is_utc: true, .. } => (ADJUSTED_TO_UTC_KEY, ""),
            LogicalType::Spatial(spatial_type) => {
                let projjson = spatial_type
                    .crs
                    .strip_prefix("projjson:")
                    .and_then(|key| KeyValue::find_text(key_value_metadata, key));
                let crs = projjson.unwrap_or(&spatial_type.crs).to_owned();
                return SpatialType {
                    crs,
                    edges: spatial_type.edges.clone(),
                }
                .to_metadata();
            }
            _ => return Metadata::new(),
        };
        let mut metadata = Metadata::new();
        metadata.insert(key, value);
        metadata
    }
}
