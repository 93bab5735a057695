//! The result of each kind of cast, at the limits of its types.

use arrow_array::{Array, StringArray};
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use nestwright_exec::CastErrorKind::{self, Inexact, Invalid, Overflow, Zone};
use nestwright_exec::Error;

use crate::fixtures::cast_array;

const PARIS: &str = "Timestamp(s, \"Europe/Paris\")";

/// A cast of one value. The types and the value are in the text forms that Arrow parses.
struct CastCase {
    source_type: &'static str,
    value: &'static str,
    target_type: &'static str,
}

fn cast_case(
    source_type: &'static str,
    value: &'static str,
    target_type: &'static str,
) -> CastCase {
    CastCase {
        source_type,
        value,
        target_type,
    }
}

impl CastCase {
    /// Asserts that the result is `expected`, with or without `lossy`.
    #[track_caller]
    fn assert_exact(&self, expected: &str) {
        self.assert_result(false, Ok(expected));
        self.assert_result(true, Ok(expected));
    }

    /// Asserts that the cast fails with `kind`, with or without `lossy`.
    #[track_caller]
    fn assert_fails(&self, kind: CastErrorKind) {
        self.assert_result(false, Err(kind));
        self.assert_result(true, Err(kind));
    }

    /// Asserts that the cast is inexact, and that its lossy result is `expected`.
    #[track_caller]
    fn assert_rounds(&self, expected: &str) {
        self.assert_result(false, Err(Inexact));
        self.assert_result(true, Ok(expected));
    }

    /// Casts a sliced array of a null and the value, and compares the result with `expected`.
    #[track_caller]
    fn assert_result(&self, lossy: bool, expected: Result<&str, CastErrorKind>) {
        let texts = StringArray::from(vec![Some(self.value), None, Some(self.value)]);
        let input = cast(&texts, &self.source_type.parse().unwrap()).unwrap();
        let target_type = self.target_type.parse().unwrap();
        let actual = match cast_array(input.slice(1, 2), &target_type, lossy) {
            Ok(output) => {
                assert!(output.logical_nulls().unwrap().is_null(0));
                Ok(array_value_to_string(&output, 1).unwrap())
            }
            Err(Error::Cast { kind, row: 1, .. }) => Err(kind),
            Err(other) => panic!("unexpected error: {other}"),
        };
        assert_eq!(actual, expected.map(String::from), "lossy: {lossy}");
    }
}

#[test]
fn casts_to_integers() {
    cast_case("Int32", "-5", "Int64").assert_exact("-5");
    cast_case("Int64", "128", "Int8").assert_fails(Overflow);
    cast_case("Int8", "-1", "UInt64").assert_fails(Overflow);
    cast_case("Boolean", "true", "Int16").assert_exact("1");
    cast_case("Float64", "-1.9", "Int32").assert_rounds("-1");
    cast_case("Float64", "NaN", "Int32").assert_fails(Overflow);
    cast_case("Float64", "9223372036854775808", "Int64").assert_fails(Overflow);
    cast_case("Float32", "9223372036854775808", "UInt64").assert_exact("9223372036854775808");
    cast_case("Decimal128(5, 2)", "-1.99", "Int8").assert_rounds("-1");
    cast_case("Decimal256(50, 40)", "7", "Int8").assert_exact("7");
    cast_case("Utf8", " 12\n", "Int32").assert_exact("12");
    cast_case("Utf8View", "1.20e1", "Int32").assert_exact("12");
    cast_case("LargeUtf8", "1.5", "Int32").assert_rounds("1");
    cast_case("Utf8", "18446744073709551615", "UInt64").assert_exact("18446744073709551615");
    cast_case("Utf8", "1e99999999999999999999", "Int64").assert_fails(Overflow);
    cast_case("Utf8", "0e99", "Int64").assert_exact("0");
    cast_case("Utf8", "", "Int32").assert_fails(Invalid);
    cast_case("Utf8", "1,000", "Int32").assert_fails(Invalid);
    cast_case("Dictionary(Int8, Utf8)", "3", "Int32").assert_exact("3");
}

#[test]
fn casts_to_decimals() {
    cast_case("Int32", "999", "Decimal32(5, 2)").assert_exact("999.00");
    cast_case("Int32", "1000", "Decimal32(5, 2)").assert_fails(Overflow);
    cast_case("Int64", "-7", "Decimal256(60, 1)").assert_exact("-7.0");
    cast_case("Int32", "1250", "Decimal128(3, -2)").assert_rounds("1300");
    cast_case("Decimal64(5, 2)", "-1.25", "Decimal128(5, 1)").assert_rounds("-1.3");
    let rounds_out_of_range = cast_case("Decimal64(5, 2)", "99.95", "Decimal128(3, 1)");
    rounds_out_of_range.assert_result(false, Err(Inexact));
    rounds_out_of_range.assert_result(true, Err(Overflow));
    cast_case("Float64", "0.1", "Decimal128(5, 2)").assert_exact("0.10");
    cast_case("Float32", "0.1", "Decimal128(20, 15)").assert_exact("0.100000000000000");
    cast_case("Float64", "1.005", "Decimal128(5, 2)").assert_rounds("1.01");
    cast_case("Float64", "1.004", "Decimal128(5, 2)").assert_rounds("1.00");
    cast_case("Float64", "inf", "Decimal128(5, 2)").assert_fails(Overflow);
    cast_case("Utf8", ".005", "Decimal128(5, 2)").assert_rounds("0.01");
    cast_case("Utf8", "0.0005", "Decimal128(5, 2)").assert_rounds("0.00");
    cast_case("Utf8", "-012.3400", "Decimal256(4, 2)").assert_exact("-12.34");
}

#[test]
fn casts_to_floats_and_booleans() {
    cast_case("Int64", "9007199254740993", "Float64").assert_rounds("9007199254740992.0");
    cast_case("Int64", "9007199254740994", "Float64").assert_exact("9007199254740994.0");
    cast_case("Int64", "9223372036854775807", "Float64").assert_rounds("9.223372036854776e18");
    cast_case("Int32", "70000", "Float16").assert_fails(Overflow);
    cast_case("Float64", "0.1", "Float32").assert_rounds("0.1");
    cast_case("Float64", "1e300", "Float32").assert_fails(Overflow);
    cast_case("Float64", "NaN", "Float32").assert_exact("NaN");
    cast_case("Decimal128(5, 2)", "0.10", "Float32").assert_exact("0.1");
    cast_case("Decimal128(30, 20)", "0.1", "Float64").assert_exact("0.1");
    cast_case("Decimal128(30, 0)", "9007199254740993", "Float64")
        .assert_rounds("9007199254740992.0");
    cast_case("Utf8", "0.10000000000000001", "Float64").assert_exact("0.1");
    cast_case("Utf8", "9007199254740993", "Float64").assert_rounds("9007199254740992.0");
    cast_case("Utf8", "1e-999", "Float64").assert_rounds("0.0");
    cast_case("Utf8", "1e999", "Float64").assert_fails(Overflow);
    cast_case("Utf8", "-Infinity", "Float64").assert_exact("-inf");
    cast_case("Utf8", "one", "Float64").assert_fails(Invalid);
    cast_case("Int32", "2", "Boolean").assert_rounds("true");
    cast_case("Utf8", "False", "Boolean").assert_exact("false");
    cast_case("Utf8", "maybe", "Boolean").assert_fails(Invalid);
}

#[test]
fn casts_to_temporal_types() {
    cast_case("Timestamp(ns)", "1969-12-31T23:59:59.999999999", "Date32")
        .assert_rounds("1969-12-31");
    cast_case("Timestamp(ms)", "2024-01-02T00:00:00", "Date32").assert_exact("2024-01-02");
    cast_case("Timestamp(ms)", "1969-12-31T23:59:59.5", "Timestamp(s)")
        .assert_rounds("1969-12-31T23:59:59");
    cast_case("Date32", "9999-01-01", "Timestamp(ns)").assert_fails(Overflow);
    cast_case("Date32", "2024-07-01", PARIS).assert_exact("2024-07-01T00:00:00+02:00");
    cast_case(PARIS, "2024-07-01T00:00:00+02:00", "Date32").assert_exact("2024-07-01");
    cast_case("Timestamp(s)", "2024-03-31T02:30:00", PARIS).assert_fails(Zone);
    let ambiguous_time = cast_case("Timestamp(s)", "2024-10-27T02:30:00", PARIS);
    ambiguous_time.assert_result(false, Err(Zone));
    ambiguous_time.assert_result(true, Ok("2024-10-27T02:30:00+02:00"));
    cast_case("Time64(ns)", "01:02:03.000000004", "Time32(s)").assert_rounds("01:02:03");
    cast_case("Utf8", "2024-01-02 03:04", "Date32").assert_rounds("2024-01-02");
    cast_case("Utf8", "2024-01-02 23:30:00-05:00", "Date32").assert_rounds("2024-01-02");
    cast_case("Utf8", "2024-02-30", "Date32").assert_fails(Invalid);
    cast_case("Utf8", "2024-01-02 03:04:05.0000000001", "Timestamp(ns)")
        .assert_rounds("2024-01-02T03:04:05");
    cast_case("Utf8", "2024-07-01 12:00:00", PARIS).assert_exact("2024-07-01T12:00:00+02:00");
    cast_case("Utf8", "-P1DT1M0.5S", "Duration(s)").assert_rounds("-PT86460S");
    cast_case("Utf8", "P1M", "Duration(s)").assert_fails(Invalid);
    cast_case("Utf8", "01:02:03.5", "Time32(s)").assert_rounds("01:02:03");
}

#[test]
fn casts_to_strings_and_binary() {
    cast_case("Float64", "0.1", "Utf8").assert_exact("0.1");
    cast_case("Decimal128(5, 2)", "1.5", "Utf8View").assert_exact("1.50");
    cast_case("Date32", "2024-01-02", "Utf8").assert_exact("2024-01-02");
    cast_case("Int32", "7", "Dictionary(Int8, Utf8)").assert_exact("7");
    cast_case("Utf8View", "ab", "Binary").assert_exact("6162");
    cast_case("Utf8", "ab", "FixedSizeBinary(2)").assert_exact("6162");
    cast_case("Binary", "ab", "FixedSizeBinary(3)").assert_fails(Invalid);
    cast_case("BinaryView", "é", "Utf8").assert_exact("é");
}
