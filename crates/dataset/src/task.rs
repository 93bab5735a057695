//! The unit of work of a run.

use std::fmt;

use nestwright_formats::Format;
use nestwright_io::storage::{FileMetadata, Location};
use nestwright_io::{StreamCompression, WriteSummary};

use crate::error::Result;
use crate::list::{PipeInput, ResolvedInput};
use crate::report::SchemaReport;
use crate::resume::fingerprint::FileFingerprint;
use crate::table::data_file::{DataFile, get_stream_compression};
use crate::table::interface::WrittenFile;

/// Reads `inputs`, applies the recipe and writes `outputs`. It has at least one of each.
///
/// Tasks are independent of each other. Running one again, or twice concurrently, has no further
/// effect.
///
/// With a target file size, the output is the first of the task's [parts](crate::table::parts). It
/// is committed after all others, so it shows whether the task is complete.
#[derive(Clone, Debug)]
pub(crate) struct RewriteTask {
    pub(crate) inputs: Vec<TaskInput>,
    pub(crate) outputs: Vec<TaskOutput>,
}

/// An input of a [`RewriteTask`]. It displays as its location.
#[derive(Clone, Debug)]
pub(crate) enum TaskInput {
    File(InputFile),
    Pipe { pipe: PipeInput, format: Format },
}

/// A data file, with the state that it must still have when its task runs.
#[derive(Clone, Debug)]
pub(crate) struct InputFile {
    pub(crate) file: DataFile,
    /// The fingerprint that the journal has for the file.
    pub(crate) fingerprint: Option<FileFingerprint>,
    /// In a distributed job, the portable version that the file had when the job was prepared.
    pub(crate) expected_version: Option<String>,
}

/// An output of a [`RewriteTask`].
#[derive(Clone, Debug)]
pub(crate) enum TaskOutput {
    File(OutputFile),
    /// A named pipe or a device at `location`, or else standard output.
    Pipe {
        location: Option<Location>,
        format: Format,
    },
}

/// An output that is written atomically.
#[derive(Clone, Debug)]
pub(crate) struct OutputFile {
    /// In place, this is the location of the input.
    pub(crate) location: Location,
    pub(crate) format: Format,
    /// The metadata of the file that was at `location` when the run was planned.
    pub(crate) existing: Option<FileMetadata>,
    /// Whether `existing` may be replaced.
    pub(crate) may_replace: bool,
    /// The number of consecutive parts that followed this one when the run was planned.
    pub(crate) later_part_count: usize,
}

/// The result of a task that did not fail.
pub(crate) enum TaskOutcome {
    /// An earlier attempt had completed all outputs.
    AlreadyDone,
    Written(TaskResult),
}

/// What a task wrote or, in a dry run, would write.
#[derive(Default)]
pub(crate) struct TaskResult {
    /// One entry for each output or part, in order.
    pub(crate) written_files: Vec<WrittenFile>,
    /// The total size of the inputs.
    pub(crate) input_bytes: u64,
    /// See [`Report::escaped_cells`](crate::Report::escaped_cells).
    pub(crate) escaped_cells: u64,
    /// See [`Report::invalid_values`](crate::Report::invalid_values).
    pub(crate) invalid_values: u64,
    /// One entry for each distinct schema that the task planned.
    pub(crate) schemas: Vec<SchemaReport>,
    pub(crate) warnings: Vec<String>,
}

impl TaskResult {
    /// Records that `output` was written with `summary`.
    pub(crate) fn add_file(&mut self, output: &TaskOutput, summary: &WriteSummary) {
        self.written_files
            .push(output.describe_file(summary.rows, summary.bytes));
        self.escaped_cells += summary.escaped_cells;
        self.invalid_values += summary.invalid_values;
    }
}

impl RewriteTask {
    /// Returns a task that converts `input` to `output`.
    pub(crate) fn one_to_one(input: impl Into<TaskInput>, output: TaskOutput) -> Self {
        Self {
            inputs: vec![input.into()],
            outputs: vec![output],
        }
    }

    /// Returns a task that replaces `file` with its rewrite.
    pub(crate) fn in_place(file: DataFile) -> Self {
        let output = TaskOutput::File(OutputFile {
            location: file.location.clone(),
            format: file.format,
            existing: Some(file.metadata.clone()),
            may_replace: true,
            later_part_count: 0,
        });
        Self::one_to_one(file, output)
    }

    /// Returns the input that identifies the task in errors and reports.
    pub(crate) fn first_input(&self) -> &TaskInput {
        &self.inputs[0]
    }

    /// Returns the inputs that are not pipes.
    pub(crate) fn input_files(&self) -> impl Iterator<Item = &InputFile> {
        self.inputs.iter().filter_map(TaskInput::as_file)
    }

    /// Returns the number of outputs and parts of a task that was complete when it was planned.
    pub(crate) fn count_existing_outputs(&self) -> usize {
        let later_part_counts = self.output_files().map(|output| output.later_part_count);
        self.outputs.len() + later_part_counts.sum::<usize>()
    }

    pub(crate) fn input_files_mut(&mut self) -> impl Iterator<Item = &mut InputFile> {
        self.inputs.iter_mut().filter_map(|input| match input {
            TaskInput::File(file) => Some(file),
            TaskInput::Pipe { .. } => None,
        })
    }

    /// Returns the outputs that are not pipes.
    pub(crate) fn output_files(&self) -> impl Iterator<Item = &OutputFile> {
        self.outputs.iter().filter_map(TaskOutput::as_file)
    }

    pub(crate) fn output_files_mut(&mut self) -> impl Iterator<Item = &mut OutputFile> {
        self.outputs.iter_mut().filter_map(|output| match output {
            TaskOutput::File(file) => Some(file),
            TaskOutput::Pipe { .. } => None,
        })
    }

    /// Returns the total size of the input files when they were listed.
    pub(crate) fn input_bytes(&self) -> u64 {
        self.inputs.iter().map(TaskInput::size).sum()
    }

    /// Returns whether an input or an output is a pipe.
    pub(crate) fn has_pipe(&self) -> bool {
        self.input_files().count() < self.inputs.len()
            || self.output_files().count() < self.outputs.len()
    }

    /// Returns whether an input is in an object store.
    pub(crate) fn has_remote_input(&self) -> bool {
        self.input_files()
            .any(|input| input.file.location.as_local().is_none())
    }
}

impl TaskInput {
    /// Returns the files or the pipe of `input`. `specified_format` is that of a pipe.
    pub(crate) fn list_inputs(
        input: &ResolvedInput,
        specified_format: Option<Format>,
    ) -> Result<Vec<Self>> {
        Ok(match input {
            ResolvedInput::Pipe(pipe) => vec![Self::Pipe {
                pipe: pipe.clone(),
                format: pipe.resolve_format(specified_format)?,
            }],
            _ => input.files().iter().cloned().map(Self::from).collect(),
        })
    }

    /// [Spools](PipeInput::spool) the input if it is a pipe.
    pub(crate) fn spool_pipe(&mut self) -> Result<()> {
        match self {
            Self::Pipe { pipe, .. } => pipe.spool(),
            Self::File(_) => Ok(()),
        }
    }

    pub(crate) fn as_file(&self) -> Option<&InputFile> {
        match self {
            Self::File(file) => Some(file),
            Self::Pipe { .. } => None,
        }
    }

    pub(crate) fn format(&self) -> Format {
        match self {
            Self::File(input) => input.file.format,
            Self::Pipe { format, .. } => *format,
        }
    }

    /// Returns the relative path of a file, or an empty one for a pipe.
    pub(crate) fn relative_path(&self) -> &str {
        self.as_file().map_or("", |input| &input.file.relative_path)
    }

    /// Returns the size of a file when it was listed, or 0 for a pipe.
    pub(crate) fn size(&self) -> u64 {
        self.as_file().map_or(0, |input| input.file.metadata.size)
    }
}

impl TaskOutput {
    pub(crate) fn as_file(&self) -> Option<&OutputFile> {
        match self {
            Self::File(file) => Some(file),
            Self::Pipe { .. } => None,
        }
    }

    pub(crate) fn format(&self) -> Format {
        match self {
            Self::File(file) => file.format,
            Self::Pipe { format, .. } => *format,
        }
    }

    pub(crate) fn describe_file(&self, row_count: u64, byte_count: u64) -> WrittenFile {
        WrittenFile {
            location: self.as_file().map(|file| file.location.clone()),
            row_count,
            byte_count,
        }
    }

    /// Returns the compression of the whole output, which its name selects.
    pub(crate) fn get_stream_compression(&self) -> Option<StreamCompression> {
        let location = match self {
            Self::File(file) => &file.location,
            Self::Pipe { location, .. } => location.as_ref()?,
        };
        get_stream_compression(&location.file_name(), self.format())
    }
}

impl OutputFile {
    /// Returns whether writing this output replaces a file.
    pub(crate) fn replaces_existing(&self) -> bool {
        self.existing.is_some() && self.may_replace
    }

    /// Returns whether a file that may not be replaced is at `location`.
    pub(crate) fn has_conflict(&self) -> bool {
        self.existing.is_some() && !self.may_replace
    }
}

impl From<DataFile> for TaskInput {
    fn from(file: DataFile) -> Self {
        Self::File(InputFile {
            file,
            fingerprint: None,
            expected_version: None,
        })
    }
}

impl fmt::Display for TaskInput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(input) => input.file.location.fmt(formatter),
            Self::Pipe { pipe, .. } => pipe.fmt(formatter),
        }
    }
}
