//! The steps, and the table that registers them.
//!
//! Each file in this directory implements [`StepDefinition`] for one step, or for two that differ
//! in one respect, and adds their builder methods to [`Recipe`](crate::Recipe). The table drives the command-line flags and help,
//! recipe files, serde and the language bindings.

use std::fmt::Display;

use arrow_schema::SchemaRef;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use strum::IntoEnumIterator;

pub use conform::{Conform, MatchBy};
pub use explode::ExplodeOptions;
pub use flatten::Flatten;
pub use parse::{OnInvalid, Parse};
pub use pivot::Pivot;
pub use rename_all::Style;

use crate::definition::{
    Argument, ArgumentError, Arguments, OptionDefinition, ParseContext, Step, StepDefinition,
    StepOptions, StepSyntax, adapt_schema_loader,
};
pub use crate::edit::collision::OnCollision;
use crate::error::{Diagnostic, Error, format_count};
use crate::hint::Setting;

/// Declares the module of each `module::Type` or `module::Type + Type`, and lists the types in
/// `REGISTERED_STEPS`.
///
/// `cargo fmt` does not follow modules that a macro declares: run `rustfmt` on these files.
macro_rules! register_steps {
    ($($module:ident::$definition:ident $(+ $other:ident)?,)+) => {
        $(mod $module;)+

        static REGISTERED_STEPS: &[RegisteredStep] =
            &[$(
            RegisteredStep::new::<$module::$definition>(),
            $(RegisteredStep::new::<$module::$other>(),)?
        )+];
    };
}

// The command-line help lists the steps in this order.
register_steps! {
    flatten::Flatten,
    rename::Rename + RenameIfExists,
    rename_all::RenameAll,
    rename_regex::RenameRegex,
    rename_with::RenameWith,
    names::Names,
    select::Select,
    keep::Keep,
    drop::DropFields,
    drop_if_exists::DropIfExists,
    copy::CopyFields,
    add::AddFields,
    cast::Cast,
    nullify::Nullify,
    hash::HashFields,
    nest::Nest,
    unflatten::Unflatten,
    explode::ExplodeOptions,
    pivot::Pivot,
    parse::ParseJson + ParseVariant,
    to_json::ToJson,
    conform::Conform,
    field_ids::FieldIds,
}

/// The syntax and the type-erased constructors of one [`StepDefinition`].
pub(crate) struct RegisteredStep {
    pub(crate) syntax: &'static StepSyntax,
    parse_flag: fn(&[&str], &mut ParseContext<'_>) -> Result<Step, Error>,
    deserialize_value: fn(&Value, &StepOptions) -> Result<Step, Error>,
    from_arguments: fn(&mut Arguments, &StepOptions) -> Result<Step, ArgumentError>,
}

impl RegisteredStep {
    const fn new<S: StepDefinition>() -> Self {
        Self {
            syntax: &S::SYNTAX,
            parse_flag: |values, context| S::parse_flag(values, context).map(Step::new),
            deserialize_value: |value, options| S::deserialize_value(value, options).map(Step::new),
            from_arguments: |arguments, options| {
                S::from_arguments(arguments, options).map(Step::new)
            },
        }
    }

    /// Parses and validates the `value` of this step's key in a recipe document.
    pub(crate) fn parse_document_value(
        &self,
        value: &Value,
        context: &mut ParseContext<'_>,
    ) -> Result<Step, Error> {
        let step = match value {
            Value::Bool(true) if self.syntax.accepts_value_count(0) => {
                (self.parse_flag)(&[], context)
            }
            Value::String(text) if self.syntax.accepts_value_count(1) => {
                (self.parse_flag)(&[text], context)
            }
            _ => (self.deserialize_value)(value, context.options),
        }?;
        Error::check_empty(step.validate_step())?;
        Ok(step)
    }
}

/// Returns the syntax of every step, in the order of the command-line help.
pub fn list_steps() -> impl Iterator<Item = &'static StepSyntax> {
    REGISTERED_STEPS.iter().map(|step| step.syntax)
}

/// Returns the options of all steps. An option that several steps share is listed once.
pub fn list_step_options() -> Vec<&'static OptionDefinition> {
    let mut options = Vec::<&OptionDefinition>::new();
    for option in list_steps().flat_map(|syntax| syntax.options) {
        if !options.iter().any(|other| other.name == option.name) {
            options.push(option);
        }
    }
    options
}

fn find_step(name: &str) -> Option<&'static RegisteredStep> {
    REGISTERED_STEPS
        .iter()
        .find(|step| step.syntax.name == name)
}

/// Returns the step called `name`, if it has a flag and a key in recipe files.
pub(crate) fn find_text_step(name: &str) -> Option<&'static RegisteredStep> {
    find_step(name).filter(|step| step.syntax.has_text_form())
}

impl Step {
    /// Parses and validates the step `name` from the `values` of its flag.
    ///
    /// `load_schema` is called with the name of each schema file that the step refers to.
    ///
    /// ```
    /// use nestwright_schema_ops::{Step, StepOptions};
    ///
    /// let mut options = StepOptions::new();
    /// options.set_value("lossy", true);
    /// let step = Step::parse_flag("cast", &["a=int, `b,c`=date"], &options, |_| Err("no files"))?;
    /// assert!(step.specifies_types());
    /// # Ok::<(), nestwright_schema_ops::Error>(())
    /// ```
    pub fn parse_flag<E: Display>(
        name: &str,
        values: &[&str],
        options: &StepOptions,
        load_schema: impl FnMut(&str) -> Result<SchemaRef, E>,
    ) -> Result<Self, Error> {
        let Some(registered) = find_text_step(name) else {
            return Err(Diagnostic::syntax_error(format!("unknown step '{name}'")).into());
        };
        if !registered.syntax.accepts_value_count(values.len()) {
            let expected = format_count(registered.syntax.value_names.len(), "value");
            let message = format!("expected {expected}, found {}", values.len());
            return Err(Diagnostic::syntax_error(message).into());
        }
        let mut context = ParseContext {
            options,
            load_schema: &mut adapt_schema_loader(load_schema),
        };
        let step = (registered.parse_flag)(values, &mut context)?;
        Error::check_empty(step.validate_step())?;
        Ok(step)
    }

    /// Creates the step `name` from the arguments of its method in a language binding.
    ///
    /// `name` and the names of `keywords` are spelled with dashes, as in `max-depth`. As with the
    /// builder methods of `Recipe`, paths and types are validated only during planning.
    pub fn from_arguments(
        name: &str,
        positional: Vec<Argument>,
        keywords: Vec<(String, Argument)>,
    ) -> Result<Self, ArgumentError> {
        let Some(registered) = find_step(name) else {
            return Err(ArgumentError::Signature(format!("unknown step '{name}'")));
        };
        let mut arguments = Arguments::new(positional, keywords);
        let options = arguments.take_options(registered.syntax)?;
        let step = (registered.from_arguments)(&mut arguments, &options)?;
        arguments.check_consumed(name)?;
        Ok(step)
    }
}

// This implementation is here because `Setting::Step` needs a `'static` name from the table.
impl<'de> Deserialize<'de> for Setting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let flag = String::deserialize(deserializer)?;
        Self::iter()
            .chain(list_steps().map(|syntax| Self::Step(syntax.name)))
            .find(|setting| setting.to_string() == flag)
            .ok_or_else(|| D::Error::custom(format!("unknown setting '{flag}'")))
    }
}
