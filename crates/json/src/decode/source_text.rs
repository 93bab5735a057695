//! Builds a leaf that stores the JSON text of each value beside the parsed value.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{Array, ArrayRef, NullArray, StringArray, StructArray};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field};
use nestwright_schema_ops::plan::Shape;

use super::buffers::ByteValues;
use crate::encode::JsonEncoder;
use crate::error::Error;
use crate::number::parse_non_finite;
use crate::source_text_plan::DECLARED_TYPE_KEY;

/// Collects the texts of one source text leaf.
///
/// If the leaf's type is declared, a value of another JSON kind, such as `"7"` for an integer, does
/// not keep its text. It gets the encoding of its parsed value.
pub(super) struct SourceTextBuilder {
    /// The text of each value. An empty text stands for a value to encode.
    pub(super) texts: ByteValues,
    /// Whether the declared type is numeric, or `None` if the type is inferred.
    is_declared_numeric: Option<bool>,
    has_values_to_encode: bool,
}

impl SourceTextBuilder {
    /// Creates the builder of `field`, whose parsed values have `parsed_type`.
    pub(super) fn new(field: &Field, parsed_type: &DataType) -> Self {
        let is_declared = field.metadata().contains_key(DECLARED_TYPE_KEY);
        Self {
            texts: ByteValues::default(),
            is_declared_numeric: is_declared.then(|| parsed_type.is_numeric()),
            has_values_to_encode: false,
        }
    }

    /// Appends `json`, the text of one non-null value.
    #[inline]
    pub(super) fn append_json(&mut self, json: &[u8]) -> Result<(), Error> {
        let needs_encoding = self
            .is_declared_numeric
            .is_some_and(|is_numeric| match json {
                [b'"', content @ .., b'"'] => is_numeric && parse_non_finite(content).is_none(),
                _ => !is_numeric,
            });
        self.has_values_to_encode |= needs_encoding;
        self.texts
            .append_json(if needs_encoding { b"" } else { json })
    }

    /// Returns the struct array of `data_type` with `parsed_values` (or nulls) and the texts.
    pub(super) fn build_array(
        self,
        parsed_values: Option<ArrayRef>,
        nulls: Option<NullBuffer>,
        data_type: &DataType,
    ) -> Result<ArrayRef, Error> {
        let mut texts: StringArray = self.texts.build_array(nulls.clone())?;
        let parsed_values = parsed_values.unwrap_or_else(|| Arc::new(NullArray::new(texts.len())));
        if self.has_values_to_encode {
            texts = fill_empty_texts(&texts, &parsed_values)?;
        }
        let fields = Shape::from_data_type(data_type).children().into();
        let columns = vec![parsed_values, Arc::new(texts)];
        Ok(Arc::new(StructArray::try_new(fields, columns, nulls)?))
    }
}

/// Returns `texts` with each empty text replaced by the encoding of its value in `values`.
fn fill_empty_texts(texts: &StringArray, values: &dyn Array) -> Result<StringArray, Error> {
    let mut encoder = JsonEncoder::new(values)?;
    let mut builder = StringBuilder::with_capacity(texts.len(), texts.value_data().len());
    let mut json = Vec::new();
    for (index, text) in texts.iter().enumerate() {
        if text == Some("") {
            json.clear();
            encoder.encode_value(index, &mut json)?;
            builder.append_value(String::from_utf8_lossy(&json));
        } else {
            builder.append_option(text);
        }
    }
    Ok(builder.finish())
}
