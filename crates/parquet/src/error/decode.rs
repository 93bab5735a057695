//! The error of the Thrift, page, level and codec decoders.

use std::fmt;
use std::ops::{Range, RangeInclusive};

use super::Limit;

pub(crate) type DecodeResult<T> = Result<T, DecodeError>;

// The innermost decoding loops return these, so they must fit in two registers.
const _: () = assert!(size_of::<DecodeResult<()>>() == size_of::<usize>());
const _: () = assert!(size_of::<DecodeResult<u64>>() <= 16);

/// An error in decoding a part of a Parquet file, with its offset and values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeError {
    details: Box<DecodeErrorDetails>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct DecodeErrorDetails {
    kind: DecodeErrorKind,
    offset: Option<usize>,
    page_offset: Option<u64>,
}

/// The kinds of [`DecodeError`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeErrorKind {
    /// The data ends inside a value.
    #[error("unexpected end of data: need {needed} bytes, {remaining} remain")]
    UnexpectedEnd {
        /// The minimum number of bytes that the value needs.
        needed: usize,
        /// The number of bytes that remain.
        remaining: usize,
    },
    /// A Thrift value has a different wire type than the format specifies.
    #[error("expected Thrift type {expected}, found {actual}")]
    WrongWireType {
        /// The name of the specified type.
        expected: &'static str,
        /// The name of the type in the data.
        actual: &'static str,
    },
    /// A Thrift struct lacks a required field.
    #[error("required field {name} is missing")]
    MissingField {
        /// The struct and the field as `parquet.thrift` names them, such as `RowGroup.num_rows`.
        name: &'static str,
    },
    /// A number is outside its valid range.
    #[error("{subject} {actual} is outside the valid range {expected:?}")]
    ValueOutOfRange {
        /// What the number is.
        subject: &'static str,
        /// The valid values.
        expected: RangeInclusive<i64>,
        /// The value in the data.
        actual: i64,
    },
    /// A byte range is not inside the range that must contain it.
    #[error("{subject} at bytes {actual:?} is outside the valid range {expected:?}")]
    RangeOutOfBounds {
        /// What the bytes are.
        subject: &'static str,
        /// The enclosing range.
        expected: Range<u64>,
        /// The range in the data.
        actual: Range<u64>,
    },
    /// A count differs from the count that another part of the file declares.
    #[error("expected {expected} {subject}, found {actual}")]
    CountMismatch {
        /// What is counted, in the plural.
        subject: &'static str,
        /// The declared count.
        expected: u64,
        /// The count in the data.
        actual: u64,
    },
    /// The CRC-32 of a page body differs from the one in its header.
    #[error("page checksum mismatch: expected {expected:#010x}, computed {actual:#010x}")]
    ChecksumMismatch {
        /// The checksum in the header.
        expected: u32,
        /// The checksum of the body.
        actual: u32,
    },
    /// A definition level is above the maximum of its column.
    #[error("definition level {level} exceeds the maximum of {max_level}")]
    DefinitionLevelTooHigh {
        /// The level in the data.
        level: u32,
        /// The maximum definition level of the column.
        max_level: u8,
    },
    /// A definition level denotes a null in a field that is required in the output.
    #[error("definition level {level} of maximum {max_level} is a null in a required field")]
    NullInRequiredField {
        /// The level in the data.
        level: u32,
        /// The maximum definition level of the column.
        max_level: u8,
    },
    /// The data is encrypted.
    /// Reported as [`Error::Encrypted`](super::Error::Encrypted).
    #[error("the data is encrypted")]
    Encrypted,
    /// A column chunk is in another file.
    /// Reported as [`Error::ExternalFile`](super::Error::ExternalFile).
    #[error("the column chunk is in the external file {file_path:?}")]
    ExternalFile {
        /// The `file_path` of the column chunk.
        file_path: String,
    },
    /// A size exceeds a limit.
    /// Reported as [`Error::LimitExceeded`](super::Error::LimitExceeded).
    #[error("{limit} {actual} exceeds the limit of {}", limit.maximum())]
    LimitExceeded {
        /// The limit that is exceeded.
        limit: Limit,
        /// The value that exceeds it.
        actual: u64,
    },
    /// Any other violation of the format. The message names the expected and actual values.
    #[error("{0}")]
    Invalid(String),
}

impl DecodeError {
    /// Returns the kind of the error, with its values.
    pub fn kind(&self) -> &DecodeErrorKind {
        &self.details.kind
    }

    /// Returns the offset of the error in the structure that was being decoded, such as the
    /// footer, a page header or the definition levels of a page.
    pub fn offset(&self) -> Option<usize> {
        self.details.offset
    }

    /// Returns the file offset of the page that was being decoded.
    pub fn page_offset(&self) -> Option<u64> {
        self.details.page_offset
    }

    /// Returns an error of `kind` without an offset.
    #[cold]
    #[inline(never)]
    pub(crate) fn new(kind: DecodeErrorKind) -> Self {
        Self {
            details: Box::new(DecodeErrorDetails {
                kind,
                offset: None,
                page_offset: None,
            }),
        }
    }

    /// Returns [`DecodeErrorKind::Invalid`]. `message` names the expected and actual values.
    #[cold]
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(DecodeErrorKind::Invalid(message.into()))
    }

    /// Returns the error for reading `needed` bytes at `offset`, where only `remaining` follow.
    #[cold]
    pub(crate) fn unexpected_end(offset: usize, needed: usize, remaining: usize) -> Self {
        Self::new(DecodeErrorKind::UnexpectedEnd { needed, remaining }).with_offset(offset)
    }

    /// Returns [`DecodeErrorKind::MissingField`] for the Thrift field `name`.
    #[cold]
    pub(crate) fn missing_field(name: &'static str) -> Self {
        Self::new(DecodeErrorKind::MissingField { name })
    }

    /// Returns [`DecodeErrorKind::ValueOutOfRange`].
    #[cold]
    pub(crate) fn value_out_of_range(
        subject: &'static str,
        expected: RangeInclusive<i64>,
        actual: i64,
    ) -> Self {
        Self::new(DecodeErrorKind::ValueOutOfRange {
            subject,
            expected,
            actual,
        })
    }

    /// Returns [`DecodeErrorKind::RangeOutOfBounds`].
    #[cold]
    pub(crate) fn range_out_of_bounds(
        subject: &'static str,
        expected: Range<u64>,
        actual: Range<u64>,
    ) -> Self {
        Self::new(DecodeErrorKind::RangeOutOfBounds {
            subject,
            expected,
            actual,
        })
    }

    /// Returns [`DecodeErrorKind::CountMismatch`]. `subject` is a plural noun, such as "rows".
    #[cold]
    pub(crate) fn count_mismatch(subject: &'static str, expected: u64, actual: u64) -> Self {
        Self::new(DecodeErrorKind::CountMismatch {
            subject,
            expected,
            actual,
        })
    }

    /// Returns the error for an input definition `level` that has no output level: it is above
    /// `max_level`, or else it is a null in a required field.
    #[cold]
    pub(crate) fn invalid_definition_level(level: u32, max_level: u8) -> Self {
        Self::new(if level > max_level.into() {
            DecodeErrorKind::DefinitionLevelTooHigh { level, max_level }
        } else {
            DecodeErrorKind::NullInRequiredField { level, max_level }
        })
    }

    /// Returns whether more data might have made decoding succeed.
    pub(crate) fn is_unexpected_end(&self) -> bool {
        matches!(self.kind(), DecodeErrorKind::UnexpectedEnd { .. })
    }

    /// Returns whether this is an error of [`Self::invalid_definition_level`].
    pub(crate) fn is_invalid_definition_level(&self) -> bool {
        matches!(
            self.kind(),
            DecodeErrorKind::DefinitionLevelTooHigh { .. }
                | DecodeErrorKind::NullInRequiredField { .. }
        )
    }

    /// Sets the `offset` of the error in the structure that was being decoded.
    #[cold]
    pub(crate) fn with_offset(mut self, offset: usize) -> Self {
        self.details.offset = Some(offset);
        self
    }

    /// Sets the file offset of the page that was being decoded.
    #[cold]
    pub(crate) fn with_page_offset(mut self, page_offset: u64) -> Self {
        self.details.page_offset = Some(page_offset);
        self
    }
}

impl Limit {
    /// Checks that `actual` does not exceed this limit. The error converts to
    /// [`Error::LimitExceeded`](super::Error::LimitExceeded).
    #[inline]
    pub(crate) fn check_value(self, actual: u64) -> DecodeResult<()> {
        if actual > self.maximum() {
            return Err(DecodeError::new(DecodeErrorKind::LimitExceeded {
                limit: self,
                actual,
            }));
        }
        Ok(())
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.kind())?;
        match (self.offset(), self.page_offset()) {
            (Some(offset), Some(page_offset)) => write!(
                formatter,
                " (at offset {offset}, in the page at file offset {page_offset})"
            ),
            (Some(offset), None) => write!(formatter, " (at offset {offset})"),
            (None, Some(page_offset)) => {
                write!(formatter, " (in the page at file offset {page_offset})")
            }
            (None, None) => Ok(()),
        }
    }
}

impl std::error::Error for DecodeError {}
