//! The job that builds the new pages of some output leaves of one row group.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{FieldRef, Schema};
use nestwright_io::Control;

use super::handoff::ReaderHandoff;
use super::operation::{Encode, RewriteEntries};
use super::plan::{RowGroupPlan, count_input_bytes, estimate_encoded_size};
use crate::column::{
    ChunkOptions, ColumnChunkReader, ColumnChunkWriter, CompressionBuffers, ValueEstimate,
    WriteError,
};
use crate::compute::BatchReader;
use crate::encode::ArrowEncoder;
use crate::error::{Error, Result};
use crate::explode::PageOptions;
use crate::output::EncodedChunk;
use crate::page::PageRewriter;
use crate::row_group::RowGroupSlice;

/// The memory that a chunk with new rows may use in addition to twice its estimated size.
pub(super) const CHUNK_MEMORY_MARGIN: usize = 2 << 20;
/// A larger estimate of a chunk's size does not increase its memory reservation.
const MAX_ESTIMATED_CHUNK_SIZE: u64 = 64 << 20;

/// A job for the output leaf `column_index` of `plan`.
pub(super) struct EncodeJob<'a> {
    pub plan: Arc<RowGroupPlan<'a>>,
    pub column_index: usize,
    pub input: EncodeInput<'a>,
}

/// The operation of an [`EncodeJob`], with the handoff of its reader.
pub(super) enum EncodeInput<'a> {
    Entries(&'a RewriteEntries, ReaderHandoff<ColumnChunkReader>),
    Arrays(&'a Encode, ReaderHandoff<BatchReader>),
    /// An earlier job encodes the chunk. This one only marks its position in the output.
    EncodedEarlier,
}

/// The result of an [`EncodeJob`].
pub(super) struct EncodeOutput {
    /// The output leaf whose chunk is written next.
    pub column_index: usize,
    /// The chunks of that leaf and of later ones, by leaf. Empty if the row group is omitted.
    pub chunks: Vec<(usize, EncodedChunk)>,
    /// The number of invalid values that were replaced with null.
    pub invalid_value_count: u64,
    /// The input bytes to report as progress.
    pub input_bytes: u64,
}

impl EncodeJob<'_> {
    /// Returns the bytes to reserve from the start of the job until its result is written.
    pub(super) fn estimate_memory(&self) -> usize {
        let plan = &self.plan;
        match &plan.estimated_chunk_sizes {
            _ if matches!(self.input, EncodeInput::EncodedEarlier) => 0,
            Some(sizes) => {
                let chunk_size = sizes[self.column_index].min(MAX_ESTIMATED_CHUNK_SIZE);
                2 * chunk_size as usize + CHUNK_MEMORY_MARGIN
            }
            None => {
                let operation = &plan.columns[self.column_index];
                let sizes = plan
                    .slices
                    .iter()
                    .map(|slice| estimate_encoded_size(slice, operation));
                sizes.fold(0, u64::saturating_add) as usize
            }
        }
    }

    /// Runs the job. `page_rewriter` and `buffers` belong to the calling thread.
    pub(super) fn encode_chunks(
        self,
        page_rewriter: &mut PageRewriter,
        buffers: &CompressionBuffers,
        control: &Control,
    ) -> Result<EncodeOutput> {
        let memory = self.estimate_memory();
        let plan = &*self.plan;
        let column_index = self.column_index;
        let mut invalid_value_count = 0;
        let mut chunks = match self.input {
            EncodeInput::Entries(operation, handoff) => {
                let options = PageOptions {
                    compression: operation.compression,
                    convert_values: None,
                    spill_threshold: memory,
                };
                let chunk = if let [slice] = &plan.slices[..]
                    && let Some(chunk) = operation.rewriter.relevel_pages(
                        slice,
                        options,
                        page_rewriter,
                        buffers,
                        control,
                    )? {
                    chunk
                } else {
                    rewrite_entries(plan, operation, handoff, memory, buffers, control)?
                };
                vec![(column_index, chunk)]
            }
            EncodeInput::Arrays(operation, handoff) => {
                let chunks = if let (Some(builder), [slice]) =
                    (&operation.chunk_builder, &plan.slices[..])
                    && let Some(chunks) = builder.build_chunks(slice, buffers, control)?
                {
                    chunks
                } else {
                    encode_arrays(plan, operation, handoff, &mut invalid_value_count, control)?
                };
                operation
                    .column_indices
                    .iter()
                    .copied()
                    .zip(chunks)
                    .collect()
            }
            EncodeInput::EncodedEarlier => Vec::new(),
        };
        if plan.is_omitted() {
            chunks.clear();
        }
        let slices = plan.slices.iter();
        Ok(EncodeOutput {
            column_index,
            chunks,
            invalid_value_count,
            input_bytes: slices
                .map(|slice| count_input_bytes(slice, &plan.columns[column_index]))
                .sum(),
        })
    }
}

/// Runs `operation` on the slices of `plan`. Pages above `spill_threshold` bytes are stored in a
/// temporary file.
fn rewrite_entries(
    plan: &RowGroupPlan,
    operation: &RewriteEntries,
    handoff: ReaderHandoff<ColumnChunkReader>,
    spill_threshold: usize,
    buffers: &CompressionBuffers,
    control: &Control,
) -> Result<EncodedChunk> {
    let rewriter = &operation.rewriter;
    let slices = &plan.slices[..];
    let input_chunks = slices
        .iter()
        .map(|slice| slice.get_column_chunk(rewriter.input_leaf_index));
    let options = ChunkOptions::inherit_from(input_chunks, operation.compression)?;
    let estimate = ValueEstimate {
        // The dictionaries of several input chunks usually overlap.
        has_many_duplicates: slices.len() > 1
            || slices.iter().any(|slice| rewriter.repeats_values(slice)),
        spill_threshold,
    };
    let mut writer = ColumnChunkWriter::new(&rewriter.column_type, options, estimate, buffers)?;
    let open_reader = |slice: &RowGroupSlice| Ok(rewriter.open_reader(slice, plan.columns.len()));
    handoff.for_each_slice(slices, open_reader, |slice, reader| {
        match rewriter.write_slice(slice, reader, &mut writer, control) {
            Ok(()) => Ok(()),
            Err(WriteError::Other(error)) => Err(error),
            Err(WriteError::NullInRequiredField) => {
                if let Some(null_check) = &operation.null_check {
                    null_check.check_values(slice, control)?;
                }
                let location = slice.describe_chunk(rewriter.input_leaf_index);
                Err(Error::Unsupported(format!(
                    "{location} has a null, but the field is required in the output"
                )))
            }
        }
    })?;
    writer.finish()
}

/// Runs `operation` on the slices of `plan`, and returns a chunk for each of its leaves. Adds the
/// number of values that were replaced with null to `invalid_value_count`.
fn encode_arrays(
    plan: &RowGroupPlan,
    operation: &Encode,
    handoff: ReaderHandoff<BatchReader>,
    invalid_value_count: &mut u64,
    control: &Control,
) -> Result<Vec<EncodedChunk>> {
    let pipeline = &operation.pipeline;
    // A constant that reads no leaf is stored like the first input leaf.
    let leaf_index = pipeline.input_leaf_indices().first().copied().unwrap_or(0);
    let input_chunks = plan.slices.iter().filter_map(|slice| {
        slice
            .file
            .footer()
            .try_get_column_chunk(slice.row_group_index, leaf_index)
    });
    let mut options = ChunkOptions::inherit_from(input_chunks, operation.compression)?;
    if pipeline.value_leaf_indices().is_empty() || pipeline.has_calls {
        options.bloom_filter_capacity = None;
    }
    // The other chunks of a new row group have page indexes.
    options.has_page_indexes |= plan.as_whole_row_group().is_none();
    let create_encoder = |column: &FieldRef| {
        let schema = Arc::new(Schema::new([column.clone()]));
        ArrowEncoder::new(&schema, &operation.output_dialect, options)
    };
    let columns = pipeline.get_output_schema(&plan.slices[0]).fields();
    let encoders = columns
        .iter()
        .map(create_encoder)
        .collect::<Result<Vec<_>>>()?;
    let column_encoders = encoders.iter().map(ArrowEncoder::start_column);
    let mut column_encoders = column_encoders.collect::<Result<Vec<_>>>()?;

    let mut write_batch = |batch: RecordBatch| {
        let (schema, arrays, _) = batch.into_parts();
        for (index, (encoder, array)) in column_encoders.iter_mut().zip(arrays).enumerate() {
            let column_schema = Arc::new(schema.project(&[index])?);
            encoder.write_batch(RecordBatch::try_new(column_schema, vec![array])?)?;
        }
        Ok(())
    };
    let open_reader = |slice: &RowGroupSlice| pipeline.open_reader(slice);
    handoff.for_each_slice(&plan.slices, open_reader, |slice, reader| {
        *invalid_value_count += pipeline.compute_slice(slice, reader, control, &mut write_batch)?;
        Ok(())
    })?;
    let mut chunks = Vec::with_capacity(operation.is_leaf_stored.len());
    for encoder in column_encoders {
        chunks.extend(encoder.finish()?);
    }
    let mut is_leaf_stored = operation.is_leaf_stored.iter();
    chunks.retain(|_| is_leaf_stored.next() == Some(&true));
    Ok(chunks)
}
