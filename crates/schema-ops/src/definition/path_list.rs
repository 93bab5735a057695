//! The parsing and serialization of the steps whose only argument is a list of paths.

use std::fmt;
use std::marker::PhantomData;

use serde_json::{Value, json};

use super::items::{collect_strings, deserialize_list, parse_list, parse_path_item};
use super::{
    Argument, ArgumentError, Arguments, ParseContext, SerializedStep, Step, StepDefinition,
    StepOptions, StepProperties, StepSyntax,
};
use crate::context::StepContext;
use crate::error::{Diagnostic, Error};
use crate::field_builder::FieldBuilder;

/// The parts of [`StepDefinition`] that differ between steps that take `PATH,...` and no options.
pub(crate) trait PathListStep: fmt::Debug + Send + Sync + 'static {
    /// See [`StepDefinition::SYNTAX`].
    const SYNTAX: StepSyntax;

    /// See [`StepDefinition::get_properties`].
    fn get_properties(paths: &[String]) -> StepProperties<'_>;

    /// See [`StepDefinition::apply_step`].
    fn apply_step(paths: &[String], root: &mut FieldBuilder, context: &mut StepContext);
}

/// The arguments of the step `S`.
#[derive(Debug)]
pub(crate) struct PathList<S> {
    paths: Vec<String>,
    step: PhantomData<S>,
}

impl<S> PathList<S> {
    pub(crate) fn new(paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            paths: collect_strings(paths),
            step: PhantomData,
        }
    }
}

impl<S: PathListStep> StepDefinition for PathList<S> {
    const SYNTAX: StepSyntax = S::SYNTAX;

    fn parse_flag(values: &[&str], _context: &mut ParseContext<'_>) -> Result<Self, Error> {
        parse_list(values[0], parse_path_item).map(Self::new)
    }

    fn deserialize_value(value: &Value, _options: &StepOptions) -> Result<Self, Error> {
        deserialize_list(value, parse_path_item).map(Self::new)
    }

    fn from_arguments(
        arguments: &mut Arguments,
        _options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        arguments.take_remaining(Argument::into_text).map(Self::new)
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        Ok(SerializedStep::new(json!(self.paths)))
    }

    fn get_properties(&self) -> StepProperties<'_> {
        S::get_properties(&self.paths)
    }

    fn to_optional_rename(&self) -> Option<Step> {
        None
    }

    fn validate_arguments(&self) -> Vec<Diagnostic> {
        Vec::new()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        S::apply_step(&self.paths, root, context);
    }
}
