//! Scans the rows of one input on several threads.

use arrow_array::RecordBatch;
use nestwright_exec::{ScanAccumulator, Scanner};
use nestwright_io::Control;
use nestwright_io::scheduler::run_pipeline;
use nestwright_parquet::{ParquetFile, scan_pivot_keys, scan_shredded_variants};
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{Scan, ScanKind};

use crate::error::{Error, Result};
use crate::read::reader::InputReader;

/// How many results for each thread may wait for that of an earlier item.
const PENDING_RESULTS_PER_THREAD: usize = 16;

/// A row group with fewer rows is scanned on one thread.
const MIN_PARALLEL_ROW_COUNT: u64 = 1 << 14;

/// Calls `scan_item` on each of `items` in parallel, and `merge_result` on the results in order.
///
/// Each call gets a share of the memory of `control`. It may start twice its share of the threads,
/// so that the last items use the cores that the others have left.
pub(crate) fn scan_in_order<T, U: Send>(
    items: impl ExactSizeIterator<Item = T> + Send,
    control: &Control,
    scan_item: impl Fn(T, &Control) -> Result<U> + Sync,
    merge_result: impl FnMut(U) -> Result<()> + Send,
) -> Result<()> {
    let thread_count = control.jobs.min(items.len()).max(1);
    let item_control = Control {
        jobs: (2 * control.jobs / thread_count).min(control.jobs),
        memory: control.memory / thread_count,
        ..*control
    };
    // Each item counts as one byte, so the memory limit is a number of items.
    let mut jobs = items.map(|item| (item, 1));
    run_pipeline(
        control,
        thread_count,
        thread_count * PENDING_RESULTS_PER_THREAD,
        || Ok(jobs.next()),
        |(): &mut (), item| scan_item(item, &item_control),
        merge_result,
    )
}

/// Returns the result of `scan`, whose plan is bound, for all rows of `reader`.
pub(super) fn scan_rows(
    reader: &mut InputReader,
    scan: &Scan,
    control: &Control,
) -> Result<ScanAccumulator> {
    let mut total = ScanAccumulator::default();
    total.add_fields(scan)?;
    let Some(file) = reader.parquet_file() else {
        let (plan, batches) = reader.read_batches(&scan.plan, usize::MAX, control)?;
        total.merge(scan_batches(scan, plan, batches, 0, control)?)?;
        return Ok(total);
    };
    let mut row_count = 0;
    let row_groups: Vec<_> = (file.iter_row_group_lens().enumerate())
        .map(|(index, length)| {
            row_count += length;
            RowGroup {
                index,
                first_row: row_count - length,
                row_count: length,
            }
        })
        .collect();
    scan_in_order(
        row_groups.iter(),
        control,
        |row_group, control| scan_row_group(file, scan, row_group, control),
        |accumulator| Ok(total.merge(accumulator)?),
    )?;
    Ok(total)
}

struct RowGroup {
    index: usize,
    first_row: u64,
    row_count: u64,
}

/// Scans `row_group` of `file` from its pages if possible, and otherwise decodes the scan's leaves.
fn scan_row_group(
    file: &ParquetFile,
    scan: &Scan,
    row_group: &RowGroup,
    control: &Control,
) -> Result<ScanAccumulator> {
    let accumulator = match scan.kind {
        ScanKind::PivotKeys => scan_pivot_keys(file, scan, row_group.index, control)?,
        ScanKind::VariantType { .. } => scan_shredded_variants(file, scan, row_group.index)?,
        ScanKind::JsonType { .. } => None,
    };
    if let Some(accumulator) = accumulator {
        return Ok(accumulator);
    }
    let mut control = *control;
    if row_group.row_count < MIN_PARALLEL_ROW_COUNT {
        control.jobs = 1;
    }
    let indices = row_group.index..row_group.index + 1;
    let (plan, batches) = file.read_row_groups(&scan.plan, indices, true)?;
    scan_batches(scan, plan, batches, row_group.first_row, &control)
}

/// Scans `batches`, which start at the row `first_row` of their input. `plan` is the equivalent of
/// the plan of `scan` for them.
fn scan_batches<E: Into<Error>>(
    scan: &Scan,
    plan: Plan,
    mut batches: impl Iterator<Item = Result<RecordBatch, E>> + Send,
    first_row: u64,
    control: &Control,
) -> Result<ScanAccumulator> {
    let scanner = Scanner::new(&Scan {
        plan,
        ..scan.clone()
    });
    let mut next_row = first_row;
    let read_batch = || {
        let Some(batch) = batches.next().transpose().map_err(E::into)? else {
            return Ok(None);
        };
        let first_row = next_row;
        next_row += batch.num_rows() as u64;
        let byte_count = batch.get_array_memory_size();
        Ok::<_, Error>(Some(((batch, first_row), byte_count)))
    };
    let scan_batch = |(): &mut (), (batch, first_row): (RecordBatch, u64)| {
        let mut accumulator = ScanAccumulator::default();
        scanner.scan_batch(&batch, first_row, &mut accumulator)?;
        Ok(accumulator)
    };
    let mut total = ScanAccumulator::default();
    run_pipeline(
        control,
        control.jobs,
        control.memory,
        read_batch,
        scan_batch,
        |accumulator| Ok(total.merge(accumulator)?),
    )?;
    Ok(total)
}
