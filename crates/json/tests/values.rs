//! Top-level values of any kind, as the cells of a string column contain them.
//!
//! The tests of `nestwright-formats` cover each type and each error through JSON Lines.

use arrow_schema::{DataType, Field};
use nestwright_json::{DecodeOptions, Error, ErrorKind, JsonDecoder, JsonEncoder, SchemaInferrer};
use nestwright_schema_ops::text::{format_type, parse_type};

fn infer_type(values: &[&str], skip_invalid: bool) -> Result<DataType, Error> {
    let mut inferrer = SchemaInferrer::default();
    for value in values {
        inferrer.scan_text(value.as_bytes(), skip_invalid)?;
    }
    Ok(inferrer.into_field()?.data_type().clone())
}

/// Returns the JSON text of each value of `decoder`.
fn encode_values(decoder: JsonDecoder) -> Vec<String> {
    let array = decoder.finish().unwrap();
    array.to_data().validate_full().unwrap();
    let mut encoder = JsonEncoder::new(&array).unwrap();
    let encode_value = |index| {
        let mut text = Vec::new();
        encoder.encode_value(index, &mut text).unwrap();
        String::from_utf8(text).unwrap()
    };
    (0..array.len()).map(encode_value).collect()
}

#[test]
fn scalars_arrays_and_nulls_round_trip() {
    for values in [
        ["1", "null", "-20"],
        ["\"a\"", "\"\"", "null"],
        ["[0.5,null]", "[]", "null"],
        ["null", r#"{"a":[true]}"#, r#"{"a":null}"#],
    ] {
        let field = Field::new("value", infer_type(&values, false).unwrap(), true);
        let mut decoder = JsonDecoder::new(&field).unwrap();
        for value in values {
            assert_eq!(decoder.decode_value(value.as_bytes()).unwrap(), value.len());
        }
        assert_eq!(encode_values(decoder), values);
    }
}

#[test]
fn decoding_stops_at_the_end_of_the_first_value() {
    let field = Field::new("value", DataType::Int64, true);
    let mut decoder = JsonDecoder::new(&field).unwrap();
    assert_eq!(decoder.decode_value(b"  12 34").unwrap(), 4);
}

#[test]
fn invalid_texts_do_not_affect_the_type_if_they_are_skipped() {
    for invalid in [r#"{"a":0.5,"b":"#, r#"{"b":1} 2"#, r#"{"b":"\ud800"}"#, ""] {
        let values = [r#" {"a":1} "#, invalid];
        assert!(infer_type(&values, false).unwrap_err().is_invalid_value());
        assert_eq!(
            format_type(&infer_type(&values, true).unwrap()),
            "struct<a:bigint>"
        );
    }
}

#[test]
fn a_failed_text_appends_nothing() {
    let ddl = "struct<s:string,l:array<struct<i:int,b:boolean>>,m:map<string,array<double>>>";
    let field = Field::new("value", parse_type(ddl).unwrap(), true);
    let valid =
        r#"{"s":"é","l":[{"i":1,"b":null},null,{"i":null,"b":true}],"m":{"k":[0.5],"j":null}}"#;
    let mut decoder = JsonDecoder::new(&field).unwrap();
    let mut expected = Vec::new();
    for length in 0..valid.len() {
        let error = decoder
            .decode_text(&valid.as_bytes()[..length])
            .unwrap_err();
        assert!(error.is_invalid_value());
        decoder
            .decode_text(format!("{valid},").as_bytes())
            .unwrap_err();
        expected.push(match length % 3 {
            0 => "null",
            1 => valid,
            _ => r#"{"s":null,"l":null,"m":null}"#,
        });
        match length % 3 {
            0 => decoder.append_null(),
            1 => decoder.decode_text(valid.as_bytes()).unwrap(),
            _ => decoder.decode_text(b"[ ]").unwrap(),
        }
    }
    assert_eq!(encode_values(decoder), expected);
}

#[test]
fn an_extra_key_is_an_error_or_is_dropped() {
    let field = Field::new("value", parse_type("struct<a:int>").unwrap(), true);
    let text = br#"{"x":{"a":[2]},"a":1,"y":null}"#;
    let mut decoder = JsonDecoder::new(&field).unwrap();
    let error = decoder.decode_text(text).unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::UnknownField);
    assert!(!error.is_invalid_value());
    assert!(
        decoder
            .decode_text(&text[..10])
            .unwrap_err()
            .is_invalid_value()
    );

    let options = DecodeOptions {
        drop_extra: true,
        ..DecodeOptions::default()
    };
    let mut decoder = JsonDecoder::with_options(&field, options).unwrap();
    decoder.decode_text(text).unwrap();
    assert_eq!(encode_values(decoder), [r#"{"a":1}"#]);
}
