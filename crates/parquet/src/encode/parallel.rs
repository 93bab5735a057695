//! Splits a stream of batches into row groups, and encodes their leaves in parallel.
//!
//! Each leaf of a row group has a queue that one thread at a time drains. Rows are appended to the
//! queues in batch groups, so they are encoded while more are read. A thread that finds a queue
//! busy continues with the next. If one leaf has most of the work, its rows accumulate until the
//! next row group opens another queue, or until the memory limit is reached.

use std::iter::Fuse;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use nestwright_io::Control;
use nestwright_io::scheduler::{lock, run_pipeline};

use super::direct::DirectBuffers;
use super::distinct::DistinctLeaves;
use super::encoder::{ArrowEncoder, EncodedRowGroup};
use super::leaf_writer::{LeafChunk, LeafInput, LeafWriter};
use crate::error::Result;
use crate::row_group::RowGroupLimits;

/// The target size of a batch group, for each leaf.
const BATCH_GROUP_BYTES_PER_LEAF: usize = 64 << 10;

/// Encodes `batches` with `encoder`, and passes each row group to `write_row_group`, in order.
///
/// The batches that wait to be encoded exceed `control.memory` by at most one batch group.
pub(crate) fn encode_row_groups<'a>(
    encoder: &'a ArrowEncoder,
    batches: impl Iterator<Item = Result<RecordBatch>> + Send,
    control: &'a Control<'a>,
    mut write_row_group: impl FnMut(EncodedRowGroup) -> Result<()> + Send,
) -> Result<()> {
    let limits = RowGroupLimits::for_leaf_count(encoder.leaf_count());
    // One row group for each thread keeps all threads busy.
    let useful_bytes = control
        .jobs
        .max(1)
        .saturating_mul(limits.max_bytes as usize);
    let memory_limit = control.memory.min(useful_bytes);
    let mut job_source = EncodeJobSource {
        encoder,
        control,
        batches: batches.fuse(),
        limits,
        // Two batch groups fit the limit, so that one is read while another is encoded.
        batch_group_bytes: (encoder.leaf_count() * BATCH_GROUP_BYTES_PER_LEAF)
            .min(memory_limit / 2),
        row_group_len: 0,
        row_group_bytes: 0,
        distinct_leaves: DistinctLeaves::new(encoder.leaf_count()),
        current: None,
    };
    let run_job = |buffers: &mut DirectBuffers, job: QueueJob<'a>| {
        job.queue.drain_arrays(buffers)?;
        Ok(job.completed_row_group)
    };
    // Results arrive in order, so all queues of a row group are closed when its last job arrives.
    let write_result = |completed_row_group: Option<OpenRowGroup>| match completed_row_group {
        Some(row_group) => write_row_group(row_group.finish(encoder)?),
        None => Ok(()),
    };
    let next_job = || job_source.next_job();
    run_pipeline(
        control,
        control.jobs,
        memory_limit,
        next_job,
        run_job,
        write_result,
    )
}

/// A request to drain a queue that has new arrays.
struct QueueJob<'a> {
    queue: Arc<ColumnWriterQueue<'a>>,
    /// The row group of the queue, if this is its last job.
    completed_row_group: Option<OpenRowGroup<'a>>,
}

/// The writer of one leaf of one row group, and the arrays that it has not encoded yet.
struct ColumnWriterQueue<'a> {
    state: Mutex<QueueState<'a>>,
}

#[derive(Default)]
struct QueueState<'a> {
    arrays: Vec<LeafInput>,
    /// Whether the last array of the row group has been appended.
    is_complete: bool,
    /// `None` while a thread drains the queue, and after the writer is closed.
    writer: Option<LeafWriter<'a>>,
    chunk: Option<LeafChunk>,
}

impl<'a> ColumnWriterQueue<'a> {
    fn new(writer: LeafWriter<'a>) -> Self {
        let state = QueueState {
            writer: Some(writer),
            ..QueueState::default()
        };
        Self {
            state: Mutex::new(state),
        }
    }

    /// Encodes the queued arrays, unless another thread is doing so.
    fn drain_arrays(&self, buffers: &mut DirectBuffers) -> Result<()> {
        let mut state = lock(&self.state);
        let Some(mut writer) = state.writer.take() else {
            return Ok(());
        };
        while !state.arrays.is_empty() {
            let arrays = std::mem::take(&mut state.arrays);
            drop(state);
            for array in arrays {
                writer.write_input(array, buffers)?;
            }
            state = lock(&self.state);
        }
        if state.is_complete {
            state.chunk = Some(writer.finish(buffers)?);
        } else {
            state.writer = Some(writer);
        }
        Ok(())
    }
}

/// A row group that is being encoded, with a queue for each leaf.
struct OpenRowGroup<'a> {
    queues: Vec<Arc<ColumnWriterQueue<'a>>>,
    row_count: u64,
}

impl<'a> OpenRowGroup<'a> {
    fn new(encoder: &'a ArrowEncoder, plain_leaves: &[usize]) -> Result<Self> {
        let writers = encoder.create_writers(plain_leaves)?.into_iter();
        Ok(Self {
            queues: writers.map(ColumnWriterQueue::new).map(Arc::new).collect(),
            row_count: 0,
        })
    }

    fn finish(self, encoder: &ArrowEncoder) -> Result<EncodedRowGroup> {
        let mut chunks = Vec::with_capacity(self.queues.len());
        for queue in &self.queues {
            chunks.extend(lock(&queue.state).chunk.take());
        }
        Ok(EncodedRowGroup {
            row_count: self.row_count,
            chunks: encoder.finish_chunks(chunks, &[])?,
        })
    }
}

/// Consecutive batches that are appended to the queues together, one leaf at a time.
#[derive(Default)]
struct BatchGroup {
    batches: Vec<RecordBatch>,
    bytes: usize,
    ends_row_group: bool,
    next_column_index: usize,
    next_leaf_index: usize,
    /// For each batch, the remaining leaves of the column before `next_column_index`.
    pending_leaves: Vec<std::vec::IntoIter<LeafInput>>,
}

/// Reads batch groups, and produces one job for each leaf of each.
struct EncodeJobSource<'a, I> {
    encoder: &'a ArrowEncoder,
    control: &'a Control<'a>,
    batches: Fuse<I>,
    limits: RowGroupLimits,
    batch_group_bytes: usize,
    /// The rows and the bytes that have been read for the current row group.
    row_group_len: u64,
    row_group_bytes: u64,
    distinct_leaves: DistinctLeaves,
    current: Option<(OpenRowGroup<'a>, BatchGroup)>,
}

impl<'a, I: Iterator<Item = Result<RecordBatch>>> EncodeJobSource<'a, I> {
    /// Returns the next job, and the bytes that are freed once it and all earlier jobs are done.
    fn next_job(&mut self) -> Result<Option<(QueueJob<'a>, usize)>> {
        let (mut row_group, mut batch_group) = match self.current.take() {
            Some(current) => current,
            None => {
                let plain_leaves = self.distinct_leaves.take_leaf_indices();
                let batch_group = self.read_batch_group()?;
                if batch_group.batches.is_empty() {
                    return Ok(None);
                }
                (OpenRowGroup::new(self.encoder, &plain_leaves)?, batch_group)
            }
        };
        if batch_group.next_leaf_index == row_group.queues.len() {
            drop(batch_group);
            batch_group = self.read_batch_group()?;
        }
        let column_count = self.encoder.transport_schema.fields().len();
        while batch_group
            .pending_leaves
            .iter()
            .all(|leaves| leaves.len() == 0)
            && batch_group.next_column_index < column_count
        {
            batch_group.pending_leaves.clear();
            for batch in &batch_group.batches {
                let column = batch.column(batch_group.next_column_index);
                let leaves = self
                    .encoder
                    .split_column(batch_group.next_column_index, column, 0)?;
                batch_group.pending_leaves.push(leaves.into_iter());
            }
            batch_group.next_column_index += 1;
        }
        let queue = row_group.queues[batch_group.next_leaf_index].clone();
        let mut state = lock(&queue.state);
        for leaves in &mut batch_group.pending_leaves {
            state.arrays.extend(leaves.next());
        }
        state.is_complete = batch_group.ends_row_group;
        drop(state);

        batch_group.next_leaf_index += 1;
        let is_last_leaf = batch_group.next_leaf_index == row_group.queues.len();
        // A batch larger than a row group still counts as one, so that each thread can have one.
        let freed_bytes = if is_last_leaf {
            batch_group.bytes.min(self.limits.max_bytes as usize)
        } else {
            0
        };
        if is_last_leaf {
            let batch_lengths = batch_group
                .batches
                .iter()
                .map(|batch| batch.num_rows() as u64);
            row_group.row_count += batch_lengths.sum::<u64>();
        }
        let mut job = QueueJob {
            queue,
            completed_row_group: None,
        };
        if is_last_leaf && batch_group.ends_row_group {
            job.completed_row_group = Some(row_group);
        } else {
            self.current = Some((row_group, batch_group));
        }
        Ok(Some((job, freed_bytes)))
    }

    /// Reads at least one non-empty batch, unless the input ends.
    fn read_batch_group(&mut self) -> Result<BatchGroup> {
        let mut group = BatchGroup::default();
        while !group.ends_row_group
            && (group.batches.is_empty() || group.bytes < self.batch_group_bytes)
        {
            self.control.check_cancelled()?;
            let Some(batch) = self.batches.next().transpose()? else {
                group.ends_row_group = true;
                break;
            };
            if batch.num_rows() == 0 {
                continue;
            }
            let batch = self.encoder.convert_batch(batch)?;
            self.distinct_leaves.add_batch(&batch);
            let batch_bytes = estimate_batch_bytes(&batch);
            self.row_group_len += batch.num_rows() as u64;
            self.row_group_bytes += batch_bytes as u64;
            group.ends_row_group = self
                .limits
                .is_reached(self.row_group_len, self.row_group_bytes);
            group.bytes += batch_bytes;
            group.batches.push(batch);
        }
        if group.ends_row_group {
            self.row_group_len = 0;
            self.row_group_bytes = 0;
        }
        Ok(group)
    }
}

/// Returns the size of the parts of its buffers that `batch` refers to.
fn estimate_batch_bytes(batch: &RecordBatch) -> usize {
    let columns = batch.columns().iter();
    columns
        .filter_map(|column| column.to_data().get_slice_memory_size().ok())
        .sum()
}
