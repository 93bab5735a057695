//! A `take` kernel that supports the arrays that Arrow's rejects, and is faster for short strings.
//!
//! Arrow's kernel panics on a required field that is null under a null grandparent, which the
//! `parquet` crate's reader produces. It also rejects null indices into run-end arrays and unions,
//! unless their children are declared nullable.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteArrayType;
use arrow_array::{
    Array, ArrayRef, BooleanArray, FixedSizeListArray, GenericByteArray, StructArray, UInt64Array,
};
use arrow_buffer::{ArrowNativeType, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, FieldRef, Fields};
use arrow_select::take::take;

use crate::nulls::add_nulls;

/// Returns the slots of `array` at `indices`, which must be in range even where they are null.
pub(crate) fn take_array(array: &dyn Array, indices: &UInt64Array) -> Result<ArrayRef, ArrowError> {
    match (array.data_type(), indices.nulls()) {
        (DataType::Struct(fields), _) => {
            let children = array
                .as_struct()
                .columns()
                .iter()
                .map(|child| take_array(child, indices))
                .collect::<Result<_, _>>()?;
            build_struct(fields, children, take_nulls(array, indices)?, indices.len())
        }
        (DataType::FixedSizeList(item_field, _), _) => {
            take_fixed_size_lists(array.as_fixed_size_list(), item_field, indices)
        }
        (DataType::Union(..) | DataType::RunEndEncoded(..), Some(index_nulls)) => {
            let valid_indices = UInt64Array::new(indices.values().clone(), None);
            add_nulls(&take(array, &valid_indices, None)?, index_nulls)
        }
        (DataType::Utf8, _) => take_bytes(array.as_string::<i32>(), indices),
        (DataType::LargeUtf8, _) => take_bytes(array.as_string::<i64>(), indices),
        _ => take(array, indices, None),
    }
}

fn take_fixed_size_lists(
    array: &FixedSizeListArray,
    item_field: &FieldRef,
    indices: &UInt64Array,
) -> Result<ArrayRef, ArrowError> {
    let size = array.value_length();
    let element_indices = indices
        .values()
        .iter()
        .flat_map(|index| index * size as u64..(index + 1) * size as u64)
        .collect();
    let element_nulls = indices.nulls().map(|nulls| nulls.expand(size as usize));
    let element_indices = UInt64Array::new(element_indices, element_nulls);
    let values = take_array(array.values(), &element_indices)?;
    let nulls = take_nulls(array, indices)?;
    // SAFETY: for each index there are `size` values of the type of `item_field`, and one bit in
    // `nulls`.
    Ok(Arc::new(unsafe {
        FixedSizeListArray::new_unchecked(item_field.clone(), size, values, nulls, indices.len())
    }))
}

fn take_bytes<T: ByteArrayType>(
    array: &GenericByteArray<T>,
    indices: &UInt64Array,
) -> Result<ArrayRef, ArrowError> {
    // Copying an entire block avoids a call to `memcpy` for a short value. The next value
    // overwrites the excess.
    const BLOCK_BYTES: usize = 32;
    let input_offsets = array.value_offsets();
    let input_bytes = array.value_data();

    let mut offsets = vec![T::Offset::default(); indices.len() + 1];
    let mut total_bytes = 0;
    for (position, (end, &index)) in offsets[1..].iter_mut().zip(indices.values()).enumerate() {
        let len = (input_offsets[index as usize + 1] - input_offsets[index as usize]).as_usize();
        let is_valid = indices.nulls().is_none_or(|nulls| nulls.is_valid(position));
        total_bytes += len * usize::from(is_valid);
        *end = T::Offset::usize_as(total_bytes);
    }
    T::Offset::from_usize(total_bytes).ok_or(ArrowError::OffsetOverflowError(total_bytes))?;

    let mut bytes = vec![0; total_bytes + BLOCK_BYTES];
    for (&[start, end], &index) in offsets.array_windows().zip(indices.values()) {
        let len = (end - start).as_usize();
        let source = &input_bytes[input_offsets[index as usize].as_usize()..];
        let destination = &mut bytes[start.as_usize()..];
        match (
            source.first_chunk::<BLOCK_BYTES>(),
            destination.first_chunk_mut(),
        ) {
            (Some(block), Some(destination_block)) if len <= BLOCK_BYTES => {
                *destination_block = *block;
            }
            _ => destination[..len].copy_from_slice(&source[..len]),
        }
    }
    bytes.truncate(total_bytes);
    let nulls = take_nulls(array, indices)?;
    // SAFETY: the offsets increase from 0 to `total_bytes` without overflow, and the bytes between
    // two offsets are empty or an entire value of `array`.
    Ok(Arc::new(unsafe {
        let offsets = OffsetBuffer::new_unchecked(offsets.into());
        GenericByteArray::<T>::new_unchecked(offsets, bytes.into(), nulls)
    }))
}

/// Returns the nulls of the result of [`take_array`] for `array` and `indices`.
pub(crate) fn take_nulls(
    array: &dyn Array,
    indices: &UInt64Array,
) -> Result<Option<NullBuffer>, ArrowError> {
    let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else {
        return Ok(indices.nulls().cloned());
    };
    let validity = take(&BooleanArray::from(nulls.inner().clone()), indices, None)?;
    let taken_nulls = NullBuffer::from(validity.as_boolean().values().clone());
    Ok(NullBuffer::union(Some(&taken_nulls), indices.nulls()))
}

/// Builds a struct array of length `len`. Unlike [`StructArray::try_new`], it validates only the
/// types and the lengths of `children`, and not the nulls of the required ones.
pub(crate) fn build_struct(
    fields: &Fields,
    children: Vec<ArrayRef>,
    nulls: Option<NullBuffer>,
    len: usize,
) -> Result<ArrayRef, ArrowError> {
    let expected_types = fields.iter().map(|field| field.data_type());
    let actual_types = children.iter().map(|child| child.data_type());
    if !expected_types.clone().eq(actual_types.clone()) {
        return Err(ArrowError::InvalidArgumentError(format!(
            "the children of a struct have the types {:?}, expected {:?}",
            actual_types.collect::<Vec<_>>(),
            expected_types.collect::<Vec<_>>()
        )));
    }
    let child_lens = children.iter().map(|child| child.len());
    let mut lens = child_lens.chain(nulls.as_ref().map(NullBuffer::len));
    if let Some(actual_len) = lens.find(|&actual_len| actual_len != len) {
        return Err(ArrowError::InvalidArgumentError(format!(
            "a child or the nulls of a struct have length {actual_len}, expected {len}"
        )));
    }
    // SAFETY: the types and the lengths were checked above.
    Ok(Arc::new(unsafe {
        StructArray::new_unchecked_with_length(fields.clone(), children, nulls, len)
    }))
}
