//! Casts between UUIDs and their canonical text.

use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, FixedSizeBinaryArray};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType};
use nestwright_schema_ops::value::CastErrorKind;
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use super::output::{CastFailures, CastOutput};

/// Formats the `FixedSizeBinary(16)` values of `input` as lower-case `LargeUtf8`.
pub(super) fn format_uuids(input: &dyn Array) -> CastOutput {
    let mut builder =
        LargeStringBuilder::with_capacity(input.len(), input.len() * Hyphenated::LENGTH);
    let mut buffer = [0; Hyphenated::LENGTH];
    for bytes in input.as_fixed_size_binary() {
        let uuid = bytes.and_then(|bytes| Uuid::from_slice(bytes).ok());
        builder.append_option(uuid.map(|uuid| &*uuid.hyphenated().encode_lower(&mut buffer)));
    }
    CastOutput {
        values: Arc::new(builder.finish()),
        failures: CastFailures::new(),
    }
}

/// Parses the strings of `input`, in either letter case, as `FixedSizeBinary(16)`.
pub(super) fn parse_uuids(input: &dyn Array) -> Result<CastOutput, ArrowError> {
    let strings = cast(input, &DataType::LargeUtf8)?;
    let mut uuids = vec![[0; 16]; input.len()];
    let mut failures = CastFailures::new();
    for (index, text) in strings.as_string::<i64>().iter().enumerate() {
        match text.map(|text| text.trim_ascii().parse::<Hyphenated>()) {
            Some(Ok(uuid)) => uuids[index] = uuid.into_uuid().into_bytes(),
            Some(Err(_)) => failures.record_failure(index, CastErrorKind::Invalid),
            None => {}
        }
    }
    let bytes = uuids.into_flattened().into();
    let values = FixedSizeBinaryArray::try_new(16, bytes, input.nulls().cloned())?;
    Ok(CastOutput {
        values: Arc::new(values),
        failures,
    })
}
