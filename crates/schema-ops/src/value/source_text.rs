//! The type of a leaf that carries the text that it was parsed from, so that a text format can
//! write the value back unchanged.
//!
//! It is a struct of the parsed value and the text. Steps move it as a unit, and a function such as
//! a cast receives only the parsed value.

use arrow_schema::{DataType, Field};

const TEXT_FIELD_NAME: &str = "nestwright.source_text";

/// The index of the parsed value among the struct's fields.
pub const VALUE_INDEX: usize = 0;
/// The index of the text among the struct's fields.
pub const TEXT_INDEX: usize = 1;

/// Returns the source-text type of a leaf whose parsed values have `value_type`.
pub fn build_type(value_type: DataType) -> DataType {
    let fields = vec![
        Field::new("value", value_type, true),
        Field::new(TEXT_FIELD_NAME, DataType::Utf8, true),
    ];
    DataType::Struct(fields.into())
}

/// Returns the type of the parsed values, if `data_type` was returned by [`build_type`].
pub fn get_value_type(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::Struct(fields)
            if fields.len() == 2 && fields[TEXT_INDEX].name() == TEXT_FIELD_NAME =>
        {
            Some(fields[VALUE_INDEX].data_type())
        }
        _ => None,
    }
}
