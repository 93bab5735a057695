//! The memory of readers and writers is bounded in bytes, whatever the size of a row.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{DictionaryArray, Int32Array, RecordBatch, StringArray};
use nestwright_formats::{Format, Options, Sink};

use crate::support::*;

const MIB: usize = 1 << 20;

/// A sink that records the sizes of its writes.
#[derive(Default)]
struct SizeRecorder {
    write_sizes: Vec<usize>,
}

impl Write for SizeRecorder {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.write_sizes.push(buffer.len());
        Ok(buffer.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for SizeRecorder {}

/// Returns `row_count` rows that refer to one dictionary entry of 1 MiB. The dictionary also has
/// `unused_entry_count` empty entries, which lower its mean entry size.
fn build_dictionary_batch(row_count: usize, unused_entry_count: usize) -> RecordBatch {
    let mut entries = vec![String::new(); 1 + unused_entry_count];
    entries[0] = "x".repeat(MIB);
    let keys = Int32Array::from(vec![0; row_count]);
    build_batch(Arc::new(DictionaryArray::new(
        keys,
        Arc::new(StringArray::from(entries)),
    )))
}

#[test]
fn json_text_is_written_in_bounded_parts() {
    const ROW_COUNT: usize = 24;
    for (unused_entry_count, max_write_size) in [(0, 3 * MIB), (100_000, 17 * MIB)] {
        let reader = build_reader(&[build_dictionary_batch(ROW_COUNT, unused_entry_count)]);
        let mut sink = SizeRecorder::default();
        let result =
            Format::JsonLines.write(reader, &mut sink, &Options::default(), &build_control());
        let summary = result.unwrap();
        assert_eq!(summary.rows, ROW_COUNT as u64);
        assert_eq!(
            summary.bytes as usize,
            ROW_COUNT * (MIB + "{\"a\":\"\"}\n".len())
        );
        let sizes = sink.write_sizes;
        assert!(
            sizes.iter().all(|&size| size <= max_write_size),
            "{sizes:?}"
        );
    }
}

#[test]
fn a_large_batch_is_written_as_several_ipc_batches() {
    let batches = [build_dictionary_batch(200, 0)];
    for format in [Format::IpcFile, Format::IpcStream] {
        let reader = open_bytes(format, write_bytes(format, &batches).unwrap(), None).unwrap();
        let row_counts: Vec<_> = reader.map(|batch| batch.unwrap().num_rows()).collect();
        assert_eq!(row_counts.iter().sum::<usize>(), 200);
        assert!(
            row_counts.iter().all(|&row_count| row_count <= 64),
            "{row_counts:?}"
        );
    }
}

#[test]
fn json_lines_that_omit_most_keys_are_read_in_bounded_batches() {
    let members: Vec<_> = (0..1000).map(|index| format!("\"k{index}\":1")).collect();
    let wide_object = format!("{{{}}}", members.join(","));
    let text = format!("{wide_object}\n{}", "{}\n".repeat(30_000));
    let reader = open_bytes(Format::JsonLines, text, None).unwrap();
    let row_counts: Vec<_> = reader.map(|batch| batch.unwrap().num_rows()).collect();
    assert_eq!(row_counts.iter().sum::<usize>(), 30_001);
    assert!(
        row_counts.iter().all(|&row_count| row_count < 10_000),
        "{row_counts:?}"
    );

    let text = format!("{{\"a\":[{wide_object}{}]}}", ",{}".repeat(300_000));
    let error = read_bytes(Format::JsonLines, text, None).unwrap_err();
    let kind = nestwright_formats::JsonErrorKind::TooManyValues { limit: 1 << 28 };
    assert_json_error(&error, Some(1), Some("a"), kind);
}

/// An endless JSON Lines input that panics if more than 32 MiB are read.
struct EndlessInput {
    offset: usize,
}

impl io::Read for EndlessInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        assert!(self.offset < 32 * MIB);
        let line = format!("{{\"a\":\"{}\"}}\n", "x".repeat(1000));
        let length = (&line.as_bytes()[self.offset % line.len()..]).read(buffer)?;
        self.offset += length;
        Ok(length)
    }
}

#[test]
fn a_pipe_is_read_only_a_few_batches_ahead() {
    let schema = Arc::new(nestwright_schema_ops::text::parse_ddl("a string").unwrap());
    let input = EndlessInput { offset: 0 };
    let mut reader = Format::JsonLines
        .read_pipe(input, Some(schema), &build_control())
        .unwrap();
    assert!(reader.next().unwrap().unwrap().num_rows() > 0);
}
