//! Applies a plan to a whole table eagerly, so that an error is raised by `apply` and not inside
//! the library that receives the result.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Instant;

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, SchemaRef};
use nestwright::plan::Stage;
use nestwright::{Plan, Reshaper};
use nestwright_io::Control;
use nestwright_io::scheduler::{lock, map_parallel};
use pyo3::prelude::*;

use crate::error::convert_arrow_error;
use crate::worker::SIGNAL_POLL_INTERVAL;

/// The fewest input rows for which another thread makes an explode or a transform faster.
const MIN_PARTITION_ROWS: usize = 32_768;

/// The output for a contiguous range of input rows, which is computed incrementally.
struct Partition {
    /// The output batches that are not computed yet. `None` after the last batch or an error.
    pending: Option<Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>>,
    results: Vec<Result<RecordBatch, ArrowError>>,
}

impl Partition {
    /// Creates the partition for `batches`, which have `schema` and start at the row index
    /// `first_row` of the table.
    fn new(
        reshaper: &Reshaper,
        schema: &SchemaRef,
        batches: Vec<RecordBatch>,
        first_row: usize,
    ) -> Self {
        let input = RecordBatchIterator::new(batches.into_iter().map(Ok), schema.clone());
        let output = reshaper.starting_at_row(first_row as u64).reader(input);
        Self {
            pending: Some(Box::new(output)),
            results: Vec::new(),
        }
    }

    /// Computes output batches for about [`SIGNAL_POLL_INTERVAL`]. Returns whether any remain.
    fn run_time_slice(&mut self) -> bool {
        let start = Instant::now();
        while let Some(pending) = &mut self.pending
            && start.elapsed() < SIGNAL_POLL_INTERVAL
        {
            let result = pending.next();
            if !matches!(result, Some(Ok(_))) {
                self.pending = None;
            }
            self.results.extend(result);
        }
        self.pending.is_some()
    }
}

/// Applies `reshaper`, which was compiled from `plan`, to `batches`, which have `schema`. Returns
/// the output batches in order, or the error of the first invalid row.
///
/// It releases the GIL, and checks for signals between time slices. A table with one partition is
/// processed on the calling thread alone.
pub(crate) fn reshape_table(
    py: Python<'_>,
    plan: &Plan,
    reshaper: &Reshaper,
    schema: &SchemaRef,
    batches: Vec<RecordBatch>,
) -> PyResult<Vec<RecordBatch>> {
    let row_count: usize = batches.iter().map(RecordBatch::num_rows).sum();
    // Other steps do too little work per row to gain from threads, and should preserve the table's
    // chunk boundaries.
    let only_reshapes = plan
        .stages()
        .iter()
        .all(|stage| matches!(stage, Stage::Reshape(_)));
    if only_reshapes || row_count < 2 * MIN_PARTITION_ROWS {
        let mut partition = Partition::new(reshaper, schema, batches, 0);
        while py.detach(|| partition.run_time_slice()) {
            py.check_signals()?;
        }
        return collect_batches([partition]);
    }

    let thread_count = Control::default().jobs;
    let partition_rows = row_count.div_ceil(thread_count).max(MIN_PARTITION_ROWS);
    let mut partitions = Vec::new();
    for first_row in (0..row_count).step_by(partition_rows) {
        let slices = slice_batches(&batches, first_row..first_row + partition_rows);
        partitions.push(Mutex::new(Partition::new(
            reshaper, schema, slices, first_row,
        )));
    }
    let run_time_slice = |partition| lock::<Partition>(partition).run_time_slice();
    while py.detach(|| map_parallel(&partitions, thread_count, run_time_slice).contains(&true)) {
        py.check_signals()?;
    }
    collect_batches(partitions.into_iter().map(|partition| {
        partition
            .into_inner()
            .expect("the scheduler propagates a panic of the thread that had the lock")
    }))
}

/// Concatenates the results of `partitions`, and returns the first error among them.
fn collect_batches(partitions: impl IntoIterator<Item = Partition>) -> PyResult<Vec<RecordBatch>> {
    partitions
        .into_iter()
        .flat_map(|partition| partition.results)
        .collect::<Result<_, _>>()
        .map_err(convert_arrow_error)
}

/// Returns the non-empty slices of `batches` that cover `rows`, which may end after the last row.
fn slice_batches(batches: &[RecordBatch], rows: Range<usize>) -> Vec<RecordBatch> {
    let mut slices = Vec::new();
    let mut batch_start = 0;
    for batch in batches {
        let batch_end = batch_start + batch.num_rows();
        let start = rows.start.max(batch_start);
        let end = rows.end.min(batch_end);
        if start < end {
            slices.push(batch.slice(start - batch_start, end - start));
        }
        batch_start = batch_end;
    }
    slices
}
