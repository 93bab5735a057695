//! Merges the dictionaries of several batches, because an IPC file has only one for each field.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt64Array, make_array, new_empty_array};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Schema, SchemaRef};
use arrow_select::concat::concat;
use arrow_select::take::take;
use nestwright_exec::retype::{RetypeError, cast_strictly, replace_arrays, retype_schema};
use nestwright_json::JsonEncoder;

use crate::error::Error;

pub(super) fn is_dictionary(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(..))
}

/// Returns `schema` with each dictionary type replaced by its key type. It calls
/// `visit_value_type` for each dictionary, depth first.
pub(super) fn build_key_schema(
    schema: &Schema,
    mut visit_value_type: impl FnMut(&DataType),
) -> SchemaRef {
    retype_schema(schema, &mut |data_type| {
        let DataType::Dictionary(key_type, value_type) = data_type else {
            return None;
        };
        visit_value_type(value_type);
        Some(DataType::clone(key_type))
    })
}

/// Builds one dictionary for each dictionary field, from batches that each have their own.
pub(super) struct DictionaryMerger {
    schema: SchemaRef,
    key_schema: SchemaRef,
    /// One for each dictionary field, depth first.
    builders: Vec<DictionaryBuilder>,
}

impl DictionaryMerger {
    pub(super) fn new(schema: SchemaRef) -> Self {
        let mut builders = Vec::new();
        let key_schema = build_key_schema(&schema, |value_type| {
            builders.push(DictionaryBuilder::new(value_type))
        });
        Self {
            schema,
            key_schema,
            builders,
        }
    }

    /// Returns the schema of the results of [`extract_dictionaries`](Self::extract_dictionaries).
    pub(super) fn key_schema(&self) -> &SchemaRef {
        &self.key_schema
    }

    /// Adds the dictionaries of `batch` to the merged ones. Returns `batch` with each dictionary
    /// array replaced by its keys into the merged dictionary.
    pub(super) fn extract_dictionaries(
        &mut self,
        batch: &RecordBatch,
    ) -> Result<RecordBatch, Error> {
        let mut next_index = 0;
        let remap_keys = |array: ArrayRef, key_type: &DataType| {
            let builder = &mut self.builders[next_index];
            next_index += 1;
            builder.remap_keys(&array, key_type)
        };
        Ok(replace_arrays(
            batch,
            &self.key_schema,
            &mut (is_dictionary, remap_keys),
        )?)
    }

    /// Returns the merged dictionaries of all batches.
    pub(super) fn finish(self) -> Result<MergedDictionaries, Error> {
        let mut dictionaries = Vec::with_capacity(self.builders.len());
        for builder in &self.builders {
            let arrays: Vec<_> = builder.value_arrays.iter().map(AsRef::as_ref).collect();
            dictionaries.push(concat(&arrays)?.to_data());
        }
        Ok(MergedDictionaries {
            schema: self.schema,
            dictionaries,
        })
    }
}

/// The result of a [`DictionaryMerger`].
pub(super) struct MergedDictionaries {
    schema: SchemaRef,
    /// The values of each dictionary field, depth first.
    dictionaries: Vec<ArrayData>,
}

impl MergedDictionaries {
    /// Converts `key_batch`, a result of [`DictionaryMerger::extract_dictionaries`], back to the
    /// original schema.
    pub(super) fn attach_to_keys(&self, key_batch: &RecordBatch) -> Result<RecordBatch, Error> {
        let mut next_index = 0;
        let build_array = |keys: ArrayRef, dictionary_type: &DataType| {
            let values = self.dictionaries[next_index].clone();
            next_index += 1;
            let builder = keys
                .into_data()
                .into_builder()
                .data_type(dictionary_type.clone());
            Ok(make_array(builder.child_data(vec![values]).build()?))
        };
        Ok(replace_arrays(
            key_batch,
            &self.schema,
            &mut (is_dictionary, build_array),
        )?)
    }
}

/// The distinct dictionary values of one field, in the order of their first occurrence. Values
/// without a key are kept, because they may be the categories of a categorical column.
struct DictionaryBuilder {
    /// The values that each batch added.
    value_arrays: Vec<ArrayRef>,
    /// The merged key of each value, by its JSON text, which exists for every type.
    keys_by_json: HashMap<Vec<u8>, u64>,
    /// The dictionary of the previous batch, which the next batch often has too.
    previous_mapping: Option<KeyMapping>,
}

/// The merged key of each entry of one batch's `dictionary`.
struct KeyMapping {
    dictionary: ArrayData,
    merged_keys: UInt64Array,
}

impl DictionaryBuilder {
    fn new(value_type: &DataType) -> Self {
        Self {
            value_arrays: vec![new_empty_array(value_type)],
            keys_by_json: HashMap::new(),
            previous_mapping: None,
        }
    }

    /// Adds the values of the dictionary `array`, and returns its merged keys as `key_type`.
    fn remap_keys(
        &mut self,
        array: &ArrayRef,
        key_type: &DataType,
    ) -> Result<ArrayRef, RetypeError> {
        let array = array.as_any_dictionary();
        let dictionary = array.values().to_data();
        let mapping = match self.previous_mapping.take() {
            Some(mapping) if mapping.dictionary.ptr_eq(&dictionary) => mapping,
            _ => KeyMapping {
                dictionary,
                merged_keys: self.intern_values(array.values())?,
            },
        };
        let keys = take(&mapping.merged_keys, array.keys(), None)?;
        self.previous_mapping = Some(mapping);
        cast_strictly(&keys, key_type).map_err(|_| {
            let message = format!(
                "an IPC file has one dictionary for each field, and its {} values exceed the range \
                 of {key_type} keys",
                self.keys_by_json.len()
            );
            let hint = "write an IPC stream, or cast the field to a type without a dictionary";
            RetypeError::new(message, Some(hint.into()))
        })
    }

    /// Adds those of `values` that are new, and returns the merged key of each of `values`.
    fn intern_values(&mut self, values: &ArrayRef) -> Result<UInt64Array, RetypeError> {
        let convert_error =
            |error: nestwright_json::Error| RetypeError::new(error.to_string(), error.hint());
        let mut encoder = JsonEncoder::new(values).map_err(convert_error)?;
        let mut merged_keys = Vec::with_capacity(values.len());
        let mut new_indices = Vec::new();
        for index in 0..values.len() {
            let mut json = Vec::new();
            encoder
                .encode_value(index, &mut json)
                .map_err(convert_error)?;
            json.shrink_to_fit();
            let next_key = self.keys_by_json.len() as u64;
            merged_keys.push(match self.keys_by_json.entry(json) {
                Entry::Occupied(entry) => *entry.get(),
                Entry::Vacant(entry) => {
                    new_indices.push(index as u64);
                    *entry.insert(next_key)
                }
            });
        }
        if !new_indices.is_empty() {
            self.value_arrays
                .push(take(values, &UInt64Array::from(new_indices), None)?);
        }
        Ok(merged_keys.into())
    }
}
