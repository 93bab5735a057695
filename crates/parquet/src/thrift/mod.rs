//! The Thrift compact protocol, without generated structs.
//!
//! A struct is kept in its encoded form. [`ThriftReader`] reads selected fields and
//! [`patch_struct`] replaces selected fields, so fields that this crate does not know are preserved
//! byte for byte.

pub(crate) mod enums;
pub(crate) mod fields;
mod patcher;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use patcher::patch_struct;
pub(crate) use read::{ThriftReader, read_varint};
pub(crate) use write::{FieldValue, ListBuilder, encode_struct, write_varint};

/// The type of a value, as a field header or a container header declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WireType {
    id: u8,
}

impl WireType {
    const TRUE: Self = Self { id: 1 };
    const FALSE: Self = Self { id: 2 };
    const BYTE: Self = Self { id: 3 };
    const I16: Self = Self { id: 4 };
    pub(crate) const I32: Self = Self { id: 5 };
    pub(crate) const I64: Self = Self { id: 6 };
    const DOUBLE: Self = Self { id: 7 };
    pub(crate) const BINARY: Self = Self { id: 8 };
    const LIST: Self = Self { id: 9 };
    const SET: Self = Self { id: 10 };
    const MAP: Self = Self { id: 11 };
    pub(crate) const STRUCT: Self = Self { id: 12 };
    const UUID: Self = Self { id: 13 };

    /// Returns the type in the low four bits of `header`.
    #[inline(always)]
    fn from_header(header: u8) -> Self {
        Self { id: header & 0x0f }
    }

    /// Returns the type that a container element of this type is encoded as. A boolean field is
    /// part of its field header, but a boolean element takes one byte.
    #[inline(always)]
    fn to_element_type(self) -> Self {
        match self {
            Self::TRUE | Self::FALSE => Self::BYTE,
            _ => self,
        }
    }

    /// Returns the name of the type in the Thrift IDL.
    fn idl_name(self) -> &'static str {
        match self {
            Self::TRUE | Self::FALSE => "bool",
            Self::BYTE => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::DOUBLE => "double",
            Self::BINARY => "binary",
            Self::LIST => "list",
            Self::SET => "set",
            Self::MAP => "map",
            Self::STRUCT => "struct",
            Self::UUID => "uuid",
            _ => "an undefined type",
        }
    }
}

/// The byte that ends a struct.
const STOP: u8 = 0;

/// The length in a list header that means that the real length follows as a varint.
const LONG_LIST_LENGTH: u8 = 15;

/// An encoded struct without fields.
pub(crate) const EMPTY_STRUCT: &[u8] = &[STOP];

/// Returns whether `field_id` is that of Parquet's binary extension, which may contain a second
/// footer that a rewrite would make stale.
///
/// The specification names the id 32767, but the bytes that it shows decode to -16384.
pub(crate) fn is_extension_field(field_id: i16) -> bool {
    field_id == i16::MAX || field_id == -16384
}
