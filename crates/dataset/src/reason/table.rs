//! Why a run with a Delta table cannot start.

use nestwright_schema_ops::{Hint, Setting, hint};

/// A conflict between the options of a run and its input or output table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TableReason {
    /// A version was requested of an input that has none.
    #[error("a table version was specified, but the input is not a Delta table")]
    VersionWithoutTable,
    /// The build lacks the feature `delta`.
    #[error("this build does not support Delta tables")]
    DeltaDisabled,
    /// An earlier version was to be edited.
    #[error("only the latest version of a table can be rewritten in place")]
    VersionInPlace,
    /// An incremental run has no source table, or no other table as its output.
    #[error("an incremental run reads a Delta table and writes another one")]
    IncrementalWithoutTables,
    /// A plain directory was to become a table in place.
    #[error("only a Delta table can be rewritten in place as a Delta table")]
    ConversionInPlace,
    /// An option that selects plain files was combined with a table as the output.
    #[error(
        "the output is a Delta table, which cannot have another format, be a single file or a \
         pipe, or have patched footers"
    )]
    PlainOutput,
    /// A run that writes several tables was to write Delta tables.
    #[error("a root table and its child tables are written as plain files, not as Delta tables")]
    SeveralTables,
    /// The output of an incremental run has no record of its source and recipe.
    #[error("no incremental run with this source table, recipe and hash key has written the table")]
    OtherSource,
    /// The output of an incremental run already contains a later version of its source.
    #[error(
        "the table contains version {recorded_version} of its source, which is after {version}"
    )]
    SourceBehind {
        /// The version that the output has recorded.
        recorded_version: u64,
        /// The version that the run reads.
        version: u64,
    },
    /// Another writer committed to the table after the run had read it. Nothing was committed.
    #[error("another writer committed version {version} of the table during the run")]
    ConcurrentCommit {
        /// The version that the run would have created.
        version: u64,
    },
    /// The log is invalid, or the table's features, rules or history do not allow the run.
    #[error("{0}")]
    Log(String),
    /// The store is configured without conditional writes.
    #[error("a commit needs conditional writes, which are disabled for this store")]
    NoConditionalWrites,
}

impl TableReason {
    /// Returns whether the options conflict, whatever the tables contain.
    pub(crate) fn is_usage_error(&self) -> bool {
        !matches!(
            self,
            Self::OtherSource
                | Self::SourceBehind { .. }
                | Self::ConcurrentCommit { .. }
                | Self::Log(_)
                | Self::NoConditionalWrites
        )
    }

    /// Returns how to correct the error.
    pub(crate) fn get_hint(&self) -> Option<Hint> {
        Some(match self {
            Self::VersionInPlace | Self::ConversionInPlace => {
                "write the result to a new table".into()
            }
            Self::OtherSource | Self::SourceBehind { .. } => {
                hint!(
                    Setting::Overwrite,
                    " replaces its rows with those of the whole source"
                )
            }
            Self::ConcurrentCommit { .. } => "this run changed nothing; repeat it".into(),
            Self::NoConditionalWrites => "unset AWS_CONDITIONAL_PUT".into(),
            _ => return None,
        })
    }
}
