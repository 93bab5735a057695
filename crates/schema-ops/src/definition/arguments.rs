//! The dynamically typed arguments with which a language binding creates a step.

use std::collections::VecDeque;

use arrow_schema::{Field, SchemaRef};
use serde_json::Value;

use super::naming::NameFn;
use super::options::{OptionKind, StepOptions};
use super::syntax::StepSyntax;
use crate::error::{Error, format_count};
use crate::target_type::Type;

/// One argument of [`Step::from_arguments`](super::Step::from_arguments).
#[derive(Clone, Debug)]
pub enum Argument {
    /// No value, such as Python's `None`.
    Null,
    /// A string.
    Text(String),
    /// A value of any other type, such as a boolean, a number or a date, formatted as text.
    Scalar(String),
    /// The entries of a mapping with string keys, in order.
    Map(Vec<(String, Argument)>),
    /// An Arrow type, with the metadata of an extension type.
    Field(Field),
    /// An Arrow schema.
    Schema(SchemaRef),
    /// A naming function.
    Function(NameFn),
}

/// The error of [`Step::from_arguments`](super::Step::from_arguments).
#[derive(Debug, thiserror::Error)]
pub enum ArgumentError {
    /// The step is unknown, or an argument is unexpected or has the wrong type.
    #[error("{0}")]
    Signature(String),
    /// An argument has the correct type but an invalid value.
    #[error(transparent)]
    Value(#[from] Error),
}

impl Argument {
    fn build_type_error(&self, expected: &str) -> ArgumentError {
        let found = match self {
            Self::Null => "no value",
            Self::Text(text) => &format!("the string '{text}'"),
            Self::Scalar(text) => text,
            Self::Map(_) => "a mapping",
            Self::Field(_) => "an Arrow type",
            Self::Schema(_) => "a schema",
            Self::Function(_) => "a callable",
        };
        ArgumentError::Signature(format!("expected {expected}, found {found}"))
    }

    /// Returns `None` for [`Self::Null`], and the result of `convert` for any other argument.
    pub(crate) fn into_optional<T>(
        self,
        convert: impl FnOnce(Self) -> Result<T, ArgumentError>,
    ) -> Result<Option<T>, ArgumentError> {
        match self {
            Self::Null => Ok(None),
            other => convert(other).map(Some),
        }
    }

    pub(crate) fn into_text(self) -> Result<String, ArgumentError> {
        match self {
            Self::Text(text) => Ok(text),
            other => Err(other.build_type_error("a string")),
        }
    }

    /// Returns the text of a string or of any other scalar.
    pub(crate) fn into_scalar_text(self) -> Result<String, ArgumentError> {
        match self {
            Self::Text(text) | Self::Scalar(text) => Ok(text),
            other => Err(other.build_type_error("a constant")),
        }
    }

    /// Returns the entries of a mapping, with each value converted by `convert`.
    pub(crate) fn into_entries<T>(
        self,
        convert: impl Fn(Self) -> Result<T, ArgumentError>,
    ) -> Result<Vec<(String, T)>, ArgumentError> {
        let Self::Map(entries) = self else {
            return Err(self.build_type_error("a mapping"));
        };
        entries
            .into_iter()
            .map(|(key, value)| Ok((key, convert(value)?)))
            .collect()
    }

    /// Returns the entries of a mapping from strings to strings.
    pub(crate) fn into_text_entries(self) -> Result<Vec<(String, String)>, ArgumentError> {
        self.into_entries(Self::into_text)
    }

    /// Converts DDL or an Arrow type. A schema is the struct type of its fields.
    pub(crate) fn into_type(self) -> Result<Type, ArgumentError> {
        match self {
            Self::Text(ddl) => Ok(ddl.into()),
            Self::Field(field) => Ok(field.into()),
            Self::Schema(schema) => Ok(Field::new_struct("", schema.fields().clone(), false)
                .with_metadata(schema.metadata().clone())
                .into()),
            other => Err(other.build_type_error("a type in DDL or an Arrow type")),
        }
    }

    pub(crate) fn into_schema(self) -> Result<SchemaRef, ArgumentError> {
        match self {
            Self::Schema(schema) => Ok(schema),
            other => Err(other.build_type_error("a schema")),
        }
    }

    pub(crate) fn into_function(self) -> Result<NameFn, ArgumentError> {
        match self {
            Self::Function(function) => Ok(function),
            other => Err(other.build_type_error("a function")),
        }
    }

    /// Converts the argument to the value of an option of the given `kind`.
    fn into_option_value(self, kind: OptionKind) -> Result<Value, ArgumentError> {
        let scalar_text = match &self {
            Self::Scalar(text) => text.to_lowercase(),
            _ => String::new(),
        };
        match kind {
            OptionKind::Switch => match scalar_text.parse::<bool>() {
                Ok(is_enabled) => Ok(is_enabled.into()),
                Err(_) => Err(self.build_type_error("a boolean")),
            },
            OptionKind::Integer => match scalar_text.parse::<usize>() {
                Ok(integer) => Ok(integer.into()),
                Err(_) => Err(self.build_type_error("a non-negative integer")),
            },
            OptionKind::Text | OptionKind::Choice { .. } => Ok(self.into_text()?.into()),
            OptionKind::Structured => Err(self.build_type_error("no value")),
        }
    }
}

/// The arguments of one call that the step has not consumed yet.
pub(crate) struct Arguments {
    positional: VecDeque<Argument>,
    keywords: Vec<(String, Argument)>,
}

impl Arguments {
    pub(crate) fn new(positional: Vec<Argument>, keywords: Vec<(String, Argument)>) -> Self {
        Self {
            positional: positional.into(),
            keywords,
        }
    }

    /// Removes and returns the next positional argument, or [`Argument::Null`] if none remains.
    pub(crate) fn take_next(&mut self) -> Argument {
        self.positional.pop_front().unwrap_or(Argument::Null)
    }

    /// Removes all remaining positional arguments, and converts each with `convert`.
    pub(crate) fn take_remaining<T>(
        &mut self,
        convert: impl Fn(Argument) -> Result<T, ArgumentError>,
    ) -> Result<Vec<T>, ArgumentError> {
        self.positional.drain(..).map(convert).collect()
    }

    /// Removes and returns the keyword argument `name`, or [`Argument::Null`] if it is absent.
    pub(crate) fn take_keyword(&mut self, name: &str) -> Argument {
        let Some(index) = self.keywords.iter().position(|(key, _)| key == name) else {
            return Argument::Null;
        };
        let (_, argument) = self.keywords.remove(index);
        argument
    }

    /// Removes and returns the keyword arguments that are options of the step with `syntax`.
    pub(crate) fn take_options(
        &mut self,
        syntax: &StepSyntax,
    ) -> Result<StepOptions, ArgumentError> {
        let mut options = StepOptions::new();
        for option in syntax.options {
            let argument = self.take_keyword(option.name);
            let convert = |argument: Argument| argument.into_option_value(option.kind);
            if let Some(value) = argument.into_optional(convert)? {
                options.set_value(option.name, value);
            }
        }
        Ok(options)
    }

    /// Returns an error if the step `step_name` left an argument unconsumed.
    pub(crate) fn check_consumed(&self, step_name: &str) -> Result<(), ArgumentError> {
        let message = if let Some((keyword, _)) = self.keywords.first() {
            format!("{step_name} has no keyword argument '{keyword}'")
        } else if !self.positional.is_empty() {
            let excess = format_count(self.positional.len(), "unexpected positional argument");
            format!("{step_name} received {excess}")
        } else {
            return Ok(());
        };
        Err(ArgumentError::Signature(message))
    }
}
