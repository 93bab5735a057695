//! One data file, and the detection of its format.

use std::io;
use std::path::Path;
use std::sync::Arc;

use nestwright_formats::{FileType, Format};
use nestwright_io::storage::{FileMetadata, Location};
use nestwright_io::{Control, Source, StreamCompression};

use super::file_view::{FileView, write_temp_file};
use crate::error::{Result, ResultExt};
use crate::parallelism::map_requests;

/// A file that contains rows, as it was listed.
#[derive(Clone, Debug)]
pub(crate) struct DataFile {
    /// The path relative to the dataset's root, with `/` separators, or the name of a single file.
    pub(crate) relative_path: String,
    pub(crate) location: Location,
    pub(crate) metadata: FileMetadata,
    pub(crate) format: Format,
    pub(crate) view: FileView,
}

impl DataFile {
    /// Opens the contents that a reader of the file's table sees, and returns them with the
    /// metadata of the version that was opened. Prefetching buffers about `memory_limit` bytes.
    pub(crate) fn open_source(
        &self,
        memory_limit: usize,
        control: &Control,
    ) -> Result<(Arc<dyn Source>, FileMetadata)> {
        if let Some(schema) = &self.view.placeholder_schema {
            let source = write_temp_file(std::iter::empty(), schema.clone(), control)?;
            return Ok((source, self.metadata.clone()));
        }
        let (mut source, metadata) = self.location.open_source(&self.metadata, memory_limit)?;
        if let Some(deletion_vector) = &self.view.deletion_vector {
            source = deletion_vector
                .remove_rows(source, control)
                .with_path(&self.location)?;
        }
        Ok((source, metadata))
    }
}

/// Returns the format of each of the `files` below `root`, or `None` if it is not data.
///
/// A non-empty file without a known extension has `expected_format`, unless that is absent or
/// Parquet. Then its magic number decides, because Hive writes Parquet without an extension. CSV is
/// never data.
pub(crate) fn detect_formats(
    root: &Location,
    files: &[(String, FileMetadata)],
    expected_format: Option<Format>,
) -> Result<Vec<Option<Format>>> {
    map_requests(root, files, |(relative_path, metadata)| {
        let path_format = get_path_format(relative_path);
        if path_format.is_some_and(Format::is_readable) {
            return Ok(path_format);
        }
        if metadata.size == 0 {
            return Ok(None);
        }
        if expected_format.is_some_and(|format| format != Format::Parquet) {
            return Ok(expected_format.filter(|_| path_format.is_none()));
        }
        let location = root.join(relative_path);
        let (source, _) = location.open_source(metadata, 0)?;
        let is_parquet = has_parquet_magic(&*source).with_path(&location)?;
        Ok(is_parquet.then_some(Format::Parquet))
    })
}

/// Returns the format that the extensions of `path` stand for, with or without compression.
pub(crate) fn get_path_format(path: impl AsRef<Path>) -> Option<Format> {
    FileType::from_path(path).map(|file_type| file_type.format)
}

/// Returns the compression of the whole file that the last extension of `path` stands for, if
/// `format` supports one.
pub(crate) fn get_stream_compression(path: &str, format: Format) -> Option<StreamCompression> {
    StreamCompression::from_path(path)
        .filter(|_| matches!(format, Format::JsonLines | Format::Csv | Format::Tsv))
}

/// Returns whether `path` is compressed JSON, `.geojsonl` or CSV. Such files often accompany a
/// dataset of another format, as logs or exports.
pub(crate) fn is_auxiliary_type(path: &str) -> bool {
    FileType::from_path(path).is_some() && !Format::from_path(path).is_some_and(Format::is_readable)
}

/// Returns whether `source` starts with the magic number of plain or encrypted Parquet.
pub(crate) fn has_parquet_magic(source: &dyn Source) -> io::Result<bool> {
    let mut magic = [0; 4];
    if source.size() >= magic.len() as u64 {
        source.read_at(0, &mut magic)?;
    }
    Ok(matches!(&magic, b"PAR1" | b"PARE"))
}

/// Returns the last segment of `relative_path`.
pub(crate) fn get_file_name(relative_path: &str) -> &str {
    relative_path
        .rsplit_once('/')
        .map_or(relative_path, |(_, name)| name)
}
