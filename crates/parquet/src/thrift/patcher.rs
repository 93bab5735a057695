//! Replaces, inserts and removes fields of an encoded struct.

use super::write::StructWriter;
use super::{FieldValue, ThriftReader, WireType};
use crate::error::DecodeResult;

/// Appends the struct at the start of `original` to `output`, with `changes` applied.
///
/// Each change is a field id and a value that replaces, inserts or removes that field. `changes`
/// must be sorted by field id. The binary extension field is removed.
pub(crate) fn patch_struct(
    output: &mut Vec<u8>,
    original: &[u8],
    changes: &[(i16, FieldValue)],
) -> DecodeResult<()> {
    let changes = changes
        .iter()
        .filter(|(_, value)| !matches!(value, FieldValue::Unchanged));
    let mut pending_changes = changes.clone().peekable();
    let mut writer = StructWriter::new(output);
    ThriftReader::new(original).visit_fields(
        WireType::STRUCT,
        |_, _, _| Ok(()),
        |field_id, wire_type, encoded_value| {
            while let Some(&(id, value)) = pending_changes.next_if(|(id, _)| *id <= field_id) {
                writer.write_field(id, value);
            }
            if !changes.clone().any(|(id, _)| *id == field_id) {
                writer.copy_field(field_id, wire_type, encoded_value);
            }
        },
    )?;
    for &(field_id, value) in pending_changes {
        writer.write_field(field_id, value);
    }
    writer.write_stop();
    Ok(())
}
