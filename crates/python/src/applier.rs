//! Applies recipes and plans to Arrow data in memory.

use std::sync::{Arc, Mutex};

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{FieldRef, SchemaRef};
use nestwright::plan::Shape;
use nestwright::{Plan, Reshaper};
use nestwright_exec::add_range_index_column;
use nestwright_io::scheduler::lock;
use pyo3::prelude::*;

use crate::batches::{Batch, Stream, read_batches};
use crate::capsule;
use crate::error::{convert_arrow_error, convert_batch_error, convert_plan_error, new_usage_error};
use crate::json::to_json;
use crate::recipe::Recipe;
use crate::resolve::{resolve_for_batches, resolve_for_streams};
use crate::schema::Schema;
use crate::table::reshape_table;

/// Implements `apply` for a Python `Recipe` or `Plan`.
#[pyclass(frozen, module = "nestwright._native")]
pub(crate) struct Applier {
    plan_source: PlanSource,
}

enum PlanSource {
    /// A recipe, which is planned again when the input schema differs from that of the last call.
    Recipe {
        recipe: Py<Recipe>,
        cached_plan: Mutex<Option<Arc<CompiledPlan>>>,
    },
    /// A plan for one input schema.
    Fixed(Arc<CompiledPlan>),
}

struct CompiledPlan {
    plan: Plan,
    reshaper: Reshaper,
    /// Whether the plan would lose a pandas range index, and must therefore be adapted to the row
    /// count of each input.
    loses_range_index: bool,
}

impl CompiledPlan {
    fn new(plan: Plan) -> Self {
        Self {
            reshaper: Reshaper::new(&plan),
            loses_range_index: plan.get_lost_range_index_length().is_some(),
            plan,
        }
    }

    /// Plans `recipe` for `schema`. Raises `PlanError` if it is invalid for it.
    fn from_recipe(py: Python<'_>, recipe: &Recipe, schema: SchemaRef) -> PyResult<Arc<Self>> {
        py.detach(|| recipe.inner.plan(schema).map(Self::new).map(Arc::new))
            .map_err(|error| recipe.with_callback_cause(py, convert_plan_error(error)))
    }
}

impl Applier {
    /// Returns the recipe, if its output schema depends on the data.
    fn get_unresolved_recipe(&self) -> Option<&Recipe> {
        match &self.plan_source {
            PlanSource::Recipe { recipe, .. } => {
                Some(recipe.get()).filter(|recipe| !recipe.inner.is_resolved())
            }
            PlanSource::Fixed(_) => None,
        }
    }

    /// Returns the plan for `batches`, which have `schema`. They resolve the recipe if necessary.
    fn get_plan_for_batches(
        &self,
        py: Python<'_>,
        schema: SchemaRef,
        batches: &[RecordBatch],
    ) -> PyResult<Arc<CompiledPlan>> {
        let Some(recipe) = self.get_unresolved_recipe() else {
            return self.get_plan(py, schema);
        };
        let recipe = resolve_for_batches(py, recipe, &schema, batches)?;
        CompiledPlan::from_recipe(py, &recipe, schema)
    }

    /// Returns the plan for input of `schema`. Raises `PlanError` if the recipe is invalid for it.
    fn get_plan(&self, py: Python<'_>, schema: SchemaRef) -> PyResult<Arc<CompiledPlan>> {
        let (recipe, cached_plan) = match &self.plan_source {
            PlanSource::Fixed(compiled) => return Ok(compiled.clone()),
            PlanSource::Recipe {
                recipe,
                cached_plan,
            } => (recipe.get(), cached_plan),
        };
        let cached = lock(cached_plan).clone();
        if let Some(compiled) = cached
            && are_schemas_identical(compiled.plan.input(), &schema)
        {
            return Ok(compiled);
        }
        let compiled = CompiledPlan::from_recipe(py, recipe, schema)?;
        *lock(cached_plan) = Some(compiled.clone());
        Ok(compiled)
    }
}

#[pymethods]
impl Applier {
    #[new]
    fn new(recipe: Py<Recipe>) -> Self {
        Self {
            plan_source: PlanSource::Recipe {
                recipe,
                cached_plan: Mutex::new(None),
            },
        }
    }

    /// Plans the recipe for `schema`. Returns an applier that always uses that plan, the output
    /// schema, and the plan's notes as JSON.
    fn bind_schema(&self, py: Python<'_>, schema: &Schema) -> PyResult<(Self, Schema, String)> {
        let compiled = self.get_plan(py, schema.inner().clone())?;
        let output_schema = Schema::from(compiled.plan.output().clone());
        let notes = to_json(&compiled.plan.notes())?;
        let plan_source = PlanSource::Fixed(compiled);
        Ok((Self { plan_source }, output_schema, notes))
    }

    /// Returns whether the output schema is independent of the data.
    fn is_resolved(&self) -> bool {
        self.get_unresolved_recipe().is_none()
    }

    /// Returns `recipe` with the types and keys of the stream that `open_stream` returns. Unless
    /// `can_reopen` is set, that function is called at most once.
    #[staticmethod]
    fn resolve_recipe(
        py: Python<'_>,
        recipe: &Recipe,
        open_stream: Py<PyAny>,
        can_reopen: bool,
    ) -> PyResult<Recipe> {
        resolve_for_streams(py, recipe, &open_stream, can_reopen)
    }

    /// Reshapes `data`, which has `__arrow_c_array__`.
    fn apply_to_batch(&self, py: Python<'_>, data: &Bound<'_, PyAny>) -> PyResult<Batch> {
        let batch = capsule::import_batch(data)?;
        let compiled =
            self.get_plan_for_batches(py, batch.schema(), std::slice::from_ref(&batch))?;
        let reshaper = if compiled.loses_range_index {
            let row_count = batch.num_rows() as u64;
            &Reshaper::new(&compiled.plan.with_range_index_column(row_count))
        } else {
            &compiled.reshaper
        };
        py.detach(|| reshaper.apply(&batch))
            .map(Batch::from)
            .map_err(|error| convert_batch_error(&error))
    }

    /// Reshapes `data`, which has `__arrow_c_stream__`. If `lazy` is set, each batch is reshaped
    /// when it is read from the result. Otherwise all batches are reshaped before this returns.
    fn apply_to_stream(
        &self,
        py: Python<'_>,
        data: &Bound<'_, PyAny>,
        lazy: bool,
    ) -> PyResult<Stream> {
        if lazy && !self.is_resolved() {
            return Err(new_usage_error(
                "cannot apply the recipe to a stream, because its output schema depends on all \
                 rows; give the types and keys, call recipe.resolve(data) first, or pass a table",
            ));
        }
        let mut reader = capsule::import_stream(data)?;
        let input_schema = reader.schema();
        let compiled = if self.is_resolved() {
            self.get_plan(py, input_schema.clone())?
        } else {
            let batches = read_batches(py, reader)?;
            let compiled = self.get_plan_for_batches(py, input_schema.clone(), &batches)?;
            reader = Box::new(RecordBatchIterator::new(
                batches.into_iter().map(Ok),
                input_schema.clone(),
            ));
            compiled
        };
        let mut reshaper = compiled.reshaper.clone();
        if matches!(self.plan_source, PlanSource::Fixed(_)) {
            // Rejects a stream of another schema now, even if it has no batches.
            reshaper
                .apply(&RecordBatch::new_empty(input_schema.clone()))
                .map_err(|error| convert_batch_error(&error))?;
        }
        if compiled.loses_range_index {
            let (indexed_plan, buffered_reader) = py
                .detach(|| add_range_index_column(&compiled.plan, reader))
                .map_err(convert_arrow_error)?;
            reader = buffered_reader;
            reshaper = Reshaper::new(&indexed_plan);
        }
        if lazy {
            return Ok(Stream::new(Box::new(reshaper.reader(reader))));
        }

        let output_schema = reshaper
            .derive_output_schema(&input_schema)
            .map_err(|error| convert_batch_error(&error))?;
        let input = read_batches(py, reader)?;
        let output = reshape_table(py, &compiled.plan, &reshaper, &input_schema, input)?;
        Ok(Stream::from_batches(output_schema, output))
    }
}

/// Compares two schemas, including the `ordered` flag of dictionaries, which Arrow's `==` ignores.
fn are_schemas_identical(left: &SchemaRef, right: &SchemaRef) -> bool {
    left == right && are_dictionary_flags_equal(left.fields(), right.fields())
}

fn are_dictionary_flags_equal(left_fields: &[FieldRef], right_fields: &[FieldRef]) -> bool {
    left_fields.iter().zip(right_fields).all(|(left, right)| {
        let left_children = Shape::from_data_type(left.data_type()).children();
        let right_children = Shape::from_data_type(right.data_type()).children();
        left.dict_is_ordered() == right.dict_is_ordered()
            && are_dictionary_flags_equal(left_children, right_children)
    })
}
