//! Describes how a step is written on the command line and in a recipe file.

use std::fmt::Display;

use arrow_schema::SchemaRef;

use super::options::{OptionDefinition, StepOptions};
use crate::error::{Diagnostic, ErrorKind};

/// The declaration of one kind of step, from which the front ends derive its flag and its help.
#[derive(Debug)]
#[non_exhaustive]
pub struct StepSyntax {
    /// The flag without dashes, which is also the key in a recipe file.
    pub name: &'static str,
    /// A one-line description for the command-line help.
    pub help: &'static str,
    /// The placeholder for each value of the flag, such as `PATH=NAME,...`.
    pub value_names: &'static [&'static str],
    /// What the values are.
    pub value_kind: ValueKind,
    /// A valid value of the step's key in TOML, which hints show.
    pub example: &'static str,
    /// The options of the step, except `ignore-case`, which every step has.
    pub options: &'static [OptionDefinition],
}

/// The kind of the values of a step's flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// Text that the step parses.
    Text,
    /// Text that may be omitted.
    OptionalText,
    /// The name of a file that contains a schema.
    SchemaFile,
    /// One of these words.
    Choice(&'static [&'static str]),
    /// A function. The step has no flag and no key in a recipe file.
    Function,
}

impl StepSyntax {
    /// Returns whether the step has a flag and a key in a recipe file.
    pub fn has_text_form(&self) -> bool {
        self.value_kind != ValueKind::Function
    }

    /// Returns whether the step has the option `name`.
    pub fn has_option(&self, name: &str) -> bool {
        self.options.iter().any(|option| option.name == name)
    }

    /// Returns whether the flag may have `count` values.
    pub(crate) fn accepts_value_count(&self, count: usize) -> bool {
        count == self.value_names.len()
            || (count == 0 && self.value_kind == ValueKind::OptionalText)
    }
}

/// Returns the schema in the file with the given name.
pub(crate) type SchemaLoader<'a> = dyn FnMut(&str) -> Result<SchemaRef, Diagnostic> + 'a;

/// Converts the errors of a caller's `load_schema` function to [`ErrorKind::Load`].
pub(crate) fn adapt_schema_loader<E: Display>(
    mut load_schema: impl FnMut(&str) -> Result<SchemaRef, E>,
) -> impl FnMut(&str) -> Result<SchemaRef, Diagnostic> {
    move |file_name| {
        load_schema(file_name).map_err(|error| Diagnostic::new(ErrorKind::Load, error.to_string()))
    }
}

/// What a step needs to parse the values of its flag.
pub(crate) struct ParseContext<'a> {
    pub(crate) options: &'a StepOptions,
    pub(crate) load_schema: &'a mut SchemaLoader<'a>,
}
