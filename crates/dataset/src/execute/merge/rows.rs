//! The decoded and reshaped rows of all inputs of a task, as one sequence of batches.

use std::collections::VecDeque;
use std::iter;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchOptions};
use arrow_schema::{ArrowError, DataType, Schema, SchemaRef, TimeUnit};
use arrow_select::concat::concat_batches;
use nestwright_exec::retype::{cast_strictly, type_contains};
use nestwright_formats::{BatchReader, Error as FormatError, Format};
use nestwright_io::Control;
use nestwright_io::scheduler::map_parallel;
use nestwright_schema_ops::Plan;

use super::time_units::{adopt_time_units, list_time_units};
use crate::error::{Result, ResultExt};
use crate::parallelism::{SMALL_FILE_SIZE, limit_file_threads};
use crate::plan::input::OpenInput;
use crate::plan::merge_inputs::InputGroup;
use crate::reason::RejectionReason;

/// The maximum number of small inputs that are decoded together, each on one thread.
const MAX_PREFETCHED_INPUTS: usize = 32;

/// The memory of the batches that are decoded from a small input in advance, and up to which
/// consecutive small batches are concatenated.
const SMALL_BATCH_SIZE: usize = 1 << 20;

type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + Send + 'a>;

/// Batches with one schema, which several consumers read in turn.
pub(super) struct RowStream<'a> {
    group: &'a InputGroup<'a>,
    control: Control<'a>,
    schema: SchemaRef,
    /// The inputs that are open and have not ended, each with its index.
    open_inputs: VecDeque<(usize, Batches<'a>)>,
    next_index: usize,
    /// Batches that have been read but not consumed. None is empty.
    pending: VecDeque<RecordBatch>,
}

impl<'a> RowStream<'a> {
    /// Opens the first inputs of `group`.
    pub(super) fn open(group: &'a InputGroup<'a>, control: &Control<'a>) -> Result<Self> {
        let mut stream = Self {
            group,
            control: *control,
            schema: Schema::empty().into(),
            open_inputs: VecDeque::new(),
            next_index: 0,
            pending: VecDeque::new(),
        };
        let first_schema = stream.open_next_inputs()?;
        stream.schema = match &group.context().unification {
            None => first_schema,
            // JSON inputs share their schema, but are decoded as text for JSON output.
            Some(_) if group.inputs()[0].format() == Format::JsonLines => first_schema,
            Some(unification) => stream.resolve_time_units(unification.schema())?,
        };
        Ok(stream)
    }

    /// Returns `schema` with microseconds for each INT96 leaf that some input is decoded with.
    fn resolve_time_units(&self, schema: &SchemaRef) -> Result<SchemaRef> {
        let mut schema = schema.clone();
        if self.group.inputs()[0].format() != Format::Parquet {
            return Ok(schema);
        }
        let group = self.group.without_records();
        for (index, input) in group.inputs().iter().enumerate() {
            if !list_time_units(&schema).contains(&TimeUnit::Nanosecond) {
                break;
            }
            let (_, plan) = open_with_plan(&group, index, &self.control).with_path(input)?;
            schema = adopt_time_units(&schema, plan.output(), |unit| unit == TimeUnit::Microsecond);
        }
        Ok(schema)
    }

    pub(super) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Returns whether any row has not been consumed.
    pub(super) fn has_rows(&mut self) -> Result<bool> {
        if self.pending.is_empty() {
            self.read_batches()?;
        }
        Ok(!self.pending.is_empty())
    }

    /// Calls `work` with a reader of the next rows, which it converts to `schema`.
    ///
    /// `select_rows` returns how many of the first rows of a batch the reader yields. If it returns
    /// 0, the reader ends, and the batch remains for the next call.
    pub(super) fn consume<T>(
        &mut self,
        schema: SchemaRef,
        mut select_rows: impl FnMut(&RecordBatch) -> Result<usize> + Send,
        work: impl FnOnce(BatchReader) -> Result<T, FormatError>,
    ) -> Result<T> {
        // It names the input, which an `ArrowError` cannot.
        let mut input_error = None;
        let batches = iter::from_fn(|| {
            let result = self.take_rows(&mut select_rows).transpose()?;
            let result = result.and_then(|batch| convert_layouts(&batch, &schema));
            Some(result.map_err(|error| {
                let message = error.to_string();
                input_error = Some(error);
                ArrowError::ComputeError(message)
            }))
        });
        let result = work(Box::new(RecordBatchIterator::new(
            batches.fuse(),
            schema.clone(),
        )));
        match input_error {
            Some(error) => Err(error),
            None => Ok(result?),
        }
    }

    fn take_rows(
        &mut self,
        select_rows: impl FnOnce(&RecordBatch) -> Result<usize>,
    ) -> Result<Option<RecordBatch>> {
        if !self.has_rows()? {
            return Ok(None);
        }
        let batch = &mut self.pending[0];
        let row_count = select_rows(batch)?;
        if row_count == batch.num_rows() {
            return Ok(self.pending.pop_front());
        }
        let rows = (row_count > 0).then(|| batch.slice(0, row_count));
        *batch = batch.slice(row_count, batch.num_rows() - row_count);
        Ok(rows)
    }

    /// Fills `pending`, which is empty, with the next large batch and the small ones before it. It
    /// concatenates the small ones, because each batch has a fixed cost in time and in IPC bytes.
    fn read_batches(&mut self) -> Result<()> {
        let mut small_batches = Vec::new();
        let mut total_size = 0;
        while total_size < SMALL_BATCH_SIZE
            && let Some(batch) = self.read_batch()?
        {
            let size = batch.get_array_memory_size();
            total_size += size;
            if size >= SMALL_BATCH_SIZE {
                self.pending.push_back(batch);
            } else if batch.num_rows() > 0 {
                small_batches.push(batch);
            }
        }
        // Concatenation fails if dictionaries together exceed their key type.
        if small_batches.len() > 1
            && let Ok(batch) = concat_batches(&self.schema, &small_batches)
        {
            small_batches = vec![batch];
        }
        for batch in small_batches.into_iter().rev() {
            self.pending.push_front(batch);
        }
        Ok(())
    }

    /// Returns the next batch with rows, converted to the schema of the stream.
    fn read_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let Some((index, batches)) = self.open_inputs.front_mut() else {
                if self.next_index == self.group.inputs().len() {
                    return Ok(None);
                }
                self.open_next_inputs()?;
                continue;
            };
            let input = &self.group.inputs()[*index];
            match batches.next().transpose().with_path(input)? {
                Some(batch) if batch.num_rows() == 0 => {}
                Some(batch) => {
                    return convert_layouts(&batch, &self.schema)
                        .map(Some)
                        .with_path(input);
                }
                None => drop(self.open_inputs.pop_front()),
            }
        }
    }

    /// Opens the next input if it is large, and otherwise the next small inputs in parallel.
    ///
    /// Returns the output schema of the first.
    fn open_next_inputs(&mut self) -> Result<SchemaRef> {
        let inputs = self.group.inputs();
        let small_count = (inputs[self.next_index..].iter())
            .take(MAX_PREFETCHED_INPUTS)
            .take_while(|input| input.size() < SMALL_FILE_SIZE)
            .count();
        let indices = Vec::from_iter(self.next_index..self.next_index + small_count.max(1));
        self.next_index += indices.len();
        let concurrency = self
            .group
            .context()
            .options
            .get_concurrency(self.group.is_remote());
        let (group, control) = (self.group, self.control);
        let results = map_parallel(&indices, concurrency, |&index| {
            let control = limit_file_threads(&control, inputs[index].size(), inputs.len());
            open_rows(group, index, &control).with_path(&inputs[index])
        });
        let mut schemas = Vec::new();
        for (index, result) in indices.into_iter().zip(results) {
            let rows = result?;
            schemas.push(rows.schema);
            self.open_inputs.push_back((index, rows.batches));
        }
        Ok(schemas.swap_remove(0))
    }
}

/// The output rows of one input.
struct InputRows<'a> {
    schema: SchemaRef,
    batches: Batches<'a>,
}

/// Opens the input at `index` of `group`, and returns it with the plan for its decoded rows.
fn open_with_plan<'a>(
    group: &InputGroup<'a>,
    index: usize,
    control: &Control,
) -> Result<(OpenInput<'a>, Plan)> {
    let mut input = group.open_input(index, control)?;
    // The rows are decoded, even if they are for a Parquet output.
    let format = Some(group.output_format()).filter(|&format| format != Format::Parquet);
    let plan = input.prepare_plan(group.context(), format, control)?;
    let plan = group.unify_plan(&input, plan)?;
    Ok((input, plan))
}

/// Opens the input at `index` of `group`, and decodes its first batches.
fn open_rows<'a>(group: &InputGroup, index: usize, control: &Control<'a>) -> Result<InputRows<'a>> {
    let (mut input, plan) = open_with_plan(group, index, control)?;
    let (plan, batches) = input.reader.read_batches(&plan, usize::MAX, control)?;
    let batches = group.create_reshaper(index, &plan).reader(batches);
    let mut batches: Batches = Box::new(batches.map(|batch| Ok(batch?)));
    let mut first_batches = Vec::new();
    let mut total_size = 0;
    while total_size < SMALL_BATCH_SIZE {
        let Some(batch) = batches.next().transpose()? else {
            // This closes the file.
            batches = Box::new(iter::empty());
            break;
        };
        total_size += batch.get_array_memory_size();
        first_batches.push(Ok(batch));
    }
    Ok(InputRows {
        schema: plan.output().clone(),
        batches: Box::new(first_batches.into_iter().chain(batches)),
    })
}

/// Returns `batch` with `schema`, which may have other layouts of its types, such as `LargeList`,
/// and other [time units](super::time_units).
fn convert_layouts(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    if Arc::ptr_eq(batch.schema_ref(), schema) {
        return Ok(batch.clone());
    }
    let mut columns = batch.columns().to_vec();
    for (column, field) in columns.iter_mut().zip(schema.fields()) {
        if column.data_type() == field.data_type() {
            continue;
        }
        let converted = cast_strictly(column, field.data_type())?;
        let is_nanosecond = |data_type: &DataType| {
            matches!(data_type, DataType::Timestamp(TimeUnit::Nanosecond, _))
        };
        if type_contains(column.data_type(), &is_nanosecond)
            && *cast_strictly(&converted, column.data_type())? != **column
        {
            let path = field.name().clone();
            return Err(RejectionReason::IncompatibleTimestamps { path }.into());
        }
        *column = converted;
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &options,
    )?)
}
