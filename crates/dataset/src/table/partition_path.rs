//! The `key=value` directories in the relative path of a data file.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// The value with which Hive and Spark name the directory of null.
const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// Hive escapes these characters in a key, and readers do not agree on decoding them.
const ESCAPED_CHARACTERS: &str = "\"#%'*/:=?\\{[]^";

/// The name of one partition directory.
pub(crate) struct Partition<'a> {
    /// Percent-decoded.
    pub(crate) key: Cow<'a, str>,
    pub(crate) encoded_value: &'a str,
}

impl<'a> Partition<'a> {
    /// Parses `directory_name`. Returns `None` if it is not a partition.
    pub(crate) fn parse(directory_name: &'a str) -> Option<Self> {
        let (key, encoded_value) = directory_name.split_once('=')?;
        (!key.is_empty()).then(|| Self {
            key: decode_text(key),
            encoded_value,
        })
    }

    /// Returns the percent-decoded value, or `None` for null.
    pub(crate) fn decode_value(&self) -> Option<Cow<'a, str>> {
        (self.encoded_value != NULL_VALUE).then(|| decode_text(self.encoded_value))
    }
}

/// Returns the partitions among the directories of `relative_path`, outermost first.
pub(crate) fn iter_partitions(relative_path: &str) -> impl Iterator<Item = Partition<'_>> {
    let (directory, _) = relative_path.rsplit_once('/').unwrap_or_default();
    directory.split('/').filter_map(Partition::parse)
}

/// Returns whether `name` can be a key without escaping, and without hiding its directory.
pub(crate) fn is_valid_key_name(name: &str) -> bool {
    let needs_escape =
        |character: char| character.is_control() || ESCAPED_CHARACTERS.contains(character);
    !name.is_empty() && !name.starts_with('.') && !name.contains(needs_escape)
}

/// Returns the name of the directory in which `key` has `value`, escaped as Hive escapes it.
#[cfg(feature = "delta")]
pub(crate) fn format_partition(key: &str, value: Option<&str>) -> String {
    let encode_text = |text: &str| {
        let mut encoded = String::new();
        for character in text.chars() {
            if character.is_ascii_control() || ESCAPED_CHARACTERS.contains(character) {
                encoded += percent_encoding::percent_encode_byte(character as u8);
            } else {
                encoded.push(character);
            }
        }
        encoded
    };
    let encoded_value = match value {
        None => NULL_VALUE.to_owned(),
        Some(NULL_VALUE) => NULL_VALUE.replacen('_', "%5F", 1),
        Some(value) => encode_text(value),
    };
    format!("{}={encoded_value}", encode_text(key))
}

/// Percent-decodes `text`, unless the result would not be UTF-8.
fn decode_text(text: &str) -> Cow<'_, str> {
    percent_decode_str(text)
        .decode_utf8()
        .unwrap_or(text.into())
}
