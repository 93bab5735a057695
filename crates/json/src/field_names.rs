//! Maps the keys of a JSON object to the fields of a struct.

use std::borrow::{Borrow, Cow};
use std::collections::HashMap;
use std::hash::Hash;

use crate::error::Error;
use crate::parser::Parser;

/// Up to this many names, a linear search is faster than hashing.
const MAX_LINEAR_SEARCH_COUNT: usize = 16;

/// The number of bytes of a key that one comparison covers.
const PREFIX_BYTES: usize = size_of::<u128>();

/// The field names of a struct, in order. `S` is an owned or a borrowed string.
///
/// Most inputs repeat one order of keys, so the next key is predicted from the previous one, and
/// the text is compared with it without being parsed.
#[derive(Debug)]
pub(crate) struct FieldNames<S> {
    names: Vec<S>,
    /// One for each name.
    patterns: Vec<KeyPattern>,
    /// The index of the first key of the last object.
    first_index: usize,
    /// The index of each of the first `hashed_count` names. It is filled only when a prediction
    /// fails.
    indices: HashMap<S, usize>,
    hashed_count: usize,
}

#[derive(Debug)]
struct KeyPattern {
    /// The length of `name":`.
    length: usize,
    /// The first bytes of `name":` in little-endian order, and the bits that they occupy. No text
    /// matches them if the name has a character that JSON escapes.
    prefix: u128,
    prefix_mask: u128,
    /// The index of the key that last followed this one.
    next_index: usize,
}

impl<S> Default for FieldNames<S> {
    fn default() -> Self {
        Self {
            names: Vec::new(),
            patterns: Vec::new(),
            first_index: 0,
            indices: HashMap::new(),
            hashed_count: 0,
        }
    }
}

/// The result of looking up a key in [`FieldNames`].
#[derive(Debug, PartialEq)]
pub(crate) enum KeyMatch<'a> {
    /// The key is the name of the field with this index.
    Field(usize),
    /// No field has this name.
    Unknown(Cow<'a, str>),
}

impl<S: Borrow<str> + Hash + Eq + Clone> FieldNames<S> {
    /// Appends `name` and returns its index.
    pub(crate) fn add_name(&mut self, name: S) -> usize {
        let bytes = name.borrow().as_bytes();
        let (mut prefix, mut prefix_mask) = (0, 0);
        if bytes
            .iter()
            .any(|byte| matches!(byte, ..b' ' | b'"' | b'\\'))
        {
            prefix = 1;
        } else {
            for (index, &byte) in bytes.iter().chain(b"\":").take(PREFIX_BYTES).enumerate() {
                prefix |= u128::from(byte) << (8 * index);
                prefix_mask |= 0xff << (8 * index);
            }
        }
        let index = self.names.len();
        push_compactly(
            &mut self.patterns,
            KeyPattern {
                length: bytes.len() + 2,
                prefix,
                prefix_mask,
                next_index: index + 1,
            },
        );
        push_compactly(&mut self.names, name);
        index
    }

    pub(crate) fn as_slice(&self) -> &[S] {
        &self.names
    }

    pub(crate) fn into_names(self) -> Vec<S> {
        self.names
    }

    /// Consumes the key at `parser` and its `:` if it is the predicted one, and returns its index.
    /// `previous_index` is that of the preceding key of the object, or out of range if that is unknown.
    #[inline(always)]
    pub(crate) fn skip_predicted_key(
        &self,
        parser: &mut Parser,
        previous_index: Option<usize>,
    ) -> Option<usize> {
        let index = match previous_index {
            Some(previous_index) => self.patterns.get(previous_index)?.next_index,
            None => self.first_index,
        };
        let pattern = self.patterns.get(index)?;
        let text = parser.remaining_text().get(1..)?;
        let is_match = match text.first_chunk() {
            Some(bytes) if pattern.length <= PREFIX_BYTES => {
                u128::from_le_bytes(*bytes) & pattern.prefix_mask == pattern.prefix
            }
            _ => {
                let remainder = text.strip_prefix(self.names[index].borrow().as_bytes());
                pattern.prefix_mask != 0 && matches!(remainder, Some([b'"', b':', ..]))
            }
        };
        if !is_match {
            return None;
        }
        parser.skip_bytes(pattern.length + 1);
        Some(index)
    }

    /// Parses and looks up the key at `parser`, and predicts it after `previous_index` from now on.
    #[inline(never)]
    pub(crate) fn parse_key<'a>(
        &mut self,
        parser: &mut Parser<'a>,
        previous_index: Option<usize>,
    ) -> Result<KeyMatch<'a>, Error> {
        let key = parser.parse_key()?;
        let Some(index) = self.find_index(&key) else {
            return Ok(KeyMatch::Unknown(key));
        };
        match previous_index.map(|previous_index| self.patterns.get_mut(previous_index)) {
            Some(Some(previous)) => previous.next_index = index,
            Some(None) => {}
            None => self.first_index = index,
        }
        Ok(KeyMatch::Field(index))
    }

    /// Looks up `key`, and tries `expected_index` first.
    pub(crate) fn find_key<'a>(&mut self, key: &'a str, expected_index: usize) -> KeyMatch<'a> {
        let index = match self.names.get(expected_index) {
            Some(name) if name.borrow() == key => Some(expected_index),
            _ => self.find_index(key),
        };
        index.map_or(KeyMatch::Unknown(key.into()), KeyMatch::Field)
    }

    /// Returns the index of the name `key`.
    pub(crate) fn find_index(&mut self, key: &str) -> Option<usize> {
        if self.names.len() <= MAX_LINEAR_SEARCH_COUNT {
            return self.names.iter().position(|name| name.borrow() == key);
        }
        let new_names = self.names[self.hashed_count..].iter().cloned();
        self.indices.extend(new_names.zip(self.hashed_count..));
        self.hashed_count = self.names.len();
        self.indices.get(key).copied()
    }
}

/// Appends `value`, without the spare capacity of a short vector. Inference may create many objects
/// that have few keys.
pub(crate) fn push_compactly<T>(values: &mut Vec<T>, value: T) {
    if values.len() < 4 {
        values.reserve_exact(1);
    }
    values.push(value);
}

#[cfg(test)]
mod tests {
    use super::KeyMatch::{Field, Unknown};
    use super::*;

    /// Looks up the key at the start of `text`, whose value is `1`, in a struct with one `name`.
    fn match_key<'a>(name: &str, text: &'a str) -> Option<KeyMatch<'a>> {
        let mut names = FieldNames::default();
        names.add_name(name);
        let mut parser = Parser::new(text.as_bytes());
        let key = match names.skip_predicted_key(&mut parser, None) {
            Some(index) => Field(index),
            None => names.parse_key(&mut parser, None).ok()?,
        };
        assert_eq!(parser.peek().unwrap(), b'1', "{text}");
        Some(key)
    }

    #[test]
    fn keys_match_after_unescaping() {
        for (name, text, expected) in [
            ("ab", r#""ab":1"#, Some(Field(0))),
            ("ab", r#""a\u0062" :1"#, Some(Field(0))),
            ("ab", r#""abc":1"#, Some(Unknown("abc".into()))),
            (r"a\n", r#""a\n":1"#, Some(Unknown("a\n".into()))),
            (r"a\n", r#""a\\n":1"#, Some(Field(0))),
            (r#"a":1,"b"#, r#""a":1,"b":2"#, Some(Unknown("a".into()))),
            ("a\tb", "\"a\tb\":1", None),
        ] {
            assert_eq!(match_key(name, text), expected, "{text}");
            assert_eq!(match_key(name, &format!("{text:40}")), expected, "{text}");
        }
    }

    #[test]
    fn a_prediction_detects_a_difference_at_every_index_and_length() {
        for length in 0..20 {
            let name = "a".repeat(length);
            for index in 0..=length {
                let mut key = name.clone();
                key.replace_range(index..length.min(index + 1), "b");
                let text = format!("\"{key}\":{:<20}", 1);
                assert_eq!(match_key(&key, &text), Some(Field(0)));
                assert_eq!(match_key(&name, &text), Some(Unknown(key.into())));
            }
        }
    }
}
