//! Converts a fully shredded Variant array by reusing its `typed_value` arrays.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, FieldRef, Fields};
use nestwright_json::variant::{NULL_BYTES, TYPED_VALUE_NAME, VALUE_NAME};
use nestwright_schema_ops::annotation::UUID_EXTENSION;
use nestwright_schema_ops::plan::Shape;

use crate::nulls::{add_nulls, try_new_null_array};
use crate::retype::cast_strictly;

/// Returns whether every shredded leaf value of the type `source` fits `target`, and a cast gives
/// the same result for it as `parse-variant`.
pub fn is_shredded_leaf_convertible(source: &DataType, target: &Field) -> bool {
    use DataType::*;
    if (target.extension_type_name()).is_some_and(|name| name != UUID_EXTENSION) {
        return false;
    }
    match (source, target.data_type()) {
        (Int8, Int16 | Int32 | Int64) | (Int16, Int32 | Int64) | (Int32, Int64) => true,
        (Float32, Float64) => true,
        (LargeUtf8 | Utf8View, Utf8) | (LargeBinary | BinaryView, Binary) => true,
        (Timestamp(unit, Some(_)), Timestamp(target_unit, Some(_))) => unit == target_unit,
        (
            Decimal32(precision, scale)
            | Decimal64(precision, scale)
            | Decimal128(precision, scale),
            Decimal128(target_precision, target_scale),
        ) => {
            let count_integer_digits =
                |precision: u8, scale: i8| i16::from(precision) - i16::from(scale);
            scale <= target_scale
                && count_integer_digits(*precision, *scale)
                    <= count_integer_digits(*target_precision, *target_scale)
        }
        (source, target) => source == target && !source.is_nested(),
    }
}

/// Returns the values of `group`, a struct of `value` and `typed_value`, as an array of `target`.
/// `drop_extra` is whether a key that `target` lacks is ignored.
///
/// Returns `None` if a value is not shredded or may be invalid, so that each must be converted.
pub(crate) fn select_shredded_values(
    group: &ArrayRef,
    target: &Field,
    drop_extra: bool,
) -> Option<ArrayRef> {
    let group = group.as_struct_opt()?;
    let has_required_child = || {
        let children = Shape::from_field(target).children();
        children.iter().any(|child| !child.is_nullable())
    };
    if !group.column_by_name(VALUE_NAME).is_none_or(has_only_nulls) {
        return None;
    }
    let typed_value = group.column_by_name(TYPED_VALUE_NAME);
    let Some(typed_value) = typed_value.filter(|array| !is_all_null(array)) else {
        return try_new_null_array(target.data_type(), group.len()).ok();
    };
    let values = match (typed_value.data_type(), target.data_type()) {
        _ if has_required_child() => return None,
        (DataType::Struct(_), DataType::Struct(fields))
            if target.extension_type_name().is_none() =>
        {
            select_fields(typed_value.as_struct(), fields, drop_extra)?
        }
        (DataType::List(_), DataType::List(element)) => {
            select_elements(typed_value.as_list(), element, drop_extra)?
        }
        (source_type, target_type) if is_shredded_leaf_convertible(source_type, target) => {
            cast_strictly(typed_value, target_type).ok()?
        }
        _ => return None,
    };
    match group.nulls() {
        Some(nulls) => add_nulls(&values, nulls).ok(),
        None => Some(values),
    }
}

/// Converts the shredded `objects` to a struct array of `fields`.
fn select_fields(objects: &StructArray, fields: &Fields, drop_extra: bool) -> Option<ArrayRef> {
    let names = objects.fields().iter().map(|field| field.name());
    let mut groups: HashMap<_, _> = names.zip(objects.columns()).collect();
    let select_field = |field: &FieldRef| match groups.remove(field.name()) {
        Some(group) => select_shredded_values(group, field, drop_extra),
        None => try_new_null_array(field.data_type(), objects.len()).ok(),
    };
    let columns = fields.iter().map(select_field).collect::<Option<_>>()?;
    let is_missing = |group: &ArrayRef| {
        (group.as_struct_opt()).is_some_and(|group| group.columns().iter().all(is_all_null))
    };
    if !drop_extra && !groups.into_values().all(is_missing) {
        return None;
    }
    let nulls = objects.nulls().cloned();
    let array = StructArray::try_new_with_length(fields.clone(), columns, nulls, objects.len());
    Some(Arc::new(array.ok()?))
}

/// Converts the shredded `lists` to a list array of `element`.
fn select_elements(lists: &ListArray, element: &FieldRef, drop_extra: bool) -> Option<ArrayRef> {
    // `lists` may be a small slice of a large array.
    let offsets = lists.offsets();
    let (start, end) = (offsets[0] as usize, offsets[lists.len()] as usize);
    let group = lists.values().slice(start, end - start);
    let elements = select_shredded_values(&group, element, drop_extra)?;
    let offsets = OffsetBuffer::from_lengths(offsets.lengths());
    let array = ListArray::try_new(element.clone(), offsets, elements, lists.nulls().cloned());
    Some(Arc::new(array.ok()?))
}

/// Returns whether each of the encoded `values` is a null or a Variant null.
fn has_only_nulls(values: &ArrayRef) -> bool {
    let is_variant_null = |bytes: &[u8]| bytes == NULL_BYTES;
    match values.data_type() {
        _ if is_all_null(values) => true,
        DataType::Binary => values
            .as_binary::<i32>()
            .iter()
            .flatten()
            .all(is_variant_null),
        DataType::LargeBinary => values
            .as_binary::<i64>()
            .iter()
            .flatten()
            .all(is_variant_null),
        DataType::BinaryView => values
            .as_binary_view()
            .iter()
            .flatten()
            .all(is_variant_null),
        _ => false,
    }
}

fn is_all_null(array: &ArrayRef) -> bool {
    array.logical_null_count() == array.len()
}
