//! The physical type of a leaf.

use crate::error::{DecodeError, DecodeResult};
use crate::thrift::enums::physical_type;

/// The type that values are stored as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PhysicalType {
    Boolean,
    Int32,
    Int64,
    Int96,
    Float,
    Double,
    ByteArray,
    /// `FIXED_LEN_BYTE_ARRAY`, with the length in bytes.
    FixedLength(i32),
}

impl PhysicalType {
    /// Returns the type for the `type` and `type_length` fields of a `SchemaElement`.
    pub(super) fn from_id(type_id: i32, type_length: Option<i32>) -> DecodeResult<Self> {
        use physical_type::*;
        match (type_id, type_length) {
            (BOOLEAN, _) => Ok(Self::Boolean),
            (INT32, _) => Ok(Self::Int32),
            (INT64, _) => Ok(Self::Int64),
            (INT96, _) => Ok(Self::Int96),
            (FLOAT, _) => Ok(Self::Float),
            (DOUBLE, _) => Ok(Self::Double),
            (BYTE_ARRAY, _) => Ok(Self::ByteArray),
            (FIXED_LEN_BYTE_ARRAY, Some(length @ 0..)) => Ok(Self::FixedLength(length)),
            (FIXED_LEN_BYTE_ARRAY, Some(length)) => Err(DecodeError::value_out_of_range(
                "type length",
                0..=i32::MAX.into(),
                length.into(),
            )),
            (FIXED_LEN_BYTE_ARRAY, None) => {
                Err(DecodeError::missing_field("SchemaElement.type_length"))
            }
            _ => Err(DecodeError::value_out_of_range(
                "physical type",
                BOOLEAN.into()..=FIXED_LEN_BYTE_ARRAY.into(),
                type_id.into(),
            )),
        }
    }

    /// Returns the value of the `Type` enum.
    pub(crate) fn get_id(self) -> i32 {
        use physical_type::*;
        match self {
            Self::Boolean => BOOLEAN,
            Self::Int32 => INT32,
            Self::Int64 => INT64,
            Self::Int96 => INT96,
            Self::Float => FLOAT,
            Self::Double => DOUBLE,
            Self::ByteArray => BYTE_ARRAY,
            Self::FixedLength(_) => FIXED_LEN_BYTE_ARRAY,
        }
    }
}
