//! An IPC writer that encodes and compresses record batches in parallel.
//!
//! Arrow's writers compress on one thread. Here Arrow only encodes single messages, and this module
//! writes the framing and the footer.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, make_array};
use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::writer::{
    DictionaryTracker, EncodedData, IpcDataGenerator, IpcWriteContext, IpcWriteOptions,
    StreamWriter, write_message,
};
use arrow_ipc::{Block, Footer, FooterArgs, MetadataVersion};
use arrow_schema::{DataType, Schema, SchemaRef};
use flatbuffers::FlatBufferBuilder;
use nestwright_exec::retype::{replace_arrays, schema_contains_type};
use nestwright_io::Control;
use nestwright_io::scheduler::{Job, run_ordered};
use nestwright_parquet::ipc_metadata::EscapedStrings;

use super::dictionaries::{build_key_schema, is_dictionary};
use super::layout::{IpcLayout, MAGIC};
use crate::batch_size::estimate_batch_bytes;
use crate::error::Error;

const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];
/// Pads the magic bytes at the start of a file to a multiple of 8.
const MAGIC_PADDING: [u8; 2] = [0; 2];

/// Writes `batches`, which have `schema`, to `output` in `layout`. Returns the number of rows.
pub(super) fn write_in_parallel(
    batches: impl Iterator<Item = Result<RecordBatch, Error>> + Send,
    mut output: impl Write + Send,
    layout: IpcLayout,
    schema: &Schema,
    options: &IpcWriteOptions,
    control: &Control,
) -> Result<u64, Error> {
    let prefix = match layout {
        IpcLayout::File => [MAGIC, &MAGIC_PADDING].concat(),
        IpcLayout::Stream => Vec::new(),
    };
    // Creating a stream writer appends the schema message to `prefix`.
    let mut schema_writer = StreamWriter::try_new_with_options(prefix, schema, options.clone())?;
    let header = schema_writer.get_mut();
    let escaped_strings = EscapedStrings::from_schema(schema);
    escaped_strings.restore_bytes(header);
    output.write_all(header)?;

    let mut offset = header.len();
    let mut write_block = |message| -> Result<Block, Error> {
        let (metadata_length, body_length) = write_message(&mut output, message, options)?;
        let block = Block::new(offset as i64, metadata_length as i32, body_length as i64);
        offset += metadata_length + body_length;
        Ok(block)
    };
    let mut job_builder = EncodeJobBuilder::new(schema, options, layout);
    let jobs = batches.map(|batch| job_builder.build_job(batch?));
    let mut dictionary_blocks = Vec::new();
    let mut batch_blocks = Vec::new();
    let mut row_count = 0;
    run_ordered(jobs, control, |encoded: EncodedBatch| {
        for message in encoded.dictionary_messages {
            dictionary_blocks.push(write_block(message)?);
        }
        batch_blocks.push(write_block(encoded.batch_message)?);
        row_count += encoded.row_count as u64;
        Ok(())
    })?;

    output.write_all(&END_OF_STREAM)?;
    if layout == IpcLayout::File {
        let mut footer = build_footer(schema, &dictionary_blocks, &batch_blocks);
        escaped_strings.restore_bytes(&mut footer);
        output.write_all(&footer)?;
    }
    output.flush()?;
    Ok(row_count)
}

/// The messages for one record batch.
struct EncodedBatch {
    /// The dictionaries that differ from those of the previous batch.
    dictionary_messages: Vec<EncodedData>,
    batch_message: EncodedData,
    row_count: usize,
}

impl EncodedBatch {
    /// Encodes `batch`, and those of its dictionaries that `tracker` has not seen.
    fn new(
        batch: &RecordBatch,
        tracker: &mut DictionaryTracker,
        options: &IpcWriteOptions,
    ) -> Result<Self, Error> {
        let mut context = IpcWriteContext::default();
        let (dictionary_messages, batch_message) =
            IpcDataGenerator::default().encode(batch, tracker, options, &mut context)?;
        Ok(Self {
            dictionary_messages,
            batch_message,
            row_count: batch.num_rows(),
        })
    }
}

/// Converts the batches, in order, to jobs that are independent of each other.
///
/// Whether a dictionary must be written depends on the earlier batches, so the builder encodes the
/// dictionaries itself. A job encodes only the record batch message, which contains the keys.
struct EncodeJobBuilder<'a> {
    options: &'a IpcWriteOptions,
    tracker: DictionaryTracker,
    /// The schema with keys instead of dictionaries, or `None` if it has no dictionary.
    key_schema: Option<SchemaRef>,
}

impl<'a> EncodeJobBuilder<'a> {
    fn new(schema: &Schema, options: &'a IpcWriteOptions, layout: IpcLayout) -> Self {
        let mut tracker = DictionaryTracker::new(layout == IpcLayout::File);
        // Encoding the schema assigns the dictionary ids.
        IpcSchemaEncoder::new()
            .with_dictionary_tracker(&mut tracker)
            .schema_to_fb(schema);
        let has_dictionaries = schema_contains_type(schema, &is_dictionary);
        Self {
            options,
            tracker,
            key_schema: has_dictionaries.then(|| build_key_schema(schema, |_| ())),
        }
    }

    fn build_job(&mut self, mut batch: RecordBatch) -> Result<Job<EncodedBatch, Error>, Error> {
        let mut dictionary_messages = Vec::new();
        if let Some(key_schema) = &self.key_schema {
            let empty_batch =
                EncodedBatch::new(&batch.slice(0, 0), &mut self.tracker, self.options)?;
            dictionary_messages = empty_batch.dictionary_messages;
            let get_keys = |array: ArrayRef, _: &DataType| {
                Ok(make_array(array.as_any_dictionary().keys().to_data()))
            };
            batch = replace_arrays(&batch, key_schema, &mut (is_dictionary, get_keys))?;
        }
        let options = self.options.clone();
        Ok(Job::new(estimate_batch_bytes(&batch), move || {
            Ok(EncodedBatch {
                dictionary_messages,
                ..EncodedBatch::new(&batch, &mut DictionaryTracker::new(false), &options)?
            })
        }))
    }
}

/// Returns the bytes that follow the stream in a file: the footer, its length and the magic bytes.
fn build_footer(schema: &Schema, dictionary_blocks: &[Block], batch_blocks: &[Block]) -> Vec<u8> {
    let mut builder = FlatBufferBuilder::new();
    let mut tracker = DictionaryTracker::new(true);
    let schema = IpcSchemaEncoder::new()
        .with_dictionary_tracker(&mut tracker)
        .schema_to_fb_offset(&mut builder, schema);
    let arguments = FooterArgs {
        version: MetadataVersion::V5,
        schema: Some(schema),
        dictionaries: Some(builder.create_vector(dictionary_blocks)),
        recordBatches: Some(builder.create_vector(batch_blocks)),
        custom_metadata: None,
    };
    let footer = Footer::create(&mut builder, &arguments);
    builder.finish(footer, None);
    let footer = builder.finished_data();
    [footer, &(footer.len() as i32).to_le_bytes(), MAGIC].concat()
}
