//! The model of the steps that replace a field with a value of another structure.

use arrow_schema::DataType;
use serde_json::Value;

use super::VALUE_ERROR;
use crate::cell::{Cell, CellKind, get_value_type};

/// Why a JSON value cannot be read as a type.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Mismatches {
    has_extra_key: bool,
    has_wrong_kind: bool,
}

/// The options of `parse-json` and `parse-variant`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ParseOptions {
    pub(crate) drop_extra: bool,
    pub(crate) null_invalid: bool,
}

impl Cell {
    /// Returns whether [`Self::format_json`] supports every leaf of this cell.
    pub(crate) fn can_format_json(&self) -> bool {
        let CellKind::Leaf(data_type) = &self.kind else {
            return self.children.iter().all(Self::can_format_json);
        };
        let value_type = get_value_type(data_type);
        value_type.is_string()
            || value_type.is_integer()
            || matches!(
                value_type,
                DataType::Boolean | DataType::Float64 | DataType::Date32
            )
    }

    /// Replaces this field with its JSON text.
    pub(crate) fn convert_to_json(&mut self) {
        self.value = self.value.is_some().then(|| self.format_json());
        self.kind = CellKind::Leaf(DataType::Utf8);
        self.children.clear();
    }

    fn format_json(&self) -> String {
        let quote = |text: &str| Value::from(text).to_string();
        let join = |format_child: &dyn Fn(&Self) -> String| {
            let texts: Vec<_> = self.get_value_children().iter().map(format_child).collect();
            texts.join(",")
        };
        let format_member =
            |key: &str, value: &Self| format!("{}:{}", quote(key), value.format_json());
        let Some(text) = &self.value else {
            return "null".into();
        };
        match &self.kind {
            CellKind::Leaf(data_type) => match get_value_type(data_type) {
                value_type if value_type.is_string() || value_type.is_temporal() => quote(text),
                _ => text.clone(),
            },
            CellKind::List(_) => format!("[{}]", join(&Self::format_json)),
            CellKind::Map => format!("{{{}}}", join(&Self::format_json)),
            CellKind::MapEntry => format_member(&self.children[0].to_string(), &self.children[1]),
            CellKind::Struct => format!("{{{}}}", join(&|child| format_member(&child.name, child))),
        }
    }

    /// Replaces this field, which contains JSON text, with its value as the null cell `target`.
    pub(crate) fn parse_json(&mut self, target: &Self, options: ParseOptions) {
        let mut result = Self {
            name: self.name.clone(),
            field_id: self.field_id,
            ..target.clone()
        };
        let mut mismatches = Mismatches::default();
        match self.value.as_deref().map(serde_json::from_str) {
            Some(Ok(json)) => result.read_json(&json, &mut mismatches),
            Some(Err(_)) => mismatches.has_wrong_kind = true,
            None => {}
        }
        if (mismatches.has_extra_key && !options.drop_extra)
            || (mismatches.has_wrong_kind && !options.null_invalid)
        {
            result.value = Some(VALUE_ERROR.into());
        } else if mismatches.has_wrong_kind {
            result.value = None;
        }
        *self = result;
    }

    /// Sets this cell, which must be null, to `json`.
    fn read_json(&mut self, json: &Value, mismatches: &mut Mismatches) {
        self.value = Some(String::new());
        match (&self.kind, json) {
            (_, Value::Null) => self.value = None,
            (CellKind::Struct, Value::Object(members)) => {
                for (key, member) in members {
                    match self.children.iter_mut().find(|child| child.name == *key) {
                        Some(child) => child.read_json(member, mismatches),
                        None => mismatches.has_extra_key = true,
                    }
                }
            }
            (CellKind::List(_), Value::Array(items)) => {
                for item in items {
                    let mut element = self.children[0].clone();
                    element.read_json(item, mismatches);
                    self.children.push(element);
                }
            }
            (CellKind::Leaf(DataType::Utf8), Value::String(text)) => {
                self.value = Some(text.clone())
            }
            (CellKind::Leaf(DataType::Boolean), Value::Bool(_)) => {
                self.value = Some(json.to_string())
            }
            (CellKind::Leaf(DataType::Float64), Value::Number(number)) => {
                self.value = number.as_f64().map(|float| format!("{float:?}"));
            }
            (CellKind::Leaf(DataType::Int64), Value::Number(_) | Value::String(_))
                if let Some(float) = json.as_f64().or_else(|| json.as_str()?.parse().ok())
                    && float.fract() == 0.0
                    && float.abs() < 1e15 =>
            {
                self.value = Some((float as i64).to_string());
            }
            _ => mismatches.has_wrong_kind = true,
        }
    }

    /// Returns the key of each entry of this map or list, from the entry's child `key_index`.
    pub(crate) fn list_keys(&self, key_index: usize) -> Vec<Option<&str>> {
        let entries = self.get_value_children().iter();
        entries
            .map(|entry| entry.children[key_index].value.as_deref())
            .collect()
    }

    /// Replaces this map or list with a struct that has a field for each of `keys`. The key and the
    /// value of an entry are its children `key_index` and `value_index`.
    pub(crate) fn pivot_entries(
        &mut self,
        (key_index, value_index): (usize, usize),
        keys: &[String],
        drop_extra: bool,
    ) {
        let entry_keys = self.list_keys(key_index);
        let mut is_valid = entry_keys.iter().all(|entry_key| {
            entry_key.is_some_and(|entry_key| drop_extra || keys.iter().any(|key| key == entry_key))
        });
        let mut fields = Vec::new();
        for key in keys {
            let mut positions =
                (0..entry_keys.len()).filter(|&index| entry_keys[index] == Some(key));
            // Child 0 is the prototype entry, whose value is null.
            let entry = &self.children[positions.next().map_or(0, |index| index + 1)];
            is_valid &= positions.next().is_none();
            let mut field = entry.children[value_index].clone().with_name(key);
            field.nullable = true;
            field.clear_field_ids();
            fields.push(field);
        }
        if !is_valid {
            self.value = Some(VALUE_ERROR.into());
        }
        self.kind = CellKind::Struct;
        self.children = fields;
    }
}
