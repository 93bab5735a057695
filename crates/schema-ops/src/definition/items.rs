//! Parses and formats the items of steps that take a list of paths or of `PATH=NAME` pairs.
//!
//! In a flag, commas separate the items. In a recipe document they may also be an array.

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Diagnostic, Error};
use crate::name::quote_name;
use crate::path::{Path, parse_name, split_once_unquoted, split_unquoted};

/// Parses each of `items` with `parse_item`. The error contains the diagnostic of every item that
/// fails.
pub(crate) fn parse_items<I, T>(
    items: impl IntoIterator<Item = I>,
    parse_item: impl Fn(I) -> Result<T, Diagnostic>,
) -> Result<Vec<T>, Error> {
    let mut parsed_items = Vec::new();
    let mut diagnostics = Vec::new();
    for item in items {
        match parse_item(item) {
            Ok(parsed_item) => parsed_items.push(parsed_item),
            Err(diagnostic) => diagnostics.push(diagnostic),
        }
    }
    Error::check_empty(diagnostics)?;
    Ok(parsed_items)
}

/// Parses each comma-separated item of `text` with `parse_item`.
pub(crate) fn parse_list<T>(
    text: &str,
    parse_item: impl Fn(&str) -> Result<T, Diagnostic>,
) -> Result<Vec<T>, Error> {
    parse_items(split_unquoted(text, ','), parse_item)
}

/// Parses each element of `value`, which must be an array of strings, with `parse_item`.
pub(crate) fn deserialize_list<T>(
    value: &Value,
    parse_item: impl Fn(&str) -> Result<T, Diagnostic>,
) -> Result<Vec<T>, Error> {
    parse_items(deserialize_from::<Vec<&str>>(value)?, parse_item)
}

/// Deserializes `value`, and converts a failure to a syntax error.
pub(crate) fn deserialize_from<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T, Diagnostic> {
    T::deserialize(value).map_err(|error| Diagnostic::syntax_error(error.to_string()))
}

/// Returns the error for a `value` in a recipe document that is not of the `expected` type.
pub(crate) fn build_value_error(expected: &str, value: &Value) -> Error {
    Diagnostic::syntax_error(format!("expected {expected}, found {value}")).into()
}

/// Splits `item` at its first `=` outside backticks. `expected_form` is quoted in the error.
pub(crate) fn split_assignment<'a>(
    item: &'a str,
    expected_form: &str,
) -> Result<(&'a str, &'a str), Diagnostic> {
    split_once_unquoted(item, '=').ok_or_else(|| build_item_error(item, expected_form))
}

fn build_item_error(item: &str, expected_form: &str) -> Diagnostic {
    Diagnostic::syntax_error(format!("expected {expected_form}, found '{}'", item.trim()))
        .with_hint("commas separate items; use backticks for a name that contains a comma or =")
}

/// Returns the item `PATH` without surrounding whitespace. Validation checks the path's syntax.
pub(crate) fn parse_path_item(item: &str) -> Result<String, Diagnostic> {
    Ok(item.trim().into())
}

/// Parses the item `PATH=NAME` into the path and the unquoted name.
pub(crate) fn parse_named_path(item: &str) -> Result<(String, String), Diagnostic> {
    const FORM: &str = "PATH=NAME";
    let (path, name) = split_assignment(item, FORM)?;
    if name.trim().is_empty() || split_once_unquoted(name, '=').is_some() {
        return Err(build_item_error(item, FORM));
    }
    Ok((path.trim().into(), parse_name(name)?))
}

/// Parses `PATH=NAME` items from a string, an array, or a table from paths to names.
pub(crate) fn deserialize_named_paths(value: &Value) -> Result<Vec<(String, String)>, Error> {
    let table = match value {
        Value::Object(table) => table,
        Value::String(text) => return parse_list(text, parse_named_path),
        _ => return deserialize_list(value, parse_named_path),
    };
    let mut pairs = Vec::new();
    for (path, value) in table {
        // TOML parses the key `a.b` as a table inside a table.
        if value.is_object() {
            for (inner_path, name) in deserialize_named_paths(value)? {
                pairs.push((format!("{path}.{inner_path}"), name));
            }
        } else {
            pairs.push((path.clone(), deserialize_from(value)?));
        }
    }
    Ok(pairs)
}

/// Returns the item `PATH` or `PATH=NAME`, quoted so that it parses to the same path and name.
pub(crate) fn format_item(path: &str, name: Option<&str>) -> Result<String, Diagnostic> {
    let path = Path::parse(path)?;
    Ok(match name {
        Some(name) => format!("{}={}", path.without_patterns(), quote_name(name)),
        None => path.to_string(),
    })
}

/// Returns an array with a `PATH=NAME` item for each of `pairs`.
pub(crate) fn serialize_named_paths(pairs: &[(String, String)]) -> Result<Value, Diagnostic> {
    pairs
        .iter()
        .map(|(path, name)| format_item(path, Some(name)))
        .collect()
}

/// Returns the path of each of `pairs`.
pub(crate) fn iter_paths<T>(pairs: &[(String, T)]) -> impl Iterator<Item = &String> {
    pairs.iter().map(|(path, _)| path)
}

/// Returns the name of each of `pairs`.
pub(crate) fn iter_names(pairs: &[(String, String)]) -> impl Iterator<Item = &String> {
    pairs.iter().map(|(_, name)| name)
}

/// Converts the argument of a builder method to owned strings.
pub(crate) fn collect_strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

/// Converts the argument of a builder method to owned pairs of a path and a value.
pub(crate) fn collect_pairs<T>(
    pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<T>)>,
) -> Vec<(String, T)> {
    pairs
        .into_iter()
        .map(|(path, value)| (path.into(), value.into()))
        .collect()
}

/// Returns `path` with its patterns in backticks, for an item that gives a field a new name. A
/// malformed `path` is returned unchanged.
pub(crate) fn quote_patterns(path: &str) -> String {
    match Path::parse(path) {
        Ok(parsed) if parsed.has_wildcard() => parsed.without_patterns().to_string(),
        _ => path.to_owned(),
    }
}

/// Returns the path of each of `pairs` of a path and a new name, with its patterns in backticks.
pub(crate) fn iter_quoted_paths(pairs: &[(String, String)]) -> impl Iterator<Item = String> {
    iter_paths(pairs).map(|path| quote_patterns(path))
}
