//! Compares the outputs that already exist with those that a run would write.

use std::sync::Arc;

use nestwright_io::scheduler::map_parallel;
use nestwright_schema_ops::diff::diff;

use super::cache::CachedPlan;
use super::context::RunContext;
use super::status::{
    compare_output_stamp, compute_file_stamps, compute_group_stamp, open_parquet_output,
};
use crate::error::{Error, ErrorKind, Result, ResultExt};
use crate::message::format_name_list;
use crate::reason::RejectionReason;
use crate::report::ReportBuilder;
use crate::resume::stamp::StampMatch;
use crate::table::parts::iter_later_parts;
use crate::task::{OutputFile, RewriteTask};

/// A task that writes new outputs, and the plan of its first input.
pub(super) struct PlannedTask {
    pub(super) task: RewriteTask,
    pub(super) plan: Arc<CachedPlan>,
}

/// Returns the tasks whose outputs are not all complete, and counts the others in `report`.
///
/// It fails if an existing output may not be replaced. With `is_resuming_journal`, a task may
/// replace an output that the run itself wrote.
pub(super) fn check_existing_outputs(
    context: &RunContext,
    planned_tasks: Vec<PlannedTask>,
    is_resuming_journal: bool,
    report: &mut ReportBuilder,
) -> Result<Vec<RewriteTask>> {
    let concurrency = if context.config.skips_completed {
        context.options.get_concurrency(true)
    } else {
        1
    };
    let results = map_parallel(&planned_tasks, concurrency, |planned| {
        compare_output_stamps(context, planned)
    });
    // The rows of a derived table can depend on other inputs and on other tables.
    let replaces_outdated = is_resuming_journal && context.options.derivation.is_none();
    let mut tasks = Vec::new();
    let mut conflicting_outputs = Vec::new();
    for (PlannedTask { mut task, plan }, stamp_matches) in planned_tasks.into_iter().zip(results) {
        let is_current = |found: &Option<_>| *found == Some(StampMatch::Current);
        if !stamp_matches.is_empty() && stamp_matches.iter().all(is_current) {
            report.add_already_done(task.count_existing_outputs());
            continue;
        }
        for (output, stamp_match) in task.output_files_mut().zip(stamp_matches) {
            output.may_replace |= match stamp_match {
                Some(StampMatch::Outdated) => replaces_outdated,
                Some(StampMatch::Foreign) => false,
                // The later parts of a group are committed before the first.
                Some(StampMatch::Current) | None => is_resuming_journal,
            };
            if output.may_replace {
                continue;
            }
            if stamp_match == Some(StampMatch::Outdated) {
                check_outdated_output(context, output, &plan)?;
            }
            if output.existing.is_some() {
                conflicting_outputs.push(output.location.clone());
            }
            conflicting_outputs
                .extend(iter_later_parts(&output.location).take(output.later_part_count));
        }
        tasks.push(task);
    }
    if !conflicting_outputs.is_empty() {
        return Err(ErrorKind::Exists).with_path(format_name_list(&conflicting_outputs));
    }
    Ok(tasks)
}

/// Compares the stamp of each output file of `planned` with the one that the task would write.
///
/// An entry is `None` if the output does not exist, or if the run does not skip completed outputs.
fn compare_output_stamps(context: &RunContext, planned: &PlannedTask) -> Vec<Option<StampMatch>> {
    let task = &planned.task;
    if !context.config.skips_completed {
        return vec![None; task.output_files().count()];
    }
    let stamps = match task.first_input().as_file() {
        _ if context.options.is_merging() => Vec::from_iter(compute_group_stamp(context, task)),
        Some(input) => {
            compute_file_stamps(context, &input.file, &input.file.metadata, &planned.plan)
        }
        None => Vec::new(),
    };
    task.output_files()
        .map(|output| compare_output_stamp(context, output, &stamps))
        .collect()
}

/// Fails with the reason why `output`, which an earlier run with the same settings wrote, differs
/// from the result of `plan`, if there is a more specific one than a changed input.
fn check_outdated_output(
    context: &RunContext,
    output: &OutputFile,
    plan: &CachedPlan,
) -> Result<()> {
    let expected_schema = match &context.unification {
        Some(unification) => unification.schema(),
        None => plan.plan.output(),
    };
    let existing_file =
        (output.existing.as_ref()).and_then(|metadata| open_parquet_output(output, metadata));
    let changes = existing_file.map_or_default(|file| diff(file.schema(), expected_schema).changes);
    let reason = if !changes.is_empty() {
        RejectionReason::SchemaChanged { changes }
    } else if context.options.derivation.is_some() {
        RejectionReason::InputsChanged
    } else {
        return Ok(());
    };
    Err(Error::from(reason).with_path(&output.location))
}
