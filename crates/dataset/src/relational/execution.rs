//! Executes and commits the runs of all tables, and merges their reports.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;
use std::{fs, mem};

use nestwright_io::Control;
use nestwright_io::scheduler::lock;

use super::group::{GroupMember, GroupOutcome};
use super::planning::{PlannedTables, TableRun};
use crate::commit::commit_run;
use crate::error::Result;
use crate::execute::stage::{TaskOutcomes, execute_tasks};
use crate::report::{Report, ReportBuilder, TableReport};
use crate::task::{RewriteTask, TaskOutcome, TaskResult};

/// Returns the tasks of `runs`, grouped by their inputs, in path order.
pub(super) fn group_tasks(runs: &[TableRun]) -> Vec<Vec<GroupMember<'_>>> {
    let mut groups: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (run_index, TableRun { run, .. }) in runs.iter().enumerate() {
        for (task_index, task) in run.tasks.iter().enumerate() {
            let group = groups
                .entry(task.first_input().relative_path())
                .or_default();
            group.push(GroupMember {
                run_index,
                task_index,
                context: &run.context,
                task,
            });
        }
    }
    groups.into_values().collect()
}

/// Calls `run_group` on each group of the tasks of `tables`, and commits every run.
///
/// Returns the report, which lists the inputs that failed. If there is a single input, its error is
/// returned instead.
pub(super) fn execute_tables(
    mut tables: PlannedTables,
    run_group: impl Fn(&[GroupMember], &Control) -> Result<GroupOutcome> + Sync,
) -> Result<Report> {
    let options = &tables.splitter.context.options;
    let create_outcomes = |table: &mut TableRun| TaskOutcomes {
        report: mem::take(&mut table.run.report),
        ..TaskOutcomes::default()
    };
    let table_outcomes = Mutex::new(Vec::from_iter(tables.runs.iter_mut().map(create_outcomes)));
    let groups = group_tasks(&tables.runs);
    let combined_tasks: Vec<_> = groups
        .iter()
        .map(|members| combine_tasks(members))
        .collect();
    let totals = execute_tasks(
        options,
        &combined_tasks,
        ReportBuilder::default(),
        |index, control| {
            let members = &groups[index];
            let mut outcome = run_group(members, control)?;
            let input_result = extract_input_result(&mut outcome);
            let mut table_outcomes = lock(&table_outcomes);
            for (member, outcome) in members.iter().zip(outcome.outcomes) {
                table_outcomes[member.run_index].add_result(options, member.task, Ok(outcome));
            }
            Ok(TaskOutcome::Written(input_result))
        },
    );

    let has_single_input = tables.runs.iter().all(|table| table.run.has_single_input);
    let input_report = totals.report.finish();
    let mut table_reports = Vec::with_capacity(tables.runs.len());
    for (table, mut outcomes) in tables
        .runs
        .into_iter()
        .zip(mem::take(&mut *lock(&table_outcomes)))
    {
        // Every journal remains until all tables are complete.
        for failure in &input_report.failures {
            outcomes.report.add_failure(failure.clone());
        }
        let result = commit_run(table.run, outcomes);
        table_reports.push(result.map(|report| add_table_name(report, table.report)));
    }
    if !input_report.failures.is_empty()
        && let Some(path) = tables
            .new_directory
            .as_ref()
            .and_then(|location| location.as_local())
    {
        // This fails unless the directory is empty.
        let _ = fs::remove_dir(path);
    }
    let table_reports = table_reports.into_iter().collect::<Result<Vec<_>>>()?;
    match totals.first_error {
        Some(error) if has_single_input => Err(error),
        _ => Ok(merge_reports(
            table_reports.into_iter().chain([input_report]),
        )),
    }
}

/// Returns a task with the inputs and all outputs of `members`, which stands for them in scheduling.
fn combine_tasks(members: &[GroupMember]) -> RewriteTask {
    let outputs = members.iter().flat_map(|member| &member.task.outputs);
    RewriteTask {
        inputs: members[0].task.inputs.clone(),
        outputs: outputs.cloned().collect(),
    }
}

/// Moves the counts that describe the inputs out of the results of `group`, so that they count once.
fn extract_input_result(group: &mut GroupOutcome) -> TaskResult {
    let mut totals = TaskResult {
        invalid_values: group.invalid_value_count,
        ..TaskResult::default()
    };
    for outcome in &mut group.outcomes {
        if let TaskOutcome::Written(result) = outcome {
            totals.input_bytes = totals.input_bytes.max(mem::take(&mut result.input_bytes));
            // Each table that reads the field with invalid values has counted all of them.
            totals.invalid_values = totals
                .invalid_values
                .max(mem::take(&mut result.invalid_values));
        }
    }
    totals
}

/// Returns `report`, that of the run of `table`, with the table's name and counts.
pub(super) fn add_table_name(mut report: Report, table: TableReport) -> Report {
    for schema in &mut report.schemas {
        schema.table = Some(table.name.clone());
    }
    report.tables = vec![TableReport {
        files: report.files,
        rows: report.rows,
        ..table
    }];
    report
}

/// Merges `reports`, of which the first ones list the tables in order. Each input fails once, and
/// the schemas are in the order of the tables.
pub(super) fn merge_reports(reports: impl IntoIterator<Item = Report>) -> Report {
    let mut builder = ReportBuilder::default();
    let mut failed_files = HashSet::new();
    for mut report in reports {
        report
            .failures
            .retain(|failure| failed_files.insert(failure.file.clone()));
        builder.add_report(report);
    }
    let mut report = builder.finish();
    let names = report.tables.iter().map(|table| Some(table.name.clone()));
    let indices_by_name: BTreeMap<_, _> = names.zip(0_usize..).collect();
    report
        .schemas
        .sort_by_key(|schema| indices_by_name.get(&schema.table));
    report
}
