//! Tests of text formats in gzip and Zstandard streams.

use std::io::{self, Cursor, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::RecordBatch;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use nestwright_formats::StreamCompression::{self, Gzip, Zstd};
use nestwright_formats::{
    CodecKind, Control, Error, FileType, Format, JsonLayout, Options, detect_json_layout,
};

use crate::support::*;

fn compress_text(compression: StreamCompression, text: &str) -> Vec<u8> {
    match compression {
        Gzip => {
            let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(text.as_bytes()).unwrap();
            encoder.finish().unwrap()
        }
        Zstd => {
            let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
            encoder.include_checksum(true).unwrap();
            encoder.write_all(text.as_bytes()).unwrap();
            encoder.finish().unwrap()
        }
    }
}

/// Decompresses `bytes`. For gzip it reads only the first member.
fn decompress_bytes(compression: StreamCompression, bytes: &[u8]) -> String {
    match compression {
        Gzip => io::read_to_string(GzDecoder::new(bytes)).unwrap(),
        Zstd => String::from_utf8(zstd::decode_all(bytes).unwrap()).unwrap(),
    }
}

fn read_json(bytes: impl AsRef<[u8]>) -> Result<RecordBatch, Error> {
    read_bytes(Format::JsonLines, bytes, None)
}

/// Returns about 4 MiB of JSON Lines.
fn build_lines() -> String {
    let padding = "x".repeat(1000);
    (0..4000)
        .map(|index| format!("{{\"id\":{index},\"s\":\"{padding}\"}}\n"))
        .collect()
}

fn build_stream_options(compression: StreamCompression, codec: Option<&str>) -> Options {
    Options {
        compression: codec.map(|codec| codec.parse().unwrap()),
        stream_compression: Some(compression),
        ..Options::default()
    }
}

#[test]
fn a_file_name_has_a_format_and_a_compression() {
    for (path, expected, stem) in [
        (
            "d.1/a.b.JSON.GZ",
            Some((Format::JsonLines, Some(Gzip))),
            "d.1/a.b",
        ),
        ("a.geojsonl.zst", Some((Format::JsonLines, Some(Zstd))), "a"),
        ("a.geojsonl", Some((Format::JsonLines, None)), "a"),
        ("a.json.parquet", Some((Format::Parquet, None)), "a.json"),
        ("a.parquet.gz", None, "a.parquet.gz"),
        ("a.json.gz.gz", None, "a.json.gz.gz"),
        ("d.json/a.gz", None, "d.json/a.gz"),
    ] {
        let file_type = FileType::from_path(path);
        let actual = file_type.map(|file_type| (file_type.format, file_type.compression));
        assert_eq!(actual, expected, "{path}");
        assert_eq!(FileType::strip_extension(path), stem);
    }
}

#[test]
fn all_members_are_read_and_progress_counts_compressed_bytes() {
    let text = build_lines();
    let expected = read_json(&text).unwrap();
    for compression in [Gzip, Zstd] {
        let parts = [&text[..12_345], "", &text[12_345..]];
        let bytes = parts.map(|part| compress_text(compression, part)).concat();
        let progress_bytes = AtomicU64::new(0);
        let add_progress = |byte_count| _ = progress_bytes.fetch_add(byte_count, Ordering::Relaxed);
        let control = Control {
            progress: Some(&add_progress),
            ..build_control()
        };
        let reader = Format::JsonLines.read(build_source(&bytes), None, &control);
        assert!(concat_reader(reader.unwrap()).unwrap() == expected);
        assert_eq!(progress_bytes.load(Ordering::Relaxed), bytes.len() as u64);

        for schema in [None, Some(expected.schema())] {
            let pipe = Cursor::new(bytes.clone());
            let reader = Format::JsonLines.read_pipe(pipe, schema, &build_control());
            assert!(concat_reader(reader.unwrap()).unwrap() == expected);
        }
    }
}

#[test]
fn a_zstd_stream_may_start_with_a_skippable_frame() {
    let mut bytes = vec![0x50, 0x2a, 0x4d, 0x18, 1, 0, 0, 0, 0xff];
    bytes.extend(compress_text(Zstd, "{\"a\":1}"));
    assert_eq!(read_json(bytes).unwrap(), read_json("{\"a\":1}").unwrap());
}

#[test]
fn a_truncated_stream_is_an_error() {
    for expected in [Gzip, Zstd] {
        let member = compress_text(expected, "{\"a\":1}\n{\"a\":2}\n");
        let bytes = member.repeat(2);
        for length in (4..bytes.len()).filter(|&length| length != member.len()) {
            let error = read_json(&bytes[..length]).unwrap_err();
            assert!(
                matches!(error, Error::TruncatedStream { compression } if compression == expected),
                "{expected}, {length} bytes: {error:?}"
            );
        }
    }
}

#[test]
fn a_wrong_checksum_or_trailing_data_is_an_error() {
    for (expected, trailer_length) in [(Gzip, 8), (Zstd, 4)] {
        let mut corrupt_bytes = compress_text(expected, "{\"a\":1}\n");
        let extended_bytes = [&corrupt_bytes[..], b"{\"a\":1234567890}\n"].concat();
        let checksum_offset = corrupt_bytes.len() - trailer_length;
        corrupt_bytes[checksum_offset] ^= 1;
        for bytes in [corrupt_bytes, extended_bytes] {
            let error = read_json(bytes).unwrap_err();
            assert!(
                matches!(error, Error::InvalidStream { compression, .. } if compression == expected),
                "{error:?}"
            );
        }
    }
}

#[test]
fn a_zstd_window_above_the_limit_is_an_error() {
    // A frame with the given window descriptor and one raw block that contains `{}`.
    let build_frame = |window_log: u8| {
        let descriptor = (window_log - 10) << 3;
        [
            0x28, 0xb5, 0x2f, 0xfd, 0, descriptor, 0x11, 0, 0, b'{', b'}',
        ]
    };
    assert_eq!(read_json(build_frame(27)).unwrap().num_rows(), 1);
    let error = read_json(build_frame(28)).unwrap_err();
    assert!(matches!(error, Error::InvalidStream { .. }), "{error:?}");
}

#[test]
fn an_error_of_the_input_is_not_reported_as_corruption() {
    struct FailingReader;
    impl Read for FailingReader {
        fn read(&mut self, _buffer: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::ConnectionReset.into())
        }
    }
    for compression in [Gzip, Zstd] {
        let pipe = Cursor::new(compress_text(compression, "{}")).take(12);
        let schema = Some(Arc::new(arrow_schema::Schema::empty()));
        let reader =
            Format::JsonLines.read_pipe(pipe.chain(FailingReader), schema, &build_control());
        let error = concat_reader(reader.unwrap()).unwrap_err();
        assert!(
            matches!(&error, Error::Io(error) if error.kind() == io::ErrorKind::ConnectionReset),
            "{error:?}"
        );
    }
}

#[test]
fn compressed_output_has_the_same_text_for_any_thread_count() {
    let text = build_lines();
    let batches = [read_json(&text).unwrap()];
    for compression in [Gzip, Zstd] {
        let options = build_stream_options(compression, None);
        let bytes = write_with_options(Format::JsonLines, &batches, &options).unwrap();
        assert!(bytes.len() < text.len() / 10);
        assert!(decompress_bytes(compression, &bytes) == text);

        let control = Control {
            jobs: 1,
            ..Control::default()
        };
        let mut serial_bytes = Vec::new();
        Format::JsonLines
            .write(
                build_reader(&batches),
                &mut serial_bytes,
                &options,
                &control,
            )
            .unwrap();
        assert!(serial_bytes == bytes);

        let no_rows = [batches[0].slice(0, 0)];
        let bytes = write_with_options(Format::JsonLines, &no_rows, &options).unwrap();
        assert_eq!(decompress_bytes(compression, &bytes), "");
    }
}

#[test]
fn the_layout_of_a_compressed_array_is_detected() {
    let batches = [read_json("{\"a\":1}").unwrap()];
    for compression in [Gzip, Zstd] {
        let options = Options {
            json_array: true,
            ..build_stream_options(compression, None)
        };
        let bytes = write_with_options(Format::JsonLines, &batches, &options).unwrap();
        assert_eq!(decompress_bytes(compression, &bytes), "[\n{\"a\":1}\n]\n");
        assert_eq!(read_json(&bytes).unwrap(), batches[0]);
        let expected = JsonLayout {
            compression: Some(compression),
            is_array: true,
        };
        assert_eq!(detect_json_layout(&build_source(bytes)).unwrap(), expected);
    }
}

#[test]
fn a_codec_selects_the_level_and_must_match_the_stream() {
    let text = build_lines();
    let batches = [read_json(&text).unwrap()];
    let options = build_stream_options(Gzip, Some("gzip:0"));
    let bytes = write_with_options(Format::JsonLines, &batches, &options).unwrap();
    assert!(bytes.len() > text.len());
    assert!(decompress_bytes(Gzip, &bytes) == text);

    let result = Format::JsonLines.check_options(&build_stream_options(Gzip, Some("zstd")));
    assert!(matches!(
        result,
        Err(Error::UnsupportedCodec {
            codec: CodecKind::Zstd,
            ..
        })
    ));
    let result = Format::Parquet.check_options(&build_stream_options(Gzip, None));
    assert!(matches!(result, Err(Error::Unsupported { .. })));
}
