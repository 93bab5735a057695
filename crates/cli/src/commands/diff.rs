//! `nestwright diff`.

use std::io;
use std::path::PathBuf;

use clap::{Args, ValueHint};
use nestwright::diff::{ChangeKind, Diff};
use nestwright::{Format, Input};
use serde_json::json;

use crate::error::CliError;
use crate::help::HELP_TEMPLATE;
use crate::input::create_format_parser;
use crate::terminal::{GREEN, RED, StandardOutput, YELLOW};

const EXIT_EQUAL: u8 = 0;
const EXIT_DIFFERENT: u8 = 1;
pub(super) const EXIT_ERROR: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  nestwright diff old.parquet new.parquet
  nestwright diff events/ expected.ddl --json

The exit status is 0 if the schemas are equal, 1 if they differ and 2 on an error.";

#[derive(Args)]
#[command(help_template = HELP_TEMPLATE, after_help = EXAMPLES)]
#[command(override_usage = "nestwright diff OLD NEW [OPTIONS]")]
pub(crate) struct DiffCommand {
    /// The old schema: a data file, a directory, a quoted glob, a URL, or a Spark JSON or DDL file
    #[arg(value_hint = ValueHint::AnyPath)]
    old: PathBuf,
    /// The new schema, in any of the same forms
    #[arg(value_hint = ValueHint::AnyPath)]
    new: PathBuf,
    /// The format of both inputs (default: from the extensions)
    #[arg(long, value_name = "FORMAT", value_parser = create_format_parser(&Format::READABLE))]
    from: Option<Format>,
    /// Print the differences as JSON
    #[arg(long)]
    json: bool,
}

impl DiffCommand {
    /// Prints the differences and returns the exit status.
    pub(super) fn run(&self, stdout: &mut StandardOutput) -> Result<u8, CliError> {
        let old_input = Input::new(&self.old).from(self.from);
        let new_input = Input::new(&self.new).from(self.from);
        let diff = old_input.diff(&new_input)?;
        // Scripts test the exit status, so a reader that closes the pipe early must not change it.
        match self.print_diff(stdout, &diff) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ if diff.is_empty() => Ok(EXIT_EQUAL),
            _ => Ok(EXIT_DIFFERENT),
        }
    }

    fn print_diff(&self, stdout: &mut StandardOutput, diff: &Diff) -> io::Result<()> {
        if self.json {
            stdout.write_lines(&format!("{:#}", json!(diff)))?;
        } else {
            for change in &diff.changes {
                let style = match change.kind {
                    ChangeKind::Added { .. } => GREEN,
                    ChangeKind::Removed { .. } => RED,
                    _ => YELLOW,
                };
                stdout.write_line(style, &change.to_string())?;
            }
        }
        stdout.flush()
    }
}
