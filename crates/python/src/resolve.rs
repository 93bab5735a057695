//! Resolves a recipe against Arrow data, for `apply` and `Recipe.resolve`.

use std::sync::OnceLock;
use std::time::Instant;

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, SchemaRef};
use nestwright::Resolve;
use pyo3::prelude::*;

use crate::batches::read_batches;
use crate::capsule::{self, BatchReader};
use crate::error::convert_resolve_error;
use crate::recipe::Recipe;
use crate::worker::SIGNAL_POLL_INTERVAL;

/// Returns `recipe` with the types and keys of `batches`, which have `schema`.
pub(crate) fn resolve_for_batches(
    py: Python<'_>,
    recipe: &Recipe,
    schema: &SchemaRef,
    batches: &[RecordBatch],
) -> PyResult<Recipe> {
    resolve_recipe(py, recipe, |_| {
        Ok(create_reader(schema.clone(), batches.to_vec()))
    })
}

/// Returns `recipe` with the types and keys of the stream or batch that `open_stream` returns.
///
/// Unless `can_reopen` is set, that function is called at most once, and the stream is buffered if
/// several steps need to read it.
pub(crate) fn resolve_for_streams(
    py: Python<'_>,
    recipe: &Recipe,
    open_stream: &Py<PyAny>,
    can_reopen: bool,
) -> PyResult<Recipe> {
    let open_reader = |py: Python<'_>| {
        let data = open_stream.bind(py).call0()?;
        if data.hasattr("__arrow_c_stream__")? {
            return capsule::import_stream(&data);
        }
        let batch = capsule::import_batch(&data)?;
        Ok(create_reader(batch.schema(), vec![batch]))
    };
    if can_reopen || recipe.inner.is_resolved() {
        return resolve_recipe(py, recipe, open_reader);
    }
    let reader = open_reader(py)?;
    let schema = reader.schema();
    let steps = recipe.inner.steps().iter();
    if steps.filter(|step| !step.is_resolved()).count() > 1 {
        return resolve_for_batches(py, recipe, &schema, &read_batches(py, reader)?);
    }
    let mut reader = Some(reader);
    resolve_recipe(py, recipe, move |_| {
        Ok(reader.take().expect("one step is unresolved"))
    })
}

fn create_reader(schema: SchemaRef, batches: Vec<RecordBatch>) -> BatchReader {
    Box::new(RecordBatchIterator::new(
        batches.into_iter().map(Ok),
        schema,
    ))
}

/// Resolves `recipe` with a reader from `open_reader` for each unresolved step. It releases the GIL,
/// and checks for signals between batches.
fn resolve_recipe(
    py: Python<'_>,
    recipe: &Recipe,
    mut open_reader: impl FnMut(Python<'_>) -> PyResult<BatchReader> + Send,
) -> PyResult<Recipe> {
    // An exception is stored here, because the `ArrowError` that ends the scan would lose its class.
    let exception = OnceLock::new();
    let store_exception = |error| {
        let _ = exception.set(error);
        ArrowError::ComputeError("Python raised an exception".into())
    };
    let result = py.detach(|| {
        recipe.inner.resolve_with(|| {
            let reader = Python::attach(&mut open_reader).map_err(store_exception)?;
            let schema = reader.schema();
            let mut last_check = Instant::now();
            let batches = reader.map(move |batch| {
                if last_check.elapsed() >= SIGNAL_POLL_INTERVAL {
                    Python::attach(|py| py.check_signals()).map_err(store_exception)?;
                    last_check = Instant::now();
                }
                batch
            });
            Ok(RecordBatchIterator::new(batches, schema))
        })
    });
    if let Some(exception) = exception.into_inner() {
        return Err(exception);
    }
    let mut resolved = recipe.clone();
    resolved.inner =
        result.map_err(|error| recipe.with_callback_cause(py, convert_resolve_error(error)))?;
    Ok(resolved)
}
