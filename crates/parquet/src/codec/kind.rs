//! Parquet's compression codecs and their levels.

use nestwright_io::CodecKind;
use parquet::basic::{BrotliLevel, Compression, GzipLevel, ZstdLevel};

use crate::error::{Error, Result};

/// The id of LZO, which is not supported.
const LZO_CODEC_ID: i32 = 3;

/// The `CompressionCodec` enum of `parquet.thrift`. The discriminants are the stored ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CompressionCodec {
    Uncompressed = 0,
    Snappy = 1,
    Gzip = 2,
    Brotli = 4,
    /// The deprecated `LZ4`, with Hadoop's framing.
    HadoopLz4 = 5,
    Zstd = 6,
    Lz4Raw = 7,
}

impl CompressionCodec {
    /// Returns the codec with the stored `id`, or [`Error::UnsupportedCodec`].
    pub(crate) fn from_id(id: i32) -> Result<Self> {
        const SUPPORTED_CODECS: [CompressionCodec; 7] = [
            CompressionCodec::Uncompressed,
            CompressionCodec::Snappy,
            CompressionCodec::Gzip,
            CompressionCodec::Brotli,
            CompressionCodec::HadoopLz4,
            CompressionCodec::Zstd,
            CompressionCodec::Lz4Raw,
        ];
        let codec = SUPPORTED_CODECS
            .into_iter()
            .find(|&codec| codec as i32 == id);
        codec.ok_or_else(|| Error::UnsupportedCodec {
            name: match id {
                LZO_CODEC_ID => "LZO".to_owned(),
                _ => id.to_string(),
            },
        })
    }

    /// Returns the levels to try when a page's level is unknown, from the fastest to the one with
    /// the smallest output. The second one, if any, is the default level.
    pub(crate) fn candidate_levels(self) -> &'static [i32] {
        match self {
            Self::Zstd => &[1, 3, 6, 9, 15, 19],
            Self::Gzip => &[2, 6, 9],
            Self::Brotli => &[1, 4, 6, 9, 11],
            Self::Uncompressed | Self::Snappy | Self::HadoopLz4 | Self::Lz4Raw => &[0],
        }
    }
}

/// The codec and the optional level with which pages are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PageCodec {
    pub(crate) kind: CompressionCodec,
    /// The level that the caller selected, if any.
    pub(crate) explicit_level: Option<i32>,
}

impl PageCodec {
    /// Returns whether pages in the codec `codec_id` need no recompression. Files do not record
    /// their compression level, so an explicit level always needs it.
    pub(crate) fn accepts_pages_of(self, codec_id: i32) -> bool {
        self.explicit_level.is_none() && self.kind as i32 == codec_id
    }

    /// Returns the explicit level, or else the codec's default level.
    pub(crate) fn level(self) -> i32 {
        self.explicit_level
            .or(self.kind.candidate_levels().get(1).copied())
            .unwrap_or(0)
    }

    /// Returns the equivalent setting for the column writers of the `parquet` crate.
    pub(crate) fn to_parquet_compression(self) -> Result<Compression> {
        let compression = match self.kind {
            CompressionCodec::Uncompressed => Ok(Compression::UNCOMPRESSED),
            CompressionCodec::Snappy => Ok(Compression::SNAPPY),
            CompressionCodec::HadoopLz4 => Ok(Compression::LZ4),
            CompressionCodec::Lz4Raw => Ok(Compression::LZ4_RAW),
            CompressionCodec::Gzip => {
                GzipLevel::try_new(self.level() as u32).map(Compression::GZIP)
            }
            CompressionCodec::Brotli => {
                BrotliLevel::try_new(self.level() as u32).map(Compression::BROTLI)
            }
            CompressionCodec::Zstd => ZstdLevel::try_new(self.level()).map(Compression::ZSTD),
        };
        compression.map_err(Error::from_encoder_error)
    }
}

impl From<CompressionCodec> for PageCodec {
    fn from(kind: CompressionCodec) -> Self {
        Self {
            kind,
            explicit_level: None,
        }
    }
}

impl From<nestwright_io::Codec> for PageCodec {
    fn from(codec: nestwright_io::Codec) -> Self {
        let kind = match codec.kind() {
            CodecKind::Uncompressed => CompressionCodec::Uncompressed,
            CodecKind::Snappy => CompressionCodec::Snappy,
            CodecKind::Gzip => CompressionCodec::Gzip,
            CodecKind::Brotli => CompressionCodec::Brotli,
            CodecKind::Zstd => CompressionCodec::Zstd,
            CodecKind::Lz4 => CompressionCodec::Lz4Raw,
        };
        Self {
            kind,
            explicit_level: codec.level(),
        }
    }
}
