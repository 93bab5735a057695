//! The model of the steps that change types.

use std::mem;

use arrow_array::TimestampMillisecondArray;
use arrow_array::types::Date32Type;
use arrow_cast::display::array_value_to_string;
use arrow_cast::parse::Parser;
use arrow_schema::{DataType, TimeUnit};

use super::VALUE_ERROR;
use crate::cell::{Cell, CellKind};

impl Cell {
    /// Takes the descendants' names and the leaf types of `target`, by position.
    pub(crate) fn cast_to(&mut self, target: &Self, lossy: bool) {
        self.convert_leaf(target, lossy);
        for (index, child) in self.children.iter_mut().enumerate() {
            let target_child = target.get_child_prototype(index);
            child.name = target_child.name.clone();
            child.cast_to(target_child, lossy);
        }
    }

    /// Takes the structure and the types of `target`.
    ///
    /// Struct fields are paired by field id if `match_by_id` is set, and otherwise by name. Fields
    /// that `target` lacks are appended if `keep_extra` is set, and otherwise dropped.
    pub(crate) fn conform_to(&mut self, target: &Self, match_by_id: bool, keep_extra: bool) {
        self.convert_leaf(target, false);
        self.name = target.name.clone();
        self.nullable = target.nullable;
        self.field_id = target.field_id.or(self.field_id);
        if self.kind != CellKind::Struct {
            for (index, child) in self.children.iter_mut().enumerate() {
                child.conform_to(target.get_child_prototype(index), match_by_id, keep_extra);
            }
            return;
        }
        let mut unmatched_fields = mem::take(&mut self.children);
        for target_field in &target.children {
            let is_match = |field: &Self| {
                if match_by_id {
                    field.field_id == target_field.field_id
                } else {
                    field.name == target_field.name
                }
            };
            if let Some(index) = unmatched_fields.iter().position(is_match) {
                let mut field = unmatched_fields.remove(index);
                field.conform_to(target_field, match_by_id, keep_extra);
                self.children.push(field);
            } else {
                self.children.push(target_field.clone());
            }
        }
        if keep_extra {
            self.children.extend(unmatched_fields);
        }
    }

    /// Converts this integer leaf, which counts seconds, to a timestamp in milliseconds.
    pub(crate) fn cast_epoch_seconds(&mut self) {
        self.replace_leaf(DataType::Timestamp(TimeUnit::Millisecond, None), |text| {
            let time =
                TimestampMillisecondArray::from(vec![text.parse::<i64>().ok()?.checked_mul(1000)?]);
            array_value_to_string(&time, 0).ok()
        });
    }

    /// Converts this date leaf to its number of seconds since the epoch.
    pub(crate) fn cast_date_to_epoch_seconds(&mut self) {
        self.replace_leaf(DataType::Int64, |text| {
            Some((i64::from(Date32Type::parse(text)?) * 86_400).to_string())
        });
    }

    /// Parses this string leaf as a UUID, whose bytes are shown in hexadecimal.
    pub(crate) fn cast_to_uuid(&mut self) {
        self.replace_leaf(DataType::FixedSizeBinary(16), |text| {
            let lengths: Vec<_> = text.split('-').map(str::len).collect();
            (lengths == [8, 4, 4, 4, 12]).then(|| text.replace('-', "").to_lowercase())
        });
    }

    /// Converts this UUID leaf to its canonical text.
    pub(crate) fn cast_from_uuid(&mut self) {
        self.replace_leaf(DataType::Utf8, |text| {
            Some(
                [0..8, 8..12, 12..16, 16..20, 20..32]
                    .map(|range| &text[range])
                    .join("-"),
            )
        });
    }

    /// Gives this leaf `data_type`, and converts its value with `convert`, where `None` is an error.
    fn replace_leaf(&mut self, data_type: DataType, convert: impl Fn(&str) -> Option<String>) {
        if let Some(text) = &mut self.value {
            *text = convert(text).unwrap_or(VALUE_ERROR.into());
        }
        self.kind = CellKind::Leaf(data_type);
    }

    /// Returns the child that describes the type of the child at `index` in a cell of this type.
    fn get_child_prototype(&self, index: usize) -> &Self {
        &self.children[if self.is_list_or_map() { 0 } else { index }]
    }

    /// Converts the value if `target` is a leaf of another type.
    fn convert_leaf(&mut self, target: &Self, lossy: bool) {
        if let CellKind::Leaf(target_type) = &target.kind
            && target.kind != self.kind
        {
            self.replace_leaf(target_type.clone(), |text| {
                convert_text(text, target_type, lossy)
            });
        }
    }
}

/// Returns the text of the value `text` after a cast to `target_type`, or `None` if the cast fails.
///
/// An `f64` represents every number in the random arrays exactly.
fn convert_text(text: &str, target_type: &DataType, lossy: bool) -> Option<String> {
    if target_type.is_string() {
        return Some(text.into());
    }
    let number: f64 = text.parse().ok()?;
    let mut fraction_digits = 0;
    let (result, limit) = match *target_type {
        DataType::Float64 => return Some(format!("{number:?}")),
        DataType::Decimal128(precision, scale) => {
            fraction_digits = scale as usize;
            let factor = 10_f64.powi(scale.into());
            let limit = 10_f64.powi(precision.into()) / factor;
            ((number * factor).round() / factor, limit)
        }
        _ => {
            let bit_width = 8 * target_type.primitive_width()? as i32;
            (number.trunc(), 2_f64.powi(bit_width - 1))
        }
    };
    let is_in_range = result.abs() < limit || (result == -limit && target_type.is_integer());
    if !is_in_range || (!lossy && result != number) {
        return None;
    }
    // Adding zero converts a negative zero to a positive one.
    Some(format!("{:.fraction_digits$}", result + 0.0))
}
