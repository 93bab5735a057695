//! `nestwright relationalize`.

use std::io;
use std::path::PathBuf;

use clap::builder::styling::Style;
use clap::{Args, ValueHint};
use nestwright::{Relationalize, Report, split_paths};

use crate::error::CliError;
use crate::help::HELP_TEMPLATE_WITH_PATHS;
use crate::input::InputArguments;
use crate::run::RunArguments;
use crate::steps::StepArgs;
use crate::terminal::StandardOutput;

const EXAMPLES: &str = "\
Examples:
  nestwright relationalize orders.parquet -o shop
  nestwright relationalize orders/ -o shop --key id --drop customer.email
  nestwright relationalize orders.jsonl -o shop --to csv --rename-all sql --ddl > shop.sql";

#[derive(Args)]
#[command(help_template = HELP_TEMPLATE_WITH_PATHS, after_help = EXAMPLES)]
#[command(override_usage = "nestwright relationalize INPUT -o DIRECTORY [STEPS] [OPTIONS]")]
pub(crate) struct RelationalizeCommand {
    /// The directory or URL for the tables
    #[arg(short, long, value_name = "DIRECTORY", value_hint = ValueHint::DirPath)]
    output: PathBuf,
    /// The name of the root table, and the prefix of the others (default: the input's stem)
    #[arg(long, value_name = "NAME")]
    root_name: Option<String>,
    /// Repeat these root columns, named as after the steps, in every child table
    #[arg(long, value_name = "PATH,...")]
    key: Vec<String>,
    /// Print CREATE TABLE statements for PostgreSQL and DuckDB; implies --csv-raw
    #[arg(long)]
    ddl: bool,
    #[command(flatten)]
    run: RunArguments,
    #[command(flatten)]
    input: InputArguments,
    #[command(flatten)]
    steps: StepArgs,
}

impl RelationalizeCommand {
    pub(super) fn run(&self, stdout: &mut StandardOutput) -> Result<(), CliError> {
        let result = self.write_tables();
        match &result {
            Ok(report) if self.ddl && !self.run.json => {
                print_ddl(stdout, report)?;
                self.run.print_messages(report);
                Ok(())
            }
            _ => self.run.print_result(stdout, result),
        }
    }

    fn write_tables(&self) -> Result<Report, CliError> {
        let recipe = self.steps.build_recipe()?;
        let keys = self.key.iter().flat_map(|paths| split_paths(paths));
        let mut tables = Relationalize::new().keys(keys);
        if let Some(root_name) = &self.root_name {
            tables = tables.root_name(root_name);
        }
        self.run.execute_rewrite(&recipe, &self.input, |rewrite| {
            let rewrite = rewrite.relationalize(tables).ddl(self.ddl);
            rewrite.run(&self.input.input, &self.output)
        })
    }
}

/// Prints the statement of each table of `report`, and flushes `stdout`.
fn print_ddl(stdout: &mut StandardOutput, report: &Report) -> io::Result<()> {
    let statements = report.tables.iter().filter_map(|table| table.ddl.as_ref());
    for (index, statement) in statements.enumerate() {
        if index > 0 {
            stdout.write_line(Style::new(), "")?;
        }
        stdout.write_lines(statement)?;
    }
    stdout.flush()
}
