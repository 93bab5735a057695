//! Converts JSON text and Variants to typed values, with the decoder of the JSON reader.

mod decoder;
mod dictionary;
mod json;
mod variant;

pub(crate) use self::decoder::convert_parse_error;
pub(crate) use self::json::JsonParser;
pub(crate) use self::variant::VariantParser;
