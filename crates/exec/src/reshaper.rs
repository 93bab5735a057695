//! A compiled plan, applied to batches and readers.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, Schema, SchemaRef};
use nestwright_schema_ops::plan::Plan;

use crate::error::{CompileError, Error};
use crate::explode::BatchSize;
use crate::input_check::adapt_batch;
use crate::stages::{CompiledStage, StageRun, compile_stages};

/// A plan that was compiled for Arrow batches. It is cheap to clone, and threads can share it.
///
/// ```
/// use std::sync::Arc;
///
/// use arrow_array::{ArrayRef, RecordBatch, StringArray, StructArray};
/// use nestwright_exec::Reshaper;
/// use nestwright_schema_ops::{Flatten, Recipe};
///
/// let city: ArrayRef = Arc::new(StringArray::from(vec!["Oslo"]));
/// let home: ArrayRef = Arc::new(StructArray::try_from(vec![("city", city.clone())])?);
/// let batch = RecordBatch::try_from_iter([("home", home)])?;
///
/// let reshaper = Reshaper::new(&Recipe::new().flatten(Flatten::new()).plan(batch.schema())?);
/// let flat = reshaper.apply(&batch)?;
/// assert!(Arc::ptr_eq(&flat["home_city"], &city));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Reshaper {
    compiled: Arc<CompiledPlan>,
    /// The index in the entire input of the first row of a batch or a reader.
    first_row: u64,
    /// For each explode stage, the index of its next output row. A missing element is 0.
    exploded_rows: Vec<u64>,
}

#[derive(Debug)]
struct CompiledPlan {
    plan: Plan,
    /// Each stage reads the output of the previous one. Only a manually built plan, or one with an
    /// unbound parameter, fails to compile.
    stages: Result<Vec<CompiledStage>, CompileError>,
}

impl Reshaper {
    /// Compiles `plan`. If that fails, every batch returns [`Error::InvalidPlan`] or
    /// [`Error::UnboundParameter`]. A plan from a recipe always compiles, unless one of its
    /// steps needs the Cargo feature `hash` or `json` and that is off.
    pub fn new(plan: &Plan) -> Self {
        Self {
            compiled: Arc::new(CompiledPlan {
                stages: compile_stages(plan),
                plan: plan.clone(),
            }),
            first_row: 0,
            exploded_rows: Vec::new(),
        }
    }

    /// Returns a reshaper for input whose first row has the index `first_row`. The rows of errors
    /// and the values of a range index count from there.
    #[must_use]
    pub fn starting_at_row(&self, first_row: u64) -> Self {
        Self {
            first_row,
            ..self.clone()
        }
    }

    /// Returns a reshaper for input after whose predecessors each explode stage, in order, has
    /// output its element of `row_counts` rows. The sequences of later stages count from there.
    #[must_use]
    pub fn starting_at_exploded_rows(&self, row_counts: &[u64]) -> Self {
        Self {
            exploded_rows: row_counts.to_vec(),
            ..self.clone()
        }
    }

    /// Returns the number of invalid values that have been replaced with null, for the path of each
    /// field that had any. It includes those of all clones and readers of this reshaper.
    pub fn get_invalid_value_counts(&self) -> BTreeMap<String, u64> {
        let mut counts = BTreeMap::new();
        for stage in self.compiled.stages.iter().flatten() {
            if let CompiledStage::Transform(transformer) = stage {
                transformer.add_invalid_value_counts(&mut counts);
            }
        }
        counts
    }

    /// Returns the schema of the output for input with exactly the plan's input schema.
    pub fn schema(&self) -> &SchemaRef {
        self.compiled.plan.output()
    }

    /// Returns the schema of the output for input with the metadata of `input_schema`.
    ///
    /// # Errors
    ///
    /// If that metadata declares a geometry column that the plan nests.
    pub fn derive_output_schema(&self, input_schema: &SchemaRef) -> Result<SchemaRef, Error> {
        let plan = &self.compiled.plan;
        if Arc::ptr_eq(input_schema, plan.input())
            || input_schema.metadata() == plan.input().metadata()
        {
            return Ok(plan.output().clone());
        }
        let metadata = plan
            .derive_output_metadata(input_schema.metadata())
            .map_err(|error| Error::Mismatch {
                difference: error.to_string(),
            })?;
        let fields = plan.output().fields().clone();
        Ok(Arc::new(Schema::new_with_metadata(fields, metadata)))
    }

    /// Reshapes `batch` into one batch. If the plan explodes long lists, prefer
    /// [`batches`](Self::batches).
    ///
    /// `batch` must have the column names, types, extension types and field ids that the plan was
    /// made for. It may have a required field where the plan has a nullable one. The metadata of
    /// the output schema is derived from that of `batch`.
    ///
    /// # Errors
    ///
    /// If `batch` has another schema, a value cannot be converted, or a required output field is null.
    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch, Error> {
        let input = adapt_batch(batch, self.compiled.plan.input())?;
        let output =
            self.start_run(BatchSize::Unbounded)
                .run_stages(self.get_stages()?, 0, &input)?;
        let output_schema = self.derive_output_schema(batch.schema_ref())?;
        Ok(with_schema(output, &output_schema))
    }

    /// Reshapes `batch` like [`apply`](Self::apply), into batches of bounded size. The iterator
    /// ends after an error.
    ///
    /// With `explode`, each has 1 to 65,536 rows, and fewer where the repeated columns would exceed
    /// 32 MiB. A batch is also split where the parsed or pivoted fields would have more than about
    /// 4 million values. Otherwise there is exactly one batch.
    pub fn batches(&self, batch: &RecordBatch) -> OutputBatches {
        self.start_batch(batch.clone())
    }

    /// Reshapes the batches of `reader` lazily, like [`batches`](Self::batches).
    ///
    /// An [`Error`] is wrapped in [`ArrowError::ExternalError`]. Its row counts from the start of
    /// `reader`.
    pub fn reader<R: RecordBatchReader>(&self, reader: R) -> impl RecordBatchReader + use<R> {
        let output_schema = self
            .derive_output_schema(&reader.schema())
            .unwrap_or_else(|_| self.schema().clone());
        let batches = ReaderBatches {
            reader: reader.fuse(),
            reshaper: self.clone(),
            current_output: None,
        };
        RecordBatchIterator::new(batches, output_schema)
    }

    fn start_batch(&self, input: RecordBatch) -> OutputBatches {
        OutputBatches {
            reshaper: self.clone(),
            input_row_count: input.num_rows() as u64,
            input: Some(input),
            output_schema: self.schema().clone(),
            run: self.start_run(BatchSize::Bounded),
        }
    }

    fn start_run(&self, batch_size: BatchSize) -> StageRun {
        StageRun::new(self.first_row, self.exploded_rows.clone(), batch_size)
    }

    fn get_stages(&self) -> Result<&[CompiledStage], Error> {
        let stages = self.compiled.stages.as_deref();
        stages.map_err(|error| error.clone().into())
    }
}

/// Returns `batch` with `schema`, which must differ from its own schema at most in metadata.
fn with_schema(batch: RecordBatch, schema: &SchemaRef) -> RecordBatch {
    if Arc::ptr_eq(batch.schema_ref(), schema) {
        return batch;
    }
    let (_, columns, row_count) = batch.into_parts();
    // SAFETY: the schemas have the same fields, so the columns are valid for both.
    unsafe { RecordBatch::new_unchecked(schema.clone(), columns, row_count) }
}

/// The output batches for one input batch. [`Reshaper::batches`] returns it.
#[must_use = "the batches are computed only as they are read"]
pub struct OutputBatches {
    reshaper: Reshaper,
    /// The input batch, until the first output is requested.
    input: Option<RecordBatch>,
    input_row_count: u64,
    output_schema: SchemaRef,
    run: StageRun,
}

impl OutputBatches {
    /// Returns the reshaper for the next input batch, whose row indices continue after this one.
    /// Call it after the last output batch.
    pub fn next_reshaper(&self) -> Reshaper {
        Reshaper {
            compiled: self.reshaper.compiled.clone(),
            first_row: self.reshaper.first_row + self.input_row_count,
            exploded_rows: self.run.exploded_rows.clone(),
        }
    }

    /// Converts the row of `error` from a row of the last output batch to a row of the entire input.
    pub(crate) fn with_input_row(&self, error: Error) -> Error {
        self.run.with_input_row(error)
    }

    /// Returns the next output of the last stage, which may have no rows, or `None` at the end.
    fn compute_next_batch(&mut self) -> Result<Option<RecordBatch>, Error> {
        let reshaper = &self.reshaper;
        let Some(input) = self.input.take() else {
            return self.run.resume_stages(reshaper.get_stages()?);
        };
        self.output_schema = reshaper.derive_output_schema(input.schema_ref())?;
        let input = adapt_batch(&input, reshaper.compiled.plan.input())?;
        self.run
            .run_stages(reshaper.get_stages()?, 0, &input)
            .map(Some)
    }
}

impl fmt::Debug for OutputBatches {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("OutputBatches")
            .finish_non_exhaustive()
    }
}

impl Iterator for OutputBatches {
    type Item = Result<RecordBatch, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.compute_next_batch() {
                // The empty batches of an explode are skipped.
                Ok(Some(batch)) if batch.num_rows() == 0 && self.run.has_active_stages() => {}
                Ok(Some(batch)) => return Some(Ok(with_schema(batch, &self.output_schema))),
                Ok(None) => return None,
                Err(error) => {
                    self.run.cancel_stages();
                    return Some(Err(error));
                }
            }
        }
    }
}

/// The output batches for all the input batches of `reader`.
struct ReaderBatches<R> {
    reader: R,
    /// The reshaper of the current input batch, or of the next one if `current_output` is `None`.
    reshaper: Reshaper,
    current_output: Option<OutputBatches>,
}

impl<R: Iterator<Item = Result<RecordBatch, ArrowError>>> Iterator for ReaderBatches<R> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(result) = self.current_output.as_mut().and_then(Iterator::next) {
                return Some(result.map_err(ArrowError::from));
            }
            if let Some(finished_output) = self.current_output.take() {
                self.reshaper = finished_output.next_reshaper();
            }
            let input = match self.reader.next()? {
                Ok(batch) => batch,
                Err(error) => return Some(Err(error)),
            };
            self.current_output = Some(self.reshaper.start_batch(input));
        }
    }
}
