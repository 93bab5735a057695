//! The errors of this crate.
//!
//! Parsers return a [`DecodeError`], which describes a buffer. The caller that knows which part of
//! the file the buffer is converts it to an [`Error`] with [`DecodeError::with_location`].

mod decode;
mod limit;

use std::io;

use arrow_schema::ArrowError;
use nestwright_schema_ops::plan::ProjectionError;
use parquet::errors::ParquetError;

pub(crate) use decode::DecodeResult;
pub use decode::{DecodeError, DecodeErrorKind};
pub use limit::Limit;

/// The result of reading or writing a Parquet file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error in reading or writing a Parquet file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Reading from the source failed.
    #[error("cannot read the input: {0}")]
    Read(io::Error),
    /// Writing to the sink failed.
    #[error("cannot write the output: {0}")]
    Write(io::Error),
    /// The input does not end with a footer length and the magic number.
    #[error("not a Parquet file, or a truncated one: it does not end with the magic number PAR1")]
    NotParquet,
    /// The footer or a column is encrypted.
    #[error(
        "the file is encrypted, and its ciphertext is bound to the current column names and \
         positions; decrypt it first"
    )]
    Encrypted,
    /// The input is a summary file, such as `_metadata`, whose column chunks are in other files.
    #[error(
        "the input is a summary file: its column chunks are in other files, such as \
         {file_path:?}; rewrite those files instead"
    )]
    ExternalFile {
        /// The `file_path` of the first column chunk that has one.
        file_path: String,
    },
    /// The file violates the Parquet format.
    #[error("corrupt Parquet file: {location}: {cause}")]
    Corrupt {
        /// The part of the file, such as the footer, or a column and its row group.
        location: String,
        /// The violation, with its offset and values.
        cause: DecodeError,
    },
    /// The input or the output exceeds a size limit.
    #[error("{location}: {limit} {actual} exceeds the limit of {}", limit.maximum())]
    LimitExceeded {
        /// The part of the file, such as the footer or a column.
        location: String,
        /// The limit that is exceeded.
        limit: Limit,
        /// The value that exceeds it. Counting stops at the first value above the maximum.
        actual: u64,
    },
    /// A field has a type that this crate cannot read, write or rewrite.
    #[error("unsupported field {name:?}: {reason}")]
    UnsupportedField {
        /// The name of the field.
        name: String,
        /// Why the field is not supported.
        reason: String,
    },
    /// Pages must be decompressed, but this crate does not implement their codec.
    #[error("columns compressed with codec {name} can be copied, but not decompressed")]
    UnsupportedCodec {
        /// The name of the codec, such as `LZO`, or its number if it has no known name.
        name: String,
    },
    /// The input schema of the plan is not the schema of the file.
    #[error("the input schema of the plan differs from the schema of the file")]
    PlanSchemaMismatch,
    /// A projection selects a field that the plan does not have.
    #[error(transparent)]
    Projection(#[from] ProjectionError),
    /// Encoding the output failed.
    #[error("cannot encode the output as Parquet: {0}")]
    Encode(String),
    /// The operation is not supported, for a reason that no other variant describes.
    #[error("{0}")]
    Unsupported(String),
    /// Applying the plan to a value failed: for example, it cannot be cast or parsed.
    #[error(transparent)]
    Value(#[from] nestwright_exec::Error),
    /// A value has no exact equivalent in the type that it is read or stored as.
    #[error(transparent)]
    Conversion(#[from] nestwright_exec::retype::RetypeError),
    /// The reader of the record batches to write returned an error.
    #[error(transparent)]
    Batches(ArrowError),
    /// The caller cancelled the operation.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// Returns [`Error::Corrupt`] at `location`. `message` names the expected and actual values.
    #[cold]
    pub(crate) fn corrupt(location: impl Into<String>, message: impl ToString) -> Self {
        DecodeError::invalid(message.to_string()).with_location(location)
    }

    /// Returns [`Error::Encode`] for an `error` of the `parquet` crate's writer.
    #[cold]
    pub(crate) fn from_encoder_error(error: ParquetError) -> Self {
        Self::Encode(error.to_string())
    }

    /// Returns [`Error::UnsupportedField`] for the field `name`.
    #[cold]
    pub(crate) fn unsupported_field(name: &str, reason: impl Into<String>) -> Self {
        Self::UnsupportedField {
            name: name.to_owned(),
            reason: reason.into(),
        }
    }
}

/// Recovers an error of this crate or of the executor that a `RecordBatchReader` has wrapped.
impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        let ArrowError::ExternalError(external) = error else {
            return Self::Batches(error);
        };
        let external = match external.downcast::<Self>() {
            Ok(error) => return *error,
            Err(external) => external,
        };
        match external.downcast::<nestwright_exec::Error>() {
            Ok(error) => Self::Value(*error),
            Err(external) => Self::Batches(ArrowError::ExternalError(external)),
        }
    }
}

impl From<nestwright_io::Cancelled> for Error {
    fn from(_: nestwright_io::Cancelled) -> Self {
        Self::Cancelled
    }
}

impl DecodeError {
    /// Returns the error for a leaf whose lists do not have the lengths that another leaf of the
    /// same list has. Both counts are of the rows or elements that `subject` names.
    #[cold]
    pub(crate) fn list_length_mismatch(subject: &str, expected: u64, actual: u64) -> Self {
        Self::invalid(format!(
            "list lengths differ between columns: expected {expected} {subject}, found {actual}"
        ))
    }

    /// Converts this error to an [`Error`] at `location`, such as "the footer". The result is
    /// [`Error::Corrupt`] unless the kind describes a valid file.
    #[cold]
    pub(crate) fn with_location(self, location: impl Into<String>) -> Error {
        let location = location.into();
        match self.kind() {
            DecodeErrorKind::Encrypted => Error::Encrypted,
            DecodeErrorKind::ExternalFile { file_path } => Error::ExternalFile {
                file_path: file_path.clone(),
            },
            &DecodeErrorKind::LimitExceeded { limit, actual } => Error::LimitExceeded {
                location,
                limit,
                actual,
            },
            _ => Error::Corrupt {
                location,
                cause: self,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn message_has_location_values_and_offsets() {
        let error = DecodeError::unexpected_end(12, 8, 3)
            .with_page_offset(400)
            .with_location("column a in row group 0");
        assert_eq!(
            error.to_string(),
            "corrupt Parquet file: column a in row group 0: unexpected end of data: need 8 bytes, \
             3 remain (at offset 12, in the page at file offset 400)"
        );
    }
}
