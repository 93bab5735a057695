//! The entry point of the plan stage.

use std::mem;

use nestwright_formats::Format;
use nestwright_io::storage::Location;

use super::cache::PlanCache;
use super::context::{RunConfig, RunContext};
use super::dataset_mapping::map_dataset;
use super::file_mapping::{map_file, map_pipe};
use super::mapping::{KeyResolver, OutputMapping};
use super::merge_mapping::{map_to_parts, map_to_single_file};
use super::merge_preflight::check_merges;
use super::partitions::{KeyTargets, PartitionKeys};
use super::preflight::select_pending_tasks;
use super::prepare::{InputAnalysis, PreparedInput, analyze_inputs, resolve_recipe};
use super::status::open_pending_file;
use super::table_mapping::map_to_table;
use super::validation::{check_distributable, check_layout_options, check_output_formats};
use crate::error::Result;
use crate::list::{Destination, ResolvedInput};
use crate::options::RewriteOptions;
use crate::read::reader::InputReader;
use crate::reason::{RejectionReason, UsageReason};
use crate::report::{Report, ReportBuilder};
use crate::resume::journal::{JOURNAL_VERSION, Journal, JournalState};
use crate::resume::receipt::Receipt;
use crate::resume::settings::RunSettings;
use crate::resume::stamp::RunStamps;
use crate::scan::Resolutions;
use crate::table::data_file::DataFile;
use crate::table::directory::MirroredDirectory;
use crate::table::interface::{Table, TableTransaction};
use crate::table::parts::iter_later_parts;
use crate::table::sidecars::{StaleSidecars, remove_temp_files};
use crate::task::{RewriteTask, TaskInput};

/// A run whose tasks are ready to execute once it has [started](Self::start).
pub(crate) struct PlannedRun {
    pub(crate) context: RunContext,
    /// The tasks that are not complete.
    pub(crate) tasks: Vec<RewriteTask>,
    /// The table that the outputs are committed to. `None` if the output is a pipe.
    pub(crate) output_table: Option<Box<dyn Table>>,
    /// The commit of all outputs, if they are files of a table with a log.
    pub(crate) transaction: Option<Box<dyn TableTransaction>>,
    /// The journal, if this process has written one.
    pub(crate) journal: Option<Journal>,
    /// The sidecars to remove once a task has succeeded. A run with a journal removes them before
    /// its first task instead, so that an interruption leaves none.
    pub(crate) stale_sidecars: StaleSidecars,
    /// The parts of an earlier run that no task replaces. They are removed if no task fails.
    pub(crate) obsolete_outputs: Vec<Location>,
    /// The warnings, and the tasks that planning found to be complete or unreadable.
    pub(crate) report: ReportBuilder,
    /// Whether the run has one task by definition, whose error is the error of the run.
    pub(crate) has_single_input: bool,
    pub(crate) pending_start: PendingStart,
}

/// What [`PlannedRun::start`] writes.
#[derive(Default)]
pub(crate) struct PendingStart {
    journal: Option<(Journal, JournalState)>,
    /// The table's root first, and each directory before those inside it.
    directories: Vec<MirroredDirectory>,
    /// Whether the run had several tasks before the completed ones were removed.
    has_several_tasks: bool,
}

/// Plans the rewrite of `input` to `destination`, or in place if that is `None`. With
/// `is_distributed`, the tasks will run in other processes.
///
/// A run that has a journal or merges opens and plans all inputs here. Any other run has one task,
/// which plans its input before it writes, so that the input is opened once.
pub(crate) fn plan_run(
    options: &RewriteOptions,
    input: PreparedInput,
    destination: Option<Destination>,
    is_distributed: bool,
) -> Result<PlannedRun> {
    let PreparedInput {
        input,
        mut analysis,
    } = input;
    check_layout_options(options, &input, destination.is_none())?;
    if is_distributed {
        check_distributable(options, &input)?;
    }
    let settings = RunSettings::new(options)?;
    let has_single_input = options.single_file || !matches!(input, ResolvedInput::Dataset(_));
    let mut resolve_keys = |files: &[DataFile], keys: &PartitionKeys| {
        find_key_targets(options, files, keys, &mut analysis)
    };
    let mut mapping = map_input(
        options,
        input,
        destination,
        is_distributed,
        &mut resolve_keys,
    )?;
    check_output_formats(options, &mapping.tasks)?;
    let opens_inputs_again = options.changes_layout() || !options.recipe.is_resolved();
    if opens_inputs_again {
        for input in mapping.tasks.iter_mut().flat_map(|task| &mut task.inputs) {
            input.spool_pipe()?;
        }
    }

    let mut config = create_config(options, &settings, &mapping);
    let mut state = JournalState {
        version: JOURNAL_VERSION,
        input: mapping.input_name,
        settings,
        in_place_stamps: config.stamps.to_stored(),
        ..JournalState::default()
    };
    let mut journal = mapping.journal;
    if let Some(journal) = &mut journal {
        state = resume_journal(options, journal, state, &mut config)?;
        for task in &mapping.tasks {
            register_receipts(journal, task);
        }
    }
    let mut context = RunContext::new(options, config, mapping.partition_keys)?;
    let inputs: Vec<_> = mapping.tasks.iter().flat_map(|task| &task.inputs).collect();
    let analysis = match analysis {
        _ if mapping.is_in_place => analyze_in_place(&context, &inputs, journal.as_ref())?,
        Some(analysis) => analysis,
        None if journal.is_some() || opens_inputs_again => {
            analyze_inputs(options, &inputs, context.plans.partition_keys())?
        }
        None => InputAnalysis {
            json_schema: context.json_schema.clone(),
            resolutions: Resolutions::default(),
        },
    };
    state.resolutions = analysis.resolutions.clone();
    context.set_analysis(analysis, inputs.len() > 1)?;

    let mut report = ReportBuilder::default();
    report.add_warnings(mapping.warnings);
    let mut tasks = mapping.tasks;
    let has_several_tasks = tasks.len() > 1;
    if journal.is_some() || options.is_merging() {
        tasks = select_pending_tasks(
            &mut context,
            tasks,
            journal.as_ref(),
            &mut state,
            &mut report,
        )?;
        // The remaining new outputs are known to be incomplete.
        context.config.skips_completed &= context.is_in_place();
    }
    if options.is_merging() {
        check_merges(&mut context, &tasks)?;
    }
    Ok(PlannedRun {
        context,
        tasks,
        output_table: mapping.output_table,
        transaction: None,
        journal: None,
        stale_sidecars: mapping.stale_sidecars,
        obsolete_outputs: mapping.obsolete_outputs,
        report,
        has_single_input,
        pending_start: PendingStart {
            journal: journal.map(|journal| (journal, state)),
            directories: mapping.directories,
            has_several_tasks,
        },
    })
}

fn map_input(
    options: &RewriteOptions,
    input: ResolvedInput,
    destination: Option<Destination>,
    is_distributed: bool,
    resolve_keys: &mut KeyResolver,
) -> Result<OutputMapping> {
    if let Some(table) = &options.table_output {
        return map_to_table(options, input, table, resolve_keys);
    }
    let mapping = match (input, destination, options.target_file_size) {
        (input, Some(destination), Some(size)) => {
            map_to_parts(options, input, destination, size, resolve_keys)?
        }
        (ResolvedInput::Dataset(dataset), Some(destination), _) if options.single_file => {
            map_to_single_file(options, *dataset, destination, is_distributed)?
        }
        (ResolvedInput::Dataset(dataset), destination, _) => {
            map_dataset(options, *dataset, destination, resolve_keys)?
        }
        (ResolvedInput::File(file), destination, _) => {
            map_file(options, file, destination, is_distributed)?
        }
        (ResolvedInput::Pipe(pipe), destination, _) => map_pipe(options, pipe, destination)?,
    };
    if mapping.is_in_place && options.is_merging() {
        return Err(UsageReason::MergeInPlace.into());
    }
    Ok(mapping)
}

/// Returns what the recipe does to `keys`, according to the first readable one of `files`. It sets
/// `analysis` if it needs it.
///
/// Planning all schemas later checks that they agree, and reports an invalid recipe.
fn find_key_targets(
    options: &RewriteOptions,
    files: &[DataFile],
    keys: &PartitionKeys,
    analysis: &mut Option<InputAnalysis>,
) -> Result<KeyTargets> {
    if keys.names().is_empty() {
        return Ok(KeyTargets::new());
    }
    let analysis = match analysis {
        Some(analysis) => analysis,
        None => {
            let inputs: Vec<_> = files.iter().cloned().map(TaskInput::from).collect();
            analysis.insert(analyze_inputs(options, &Vec::from_iter(&inputs), keys)?)
        }
    };
    let recipe = analysis.resolutions.apply_to(&options.recipe)?;
    let plans = PlanCache::new(&recipe, keys.clone()).allow_missing_paths(true);
    let control = options.create_control();
    let first_reader = files.iter().find_map(|file| {
        InputReader::from_file(file, analysis.json_schema.as_ref(), &control).ok()
    });
    match first_reader.and_then(|reader| plans.get_plan(reader.schema()).ok()) {
        Some(plan) => Ok(plan.key_targets.clone()),
        None => keys.apply_renames(&recipe),
    }
}

/// Analyzes `inputs`, which are rewritten in place.
///
/// Each JSON file keeps its own schema, and an unfinished run in `journal` keeps its resolutions,
/// so that a resumed run has the same plans as an uninterrupted one.
fn analyze_in_place(
    context: &RunContext,
    inputs: &[&TaskInput],
    journal: Option<&Journal>,
) -> Result<InputAnalysis> {
    let options = &context.options;
    let json_schema = options.create_json_schema()?;
    json_schema.check_format(inputs[0].format())?;
    let json_schema = Some(json_schema.allow_missing_paths(inputs.len() > 1));
    let resolutions = match journal.and_then(Journal::previous_state) {
        Some(state) => state.resolutions.clone(),
        None => {
            let control = options.create_control();
            let is_completed = |input: &TaskInput| {
                let pending = input
                    .as_file()
                    .map(|file| open_pending_file(context, file, &control));
                matches!(pending, Some(Ok(None)))
            };
            let mut inputs = inputs.to_vec();
            if options.resume && !options.recipe.is_resolved() {
                inputs.retain(|input| !is_completed(input));
            }
            let keys = context.plans.partition_keys();
            resolve_recipe(
                &options.recipe,
                &inputs,
                json_schema.as_ref(),
                keys,
                &control,
            )?
        }
    };
    Ok(InputAnalysis {
        json_schema,
        resolutions,
    })
}

/// Returns the configuration of the run of `mapping`, assuming that it resumes no journal.
fn create_config(
    options: &RewriteOptions,
    settings: &RunSettings,
    mapping: &OutputMapping,
) -> RunConfig {
    let has_journal = mapping.journal.is_some();
    let stamps = if mapping.is_in_place {
        let inputs = mapping.tasks.iter().flat_map(RewriteTask::input_files);
        RunStamps::in_place(
            settings,
            inputs.map(|input| &input.file),
            options.resume,
            has_journal,
        )
    } else {
        RunStamps::new(settings)
    };
    RunConfig {
        stamps,
        skips_completed: options.resume,
        has_journal,
        is_distributed: false,
    }
}

/// Returns `new_state`, or the state of the unfinished run in `journal`, whose stamps `config` then
/// adopts. Fails if there is an unfinished run that this one may not resume.
fn resume_journal(
    options: &RewriteOptions,
    journal: &Journal,
    new_state: JournalState,
    config: &mut RunConfig,
) -> Result<JournalState> {
    let Some(previous) = journal.previous_state() else {
        return Ok(new_state);
    };
    if !options.resume {
        return Err(journal.create_error(RejectionReason::UnfinishedRun));
    }
    if previous.settings.has_other_hash_key(&new_state.settings) {
        return Err(journal.create_error(RejectionReason::HashKeyMismatch));
    }
    let has_same_files = previous.input == new_state.input
        && previous.in_place_stamps.is_some() == new_state.in_place_stamps.is_some();
    if !has_same_files
        || !previous
            .settings
            .can_resume_with(&new_state.settings, &options.recipe)
    {
        return Err(journal.create_error(RejectionReason::JournalMismatch));
    }
    config.stamps = RunStamps::from_stored(&previous.settings, previous.in_place_stamps.as_ref());
    Ok(JournalState {
        version: JOURNAL_VERSION,
        ..previous.clone()
    })
}

/// Registers a receipt in `journal` for each output of `task` whose format cannot store a stamp.
fn register_receipts(journal: &mut Journal, task: &RewriteTask) {
    let receipts: Vec<_> = task
        .output_files()
        .filter(|output| output.format != Format::Parquet)
        .map(|output| Receipt::get_location(&output.location))
        .collect();
    if !receipts.is_empty() {
        let relative_paths = task
            .input_files()
            .map(|input| input.file.relative_path.clone());
        journal.register_receipts(receipts, relative_paths);
    }
}

impl PlannedRun {
    /// Returns a run with `context` that has no tasks and affects no file.
    pub(crate) fn without_tasks(context: RunContext) -> Self {
        Self {
            context,
            tasks: Vec::new(),
            output_table: None,
            transaction: None,
            journal: None,
            stale_sidecars: StaleSidecars::default(),
            report: ReportBuilder::default(),
            obsolete_outputs: Vec::new(),
            has_single_input: false,
            pending_start: PendingStart::default(),
        }
    }

    /// Commits the transaction, if the run has one and `report` has no failures. Otherwise its
    /// files are discarded.
    pub(crate) fn finish_transaction(&mut self, report: &mut Report) -> Result<()> {
        let Some(transaction) = self.transaction.take() else {
            return Ok(());
        };
        if !report.failures.is_empty() {
            report.files = 0;
        } else if !self.context.options.dry_run {
            self.context.options.check_cancelled()?;
            transaction.commit(report)?;
        }
        Ok(())
    }

    /// Writes the journal, creates the output directories, and removes what killed runs have left.
    /// A dry run changes nothing.
    pub(crate) fn start(&mut self) -> Result<()> {
        let mut pending = mem::take(&mut self.pending_start);
        let is_dry_run = self.context.options.dry_run;
        if !is_dry_run {
            // The journal is in the first directory, and precedes everything else in it.
            let mut directories = pending.directories.iter();
            if let Some(root) = directories.next() {
                root.create_output()?;
            }
            if let Some((mut journal, state)) = pending.journal.take() {
                journal.write_state(state)?;
                self.journal = Some(journal);
            }
            for directory in directories {
                directory.create_output()?;
            }
            self.remove_temp_files(pending.has_several_tasks)?;
        }
        if self.context.config.has_journal {
            let mut stale_sidecars = mem::take(&mut self.stale_sidecars);
            if self.tasks.is_empty() {
                stale_sidecars.summaries.clear();
            }
            self.report
                .add_warnings(stale_sidecars.remove_files(is_dry_run)?);
        }
        Ok(())
    }

    /// Removes the temporary files that killed runs left for the outputs, receipts and journal.
    ///
    /// A run that was killed while it wrote its journal has nothing to resume, but left such a
    /// file. It is looked for unless the run has one task and does not resume, which avoids
    /// listing a large directory for one file.
    fn remove_temp_files(&self, has_several_tasks: bool) -> Result<()> {
        let is_resuming = self.context.options.resume;
        let mut targets = Vec::new();
        for output in self.tasks.iter().flat_map(RewriteTask::output_files) {
            let needs_removal = match self.journal {
                Some(_) => is_resuming || output.existing.is_some(),
                // A task that replaces a file does this itself, while it holds the lock.
                None => is_resuming && !output.replaces_existing(),
            };
            if needs_removal {
                targets.push(output.location.clone());
                targets
                    .extend(iter_later_parts(&output.location).take(output.later_part_count + 1));
            }
        }
        if let Some(journal) = &self.journal {
            targets.extend_from_slice(journal.receipts());
            if is_resuming || has_several_tasks {
                targets.push(journal.location().clone());
            }
        }
        remove_temp_files(&targets)
    }
}
