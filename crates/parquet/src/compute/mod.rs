//! Computes the output leaves that have new values through Arrow: casts, constants, and the results
//! of transform stages.
//!
//! An [`ArrowPipeline`] decodes only the input leaves that its fields need, and applies the stages
//! of the plan to them with the in-memory back end. An explode of a list that the fields are not
//! inside takes its lengths from the [`RowGroupSlice`], so that list is not decoded.
//!
//! | Module | Job |
//! |---|---|
//! | `request` | Traces the requested fields backwards through a stage |
//! | `file_input` | Selects the leaves to decode |
//! | `stage_input`, `reshape`, `stage` | Rebuild a stage with only the traced fields |
//! | `projection` | Applies these to a whole plan |
//! | `reader`, `run` | Decode the batches of a slice, and apply the stages to them |

mod file_input;
mod projection;
mod reader;
mod request;
mod reshape;
mod run;
mod stage;
mod stage_input;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use nestwright_io::Control;
use nestwright_io::scheduler::run_pipeline;
use nestwright_schema_ops::plan::Projection;

pub(crate) use self::projection::PlanProjector;
use self::projection::{PlanTrace, ProjectedPlan};
pub(crate) use self::reader::BatchReader;
use self::request::iter_requested;
pub(crate) use self::request::{NULLS_ONLY, add_request};
use self::run::SliceRun;
use crate::decode::{MAX_BATCH_ROWS, is_dictionary_encoded};
use crate::error::Result;
use crate::row_group::RowGroupSlice;
use crate::schema::{self, SchemaNode};

/// The size of the batches that each thread may be ahead of the consumer of a parallel pipeline.
const IN_FLIGHT_BYTES_PER_THREAD: usize = 8 << 20;

/// Computes some fields of the output of a plan, or of the input of a stage, as Arrow arrays.
pub(crate) struct ArrowPipeline {
    /// The input leaves that are decoded: first `value_leaf_count` for their values, and then
    /// others for their levels.
    input_leaf_indices: Vec<usize>,
    value_leaf_count: usize,
    /// Whether a call of a transform stage is applied.
    pub has_calls: bool,
    plan: ProjectedPlan,
    /// The input leaves that are decoded as dictionaries in a row group where all of them are
    /// dictionary-encoded, and the plan for that.
    dictionary_plan: Option<Box<(Vec<usize>, ProjectedPlan)>>,
}

impl ArrowPipeline {
    /// Creates the pipeline for `request` of the output, whose schema is `output_columns`. It has
    /// the same levels as that schema. `dictionary_leaves` is the sorted indices of the input leaves
    /// for which a call is faster on a dictionary.
    pub(crate) fn for_output(
        projector: &mut PlanProjector,
        request: &Projection,
        output_columns: &[SchemaNode],
        dictionary_leaves: &[usize],
    ) -> Result<Self> {
        let trace = projector.trace_request(projector.stage_count(), request);
        Self::from_trace(&trace, Some(output_columns), dictionary_leaves)
    }

    /// Like [`Self::for_output`], for `request` of the input of the stage `stage_index`, which is
    /// not the first.
    pub(crate) fn for_stage_input(
        projector: &mut PlanProjector,
        stage_index: usize,
        request: &Projection,
        dictionary_leaves: &[usize],
    ) -> Result<Self> {
        let trace = projector.trace_request(stage_index, request);
        Self::from_trace(&trace, None, dictionary_leaves)
    }

    fn from_trace(
        trace: &PlanTrace,
        output_columns: Option<&[SchemaNode]>,
        dictionary_leaves: &[usize],
    ) -> Result<Self> {
        let input = &trace.input;
        let has_calls = trace.has_calls();
        let mut leaf_indices = input.value_leaf_indices.clone();
        leaf_indices.retain(|index| has_calls && dictionary_leaves.binary_search(index).is_ok());
        let mut dictionary_plan = None;
        if !leaf_indices.is_empty() {
            let is_selected = |index| leaf_indices.binary_search(&index).is_ok();
            let columns = input.columns.iter();
            let columns: Vec<_> = columns
                .map(|column| column.to_dictionary_where(is_selected))
                .collect();
            let plan = trace.build_plan(&columns, output_columns)?;
            dictionary_plan = Some(Box::new((leaf_indices, plan)));
        }
        Ok(Self {
            input_leaf_indices: [&input.value_leaf_indices[..], &input.level_leaf_indices].concat(),
            value_leaf_count: input.value_leaf_indices.len(),
            has_calls,
            plan: trace.build_plan(&input.columns, output_columns)?,
            dictionary_plan,
        })
    }

    /// Returns the indices of the input leaves that are decoded, for values or only for levels.
    pub(crate) fn input_leaf_indices(&self) -> &[usize] {
        &self.input_leaf_indices
    }

    /// Returns the indices of the input leaves that the values are computed from, in order.
    pub(crate) fn value_leaf_indices(&self) -> &[usize] {
        &self.input_leaf_indices[..self.value_leaf_count]
    }

    /// Returns the schema of the batches that are computed for `slice`.
    pub(crate) fn get_output_schema(&self, slice: &RowGroupSlice) -> &SchemaRef {
        &self.select_plan(slice).output_schema
    }

    /// Returns, for each leaf of the computed batches, whether it is part of `request`. A map or an
    /// extension type may have further leaves. The arguments are those of [`Self::for_output`].
    pub(crate) fn flag_requested_leaves(
        &self,
        request: &Projection,
        output_columns: &[SchemaNode],
    ) -> Vec<bool> {
        let mut flags = Vec::new();
        let computed = &self.plan.output_projection;
        flag_requested_leaves(output_columns, computed, Some(request), &mut flags);
        flags
    }

    fn select_plan(&self, slice: &RowGroupSlice) -> &ProjectedPlan {
        let has_dictionary = |&index: &usize| is_dictionary_encoded(&slice.get_column_chunk(index));
        match self.dictionary_plan.as_deref() {
            Some((leaf_indices, plan)) if leaf_indices.iter().all(has_dictionary) => plan,
            _ => &self.plan,
        }
    }

    /// Opens the input of the row group of `slice`.
    pub(crate) fn open_reader(&self, slice: &RowGroupSlice) -> Result<BatchReader> {
        BatchReader::new(&self.select_plan(slice).decoder, slice)
    }

    /// Passes the output rows of `slice` to `write_batch`, in order. `reader` must not be beyond the
    /// first row of `slice`. Returns the number of invalid values that were replaced with null.
    pub(crate) fn compute_slice(
        &self,
        slice: &RowGroupSlice,
        reader: &mut BatchReader,
        control: &Control,
        write_batch: &mut (dyn FnMut(RecordBatch) -> Result<()> + Send),
    ) -> Result<u64> {
        while reader.read_batch(slice, slice.rows.start)?.is_some() {
            control.check_cancelled()?;
        }
        let leaf_index = self.input_leaf_indices.first().copied().unwrap_or(0);
        let run = SliceRun::new(&self.select_plan(slice).stages, slice, leaf_index, control);
        let is_large = slice.output_row_count > MAX_BATCH_ROWS as u64;
        if self.has_calls && slice.explodes.is_empty() && is_large {
            run_batches_in_parallel(&run, slice, reader, control, write_batch)?;
            return Ok(run.count_invalid_values());
        }
        let mut row_counts = vec![0; run.row_count_len()];
        while let Some(batch) = reader.read_batch(slice, slice.rows.end)? {
            run.run_stages(batch, &mut row_counts, write_batch)?;
        }
        let row_count = row_counts[row_counts.len() - 1];
        if row_count != slice.output_row_count {
            return Err(run.row_count_error(slice.output_row_count, row_count));
        }
        Ok(run.count_invalid_values())
    }

    /// Computes `slice` and discards the result. Returns the error for the first invalid value,
    /// which names its field and its row.
    pub(crate) fn check_values(&self, slice: &RowGroupSlice, control: &Control) -> Result<()> {
        let mut reader = self.open_reader(slice)?;
        self.compute_slice(slice, &mut reader, control, &mut |_| Ok(()))?;
        Ok(())
    }
}

/// Applies `run` to the batches of `slice`, which has no explodes, on several threads. A file may
/// consist of one row group.
fn run_batches_in_parallel(
    run: &SliceRun,
    slice: &RowGroupSlice,
    reader: &mut BatchReader,
    control: &Control,
    write_batch: &mut (dyn FnMut(RecordBatch) -> Result<()> + Send),
) -> Result<()> {
    let mut next_row = 0;
    let read_batch = || {
        Ok(reader.read_batch(slice, slice.rows.end)?.map(|batch| {
            let first_row = next_row;
            next_row += batch.num_rows() as u64;
            let size = batch.get_array_memory_size();
            ((batch, first_row), size)
        }))
    };
    let compute_batch = |(): &mut (), (batch, first_row)| {
        let mut outputs = Vec::new();
        let mut row_counts = vec![first_row; run.row_count_len()];
        run.run_stages(batch, &mut row_counts, &mut |output| {
            outputs.push(output);
            Ok(())
        })?;
        Ok(outputs)
    };
    run_pipeline(
        control,
        control.jobs,
        control.jobs.saturating_mul(IN_FLIGHT_BYTES_PER_THREAD),
        read_batch,
        compute_batch,
        |outputs: Vec<_>| outputs.into_iter().try_for_each(&mut *write_batch),
    )
}

/// Appends to `flags`, for each leaf of the projection `computed` of `nodes`, whether `request`
/// selects it.
fn flag_requested_leaves(
    nodes: &[SchemaNode],
    computed: &Projection,
    request: Option<&Projection>,
    flags: &mut Vec<bool>,
) {
    for (position, node, computed) in iter_requested(computed, nodes) {
        let request = request.and_then(|request| request.get_child(position));
        if *computed == NULLS_ONLY {
            flags.push(false);
        } else if let schema::NodeKind::Leaf(_) = node.kind {
            flags.push(request.is_some());
        } else {
            flag_requested_leaves(&node.children, computed, request, flags);
        }
    }
}
