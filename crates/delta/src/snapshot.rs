//! One version of a table.

use std::collections::BTreeMap;
use std::sync::Arc;

use delta_kernel::SnapshotRef;
use delta_kernel::commit_range::{CommitRange, DeltaAction};
use serde::Deserialize;

use crate::action::{AddFile, DeletionVector, Metadata, convert_action, deserialize_rows};
use crate::error::{Error, Result};
use crate::protocol::Protocol;
use crate::schema::TableSchema;
use crate::storage::TableStorage;

/// The state of a table at one version.
#[derive(Clone, Debug)]
pub struct Snapshot {
    storage: TableStorage,
    kernel_snapshot: SnapshotRef,
    metadata: Metadata,
    protocol: Protocol,
    schema: TableSchema,
}

/// A live file, as the kernel's scan describes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScanRow {
    path: String,
    size: u64,
    modification_time: i64,
    deletion_vector: Option<DeletionVector>,
    file_constant_values: FileConstants,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileConstants {
    partition_values: Option<BTreeMap<String, Option<String>>>,
}

/// A row of a commit file, which has at most one action.
#[derive(Deserialize)]
struct CommitRow {
    add: Option<CommittedAdd>,
    remove: Option<CommittedRemove>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommittedAdd {
    #[serde(flatten)]
    file: AddFile,
    data_change: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommittedRemove {
    data_change: bool,
}

impl Snapshot {
    /// Reads the log of the table in `storage` up to `version`, or to its end if that is `None`.
    ///
    /// Fails if the table has a reader feature that is not supported, and names it.
    pub fn open(storage: &TableStorage, version: Option<u64>) -> Result<Self> {
        let mut builder = delta_kernel::Snapshot::builder_for(storage.root_url());
        if let Some(version) = version {
            builder = builder.at_version(version);
        }
        let kernel_snapshot = builder.build(storage)?;
        let configuration = kernel_snapshot.table_configuration();
        let metadata = convert_action(configuration.metadata())?;
        let protocol = convert_action(configuration.protocol())?;
        Ok(Self {
            storage: storage.clone(),
            schema: TableSchema::new(&metadata, &protocol)?,
            metadata,
            protocol,
            kernel_snapshot,
        })
    }

    /// Returns the directory of the table.
    pub fn storage(&self) -> &TableStorage {
        &self.storage
    }

    /// Returns the number of the last commit that this snapshot includes.
    pub fn version(&self) -> u64 {
        self.kernel_snapshot.version()
    }

    /// Returns the schema and the properties.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// Returns the parsed schema.
    pub fn schema(&self) -> &TableSchema {
        &self.schema
    }

    /// Returns the features.
    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    /// Returns the live files in path order, without their statistics.
    pub fn list_files(&self) -> Result<Vec<AddFile>> {
        let builder = self.kernel_snapshot.clone().scan_builder();
        let scan = builder.without_row_transforms().build()?;
        let mut files = Vec::new();
        for batch in scan.scan_metadata(&self.storage)? {
            let rows = deserialize_rows(batch?.scan_files.apply_selection_vector()?)?;
            files.extend(rows.into_iter().map(|row: ScanRow| {
                AddFile {
                    path: row.path,
                    partition_values: row
                        .file_constant_values
                        .partition_values
                        .unwrap_or_default(),
                    size: row.size,
                    modification_time: row.modification_time,
                    stats: None,
                    deletion_vector: row.deletion_vector,
                }
            }));
        }
        files.sort_unstable_by(|left, right| left.path.cmp(&right.path));
        Ok(files)
    }

    /// Returns the files with the rows that the commits after `base_version` appended, up to this
    /// version, in commit order. The outputs of a compaction are not among them.
    ///
    /// Returns [`Error::RowsChanged`] if one of these commits deletes or updates rows.
    pub fn list_appended_files(&self, base_version: u64) -> Result<Vec<AddFile>> {
        let mut files = Vec::new();
        if base_version == self.version() {
            return Ok(files);
        }
        let range = CommitRange::builder_for(self.storage.root_url(), base_version + 1)
            .with_end_version(self.version())
            .build(&self.storage)?;
        let actions = [DeltaAction::Add, DeltaAction::Remove];
        for commit in range.commits(Arc::new(self.storage.clone()), None, &actions)? {
            let commit = commit?;
            for batch in commit.get_actions(&self.storage)? {
                for CommitRow { add, remove } in deserialize_rows(batch?)? {
                    if remove.is_some_and(|remove| remove.data_change) {
                        let version = commit.version();
                        return Err(Error::RowsChanged { version });
                    }
                    files.extend(add.filter(|add| add.data_change).map(|add| add.file));
                }
            }
        }
        Ok(files)
    }

    /// Returns the version that the last `txn` action of `application_id` recorded, if any did.
    pub fn get_application_version(&self, application_id: &str) -> Result<Option<u64>> {
        let reader = self.kernel_snapshot.reader();
        let version = reader.get_app_id_version(application_id, &self.storage)?;
        let version = version.map(u64::try_from).transpose();
        version.map_err(Error::from_log_error)
    }

    /// Returns the timestamp of this version's commit, if the table has in-commit timestamps.
    pub(crate) fn get_in_commit_timestamp(&self) -> Result<Option<i64>> {
        let reader = self.kernel_snapshot.reader();
        Ok(reader.get_in_commit_timestamp(&self.storage)?)
    }
}
