//! Estimates the size of rows, and splits batches by size.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, FieldRef};
use nestwright_json::ArrayView;
use nestwright_schema_ops::plan::Shape;

/// The bytes that each slot of each array counts as besides its value, even if it is null.
const SLOT_BYTES: usize = 4;

/// Returns the number of `fields` and of all their descendants.
pub(crate) fn count_fields(fields: &[FieldRef]) -> usize {
    fields
        .iter()
        .map(|field| 1 + count_fields(Shape::from_data_type(field.data_type()).children()))
        .sum()
}

/// Returns the approximate size of all rows of `batch`, with dictionaries and runs expanded.
pub(crate) fn estimate_batch_bytes(batch: &RecordBatch) -> usize {
    estimate_rows_bytes(batch, 0..batch.num_rows())
}

fn estimate_rows_bytes(batch: &RecordBatch, rows: Range<usize>) -> usize {
    batch
        .columns()
        .iter()
        .map(|column| estimate_array_bytes(column, rows.clone()))
        .fold(rows.len().saturating_mul(SLOT_BYTES), usize::saturating_add)
}

/// Returns the approximate size of the values of `array` at `indices`.
fn estimate_array_bytes(array: &dyn Array, indices: Range<usize>) -> usize {
    if indices.is_empty() {
        return 0;
    }
    let slot_count = indices.len();
    let value_bytes = match ArrayView::new(array) {
        ArrayView::Leaf => count_leaf_bytes(array, indices),
        ArrayView::Struct(array) => array
            .columns()
            .iter()
            .map(|column| estimate_array_bytes(column, indices.clone()))
            .fold(0, usize::saturating_add),
        ArrayView::List {
            elements,
            get_range,
        } => match array.data_type() {
            // The element ranges of a list view may overlap and have any order.
            DataType::ListView(_) | DataType::LargeListView(_) => {
                let lengths = indices.map(|index| get_range(index).len());
                estimate_mean_bytes(elements).saturating_mul(lengths.fold(0, usize::saturating_add))
            }
            _ => {
                let element_indices =
                    get_range(indices.start).start..get_range(indices.end - 1).end;
                estimate_array_bytes(elements, element_indices)
            }
        },
        ArrayView::Encoded { values, .. } => estimate_mean_bytes(values).saturating_mul(slot_count),
        ArrayView::Union(array) => {
            let children = array
                .fields()
                .iter()
                .map(|(type_id, _)| array.child(type_id));
            let max_mean_bytes = children.map(|child| estimate_mean_bytes(child)).max();
            max_mean_bytes.unwrap_or(0).saturating_mul(slot_count)
        }
    };
    value_bytes.saturating_add(slot_count.saturating_mul(SLOT_BYTES))
}

fn estimate_mean_bytes(array: &dyn Array) -> usize {
    estimate_array_bytes(array, 0..array.len()).div_ceil(array.len().max(1))
}

/// Returns the bytes of the values at `indices` of an `array` without children.
fn count_leaf_bytes(array: &dyn Array, indices: Range<usize>) -> usize {
    fn subtract_offsets<O: ArrowNativeType>(offsets: &[O], indices: Range<usize>) -> usize {
        offsets[indices.end].as_usize() - offsets[indices.start].as_usize()
    }
    // The low 32 bits of a view are the length of its value.
    let sum_lengths = |views: &[u128]| views.iter().map(|&view| view as u32 as usize).sum();
    match array.data_type() {
        DataType::Utf8 => subtract_offsets(array.as_string::<i32>().offsets(), indices),
        DataType::LargeUtf8 => subtract_offsets(array.as_string::<i64>().offsets(), indices),
        DataType::Binary => subtract_offsets(array.as_binary::<i32>().offsets(), indices),
        DataType::LargeBinary => subtract_offsets(array.as_binary::<i64>().offsets(), indices),
        DataType::Utf8View => sum_lengths(&array.as_string_view().views()[indices]),
        DataType::BinaryView => sum_lengths(&array.as_binary_view().views()[indices]),
        DataType::FixedSizeBinary(width) => indices.len() * width.unsigned_abs() as usize,
        data_type => indices.len() * data_type.primitive_width().unwrap_or(0),
    }
}

/// Consecutive rows of a batch.
pub(crate) struct RowRange {
    pub(crate) rows: Range<usize>,
    pub(crate) estimated_bytes: usize,
}

/// Splits the rows of `batch` into ranges of about `target_bytes`. A range has at most twice that
/// estimated size, unless it is a single row.
pub(crate) fn split_rows(
    batch: RecordBatch,
    target_bytes: usize,
) -> impl Iterator<Item = RowRange> {
    let row_count = batch.num_rows();
    let range_count = estimate_batch_bytes(&batch).div_ceil(target_bytes).max(1);
    let mean_range_length = row_count.div_ceil(range_count);
    let mut start = 0;
    std::iter::from_fn(move || {
        let mut length = mean_range_length.min(row_count - start);
        while length > 0 {
            let rows = start..start + length;
            let estimated_bytes = estimate_rows_bytes(&batch, rows.clone());
            if length == 1 || estimated_bytes <= 2 * target_bytes {
                start = rows.end;
                return Some(RowRange {
                    rows,
                    estimated_bytes,
                });
            }
            length /= 2;
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, ListArray, StringArray};
    use arrow_buffer::OffsetBuffer;
    use arrow_schema::Field;

    use super::*;

    #[test]
    fn ranges_are_bounded_when_row_sizes_are_skewed() {
        const TARGET_BYTES: usize = 1000;
        let mut lengths = vec![1; 500];
        lengths[200..230].fill(700);
        lengths[400] = 5000;
        let strings =
            StringArray::from_iter_values(lengths.iter().map(|&length| "x".repeat(length)));
        let item = Arc::new(Field::new_list_field(DataType::Utf8, true));
        let offsets = OffsetBuffer::from_lengths([1; 500]);
        let lists = ListArray::new(item, offsets, Arc::new(strings.clone()), None);
        let views = arrow_cast::cast(&strings, &DataType::Utf8View).unwrap();
        for array in [Arc::new(strings) as ArrayRef, Arc::new(lists), views] {
            let batch = RecordBatch::try_from_iter([("a", array.slice(100, 400))]).unwrap();
            let mut next_row = 0;
            for RowRange { rows, .. } in split_rows(batch, TARGET_BYTES) {
                assert_eq!(rows.start, next_row);
                let bytes: usize = lengths[100..][rows.clone()].iter().sum();
                assert!(bytes <= 2 * TARGET_BYTES || rows.len() == 1, "{rows:?}");
                next_row = rows.end;
            }
            assert_eq!(next_row, 400);
        }
    }
}
