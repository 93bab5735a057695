//! The errors of reading and committing a table.

use nestwright_io::storage;

/// The result of an operation on a table.
pub type Result<T> = std::result::Result<T, Error>;

/// An error in reading or committing a table. The caller adds the table's location.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file system or the object store failed.
    #[error(transparent)]
    Storage(#[from] storage::Error),
    /// The log is invalid, or needs a reader feature that `delta_kernel` lacks.
    #[error("cannot read the Delta log: {0}")]
    Log(String),
    /// The footer of a data file is invalid.
    #[error("cannot read the statistics of a data file: {0}")]
    Footer(#[from] parquet::errors::ParquetError),
    /// The table needs writer features that are not implemented.
    #[error("writing is not supported for a Delta table with the feature {}", .0.join(", "))]
    UnsupportedFeatures(Vec<String>),
    /// The table has `delta.appendOnly`, and the transaction changes or removes rows.
    #[error("the table has delta.appendOnly = true, so its rows cannot be rewritten")]
    AppendOnly,
    /// A field of the result cannot be stored in a table.
    #[error("a Delta table cannot store the field {path}, which {problem}")]
    UnsupportedField {
        /// The path of the field.
        path: String,
        /// What is wrong with the field.
        problem: String,
    },
    /// The rows to append do not fit the table.
    #[error("the new rows do not fit the table: {0}")]
    SchemaMismatch(String),
    /// All columns of the result are partition columns.
    #[error("a Delta table needs at least one column that is not a partition column")]
    NoDataColumn,
    /// The run changes a field that a constraint or a generated column depends on.
    #[error("the field {path} cannot change, because {constraint} depends on it")]
    ConstraintAffected {
        /// The constraint, the generated column or the identity column.
        constraint: String,
        /// The path of the field.
        path: String,
    },
    /// Another writer created the commit file first. The transaction had no effect.
    #[error("another writer committed version {version} of the table during the run")]
    ConcurrentCommit {
        /// The version that the transaction would have created.
        version: u64,
    },
    /// A commit that an incremental run must read does more than append rows.
    #[error("version {version} of the table deletes or updates rows, which cannot be appended")]
    RowsChanged {
        /// The first such version.
        version: u64,
    },
}

impl Error {
    pub(crate) fn from_log_error(error: impl ToString) -> Self {
        Self::Log(error.to_string())
    }
}

impl From<delta_kernel::Error> for Error {
    fn from(error: delta_kernel::Error) -> Self {
        match error {
            delta_kernel::Error::Kernel(error) => error.into(),
            error => Self::from_log_error(error),
        }
    }
}

impl From<delta_kernel::KernelError> for Error {
    /// Restores an error that [`TableStorage`](crate::TableStorage) passed through the kernel.
    fn from(error: delta_kernel::KernelError) -> Self {
        use delta_kernel::KernelError::{Backtraced, GenericError};
        match error {
            Backtraced { source, .. } => (*source).into(),
            GenericError { source } => source
                .downcast()
                .map_or_else(Self::from_log_error, |error| *error),
            error => Self::from_log_error(error),
        }
    }
}

impl From<Error> for delta_kernel::KernelError {
    fn from(error: Error) -> Self {
        Self::generic_err(error)
    }
}
