//! A pull parser whose common cases are inlined into its callers.
//!
//! It reads punctuation, ASCII strings without escapes, and short numbers itself. [`Jiter`] parses
//! every other token. `NaN`, `Infinity` and `-Infinity` are accepted as numbers.

mod block;

use std::borrow::Cow;

use jiter::{Jiter, JiterError, JsonErrorType};
use nestwright_schema_ops::plan::MAX_DEPTH;

use self::block::{BLOCK_BYTES, convert_digits, match_bytes};
use crate::error::{Error, ErrorKind};
use crate::number::{POWERS_OF_TEN, ShortNumber};

/// The position in a JSON text. A method that parses a value requires a preceding
/// [`peek`](Self::peek), whose result tells the kind of that value.
#[derive(Clone, Copy)]
pub(crate) struct Parser<'a> {
    /// The text that has not been parsed.
    text: &'a [u8],
}

impl<'a> Parser<'a> {
    #[inline(always)]
    pub(crate) fn new(text: &'a [u8]) -> Self {
        Self { text }
    }

    /// Returns the text that has not been parsed.
    #[inline(always)]
    pub(crate) fn remaining_text(&self) -> &'a [u8] {
        self.text
    }

    /// Returns the text that was parsed after this parser was equal to `start`.
    #[inline(always)]
    pub(crate) fn get_text_since(&self, start: Self) -> &'a [u8] {
        &start.text[..start.text.len() - self.text.len()]
    }

    #[inline(always)]
    pub(crate) fn skip_bytes(&mut self, count: usize) {
        self.text = &self.text[count..];
    }

    /// Calls `parse`, which is not inlined, with a copy of this parser, and adopts its position. The
    /// caller's parser can then stay in registers.
    #[inline(always)]
    pub(crate) fn call_with_copy<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let mut copy = Self::new(self.text);
        let result = parse(&mut copy);
        self.text = copy.text;
        result
    }

    /// Skips whitespace, and returns the next byte without consuming it.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> Result<u8, Error> {
        loop {
            match self.text {
                [byte @ b'!'..=u8::MAX, ..] => return Ok(*byte),
                [b' ' | b'\n' | b'\t' | b'\r', remainder @ ..] => self.text = remainder,
                [byte, ..] => return Ok(*byte),
                [] => return Err(ErrorKind::UnexpectedEnd.into()),
            }
        }
    }

    /// Fails unless the remaining text is whitespace.
    #[inline]
    pub(crate) fn expect_end(mut self) -> Result<(), Error> {
        if self.text.is_empty() || self.peek().is_err() {
            return Ok(());
        }
        Err(build_syntax_error(JsonErrorType::TrailingCharacters))
    }

    /// Consumes the `{` of an object. Returns whether a key follows, and otherwise consumes the `}`.
    #[inline(always)]
    pub(crate) fn start_object(&mut self) -> Result<bool, Error> {
        self.skip_bytes(1);
        match self.peek()? {
            b'"' => Ok(true),
            b'}' => {
                self.skip_bytes(1);
                Ok(false)
            }
            _ => Err(build_syntax_error(JsonErrorType::KeyMustBeAString)),
        }
    }

    /// Consumes the `,` or the `}` after a member, and returns whether a key follows.
    #[inline(always)]
    pub(crate) fn continue_object(&mut self) -> Result<bool, Error> {
        if self.text.starts_with(b",\"") {
            self.skip_bytes(1);
            return Ok(true);
        }
        let delimiter = self.peek()?;
        self.skip_bytes(1);
        match delimiter {
            b',' => match self.peek()? {
                b'"' => Ok(true),
                b'}' => Err(build_syntax_error(JsonErrorType::TrailingComma)),
                _ => Err(build_syntax_error(JsonErrorType::KeyMustBeAString)),
            },
            b'}' => Ok(false),
            _ => Err(build_syntax_error(JsonErrorType::ExpectedObjectCommaOrEnd)),
        }
    }

    /// Parses a key and the `:` after it.
    pub(crate) fn parse_key(&mut self) -> Result<Cow<'a, str>, Error> {
        let key = self.parse_string()?;
        if self.peek()? != b':' {
            return Err(build_syntax_error(JsonErrorType::ExpectedColon));
        }
        self.skip_bytes(1);
        Ok(key)
    }

    /// Consumes the `[` of an array. Returns whether an element follows, and otherwise consumes the
    /// `]`.
    #[inline(always)]
    pub(crate) fn start_array(&mut self) -> Result<bool, Error> {
        self.skip_bytes(1);
        let is_empty = self.peek()? == b']';
        self.skip_bytes(usize::from(is_empty));
        Ok(!is_empty)
    }

    /// Consumes the `,` or the `]` after an element, and returns whether an element follows.
    #[inline(always)]
    pub(crate) fn continue_array(&mut self) -> Result<bool, Error> {
        let delimiter = self.peek()?;
        self.skip_bytes(1);
        match delimiter {
            b',' if self.peek()? == b']' => Err(build_syntax_error(JsonErrorType::TrailingComma)),
            b',' => Ok(true),
            b']' => Ok(false),
            _ => Err(build_syntax_error(JsonErrorType::ExpectedListCommaOrEnd)),
        }
    }

    /// Consumes `literal`, which is `null`, `true` or `false`, and whose first byte is the next one.
    #[inline(always)]
    pub(crate) fn skip_literal<const N: usize>(&mut self, literal: &[u8; N]) -> Result<(), Error> {
        match self.text.strip_prefix(literal) {
            Some(remainder) => self.text = remainder,
            None => drop(self.call_with_copy(Self::skip_value)?),
        }
        Ok(())
    }

    /// Parses a string, and returns its unescaped content.
    #[inline]
    pub(crate) fn parse_string(&mut self) -> Result<Cow<'a, str>, Error> {
        match self.parse_plain_string() {
            Some(content) => Ok(Cow::Borrowed(
                str::from_utf8(content).map_err(|_| ErrorKind::InvalidUtf8)?,
            )),
            None => self.parse_any_string(|content| content.to_owned().into()),
        }
    }

    /// Parses a string, and returns the result of `use_content` for its unescaped content.
    #[inline(never)]
    pub(crate) fn parse_any_string<T>(
        &mut self,
        use_content: impl FnOnce(&str) -> T,
    ) -> Result<T, Error> {
        self.parse_with_jiter(|jiter| jiter.known_str().map(use_content))
    }

    /// Parses a string of ASCII without escapes, and returns its content. For any other string it
    /// consumes nothing.
    #[inline(always)]
    pub(crate) fn parse_plain_string(&mut self) -> Option<&'a [u8]> {
        let content = &self.text[1..];
        let is_special = |byte: u8| (byte.cast_signed() < 0x20) | (byte == b'"') | (byte == b'\\');
        let mut unsearched = content;
        let index = loop {
            let mask = match_bytes(unsearched, is_special);
            if mask != 0 {
                break content.len() - unsearched.len() + mask.trailing_zeros() as usize;
            }
            unsearched = unsearched.get(BLOCK_BYTES..)?;
        };
        let (content, [b'"', remainder @ ..]) = content.split_at_checked(index)? else {
            return None;
        };
        self.text = remainder;
        Some(content)
    }

    /// Parses a string, and appends its unescaped content to `bytes`.
    #[inline(always)]
    pub(crate) fn append_string(&mut self, bytes: &mut Vec<u8>) -> Result<(), Error> {
        /// Copying this many bytes and truncating is faster than a copy of variable length.
        const COPY_BYTES: usize = 32;
        let text = self.text;
        let Some(content) = self.parse_plain_string() else {
            let append = |content: &str| bytes.extend_from_slice(content.as_bytes());
            return self.call_with_copy(|parser| parser.parse_any_string(append));
        };
        match text[1..].first_chunk::<COPY_BYTES>() {
            Some(block) if content.len() <= COPY_BYTES => {
                let length = bytes.len() + content.len();
                bytes.extend_from_slice(block);
                bytes.truncate(length);
            }
            _ => bytes.extend_from_slice(content),
        }
        Ok(())
    }

    /// Parses a [`ShortNumber`]. For any other text it consumes nothing.
    #[inline(always)]
    pub(crate) fn parse_short_number(&mut self) -> Option<ShortNumber> {
        let is_negative = self.text.starts_with(b"-");
        let text = self.text.get(usize::from(is_negative)..)?;
        let non_digits =
            u32::from(match_bytes(text, |byte| !byte.is_ascii_digit())) | u32::MAX << BLOCK_BYTES;
        let integer_length = non_digits.trailing_zeros() as usize;
        let is_below_one = text.starts_with(b"0");
        if !(1..BLOCK_BYTES).contains(&integer_length) || (is_below_one & (integer_length > 1)) {
            return None;
        }
        let mut mantissa = convert_digits(text, integer_length);
        let mut remainder = text.get(integer_length..)?;
        let mut fraction_digits = 0;
        if let [b'.', fraction @ ..] = remainder {
            fraction_digits = (non_digits >> (integer_length + 1)).trailing_zeros() as usize;
            if fraction_digits == 0 || integer_length + 1 + fraction_digits >= BLOCK_BYTES {
                return None;
            }
            mantissa = mantissa * POWERS_OF_TEN.get(fraction_digits)?
                + convert_digits(fraction, fraction_digits);
            remainder = fraction.get(fraction_digits..)?;
        }
        if matches!(remainder, [b'e' | b'E', ..]) {
            return None;
        }
        self.text = remainder;
        Some(ShortNumber {
            is_negative,
            mantissa,
            integer_digits: integer_length - usize::from(is_below_one),
            fraction_digits,
        })
    }

    /// Consumes any value, and returns its text. It does not validate the content of strings.
    #[inline(never)]
    pub(crate) fn skip_value(&mut self) -> Result<&'a [u8], Error> {
        let start = *self;
        self.parse_with_jiter(Jiter::next_skip)?;
        Ok(self.get_text_since(start))
    }

    /// Consumes a value that has `depth` enclosing containers, and fails wherever inference would.
    fn validate_value(&mut self, depth: usize) -> Result<(), Error> {
        match self.peek()? {
            b'{' | b'[' if depth > MAX_DEPTH => return Err(ErrorKind::TooDeep.into()),
            b'{' => {
                let mut has_member = self.start_object()?;
                while has_member {
                    self.parse_key()?;
                    self.validate_value(depth + 1)?;
                    has_member = self.continue_object()?;
                }
            }
            b'[' => {
                let mut has_element = self.start_array()?;
                while has_element {
                    self.validate_value(depth + 1)?;
                    has_element = self.continue_array()?;
                }
            }
            b'"' if self.parse_plain_string().is_none() => self.parse_any_string(|_| ())?,
            b'"' => {}
            _ if self.parse_short_number().is_none() => drop(self.skip_value()?),
            _ => {}
        }
        Ok(())
    }

    /// Calls `parse` with a [`Jiter`] at the current position, and consumes what it parses.
    #[inline(always)]
    pub(crate) fn parse_with_jiter<T>(
        &mut self,
        parse: impl FnOnce(&mut Jiter<'a>) -> Result<T, JiterError>,
    ) -> Result<T, Error> {
        let mut jiter = Jiter::new(self.text).with_allow_inf_nan();
        let value = parse(&mut jiter)?;
        self.skip_bytes(jiter.current_index());
        Ok(value)
    }
}

#[cold]
fn build_syntax_error(error_type: JsonErrorType) -> Error {
    ErrorKind::Syntax(error_type.to_string()).into()
}

/// Fails unless `text` is exactly one well-formed value within the depth limit.
pub(crate) fn validate_text(text: &[u8]) -> Result<(), Error> {
    let mut parser = Parser::new(text);
    parser.validate_value(0)?;
    parser.expect_end()
}

/// The result of [`find_value_end`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueEnd {
    /// The value ends at this byte offset.
    Offset(usize),
    /// The value may continue after the end of the text.
    Truncated,
    /// No continuation of the text makes the value valid.
    Malformed,
}

/// Finds the end of the JSON value at the start of `text`, without decoding the value.
pub fn find_value_end(text: &[u8]) -> ValueEnd {
    /// The parser reports a truncated token at most this many bytes before the end of the text.
    const MAX_TOKEN_BYTES: usize = 16;
    let mut jiter = Jiter::new(text).with_allow_inf_nan();
    match jiter.next_skip() {
        Ok(()) => ValueEnd::Offset(jiter.current_index()),
        Err(error) if error.index + MAX_TOKEN_BYTES >= text.len() => ValueEnd::Truncated,
        Err(_) => ValueEnd::Malformed,
    }
}

#[cfg(test)]
mod tests {
    use jiter::JsonValue;

    use super::*;

    #[test]
    fn every_prefix_of_an_object_is_truncated() {
        let text = br#"{"a": [-Infinity, "\ud83d\ude00", false]} {"#;
        let end = text.len() - 2;
        assert_eq!(find_value_end(text), ValueEnd::Offset(end));
        for length in 0..end {
            assert_eq!(find_value_end(&text[..length]), ValueEnd::Truncated);
        }
        let malformed_text = br#"{"a" 1, "a long key after the error": 2}"#;
        assert_eq!(find_value_end(malformed_text), ValueEnd::Malformed);
    }

    #[test]
    fn validation_agrees_with_jiter_after_any_change_of_one_byte() {
        let original = br#"{"a": [0, -10.25, 123456789.5, 1e3], "long key \n":{"":null},"c":[] }"#;
        for index in 0..original.len() {
            let mut texts = vec![original[..index].to_vec()];
            for byte in *b"\0\t\x0c \",-.0:E[\\]e{}\x80" {
                texts.push([&original[..index], &[byte], &original[index..]].concat());
                texts.push([&original[..index], &[byte], &original[index + 1..]].concat());
            }
            for text in texts {
                let is_valid = JsonValue::parse(&text, true).is_ok();
                let description = text.escape_ascii();
                assert_eq!(validate_text(&text).is_ok(), is_valid, "{description}");
            }
        }
    }

    #[test]
    fn a_plain_string_ends_before_a_special_byte_at_any_index() {
        for index in 0..40 {
            for byte in 0..=u8::MAX {
                let mut text = [b"\"", &[b'a'; 40][..], b"\""].concat();
                text[1 + index] = byte;
                let expected = match byte {
                    b'"' => Some(index),
                    ..b' ' | b'\\' | 0x80.. => None,
                    _ => Some(40),
                };
                assert_eq!(
                    Parser::new(&text).parse_plain_string().map(<[u8]>::len),
                    expected
                );
            }
        }
    }

    #[test]
    fn short_numbers_of_every_length_have_the_nearest_value() {
        let digits = "987654321012345678";
        for length in 1..digits.len() {
            for point in 1..=length {
                let text = format!("-{}.{}", &digits[..point], &digits[point..length]);
                let text = text.trim_end_matches('.');
                let number = Parser::new(text.as_bytes()).parse_short_number();
                let expected = (text.len() <= BLOCK_BYTES).then(|| text.parse().unwrap());
                assert_eq!(number.map(ShortNumber::to_f64), expected, "{text}");
            }
        }
    }
}
