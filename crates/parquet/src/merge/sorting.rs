//! Determines the sort claim of an output row group from those of its inputs.

use std::cmp::Ordering;

use super::format::OutputFormat;
use super::queue::InputSlice;
use crate::column::statistics::Bounds;
use crate::thrift::fields::sorting_column;
use crate::thrift::{FieldValue, ListBuilder, ThriftReader, WireType, patch_struct};

/// An output leaf by which rows are sorted.
#[derive(PartialEq)]
struct SortKey {
    leaf_index: usize,
    /// An encoded struct of the other fields of its `SortingColumn`.
    passthrough_fields: Vec<u8>,
}

/// The keys by which the slices of a row group so far are known to be sorted.
#[derive(Default)]
pub(super) struct SortClaim {
    /// `None` before the first slice.
    keys: Option<Vec<SortKey>>,
    /// The bounds of the first key in the last slice, if it is known to have no null or NaN.
    last_bounds: Option<Bounds>,
}

impl SortClaim {
    /// Appends the rows of `slice`, and keeps the keys for which statistics prove the order.
    pub(super) fn append_slice(&mut self, slice: &InputSlice, format: &OutputFormat) {
        if self.keys.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        let slice_keys = find_keys(slice);
        let bounds = slice_keys
            .first()
            .and_then(|key| find_bounds(slice, key.leaf_index, format));
        let previous_bounds = std::mem::replace(&mut self.last_bounds, bounds);
        let Some(keys) = &mut self.keys else {
            self.keys = Some(slice_keys);
            return;
        };
        let common_count = keys
            .iter()
            .zip(&slice_keys)
            .take_while(|(a, b)| a == b)
            .count();
        let sort_order = format.leaves[keys[0].leaf_index].column.sort_order;
        let ordering = match (sort_order, previous_bounds, &self.last_bounds) {
            (Some(order), Some(previous), Some(next)) if common_count > 0 => {
                let (lower, upper) = if keys[0].is_descending() {
                    (next, &previous)
                } else {
                    (&previous, next)
                };
                Some(order.compare_values(&lower.max, &upper.min))
            }
            _ => None,
        };
        keys.truncate(match ordering {
            Some(Ordering::Less) => common_count,
            // The later keys may be out of order among the rows that tie.
            Some(Ordering::Equal) => 1,
            _ => 0,
        });
    }

    /// Returns the list of `SortingColumn`s.
    pub(super) fn to_sorting_columns(&self) -> ListBuilder {
        let mut columns = ListBuilder::new(WireType::STRUCT);
        for key in self.keys.iter().flatten() {
            let changes = [(
                sorting_column::COLUMN_IDX,
                FieldValue::I32(key.leaf_index as i32),
            )];
            patch_struct(columns.start_element(), &key.passthrough_fields, &changes)
                .expect("the footer has been validated");
        }
        columns
    }
}

impl SortKey {
    fn is_descending(&self) -> bool {
        let mut is_descending = false;
        let mut reader = ThriftReader::new(&self.passthrough_fields);
        _ = reader.read_struct(WireType::STRUCT, |reader, field_id, wire_type| {
            if field_id == sorting_column::DESCENDING {
                is_descending = reader.read_bool(wire_type)?;
            }
            Ok(())
        });
        is_descending
    }
}

/// Returns the longest prefix of the sorting columns of `slice` that reaches the output unchanged.
fn find_keys(slice: &InputSlice) -> Vec<SortKey> {
    let input = &slice.input;
    let columns = &input
        .get_row_group_metadata(slice.row_group_index)
        .sorting_columns;
    let keys = columns.iter().map_while(|column| {
        let mut leaves = input.leaves.iter();
        Some(SortKey {
            leaf_index: leaves
                .position(|leaf| !leaf.is_converted && leaf.column_index == column.column_index)?,
            passthrough_fields: column.passthrough_fields.clone(),
        })
    });
    keys.collect()
}

/// Returns the bounds of the output leaf `leaf_index` in the row group of `slice`, if valid
/// statistics show that it has no null and no NaN.
fn find_bounds(slice: &InputSlice, leaf_index: usize, format: &OutputFormat) -> Option<Bounds> {
    let chunk = slice.input.get_chunk(slice.row_group_index, leaf_index);
    let column = &format.leaves[leaf_index].column;
    let statistics = chunk.metadata.parse_statistics();
    let is_comparable = chunk.leaf.has_valid_statistics && statistics.null_count == Some(0);
    is_comparable.then(|| column.read_bounds(&statistics))?
}
