//! Encodes Arrow values as JSON text that decodes to the same values.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, StructArray, UnionArray};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field};
use jiter::{Jiter, JsonWriter};
use nestwright_schema_ops::plan::Shape;
use nestwright_schema_ops::value::source_text;

use super::leaf::{WriteValueFn, build_accessor_writer, build_leaf_writer};
use crate::array_view::{ArrayView, ElementRangeFn};
use crate::error::{Error, ErrorKind};
use crate::variant::{VariantEncoder, is_variant};

/// Encodes the values of one array, in any order.
///
/// Binary values are written as base64 strings, UUIDs in their canonical form, and temporal values
/// as ISO 8601 strings. NaN and the infinities are written as strings, a union as its selected
/// value, and a Variant as its value.
pub struct JsonEncoder<'a> {
    /// `None` if the array has no nulls.
    nulls: Option<NullBuffer>,
    write_non_null: WriteValueFn<'a>,
}

impl<'a> JsonEncoder<'a> {
    /// Creates the encoder of `array`.
    ///
    /// # Errors
    ///
    /// If a struct has two fields with one name, or a Variant has an invalid storage type.
    pub fn new(array: &'a dyn Array) -> Result<Self, Error> {
        Self::build_encoder(None, array)
    }

    /// Like [`new`](Self::new), for an `array` with the values of `field`, whose extension type can
    /// mark them as UUIDs or Variants.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn from_field(field: &Field, array: &'a dyn Array) -> Result<Self, Error> {
        Self::build_encoder(Some(field), array)
    }

    fn build_encoder(field: Option<&Field>, array: &'a dyn Array) -> Result<Self, Error> {
        let write_non_null: WriteValueFn = match ArrayView::new(array) {
            ArrayView::Leaf => build_leaf_writer(field, array)?,
            ArrayView::Struct(array) if field.is_some_and(is_variant) => {
                let mut encoder = VariantEncoder::new(array)?;
                Box::new(move |index, writer| encoder.write_value(index, writer))
            }
            ArrayView::Struct(array)
                if source_text::get_value_type(array.data_type()).is_some() =>
            {
                let texts = array.column(source_text::TEXT_INDEX).as_string::<i32>();
                build_accessor_writer(texts, |text, writer| writer.write_raw(text))
            }
            ArrayView::Struct(array) => build_struct_writer(array)?,
            ArrayView::List {
                elements,
                get_range,
            } => match array.data_type() {
                DataType::Map(..) => build_map_writer(elements.as_struct(), get_range)?,
                data_type => {
                    let element_field = Shape::from_data_type(data_type).children().first();
                    let encoder = Self::build_encoder(element_field.map(AsRef::as_ref), elements)?;
                    build_list_writer(encoder, get_range)
                }
            },
            ArrayView::Encoded { values, get_index } => {
                let mut encoder = Self::build_encoder(field, values)?;
                Box::new(move |index, writer| encoder.write_value(get_index(index), writer))
            }
            ArrayView::Union(array) => build_union_writer(array)?,
        };
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        Ok(Self {
            nulls: nulls.cloned(),
            write_non_null,
        })
    }

    /// Appends the value at `index` to `output` as one JSON document, without whitespace.
    ///
    /// # Errors
    ///
    /// If the value has no text form, such as a negative time of day or a corrupt Variant.
    #[inline]
    pub fn encode_value(&mut self, index: usize, output: &mut Vec<u8>) -> Result<(), Error> {
        let mut writer = JsonWriter::new(output);
        self.write_value(index, &mut writer)?;
        writer.finish();
        Ok(())
    }

    /// Appends one line to `output` for each index that it takes from `indices`, until `output` has
    /// at least `max_length` bytes.
    ///
    /// # Errors
    ///
    /// As for [`encode_value`](Self::encode_value).
    pub fn encode_lines(
        &mut self,
        indices: &mut Range<usize>,
        max_length: usize,
        output: &mut Vec<u8>,
    ) -> Result<(), Error> {
        // Each new writer zeroes spare capacity, so one writer takes all values. It ends each with a
        // comma, and `finish` removes the last one.
        let mut line_ends = Vec::new();
        let mut writer = JsonWriter::new(output);
        while writer.position() < max_length
            && let Some(index) = indices.next()
        {
            self.write_value(index, &mut writer)?;
            line_ends.push(writer.position());
        }
        writer.finish();
        if line_ends.pop().is_some() {
            output.push(b'\n');
        }
        for line_end in line_ends {
            output[line_end - 1] = b'\n';
        }
        Ok(())
    }

    #[inline]
    fn write_value(&mut self, index: usize, writer: &mut JsonWriter) -> Result<(), Error> {
        if self
            .nulls
            .as_ref()
            .is_some_and(|nulls| nulls.is_null(index))
        {
            Ok(writer.write_null()?)
        } else {
            (self.write_non_null)(index, writer)
        }
    }
}

/// Writes a struct as an object with every field, including the null fields.
fn build_struct_writer(array: &StructArray) -> Result<WriteValueFn<'_>, Error> {
    let mut names = HashSet::new();
    let mut members = Vec::new();
    for (field, column) in array.fields().iter().zip(array.columns()) {
        let name = field.name().as_str();
        if !names.insert(name) {
            return Err(Error::from(ErrorKind::DuplicateFieldName).with_parent_field(name));
        }
        let encoder = JsonEncoder::from_field(field, column)
            .map_err(|error| error.with_parent_field(name))?;
        members.push((name, encoder));
    }
    Ok(Box::new(move |index, writer| {
        writer.start_object()?;
        for (name, encoder) in &mut members {
            writer.write_key(name)?;
            encoder
                .write_value(index, writer)
                .map_err(|error| error.with_parent_field(name))?;
        }
        Ok(writer.end_object()?)
    }))
}

/// Writes a list as an array, with the `encoder` of its elements.
fn build_list_writer<'a>(
    mut encoder: JsonEncoder<'a>,
    get_range: ElementRangeFn<'a>,
) -> WriteValueFn<'a> {
    Box::new(move |index, writer| {
        writer.start_array()?;
        for element_index in get_range(index) {
            encoder.write_value(element_index, writer)?;
        }
        Ok(writer.end_array()?)
    })
}

/// Writes a map as an object, or as an array of entries if its keys have a nested type.
fn build_map_writer<'a>(
    entries: &'a StructArray,
    get_range: ElementRangeFn<'a>,
) -> Result<WriteValueFn<'a>, Error> {
    let (keys, values) = match entries.columns() {
        [keys, values] if !keys.data_type().is_nested() => (keys, values),
        _ => return Ok(build_list_writer(JsonEncoder::new(entries)?, get_range)),
    };
    let mut write_key = build_key_writer(&entries.fields()[0], keys)?;
    let mut value_encoder = JsonEncoder::from_field(&entries.fields()[1], values)
        .map_err(|error| error.with_parent_field("value"))?;
    Ok(Box::new(move |index, writer| {
        writer.start_object()?;
        for entry_index in get_range(index) {
            write_key(entry_index, writer).map_err(|error| error.with_parent_field("key"))?;
            value_encoder
                .write_value(entry_index, writer)
                .map_err(|error| error.with_parent_field("value"))?;
        }
        Ok(writer.end_object()?)
    }))
}

/// Writes a map key as an object key. A key that does not encode as a string uses its JSON text.
fn build_key_writer<'a>(field: &Field, keys: &'a dyn Array) -> Result<WriteValueFn<'a>, Error> {
    if let Some(keys) = keys.as_string_opt::<i32>() {
        return Ok(build_accessor_writer(keys, |key, writer| {
            writer.write_key(key)
        }));
    }
    let mut encoder = JsonEncoder::from_field(field, keys)?;
    let mut json = Vec::new();
    Ok(Box::new(move |index, writer| {
        json.clear();
        encoder.encode_value(index, &mut json)?;
        match Jiter::new(&json).next_str() {
            Ok(text) => writer.write_key(text)?,
            Err(_) => writer.write_key(&String::from_utf8_lossy(&json))?,
        }
        Ok(())
    }))
}

/// Writes a union as its selected value.
fn build_union_writer(array: &UnionArray) -> Result<WriteValueFn<'_>, Error> {
    let mut encoders = HashMap::new();
    for (type_id, field) in array.fields().iter() {
        encoders.insert(
            type_id,
            JsonEncoder::from_field(field, array.child(type_id))?,
        );
    }
    Ok(Box::new(move |index, writer| {
        let type_id = array.type_id(index);
        let encoder = encoders
            .get_mut(&type_id)
            .ok_or_else(|| build_undeclared_type_id_error(type_id))?;
        encoder.write_value(array.value_offset(index), writer)
    }))
}

#[cold]
pub(super) fn build_undeclared_type_id_error(type_id: i8) -> Error {
    let message = format!("the union has a value with the undeclared type id {type_id}");
    ErrorKind::Conversion(message).into()
}
