//! The physical and logical type of a leaf, and their fields in a `SchemaElement`.

use super::{INT96_SIZE, LogicalType, PhysicalType};
use crate::error::{DecodeError, DecodeResult};
use crate::thrift::fields::schema_element;
use crate::thrift::{FieldValue, ThriftReader, WireType, encode_struct};

/// The Parquet type of a leaf.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LeafType {
    pub physical: PhysicalType,
    pub logical: LogicalType,
}

impl LeafType {
    pub(crate) fn new(physical: PhysicalType, logical: LogicalType) -> Self {
        Self { physical, logical }
    }

    /// Parses the type fields in `annotation`, the encoded `SchemaElement` of a leaf.
    ///
    /// A logical type that is not valid for the physical type becomes
    /// [`LogicalType::Unrecognized`].
    pub(crate) fn parse(annotation: &[u8]) -> DecodeResult<Self> {
        use schema_element::*;
        let mut type_id = None;
        let mut type_length = None;
        let mut converted_id = None;
        let mut scale = 0;
        let mut precision = 0;
        let mut logical = None;
        ThriftReader::new(annotation).read_struct(
            WireType::STRUCT,
            |reader, field_id, wire_type| {
                match field_id {
                    TYPE => type_id = Some(reader.read_i32(wire_type)?),
                    TYPE_LENGTH => type_length = Some(reader.read_i32(wire_type)?),
                    CONVERTED_TYPE => converted_id = Some(reader.read_i32(wire_type)?),
                    SCALE => scale = reader.read_i32(wire_type)?,
                    PRECISION => precision = reader.read_i32(wire_type)?,
                    LOGICAL_TYPE => logical = LogicalType::read(reader, wire_type)?,
                    _ => {}
                }
                Ok(())
            },
        )?;
        let type_id = type_id.ok_or_else(|| DecodeError::missing_field("SchemaElement.type"))?;
        let physical = PhysicalType::from_id(type_id, type_length)?;
        let converted =
            converted_id.map(|id| LogicalType::from_converted_type(id, precision, scale));
        let mut logical = match (logical, converted) {
            (None | Some(LogicalType::Unrecognized), Some(converted)) => converted,
            // parquet-mr writes INTERVAL, which has no logical type, with the logical type UNKNOWN.
            (_, Some(LogicalType::Interval)) => LogicalType::Interval,
            (logical, _) => logical.unwrap_or(LogicalType::None),
        };
        if !logical.is_valid_for(physical) {
            logical = LogicalType::Unrecognized;
        }
        Ok(Self { physical, logical })
    }

    /// Returns the encoded type fields of a `SchemaElement`. They include the converted type, if
    /// one exists, for readers that predate logical types.
    pub(crate) fn to_annotation(&self) -> Vec<u8> {
        use schema_element::*;
        let type_length = match self.physical {
            PhysicalType::FixedLength(length) => FieldValue::I32(length),
            _ => FieldValue::Absent,
        };
        let (precision, scale) = match self.logical {
            LogicalType::Decimal { precision, scale } => {
                (FieldValue::I32(precision), FieldValue::I32(scale))
            }
            _ => (FieldValue::Absent, FieldValue::Absent),
        };
        let converted_type = self.logical.to_converted_type();
        let logical_type = self.logical.encode_union();
        encode_struct(&[
            (TYPE, FieldValue::I32(self.physical.get_id())),
            (TYPE_LENGTH, type_length),
            (
                CONVERTED_TYPE,
                converted_type.map_or(FieldValue::Absent, FieldValue::I32),
            ),
            (SCALE, scale),
            (PRECISION, precision),
            (
                LOGICAL_TYPE,
                logical_type
                    .as_deref()
                    .map_or(FieldValue::Absent, FieldValue::Struct),
            ),
        ])
    }

    /// Returns the transport type for the `parquet` crate. It has the same plain encoding.
    pub(crate) fn to_transport(&self) -> Self {
        let physical = match self.physical {
            PhysicalType::Int96 => PhysicalType::FixedLength(INT96_SIZE),
            other => other,
        };
        let logical = match self.logical {
            LogicalType::Enum | LogicalType::Json => LogicalType::String,
            LogicalType::Unrecognized
            | LogicalType::Bson
            | LogicalType::Uuid
            | LogicalType::Interval
            | LogicalType::Spatial(_) => LogicalType::None,
            ref other => other.clone(),
        };
        Self { physical, logical }
    }

    /// Returns whether the format defines a sort order, so that statistics may have a minimum and
    /// a maximum.
    pub(crate) fn has_sort_order(&self) -> bool {
        self.physical != PhysicalType::Int96
            && !matches!(
                self.logical,
                LogicalType::Unrecognized
                    | LogicalType::Null
                    | LogicalType::Interval
                    | LogicalType::Spatial(_)
            )
    }

    pub(crate) fn is_floating_point(&self) -> bool {
        matches!(self.physical, PhysicalType::Float | PhysicalType::Double)
            || self.logical == LogicalType::Float16
    }
}
