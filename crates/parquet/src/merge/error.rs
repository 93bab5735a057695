//! The errors of a merge.

use nestwright_io::Cancelled;

use crate::error::Error;

/// An error of [`MergeInputs::open`](super::MergeInputs::open).
pub type OpenError = Box<dyn std::error::Error + Send + Sync>;

/// Two inputs that one file cannot represent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot merge {first_file} and {second_file}: field {field} {reason}")]
pub struct Incompatibility {
    /// The name of the earlier input.
    pub first_file: String,
    /// The name of the later input.
    pub second_file: String,
    /// The path of the field in the output.
    pub field: String,
    /// How the field differs, with its property in both files.
    pub reason: String,
}

/// An error in merging or splitting files.
#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    /// The caller could not open an input.
    #[error("cannot open input {index}: {source}")]
    Open {
        /// The index of the input.
        index: usize,
        /// The caller's error.
        source: OpenError,
    },
    /// Reading an input, or applying its plan, failed.
    #[error("input {index}: {source}")]
    Input {
        /// The index of the input.
        index: usize,
        /// The cause.
        source: Error,
    },
    /// Two inputs cannot be stored in one file.
    #[error(transparent)]
    Incompatible(#[from] Box<Incompatibility>),
    /// Writing an output failed, or the caller cancelled the operation.
    #[error(transparent)]
    Output(#[from] Error),
}

impl MergeError {
    /// Wraps `source`, which occurred while the input `index` was processed.
    pub(super) fn for_input(index: usize, source: Error) -> Self {
        match source {
            Error::Write(_) | Error::Cancelled => Self::Output(source),
            _ => Self::Input { index, source },
        }
    }
}

impl From<Cancelled> for MergeError {
    fn from(_: Cancelled) -> Self {
        Self::Output(Error::Cancelled)
    }
}
