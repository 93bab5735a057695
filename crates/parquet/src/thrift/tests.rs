use super::*;
use crate::error::{DecodeError, DecodeErrorKind};

/// Returns the id and value of each field of the struct in `bytes`, which has only integers.
fn read_integer_fields(bytes: &[u8]) -> Vec<(i16, i64)> {
    let mut fields = Vec::new();
    ThriftReader::new(bytes)
        .read_struct(WireType::STRUCT, |reader, field_id, wire_type| {
            fields.push((field_id, reader.read_i64(wire_type)?));
            Ok(())
        })
        .unwrap();
    fields
}

fn get_skip_error(bytes: &[u8]) -> DecodeError {
    ThriftReader::new(bytes)
        .skip_value(WireType::STRUCT)
        .unwrap_err()
}

#[test]
fn patch_replaces_removes_and_inserts_fields_in_id_order() {
    let original = encode_struct(&[
        (1, FieldValue::I32(-1)),
        (3, FieldValue::I64(i64::MIN)),
        (300, FieldValue::I64(i64::MAX)),
    ]);
    let changes = [
        (1, FieldValue::Absent),
        (2, FieldValue::I32(7)),
        (3, FieldValue::I32(8)),
        (400, FieldValue::I32(9)),
    ];
    let mut patched = Vec::new();
    patch_struct(&mut patched, &original, &changes).unwrap();
    assert_eq!(
        read_integer_fields(&patched),
        [(2, 7), (3, 8), (300, i64::MAX), (400, 9)]
    );
}

#[test]
fn patch_preserves_fields_of_every_wire_type() {
    // True, false, an i8 and a double.
    let mut original = vec![0x11, 0x12, 0x13, 0xff, 0x17];
    original.extend(1.5f64.to_le_bytes());
    // A list of booleans and a set of i32.
    original.extend([0x19, 0x21, 1, 2, 0x1a, 0x15, 4]);
    // A map with one entry and an empty map.
    original.extend([0x1b, 1, 0x85, 1, b'k', 2, 0x1b, 0]);
    // A struct and a UUID.
    original.extend([0x1c, 0x15, 2, STOP, 0x1d]);
    original.extend([9; 16]);
    original.push(STOP);
    let mut patched = Vec::new();
    patch_struct(&mut patched, &original, &[]).unwrap();
    assert_eq!(patched, original);
}

#[test]
fn patch_removes_extension_field() {
    let original = [0x15, 2, 0x08, 0xff, 0xff, 0x01, 1, b'x', STOP];
    let mut patched = Vec::new();
    patch_struct(&mut patched, &original, &[]).unwrap();
    assert_eq!(patched, [0x15, 2, STOP]);
}

#[test]
fn length_beyond_end_of_data_is_rejected() {
    let length = u32::MAX as usize;
    assert_eq!(
        get_skip_error(&[0x18, 0xff, 0xff, 0xff, 0xff, 0x0f, b'x']),
        DecodeError::unexpected_end(6, length, 1)
    );
    assert_eq!(
        get_skip_error(&[0x19, 0xf1, 0xff, 0xff, 0xff, 0xff, 0x0f]),
        DecodeError::unexpected_end(7, length, 0)
    );
    assert_eq!(
        get_skip_error(&[0x15, 0x80]),
        DecodeError::unexpected_end(2, 1, 0)
    );
}

#[test]
fn excessive_nesting_is_rejected() {
    assert_eq!(
        get_skip_error(&[0x1c; 1000]),
        DecodeError::value_out_of_range("Thrift nesting depth", 1..=32, 33).with_offset(32)
    );
}

#[test]
fn wrong_wire_type_is_reported_with_its_offset() {
    let bytes = encode_struct(&[(1, FieldValue::I32(1)), (2, FieldValue::Binary(b"2"))]);
    let error = ThriftReader::new(&bytes)
        .read_struct(WireType::STRUCT, |reader, _, wire_type| {
            reader.read_i64(wire_type).map(drop)
        })
        .unwrap_err();
    let expected = DecodeErrorKind::WrongWireType {
        expected: "integer",
        actual: "binary",
    };
    assert_eq!(error.kind(), &expected);
    assert_eq!(error.offset(), Some(3));
}
