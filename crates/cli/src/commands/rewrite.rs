//! `nestwright rewrite`.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args, ValueHint};
use nestwright::Report;

use crate::error::CliError;
use crate::help::HELP_TEMPLATE_WITH_PATHS;
use crate::input::InputArguments;
use crate::run::RunArguments;
use crate::steps::StepArgs;
use crate::terminal::StandardOutput;

const EXAMPLES: &str = "\
Examples:
  nestwright rewrite events.parquet -o flat.parquet --flatten
  nestwright rewrite events/ -o clean/ --drop user.email --rename-all snake --verify
  nestwright rewrite events/ --in-place --rename user.geo.city=town --dry-run
  nestwright rewrite 's3://lake/2024/*.parquet' -o s3://lake/v2/ --conform target.ddl
  nestwright rewrite logs.jsonl -o logs.parquet --flatten --compression zstd
  nestwright rewrite events/ -o compact/ --target-file-size 128MiB";

#[derive(Args)]
#[command(help_template = HELP_TEMPLATE_WITH_PATHS, after_help = EXAMPLES)]
#[command(override_usage = "nestwright rewrite INPUT (-o OUTPUT | --in-place) [STEPS] [OPTIONS]")]
#[command(group(ArgGroup::new("target").required(true).args(["output", "in_place"])))]
pub(crate) struct RewriteCommand {
    /// A file, a directory, a URL, or - for standard output
    #[arg(short, long, value_hint = ValueHint::AnyPath)]
    output: Option<PathBuf>,
    /// Replace each input file with its result
    #[arg(long)]
    in_place: bool,
    /// From one Delta table to another: append only the rows that the input gained since the last run
    #[arg(long)]
    incremental: bool,
    /// With --in-place and steps that only rename: append a new footer instead of copying the data
    #[arg(long)]
    patch_footer: bool,
    #[command(flatten)]
    run: RunArguments,
    #[command(flatten)]
    input: InputArguments,
    #[command(flatten)]
    steps: StepArgs,
}

impl RewriteCommand {
    pub(super) fn run(&self, stdout: &mut StandardOutput) -> Result<(), CliError> {
        self.check_stdout_usage(stdout)?;
        self.run.print_result(stdout, self.execute_rewrite())
    }

    /// Rejects `-o -` if standard output is a terminal or also receives the JSON report.
    fn check_stdout_usage(&self, stdout: &StandardOutput) -> Result<(), CliError> {
        let writes_data_to_stdout =
            !self.run.dry_run && self.output.as_deref() == Some(Path::new("-"));
        if writes_data_to_stdout && self.run.json {
            return Err(CliError::usage(
                "-o - and --json cannot be combined: both write to standard output",
                "specify an output file with -o",
            ));
        }
        if writes_data_to_stdout && stdout.capabilities.is_terminal {
            return Err(CliError::usage(
                "-o - writes unescaped data, and standard output is a terminal",
                "redirect the output to a pipe or a file, or print rows with nestwright head",
            ));
        }
        Ok(())
    }

    fn execute_rewrite(&self) -> Result<Report, CliError> {
        let recipe = self.steps.build_recipe()?;
        self.run.execute_rewrite(&recipe, &self.input, |rewrite| {
            let rewrite = rewrite
                .patch_footer(self.patch_footer)
                .incremental(self.incremental);
            match &self.output {
                Some(output) => rewrite.run(&self.input.input, output),
                None => rewrite.run_in_place(&self.input.input),
            }
        })
    }
}
