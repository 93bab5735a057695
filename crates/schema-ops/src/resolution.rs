//! Resolves the steps whose output schema depends on the data.

use arrow_schema::SchemaRef;

use crate::definition::Step;
use crate::error::Error;
use crate::plan::{Resolution, Scan};
use crate::planner::build_scan;
use crate::recipe::Recipe;

impl Recipe {
    /// Returns whether every type and key is explicit, so that the recipe can be
    /// [planned](Self::plan) without reading data.
    pub fn is_resolved(&self) -> bool {
        self.steps.iter().all(Step::is_resolved)
    }

    /// Returns the scan that the first unresolved step needs for an input with `schema`, or `None`
    /// if the recipe [is resolved](Self::is_resolved).
    ///
    /// Run the scan on every input, merge the results by
    /// [`ScanField::path`](crate::plan::ScanField::path), and pass them to
    /// [`resolve_next_step`](Self::resolve_next_step). Repeat until the recipe is resolved.
    ///
    /// # Errors
    ///
    /// The diagnostics of that step and of the steps before it.
    pub fn plan_next_scan(&self, schema: SchemaRef) -> Result<Option<Scan>, Error> {
        build_scan(self, schema)
    }

    /// Returns the recipe in which the first unresolved step has explicit types or keys. `results`
    /// has the path and the resolution of every field of that step's scans.
    ///
    /// # Errors
    ///
    /// If a resolution is of the wrong kind for the step, or exceeds a limit.
    pub fn resolve_next_step(
        &self,
        results: impl IntoIterator<Item = (String, Resolution)>,
    ) -> Result<Self, Error> {
        let mut recipe = self.clone();
        let mut steps = self.enumerate_steps();
        if let Some((step_ref, step, settings)) = steps.find(|(_, step, _)| !step.is_resolved()) {
            recipe.steps[step_ref.number - 1] = step
                .resolve_step(results.into_iter().collect())
                .map_err(|error| error.with_step(step_ref).with_line(settings.line))?;
        }
        Ok(recipe)
    }
}
