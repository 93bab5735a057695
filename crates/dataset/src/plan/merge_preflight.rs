//! Reads the schemas and checks the Parquet layouts of the inputs of a run that merges them.
//!
//! A layout depends on the unified schema, which depends on all schemas. Most datasets have only
//! one, so the first pass computes both, and a second one follows only if an input is converted.

use arrow_schema::SchemaRef;
use nestwright_formats::Format;
use nestwright_io::Control;
use nestwright_io::scheduler::map_parallel;
use nestwright_parquet::merge::MergeLayout;

use super::cache::read_file_schemas;
use super::context::RunContext;
use super::merge_inputs::{InputGroup, uses_parquet_merge};
use super::prepare::open_reader;
use crate::error::Result;
use crate::parallelism::limit_file_threads;
use crate::task::RewriteTask;

/// Returns the schema of each input of each of `tasks`. An unreadable input fails the run, because
/// the schema of every output depends on it.
///
/// It stores the layouts that the tasks have without unification in `context`.
pub(super) fn read_group_schemas(
    context: &mut RunContext,
    tasks: &[RewriteTask],
) -> Result<Vec<Vec<SchemaRef>>> {
    let scans = map_tasks(context, tasks, |task, control| {
        let is_parquet = task.first_input().format() == Format::Parquet;
        if !is_parquet || !uses_parquet_merge(context, task) {
            return (None, Vec::new());
        }
        let group = InputGroup::new(context, task);
        // The error occurs again, and is then reported, unless unification removes its cause.
        let layout = group.scan_layout(control).ok();
        let records = group.take_records().into_values();
        let schemas = records.map(|record| record.cached_plan.plan.input().clone());
        (layout, schemas.collect())
    });
    let mut task_schemas = Vec::with_capacity(tasks.len());
    let mut unread_files = Vec::new();
    for (task, (layout, schemas)) in tasks.iter().zip(scans) {
        if let Some(layout) = layout {
            store_layout(context, task, layout);
        }
        if schemas.len() < task.inputs.len() {
            unread_files.extend(task.input_files().map(|input| &input.file));
        }
        task_schemas.push(schemas);
    }

    let json_schema = context.json_schema.as_ref();
    let control = Control {
        // Nothing is prefetched, because only the schema is read.
        memory: 0,
        ..context.options.create_control()
    };
    let mut file_schemas = read_file_schemas(&unread_files, json_schema, &control).into_iter();
    for (task, schemas) in tasks.iter().zip(&mut task_schemas) {
        if schemas.len() == task.inputs.len() {
            continue;
        }
        *schemas = match task.first_input() {
            pipe if pipe.as_file().is_none() => {
                vec![open_reader(pipe, json_schema, &control)?.schema().clone()]
            }
            _ => file_schemas
                .by_ref()
                .take(task.inputs.len())
                .collect::<Result<_>>()?,
        };
    }
    Ok(task_schemas)
}

/// Fails if the inputs of one of `tasks` cannot be merged as Parquet. It stores the layouts that
/// `context` lacks.
pub(super) fn check_merges(context: &mut RunContext, tasks: &[RewriteTask]) -> Result<()> {
    let layouts = map_tasks(context, tasks, |task, control| {
        let is_known = (context.merge_layouts).contains_key(task.first_input().relative_path());
        (!is_known && uses_parquet_merge(context, task))
            .then(|| InputGroup::new(context, task).scan_layout(control))
    });
    for (task, layout) in tasks.iter().zip(layouts) {
        if let Some(layout) = layout.transpose()? {
            store_layout(context, task, layout);
        }
    }
    Ok(())
}

fn store_layout(context: &mut RunContext, task: &RewriteTask, layout: MergeLayout) {
    let path = task.first_input().relative_path().to_owned();
    context.merge_layouts.insert(path, layout);
}

/// Calls `work` on each of `tasks` in parallel, and returns the results in order.
fn map_tasks<T: Send>(
    context: &RunContext,
    tasks: &[RewriteTask],
    work: impl Fn(&RewriteTask, &Control) -> T + Sync,
) -> Vec<T> {
    let options = &context.options;
    let control = options.create_control();
    let concurrency = options.get_concurrency(tasks.iter().any(RewriteTask::has_remote_input));
    map_parallel(tasks, concurrency, |task| {
        work(
            task,
            &limit_file_threads(&control, task.input_bytes(), tasks.len()),
        )
    })
}
