//! The options of the commands that write files, and the progress and report of their runs.

use std::io::{self, IsTerminal};
use std::num::{NonZeroU64, NonZeroUsize};

use bytesize::ByteSize;
use clap::Args;
use clap::builder::PossibleValuesParser;
use nestwright::{Codec, Format, Recipe, Report, Rewrite};
use serde_json::json;

use crate::error::CliError;
use crate::input::InputArguments;
use crate::progress::ProgressDisplay;
use crate::report::{print_column_routes, print_summary, print_warnings};
use crate::signals;
use crate::terminal::StandardOutput;

/// The value of `--to` that selects a Delta table, which is not a file format.
const DELTA_FORMAT_NAME: &str = "delta";

// A doc comment here would become the help text of each command that writes files.
#[derive(Args)]
pub(crate) struct RunArguments {
    /// Write nothing; print the source, route and size of each output column, and the removed leaves
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Replace existing output files
    #[arg(long)]
    overwrite: bool,
    /// Decode the input and the output, and compare them before committing the output
    #[arg(long)]
    verify: bool,
    /// Continue a run that was interrupted or had failed files
    #[arg(long)]
    resume: bool,
    /// Write all inputs to one file, in path order, with the partition keys as columns
    #[arg(long, conflicts_with = "target_file_size")]
    single_file: bool,
    /// Within each partition, merge and split the inputs into files of about SIZE, such as 128MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_byte_count)]
    target_file_size: Option<NonZeroU64>,
    /// Join and split Parquet row groups to about ROWS rows each
    #[arg(long, value_name = "ROWS")]
    row_group_size: Option<NonZeroU64>,
    /// none, snappy, lz4, zstd, gzip or brotli, with an optional level as in zstd:3 (default: each
    /// column keeps its codec)
    #[arg(long, value_name = "CODEC")]
    compression: Option<Codec>,
    /// In CSV and TSV output, do not put an apostrophe before text that a spreadsheet would
    /// evaluate as a formula
    #[arg(long)]
    pub(crate) csv_raw: bool,
    /// The maximum number of busy threads (default: the number of cores)
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print the report as JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Print no progress bar and no summary
    #[arg(short, long)]
    quiet: bool,
    /// The output format (default: from the extension)
    #[arg(long, value_name = "FORMAT", value_parser = PossibleValuesParser::new(list_output_formats()))]
    to: Option<String>,
}

fn list_output_formats() -> impl Iterator<Item = &'static str> {
    Format::ALL
        .into_iter()
        .map(Format::name)
        .chain([DELTA_FORMAT_NAME])
}

/// Parses a positive size such as `128MiB`, `1.5GB` or `4096`, and returns it in bytes.
pub fn parse_byte_count(text: &str) -> Result<NonZeroU64, String> {
    let size = text.parse::<ByteSize>().ok();
    size.and_then(|size| NonZeroU64::new(size.as_u64()))
        .ok_or_else(|| format!("expected a positive size such as 128MiB or 1GB, found {text:?}"))
}

impl RunArguments {
    /// Calls `operation` with the [`Rewrite`] for `recipe`, `input` and these options. It has a
    /// progress bar if standard error is a terminal, and a signal cancels it.
    pub(crate) fn execute_rewrite<T>(
        &self,
        recipe: &Recipe,
        input: &InputArguments,
        operation: impl FnOnce(Rewrite) -> Result<T, nestwright::Error>,
    ) -> Result<T, CliError> {
        let mut rewrite = input
            .to_rewrite(recipe)?
            .dry_run(self.dry_run)
            .overwrite(self.overwrite)
            .verify(self.verify)
            .resume(self.resume)
            .single_file(self.single_file)
            .target_file_size(self.target_file_size)
            .row_group_size(self.row_group_size)
            .csv_raw(self.csv_raw)
            .compression(self.compression)
            .jobs(self.jobs.map_or(0, usize::from))
            .to(self
                .to
                .as_ref()
                .and_then(|name| name.parse::<Format>().ok()))
            .to_delta(self.to.as_deref() == Some(DELTA_FORMAT_NAME))
            .cancel(signals::install_cancel_handlers().map_err(CliError::Signals)?);
        let shows_progress = !self.quiet && io::stderr().is_terminal();
        let display = shows_progress.then(ProgressDisplay::new);
        if let Some(display) = display.clone() {
            rewrite = rewrite.progress(move |progress| display.set_progress(progress));
        }
        let result = operation(rewrite);
        if let Some(display) = display {
            display.clear();
        }
        Ok(result?)
    }

    /// Prints the report in `result`, which a failed run may also have, and returns its error.
    pub(crate) fn print_result(
        &self,
        stdout: &mut StandardOutput,
        result: Result<Report, CliError>,
    ) -> Result<(), CliError> {
        let report = match &result {
            Ok(report) => Some(report),
            Err(CliError::Library(error)) => error.report(),
            Err(_) => None,
        };
        let print_result = self.print_report(stdout, report, result.as_ref().err());
        // The error of the rewrite takes precedence over an error in printing its report.
        result?;
        Ok(print_result?)
    }

    /// Prints the JSON report or the dry-run table to `stdout`, then the warnings and the summary to
    /// standard error. The latter are printed even if writing to `stdout` fails.
    fn print_report(
        &self,
        stdout: &mut StandardOutput,
        report: Option<&Report>,
        error: Option<&CliError>,
    ) -> io::Result<()> {
        let mut write_result = Ok(());
        if self.json {
            let mut document = report.map_or_else(
                || json!({}),
                |report| json!(report.render(&|setting| setting.to_string())),
            );
            if let Some(error) = error {
                document["error"] = error.to_json();
            }
            write_result = stdout.write_lines(&format!("{document:#}"));
        } else if let Some(report) = report
            && report.dry_run
        {
            write_result = print_column_routes(stdout, report);
        }
        // Flush first, so that the two streams appear in order on a terminal.
        let flush_result = stdout.flush();
        if let Some(report) = report {
            self.print_messages(report);
        }
        write_result.and(flush_result)
    }

    /// Prints the warnings of `report` and, unless the run is quiet, its summary.
    pub(crate) fn print_messages(&self, report: &Report) {
        print_warnings(report);
        if !self.quiet {
            print_summary(report);
        }
    }
}
