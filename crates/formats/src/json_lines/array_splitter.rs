//! Converts a top-level array to a sequence of objects, and finds the boundaries between them.

use nestwright_json::{ValueEnd, find_value_end};

use super::object_end::find_object_end;

/// The position in the grammar of the top-level array.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ArrayState {
    #[default]
    BeforeArray,
    BeforeFirstElement,
    AfterElement,
    AfterComma,
    AfterArray,
}

/// Checks the punctuation of a top-level array and overwrites it with spaces. The remaining text
/// is parsed like JSON Lines, and has its original line numbers.
#[derive(Default)]
pub(super) struct ArraySplitter {
    state: ArrayState,
}

/// The first byte of a text violates the grammar of an array of objects.
pub(super) struct UnexpectedByte {
    /// A description of the valid tokens.
    pub(super) expected: &'static str,
}

impl ArraySplitter {
    /// Returns whether the closing bracket has been consumed.
    pub(super) fn is_complete(&self) -> bool {
        self.state == ArrayState::AfterArray
    }

    /// Consumes the complete elements at the start of `text`, and returns the offset at which the
    /// next call must continue. Returns `None` if `text` starts with an incomplete element.
    ///
    /// It stops before an unexpected byte and fails in the next call, so that errors are reported
    /// in input order. An element that is malformed, or incomplete although `is_last_text` is set,
    /// is consumed: parsing it will report the error.
    pub(super) fn split_text(
        &mut self,
        text: &mut [u8],
        is_last_text: bool,
    ) -> Result<Option<usize>, UnexpectedByte> {
        use ArrayState::{AfterArray, AfterComma, AfterElement, BeforeArray, BeforeFirstElement};
        let mut offset = 0;
        while let Some(&byte) = text.get(offset) {
            self.state = match (self.state, byte) {
                _ if byte.is_ascii_whitespace() => {
                    offset += 1;
                    continue;
                }
                (BeforeFirstElement | AfterComma, b'{') => {
                    offset += match find_object_end(&text[offset..]) {
                        Some(length) => length,
                        None if offset > 0 => break,
                        None if is_last_text || find_value_end(text) == ValueEnd::Malformed => {
                            text.len()
                        }
                        None => return Ok(None),
                    };
                    self.state = AfterElement;
                    continue;
                }
                (BeforeArray, b'[') => BeforeFirstElement,
                // The caller has checked that only byte order marks precede the bracket.
                (BeforeArray, _) => BeforeArray,
                (AfterElement, b',') => AfterComma,
                (BeforeFirstElement | AfterElement, b']') => AfterArray,
                _ if offset > 0 => break,
                (state, _) => {
                    let expected = match state {
                        AfterElement => "`,` or `]` after an element of the top-level array",
                        AfterArray => "the end of the input after the top-level array",
                        _ => "an object as an element of the top-level array",
                    };
                    return Err(UnexpectedByte { expected });
                }
            };
            text[offset] = b' ';
            offset += 1;
        }
        Ok(Some(offset))
    }
}
