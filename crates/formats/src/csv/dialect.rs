//! The rules for quoting a cell, and for escaping a string that a spreadsheet would evaluate.

/// The settings that determine the text of a cell.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    /// The byte between the cells of a row.
    pub(super) delimiter: u8,
    /// Whether a string that starts like a formula gets a leading apostrophe.
    pub(super) escapes_formulas: bool,
}

/// The classes of bytes that occur in a text.
#[derive(Clone, Copy)]
pub(super) struct SpecialBytes {
    /// The text has a delimiter, a double quote or a line break.
    pub(super) requires_quotes: bool,
    /// The text has, at any position, a byte that can start a formula, and the dialect escapes
    /// formulas.
    pub(super) has_formula_prefix: bool,
}

impl Dialect {
    /// Classifies the bytes of `text`. The loop has no branch, so the compiler vectorizes it.
    #[inline]
    pub(super) fn scan_text(self, text: &[u8]) -> SpecialBytes {
        let mut requires_quotes = 0;
        let mut has_formula_prefix = 0;
        for &byte in text {
            requires_quotes |= u8::from(byte == self.delimiter)
                | u8::from(byte == b'"')
                | u8::from(byte == b'\n')
                | u8::from(byte == b'\r');
            has_formula_prefix |= u8::from(is_formula_prefix(byte));
        }
        SpecialBytes {
            requires_quotes: requires_quotes != 0,
            has_formula_prefix: self.escapes_formulas && has_formula_prefix != 0,
        }
    }

    /// Returns whether the string `value` gets a leading apostrophe.
    #[inline]
    pub(super) fn requires_escape(self, value: &[u8]) -> bool {
        self.escapes_formulas
            && value.first().is_some_and(|&byte| is_formula_prefix(byte))
            && !is_negative_json_number(value)
    }

    /// Appends the non-null `value` to `output` as a cell, with a leading apostrophe if
    /// `is_escaped`. An empty value is quoted, which distinguishes it from null.
    #[inline]
    pub(super) fn append_cell(self, value: &[u8], is_escaped: bool, output: &mut Vec<u8>) {
        let is_quoted = value.is_empty() || self.scan_text(value).requires_quotes;
        if is_quoted {
            output.push(b'"');
        }
        if is_escaped {
            output.push(b'\'');
        }
        if !is_quoted {
            output.extend_from_slice(value);
            return;
        }
        // Each part after the first starts with the quote that ends the part before it.
        let mut start = 0;
        for quote_index in memchr::memchr_iter(b'"', value) {
            output.extend_from_slice(&value[start..=quote_index]);
            start = quote_index;
        }
        output.extend_from_slice(&value[start..]);
        output.push(b'"');
    }
}

#[inline]
fn is_formula_prefix(byte: u8) -> bool {
    (byte == b'=')
        | (byte == b'+')
        | (byte == b'-')
        | (byte == b'@')
        | (byte == b'\t')
        | (byte == b'\r')
}

/// Returns whether `text` is a minus sign and a number in JSON's grammar. No other number starts
/// with a formula prefix.
fn is_negative_json_number(text: &[u8]) -> bool {
    /// Returns the text after one or more leading digits.
    fn strip_digits(text: &[u8]) -> Option<&[u8]> {
        let digit_count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (digit_count > 0).then(|| &text[digit_count..])
    }
    let after_integer = match text {
        [b'-', b'0', rest @ ..] => Some(rest),
        [b'-', rest @ ..] => strip_digits(rest),
        _ => None,
    };
    let after_fraction = match after_integer {
        Some([b'.', rest @ ..]) => strip_digits(rest),
        rest => rest,
    };
    let after_exponent = match after_fraction {
        Some([b'e' | b'E', b'+' | b'-', rest @ ..] | [b'e' | b'E', rest @ ..]) => {
            strip_digits(rest)
        }
        rest => rest,
    };
    after_exponent.is_some_and(<[u8]>::is_empty)
}
