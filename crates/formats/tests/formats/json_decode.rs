//! Reading JSON Lines with a declared schema.

use nestwright_formats::{Error, JsonErrorKind};
use nestwright_schema_ops::text::parse_ddl;

use crate::support::*;

/// Decodes `text` with the schema `ddl`, and encodes it again without the final newline.
fn round_trip_lines(ddl: &str, text: &str) -> Result<String, Error> {
    let output = encode_json_lines(open_json_lines(ddl, text)?)?;
    Ok(output.trim_end().into())
}

/// Decodes the JSON `value` as the field `a` of `data_type`, and encodes it again.
fn round_trip_value(data_type: &str, value: &str) -> Result<String, Error> {
    let line = round_trip_lines(&format!("a {data_type}"), &format!("{{\"a\":{value}}}"))?;
    Ok(line["{\"a\":".len()..line.len() - 1].into())
}

#[test]
fn the_schema_orders_the_fields_and_missing_keys_are_null() {
    let ddl = "b int, a struct<x: int, y: int>, c string";
    let actual = round_trip_lines(ddl, r#"{"a":{"y":1},"b":2}"#).unwrap();
    assert_eq!(actual, r#"{"b":2,"a":{"x":null,"y":1},"c":null}"#);
}

#[test]
fn unknown_and_duplicate_keys_are_rejected() {
    let text = "{\"s\":[]}\n{\"s\":[{\"x\":1,\"y\":2}]}";
    let error = round_trip_lines("s array<struct<x: int>>", text).unwrap_err();
    assert_json_error(&error, Some(2), Some("s.y"), JsonErrorKind::UnknownField);

    let error = round_trip_lines("a int", r#"{"a":1,"a":2}"#).unwrap_err();
    assert_json_error(&error, Some(1), Some("a"), JsonErrorKind::DuplicateKey);
}

#[test]
fn a_required_field_needs_a_value_unless_its_parent_is_null() {
    let ddl = "s struct<x: int not null>";
    let actual = round_trip_lines(ddl, "{}\n{\"s\":{\"x\":1}}").unwrap();
    assert_eq!(actual, "{\"s\":null}\n{\"s\":{\"x\":1}}");
    for (text, kind) in [
        (r#"{"s":{}}"#, JsonErrorKind::MissingField),
        (r#"{"s":{"x":null}}"#, JsonErrorKind::UnexpectedNull),
    ] {
        assert_json_error(
            &round_trip_lines(ddl, text).unwrap_err(),
            Some(1),
            Some("s.x"),
            kind,
        );
    }
}

#[test]
fn lossless_conversions_are_accepted() {
    for (data_type, value, expected) in [
        ("int", "12.0", "12"),
        ("bigint", "1.2e1", "12"),
        ("bigint", "\"9007199254740993\"", "9007199254740993"),
        ("float", "0.1", "0.1"),
        ("double", "9007199254740994", "9007199254740994.0"),
        ("double", "0e0", "0.0"),
        ("float", "\"-Infinity\"", "\"-Infinity\""),
        ("decimal(5,2)", "1.500", "1.50"),
        ("decimal(5,2)", "\"-0.01\"", "-0.01"),
        ("boolean", "\"true\"", "true"),
        ("date", "\"2024-02-29\"", "\"2024-02-29\""),
        (
            "timestamp",
            "\"2024-05-01 11:30:00.25+02:00\"",
            "\"2024-05-01T09:30:00.250Z\"",
        ),
        ("binary", "\"AP8=\"", "\"AP8=\""),
        ("string", "1.10", "\"1.10\""),
        ("string", "{\"k\": [1, true]}", r#""{\"k\": [1, true]}""#),
        (
            "map<string,int>",
            "{\"k\":1,\"k\":null}",
            "{\"k\":1,\"k\":null}",
        ),
        ("map<int,int>", "[{\"key\":1,\"value\":2}]", "{\"1\":2}"),
    ] {
        let actual = round_trip_value(data_type, value).unwrap();
        assert_eq!(actual, expected, "{value} as {data_type}");
    }
}

#[test]
fn lossy_conversions_are_rejected() {
    for (data_type, value) in [
        ("int", "1.5"),
        ("int", "2147483648"),
        ("int", "\"\""),
        ("bigint", "9223372036854775808"),
        ("bigint", "1e-1"),
        ("bigint", "NaN"),
        ("bigint", "true"),
        ("float", "16777217"),
        ("float", "1e39"),
        ("double", "9007199254740993"),
        ("double", "1e400"),
        ("double", "1e-400"),
        ("decimal(5,2)", "1.005"),
        ("decimal(5,2)", "1000"),
        ("boolean", "1"),
        ("date", "\"2024-05-01T09:30:00\""),
        ("date", "20240501"),
        ("timestamp", "\"2024-05-01T09:30:00.123456789Z\""),
        ("timestamp", "1714555800"),
        ("binary", "1234"),
        ("void", "1"),
        ("array<int>", "{}"),
        ("struct<x:int>", "[1]"),
    ] {
        let schema = parse_ddl(&format!("a {data_type}")).unwrap();
        let kind = JsonErrorKind::TypeMismatch {
            value: value.into(),
            data_type: schema.field(0).data_type().clone(),
        };
        let error = round_trip_value(data_type, value).unwrap_err();
        assert_json_error(&error, Some(1), Some("a"), kind);
    }
    let error = round_trip_value("map<int,int>", r#"{"x":1}"#).unwrap_err();
    assert_eq!(error.path(), Some("a.key"));
}
