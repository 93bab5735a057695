//! Connects the stages of a run: list, plan, execute and commit.
//!
//! A local run passes through all four in [`run_rewrite`]. A distributed job lists and plans on its
//! driver, and executes and commits a part of its tasks in each other process.

use std::mem;
use std::path::Path;
use std::time::Instant;

use nestwright_io::Control;
use nestwright_schema_ops::{Hint, Setting, hint};

use crate::commit::commit_run;
use crate::error::{Error, ErrorKind, Result};
use crate::execute::runner::run_task;
use crate::execute::stage::execute_tasks;
use crate::list::{Destination, ResolvedInput, resolve_destination, resolve_input};
use crate::options::RewriteOptions;
use crate::plan::context::RunContext;
use crate::plan::stage::{PlannedRun, plan_run};
use crate::reason::{TableReason, UsageReason};
use crate::report::Report;
use crate::task::{RewriteTask, TaskOutcome};
#[cfg(feature = "delta")]
use crate::transaction::{find_table_root, plan_table_run};

/// Rewrites `input` to `output`, or in place if that is `None`.
pub(crate) fn run_rewrite(
    options: &RewriteOptions,
    input: &Path,
    output: Option<&Path>,
) -> Result<Report> {
    let start_time = Instant::now();
    let report = run_with_scheduler(options, || {
        let run = list_and_plan(options, input, output, false)?;
        execute_and_commit(run, |context, _, task, control| {
            run_task(context, task, control)
        })
    })?;
    finalize_report(options, report, start_time)
}

/// Calls `work` under one scheduler with the thread and memory limits of `options`.
///
/// Cancellation can surface as an I/O error. If the cancellation flag is set, any error of `work`
/// therefore becomes [`ErrorKind::Cancelled`].
pub(crate) fn run_with_scheduler<T>(
    options: &RewriteOptions,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let result = options.create_control().install(work);
    if result.as_ref().is_err_and(|error| !error.is_cancelled()) {
        options.check_cancelled()?;
    }
    result
}

/// Runs the list and plan stages. With `is_distributed`, the tasks will run in other processes.
pub(crate) fn list_and_plan(
    options: &RewriteOptions,
    input: &Path,
    output: Option<&Path>,
    is_distributed: bool,
) -> Result<PlannedRun> {
    if options.patch_footer && output.is_some() {
        return Err(UsageReason::PatchWithOutput.into());
    }
    let registry = options.create_store_registry();
    let destination = output
        .map(|path| resolve_destination(path, &registry))
        .transpose()?;
    let input = resolve_input(
        input,
        options.input_format,
        options.table_version,
        &registry,
    )?;
    input.check_format(options.input_format)?;
    let mut run = plan_output(options, input, destination, is_distributed)?;
    run.start()?;
    Ok(run)
}

/// Plans the run from `input` to a Delta table or to plain files.
fn plan_output(
    options: &RewriteOptions,
    input: ResolvedInput,
    destination: Option<Destination>,
    is_distributed: bool,
) -> Result<PlannedRun> {
    #[cfg(feature = "delta")]
    if let Some(root) = find_table_root(options, &input, destination.as_ref())? {
        return plan_table_run(options, input, root, destination.is_some(), is_distributed);
    }
    if options.writes_delta || options.incremental {
        return Err(TableReason::DeltaDisabled.into());
    }
    plan_run(
        options,
        input.list_table()?.into(),
        destination,
        is_distributed,
    )
}

/// Runs the execute and commit stages. `run_task` takes each task of `run` with its index.
pub(crate) fn execute_and_commit(
    mut run: PlannedRun,
    run_task: impl Fn(&RunContext, usize, &RewriteTask, &Control) -> Result<TaskOutcome> + Sync,
) -> Result<Report> {
    let report = mem::take(&mut run.report);
    let outcomes = execute_tasks(
        &run.context.options,
        &run.tasks,
        report,
        |index, control| run_task(&run.context, index, &run.tasks[index], control),
    );
    commit_run(run, outcomes)
}

/// Completes the `report` of a call that began at `start_time`.
///
/// Returns it inside [`ErrorKind::Incomplete`] if it has failures.
pub(crate) fn finalize_report(
    options: &RewriteOptions,
    mut report: Report,
    start_time: Instant,
) -> Result<Report> {
    report.dry_run = options.dry_run;
    report.seconds = start_time.elapsed().as_secs_f64();
    if report.failures.is_empty() {
        return Ok(report);
    }
    let hint = suggest_resume(&report);
    let error = Error::from(ErrorKind::Incomplete(Box::new(report)));
    Err(match hint {
        Some(hint) => error.with_hint(hint),
        None => error,
    })
}

/// Returns how to finish the run of `report`, which has failures, if any of its files is complete.
fn suggest_resume(report: &Report) -> Option<Hint> {
    if report.dry_run || report.files + report.already_done == 0 {
        return None;
    }
    let mut failure_hints = report
        .failures
        .iter()
        .filter_map(|failure| failure.hint.as_ref());
    Some(
        if failure_hints.any(|hint| hint.contains_setting(Setting::Lossy)) {
            hint!(
                "correct these files and repeat the run with ",
                Setting::Resume,
                ", or repeat it with ",
                Setting::Resume,
                " and ",
                Setting::Lossy,
            )
        } else {
            hint!(
                "correct these files or move them out of the dataset, then repeat the run with ",
                Setting::Resume,
            )
        },
    )
}
