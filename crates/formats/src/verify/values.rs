//! Compares single values of two arrays, and locates a difference in the innermost field.

use std::cell::RefCell;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrowPrimitiveType, StructArray};
use arrow_buffer::NullBuffer;
use arrow_cast::display::FormatOptions;
use arrow_schema::{DataType, SortOptions};
use nestwright_exec::create_formatter;
use nestwright_json::variant::VariantEncoder;
use nestwright_json::{ArrayView, truncate_for_message};
use nestwright_schema_ops::value::source_text;

use crate::error::Error;

/// Compares the value at an index of the expected array with that at an index of the actual array.
/// The [`Error::Mismatch`] is boxed, so that the result fits in a register.
pub(super) type Comparator<'a> = Box<dyn Fn(usize, usize) -> Result<(), Box<Error>> + 'a>;

/// Like [`Comparator`], for non-null leaf values. It returns whether they are equal.
type LeafComparator<'a> = Box<dyn Fn(usize, usize) -> bool + 'a>;

/// Returns the comparator of two arrays. It ignores the children of a null value.
pub(super) fn build_comparator<'a>(
    expected: &'a dyn Array,
    actual: &'a dyn Array,
) -> Result<Comparator<'a>, Error> {
    let is_source_text =
        |array: &dyn Array| source_text::get_value_type(array.data_type()).is_some();
    if is_source_text(actual) && !is_source_text(expected) {
        return build_variant_comparator(expected, actual.as_struct());
    }
    let compare_non_null = build_non_null_comparator(expected, actual)?;
    let expected_nulls = expected.logical_nulls();
    let actual_nulls = actual.logical_nulls();
    if expected_nulls.is_none() && actual_nulls.is_none() {
        return Ok(compare_non_null);
    }
    let is_null = |nulls: &Option<NullBuffer>, index| {
        nulls.as_ref().is_some_and(|nulls| nulls.is_null(index))
    };
    Ok(Box::new(move |expected_index, actual_index| {
        match (
            is_null(&expected_nulls, expected_index),
            is_null(&actual_nulls, actual_index),
        ) {
            (false, false) => compare_non_null(expected_index, actual_index),
            (true, true) => Ok(()),
            _ => Err(build_value_mismatch(
                expected,
                expected_index,
                actual,
                actual_index,
            )),
        }
    }))
}

/// Compares a Variant array with the source text of its JSON output, in which a Variant null and a
/// null are the same.
fn build_variant_comparator<'a>(
    expected: &'a dyn Array,
    actual: &'a StructArray,
) -> Result<Comparator<'a>, Error> {
    let encoder = RefCell::new(VariantEncoder::new(expected)?);
    let texts = actual.column(source_text::TEXT_INDEX).as_string::<i32>();
    Ok(Box::new(move |expected_index, actual_index| {
        let mut json = Vec::new();
        let result = encoder.borrow_mut().encode_value(expected_index, &mut json);
        result.map_err(Error::from)?;
        let actual_text = if actual.is_null(actual_index) {
            "null"
        } else {
            texts.value(actual_index)
        };
        if json == actual_text.as_bytes() {
            return Ok(());
        }
        let expected_text = truncate_for_message(&String::from_utf8_lossy(&json));
        let actual_text = truncate_for_message(actual_text);
        Err(Box::new(Error::from_mismatch(
            "value",
            expected_text,
            actual_text,
        )))
    }))
}

/// Returns the comparator for indices at which neither array is null.
fn build_non_null_comparator<'a>(
    expected: &'a dyn Array,
    actual: &'a dyn Array,
) -> Result<Comparator<'a>, Error> {
    Ok(match (ArrayView::new(expected), ArrayView::new(actual)) {
        (ArrayView::Struct(expected), ArrayView::Struct(actual)) => {
            build_struct_comparator(expected, actual)?
        }
        (
            ArrayView::List {
                elements: expected_elements,
                get_range: get_expected_range,
            },
            ArrayView::List {
                elements: actual_elements,
                get_range: get_actual_range,
            },
        ) => {
            let compare_elements = build_comparator(expected_elements, actual_elements)?;
            Box::new(move |expected_index, actual_index| {
                let expected_range = get_expected_range(expected_index);
                let actual_range = get_actual_range(actual_index);
                if expected_range.len() != actual_range.len() {
                    let error =
                        Error::from_mismatch("length", expected_range.len(), actual_range.len());
                    return Err(Box::new(error));
                }
                for (expected_index, actual_index) in expected_range.zip(actual_range) {
                    compare_elements(expected_index, actual_index)?;
                }
                Ok(())
            })
        }
        (
            ArrayView::Encoded {
                values: expected_values,
                get_index: get_expected_index,
            },
            ArrayView::Encoded {
                values: actual_values,
                get_index: get_actual_index,
            },
        ) => {
            let compare_values = build_comparator(expected_values, actual_values)?;
            Box::new(move |expected_index, actual_index| {
                compare_values(
                    get_expected_index(expected_index),
                    get_actual_index(actual_index),
                )
            })
        }
        (ArrayView::Encoded { values, get_index }, _) => {
            let compare_values = build_comparator(values, actual)?;
            Box::new(move |expected_index, actual_index| {
                compare_values(get_index(expected_index), actual_index)
            })
        }
        _ => {
            let are_equal = build_leaf_comparator(expected, actual)?;
            Box::new(move |expected_index, actual_index| {
                if are_equal(expected_index, actual_index) {
                    Ok(())
                } else {
                    Err(build_value_mismatch(
                        expected,
                        expected_index,
                        actual,
                        actual_index,
                    ))
                }
            })
        }
    })
}

/// Compares structs field by field. Of a source text leaf it compares only the text.
fn build_struct_comparator<'a>(
    expected: &'a StructArray,
    actual: &'a StructArray,
) -> Result<Comparator<'a>, Error> {
    if source_text::get_value_type(expected.data_type()).is_some() {
        let expected_texts = expected.column(source_text::TEXT_INDEX);
        return build_comparator(expected_texts, actual.column(source_text::TEXT_INDEX));
    }
    let comparators = std::iter::zip(expected.columns(), actual.columns())
        .map(|(expected, actual)| build_comparator(expected, actual))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(Box::new(move |expected_index, actual_index| {
        for (compare_values, field) in comparators.iter().zip(expected.fields()) {
            compare_values(expected_index, actual_index)
                .map_err(|error| error.with_parent_field(field.name()))?;
        }
        Ok(())
    }))
}

fn build_leaf_comparator<'a>(
    expected: &'a dyn Array,
    actual: &'a dyn Array,
) -> Result<LeafComparator<'a>, Error> {
    use DataType::{Float16, Float32, Float64};
    Ok(match (expected.data_type(), actual.data_type()) {
        (Float16, Float16) => build_float_comparator::<Float16Type>(expected, actual),
        (Float32, Float32) => build_float_comparator::<Float32Type>(expected, actual),
        (Float64, Float64) => build_float_comparator::<Float64Type>(expected, actual),
        _ => {
            let get_ordering =
                arrow_cmp::make_comparator(expected, actual, SortOptions::default())?;
            Box::new(move |expected_index, actual_index| {
                get_ordering(expected_index, actual_index).is_eq()
            })
        }
    })
}

/// Compares floats by their bits, so 0.0 differs from -0.0. All NaNs are equal, because JSON has
/// only one text for them.
fn build_float_comparator<'a, T: ArrowPrimitiveType<Native: Into<f64>>>(
    expected: &'a dyn Array,
    actual: &'a dyn Array,
) -> LeafComparator<'a> {
    let expected_values = expected.as_primitive::<T>().values();
    let actual_values = actual.as_primitive::<T>().values();
    Box::new(move |expected_index, actual_index| {
        let expected: f64 = expected_values[expected_index].into();
        let actual: f64 = actual_values[actual_index].into();
        expected.to_bits() == actual.to_bits() || (expected.is_nan() && actual.is_nan())
    })
}

#[cold]
fn build_value_mismatch(
    expected: &dyn Array,
    expected_index: usize,
    actual: &dyn Array,
    actual_index: usize,
) -> Box<Error> {
    let expected_text = format_value(expected, expected_index);
    Box::new(Error::from_mismatch(
        "value",
        expected_text,
        format_value(actual, actual_index),
    ))
}

/// Returns the value at `index` of `array` as short text for an error message.
fn format_value(array: &dyn Array, index: usize) -> String {
    let options = FormatOptions::new()
        .with_null("null")
        .with_quoted_strings(true);
    let text = create_formatter(array, options)
        .and_then(|formatter| formatter.value(index).try_to_string());
    match text {
        Ok(text) => truncate_for_message(&text),
        Err(_) => format!("<unprintable {}>", array.data_type()),
    }
}
