//! CSV and TSV output: quoting, formula escapes, and the text of each type.

use std::io::Cursor;
use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema};
use arrow_select::concat::concat_batches;
use nestwright_formats::{CodecKind, Error, Format, JsonErrorKind, Options};
use nestwright_testkit::{TypeSet, choose_one, for_each_seed, generate_batch, generate_schema};
use serde_json::value::RawValue;

use crate::support::*;

type Row = Vec<Option<String>>;

/// Returns the text of `batches` in `format`, and the number of escaped cells.
fn write_text(format: Format, batches: &[RecordBatch], csv_raw: bool) -> (String, u64) {
    let options = Options {
        csv_raw,
        ..Options::default()
    };
    let mut bytes = Vec::new();
    let summary = format
        .write(
            build_reader(batches),
            &mut bytes,
            &options,
            &build_control(),
        )
        .unwrap();
    let row_count: usize = batches.iter().map(RecordBatch::num_rows).sum();
    assert_eq!(summary.rows, row_count as u64);
    assert_eq!(summary.bytes, bytes.len() as u64);
    (String::from_utf8(bytes).unwrap(), summary.escaped_cells)
}

/// Parses RFC 4180 `text`. An empty field without quotes is `None`.
fn parse_rows(text: &str, delimiter: char) -> Vec<Row> {
    let (mut rows, mut row, mut cell) = (Vec::new(), Vec::new(), None::<String>);
    let mut is_quoted = false;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' if is_quoted && characters.next_if_eq(&'"').is_some() => {
                cell.as_mut().unwrap().push('"')
            }
            '"' if is_quoted => is_quoted = false,
            '"' => {
                assert_eq!(cell.replace(String::new()), None);
                is_quoted = true;
            }
            _ if is_quoted => cell.as_mut().unwrap().push(character),
            '\r' | '\n' => {
                assert_eq!((character, characters.next()), ('\r', Some('\n')));
                row.push(cell.take());
                rows.push(std::mem::take(&mut row));
            }
            _ if character == delimiter => row.push(cell.take()),
            _ => cell.get_or_insert_default().push(character),
        }
    }
    assert!(row.is_empty() && cell.is_none());
    rows
}

/// Returns `strings` in each layout of a string column.
fn build_string_layouts(strings: &StringArray) -> [ArrayRef; 4] {
    let dictionary = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
    [
        DataType::Utf8,
        DataType::LargeUtf8,
        DataType::Utf8View,
        dictionary,
    ]
    .map(|layout| cast(strings, &layout).unwrap())
}

#[test]
fn strings_are_quoted_and_escaped_in_every_layout() {
    let cases = [
        (None, "", 0),
        (Some(""), "\"\"", 0),
        (Some(" é\t'"), " é\t'", 0),
        (Some("a,b"), "\"a,b\"", 0),
        (Some("\"a\"\""), "\"\"\"a\"\"\"\"\"", 0),
        (Some("a\nb"), "\"a\nb\"", 0),
        (Some("a@b-c"), "a@b-c", 0),
        (Some("=A1"), "'=A1", 1),
        (Some("=F(1,2)"), "\"'=F(1,2)\"", 1),
        (Some("@a"), "'@a", 1),
        (Some("\ta"), "'\ta", 1),
        (Some("\ra"), "\"'\ra\"", 1),
        (Some("+1"), "'+1", 1),
        (Some("-"), "'-", 1),
        (Some("-01"), "'-01", 1),
        (Some("-1."), "'-1.", 1),
        (Some("-.5"), "'-.5", 1),
        (Some("-1e"), "'-1e", 1),
        (Some("-1+2"), "'-1+2", 1),
        (Some("-Infinity"), "'-Infinity", 1),
        (Some("-0"), "-0", 0),
        (Some("-12.50"), "-12.50", 0),
        (Some("-0.5E-3"), "-0.5E-3", 0),
        (Some("-1e9"), "-1e9", 0),
    ];
    for (value, cell, escaped_count) in cases {
        let strings = StringArray::from(vec![Some("=,"), Some("x"), value, Some("y")]);
        for array in build_string_layouts(&strings) {
            let batches = [build_batch(array.slice(1, 3))];
            let expected = format!("a\r\nx\r\n{cell}\r\ny\r\n");
            assert_eq!(
                write_text(Format::Csv, &batches, false),
                (expected, escaped_count)
            );
            let (raw_text, raw_count) = write_text(Format::Csv, &batches, true);
            assert_eq!(parse_rows(&raw_text, ',')[2][0].as_deref(), value);
            assert_eq!(raw_count, 0);
        }
    }
}

#[test]
fn the_bytes_of_a_null_slot_are_not_written() {
    // As many slots are empty as are null, but they are different slots.
    let offsets = OffsetBuffer::from_lengths([6, 0, 1]);
    let nulls = NullBuffer::from(vec![false, true, true]);
    let strings = StringArray::new(offsets, Buffer::from(b"secretx"), Some(nulls));
    let (text, _) = write_text(Format::Csv, &[build_batch(Arc::new(strings))], false);
    assert_eq!(text, "a\r\n\r\n\"\"\r\nx\r\n");
}

#[test]
fn headers_are_quoted_and_escaped_even_without_rows() {
    let fields =
        ["=a", "", "b,c", "d\te", "-1", "-1"].map(|name| Field::new(name, DataType::Int8, true));
    let batches = [RecordBatch::new_empty(Arc::new(Schema::new(
        fields.to_vec(),
    )))];
    let expected = "'=a,\"\",\"b,c\",d\te,-1,-1\r\n";
    assert_eq!(
        write_text(Format::Csv, &batches, false),
        (expected.into(), 1)
    );
    let expected = "=a\t\"\"\tb,c\t\"d\te\"\t-1\t-1\r\n";
    assert_eq!(
        write_text(Format::Tsv, &batches, true),
        (expected.into(), 0)
    );
}

#[test]
fn only_strings_are_escaped() {
    let ddl = "i int, f double, b binary, l array<string>";
    let line = r#"{"i":-1,"f":"-Infinity","b":"+w==","l":["=a"]}"#;
    let batch = concat_reader(open_json_lines(ddl, line).unwrap()).unwrap();
    let expected = "i,f,b,l\r\n-1,-Infinity,+w==,\"[\"\"=a\"\"]\"\r\n";
    assert_eq!(
        write_text(Format::Csv, &[batch], false),
        (expected.into(), 0)
    );
}

#[test]
fn uuids_have_canonical_text_that_json_input_reads() {
    let uuid = |name| {
        let mut field = Field::new(name, DataType::FixedSizeBinary(16), name != "key");
        field
            .metadata_mut()
            .insert("ARROW:extension:name", "arrow.uuid");
        field
    };
    let schema = Arc::new(Schema::new(vec![
        uuid("id"),
        Field::new_list("list", uuid("item"), true),
        Field::new_map("map", "entries", uuid("key"), uuid("value"), false, true),
        Field::new("bytes", DataType::FixedSizeBinary(16), true),
    ]));
    let (text, base64) = (
        "00010203-0405-0607-0809-0a0b0c0d0e0f",
        "AAECAwQFBgcICQoLDA0ODw==",
    );
    let line = r#"{"id":"@","list":["@",null],"map":{"@":"@"},"bytes":"%"}"#.replace('%', base64);
    let read_lines = |text: &str| {
        read_bytes(
            Format::JsonLines,
            line.replace('@', text),
            Some(schema.clone()),
        )
    };
    let batch = read_lines(text).unwrap();
    assert_eq!(batch, read_lines(base64).unwrap());
    assert_eq!(batch, read_lines(&text.to_uppercase()).unwrap());
    let error = read_lines(&text.replace('f', "g")).unwrap_err();
    assert!(
        matches!(error, Error::Json(error) if matches!(error.kind(), JsonErrorKind::TypeMismatch { .. }))
    );

    let other_batch = read_lines("ffffffff-ffff-ffff-ffff-ffffffffffff").unwrap();
    let batches = [concat_batches(&schema, [&other_batch, &batch])
        .unwrap()
        .slice(1, 1)];
    let json = encode_json_lines(build_reader(&batches)).unwrap();
    assert_eq!(json.trim_end(), line.replace('@', text));
    let (csv, _) = write_text(Format::Csv, &batches, false);
    let expected =
        ["@", r#"["@",null]"#, r#"{"@":"@"}"#, base64].map(|cell| Some(cell.replace('@', text)));
    assert_eq!(parse_rows(&csv, ',')[1], expected);
}

#[test]
fn random_cells_have_the_text_of_json_output() {
    for_each_seed(150, |rng| {
        let schema = generate_schema(rng, TypeSet::Arrow);
        if schema.fields().is_empty() {
            return;
        }
        let batches = [7, 0, 3].map(|row_count| generate_batch(rng, &schema, row_count));
        let (format, delimiter) = choose_one(rng, &[(Format::Csv, ','), (Format::Tsv, '\t')]);
        let lines = encode_json_lines(build_reader(&batches)).unwrap();
        let expected: Vec<Row> = lines
            .lines()
            .map(|line| {
                let object: std::collections::HashMap<String, &RawValue> =
                    serde_json::from_str(line).unwrap();
                let get_cell = |name: &String| {
                    let json = object[name].get();
                    serde_json::from_str(json).unwrap_or_else(|_| Some(json.into()))
                };
                schema
                    .fields()
                    .iter()
                    .map(|field| get_cell(field.name()))
                    .collect()
            })
            .collect();
        let (text, _) = write_text(format, &batches, true);
        assert_eq!(parse_rows(&text, delimiter)[1..], expected);
    });
}

#[test]
fn skewed_dictionaries_keep_their_rows_and_their_escape_count() {
    // The mean entry is short, so one job has more text than its limit and splits its blocks.
    let long_value = format!("={}", "x".repeat(3 << 20));
    let entries = std::iter::once(long_value.as_str()).chain(std::iter::repeat_n("=", 100_000));
    let entries = Arc::new(StringArray::from_iter_values(entries));
    let keys = Int32Array::from_iter_values((0..7000).map(|row| row % 1000));
    let batch = RecordBatch::try_from_iter([
        (
            "a",
            Arc::new(StringArray::from(vec!["@"; 7000])) as ArrayRef,
        ),
        ("b", Arc::new(DictionaryArray::new(keys, entries))),
        ("c", Arc::new(Int32Array::from_iter_values(0..7000))),
    ])
    .unwrap();
    let (text, escaped_count) = write_text(Format::Csv, &[batch], false);
    assert_eq!(escaped_count, 14_000);
    let lines = (0..7000).map(|row| {
        let value = if row % 1000 == 0 { &long_value } else { "=" };
        format!("'@,'{value},{row}\r\n")
    });
    assert!(text == format!("a,b,c\r\n{}", lines.collect::<String>()));
}

#[test]
fn unsupported_input_and_options_have_typed_errors() {
    for format in [Format::Csv, Format::Tsv] {
        assert!(!format.is_readable());
        let result = open_bytes(format, "a\r\n", None);
        assert!(matches!(result, Err(Error::Unsupported { .. })));
        let result = format.read_pipe(Cursor::new("a\r\n"), None, &build_control());
        assert!(matches!(result, Err(Error::Unsupported { .. })));

        let result = write_bytes(format, &[RecordBatch::new_empty(Arc::new(Schema::empty()))]);
        assert!(matches!(result, Err(Error::Unsupported { .. })));
        let result = format.check_options(&build_compression_options("snappy"));
        assert!(matches!(
            result,
            Err(Error::UnsupportedCodec {
                codec: CodecKind::Snappy,
                ..
            })
        ));

        let batch = build_batch(Arc::new(Time32SecondArray::from(vec![-1])));
        let error = write_bytes(format, &[batch]).unwrap_err();
        assert_eq!(error.path(), Some("a"));
        assert!(
            matches!(error, Error::Json(error) if matches!(error.kind(), JsonErrorKind::Conversion(_)))
        );
    }
}
