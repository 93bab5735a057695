//! Reading JSON Lines with an inferred schema.

use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use nestwright_formats::{
    Error, Format, InferenceOptions, InferredSchema, JsonErrorKind, JsonValueKind, OnConflict,
    SchemaInferrer, scan_json,
};
use nestwright_schema_ops::Setting;
use nestwright_schema_ops::plan::{MAX_DEPTH, MAX_LEAVES};

use crate::support::*;

/// Decodes `text` with its inferred schema, and encodes it again.
fn round_trip_lines(text: impl AsRef<[u8]>) -> String {
    encode_json_lines(open_bytes(Format::JsonLines, text, None).unwrap()).unwrap()
}

fn get_read_error(text: impl AsRef<[u8]>) -> Error {
    read_bytes(Format::JsonLines, text, None).unwrap_err()
}

/// Infers one schema from the `texts` of inputs that are named by their index.
fn infer_schema(texts: &[String], options: &InferenceOptions) -> Result<InferredSchema, Error> {
    let mut inferrer = SchemaInferrer::default();
    for (index, text) in texts.iter().enumerate() {
        let name = index.to_string();
        inferrer.merge(scan_json(
            build_source(text),
            Some(&name),
            None,
            &build_control(),
        )?)?;
    }
    Ok(inferrer.into_schema(options, false)?)
}

/// Returns a line with the key `a` for each of the JSON `values`.
fn build_lines(values: &[&str]) -> String {
    values
        .iter()
        .map(|value| format!("{{\"a\":{value}}}\n"))
        .collect()
}

/// Returns 5,000 lines, which fill several chunks.
fn build_multi_chunk_text() -> String {
    let text = "x".repeat(1000);
    (0..5000)
        .map(|index| format!("{{\"n\":{index},\"text\":\"{text}\"}}\n"))
        .collect()
}

/// Returns the path of each mixed field in `texts`, with its two locations.
fn list_mixed_fields(texts: &[String]) -> Vec<String> {
    let inferred = infer_schema(texts, &InferenceOptions::default()).unwrap();
    let fields = inferred.mixed_fields().iter();
    fields
        .map(|field| format!("{}: {}, {}", field.path, field.first.1, field.conflicting.1))
        .collect()
}

#[test]
fn fields_are_ordered_by_first_occurrence() {
    let input_lines = [
        r#"{"z":1,"s":{"y":true}}"#,
        r#"{"a":"x","s":{"b":[{"k":1},null,{"j":2}],"y":null}}"#,
        r#"{}"#,
    ];
    let expected = [
        r#"{"z":1,"s":{"y":true,"b":null},"a":null}"#,
        r#"{"z":null,"s":{"y":null,"b":[{"k":1,"j":null},null,{"k":null,"j":2}]},"a":"x"}"#,
        r#"{"z":null,"s":null,"a":null}"#,
    ];
    assert_eq!(
        round_trip_lines(input_lines.join("\n"))
            .lines()
            .collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn the_last_line_adds_a_field_and_widens_another() {
    let output = round_trip_lines(build_multi_chunk_text() + r#"{"late":true,"n":0.5}"#);
    let mut lines = output.lines();
    assert_eq!(
        lines.next_back(),
        Some(r#"{"n":0.5,"text":null,"late":true}"#)
    );
    let text = "x".repeat(1000);
    let build_line = |index| format!(r#"{{"n":{index}.0,"text":"{text}","late":null}}"#);
    assert!(lines.eq((0..5000).map(build_line)));
}

#[test]
fn numbers_get_the_first_lossless_type() {
    use DataType::*;
    let digits_50 = "7".repeat(50);
    let digits_90 = "7".repeat(90);
    let quoted_digits_90 = format!("\"{digits_90}\"");
    // The input values, their type, and the output values if those differ from the input.
    let cases: [(&[&str], DataType, &[&str]); 20] = [
        (&["-9223372036854775808", "9223372036854775807"], Int64, &[]),
        (&["0", "18446744073709551615"], UInt64, &[]),
        (&["-1", "18446744073709551615"], Decimal128(38, 0), &[]),
        (&["18446744073709551616"], Decimal128(38, 0), &[]),
        (&["-9223372036854775809"], Decimal128(38, 0), &[]),
        (&["1", &digits_50], Decimal256(76, 0), &[]),
        (&[&digits_90, "1"], Utf8, &[&quoted_digits_90, "\"1\""]),
        (
            &["9007199254740992", "0.5"],
            Float64,
            &["9007199254740992.0", "0.5"],
        ),
        (
            &["9007199254740993", "0.25"],
            Decimal128(38, 2),
            &["9007199254740993.00", "0.25"],
        ),
        (
            &["-9007199254740993", "25e-4"],
            Decimal128(38, 4),
            &["-9007199254740993.0000", "0.0025"],
        ),
        (
            &["9007199254740993.0"],
            Decimal128(38, 0),
            &["9007199254740993"],
        ),
        (&["99999999999999.99"], Decimal128(38, 2), &[]),
        (&["1700000000.123456789"], Decimal128(38, 9), &[]),
        (
            &[
                "0.30000000000000004",
                "-0.0",
                "5e-324",
                "1.7976931348623157e+308",
            ],
            Float64,
            &[],
        ),
        (
            &["0.10000000000000001", "0.1000000000000000055511", "1E2"],
            Float64,
            &["0.1", "0.1", "100.0"],
        ),
        (
            &["1e400", "1e-400", "1e99999999999"],
            Utf8,
            &["\"1e400\"", "\"1e-400\"", "\"1e99999999999\""],
        ),
        (
            &["1", "NaN", "-Infinity"],
            Float64,
            &["1.0", "\"NaN\"", "\"-Infinity\""],
        ),
        (&["\"NaN\"", "1.5", "\"Infinity\""], Float64, &[]),
        (&["\"NaN\"", "\"x\""], Utf8, &[]),
        (
            &["9007199254740993", "NaN"],
            Utf8,
            &["\"9007199254740993\"", "\"NaN\""],
        ),
    ];
    for (values, data_type, output_values) in cases {
        let text = build_lines(values);
        let batch = read_bytes(Format::JsonLines, &text, None).unwrap();
        assert_eq!(batch.column(0).data_type(), &data_type, "{values:?}");
        let expected_values = if output_values.is_empty() {
            values
        } else {
            output_values
        };
        assert_eq!(round_trip_lines(text), build_lines(expected_values));
    }
}

#[test]
fn empty_and_null_values_are_preserved() {
    for values in [
        &["null"][..],
        &["{}", "null"],
        &["[]", "null", "[null]"],
        &["[[],[{}]]"],
        &["\"\"", "null"],
    ] {
        assert_eq!(round_trip_lines(build_lines(values)), build_lines(values));
    }
    let batch = read_bytes(Format::JsonLines, build_lines(&["null"]), None).unwrap();
    assert_eq!(batch.column(0).data_type(), &DataType::Null);
    assert_eq!(
        round_trip_lines(build_lines(&["{}", "null", "{\"b\":1}"])),
        build_lines(&["{\"b\":null}", "null", "{\"b\":1}"])
    );
    assert_eq!(round_trip_lines("{}\n{}\n"), "{}\n{}\n");
    assert_eq!(round_trip_lines(" \n"), "");
}

#[test]
fn mixed_scalars_are_strings_and_mixed_containers_are_json_text() {
    // The input values, whether the field is JSON text, and the strings that it stores.
    let cases: [(&[&str], bool, &[&str]); 5] = [
        (
            &["1.10", r#""a\"b""#, "true"],
            false,
            &["1.10", "a\"b", "true"],
        ),
        (&["\"NaN\"", "1", "\"x\""], false, &["NaN", "1", "x"]),
        (&["\"1\"", "1", "[1]"], true, &["\"1\"", "1", "[1]"]),
        (&["[]", "{}"], true, &["[]", "{}"]),
        (
            &["false", "{ \"k\": [1.0,\n \"é \\\" \\\\\" ], \"k\": 2 }"],
            true,
            &["false", r#"{"k":[1.0,"é \" \\"],"k":2}"#],
        ),
    ];
    for (values, is_json_text, expected) in cases {
        let batch = read_bytes(Format::JsonLines, build_lines(values) + "{}", None).unwrap();
        let field = batch.schema_ref().field(0);
        assert_eq!(
            field.extension_type_name(),
            is_json_text.then_some("arrow.json")
        );
        assert_eq!(field.metadata().is_empty(), !is_json_text);
        let actual: Vec<_> = batch.column(0).as_string::<i32>().iter().collect();
        let expected: Vec<_> = expected.iter().copied().map(Some).chain([None]).collect();
        assert_eq!(actual, expected);
    }
}

#[test]
fn a_mixed_field_has_two_locations() {
    let lines = [
        r#"{"s":[{"a.b":null}]}"#,
        "",
        r#"{"s":[{"a.b":1}],"t":{"u":1}}"#,
        r#"{"s":[{"a.b":"1"}],"t":{"u":true}}"#,
        r#"{"t":true}"#,
    ];
    let expected = ["s.`a.b`: line 3, line 4", "t: line 3, line 5"];
    assert_eq!(list_mixed_fields(&[lines.join("\n")]), expected);

    let text = build_multi_chunk_text() + "{\"n\":[]}\n{\"n\":1}";
    assert_eq!(list_mixed_fields(&[text]), ["n: line 1, line 5001"]);

    let text = build_lines(&["\"NaN\"", "1", "\"x\""]);
    assert_eq!(list_mixed_fields(&[text]), ["a: line 2, line 3"]);

    let texts = [&[][..], &["null", "1"], &["2"], &["true"]].map(build_lines);
    assert_eq!(list_mixed_fields(&texts), ["a: line 2 of 1, line 1 of 3"]);
}

#[test]
fn the_conflict_error_lists_the_mixed_fields_that_are_not_removed() {
    let mut options = InferenceOptions::default();
    options.on_conflict = OnConflict::Error;
    let text = r#"{"a":1,"b":[1,"x"],"c":{}} {"a":"x","c":1}"#;
    let inferred = infer_schema(&[text.into()], &options).unwrap();
    let error = inferred.check_fields(&["c".into()]).unwrap_err();
    let JsonErrorKind::MixedFields(fields) = error.kind() else {
        panic!("expected mixed fields, found {error:?}");
    };
    assert_eq!(fields[..], inferred.mixed_fields()[..2]);
    assert_eq!(fields[0].first.0, JsonValueKind::Number);
    assert_eq!(fields[1].suggested_type, "array<string>");
    assert!(error.hint().unwrap().contains_setting(Setting::Type));
    let all_paths = ["a", "b", "c"].map(String::from);
    assert_eq!(inferred.check_fields(&all_paths).unwrap(), []);
}

#[test]
fn duplicate_keys_in_one_object_are_rejected() {
    for object in [r#"{"k":1,"k":2}"#, r#"{"k":null,"j":1,"\u006b":2}"#] {
        let error = get_read_error(build_lines(&["{}", object]));
        assert_json_error(&error, Some(2), Some("a.k"), JsonErrorKind::DuplicateKey);
    }
    let distinct_keys = "{\"k\":1,\"K\":2,\"\":3}\n";
    assert_eq!(round_trip_lines(distinct_keys), distinct_keys);
}

#[test]
fn encodings_line_endings_and_indentation_do_not_change_the_result() {
    for expected in [
        build_lines(&["{\"é\":\"😀\"}", "{\"é\":\"}\\n{\"}"]),
        build_multi_chunk_text(),
    ] {
        let utf16_text: Vec<u8> = format!("\u{feff}{expected}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert!(round_trip_lines(utf16_text) == expected);
        for text in [
            expected.replace('\n', "\r\n"),
            expected.replace('\n', "\r"),
            expected.replace('\n', ""),
            expected.replace('\n', "\n  \n\n"),
            expected.replace("\":", "\":\n").replace("}\n", "\n}\n"),
            format!("\u{feff}{}", expected.replace('\n', "\n\u{feff}")),
        ] {
            let prefix: String = text.chars().take(40).collect();
            assert!(round_trip_lines(&text) == expected, "{prefix:?}");
        }
    }
}

#[test]
fn a_line_may_be_longer_than_a_chunk() {
    let text = build_lines(&["\"a\"", &format!("\"{}\"", "é".repeat(3 << 20)), "\"b\""]);
    assert!(round_trip_lines(&text) == text);
}

#[test]
fn a_top_level_value_that_is_not_an_object_is_reported_with_its_line() {
    for (input, expected_line, expected_text) in [
        ("{}\n[{\"a\":1}]".to_owned(), 2, "[{\"a\":1}]"),
        ("{\"a\":1},\n{\"a\":2}".to_owned(), 1, ","),
        ("{\"a\":1}\nnull".to_owned(), 2, "null"),
        (build_multi_chunk_text().replace("}\n", "},\n"), 1, ","),
        (build_multi_chunk_text() + "text", 5001, "text"),
    ] {
        let Error::NotJsonObject { line, text, .. } = get_read_error(input) else {
            panic!("expected NotJsonObject for {expected_text:?}");
        };
        assert_eq!(line, expected_line);
        assert_eq!(text, expected_text);
    }
}

#[test]
fn a_malformed_object_is_reported_with_its_line_and_field() {
    use JsonErrorKind::{InvalidUtf8, Syntax, UnexpectedEnd};
    let cases: [(&[u8], _, _, _); 4] = [
        (
            b"{\"a\":1}\n{\"a\":1\n{\"a\":1}",
            2,
            None,
            Syntax("expected `,` or `}`".into()),
        ),
        (b"{\"a\":1}\n{\"a\":\"x", 2, Some("a"), UnexpectedEnd),
        (b"{\"a\":\"caf\xe9\"}", 1, Some("a"), InvalidUtf8),
        (b"{\"a\":01}", 1, Some("a"), Syntax("invalid number".into())),
    ];
    for (text, line, path, kind) in cases {
        assert_json_error(&get_read_error(text), Some(line), path, kind);
    }
}

#[test]
fn nesting_is_read_up_to_the_depth_limit() {
    for (prefix, suffix) in [("[", "]"), ("{\"b\":", "}")] {
        let build_nested_line = |depth| {
            build_lines(&[&format!(
                "{}1{}",
                prefix.repeat(depth),
                suffix.repeat(depth)
            )])
        };
        assert_eq!(
            round_trip_lines(build_nested_line(MAX_DEPTH)),
            build_nested_line(MAX_DEPTH)
        );
        for depth in [MAX_DEPTH + 1, 1_000_000] {
            let error = get_read_error(build_nested_line(depth));
            assert!(
                matches!(&error, Error::Json(error) if *error.kind() == JsonErrorKind::TooDeep),
                "{error:?}"
            );
        }
    }
}

#[test]
fn fields_are_inferred_up_to_the_leaf_limit() {
    let infer_distinct_keys = |key_count: usize| {
        let lines = (0..key_count).map(|index| format!("{{\"k{index}\":1}}\n"));
        infer_schema(&[lines.collect()], &InferenceOptions::default())
    };
    let inferred = infer_distinct_keys(MAX_LEAVES).unwrap();
    assert_eq!(inferred.schema().fields().len(), MAX_LEAVES);

    let Error::Json(error) = infer_distinct_keys(MAX_LEAVES + 1).unwrap_err() else {
        panic!("expected a JSON error");
    };
    assert_eq!(*error.kind(), JsonErrorKind::TooManyFields);
}
