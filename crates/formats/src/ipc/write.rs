//! Writes batches as an IPC file or stream.

use std::io::{BufWriter, Seek, Write};
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchWriter};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{ArrowError, Schema};
use nestwright_exec::retype::schema_contains_type;
use nestwright_io::{Codec, CodecKind, Control, Options, create_temp_file};
use nestwright_parquet::ipc_metadata::EscapedStrings;

use super::dictionaries::{DictionaryMerger, is_dictionary};
use super::layout::IpcLayout;
use super::parallel_writer::write_in_parallel;
use super::read::read_stream;
use super::views::compact_views;
use crate::batch_size::{RowRange, estimate_batch_bytes, split_rows};
use crate::error::Error;
use crate::reader::{BatchReader, remove_progress};

const OUTPUT_BUFFER_BYTES: usize = 256 << 10;
/// A larger batch is split. The encoder copies a whole batch, and every reader must load it whole.
const MAX_BATCH_BYTES: usize = 64 << 20;

type BatchIterator<'a> = Box<dyn Iterator<Item = Result<RecordBatch, Error>> + Send + 'a>;

/// Returns the IPC compression for `options.compression`, or an error if IPC lacks that codec.
pub(super) fn select_compression(options: &Options) -> Result<Option<CompressionType>, Error> {
    match options.compression.map(Codec::kind) {
        None | Some(CodecKind::Uncompressed) => Ok(None),
        Some(CodecKind::Lz4) => Ok(Some(CompressionType::LZ4_FRAME)),
        Some(CodecKind::Zstd) => Ok(Some(CompressionType::ZSTD)),
        Some(codec) => Err(Error::UnsupportedCodec {
            format: "Arrow IPC",
            codec,
            hint: "use zstd or lz4".into(),
        }),
    }
}

/// Writes `batches` to `output` in `layout`, and returns the number of rows.
pub(super) fn write_batches(
    batches: BatchReader,
    output: impl Write + Send,
    layout: IpcLayout,
    options: &Options,
    control: &Control,
) -> Result<u64, Error> {
    let mut schema = Schema::clone(&batches.schema());
    // These keys describe the file that contains them, so those of the input do not apply.
    schema
        .metadata
        .retain(|key, _| !key.starts_with("nestwright."));
    for (key, value) in &options.key_value_metadata {
        schema.metadata.insert(key, value);
    }
    let compression = select_compression(options)?;
    let write_options = IpcWriteOptions::default()
        .try_with_compression(compression)?
        .try_with_compression_level(options.compression.and_then(Codec::level))?;
    let output = BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, output);

    let mut batches: BatchIterator = Box::new(
        batches
            .flat_map(split_large_batch)
            .map(|batch| compact_views(batch?)),
    );
    if layout == IpcLayout::File && schema_contains_type(&schema, &is_dictionary) {
        batches = merge_dictionaries(batches, &schema, control)?;
    }
    // Arrow's writers compress on one thread, and cannot write metadata that is not UTF-8.
    if compression.is_some() || !EscapedStrings::from_schema(&schema).is_empty() {
        return write_in_parallel(batches, output, layout, &schema, &write_options, control);
    }
    match layout {
        IpcLayout::File => {
            let writer = FileWriter::try_new_with_options(output, &schema, write_options)?;
            write_sequentially(batches, writer, control)
        }
        IpcLayout::Stream => {
            let writer = StreamWriter::try_new_with_options(output, &schema, write_options)?;
            write_sequentially(batches, writer, control)
        }
    }
}

/// Returns `batch` unchanged, or its slices if it exceeds [`MAX_BATCH_BYTES`].
fn split_large_batch(batch: Result<RecordBatch, ArrowError>) -> BatchIterator<'static> {
    match batch {
        Ok(batch) if estimate_batch_bytes(&batch) > MAX_BATCH_BYTES => {
            let ranges = split_rows(batch.clone(), MAX_BATCH_BYTES / 2);
            Box::new(
                ranges.map(move |RowRange { rows, .. }| Ok(batch.slice(rows.start, rows.len()))),
            )
        }
        batch => Box::new(std::iter::once(batch.map_err(Error::from))),
    }
}

/// Writes `batches` with Arrow's `writer`, closes it, and returns the number of rows.
fn write_sequentially(
    batches: impl Iterator<Item = Result<RecordBatch, Error>>,
    mut writer: impl RecordBatchWriter,
    control: &Control,
) -> Result<u64, Error> {
    let mut row_count = 0;
    for batch in batches {
        control.check_cancelled()?;
        let batch = batch?;
        writer.write(&batch)?;
        row_count += batch.num_rows() as u64;
    }
    writer.close()?;
    Ok(row_count)
}

/// Returns `batches` with one common dictionary for each dictionary field of `schema`.
///
/// An IPC file has its dictionaries before the batches, and not every reader accepts delta
/// dictionaries. The batches are therefore spooled, with keys only, until all values are known.
fn merge_dictionaries<'a>(
    batches: BatchIterator,
    schema: &Schema,
    control: &Control<'a>,
) -> Result<BatchIterator<'a>, Error> {
    let mut merger = DictionaryMerger::new(Arc::new(schema.clone()));
    let mut spool_file = create_temp_file()?;
    let writer = StreamWriter::try_new_buffered(&mut spool_file, merger.key_schema())?;
    let key_batches = batches.map(|batch| merger.extract_dictionaries(&batch?));
    write_sequentially(key_batches, writer, control)?;
    spool_file.rewind()?;
    let dictionaries = merger.finish()?;
    let key_batches = read_stream(spool_file, None, &remove_progress(control))?;
    Ok(Box::new(
        key_batches.map(move |batch| dictionaries.attach_to_keys(&batch?)),
    ))
}
