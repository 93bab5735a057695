//! The lossless form of an Arrow schema inside a serialized recipe.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::items::deserialize_from;
use crate::error::Diagnostic;
use crate::limits::{build_depth_error, check_limits};
use crate::types::{MAX_DEPTH, Shape, with_children};

/// The maximum nesting of entries. One level may need three: an encoding, a map and its entries.
const MAX_ENTRY_DEPTH: usize = 3 * MAX_DEPTH + 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct InlineSchema {
    /// All fields in pre-order. The list is flat because JSON and TOML parsers limit nesting to
    /// less than a schema may need.
    fields: Vec<FieldEntry>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FieldEntry {
    name: String,
    /// The type as Arrow displays it, with a placeholder for each child.
    #[serde(rename = "type")]
    data_type: String,
    nullable: bool,
    #[serde(rename = "children", default, skip_serializing_if = "is_default")]
    child_count: usize,
    #[serde(rename = "ordered", default, skip_serializing_if = "is_default")]
    is_ordered_dictionary: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Returns the inline form of `schema`, or an error if `schema` exceeds a limit.
pub(crate) fn serialize_schema(schema: &Schema) -> Result<Value, Diagnostic> {
    check_limits(schema.fields())?;
    let mut entries = Vec::new();
    let mut pending: Vec<_> = schema.fields().iter().rev().cloned().collect();
    while let Some(field) = pending.pop() {
        let children = get_inner_fields(field.data_type());
        let placeholders = build_placeholder_children(field.data_type(), children.len());
        entries.push(FieldEntry {
            name: field.name().clone(),
            data_type: with_inner_fields(field.data_type(), placeholders).to_string(),
            nullable: field.is_nullable(),
            child_count: children.len(),
            is_ordered_dictionary: field.dict_is_ordered().unwrap_or(false),
            metadata: field.metadata().clone().into(),
        });
        pending.extend(children.into_iter().rev());
    }
    Ok(json!(InlineSchema {
        fields: entries,
        metadata: schema.metadata().clone().into(),
    }))
}

/// Parses the inline schema `value`, which [`serialize_schema`] returned.
pub(crate) fn deserialize_schema(value: &Value) -> Result<SchemaRef, Diagnostic> {
    let inline_schema: InlineSchema = deserialize_from(value)?;
    let mut entries = inline_schema.fields.into_iter();
    let mut fields = Vec::new();
    while let Some(entry) = entries.next() {
        fields.push(build_field(entry, &mut entries, 0)?);
    }
    let schema = Schema::new_with_metadata(fields, inline_schema.metadata);
    Ok(Arc::new(schema))
}

/// Builds the field of `entry`, at nesting `depth`, and takes its descendants from `entries`.
fn build_field(
    entry: FieldEntry,
    entries: &mut impl Iterator<Item = FieldEntry>,
    depth: usize,
) -> Result<FieldRef, Diagnostic> {
    let build_error = |reason: &dyn Display| {
        let name = &entry.name;
        Diagnostic::syntax_error(format!("invalid inline schema: field '{name}': {reason}"))
    };
    let build_count_error = |expected: usize, found: usize| {
        build_error(&format_args!("expected {expected} children, found {found}"))
    };
    if depth > MAX_ENTRY_DEPTH {
        return Err(build_depth_error());
    }
    let outer_type: DataType = entry
        .data_type
        .parse()
        .map_err(|error| build_error(&error))?;
    let mut children = Vec::new();
    while children.len() < entry.child_count {
        let Some(child_entry) = entries.next() else {
            return Err(build_count_error(entry.child_count, children.len()));
        };
        children.push(build_field(child_entry, entries, depth + 1)?);
    }
    let expected_count = get_inner_fields(&outer_type).len();
    if !matches!(outer_type, DataType::Struct(_)) && expected_count != children.len() {
        return Err(build_count_error(expected_count, children.len()));
    }
    let data_type = with_inner_fields(&outer_type, children);
    let field = Field::new(entry.name, data_type, entry.nullable)
        .with_metadata(entry.metadata)
        .with_dict_is_ordered(entry.is_ordered_dictionary);
    Ok(Arc::new(field))
}

/// Returns placeholders for the `child_count` children of `data_type` that Arrow's parser accepts.
fn build_placeholder_children(data_type: &DataType, child_count: usize) -> Vec<FieldRef> {
    match data_type {
        DataType::Struct(_) => Vec::new(),
        DataType::Map(..) => {
            let key_and_value = vec![build_placeholder(DataType::Int32); 2];
            vec![build_placeholder(DataType::Struct(key_and_value.into()))]
        }
        DataType::RunEndEncoded(..) => vec![
            build_placeholder(DataType::Int32),
            build_placeholder(DataType::Null),
        ],
        _ => (0..child_count)
            .map(|_| build_placeholder(DataType::Null))
            .collect(),
    }
}

fn build_placeholder(data_type: DataType) -> FieldRef {
    Arc::new(Field::new("_", data_type, false))
}

/// Returns the fields directly inside `data_type`, including those that no path can match.
fn get_inner_fields(data_type: &DataType) -> Vec<FieldRef> {
    match data_type {
        DataType::Dictionary(_, values) => vec![build_placeholder(values.as_ref().clone())],
        DataType::RunEndEncoded(run_ends, values) => vec![run_ends.clone(), values.clone()],
        DataType::Union(members, _) => members.iter().map(|(_, member)| member.clone()).collect(),
        other => Shape::from_data_type(other).children().to_vec(),
    }
}

/// Returns `data_type` with `fields` inside it. This is the inverse of [`get_inner_fields`].
fn with_inner_fields(data_type: &DataType, fields: Vec<FieldRef>) -> DataType {
    match (data_type, &fields[..]) {
        (DataType::Dictionary(keys, _), [values]) => {
            DataType::Dictionary(keys.clone(), values.data_type().clone().into())
        }
        (DataType::RunEndEncoded(..), [run_ends, values]) => {
            DataType::RunEndEncoded(run_ends.clone(), values.clone())
        }
        (DataType::Union(members, mode), _) => {
            let type_ids = members.iter().map(|(type_id, _)| type_id);
            DataType::Union(type_ids.zip(fields).collect(), *mode)
        }
        _ => with_children(data_type, fields),
    }
}
