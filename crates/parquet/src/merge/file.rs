//! Writes an output file from finished row groups. It keeps no reference to any input.

use std::sync::Mutex;

use nestwright_io::scheduler::{lock, run_pipeline};
use nestwright_io::{Control, Sink, WriteSummary};

use crate::error::{Error, Result};
use crate::footer::MAGIC;
use crate::io::Buffer;
use crate::output::{
    AlignedWriter, Block, EncodedChunk, EncodedMetadata, FooterWriter, OutputRowGroup,
};

/// The size of one read from a file. The bytes stay in the cache of one core until they are written.
const READ_SIZE: u64 = 512 << 10;
/// An upper bound on the size of the fields of a `RowGroup` other than its lists.
const ROW_GROUP_FIELDS_SIZE: u64 = 64;

/// A row group that has not been written yet.
pub(super) struct PendingRowGroup {
    pub metadata: OutputRowGroup<'static>,
    /// One for each leaf.
    pub chunks: Vec<EncodedChunk>,
}

impl PendingRowGroup {
    /// Returns an upper bound on the bytes that it adds to a file, apart from its column paths.
    pub(super) fn compute_max_size(&self) -> u64 {
        let chunk_sizes: u64 = self.chunks.iter().map(EncodedChunk::compute_max_size).sum();
        let sorting_size = self.metadata.sorting_columns.encoded_elements().len() as u64;
        chunk_sizes + sorting_size + ROW_GROUP_FIELDS_SIZE
    }
}

/// A chunk in the output.
struct ChunkRecord {
    metadata: EncodedMetadata,
    offset: u64,
    bloom_filter: std::ops::Range<u64>,
}

/// A Parquet file that is being written.
pub(super) struct OutputFile<'a> {
    output: AlignedWriter<'a>,
    row_groups: Vec<OutputRowGroup<'static>>,
    chunks: Vec<ChunkRecord>,
    free_buffers: Mutex<Vec<Buffer>>,
}

impl<'a> OutputFile<'a> {
    /// Starts a file in `sink`, and preallocates `expected_size` bytes.
    pub(super) fn new(sink: &'a mut dyn Sink, expected_size: u64) -> Result<Self> {
        let mut output = AlignedWriter::new(sink, expected_size);
        output.write(MAGIC)?;
        Ok(Self {
            output,
            row_groups: Vec::new(),
            chunks: Vec::new(),
            free_buffers: Mutex::default(),
        })
    }

    /// Writes the chunks of `row_group`, and then their bloom filters.
    pub(super) fn write_row_group(
        &mut self,
        row_group: PendingRowGroup,
        control: &Control,
    ) -> Result<()> {
        let first_chunk_index = self.chunks.len();
        let mut offset = self.output.position();
        let mut blocks = Vec::new();
        let mut bloom_filters = Vec::new();
        for chunk in row_group.chunks {
            self.chunks.push(ChunkRecord {
                metadata: chunk.metadata,
                offset,
                bloom_filter: 0..0,
            });
            for block in chunk.data.into_blocks() {
                offset += block.size();
                Block::push_coalesced(&mut blocks, block);
            }
            bloom_filters.push(chunk.bloom_filter);
        }
        for (chunk, bloom_filter) in self.chunks[first_chunk_index..]
            .iter_mut()
            .zip(bloom_filters)
        {
            chunk.bloom_filter = offset..offset + bloom_filter.len() as u64;
            offset = chunk.bloom_filter.end;
            blocks.push(Block::Memory(bloom_filter.into()));
        }
        self.row_groups.push(row_group.metadata);
        self.write_blocks(blocks, control)
    }

    /// Writes `blocks` in order. Those in files are read on several threads.
    fn write_blocks(&mut self, blocks: Vec<Block>, control: &Control) -> Result<()> {
        let file_blocks = blocks
            .iter()
            .filter(|block| matches!(block, Block::Range(..)));
        let read_count = file_blocks.map(Block::size).sum::<u64>() / READ_SIZE;
        let thread_count = control.jobs.clamp(1, 1 + read_count as usize / 2);
        for block in &blocks {
            if let Block::Range(source, range) = block {
                source.prefetch_ranges(std::slice::from_ref(range));
            }
        }
        let mut blocks = blocks
            .into_iter()
            .flat_map(|block| block.split_range(READ_SIZE));
        let next_job = || Ok(blocks.next().map(|block| (block, READ_SIZE as usize)));
        let read_block = |(): &mut (), block: Block| {
            let mut buffer = lock(&self.free_buffers).pop().unwrap_or_default();
            block.read_bytes(&mut buffer)?;
            Ok::<_, Error>((block, buffer))
        };
        let write_block = |(block, buffer): (Block, Buffer)| {
            match block {
                Block::Memory(bytes) => self.output.write(&bytes)?,
                Block::Range(..) => self.output.write(&buffer)?,
            }
            lock(&self.free_buffers).push(buffer);
            Ok(())
        };
        let memory_limit = thread_count * READ_SIZE as usize;
        run_pipeline(
            control,
            thread_count,
            memory_limit,
            next_job,
            read_block,
            write_block,
        )
    }

    /// Writes the page indexes and `footer`.
    pub(super) fn finish(self, footer: &FooterWriter) -> Result<WriteSummary> {
        let chunks = self.chunks.iter().map(|record| {
            let mut chunk = record.metadata.to_output_chunk(record.offset);
            chunk.index_ranges.bloom_filter = record.bloom_filter.clone();
            chunk
        });
        footer.finish_file(self.output, &self.row_groups, chunks, true)
    }
}
