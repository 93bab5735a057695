//! The error of reading, writing and verifying.

use std::io;

use arrow_schema::ArrowError;
use nestwright_exec::retype::RetypeError;
use nestwright_io::{Cancelled, CodecKind, StreamCompression};
use nestwright_schema_ops::{Hint, quote_name};

/// A failure to read, write or verify batches. It has no file name, which the caller adds.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A JSON value is malformed, conflicts with other values or the schema, or cannot be written.
    #[error(transparent)]
    Json(#[from] nestwright_json::Error),
    /// JSON Lines input has something other than an object at the top level.
    #[error("line {line}: expected a JSON object, found {text:?}")]
    NotJsonObject {
        /// The one-based line number.
        line: u64,
        /// The remainder of the line, truncated if it is long.
        text: String,
        /// A suggestion that depends on the kind of input that the text resembles.
        hint: Hint,
    },
    /// An object in JSON Lines input exceeds the size limit.
    #[error("line {line}: the object exceeds the size limit of {max_bytes} bytes")]
    JsonObjectTooLarge {
        /// The one-based line on which the object starts.
        line: u64,
        /// The limit.
        max_bytes: usize,
    },
    /// A top-level JSON array has invalid punctuation, an element that is not an object, or text
    /// after its end.
    #[error("line {line}: expected {expected}, found {text:?}")]
    InvalidJsonArray {
        /// The one-based line number.
        line: u64,
        /// A description of the valid tokens.
        expected: &'static str,
        /// The remainder of the line, truncated if it is long.
        text: String,
    },
    /// The input ends between the elements of a top-level JSON array.
    #[error("line {line}: the top-level array has no closing `]`; the input is truncated")]
    TruncatedJsonArray {
        /// The one-based line on which the input ends.
        line: u64,
    },
    /// The input ends inside a gzip member or a Zstandard frame.
    #[error("unexpected end of the {compression} stream; the input is truncated")]
    TruncatedStream {
        /// The compression of the input.
        compression: StreamCompression,
    },
    /// A compressed input is corrupt, or its Zstandard window exceeds the size limit.
    #[error("cannot decompress the {compression} stream: {message}")]
    InvalidStream {
        /// The compression of the input.
        compression: StreamCompression,
        /// The decoder's message.
        message: String,
    },
    /// The input is corrupt Arrow IPC, or is not Arrow IPC.
    #[error("invalid Arrow IPC: {0}")]
    Ipc(#[from] IpcError),
    /// The format does not support the requested compression.
    #[error("{format} does not support {codec} compression")]
    UnsupportedCodec {
        /// The full name of the format, such as "Arrow IPC".
        format: &'static str,
        /// The requested codec.
        codec: CodecKind,
        /// The alternatives.
        hint: Hint,
    },
    /// The format cannot store a type or a value, or the input uses an unsupported feature.
    #[error("{}{message}", format_path_prefix(path))]
    Unsupported {
        /// The path of the field, if the error concerns one.
        path: Option<String>,
        /// What is not supported.
        message: String,
        /// A suggestion for correcting the error.
        hint: Option<Hint>,
    },
    /// Verification found that an output is not the result of the plan for its input.
    #[error(
        "verification failed{}: {}expected {property} {expected}, found {actual}",
        row.map(|row| format!(" at row index {row}")).unwrap_or_default(),
        format_path_prefix(path)
    )]
    Mismatch {
        /// The path of the innermost output field that differs, if the difference is in one.
        path: Option<String>,
        /// The zero-based output row, or `None` for a difference in the metadata.
        row: Option<u64>,
        /// What differs, such as "value", "type" or "row count".
        property: &'static str,
        /// The correct value of the property.
        expected: Box<str>,
        /// The value in the output.
        actual: Box<str>,
    },
    /// No format has this name or extension.
    #[error("unknown format `{0}`: expected parquet, ipc, ipc-stream, jsonl, csv or tsv")]
    UnknownFormat(String),
    /// The caller cancelled the operation.
    #[error("cancelled")]
    Cancelled,
    /// Reading or writing bytes failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Reading or writing Parquet failed.
    #[error(transparent)]
    Parquet(nestwright_parquet::Error),
    /// Applying a plan to a batch failed.
    #[error(transparent)]
    Reshape(#[from] nestwright_exec::Error),
    /// Any other failure in an Arrow library.
    #[error(transparent)]
    Arrow(ArrowError),
}

/// A violation of the Arrow IPC format.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum IpcError {
    /// The input has no message.
    #[error("the input is empty")]
    Empty,
    /// The input ends inside a message or a footer.
    #[error(
        "unexpected end of input while reading {expected_bytes} bytes; \
         the input is truncated or has another format"
    )]
    Truncated {
        /// The length of the part that was being read.
        expected_bytes: usize,
    },
    /// A stream has bytes after its end-of-stream marker.
    #[error("unexpected data after the end-of-stream marker")]
    TrailingData,
    /// A file does not end with the magic bytes.
    #[error("the file does not end with ARROW1; it is truncated or still being written")]
    MissingFooter,
    /// Any other violation. The message has the invalid values.
    #[error("{0}")]
    Corrupt(String),
}

fn format_path_prefix(path: &Option<String>) -> String {
    path.as_ref()
        .map(|path| format!("field {path}: "))
        .unwrap_or_default()
}

impl Error {
    /// Returns a suggestion for correcting the error, if there is one.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::Json(error) => error.hint(),
            Self::NotJsonObject { hint, .. } | Self::UnsupportedCodec { hint, .. } => {
                Some(hint.clone())
            }
            Self::Unsupported { hint, .. } => hint.clone(),
            Self::Reshape(error) => error.hint(),
            _ => None,
        }
    }

    /// Returns the path of the field that the error concerns, if there is one.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Json(error) => error.path(),
            Self::Unsupported { path, .. } | Self::Mismatch { path, .. } => path.as_deref(),
            Self::Reshape(error) => error.path(),
            _ => None,
        }
    }

    /// Creates an [`Error::Unsupported`] without a path.
    pub(crate) fn from_unsupported(message: impl Into<String>, hint: Option<Hint>) -> Self {
        Self::Unsupported {
            path: None,
            message: message.into(),
            hint,
        }
    }

    /// Creates an [`Error::Mismatch`] without a path or a row.
    #[cold]
    pub(crate) fn from_mismatch(
        property: &'static str,
        expected: impl ToString,
        actual: impl ToString,
    ) -> Self {
        Self::Mismatch {
            path: None,
            row: None,
            property,
            expected: expected.to_string().into(),
            actual: actual.to_string().into(),
        }
    }

    /// Prepends the field `name` to the path of an [`Error::Unsupported`] or an
    /// [`Error::Mismatch`].
    #[cold]
    pub(crate) fn with_parent_field(mut self, name: &str) -> Self {
        if let Self::Unsupported { path, .. } | Self::Mismatch { path, .. } = &mut self {
            *path = Some(match path {
                Some(child_path) => format!("{}.{child_path}", quote_name(name)),
                None => quote_name(name).to_string(),
            });
        }
        self
    }

    /// Sets the row of an [`Error::Mismatch`] to `row_index`.
    #[cold]
    pub(crate) fn with_row(mut self, row_index: u64) -> Self {
        if let Self::Mismatch { row, .. } = &mut self {
            *row = Some(row_index);
        }
        self
    }
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

impl From<nestwright_parquet::Error> for Error {
    fn from(error: nestwright_parquet::Error) -> Self {
        match error {
            nestwright_parquet::Error::Batches(error) => error.into(),
            nestwright_parquet::Error::Value(error) => Self::Reshape(error),
            nestwright_parquet::Error::Conversion(error) => error.into(),
            nestwright_parquet::Error::Cancelled => Self::Cancelled,
            error => Self::Parquet(error),
        }
    }
}

impl From<RetypeError> for Error {
    fn from(error: RetypeError) -> Self {
        let path = error.get_path();
        Self::Unsupported {
            path: (!path.is_empty()).then_some(path),
            message: error.message,
            hint: error.hint,
        }
    }
}

/// Recovers the typed errors that a `RecordBatchReader` has wrapped.
impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        type BoxedError = Box<dyn std::error::Error + Send + Sync>;
        fn downcast_error<E: std::error::Error + Into<Error> + 'static>(
            error: BoxedError,
        ) -> Result<Error, BoxedError> {
            Ok((*error.downcast::<E>()?).into())
        }
        match error {
            ArrowError::IoError(_, error) => Self::Io(error),
            ArrowError::ExternalError(error) => downcast_error::<Self>(error)
                .or_else(downcast_error::<nestwright_exec::Error>)
                .or_else(downcast_error::<nestwright_parquet::Error>)
                .or_else(downcast_error::<io::Error>)
                .unwrap_or_else(|error| Self::Arrow(ArrowError::ExternalError(error))),
            error => Self::Arrow(error),
        }
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}
