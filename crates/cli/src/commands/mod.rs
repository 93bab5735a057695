//! The command-line parser and the dispatch to each subcommand.

mod diff;
mod head;
mod relationalize;
mod rewrite;
mod schema;

use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::error::CliError;
use crate::help::HELP_TEMPLATE;
use crate::terminal::StandardOutput;

const EXIT_SUCCESS: u8 = 0;
const EXIT_FAILURE: u8 = 1;

const EXAMPLES: &str = "\
Examples:
  nestwright schema events.parquet
  nestwright head events.parquet --flatten
  nestwright rewrite events.parquet -o flat.parquet --flatten
  nestwright rewrite events/ --in-place --rename user.geo.city=town

For every step and option: nestwright rewrite --help";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  source <(nestwright completions bash)
  nestwright completions zsh > ~/.zfunc/_nestwright
  nestwright completions fish > ~/.config/fish/completions/nestwright.fish";

/// Flatten, rename, drop, nest and conform nested data, without decoding it
#[derive(Parser)]
#[command(
    name = "nestwright",
    bin_name = "nestwright",
    version,
    max_term_width = 120
)]
#[command(help_template = HELP_TEMPLATE, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print the schema after the steps
    Schema(schema::SchemaCommand),
    /// Print the first rows after the steps
    Head(head::HeadCommand),
    /// Apply the steps to a file or a dataset, and write the result
    Rewrite(rewrite::RewriteCommand),
    /// Apply the steps, and write one flat table for the root and one for each list or map
    Relationalize(relationalize::RelationalizeCommand),
    /// Print the differences between two schemas
    Diff(diff::DiffCommand),
    /// Print a shell completion script
    #[command(help_template = HELP_TEMPLATE, after_help = COMPLETIONS_EXAMPLES)]
    Completions { shell: Shell },
}

impl Command {
    /// Runs the command, writes its results to `stdout`, and returns its exit status.
    pub(crate) fn run(&self, stdout: &mut StandardOutput) -> Result<u8, CliError> {
        match self {
            Self::Schema(command) => command.run(stdout)?,
            Self::Head(command) => command.run(stdout)?,
            Self::Rewrite(command) => command.run(stdout)?,
            Self::Relationalize(command) => command.run(stdout)?,
            Self::Diff(command) => return command.run(stdout),
            Self::Completions { shell } => {
                // The generator panics if a write fails, so it writes to memory first.
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut Cli::command(), "nestwright", &mut script);
                stdout.raw_stream().write_all(&script)?;
            }
        }
        stdout.flush()?;
        Ok(EXIT_SUCCESS)
    }

    /// Returns the exit status of this command for an error that is not a usage error.
    pub(crate) fn error_exit_status(&self) -> u8 {
        match self {
            Self::Diff(_) => diff::EXIT_ERROR,
            _ => EXIT_FAILURE,
        }
    }
}
