//! Errors of storage operations.

use std::{fmt, io};

/// The error of an operation on a location.
#[derive(Debug)]
pub struct Error {
    /// The cause.
    pub kind: ErrorKind,
    /// The path or URL.
    pub location: Option<String>,
    /// A suggestion for correcting the error.
    pub hint: Option<&'static str>,
}

/// The kinds of [`Error`].
#[derive(Debug, thiserror::Error)]
pub enum ErrorKind {
    /// The file system or the object store failed.
    #[error(transparent)]
    Io(io::Error),
    /// The location is malformed, or this build does not support it.
    #[error("{0}")]
    Usage(String),
    /// The location is valid, but cannot be used for the operation.
    #[error("{0}")]
    Rejected(String),
}

/// The payload of the [`io::Error`] for a file that another process modified during a rewrite.
#[derive(Debug, thiserror::Error)]
#[error("changed while it was being rewritten")]
pub struct FileChanged;

impl Error {
    pub(super) fn new(kind: ErrorKind) -> Self {
        Self {
            kind,
            location: None,
            hint: None,
        }
    }

    pub(super) fn usage(message: String) -> Self {
        Self::new(ErrorKind::Usage(message))
    }

    /// Sets the location, unless the error already has one.
    pub(super) fn with_location(mut self, location: impl fmt::Display) -> Self {
        self.location.get_or_insert_with(|| location.to_string());
        self
    }

    pub(super) fn with_hint(mut self, hint: &'static str) -> Self {
        self.hint = Some(hint);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(location) => write!(formatter, "{location}: {}", self.kind),
            None => self.kind.fmt(formatter),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Io(error))
    }
}
