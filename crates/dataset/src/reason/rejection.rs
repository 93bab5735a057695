//! The causes of rejected operations, with their hints.

use std::fmt;

use nestwright_formats::Format;
use nestwright_schema_ops::diff::Change;
use nestwright_schema_ops::text::ParseError;
use nestwright_schema_ops::{Hint, Setting, StepRef, hint};

use crate::message::{format_error_list, format_name_list};

use super::table::TableReason;

/// A table format, whose log defines the files of a table and the meaning of their columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TableFormat {
    /// Delta Lake.
    Delta,
    /// Apache Hudi.
    Hudi,
    /// Apache Iceberg.
    Iceberg,
    /// The file sink of Spark Structured Streaming.
    SparkStreaming,
}

impl fmt::Display for TableFormat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Delta => "Delta",
            Self::Hudi => "Hudi",
            Self::Iceberg => "Iceberg",
            Self::SparkStreaming => "Spark streaming",
        })
    }
}

/// Why an operation was rejected: it could lose or corrupt data, or its input is ambiguous.
///
/// [`Error::file`](crate::Error::file) is the file or directory concerned.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RejectionReason {
    /// The cause involves a Delta table.
    #[error(transparent)]
    Table(TableReason),
    /// The location is valid, but the storage layer cannot use it for the operation.
    #[error("{0}")]
    UnusableLocation(String),
    /// A dataset has data files of several formats.
    #[error(
        "the files have several formats: {first_file} is {first_format}, and {other_file} is \
         {other_format}"
    )]
    MixedFormats {
        /// The relative path of the first data file.
        first_file: String,
        /// The format of `first_file`.
        first_format: Format,
        /// The relative path of the first file with another format.
        other_file: String,
        /// The format of `other_file`.
        other_format: Format,
    },
    /// The directory is the root of a table with a log.
    #[error(
        "the directory is, contains or is inside a table whose {0} log defines its files and columns"
    )]
    UnsupportedTable(TableFormat),
    /// Two files of a dataset have incompatible types for one field.
    #[error("field {path} has type {actual}, but type {expected} in {earlier_file}")]
    ConflictingTypes {
        /// The path of the field.
        path: String,
        /// The name of the type in `earlier_file`.
        expected: String,
        /// The name of the type in this file.
        actual: String,
        /// The path or URL of the file in which the field has the type `expected`.
        earlier_file: String,
    },
    /// Two Parquet files store one field in ways that cannot be merged.
    #[error("cannot merge field {path} with that in {earlier_file}: {reason}")]
    IncompatibleStorage {
        /// The path of the field.
        path: String,
        /// How the files differ.
        reason: String,
        /// The path or URL of the other file.
        earlier_file: String,
    },
    /// The INT96 timestamps of merged files cannot be decoded in one unit.
    #[error(
        "column {path} has nanoseconds, but in another file it has a timestamp outside their range"
    )]
    IncompatibleTimestamps {
        /// The name of the top-level column.
        path: String,
    },
    /// The input's extension is not that of a format, and its content is not Parquet.
    #[error("cannot determine the input format from the extension {extension:?}")]
    UnknownInputExtension {
        /// The extension, without the dot.
        extension: String,
    },

    /// A recipe or schema file exceeds the size limit.
    #[error("file size {size} exceeds the maximum of {max_size} bytes for a recipe or a schema")]
    TextTooLarge {
        /// The size of the file in bytes.
        size: u64,
        /// The limit in bytes.
        max_size: u64,
    },
    /// A recipe or schema file is not UTF-8.
    #[error("the file is not UTF-8 text: invalid byte at offset {offset}")]
    InvalidUtf8 {
        /// The offset of the first invalid byte.
        offset: usize,
    },
    /// A schema file is neither Spark JSON nor DDL.
    #[error(transparent)]
    InvalidSchemaText(ParseError),

    /// The new name of a partition key is not valid in a directory name.
    #[error("cannot rename partition key {key} to {new_name:?}: invalid in a directory name")]
    InvalidPartitionKeyName {
        /// The key.
        key: String,
        /// The name that the recipe assigns to it.
        new_name: String,
    },
    /// An in-place rewrite would rename a partition key.
    #[error(
        "cannot rename partition key {key} to {new_name}: directories cannot be renamed in place"
    )]
    PartitionKeyRenamedInPlace {
        /// The key.
        key: String,
        /// The name that the recipe assigns to it.
        new_name: String,
    },
    /// An in-place rewrite would remove a partition key from the paths.
    #[error(
        "the recipe changes or removes the values of partition key {key}, but directories cannot \
         be removed in place"
    )]
    PartitionKeyRemovedInPlace {
        /// The key.
        key: String,
    },
    /// What the recipe does to a partition key depends on the schema of the file.
    #[error("the recipe has another effect on partition key {key} than in an earlier file")]
    InconsistentPartitionKey {
        /// The key.
        key: String,
    },
    /// The file name column would contain the values of a key that the recipe drops or masks.
    #[error("the file name column would reveal partition key {key}, which is dropped or masked")]
    FilenameRevealsKey {
        /// The key.
        key: String,
    },
    /// A step drops or masks a partition key.
    #[error(
        "{step}: {path} matches partition key {key}, whose values would remain in the directory \
         names"
    )]
    PartitionKeyDropped {
        /// The step.
        step: StepRef,
        /// The path or pattern in the step.
        path: String,
        /// The key.
        key: String,
    },
    /// A step other than a rename refers to a partition key.
    #[error(
        "{} refers to {key}, which is a partition key",
        step.map_or("a step".to_owned(), |step| step.to_string())
    )]
    PartitionKeyInStep {
        /// The step, if the planner identified one.
        step: Option<StepRef>,
        /// The key.
        key: String,
    },
    /// An output column would have the name of a partition key, in any letter case.
    #[error("{column} would be both a column and a partition key ({key}=)")]
    ColumnNamedAsPartitionKey {
        /// The name of the output column.
        column: String,
        /// The name of the key in the output's directories.
        key: String,
    },

    /// The output of one file is a directory.
    #[error("expected a file as the output, found a directory")]
    OutputIsDirectory,
    /// The output of a dataset is a file.
    #[error("expected a directory as the output of a directory or a glob, found a file")]
    OutputIsFile,
    /// A later run would read the outputs as inputs.
    #[error("the output is inside the input, where readers would see it as extra rows")]
    OutputInsideInput,
    /// The output directory has data files that the run does not replace.
    #[error(
        "the output directory contains data files that this run would not replace, which readers \
         would see as extra rows: {}",
        format_name_list(files)
    )]
    UnrelatedDataInOutput {
        /// The paths of those files, relative to the output directory.
        files: Vec<String>,
    },
    /// Two inputs map to one output path.
    #[error("both {first_input} and {second_input} would be written to this path")]
    DuplicateOutput {
        /// The relative path of one input.
        first_input: String,
        /// The relative path of the other input.
        second_input: String,
    },
    /// A symbolic link makes an output the same file as an input or another output.
    #[error("the output resolves to {resolved_path}, which this run also reads or writes")]
    AliasedOutput {
        /// The path of the output after symbolic links are resolved.
        resolved_path: String,
    },
    /// A file to edit in place has several hard links.
    #[error("cannot edit the file in place: its other hard links would keep the old content")]
    HardLinks,
    /// Another process has locked the file to replace.
    #[error("the file is locked by another process")]
    FileLocked,
    /// The length from the old footer to the new trailer does not fit in a Parquet trailer.
    #[error("the old and new footers total {size} bytes, which exceeds the maximum of 2 GiB")]
    FootersTooLarge {
        /// The total size in bytes.
        size: u64,
    },

    /// A running process has locked the journal.
    #[error("the journal is locked by another process")]
    JournalLocked,
    /// The journal of an unfinished run covers the files.
    #[error("an earlier run is unfinished")]
    UnfinishedRun,
    /// The journal belongs to a run with another input, recipe or options.
    #[error("the unfinished run has another input, other steps or other options")]
    JournalMismatch,
    /// An output of the run to resume has another schema than this run would write.
    #[error(
        "the inferred schema has changed since this file was written:{}",
        format_error_list(changes.iter())
    )]
    SchemaChanged {
        /// The changes from the schema of the file to the new one.
        changes: Vec<Change>,
    },
    /// The inputs that number the rows of a table have changed since it was written.
    #[error("the input files changed since the tables were written, so the row ids would differ")]
    InputsChanged,
    /// The run to resume used another key in a `hash` step.
    #[error("cannot resume: the earlier run used another hash key")]
    HashKeyMismatch,
    /// The journal does not parse.
    #[error("the journal is corrupt: {message}")]
    CorruptJournal {
        /// The error of the JSON parser.
        message: String,
    },
    /// A later release wrote the journal.
    #[error("the journal has format version {version}, but the maximum supported is {max_version}")]
    UnsupportedJournalVersion {
        /// The version in the journal.
        version: u64,
        /// The latest version that this release reads.
        max_version: u32,
    },
    /// A receipt does not parse.
    #[error("the receipt is corrupt: {message}")]
    CorruptReceipt {
        /// The error of the JSON parser.
        message: String,
    },
    /// An in-place run cannot be resumed without a journal, because its format has no stamp.
    #[error("cannot resume: there is no journal, and {format} files do not record a completed run")]
    ResumeWithoutStamp {
        /// The format of the files.
        format: Format,
    },
    /// An in-place run cannot be resumed without a journal, because it has a naming function.
    #[error(
        "cannot resume: there is no journal, and the file's stamp does not identify the naming \
         function that was applied"
    )]
    ResumeWithNamingFunction,
    /// A JSON Lines or IPC file is neither the input nor provably the output of the unfinished run.
    #[error("the file has changed since the run was interrupted, and may or may not be its output")]
    ModifiedSinceInterruption {
        /// The path or URL of the file's receipt. A version 1 journal has no receipts.
        receipt: Option<String>,
    },
    /// The reports passed to [`Job::finish`](crate::Job::finish) do not cover each task once.
    #[error("the reports cover {actual} output files, but the job has {expected}")]
    ReportCountMismatch {
        /// The number of outputs of the job's tasks.
        expected: u64,
        /// The number of outputs that the reports account for.
        actual: u64,
    },
    /// Like [`ReportCountMismatch`](Self::ReportCountMismatch), for a job with a target file size.
    #[error("the reports cover {actual} input bytes, but the job has {expected}")]
    ReportSizeMismatch {
        /// The total size of the inputs of the job's tasks.
        expected: u64,
        /// The size that the reports account for.
        actual: u64,
    },
}

impl RejectionReason {
    /// Returns a suggestion for correcting the error, if there is one.
    pub(crate) fn get_hint(&self) -> Option<Hint> {
        Some(match self {
            Self::Table(reason) => return reason.get_hint(),
            Self::MixedFormats { .. } => {
                hint!(
                    "select one format with ",
                    Setting::InputFormat,
                    " or with a glob"
                )
            }
            Self::UnsupportedTable(TableFormat::Delta) if cfg!(feature = "delta") => {
                hint!("specify the table's root as the input, or select the output format delta")
            }
            Self::UnsupportedTable(TableFormat::Iceberg) => {
                hint!(
                    "use nestwright.iceberg.rewrite in Python, which finds the table in its catalog"
                )
            }
            Self::UnsupportedTable(_) => {
                hint!("modify the table with its own engine, or rewrite one file to a new location")
            }
            Self::ConflictingTypes { .. } => hint!(
                "select one file, or convert all files to one type with ",
                Setting::Step("cast"),
                " or ",
                Setting::Step("conform"),
            ),
            Self::UnknownInputExtension { .. } => hint!(
                "the input must be Parquet, JSON or Arrow IPC; specify which with ",
                Setting::InputFormat,
            ),
            Self::InvalidUtf8 { .. } => hint!("save the file as UTF-8"),
            Self::InvalidSchemaText(_) => {
                hint!("a schema file is a data file, or contains Spark JSON or DDL")
            }
            Self::PartitionKeyRenamedInPlace { .. } | Self::PartitionKeyRemovedInPlace { .. } => {
                hint!("write to a new directory")
            }
            Self::FilenameRevealsKey { .. } => hint!("omit ", Setting::FilenameColumn),
            Self::SchemaChanged { .. } => hint!(
                Setting::Overwrite,
                " rewrites the existing files with the new schema",
            ),
            Self::InputsChanged => hint!(
                "new input files must sort last; ",
                Setting::Overwrite,
                " writes the tables again",
            ),
            Self::PartitionKeyDropped { .. } => hint!(
                "with ",
                Setting::PartitionColumns,
                " and a new output directory, the key leaves the paths; to change only fields \
                 inside the files, use ",
                Setting::Step("keep"),
                " or exact paths",
            ),
            Self::PartitionKeyInStep { .. } => hint!(
                "the values of a key are not in the files; ",
                Setting::PartitionColumns,
                " makes it a column",
            ),
            Self::ColumnNamedAsPartitionKey { .. } => {
                hint!("readers would show the key instead of the column; use another column name")
            }
            Self::OutputInsideInput => {
                hint!(
                    "choose a directory outside the input, or use ",
                    Setting::InPlace
                )
            }
            Self::UnrelatedDataInOutput { .. } => {
                hint!("choose an empty directory, or move those files out of this one")
            }
            Self::HardLinks => hint!("write to a new location, or remove the other links"),
            Self::FileLocked => hint!("retry when the other process has finished"),
            Self::UnfinishedRun => hint!(
                "repeat that run with ",
                Setting::Resume,
                ", or delete this journal to leave the files as they are",
            ),
            Self::JournalMismatch => {
                hint!("resume with the input, steps and options that this journal lists")
            }
            Self::HashKeyMismatch => hint!(
                "set the variable that ",
                Setting::HashKeyEnv,
                " names to the key of that run"
            ),
            Self::UnsupportedJournalVersion { .. } => {
                hint!("finish the run with the release that started it")
            }
            Self::ResumeWithoutStamp { .. } | Self::ResumeWithNamingFunction => hint!(
                "if the files still have their old schema, run without ",
                Setting::Resume,
            ),
            Self::ModifiedSinceInterruption {
                receipt: Some(receipt),
            } => hint!(
                "if the file has the new schema, move it out of the dataset until ",
                Setting::Resume,
                format!(" has finished; otherwise delete {receipt}"),
            ),
            Self::ModifiedSinceInterruption { receipt: None } => hint!(
                "when only such files remain, delete the journal and rewrite those that still \
                 have the old schema"
            ),
            Self::ReportCountMismatch { .. } | Self::ReportSizeMismatch { .. } => {
                hint!(Setting::Resume, " finishes the run")
            }
            Self::UnusableLocation(_)
            | Self::IncompatibleStorage { .. }
            | Self::IncompatibleTimestamps { .. }
            | Self::InconsistentPartitionKey { .. }
            | Self::TextTooLarge { .. }
            | Self::InvalidPartitionKeyName { .. }
            | Self::OutputIsDirectory
            | Self::OutputIsFile
            | Self::DuplicateOutput { .. }
            | Self::AliasedOutput { .. }
            | Self::FootersTooLarge { .. }
            | Self::JournalLocked
            | Self::CorruptJournal { .. }
            | Self::CorruptReceipt { .. } => return None,
        })
    }
}
