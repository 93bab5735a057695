//! Formats values of any type as JSON text.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, Field, FieldRef};
use nestwright_json::JsonEncoder;

use crate::array_transform::{ArrayTransform, TransformError, TransformOutput};
use crate::error::ValueErrorKind;

/// Implements [`TransformFunction::ToJson`](nestwright_schema_ops::plan::TransformFunction::ToJson).
#[derive(Debug)]
pub(crate) struct JsonFormatter {
    argument: FieldRef,
    /// Whether the result is nullable. Otherwise a logical null, such as that of a dictionary
    /// entry, becomes the text `null`.
    is_nullable: bool,
}

impl JsonFormatter {
    pub(crate) fn new(argument: &FieldRef, result: &Field) -> Self {
        Self {
            argument: argument.clone(),
            is_nullable: result.is_nullable(),
        }
    }
}

impl ArrayTransform for JsonFormatter {
    fn transform_array(&self, argument: &ArrayRef) -> Result<TransformOutput, TransformError> {
        let nulls = if self.is_nullable {
            argument.logical_nulls()
        } else {
            argument.nulls().cloned()
        };
        let mut encoder = JsonEncoder::from_field(&self.argument, argument)?;
        let mut text = Vec::new();
        let mut offsets = Vec::with_capacity(argument.len() + 1);
        offsets.push(0);
        for slot in 0..argument.len() {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(slot)) {
                encoder.encode_value(slot, &mut text).map_err(|error| {
                    TransformError::from_json_error(slot, ValueErrorKind::Unsupported, &error)
                })?;
            }
            let offset = i32::try_from(text.len());
            offsets.push(offset.map_err(|_| ArrowError::OffsetOverflowError(text.len()))?);
        }
        let texts = StringArray::try_new(OffsetBuffer::new(offsets.into()), text.into(), nulls)?;
        Ok(TransformOutput::from(Arc::new(texts) as ArrayRef))
    }
}
