//! Arrow IPC files and streams.

use std::cell::Cell;
use std::io::Cursor;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_ipc::CompressionType;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_schema::{Field, UnionFields};
use nestwright_formats::{CodecKind, Control, Error, Format, IpcError, Options, detect_ipc_format};
use nestwright_schema_ops::plan::MAX_DEPTH;

use crate::support::*;

const IPC_FORMATS: [Format; 2] = [Format::IpcFile, Format::IpcStream];

fn write_compressed(format: Format, batches: &[RecordBatch], codec: &str) -> Vec<u8> {
    write_with_options(format, batches, &build_compression_options(codec)).unwrap()
}

/// Returns a list array with one row, which contains `elements`.
fn wrap_in_list(elements: ArrayRef) -> ArrayRef {
    let item = Arc::new(Field::new_list_field(elements.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths([elements.len()]);
    Arc::new(ListArray::new(item, offsets, elements, None))
}

fn collect_batches(reader: impl RecordBatchReader) -> Vec<RecordBatch> {
    reader.map(Result::unwrap).collect()
}

/// Decodes an IPC `file` with Arrow's own reader.
fn read_file_with_arrow(file: &[u8]) -> Vec<RecordBatch> {
    collect_batches(FileReader::try_new(Cursor::new(file), None).unwrap())
}

/// Asserts that `error` is an [`Error::Unsupported`] whose message contains `cause`.
#[track_caller]
fn assert_unsupported(error: Error, cause: &str) {
    assert!(
        matches!(&error, Error::Unsupported { message, .. } if message.contains(cause)),
        "{error:?}"
    );
}

#[test]
fn arrow_reads_the_output_of_each_codec() {
    let numbers = (0..100_000_i64).map(|number| number * number % 1_000_003);
    let batches = vec![build_batch(Arc::new(Int64Array::from_iter_values(numbers))); 4];
    let uncompressed_file = write_bytes(Format::IpcFile, &batches).unwrap();
    for codec in ["zstd", "zstd:7", "lz4"] {
        let file = write_compressed(Format::IpcFile, &batches, codec);
        let stream = write_compressed(Format::IpcStream, &batches, codec);
        assert!(file.len() < uncompressed_file.len() && stream.len() < file.len());
        assert!(read_file_with_arrow(&file) == batches);
        assert!(collect_batches(StreamReader::try_new(&stream[..], None).unwrap()) == batches);

        assert_eq!(
            detect_ipc_format(&build_source(&file)).unwrap(),
            Format::IpcFile
        );
        assert_eq!(
            detect_ipc_format(&build_source(&stream)).unwrap(),
            Format::IpcStream
        );
        // Each format also reads the other layout.
        assert!(collect_batches(open_bytes(Format::IpcStream, file, None).unwrap()) == batches);
        assert!(collect_batches(open_bytes(Format::IpcFile, stream, None).unwrap()) == batches);
    }
}

#[test]
fn an_unsupported_codec_is_rejected_with_the_alternatives() {
    let error = Format::IpcFile
        .check_options(&build_compression_options("snappy"))
        .unwrap_err();
    assert!(matches!(
        error,
        Error::UnsupportedCodec {
            codec: CodecKind::Snappy,
            ..
        }
    ));
    assert_eq!(error.hint().as_deref(), Some("use zstd or lz4"));
}

#[test]
fn option_keys_are_added_and_input_keys_of_nestwright_are_removed() {
    let mut batch = record_batch!(("a", Int32, [1])).unwrap();
    batch.schema_metadata_mut().insert("owner", "sales");
    batch.schema_metadata_mut().insert("nestwright.old", "1");
    let options = Options {
        key_value_metadata: vec![("nestwright.new".into(), "2".into())],
        ..Options::default()
    };
    let file = write_with_options(Format::IpcFile, &[batch], &options).unwrap();
    let schema = open_bytes(Format::IpcFile, file, None).unwrap().schema();
    assert_eq!(
        schema.metadata().keys().collect::<Vec<_>>(),
        ["nestwright.new", "owner"]
    );
}

#[test]
fn a_file_merges_the_dictionaries_of_its_batches() {
    let build_word_batch = |words: &[Option<&str>]| {
        let dictionary = DictionaryArray::<Int8Type>::from_iter(words.to_vec());
        build_batch(wrap_in_list(Arc::new(dictionary)))
    };
    let batches = [
        build_word_batch(&[Some("b"), None, Some("a")]),
        build_word_batch(&[None]),
        build_word_batch(&[Some("c"), Some("a")]),
    ];
    let expected = encode_json_lines(build_reader(&batches)).unwrap();
    for format in IPC_FORMATS {
        for codec in ["none", "lz4"] {
            let reader =
                open_bytes(format, write_compressed(format, &batches, codec), None).unwrap();
            assert_eq!(reader.schema(), batches[0].schema());
            assert_eq!(encode_json_lines(reader).unwrap(), expected);
        }
    }
    let file_batches = read_file_with_arrow(&write_bytes(Format::IpcFile, &batches).unwrap());
    let words = file_batches[0].column(0).as_list::<i32>().values();
    let dictionary = words.as_any_dictionary().values().as_string::<i32>();
    assert_eq!(dictionary, &StringArray::from(vec!["b", "a", "c"]));

    let overflowing_batches: Vec<_> = (0..129)
        .map(|number| build_word_batch(&[Some(&number.to_string())]))
        .collect();
    let error = write_bytes(Format::IpcFile, &overflowing_batches).unwrap_err();
    assert!(matches!(error, Error::Unsupported { .. }));
    assert_eq!(error.path(), Some("a"));
}

#[test]
fn values_outside_a_slice_of_views_are_not_written() {
    let views = StringViewArray::from(vec!["the row that is written", "the row that is excluded"]);
    let batches = [build_batch(Arc::new(views.slice(0, 1)))];
    let bytes = write_bytes(Format::IpcStream, &batches).unwrap();
    assert!(!bytes.windows(8).any(|window| window == b"excluded"));
    assert_eq!(
        read_bytes(Format::IpcStream, bytes, None).unwrap(),
        batches[0]
    );
}

#[test]
fn nesting_is_read_up_to_the_depth_limit() {
    let build_nested_batch = |depth| {
        let mut array: ArrayRef = Arc::new(Int8Array::from(vec![1]));
        for _ in 0..depth {
            array = wrap_in_list(array);
        }
        build_batch(array)
    };
    let round_trip = |depth| {
        let file = write_bytes(Format::IpcFile, &[build_nested_batch(depth)])?;
        read_bytes(Format::IpcFile, file, None)
    };
    assert_eq!(
        round_trip(MAX_DEPTH).unwrap(),
        build_nested_batch(MAX_DEPTH)
    );
    assert_unsupported(
        round_trip(3 * MAX_DEPTH).unwrap_err(),
        &format!("{MAX_DEPTH} levels"),
    );
}

#[test]
fn truncated_input_and_trailing_data_are_rejected() {
    let batches = [record_batch!(("a", Int32, [1, 2, 3])).unwrap()];
    let file = write_bytes(Format::IpcFile, &batches).unwrap();
    for length in 0..file.len() {
        let result = read_bytes(Format::IpcFile, &file[..length], None);
        assert!(matches!(result, Err(Error::Ipc(_))), "{length}: {result:?}");
    }
    let result = read_bytes(Format::IpcFile, &file[..file.len() - 1], None);
    assert!(matches!(result, Err(Error::Ipc(IpcError::MissingFooter))));

    // The format allows a stream to end after any complete message: here the schema or the batch.
    let stream = write_bytes(Format::IpcStream, &batches).unwrap();
    let valid_row_counts: Vec<_> = (0..stream.len())
        .filter_map(|length| read_bytes(Format::IpcStream, &stream[..length], None).ok())
        .map(|batch| batch.num_rows())
        .collect();
    assert_eq!(valid_row_counts, [0, 3]);

    let result = read_bytes(Format::IpcStream, stream.repeat(2), None);
    assert!(matches!(result, Err(Error::Ipc(IpcError::TrailingData))));
    for name in ["orders.jsonl", "spark_people.parquet"] {
        let result = read_bytes(Format::IpcFile, load_test_file(name), None);
        assert!(
            matches!(result, Err(Error::Ipc(IpcError::Truncated { .. }))),
            "{result:?}"
        );
    }
}

/// Returns two rows with a column for most of Arrow's layouts.
fn build_layout_batch() -> RecordBatch {
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![Some(1), None]));
    let union_field = Field::new("n", numbers.data_type().clone(), true);
    let union = UnionArray::try_new(
        UnionFields::try_new([0], [union_field]).unwrap(),
        vec![0, 0].into(),
        Some(vec![0, 1].into()),
        vec![numbers.clone()],
    );
    let lists = [Some(vec![Some(1)]), None];
    let columns: [ArrayRef; 10] = [
        Arc::new(StructArray::try_from(vec![("n", numbers.clone())]).unwrap()),
        Arc::new(MapArray::new_from_strings(["k", "l"].into_iter(), &numbers, &[0, 1, 2]).unwrap()),
        Arc::new(ListViewArray::from_iter_primitive::<Int32Type, _, _>(
            lists.clone(),
        )),
        Arc::new(FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(
            lists, 1,
        )),
        Arc::new(FixedSizeBinaryArray::try_from_iter([[1], [2]].into_iter()).unwrap()),
        Arc::new(StringViewArray::from(vec!["longer than twelve bytes", ""])),
        Arc::new(DictionaryArray::<Int32Type>::from_iter(["a", "b"])),
        Arc::new(RunArray::<Int32Type>::from_iter(["a", "a"])),
        Arc::new(Decimal128Array::from(vec![1, 2])),
        Arc::new(union.unwrap()),
    ];
    let names = (0..columns.len()).map(|index| index.to_string());
    RecordBatch::try_from_iter(names.zip(columns)).unwrap()
}

#[test]
fn a_compressed_stream_is_identical_to_that_of_arrow() {
    let words = DictionaryArray::<Int32Type>::from_iter(["x", "y", "x"]);
    let runs = RunArray::<Int32Type>::try_new(&vec![1, 3, 4].into(), &words).unwrap();
    // View arrays are compacted, which changes their bytes.
    let batch_without_views = build_layout_batch()
        .project(&[0, 1, 3, 4, 6, 7, 8, 9])
        .unwrap();
    for batch in [
        batch_without_views,
        build_batch(Arc::new(runs)),
        build_batch(wrap_in_list(Arc::new(words))),
    ] {
        let batches = [
            batch.clone(),
            batch.slice(1, batch.num_rows() - 1),
            batch.clone(),
        ];
        let options = IpcWriteOptions::default()
            .try_with_compression(Some(CompressionType::ZSTD))
            .unwrap();
        let mut writer =
            StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options).unwrap();
        for batch in &batches {
            writer.write(batch).unwrap();
        }
        let expected_stream = writer.into_inner().unwrap();
        assert_eq!(
            write_compressed(Format::IpcStream, &batches, "zstd"),
            expected_stream
        );

        let file_batches =
            read_file_with_arrow(&write_compressed(Format::IpcFile, &batches, "zstd"));
        assert_eq!(
            encode_json_lines(build_reader(&file_batches)).unwrap(),
            encode_json_lines(build_reader(&batches)).unwrap()
        );
    }
}

/// Converts `bytes` to JSON Lines on the calling thread. It reads a stream as a pipe.
fn convert_to_json(format: Format, bytes: Vec<u8>) -> Result<(), Error> {
    let control = Control {
        jobs: 1,
        ..Control::default()
    };
    let reader = match format {
        Format::IpcFile => format.read(build_source(bytes), None, &control)?,
        _ => format.read_pipe(Cursor::new(bytes), None, &control)?,
    };
    Format::JsonLines.write(reader, &mut Vec::new(), &Options::default(), &control)?;
    Ok(())
}

#[test]
fn corruption_of_any_byte_causes_no_panic() {
    // The hook also counts the panics that the reader catches.
    thread_local!(static PANIC_COUNT: Cell<usize> = const { Cell::new(0) });
    let previous_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        PANIC_COUNT.set(PANIC_COUNT.get() + 1);
        previous_hook(panic);
    }));
    let batch = build_layout_batch();
    let mut error_count = 0;
    for (format, codec) in [(Format::IpcFile, "none"), (Format::IpcStream, "zstd")] {
        for column_index in 0..batch.num_columns() {
            let bytes = write_compressed(format, &[batch.project(&[column_index]).unwrap()], codec);
            for offset in 0..bytes.len() {
                for mask in [1, 0x44, 0xff] {
                    let mut corrupt_bytes = bytes.clone();
                    corrupt_bytes[offset] ^= mask;
                    error_count += usize::from(convert_to_json(format, corrupt_bytes).is_err());
                }
            }
        }
    }
    assert!(error_count > 1000);
    assert_eq!(PANIC_COUNT.get(), 0);
}

#[test]
fn big_endian_and_feather_v1_errors_name_their_cause() {
    let mut builder = flatbuffers::FlatBufferBuilder::new();
    let schema_arguments = arrow_ipc::SchemaArgs {
        endianness: arrow_ipc::Endianness::Big,
        ..Default::default()
    };
    let schema = arrow_ipc::Schema::create(&mut builder, &schema_arguments);
    let message_arguments = arrow_ipc::MessageArgs {
        header_type: arrow_ipc::MessageHeader::Schema,
        header: Some(schema.as_union_value()),
        ..Default::default()
    };
    let message = arrow_ipc::Message::create(&mut builder, &message_arguments);
    builder.finish(message, None);
    let message = builder.finished_data();
    let stream = [&[0xff; 4], &(message.len() as u32).to_le_bytes(), message].concat();
    assert_unsupported(
        read_bytes(Format::IpcStream, stream, None).unwrap_err(),
        "big-endian",
    );

    let error = read_bytes(Format::IpcFile, b"FEA1\0\0\0\0", None).unwrap_err();
    assert_unsupported(error, "Feather version 1");
}
