//! Reads the schema and the first rows of files, for `read_schema`, `head` and related functions.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::batches::Stream;
use crate::error::convert_file_error;
use crate::read_options::{ReadOptions, configure_input};
use crate::recipe::Recipe;
use crate::schema::Schema;
use crate::worker::run_read_only;

/// A file or a dataset, and the recipe to apply when reading it.
#[pyclass(frozen, module = "nestwright._native")]
pub(crate) struct Input {
    inner: nestwright::Input,
    recipe: Recipe,
}

impl Input {
    /// Calls `operation` with the input and the recipe on a worker thread, and converts its error.
    fn run_operation<T, F>(&self, py: Python<'_>, operation: F) -> PyResult<T>
    where
        T: Send + 'static,
        F: FnOnce(&nestwright::Input, &nestwright::Recipe) -> Result<T, nestwright::Error>,
        F: Send + 'static,
    {
        let input = self.inner.clone();
        let steps = self.recipe.inner.clone();
        run_read_only(py, move || operation(&input, &steps))?.map_err(|error| {
            self.recipe
                .with_callback_cause(py, convert_file_error(error))
        })
    }
}

#[pymethods]
impl Input {
    #[new]
    fn new(source: PathBuf, recipe: &Recipe, options: &ReadOptions) -> Self {
        Self {
            inner: configure_input!(nestwright::Input::new(source), options),
            recipe: recipe.clone(),
        }
    }

    /// Returns the schema of the input after the recipe.
    fn read_schema(&self, py: Python<'_>) -> PyResult<Schema> {
        self.run_operation(py, |input, steps| input.output_schema(steps))
            .map(Schema::from)
    }

    /// Returns the schema and the partition keys of the input after the recipe.
    fn read_dataset_schema(&self, py: Python<'_>) -> PyResult<(Schema, Vec<String>)> {
        let dataset = self.run_operation(py, |input, steps| input.dataset_schema(steps))?;
        Ok((dataset.schema.into(), dataset.partition_keys))
    }

    /// Returns each distinct schema after the recipe, with its first file and its file count.
    fn list_schemas(&self, py: Python<'_>) -> PyResult<Vec<(Schema, String, u64)>> {
        let groups = self.run_operation(py, |input, steps| input.output_schemas(steps))?;
        Ok(groups
            .into_iter()
            .map(|group| (group.schema.into(), group.example, group.file_count))
            .collect())
    }

    /// Returns at most the first `row_limit` rows of the input after the recipe.
    fn read_head(&self, py: Python<'_>, row_limit: usize) -> PyResult<Stream> {
        let (schema, batches) =
            self.run_operation(py, move |input, steps| input.head(steps, row_limit))?;
        Ok(Stream::from_batches(schema, batches))
    }
}
