//! Infers the Arrow type that stores all values of a Variant without loss.

use std::collections::{BTreeMap, TryReserveError};
use std::iter::successors;
use std::sync::Arc;

use arrow_array::{Array, new_null_array};
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field};
use jiter::JsonWriter;
use nestwright_schema_ops::annotation::{HIDDEN_KEYS_KEY, JSON_EXTENSION, UUID_EXTENSION};

use super::reader::{Value, VariantReader};
use super::scalar::build_scalar_reader;
use super::scalar_types::ScalarTypes;
use super::text::VariantEncoder;
use crate::error::Error;
use crate::field_names::{FieldNames, KeyMatch};

/// Objects with more distinct keys than this become a map if they are sparse.
const MAX_SPARSE_STRUCT_FIELDS: usize = 1_000;
/// The number of levels of hidden keys that are recorded. The planner parses fewer than 128.
const MAX_HIDDEN_KEY_DEPTH: usize = 120;

/// A summary of all Variant values at one path. It does not depend on their order.
///
/// Scalars keep their Variant type, except that integers become `Int64`. Scalars that no one type
/// stores become a string, and a container beside another kind becomes JSON text. Objects become a
/// struct with sorted fields, or a map if they are sparse and have many keys.
#[derive(Debug, Default)]
pub struct VariantInferrer {
    scalar_types: ScalarTypes,
    /// The elements of all arrays. `None` if there was no array.
    element: Option<Box<Self>>,
    object_count: u64,
    /// The total number of keys in all objects.
    key_count: u64,
    /// The distinct keys, in the order of `fields`.
    keys: FieldNames<Box<str>>,
    fields: Vec<Self>,
}

impl VariantInferrer {
    /// Adds each non-null value of the Variant `array`. If `skip_invalid` is set, a value that
    /// violates the specification adds nothing.
    ///
    /// # Errors
    ///
    /// The index of the first invalid value with its error, or the index 0 if the type of `array`
    /// is not the storage type of a Variant.
    pub fn add_array(
        &mut self,
        array: &dyn Array,
        skip_invalid: bool,
    ) -> Result<(), (usize, Error)> {
        let reader = VariantReader::new(array).map_err(|error| (0, error))?;
        let indices = 0..array.len();
        if !skip_invalid {
            return self.add_values(&reader, indices);
        }
        // A value can fail after it has added some of its fields. Values are validated in advance
        // only in an array that has such a value.
        let mut added = Self::default();
        if added.add_values(&reader, indices.clone()).is_ok() {
            self.merge(added);
            return Ok(());
        }
        let mut encoder = VariantEncoder::new(array).map_err(|error| (0, error))?;
        let is_valid = |&index: &usize| encoder.encode_value(index, &mut Vec::new()).is_ok();
        self.add_values(&reader, indices.filter(is_valid))
    }

    fn add_values(
        &mut self,
        reader: &VariantReader,
        indices: impl Iterator<Item = usize>,
    ) -> Result<(), (usize, Error)> {
        for index in indices {
            let value = reader.read_value(index);
            value
                .and_then(|value| value.map_or(Ok(()), |value| self.add_value(value)))
                .map_err(|error| (index, error))?;
        }
        Ok(())
    }

    fn add_value(&mut self, value: Value) -> Result<(), Error> {
        match value {
            Value::Scalar(scalar) => self.scalar_types.add_scalar(scalar),
            Value::Array(elements) => {
                let element = self.add_arrays();
                elements.visit_elements(|value| element.add_value(value))
            }
            Value::Object(object) => {
                self.object_count += 1;
                let mut next_index = 0;
                object.visit_fields(|key, value| {
                    let index = self.get_or_add_field(key, next_index);
                    next_index = index + 1;
                    self.key_count += 1;
                    self.fields[index].add_value(value)
                })
            }
        }
    }

    /// Records `count` objects. [`Self::add_keys`] records their keys.
    pub fn add_objects(&mut self, count: u64) {
        self.object_count += count;
    }

    /// Records that `count` objects have `key`, and returns the summary of its values.
    pub fn add_keys(&mut self, key: &str, count: u64) -> &mut Self {
        self.key_count += count;
        let index = self.get_or_add_field(key, 0);
        &mut self.fields[index]
    }

    /// Records that there are arrays, and returns the summary of their elements.
    pub fn add_arrays(&mut self) -> &mut Self {
        self.element.get_or_insert_default()
    }

    /// Records shredded values of `data_type` without reading them. `max_magnitude` is the largest
    /// absolute value of the integers that store them, if it is known.
    ///
    /// Returns `false` if this does not determine the result, so that the values must be read.
    #[must_use]
    pub fn add_shredded_scalars(
        &mut self,
        data_type: &DataType,
        max_magnitude: Option<u64>,
    ) -> bool {
        let value_type = match data_type {
            DataType::Dictionary(_, value_type) => value_type,
            _ => data_type,
        };
        let placeholder = new_null_array(value_type, 1);
        build_scalar_reader(&placeholder)
            .is_some_and(|read_scalar| (self.scalar_types).add_range(read_scalar(0), max_magnitude))
    }

    /// Adds the values that `other` has recorded.
    pub fn merge(&mut self, other: Self) {
        self.scalar_types.merge(other.scalar_types);
        if let Some(element) = other.element {
            self.add_arrays().merge(*element);
        }
        self.object_count += other.object_count;
        self.key_count += other.key_count;
        let keys = other.keys.as_slice().iter();
        for (other_index, (key, field)) in keys.zip(other.fields).enumerate() {
            let index = self.get_or_add_field(key, other_index);
            self.fields[index].merge(field);
        }
    }

    #[inline]
    fn get_or_add_field(&mut self, key: &str, expected_index: usize) -> usize {
        match self.keys.find_key(key, expected_index) {
            KeyMatch::Field(index) => index,
            KeyMatch::Unknown(key) => {
                self.fields.push(Self::default());
                self.keys.add_name(key.into())
            }
        }
    }

    /// Returns the nullable field `name` that stores all values. Its type is `Null` if all of them
    /// are null. Each mixed field and each map in it has its [`HIDDEN_KEYS_KEY`].
    pub fn into_field(mut self, name: &str) -> Field {
        let scalar_type = self.scalar_types.select_data_type();
        let has_scalars = !scalar_type.is_null();
        let mut field = Field::new(name, scalar_type, true);
        let metadata = field.metadata_mut();
        match (has_scalars, self.element.is_some(), self.object_count > 0) {
            (_, false, false) if self.scalar_types.is_mixed() => {
                metadata.insert(HIDDEN_KEYS_KEY, self.format_keys(0));
            }
            (_, false, false) if self.scalar_types.is_uuid() => {
                metadata.insert(EXTENSION_TYPE_NAME_KEY, UUID_EXTENSION);
            }
            (_, false, false) => {}
            (false, true, false) => {
                let element = self
                    .element
                    .take()
                    .unwrap_or_default()
                    .into_field("element");
                field.set_data_type(DataType::List(Arc::new(element)));
            }
            (false, false, true) => return self.into_object_field(name),
            _ => {
                metadata.insert(HIDDEN_KEYS_KEY, self.format_keys(MAX_HIDDEN_KEY_DEPTH));
                metadata.insert(EXTENSION_TYPE_NAME_KEY, JSON_EXTENSION);
                metadata.insert(EXTENSION_TYPE_METADATA_KEY, "");
                field.set_data_type(DataType::Utf8);
            }
        }
        field
    }

    fn into_object_field(self, name: &str) -> Field {
        let build_map = |value: Field| {
            let key = Field::new("key", DataType::Utf8, false);
            Field::new_map(name, "key_value", key, value, false, true)
        };
        let field_count = self.fields.len();
        let is_sparse =
            100 * u128::from(self.key_count) < field_count as u128 * u128::from(self.object_count);
        if field_count == 0 {
            // Flattening would remove a struct without fields, and Parquet cannot store one.
            return build_map(Field::new("value", DataType::Utf8, true));
        }
        if field_count > MAX_SPARSE_STRUCT_FIELDS && is_sparse {
            let hidden_keys = self.format_keys(1);
            let mut values = Self::default();
            for field in self.fields {
                values.merge(field);
            }
            return build_map(values.into_field("value"))
                .with_metadata([(HIDDEN_KEYS_KEY, hidden_keys)]);
        }
        let keys = self.keys.as_slice().iter();
        let mut fields: Vec<_> = (keys.zip(self.fields))
            .map(|(key, field)| field.into_field(key))
            .collect();
        fields.sort_by(|left, right| left.name().cmp(right.name()));
        Field::new_struct(name, fields, true)
    }

    /// Returns the value of [`HIDDEN_KEYS_KEY`], with the keys of `max_depth` levels of objects.
    fn format_keys(&self, max_depth: usize) -> String {
        let mut text = Vec::new();
        let mut writer = JsonWriter::new(&mut text);
        write_keys(&[self], max_depth, &mut writer).expect("the keys fit in memory twice");
        writer.finish();
        String::from_utf8_lossy(&text).into_owned()
    }
}

/// Writes an object with each key in the objects of `summaries`, and in those of their arrays.
fn write_keys(
    summaries: &[&VariantInferrer],
    max_depth: usize,
    writer: &mut JsonWriter,
) -> Result<(), TryReserveError> {
    let mut fields_by_key = BTreeMap::<&str, Vec<_>>::new();
    for &summary in summaries.iter().filter(|_| max_depth > 0) {
        for objects in successors(Some(summary), |summary| summary.element.as_deref()) {
            for (key, field) in objects.keys.as_slice().iter().zip(&objects.fields) {
                fields_by_key.entry(key).or_default().push(field);
            }
        }
    }
    writer.start_object()?;
    for (key, fields) in fields_by_key {
        writer.write_key(key)?;
        write_keys(&fields, max_depth - 1, writer)?;
    }
    writer.end_object()
}
