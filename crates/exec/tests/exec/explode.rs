//! The sizes, contents and errors of exploded batches.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type, Int64Type};
use arrow_array::*;
use arrow_schema::{ArrowError, DataType, Field};
use nestwright_exec::{Error, Reshaper, ValueErrorKind};
use nestwright_schema_ops::plan::{Expr, FieldIndex, Literal, Plan, Reshape, SchemaIndex, Stage};
use nestwright_schema_ops::{ExplodeOptions, Recipe};

use crate::fixtures::{build_batch, build_list, build_node, build_reshaper, build_struct};

/// Returns lists with `lengths` whose elements are consecutive integers from 0.
fn build_integer_lists(lengths: &[usize]) -> ArrayRef {
    let element_count = lengths.iter().sum::<usize>() as i32;
    let values = Int32Array::from_iter_values(0..element_count);
    build_list(lengths, Arc::new(values))
}

/// Explodes the column `l` of `input` into bounded batches.
fn explode_lists(input: &RecordBatch) -> impl Iterator<Item = RecordBatch> + use<> {
    let reshaper = build_reshaper(&Recipe::new().explode("l"), input);
    reshaper.batches(input).map(Result::unwrap)
}

fn get_integers(array: &ArrayRef) -> &[i32] {
    array.as_primitive::<Int32Type>().values()
}

#[test]
fn long_list_is_split_into_batches_that_share_its_values() {
    let input = build_batch([
        ("id", Arc::new(Int32Array::from(vec![7, 8]))),
        ("l", build_integer_lists(&[150_000, 2])),
    ]);
    let batches: Vec<_> = explode_lists(&input).collect();
    let row_counts: Vec<_> = batches.iter().map(RecordBatch::num_rows).collect();
    assert_eq!(row_counts, [65_536, 65_536, 18_930]);

    let iter_column = |index| {
        let arrays = batches.iter().map(move |batch| batch.column(index));
        arrays.flat_map(get_integers).copied()
    };
    assert!(iter_column(0).eq(std::iter::repeat_n(7, 150_000).chain([8, 8])));
    assert!(iter_column(1).eq(0..150_002));
    assert_eq!(
        get_integers(batches[0].column(1)).as_ptr(),
        get_integers(input.column(1).as_list::<i32>().values()).as_ptr()
    );
}

#[test]
fn strings_and_nulls_are_repeated_for_long_lists() {
    let names = [Some("é1"), None, Some(""), Some("last")];
    let lengths = [100, 40, 77, 129];
    let input = build_batch([
        ("name", Arc::new(StringArray::from(names.to_vec()))),
        ("l", build_integer_lists(&lengths)),
    ]);
    let expected: StringArray = names
        .into_iter()
        .zip(lengths)
        .flat_map(|(name, length)| vec![name; length])
        .collect();
    let output = explode_lists(&input).next().unwrap();
    assert_eq!(output.column(0).as_string::<i32>(), &expected);
}

#[test]
fn batch_of_large_rows_is_bounded_in_bytes() {
    let large_string: ArrayRef = Arc::new(StringArray::from(vec!["x".repeat(1 << 20)]));
    for large_column in [large_string.clone(), build_list(&[1], large_string)] {
        let input = build_batch([
            ("large", large_column),
            ("l", build_integer_lists(&[1_000_000])),
        ]);
        assert_eq!(explode_lists(&input).next().unwrap().num_rows(), 31);
    }
}

#[test]
fn batch_length_fits_16_bit_run_ends() {
    let run_ends = Int16Array::from(vec![1]);
    let runs = RunArray::<Int16Type>::try_new(&run_ends, &Int32Array::from(vec![5])).unwrap();
    let input = build_batch([
        ("runs", Arc::new(runs)),
        ("l", build_integer_lists(&[40_000])),
    ]);
    let row_count: usize = explode_lists(&input).map(|batch| batch.num_rows()).sum();
    assert_eq!(row_count, 40_000);
}

#[test]
fn error_after_two_explodes_has_row_index_of_reader() {
    let mut texts = vec!["1"; 70_002];
    texts[70_001] = "x";
    let inner_lists = build_list(&[70_000, 1, 0, 1], Arc::new(StringArray::from(texts)));
    let input = build_batch([("l", build_list(&[2, 0, 2], inner_lists))]);
    let batches = [Ok(input.slice(1, 1)), Ok(input.clone())];
    let reader = RecordBatchIterator::new(batches, input.schema());

    let recipe = Recipe::new().explode("l").explode("l").cast([("l", "int")]);
    let mut output = build_reshaper(&recipe, &input).reader(reader);
    let Some(ArrowError::ExternalError(error)) = output.find_map(Result::err) else {
        panic!("expected a cast error");
    };
    assert_eq!(error.downcast::<Error>().unwrap().row(), Some(3));
}

#[test]
fn required_field_may_be_null_under_null_grandparent() {
    let leaf = Arc::new(Int32Array::from(vec![None]));
    let fields = vec![Field::new("a", DataType::Int32, false)];
    // SAFETY: the leaf has the type of its field. The `parquet` crate builds a required struct in
    // this way.
    let parent = unsafe { StructArray::new_unchecked(fields.into(), vec![leaf], None) };
    let grandparent = build_struct("t", Arc::new(parent), Some(vec![false].into()));
    let input = build_batch([("s", grandparent), ("l", build_integer_lists(&[2]))]);
    let output = explode_lists(&input).next().unwrap();
    assert_eq!(output.column(0).null_count(), 2);
}

#[test]
fn zipped_lists_and_the_index_continue_across_batches() {
    // The elements of `m` have other indices than those of `l`.
    let other_lists = build_integer_lists(&[5, 70_000, 0, 2]).slice(1, 3);
    let input = build_batch([
        ("l", build_integer_lists(&[70_000, 0, 2])),
        ("m", other_lists),
    ]);
    let recipe = Recipe::new().explode_with(ExplodeOptions::new(["l", "m"]).index("i"));
    let mut rows = Vec::new();
    for batch in build_reshaper(&recipe, &input).batches(&input) {
        let batch = batch.unwrap();
        let indices = batch["i"].as_primitive::<Int64Type>();
        rows.extend(batch["m"].as_primitive::<Int32Type>().iter().zip(indices));
    }
    let long_list_rows = (0..70_000).map(|index| (Some(index + 5), Some(i64::from(index))));
    let other_rows = [
        (None, None),
        (Some(70_005), Some(0)),
        (Some(70_006), Some(1)),
    ];
    assert!(rows.into_iter().eq(long_list_rows.chain(other_rows)));
}

#[test]
fn zipped_lists_of_unequal_lengths_are_rejected() {
    let input = build_batch([
        ("l", build_integer_lists(&[1, 2])),
        ("m", build_integer_lists(&[1, 0])),
    ]);
    let recipe = Recipe::new().explode_with(ExplodeOptions::new(["l", "m"]));
    let error = build_reshaper(&recipe, &input)
        .starting_at_row(10)
        .apply(&input)
        .unwrap_err();
    assert!(matches!(
        error,
        Error::Value {
            row: 11,
            kind: ValueErrorKind::UnequalLengths,
            ..
        }
    ));
}

#[test]
fn sequence_after_an_explode_counts_across_batches() {
    let input = build_batch([("l", build_integer_lists(&[70_000, 3]))]);
    let exploded = Recipe::new().explode("l").plan(input.schema()).unwrap();
    let [Stage::Reshape(first_stage), later_stages @ ..] = exploded.stages() else {
        panic!("the first stage is a reshape");
    };
    let sequence = Expr::Const {
        value: Some(Literal::Sequence { start: 0, step: 1 }),
        anchor: FieldIndex::ROW,
    };
    let columns = vec![build_node(DataType::Int64, sequence)];
    let last_stage = Reshape::new(
        SchemaIndex::new(exploded.output().clone()),
        columns,
        Default::default(),
    );
    let later_stages = [later_stages, &[Stage::Reshape(last_stage)]].concat();
    let reshaper = Reshaper::new(&Plan::new(first_stage.clone(), later_stages, Vec::new()));
    let reader = RecordBatchIterator::new([Ok(input.clone()), Ok(input.clone())], input.schema());
    let mut values: Vec<i64> = Vec::new();
    for batch in reshaper.reader(reader) {
        values.extend(
            batch
                .unwrap()
                .column(0)
                .as_primitive::<Int64Type>()
                .values(),
        );
    }
    assert!(values.into_iter().eq(0..140_006));
}
