//! Writes one commit.

use std::io;

use nestwright_io::storage;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::action::{AddFile, Metadata, get_current_millis};
use crate::error::{Error, Result};
use crate::protocol::Protocol;
use crate::revision::Revision;
use crate::snapshot::Snapshot;
use crate::storage::{LOG_DIRECTORY, TableStorage};

/// The changes that turn one version of a table into the next.
#[derive(Clone, Debug)]
pub struct Transaction {
    id: Uuid,
    storage: TableStorage,
    /// The version that the changes were planned against. `None` for a new table.
    base: Option<Snapshot>,
    /// The protocol after the commit.
    protocol: Protocol,
    /// The new metadata. If it is present, even unchanged, a concurrent append that was planned
    /// against an earlier version fails its own conflict check.
    metadata: Option<Metadata>,
    /// Live files of the base version.
    pub removed_files: Vec<AddFile>,
    /// New files, which must be durable before the commit.
    pub added_files: Vec<AddFile>,
    /// False if `added_files` have exactly the rows of `removed_files`.
    pub changes_data: bool,
    /// The application id and the version for a `txn` action.
    pub application_version: Option<(String, u64)>,
}

impl Transaction {
    /// Starts the first commit of a table in `storage`. It needs a [revision](Self::set_revision).
    pub fn create_table(storage: &TableStorage) -> Self {
        Self::new(storage, Protocol::default())
    }

    /// Starts the commit that follows `base`. Fails if the table has an unsupported writer feature.
    pub fn update_table(base: &Snapshot) -> Result<Self> {
        base.protocol().check_writable()?;
        Ok(Self {
            base: Some(base.clone()),
            ..Self::new(base.storage(), base.protocol().clone())
        })
    }

    fn new(storage: &TableStorage, protocol: Protocol) -> Self {
        Self {
            id: Uuid::new_v4(),
            storage: storage.clone(),
            base: None,
            protocol,
            metadata: None,
            removed_files: Vec::new(),
            added_files: Vec::new(),
            changes_data: true,
            application_version: None,
        }
    }

    /// Makes the commit set the metadata and the protocol to those of `revision`.
    pub fn set_revision(&mut self, revision: Revision) {
        self.metadata = Some(revision.metadata);
        self.protocol = revision.protocol;
    }

    /// Returns the random id that the commit records.
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// Returns how many leading leaves of a new file get statistics.
    pub fn get_indexed_leaf_count(&self) -> usize {
        let base_metadata = self.base.as_ref().map(Snapshot::metadata);
        self.metadata
            .as_ref()
            .or(base_metadata)
            .map_or(0, Metadata::get_indexed_leaf_count)
    }

    /// Returns the version that the commit creates.
    pub fn version(&self) -> u64 {
        self.base.as_ref().map_or(0, |base| base.version() + 1)
    }

    /// Returns [`Error::AppendOnly`] if the table does not allow the removal of `removed_files`.
    pub fn check_append_only(&self) -> Result<()> {
        let is_append_only = self.base.as_ref().is_some_and(|base| {
            base.protocol().has_feature("appendOnly")
                && base.metadata().is_enabled("delta.appendOnly")
        });
        if is_append_only && self.changes_data && !self.removed_files.is_empty() {
            return Err(Error::AppendOnly);
        }
        Ok(())
    }

    /// Creates the commit file, only if it is absent.
    ///
    /// # Errors
    ///
    /// After [`Error::ConcurrentCommit`], the changes must be planned again. After
    /// [`Error::Storage`], the commit may exist, so the added files must be kept.
    pub fn commit(&self) -> Result<()> {
        self.check_append_only()?;
        let mut text = String::new();
        for action in self.build_actions()? {
            text += &format!("{action}\n");
        }
        let version = self.version();
        let log_directory = self.storage.root().join(LOG_DIRECTORY);
        log_directory.create_directory(None)?;
        // As with `cp`, nothing of a new table is synced.
        let is_durable = self.base.is_some();
        if is_durable {
            self.storage.root().sync_directory()?;
        }
        let location = log_directory.join(&format!("{version:020}.json"));
        match location.write_contents(text.as_bytes(), None, is_durable) {
            // The response to a successful request can be lost, and its retry then fails. The text
            // has a random id, so no other writer produces it.
            Err(error) if is_already_exists(&error) => match location.read_contents()? {
                Some(contents) if contents == text.as_bytes() => Ok(()),
                _ => Err(Error::ConcurrentCommit { version }),
            },
            result => Ok(result?),
        }
    }

    fn build_actions(&self) -> Result<Vec<Value>> {
        let timestamp = get_current_millis();
        let mut actions = vec![json!({"commitInfo": self.build_commit_info(timestamp)?})];
        if self.base.as_ref().map(Snapshot::protocol) != Some(&self.protocol) {
            actions.push(json!({"protocol": self.protocol}));
        }
        if let Some(metadata) = &self.metadata {
            actions.push(json!({"metaData": metadata}));
        }
        // Without `lastUpdated`, the action never expires.
        if let Some((application_id, version)) = &self.application_version {
            actions.push(json!({"txn": {"appId": application_id, "version": version}}));
        }
        for file in &self.removed_files {
            let mut remove = json!({
                "path": file.path,
                "deletionTimestamp": timestamp,
                "dataChange": self.changes_data,
                "extendedFileMetadata": true,
                "partitionValues": file.partition_values,
                "size": file.size,
            });
            if let Some(deletion_vector) = &file.deletion_vector {
                remove["deletionVector"] = json!(deletion_vector);
            }
            actions.push(json!({"remove": remove}));
        }
        for file in &self.added_files {
            let mut add = json!(file);
            add["dataChange"] = self.changes_data.into();
            actions.push(json!({"add": add}));
        }
        Ok(actions)
    }

    /// Returns the `commitInfo` action, which must be the first one.
    fn build_commit_info(&self, timestamp: i64) -> Result<Value> {
        let is_append = self.removed_files.is_empty() && self.metadata.is_none();
        let (operation, parameters) = match &self.base {
            None => ("CREATE TABLE AS SELECT", json!({})),
            Some(_) if !self.changes_data => ("OPTIMIZE", json!({})),
            Some(_) if is_append => ("WRITE", json!({"mode": "Append"})),
            Some(_) if self.removed_files.is_empty() => ("UPDATE SCHEMA", json!({})),
            Some(_) => ("WRITE", json!({"mode": "Overwrite"})),
        };
        let mut info = json!({
            "timestamp": timestamp,
            "operation": operation,
            "operationParameters": parameters,
            "isBlindAppend": is_append,
            "engineInfo": concat!("nestwright/", env!("CARGO_PKG_VERSION")),
            "txnId": self.id.to_string(),
        });
        if let Some(base) = &self.base {
            info["readVersion"] = base.version().into();
            if let Some(previous_timestamp) = base.get_in_commit_timestamp()? {
                info["inCommitTimestamp"] = timestamp.max(previous_timestamp + 1).into();
            }
        }
        Ok(info)
    }
}

fn is_already_exists(error: &storage::Error) -> bool {
    matches!(&error.kind, storage::ErrorKind::Io(error) if error.kind() == io::ErrorKind::AlreadyExists)
}
