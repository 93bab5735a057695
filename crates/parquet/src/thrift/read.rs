//! Reads values in the Thrift compact protocol.

use std::ops::RangeInclusive;

use super::write::StructWriter;
use super::{LONG_LIST_LENGTH, STOP, WireType};
use crate::error::{DecodeError, DecodeErrorKind, DecodeResult};

/// The maximum number of nested containers in a skipped value. It bounds the recursion.
const MAX_NESTING_DEPTH: u8 = 32;

/// The maximum number of elements to allocate for before they are read.
const MAX_PREALLOCATED_ELEMENTS: usize = 1024;

/// Reads an unsigned LEB128 integer from the start of `bytes`, and advances `bytes` past it.
///
/// The error has no offset, because only the caller knows where `bytes` starts.
#[inline]
pub(crate) fn read_varint(bytes: &mut &[u8]) -> DecodeResult<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first().ok_or_else(truncated_varint_error)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(DecodeError::invalid(
        "expected a varint of at most 10 bytes, found a longer one",
    ))
}

#[cold]
fn truncated_varint_error() -> DecodeError {
    DecodeError::new(DecodeErrorKind::UnexpectedEnd {
        needed: 1,
        remaining: 0,
    })
}

/// A cursor over Thrift data.
///
/// Each `read_*` method takes the `wire_type` that the data declares for the next value, and
/// returns an error if that is not the type that it reads.
pub(crate) struct ThriftReader<'a> {
    remaining: &'a [u8],
    /// The length of the whole input, from which offsets are computed.
    input_length: usize,
}

impl<'a> ThriftReader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self {
            remaining: bytes,
            input_length: bytes.len(),
        }
    }

    /// Returns the offset of the next byte in the input.
    #[inline(always)]
    pub(crate) fn byte_offset(&self) -> usize {
        self.input_length - self.remaining.len()
    }

    /// Reads an integer of 16, 32 or 64 bits.
    #[inline(always)]
    pub(crate) fn read_i64(&mut self, wire_type: WireType) -> DecodeResult<i64> {
        if !matches!(wire_type, WireType::I16 | WireType::I32 | WireType::I64) {
            return Err(wire_type_error(self.byte_offset(), "integer", wire_type));
        }
        let zigzag = self.read_unsigned()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// Reads an integer that must fit in 32 bits.
    pub(crate) fn read_i32(&mut self, wire_type: WireType) -> DecodeResult<i32> {
        let range = i32::MIN.into()..=i32::MAX.into();
        Ok(self.read_in_range(wire_type, "32-bit integer", range)? as i32)
    }

    /// Reads a non-negative 64-bit count, size or offset.
    pub(crate) fn read_count(&mut self, wire_type: WireType) -> DecodeResult<u64> {
        Ok(self.read_in_range(wire_type, "count or size", 0..=i64::MAX)? as u64)
    }

    /// Reads a non-negative 32-bit count or size.
    pub(crate) fn read_size(&mut self, wire_type: WireType) -> DecodeResult<usize> {
        Ok(self.read_in_range(wire_type, "count or size", 0..=i32::MAX.into())? as usize)
    }

    /// Reads an integer that must be in `range`. The error calls it `subject`.
    #[inline(always)]
    fn read_in_range(
        &mut self,
        wire_type: WireType,
        subject: &'static str,
        range: RangeInclusive<i64>,
    ) -> DecodeResult<i64> {
        let offset = self.byte_offset();
        let value = self.read_i64(wire_type)?;
        if !range.contains(&value) {
            return Err(DecodeError::value_out_of_range(subject, range, value).with_offset(offset));
        }
        Ok(value)
    }

    /// Reads a boolean field, whose value is its `wire_type`.
    pub(crate) fn read_bool(&mut self, wire_type: WireType) -> DecodeResult<bool> {
        match wire_type {
            WireType::TRUE => Ok(true),
            WireType::FALSE => Ok(false),
            _ => Err(wire_type_error(self.byte_offset(), "bool", wire_type)),
        }
    }

    pub(crate) fn read_f64(&mut self, wire_type: WireType) -> DecodeResult<f64> {
        if wire_type != WireType::DOUBLE {
            return Err(wire_type_error(self.byte_offset(), "double", wire_type));
        }
        let mut bytes = [0; 8];
        bytes.copy_from_slice(self.read_bytes(8)?);
        Ok(f64::from_le_bytes(bytes))
    }

    /// Reads a string or a byte array.
    #[inline]
    pub(crate) fn read_binary(&mut self, wire_type: WireType) -> DecodeResult<&'a [u8]> {
        if wire_type != WireType::BINARY {
            return Err(wire_type_error(self.byte_offset(), "binary", wire_type));
        }
        let length = self.read_unsigned()?;
        self.read_bytes(length)
    }

    /// Reads a list or a set. `read_element` takes the wire type of the elements and reads one.
    pub(crate) fn read_list<T>(
        &mut self,
        wire_type: WireType,
        mut read_element: impl FnMut(&mut Self, WireType) -> DecodeResult<T>,
    ) -> DecodeResult<Vec<T>> {
        let (length, element_type) = self.read_list_header(wire_type)?;
        let mut elements = Vec::with_capacity(length.min(MAX_PREALLOCATED_ELEMENTS));
        for _ in 0..length {
            elements.push(read_element(self, element_type)?);
        }
        Ok(elements)
    }

    /// Reads the header of a list or a set, and returns its length and element type.
    fn read_list_header(&mut self, wire_type: WireType) -> DecodeResult<(usize, WireType)> {
        if !matches!(wire_type, WireType::LIST | WireType::SET) {
            return Err(wire_type_error(self.byte_offset(), "list", wire_type));
        }
        let header = self.read_byte()?;
        let length = match header >> 4 {
            LONG_LIST_LENGTH => self.read_unsigned()?,
            length => u64::from(length),
        };
        // Each element takes at least one byte.
        if length > self.remaining.len() as u64 {
            return Err(self.unexpected_end_error(length));
        }
        Ok((length as usize, WireType::from_header(header)))
    }

    /// Reads a struct, and returns its encoded bytes.
    ///
    /// Calls `read_field` with the id and wire type of each field. The field is skipped if
    /// `read_field` consumes no bytes.
    #[inline]
    pub(crate) fn read_struct(
        &mut self,
        wire_type: WireType,
        read_field: impl FnMut(&mut Self, i16, WireType) -> DecodeResult<()>,
    ) -> DecodeResult<&'a [u8]> {
        self.visit_fields(wire_type, read_field, |_, _, _| ())
    }

    /// Like [`Self::read_struct`], but returns an encoded struct of only the skipped fields.
    pub(crate) fn read_struct_with_passthrough(
        &mut self,
        wire_type: WireType,
        read_field: impl FnMut(&mut Self, i16, WireType) -> DecodeResult<()>,
    ) -> DecodeResult<Vec<u8>> {
        let mut passthrough_fields = Vec::new();
        let mut writer = StructWriter::new(&mut passthrough_fields);
        self.visit_fields(wire_type, read_field, |field_id, field_type, value| {
            writer.copy_field(field_id, field_type, value);
        })?;
        writer.write_stop();
        Ok(passthrough_fields)
    }

    /// Like [`Self::read_struct`], and calls `on_skipped` with the id, wire type and encoded value
    /// of each skipped field.
    #[inline]
    pub(super) fn visit_fields(
        &mut self,
        wire_type: WireType,
        mut read_field: impl FnMut(&mut Self, i16, WireType) -> DecodeResult<()>,
        mut on_skipped: impl FnMut(i16, WireType, &'a [u8]),
    ) -> DecodeResult<&'a [u8]> {
        if wire_type != WireType::STRUCT {
            return Err(wire_type_error(self.byte_offset(), "struct", wire_type));
        }
        let start = self.remaining;
        let mut field_id = 0;
        while let Some(field_type) = self.read_field_header(&mut field_id)? {
            let length_before = self.remaining.len();
            read_field(self, field_id, field_type)?;
            if self.remaining.len() == length_before {
                on_skipped(field_id, field_type, self.skip_value(field_type)?);
            }
        }
        Ok(self.get_consumed_bytes(start))
    }

    /// Skips a value of any type, and returns its encoded bytes.
    #[inline(always)]
    pub(crate) fn skip_value(&mut self, wire_type: WireType) -> DecodeResult<&'a [u8]> {
        let start = self.remaining;
        self.skip_nested_value(wire_type, 0)?;
        Ok(self.get_consumed_bytes(start))
    }

    /// Returns the bytes that were read since `self.remaining` was `start`.
    #[inline(always)]
    fn get_consumed_bytes(&self, start: &'a [u8]) -> &'a [u8] {
        &start[..start.len() - self.remaining.len()]
    }

    /// Skips a value that is inside `depth` skipped containers.
    #[inline(always)]
    fn skip_nested_value(&mut self, wire_type: WireType, depth: u8) -> DecodeResult<()> {
        match wire_type {
            WireType::TRUE | WireType::FALSE => Ok(()),
            WireType::I16 | WireType::I32 | WireType::I64 => self.read_unsigned().map(drop),
            WireType::BINARY => self.read_binary(wire_type).map(drop),
            WireType::BYTE => self.read_bytes(1).map(drop),
            WireType::DOUBLE => self.read_bytes(8).map(drop),
            WireType::UUID => self.read_bytes(16).map(drop),
            _ => self.skip_container(wire_type, depth + 1),
        }
    }

    /// Skips a struct, list, set or map. `depth` counts it and the skipped containers around it.
    fn skip_container(&mut self, wire_type: WireType, depth: u8) -> DecodeResult<()> {
        if depth > MAX_NESTING_DEPTH {
            return Err(self.range_error("Thrift nesting depth", MAX_NESTING_DEPTH, depth));
        }
        match wire_type {
            WireType::STRUCT => {
                while let Some(field_type) = self.read_field_header(&mut 0)? {
                    self.skip_nested_value(field_type, depth)?;
                }
            }
            WireType::LIST | WireType::SET => {
                let (length, element_type) = self.read_list_header(wire_type)?;
                for _ in 0..length {
                    self.skip_nested_value(element_type.to_element_type(), depth)?;
                }
            }
            WireType::MAP => {
                let length = self.read_unsigned()?;
                let header = if length == 0 { 0 } else { self.read_byte()? };
                let key_type = WireType::from_header(header >> 4).to_element_type();
                let value_type = WireType::from_header(header).to_element_type();
                for _ in 0..length {
                    self.skip_nested_value(key_type, depth)?;
                    self.skip_nested_value(value_type, depth)?;
                }
            }
            _ => return Err(self.range_error("Thrift type id", WireType::UUID.id, wire_type.id)),
        }
        Ok(())
    }

    /// Reads a field header, and advances `field_id` from the previous field's id to this one's.
    /// Returns the wire type of the field, or `None` at the end of the struct.
    #[inline(always)]
    fn read_field_header(&mut self, field_id: &mut i16) -> DecodeResult<Option<WireType>> {
        let header = self.read_byte()?;
        if header == STOP {
            return Ok(None);
        }
        *field_id = match header >> 4 {
            0 => self.read_i64(WireType::I16)? as i16,
            delta => field_id.wrapping_add(delta.into()),
        };
        Ok(Some(WireType::from_header(header)))
    }

    /// Reads a varint without zigzag decoding.
    #[inline(always)]
    fn read_unsigned(&mut self) -> DecodeResult<u64> {
        read_varint(&mut self.remaining).map_err(|error| error.with_offset(self.byte_offset()))
    }

    #[inline]
    fn read_byte(&mut self) -> DecodeResult<u8> {
        match self.remaining.split_off_first() {
            Some(&byte) => Ok(byte),
            None => Err(self.unexpected_end_error(1)),
        }
    }

    #[inline]
    fn read_bytes(&mut self, length: u64) -> DecodeResult<&'a [u8]> {
        usize::try_from(length)
            .ok()
            .and_then(|length| self.remaining.split_off(..length))
            .ok_or_else(|| self.unexpected_end_error(length))
    }

    /// Returns the error for reading `needed` bytes at the current offset. It is inlined so that
    /// the cold call does not take the address of the reader, which can then stay in registers.
    #[inline(always)]
    fn unexpected_end_error(&self, needed: u64) -> DecodeError {
        let needed = usize::try_from(needed).unwrap_or(usize::MAX);
        DecodeError::unexpected_end(self.byte_offset(), needed, self.remaining.len())
    }

    /// Returns the error for a `subject` at the current offset that is not in `1..=maximum`.
    #[cold]
    fn range_error(&self, subject: &'static str, maximum: u8, actual: u8) -> DecodeError {
        DecodeError::value_out_of_range(subject, 1..=maximum.into(), actual.into())
            .with_offset(self.byte_offset())
    }
}

#[cold]
fn wire_type_error(offset: usize, expected: &'static str, actual: WireType) -> DecodeError {
    let actual = actual.idl_name();
    DecodeError::new(DecodeErrorKind::WrongWireType { expected, actual }).with_offset(offset)
}
