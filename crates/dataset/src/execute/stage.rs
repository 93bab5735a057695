//! The entry point of the execute stage, which schedules tasks and collects their results.

use std::cmp::Reverse;
use std::mem;
use std::sync::Mutex;

use nestwright_io::Control;
use nestwright_io::scheduler::{lock, map_parallel, with_reserved_memory};

use super::progress::ProgressTracker;
use crate::error::{Error, Result};
use crate::options::RewriteOptions;
use crate::parallelism::{SMALL_FILE_SIZE, limit_file_threads};
use crate::report::{Report, ReportBuilder};
use crate::table::interface::TableChanges;
use crate::task::{RewriteTask, TaskOutcome};

/// The number of tasks that divide the memory of a run, if all of them are large.
const MAX_CONCURRENT_LARGE_TASKS: usize = 4;

/// The memory that a task needs for each byte of input, besides [`BASE_TASK_MEMORY`].
const MEMORY_PER_INPUT_BYTE: u64 = 3;
const BASE_TASK_MEMORY: u64 = 1 << 20;

/// The combined outcomes of tasks.
#[derive(Default)]
pub(crate) struct TaskOutcomes {
    pub(crate) report: ReportBuilder,
    pub(crate) changes: TableChanges,
    /// The error of the first task that failed.
    pub(crate) first_error: Option<Error>,
}

/// Calls `run_task` with the index of each of `tasks`, the largest first, and the `Control` for it.
///
/// A task that fails does not stop the others. The outcomes are added to `report`.
pub(crate) fn execute_tasks(
    options: &RewriteOptions,
    tasks: &[RewriteTask],
    report: ReportBuilder,
    run_task: impl Fn(usize, &Control) -> Result<TaskOutcome> + Sync,
) -> TaskOutcomes {
    let mut task_indices: Vec<_> = (0..tasks.len()).collect();
    // Small tasks keep their path order, which is the order of the directories on disk.
    task_indices.sort_by_cached_key(|&index| Reverse(tasks[index].input_bytes() / SMALL_FILE_SIZE));
    let concurrency = options.get_concurrency(tasks.iter().any(is_io_bound));
    let run_control = options.create_control();
    let tracker = ProgressTracker::new(options, tasks);
    let outcomes = Mutex::new(TaskOutcomes {
        report,
        ..TaskOutcomes::default()
    });
    map_parallel(&task_indices, concurrency, |&index| {
        let task = &tasks[index];
        let control = limit_task(task, tasks.len(), &run_control);
        let result = with_reserved_memory(control.memory, || {
            tracker.track_task(task, &control, |control| run_task(index, control))
        });
        lock(&outcomes).add_result(options, task, result);
    });
    mem::take(&mut *lock(&outcomes))
}

/// Returns whether `task` mostly waits, for an object store or for a replaced file to sync.
fn is_io_bound(task: &RewriteTask) -> bool {
    task.has_remote_input()
        || task
            .output_files()
            .any(|output| output.existing.is_some() || output.location.as_local().is_none())
}

/// Returns the `Control` for `task`, one of `task_count` tasks in a run with `run_control`.
fn limit_task<'a>(task: &RewriteTask, task_count: usize, run_control: &Control<'a>) -> Control<'a> {
    if task_count == 1 {
        return *run_control;
    }
    let input_bytes = task.input_bytes();
    let concurrent_count = MAX_CONCURRENT_LARGE_TASKS
        .min(run_control.jobs)
        .min(task_count);
    let max_memory = (run_control.memory / concurrent_count) as u64;
    let needed_memory = input_bytes
        .saturating_mul(MEMORY_PER_INPUT_BYTE)
        .saturating_add(BASE_TASK_MEMORY);
    Control {
        memory: needed_memory.min(max_memory) as usize,
        ..limit_file_threads(run_control, input_bytes, task_count)
    }
}

impl TaskOutcomes {
    /// Adds `result`, the outcome of `task` in a run with `options`.
    pub(crate) fn add_result(
        &mut self,
        options: &RewriteOptions,
        task: &RewriteTask,
        result: Result<TaskOutcome>,
    ) {
        let task_result = match result {
            Ok(TaskOutcome::Written(task_result)) => task_result,
            Ok(TaskOutcome::AlreadyDone) => {
                return self.report.add_already_done(task.count_existing_outputs());
            }
            Err(error) => {
                self.report
                    .add_failure(error.to_failure(task.first_input()));
                self.first_error.get_or_insert(error);
                return;
            }
        };
        let written_files = task_result.written_files;
        self.report.add_report(Report {
            files: written_files.len() as u64,
            rows: written_files.iter().map(|file| file.row_count).sum(),
            input_bytes: task_result.input_bytes,
            output_bytes: written_files.iter().map(|file| file.byte_count).sum(),
            escaped_cells: task_result.escaped_cells,
            invalid_values: task_result.invalid_values,
            schemas: task_result.schemas,
            warnings: task_result.warnings,
            ..Report::default()
        });
        self.changes.written_files.extend(written_files);
        // A footer patch modifies its file instead of replacing it.
        for output in task.output_files() {
            if output.existing.is_some() && !options.patch_footer {
                self.changes.replaced_files.insert(output.location.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use nestwright_formats::Format;
    use nestwright_io::storage::{FileMetadata, Location};

    use super::*;
    use crate::error::ErrorKind;
    use crate::report::Progress;
    use crate::table::data_file::DataFile;
    use crate::table::interface::WrittenFile;
    use crate::task::{OutputFile, TaskOutput, TaskResult};

    const FILE_SIZE: u64 = 100;

    /// Returns a task with two inputs and three outputs, of which the first replaces a file.
    fn create_task(name: &str) -> RewriteTask {
        let metadata = FileMetadata {
            size: FILE_SIZE,
            version: String::new(),
            local_metadata: None,
        };
        let create_input = |index| DataFile {
            view: Default::default(),
            relative_path: format!("{name}{index}"),
            location: Location::Local(format!("in/{name}{index}").into()),
            metadata: metadata.clone(),
            format: Format::Parquet,
        };
        let create_output = |index| OutputFile {
            location: Location::Local(format!("out/{name}{index}").into()),
            format: Format::Parquet,
            existing: (index == 0).then(|| metadata.clone()),
            may_replace: true,
            later_part_count: 0,
        };
        RewriteTask {
            inputs: (0..2).map(create_input).map(Into::into).collect(),
            outputs: (0..3).map(create_output).map(TaskOutput::File).collect(),
        }
    }

    #[test]
    fn progress_counts_inputs_and_the_report_counts_outputs() {
        let last_progress = Arc::new(Mutex::new(Progress::default()));
        let shared_progress = last_progress.clone();
        let options = RewriteOptions {
            progress_callback: Some(Arc::new(move |progress| *lock(&shared_progress) = progress)),
            ..RewriteOptions::default()
        };
        let tasks = ["written", "done", "failed"].map(create_task);
        let describe_output = |output: &OutputFile| WrittenFile {
            location: Some(output.location.clone()),
            row_count: 5,
            byte_count: 7,
        };
        let outcomes =
            execute_tasks(
                &options,
                &tasks,
                ReportBuilder::default(),
                |index, _| match index {
                    0 => Ok(TaskOutcome::Written(TaskResult {
                        written_files: tasks[0].output_files().map(describe_output).collect(),
                        ..TaskResult::default()
                    })),
                    1 => Ok(TaskOutcome::AlreadyDone),
                    _ => Err(ErrorKind::Changed.into()),
                },
            );

        let report = outcomes.report.finish();
        assert_eq!((report.files, report.already_done), (3, 3));
        assert_eq!((report.rows, report.output_bytes), (15, 21));
        assert_eq!(
            report.failures,
            [outcomes.first_error.unwrap().to_failure("in/failed0")]
        );
        assert_eq!(outcomes.changes.written_files.len(), 3);
        assert_eq!(
            outcomes.changes.replaced_files,
            [Location::Local("out/written0".into())].into()
        );
        let progress = *lock(&last_progress);
        assert_eq!((progress.files_done, progress.files_total), (6, 6));
        assert_eq!(
            (progress.bytes_done, progress.bytes_total),
            (6 * FILE_SIZE, 6 * FILE_SIZE)
        );
    }
}
