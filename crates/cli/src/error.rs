//! The error type of the command, and its text and JSON forms.

use std::io;

use nestwright::{ErrorKind, Hint, PlanError};
use serde_json::{Value, json};

use crate::terminal::{RED, print_message};

/// Why a command failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CliError {
    /// The arguments parse, but contradict each other.
    #[error("{message}")]
    Usage {
        message: String,
        hint: Option<String>,
    },
    /// The value of a step's flag does not parse.
    #[error(transparent)]
    Flag(PlanError),
    #[error(transparent)]
    Library(#[from] nestwright::Error),
    #[error("cannot format the rows: {0}")]
    RowFormatting(#[from] arrow_schema::ArrowError),
    #[error("cannot write to standard output: {0}")]
    Output(#[from] io::Error),
    #[error("cannot install the signal handlers: {0}")]
    Signals(io::Error),
}

impl CliError {
    pub(crate) fn usage(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Usage {
            message: message.into(),
            hint: Some(hint.into()),
        }
    }

    /// Returns whether the command line itself is invalid, whatever the files contain.
    pub(crate) fn is_usage_error(&self) -> bool {
        match self {
            Self::Usage { .. } | Self::Flag(_) => true,
            Self::Library(error) => matches!(error.kind(), ErrorKind::Usage(_)),
            _ => false,
        }
    }

    /// Returns whether the output is a pipe that its reader has closed.
    pub(crate) fn is_broken_pipe(&self) -> bool {
        match self {
            Self::Library(error) => error.is_broken_pipe(),
            Self::Output(error) => error.kind() == io::ErrorKind::BrokenPipe,
            _ => false,
        }
    }

    fn get_hint(&self) -> Option<Hint> {
        match self {
            Self::Usage { hint, .. } => hint.as_deref().map(Hint::from),
            Self::Flag(error) => error.hint(),
            Self::Library(error) => error.hint(),
            _ => None,
        }
    }

    /// Prints the message and the hint to standard error.
    pub(crate) fn print_to_stderr(&self) {
        let mut message = self.to_string();
        // The message of a planning error already contains the hint of each diagnostic.
        if let Some(hint) = self.get_hint()
            && !message.contains(&*hint)
        {
            message += &format!("\n  hint: {hint}");
        }
        print_message(RED, "error", message);
    }

    /// Returns the `error` object of the JSON report.
    pub(crate) fn to_json(&self) -> Value {
        let library_error = match self {
            Self::Library(error) => Some(error),
            _ => None,
        };
        json!({
            "message": self.to_string(),
            "hint": self.get_hint(),
            "file": library_error.and_then(nestwright::Error::file),
            "step": library_error.and_then(nestwright::Error::step),
            "path": library_error.and_then(nestwright::Error::path),
        })
    }
}
