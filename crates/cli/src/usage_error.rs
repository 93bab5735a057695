//! Prints help, and errors for command lines that do not parse.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::steps;
use crate::terminal::escape_control_characters;

/// The exit status for an invalid command line.
pub(crate) const EXIT_USAGE: u8 = 2;

/// Prints clap's `error`, which may be help or version text, and returns the exit status. Common
/// errors in `arguments` get a suggestion.
pub(crate) fn print_parse_error(mut error: clap::Error, arguments: &[OsString]) -> u8 {
    let get_context = |kind| {
        error
            .get(kind)
            .map(ContextValue::to_string)
            .unwrap_or_default()
    };
    let suggestion = match error.kind() {
        ErrorKind::UnknownArgument => {
            suggest_for_argument(&get_context(ContextKind::InvalidArg), arguments)
        }
        ErrorKind::InvalidSubcommand => {
            suggest_for_subcommand(&get_context(ContextKind::InvalidSubcommand))
        }
        _ => None,
    };
    if matches!(
        error.kind(),
        ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand
    ) {
        // This also removes clap's suggestion to insert `--`, which helps only with an input whose
        // name starts with a dash.
        let suggestions = suggestion
            .iter()
            .map(|text| escape_control_characters(text).into_owned().into());
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(suggestions.collect()),
        );
    }
    for kind in [
        ContextKind::InvalidArg,
        ContextKind::InvalidValue,
        ContextKind::InvalidSubcommand,
    ] {
        if let Some(ContextValue::String(text)) = error.get(kind) {
            let escaped = escape_control_characters(text).into_owned();
            error.insert(kind, ContextValue::String(escaped));
        }
    }
    // The reader of the help text may close the pipe early, which is not an error.
    let _ = error.print();
    if error.use_stderr() { EXIT_USAGE } else { 0 }
}

/// Returns a suggestion if the unknown subcommand `name` is a step or looks like a path.
fn suggest_for_subcommand(name: &str) -> Option<String> {
    if steps::find_value_names(name).is_some() {
        Some(format!(
            "{name} is a step: nestwright rewrite INPUT -o OUTPUT --{name}"
        ))
    } else if name.contains(['.', '/']) {
        Some(format!("a command must come first: nestwright head {name}"))
    } else {
        None
    }
}

/// Returns a suggestion for the `unexpected` item of `arguments`, based on the two that precede it.
fn suggest_for_argument(unexpected: &str, arguments: &[OsString]) -> Option<String> {
    let arguments: Vec<_> = arguments
        .iter()
        .map(|argument| argument.to_string_lossy())
        .collect();
    let has_argument = |expected: &str| arguments.iter().any(|argument| argument == expected);
    let starts_with_dash = unexpected.starts_with('-');
    // For an unknown short flag, clap reports only the first letter of the argument.
    let index = arguments.iter().rposition(|argument| {
        argument == unexpected || starts_with_dash && argument.starts_with(unexpected)
    })?;
    let argument = &arguments[index];
    let previous_argument = &arguments[index.checked_sub(1)?];
    let flag = &arguments[index.saturating_sub(2)];
    let value_names = flag
        .strip_prefix("--")
        .and_then(steps::find_value_names)
        .unwrap_or_default();
    let takes_list = value_names.iter().any(|name| name.ends_with(",..."));
    let takes_assignment = matches!(
        flag.as_ref(),
        "--rename" | "--rename-if-exists" | "--copy" | "--cast"
    );
    let has_output = ["-o", "--output", "--in-place"]
        .into_iter()
        .any(has_argument);
    Some(match previous_argument.as_ref() {
        "--rename-regex" if starts_with_dash => {
            "write a dash at the start of a pattern as [-]".into()
        }
        "--separator" if starts_with_dash => format!("use --separator={argument}"),
        _ if matches!(unexpected, "-o" | "--output" | "--in-place") => {
            "only nestwright rewrite writes files".into()
        }
        _ if unexpected == "--json" && has_argument("schema") => "use --format json".into(),
        _ if unexpected == "--json" && has_argument("head") => "use --format jsonl".into(),
        _ if has_argument("head") && argument.parse::<isize>().is_ok() => {
            format!("use -n {}", argument.trim_matches('-'))
        }
        _ if starts_with_dash => return None,
        "--flatten" => format!("to flatten one struct, use --flatten={unexpected}"),
        _ if takes_assignment && !previous_argument.contains('=') => {
            format!("use {flag} {previous_argument}={unexpected}")
        }
        _ if matches!(flag.as_ref(), "--add" | "--cast") => {
            format!("put the whole value of {flag} in quotes")
        }
        _ if takes_list => format!("separate the items of {flag} with commas and no spaces"),
        _ if has_argument("rewrite") && !has_output => "specify the output with -o".into(),
        _ => "to read several files, specify their directory or a quoted glob".into(),
    })
}
