//! Splits Arrow data and files into a root table and its child tables.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use nestwright::relational::RelationalPlan;
use nestwright::{Relationalize, TableTask};
use pyo3::prelude::*;

use crate::batches::{Stream, read_batches};
use crate::capsule;
use crate::error::{convert_batch_error, convert_plan_error};
use crate::json::{from_json, to_json};
use crate::recipe::Recipe;
use crate::resolve::resolve_for_batches;
use crate::rewrite::{PreparedRewrite, Rewrite, serialize_final_report};

fn build_options(root_name: Option<String>, keys: Vec<String>) -> Relationalize {
    let options = Relationalize::new().keys(keys);
    match root_name {
        Some(name) => options.root_name(name),
        None => options,
    }
}

/// Splits consecutive parts of one input into tables.
#[pyclass(module = "nestwright._native")]
pub(crate) struct Relationalizer {
    recipe: Recipe,
    options: Relationalize,
    /// The tables and their next row ids, after the first successful call.
    state: Option<(RelationalPlan, nestwright::Relationalizer)>,
}

impl Relationalizer {
    /// Returns the tables for `batches`, which have `schema` and resolve the recipe.
    fn plan_tables(
        &self,
        py: Python<'_>,
        schema: &SchemaRef,
        batches: &[RecordBatch],
    ) -> PyResult<RelationalPlan> {
        let recipe = resolve_for_batches(py, &self.recipe, schema, batches)?;
        py.detach(|| self.options.plan(&recipe.inner.plan(schema.clone())?))
            .map_err(|error| recipe.with_callback_cause(py, convert_plan_error(error)))
    }
}

#[pymethods]
impl Relationalizer {
    #[new]
    fn new(recipe: &Recipe, root_name: String, keys: Vec<String>) -> Self {
        Self {
            recipe: recipe.clone(),
            options: build_options(Some(root_name), keys),
            state: None,
        }
    }

    /// Returns the name and the rows of each table for `data`, which has `__arrow_c_stream__` or
    /// `__arrow_c_array__`. After an exception, the row ids are unchanged.
    fn split_data(
        &mut self,
        py: Python<'_>,
        data: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<(String, Stream)>> {
        let (schema, batches) = if data.hasattr("__arrow_c_stream__")? {
            let reader = capsule::import_stream(data)?;
            (reader.schema(), read_batches(py, reader)?)
        } else {
            let batch = capsule::import_batch(data)?;
            (batch.schema(), vec![batch])
        };
        let (plan, mut relationalizer) = match &self.state {
            Some(state) => state.clone(),
            None => {
                let plan = self.plan_tables(py, &schema, &batches)?;
                let relationalizer = nestwright::Relationalizer::new(&plan);
                (plan, relationalizer)
            }
        };
        let mut batches_by_table = vec![Vec::new(); plan.tables().len()];
        for batch in &batches {
            let outputs = py.detach(|| relationalizer.apply(batch));
            for output in outputs.map_err(|error| convert_batch_error(&error))? {
                batches_by_table[output.table_index].push(output.batch);
            }
            py.check_signals()?;
        }
        let tables = plan.tables().iter().zip(batches_by_table);
        let streams = tables
            .map(|(table, batches)| {
                let stream = Stream::from_batches(table.schema().clone(), batches);
                (table.name().to_owned(), stream)
            })
            .collect();
        self.state = Some((plan, relationalizer));
        Ok(streams)
    }
}

/// A [`Rewrite`] that writes tables. Its methods correspond to those of that class.
#[pyclass(frozen, module = "nestwright._native")]
pub(crate) struct TableRewrite {
    rewrite: Py<Rewrite>,
    options: Relationalize,
    ddl: bool,
}

impl TableRewrite {
    fn run_operation<T: Send + 'static>(
        &self,
        py: Python<'_>,
        progress_callback: Option<&Bound<'_, PyAny>>,
        operation: impl FnOnce(nestwright::TableRewrite) -> Result<T, nestwright::Error>
        + Send
        + 'static,
    ) -> PyResult<T> {
        let (options, ddl) = (self.options.clone(), self.ddl);
        let rewrite = self.rewrite.get();
        rewrite.run_operation(py, progress_callback, move |rewrite| {
            operation(rewrite.relationalize(options).ddl(ddl))
        })
    }
}

#[pymethods]
impl TableRewrite {
    #[new]
    fn new(rewrite: Py<Rewrite>, root_name: Option<String>, keys: Vec<String>, ddl: bool) -> Self {
        Self {
            rewrite,
            options: build_options(root_name, keys),
            ddl,
        }
    }

    fn run_locally(
        &self,
        py: Python<'_>,
        source: PathBuf,
        target: PathBuf,
        progress_callback: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<String> {
        let operation = |rewrite: nestwright::TableRewrite| rewrite.run(source, target);
        serialize_final_report(&self.run_operation(py, progress_callback, operation)?)
    }

    fn prepare_tasks(
        &self,
        py: Python<'_>,
        source: PathBuf,
        target: PathBuf,
    ) -> PyResult<PreparedRewrite> {
        let job = self.run_operation(py, None, |rewrite| rewrite.prepare(source, target))?;
        let tasks = job
            .tasks()
            .into_iter()
            .map(|task| Ok((task.bytes(), to_json(&task)?)));
        let tasks = tasks.collect::<PyResult<_>>()?;
        Ok(PreparedRewrite::new(tasks, |reports| job.finish(reports)))
    }

    fn run_tasks(&self, py: Python<'_>, tasks: Vec<String>) -> PyResult<String> {
        let tasks = tasks.iter().map(|task| from_json(task));
        let tasks = tasks.collect::<PyResult<Vec<TableTask>>>()?;
        let report = self.run_operation(py, None, move |rewrite| {
            let result = rewrite.run_tasks(&tasks);
            result.or_else(|error| error.report().cloned().ok_or(error))
        })?;
        to_json(&report)
    }
}
