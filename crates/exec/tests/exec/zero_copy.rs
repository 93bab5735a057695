//! The buffers that the output shares with the input.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::*;
use arrow_schema::DataType;
use nestwright_exec::Error;
use nestwright_schema_ops::{Flatten, Recipe};

use crate::fixtures::{build_batch, build_list, build_reshaper, build_struct};

#[test]
fn child_that_contains_parent_nulls_is_same_arc() {
    let child: ArrayRef = Arc::new(Int32Array::from(vec![None, None, Some(3)]));
    let parent = build_struct("a", child.clone(), Some(vec![true, false, true].into()));
    let input = build_batch([("s", parent)]);
    let reshaper = build_reshaper(&Recipe::new().flatten(Flatten::new()), &input);
    let output = reshaper.apply(&input).unwrap();
    assert!(Arc::ptr_eq(output.column(0), &child));
}

#[test]
fn cast_in_small_slice_of_lists_converts_only_referenced_elements() {
    let values = Arc::new(Int32Array::from_iter_values(0..10_000));
    let input = build_batch([("l", build_list(&[2; 5000], values))]);
    let reshaper = build_reshaper(&Recipe::new().cast([("l", "array<bigint>")]), &input);
    let output = reshaper.apply(&input.slice(100, 2)).unwrap();
    let lists = output.column(0).as_list::<i32>();
    assert_eq!(lists.value_offsets(), [0, 2, 4]);
    assert_eq!(
        lists.values().as_primitive::<Int64Type>().values(),
        &[200, 201, 202, 203]
    );
}

#[test]
fn required_element_may_be_null_outside_slice() {
    let values = Arc::new(Int32Array::from(vec![Some(1), Some(2), None]));
    let input = build_batch([("l", build_list(&[1, 2], values))]);
    let target_type = DataType::new_list(DataType::Int32, false);
    let reshaper = build_reshaper(&Recipe::new().cast([("l", target_type)]), &input);

    let error = reshaper.apply(&input).unwrap_err();
    assert!(matches!(error, Error::Null { row: 1, .. }), "{error:?}");
    assert_eq!(error.path(), Some("l"));

    let output = reshaper.apply(&input.slice(0, 1)).unwrap();
    let output_data = output.column(0).to_data();
    output_data.validate_full().unwrap();
    let input_data = input.column(0).to_data();
    let input_values = &input_data.child_data()[0].buffers()[0];
    assert!(output_data.child_data()[0].buffers()[0].ptr_eq(input_values));
}
