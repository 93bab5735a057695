//! The options of steps: their declarations, their values and their serialized form.

use std::fmt::Display;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use strum::VariantNames;

use super::items::deserialize_from;
use crate::error::{Diagnostic, Error};

/// The declaration of an option. Steps that have the same option share one declaration.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OptionDefinition {
    /// The flag without dashes, which is also the key in a recipe file.
    pub name: &'static str,
    /// A one-line description for the command-line help.
    pub help: &'static str,
    /// The type of the value.
    pub kind: OptionKind,
    /// The steps that the option applies to on a command line.
    pub scope: OptionScope,
    /// Whether the option only suppresses errors, so that it does not change the output of an input
    /// that succeeds without it. A run can be resumed with another value of such an option.
    ///
    /// Stored stamps depend on this value, so it must never change for an existing option.
    pub only_suppresses_errors: bool,
}

/// The type of an option's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionKind {
    /// A boolean. The flag has no value.
    Switch,
    /// A string.
    Text,
    /// A non-negative integer.
    Integer,
    /// One word out of several.
    Choice {
        /// The placeholder for the value in the command-line help.
        value_name: &'static str,
        /// The valid words.
        choices: &'static [&'static str],
    },
    /// An array or a table. The option exists only in recipe files.
    Structured,
}

/// The steps that an option applies to on a command line, among those that have the option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionScope {
    /// The nearest preceding step or, if none precedes the option, all steps. It can be repeated.
    /// New options have this scope.
    PrecedingStep,
    /// All steps, wherever the option is.
    AllSteps,
}

/// The option values of one step, by name. A step ignores the options that it does not have.
#[derive(Clone, Debug, Default)]
pub struct StepOptions {
    entries: Vec<OptionEntry>,
}

#[derive(Clone, Debug)]
struct OptionEntry {
    name: String,
    value: Value,
    /// The one-based line number in the recipe file.
    line: Option<usize>,
}

impl StepOptions {
    /// Creates a set in which every option has its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the option `name`, such as `max-depth`, to a boolean, integer or string `value`.
    pub fn set_value(&mut self, name: &str, value: impl Into<Value>) {
        self.set_value_with_line(name, value.into(), None);
    }

    /// Like [`Self::set_value`], for an option on `line` of a recipe file.
    pub(crate) fn set_value_with_line(&mut self, name: &str, value: Value, line: Option<usize>) {
        self.entries.retain(|entry| entry.name != name);
        self.entries.push(OptionEntry {
            name: name.into(),
            value,
            line,
        });
    }

    /// Returns the value of `option` as converted by `convert`, or `None` if it is not set.
    pub(crate) fn convert_value<T>(
        &self,
        option: &OptionDefinition,
        convert: impl FnOnce(&Value) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let Some(entry) = self.entries.iter().find(|entry| entry.name == option.name) else {
            return Ok(None);
        };
        convert(&entry.value).map(Some).map_err(|error| {
            let prefix = format!("invalid value for {}: ", option.name);
            error
                .with_message_prefix(&prefix)
                .update_diagnostics(|diagnostic| {
                    diagnostic.line = entry.line;
                    diagnostic.hint.get_or_insert_with(|| {
                        "strings need quotes; numbers, true and false do not".into()
                    });
                })
        })
    }

    /// Returns the value of a text or integer `option`, or `None` if it is not set.
    pub(crate) fn get_value<T: DeserializeOwned>(
        &self,
        option: &OptionDefinition,
    ) -> Result<Option<T>, Error> {
        self.convert_value(option, |value| Ok(deserialize_from(value)?))
    }

    /// Returns whether the switch `option` is on.
    pub(crate) fn is_enabled(&self, option: &OptionDefinition) -> Result<bool, Error> {
        Ok(self.get_value(option)?.unwrap_or(false))
    }

    /// Returns the value of a choice `option`, or the default of `T` if it is not set.
    pub(crate) fn get_choice<T: FromStr<Err = Error> + Default>(
        &self,
        option: &OptionDefinition,
    ) -> Result<T, Error> {
        let parse_choice = |value: &Value| match value.as_str() {
            Some(word) => word.parse(),
            None => value.to_string().parse(),
        };
        Ok(self
            .convert_value(option, parse_choice)?
            .unwrap_or_default())
    }
}

/// Returns the error for a `word` that names no variant of `T`.
pub(crate) fn build_choice_error<T: VariantNames>(word: &str) -> Error {
    Diagnostic::syntax_error(format!("'{word}' is not a valid choice"))
        .with_hint(format!("choose from {}", T::VARIANTS.join(", ")))
        .into()
}

/// A step in a recipe document.
pub(crate) struct SerializedStep {
    /// The value of the step's own key.
    pub(crate) value: Value,
    /// The options that differ from their defaults, in the order in which they are written.
    pub(crate) options: Map<String, Value>,
}

impl SerializedStep {
    pub(crate) fn new(value: impl Into<Value>) -> Self {
        Self {
            value: value.into(),
            options: Map::new(),
        }
    }

    /// Appends the option `name`, unless `value` is null or false.
    pub(crate) fn with_option(mut self, name: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        if !matches!(value, Value::Null | Value::Bool(false)) {
            self.options.insert(name.into(), value);
        }
        self
    }

    /// Appends the option `name`, unless `choice` is the default of its type.
    pub(crate) fn with_choice<T: Default + Display + PartialEq>(
        self,
        name: &str,
        choice: T,
    ) -> Self {
        if choice == T::default() {
            self
        } else {
            self.with_option(name, choice.to_string())
        }
    }
}
