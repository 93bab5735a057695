//! The format and the stream compression that a file name stands for.

use std::path::Path;

use nestwright_io::StreamCompression;

use crate::format::Format;

/// The extension of GeoJSON features as JSON Lines.
const GEOJSON_LINES_EXTENSION: &str = "geojsonl";

/// A format with its stream compression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileType {
    /// The format of the decompressed content.
    pub format: Format,
    /// The compression of the whole file. Only text formats have one.
    pub compression: Option<StreamCompression>,
}

impl FileType {
    /// Returns the type that has the extensions of `path`, ignoring letter case.
    ///
    /// In addition to the extensions of [`Format::from_path`], it accepts `.geojsonl`, and `.gz` or
    /// `.zst` after the extension of a text format.
    ///
    /// ```
    /// use nestwright_formats::{FileType, Format, StreamCompression};
    ///
    /// let file_type = FileType::from_path("logs/today.json.gz").unwrap();
    /// assert_eq!(file_type.format, Format::JsonLines);
    /// assert_eq!(file_type.compression, Some(StreamCompression::Gzip));
    /// assert_eq!(FileType::from_path("logs/today.parquet.gz"), None);
    /// ```
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        let mut path = path.as_ref();
        let compression = StreamCompression::from_path(path);
        if compression.is_some() {
            path = Path::new(path.file_stem()?);
        }
        let extension = path.extension()?;
        let format = if extension.eq_ignore_ascii_case(GEOJSON_LINES_EXTENSION) {
            Format::JsonLines
        } else {
            Format::from_path(path)?
        };
        (compression.is_none() || format.is_text()).then_some(Self {
            format,
            compression,
        })
    }

    /// Returns `path` without the extensions that [`from_path`](Self::from_path) recognizes.
    pub fn strip_extension(path: &str) -> &str {
        let Some(file_type) = Self::from_path(path) else {
            return path;
        };
        let extension_count = 1 + usize::from(file_type.compression.is_some());
        path.rsplitn(extension_count + 1, '.')
            .last()
            .unwrap_or(path)
    }
}
