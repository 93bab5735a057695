//! The `nestwright` command: argument parsing and terminal output for the `nestwright` library.

#![deny(unsafe_code)]

mod commands;
mod error;
mod help;
mod input;
mod progress;
mod report;
mod run;
mod signals;
mod steps;
mod table;
mod terminal;
mod usage_error;

use std::ffi::OsString;

use clap::Parser;

use crate::commands::Cli;
pub use crate::run::parse_byte_count;
use crate::terminal::StandardOutput;
use crate::usage_error::{EXIT_USAGE, print_parse_error};

/// Runs the command line `arguments`, whose first item is the program name, and returns the exit
/// status.
///
/// Call it only from a `main` function: `rewrite` installs handlers for SIGINT, SIGTERM and SIGHUP,
/// and after cleaning up it terminates the process with the signal that it received.
///
/// ```
/// let input = "../../testdata/spark_people.parquet";
/// assert_eq!(nestwright_cli::run(["nestwright", "schema", input]), 0);
/// assert_eq!(nestwright_cli::run(["nestwright", "schema"]), 2);
/// ```
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let command = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli.command,
        Err(error) => return print_parse_error(error, &arguments),
    };
    let exit_status = match command.run(&mut StandardOutput::new()) {
        Ok(exit_status) => exit_status,
        Err(error) if error.is_broken_pipe() => 0,
        Err(error) => {
            error.print_to_stderr();
            if error.is_usage_error() {
                EXIT_USAGE
            } else {
                command.error_exit_status()
            }
        }
    };
    signals::reraise_received_signal();
    exit_status
}
