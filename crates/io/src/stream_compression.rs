//! The compression of a whole file, as opposed to that of its pages or buffers.

use std::fmt;
use std::path::Path;

use crate::codec::CodecKind;

/// The compression of a whole text file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StreamCompression {
    /// Gzip, with the extension `.gz`.
    Gzip,
    /// Zstandard, with the extension `.zst`.
    Zstd,
}

impl StreamCompression {
    /// Returns the compression that has the last extension of `path`, ignoring letter case.
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        let extension = path.as_ref().extension()?;
        [Self::Gzip, Self::Zstd]
            .into_iter()
            .find(|compression| extension.eq_ignore_ascii_case(compression.extension()))
    }

    /// Returns the file name extension, without a dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => "gz",
            Self::Zstd => "zst",
        }
    }

    /// Returns the compression algorithm.
    pub fn codec_kind(self) -> CodecKind {
        match self {
            Self::Gzip => CodecKind::Gzip,
            Self::Zstd => CodecKind::Zstd,
        }
    }
}

impl fmt::Display for StreamCompression {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.codec_kind().fmt(formatter)
    }
}
