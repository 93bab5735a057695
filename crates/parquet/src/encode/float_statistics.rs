//! Converts the statistics of a floating-point chunk from IEEE 754 total order to `TYPE_ORDER`.
//!
//! Readers disagree on whether bounds include NaN, so a chunk with a NaN has no bounds and no
//! column index. A minimum of zero is written as -0, and a maximum of zero as +0.

use crate::column::statistics::{MAX_ZERO_SIGN, MIN_ZERO_SIGN, normalize_zero};
use crate::error::DecodeResult;
use crate::output::EncodedMetadata;
use crate::thrift::fields::{column_index, column_metadata, statistics};
use crate::thrift::{EMPTY_STRUCT, FieldValue, ListBuilder, ThriftReader, WireType, patch_struct};

/// Returns `metadata` with its statistics and its column index converted.
pub(super) fn convert_to_type_order(metadata: EncodedMetadata) -> DecodeResult<EncodedMetadata> {
    let (original_metadata, mut page_indexes) = metadata.into_parts();
    let mut original_statistics = EMPTY_STRUCT;
    ThriftReader::new(&original_metadata).read_struct(
        WireType::STRUCT,
        |reader, field_id, wire_type| {
            if field_id == column_metadata::STATISTICS {
                original_statistics = reader.skip_value(wire_type)?;
            }
            Ok(())
        },
    )?;
    let (statistics, nan_count) = convert_statistics(original_statistics)?;
    let mut converted_metadata = Vec::new();
    let changes = [(column_metadata::STATISTICS, FieldValue::Struct(&statistics))];
    patch_struct(&mut converted_metadata, &original_metadata, &changes)?;
    let original_index = std::mem::take(&mut page_indexes.column_index);
    if nan_count == 0 && !original_index.is_empty() {
        page_indexes.column_index = convert_column_index(&original_index)?.into();
    }
    Ok(EncodedMetadata::new(&converted_metadata, page_indexes))
}

/// Returns the converted form of the `Statistics` struct `original`, and its NaN count.
fn convert_statistics(original: &[u8]) -> DecodeResult<(Vec<u8>, i64)> {
    use statistics::*;

    let mut nan_count = 0;
    let mut max = None;
    let mut min = None;
    ThriftReader::new(original).read_struct(WireType::STRUCT, |reader, field_id, wire_type| {
        match field_id {
            MAX_VALUE => {
                max = Some(normalize_zero(
                    reader.read_binary(wire_type)?,
                    MAX_ZERO_SIGN,
                ))
            }
            MIN_VALUE => {
                min = Some(normalize_zero(
                    reader.read_binary(wire_type)?,
                    MIN_ZERO_SIGN,
                ))
            }
            NAN_COUNT => nan_count = reader.read_i64(wire_type)?,
            _ => {}
        }
        Ok(())
    })?;
    let mut is_exact = FieldValue::Unchanged;
    if nan_count > 0 {
        max = None;
        min = None;
        is_exact = FieldValue::Absent;
    }
    let changes = [
        (MAX, FieldValue::Absent),
        (MIN, FieldValue::Absent),
        (
            MAX_VALUE,
            max.as_deref()
                .map_or(FieldValue::Absent, FieldValue::Binary),
        ),
        (
            MIN_VALUE,
            min.as_deref()
                .map_or(FieldValue::Absent, FieldValue::Binary),
        ),
        (IS_MAX_VALUE_EXACT, is_exact),
        (IS_MIN_VALUE_EXACT, is_exact),
        (NAN_COUNT, FieldValue::I64(nan_count)),
    ];
    let mut converted = Vec::new();
    patch_struct(&mut converted, original, &changes)?;
    Ok((converted, nan_count))
}

/// Returns the converted form of the `ColumnIndex` struct `original`.
fn convert_column_index(original: &[u8]) -> DecodeResult<Vec<u8>> {
    let mut min_values = ListBuilder::new(WireType::BINARY);
    let mut max_values = ListBuilder::new(WireType::BINARY);
    ThriftReader::new(original).read_struct(WireType::STRUCT, |reader, field_id, wire_type| {
        let (converted_bounds, zero_sign) = match field_id {
            column_index::MIN_VALUES => (&mut min_values, MIN_ZERO_SIGN),
            column_index::MAX_VALUES => (&mut max_values, MAX_ZERO_SIGN),
            _ => return Ok(()),
        };
        let bounds = reader.read_list(wire_type, |reader, wire_type| {
            Ok(normalize_zero(reader.read_binary(wire_type)?, zero_sign))
        })?;
        *converted_bounds = ListBuilder::from_values(
            WireType::BINARY,
            bounds.iter().map(|bound| FieldValue::Binary(bound)),
        );
        Ok(())
    })?;
    let changes = [
        (column_index::MIN_VALUES, FieldValue::List(&min_values)),
        (column_index::MAX_VALUES, FieldValue::List(&max_values)),
    ];
    let mut converted = Vec::new();
    patch_struct(&mut converted, original, &changes)?;
    Ok(converted)
}
