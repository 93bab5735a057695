//! Removes unreferenced values from string, binary and list view arrays.
//!
//! IPC stores the complete buffers of a view array. They may contain the values of other batches,
//! and of rows that a step removed.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, UInt64Array, make_array};
use arrow_schema::{ArrowError, DataType};
use arrow_select::take::take;
use nestwright_exec::retype::{cast_strictly, schema_contains_type, type_contains};

use crate::error::Error;

fn is_view(data_type: &DataType) -> bool {
    matches!(
        data_type,
        DataType::Utf8View
            | DataType::BinaryView
            | DataType::ListView(_)
            | DataType::LargeListView(_)
    )
}

/// Returns `batch` with view arrays, at any depth, whose buffers contain only its own rows.
///
/// # Errors
///
/// If an array cannot be rebuilt.
pub fn compact_views(batch: RecordBatch) -> Result<RecordBatch, Error> {
    if !schema_contains_type(batch.schema_ref(), &is_view) {
        return Ok(batch);
    }
    let columns = batch
        .columns()
        .iter()
        .map(compact_array)
        .collect::<Result<_, _>>()?;
    Ok(RecordBatch::try_new(batch.schema(), columns)?)
}

fn compact_array(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let data = match array.data_type() {
        DataType::Utf8View => return Ok(Arc::new(array.as_string_view().gc())),
        DataType::BinaryView => return Ok(Arc::new(array.as_binary_view().gc())),
        DataType::ListView(item) | DataType::LargeListView(item) => {
            let lists = cast_strictly(array, &DataType::LargeList(item.clone()))?;
            return cast_strictly(&compact_array(&lists)?, array.data_type());
        }
        data_type if !type_contains(data_type, &is_view) => return Ok(array.clone()),
        DataType::Struct(_) => array.to_data(),
        // The child of a sliced list also has the elements of other rows, which `take` omits.
        _ => {
            let indices = UInt64Array::from_iter_values(0..array.len() as u64);
            take(array, &indices, None)?.to_data()
        }
    };
    let mut children = Vec::with_capacity(data.child_data().len());
    for child in data.child_data() {
        children.push(compact_array(&make_array(child.clone()))?.to_data());
    }
    Ok(make_array(
        data.into_builder().child_data(children).build()?,
    ))
}
