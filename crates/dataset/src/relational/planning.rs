//! Plans one run for each table.

use std::path::Path;
use std::sync::Arc;

use nestwright_io::Control;
use nestwright_io::storage::Location;
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::TransformFunction::{ParseJson, ParseVariant};
use nestwright_schema_ops::plan::{Stage, TransformCall};
use nestwright_schema_ops::relational::Relationalize;

use super::layout::{OutputLayout, find_input_stem};
use super::numbering::compute_positions;
use super::splitter::{TableId, TableSplitter};
use crate::error::{ErrorKind, Result, ResultExt};
use crate::list::{ResolvedInput, resolve_destination, resolve_input};
use crate::options::RewriteOptions;
use crate::plan::cache::{FileSchema, read_file_schemas};
use crate::plan::context::{RunConfig, RunContext};
use crate::plan::partitions::{PartitionKeys, PathColumns};
use crate::plan::prepare::{PreparedInput, open_reader, prepare_input};
use crate::plan::stage::{PlannedRun, plan_run};
use crate::plan::unification::Unification;
use crate::reason::{RejectionReason, TableReason, UsageReason};
use crate::report::TableReport;
use crate::resume::settings::RunSettings;
use crate::resume::stamp::RunStamps;
use crate::task::{RewriteTask, TaskInput};

/// The options of a run that writes tables.
#[derive(Clone)]
pub(super) struct TableOptions {
    pub(super) rewrite: RewriteOptions,
    pub(super) tables: Relationalize,
    pub(super) has_ddl: bool,
}

impl TableOptions {
    /// Returns the options of the rewrite, including those that the others imply.
    pub(super) fn resolve_rewrite_options(&self) -> RewriteOptions {
        RewriteOptions {
            csv_raw: self.rewrite.csv_raw || self.has_ddl,
            ..self.rewrite.clone()
        }
    }
}

/// The run that writes one table.
pub(super) struct TableRun {
    pub(super) table: TableId,
    /// The description of the table, without counts.
    pub(super) report: TableReport,
    pub(super) run: PlannedRun,
}

/// The started runs of all tables.
pub(super) struct PlannedTables {
    pub(super) splitter: Arc<TableSplitter>,
    pub(super) runs: Vec<TableRun>,
    /// The output directory, if it is local and did not exist before.
    pub(super) new_directory: Option<Location>,
}

/// Lists `input`, and plans and starts the runs that write its tables to the directory `output`.
/// Nothing is written unless all of them are valid.
pub(super) fn plan_tables(
    table_options: &TableOptions,
    input: &Path,
    output: &Path,
    is_distributed: bool,
) -> Result<PlannedTables> {
    let mut options = table_options.resolve_rewrite_options();
    if options.patch_footer {
        return Err(UsageReason::PatchWithOutput.into());
    }
    if options.writes_delta || options.incremental {
        return Err(TableReason::SeveralTables.into());
    }
    let registry = options.create_store_registry();
    let destination = resolve_destination(output, &registry)?;
    let directory = destination
        .into_location()
        .ok_or(UsageReason::TablesToPipe)?;
    let new_directory = match directory.get_metadata()? {
        Some(metadata) if !metadata.is_directory() => {
            return Err(RejectionReason::OutputIsFile).with_path(directory);
        }
        Some(_) => None,
        None => directory.as_local().map(|_| directory.clone()),
    };
    let input = resolve_input(
        input,
        options.input_format,
        options.table_version,
        &registry,
    )?
    .list_table()?;
    input.check_format(options.input_format)?;
    if let ResolvedInput::Dataset(dataset) = &input {
        dataset.check_plain_directory()?;
    }
    let mut relationalize = table_options.tables.clone();
    if relationalize.get_root_name().is_none()
        && let Some(stem) = find_input_stem(&input)?
    {
        relationalize = relationalize.root_name(stem);
    }

    let prepared = prepare_input(&options, input)?;
    let mut inputs = TaskInput::list_inputs(&prepared.input, options.input_format)?;
    require_listed_versions(&mut inputs);
    let layout = OutputLayout::new(&options, &prepared.input, &inputs[0], directory);
    // The name of a table's directory must not select a format.
    options.output_format = Some(layout.file_type.format);

    let control = options.create_control();
    let context = create_recipe_context(&options, &prepared)?;
    let plans = plan_schemas(&context, &inputs, &control)?;
    let (first_input, first_plan) = &plans[0];
    let has_same_fields =
        |(_, plan): &(_, Plan)| plan.output().fields() == first_plan.output().fields();
    let unification = (!plans.iter().all(has_same_fields)).then(|| Unification::from_plans(&plans));
    let mut splitter = TableSplitter::new(context, relationalize, unification.transpose()?);
    // A table reports one count for all fields, so the invalid values of several cannot be summed.
    splitter.decodes_parquet = plans.iter().any(|(_, plan)| count_lenient_calls(plan) > 1);
    let tables = splitter.get_tables(first_plan).with_path(first_input)?;
    let reports = layout.describe_tables(&tables, table_options.has_ddl)?;
    splitter.positions = compute_positions(&splitter, &inputs, &tables, &control)?;

    let splitter = Arc::new(splitter);
    let mut runs = Vec::with_capacity(reports.len());
    for (index, report) in reports.into_iter().enumerate() {
        let table = TableId {
            index,
            parent_index: tables.tables()[index].parent_index(),
            name: report.name.clone(),
        };
        let options = splitter.create_table_options(&table);
        let destination = layout.get_destination(&table.name);
        let mut run = plan_run(
            &options,
            prepared.clone(),
            Some(destination),
            is_distributed,
        )?;
        check_outputs(&run).with_path(&report.location)?;
        for task in &mut run.tasks {
            require_listed_versions(&mut task.inputs);
        }
        runs.push(TableRun { table, report, run });
    }
    for TableRun { run, .. } in &mut runs {
        run.start()?;
    }
    Ok(PlannedTables {
        splitter,
        runs,
        new_directory,
    })
}

/// Makes opening any of `inputs` fail once it has changed, because the row ids, the schema and the
/// tables of one input are read at different times.
fn require_listed_versions(inputs: &mut [TaskInput]) {
    for input in inputs {
        if let TaskInput::File(input) = input {
            input.expected_version = Some(input.file.metadata.get_portable_version().to_owned());
        }
    }
}

/// Returns the context that opens `input` and plans the recipe of `options` itself.
fn create_recipe_context(options: &RewriteOptions, input: &PreparedInput) -> Result<RunContext> {
    let config = RunConfig {
        stamps: RunStamps::new(&RunSettings::new(options)?),
        skips_completed: false,
        has_journal: false,
        is_distributed: false,
    };
    let files = input.input.files();
    let keys = PartitionKeys::new(files, PathColumns::from_options(options));
    let mut context = RunContext::new(options, config, keys)?;
    if let Some(analysis) = &input.analysis {
        context.set_analysis(analysis.clone(), files.len() > 1)?;
    }
    Ok(context)
}

/// Returns the plan of the recipe for each distinct schema of `inputs`, after its first input.
fn plan_schemas(
    context: &RunContext,
    inputs: &[TaskInput],
    control: &Control,
) -> Result<Vec<(String, Plan)>> {
    if let [pipe @ TaskInput::Pipe { .. }] = inputs {
        let reader = open_reader(pipe, context.json_schema.as_ref(), control)?;
        let cached_plan = context.plans.get_plan(reader.schema()).with_path(pipe)?;
        return Ok(vec![(pipe.to_string(), cached_plan.plan.clone())]);
    }
    let files: Vec<_> = inputs
        .iter()
        .filter_map(TaskInput::as_file)
        .map(|input| &input.file)
        .collect();
    // Nothing is prefetched, because only the schemas are read.
    let control = Control {
        memory: 0,
        ..*control
    };
    let schemas = read_file_schemas(&files, context.json_schema.as_ref(), &control);
    let schemas = schemas.into_iter().collect::<Result<Vec<_>>>()?;
    let file_schemas: Vec<_> = (files.iter().zip(&schemas))
        .map(|(file, schema)| FileSchema { file, schema })
        .collect();
    let schema_plans = context.plans.plan_schemas(&file_schemas, |_| Ok(()))?;
    context.plans.check_paths_matched(files.iter().copied())?;
    let plans = schema_plans.iter().map(|schema_plan| {
        let location = &files[schema_plan.file_index].location;
        (location.to_string(), schema_plan.cached_plan.plan.clone())
    });
    Ok(plans.collect())
}

/// Returns the number of fields in which `plan` replaces invalid values with null.
fn count_lenient_calls(plan: &Plan) -> usize {
    let calls = plan.stages().iter().flat_map(|stage| match stage {
        Stage::Transform(transform) => transform.calls.as_slice(),
        _ => &[],
    });
    let is_lenient = |call: &&TransformCall| matches!(call.function, ParseJson(options) | ParseVariant(options) if options.null_invalid);
    calls.filter(is_lenient).count()
}

/// Fails if `run` would replace its input, which the other tables read, or if it would fail on an
/// existing output after the other tables are written.
fn check_outputs(run: &PlannedRun) -> Result<()> {
    if run.context.is_in_place() {
        return Err(RejectionReason::OutputInsideInput.into());
    }
    let mut outputs = run.tasks.iter().flat_map(RewriteTask::output_files);
    match outputs.find(|output| output.has_conflict()) {
        Some(output) if !run.context.config.skips_completed => {
            Err(ErrorKind::Exists).with_path(&output.location)
        }
        _ => Ok(()),
    }
}
