//! Converts Variants to typed values. Unless their shredded arrays can be reused, each is written as
//! JSON text for the target type, so that it follows the same rules as parsed text.

use arrow_array::{Array, ArrayRef};
use arrow_schema::FieldRef;
use nestwright_json::variant::VariantEncoder;
use nestwright_schema_ops::plan::ParseOptions;

use super::decoder::ParseTarget;
use crate::array_transform::{ArrayTransform, TransformError, TransformOutput};
use crate::variant::select_shredded_values;

/// Implements
/// [`TransformFunction::ParseVariant`](nestwright_schema_ops::plan::TransformFunction::ParseVariant).
#[derive(Debug)]
pub(crate) struct VariantParser {
    target: ParseTarget,
}

impl VariantParser {
    /// Creates the function that outputs `result`. It fails if the decoder cannot build that type.
    pub(crate) fn new(result: &FieldRef, options: ParseOptions) -> Result<Self, String> {
        ParseTarget::new(result, options).map(|target| Self { target })
    }
}

impl ArrayTransform for VariantParser {
    fn transform_array(&self, argument: &ArrayRef) -> Result<TransformOutput, TransformError> {
        let ParseTarget { field, options } = &self.target;
        let mut encoder = VariantEncoder::new(argument)?.with_target(field, options.drop_extra);
        if let Some(values) = select_shredded_values(argument, field, options.drop_extra) {
            return Ok(values.into());
        }
        let mut decoder = self.target.create_decoder()?;
        let mut text = Vec::new();
        for slot in 0..argument.len() {
            if argument.is_null(slot) {
                decoder.append_null();
                continue;
            }
            text.clear();
            match encoder.encode_value(slot, &mut text) {
                Ok(()) => decoder.append_text(slot, &text)?,
                Err(error) => decoder.reject_value(slot, &error)?,
            }
        }
        Ok(decoder.finish()?.into())
    }
}
