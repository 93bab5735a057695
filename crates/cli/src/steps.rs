//! Builds a recipe from the step flags of a command line, in their order.
//!
//! The flags, their options and their help come from the library's table of steps.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueHint, value_parser};
use nestwright::{Recipe, Step, load_recipe, load_schema};
use nestwright_schema_ops::{
    OptionDefinition, OptionKind, OptionScope, StepOptions, StepSyntax, ValueKind,
    list_step_options, list_steps,
};
use serde_json::Value;

use crate::error::CliError;

const STEPS_HEADING: &str = "Steps, which run in the order given";
const OPTIONS_HEADING: &str =
    "Options of steps; (*) applies to the preceding step, or to all if it comes first";

const RECIPE_FLAG: &str = "recipe";
const RECIPE_VALUE_NAMES: &[&str] = &["FILE"];
const IGNORE_CASE_FLAG: &str = "ignore-case";

/// The value of a flag that was given without one, because clap records only the indices of values.
/// No real argument can contain a NUL character.
const NO_VALUE: &str = "\0";

/// The step flags and step options of one command line.
pub(crate) struct StepArgs {
    /// In command-line order.
    flags: Vec<StepFlag>,
    /// The options that occur on the command line.
    given_options: Vec<&'static OptionDefinition>,
    ignore_case: bool,
}

/// One occurrence of a step's flag or of `--recipe`.
struct StepFlag {
    argument_index: usize,
    /// `None` for `--recipe`.
    syntax: Option<&'static StepSyntax>,
    values: Vec<String>,
    options: StepOptions,
}

impl StepArgs {
    /// Parses the steps, and reads the recipe and schema files that they refer to.
    pub(crate) fn build_recipe(&self) -> Result<Recipe, CliError> {
        self.check_options_are_used()?;
        let mut recipe = Recipe::new();
        for flag in &self.flags {
            recipe = match flag.syntax {
                Some(syntax) => recipe.with_step(flag.parse_step(syntax.name)?),
                None => recipe.then(load_recipe(&flag.values[0])?),
            };
        }
        Ok(recipe.ignore_case(self.ignore_case))
    }

    /// Returns a usage error for an option that no given step has, because it would have no effect.
    fn check_options_are_used(&self) -> Result<(), CliError> {
        for option in &self.given_options {
            if self.flags.iter().any(|flag| flag.has_option(option)) {
                continue;
            }
            let step_flags = list_step_names(option).join(" or --");
            let has_recipe_file = self.flags.iter().any(|flag| flag.syntax.is_none());
            return Err(CliError::Usage {
                message: format!("--{} does nothing without --{step_flags}", option.name),
                hint: has_recipe_file
                    .then(|| "the steps of a recipe file take their options from that file".into()),
            });
        }
        Ok(())
    }
}

impl StepFlag {
    fn has_option(&self, option: &OptionDefinition) -> bool {
        self.syntax
            .is_some_and(|syntax| syntax.has_option(option.name))
    }

    /// Parses the values of the step `name`. Malformed text is a usage error, whereas an unreadable
    /// schema file is reported like any other file error.
    fn parse_step(&self, name: &str) -> Result<Step, CliError> {
        let values: Vec<_> = self.values.iter().map(String::as_str).collect();
        let mut load_error = None;
        let result = Step::parse_flag(name, &values, &self.options, |file_name| {
            load_schema(file_name).map_err(|error| load_error.insert(error).to_string())
        });
        result.map_err(|error| match load_error {
            Some(load_error) => load_error.into(),
            None => CliError::Flag(error.with_message_prefix(&format!("--{name}: "))),
        })
    }
}

impl Args for StepArgs {
    fn augment_args(command: Command) -> Command {
        let recipe_arg = build_flag_arg(RECIPE_FLAG, RECIPE_VALUE_NAMES)
            .help("Run the steps of a TOML file")
            .value_hint(ValueHint::FilePath);
        let ignore_case_arg = Arg::new(IGNORE_CASE_FLAG)
            .long(IGNORE_CASE_FLAG)
            .help("Let a name match the one field that differs from it only in letter case")
            .help_heading(OPTIONS_HEADING)
            .action(ArgAction::SetTrue);
        command
            .args(list_step_flags().map(build_step_arg))
            .args([recipe_arg, ignore_case_arg])
            .args(list_option_flags().map(build_option_arg))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for StepArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = collect_flags(matches, None);
        for syntax in list_step_flags() {
            flags.extend(collect_flags(matches, Some(syntax)));
        }
        flags.sort_by_key(|flag| flag.argument_index);

        let mut given_options = Vec::new();
        for option in list_option_flags() {
            let Some(indices) = matches.indices_of(option.name) else {
                continue;
            };
            given_options.push(option);
            let values = matches.get_many::<Value>(option.name).into_iter().flatten();
            for (argument_index, value) in indices.zip(values) {
                assign_option(&mut flags, option, argument_index, value);
            }
        }
        Ok(Self {
            flags,
            given_options,
            ignore_case: matches.get_flag(IGNORE_CASE_FLAG),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// Returns the placeholders for the values of the flag `name`, if that is a step or `recipe`.
pub(crate) fn find_value_names(name: &str) -> Option<&'static [&'static str]> {
    if name == RECIPE_FLAG {
        return Some(RECIPE_VALUE_NAMES);
    }
    let syntax = list_step_flags().find(|syntax| syntax.name == name)?;
    Some(syntax.value_names)
}

/// Returns the steps that have a flag.
fn list_step_flags() -> impl Iterator<Item = &'static StepSyntax> {
    list_steps().filter(|syntax| syntax.has_text_form())
}

/// Returns the step options that have a flag.
fn list_option_flags() -> impl Iterator<Item = &'static OptionDefinition> {
    let options = list_step_options().into_iter();
    options.filter(|option| option.kind != OptionKind::Structured)
}

/// Returns the names of the steps that have `option`.
fn list_step_names(option: &OptionDefinition) -> Vec<&'static str> {
    list_step_flags()
        .filter(|syntax| syntax.has_option(option.name))
        .map(|syntax| syntax.name)
        .collect()
}

/// Returns the repeatable flag `name`, which takes one value for each of `value_names`.
fn build_flag_arg(name: &'static str, value_names: &'static [&'static str]) -> Arg {
    Arg::new(name)
        .long(name)
        .help_heading(STEPS_HEADING)
        .action(ArgAction::Append)
        .value_names(value_names)
        .num_args(value_names.len())
}

fn build_step_arg(syntax: &StepSyntax) -> Arg {
    let arg = build_flag_arg(syntax.name, syntax.value_names).help(syntax.help);
    if syntax.value_names.is_empty() {
        return arg.default_missing_value(NO_VALUE);
    }
    match syntax.value_kind {
        // Without `=`, the next argument would be ambiguous: it may be the input file.
        ValueKind::OptionalText => arg
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value(NO_VALUE),
        ValueKind::Choice(choices) => arg.value_parser(PossibleValuesParser::new(choices)),
        ValueKind::SchemaFile => arg.value_hint(ValueHint::FilePath),
        ValueKind::Text | ValueKind::Function => arg.value_hint(ValueHint::Other),
    }
}

/// Returns the flag of `option`. Its values are parsed to [`Value`]s.
fn build_option_arg(option: &OptionDefinition) -> Arg {
    let help = format!("{}: {}", list_step_names(option).join(", "), option.help);
    let arg = Arg::new(option.name)
        .long(option.name)
        .help_heading(OPTIONS_HEADING);
    let arg = match option.scope {
        OptionScope::PrecedingStep => arg.help(help + " (*)").action(ArgAction::Append),
        OptionScope::AllSteps => arg.help(help).action(ArgAction::Set),
    };
    let string_parser = clap::builder::StringValueParser::new();
    match option.kind {
        OptionKind::Switch => arg
            .num_args(0)
            .default_missing_value(NO_VALUE)
            .value_parser(string_parser.map(|_| Value::Bool(true))),
        OptionKind::Text | OptionKind::Structured => arg
            .value_name("TEXT")
            .value_parser(string_parser.map(Value::from)),
        OptionKind::Integer => arg
            .value_name("N")
            .value_parser(value_parser!(u64).map(Value::from)),
        OptionKind::Choice {
            value_name,
            choices,
        } => arg
            .value_name(value_name)
            .value_parser(PossibleValuesParser::new(choices).map(Value::from)),
    }
}

/// Returns each occurrence in `matches` of the step with `syntax`, or of `--recipe` for `None`.
fn collect_flags(matches: &ArgMatches, syntax: Option<&'static StepSyntax>) -> Vec<StepFlag> {
    let name = syntax.map_or(RECIPE_FLAG, |syntax| syntax.name);
    let value_count = syntax.map_or(1, |syntax| syntax.value_names.len().max(1));
    let value_indices = matches.indices_of(name).into_iter().flatten();
    let occurrences = matches
        .get_occurrences::<String>(name)
        .into_iter()
        .flatten();
    value_indices
        .step_by(value_count)
        .zip(occurrences)
        .map(|(argument_index, values)| StepFlag {
            argument_index,
            syntax,
            values: values.filter(|value| *value != NO_VALUE).cloned().collect(),
            options: StepOptions::new(),
        })
        .collect()
}

/// Sets `option`, which is at `argument_index`, to `value` in the `flags` that its scope includes.
fn assign_option(
    flags: &mut [StepFlag],
    option: &OptionDefinition,
    argument_index: usize,
    value: &Value,
) {
    let preceding_index = match option.scope {
        OptionScope::PrecedingStep => flags
            .iter()
            .rposition(|flag| flag.has_option(option) && flag.argument_index < argument_index),
        OptionScope::AllSteps => None,
    };
    let range = preceding_index.map_or(0..flags.len(), |index| index..index + 1);
    // A step ignores the options that it does not have.
    for flag in &mut flags[range] {
        flag.options.set_value(option.name, value.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the serde form of the steps in the space-separated `arguments`.
    fn parse_to_json(arguments: &str) -> Result<String, clap::Error> {
        let command = StepArgs::augment_args(Command::new("test").no_binary_name(true));
        let matches = command.try_get_matches_from(arguments.split(' '))?;
        let recipe = StepArgs::from_arg_matches(&matches)?
            .build_recipe()
            .unwrap();
        Ok(recipe.to_json_with_placeholders()["steps"].to_string())
    }

    #[test]
    fn option_applies_to_preceding_step_or_to_all_if_first() {
        assert_eq!(
            parse_to_json("--explode a --explode b --drop c --drop-empty --explode d").unwrap(),
            r#"[{"explode":"a"},{"explode":"b","drop-empty":true},{"drop":["c"]},{"explode":"d"}]"#
        );
        assert_eq!(
            parse_to_json("--drop-empty --explode a --explode b").unwrap(),
            r#"[{"explode":"a","drop-empty":true},{"explode":"b","drop-empty":true}]"#
        );
    }

    #[test]
    fn global_option_applies_to_all_steps_and_cannot_be_repeated() {
        assert_eq!(
            parse_to_json("--flatten --separator + --unflatten --max-depth 2").unwrap(),
            r#"[{"flatten":true,"separator":"+","max-depth":2},{"unflatten":true,"separator":"+"}]"#
        );
        let error = parse_to_json("--flatten --separator + --separator _").unwrap_err();
        assert_eq!(error.kind(), clap::error::ErrorKind::ArgumentConflict);
    }
}
