//! The file that records an unfinished run, with the state needed to finish it.
//!
//! It is written before the first output, and removed after the last. Stamps and receipts record
//! which files are complete, so the journal never disagrees with a file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, TryLockError};
use std::io;

use nestwright_io::digest::compute_digest;
use nestwright_io::storage::{FileMetadata, Listing, Location};
use serde::{Deserialize, Serialize};

use super::fingerprint::FileFingerprint;
use super::settings::RunSettings;
use super::stamp::StoredStamps;
use crate::error::{Error, Result, ResultExt};
use crate::parallelism::map_requests;
use crate::reason::RejectionReason;
use crate::scan::Resolutions;
use crate::table::data_file::get_file_name;

const NAME_PREFIX: &str = ".nestwright-";
const NAME_SUFFIX: &str = ".journal";
const DATASET_JOURNAL_NAME: &str = ".nestwright-dataset.journal";

/// The format version that this build writes. It reads every earlier one.
///
/// Version 1 has no `version` key and no receipts. Its `marks` cover JSON Lines and IPC inputs that
/// are edited in place, and it stores a recipe with a naming function as unstructured text.
pub(crate) const JOURNAL_VERSION: u32 = 2;

/// The content of a journal, stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct JournalState {
    #[serde(default)]
    pub(crate) version: u32,
    /// Identifies the input. A run with another input cannot resume this one.
    pub(crate) input: String,
    pub(crate) settings: RunSettings,
    /// Present if the run is in place.
    #[serde(rename = "edit")]
    pub(crate) in_place_stamps: Option<StoredStamps>,
    /// The ids of the plans, by the digest of their input fields. They identify a naming function.
    #[serde(rename = "plans")]
    pub(crate) plan_ids: BTreeMap<String, BTreeSet<String>>,
    /// The fingerprints of the inputs before the run, by relative path. An interrupted footer patch
    /// is rolled back to them.
    #[serde(rename = "marks")]
    pub(crate) fingerprints: BTreeMap<String, FileFingerprint>,
    /// The relative paths of the inputs of a run that has succeeded. They stand in for the receipts
    /// while those are being removed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) completed_inputs: BTreeSet<String>,
    /// The types and keys that the recipe's steps have inferred from the inputs.
    #[serde(default, skip_serializing_if = "Resolutions::is_empty")]
    pub(crate) resolutions: Resolutions,
}

impl JournalState {
    fn from_json(bytes: &[u8]) -> Result<Self, RejectionReason> {
        let to_reason = |error: serde_json::Error| RejectionReason::CorruptJournal {
            message: error.to_string(),
        };
        let document: serde_json::Value = serde_json::from_slice(bytes).map_err(to_reason)?;
        if let Some(version) = document["version"].as_u64()
            && version > JOURNAL_VERSION.into()
        {
            return Err(RejectionReason::UnsupportedJournalVersion {
                version,
                max_version: JOURNAL_VERSION,
            });
        }
        serde_json::from_value(document).map_err(to_reason)
    }
}

/// The journal of one run. The file need not exist.
#[derive(Debug)]
pub(crate) struct Journal {
    location: Location,
    /// The content that an unfinished run left.
    previous_state: Option<JournalState>,
    /// The content that this run has written or resumed.
    state: JournalState,
    /// The metadata of the file, as the precondition for replacing it.
    metadata: Option<FileMetadata>,
    /// The receipts that the run may write.
    receipts: Vec<Location>,
    /// The relative paths of the inputs whose completion `receipts` record.
    inputs_with_receipts: BTreeSet<String>,
    /// Locked for the lifetime of this run, so that no other process resumes it.
    locked_file: Option<File>,
}

impl Journal {
    /// Opens the journal of a run that writes to the directory `root`.
    pub(crate) fn open_for_dataset(root: &Location) -> Result<Self> {
        Self::open_at(root.join(DATASET_JOURNAL_NAME))
    }

    /// Opens the journal of a run that writes only `file`.
    pub(crate) fn open_for_file(file: &Location) -> Result<Self> {
        let name_digest = compute_digest(file.file_name().as_bytes());
        Self::open_at(file.with_file_name(&format!("{NAME_PREFIX}{name_digest}{NAME_SUFFIX}")))
    }

    /// Locks and reads the file at `location`, if there is one.
    fn open_at(location: Location) -> Result<Self> {
        let mut journal = Self {
            metadata: location.get_metadata()?,
            location,
            previous_state: None,
            state: JournalState::default(),
            receipts: Vec::new(),
            inputs_with_receipts: BTreeSet::new(),
            locked_file: None,
        };
        if journal.metadata.is_some() {
            journal.acquire_lock()?;
            if let Some(bytes) = journal.location.read_contents()? {
                let state = JournalState::from_json(&bytes).with_path(&journal.location)?;
                journal.previous_state = Some(state);
            }
        }
        Ok(journal)
    }

    fn acquire_lock(&mut self) -> Result<()> {
        if cfg!(unix)
            && let Some(path) = self.location.as_local()
        {
            let file = File::open(path).with_path(&self.location)?;
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(self.create_error(RejectionReason::JournalLocked));
            }
            self.locked_file = Some(file);
        }
        Ok(())
    }

    pub(crate) fn location(&self) -> &Location {
        &self.location
    }

    /// Returns the content that an unfinished run left, if there is such a run.
    pub(crate) fn previous_state(&self) -> Option<&JournalState> {
        self.previous_state.as_ref()
    }

    /// Returns the locations of the receipts that the run may write.
    pub(crate) fn receipts(&self) -> &[Location] {
        &self.receipts
    }

    /// Registers `receipts`, which record that the inputs with `relative_paths` are complete.
    pub(crate) fn register_receipts(
        &mut self,
        receipts: Vec<Location>,
        relative_paths: impl IntoIterator<Item = String>,
    ) {
        self.receipts.extend(receipts);
        self.inputs_with_receipts.extend(relative_paths);
    }

    /// Returns an error for `reason` that names the journal.
    pub(crate) fn create_error(&self, reason: RejectionReason) -> Error {
        Error::from(reason).with_path(&self.location)
    }

    /// Stores `state` durably, unless the file already contains it.
    pub(crate) fn write_state(&mut self, state: JournalState) -> Result<()> {
        self.state = state;
        if self.previous_state.as_ref() == Some(&self.state) {
            return Ok(());
        }
        self.write_file()
    }

    fn write_file(&mut self) -> Result<()> {
        let bytes = serde_json::to_vec(&self.state)
            .map_err(io::Error::from)
            .with_path(&self.location)?;
        self.location
            .write_contents(&bytes, self.metadata.as_ref(), true)?;
        self.acquire_lock()
    }

    /// Ends a run in which every task succeeded, and removes the receipts and the journal.
    ///
    /// Returns a warning if an object store refuses the removal, since all outputs are complete.
    pub(crate) fn finish_run(mut self) -> Result<Option<String>> {
        if !self.receipts.is_empty() {
            self.state.completed_inputs = self.inputs_with_receipts.clone();
            self.metadata = self.location.get_metadata()?;
            self.write_file()?;
        }
        let is_remote = self.location.as_local().is_none();
        match self.remove_files() {
            Err(error) if is_remote => Ok(Some(format!(
                "the run is complete, but its journal remains and marks it as unfinished: {error}"
            ))),
            result => result.map(|()| None),
        }
    }

    /// Removes the receipts, and then the journal.
    pub(crate) fn remove_files(self) -> Result<()> {
        map_requests(&self.location, &self.receipts, |receipt| {
            Ok(receipt.remove_file()?)
        })?;
        Ok(self.location.remove_file()?)
    }

    /// Fails if another run is unfinished in or above `directory`, or among the `entries` below it.
    pub(crate) fn check_no_other_run(&self, directory: &Location, entries: &Listing) -> Result<()> {
        check_no_unfinished_run(directory, entries, Some(&self.location))
    }
}

/// Fails if there is a journal other than `own_journal` in or above `directory`, or among the
/// `entries` below it.
pub(crate) fn check_no_unfinished_run(
    directory: &Location,
    entries: &Listing,
    own_journal: Option<&Location>,
) -> Result<()> {
    let report_unfinished =
        |journal: &Location| Err(RejectionReason::UnfinishedRun).with_path(journal);
    for relative_path in &entries.hidden_entries {
        let name = get_file_name(relative_path);
        if name.starts_with(NAME_PREFIX) && name.ends_with(NAME_SUFFIX) {
            let journal = directory.join(relative_path);
            if Some(&journal) != own_journal {
                return report_unfinished(&journal);
            }
        }
    }
    let candidates: Vec<_> = directory
        .ancestors()
        .map(|ancestor| ancestor.join(DATASET_JOURNAL_NAME))
        .filter(|journal| Some(journal) != own_journal)
        .collect();
    map_requests(directory, &candidates, |journal| {
        match journal.get_metadata().ignore_permission_denied()? {
            Some(_) => report_unfinished(journal),
            None => Ok(()),
        }
    })?;
    Ok(())
}
