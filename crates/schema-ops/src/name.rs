//! Backtick quoting of field names, which paths and DDL share.

use std::borrow::Cow;

/// Returns `name` as a path segment or DDL identifier.
///
/// A name that consists of letters, digits and `_` is returned unchanged. Any other is enclosed in
/// backticks, with each backtick inside it doubled.
pub fn quote_name(name: &str) -> Cow<'_, str> {
    let is_identifier_character = |character: char| character.is_alphanumeric() || character == '_';
    if !name.is_empty() && name.chars().all(is_identifier_character) {
        Cow::Borrowed(name)
    } else {
        Cow::Owned(format!("`{}`", name.replace('`', "``")))
    }
}

/// Parses the quoted name at the start of `text`, and returns it with the remaining text.
///
/// Returns `None` if the opening or the closing backtick is missing.
pub(crate) fn parse_quoted_prefix(text: &str) -> Option<(String, &str)> {
    let mut remaining = text.strip_prefix('`')?;
    let mut name = String::new();
    loop {
        let (part, suffix) = remaining.split_once('`')?;
        name.push_str(part);
        match suffix.strip_prefix('`') {
            Some(after_escape) => remaining = after_escape,
            None => return Some((name, suffix)),
        }
        name.push('`');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_round_trips() {
        assert_eq!(quote_name("city"), "city");
        assert_eq!(quote_name("a.b`c"), "`a.b``c`");
        assert_eq!(
            parse_quoted_prefix("`a.b``c`.d"),
            Some(("a.b`c".into(), ".d"))
        );
        assert_eq!(parse_quoted_prefix("`a``"), None);
    }
}
