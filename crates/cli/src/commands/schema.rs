//! `nestwright schema`.

use std::io;

use arrow_schema::Schema;
use clap::builder::styling::Style;
use clap::{Args, ValueEnum};
use nestwright::{SchemaGroup, text};
use serde_json::{Value, json};

use crate::error::CliError;
use crate::help::HELP_TEMPLATE_WITH_PATHS;
use crate::input::InputArguments;
use crate::report::format_count;
use crate::steps::StepArgs;
use crate::terminal::{BOLD, CYAN, StandardOutput, print_message};

const EXAMPLES: &str = "\
Examples:
  nestwright schema events.parquet
  nestwright schema events/ --flatten --rename-all snake
  nestwright schema events.parquet --format ddl > events.ddl";

#[derive(Args)]
#[command(help_template = HELP_TEMPLATE_WITH_PATHS, after_help = EXAMPLES)]
#[command(override_usage = "nestwright schema INPUT [STEPS] [OPTIONS]")]
pub(crate) struct SchemaCommand {
    /// Print a tree like Spark's printSchema, Spark DDL or Spark JSON
    #[arg(long, value_enum, default_value_t = SchemaFormat::Tree)]
    format: SchemaFormat,
    /// Print each distinct schema of a dataset, with its file count and one file
    #[arg(long)]
    per_schema: bool,
    #[command(flatten)]
    input: InputArguments,
    #[command(flatten)]
    steps: StepArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum SchemaFormat {
    Tree,
    Ddl,
    Json,
}

impl SchemaCommand {
    pub(super) fn run(&self, stdout: &mut StandardOutput) -> Result<(), CliError> {
        let recipe = self.steps.build_recipe()?;
        let input = self.input.to_input()?;
        if self.per_schema {
            self.print_groups(stdout, &input.output_schemas(&recipe)?)?;
        } else {
            let dataset = input.dataset_schema(&recipe)?;
            self.print_schema(stdout, &dataset.schema)?;
            self.print_partition_keys(stdout, &dataset.partition_keys)?;
        }
        Ok(())
    }

    fn print_schema(&self, stdout: &mut StandardOutput, schema: &Schema) -> io::Result<()> {
        match self.format {
            SchemaFormat::Tree => stdout.write_lines(&text::to_tree(schema)),
            SchemaFormat::Ddl => stdout.write_line(Style::new(), &text::to_ddl(schema)),
            SchemaFormat::Json => stdout.write_lines(&text::to_json(schema)),
        }
    }

    /// Prints `keys` below a tree. With DDL or JSON they go to standard error, so that standard
    /// output remains a schema file.
    fn print_partition_keys(&self, stdout: &mut StandardOutput, keys: &[String]) -> io::Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let line = format!("partition keys: {}", keys.join(", "));
        if matches!(self.format, SchemaFormat::Tree) {
            return stdout.write_line(Style::new(), &line);
        }
        stdout.flush()?;
        print_message(CYAN, "note", line);
        Ok(())
    }

    /// Prints each of `groups` below a heading, or all of them as one JSON array.
    fn print_groups(&self, stdout: &mut StandardOutput, groups: &[SchemaGroup]) -> io::Result<()> {
        if matches!(self.format, SchemaFormat::Json) {
            let mut documents = Vec::new();
            for group in groups {
                let schema: Value = serde_json::from_str(&text::to_json(&group.schema))?;
                documents.push(
                    json!({"example": group.example, "files": group.file_count, "schema": schema}),
                );
            }
            return stdout.write_lines(&format!("{:#}", Value::Array(documents)));
        }
        for (index, group) in groups.iter().enumerate() {
            if index > 0 {
                stdout.write_line(Style::new(), "")?;
            }
            let file_count = format_count(group.file_count, "file");
            stdout.write_line(BOLD, &format!("{file_count}, such as {}", group.example))?;
            self.print_schema(stdout, &group.schema)?;
        }
        Ok(())
    }
}
