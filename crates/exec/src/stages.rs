//! The compiled stages of a plan, and their state while they process one batch.

use std::ops::Range;

use arrow_array::RecordBatch;
use nestwright_schema_ops::plan::{Plan, Stage};

use crate::error::{CompileError, Error};
use crate::explode::{BatchSize, ExplodeCursor, Exploder};
use crate::program::Program;
use crate::transform::Transformer;

#[derive(Debug)]
pub(crate) enum CompiledStage {
    Reshape(Program),
    Explode {
        exploder: Exploder,
        /// The number of explode stages before this one.
        explode_index: usize,
    },
    Transform(Transformer),
}

/// A stage that has started on a batch, and outputs several batches for it.
struct ActiveStage {
    stage_index: usize,
    /// The index among all output rows of the stage of the first row of its current batch.
    first_output_row: u64,
    cursor: StageCursor,
}

enum StageCursor {
    Explode(Box<ExplodeCursor>),
    /// The input of a transform stage, of which `rows` were transformed last.
    Slices {
        batch: RecordBatch,
        rows: Range<usize>,
    },
}

impl StageCursor {
    fn is_finished(&self) -> bool {
        match self {
            Self::Explode(cursor) => cursor.is_finished(),
            Self::Slices { batch, rows } => rows.end == batch.num_rows(),
        }
    }

    /// Returns the input row of `output_row`, a row of the current output batch.
    fn get_input_row(&self, output_row: u64) -> u64 {
        match self {
            Self::Explode(cursor) => cursor.get_input_row(output_row),
            Self::Slices { rows, .. } => rows.start as u64 + output_row,
        }
    }
}

/// The state of the stages while they process one input batch.
pub(crate) struct StageRun {
    batch_size: BatchSize,
    /// The stages that have a cursor, in the order of the plan.
    active_stages: Vec<ActiveStage>,
    /// The index in the entire input of the first row of the batch.
    first_row: u64,
    /// For each explode stage, the index of its next output row. A missing element is 0.
    pub(crate) exploded_rows: Vec<u64>,
}

impl StageRun {
    pub(crate) fn new(first_row: u64, exploded_rows: Vec<u64>, batch_size: BatchSize) -> Self {
        Self {
            batch_size,
            active_stages: Vec::new(),
            first_row,
            exploded_rows,
        }
    }

    /// Returns whether a stage has split its input into several batches.
    pub(crate) fn has_active_stages(&self) -> bool {
        !self.active_stages.is_empty()
    }

    /// Discards the output that remains.
    pub(crate) fn cancel_stages(&mut self) {
        self.active_stages.clear();
    }

    /// Runs `stages` from `first_stage_index` onward. A stage with several output
    /// batches outputs the first, and becomes active.
    ///
    /// `input` must be the result of `adapt_batch` for stage 0, or the previous stage's output.
    pub(crate) fn run_stages(
        &mut self,
        stages: &[CompiledStage],
        first_stage_index: usize,
        input: &RecordBatch,
    ) -> Result<RecordBatch, Error> {
        let mut output = None;
        for (stage_index, stage) in stages.iter().enumerate().skip(first_stage_index) {
            let batch = output.as_ref().unwrap_or(input);
            let last_active = self.active_stages.last();
            let first_row = last_active.map_or(self.first_row, |last| last.first_output_row);
            let batch_size = self.batch_size;
            let mut activate = |cursor| {
                self.active_stages.push(ActiveStage {
                    stage_index,
                    first_output_row: first_row,
                    cursor,
                });
                self.advance_last_stage(stage)
            };
            let result = match stage {
                // SAFETY: `adapt_batch` checked the input types of the first stage, and
                // `compile_stages` compared the output types of each stage with the next input.
                CompiledStage::Reshape(program) => unsafe {
                    program.run_unchecked(batch, first_row)
                },
                CompiledStage::Explode { exploder, .. } => exploder
                    .create_cursor(batch.clone(), batch_size)
                    .and_then(|cursor| activate(StageCursor::Explode(Box::new(cursor)))),
                CompiledStage::Transform(transformer)
                    if batch_size == BatchSize::Bounded
                        && batch.num_rows() > transformer.max_batch_rows() =>
                {
                    activate(StageCursor::Slices {
                        batch: batch.clone(),
                        rows: 0..0,
                    })
                }
                CompiledStage::Transform(transformer) => transformer.transform_batch(batch),
            };
            output = Some(result.map_err(|error| self.with_input_row(error))?);
        }
        Ok(output.unwrap_or_else(|| input.clone()))
    }

    /// Returns the next output batch of the last active stage, which is `stage`.
    fn advance_last_stage(&mut self, stage: &CompiledStage) -> Result<RecordBatch, Error> {
        let active = self.active_stages.last_mut().expect("a stage is active");
        match (stage, &mut active.cursor) {
            (
                &CompiledStage::Explode {
                    ref exploder,
                    explode_index,
                },
                StageCursor::Explode(cursor),
            ) => {
                let output = exploder.next_batch(cursor)?;
                if self.exploded_rows.len() <= explode_index {
                    self.exploded_rows.resize(explode_index + 1, 0);
                }
                active.first_output_row = self.exploded_rows[explode_index];
                self.exploded_rows[explode_index] += output.num_rows() as u64;
                Ok(output)
            }
            (CompiledStage::Transform(transformer), StageCursor::Slices { batch, rows }) => {
                active.first_output_row += rows.len() as u64;
                *rows = rows.end
                    ..batch
                        .num_rows()
                        .min(rows.end + transformer.max_batch_rows());
                transformer.transform_batch(&batch.slice(rows.start, rows.len()))
            }
            _ => unreachable!("stage {} has the cursor of its kind", active.stage_index),
        }
    }

    /// Returns the next output of the last stage, which may have no rows, or `None` at the end.
    pub(crate) fn resume_stages(
        &mut self,
        stages: &[CompiledStage],
    ) -> Result<Option<RecordBatch>, Error> {
        while self
            .active_stages
            .pop_if(|last| last.cursor.is_finished())
            .is_some()
        {}
        let Some(&ActiveStage { stage_index, .. }) = self.active_stages.last() else {
            return Ok(None);
        };
        let batch = self
            .advance_last_stage(&stages[stage_index])
            .map_err(|error| self.with_input_row(error))?;
        self.run_stages(stages, stage_index + 1, &batch).map(Some)
    }

    /// Converts the row of `error` from a row after the active stages to a row of the entire input.
    pub(crate) fn with_input_row(&self, mut error: Error) -> Error {
        for stage in self.active_stages.iter().rev() {
            error = error.map_row(|row| stage.cursor.get_input_row(row));
        }
        error.with_row_offset(self.first_row)
    }
}

/// Compiles each stage of `plan`, and checks that it reads the output of the previous one.
pub(crate) fn compile_stages(plan: &Plan) -> Result<Vec<CompiledStage>, CompileError> {
    let mut stages = Vec::with_capacity(plan.stages().len());
    let mut explode_count = 0;
    let mut previous_output = plan.input();
    for (stage_index, stage) in plan.stages().iter().enumerate() {
        if previous_output.fields() != stage.inputs().schema().fields() {
            return Err(CompileError::InvalidPlan(format!(
                "the input schema of stage {stage_index} is not the output schema of the previous \
                 stage"
            )));
        }
        stages.push(match stage {
            Stage::Reshape(reshape) => CompiledStage::Reshape(Program::compile_stage(reshape)?),
            Stage::Explode(explode) => CompiledStage::Explode {
                exploder: Exploder::new(explode)?,
                explode_index: explode_count,
            },
            Stage::Transform(transform) => CompiledStage::Transform(Transformer::new(transform)?),
        });
        explode_count += usize::from(!stage.preserves_rows());
        previous_output = stage.output();
    }
    Ok(stages)
}
