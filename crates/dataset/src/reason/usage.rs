//! The causes of usage errors, with their hints.

use nestwright_formats::Format;
use nestwright_schema_ops::{Hint, Setting, hint};

use super::table::TableReason;

/// Why the arguments of a call are invalid: they conflict, or a required one is missing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UsageReason {
    /// The cause involves a Delta table.
    #[error(transparent)]
    Table(TableReason),
    /// The path or URL is malformed, or this build does not support it.
    #[error("{0}")]
    InvalidLocation(String),
    /// The input path is empty.
    #[error("the input path is empty")]
    EmptyInputPath,
    /// The output path is empty.
    #[error("the output path is empty")]
    EmptyOutputPath,
    /// A glob does not parse.
    #[error("invalid glob {pattern:?}: {message}")]
    InvalidGlob {
        /// The part of the input from its first segment with a wildcard.
        pattern: String,
        /// The error of the glob parser.
        message: String,
    },
    /// The location of a recipe is a directory or a glob.
    #[error("expected one recipe file, found a directory or a glob")]
    RecipeIsDataset,
    /// The format of a pipe is not specified.
    #[error("cannot determine the input format: a pipe has no file extension")]
    UnknownPipeFormat,
    /// The output's extension is not that of a format, and no format is specified.
    #[error("cannot determine the output format from the extension {extension:?}")]
    UnknownOutputExtension {
        /// The extension, without the dot.
        extension: String,
    },
    /// A schema is declared for a format that stores its own.
    #[error("a declared schema applies only to JSON Lines, but the input format is {format}")]
    SchemaForSelfDescribingFormat {
        /// The input format.
        format: Format,
    },
    /// An option of inference is set for a format that stores its schema.
    #[error("the options of type inference apply only to JSON, but the input format is {format}")]
    InferenceForSelfDescribingFormat {
        /// The input format.
        format: Format,
    },
    /// An option of inference is set together with a declared schema.
    #[error("the options of type inference do not apply to a declared schema")]
    InferenceWithDeclaredSchema,
    /// A type that overrides inference has a malformed path or type, or overlaps another.
    #[error("{0}")]
    InvalidFieldType(String),
    /// The input has a format that can only be written.
    #[error("cannot read {format}: it is only an output format")]
    OutputOnlyFormat {
        /// The input format.
        format: Format,
    },
    /// Verification is enabled for an output format that cannot be read.
    #[error("cannot verify {format} output: the format does not preserve types")]
    UnverifiableFormat {
        /// The output format.
        format: Format,
    },
    /// The output of a pipe is a directory.
    #[error("the output is a directory, but piped input has no file name")]
    PipeToDirectory,
    /// The output of a dataset is standard output.
    #[error("cannot write a directory or a glob to a pipe: the output must be a directory")]
    DatasetToPipe,
    /// The input of an in-place rewrite is a pipe.
    #[error("cannot edit a pipe in place")]
    PipeInPlace,
    /// A pipe that was not copied to a temporary file is read a second time.
    #[error("cannot read a pipe twice")]
    PipeAlreadyRead,
    /// An in-place rewrite has another output format.
    #[error("cannot convert {input_format} to {output_format} in place")]
    FormatChangeInPlace {
        /// The format of the files.
        input_format: Format,
        /// The requested output format.
        output_format: Format,
    },
    /// A footer patch has an output location.
    #[error("a footer patch modifies the input, so it cannot have an output location")]
    PatchWithOutput,
    /// The input of a footer patch is not a local Parquet file.
    #[error("a footer patch requires a Parquet file on a local file system")]
    PatchRequiresLocalParquet,
    /// The input or output of a [`Job`](crate::Job) is a pipe.
    #[error("a job cannot read or write a pipe, because its tasks run in other processes")]
    PipeInJob,
    /// A [`Job`](crate::Job) has JSON Lines input without a declared schema.
    #[error("a job requires a declared schema for JSON Lines input")]
    JobRequiresSchema,
    /// The tasks do not all belong to one job with the caller's recipe and options.
    #[error(
        "the tasks were prepared with another recipe, hash key or options, or for several jobs"
    )]
    TaskMismatch,
    /// Both a single output file and a target file size are set.
    #[error("the output cannot be both a single file and files of a target size")]
    SingleFileWithTargetSize,
    /// The outputs of a run that merges or splits would be among its inputs.
    #[error("cannot merge or split files in place, where readers would see rows twice")]
    MergeInPlace,
    /// The output of a run with a target file size is standard output.
    #[error("cannot write files of a target size to a pipe: the output must be a directory")]
    PartsToPipe,
    /// A row group size is set for an output format without row groups.
    #[error("a row group size applies only to Parquet, but the output format is {format}")]
    RowGroupsRequireParquet {
        /// The output format.
        format: Format,
    },
    /// A footer patch has a row group size.
    #[error("a footer patch cannot change the row groups")]
    PatchWithRowGroupSize,
    /// A file name column is set for a pipe.
    #[error("cannot add a file name column: piped input has no file name")]
    FilenameOfPipe,
    /// The output of a run that writes several tables is standard output.
    #[error("cannot write several tables to a pipe: the output must be a directory")]
    TablesToPipe,
}

impl UsageReason {
    /// Returns a suggestion for correcting the error, if there is one.
    pub(crate) fn get_hint(&self) -> Option<Hint> {
        Some(match self {
            Self::Table(reason) => return reason.get_hint(),
            Self::UnknownPipeFormat => hint!(
                "specify it with ",
                Setting::InputFormat,
                ": parquet, jsonl, ipc or ipc-stream",
            ),
            Self::UnknownOutputExtension { .. } => hint!(
                "use .parquet, .jsonl, .csv, .tsv, .arrow or .arrows, or specify the format with ",
                Setting::OutputFormat,
            ),
            Self::SchemaForSelfDescribingFormat { .. } => hint!(
                "omit ",
                Setting::Schema,
                "; ",
                Setting::Step("conform"),
                " converts a file to another schema",
            ),
            Self::InferenceForSelfDescribingFormat { .. } => {
                hint!("change the type of a field with ", Setting::Step("cast"))
            }
            Self::InferenceWithDeclaredSchema => {
                hint!("omit ", Setting::Schema, ", or declare all types in it")
            }
            Self::OutputOnlyFormat { .. } => {
                hint!("convert the input to Parquet, JSON or Arrow IPC first")
            }
            Self::UnverifiableFormat { .. } => {
                hint!("disable verification, or write another format")
            }
            Self::PipeToDirectory => hint!("specify an output file"),
            Self::FormatChangeInPlace { .. } => hint!("write to a new location"),
            Self::PatchWithOutput => hint!(Setting::PatchFooter, " requires ", Setting::InPlace),
            Self::DatasetToPipe => hint!(Setting::SingleFile, " writes all rows as one stream"),
            Self::SingleFileWithTargetSize => {
                hint!(
                    "omit ",
                    Setting::SingleFile,
                    " or ",
                    Setting::TargetFileSize
                )
            }
            Self::MergeInPlace => {
                hint!("write to a new location, and then replace the input with it")
            }
            Self::RowGroupsRequireParquet { .. } => hint!("omit ", Setting::RowGroupSize),
            Self::PatchRequiresLocalParquet | Self::PatchWithRowGroupSize => {
                hint!("omit ", Setting::PatchFooter)
            }
            Self::JobRequiresSchema => hint!("declare it with ", Setting::Schema),
            Self::InvalidLocation(_)
            | Self::InvalidFieldType(_)
            | Self::EmptyInputPath
            | Self::EmptyOutputPath
            | Self::InvalidGlob { .. }
            | Self::RecipeIsDataset
            | Self::PipeInPlace
            | Self::PipeAlreadyRead
            | Self::PipeInJob
            | Self::TaskMismatch
            | Self::PartsToPipe
            | Self::FilenameOfPipe
            | Self::TablesToPipe => return None,
        })
    }
}
