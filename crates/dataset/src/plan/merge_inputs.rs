//! The inputs of a task whose rows are merged, split or regrouped.

use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, Mutex};

use nestwright_exec::Reshaper;
use nestwright_formats::Format;
use nestwright_io::Control;
use nestwright_io::scheduler::lock;
use nestwright_parquet::merge::{MergeError, MergeInput, MergeInputs, MergeLayout, OpenError};
use nestwright_schema_ops::Plan;

use super::cache::CachedPlan;
use super::context::RunContext;
use super::input::OpenInput;
use super::unification::is_identity;
use crate::error::{Error, ErrorKind, Result, ResultExt};
use crate::parallelism::limit_file_threads;
use crate::read::reader::without_progress;
use crate::reason::RejectionReason;
use crate::task::{RewriteTask, TaskInput};

/// Opens the inputs of one task on demand, and records what the task's report needs.
pub(crate) struct InputGroup<'a> {
    context: &'a RunContext,
    inputs: &'a [TaskInput],
    output_format: Format,
    /// By the index of the input.
    records: Mutex<BTreeMap<usize, InputRecord>>,
}

/// What opening one input has shown.
pub(crate) struct InputRecord {
    pub(crate) cached_plan: Arc<CachedPlan>,
    pub(crate) size: u64,
    /// The number of rows that a Parquet footer declares, or 0.
    pub(crate) row_count: u64,
    /// The reshaper that was last applied to the input, if its rows were decoded.
    pub(crate) reshaper: Option<Reshaper>,
    pub(crate) warnings: Vec<String>,
}

impl<'a> InputGroup<'a> {
    pub(crate) fn new(context: &'a RunContext, task: &'a RewriteTask) -> Self {
        Self {
            context,
            inputs: &task.inputs,
            output_format: task.outputs[0].format(),
            records: Mutex::default(),
        }
    }

    /// Returns a group of the same inputs, for a pass that does not count for the report.
    pub(crate) fn without_records(&self) -> Self {
        Self {
            records: Mutex::default(),
            ..*self
        }
    }

    pub(crate) fn context(&self) -> &'a RunContext {
        self.context
    }

    /// Returns whether the inputs are in an object store.
    pub(crate) fn is_remote(&self) -> bool {
        (self.inputs[0].as_file()).is_some_and(|input| input.file.location.as_local().is_none())
    }

    pub(crate) fn output_format(&self) -> Format {
        self.output_format
    }

    pub(crate) fn inputs(&self) -> &'a [TaskInput] {
        self.inputs
    }

    /// Opens the input at `index`. Fails unless it has its listed version, which stamps identify.
    pub(crate) fn open_input(&self, index: usize, control: &Control) -> Result<OpenInput<'a>> {
        self.context.options.check_cancelled()?;
        let input = OpenInput::open(self.context, &self.inputs[index], control)?
            .ok_or(ErrorKind::Changed)?;
        if let Some(opened) = &input.version
            && opened.metadata.version != opened.input.file.metadata.version
        {
            return Err(ErrorKind::Changed.into());
        }
        // All inputs of a group share an inferred schema.
        let warnings = match index {
            0 => input.check_inference(self.context, self.output_format)?,
            _ => Vec::new(),
        };
        let record = InputRecord {
            cached_plan: input.cached_plan.clone(),
            size: input.size,
            row_count: input
                .reader
                .parquet_file()
                .map_or(0, |file| file.num_rows()),
            reshaper: None,
            warnings,
        };
        lock(&self.records).insert(index, record);
        Ok(input)
    }

    /// Returns `plan`, which is that of `input`, with the output fields of the run.
    pub(crate) fn unify_plan(&self, input: &OpenInput, plan: Plan) -> Result<Plan> {
        match &self.context.unification {
            Some(unification) => {
                unification.extend_adapted_plan(plan, input.cached_plan.plan.output())
            }
            None => Ok(plan),
        }
    }

    /// Returns a reshaper for `plan`, whose invalid values count for the open input at `index`.
    pub(crate) fn create_reshaper(&self, index: usize, plan: &Plan) -> Reshaper {
        let reshaper = Reshaper::new(plan);
        if plan.as_reshape().is_none() {
            let mut records = lock(&self.records);
            records
                .entry(index)
                .and_modify(|record| record.reshaper = Some(reshaper.clone()));
        }
        reshaper
    }

    /// Returns the record of each input that was opened, with its index, in order.
    pub(crate) fn take_records(&self) -> BTreeMap<usize, InputRecord> {
        mem::take(&mut lock(&self.records))
    }

    /// Returns the inputs in the form that a Parquet merge reads.
    pub(crate) fn as_merge_inputs<'b>(&'b self, control: &Control<'b>) -> ParquetInputs<'b> {
        ParquetInputs {
            group: self,
            control: without_progress(control),
            has_rows: true,
        }
    }

    /// Opens every input, and checks that their Parquet forms can be merged.
    pub(crate) fn scan_layout(&self, control: &Control) -> Result<MergeLayout> {
        let inputs = ParquetInputs {
            has_rows: false,
            ..self.as_merge_inputs(control)
        };
        MergeLayout::scan(&inputs, &inputs.control).map_err(|error| self.convert_error(error))
    }

    /// Returns `error` with the location of the input that caused it.
    pub(crate) fn convert_error(&self, error: MergeError) -> Error {
        match error {
            MergeError::Open { index, source } => match source.downcast::<Error>() {
                Ok(error) => *error,
                Err(source) => std::io::Error::other(source).into(),
            }
            .with_path(&self.inputs[index]),
            MergeError::Input { index, source } => {
                Error::from(source).with_path(&self.inputs[index])
            }
            MergeError::Incompatible(conflict) => {
                Error::from(RejectionReason::IncompatibleStorage {
                    path: conflict.field,
                    reason: conflict.reason,
                    earlier_file: conflict.first_file,
                })
                .with_path(conflict.second_file)
            }
            MergeError::Output(error) => error.into(),
        }
    }
}

/// An [`InputGroup`] as Parquet. An input of another format is encoded when it is opened.
pub(crate) struct ParquetInputs<'a> {
    group: &'a InputGroup<'a>,
    control: Control<'a>,
    /// Whether an input of another format has its rows, and not only its schema.
    has_rows: bool,
}

impl ParquetInputs<'_> {
    fn open_input(&self, index: usize) -> Result<MergeInput> {
        let group = self.group;
        let control = limit_file_threads(&self.control, self.get_size(index), self.count());
        let mut input = group.open_input(index, &control)?;
        if !self.has_rows && input.reader.parquet_file().is_none() {
            let plan = input.predict_plan(group.context, &control)?;
            let plan = group.unify_plan(&input, plan)?;
            return Ok(MergeInput::from_schema(plan.output().clone())?);
        }
        let plan = input.prepare_plan(group.context, Some(Format::Parquet), &control)?;
        let plan = group.unify_plan(&input, plan)?;
        match input.reader.parquet_file() {
            Some(file) if is_identity(&plan) => Ok(MergeInput::from_file(file.clone())),
            Some(file) => Ok(MergeInput::new(file.clone(), Arc::new(plan))),
            None => {
                let (plan, batches) = input.reader.read_batches(&plan, usize::MAX, &control)?;
                let batches = group.create_reshaper(index, &plan).reader(batches);
                Ok(MergeInput::from_batches(batches, &control)?)
            }
        }
    }
}

impl MergeInputs for ParquetInputs<'_> {
    fn count(&self) -> usize {
        self.group.inputs.len()
    }

    fn get_name(&self, index: usize) -> String {
        self.group.inputs[index].to_string()
    }

    fn get_size(&self, index: usize) -> u64 {
        self.group.inputs[index].size()
    }

    fn is_remote(&self) -> bool {
        self.group.is_remote()
    }

    fn open(&self, index: usize) -> Result<MergeInput, OpenError> {
        let input = &self.group.inputs[index];
        Ok(self.open_input(index).with_path(input)?)
    }
}

/// Returns whether the output of `task` is written by the Parquet merge, in a run that changes the
/// layout. Rows of another format that only become one file are encoded directly instead.
pub(crate) fn uses_parquet_merge(context: &RunContext, task: &RewriteTask) -> bool {
    let options = &context.options;
    let has_size = options.target_file_size.is_some() || options.row_group_size.is_some();
    task.outputs[0].format() == Format::Parquet
        && (has_size || task.first_input().format() == Format::Parquet)
}
