//! Splits DDL into tokens.

use std::str::Chars;

use super::error::ParseError;
use crate::name::parse_quoted_prefix;

/// Returns `text` without the byte order mark that some editors write.
pub(super) fn strip_byte_order_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// A position in DDL text. Every method that reads first skips white space and SQL comments.
///
/// Copy it to look ahead, or to report an error at an earlier position.
#[derive(Clone, Copy)]
pub(super) struct Tokenizer<'a> {
    text: &'a str,
    remaining: &'a str,
}

/// Text in balanced parentheses.
pub(super) struct Parenthesized<'a> {
    /// The text, including the outer parentheses.
    pub(super) text: &'a str,
    /// The greatest number of parentheses that are open at once.
    pub(super) max_depth: usize,
}

impl<'a> Tokenizer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            text,
            remaining: text,
        }
    }

    /// Skips white space and comments, and returns the remaining text.
    pub(super) fn skip_trivia(&mut self) -> &'a str {
        loop {
            self.remaining = self.remaining.trim_start();
            if self.remaining.starts_with("--") {
                self.remaining = self
                    .remaining
                    .trim_start_matches(|character| character != '\n' && character != '\r');
            } else if let Some(comment) = self.remaining.strip_prefix("/*")
                && let Some((_, after_comment)) = comment.split_once("*/")
            {
                self.remaining = after_comment;
            } else {
                return self.remaining;
            }
        }
    }

    /// Returns the first character of the next token, without consuming it.
    pub(super) fn peek_char(&mut self) -> Option<char> {
        self.skip_trivia().chars().next()
    }

    /// Consumes and returns the next run of letters, digits and `_`, which may be empty.
    pub(super) fn read_word(&mut self) -> &'a str {
        let remaining = self.skip_trivia();
        let length = remaining
            .find(|character: char| !character.is_alphanumeric() && character != '_')
            .unwrap_or(remaining.len());
        self.consume_bytes(length)
    }

    fn consume_bytes(&mut self, length: usize) -> &'a str {
        let (consumed, remaining) = self.remaining.split_at(length);
        self.remaining = remaining;
        consumed
    }

    /// Consumes `symbol` if it is next, and returns whether it was.
    pub(super) fn consume_symbol(&mut self, symbol: char) -> bool {
        let is_next = self.peek_char() == Some(symbol);
        if is_next {
            self.consume_bytes(symbol.len_utf8());
        }
        is_next
    }

    /// Consumes `symbol`, or fails if it is not next.
    pub(super) fn expect_symbol(&mut self, symbol: char) -> Result<(), ParseError> {
        if self.consume_symbol(symbol) {
            Ok(())
        } else {
            Err(self.build_unexpected_token_error(&format!("`{symbol}`")))
        }
    }

    /// Fails unless the text has no more tokens. `expected` describes what is valid here.
    pub(super) fn expect_end(&mut self, expected: &str) -> Result<(), ParseError> {
        match self.peek_char() {
            None => Ok(()),
            Some(_) => Err(self.build_unexpected_token_error(expected)),
        }
    }

    /// Consumes the space-separated `keywords`, in any letter case, if all of them are next, and
    /// returns whether they were.
    pub(super) fn consume_keywords(&mut self, keywords: &str) -> bool {
        let mut lookahead = *self;
        for keyword in keywords.split(' ') {
            if !lookahead.read_word().eq_ignore_ascii_case(keyword) {
                return false;
            }
        }
        *self = lookahead;
        true
    }

    /// Reads an unsigned integer.
    pub(super) fn read_number(&mut self) -> Result<u32, ParseError> {
        let start = *self;
        self.read_word()
            .parse()
            .map_err(|_| start.build_unexpected_token_error("a number"))
    }

    /// Reads a name, which is a word or is quoted with backticks.
    pub(super) fn read_name(&mut self) -> Result<String, ParseError> {
        if self.peek_char() == Some('`') {
            let (name, remaining) = parse_quoted_prefix(self.remaining)
                .ok_or_else(|| self.build_error("unterminated backtick-quoted name"))?;
            self.remaining = remaining;
            return Ok(name);
        }
        match self.read_word() {
            "" => Err(self.build_unexpected_token_error("a field name")),
            word => Ok(word.to_owned()),
        }
    }

    /// Reads a string literal in single or double quotes, with Spark's escape sequences.
    pub(super) fn read_string(&mut self) -> Result<String, ParseError> {
        let mut characters = self.skip_trivia().chars();
        let Some(quote @ ('\'' | '"')) = characters.next() else {
            return Err(self.build_unexpected_token_error("a string literal"));
        };
        let mut value = String::new();
        while let Some(character) = characters.next() {
            match character {
                '\\' => value.extend(read_escape_sequence(&mut characters)),
                '\r' if characters.as_str().starts_with('\n') => {}
                _ if character != quote => value.push(character),
                // A doubled quote is one literal quote.
                _ if characters.as_str().starts_with(quote) => value.extend(characters.next()),
                _ => {
                    self.remaining = characters.as_str();
                    return Ok(value);
                }
            }
        }
        Err(self.build_error("unterminated string literal"))
    }

    /// Reads balanced parentheses and their contents. The result is empty if `(` is not next.
    pub(super) fn read_parenthesized(&mut self) -> Result<Parenthesized<'a>, ParseError> {
        if self.peek_char() != Some('(') {
            return Ok(Parenthesized {
                text: "",
                max_depth: 0,
            });
        }
        let mut lookahead = *self;
        let mut depth = 0;
        let mut max_depth = 0;
        while let Some(character) = lookahead.remaining.chars().next() {
            match character {
                '\'' | '"' => {
                    lookahead.read_string()?;
                    continue;
                }
                '(' => depth += 1,
                ')' => depth -= 1,
                _ => {}
            }
            lookahead.consume_bytes(character.len_utf8());
            max_depth = max_depth.max(depth);
            if depth == 0 {
                let text = self.consume_bytes(self.remaining.len() - lookahead.remaining.len());
                return Ok(Parenthesized { text, max_depth });
            }
        }
        Err(self.build_error("unclosed parenthesis"))
    }

    /// Returns an error that names what was `expected` and the next token.
    pub(super) fn build_unexpected_token_error(self, expected: &str) -> ParseError {
        let mut lookahead = self;
        let actual = match (lookahead.peek_char(), lookahead.read_word()) {
            (None, _) => "the end of the text".to_owned(),
            (Some(symbol), "") => format!("`{}`", symbol.escape_debug()),
            (_, word) => format!("`{word}`"),
        };
        self.build_error(format!("expected {expected}, found {actual}"))
    }

    /// Returns an error with `message` at the position of the next token.
    pub(super) fn build_error(mut self, message: impl Into<String>) -> ParseError {
        let consumed = &self.text[..self.text.len() - self.skip_trivia().len()];
        let line = consumed.matches('\n').count() + 1;
        let current_line = consumed.rsplit('\n').next().unwrap_or_default();
        ParseError {
            message: message.into(),
            position: Some((line, current_line.chars().count() + 1)),
        }
    }
}

/// Consumes the `characters` after a backslash, and returns the character that they represent.
fn read_escape_sequence(characters: &mut Chars<'_>) -> Option<char> {
    Some(match characters.next()? {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'u' if let Some(digits) = characters.as_str().get(..4)
            && let Ok(code_point) = u32::from_str_radix(digits, 16)
            && let Some(character) = char::from_u32(code_point) =>
        {
            characters.nth(3);
            character
        }
        other => other,
    })
}
