//! The list of steps. Each step's module adds its builder methods to [`Recipe`].

use arrow_schema::{Field, FieldRef};

use crate::definition::{Step, StepDefinition};
use crate::error::StepRef;
use crate::field_mapping::FieldMapping;

/// A list of steps, independent of any schema. Errors are reported when it is
/// [planned](Self::plan).
///
/// ```
/// use std::sync::Arc;
/// use nestwright_schema_ops::{Flatten, Recipe, text::parse_ddl};
///
/// let schema = Arc::new(parse_ddl("name struct<first: string, last: string>, dob date")?);
/// let recipe = Recipe::new()
///     .rename([("dob", "born")])
///     .drop(["name.last"])
///     .flatten(Flatten::new());
/// assert_eq!(**recipe.plan(schema)?.output(), parse_ddl("name_first string, born date")?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A path such as `user.geo.city` descends through structs. Lists are transparent, and a map has
/// the fields `key` and `value`. Backticks quote a name, `*` matches any one name and `**` any
/// number of names. A segment such as `*_at` that equals no name is a pattern, except in a step
/// that gives a new name. New names are plain strings, without quoting. All items of one step are
/// resolved against the schema before that step.
///
/// The serde form of a recipe is that of [a recipe file](Self::from_toml), with its schemas inline.
/// A recipe that contains a naming function cannot be serialized.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Recipe {
    pub(crate) steps: Vec<Step>,
    /// One element for each of `steps`.
    pub(crate) settings: Vec<StepSettings>,
    /// Whether all steps ignore letter case, regardless of their `settings`.
    pub(crate) ignore_case: bool,
    /// See [`Self::allow_missing_paths`].
    pub(crate) allow_missing_paths: bool,
    /// See [`Self::parameter_columns`].
    pub(crate) parameter_columns: Vec<FieldRef>,
    /// See [`Self::input_mapping`].
    pub(crate) input_mapping: Option<FieldMapping>,
    /// See [`Self::output_mapping`].
    pub(crate) output_mapping: Option<FieldMapping>,
}

/// The settings that every kind of step has.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StepSettings {
    pub(crate) ignore_case: bool,
    /// The one-based line number of the step in its recipe file.
    pub(crate) line: Option<usize>,
}

impl Recipe {
    /// Creates a recipe without steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends `step`.
    pub fn with_step(mut self, step: Step) -> Self {
        self.push_step(step, StepSettings::default());
        self
    }

    /// Appends the step that `definition` describes.
    pub(crate) fn append_step(self, definition: impl StepDefinition) -> Self {
        self.with_step(Step::new(definition))
    }

    pub(crate) fn push_step(&mut self, step: Step, settings: StepSettings) {
        self.steps.push(step);
        self.settings.push(settings);
    }

    /// Appends the steps of `other`. If `other` ignores letter case, its steps still do.
    pub fn then(mut self, other: Self) -> Self {
        for (step, mut settings) in other.steps.into_iter().zip(other.settings) {
            settings.ignore_case |= other.ignore_case;
            self.push_step(step, settings);
        }
        self
    }

    /// Sets whether, in every step, a name without an exact match also matches the single field
    /// that differs from it only in letter case.
    pub fn ignore_case(mut self, ignore_case: bool) -> Self {
        self.ignore_case = ignore_case;
        self
    }

    /// Sets whether a path in a step that removes or masks values, such as [`drop`](Self::drop),
    /// may match no field, as in one file of a dataset. A near miss is still an error.
    ///
    /// [`plan_with_matches`](Self::plan_with_matches) records which of these paths matched. The
    /// setting is not serialized, and [`then`](Self::then) ignores that of its argument.
    pub fn allow_missing_paths(mut self, allow_missing_paths: bool) -> Self {
        self.allow_missing_paths = allow_missing_paths;
        self
    }

    /// Sets the columns that are appended to the input before the first step, such as partition
    /// keys. Each is a [`Literal::Parameter`](crate::plan::Literal::Parameter) with the name of its
    /// field, which must differ from the names of the input's columns.
    ///
    /// The setting is not serialized, and [`then`](Self::then) ignores that of its argument.
    pub fn parameter_columns(mut self, fields: impl IntoIterator<Item = Field>) -> Self {
        self.parameter_columns = fields.into_iter().map(FieldRef::new).collect();
        self
    }

    /// Sets the mapping from the fields of a data file to those of its table, which the steps then
    /// see. It is not serialized, and [`map_steps`](Self::map_steps) removes it.
    pub fn input_mapping(mut self, mapping: Option<FieldMapping>) -> Self {
        self.input_mapping = mapping;
        self
    }

    /// Sets the mapping from the result of the steps to the fields of a table's new data file. It
    /// is not serialized, and [`map_steps`](Self::map_steps) removes it.
    pub fn output_mapping(mut self, mapping: Option<FieldMapping>) -> Self {
        self.output_mapping = mapping;
        self
    }

    /// Returns the steps, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Returns whether the recipe has no steps.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Returns whether a step contains a naming function, so that the recipe cannot be serialized.
    pub fn has_naming_function(&self) -> bool {
        self.steps.iter().any(Step::has_naming_function)
    }

    /// Returns a recipe in which each step is replaced by the result of `transform`, or omitted if
    /// that is `None`. Each step keeps its letter-case setting and its line number.
    pub fn map_steps(&self, mut transform: impl FnMut(&Step) -> Option<Step>) -> Self {
        let mut recipe = Self {
            steps: Vec::new(),
            settings: Vec::new(),
            parameter_columns: self.parameter_columns.clone(),
            input_mapping: None,
            output_mapping: None,
            ..*self
        };
        for (step, settings) in self.steps.iter().zip(&self.settings) {
            if let Some(new_step) = transform(step) {
                recipe.push_step(new_step, *settings);
            }
        }
        recipe
    }

    /// Returns each step with its reference for diagnostics and its own settings.
    pub(crate) fn enumerate_steps(&self) -> impl Iterator<Item = (StepRef, &Step, StepSettings)> {
        self.steps.iter().enumerate().map(|(index, step)| {
            let step_ref = StepRef {
                number: index + 1,
                name: step.name(),
            };
            (step_ref, step, self.settings[index])
        })
    }
}
