//! The mapping of a run's inputs to its outputs, before any data file is opened.

use nestwright_formats::{FileType, Format};
use nestwright_io::storage::Location;

use super::partitions::{KeyTargets, PartitionKeys};
use crate::error::Result;
use crate::resume::journal::Journal;
use crate::table::data_file::{DataFile, get_file_name, get_stream_compression};
use crate::table::directory::MirroredDirectory;
use crate::table::interface::Table;
use crate::table::sidecars::StaleSidecars;
use crate::task::RewriteTask;

/// The tasks of a run, and the other files and directories that the run affects.
#[derive(Default)]
pub(super) struct OutputMapping {
    pub(super) tasks: Vec<RewriteTask>,
    pub(super) is_in_place: bool,
    /// The table that the outputs are committed to. `None` if the output is a pipe.
    pub(super) output_table: Option<Box<dyn Table>>,
    /// The directories to create: the table's root first, and each before those inside it.
    pub(super) directories: Vec<MirroredDirectory>,
    pub(super) partition_keys: PartitionKeys,
    /// Present if the run needs a journal.
    pub(super) journal: Option<Journal>,
    /// The text that identifies the input in the journal.
    pub(super) input_name: String,
    pub(super) stale_sidecars: StaleSidecars,
    /// See [`PlannedRun::obsolete_outputs`](super::stage::PlannedRun::obsolete_outputs).
    pub(super) obsolete_outputs: Vec<Location>,
    pub(super) warnings: Vec<String>,
}

/// Returns what the recipe does to the partition keys of some files.
pub(super) type KeyResolver<'a> = dyn FnMut(&[DataFile], &PartitionKeys) -> Result<KeyTargets> + 'a;

/// The type of the files in an output directory.
#[derive(Clone, Copy)]
pub(crate) enum OutputType {
    /// Each file keeps its name and its type.
    Unchanged,
    /// Each file gets this format. A file that already has it keeps its compression.
    Format(Format),
    /// Each file gets this format and this compression.
    Exact(FileType),
}

impl OutputType {
    /// Returns the type that `specified_format` selects, or else the extension of `directory_name`.
    pub(crate) fn new(specified_format: Option<Format>, directory_name: Option<&str>) -> Self {
        match (
            specified_format,
            directory_name.and_then(FileType::from_path),
        ) {
            (None, None) => Self::Unchanged,
            (None, Some(file_type)) => Self::Exact(file_type),
            (Some(format), Some(file_type)) if format == file_type.format => Self::Exact(file_type),
            (Some(format), _) => Self::Format(format),
        }
    }

    /// Returns the type of the output of the input at `path`, which has `input_format`.
    pub(crate) fn get_file_type(self, path: &str, input_format: Format) -> FileType {
        let format = match self {
            Self::Exact(file_type) => return file_type,
            Self::Unchanged => input_format,
            Self::Format(format) => format,
        };
        let compression = get_stream_compression(path, input_format);
        FileType {
            format,
            compression: compression.filter(|_| format == input_format),
        }
    }

    /// Returns the format of the output of `file`.
    pub(crate) fn get_format(self, file: &DataFile) -> Format {
        self.get_file_type(&file.relative_path, file.format).format
    }

    /// Returns the name of the output of `file`: its own, with new extensions if the type changes.
    pub(crate) fn get_output_name(self, file: &DataFile) -> String {
        let name = get_file_name(&file.relative_path);
        let file_type = self.get_file_type(name, file.format);
        if file_type == Self::Unchanged.get_file_type(name, file.format) {
            return name.to_owned();
        }
        let extension = Self::format_extension(file_type);
        format!("{}.{extension}", FileType::strip_extension(name))
    }

    /// Returns the extensions of a new file of `file_type`, without the first dot.
    pub(crate) fn format_extension(file_type: FileType) -> String {
        let extension = file_type.format.extension();
        match file_type.compression {
            Some(compression) => format!("{extension}.{}", compression.extension()),
            None => extension.to_owned(),
        }
    }
}
