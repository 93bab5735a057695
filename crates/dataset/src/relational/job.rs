//! Tables that one process plans and other processes write.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;
use std::{fmt, mem};

use nestwright_formats::Format;
use nestwright_io::Control;
use nestwright_io::storage::StoreRegistry;
use serde::{Deserialize, Serialize};

use super::execution::{add_table_name, execute_tables, group_tasks, merge_reports};
use super::group::{GroupMember, GroupOutcome, run_group};
use super::planning::{PlannedTables, TableOptions, TableRun, plan_tables};
use super::splitter::{InputPosition, TableId, TableSplitter};
use crate::error::{Error, ErrorKind, Result};
use crate::job::{
    check_coverage, check_tasks, close_run, create_empty_run, describe_outputs, export_tasks,
};
use crate::options::RewriteOptions;
use crate::plan::unification::Unification;
use crate::portable::Task;
use crate::reason::UsageReason;
use crate::report::{Report, TableReport};
use crate::run::{finalize_report, run_with_scheduler};
use crate::scan::encoded_schema::EncodedSchema;
use crate::task::TaskOutcome;

/// Like a [`Job`](crate::Job), for the tables of a [`TableRewrite`](super::TableRewrite). The rows
/// are already numbered, so its tasks are independent of each other.
pub struct TableJob {
    tables: PlannedTables,
    tasks: Vec<TableTask>,
    start_time: Instant,
}

/// One unit of work of a [`TableJob`]: all tables of one input file, or of a group of files to merge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableTask {
    /// The tables that an earlier run has not completed.
    members: Vec<(TableId, Task)>,
    /// By the relative path of each input.
    positions: HashMap<String, InputPosition>,
    root_name: Option<String>,
    output_format: Option<Format>,
    decodes_parquet: bool,
    /// The result of the recipe for all inputs, if those of single inputs differ.
    unified_schema: Option<EncodedSchema>,
}

impl TableTask {
    /// Returns the path or URL of the first input file, which identifies the task in a report.
    pub fn input(&self) -> &str {
        self.members.first().map_or("", |(_, task)| task.input())
    }

    /// Returns the total size of the input files.
    pub fn bytes(&self) -> u64 {
        self.members.first().map_or(0, |(_, task)| task.bytes())
    }
}

impl TableJob {
    pub(super) fn new(options: &TableOptions, input: &Path, output: &Path) -> Result<Self> {
        let start_time = Instant::now();
        let tables = run_with_scheduler(&options.rewrite, || {
            plan_tables(options, input, output, true)
        })?;
        let PlannedTables { splitter, runs, .. } = &tables;
        let unified_schema = (splitter.unification.as_ref())
            .map(|unification| EncodedSchema::new(unification.schema().clone()))
            .transpose()?;
        let exported_tasks = runs.iter().map(|table| export_tasks(&table.run));
        let exported_tasks = exported_tasks.collect::<Result<Vec<_>>>()?;
        let export_member = |member: &GroupMember| {
            let task = &exported_tasks[member.run_index][member.task_index];
            (runs[member.run_index].table.clone(), task.clone())
        };
        let export_group = |members: Vec<GroupMember>| TableTask {
            members: members.iter().map(export_member).collect(),
            positions: (members[0].task.inputs.iter())
                .map(|input| input.relative_path())
                .map(|path| (path.to_owned(), splitter.positions[path].clone()))
                .collect(),
            root_name: splitter.options.get_root_name().map(str::to_owned),
            output_format: splitter.context.options.output_format,
            decodes_parquet: splitter.decodes_parquet,
            unified_schema: unified_schema.clone(),
        };
        Ok(Self {
            tasks: group_tasks(runs).into_iter().map(export_group).collect(),
            tables,
            start_time,
        })
    }

    /// Returns the tasks that an earlier run has not completed.
    pub fn tasks(&self) -> Vec<TableTask> {
        self.tasks.clone()
    }

    /// Like [`Job::finish`](crate::Job::finish).
    pub fn finish(self, reports: impl IntoIterator<Item = Report>) -> Result<Report, Error> {
        let reports: Vec<_> = reports.into_iter().collect();
        let options = &self.tables.splitter.context.options;
        let has_parts = options.target_file_size.is_some();
        let measure_task = |task: &TableTask| {
            if has_parts {
                task.bytes()
            } else {
                task.members.len() as u64
            }
        };
        let amounts = self
            .tasks
            .iter()
            .map(|task| (task.input(), measure_task(task)));
        check_coverage(&amounts.collect(), &reports, has_parts)?;

        let has_failures = reports.iter().any(|report| !report.failures.is_empty());
        let mut table_reports = Vec::new();
        for TableRun {
            report, mut run, ..
        } in self.tables.runs
        {
            let mut planning_report = mem::take(&mut run.report).finish();
            let warning = close_run(run, has_failures || !planning_report.failures.is_empty())?;
            planning_report.warnings.extend(warning);
            table_reports.push(add_table_name(planning_report, report));
        }
        let report = merge_reports(table_reports.into_iter().chain(reports));
        finalize_report(options, report, self.start_time)
    }
}

impl fmt::Debug for TableJob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("TableJob")
            .field("tasks", &self.tasks)
            .finish_non_exhaustive()
    }
}

/// Executes and commits `tasks`, which are some of the tasks of one job with `options`.
pub(super) fn run_job_tasks(options: &TableOptions, tasks: &[TableTask]) -> Result<Report> {
    let start_time = Instant::now();
    if tasks.is_empty() {
        return Ok(Report::default());
    }
    let report = run_with_scheduler(&options.rewrite, || {
        let registry = options.rewrite.create_store_registry();
        let splitter = Arc::new(create_splitter(options, tasks, &registry)?);
        let mut runs = Vec::new();
        let mut loaded_tasks = Vec::new();
        for (table, table_tasks) in group_by_table(tasks) {
            let (run, tasks) = load_run(&splitter, table, table_tasks, &registry)?;
            runs.push(run);
            loaded_tasks.push(tasks);
        }
        let tables = PlannedTables {
            splitter: splitter.clone(),
            runs,
            new_directory: None,
        };
        execute_tables(tables, |members, control| {
            let get_task = |member: &GroupMember| loaded_tasks[member.run_index][member.task_index];
            let tasks: Vec<_> = members.iter().map(get_task).collect();
            run_with_retry(&splitter, members, &tasks, &registry, control)
        })
    })?;
    finalize_report(&options.rewrite, report, start_time)
}

/// Returns the splitter of the job that `tasks`, of which there is at least one, belong to.
fn create_splitter(
    options: &TableOptions,
    tasks: &[TableTask],
    registry: &StoreRegistry,
) -> Result<TableSplitter> {
    let first_task = &tasks[0];
    let (_, first_member) = first_task
        .members
        .first()
        .ok_or(UsageReason::TaskMismatch)?;
    let rewrite_options = RewriteOptions {
        output_format: first_task.output_format,
        ..options.resolve_rewrite_options()
    };
    let context = create_empty_run(&rewrite_options, &first_member.job, registry)?.context;
    let mut relationalize = options.tables.clone();
    if let Some(root_name) = &first_task.root_name {
        relationalize = relationalize.root_name(root_name);
    }
    let unified_schema = first_task
        .unified_schema
        .as_ref()
        .map(EncodedSchema::decode);
    let unification = unified_schema.transpose()?.map(Unification::new);
    let mut splitter = TableSplitter::new(context, relationalize, unification);
    splitter.decodes_parquet = first_task.decodes_parquet;
    splitter.positions = tasks
        .iter()
        .flat_map(|task| task.positions.clone())
        .collect();
    Ok(splitter)
}

/// Returns the members of `tasks` by table, in the order of the tables.
fn group_by_table(tasks: &[TableTask]) -> impl Iterator<Item = (&TableId, Vec<&Task>)> {
    let mut tables = BTreeMap::new();
    for (table, task) in tasks.iter().flat_map(|task| &task.members) {
        tables
            .entry(table.index)
            .or_insert((table, Vec::new()))
            .1
            .push(task);
    }
    tables.into_values()
}

/// Returns the run of `table` for `tasks`, and those of them whose files could be loaded into it.
fn load_run<'a>(
    splitter: &Arc<TableSplitter>,
    table: &TableId,
    tasks: Vec<&'a Task>,
    registry: &StoreRegistry,
) -> Result<(TableRun, Vec<&'a Task>)> {
    let options = splitter.create_table_options(table);
    check_tasks(&options, tasks.iter().copied())?;
    let mut run = create_empty_run(&options, &tasks[0].job, registry)?;
    let mut loaded_tasks = Vec::new();
    for task in tasks {
        match task.load_files(registry) {
            Ok(rewrite_task) => {
                run.tasks.push(rewrite_task);
                loaded_tasks.push(task);
            }
            Err(error) => run.report.add_failure(error.to_failure(task.input())),
        }
    }
    let table_run = TableRun {
        table: table.clone(),
        report: TableReport {
            name: table.name.clone(),
            ..TableReport::default()
        },
        run,
    };
    Ok((table_run, loaded_tasks))
}

/// Runs `members`, which were loaded from `tasks`. If a concurrent attempt may have committed an
/// output first, it retries once with the current file metadata. A complete output counts as written.
fn run_with_retry(
    splitter: &TableSplitter,
    members: &[GroupMember],
    tasks: &[&Task],
    registry: &StoreRegistry,
    control: &Control,
) -> Result<GroupOutcome> {
    let mut group = match run_group(splitter, members, control) {
        Err(error) if matches!(error.kind(), ErrorKind::Exists | ErrorKind::Changed) => {
            let reloaded_tasks = tasks.iter().map(|task| task.load_files(registry));
            let reloaded_tasks = reloaded_tasks.collect::<Result<Vec<_>>>()?;
            let members: Vec<_> = (members.iter().zip(&reloaded_tasks))
                .map(|(&member, task)| GroupMember { task, ..member })
                .collect();
            run_group(splitter, &members, control)?
        }
        result => result?,
    };
    for (member, outcome) in members.iter().zip(&mut group.outcomes) {
        if matches!(outcome, TaskOutcome::AlreadyDone) {
            *outcome = describe_outputs(member.context, member.task, tasks[0].bytes())?;
        }
    }
    Ok(group)
}
