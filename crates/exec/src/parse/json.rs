//! Parses JSON text.

use arrow_array::{Array, ArrayRef};
use arrow_schema::FieldRef;
use nestwright_schema_ops::plan::ParseOptions;

use super::decoder::{ParseTarget, ParsedValues};
use super::dictionary::DictionaryCache;
use crate::array_transform::{ArrayTransform, TransformError, TransformOutput};
use crate::byte_values::ByteValues;

/// Implements
/// [`TransformFunction::ParseJson`](nestwright_schema_ops::plan::TransformFunction::ParseJson).
#[derive(Debug)]
pub(crate) struct JsonParser {
    target: ParseTarget,
    dictionaries: DictionaryCache,
}

impl JsonParser {
    /// Creates the function that outputs `result`. It fails if the decoder cannot build that type.
    pub(crate) fn new(result: &FieldRef, options: ParseOptions) -> Result<Self, String> {
        Ok(Self {
            target: ParseTarget::new(result, options)?,
            dictionaries: DictionaryCache::default(),
        })
    }

    /// Returns one value for each of `slots` of `texts`.
    fn parse_slots(
        &self,
        texts: &ByteValues,
        slots: impl Iterator<Item = usize> + Clone,
    ) -> Result<ParsedValues, TransformError> {
        let get_text = texts.create_entry_accessor();
        let mut decoder = self.target.create_decoder()?;
        let entry_indices = slots.clone().filter_map(|slot| texts.get_entry_index(slot));
        decoder.expect_text_bytes(entry_indices.map(|index| get_text(index).len()).sum());
        for slot in slots {
            match texts.get_entry_index(slot) {
                Some(entry_index) => decoder.append_text(slot, get_text(entry_index))?,
                None => decoder.append_null(),
            }
        }
        decoder.finish()
    }
}

impl ArrayTransform for JsonParser {
    fn transform_array(&self, argument: &ArrayRef) -> Result<TransformOutput, TransformError> {
        let texts = ByteValues::new(argument)?;
        if texts.get_dictionary_len().is_none() {
            return Ok(self.parse_slots(&texts, 0..argument.len())?.into());
        }
        let data_type = self.target.field.data_type();
        let parse_slots = |slots: &[usize]| self.parse_slots(&texts, slots.iter().copied());
        self.dictionaries
            .parse_array(&texts, argument.len(), data_type, parse_slots)
    }
}
