//! Writes structs in the Thrift compact protocol.

use std::cell::Cell;

use super::{LONG_LIST_LENGTH, STOP, WireType, is_extension_field};

/// The value to write for one field or list element.
#[derive(Clone, Copy)]
pub(crate) enum FieldValue<'a> {
    /// Keeps the field of the patched struct, if it has one.
    Unchanged,
    /// Omits the field.
    Absent,
    Bool(bool),
    I8(i8),
    I32(i32),
    I64(i64),
    Double(f64),
    Binary(&'a [u8]),
    /// An encoded struct.
    Struct(&'a [u8]),
    List(&'a ListBuilder),
    /// Only the header of a list of this many structs. The cell receives the output offset at
    /// which the caller must insert the elements.
    DeferredList(usize, &'a Cell<usize>),
    /// Only the length prefix of this many bytes. The cell receives the output offset at which the
    /// caller must insert the bytes.
    DeferredBinary(usize, &'a Cell<usize>),
}

impl FieldValue<'_> {
    /// Returns the `i64` field for a count, size or offset.
    pub(crate) fn from_u64(value: u64) -> Self {
        Self::I64(value as i64)
    }

    /// Returns the type for the field header, or `None` if no field is written.
    #[inline]
    fn wire_type(self) -> Option<WireType> {
        Some(match self {
            Self::Unchanged | Self::Absent => return None,
            Self::Bool(true) => WireType::TRUE,
            Self::Bool(false) => WireType::FALSE,
            Self::I8(_) => WireType::BYTE,
            Self::I32(_) => WireType::I32,
            Self::I64(_) => WireType::I64,
            Self::Double(_) => WireType::DOUBLE,
            Self::Binary(_) | Self::DeferredBinary(..) => WireType::BINARY,
            Self::Struct(_) => WireType::STRUCT,
            Self::List(_) | Self::DeferredList(..) => WireType::LIST,
        })
    }

    /// Appends the value, without a field header, to `output`.
    #[inline]
    fn write_to(self, output: &mut Vec<u8>) {
        match self {
            Self::Unchanged | Self::Absent | Self::Bool(_) => {}
            Self::I8(value) => output.push(value.cast_unsigned()),
            Self::I32(value) => write_zigzag(output, value.into()),
            Self::I64(value) => write_zigzag(output, value),
            Self::Double(value) => output.extend_from_slice(&value.to_le_bytes()),
            Self::Binary(bytes) => {
                write_varint(output, bytes.len() as u64);
                output.extend_from_slice(bytes);
            }
            Self::Struct(bytes) => output.extend_from_slice(bytes),
            Self::List(list) => {
                write_list_header(output, list.element_type, list.element_count);
                output.extend_from_slice(&list.encoded_elements);
            }
            Self::DeferredBinary(length, insertion_offset) => {
                write_varint(output, length as u64);
                insertion_offset.set(output.len());
            }
            Self::DeferredList(length, insertion_offset) => {
                write_list_header(output, WireType::STRUCT, length);
                insertion_offset.set(output.len());
            }
        }
    }
}

fn write_list_header(output: &mut Vec<u8>, element_type: WireType, length: usize) {
    let short_length = length.min(LONG_LIST_LENGTH.into()) as u8;
    output.push(short_length << 4 | element_type.id);
    if short_length == LONG_LIST_LENGTH {
        write_varint(output, length as u64);
    }
}

/// The encoded elements of a list.
#[derive(Clone)]
pub(crate) struct ListBuilder {
    element_type: WireType,
    element_count: usize,
    encoded_elements: Vec<u8>,
}

impl ListBuilder {
    /// Returns an empty list of `element_type`.
    pub(crate) fn new(element_type: WireType) -> Self {
        Self {
            element_type,
            element_count: 0,
            encoded_elements: Vec::new(),
        }
    }

    /// Returns a list of `values`, which must be of `element_type` and not booleans.
    pub(crate) fn from_values<'a>(
        element_type: WireType,
        values: impl IntoIterator<Item = FieldValue<'a>>,
    ) -> Self {
        let mut list = Self::new(element_type);
        for value in values {
            value.write_to(list.start_element());
        }
        list
    }

    /// Returns a list of boolean `values`.
    pub(crate) fn from_bools(values: impl Iterator<Item = bool>) -> Self {
        let encoded_elements: Vec<_> = values
            .map(|value| {
                if value {
                    WireType::TRUE.id
                } else {
                    WireType::FALSE.id
                }
            })
            .collect();
        Self {
            element_type: WireType::TRUE,
            element_count: encoded_elements.len(),
            encoded_elements,
        }
    }

    /// Counts one more element, and returns the buffer that the caller must append it to.
    pub(crate) fn start_element(&mut self) -> &mut Vec<u8> {
        self.element_count += 1;
        &mut self.encoded_elements
    }

    /// Returns the number of elements.
    pub(crate) fn len(&self) -> usize {
        self.element_count
    }

    /// Returns the concatenated elements, without a list header.
    pub(crate) fn encoded_elements(&self) -> &[u8] {
        &self.encoded_elements
    }
}

/// Appends `value` to `output` as an unsigned LEB128 integer.
#[inline]
pub(crate) fn write_varint(output: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        output.push(value as u8 | 0x80);
        value >>= 7;
    }
    output.push(value as u8);
}

#[inline]
fn write_zigzag(output: &mut Vec<u8>, value: i64) {
    write_varint(output, (value << 1 ^ value >> 63) as u64);
}

/// Appends the fields of one struct to a buffer.
pub(super) struct StructWriter<'a> {
    output: &'a mut Vec<u8>,
    previous_field_id: i16,
}

impl<'a> StructWriter<'a> {
    pub(super) fn new(output: &'a mut Vec<u8>) -> Self {
        Self {
            output,
            previous_field_id: 0,
        }
    }

    /// Writes a field with an `encoded_value`, unless it is the binary extension.
    #[inline]
    pub(super) fn copy_field(&mut self, field_id: i16, wire_type: WireType, encoded_value: &[u8]) {
        if !is_extension_field(field_id) {
            self.write_field_header(field_id, wire_type);
            self.output.extend_from_slice(encoded_value);
        }
    }

    /// Writes a field with `value`, unless that is unchanged or absent.
    #[inline]
    pub(super) fn write_field(&mut self, field_id: i16, value: FieldValue) {
        if let Some(wire_type) = value.wire_type() {
            self.write_field_header(field_id, wire_type);
            value.write_to(self.output);
        }
    }

    #[inline]
    fn write_field_header(&mut self, field_id: i16, wire_type: WireType) {
        match field_id.checked_sub(self.previous_field_id) {
            Some(delta @ 1..=15) => self.output.push((delta as u8) << 4 | wire_type.id),
            _ => {
                self.output.push(wire_type.id);
                write_zigzag(self.output, field_id.into());
            }
        }
        self.previous_field_id = field_id;
    }

    /// Ends the struct.
    pub(super) fn write_stop(self) {
        self.output.push(STOP);
    }
}

/// Returns the encoded struct of `fields`, each of which is a field id and a value.
pub(crate) fn encode_struct(fields: &[(i16, FieldValue)]) -> Vec<u8> {
    let mut output = Vec::new();
    let mut writer = StructWriter::new(&mut output);
    for &(field_id, value) in fields {
        writer.write_field(field_id, value);
    }
    writer.write_stop();
    output
}
