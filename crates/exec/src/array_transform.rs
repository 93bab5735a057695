//! The interface between a transform stage and the functions that it calls.

use std::fmt::Debug;

use arrow_array::ArrayRef;
use arrow_schema::ArrowError;

use crate::error::{Error, ValueErrorKind};

/// The implementation of a [`TransformFunction`](nestwright_schema_ops::plan::TransformFunction)
/// for one argument field and one result field.
pub(crate) trait ArrayTransform: Debug + Send + Sync {
    /// Returns the result for each slot of `argument`, which is null where `argument` is. The
    /// caller has made every slot null that no reader of the batch can see.
    fn transform_array(&self, argument: &ArrayRef) -> Result<TransformOutput, TransformError>;
}

/// The result of [`ArrayTransform::transform_array`].
pub(crate) struct TransformOutput {
    /// An array of the result's type, with the length of the argument.
    pub(crate) values: ArrayRef,
    /// The number of slots that are null because their argument is invalid.
    pub(crate) invalid_count: u64,
}

impl From<ArrayRef> for TransformOutput {
    fn from(values: ArrayRef) -> Self {
        Self {
            values,
            invalid_count: 0,
        }
    }
}

/// Why an array could not be transformed or scanned.
#[derive(Debug)]
pub(crate) enum TransformError {
    /// The first slot whose value is rejected.
    Value {
        /// The index of the slot in the argument.
        index: usize,
        /// The path of the rejected part inside the value, or `None` for the entire value.
        inner_path: Option<String>,
        kind: ValueErrorKind,
        reason: String,
    },
    /// The output cannot be built at all, for example because its offsets overflow.
    Arrow(ArrowError),
}

impl TransformError {
    /// Creates the error for the entire value of the slot at `index`.
    pub(crate) fn for_slot(index: usize, kind: ValueErrorKind, reason: String) -> Self {
        Self::Value {
            index,
            inner_path: None,
            kind,
            reason,
        }
    }

    /// Converts this error of the field `path` to an [`Error`]. `find_row` returns the row that
    /// contains a slot.
    pub(crate) fn with_location(self, path: String, find_row: impl FnOnce(usize) -> u64) -> Error {
        match self {
            Self::Value {
                index,
                inner_path,
                kind,
                reason,
            } => Error::Value {
                path: match inner_path {
                    Some(inner_path) => format!("{path}.{inner_path}"),
                    None => path,
                },
                row: find_row(index),
                kind,
                reason,
            },
            Self::Arrow(cause) => Error::Arrow { path, cause },
        }
    }
}

impl From<ArrowError> for TransformError {
    fn from(error: ArrowError) -> Self {
        Self::Arrow(error)
    }
}

#[cfg(feature = "json")]
impl TransformError {
    /// Creates the error of `kind` for the slot at `index`, with the path and reason of `error`.
    pub(crate) fn from_json_error(
        index: usize,
        kind: ValueErrorKind,
        error: &nestwright_json::Error,
    ) -> Self {
        Self::Value {
            index,
            inner_path: error.path().map(str::to_owned),
            kind,
            reason: error.kind().to_string(),
        }
    }
}

/// Converts an error that belongs to no slot.
#[cfg(feature = "json")]
impl From<nestwright_json::Error> for TransformError {
    fn from(error: nestwright_json::Error) -> Self {
        Self::Arrow(ArrowError::JsonError(error.to_string()))
    }
}
