//! Builds one output row group from the next input rows, with one job for each leaf.

use std::cmp::Reverse;

use nestwright_io::Control;
use nestwright_io::scheduler::run_pipeline;

use super::copy::copy_chunks;
use super::error::MergeError;
use super::file::PendingRowGroup;
use super::format::OutputFormat;
use super::geospatial::GeospatialStatistics;
use super::join::{ChunkCursor, ChunkJoiner, JoinBuffers};
use super::queue::{InputQueue, InputSlice, MAX_BATCH_SIZE, download_slices};
use super::sizing::{InputTotals, RowGroupBudget};
use super::sorting::SortClaim;
use crate::output::{EncodedChunk, OutputRowGroup, SpillPool};
use crate::types::LogicalType;
use crate::writer::Route;

/// The amount of work, in input bytes, that justifies another thread, and that of opening a chunk.
const BYTES_PER_THREAD: u64 = 128 << 10;
const BYTES_PER_CHUNK: u64 = 1 << 10;

/// A row group in memory, or with references to the files that have its bytes.
pub(super) struct BuiltRowGroup {
    pub contents: PendingRowGroup,
    pub totals: InputTotals,
    /// The route of each leaf.
    pub routes: Vec<Route>,
    /// The index of the input that chunks are copied from, if any are.
    pub copied_input_index: Option<usize>,
}

/// The result of an attempt to build a row group.
pub(super) enum Attempt {
    Built(BuiltRowGroup),
    /// After `row_count` rows, a categorical column has more categories than its keys can address.
    TooManyCategories {
        row_count: u64,
    },
}

/// The chunk of one leaf that is being built.
struct ColumnState<'a> {
    leaf_index: usize,
    /// `None` once `chunk` is finished.
    joiner: Option<ChunkJoiner<'a>>,
    /// The position in the last input chunk, if that has further rows.
    cursor: Option<ChunkCursor>,
    chunk: Option<EncodedChunk>,
    route: Route,
    geospatial_statistics: Option<GeospatialStatistics>,
    /// The number of rows before the slice that added too many categories.
    overflow_row_count: Option<u64>,
}

/// Builds a row group from the rows at the front of `queue` that `budget` allows. There must be at
/// least one. `expected_row_count` is an upper bound on their number.
pub(super) fn build_row_group(
    queue: &mut InputQueue,
    budget: &RowGroupBudget,
    expected_row_count: u64,
    format: &OutputFormat,
    control: &Control,
) -> Result<Attempt, MergeError> {
    let spill_pool = SpillPool::new(control.memory);
    let mut cursors = std::mem::take(&mut queue.cursors).into_iter();
    let create_column = |(leaf_index, leaf)| ColumnState {
        leaf_index,
        joiner: Some(ChunkJoiner::new(
            leaf,
            format.leaves.len(),
            expected_row_count,
            spill_pool.clone(),
        )),
        cursor: cursors.next().flatten(),
        chunk: None,
        route: Route::Copy,
        geospatial_statistics: None,
        overflow_row_count: None,
    };
    let mut columns: Vec<_> = format
        .leaves
        .iter()
        .enumerate()
        .map(create_column)
        .collect();
    let mut totals = InputTotals::default();
    let mut sort_claim = SortClaim::default();
    let mut copied_input_index = None;
    let mut is_complete = false;
    while !is_complete {
        let is_first_batch = totals.row_count == 0;
        let mut slices;
        (slices, is_complete) = take_slices(queue, budget, &mut totals, format, control)?;
        for slice in &slices {
            sort_claim.append_slice(slice, format);
        }
        if let [slice] = &slices[..]
            && is_first_batch
            && slice.is_whole_row_group()
        {
            let chunks = copy_chunks(&slice.input, slice.row_group_index, format)
                .map_err(|error| MergeError::for_input(slice.input.index, error))?;
            for (column, chunk) in columns.iter_mut().zip(chunks) {
                if chunk.is_some() {
                    (column.chunk, column.joiner) = (chunk, None);
                    copied_input_index = Some(slice.input.index);
                }
            }
        }
        if columns.iter().any(|column| column.joiner.is_some()) {
            download_slices(&mut slices)?;
        }
        join_slices(&mut columns, &slices, is_complete, format, control)?;
        if let Some(row_count) = columns
            .iter()
            .filter_map(|column| column.overflow_row_count)
            .min()
        {
            return Ok(Attempt::TooManyCategories { row_count });
        }
    }
    queue.cursors = columns
        .iter_mut()
        .map(|column| column.cursor.take())
        .collect();
    let metadata = OutputRowGroup {
        sorting_columns: sort_claim.to_sorting_columns(),
        ..OutputRowGroup::new(totals.row_count)
    };
    Ok(Attempt::Built(BuiltRowGroup {
        routes: columns.iter().map(|column| column.route).collect(),
        contents: PendingRowGroup {
            metadata,
            chunks: columns
                .into_iter()
                .filter_map(|column| column.chunk)
                .collect(),
        },
        totals,
        copied_input_index,
    }))
}

/// Takes slices from `queue` and adds them to `totals`, until the row group is complete or they
/// are a whole batch. Returns them, and whether it is complete. If not, there are at least two.
fn take_slices(
    queue: &mut InputQueue,
    budget: &RowGroupBudget,
    totals: &mut InputTotals,
    format: &OutputFormat,
    control: &Control,
) -> Result<(Vec<InputSlice>, bool), MergeError> {
    let mut slices: Vec<InputSlice> = Vec::new();
    let initial_size = totals.size;
    while !budget.is_exhausted(totals) && slices.last().is_none_or(InputSlice::ends_row_group) {
        let is_large = totals.size - initial_size >= MAX_BATCH_SIZE;
        if slices.len() > 1 && (is_large || queue.is_batch_exhausted()) {
            return Ok((slices, false));
        }
        let Some(mut slice) = queue.peek_slice(format, control)? else {
            break;
        };
        let is_whole = slice.is_whole_row_group();
        match budget.choose_row_count(totals, slice.row_count(), slice.estimate_size(), is_whole) {
            0 => break,
            row_count => slice.rows.end = slice.rows.start + row_count,
        }
        totals.row_count += slice.row_count();
        totals.size += slice.estimate_size();
        queue.consume_slice(&slice);
        slices.push(slice);
    }
    Ok((slices, true))
}

/// Appends `slices` to the unfinished `columns` in parallel, and finishes them if `is_last`.
fn join_slices(
    columns: &mut [ColumnState],
    slices: &[InputSlice],
    is_last: bool,
    format: &OutputFormat,
    control: &Control,
) -> Result<(), MergeError> {
    let mut jobs: Vec<_> = columns
        .iter_mut()
        .filter(|column| column.joiner.is_some())
        .collect();
    // The longest jobs start first, so that all threads finish at about the same time.
    jobs.sort_by_key(|column| Reverse(format.leaves[column.leaf_index].uncompressed_size));
    let input_size: u64 = slices.iter().map(InputSlice::estimate_size).sum();
    let work = input_size + (jobs.len() * slices.len().max(1)) as u64 * BYTES_PER_CHUNK;
    let max_thread_count = jobs.len().min(1 + (work / BYTES_PER_THREAD) as usize);
    let thread_count = control.jobs.min(max_thread_count).max(1);
    let mut jobs = jobs.into_iter();
    let next_job = || Ok(jobs.next().map(|column| (column, 0)));
    let run_job = |buffers: &mut JoinBuffers, column: &mut ColumnState| {
        for slice in slices {
            column
                .append_slice(slice, format, buffers, control)
                .map_err(|error| MergeError::for_input(slice.input.index, error))?;
        }
        if let Some(joiner) = column.joiner.take_if(|_| is_last) {
            column.route = column.route.max(joiner.route());
            let mut chunk = joiner.finish(buffers)?;
            if let Some(statistics) = &column.geospatial_statistics {
                chunk.metadata = statistics.add_to_chunk(chunk.metadata);
            }
            column.chunk = Some(chunk);
        }
        Ok(())
    };
    run_pipeline(control, thread_count, usize::MAX, next_job, run_job, Ok)
}

impl ColumnState<'_> {
    fn append_slice(
        &mut self,
        slice: &InputSlice,
        format: &OutputFormat,
        buffers: &mut JoinBuffers,
        control: &Control,
    ) -> crate::Result<()> {
        let Some(joiner) = &mut self.joiner else {
            return Ok(());
        };
        let chunk = slice
            .input
            .get_chunk(slice.row_group_index, self.leaf_index);
        let mut cursor = match self.cursor.take() {
            Some(cursor) => cursor,
            None => ChunkCursor::new(
                &chunk,
                slice.get_buffered_pages(&chunk),
                format.leaves.len(),
            )?,
        };
        if let LogicalType::Spatial(_) =
            format.leaves[self.leaf_index].stored_type.leaf_type.logical
        {
            let statistics = self.geospatial_statistics.take().into_iter();
            self.geospatial_statistics = statistics
                .chain(GeospatialStatistics::from_chunk(&chunk.metadata))
                .reduce(GeospatialStatistics::merge);
        }
        self.route = self
            .route
            .max(slice.input.leaves[self.leaf_index].get_route());
        let previous_row_count = joiner.row_count();
        joiner.append_rows(&mut cursor, slice.row_count(), buffers, control)?;
        if previous_row_count > 0 && joiner.has_too_many_categories() {
            self.overflow_row_count.get_or_insert(previous_row_count);
        }
        self.cursor = (!slice.ends_row_group()).then_some(cursor);
        Ok(())
    }
}
