//! Resolves a recipe against batches.

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use nestwright_schema_ops::{Hint, Recipe};

use super::accumulator::ScanAccumulator;
use super::scanner::Scanner;
use crate::error::Error;

/// Why a recipe could not be resolved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ResolveError {
    /// The recipe is invalid for the schema of the data.
    #[error(transparent)]
    Plan(#[from] nestwright_schema_ops::Error),
    /// A value or a batch was rejected.
    #[error(transparent)]
    Batch(#[from] Error),
    /// The data could not be read.
    #[error(transparent)]
    Read(#[from] ArrowError),
}

impl ResolveError {
    /// Returns a suggestion for correcting the error.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::Plan(error) => error.hint(),
            Self::Batch(error) => error.hint(),
            Self::Read(_) => None,
        }
    }
}

/// Wraps the error in [`ArrowError::ExternalError`], unless it is that of a reader.
impl From<ResolveError> for ArrowError {
    fn from(error: ResolveError) -> Self {
        match error {
            ResolveError::Plan(error) => Self::ExternalError(Box::new(error)),
            ResolveError::Batch(error) => error.into(),
            ResolveError::Read(error) => error,
        }
    }
}

/// Gives explicit types and keys to the steps of a [`Recipe`] whose output schema depends on the
/// data: `parse-json` and `parse-variant` without a type, and `pivot` without keys.
///
/// The resolved recipe can be planned for a schema, and serialized.
pub trait Resolve {
    /// Returns the recipe with the types and keys of all rows of `batches`, which have one schema.
    ///
    /// # Errors
    ///
    /// If the recipe is unresolved and `batches` is empty, or as for
    /// [`resolve_with`](Self::resolve_with).
    fn resolve(&self, batches: &[RecordBatch]) -> Result<Recipe, ResolveError>;

    /// Like [`resolve`](Self::resolve), for data that is not in memory. `open_reader` is called once
    /// for each unresolved step, and must return the same rows each time.
    ///
    /// # Errors
    ///
    /// If a step is invalid for the schema or the values, a field has too many keys, or a reader
    /// fails.
    fn resolve_with<R: RecordBatchReader>(
        &self,
        open_reader: impl FnMut() -> Result<R, ArrowError>,
    ) -> Result<Recipe, ResolveError>;
}

impl Resolve for Recipe {
    fn resolve(&self, batches: &[RecordBatch]) -> Result<Recipe, ResolveError> {
        self.resolve_with(|| {
            let schema: Option<SchemaRef> = batches.first().map(RecordBatch::schema);
            let schema = schema.ok_or_else(|| {
                ArrowError::InvalidArgumentError("`batches` is empty, so it has no schema".into())
            })?;
            Ok(RecordBatchIterator::new(
                batches.iter().cloned().map(Ok),
                schema,
            ))
        })
    }

    fn resolve_with<R: RecordBatchReader>(
        &self,
        mut open_reader: impl FnMut() -> Result<R, ArrowError>,
    ) -> Result<Recipe, ResolveError> {
        let mut recipe = self.clone();
        while !recipe.is_resolved() {
            let reader = open_reader()?;
            let Some(scan) = recipe.plan_next_scan(reader.schema())? else {
                break;
            };
            let scanner = Scanner::new(&scan);
            let mut accumulator = ScanAccumulator::default();
            accumulator.add_fields(&scan)?;
            let mut first_row = 0;
            for batch in reader {
                let batch = batch?;
                scanner.scan_batch(&batch, first_row, &mut accumulator)?;
                first_row += batch.num_rows() as u64;
            }
            recipe = recipe.resolve_next_step(accumulator.finish()?)?;
        }
        Ok(recipe)
    }
}
