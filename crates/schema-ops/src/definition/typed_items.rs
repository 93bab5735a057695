//! Parses and formats the items of steps that take `PATH=TYPE`.

use arrow_schema::{Field, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::inline_schema::{deserialize_schema, serialize_schema};
use super::items::{deserialize_from, parse_items, split_assignment};
use crate::error::{Diagnostic, Error};
use crate::path::{Path, Segment, split_once_unquoted};
use crate::target_type::Type;

/// A path with a type and an optional default value.
#[derive(Debug)]
pub(crate) struct TypedItem {
    pub(crate) path: String,
    pub(crate) data_type: Type,
    /// The value as unquoted text, such as `5` or `2024-01-31`.
    pub(crate) default: Option<String>,
}

/// The table form of a [`TypedItem`], in which nothing needs quoting.
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a string, or a table with path and type"
)]
struct TypedItemTable {
    path: String,
    #[serde(rename = "type")]
    data_type: Value,
    default: Option<Value>,
}

/// Parses a table with the keys `path`, `type` and optionally `default`. The type is DDL or an
/// inline schema with one field.
pub(crate) fn deserialize_typed_item(value: &Value) -> Result<TypedItem, Diagnostic> {
    let table: TypedItemTable = deserialize_from(value)?;
    let path = table.path;
    let data_type = match table.data_type {
        Value::String(ddl) => Type::Ddl(ddl),
        inline_schema => match &deserialize_schema(&inline_schema)?.fields()[..] {
            [field] => Field::clone(field).into(),
            fields => {
                return Err(Diagnostic::syntax_error(format!(
                    "expected 1 field in the inline type of {path}, found {}",
                    fields.len()
                )));
            }
        },
    };
    let default = match table.default {
        None => None,
        Some(Value::String(text)) => Some(text),
        Some(value) if value.is_boolean() || value.is_i64() => Some(value.to_string()),
        // The document parser has already converted a float or a date, and may have lost digits.
        Some(value) => {
            return Err(Diagnostic::syntax_error(format!(
                "the default of {path} must be in quotes, found {value}"
            )));
        }
    };
    Ok(TypedItem {
        path,
        data_type,
        default,
    })
}

/// Parses an item of a recipe document that has no default: `PATH=TYPE`, or a table with `path` and
/// `type`.
pub(crate) fn deserialize_typed_path(item: &Value) -> Result<(String, Type), Diagnostic> {
    if let Value::String(text) = item {
        return parse_typed_path(text);
    }
    let item = deserialize_typed_item(item)?;
    if item.default.is_some() {
        let message = format!("the type of {} cannot have a default", item.path);
        return Err(Diagnostic::syntax_error(message));
    }
    Ok((item.path, item.data_type))
}

fn parse_typed_path(item: &str) -> Result<(String, Type), Diagnostic> {
    let (path, ddl) = split_assignment(item, "PATH=TYPE")?;
    Ok((path.trim().into(), ddl.trim().into()))
}

/// Splits `PATH=TYPE,...` into its paths and types, which are not validated.
///
/// # Errors
///
/// If an item has no `=`.
pub fn parse_typed_paths(text: &str) -> Result<Vec<(String, Type)>, Error> {
    parse_items(split_typed_items(text), parse_typed_path)
}

/// Returns the unquoted names that `path` consists of, and a field of `data_type` with the last of
/// them. A `*` inside a name is part of that name.
///
/// # Errors
///
/// If `path` or `data_type` is malformed, or if a segment of `path` is `*` or `**`.
pub fn resolve_typed_path(path: &str, data_type: &Type) -> Result<(Vec<String>, Field), Error> {
    let segments = Path::parse(path)?.without_patterns().segments;
    let names: Option<Vec<_>> = segments.iter().map(Segment::as_name).collect();
    let Some(names @ [.., last_name]) = names.as_deref() else {
        let message = format!("invalid path '{path}': a wildcard is not supported here");
        return Err(Diagnostic::syntax_error(message).with_path(path).into());
    };
    let field = data_type.to_field(path)?.with_name(*last_name);
    Ok((names.iter().map(|&name| name.into()).collect(), field))
}

/// Returns the table that [`deserialize_typed_item`] parses.
pub(crate) fn serialize_typed_item(
    path: &str,
    data_type: &Type,
    default: Option<&str>,
) -> Result<Value, Diagnostic> {
    let serialize_field = |field: Field| serialize_schema(&Schema::new(vec![field]));
    let type_value = match data_type {
        Type::Ddl(ddl) => json!(ddl),
        Type::Arrow(data_type) => serialize_field(Field::new("", data_type.clone(), true))?,
        Type::Field(field) => serialize_field(Field::clone(field))?,
    };
    let mut table = json!({ "path": path, "type": type_value });
    if let Some(default) = default {
        table["default"] = default.into();
    }
    Ok(table)
}

/// Splits a list of `PATH=TYPE` items at the commas between them. A type may contain commas too.
pub(crate) fn split_typed_items(mut text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    while let Some((path, remaining)) = split_once_unquoted(text, '=') {
        let mut characters = iter_top_level_characters(remaining);
        let Some((comma_offset, _)) = characters.find(|&(_, character)| character == ',') else {
            break;
        };
        items.push(&text[..path.len() + 1 + comma_offset]);
        text = &remaining[comma_offset + 1..];
    }
    items.push(text);
    items
}

/// Like [`split_typed_items`], for items that are `PATH` or `PATH=TYPE`.
pub(crate) fn split_optionally_typed_items(text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    for mut item in split_typed_items(text) {
        // The paths without a type precede the item's own path, which ends at the first `=`.
        while let Some((path, remaining)) = split_once_unquoted(item, ',')
            && split_once_unquoted(path, '=').is_none()
        {
            items.push(path);
            item = remaining;
        }
        items.push(item);
    }
    items
}

/// Returns the byte offset and the value of each character of `text` outside brackets and quotes.
pub(crate) fn iter_top_level_characters(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut bracket_depth = 0_usize;
    let mut open_quote = None;
    text.char_indices().filter(move |&(_, character)| {
        match (open_quote, character) {
            (Some(quote), _) if quote == character => open_quote = None,
            (Some(_), _) => {}
            (None, '\'' | '"' | '`') => open_quote = Some(character),
            (None, '<' | '(') => bracket_depth += 1,
            (None, '>' | ')') => bracket_depth = bracket_depth.saturating_sub(1),
            (None, _) => return bracket_depth == 0,
        }
        false
    })
}
