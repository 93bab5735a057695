//! Converts names to ASCII identifiers that fit the length limit of SQL databases.

use heck::ToSnakeCase;

/// The maximum length of an identifier in PostgreSQL, in bytes.
const MAX_NAME_LENGTH: usize = 63;

/// Returns `name` in lower snake case and ASCII, without a leading digit, and shortened.
pub(crate) fn to_sql_name(name: &str) -> String {
    let words = spell_signs(&deunicode::deunicode(name)).to_snake_case();
    let mut underscore_count = name.len() - name.trim_start_matches('_').len();
    if !words.starts_with(|character: char| character.is_ascii_alphabetic()) {
        underscore_count = underscore_count.max(1);
    }
    shorten_sql_name("_".repeat(underscore_count) + &words)
}

/// Returns the ASCII `name` if it has at most [`MAX_NAME_LENGTH`] bytes. Otherwise returns a prefix
/// of it, followed by the CRC-32 of the whole name.
pub(crate) fn shorten_sql_name(mut name: String) -> String {
    if name.len() > MAX_NAME_LENGTH {
        let checksum = format!("_{:08x}", crc32fast::hash(name.as_bytes()));
        name.truncate(MAX_NAME_LENGTH - checksum.len());
        name.truncate(name.trim_end_matches('_').len());
        name += &checksum;
    }
    name
}

/// Replaces the sign of each number in the ASCII `name` with a word, so that `+1` and `-1` remain
/// distinct. After a letter or a digit, as in `utf-8`, a sign is only a separator.
fn spell_signs(name: &str) -> String {
    let mut result = String::with_capacity(name.len());
    for (index, character) in name.char_indices() {
        let is_sign = !name[..index].ends_with(char::is_alphanumeric)
            && name[index..].chars().nth(1).is_some_and(char::is_numeric);
        match character {
            '+' if is_sign => result += "plus_",
            '-' if is_sign => result += "minus_",
            _ => result.push(character),
        }
    }
    result
}
