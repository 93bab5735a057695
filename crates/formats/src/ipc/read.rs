//! Locates the messages of an IPC file or stream, and decodes its record batches in parallel.

use std::io::{BufReader, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::{Block, Footer, MessageHeader};
use arrow_schema::SchemaRef;
use nestwright_io::scheduler::{Job, OrderedResults};
use nestwright_io::{Control, Source, SourceReader, spool_to_temp_file};
use nestwright_parquet::ipc_metadata::{repair_flatbuffer, verify_flatbuffer};

use super::layout::{IpcLayout, MAGIC, read_prefix};
use super::message::{
    Dictionaries, Message, build_corrupt_error, build_message_type_error, convert_flatbuffer_error,
    read_bytes,
};
use super::schema::decode_schema;
use crate::counting::ByteCounter;
use crate::error::{Error, IpcError};
use crate::reader::{BatchReader, build_reader};

const STREAM_BUFFER_BYTES: usize = 64 << 10;
/// The size of the footer length and the magic bytes at the end of a file.
const TRAILER_BYTES: u64 = 4 + MAGIC.len() as u64;

/// Opens `source`, which may have either layout.
pub(super) fn read_source<'a>(
    source: Arc<dyn Source>,
    control: &Control<'a>,
) -> Result<BatchReader<'a>, Error> {
    let size = source.size();
    match IpcLayout::from_source(&source)? {
        IpcLayout::File => read_file(source, control),
        IpcLayout::Stream => read_stream(SourceReader::new(source), Some(size), control),
    }
}

/// Opens `pipe`, which may have either layout. A file is copied to disk, to reach its footer.
pub(super) fn read_pipe<'a>(
    mut pipe: impl Read + Send + 'static,
    control: &Control<'a>,
) -> Result<BatchReader<'a>, Error> {
    let prefix = read_prefix(&mut pipe)?;
    let layout = IpcLayout::from_prefix(&prefix)?;
    let input = Cursor::new(prefix).chain(pipe);
    match layout {
        IpcLayout::File => read_file(spool_to_temp_file(input)?, control),
        IpcLayout::Stream => read_stream(input, None, control),
    }
}

/// Opens the IPC stream `input`, whose size is `input_size` if that is known.
pub(super) fn read_stream<'a>(
    input: impl Read + Send + 'static,
    input_size: Option<u64>,
    control: &Control<'a>,
) -> Result<BatchReader<'a>, Error> {
    let input_bytes = ByteCounter::default();
    let mut input = BufReader::with_capacity(STREAM_BUFFER_BYTES, input_bytes.wrap_io(input));
    let first_message = Message::read(&mut input, input_size)?.ok_or(IpcError::Empty)?;
    let metadata = first_message.parse_metadata()?;
    let schema = metadata
        .header_as_schema()
        .ok_or_else(|| build_message_type_error("Schema", &metadata))?;
    let schema = decode_schema(schema)?;
    let mut read_message = move || {
        let message = Message::read(&mut input, input_size)?;
        if message.is_none() && !read_prefix(&mut input)?.is_empty() {
            return Err(IpcError::TrailingData.into());
        }
        Ok(message)
    };
    let messages = std::iter::from_fn(move || read_message().transpose());
    Ok(decode_messages(schema, messages, input_bytes, control))
}

/// Opens the IPC file `source`.
fn read_file<'a>(source: Arc<dyn Source>, control: &Control<'a>) -> Result<BatchReader<'a>, Error> {
    let file_size = source.size();
    let footer_bytes = read_footer_bytes(&source)?;
    let footer = verify_flatbuffer::<Footer>(&footer_bytes).map_err(convert_flatbuffer_error)?;
    let schema = footer
        .schema()
        .ok_or_else(|| build_corrupt_error("the footer has no schema"))?;
    let schema = decode_schema(schema)?;
    let batch_blocks = footer
        .recordBatches()
        .ok_or_else(|| build_corrupt_error("the footer has no list of record batches"))?;

    let mut ranges = Vec::new();
    let mut total_bytes: u64 = 0;
    for block in footer
        .dictionaries()
        .into_iter()
        .flatten()
        .chain(batch_blocks)
    {
        let range = get_block_range(block, file_size).ok_or_else(|| {
            build_corrupt_error(format!(
                "{block:?} is outside the file of {file_size} bytes"
            ))
        })?;
        total_bytes = total_bytes.saturating_add(range.end - range.start);
        ranges.push(range);
    }
    if total_bytes > file_size {
        return Err(build_corrupt_error(format!(
            "the blocks in the footer overlap: they have {total_bytes} bytes, \
             but the file has {file_size}"
        )));
    }
    source.prefetch_ranges(&ranges);

    let input_bytes = ByteCounter::default();
    input_bytes.add_bytes(file_size - total_bytes);
    let block_bytes = input_bytes.clone();
    let messages = ranges.into_iter().map(move |range| {
        let offset = range.start;
        let block_size = range.end - range.start;
        block_bytes.add_bytes(block_size);
        let mut block = BufReader::new(SourceReader::with_range(source.clone(), range));
        Message::read(&mut block, Some(block_size))?.ok_or_else(|| {
            build_corrupt_error(format!("the block at offset {offset} has no message"))
        })
    });
    Ok(decode_messages(schema, messages, input_bytes, control))
}

/// Reads the flatbuffer of the footer of the IPC file `source`, and repairs known writer defects.
fn read_footer_bytes(source: &Arc<dyn Source>) -> Result<Vec<u8>, Error> {
    let read_before = |end: u64, length: i64| {
        let range = end.saturating_sub(length as u64)..end;
        read_bytes(
            &mut SourceReader::with_range(source.clone(), range),
            length,
            Some(end),
        )
    };
    let trailer = read_before(source.size(), TRAILER_BYTES as i64)?;
    let Some((&length_bytes, MAGIC)) = trailer.split_first_chunk() else {
        return Err(IpcError::MissingFooter.into());
    };
    let footer_length = i32::from_le_bytes(length_bytes);
    let mut footer = read_before(source.size() - TRAILER_BYTES, footer_length.into())?;
    repair_flatbuffer(&mut footer, |bytes| {
        verify_flatbuffer::<Footer>(bytes).map(drop)
    })
    .map_err(convert_flatbuffer_error)?;
    Ok(footer)
}

/// Returns the byte range of `block`, or `None` if it is not inside a file of `file_size` bytes.
fn get_block_range(block: &Block, file_size: u64) -> Option<Range<u64>> {
    let start = u64::try_from(block.offset()).ok()?;
    let metadata_length = u64::try_from(block.metaDataLength()).ok()?;
    let body_length = u64::try_from(block.bodyLength()).ok()?;
    let end = start.checked_add(metadata_length + body_length)?;
    (end <= file_size).then_some(start..end)
}

/// Returns a reader of the record batches in `messages`. Dictionaries are decoded in order, and
/// each batch is decoded in a job with the dictionaries that precede it.
fn decode_messages<'a>(
    schema: SchemaRef,
    messages: impl Iterator<Item = Result<Message, Error>> + Send + 'static,
    input_bytes: ByteCounter,
    control: &Control<'a>,
) -> BatchReader<'a> {
    let mut builder = DecodeJobBuilder {
        schema: schema.clone(),
        dictionaries: Arc::default(),
    };
    let jobs = messages.filter_map(move |message| {
        message
            .and_then(|message| builder.add_message(message))
            .transpose()
    });
    build_reader(
        OrderedResults::new(jobs, control),
        schema,
        input_bytes,
        control,
    )
}

/// Tracks the dictionaries of an input while its messages are read in order.
struct DecodeJobBuilder {
    schema: SchemaRef,
    dictionaries: Arc<Dictionaries>,
}

impl DecodeJobBuilder {
    /// Stores the values of a dictionary `message`, or returns the job that decodes a record batch.
    fn add_message(&mut self, message: Message) -> Result<Option<Job<RecordBatch, Error>>, Error> {
        let metadata = message.parse_metadata()?;
        if metadata.header_type() == MessageHeader::DictionaryBatch {
            message.decode_dictionary(&self.schema, Arc::make_mut(&mut self.dictionaries))?;
            return Ok(None);
        }
        let decoded_bytes = message.estimate_decoded_bytes(&metadata);
        let schema = self.schema.clone();
        let dictionaries = self.dictionaries.clone();
        Ok(Some(Job::new(decoded_bytes, move || {
            message.decode_batch(schema, &dictionaries)
        })))
    }
}
