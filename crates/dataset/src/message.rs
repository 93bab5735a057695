//! Formats truncated lists for error messages and warnings.

use std::fmt::Display;

const MAX_LISTED_NAMES: usize = 3;
const MAX_LISTED_ERRORS: usize = 10;

/// Joins the first `names` with commas, and counts the others: `a, b, c and 2 more`.
pub(crate) fn format_name_list(names: &[impl Display]) -> String {
    let listed_names = names.iter().take(MAX_LISTED_NAMES).map(ToString::to_string);
    let mut text = listed_names.collect::<Vec<_>>().join(", ");
    if names.len() > MAX_LISTED_NAMES {
        text += &format!(" and {} more", names.len() - MAX_LISTED_NAMES);
    }
    text
}

/// Puts each of the first `messages` on a new, indented line, and counts the others.
pub(crate) fn format_error_list(messages: impl ExactSizeIterator<Item: Display>) -> String {
    let message_count = messages.len();
    let mut text = String::new();
    for message in messages.take(MAX_LISTED_ERRORS) {
        text += &format!("\n{message}").replace('\n', "\n  ");
    }
    if message_count > MAX_LISTED_ERRORS {
        text += &format!("\n  and {} more", message_count - MAX_LISTED_ERRORS);
    }
    text
}
