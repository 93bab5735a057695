//! The settings of a decoder.

/// How a [`JsonDecoder`](crate::JsonDecoder) treats extra keys and fields of JSON text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DecodeOptions {
    /// Whether a key that its struct lacks is skipped. Otherwise it is an error.
    pub drop_extra: bool,
    /// Whether a field that is annotated as JSON stores the JSON text of every value, as an
    /// inferred schema requires. Otherwise it is a string field, which unquotes a string.
    pub keeps_json_text: bool,
}
