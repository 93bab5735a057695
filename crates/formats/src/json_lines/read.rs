//! Decodes JSON Lines into batches, one chunk on each thread.

use std::io::Read;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, SchemaRef};
use nestwright_io::scheduler::{Job, OrderedResults};
use nestwright_io::{Control, Source, SourceReader};
use nestwright_json::{DecodeOptions, JsonDecoder};
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::Projection;

use super::chunks::{DEFAULT_CHUNK_BYTES, TextChunk, TextChunkReader};
use crate::batch_size::count_fields;
use crate::counting::ByteCounter;
use crate::error::Error;
use crate::reader::{BatchReader, build_reader};

/// Each batch allocates an array for each field, so a wide schema gets larger chunks.
const CHUNK_BYTES_PER_FIELD: usize = 1 << 10;
const MAX_CHUNK_BYTES: usize = 32 << 20;

/// Decodes only the fields of `source` that `plan` reads. The input schema of `plan` must have been
/// inferred from `source`, so a field that is annotated as JSON gets the JSON text of each value.
///
/// Returns the batches, and a plan that computes from them what `plan` computes from all fields.
/// The reader uses `control` as in [`Format::read`](crate::Format::read).
///
/// # Errors
///
/// If JSON cannot be decoded as the type of such a field.
pub fn read_inferred_json<'a>(
    source: Arc<dyn Source>,
    plan: &Plan,
    control: &Control<'a>,
) -> Result<(Plan, BatchReader<'a>), Error> {
    let (projection, pruned_plan) = plan
        .prune_input()
        .map_err(|error| Error::from_unsupported(error.to_string(), None))?;
    let mut decoder = ChunkDecoder::new(pruned_plan.input().clone()).keep_json_text();
    if projection != Projection::All {
        decoder.input_type = Some(DataType::Struct(plan.input().fields().clone()));
    }
    let batches = control.install(|| decode_text(SourceReader::new(source), decoder, control))?;
    Ok((pruned_plan, batches))
}

/// Returns a reader that decodes `input` with `decoder`.
pub(super) fn decode_text<'a>(
    input: impl Read + Send + 'static,
    decoder: ChunkDecoder,
    control: &Control<'a>,
) -> Result<BatchReader<'a>, Error> {
    // An unsupported type is an error even if there are no rows.
    JsonDecoder::new(&decoder.row_field)?;
    let schema = decoder.schema.clone();
    let chunk_bytes = (count_fields(schema.fields()) * CHUNK_BYTES_PER_FIELD)
        .clamp(DEFAULT_CHUNK_BYTES, MAX_CHUNK_BYTES);
    let input_bytes = ByteCounter::default();
    let decoder = Arc::new(decoder);
    let job_decoder = decoder.clone();
    let jobs = TextChunkReader::new(input_bytes.wrap_io(input), chunk_bytes).map(move |chunk| {
        let mut chunk = chunk?;
        let decoder = job_decoder.clone();
        Ok(Job::new(chunk.remaining_bytes(), move || {
            let first_batch = decoder.decode_batch(&mut chunk)?;
            Ok((first_batch, chunk))
        }))
    });
    let batches = ChunkBatches {
        started_chunks: OrderedResults::new(jobs, control),
        current_chunk: None,
        decoder,
    };
    Ok(build_reader(batches, schema, input_bytes, control))
}

/// The batches of all chunks. A job decodes only the first batch of its chunk, so that its memory
/// is bounded. The consumer decodes any further ones.
struct ChunkBatches {
    /// The first batch of each chunk, and the remainder of that chunk.
    started_chunks: OrderedResults<(RecordBatch, TextChunk), Error>,
    current_chunk: Option<TextChunk>,
    decoder: Arc<ChunkDecoder>,
}

impl Iterator for ChunkBatches {
    type Item = Result<RecordBatch, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(chunk) = &mut self.current_chunk
            && chunk.remaining_bytes() > 0
        {
            return Some(self.decoder.decode_batch(chunk));
        }
        // Returns its buffer to the pool before the next chunk is read.
        self.current_chunk = None;
        Some(self.started_chunks.next()?.map(|(first_batch, chunk)| {
            self.current_chunk = Some(chunk);
            first_batch
        }))
    }
}

/// Decodes chunks into batches of one schema.
pub(super) struct ChunkDecoder {
    schema: SchemaRef,
    /// The struct field whose values are the rows of `schema`.
    row_field: Field,
    /// The type of the rows in the input, if `schema` is only a projection of it.
    input_type: Option<DataType>,
    options: DecodeOptions,
}

impl ChunkDecoder {
    pub(super) fn new(schema: SchemaRef) -> Self {
        Self {
            row_field: Field::new_struct("row", schema.fields().clone(), false),
            schema,
            input_type: None,
            options: DecodeOptions::default(),
        }
    }

    /// Stores the JSON text of each value in the fields that are annotated as JSON.
    pub(super) fn keep_json_text(mut self) -> Self {
        self.options.keeps_json_text = true;
        self
    }

    /// Decodes one batch from the start of `chunk`. It consumes the whole chunk, unless the objects
    /// omit so many keys that the nulls fill the decoder.
    fn decode_batch(&self, chunk: &mut TextChunk) -> Result<RecordBatch, Error> {
        let mut decoder = JsonDecoder::with_options(&self.row_field, self.options)?;
        if let Some(input_type) = &self.input_type {
            decoder.skip_other_fields(input_type);
        }
        decoder.expect_text_bytes(chunk.remaining_bytes());
        while !decoder.is_full() && chunk.parse_next_object(|text, _| decoder.decode_value(text))? {
        }
        let rows = decoder.finish()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        let columns = rows.as_struct().columns().to_vec();
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns,
            &options,
        )?)
    }
}
