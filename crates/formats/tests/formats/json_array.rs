//! Tests of JSON files that are one array of objects.

use std::io::{self, Read};
use std::sync::Arc;

use arrow_array::RecordBatch;
use nestwright_formats::{Error, Format, JsonErrorKind, JsonLayout, Options, detect_json_layout};
use nestwright_schema_ops::text::parse_ddl;

use crate::support::*;

fn read_json(text: impl AsRef<[u8]>) -> Result<RecordBatch, Error> {
    read_bytes(Format::JsonLines, text, None)
}

/// Returns about 5 MiB of objects. Their strings and nested arrays resemble element boundaries.
fn build_objects() -> Vec<String> {
    let build_object = |index: usize| {
        let padding = "x".repeat(index % 2000);
        format!(r#"{{"id":{index},"s":"{padding}\\\"}},{{\\","l":[{{"a":1}},{{"a":2}}]}}"#)
    };
    (0..5000).map(build_object).collect()
}

#[test]
fn an_array_has_the_same_rows_as_its_lines() {
    let objects = build_objects();
    let expected = read_json(objects.join("\n")).unwrap();
    assert_eq!(expected.num_rows(), objects.len());
    for (prefix, separator, suffix) in [("[", ",", "]"), ("\u{feff} [\r\n", "\n ,\n", "\n]\n")] {
        let text = format!("{prefix}{}{suffix}", objects.join(separator));
        let reader = open_bytes(Format::JsonLines, &text, None).unwrap();
        assert!(reader.count() > 1);
        assert!(read_json(text).unwrap() == expected);
    }
}

#[test]
fn elements_and_whitespace_may_be_longer_than_a_chunk() {
    let spaces = " ".repeat(3 << 20);
    let object = format!(r#"{{"a":"{spaces}"}}"#);
    let text = format!("{spaces}[{object}{spaces},{{}}]{spaces}");
    assert!(read_json(&text).unwrap() == read_json(format!("{object}\n{{}}")).unwrap());
    assert!(detect_json_layout(&build_source(text)).unwrap().is_array);
}

#[test]
fn an_array_may_be_empty_or_utf16() {
    assert_eq!(read_json(" [ ] ").unwrap().num_rows(), 0);
    let code_units = "\u{feff}[{\"a\":\"é\"}]".encode_utf16();
    let bytes: Vec<u8> = code_units.flat_map(u16::to_le_bytes).collect();
    assert_eq!(
        read_json(bytes).unwrap(),
        read_json(r#"{"a":"é"}"#).unwrap()
    );
}

#[test]
fn every_proper_prefix_of_an_array_is_an_error() {
    let text = r#"[ {"a":"x]"} , {"a":"y"} ]"#;
    for length in 1..text.len() {
        match read_json(&text[..length]).unwrap_err() {
            Error::TruncatedJsonArray { line: 1 } => {}
            error => assert!(
                matches!(&error, Error::Json(error) if *error.kind() == JsonErrorKind::UnexpectedEnd),
                "{length}: {error:?}"
            ),
        }
    }
    let error = read_json(format!("[{}", build_objects().join(",\n"))).unwrap_err();
    assert!(matches!(error, Error::TruncatedJsonArray { line: 5000 }));
}

#[test]
fn an_unexpected_token_is_reported_with_its_line() {
    for (input, expected_line, expected_text) in [
        ("[1]", 1, "1]"),
        ("[{},\nnull]", 2, "null]"),
        ("[[{}]]", 1, "[{}]]"),
        ("[,{}]", 1, ",{}]"),
        ("[{},,{}]", 1, ",{}]"),
        ("[{},\n]", 2, "]"),
        ("[{}\n{}]", 2, "{}]"),
        ("[{}}", 1, "}"),
        ("[{}]\n[{}]", 2, "[{}]"),
        ("[]\n\n{}", 3, "{}"),
    ] {
        let Err(Error::InvalidJsonArray { line, text, .. }) = read_json(input) else {
            panic!("expected InvalidJsonArray for {input:?}");
        };
        assert_eq!((line, text.as_str()), (expected_line, expected_text));
    }
}

#[test]
fn an_error_in_an_element_has_its_line_and_precedes_later_errors() {
    let text = format!("[\n{},\n{{\"id\":01}} 7]", build_objects().join(",\n"));
    let kind = JsonErrorKind::Syntax("invalid number".into());
    assert_json_error(&read_json(text).unwrap_err(), Some(5002), Some("id"), kind);
}

#[test]
fn a_malformed_element_is_reported_without_reading_to_the_size_limit() {
    let endless_pipe = b"[{\"a\":1 {".chain(io::repeat(b' '));
    let schema = Arc::new(parse_ddl("a int").unwrap());
    let reader = Format::JsonLines.read_pipe(endless_pipe, Some(schema), &build_control());
    let error = concat_reader(reader.unwrap()).unwrap_err();
    let kind = JsonErrorKind::Syntax("expected `,` or `}`".into());
    assert_json_error(&error, Some(1), None, kind);
}

#[test]
fn an_array_is_written_with_one_element_on_each_line() {
    let options = Options {
        json_array: true,
        ..Options::default()
    };
    let write_array =
        |batch: RecordBatch| write_with_options(Format::JsonLines, &[batch], &options).unwrap();
    let batch = read_json("{\"a\":1}\n{\"a\":2}").unwrap();
    assert_eq!(write_array(batch.slice(0, 0)), b"[]\n");
    assert_eq!(write_array(batch), b"[\n{\"a\":1},\n{\"a\":2}\n]\n");

    let objects = build_objects();
    let text = write_array(read_json(objects.join("\n")).unwrap());
    assert!(text == format!("[\n{}\n]\n", objects.join(",\n")).as_bytes());
}

#[test]
fn the_layout_depends_on_the_first_token() {
    for (text, is_array) in [("", false), ("{\"a\":[]}", false), ("\u{feff}\n[]", true)] {
        let expected = JsonLayout {
            compression: None,
            is_array,
        };
        assert_eq!(detect_json_layout(&build_source(text)).unwrap(), expected);
    }
}
