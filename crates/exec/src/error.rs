//! The errors of compiling a plan and of reshaping a batch.

use arrow_schema::ArrowError;
use nestwright_schema_ops::plan::{MAX_PIVOT_KEYS, UnboundParameterError};
use nestwright_schema_ops::value::CastErrorKind;
use nestwright_schema_ops::{Hint, Setting, hint};

/// Why a batch could not be reshaped. Rows are zero-based indices into the input.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The schema of the batch differs from the plan's input schema.
    #[error("the batch does not fit the plan: {difference}")]
    Mismatch {
        /// The first difference, with the expected and the actual value.
        difference: String,
    },
    /// A field that is required in the output is null.
    #[error("{path} is required, but is null at row index {row}")]
    Null {
        /// The field's path in the input.
        path: String,
        /// The index of the row.
        row: u64,
    },
    /// A value has no equivalent in the type that it is cast to.
    #[error("cannot cast {path} to {target_type}: {value} at row index {row} {kind}")]
    Cast {
        /// The field's path in the input.
        path: String,
        /// The index of the row.
        row: u64,
        /// The value as text, truncated if it is long. A string is quoted.
        value: String,
        /// The name of the target type.
        target_type: String,
        /// Why the value cannot be cast.
        kind: CastErrorKind,
    },
    /// A value cannot be parsed, formatted, pivoted or exploded.
    #[error("{path} at row index {row}: {reason}")]
    Value {
        /// The field's path in the input of the step, followed by the path inside a parsed value.
        path: String,
        /// The index of the row.
        row: u64,
        /// The class of the error.
        kind: ValueErrorKind,
        /// What is wrong with the value.
        reason: String,
    },
    /// A field that is pivoted without a list of keys has more than [`MAX_PIVOT_KEYS`].
    #[error("cannot pivot {path}: it has more than {MAX_PIVOT_KEYS} distinct keys")]
    TooManyKeys {
        /// The field's path in the input of the step.
        path: String,
    },
    /// No type can store all values of a field that is parsed without a type.
    #[error("cannot infer the type of {path}: {reason}")]
    Inference {
        /// The field's path in the input of the step.
        path: String,
        /// The limit that the values exceed.
        reason: String,
    },
    /// A manually built plan violates an invariant of [`Node`](nestwright_schema_ops::plan::Node).
    #[error("invalid plan: {reason}")]
    InvalidPlan {
        /// The invariant, and the field that violates it.
        reason: String,
    },
    /// The plan has a parameter that
    /// [`Plan::bind_parameters`](nestwright_schema_ops::Plan::bind_parameters) did not replace.
    #[error(transparent)]
    UnboundParameter(UnboundParameterError),
    /// Arrow cannot represent the result, such as more than 2 GiB in one string array.
    #[error("cannot build {path}: {cause}")]
    Arrow {
        /// The field's path in the input.
        path: String,
        /// Arrow's error.
        cause: ArrowError,
    },
}

/// The class of an [`Error::Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueErrorKind {
    /// JSON text or a Variant is malformed, or does not fit the requested type.
    Invalid,
    /// A key is not among the fields of the requested type, or among the listed keys.
    ExtraKey,
    /// Two entries of one map or list have the same key.
    DuplicateKey,
    /// An entry or its key is null.
    NullKey,
    /// Lists that are exploded together have different lengths.
    UnequalLengths,
    /// The value exceeds a limit, or has no JSON form.
    Unsupported,
}

impl Error {
    /// Creates the error for `row`, in which the list `path` has `len` elements, but the list
    /// `first_path` that it is exploded with has `first_len`.
    pub fn unequal_lengths(
        first_path: &str,
        first_len: usize,
        path: &str,
        len: usize,
        row: u64,
    ) -> Self {
        Self::Value {
            path: path.to_owned(),
            row,
            kind: ValueErrorKind::UnequalLengths,
            reason: format!("the list has length {len}, but {first_path} has length {first_len}"),
        }
    }

    /// Returns this error with `offset` added to its row, for a batch that follows `offset` rows.
    #[must_use]
    pub fn with_row_offset(self, offset: u64) -> Self {
        self.map_row(|row| row.saturating_add(offset))
    }

    /// Returns the input path of the field that caused the error.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Null { path, .. }
            | Self::Cast { path, .. }
            | Self::Value { path, .. }
            | Self::TooManyKeys { path }
            | Self::Inference { path, .. }
            | Self::Arrow { path, .. } => Some(path),
            Self::Mismatch { .. } | Self::InvalidPlan { .. } | Self::UnboundParameter(_) => None,
        }
    }

    /// Returns the index of the row that caused the error.
    pub fn row(&self) -> Option<u64> {
        match self {
            Self::Null { row, .. } | Self::Cast { row, .. } | Self::Value { row, .. } => Some(*row),
            _ => None,
        }
    }

    /// Returns a suggestion for correcting the error.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::Mismatch { .. } => {
                Some("plan the recipe again for the schema of this batch".into())
            }
            Self::Null { .. } => Some("make the field nullable in the target".into()),
            Self::Cast {
                kind: CastErrorKind::Inexact,
                ..
            } => Some(hint!(Setting::Lossy, " allows rounding and truncation")),
            Self::Value { kind, .. } => match kind {
                ValueErrorKind::Invalid => Some(hint!(
                    Setting::OnInvalidNull,
                    " replaces such values with null"
                )),
                ValueErrorKind::ExtraKey => Some(hint!(Setting::ExtraDrop, " ignores such keys")),
                ValueErrorKind::DuplicateKey | ValueErrorKind::NullKey => Some(hint!(
                    Setting::Step("explode"),
                    " outputs one row for each entry"
                )),
                _ => None,
            },
            Self::TooManyKeys { .. } => Some(hint!(
                "list the keys to keep, and ignore the others with ",
                Setting::ExtraDrop
            )),
            Self::Inference { .. } => Some("give the type of the field".into()),
            _ => None,
        }
    }

    /// Returns this error with `map` applied to its row, if it has one.
    #[must_use]
    pub fn map_row(mut self, map: impl FnOnce(u64) -> u64) -> Self {
        if let Self::Null { row, .. } | Self::Cast { row, .. } | Self::Value { row, .. } = &mut self
        {
            *row = map(*row);
        }
        self
    }
}

/// Wraps the error in [`ArrowError::ExternalError`], from which it can be downcast.
impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}

/// Why a plan cannot be compiled. Unlike [`Error`], it can be cloned to report it for every batch.
#[derive(Clone, Debug)]
pub(crate) enum CompileError {
    /// The reason of an [`Error::InvalidPlan`].
    InvalidPlan(String),
    UnboundParameter(UnboundParameterError),
}

impl From<CompileError> for Error {
    fn from(error: CompileError) -> Self {
        match error {
            CompileError::InvalidPlan(reason) => Self::InvalidPlan { reason },
            CompileError::UnboundParameter(error) => Self::UnboundParameter(error),
        }
    }
}
