//! Decodes disjoint sets of columns on several threads, which also speeds up a single row group.
//!
//! The jobs cycle through the column partitions, and each decodes one batch of its partition. The
//! partitions may [reduce their batch sizes](super::batch_size) independently, so the consumer
//! queues their batches and joins as many rows as all of them have available.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use nestwright_io::Control;
use nestwright_io::scheduler::{Job, OrderedResults, lock};

use super::decoder::{ArrowDecoder, DecodedBatches};
use crate::error::{Error, Result};
use crate::file::ParquetFile;
use crate::schema::{self, SchemaNode};

/// The minimum [cost](estimate_decode_cost) that justifies a further partition.
const MIN_PARTITION_COST: u64 = 1 << 20;
/// The memory that a job reserves for its batch.
const JOB_BYTES: usize = 4 << 20;
/// The maximum number of decoded batches of one partition that wait for the consumer.
const MAX_QUEUED_BATCHES: usize = 2;

/// The position of an output column in the partitions.
struct ColumnPosition {
    partition_index: usize,
    column_index: usize,
}

/// The decoder of some top-level columns.
struct Partition {
    batches: Mutex<DecodedBatches>,
    /// The number of batches that are decoded and not completely consumed.
    queued_batch_count: AtomicUsize,
}

/// The result of one job.
enum JobOutput {
    Batch(RecordBatch),
    /// The partition is ahead of the others, and decoded nothing.
    QueueFull,
    Finished,
}

impl Partition {
    fn decode_batch(&self) -> Result<JobOutput> {
        if self.queued_batch_count.load(Ordering::Relaxed) >= MAX_QUEUED_BATCHES {
            return Ok(JobOutput::QueueFull);
        }
        let Some(batch) = lock(&self.batches).next().transpose()? else {
            return Ok(JobOutput::Finished);
        };
        self.queued_batch_count.fetch_add(1, Ordering::Relaxed);
        Ok(JobOutput::Batch(batch))
    }
}

/// The consumer's side of a [`Partition`].
struct PartitionQueue {
    partition: Arc<Partition>,
    batches: VecDeque<RecordBatch>,
    is_finished: bool,
}

impl PartitionQueue {
    /// Removes the first `row_count` rows, which the first batch must contain.
    fn take_rows(&mut self, row_count: usize) -> Option<RecordBatch> {
        let batch = self.batches.pop_front()?;
        if batch.num_rows() == row_count {
            self.partition
                .queued_batch_count
                .fetch_sub(1, Ordering::Relaxed);
            return Some(batch);
        }
        self.batches
            .push_front(batch.slice(row_count, batch.num_rows() - row_count));
        Some(batch.slice(0, row_count))
    }
}

/// An iterator of batches whose columns are decoded in parallel. It ends after the first error.
pub(super) struct ParallelBatches {
    schema: SchemaRef,
    /// The position of each column of `schema`.
    positions: Vec<ColumnPosition>,
    queues: Vec<PartitionQueue>,
    /// The output of each job, with the index of its partition.
    job_outputs: OrderedResults<(usize, JobOutput), Error>,
}

impl ParallelBatches {
    /// Starts decoding `columns`, whose fields are those of `schema`, in at most `control.jobs`
    /// partitions. Returns `None` if the columns are too few or too small for two partitions.
    pub(super) fn try_new(
        file: &ParquetFile,
        columns: &[SchemaNode],
        schema: &SchemaRef,
        max_batch_rows: usize,
        control: &Control,
    ) -> Result<Option<Self>> {
        let costs: Vec<_> = columns
            .iter()
            .map(|column| estimate_decode_cost(file, column))
            .collect();
        let total_cost = costs.iter().copied().fold(0, u64::saturating_add);
        let partition_count = control
            .jobs
            .min(columns.len())
            .min((total_cost / MIN_PARTITION_COST) as usize);
        if partition_count < 2 {
            return Ok(None);
        }

        let mut partition_columns = vec![Vec::new(); partition_count];
        let mut positions = Vec::with_capacity(columns.len());
        for (column, partition_index) in columns
            .iter()
            .zip(assign_partitions(&costs, partition_count))
        {
            positions.push(ColumnPosition {
                partition_index,
                column_index: partition_columns[partition_index].len(),
            });
            partition_columns[partition_index].push(column.clone());
        }
        let mut partitions = Vec::with_capacity(partition_count);
        for columns in partition_columns {
            let batches =
                ArrowDecoder::from_columns(&columns)?.read_row_groups(file, .., max_batch_rows)?;
            partitions.push(Arc::new(Partition {
                batches: Mutex::new(batches),
                queued_batch_count: AtomicUsize::new(0),
            }));
        }
        let queues = partitions
            .iter()
            .map(|partition| PartitionQueue {
                partition: partition.clone(),
                batches: VecDeque::new(),
                is_finished: false,
            })
            .collect();

        let jobs = partitions
            .into_iter()
            .enumerate()
            .cycle()
            .map(|(index, partition)| {
                Ok(Job::new(JOB_BYTES, move || {
                    Ok((index, partition.decode_batch()?))
                }))
            });
        // With one job in flight for each partition, the jobs of a partition run in order.
        let cycle_control = Control {
            jobs: partition_count,
            ..*control
        };
        Ok(Some(Self {
            schema: schema.clone(),
            positions,
            queues,
            job_outputs: OrderedResults::new(jobs, &cycle_control),
        }))
    }

    fn read_batch(&mut self) -> Result<Option<RecordBatch>> {
        // At the end this waits for every partition, because one can fail after its last batch.
        let needs_batch = |queue: &PartitionQueue| queue.batches.is_empty() && !queue.is_finished;
        while self.queues.iter().any(needs_batch) {
            let Some((index, output)) = self.job_outputs.next().transpose()? else {
                return Ok(None);
            };
            match output {
                JobOutput::Batch(batch) => self.queues[index].batches.push_back(batch),
                JobOutput::QueueFull => {}
                JobOutput::Finished => self.queues[index].is_finished = true,
            }
        }
        let row_count = self
            .queues
            .iter()
            .filter_map(|queue| queue.batches.front().map(RecordBatch::num_rows))
            .min()
            .unwrap_or(0);
        let mut partition_batches = Vec::with_capacity(self.queues.len());
        for queue in &mut self.queues {
            let Some(batch) = queue.take_rows(row_count) else {
                return Ok(None);
            };
            partition_batches.push(batch);
        }
        let columns = self.positions.iter().map(|position| {
            partition_batches[position.partition_index]
                .column(position.column_index)
                .clone()
        });
        let batch = RecordBatch::try_new(self.schema.clone(), columns.collect());
        Ok(Some(batch.map_err(|error| {
            Error::corrupt("the decoded columns", error)
        })?))
    }
}

impl Iterator for ParallelBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.read_batch().transpose();
        if !matches!(batch, Some(Ok(_))) {
            for queue in &mut self.queues {
                queue.batches.clear();
                queue.is_finished = true;
            }
        }
        batch
    }
}

/// Returns the uncompressed bytes plus the value count of all leaves of `column`.
fn estimate_decode_cost(file: &ParquetFile, column: &SchemaNode) -> u64 {
    let mut cost: u64 = 0;
    schema::for_each_leaf(std::slice::from_ref(column), |_, leaf| {
        let totals = file
            .footer()
            .get_column_totals(leaf.input_index.unwrap_or_default());
        cost = cost
            .saturating_add(totals.uncompressed_size)
            .saturating_add(totals.value_count);
    });
    cost
}

/// Returns a partition index for each of `costs`. In order of decreasing cost, each column goes to
/// the partition with the lowest total. If there are enough columns, no partition stays empty.
fn assign_partitions(costs: &[u64], partition_count: usize) -> Vec<usize> {
    let mut column_indices: Vec<_> = (0..costs.len()).collect();
    column_indices.sort_by_key(|&index| Reverse(costs[index]));
    let mut partition_costs = vec![0_u64; partition_count];
    let mut partition_indices = vec![0; costs.len()];
    for column_index in column_indices {
        let partition_index = (0..partition_count)
            .min_by_key(|&index| partition_costs[index])
            .unwrap_or_default();
        partition_indices[column_index] = partition_index;
        partition_costs[partition_index] =
            partition_costs[partition_index].saturating_add(costs[column_index].max(1));
    }
    partition_indices
}
