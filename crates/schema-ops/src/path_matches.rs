//! Checks that each path of a step that removes or masks values matches in some schema of a dataset.

use std::collections::BTreeMap;

use crate::error::{Diagnostic, Error, StepRef};

/// `Ok` if a path matched a field, and otherwise the error to report if it matches in no schema.
pub(crate) type PathOutcome = Result<(), Diagnostic>;

/// The outcomes of the paths of one step for one schema, in the order of the paths.
pub(crate) struct StepOutcomes {
    pub(crate) step: StepRef,
    /// The one-based line number of the step in its recipe file.
    pub(crate) line: Option<usize>,
    pub(crate) outcomes: Vec<PathOutcome>,
}

/// Which paths of one recipe have matched a field in the schemas planned so far.
///
/// It covers the paths that [`Recipe::allow_missing_paths`] applies to.
///
/// ```
/// use std::sync::Arc;
/// use nestwright_schema_ops::{PathMatches, PositionalBindings, Recipe, text::parse_ddl};
///
/// let recipe = Recipe::new().drop(["email"]).allow_missing_paths(true);
/// let mut bindings = PositionalBindings::default();
/// let mut matches = PathMatches::default();
/// recipe.plan_with_matches(Arc::new(parse_ddl("id int")?), &mut bindings, &mut matches)?;
/// assert!(matches.check_all_matched().is_err());
/// let with_email = Arc::new(parse_ddl("id int, email string")?);
/// recipe.plan_with_matches(with_email, &mut bindings, &mut matches)?;
/// assert!(matches.check_all_matched().is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// [`Recipe::allow_missing_paths`]: crate::Recipe::allow_missing_paths
#[derive(Debug, Default)]
pub struct PathMatches {
    /// Keyed by step number and path index.
    outcomes: BTreeMap<(usize, usize), PathOutcome>,
}

impl PathMatches {
    /// Adds the outcomes of one plan.
    pub(crate) fn insert_outcomes(&mut self, steps: Vec<StepOutcomes>) {
        for StepOutcomes {
            step,
            line,
            outcomes,
        } in steps
        {
            for (path_index, outcome) in outcomes.into_iter().enumerate() {
                let key = (step.number, path_index);
                if outcome.is_ok() || !self.outcomes.contains_key(&key) {
                    let outcome = outcome.map_err(|error| error.with_step(step).with_line(line));
                    self.outcomes.insert(key, outcome);
                }
            }
        }
    }

    /// Checks that every path matched in at least one schema.
    ///
    /// # Errors
    ///
    /// Returns the diagnostic that the first schema produced for each path that matched in none.
    pub fn check_all_matched(&self) -> Result<(), Error> {
        let errors = self
            .outcomes
            .values()
            .filter_map(|outcome| outcome.clone().err());
        Error::check_empty(errors.collect())
    }
}
