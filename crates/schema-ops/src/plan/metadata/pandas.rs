//! The pandas metadata, which records the index columns and the dtype of each column.

use std::collections::{HashMap, HashSet};

use arrow_schema::DataType;
use serde_json::{Value, json};

use super::lineage::{FieldLineage, StageLineage};
use super::numpy::get_numpy_name;
use crate::plan::schema_index::FieldIndex;
use crate::types::Shape;

/// The key of the pandas metadata.
pub(super) const PANDAS_KEY: &str = "pandas";

/// Rewrites `json` for the output of the stage with `lineage`. Returns `None` if it is malformed.
pub(super) fn rewrite_metadata(json: &mut Value, lineage: &StageLineage) -> Option<()> {
    let input_columns = lineage.index_input_columns();
    let mut input_entries = HashMap::new();
    for entry in json["columns"].as_array()? {
        if let Some(Value::String(name)) = entry.get("field_name").or(entry.get("name"))
            && let Some(&index) = input_columns.get(name.as_str())
        {
            input_entries.insert(index, entry);
        }
    }

    let output_columns = lineage.index_output_columns();
    let input_levels = json["index_columns"].as_array()?;
    let mut output_levels: Vec<Value> = Vec::new();
    for level in input_levels {
        if let Some(name) = level.as_str() {
            if let Some(index) = input_columns.get(name)
                && input_entries.contains_key(index)
                && let Some(column) = output_columns.get(index)
            {
                output_levels.push(column.field.name().as_str().into());
            }
        } else if lineage.preserves_rows {
            // The level is a range index, which counts the rows.
            output_levels.push(level.clone());
        }
    }
    let input_level_names: HashSet<_> = input_levels.iter().filter_map(Value::as_str).collect();
    let output_level_names: HashSet<_> = output_levels.iter().filter_map(Value::as_str).collect();

    // pandas parses column labels that are numbers or tuples from the names, which fails for a name
    // that a step created.
    let has_parsable_label = |column: &FieldLineage| {
        let name = column.field.name().as_str();
        output_level_names.contains(name)
            || (input_columns.contains_key(name) && !input_level_names.contains(name))
    };
    let keeps_labels = has_text_labels(json) || lineage.row.children.iter().all(has_parsable_label);

    let mut output_entries = Vec::new();
    for column in &lineage.row.children {
        if let Some(origin) = column.origin
            && let Some(input_entry) = input_entries.get(&origin)
        {
            let mut entry = Value::clone(input_entry);
            update_dtype(&mut entry, column);
            let name = column.field.name().as_str();
            let is_renamed = name != lineage.inputs.field(origin).name();
            if is_renamed || !(keeps_labels || output_level_names.contains(name)) {
                entry["name"] = name.into();
                entry["field_name"] = name.into();
            }
            output_entries.push(entry);
        }
    }

    json["columns"] = output_entries.into();
    json["index_columns"] = output_levels.into();
    if !keeps_labels {
        json["column_indexes"] = json!([]);
    }
    if let Some(attributes) = json.get_mut("attributes") {
        remove_dropped_names(attributes, lineage);
    }
    Some(())
}

/// Removes from `attributes`, at any depth, each key and each string that is the name of a field
/// that the stage with `lineage` drops.
pub(super) fn remove_dropped_names(attributes: &mut Value, lineage: &StageLineage) {
    remove_names(attributes, &find_dropped_names(lineage));
}

fn remove_names(json: &mut Value, names: &HashSet<&str>) {
    let is_name = |value: &Value| value.as_str().is_some_and(|text| names.contains(text));
    match json {
        Value::Object(members) => {
            members.retain(|key, value| !names.contains(key.as_str()) && !is_name(value));
            for value in members.values_mut() {
                remove_names(value, names);
            }
        }
        Value::Array(items) => {
            items.retain(|item| !is_name(item));
            for item in items {
                remove_names(item, names);
            }
        }
        _ => {}
    }
}

/// Returns the names of the dropped columns and struct fields that no output field has.
fn find_dropped_names<'a>(lineage: &StageLineage<'a>) -> HashSet<&'a str> {
    let inputs = lineage.inputs;
    let mut kept_indices = HashSet::new();
    let mut output_names = HashSet::new();
    let mut pending: Vec<_> = lineage.row.children.iter().collect();
    while let Some(output) = pending.pop() {
        if let Some(origin) = output.origin {
            kept_indices.extend(inputs.iter_between(FieldIndex::ROW, origin));
        }
        output_names.insert(output.field.name().as_str());
        pending.extend(&output.children);
    }

    let mut dropped_names = HashSet::new();
    let mut parents = vec![FieldIndex::ROW];
    while let Some(parent) = parents.pop() {
        let is_struct = matches!(inputs.shape(parent), Shape::Struct(_));
        for index in inputs.children(parent) {
            let name = inputs.field(index).name().as_str();
            if is_struct && !kept_indices.contains(&index) && !output_names.contains(name) {
                dropped_names.insert(name);
            }
            parents.push(index);
        }
    }
    dropped_names
}

/// Returns whether the column labels of the data frame that `json` describes are strings.
fn has_text_labels(json: &Value) -> bool {
    match json["column_indexes"].as_array().map(Vec::as_slice) {
        None | Some([]) => true,
        Some([level]) => level["pandas_type"] == "unicode" || level["pandas_type"] == "string",
        Some(_) => false,
    }
}

/// Updates the dtype in `entry` to match the type of `column`.
fn update_dtype(entry: &mut Value, column: &FieldLineage) {
    let data_type = column.field.data_type();
    let numpy_name = get_numpy_name(data_type);
    let declared_type = entry["pandas_type"].as_str().unwrap_or_default();
    let declares_number = ["bool", "int", "uint", "float"]
        .iter()
        .any(|prefix| declared_type.starts_with(prefix));
    if column.is_unchanged && (!declares_number || numpy_name.as_deref() == Some(declared_type)) {
        return;
    }
    // The names of nullable dtypes are capitalized like Arrow's type names, or end in `[pyarrow]`.
    let dtype = entry["numpy_type"].as_str().unwrap_or_default();
    let was_nullable =
        dtype.starts_with(char::is_uppercase) || dtype == "boolean" || dtype.ends_with("[pyarrow]");
    let pandas_type = numpy_name.as_deref().unwrap_or("object");
    entry["numpy_type"] = match data_type {
        DataType::Boolean if was_nullable => "boolean".into(),
        DataType::Float16 => pandas_type.into(),
        _ if was_nullable && numpy_name.is_some() => data_type.to_string().into(),
        _ => pandas_type.into(),
    };
    entry["pandas_type"] = pandas_type.into();
    entry["metadata"] = Value::Null;
}
