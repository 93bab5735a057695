//! Checks that positional steps have the same results for all schemas of a dataset.

use std::collections::{HashMap, HashSet};

use crate::error::{Diagnostic, Error, ErrorKind, StepRef};

/// What a step did to one field because of the field's position.
pub(crate) struct PositionalResult {
    /// The path of the field before the step.
    pub(crate) input_path: String,
    /// The new path or the new field id, as text.
    pub(crate) result: String,
    /// Whether no other field may have this result in another schema. That is allowed for a name
    /// that follows from the old name alone, such as `user_id` from `userId` or `UserID`.
    pub(crate) is_exclusive: bool,
}

/// The positional results of one step for one schema.
pub(crate) struct StepResults {
    pub(crate) step: StepRef,
    pub(crate) results: Vec<PositionalResult>,
}

/// The results of one recipe's positional steps in the schemas planned so far.
///
/// `names`, a struct `cast`, `field-ids auto` and collision suffixes depend on the order of the
/// fields. In a dataset whose files order their fields differently, they would assign one name or
/// id to different fields. [`Recipe::plan_with_bindings`] rejects that.
///
/// ```
/// use std::sync::Arc;
/// use nestwright_schema_ops::{PositionalBindings, Recipe, text::parse_ddl};
///
/// let recipe = Recipe::new().names(["x", "y"]);
/// let mut bindings = PositionalBindings::default();
/// let first = Arc::new(parse_ddl("a int, b int")?);
/// let reordered = Arc::new(parse_ddl("b int, a int")?);
/// assert!(recipe.plan_with_bindings(first, &mut bindings).is_ok());
/// assert!(recipe.plan_with_bindings(reordered, &mut bindings).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// [`Recipe::plan_with_bindings`]: crate::Recipe::plan_with_bindings
#[derive(Debug, Default)]
pub struct PositionalBindings {
    by_step_number: HashMap<usize, StepBindings>,
}

impl PositionalBindings {
    /// Adds the results of one plan. If they conflict with an earlier plan, returns the first
    /// conflict of each step and adds nothing.
    pub(crate) fn check_and_insert(&mut self, steps: &[StepResults]) -> Result<(), Error> {
        let new_bindings: Vec<_> = steps.iter().map(StepBindings::from_results).collect();
        let mut conflicts = Vec::new();
        for (step_results, current) in steps.iter().zip(&new_bindings) {
            if let Some(previous) = self.by_step_number.get(&step_results.step.number) {
                conflicts.extend(previous.find_conflict(current, step_results));
            }
        }
        Error::check_empty(conflicts)?;
        for (StepResults { step, .. }, current) in steps.iter().zip(new_bindings) {
            let bindings = self.by_step_number.entry(step.number).or_default();
            bindings.results_by_path.extend(current.results_by_path);
            bindings.paths_by_result.extend(current.paths_by_result);
            bindings.exclusive_results.extend(current.exclusive_results);
        }
        Ok(())
    }
}

type MultiMap = HashMap<String, Vec<String>>;

/// The positional results of one step, indexed in both directions. An entry has several values if
/// a schema has duplicate names.
#[derive(Debug, Default)]
struct StepBindings {
    results_by_path: MultiMap,
    paths_by_result: MultiMap,
    exclusive_results: HashSet<String>,
}

impl StepBindings {
    fn from_results(step_results: &StepResults) -> Self {
        let mut bindings = Self::default();
        for PositionalResult {
            input_path,
            result,
            is_exclusive,
        } in &step_results.results
        {
            if *is_exclusive {
                bindings.exclusive_results.insert(result.clone());
            }
            let results = bindings.results_by_path.entry(input_path.clone());
            results.or_default().push(result.clone());
            let paths = bindings.paths_by_result.entry(result.clone());
            paths.or_default().push(input_path.clone());
        }
        bindings
    }

    /// Returns an error for the first of `step_results` that differs from these bindings.
    /// `current` is the index of `step_results`.
    fn find_conflict(&self, current: &Self, step_results: &StepResults) -> Option<Diagnostic> {
        for PositionalResult {
            input_path,
            result,
            is_exclusive,
        } in &step_results.results
        {
            let conflict = if let Some(results) = self.results_by_path.get(input_path)
                && *results != current.results_by_path[input_path]
            {
                format!("it becomes {}", results[0])
            } else if let Some(paths) = self.paths_by_result.get(result)
                && (*is_exclusive || self.exclusive_results.contains(result))
                && *paths != current.paths_by_result[result]
            {
                format!("{} becomes {result}", paths[0])
            } else {
                continue;
            };
            let problem = format!("becomes {result} by position, but in another schema {conflict}");
            return Some(
                Diagnostic::for_field(ErrorKind::Disagreement, input_path, problem)
                    .with_step(step_results.step)
                    .with_hint("conform to one schema first, or refer to the fields by name"),
            );
        }
        None
    }
}
