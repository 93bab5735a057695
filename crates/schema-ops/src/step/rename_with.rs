//! The `rename-with` step: names every field with a caller's function. It has no flag.

use std::convert::Infallible;
use std::fmt::Display;

use serde_json::Value;

use crate::context::StepContext;
use crate::definition::items::build_value_error;
use crate::definition::{
    ArgumentError, Arguments, ColumnScope, FUNCTION_PLACEHOLDER, NameFn, ParseContext,
    SerializedStep, Step, StepDefinition, StepOptions, StepProperties, StepSyntax, ValueKind,
};
use crate::edit::renaming::{NameRules, rename_every_field};
use crate::error::{Diagnostic, Error};
use crate::field_builder::FieldBuilder;
use crate::recipe::Recipe;

/// The arguments of [`Recipe::rename_with`].
#[derive(Clone, Debug)]
pub(super) struct RenameWith {
    function: NameFn,
}

impl Recipe {
    /// Renames every field, at every depth, to the result of `function`, which is called during
    /// planning with the old segments of the field's path.
    pub fn rename_with(self, function: impl Fn(&[&str]) -> String + Send + Sync + 'static) -> Self {
        self.try_rename_with(move |segments| Ok::<_, Infallible>(function(segments)))
    }

    /// Like [`rename_with`](Self::rename_with), for a `function` that can fail. The step stops at
    /// the first error.
    pub fn try_rename_with<E: Display>(
        self,
        function: impl Fn(&[&str]) -> Result<String, E> + Send + Sync + 'static,
    ) -> Self {
        let function = NameFn::new(function);
        self.append_step(RenameWith { function })
    }
}

impl StepDefinition for RenameWith {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "rename-with",
        help: "Compute every name with a function",
        value_names: &[],
        value_kind: ValueKind::Function,
        example: "",
        options: &[],
    };

    fn parse_flag(_values: &[&str], _context: &mut ParseContext<'_>) -> Result<Self, Error> {
        Err(Diagnostic::syntax_error("a function cannot be written as text").into())
    }

    fn deserialize_value(value: &Value, _options: &StepOptions) -> Result<Self, Error> {
        Err(build_value_error("a function", value))
    }

    fn from_arguments(
        arguments: &mut Arguments,
        _options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let function = arguments.take_next().into_function()?;
        Ok(Self { function })
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        Ok(SerializedStep::new(FUNCTION_PLACEHOLDER))
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: Vec::new(),
            scope: ColumnScope::All,
            can_restructure: false,
            selects_columns: false,
            specifies_types: false,
            dropped_paths: &[],
            has_naming_function: true,
        }
    }

    fn to_optional_rename(&self) -> Option<Step> {
        Some(Step::new(self.clone()))
    }

    fn validate_arguments(&self) -> Vec<Diagnostic> {
        Vec::new()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let compute_name = |segments: &[&str]| self.function.compute_name(segments);
        rename_every_field(&compute_name, NameRules::default(), root, context);
    }
}
