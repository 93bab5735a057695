//! The compression codec that a caller selects for an output, in any file format.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// A compression algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum CodecKind {
    /// No compression.
    #[strum(to_string = "none", serialize = "uncompressed")]
    Uncompressed,
    /// Snappy.
    Snappy,
    /// Gzip, with levels 0 to 9.
    Gzip,
    /// Brotli, with levels 0 to 11.
    Brotli,
    /// Zstandard, with levels 1 to 22.
    Zstd,
    /// LZ4: `LZ4_RAW` in Parquet, and `LZ4_FRAME` in Arrow IPC.
    #[strum(to_string = "lz4", serialize = "lz4_raw")]
    Lz4,
}

impl CodecKind {
    /// Returns the valid compression levels, or `None` if the algorithm has no levels.
    fn level_range(self) -> Option<RangeInclusive<i32>> {
        match self {
            Self::Zstd => Some(1..=22),
            Self::Gzip => Some(0..=9),
            Self::Brotli => Some(0..=11),
            Self::Uncompressed | Self::Snappy | Self::Lz4 => None,
        }
    }
}

/// A compression algorithm with an optional level. Its text form is `NAME` or `NAME:LEVEL`.
///
/// ```
/// use nestwright_io::{Codec, CodecKind};
///
/// let codec: Codec = "zstd:9".parse()?;
/// assert_eq!((codec.kind(), codec.level()), (CodecKind::Zstd, Some(9)));
/// assert!("zstd:99".parse::<Codec>().is_err());
/// # Ok::<(), nestwright_io::ParseCodecError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Codec {
    kind: CodecKind,
    level: Option<i32>,
}

impl Codec {
    /// Returns the algorithm.
    pub fn kind(self) -> CodecKind {
        self.kind
    }

    /// Returns the level, or `None` for the file format's default level.
    pub fn level(self) -> Option<i32> {
        self.level
    }
}

impl From<CodecKind> for Codec {
    fn from(kind: CodecKind) -> Self {
        Self { kind, level: None }
    }
}

/// The error of parsing a [`Codec`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseCodecError {
    /// The name is not that of a codec.
    #[error(
        "unknown codec {name:?}: expected none, snappy, lz4, zstd, gzip or brotli, \
         the last three with an optional level as in zstd:9"
    )]
    UnknownName {
        /// The text before the colon.
        name: String,
    },
    /// The text has a level, but the codec has none.
    #[error("codec {kind} has no levels")]
    UnexpectedLevel {
        /// The codec.
        kind: CodecKind,
    },
    /// The level is not an integer in the codec's range.
    #[error("invalid level {level:?}: {kind} has levels {} to {}", range.start(), range.end())]
    InvalidLevel {
        /// The codec.
        kind: CodecKind,
        /// The text after the colon.
        level: String,
        /// The valid levels.
        range: RangeInclusive<i32>,
    },
}

impl FromStr for Codec {
    type Err = ParseCodecError;

    fn from_str(text: &str) -> Result<Self, ParseCodecError> {
        let parse_kind = |name: &str| {
            CodecKind::from_str(name).map_err(|_| ParseCodecError::UnknownName {
                name: name.to_owned(),
            })
        };
        let Some((name, level_text)) = text.split_once(':') else {
            return parse_kind(text).map(Self::from);
        };
        let kind = parse_kind(name)?;
        let range = kind
            .level_range()
            .ok_or(ParseCodecError::UnexpectedLevel { kind })?;
        match level_text.parse() {
            Ok(level) if range.contains(&level) => Ok(Self {
                kind,
                level: Some(level),
            }),
            _ => Err(ParseCodecError::InvalidLevel {
                kind,
                level: level_text.to_owned(),
                range,
            }),
        }
    }
}

/// Journals and stamps contain digests of this text, so it must not change.
impl fmt::Display for Codec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.level {
            Some(level) => write!(formatter, "{}:{level}", self.kind),
            None => write!(formatter, "{}", self.kind),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn display_text_is_canonical() {
        for (text, expected) in [
            ("none", "none"),
            ("Uncompressed", "none"),
            ("SNAPPY", "snappy"),
            ("lz4", "lz4"),
            ("lz4_raw", "lz4"),
            ("gzip:0", "gzip:0"),
            ("brotli:11", "brotli:11"),
            ("zstd:+22", "zstd:22"),
        ] {
            assert_eq!(text.parse::<Codec>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn invalid_names_and_levels_are_rejected() {
        let parse_error = |text: &str| text.parse::<Codec>().unwrap_err();
        let name = "zip".to_owned();
        assert_eq!(parse_error("zip:1"), ParseCodecError::UnknownName { name });
        let kind = CodecKind::Snappy;
        assert_eq!(
            parse_error("snappy:1"),
            ParseCodecError::UnexpectedLevel { kind }
        );
        for level in ["0", "23", "", "best"] {
            let expected = ParseCodecError::InvalidLevel {
                kind: CodecKind::Zstd,
                level: level.to_owned(),
                range: 1..=22,
            };
            assert_eq!(parse_error(&format!("zstd:{level}")), expected);
        }
    }
}
