//! Validates and converts the schema of an IPC input.

use std::sync::Arc;

use arrow_ipc::Endianness;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_schema::{DataType, SchemaRef};
use nestwright_exec::retype::get_child_fields;

use super::message::{build_corrupt_error, call_arrow_decoder};
use crate::error::Error;

/// Converts the flatbuffer `schema`. Fails for a foreign byte order, or for an invalid type.
pub(super) fn decode_schema(schema: arrow_ipc::Schema) -> Result<SchemaRef, Error> {
    if !schema.endianness().equals_to_target_endianness() {
        let byte_order = match schema.endianness() {
            Endianness::Big => "big",
            _ => "little",
        };
        return Err(Error::from_unsupported(
            format!(
                "the input is {byte_order}-endian, which is not the byte order of this machine"
            ),
            Some("read and write it with pyarrow, which converts the byte order".into()),
        ));
    }
    for field in schema.fields().into_iter().flatten() {
        check_integer_widths(field)?;
    }
    let schema = call_arrow_decoder("the schema", || try_fb_to_schema(schema))?;
    for field in schema.fields() {
        if !is_valid_type(field.data_type()) {
            return Err(build_corrupt_error(format!(
                "column {:?} has the invalid type {:?}",
                field.name(),
                field.data_type()
            )));
        }
    }
    Ok(Arc::new(schema))
}

/// Rejects the 128-bit integers of Polars in `field` and its descendants.
fn check_integer_widths(field: arrow_ipc::Field) -> Result<(), Error> {
    let name = field.name().unwrap_or_default();
    if let Some(integer) = field.type_as_int()
        && integer.bitWidth() == 128
    {
        let type_name = if integer.is_signed() {
            "Int128"
        } else {
            "UInt128"
        };
        let error = Error::from_unsupported(
            format!("{type_name} is a Polars type that the Arrow format does not define"),
            Some("cast the column to Decimal(38, 0) or String in Polars".into()),
        );
        return Err(error.with_parent_field(name));
    }
    for child in field.children().into_iter().flatten() {
        check_integer_widths(child).map_err(|error| error.with_parent_field(name))?;
    }
    Ok(())
}

/// Returns whether arrays of `data_type` can exist. Arrow's kernels assume that without a check.
fn is_valid_type(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        FixedSizeBinary(..0) | FixedSizeList(_, ..0) => false,
        Map(entries, _) if !matches!(entries.data_type(), Struct(fields) if fields.len() == 2) => {
            false
        }
        RunEndEncoded(run_ends, _) if !run_ends.data_type().is_run_ends_type() => false,
        Dictionary(_, value_type) => is_valid_type(value_type),
        _ => get_child_fields(data_type)
            .iter()
            .all(|child| is_valid_type(child.data_type())),
    }
}
