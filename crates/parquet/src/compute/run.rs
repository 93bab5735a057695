//! Applies the stages of a pipeline to the batches of one slice.

use arrow_array::RecordBatch;
use nestwright_exec::Reshaper;
use nestwright_io::Control;

use super::stage::{ArrowStage, StageKind};
use crate::error::{DecodeError, Error, Result};
use crate::row_group::RowGroupSlice;

/// The stages of an [`ArrowPipeline`](super::ArrowPipeline), prepared for one slice.
pub(super) struct SliceRun<'a> {
    slice: &'a RowGroupSlice<'a>,
    control: &'a Control<'a>,
    stages: Vec<(&'a ArrowStage, Reshaper)>,
    /// The input leaf that is named if the list lengths differ between columns.
    leaf_index: usize,
}

impl<'a> SliceRun<'a> {
    pub(super) fn new(
        stages: &'a [ArrowStage],
        slice: &'a RowGroupSlice<'a>,
        leaf_index: usize,
        control: &'a Control<'a>,
    ) -> Self {
        let stages = stages.iter().map(|stage| (stage, stage.create_reshaper()));
        Self {
            slice,
            control,
            stages: stages.collect(),
            leaf_index,
        }
    }

    /// Returns the length of the `row_counts` of [`Self::run_stages`].
    pub(super) fn row_count_len(&self) -> usize {
        self.stages.len() + 1
    }

    /// Applies all stages to `batch`, and passes the results to `write_batch`. `row_counts` has the
    /// number of rows of the slice that each stage has taken, and then the number of output rows.
    pub(super) fn run_stages(
        &self,
        batch: RecordBatch,
        row_counts: &mut [u64],
        write_batch: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        self.run_from_stage(0, 0, batch, row_counts, write_batch)
    }

    /// Like [`Self::run_stages`], from the stage `stage_index`, which follows `explode_count`
    /// explodes.
    fn run_from_stage(
        &self,
        stage_index: usize,
        explode_count: usize,
        mut batch: RecordBatch,
        row_counts: &mut [u64],
        write_batch: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        self.control.check_cancelled()?;
        let slice = self.slice;
        let first_row = row_counts[stage_index];
        let end_row = first_row + batch.num_rows() as u64;
        row_counts[stage_index] = end_row;
        let Some((stage, reshaper)) = self.stages.get(stage_index) else {
            return write_batch(batch);
        };
        if stage.kind == StageKind::Repeat {
            let all_lengths = &slice.explodes[explode_count].list_lengths;
            let Some(lengths) = all_lengths.get(first_row as usize..end_row as usize) else {
                return Err(self.row_count_error(all_lengths.len() as u64, end_row));
            };
            batch = stage.append_lengths(batch, lengths)?;
        }
        let slice_start = slice.get_first_row(explode_count);
        let outputs = reshaper
            .starting_at_row(slice_start + first_row)
            .batches(&batch);
        // A row may be very large, so the input is freed before the output is encoded.
        drop(batch);
        let is_explode = matches!(stage.kind, StageKind::Explode | StageKind::Repeat);
        let next_explode_count = explode_count + usize::from(is_explode);
        for output in outputs {
            let output = output.map_err(|error| {
                error.map_row(|row| slice.find_input_row(explode_count, row - slice_start))
            })?;
            self.run_from_stage(
                stage_index + 1,
                next_explode_count,
                output,
                row_counts,
                write_batch,
            )?;
        }
        Ok(())
    }

    /// Returns the number of invalid values that the stages have replaced with null.
    pub(super) fn count_invalid_values(&self) -> u64 {
        let reshapers = self.stages.iter().map(|(_, reshaper)| reshaper);
        reshapers
            .flat_map(|reshaper| reshaper.get_invalid_value_counts().into_values())
            .sum()
    }

    pub(super) fn row_count_error(&self, expected: u64, actual: u64) -> Error {
        DecodeError::list_length_mismatch("rows", expected, actual)
            .with_location(self.slice.describe_chunk(self.leaf_index))
    }
}
