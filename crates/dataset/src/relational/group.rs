//! Runs the tasks of all tables for the same inputs, and commits either all of them or none.

use std::sync::atomic::{AtomicBool, Ordering};

use nestwright_formats::Format;
use nestwright_io::Control;
use nestwright_io::scheduler::map_parallel;

use super::splitter::TableSplitter;
use super::spool::SpoolFile;
use crate::error::{Result, ResultExt};
use crate::execute::runner::{StagedTask, stage_task};
use crate::plan::context::RunContext;
use crate::read::reader::without_progress;
use crate::task::{RewriteTask, TaskOutcome};

/// The task of one table.
#[derive(Clone, Copy)]
pub(super) struct GroupMember<'a> {
    /// The index of the table's run.
    pub(super) run_index: usize,
    /// The index of `task` in that run.
    pub(super) task_index: usize,
    pub(super) context: &'a RunContext,
    pub(super) task: &'a RewriteTask,
}

/// The result of the tasks of a group.
pub(super) struct GroupOutcome {
    /// One entry for each member.
    pub(super) outcomes: Vec<TaskOutcome>,
    /// The number of invalid values in the inputs, if they were decoded once for all tables.
    pub(super) invalid_value_count: u64,
}

/// Runs `members`, which have the same inputs. If it fails, it leaves none of their new outputs.
pub(super) fn run_group(
    splitter: &TableSplitter,
    members: &[GroupMember],
    control: &Control,
) -> Result<GroupOutcome> {
    let first_task = members[0].task;
    let is_decoded =
        splitter.decodes_parquet || first_task.first_input().format() != Format::Parquet;
    let (staged_tasks, invalid_value_count) =
        if is_decoded && members.len() > 1 && !splitter.context.options.dry_run {
            let result = spool_inputs(splitter, first_task, control)
                .and_then(|count| Ok((stage_tasks(members, &without_progress(control))?, count)));
            for input in &first_task.inputs {
                splitter.release_input(input);
            }
            result?
        } else {
            (stage_tasks(members, control)?, 0)
        };
    Ok(GroupOutcome {
        outcomes: commit_tasks(members, staged_tasks)?,
        invalid_value_count,
    })
}

/// Decodes the inputs of `task` to one temporary file, and returns the number of invalid values.
fn spool_inputs(splitter: &TableSplitter, task: &RewriteTask, control: &Control) -> Result<u64> {
    let file = SpoolFile::create()?;
    let output_format = task.outputs[0].format();
    let spool_input = |input| {
        splitter
            .spool_input(input, output_format, &file, control)
            .with_path(input)
    };
    task.inputs.iter().map(spool_input).sum()
}

/// Writes and verifies the outputs of `members` concurrently. None starts after one has failed.
fn stage_tasks<'a>(members: &[GroupMember<'a>], control: &Control) -> Result<Vec<StagedTask<'a>>> {
    let thread_count = control.jobs.min(members.len());
    // Each table reports its progress as a fraction of the whole input.
    let report_progress =
        |byte_count: u64| control.report_progress(byte_count / members.len() as u64);
    let table_control = Control {
        memory: control.memory / thread_count,
        progress: Some(&report_progress),
        ..*control
    };
    let has_failure = AtomicBool::new(false);
    let results = map_parallel(members, thread_count, |member| {
        if has_failure.load(Ordering::Relaxed) {
            return None;
        }
        let result = stage_task(member.context, member.task, &table_control);
        has_failure.fetch_or(result.is_err(), Ordering::Relaxed);
        Some(result)
    });
    results.into_iter().flatten().collect()
}

/// Commits `staged_tasks`, those of `members`. After a failure it removes the committed outputs,
/// whose row ids need not match those of the remaining tables.
fn commit_tasks(
    members: &[GroupMember],
    staged_tasks: Vec<StagedTask>,
) -> Result<Vec<TaskOutcome>> {
    let mut outcomes = Vec::with_capacity(staged_tasks.len());
    for staged_task in staged_tasks {
        match staged_task.commit() {
            Ok(outcome) => outcomes.push(outcome),
            // A concurrent attempt of a distributed task may have counted the outputs as complete.
            Err(error) if members[0].context.config.is_distributed => return Err(error),
            Err(error) => {
                remove_outputs(&outcomes);
                return Err(error);
            }
        }
    }
    Ok(outcomes)
}

/// Removes the files that `outcomes` have written, as far as possible.
fn remove_outputs(outcomes: &[TaskOutcome]) {
    for outcome in outcomes {
        if let TaskOutcome::Written(result) = outcome {
            for location in result.written_files.iter().flat_map(|file| &file.location) {
                // The error of the commit is the one to report.
                let _ = location.remove_file();
            }
        }
    }
}
