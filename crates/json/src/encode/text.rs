//! Encodes Arrow values as plain text, for formats that have no types.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayAccessor, UnionArray};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field};

use super::json::{JsonEncoder, build_undeclared_type_id_error};
use crate::array_view::ArrayView;
use crate::error::Error;

/// What a [`TextEncoder`] has written for a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextKind {
    /// Nothing, because the value is null.
    Null,
    /// The unchanged value of a string array.
    String,
    /// Any other scalar: its JSON text, without the quotes of a JSON string.
    Scalar,
    /// The JSON text of a list, a map or a struct.
    Json,
}

/// Appends the non-null value at an index of the array that the function has captured.
type AppendTextFn<'a> = Box<dyn FnMut(usize, &mut Vec<u8>) -> Result<TextKind, Error> + 'a>;

/// Encodes the values of one array as plain text, in any order. A scalar has the same text as with
/// [`JsonEncoder`], without quotes or escapes.
pub struct TextEncoder<'a> {
    /// The name of the field, for errors.
    name: &'a str,
    append_text: AppendTextFn<'a>,
}

impl<'a> TextEncoder<'a> {
    /// Creates the encoder of `array`, which has the values of `field`.
    ///
    /// # Errors
    ///
    /// If a struct has two fields with one name.
    pub fn new(field: &'a Field, array: &'a dyn Array) -> Result<Self, Error> {
        let name = field.name();
        let append_text =
            build_appender(field, array).map_err(|error| error.with_parent_field(name))?;
        Ok(Self { name, append_text })
    }

    /// Appends the text of the value at `index` to `output`, and returns its kind.
    ///
    /// # Errors
    ///
    /// If the value has no text form, such as a negative time of day.
    #[inline]
    pub fn encode_value(&mut self, index: usize, output: &mut Vec<u8>) -> Result<TextKind, Error> {
        (self.append_text)(index, output).map_err(|error| error.with_parent_field(self.name))
    }
}

fn build_appender<'a>(field: &Field, array: &'a dyn Array) -> Result<AppendTextFn<'a>, Error> {
    let nulls = array.nulls();
    Ok(match ArrayView::new(array) {
        ArrayView::Leaf => match array.data_type() {
            DataType::Null => Box::new(|_, _| Ok(TextKind::Null)),
            DataType::Utf8 => build_string_appender(array.as_string::<i32>(), nulls),
            DataType::LargeUtf8 => build_string_appender(array.as_string::<i64>(), nulls),
            DataType::Utf8View => build_string_appender(array.as_string_view(), nulls),
            _ => build_scalar_appender(JsonEncoder::from_field(field, array)?, nulls),
        },
        ArrayView::Struct(_) | ArrayView::List { .. } => {
            let mut encoder = JsonEncoder::from_field(field, array)?;
            skip_nulls(nulls, move |index, output| {
                encoder.encode_value(index, output)?;
                Ok(TextKind::Json)
            })
        }
        ArrayView::Encoded { values, get_index } => {
            let mut append_text = build_appender(field, values)?;
            skip_nulls(nulls, move |index, output| {
                append_text(get_index(index), output)
            })
        }
        ArrayView::Union(array) => build_union_appender(array)?,
    })
}

/// Returns an appender that calls `append_non_null` for the indices that `nulls` marks as valid.
fn skip_nulls<'a>(
    nulls: Option<&'a NullBuffer>,
    mut append_non_null: impl FnMut(usize, &mut Vec<u8>) -> Result<TextKind, Error> + 'a,
) -> AppendTextFn<'a> {
    Box::new(move |index, output| {
        if nulls.is_some_and(|nulls| nulls.is_null(index)) {
            return Ok(TextKind::Null);
        }
        append_non_null(index, output)
    })
}

fn build_string_appender<'a>(
    array: impl ArrayAccessor<Item = &'a str> + 'a,
    nulls: Option<&'a NullBuffer>,
) -> AppendTextFn<'a> {
    skip_nulls(nulls, move |index, output| {
        output.extend_from_slice(array.value(index).as_bytes());
        Ok(TextKind::String)
    })
}

/// Appends the JSON text of a leaf that is not a string, and removes any quotes around it. Such a
/// text has only printable ASCII characters that JSON does not escape.
fn build_scalar_appender<'a>(
    mut encoder: JsonEncoder<'a>,
    nulls: Option<&'a NullBuffer>,
) -> AppendTextFn<'a> {
    skip_nulls(nulls, move |index, output| {
        let start = output.len();
        encoder.encode_value(index, output)?;
        if output[start] == b'"' {
            output.pop();
            output.remove(start);
        }
        Ok(TextKind::Scalar)
    })
}

/// Appends the selected value of a union.
fn build_union_appender(array: &UnionArray) -> Result<AppendTextFn<'_>, Error> {
    let mut appenders = HashMap::new();
    for (type_id, field) in array.fields().iter() {
        appenders.insert(type_id, build_appender(field, array.child(type_id))?);
    }
    Ok(Box::new(move |index, output| {
        let type_id = array.type_id(index);
        let append_text = appenders
            .get_mut(&type_id)
            .ok_or_else(|| build_undeclared_type_id_error(type_id))?;
        append_text(array.value_offset(index), output)
    }))
}
