//! Behavior that all formats have in common, and conversions between them.

use std::io::{self, Cursor, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_schema::{DataType, Field};
use nestwright_formats::{Control, Error, Format, Options, Sink};
use nestwright_testkit::{TypeSet, choose_one, for_each_seed, format_rows};

use crate::support::*;

#[test]
fn names_and_extensions_identify_their_format() {
    for format in Format::ALL {
        assert_eq!(format.to_string().parse::<Format>().unwrap(), format);
        assert_eq!(serde_json::to_value(format).unwrap(), format.name());
        let path = format!("a.b/part.{}", format.extension().to_uppercase());
        assert_eq!(Format::from_path(path), Some(format));
    }
    assert_eq!("NDJSON".parse::<Format>().unwrap(), Format::JsonLines);
    assert_eq!(Format::from_path("a.jsonl.gz"), None);

    let error = "xlsx".parse::<Format>().unwrap_err();
    assert!(matches!(&error, Error::UnknownFormat(name) if name == "xlsx"));
    let message = error.to_string();
    let words: Vec<_> = message.split([' ', ',']).collect();
    assert!(
        Format::ALL
            .iter()
            .all(|format| words.contains(&format.name())),
        "{message}"
    );
}

#[test]
fn test_files_round_trip_through_every_format_from_a_source_and_a_pipe() {
    for name in [
        "spark_nested",
        "spark_people",
        "polars_events",
        "duckdb_events",
        "pyarrow_arrow_types",
        "pyarrow_no_rows",
    ] {
        let parquet = load_test_file(&format!("{name}.parquet"));
        let expected = read_bytes(Format::Parquet, parquet, None).unwrap();
        let middle = expected.num_rows() / 2;
        let halves = [
            expected.slice(0, middle),
            expected.slice(middle, expected.num_rows() - middle),
        ];
        for format in Format::READABLE {
            let bytes = write_bytes(format, &halves).unwrap();
            let schema = Some(expected.schema());
            let actual = read_bytes(format, &bytes, schema.clone()).unwrap();
            assert_eq!(actual.columns(), expected.columns(), "{name} {format}");
            let reader = format.read_pipe(Cursor::new(bytes), schema, &build_control());
            let actual = concat_reader(reader.unwrap()).unwrap();
            assert_eq!(actual.columns(), expected.columns(), "{name} {format}");
        }
    }
}

#[test]
fn random_batches_round_trip_through_every_format() {
    for_each_seed(150, |rng| {
        let types = choose_one(rng, &[TypeSet::Arrow, TypeSet::Parquet]);
        let schema = nestwright_testkit::generate_schema(rng, types);
        let batches =
            [7, 0, 3].map(|row_count| nestwright_testkit::generate_batch(rng, &schema, row_count));
        let expected: Vec<_> = batches.iter().flat_map(format_rows).collect();
        let has_union = schema
            .flattened_fields()
            .iter()
            .any(|field| matches!(field.data_type(), DataType::Union(..)));
        for format in Format::READABLE {
            if (format == Format::Parquet && types == TypeSet::Arrow)
                || (format == Format::JsonLines && has_union)
            {
                continue;
            }
            let bytes = write_bytes(format, &batches).unwrap();
            let reader = open_bytes(format, bytes, Some(schema.clone())).unwrap();
            let actual: Vec<_> = reader
                .flat_map(|batch| format_rows(&batch.unwrap()))
                .collect();
            assert_eq!(actual, expected, "{format}");
        }
    });
}

#[test]
fn inferred_json_round_trips_through_parquet() {
    let text = concat!(
        r#"{"none":null,"empty":{},"list":[],"big":123456789012345678901234567890,"s":{"e":{}}}"#,
        "\n"
    );
    let batch = read_bytes(Format::JsonLines, text, None).unwrap();
    let parquet = write_bytes(Format::Parquet, &[batch]).unwrap();
    let reader = open_bytes(Format::Parquet, parquet, None).unwrap();
    assert_eq!(encode_json_lines(reader).unwrap(), text);
}

#[test]
fn types_that_parquet_lacks_are_stored_as_standard_types() {
    let booleans = Arc::new(BooleanArray::from(vec![true]));
    let cases: [(ArrayRef, ArrayRef); 5] = [
        (
            Arc::new(TimestampSecondArray::from(vec![5])),
            Arc::new(TimestampMillisecondArray::from(vec![5000])),
        ),
        (
            Arc::new(Time32SecondArray::from(vec![5])),
            Arc::new(Time32MillisecondArray::from(vec![5000])),
        ),
        (
            Arc::new(Date64Array::from(vec![-86_400_000])),
            Arc::new(Date32Array::from(vec![-1])),
        ),
        (
            Arc::new(RunArray::<Int32Type>::from_iter(["a", "a"])),
            Arc::new(StringArray::from(vec!["a", "a"])),
        ),
        (
            Arc::new(DictionaryArray::new(
                Int8Array::from(vec![0]),
                booleans.clone(),
            )),
            booleans,
        ),
    ];
    let wrap_in_struct = |array: ArrayRef| {
        let field = Arc::new(Field::new("x", array.data_type().clone(), true));
        build_batch(Arc::new(StructArray::from(vec![(field, array)])))
    };
    for (input, expected) in cases {
        let parquet = write_bytes(Format::Parquet, &[wrap_in_struct(input)]).unwrap();
        let actual = read_bytes(Format::Parquet, parquet, None).unwrap();
        assert_eq!(actual, wrap_in_struct(expected));
    }
    let date_with_time = wrap_in_struct(Arc::new(Date64Array::from(vec![1])));
    let error = write_bytes(Format::Parquet, &[date_with_time]).unwrap_err();
    assert_eq!(error.path(), Some("a.x"));
}

#[test]
fn an_input_error_keeps_its_type_through_every_writer() {
    for format in Format::READABLE {
        let batches = open_json_lines("a bigint", "{\"a\":1}\n{\"a\":true}").unwrap();
        let result = format.write(
            batches,
            &mut Vec::new(),
            &Options::default(),
            &build_control(),
        );
        assert!(
            matches!(&result, Err(Error::Json(error)) if error.line() == Some(2)),
            "{format}: {result:?}"
        );
    }
}

#[test]
fn inference_and_writers_stop_when_cancelled() {
    let is_cancelled = AtomicBool::new(true);
    let control = Control {
        cancel: Some(&is_cancelled),
        ..build_control()
    };
    let text = load_test_file("orders.jsonl");
    let result = Format::JsonLines.read(build_source(&text), None, &control);
    assert!(matches!(result, Err(Error::Cancelled)));
    for format in Format::READABLE {
        let batches = open_bytes(Format::JsonLines, &text, None).unwrap();
        let result = format.write(batches, &mut Vec::new(), &Options::default(), &control);
        assert!(
            matches!(result, Err(Error::Cancelled)),
            "{format}: {result:?}"
        );
    }
}

#[test]
fn readers_report_progress_and_stop_when_cancelled() {
    // Every format reads these rows in several batches.
    let batch = build_batch(Arc::new(StringArray::from(vec!["x".repeat(100); 20_000])));
    let batches = [batch.clone(), batch];
    for format in Format::READABLE {
        let bytes = write_bytes(format, &batches).unwrap();
        for is_pipe in [false, true] {
            let is_cancelled = AtomicBool::new(false);
            let reported_bytes = AtomicU64::new(0);
            let add_progress = |bytes| _ = reported_bytes.fetch_add(bytes, Ordering::Relaxed);
            let control = Control {
                cancel: Some(&is_cancelled),
                progress: Some(&add_progress),
                ..build_control()
            };
            let open_reader = || {
                let schema = Some(batches[0].schema());
                if is_pipe {
                    format.read_pipe(Cursor::new(bytes.clone()), schema, &control)
                } else {
                    format.read(build_source(&bytes), schema, &control)
                }
            };
            concat_reader(open_reader().unwrap()).unwrap();
            assert_eq!(
                reported_bytes.swap(0, Ordering::Relaxed),
                bytes.len() as u64,
                "{format}"
            );

            let mut reader = open_reader().unwrap();
            assert!(
                reader.next().unwrap().unwrap().num_rows() < 40_000,
                "{format}"
            );
            assert!(reported_bytes.load(Ordering::Relaxed) > 0, "{format}");
            is_cancelled.store(true, Ordering::Relaxed);
            let error = Error::from(reader.next().unwrap().unwrap_err());
            assert!(matches!(error, Error::Cancelled), "{format}: {error:?}");
            assert!(reader.next().is_none());
        }
    }
}

/// A sink whose writes fail as on a full disk.
struct FullSink;

impl Write for FullSink {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(io::ErrorKind::StorageFull.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for FullSink {}

#[test]
fn a_full_disk_fails_every_writer() {
    for format in Format::READABLE {
        let batches = open_bytes(Format::JsonLines, load_test_file("orders.jsonl"), None).unwrap();
        match format.write(
            batches,
            &mut FullSink,
            &Options::default(),
            &build_control(),
        ) {
            Err(Error::Io(error) | Error::Parquet(nestwright_parquet::Error::Write(error))) => {
                assert_eq!(error.kind(), io::ErrorKind::StorageFull, "{format}");
            }
            result => panic!("{format}: expected an I/O error, found {result:?}"),
        }
    }
}
