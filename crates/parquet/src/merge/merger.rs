//! Writes the outputs of a merge. Each row group is written while the next one is built.

use std::fmt;
use std::sync::Mutex;

use nestwright_io::scheduler::{lock, map_parallel};
use nestwright_io::{Control, Sink, WriteSummary};

use super::error::MergeError;
use super::file::OutputFile;
use super::format::OutputFormat;
use super::input::MergeInputs;
use super::layout::MergeLayout;
use super::options::MergeOptions;
use super::queue::InputQueue;
use super::row_group::{Attempt, BuiltRowGroup, build_row_group};
use super::sizing::{SizeDecision, SizeLimits, SizePlanner};
use crate::error::Result;
use crate::rewrite::ColumnReport;
use crate::writer::Route;

/// A smaller row group is written before the next one is built, to save starting a thread.
const MIN_OVERLAPPED_SIZE: u64 = 1 << 20;

/// A merge in progress. Its memory and its open files do not depend on the number of inputs.
pub struct Merger<'a> {
    format: OutputFormat,
    source: RowGroupSource<'a>,
    /// The first row group of the next output, unless that is the first output.
    next_row_group: Option<BuiltRowGroup>,
    is_started: bool,
    /// The number of bytes to preallocate for an output.
    expected_file_size: u64,
    columns: Vec<ColumnReport>,
}

impl<'a> Merger<'a> {
    /// Prepares to merge `inputs`, whose layout is `layout`. It opens none of them.
    pub fn new(
        inputs: &'a dyn MergeInputs,
        layout: &MergeLayout,
        options: &MergeOptions,
    ) -> Result<Self> {
        let format = OutputFormat::new(layout, options)?;
        let empty_file = OutputFile::new(&mut Vec::new(), 0)?.finish(&format.footer)?;
        let columns: Vec<_> = layout
            .leaves
            .iter()
            .map(|leaf| leaf.report.clone())
            .collect();
        let input_size: u64 = columns.iter().map(|column| column.bytes).sum();
        let source = RowGroupSource {
            queue: InputQueue::new(inputs),
            // The row count and the length of the list of row groups may take further bytes.
            planner: SizePlanner::new(SizeLimits::new(options), empty_file.bytes + 16),
            column_paths_size: format.footer.compute_column_paths_size()?,
            row_count: layout.row_count,
            reported_size: 0,
        };
        Ok(Self {
            format,
            source,
            next_row_group: None,
            is_started: false,
            expected_file_size: options
                .target_file_size
                .map_or(input_size, |size| input_size.min(size.get())),
            columns,
        })
    }

    /// Returns whether there is another output to write. Inputs without rows have one output.
    pub fn has_next_file(&self) -> bool {
        !self.is_started || self.next_row_group.is_some()
    }

    /// Writes the next output to `sink`. After an error, `sink` contains no valid Parquet file, and
    /// there is no next output.
    ///
    /// Each invalid value is counted in one summary, which may precede that of its row.
    pub fn write_next_file(
        &mut self,
        sink: &mut dyn Sink,
        control: &Control,
    ) -> Result<WriteSummary, MergeError> {
        control.install(|| {
            let format = &self.format;
            let mut next_row_group = self.next_row_group.take();
            if !std::mem::replace(&mut self.is_started, true) {
                let first = self.source.build_next(format, control)?;
                next_row_group = first.map(|(row_group, _)| row_group);
            }
            let mut file = OutputFile::new(sink, self.expected_file_size)?;
            let mut starts_file = false;
            while let Some(row_group) = next_row_group.take_if(|_| !starts_file) {
                for (column, &route) in self.columns.iter_mut().zip(&row_group.routes) {
                    column.route = column.route.max(route);
                }
                let overlaps = control.jobs > 1 && row_group.totals.size >= MIN_OVERLAPPED_SIZE;
                let write_current = || {
                    let result = file.write_row_group(row_group.contents, control);
                    result.map_err(|error| match row_group.copied_input_index {
                        Some(index) => MergeError::for_input(index, error),
                        None => MergeError::Output(error),
                    })
                };
                let build_next = || self.source.build_next(format, control);
                let (write_result, next) = run_both(write_current, build_next, overlaps);
                write_result?;
                if let Some((row_group, is_first)) = next? {
                    (next_row_group, starts_file) = (Some(row_group), is_first);
                }
            }
            let summary = file.finish(&format.footer)?;
            self.next_row_group = next_row_group;
            Ok(WriteSummary {
                invalid_values: std::mem::take(&mut self.source.queue.invalid_value_count),
                ..summary
            })
        })
    }

    /// Returns the origin of each output leaf, and the slowest route that any of its written chunks
    /// has taken. Joining or cutting chunks is the `relevel` route.
    pub fn columns(&self) -> Vec<ColumnReport> {
        self.columns.clone()
    }
}

impl fmt::Debug for Merger<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Merger")
            .field("columns", &self.columns)
            .finish()
    }
}

/// Builds the row groups of all outputs in order.
struct RowGroupSource<'a> {
    queue: InputQueue<'a>,
    planner: SizePlanner,
    /// The size of the `path_in_schema` fields of one row group.
    column_paths_size: u64,
    /// The number of rows in the footers of the inputs.
    row_count: u64,
    /// The input bytes that have been reported as progress.
    reported_size: u64,
}

impl RowGroupSource<'_> {
    /// Returns the next row group and whether it starts a file, or `None` after the last.
    fn build_next(
        &mut self,
        format: &OutputFormat,
        control: &Control,
    ) -> Result<Option<(BuiltRowGroup, bool)>, MergeError> {
        let next_slice = self.queue.peek_slice(format, control)?;
        let consumed_size = self.queue.compute_consumed_size();
        control.report_progress(consumed_size.saturating_sub(self.reported_size));
        self.reported_size = self.reported_size.max(consumed_size);
        let Some(slice) = next_slice else {
            return Ok(None);
        };
        let is_whole = slice.is_whole_row_group();
        let mut budget =
            self.planner
                .start_row_group(slice.row_count(), slice.estimate_size(), is_whole);
        let row_count = self.row_count.max(slice.row_count());
        loop {
            let mut queue = self.queue.clone();
            let expected_row_count = row_count.min(budget.max_row_count);
            let row_group =
                match build_row_group(&mut queue, &budget, expected_row_count, format, control)? {
                    Attempt::Built(row_group) => row_group,
                    Attempt::TooManyCategories { row_count } => {
                        budget = self.planner.limit_rows(row_count);
                        continue;
                    }
                };
            let size = row_group.contents.compute_max_size() + self.column_paths_size;
            let is_copy = row_group.routes.iter().all(|&route| route == Route::Copy);
            match self
                .planner
                .check_row_group_size(row_group.totals, size, is_copy)
            {
                SizeDecision::Retry(next_budget) => budget = next_budget,
                SizeDecision::Accept => {
                    let starts_file = self.planner.is_file_empty();
                    self.planner.add_row_group(size);
                    self.queue = queue;
                    return Ok(Some((row_group, starts_file)));
                }
            }
        }
    }
}

/// Returns the results of `first` and `second`, which run on two threads if `is_parallel`.
fn run_both<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
    is_parallel: bool,
) -> (A, B) {
    type Task<'a> = Mutex<Option<Box<dyn FnOnce() + Send + 'a>>>;
    let (mut first_result, mut second_result) = (None, None);
    let tasks: [Task; 2] = [
        Mutex::new(Some(Box::new(|| first_result = Some(first())))),
        Mutex::new(Some(Box::new(|| second_result = Some(second())))),
    ];
    map_parallel(&tasks, 1 + usize::from(is_parallel), |task| {
        lock(task).take().map(|task| task())
    });
    drop(tasks);
    first_result
        .zip(second_result)
        .expect("both tasks have run")
}
