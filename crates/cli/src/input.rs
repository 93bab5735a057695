//! The arguments that select an input.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum, ValueHint};
use nestwright::formats::OnConflict;
use nestwright::{Format, Input, PlanError, Recipe, Rewrite, load_schema};
use nestwright_schema_ops::{parse_typed_paths, resolve_typed_path};

use crate::error::CliError;

// A doc comment here would become the help text of each command that reads an input.
#[derive(Args)]
pub(crate) struct InputArguments {
    /// A file, a directory, a quoted glob, a URL (s3://, gs://, az://), or - for standard input
    #[arg(value_hint = ValueHint::AnyPath)]
    pub(crate) input: PathBuf,
    /// The input format (default: from the extension)
    #[arg(long, value_name = "FORMAT", value_parser = create_format_parser(&Format::READABLE))]
    pub(crate) from: Option<Format>,
    /// Read JSON Lines with the schema in FILE (a data file, Spark JSON or DDL) instead of
    /// inferring one
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Read these JSON fields with these Spark DDL types, and infer all others
    #[arg(long = "type", value_name = "PATH=TYPE")]
    types: Vec<String>,
    /// What to do with a JSON field whose values have several types
    #[arg(long, value_enum, value_name = "ACTION", default_value_t = ConflictAction::Text)]
    on_conflict: ConflictAction,
    /// Add the keys of key=value directories as string columns, which steps can use
    #[arg(long)]
    partition_columns: bool,
    /// Add the column NAME with the path of each row's file, relative to the input
    #[arg(long, value_name = "NAME")]
    filename_column: Option<String>,
    /// Read version N of a Delta table (default: the latest)
    #[arg(long, value_name = "N")]
    table_version: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ConflictAction {
    Text,
    Error,
}

/// Applies the [`InputArguments`] `$arguments` to `$builder`, an [`Input`] or a [`Rewrite`].
macro_rules! configure_input {
    ($builder:expr, $arguments:expr) => {{
        let mut builder = $builder
            .from($arguments.from)
            .schema($arguments.schema.as_ref().map(load_schema).transpose()?)
            .on_conflict(match $arguments.on_conflict {
                ConflictAction::Text => OnConflict::Text,
                ConflictAction::Error => OnConflict::Error,
            })
            .table_version($arguments.table_version)
            .partition_columns($arguments.partition_columns)
            .filename_column($arguments.filename_column.clone());
        for text in &$arguments.types {
            let add_flag = |error: PlanError| CliError::Flag(error.with_message_prefix("--type: "));
            for (path, data_type) in parse_typed_paths(text).map_err(add_flag)? {
                resolve_typed_path(&path, &data_type).map_err(add_flag)?;
                builder = builder.field_type(path, data_type);
            }
        }
        Ok(builder)
    }};
}

impl InputArguments {
    /// Returns the [`Input`] that these arguments describe.
    pub(crate) fn to_input(&self) -> Result<Input, CliError> {
        configure_input!(Input::new(&self.input), self)
    }

    /// Returns a rewrite with `recipe` that reads its input as these arguments describe.
    pub(crate) fn to_rewrite(&self, recipe: &Recipe) -> Result<Rewrite, CliError> {
        configure_input!(Rewrite::new(recipe), self)
    }
}

/// Returns a parser for the names of `formats`, which appear in the help and in shell completions.
pub(crate) fn create_format_parser(
    formats: &'static [Format],
) -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(formats.iter().map(|format| format.name()))
        .try_map(|name| name.parse::<Format>())
}
