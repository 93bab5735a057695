//! Tracks the columns that planning cannot check after a step has failed.

use std::collections::HashSet;

use crate::definition::Step;

/// The top-level columns that a failed or skipped step would have changed. Later steps that use
/// none of them are still applied, so that their errors are reported too.
#[derive(Default)]
pub(crate) struct InvalidColumns {
    pub(crate) includes_all: bool,
    lowercase_names: HashSet<String>,
}

impl InvalidColumns {
    pub(crate) fn add_step(&mut self, step: &Step) {
        match step.get_affected_columns() {
            Some(names) => {
                let lowercase_names = names.iter().map(|name| name.to_lowercase());
                self.lowercase_names.extend(lowercase_names);
            }
            None => self.includes_all = true,
        }
    }

    pub(crate) fn contains_name(&self, name: &str) -> bool {
        self.lowercase_names.contains(&name.to_lowercase())
    }

    /// Returns whether `step` may read or write an invalid column.
    pub(crate) fn affects_step(&self, step: &Step) -> bool {
        if self.includes_all {
            return true;
        }
        !self.lowercase_names.is_empty()
            && step
                .get_affected_columns()
                .is_none_or(|names| names.iter().any(|name| self.contains_name(name)))
    }
}
