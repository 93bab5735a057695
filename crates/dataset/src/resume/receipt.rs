//! Proof that a JSON Lines or IPC file is the output of a run.
//!
//! Parquet has a stamp in its footer. For the other formats, a run with a journal writes a hidden
//! receipt beside each output before it commits that output, and removes the receipts when the run
//! ends. While the run is unfinished, a file without a receipt was therefore not committed by it.

use std::io;

use nestwright_io::digest::compute_digest;
use nestwright_io::storage::Location;
use serde::{Deserialize, Serialize};

use super::fingerprint::FileFingerprint;
use crate::error::{Result, ResultExt};
use crate::reason::RejectionReason;

/// The content of a receipt file, stored as JSON.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// The stamp that a Parquet output would have.
    pub(crate) stamp: String,
    /// The portable versions of the inputs that the output was made from, separated by commas.
    pub(crate) input_version: String,
    /// The fingerprint of the output's whole content.
    pub(crate) output: FileFingerprint,
}

impl Receipt {
    /// Returns the location of the receipt for `output`.
    pub(crate) fn get_location(output: &Location) -> Location {
        let name_digest = compute_digest(output.file_name().as_bytes());
        output.with_file_name(&format!(".nestwright-{name_digest}.receipt"))
    }

    /// Reads the receipt for `output`, if there is one.
    ///
    /// An empty file counts as absent: a power failure can leave one where nothing is synced.
    pub(crate) fn read(output: &Location) -> Result<Option<Self>> {
        let location = Self::get_location(output);
        let Some(bytes) = location.read_contents()?.filter(|bytes| !bytes.is_empty()) else {
            return Ok(None);
        };
        serde_json::from_slice(&bytes)
            .map_err(|error| RejectionReason::CorruptReceipt {
                message: error.to_string(),
            })
            .with_path(location)
    }

    /// Writes this as the receipt for `output`. With `is_durable`, it is synced to disk.
    pub(crate) fn write(&self, output: &Location, is_durable: bool) -> Result<()> {
        let location = Self::get_location(output);
        let bytes = serde_json::to_vec(self).map_err(io::Error::from)?;
        let result = location.write_contents(&bytes, location.get_metadata()?.as_ref(), is_durable);
        // A concurrent attempt of the same task writes the same receipt.
        if result.is_err() && Self::read(output)?.as_ref() == Some(self) {
            return Ok(());
        }
        Ok(result?)
    }
}
