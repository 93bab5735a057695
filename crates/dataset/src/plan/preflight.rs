//! Opens every input of a run that has a journal or merges, and plans every schema, before anything
//! is written.

use arrow_schema::SchemaRef;
use nestwright_formats::Format;
use nestwright_io::Control;
use nestwright_io::scheduler::map_parallel;
use nestwright_schema_ops::Plan;

use super::adapt::check_inference;
use super::cache::{CachedPlan, FileSchema, SchemaInterner};
use super::context::RunContext;
use super::existing::{PlannedTask, check_existing_outputs};
use super::merge_preflight::read_group_schemas;
use super::rewriter::{OutputEncoding, build_patch_footer};
use super::status::{lock_outputs, open_pending_file};
use super::unification::Unification;
use crate::error::{ErrorKind, Result, ResultExt};
use crate::parallelism::limit_file_threads;
use crate::read::reader::InputReader;
use crate::reason::RejectionReason;
use crate::report::ReportBuilder;
use crate::resume::fingerprint::FileFingerprint;
use crate::resume::journal::{Journal, JournalState};
use crate::table::data_file::DataFile;
use crate::task::{RewriteTask, TaskOutput};

/// A task whose inputs are readable and have not been rewritten in place.
struct PendingTask {
    task: RewriteTask,
    /// The interned schema of each input.
    schemas: Vec<SchemaRef>,
}

/// What opening one pending input showed.
struct InspectedFile {
    schema: SchemaRef,
    /// Present if the footer is to be patched.
    fingerprint: Option<FileFingerprint>,
}

/// Returns those of `tasks` that still have to run, and fails if the recipe is invalid for any.
///
/// It adds the completed and unreadable ones to `report`, and the fingerprints and plan ids to
/// `state`, which `journal` will store. If the run merges, it also sets the unified schema of
/// `context`.
pub(super) fn select_pending_tasks(
    context: &mut RunContext,
    tasks: Vec<RewriteTask>,
    journal: Option<&Journal>,
    state: &mut JournalState,
    report: &mut ReportBuilder,
) -> Result<Vec<RewriteTask>> {
    let pending_tasks = if context.options.is_merging() {
        let schemas = read_group_schemas(context, &tasks)?;
        let pairs = tasks.into_iter().zip(schemas);
        pairs
            .map(|(task, schemas)| PendingTask { task, schemas })
            .collect()
    } else {
        inspect_tasks(context, tasks, state, report)?
    };
    let mut plans = plan_schemas(context, &pending_tasks, journal, state)?;
    // A completed file is not planned again, and may be the only one in which a path matched.
    if !report.has_completed_files() {
        let inputs = pending_tasks
            .iter()
            .flat_map(|pending| pending.task.input_files());
        context
            .plans
            .check_paths_matched(inputs.map(|input| &input.file))?;
    }
    if context.is_in_place() {
        return Ok(pending_tasks
            .into_iter()
            .map(|pending| pending.task)
            .collect());
    }
    let mut planned_tasks = Vec::with_capacity(pending_tasks.len());
    for PendingTask { task, schemas } in pending_tasks {
        let plan = context.plans.get_plan(&schemas[0])?;
        if task.first_input().as_file().is_none() {
            plans.push((task.first_input().to_string(), plan.plan.clone()));
        }
        if is_recorded_as_complete(&task, state) {
            report.add_already_done(task.count_existing_outputs());
        } else {
            planned_tasks.push(PlannedTask { task, plan });
        }
    }
    if context.options.is_merging() {
        let unification = Unification::from_plans(&plans)?;
        if unification.has_conversions() {
            context.merge_layouts.clear();
        }
        context.unification = Some(unification);
    }
    let is_resuming_journal = journal.and_then(Journal::previous_state).is_some();
    check_existing_outputs(context, planned_tasks, is_resuming_journal, report)
}

/// Returns whether `state` records that `task` has succeeded.
fn is_recorded_as_complete(task: &RewriteTask, state: &JournalState) -> bool {
    let mut inputs = task.inputs.iter();
    inputs.all(|input| state.completed_inputs.contains(input.relative_path()))
}

/// Opens the inputs of `tasks` in parallel. An unreadable input fails only its own task, unless
/// that is the only one.
fn inspect_tasks(
    context: &RunContext,
    mut tasks: Vec<RewriteTask>,
    state: &mut JournalState,
    report: &mut ReportBuilder,
) -> Result<Vec<PendingTask>> {
    for input in tasks.iter_mut().flat_map(RewriteTask::input_files_mut) {
        input.fingerprint = state.fingerprints.get(&input.file.relative_path).copied();
    }
    let options = &context.options;
    let task_count = tasks.len();
    let control = Control {
        // Nothing is prefetched, because only the schema is read.
        memory: 0,
        ..options.create_control()
    };
    let interner = SchemaInterner::new(context.json_schema.as_ref());
    let concurrency = options.get_concurrency(tasks.iter().any(RewriteTask::has_remote_input));
    let results = map_parallel(&tasks, concurrency, |task| {
        if is_recorded_as_complete(task, state) {
            return Ok(None);
        }
        let control = limit_file_threads(&control, task.input_bytes(), task_count);
        inspect_task(context, task, &interner, &control).with_path(task.first_input())
    });
    options.check_cancelled()?;

    let mut pending_tasks = Vec::new();
    for (task, result) in tasks.into_iter().zip(results) {
        match result {
            Ok(Some(files)) => pending_tasks.push(record_inspection(task, files, state)),
            Ok(None) => report.add_already_done(task.outputs.len()),
            Err(error) if task_count == 1 => return Err(error),
            // The other files must not be hashed with a second key.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Rejected(RejectionReason::HashKeyMismatch)
                ) =>
            {
                return Err(error);
            }
            Err(error) => report.add_failure(error.to_failure(task.first_input())),
        }
    }
    Ok(pending_tasks)
}

/// Opens each input of `task`. Returns `None` if the task has already rewritten them in place.
fn inspect_task(
    context: &RunContext,
    task: &RewriteTask,
    interner: &SchemaInterner,
    control: &Control,
) -> Result<Option<Vec<InspectedFile>>> {
    context.options.check_cancelled()?;
    let patches_footer = context.options.patch_footer;
    let _locks = if patches_footer {
        lock_outputs(context, task)?
    } else {
        Vec::new()
    };
    let mut files = Vec::with_capacity(task.inputs.len());
    for input in task.input_files() {
        let pending_file =
            open_pending_file(context, input, control).with_path(&input.file.location)?;
        let Some(reader) = pending_file.map(|file| file.reader) else {
            return Ok(None);
        };
        let fingerprint = match reader.source() {
            Some(source) if patches_footer => {
                Some(FileFingerprint::from_tail(&**source, source.size())?)
            }
            _ => None,
        };
        files.push(InspectedFile {
            schema: interner.intern_schema(reader.schema()),
            fingerprint,
        });
    }
    Ok(Some(files))
}

/// Stores the fingerprints of `files`, the inspected inputs of `task`, in `task` and `state`.
fn record_inspection(
    mut task: RewriteTask,
    files: Vec<InspectedFile>,
    state: &mut JournalState,
) -> PendingTask {
    let mut schemas = Vec::with_capacity(files.len());
    for (input, inspected) in task.input_files_mut().zip(files) {
        let relative_path = &input.file.relative_path;
        match inspected.fingerprint {
            Some(fingerprint) => state
                .fingerprints
                .insert(relative_path.clone(), fingerprint),
            None => state.fingerprints.remove(relative_path),
        };
        input.fingerprint = inspected.fingerprint;
        schemas.push(inspected.schema);
    }
    PendingTask { task, schemas }
}

/// Plans each distinct schema, validates the plan on one file, and adds its id to `state`.
///
/// Returns each plan after the location of its first file.
fn plan_schemas(
    context: &RunContext,
    pending_tasks: &[PendingTask],
    journal: Option<&Journal>,
    state: &mut JournalState,
) -> Result<Vec<(String, Plan)>> {
    let mut files = Vec::new();
    let mut tasks_by_file = Vec::new();
    for pending in pending_tasks {
        for (input, schema) in pending.task.input_files().zip(&pending.schemas) {
            let file = &input.file;
            files.push(FileSchema { file, schema });
            tasks_by_file.push(&pending.task);
        }
    }
    let schema_plans = context.plans.plan_schemas(&files, |schema_plan| {
        let file = files[schema_plan.file_index].file;
        for output in &tasks_by_file[schema_plan.file_index].outputs {
            validate_plan(context, file, &schema_plan.cached_plan, output)?;
        }
        Ok(())
    })?;
    let mut plans = Vec::with_capacity(schema_plans.len());
    for schema_plan in schema_plans {
        let plan = schema_plan.cached_plan;
        let location = &files[schema_plan.file_index].file.location;
        plans.push((location.to_string(), plan.plan.clone()));
        // The settings identify every recipe that has no naming function.
        if context.options.recipe.has_naming_function()
            && let Some(journal) = journal
            && let Some(previous_state) = journal.previous_state()
            && let Some(previous_ids) = previous_state.plan_ids.get(&plan.input_digest)
            && !previous_ids.contains(&plan.id)
        {
            return Err(journal.create_error(RejectionReason::JournalMismatch));
        }
        let ids = state.plan_ids.entry(plan.input_digest.clone()).or_default();
        ids.insert(plan.id.clone());
    }
    Ok(plans)
}

/// Fails if `file` cannot be written to `output` with `plan`, whatever its values are.
///
/// A file that is corrupt or no longer readable passes, and fails later in its own task.
fn validate_plan(
    context: &RunContext,
    file: &DataFile,
    plan: &CachedPlan,
    output: &TaskOutput,
) -> Result<()> {
    let options = &context.options;
    options.check_cancelled()?;
    check_inference(context.json_schema.as_ref(), &context.plans, None)?;
    let stamp = context.config.stamps.in_place_stamp();
    let encoding = OutputEncoding::new(
        output.format(),
        output.get_stream_compression(),
        options,
        stamp,
    )?;
    if file.format != Format::Parquet || output.format() != Format::Parquet {
        return Ok(());
    }
    let Ok(reader) = InputReader::from_file(file, None, &options.create_control()) else {
        return Ok(());
    };
    let plan = (context.plans).bind_plan(plan.plan.clone(), &file.relative_path)?;
    let result = encoding
        .create_rewriter(&reader, &plan)
        .and_then(|rewriter| {
            if options.patch_footer {
                build_patch_footer(rewriter.as_ref())?;
            }
            Ok(())
        });
    match result {
        Err(error) if error.is_unreadable_file() => Ok(()),
        result => result,
    }
}
