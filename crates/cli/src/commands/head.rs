//! `nestwright head`.

use arrow_array::{Array, RecordBatch};
use arrow_cast::display::FormatOptions;
use arrow_schema::{ArrowError, Field};
use clap::{Args, ValueEnum};
use nestwright::formats::create_field_formatter;

use crate::error::CliError;
use crate::help::HELP_TEMPLATE_WITH_PATHS;
use crate::input::InputArguments;
use crate::steps::StepArgs;
use crate::table::{TableColumn, print_table};
use crate::terminal::{CYAN, StandardOutput, print_message};

const EXAMPLES: &str = "\
Examples:
  nestwright head events.parquet --flatten
  nestwright head events/ -n 3 --select id,user.geo.city=city
  nestwright head events.parquet --explode order.items --format jsonl";

#[derive(Args)]
#[command(help_template = HELP_TEMPLATE_WITH_PATHS, after_help = EXAMPLES)]
#[command(override_usage = "nestwright head INPUT [STEPS] [OPTIONS]")]
pub(crate) struct HeadCommand {
    /// The number of rows to print
    #[arg(short = 'n', long, default_value_t = 10)]
    rows: usize,
    /// Print an aligned table or JSON Lines
    #[arg(long, value_enum, default_value_t = RowFormat::Table)]
    format: RowFormat,
    #[command(flatten)]
    input: InputArguments,
    #[command(flatten)]
    steps: StepArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum RowFormat {
    Table,
    Jsonl,
}

impl HeadCommand {
    pub(super) fn run(&self, stdout: &mut StandardOutput) -> Result<(), CliError> {
        let recipe = self.steps.build_recipe()?;
        let input = self.input.to_input()?;
        if self.format == RowFormat::Jsonl {
            return Ok(stdout.write_lines(&input.head_as_json_lines(&recipe, self.rows)?)?);
        }
        let (schema, batches) = input.head(&recipe, self.rows)?;
        if schema.fields().is_empty() {
            print_message(CYAN, "note", "the result has no columns");
            return Ok(());
        }
        let mut columns = Vec::new();
        for (column_index, field) in schema.fields().iter().enumerate() {
            columns.push(format_column(field, column_index, &batches)?);
        }
        Ok(print_table(stdout, &columns)?)
    }
}

/// Formats the values at `column_index` of all `batches` as one table column named after `field`.
fn format_column(
    field: &Field,
    column_index: usize,
    batches: &[RecordBatch],
) -> Result<TableColumn, ArrowError> {
    // A value that cannot be formatted, such as a time of day after 24:00:00, shows the error in
    // its cell.
    let options = FormatOptions::new()
        .with_null("null")
        .with_display_error(true);
    let mut cells = Vec::new();
    for batch in batches {
        let array = batch.column(column_index);
        let formatter = create_field_formatter(field, array, options.clone())?;
        let nulls = array.logical_nulls();
        for row_index in 0..array.len() {
            let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row_index));
            cells.push(is_valid.then(|| formatter.value(row_index).to_string()));
        }
    }
    Ok(TableColumn::new(field.name(), cells).with_right_alignment(field.data_type().is_numeric()))
}
