//! Writes the chunks, bloom filters, page indexes and footer of one file, in that order.

use std::collections::HashMap;

use arrow_schema::Schema;
use nestwright_io::scheduler::run_pipeline;
use nestwright_io::{Control, Sink, WriteSummary};

use super::buffered::{BufferPool, BufferedOutput, JobReader, WriteJob};
use super::encode_job::{CHUNK_MEMORY_MARGIN, EncodeOutput};
use super::log::{ChunkMetadataLog, EncodedChunkRecord};
use super::plan::RowGroupPlan;
use crate::column::CompressionBuffers;
use crate::encode::EncodedRowGroup;
use crate::error::{Error, Result};
use crate::footer::MAGIC;
use crate::io::range_length;
use crate::output::{AlignedWriter, EncodedChunk, FooterWriter, OutputRowGroup};
use crate::page::PageRewriter;

/// The amount of work in the plans of a file, which determines the threads and the memory to use.
pub(crate) enum Workload {
    /// Every chunk is copied, and `bytes` is their size.
    Copy { bytes: u64 },
    /// Row groups are kept. The sizes are those of the transferred and the encoded chunks.
    Rewrite {
        transferred_bytes: u64,
        encoded_bytes: u64,
        /// The most input bytes that must be in flight for two jobs that encode to overlap.
        max_job_bytes: u64,
    },
    /// All chunks are new, and have about `entry_count` entries together.
    NewRowGroups { entry_count: u64 },
}

impl Workload {
    /// The amounts of work that justify another thread.
    const TRANSFERRED_BYTES_PER_THREAD: u64 = 1 << 20;
    const ENCODED_BYTES_PER_THREAD: u64 = 64 << 10;
    const ENTRIES_PER_THREAD: u64 = 32 << 10;
    /// The bytes that each thread may be ahead of the sink: within its cache if all jobs are
    /// copies, and more if jobs differ in cost.
    const COPY_BYTES_IN_FLIGHT: usize = 512 << 10;
    const REWRITE_BYTES_IN_FLIGHT: usize = 8 << 20;

    /// Returns the number of bytes that the output is known to need, or zero.
    pub(crate) fn expected_file_size(&self) -> u64 {
        match *self {
            Self::Copy { bytes } => bytes,
            Self::Rewrite {
                transferred_bytes, ..
            } => transferred_bytes,
            Self::NewRowGroups { .. } => 0,
        }
    }

    fn choose_thread_count(&self, control: &Control) -> usize {
        let extra_thread_count = match *self {
            Self::Copy { bytes } => bytes / Self::TRANSFERRED_BYTES_PER_THREAD,
            Self::Rewrite {
                transferred_bytes,
                encoded_bytes,
                ..
            } => {
                transferred_bytes / Self::TRANSFERRED_BYTES_PER_THREAD
                    + encoded_bytes / Self::ENCODED_BYTES_PER_THREAD
            }
            Self::NewRowGroups { entry_count } => entry_count / Self::ENTRIES_PER_THREAD,
        };
        control.jobs.clamp(1, 1 + extra_thread_count as usize)
    }

    fn choose_memory_limit(&self, control: &Control, thread_count: usize) -> usize {
        match self {
            Self::Copy { .. } => control
                .memory
                .min(thread_count * Self::COPY_BYTES_IN_FLIGHT),
            &Self::Rewrite { max_job_bytes, .. } => {
                let bytes_per_thread = Self::REWRITE_BYTES_IN_FLIGHT.max(max_job_bytes as usize);
                control
                    .memory
                    .min(thread_count.saturating_mul(bytes_per_thread))
            }
            Self::NewRowGroups { .. } => control.memory.max(2 * thread_count * CHUNK_MEMORY_MARGIN),
        }
    }
}

/// The reusable buffers of one thread.
#[derive(Default)]
struct WorkerBuffers {
    page_rewriter: PageRewriter,
    compression: CompressionBuffers,
}

enum JobOutput<'a> {
    Buffered(BufferedOutput<'a>),
    Encoded(EncodeOutput),
}

/// Writes one Parquet file from row group plans or from encoded row groups.
pub(crate) struct FileWriter<'a, 's> {
    output: AlignedWriter<'s>,
    footer: &'a FooterWriter,
    leaf_count: usize,
    row_groups: Vec<OutputRowGroup<'a>>,
    log: ChunkMetadataLog<'a>,
    /// New bloom filters that are not written yet, with the index of their chunk in the log.
    pending_bloom_filters: Vec<(usize, Vec<u8>)>,
    /// The encoded chunks of the current row group that follow other chunks, by output leaf.
    pending_chunks: HashMap<usize, EncodedChunk>,
    invalid_value_count: u64,
}

impl<'a, 's> FileWriter<'a, 's> {
    /// Starts a file in `sink` that has `leaf_count` leaves and ends with `footer`.
    /// `expected_size` bytes are preallocated.
    pub(crate) fn new(
        sink: &'s mut dyn Sink,
        footer: &'a FooterWriter,
        leaf_count: usize,
        expected_size: u64,
    ) -> Result<Self> {
        let mut output = AlignedWriter::new(sink, expected_size);
        output.write(MAGIC)?;
        Ok(Self {
            output,
            footer,
            leaf_count,
            row_groups: Vec::new(),
            log: ChunkMetadataLog::default(),
            pending_bloom_filters: Vec::new(),
            pending_chunks: HashMap::new(),
            invalid_value_count: 0,
        })
    }

    /// Writes the row groups of `plans`, whose amount of work is `workload`, and finishes the file.
    pub(crate) fn write_plans(
        mut self,
        plans: impl Iterator<Item = Result<RowGroupPlan<'a>>> + Send,
        workload: &Workload,
        control: &Control,
    ) -> Result<WriteSummary> {
        let pool = BufferPool::default();
        let mut job_reader = JobReader::new(plans, &pool);
        let run_job = |buffers: &mut WorkerBuffers, job| match job {
            WriteJob::Buffered(job) => job
                .rewrite_segments(&mut buffers.page_rewriter, &pool, control)
                .map(JobOutput::Buffered),
            WriteJob::Encode(job) => job
                .encode_chunks(&mut buffers.page_rewriter, &buffers.compression, control)
                .map(JobOutput::Encoded),
        };
        let write_output = |output| {
            let input_bytes = match output {
                JobOutput::Buffered(output) => self.append_buffered(output, &pool)?,
                JobOutput::Encoded(output) => self.append_encoded(output)?,
            };
            control.report_progress(input_bytes);
            Ok(())
        };
        let thread_count = workload.choose_thread_count(control);
        let memory_limit = workload.choose_memory_limit(control, thread_count);
        let next_job = || job_reader.next_job();
        run_pipeline(
            control,
            thread_count,
            memory_limit,
            next_job,
            run_job,
            write_output,
        )?;

        let tasks = job_reader.tasks;
        for record in tasks.row_groups {
            self.row_groups.push(record.metadata);
            self.log.copy_sources.push(record.copy_source);
        }
        // The copied bloom filters were the last tasks.
        let filter_sizes = tasks
            .bloom_filters
            .iter()
            .map(|(_, range)| range_length(range));
        let mut offset = self.output.position() - filter_sizes.clone().sum::<u64>();
        for size in filter_sizes {
            self.log.copied_bloom_filters.push(offset..offset + size);
            offset += size;
        }
        drop(tasks.bloom_filters);
        self.finish()
    }

    /// Writes `row_group`, which was encoded from record batches and has no input file.
    pub(crate) fn append_row_group(&mut self, row_group: EncodedRowGroup) -> Result<()> {
        self.row_groups
            .push(OutputRowGroup::new(row_group.row_count));
        self.log.copy_sources.push(None);
        self.append_chunks(row_group.chunks, true)
    }

    /// Writes `output`, returns its buffer to `pool`, and returns the size of its input.
    fn append_buffered(&mut self, output: BufferedOutput, pool: &BufferPool) -> Result<u64> {
        self.output.write(&output.bytes)?;
        pool.release_buffer(output.bytes);
        for (chunk, stats) in output.rewritten_pages {
            self.log
                .add_rewritten_pages(&chunk, stats)
                .map_err(|error| error.with_location(chunk.describe_chunk()))?;
        }
        Ok(output.input_size as u64)
    }

    /// Writes the next chunk, which `output` or an earlier one has, and returns the size of the input
    /// of `output`.
    fn append_encoded(&mut self, output: EncodeOutput) -> Result<u64> {
        self.invalid_value_count += output.invalid_value_count;
        self.pending_chunks.extend(output.chunks);
        if let Some(chunk) = self.pending_chunks.remove(&output.column_index) {
            self.append_chunks(vec![chunk], output.column_index + 1 == self.leaf_count)?;
        }
        Ok(output.input_bytes)
    }

    /// Writes `chunks`. The chunks of a row group must be contiguous, so bloom filters are buffered
    /// until a call with `ends_row_group`, or until the end of the file.
    fn append_chunks(&mut self, chunks: Vec<EncodedChunk>, ends_row_group: bool) -> Result<()> {
        let chunk_count = chunks.len();
        for (index, chunk) in chunks.into_iter().enumerate() {
            chunk.data.write_to(&mut self.output)?;
            let record_index = self.log.encoded_chunks.len();
            self.log.encoded_chunks.push(EncodedChunkRecord {
                metadata: chunk.metadata,
                bloom_filter: 0..0,
                next_chunk_offset: 0,
            });
            if !chunk.bloom_filter.is_empty() {
                self.pending_bloom_filters
                    .push((record_index, chunk.bloom_filter));
            }
            if ends_row_group && index + 1 == chunk_count {
                self.flush_bloom_filters()?;
            }
            self.log.encoded_chunks[record_index].next_chunk_offset = self.output.position();
        }
        Ok(())
    }

    fn flush_bloom_filters(&mut self) -> Result<()> {
        for (record_index, bloom_filter) in self.pending_bloom_filters.drain(..) {
            let start = self.output.position();
            self.output.write(&bloom_filter)?;
            self.log.encoded_chunks[record_index].bloom_filter = start..self.output.position();
        }
        Ok(())
    }

    /// Writes the remaining bloom filters, the page indexes and the footer.
    pub(crate) fn finish(mut self) -> Result<WriteSummary> {
        self.flush_bloom_filters()?;
        let chunks = self.log.iter_chunks(self.leaf_count, MAGIC.len() as u64);
        let may_have_page_indexes = self.log.may_have_page_indexes();
        let summary = self.footer.finish_file(
            self.output,
            &self.row_groups,
            chunks,
            may_have_page_indexes,
        )?;
        Ok(WriteSummary {
            invalid_values: self.invalid_value_count,
            ..summary
        })
    }
}

/// Returns an error if `schema` has no columns, which a Parquet file cannot represent.
pub(crate) fn check_has_columns(schema: &Schema) -> Result<()> {
    if schema.fields().is_empty() {
        let message = "the output schema has no columns, but a Parquet file needs at least one";
        return Err(Error::Unsupported(message.into()));
    }
    Ok(())
}
