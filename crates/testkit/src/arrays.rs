//! Generates random arrays that use the edge cases of Arrow's layouts: they are sliced at every
//! level, and have values under nulls and outside the offsets of lists.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, FixedSizeListArray, Float64Array, GenericListArray,
    GenericListViewArray, Int32Array, Int64Array, MapArray, NullArray, OffsetSizeTrait,
    RecordBatch, StringArray, StructArray, UnionArray, make_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_cast::cast;
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field, FieldRef, SchemaRef, UnionFields, UnionMode};
use fastrand::Rng;

use crate::random::{choose_one, one_in};

/// Returns a random batch with `schema` and `row_count` rows.
pub fn generate_batch(rng: &mut Rng, schema: &SchemaRef, row_count: usize) -> RecordBatch {
    let mut columns = Vec::new();
    for field in schema.fields() {
        columns.push(generate_array(rng, field, row_count, None));
    }
    RecordBatch::try_new(schema.clone(), columns).unwrap()
}

/// Returns an array of `length` values for `field`, which may be a slice of a longer one.
///
/// Where `parent_nulls` has a null, even a non-nullable field may be null.
fn generate_array(
    rng: &mut Rng,
    field: &Field,
    length: usize,
    parent_nulls: Option<&NullBuffer>,
) -> ArrayRef {
    let mut offset = 0;
    let mut total_length = length;
    if one_in(rng, 3) {
        offset = rng.usize(..10);
        total_length += offset + rng.usize(..3);
    }
    let null_probability = if field.is_nullable() {
        choose_one(rng, &[0.0, 0.1, 0.3, 0.3, 0.7, 1.0])
    } else {
        0.0
    };
    let inherited_nulls = match parent_nulls {
        Some(nulls) if rng.bool() => Some(nulls),
        _ => None,
    };
    let is_inherited_null = |index: usize| {
        (offset..offset + length).contains(&index)
            && inherited_nulls.is_some_and(|nulls| nulls.is_null(index - offset))
    };
    let validity: NullBuffer = (0..total_length)
        .map(|index| rng.f64() >= null_probability && !is_inherited_null(index))
        .collect();
    generate_values(rng, field.data_type(), &validity).slice(offset, length)
}

/// Returns an array of `data_type` with the length and the nulls of `validity`.
fn generate_values(rng: &mut Rng, data_type: &DataType, validity: &NullBuffer) -> ArrayRef {
    let length = validity.len();
    // An array without nulls may still have a validity bitmap.
    let nulls = (validity.null_count() > 0 || one_in(rng, 4)).then(|| validity.clone());
    match data_type {
        DataType::Null => Arc::new(NullArray::new(length)),
        DataType::Struct(fields) => {
            let mut children = Vec::new();
            for field in fields {
                children.push(generate_array(rng, field, length, nulls.as_ref()));
            }
            Arc::new(StructArray::new(fields.clone(), children, nulls))
        }
        DataType::List(element) => Arc::new(generate_list::<i32>(rng, element, length, nulls)),
        DataType::LargeList(element) => Arc::new(generate_list::<i64>(rng, element, length, nulls)),
        DataType::ListView(element) => generate_list_view::<i32>(rng, element, length, nulls),
        DataType::LargeListView(element) => generate_list_view::<i64>(rng, element, length, nulls),
        DataType::FixedSizeList(element, size) => {
            let parent_nulls = validity.expand(*size as usize);
            let values = generate_array(rng, element, parent_nulls.len(), Some(&parent_nulls));
            let element = element.clone();
            Arc::new(
                FixedSizeListArray::try_new_with_length(element, *size, values, nulls, length)
                    .unwrap(),
            )
        }
        DataType::Map(entries, is_sorted) => {
            let list = generate_list::<i32>(rng, entries, length, nulls);
            let (entries, offsets, values, nulls) = list.into_parts();
            let values = values.as_struct().clone();
            Arc::new(MapArray::new(entries, offsets, values, nulls, *is_sorted))
        }
        DataType::Dictionary(key_type, value_type) => {
            let value_count = rng.usize(1..6);
            let keys = (0..length).map(|_| rng.i64(..).rem_euclid(value_count as i64));
            let keys = cast(&Int64Array::new(keys.collect(), nulls), key_type).unwrap();
            let values = generate_values(rng, value_type, &NullBuffer::new_valid(value_count));
            let builder = keys
                .into_data()
                .into_builder()
                .data_type(data_type.clone())
                .child_data(vec![values.into_data()]);
            make_array(builder.build().unwrap())
        }
        DataType::RunEndEncoded(run_ends, values) => generate_runs(rng, run_ends, values, validity),
        DataType::Union(members, mode) => generate_union(rng, members, *mode, validity),
        _ => generate_leaf(rng, data_type, length, nulls),
    }
}

/// Returns `length` lists of `element`. The values may begin before the first offset and continue
/// after the last.
fn generate_list<O: OffsetSizeTrait>(
    rng: &mut Rng,
    element: &FieldRef,
    length: usize,
    nulls: Option<NullBuffer>,
) -> GenericListArray<O> {
    let generate_padding = |rng: &mut Rng| if one_in(rng, 3) { rng.usize(..4) } else { 0 };
    let max_list_length = choose_one(rng, &[0, 1, 2, 2, 3, 3, 4]);
    let mut end_offset = generate_padding(rng);
    let mut offsets = vec![O::usize_as(end_offset)];
    for _ in 0..length {
        end_offset += rng.usize(..=max_list_length);
        offsets.push(O::usize_as(end_offset));
    }
    let value_count = end_offset + generate_padding(rng);
    let values = generate_array(rng, element, value_count, None);
    let offsets = OffsetBuffer::new(offsets.into());
    GenericListArray::new(element.clone(), offsets, values, nulls)
}

/// Returns `length` list views of `element`, which may overlap and be in any order.
fn generate_list_view<O: OffsetSizeTrait>(
    rng: &mut Rng,
    element: &FieldRef,
    length: usize,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let value_count = rng.usize(..=2 * length);
    let offsets: ScalarBuffer<O> = (0..length)
        .map(|_| O::usize_as(rng.usize(..=value_count)))
        .collect();
    let sizes = offsets
        .iter()
        .map(|offset| O::usize_as(rng.usize(..=3.min(value_count - offset.as_usize()))))
        .collect();
    let values = generate_array(rng, element, value_count, None);
    let array = GenericListViewArray::new(element.clone(), offsets, sizes, values, nulls);
    Arc::new(array)
}

/// Returns a run-end encoded array. It has the nulls of `validity` if `values_field` is nullable.
fn generate_runs(
    rng: &mut Rng,
    run_ends_field: &FieldRef,
    values_field: &FieldRef,
    validity: &NullBuffer,
) -> ArrayRef {
    let length = validity.len();
    let is_valid = |index: usize| validity.is_valid(index) || !values_field.is_nullable();
    let mut run_ends = Vec::new();
    let mut run_validity = Vec::new();
    for end in 1..=length {
        if end == length || is_valid(end) != is_valid(end - 1) || rng.bool() {
            run_ends.push(end as i64);
            run_validity.push(is_valid(end - 1));
        }
    }
    let values = generate_values(rng, values_field.data_type(), &run_validity.into());
    let run_ends = cast(&Int64Array::from(run_ends), run_ends_field.data_type()).unwrap();
    let data_type = DataType::RunEndEncoded(run_ends_field.clone(), values_field.clone());
    let builder = ArrayData::builder(data_type)
        .len(length)
        .child_data(vec![run_ends.into_data(), values.into_data()]);
    make_array(builder.build().unwrap())
}

/// Returns a union whose nullable `members` have the nulls of `validity`.
fn generate_union(
    rng: &mut Rng,
    members: &UnionFields,
    mode: UnionMode,
    validity: &NullBuffer,
) -> ArrayRef {
    // A member of the null type cannot represent a non-null value.
    let usable_type_ids: Vec<_> = members
        .iter()
        .filter(|(_, member)| !member.data_type().is_null())
        .map(|(type_id, _)| type_id)
        .collect();
    let length = validity.len();
    let type_ids = (0..length)
        .map(|_| choose_one(rng, &usable_type_ids))
        .collect();
    let mut children = Vec::new();
    for (_, member) in members.iter() {
        let member_validity = if member.is_nullable() {
            validity
        } else {
            &NullBuffer::new_valid(length)
        };
        children.push(generate_values(rng, member.data_type(), member_validity));
    }
    let offsets = (mode == UnionMode::Dense).then(|| (0..length as i32).collect());
    Arc::new(UnionArray::try_new(members.clone(), type_ids, offsets, children).unwrap())
}

/// Returns small numbers or their text, so that most casts succeed.
///
/// Outliers, which make some casts fail, occur in a quarter of the arrays and under nulls.
fn generate_leaf(
    rng: &mut Rng,
    data_type: &DataType,
    length: usize,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let is_null = |index| nulls.as_ref().is_some_and(|nulls| nulls.is_null(index));
    let has_outliers = one_in(rng, 4);
    let upper_bound = choose_one(rng, &[3, 100]);
    let is_sorted = one_in(rng, 4);
    let is_outlier: Vec<_> = (0..length)
        .map(|index| (has_outliers || is_null(index)) && one_in(rng, 4))
        .collect();
    let mut numbers = Vec::with_capacity(length);
    for index in 0..length {
        numbers.push(if is_sorted {
            (index * 100 / length) as i64
        } else {
            rng.i64(0..upper_bound)
        });
    }
    let source = build_castable_array(data_type, &numbers, &is_outlier);
    let builder = cast(&source, data_type).unwrap().into_data().into_builder();
    make_array(builder.nulls(nulls).build().unwrap())
}

/// Returns `numbers` as an array that Arrow can cast to `data_type`. Where `is_outlier` is set and
/// the type allows it, the value is fractional, large or not a number.
fn build_castable_array(data_type: &DataType, numbers: &[i64], is_outlier: &[bool]) -> ArrayRef {
    let values = numbers.iter().copied().zip(is_outlier.iter().copied());
    match data_type {
        DataType::Boolean => Arc::new(BooleanArray::from_iter(
            numbers.iter().map(|number| Some(number % 2 == 0)),
        )),
        DataType::FixedSizeBinary(_) => Arc::new(BinaryArray::from_iter_values(
            numbers.iter().map(|number| format!("{number:03}")),
        )),
        _ if data_type.is_floating() || data_type.is_decimal() => {
            Arc::new(Float64Array::from_iter_values(values.map(
                |(number, is_outlier)| number as f64 - if is_outlier { 50.5 } else { 0.0 },
            )))
        }
        DataType::Int32 | DataType::Int64 => Arc::new(Int64Array::from_iter_values(
            values.map(|(number, is_outlier)| number - if is_outlier { 100_000 } else { 0 }),
        )),
        _ if data_type.primitive_width() == Some(4) => Arc::new(Int32Array::from_iter_values(
            numbers.iter().map(|&number| number as i32),
        )),
        _ if data_type.is_primitive() => Arc::new(Int64Array::from(numbers.to_vec())),
        _ => {
            // A string view stores more than twelve bytes in a separate buffer.
            let texts = values.map(|(number, is_outlier)| {
                if is_outlier {
                    format!("more than twelve bytes {number}")
                } else {
                    number.to_string()
                }
            });
            Arc::new(StringArray::from_iter_values(texts))
        }
    }
}
