//! The commit stage: commits the written files to the output table, and ends the run.

use std::mem;

use nestwright_schema_ops::{Setting, hint};

use crate::error::Result;
use crate::execute::stage::TaskOutcomes;
use crate::plan::stage::PlannedRun;
use crate::report::Report;
use crate::resume::journal::Journal;
use crate::table::parts::list_later_parts;
use crate::table::sidecars::remove_with_checksums;
use crate::task::RewriteTask;

/// Commits `outcomes`, those of the tasks of `run`, and closes the journal.
///
/// Returns the report, which lists the tasks that failed. If the run has a single input, its error
/// is returned instead.
pub(crate) fn commit_run(mut run: PlannedRun, mut outcomes: TaskOutcomes) -> Result<Report> {
    let options = &run.context.options;
    if !outcomes.changes.written_files.is_empty() {
        let warning = mem::take(&mut run.stale_sidecars).remove_files(options.dry_run)?;
        outcomes.report.add_warnings(warning);
        if let Some(table) = &run.output_table
            && !options.dry_run
        {
            table.commit(&outcomes.changes)?;
        }
    }
    let mut report = outcomes.report.finish();
    run.finish_transaction(&mut report)?;
    let options = &run.context.options;
    if let Some(journal) = run.journal {
        if report.failures.is_empty() {
            remove_with_checksums(&run.obsolete_outputs)?;
        }
        close_journal(journal, &mut report, &run.tasks)?;
    }
    if !report.failures.is_empty() {
        options.check_cancelled().map_err(|error| {
            if run.context.config.has_journal {
                error.with_hint(hint!(Setting::Resume, " finishes the run"))
            } else {
                error
            }
        })?;
    }
    match outcomes.first_error {
        Some(error) if run.has_single_input => Err(error),
        _ => Ok(report),
    }
}

/// Removes `journal` if `report` has no failures, or if `tasks` provably changed nothing.
/// Otherwise it remains, so that the run can be resumed.
fn close_journal(journal: Journal, report: &mut Report, tasks: &[RewriteTask]) -> Result<()> {
    if report.failures.is_empty() {
        report.warnings.extend(journal.finish_run()?);
        return Ok(());
    }
    if journal.previous_state().is_none() && report.files == 0 && tasks.iter().all(had_no_effect) {
        return journal.remove_files();
    }
    Ok(())
}

/// Returns whether `task`, which failed, certainly left its files as they were.
///
/// A store may have accepted a write whose response was lost, a footer patch may have failed to
/// roll back, and later parts may have been replaced or not removed.
fn had_no_effect(task: &RewriteTask) -> bool {
    let has_unchanged_outputs = task.output_files().all(|output| {
        let is_unchanged = |parts: Vec<_>| parts.is_empty() && output.later_part_count == 0;
        output.location.as_local().is_some()
            && list_later_parts(&output.location).is_ok_and(is_unchanged)
    });
    has_unchanged_outputs
        && task.input_files().all(|input| {
            input.fingerprint.is_none_or(|fingerprint| {
                let metadata = input.file.location.get_metadata().ok().flatten();
                metadata.is_some_and(|metadata| metadata.size == fingerprint.size)
            })
        })
}
