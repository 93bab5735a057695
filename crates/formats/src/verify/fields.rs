//! Compares the fields of an output with those of the plan's output schema.

use std::mem::discriminant;

use arrow_schema::{DataType, Field, FieldRef};
use nestwright_parquet::get_stored_type;
use nestwright_schema_ops::plan::Shape;

use crate::error::Error;

/// The field metadata that an output must preserve.
const COMPARED_METADATA_KEYS: [&str; 2] = ["PARQUET:field_id", "ARROW:extension:name"];

/// Returns an [`Error::Mismatch`] for the first difference between `expected` and `actual`.
pub(super) fn compare_fields(expected: &[FieldRef], actual: &[FieldRef]) -> Result<(), Error> {
    for (expected, actual) in expected.iter().zip(actual) {
        let result = if expected.name() == actual.name() {
            compare_field(expected, actual)
        } else {
            let expected_name = format!("{:?}", expected.name());
            Err(Error::from_mismatch(
                "name",
                expected_name,
                format!("{:?}", actual.name()),
            ))
        };
        result.map_err(|error| error.with_parent_field(expected.name()))?;
    }
    if expected.len() != actual.len() {
        return Err(Error::from_mismatch(
            "field count",
            expected.len(),
            actual.len(),
        ));
    }
    Ok(())
}

/// Compares two fields without their names. Each format has its own names for the element of a
/// list and for the key and the value of a map.
fn compare_field(expected: &Field, actual: &Field) -> Result<(), Error> {
    if expected.is_nullable() != actual.is_nullable() {
        return Err(Error::from_mismatch(
            "nullability",
            expected.is_nullable(),
            actual.is_nullable(),
        ));
    }
    for key in COMPARED_METADATA_KEYS {
        let expected_value = expected.metadata().get(key).map_or("none", String::as_str);
        let actual_value = actual.metadata().get(key).map_or("none", String::as_str);
        if expected_value != actual_value {
            return Err(Error::from_mismatch(key, expected_value, actual_value));
        }
    }
    compare_types(expected.data_type(), actual.data_type())
}

fn compare_types(expected: &DataType, actual: &DataType) -> Result<(), Error> {
    match (
        Shape::from_data_type(expected),
        Shape::from_data_type(actual),
    ) {
        (Shape::Struct(expected), Shape::Struct(actual)) => compare_fields(expected, actual),
        (Shape::List(expected_item), Shape::List(actual_item))
            if discriminant(expected) == discriminant(actual) =>
        {
            match expected {
                DataType::Map(..) => compare_map_entries(expected_item, actual_item),
                _ => compare_field(expected_item, actual_item),
            }
        }
        _ if expected == actual => Ok(()),
        // Parquet stores an encoded leaf as its nearest Parquet type. A copied leaf keeps its type.
        _ if let Some(stored_type) = get_stored_type(expected) => {
            compare_types(&stored_type, actual)
        }
        _ => Err(Error::from_mismatch("type", expected, actual)),
    }
}

fn compare_map_entries(expected: &Field, actual: &Field) -> Result<(), Error> {
    let expected_fields = Shape::from_data_type(expected.data_type()).children();
    let actual_fields = Shape::from_data_type(actual.data_type()).children();
    let field_pairs = expected_fields.iter().zip(actual_fields);
    for ((expected, actual), name) in field_pairs.zip(["key", "value"]) {
        compare_field(expected, actual).map_err(|error| error.with_parent_field(name))?;
    }
    Ok(())
}
