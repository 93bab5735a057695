//! Adds nulls to an array of any layout, or removes them, without copying its values.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, ByteViewType, RunEndIndexType};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, GenericByteArray, GenericByteViewArray,
    PrimitiveArray, RunArray, StructArray, UInt64Array, UnionArray, downcast_primitive_array,
    downcast_run_array, make_array, new_null_array,
};
use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType};
use arrow_select::take::take;
use nestwright_schema_ops::plan::Shape;
use nestwright_schema_ops::value::source_text;

use crate::bitmap::{contains_nulls, union_nulls};
use crate::list::ListParts;

/// The number of possible type ids of a union, which are non-negative `i8` values.
const UNION_TYPE_ID_COUNT: usize = 128;

/// Returns the logical nulls of `array`, or `None` if it has none. Unlike
/// [`Array::logical_nulls`], this borrows a validity bitmap instead of cloning it.
pub(crate) fn get_logical_nulls(array: &dyn Array) -> Option<Cow<'_, NullBuffer>> {
    let nulls = match array.data_type() {
        DataType::Null
        | DataType::Dictionary(..)
        | DataType::Union(..)
        | DataType::RunEndEncoded(..) => array.logical_nulls().map(Cow::Owned),
        _ => array.nulls().map(Cow::Borrowed),
    };
    nulls.filter(|nulls| nulls.null_count() > 0)
}

/// Returns `array` with additional nulls wherever `mask` is null. It is the same `Arc` if `array`
/// already has all of those nulls.
pub(crate) fn add_nulls(array: &ArrayRef, mask: &NullBuffer) -> Result<ArrayRef, ArrowError> {
    match array.nulls() {
        Some(nulls) if contains_nulls(nulls, mask) => Ok(array.clone()),
        Some(nulls) => with_nulls(array, union_nulls(nulls, mask)),
        None => with_nulls(array, mask.clone()),
    }
}

/// Returns the parsed values of a [source-text](source_text) `array`, and any other one unchanged.
pub(crate) fn remove_source_text(array: ArrayRef) -> Result<ArrayRef, ArrowError> {
    if source_text::get_value_type(array.data_type()).is_none() {
        return Ok(array);
    }
    let values = array.as_struct().column(source_text::VALUE_INDEX);
    match array.nulls() {
        Some(nulls) => add_nulls(values, nulls),
        None => Ok(values.clone()),
    }
}

/// Returns `array` with `nulls`, which must include the nulls of its own validity bitmap.
pub(crate) fn with_nulls(array: &ArrayRef, nulls: NullBuffer) -> Result<ArrayRef, ArrowError> {
    if nulls.len() != array.len() {
        return Err(ArrowError::InvalidArgumentError(format!(
            "a child array has length {}, but its parent has length {}",
            array.len(),
            nulls.len()
        )));
    }
    let input = array.as_ref();
    Ok(downcast_primitive_array! {
        input => primitive_with_nulls(input, nulls),
        DataType::Boolean => {
            Arc::new(BooleanArray::new(input.as_boolean().values().clone(), Some(nulls)))
        }
        DataType::Utf8 => bytes_with_nulls(input.as_string::<i32>(), nulls),
        DataType::LargeUtf8 => bytes_with_nulls(input.as_string::<i64>(), nulls),
        DataType::Binary => bytes_with_nulls(input.as_binary::<i32>(), nulls),
        DataType::LargeBinary => bytes_with_nulls(input.as_binary::<i64>(), nulls),
        DataType::Utf8View => byte_views_with_nulls(input.as_string_view(), nulls),
        DataType::BinaryView => byte_views_with_nulls(input.as_binary_view(), nulls),
        DataType::Null => array.clone(),
        DataType::Union(..) | DataType::RunEndEncoded(..)
            if get_logical_nulls(input).is_some_and(|logical| contains_nulls(&logical, &nulls)) =>
        {
            array.clone()
        }
        DataType::Union(..) => add_union_nulls(input.as_union(), &nulls)?,
        DataType::RunEndEncoded(..) => {
            downcast_run_array!(input => add_run_nulls(input, &nulls)?, _ => array.clone())
        }
        _ => other_with_nulls(input, nulls),
    })
}

fn primitive_with_nulls<T: ArrowPrimitiveType>(
    array: &PrimitiveArray<T>,
    nulls: NullBuffer,
) -> ArrayRef {
    let output = PrimitiveArray::<T>::new(array.values().clone(), Some(nulls));
    // Only these types have parameters that `T` does not determine.
    let data_type = array.data_type();
    if matches!(data_type, DataType::Timestamp(_, Some(_))) || data_type.is_decimal() {
        Arc::new(output.with_data_type(data_type.clone()))
    } else {
        Arc::new(output)
    }
}

fn bytes_with_nulls<T: ByteArrayType>(array: &GenericByteArray<T>, nulls: NullBuffer) -> ArrayRef {
    let offsets = array.offsets().clone();
    let values = array.values().clone();
    // SAFETY: the offsets and values are those of a valid array, and `with_nulls` checked the
    // length of `nulls`.
    Arc::new(unsafe { GenericByteArray::<T>::new_unchecked(offsets, values, Some(nulls)) })
}

fn byte_views_with_nulls<T: ByteViewType>(
    array: &GenericByteViewArray<T>,
    nulls: NullBuffer,
) -> ArrayRef {
    let views = array.views().clone();
    let buffers = array.data_buffers().clone();
    // SAFETY: the views and buffers are those of a valid array, and `with_nulls` checked the length
    // of `nulls`.
    Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views, buffers, Some(nulls)) })
}

/// Replaces the validity bitmap of a list, map, struct, dictionary or fixed-size binary `array`.
fn other_with_nulls(array: &dyn Array, nulls: NullBuffer) -> ArrayRef {
    if let Some(lists) = ListParts::from_array(array) {
        return lists.into_array(nulls);
    }
    if let Some(struct_array) = array.as_struct_opt() {
        let (fields, columns, _) = struct_array.clone().into_parts();
        // SAFETY: the fields and columns are those of a valid array, and `nulls` has its length and
        // includes its nulls.
        return Arc::new(unsafe {
            StructArray::new_unchecked_with_length(fields, columns, Some(nulls), array.len())
        });
    }
    let builder = array.to_data().into_builder().nulls(Some(nulls));
    // SAFETY: the data is that of a valid array, and `nulls` has its length and includes its nulls.
    make_array(unsafe { builder.build_unchecked() })
}

/// Adds the nulls of `mask` to a run-end `array`, which has no validity bitmap. Runs are split
/// where `mask` changes, and the nulls are added to their values.
fn add_run_nulls<R: RunEndIndexType>(
    array: &RunArray<R>,
    mask: &NullBuffer,
) -> Result<ArrayRef, ArrowError> {
    let input_run_ends = array.run_ends();
    let mut run_ends = Vec::new();
    let mut value_indices = Vec::new();
    let mut validity = Vec::new();
    let mut run_index = array.get_start_physical_index();
    for row in 0..array.len() {
        let is_run_end =
            input_run_ends.values()[run_index].as_usize() == input_run_ends.offset() + row + 1;
        if is_run_end || row + 1 == array.len() || mask.is_valid(row) != mask.is_valid(row + 1) {
            run_ends.push(R::Native::usize_as(row + 1));
            value_indices.push(run_index as u64);
            validity.push(mask.is_valid(row));
        }
        run_index += usize::from(is_run_end);
    }
    let values = take(array.values(), &UInt64Array::from(value_indices), None)?;
    let values = add_nulls(&values, &validity.into())?;
    let run_ends = PrimitiveArray::<R>::new(run_ends.into(), None);
    ArrayData::builder(array.data_type().clone())
        .len(array.len())
        .child_data(vec![run_ends.into_data(), values.into_data()])
        .build()
        .map(make_array)
}

/// Adds the nulls of `mask` to a union `array`, which has no validity bitmap. A row is null if the
/// child value that it selects is.
fn add_union_nulls(array: &UnionArray, mask: &NullBuffer) -> Result<ArrayRef, ArrowError> {
    let (fields, type_ids, offsets, mut children) = array.clone().into_parts();
    let Some(offsets) = offsets else {
        for child in &mut children {
            *child = add_nulls(child, mask)?;
        }
        let sparse_union = UnionArray::try_new(fields, type_ids, None, children)?;
        return Ok(Arc::new(sparse_union));
    };
    // Rows of a dense union may share a value, so each gets a copy before some become null.
    let mut rows_by_type_id = vec![Vec::new(); UNION_TYPE_ID_COUNT];
    let mut new_offsets = Vec::with_capacity(array.len());
    for (row, &type_id) in type_ids.iter().enumerate() {
        let rows = &mut rows_by_type_id[type_id as usize];
        new_offsets.push(rows.len() as i32);
        rows.push(row);
    }
    for ((type_id, _), child) in fields.iter().zip(&mut children) {
        let rows = &rows_by_type_id[type_id as usize];
        let indices = UInt64Array::from_iter_values(rows.iter().map(|&row| offsets[row] as u64));
        let child_mask = rows.iter().map(|&row| mask.is_valid(row)).collect();
        *child = add_nulls(&take(child, &indices, None)?, &child_mask)?;
    }
    let dense_union = UnionArray::try_new(fields, type_ids, Some(new_offsets.into()), children)?;
    Ok(Arc::new(dense_union))
}

/// Returns `array` with arbitrary values in place of its nulls. Arrow requires this of a required
/// field, even in slots that are not visible.
pub(crate) fn remove_nulls(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    remove_data_nulls(array.to_data()).map(make_array)
}

/// Removes the nulls of `data`, and of each child whose nulls would then be invalid or be logical
/// nulls of `data`.
fn remove_data_nulls(data: ArrayData) -> Result<ArrayData, ArrowError> {
    let mut children = data.child_data().to_vec();
    let mut buffers = data.buffers().to_vec();
    if let DataType::Dictionary(key_type, value_type) = data.data_type() {
        // The key of a null slot may be out of range.
        if let (Some(nulls), Some(key_width)) = (data.nulls(), key_type.primitive_width()) {
            let mut keys = MutableBuffer::new(buffers[0].len());
            keys.extend_from_slice(buffers[0].as_slice());
            for row in (!nulls.inner()).set_indices() {
                keys[(data.offset() + row) * key_width..][..key_width].fill(0);
            }
            buffers[0] = Buffer::from(keys);
        }
        if children[0].is_empty() {
            children[0] = new_null_array(value_type, 1).into_data();
        }
    }
    for (position, child) in children.iter_mut().enumerate() {
        let must_be_valid = match data.data_type() {
            DataType::Struct(fields) => !fields[position].is_nullable(),
            DataType::FixedSizeList(item, _) => !item.is_nullable(),
            DataType::Union(..) | DataType::RunEndEncoded(..) | DataType::Dictionary(..) => true,
            _ => false,
        };
        if must_be_valid {
            *child = remove_data_nulls(child.clone())?;
        }
    }
    data.into_builder()
        .nulls(None)
        .buffers(buffers)
        .child_data(children)
        .build()
}

/// Returns an array of `data_type` with `len` nulls, or an error where [`new_null_array`] panics.
pub(crate) fn try_new_null_array(data_type: &DataType, len: usize) -> Result<ArrayRef, ArrowError> {
    if !can_store_nulls(data_type, len) {
        return Err(ArrowError::InvalidArgumentError(format!(
            "an array of type {data_type} cannot store {len} nulls"
        )));
    }
    Ok(new_null_array(data_type, len))
}

fn can_store_nulls(data_type: &DataType, len: usize) -> bool {
    match data_type {
        DataType::RunEndEncoded(run_ends, values) => {
            let max_len = match run_ends.data_type() {
                DataType::Int16 => i16::MAX as u64,
                DataType::Int32 => i32::MAX as u64,
                DataType::Int64 => i64::MAX as u64,
                _ => return false,
            };
            len as u64 <= max_len && can_store_nulls(values.data_type(), 1)
        }
        DataType::Union(fields, _) => {
            !fields.is_empty()
                && fields
                    .iter()
                    .all(|(_, field)| can_store_nulls(field.data_type(), len))
        }
        DataType::Dictionary(key_type, value_type) => {
            key_type.is_dictionary_key_type() && can_store_nulls(value_type, 0)
        }
        DataType::FixedSizeBinary(size) => *size >= 0,
        DataType::FixedSizeList(item, size) => usize::try_from(*size)
            .is_ok_and(|size| can_store_nulls(item.data_type(), len.saturating_mul(size))),
        other => match Shape::from_data_type(other) {
            Shape::Leaf => true,
            Shape::List(item) => can_store_nulls(item.data_type(), 0),
            Shape::Struct(fields) => fields
                .iter()
                .all(|field| can_store_nulls(field.data_type(), len)),
        },
    }
}
