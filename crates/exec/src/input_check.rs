//! Checks that a batch has the schema that a plan was made for.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, SchemaRef};
use nestwright_schema_ops::plan::{Shape, with_children};
use nestwright_schema_ops::quote_name;
use nestwright_schema_ops::text::FIELD_ID_KEY;

use crate::error::Error;
use crate::retype::replace_arrays;

/// The keys of a top-level field's metadata that change the meaning of its values.
const SIGNIFICANT_KEYS: [&str; 3] = [
    EXTENSION_TYPE_NAME_KEY,
    EXTENSION_TYPE_METADATA_KEY,
    FIELD_ID_KEY,
];

/// Returns `batch` with exactly the column types of `expected_schema`.
///
/// A field that is required in `batch` and nullable in `expected_schema` is declared nullable. Any
/// other difference is an [`Error::Mismatch`].
pub(crate) fn adapt_batch<'a>(
    batch: &'a RecordBatch,
    expected_schema: &SchemaRef,
) -> Result<Cow<'a, RecordBatch>, Error> {
    let expected_fields = expected_schema.fields();
    if expected_fields.len() != batch.num_columns() {
        let difference = format!(
            "the column count is {}, expected {}",
            batch.num_columns(),
            expected_fields.len()
        );
        return Err(Error::Mismatch { difference });
    }
    let mut needs_retyping = false;
    let field_pairs = expected_fields.iter().zip(batch.schema_ref().fields());
    for ((expected, actual), column) in field_pairs.zip(batch.columns()) {
        // A batch's columns can differ from its own schema, so the column's type is compared.
        let has_same_type = is_same_type(expected.data_type(), column.data_type());
        if has_same_type && Arc::ptr_eq(expected, actual) {
            continue;
        }
        let mut difference = describe_field_difference(expected, actual, false);
        if !has_same_type {
            difference = difference
                .or_else(|| describe_type_difference(expected.data_type(), column.data_type()));
            needs_retyping = true;
        }
        if let Some(difference) = difference {
            return Err(Error::Mismatch {
                difference: format!("field {}{difference}", quote_name(expected.name())),
            });
        }
    }
    if !needs_retyping {
        return Ok(Cow::Borrowed(batch));
    }
    let mut identity_replacer = (
        |_: &DataType| false,
        |array: ArrayRef, _: &DataType| Ok(array),
    );
    match replace_arrays(batch, expected_schema, &mut identity_replacer) {
        Ok(batch) => Ok(Cow::Owned(batch)),
        Err(error) => Err(Error::Mismatch {
            difference: error.to_string(),
        }),
    }
}

/// Compares two types, in constant time if they are structs that share their fields.
fn is_same_type(left: &DataType, right: &DataType) -> bool {
    if let (DataType::Struct(left_fields), DataType::Struct(right_fields)) = (left, right)
        && std::ptr::eq::<[_]>(&**left_fields, &**right_fields)
    {
        return true;
    }
    left == right
}

/// Describes how `actual` differs from `expected`, apart from their types, as text to append to the
/// field's path. The metadata of a nested field is part of its parent's type, so with `is_nested`
/// all keys are compared.
fn describe_field_difference(expected: &Field, actual: &Field, is_nested: bool) -> Option<String> {
    if expected.name() != actual.name() {
        return Some(format!(
            " is named {} in the batch",
            quote_name(actual.name())
        ));
    }
    if actual.is_nullable() && !expected.is_nullable() {
        return Some(" is nullable, expected required".to_owned());
    }
    for key in SIGNIFICANT_KEYS {
        let expected_value = expected.metadata().get(key).map_or("", String::as_str);
        let actual_value = actual.metadata().get(key).map_or("", String::as_str);
        if expected_value != actual_value {
            return Some(format!(
                " has {key} {actual_value:?}, expected {expected_value:?}"
            ));
        }
    }
    if is_nested && expected.metadata() != actual.metadata() {
        return Some(format!(
            " has metadata {:?}, expected {:?}",
            actual.metadata(),
            expected.metadata()
        ));
    }
    None
}

/// Describes the first difference between the types `expected` and `actual`, as text to append to
/// their field's path.
fn describe_type_difference(expected: &DataType, actual: &DataType) -> Option<String> {
    let expected_children = Shape::from_data_type(expected).children();
    let actual_children = Shape::from_data_type(actual).children();
    if let (DataType::Struct(_), DataType::Struct(_)) = (expected, actual)
        && expected_children.len() != actual_children.len()
    {
        return Some(format!(
            " has {} fields, expected {}",
            actual_children.len(),
            expected_children.len()
        ));
    }
    if with_children(actual, expected_children.iter().cloned()) != *expected {
        return Some(format!(" has type {actual}, expected {expected}"));
    }
    let mut child_pairs = expected_children.iter().zip(actual_children);
    child_pairs.find_map(|(expected, actual)| {
        let difference = describe_field_difference(expected, actual, true)
            .or_else(|| describe_type_difference(expected.data_type(), actual.data_type()))?;
        Some(format!(".{}{difference}", quote_name(expected.name())))
    })
}
