//! Random sequences of valid steps, with the results that the model expects.

mod field_info;
mod generator;
pub(crate) mod model_step;
mod state;
mod targets;
pub(crate) mod transformations;

use std::collections::HashSet;

use fastrand::Rng;
use nestwright_schema_ops::Recipe;

use self::generator::generate_step;
use self::model_step::ModelStep;
use crate::cell::Cell;
use crate::schemas::TypeSet;
use crate::table::Table;

/// A sequence of steps that can be planned against one table's schema, and its expected result.
#[derive(Debug)]
pub struct StepChain {
    /// Each step as a separate recipe.
    pub steps: Vec<Recipe>,
    /// The result, or `None` if the last step must fail on a value.
    pub expected: Option<Table>,
}

impl StepChain {
    /// Generates one to six steps of any kind for `table`. New fields have types from `types`.
    pub fn new(rng: &mut Rng, table: Table, types: TypeSet) -> Self {
        let step_count = rng.usize(1..=6);
        Self::generate(rng, table, types, None, step_count)
    }

    /// Generates `step_count` steps for `table`, which start with `first_step` if there is one.
    pub(crate) fn generate(
        rng: &mut Rng,
        mut table: Table,
        types: TypeSet,
        mut first_step: Option<ModelStep>,
        step_count: usize,
    ) -> Self {
        let mut steps = Vec::new();
        let mut has_null_fields = false;
        while steps.len() < step_count {
            // A field that an earlier step filled with nulls cannot become non-nullable.
            let generate_next = || generate_step(rng, &table, types, !has_null_fields);
            let Some(step) = first_step.take().or_else(generate_next) else {
                continue;
            };
            let prototype = step.apply_to_prototype(table.prototype.clone());
            if !is_valid_schema(&prototype) {
                continue;
            }
            let rows: Vec<_> = table
                .rows
                .into_iter()
                .flat_map(|row| step.apply_to_row(row))
                .collect();
            has_null_fields |= step.may_add_null_fields;
            steps.push(step.recipe);
            if rows.iter().any(Cell::has_invalid_value) {
                let expected = None;
                return Self { steps, expected };
            }
            table = Table { prototype, rows };
        }
        let expected = Some(table);
        Self { steps, expected }
    }

    /// Returns one recipe with all steps.
    pub fn to_recipe(&self) -> Recipe {
        self.steps.iter().cloned().fold(Recipe::new(), Recipe::then)
    }
}

/// Returns whether every struct in `prototype` has at least one field, and no duplicate names.
fn is_valid_schema(prototype: &Cell) -> bool {
    let names: HashSet<_> = prototype.children.iter().map(|child| &child.name).collect();
    !prototype.is_empty_struct()
        && names.len() == prototype.children.len()
        && prototype.children.iter().all(is_valid_schema)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::schemas::generate_schema;

    #[test]
    fn every_registered_step_has_a_generator() {
        let mut missing_names: BTreeSet<_> = nestwright_schema_ops::list_steps()
            .map(|syntax| syntax.name)
            .collect();
        missing_names.remove("parse-variant");
        for seed in 0..500 {
            let rng = &mut Rng::with_seed(seed);
            let table = Table::from_batches(&generate_schema(rng, TypeSet::Arrow), &[]);
            for step in StepChain::new(rng, table, TypeSet::Arrow)
                .to_recipe()
                .steps()
            {
                missing_names.remove(step.name());
            }
        }
        assert!(
            missing_names.is_empty(),
            "add a generator with a model to chain/generator.rs for {missing_names:?}"
        );
    }
}
