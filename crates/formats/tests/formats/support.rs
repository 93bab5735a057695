//! Functions that the test modules have in common.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator};
use arrow_schema::SchemaRef;
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use nestwright_formats::{
    BatchReader, Control, Error, Format, JsonErrorKind, Options, Source, write_json_lines,
};
use nestwright_schema_ops::text::parse_ddl;

/// Returns a control with several threads, independent of the machine.
pub(crate) fn build_control() -> Control<'static> {
    Control {
        jobs: 3,
        ..Control::default()
    }
}

pub(crate) fn build_source(bytes: impl AsRef<[u8]>) -> Arc<dyn Source> {
    Arc::new(Bytes::copy_from_slice(bytes.as_ref()))
}

/// Returns options with the compression `codec`, such as `zstd:7`.
pub(crate) fn build_compression_options(codec: &str) -> Options {
    Options {
        compression: Some(codec.parse().unwrap()),
        ..Options::default()
    }
}

/// Returns a batch with `array` as its only column, which is nullable and named `a`.
pub(crate) fn build_batch(array: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("a", array, true)]).unwrap()
}

/// Returns a reader of `batches`, of which there must be at least one.
pub(crate) fn build_reader(batches: &[RecordBatch]) -> BatchReader<'static> {
    let schema = batches[0].schema();
    Box::new(RecordBatchIterator::new(
        Vec::from(batches).into_iter().map(Ok),
        schema,
    ))
}

/// Returns the content of the file `name` in `testdata`.
pub(crate) fn load_test_file(name: &str) -> Vec<u8> {
    std::fs::read(format!(
        "{}/../../testdata/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

pub(crate) fn open_bytes(
    format: Format,
    bytes: impl AsRef<[u8]>,
    schema: Option<SchemaRef>,
) -> Result<BatchReader<'static>, Error> {
    format.read(build_source(bytes), schema, &build_control())
}

/// Opens the JSON Lines `text` with the schema `ddl`.
pub(crate) fn open_json_lines(ddl: &str, text: &str) -> Result<BatchReader<'static>, Error> {
    open_bytes(
        Format::JsonLines,
        text,
        Some(Arc::new(parse_ddl(ddl).unwrap())),
    )
}

pub(crate) fn concat_reader(reader: BatchReader) -> Result<RecordBatch, Error> {
    let schema = reader.schema();
    let batches = reader.collect::<Result<Vec<_>, _>>()?;
    Ok(concat_batches(&schema, &batches)?)
}

/// Decodes all of `bytes` into one batch.
pub(crate) fn read_bytes(
    format: Format,
    bytes: impl AsRef<[u8]>,
    schema: Option<SchemaRef>,
) -> Result<RecordBatch, Error> {
    concat_reader(open_bytes(format, bytes, schema)?)
}

/// Encodes `batches` as `format` with the default options.
pub(crate) fn write_bytes(format: Format, batches: &[RecordBatch]) -> Result<Vec<u8>, Error> {
    write_with_options(format, batches, &Options::default())
}

/// Encodes `batches` as `format`, and asserts that the summary has their rows and the output's
/// size.
pub(crate) fn write_with_options(
    format: Format,
    batches: &[RecordBatch],
    options: &Options,
) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let summary = format.write(build_reader(batches), &mut bytes, options, &build_control())?;
    let row_count: usize = batches.iter().map(RecordBatch::num_rows).sum();
    assert_eq!(summary.rows, row_count as u64);
    assert_eq!(summary.bytes, bytes.len() as u64);
    Ok(bytes)
}

pub(crate) fn encode_json_lines(batches: BatchReader) -> Result<String, Error> {
    let mut text = Vec::new();
    write_json_lines(batches, &mut text)?;
    Ok(String::from_utf8(text).unwrap())
}

/// Asserts that `error` is an [`Error::Json`] with the given line, path and kind.
#[track_caller]
pub(crate) fn assert_json_error(
    error: &Error,
    line: Option<u64>,
    path: Option<&str>,
    kind: JsonErrorKind,
) {
    let Error::Json(json_error) = error else {
        panic!("expected a JSON error, found {error:?}");
    };
    assert_eq!(*json_error.kind(), kind);
    assert_eq!(json_error.line(), line);
    assert_eq!(error.path(), path);
}
