//! Builds Variant arrays from JSON values, with an encoder that shares no code with the reader.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array, ListArray, StringArray,
    StructArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use serde_json::Value;

/// Returns a nullable Variant field `name` and its array of `values`, in which `None` is a null and
/// `Value::Null` a Variant null.
///
/// Values that have the type `shredding` are stored in `typed_value`. That type consists of structs,
/// lists, booleans, strings, doubles, and 32-bit and 64-bit integers.
pub fn build_variant_column(
    name: &str,
    values: &[Option<Value>],
    shredding: Option<&DataType>,
) -> (Field, ArrayRef) {
    let mut keys = BTreeSet::new();
    for value in values.iter().flatten() {
        collect_keys(value, &mut keys);
    }
    let keys: Vec<_> = keys.into_iter().collect();
    let key_bytes: Vec<_> = keys.iter().map(|key| key.as_bytes().to_vec()).collect();
    // Version 1, with sorted keys and offsets of 4 bytes.
    let metadata = encode_container(0b1101_0001, &[], &key_bytes);
    let metadata = BinaryArray::from_iter_values(values.iter().map(|_| &metadata));
    let values: Vec<_> = values.iter().map(Option::as_ref).collect();
    let (fields, columns, _) = build_group(&values, shredding, &keys).into_parts();
    let metadata_field = Arc::new(Field::new("metadata", DataType::Binary, false));
    let array = StructArray::new(
        [&[metadata_field], &fields[..]].concat().into(),
        [vec![Arc::new(metadata) as ArrayRef], columns].concat(),
        Some(values.iter().map(Option::is_some).collect()),
    );
    let field = Field::new(name, array.data_type().clone(), true)
        .with_metadata([("ARROW:extension:name", "arrow.parquet.variant")]);
    (field, Arc::new(array))
}

fn collect_keys<'a>(value: &'a Value, keys: &mut BTreeSet<&'a str>) {
    for element in value.as_array().into_iter().flatten() {
        collect_keys(element, keys);
    }
    for (key, member) in value.as_object().into_iter().flatten() {
        keys.insert(key);
        collect_keys(member, keys);
    }
}

/// Returns the struct of `value` and `typed_value` for `values`, in which `None` is a missing value.
fn build_group(
    values: &[Option<&Value>],
    shredding: Option<&DataType>,
    keys: &[&str],
) -> StructArray {
    let typed_value = shredding.map(|data_type| build_typed_value(values, data_type, keys));
    let encode_remainder = |(index, value): (usize, &Option<&Value>)| {
        let is_shredded = typed_value
            .as_ref()
            .is_some_and(|array| array.is_valid(index));
        match ((*value)?, shredding) {
            (value, _) if !is_shredded => Some(encode_value(value, keys)),
            (Value::Object(members), Some(DataType::Struct(fields))) => {
                let mut remainder = members.clone();
                remainder.retain(|key, _| fields.find(key).is_none());
                (!remainder.is_empty()).then(|| encode_value(&Value::Object(remainder), keys))
            }
            _ => None,
        }
    };
    let value: BinaryArray = values.iter().enumerate().map(encode_remainder).collect();
    let mut columns = vec![("value", Arc::new(value) as ArrayRef)];
    columns.extend(typed_value.map(|array| ("typed_value", array)));
    let to_column = |(name, array): (&str, ArrayRef)| {
        (
            Arc::new(Field::new(name, array.data_type().clone(), true)),
            array,
        )
    };
    StructArray::from(columns.into_iter().map(to_column).collect::<Vec<_>>())
}

fn build_typed_value(values: &[Option<&Value>], data_type: &DataType, keys: &[&str]) -> ArrayRef {
    let values = values.iter().map(|value| value.unwrap_or(&Value::Null));
    match data_type {
        DataType::Struct(fields) => {
            let build_column = |field: &Arc<Field>| {
                let members: Vec<_> = values
                    .clone()
                    .map(|value| value.get(field.name()))
                    .collect();
                let group = build_group(&members, Some(field.data_type()), keys);
                let field = Field::new(field.name(), group.data_type().clone(), false);
                (field, Arc::new(group) as ArrayRef)
            };
            let (fields, columns): (Vec<_>, Vec<_>) = fields.iter().map(build_column).unzip();
            let nulls = values.map(Value::is_object).collect();
            Arc::new(StructArray::new(fields.into(), columns, Some(nulls)))
        }
        DataType::List(element) => {
            let lists = values.map(Value::as_array);
            let elements: Vec<_> = lists.clone().flatten().flatten().map(Some).collect();
            let group = build_group(&elements, Some(element.data_type()), keys);
            Arc::new(ListArray::new(
                Arc::new(Field::new("element", group.data_type().clone(), false)),
                OffsetBuffer::from_lengths(lists.clone().map(|list| list.map_or(0, Vec::len))),
                Arc::new(group),
                Some(lists.map(|list| list.is_some()).collect()),
            ))
        }
        DataType::Boolean => Arc::new(values.map(Value::as_bool).collect::<BooleanArray>()),
        DataType::Utf8 => Arc::new(values.map(Value::as_str).collect::<StringArray>()),
        DataType::Float64 => {
            let doubles = values.map(|value| value.as_f64().filter(|_| value.is_f64()));
            Arc::new(doubles.collect::<Float64Array>())
        }
        // The cast gives a null for an integer that is out of range.
        DataType::Int32 | DataType::Int64 => arrow_cast::cast(
            &values.map(Value::as_i64).collect::<Int64Array>(),
            data_type,
        )
        .unwrap(),
        _ => panic!("cannot shred values as {data_type}"),
    }
}

/// Returns the encoding of `value`, whose keys are in the sorted dictionary `keys`.
fn encode_value(value: &Value, keys: &[&str]) -> Vec<u8> {
    let encode_primitive = |type_id: u8, bytes: &[u8]| [&[type_id << 2], bytes].concat();
    match value {
        Value::Null => encode_primitive(0, &[]),
        Value::Bool(is_true) => encode_primitive(if *is_true { 1 } else { 2 }, &[]),
        Value::Number(number) => match number.as_i64() {
            Some(integer @ -128..128) => encode_primitive(3, &[integer as u8]),
            Some(integer) => encode_primitive(6, &integer.to_le_bytes()),
            None => encode_primitive(7, &number.as_f64().unwrap().to_le_bytes()),
        },
        Value::String(text) if text.len() < 64 => {
            [&[(text.len() as u8) << 2 | 1], text.as_bytes()].concat()
        }
        Value::String(text) => {
            encode_primitive(16, &[&encode_size(text.len()), text.as_bytes()].concat())
        }
        Value::Array(elements) => {
            let elements: Vec<_> = elements
                .iter()
                .map(|value| encode_value(value, keys))
                .collect();
            encode_container(0b0001_1111, &[], &elements)
        }
        Value::Object(members) => {
            let (key_ids, members): (Vec<_>, Vec<_>) = (keys.iter().enumerate())
                .filter_map(|(id, key)| Some((id, encode_value(members.get(*key)?, keys))))
                .unzip();
            encode_container(0b0111_1110, &key_ids, &members)
        }
    }
}

/// Returns `header`, the number of `items`, `key_ids`, the offsets of `items`, and their bytes.
fn encode_container(header: u8, key_ids: &[usize], items: &[Vec<u8>]) -> Vec<u8> {
    let mut sizes = [&[items.len()], key_ids, &[0]].concat();
    for item in items {
        sizes.push(sizes[sizes.len() - 1] + item.len());
    }
    let sizes = sizes.into_iter().flat_map(encode_size);
    [vec![header], sizes.collect(), items.concat()].concat()
}

fn encode_size(size: usize) -> [u8; 4] {
    (size as u32).to_le_bytes()
}
