//! The list stage: resolves the input to a pipe, a file or a dataset, and the output to a location.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf, is_separator};
use std::sync::Arc;

use nestwright_formats::{FileType, Format};
use nestwright_io::storage::{Location, StoreRegistry};
use nestwright_io::{Source, SourceReader, spool_to_temp_file};

use crate::error::{Error, Result, ResultExt};
use crate::reason::{RejectionReason, TableReason, UsageReason};
use crate::table::data_file::{DataFile, get_path_format, has_parquet_magic};
#[cfg(feature = "delta")]
use crate::table::delta::DeltaTable;
use crate::table::directory::DirectoryTable;
use crate::table::glob::Glob;
use crate::table::interface::{Table, TableListing};
use crate::table::markers::{check_no_enclosing_table, check_no_nested_table};

/// The path that stands for standard input or standard output.
const STANDARD_STREAM_PATH: &str = "-";

/// What an input location refers to.
#[derive(Clone)]
pub(crate) enum ResolvedInput {
    Pipe(PipeInput),
    File(DataFile),
    Dataset(Box<Dataset>),
}

impl ResolvedInput {
    /// Returns the data files in path order. A pipe has none.
    pub(crate) fn files(&self) -> &[DataFile] {
        match self {
            Self::Pipe(_) => &[],
            Self::File(file) => std::slice::from_ref(file),
            Self::Dataset(dataset) => &dataset.listing.files,
        }
    }

    /// Returns whether the input is a table with a log.
    pub(crate) fn is_table(&self) -> bool {
        matches!(self, Self::Dataset(dataset) if dataset.is_table())
    }

    #[cfg(feature = "delta")]
    pub(crate) fn as_delta_table(&self) -> Option<&DeltaTable> {
        match self {
            Self::Dataset(dataset) => dataset.delta_table.as_ref(),
            _ => None,
        }
    }

    /// Returns the input with all its live files, if it is a Delta table.
    #[cfg_attr(not(feature = "delta"), expect(unused_mut))]
    pub(crate) fn list_table(mut self) -> Result<Self> {
        #[cfg(feature = "delta")]
        if let Self::Dataset(dataset) = &mut self
            && let Some(table) = &dataset.delta_table
        {
            dataset.listing = table.create_listing(&table.list_live_files()?)?;
        }
        Ok(self)
    }

    /// [Spools](PipeInput::spool) the input if it is a pipe.
    pub(crate) fn spool_pipe(&mut self) -> Result<()> {
        match self {
            Self::Pipe(pipe) => pipe.spool(),
            _ => Ok(()),
        }
    }

    /// Fails if the input is one file whose format cannot be read. Without a `specified_format`,
    /// a file with an unknown extension must be Parquet.
    pub(crate) fn check_format(&self, specified_format: Option<Format>) -> Result<()> {
        if let Self::File(file) = self {
            check_readable(file.format).with_path(&file.location)?;
        }
        if let Self::File(file) = self
            && specified_format.is_none()
            && FileType::from_path(&file.relative_path).is_none()
            && let Some(extension) = Path::new(&file.relative_path).extension()
        {
            let (source, _) = file.location.open_source(&file.metadata, 0)?;
            if !has_parquet_magic(&*source).with_path(&file.location)? {
                let extension = extension.display().to_string();
                return Err(RejectionReason::UnknownInputExtension { extension })
                    .with_path(&file.location);
            }
        }
        Ok(())
    }
}

/// Where a run writes, unless it is in place.
pub(crate) enum Destination {
    StandardOutput,
    /// A file, a directory or a pipe, which need not exist.
    Location {
        location: Location,
        /// Whether the path ends with a separator, which makes it a directory.
        has_trailing_separator: bool,
    },
    /// A file, whose directory the run creates if it does not exist.
    File(Location),
}

impl Destination {
    /// Returns the location, unless this is standard output.
    pub(crate) fn into_location(self) -> Option<Location> {
        match self {
            Self::StandardOutput => None,
            Self::Location { location, .. } | Self::File(location) => Some(location),
        }
    }
}

/// A directory or a glob, with its data files.
#[derive(Clone)]
pub(crate) struct Dataset {
    /// Its root is the directory, or the part of the glob before the first wildcard.
    pub(crate) table: DirectoryTable,
    /// For a Delta table it is empty until [`ResolvedInput::list_table`] is called.
    pub(crate) listing: TableListing,
    /// The version that is read, if the directory is a Delta table.
    #[cfg(feature = "delta")]
    delta_table: Option<DeltaTable>,
}

impl Dataset {
    /// Returns the root, followed by the glob if there is one.
    pub(crate) fn format_name(&self) -> String {
        let pattern = self.table.glob.as_ref().map_or("", Glob::as_str);
        self.table.root.join(pattern).to_string()
    }

    fn is_table(&self) -> bool {
        cfg_select! {
            feature = "delta" => { self.delta_table.is_some() }
            _ => { false }
        }
    }

    /// Fails if the dataset is, contains or is inside a table whose log did not list its files.
    pub(crate) fn check_plain_directory(&self) -> Result<()> {
        if self.is_table() {
            return Ok(());
        }
        let root = &self.table.root;
        check_no_nested_table(root, &self.listing.other_entries, &self.listing.files)?;
        check_no_enclosing_table(&root.canonicalize()?)
    }
}

/// Standard input, a named pipe or a device, which can be read only once and in order
/// unless it is [spooled](Self::spool).
#[derive(Clone)]
pub(crate) struct PipeInput {
    /// `None` for standard input.
    path: Option<PathBuf>,
    spooled_source: Option<Arc<dyn Source>>,
}

impl PipeInput {
    fn new(path: Option<PathBuf>) -> Self {
        Self {
            path,
            spooled_source: None,
        }
    }

    /// Returns `specified_format`, or else the format that the path's extension stands for.
    pub(crate) fn resolve_format(&self, specified_format: Option<Format>) -> Result<Format> {
        specified_format
            .or_else(|| get_path_format(self.path.as_ref()?))
            .ok_or(UsageReason::UnknownPipeFormat)
            .and_then(check_readable)
            .with_path(self)
    }

    /// Copies the rest of the pipe to a temporary file, which can be read any number of times.
    pub(crate) fn spool(&mut self) -> Result<()> {
        if self.spooled_source.is_none() {
            let source = self.open_reader().and_then(spool_to_temp_file);
            self.spooled_source = Some(source.with_path(&*self)?);
        }
        Ok(())
    }

    pub(crate) fn get_spooled_source(&self) -> Option<Arc<dyn Source>> {
        self.spooled_source.clone()
    }

    pub(crate) fn open_reader(&self) -> io::Result<Box<dyn Read + Send>> {
        if let Some(source) = self.get_spooled_source() {
            return Ok(Box::new(SourceReader::new(source)));
        }
        Ok(match &self.path {
            Some(path) => Box::new(File::open(path)?),
            None => Box::new(io::stdin()),
        })
    }
}

impl fmt::Debug for PipeInput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl fmt::Display for PipeInput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(formatter, "{}", path.display()),
            None => formatter.write_str("standard input"),
        }
    }
}

/// Resolves `path`, which may be a file, a directory, a glob, a URL or `-`, and lists a dataset.
///
/// `format` overrides the extension of a file, and selects among the files of a dataset. A file
/// with neither is Parquet. `table_version` is valid only for a Delta table.
pub(crate) fn resolve_input(
    path: &Path,
    format: Option<Format>,
    table_version: Option<u64>,
    registry: &StoreRegistry,
) -> Result<ResolvedInput> {
    let input = find_input(path, format, table_version, registry)?;
    if table_version.is_some() && !input.is_table() {
        return Err(TableReason::VersionWithoutTable).with_path(path.display());
    }
    Ok(input)
}

#[cfg_attr(not(feature = "delta"), expect(unused_variables))]
fn find_input(
    path: &Path,
    format: Option<Format>,
    table_version: Option<u64>,
    registry: &StoreRegistry,
) -> Result<ResolvedInput> {
    format.map(check_readable).transpose()?;
    if path == STANDARD_STREAM_PATH {
        return Ok(ResolvedInput::Pipe(PipeInput::new(None)));
    }
    if path.as_os_str().is_empty() {
        return Err(UsageReason::EmptyInputPath.into());
    }
    let location = registry.resolve(path)?;
    let glob_parts = path.to_str().and_then(Glob::split_location);
    let (root, glob) = match (location.get_metadata()?, glob_parts) {
        (Some(metadata), _) if metadata.is_pipe() => {
            let path = location.as_local().map(Path::to_owned);
            return Ok(ResolvedInput::Pipe(PipeInput::new(path)));
        }
        (Some(metadata), _) if !metadata.is_directory() => {
            let name = location.file_name();
            return Ok(ResolvedInput::File(DataFile {
                view: Default::default(),
                format: format.or(get_path_format(&name)).unwrap_or(Format::Parquet),
                relative_path: name,
                location,
                metadata,
            }));
        }
        // A path that exists is never a pattern. In a store, a directory exists if it has entries.
        (None, Some((root, pattern))) if !location.contains_entry_with_suffix("")? => {
            (registry.resolve(root)?, Some(Glob::new(pattern)?))
        }
        (None, None) if location.as_local().is_some() => {
            return Err(Error::not_found("no such file or directory").with_path(location));
        }
        _ => (location.clone(), None),
    };
    let table = DirectoryTable { root, glob, format };
    let mut dataset = Dataset {
        #[cfg(feature = "delta")]
        delta_table: match (&table.glob, format) {
            (None, None | Some(Format::Parquet)) => DeltaTable::open(&table.root, table_version)?,
            _ => None,
        },
        table,
        listing: TableListing::default(),
    };
    if !dataset.is_table() {
        dataset.listing = dataset.table.list_files().with_path(location)?;
    }
    Ok(ResolvedInput::Dataset(Box::new(dataset)))
}

/// Returns `format`, unless it can only be written.
fn check_readable(format: Format) -> Result<Format, UsageReason> {
    if format.is_readable() {
        Ok(format)
    } else {
        Err(UsageReason::OutputOnlyFormat { format })
    }
}

/// Resolves the output `path`, without accessing the storage.
pub(crate) fn resolve_destination(path: &Path, registry: &StoreRegistry) -> Result<Destination> {
    if path == STANDARD_STREAM_PATH {
        return Ok(Destination::StandardOutput);
    }
    let Some(&last_byte) = path.as_os_str().as_encoded_bytes().last() else {
        return Err(UsageReason::EmptyOutputPath.into());
    };
    Ok(Destination::Location {
        location: registry.resolve(path)?,
        has_trailing_separator: is_separator(last_byte.into()),
    })
}
