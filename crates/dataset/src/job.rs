//! A run that one process plans and other processes execute.

use std::collections::HashMap;
use std::path::Path;
use std::time::Instant;
use std::{fmt, mem};

use nestwright_io::Control;
use nestwright_io::storage::StoreRegistry;

use crate::error::{Error, ErrorKind, Result};
use crate::execute::runner::run_task;
use crate::options::RewriteOptions;
use crate::plan::context::{RunConfig, RunContext};
use crate::plan::prepare::InputAnalysis;
use crate::plan::stage::PlannedRun;
use crate::plan::status::open_parquet_output;
use crate::plan::unification::Unification;
use crate::portable::{JobDescriptor, Task};
use crate::reason::{RejectionReason, UsageReason};
use crate::report::Report;
use crate::resume::settings::RunSettings;
use crate::run::{execute_and_commit, finalize_report, list_and_plan, run_with_scheduler};
use crate::scan::encoded_schema::EncodedSchema;
use crate::table::directory::DirectoryTable;
use crate::table::interface::{Table, WrittenFile};
use crate::table::parts::{iter_later_parts, list_later_parts};
use crate::table::sidecars::{remove_temp_files, remove_with_checksums};
use crate::task::{OutputFile, RewriteTask, TaskOutcome, TaskResult};

/// A run whose files are listed, planned and validated, and whose journal is written.
///
/// Its [tasks](Self::tasks) may run in any process, in any order, and more than once. A job that is
/// dropped unfinished leaves its journal, for [`Rewrite::resume`](crate::Rewrite::resume).
///
/// ```
/// use nestwright::{Flatten, Recipe, Rewrite};
///
/// let directory = tempfile::tempdir()?;
/// let rewrite = Rewrite::new(&Recipe::new().flatten(Flatten::new()));
/// let job = rewrite.prepare("../../testdata/spark_[np]*.parquet", directory.path())?;
/// let mut reports = Vec::new();
/// for task in job.tasks() {
///     reports.push(rewrite.run_tasks(&[task])?);
/// }
/// assert_eq!(job.finish(reports)?.files, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Job {
    run: PlannedRun,
    /// The portable form of each task of `run`.
    tasks: Vec<Task>,
    start_time: Instant,
}

impl Job {
    /// Lists and plans the rewrite of `input` to `output`, or in place if that is `None`.
    pub(crate) fn new(
        options: &RewriteOptions,
        input: &Path,
        output: Option<&Path>,
    ) -> Result<Self> {
        let start_time = Instant::now();
        let run = run_with_scheduler(options, || list_and_plan(options, input, output, true))?;
        Ok(Self {
            tasks: export_tasks(&run)?,
            run,
            start_time,
        })
    }

    /// Returns the tasks that an earlier run has not completed.
    pub fn tasks(&self) -> Vec<Task> {
        self.tasks.clone()
    }

    /// Merges `reports`, which must cover each task once, and removes the temporary files of killed
    /// attempts. If no task failed, it also removes the journal.
    pub fn finish(self, reports: impl IntoIterator<Item = Report>) -> Result<Report, Error> {
        let reports: Vec<_> = reports.into_iter().collect();
        let mut run = self.run;
        let options = run.context.options.clone();
        let has_parts = options.target_file_size.is_some();
        let measure_task = |task: &Task| if has_parts { task.bytes() } else { 1 };
        let amounts = (self.tasks.iter()).map(|task| (task.input(), measure_task(task)));
        check_coverage(&amounts.collect(), &reports, has_parts)?;
        let mut builder = mem::take(&mut run.report);
        for report in reports {
            builder.add_report(report);
        }
        let mut report = builder.finish();
        run.finish_transaction(&mut report)?;
        let warning = close_run(run, !report.failures.is_empty())?;
        report.warnings.extend(warning);
        finalize_report(&options, report, self.start_time)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Job")
            .field("tasks", &self.tasks)
            .finish_non_exhaustive()
    }
}

/// Returns the portable form of each task of `run`.
pub(crate) fn export_tasks(run: &PlannedRun) -> Result<Vec<Task>> {
    let descriptor = JobDescriptor {
        settings_digest: RunSettings::new(&run.context.options)?.compute_digest(),
        output_root: run
            .output_table
            .as_ref()
            .map(|table| table.root().to_absolute_string())
            .transpose()?,
        partition_keys: run.context.plans.partition_keys().clone(),
        resolutions: run.context.resolutions.clone(),
        unified_schema: (run.context.unification.as_ref())
            .map(|unification| EncodedSchema::new(unification.schema().clone()))
            .transpose()?,
        // A task may be attempted several times, also concurrently.
        config: RunConfig {
            skips_completed: true,
            is_distributed: true,
            ..run.context.config.clone()
        },
    };
    run.tasks
        .iter()
        .map(|task| Task::new(task, &descriptor))
        .collect()
}

/// Removes the temporary files of killed attempts of the tasks of `run`. Unless it `has_failures`,
/// also removes the obsolete outputs and the journal. Returns the warning of the journal.
pub(crate) fn close_run(run: PlannedRun, has_failures: bool) -> Result<Option<String>> {
    let Some(journal) = run.journal else {
        return Ok(None);
    };
    let mut targets = journal.receipts().to_vec();
    for OutputFile { location, .. } in run.tasks.iter().flat_map(RewriteTask::output_files) {
        targets.push(location.clone());
        if run.context.options.target_file_size.is_some() && location.as_local().is_some() {
            let part_count = list_later_parts(location)?.len();
            targets.extend(iter_later_parts(location).take(part_count + 1));
        }
    }
    remove_temp_files(&targets)?;
    if has_failures {
        return Ok(None);
    }
    remove_with_checksums(&run.obsolete_outputs)?;
    journal.finish_run()
}

/// Fails unless `reports` account for each task once.
///
/// `amounts` has the number of outputs of each task, by [`Task::input`]. With `has_parts`, where
/// that number is not known, it has the size of the inputs instead.
pub(crate) fn check_coverage(
    amounts: &HashMap<&str, u64>,
    reports: &[Report],
    has_parts: bool,
) -> Result<()> {
    let expected = amounts.values().sum();
    let mut actual = 0;
    for report in reports {
        actual += if has_parts {
            report.input_bytes
        } else {
            report.files + report.already_done
        };
        for failure in &report.failures {
            actual += amounts.get(failure.file.as_str()).unwrap_or(&1);
        }
    }
    match (actual == expected, has_parts) {
        (true, _) => Ok(()),
        (false, true) => Err(RejectionReason::ReportSizeMismatch { expected, actual }.into()),
        (false, false) => Err(RejectionReason::ReportCountMismatch { expected, actual }.into()),
    }
}

/// Executes and commits `tasks`, which are some of the tasks of one job with `options`.
pub(crate) fn run_job_tasks(options: &RewriteOptions, tasks: &[Task]) -> Result<Report> {
    let start_time = Instant::now();
    let Some(first_task) = tasks.first() else {
        return Ok(Report::default());
    };
    let descriptor = &first_task.job;
    check_tasks(options, tasks)?;
    let report = run_with_scheduler(options, || {
        let registry = options.create_store_registry();
        let mut run = create_empty_run(options, descriptor, &registry)?;
        let mut loaded_tasks = Vec::new();
        for task in tasks {
            match task.load_files(&registry) {
                Ok(rewrite_task) => {
                    run.tasks.push(rewrite_task);
                    loaded_tasks.push(task);
                }
                Err(error) => run.report.add_failure(error.to_failure(task.input())),
            }
        }
        execute_and_commit(run, |context, index, rewrite_task, control| {
            let task = loaded_tasks[index];
            let reload = || task.load_files(&registry);
            match run_with_retry(context, rewrite_task, reload, control)? {
                TaskOutcome::AlreadyDone => describe_outputs(context, rewrite_task, task.bytes()),
                outcome => Ok(outcome),
            }
        })
    })?;
    finalize_report(options, report, start_time)
}

/// Fails unless `tasks` all belong to one job that was prepared with `options`.
pub(crate) fn check_tasks<'a>(
    options: &RewriteOptions,
    tasks: impl IntoIterator<Item = &'a Task>,
) -> Result<()> {
    let settings_digest = RunSettings::new(options)?.compute_digest();
    let mut first_stamp = None;
    for task in tasks {
        let stamp = task.job.config.stamps.in_place_stamp();
        if !task.is_well_formed()
            || task.job.settings_digest != settings_digest
            || *first_stamp.get_or_insert(stamp) != stamp
        {
            return Err(UsageReason::TaskMismatch.into());
        }
    }
    Ok(())
}

/// Returns a run without tasks for the job of `descriptor`. The driver owns the journal.
pub(crate) fn create_empty_run(
    options: &RewriteOptions,
    descriptor: &JobDescriptor,
    registry: &StoreRegistry,
) -> Result<PlannedRun> {
    let output_table: Option<Box<dyn Table>> = match &descriptor.output_root {
        Some(root) => Some(Box::new(DirectoryTable::new(registry.resolve(root)?))),
        None => None,
    };
    let keys = descriptor.partition_keys.clone();
    let mut context = RunContext::new(options, descriptor.config.clone(), keys)?;
    let analysis = InputAnalysis {
        json_schema: context.json_schema.clone(),
        resolutions: descriptor.resolutions.clone(),
    };
    // The driver has checked that each path matches in some file.
    context.set_analysis(analysis, true)?;
    if let Some(schema) = &descriptor.unified_schema {
        context.unification = Some(Unification::new(schema.decode()?));
    }
    Ok(PlannedRun {
        output_table,
        ..PlannedRun::without_tasks(context)
    })
}

/// Runs `task`. If a concurrent attempt may have committed an output first, retries once with the
/// current file metadata, which `reload` returns.
fn run_with_retry(
    context: &RunContext,
    task: &RewriteTask,
    reload: impl FnOnce() -> Result<RewriteTask>,
    control: &Control,
) -> Result<TaskOutcome> {
    match run_task(context, task, control) {
        Err(error) if matches!(error.kind(), ErrorKind::Exists | ErrorKind::Changed) => {
            run_task(context, &reload()?, control)
        }
        result => result,
    }
}

/// Returns the outcome of `task` as far as its outputs show it, after another attempt has written
/// them from `input_bytes` of input.
pub(crate) fn describe_outputs(
    context: &RunContext,
    task: &RewriteTask,
    input_bytes: u64,
) -> Result<TaskOutcome> {
    let mut written_files = Vec::new();
    for output in task.output_files() {
        let metadata = output.location.get_metadata()?.ok_or(ErrorKind::Changed)?;
        let mut files = vec![(output.location.clone(), metadata)];
        if context.options.target_file_size.is_some() {
            files.extend(list_later_parts(&output.location)?);
        }
        for (location, metadata) in files {
            let file = OutputFile {
                location,
                ..output.clone()
            };
            written_files.push(WrittenFile {
                row_count: open_parquet_output(&file, &metadata).map_or(0, |file| file.num_rows()),
                byte_count: metadata.size,
                location: Some(file.location),
            });
        }
    }
    Ok(TaskOutcome::Written(TaskResult {
        written_files,
        input_bytes,
        ..TaskResult::default()
    }))
}
