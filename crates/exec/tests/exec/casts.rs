//! The errors of casts, and casts between all layouts.

use std::sync::Arc;

use arrow_array::*;
use arrow_schema::{DataType, Field};
use nestwright_exec::{CastErrorKind, Error};
use nestwright_schema_ops::{Recipe, Setting, can_cast};

use crate::fixtures::{build_batch, build_reshaper, build_struct, cast_array};

/// Asserts that `error` is a cast error with these fields.
#[track_caller]
fn assert_cast_error(
    error: &Error,
    expected_row: u64,
    expected_value: &str,
    expected_kind: CastErrorKind,
) {
    let Error::Cast {
        row, value, kind, ..
    } = error
    else {
        panic!("expected a cast error, found {error:?}");
    };
    assert_eq!(*row, expected_row);
    assert_eq!(value, expected_value);
    assert_eq!(*kind, expected_kind);
}

#[test]
fn values_without_text_form_are_errors() {
    let invalid_utf8 = Arc::new(BinaryArray::from(vec![&b"\xff"[..]]));
    let error = cast_array(invalid_utf8, &DataType::Utf8, true).unwrap_err();
    assert_cast_error(&error, 0, "ff", CastErrorKind::Invalid);

    let invalid_time = Arc::new(Time32SecondArray::from(vec![86_401]));
    let error = cast_array(invalid_time, &DataType::Utf8, true).unwrap_err();
    assert_cast_error(&error, 0, "86401", CastErrorKind::Overflow);
}

#[test]
fn error_has_path_row_and_value() {
    let texts = Arc::new(StringArray::from(vec!["1", "x\n"]));
    let error = cast_array(texts, &DataType::Int32, false).unwrap_err();
    let error = error.with_row_offset(10);
    assert_eq!(error.path(), Some("a"));
    assert_cast_error(&error, 11, r#""x\n""#, CastErrorKind::Invalid);
    assert_eq!(
        error.to_string(),
        r#"cannot cast a to int: "x\n" at row index 11 does not parse"#
    );
}

#[test]
fn error_describes_first_visible_failure() {
    let texts = Arc::new(StringArray::from(vec!["x", "1", "1.5", "1e99"]));
    let nulls = vec![false, true, true, true].into();
    let input = build_batch([("s", build_struct("a", texts, Some(nulls)))]);
    let reshaper = build_reshaper(&Recipe::new().cast([("s.a", "int")]), &input);
    let error = reshaper.apply(&input).unwrap_err();
    assert_cast_error(&error, 2, r#""1.5""#, CastErrorKind::Inexact);
    assert!(error.hint().unwrap().contains_setting(Setting::Lossy));
}

#[test]
fn cast_to_boolean_covers_long_arrays() {
    let mut numbers: Vec<_> = (0..20_000).map(|index| index % 2).collect();
    numbers[19_998] = 7;
    let expected: BooleanArray = numbers.iter().map(|&number| Some(number != 0)).collect();
    let input: ArrayRef = Arc::new(Int32Array::from(numbers));
    let output = cast_array(input.clone(), &DataType::Boolean, true).unwrap();
    assert_eq!(output.to_data(), expected.to_data());
    let error = cast_array(input, &DataType::Boolean, false).unwrap_err();
    assert_cast_error(&error, 19_998, "7", CastErrorKind::Inexact);
}

#[test]
fn doubles_round_trip_through_text() {
    let mut rng = fastrand::Rng::with_seed(1);
    let random_doubles = std::iter::repeat_with(|| f64::from_bits(rng.u64(..)))
        .filter(|double| double.is_finite())
        .take(5000);
    let powers_of_two = (-1074..1024).map(|exponent| 2_f64.powf(exponent.into()));
    let doubles = Float64Array::from_iter_values(random_doubles.chain(powers_of_two));
    let doubles: ArrayRef = Arc::new(doubles);
    let texts = cast_array(doubles.clone(), &DataType::Utf8, false).unwrap();
    let parsed = cast_array(texts, &DataType::Float64, false).unwrap();
    assert_eq!(&parsed, &doubles);
}

/// Returns leaf types of every family, each also dictionary encoded and run-end encoded.
fn list_leaf_types() -> Vec<DataType> {
    let plain_names = "Null; Boolean; Int8; UInt64; Float16; Float64; Decimal32(5, 1); \
        Decimal256(70, 30); Utf8; LargeUtf8; Utf8View; Binary; LargeBinary; BinaryView; \
        FixedSizeBinary(1); Date32; Date64; Timestamp(ms); Timestamp(ns, \"+01:00\"); Time32(s); \
        Time64(us); Duration(s); Duration(ns); Interval(DayTime)";
    let mut types = Vec::new();
    for name in plain_names.split(';') {
        let plain_type: DataType = name.parse().unwrap();
        let run_ends = Field::new("run_ends", DataType::Int32, false);
        let values = Field::new("values", plain_type.clone(), true);
        types.extend([
            DataType::Dictionary(DataType::Int8.into(), plain_type.clone().into()),
            DataType::RunEndEncoded(run_ends.into(), values.into()),
            plain_type,
        ]);
    }
    types
}

/// Returns a sliced array of `data_type` with one value, if the type has any, and one null.
fn build_sample_array(data_type: &DataType) -> ArrayRef {
    for text in ["1", "1970-01-02", "00:00:01", "PT1S", "1 day"] {
        let texts = Arc::new(StringArray::from(vec![None, Some(text), None]));
        if let Ok(array) = cast_array(texts, data_type, false) {
            return array.slice(1, 2);
        }
    }
    new_null_array(data_type, 3).slice(1, 2)
}

#[test]
fn every_pair_that_planning_allows_converts_in_every_layout() {
    let types = list_leaf_types();
    for source_type in &types {
        let input = build_sample_array(source_type);
        for target_type in types.iter().filter(|target| can_cast(source_type, target)) {
            let context = format!("{source_type} to {target_type}");
            // Arrow cannot build a dictionary of intervals.
            let is_unsupported = matches!(
                target_type,
                DataType::Dictionary(_, values) if matches!(**values, DataType::Interval(_))
            );
            match cast_array(input.clone(), target_type, true) {
                Ok(output) => {
                    assert_eq!(output.logical_nulls(), input.logical_nulls(), "{context}");
                }
                Err(Error::Cast {
                    kind: CastErrorKind::Invalid,
                    row: 0,
                    ..
                }) => {}
                Err(Error::Arrow { .. }) if is_unsupported => {}
                Err(error) => panic!("{context}: {error}"),
            }
        }
    }
}
