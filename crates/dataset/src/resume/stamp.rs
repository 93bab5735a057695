//! Stamps, which identify the run that wrote a file.
//!
//! A stamp is `settings.origin`, two digests. For a new output the origin covers the plan and the
//! version of each input, so an output with the expected stamp is correct whichever process wrote
//! it. In place, the origin identifies the run. With a `hash` step, a digest of the keys' check
//! values is between the two.

use nestwright_io::digest::Digest;
use serde::{Deserialize, Serialize};

use super::settings::RunSettings;
use crate::read::reader::InputReader;
use crate::table::data_file::DataFile;

/// The key of the stamp in a Parquet footer.
pub(crate) const STAMP_KEY: &str = "nestwright.stamp";

/// Returns the stamp in the footer of `reader`, if it is Parquet.
pub(crate) fn read_stamp(reader: &InputReader) -> Option<&str> {
    reader.parquet_file()?.get_metadata_value(STAMP_KEY)
}

/// The stamps that one run writes and recognizes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunStamps {
    /// The prefixes of stamps with the run's settings. New stamps have the first.
    prefixes: [String; 2],
    /// The stamp of every output, if the run is in place.
    in_place_stamp: Option<String>,
    /// In place, a file is complete if its stamp starts with one of these.
    completed_prefixes: Vec<String>,
}

/// The stamps of an in-place run as a journal stores them: an array of two strings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[String; 2]", into = "[String; 2]")]
pub(crate) struct StoredStamps {
    stamp: String,
    /// Equals `stamp`, unless the run accepts every stamp with its settings as complete.
    completed_prefix: String,
}

/// One input of a new output, as the output's stamp identifies it.
pub(crate) struct StampedInput<'a> {
    pub(crate) plan_id: &'a str,
    pub(crate) relative_path: &'a str,
    pub(crate) version: &'a str,
    /// Present if the output belongs to a derived table.
    pub(crate) derivation_digest: Option<&'a str>,
}

/// How the stamp of an existing output relates to the stamp that the run would write. The
/// closest match is the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum StampMatch {
    /// The same settings, and the current versions of the inputs.
    Current,
    /// The same settings, but other inputs or versions.
    Outdated,
    /// Other settings, or no stamp.
    Foreign,
}

impl RunStamps {
    /// Returns the stamps of a run with `settings` that writes new outputs.
    pub(crate) fn new(settings: &RunSettings) -> Self {
        Self {
            prefixes: settings.compute_stamp_prefixes(),
            in_place_stamp: None,
            completed_prefixes: Vec::new(),
        }
    }

    /// Returns the stamps of a run with `settings` that edits `files` in place.
    ///
    /// With `is_resuming`, every stamp with these settings counts as complete: the interrupted run
    /// may have finished just before it was killed, and then only its stamps remain. Otherwise the
    /// run's own stamp counts if it `has_journal`, because its tasks may then be repeated.
    pub(crate) fn in_place<'a>(
        settings: &RunSettings,
        files: impl IntoIterator<Item = &'a DataFile>,
        is_resuming: bool,
        has_journal: bool,
    ) -> Self {
        let prefixes = settings.compute_stamp_prefixes();
        let mut origin = Digest::new();
        for file in files {
            origin
                .add_value(&file.relative_path)
                .add_value(&file.metadata.version);
        }
        let stamp = format!("{}{}", prefixes[0], origin.finish());
        let completed_prefixes = if is_resuming {
            prefixes.to_vec()
        } else if has_journal {
            vec![stamp.clone()]
        } else {
            Vec::new()
        };
        Self {
            prefixes,
            in_place_stamp: Some(stamp),
            completed_prefixes,
        }
    }

    /// Returns the stamps of the unfinished run whose journal has `settings` and `stored_stamps`.
    pub(crate) fn from_stored(
        settings: &RunSettings,
        stored_stamps: Option<&StoredStamps>,
    ) -> Self {
        let mut stamps = Self::new(settings);
        if let Some(stored) = stored_stamps {
            stamps.in_place_stamp = Some(stored.stamp.clone());
            stamps.completed_prefixes = if stored.stamp == stored.completed_prefix {
                vec![stored.stamp.clone()]
            } else {
                stamps.prefixes.to_vec()
            };
        }
        stamps
    }

    /// Returns what a journal stores for an in-place run, and `None` for another run.
    pub(crate) fn to_stored(&self) -> Option<StoredStamps> {
        Some(StoredStamps {
            stamp: self.in_place_stamp.clone()?,
            completed_prefix: self.completed_prefixes.first()?.clone(),
        })
    }

    /// Returns the stamp of every output, if the run is in place.
    pub(crate) fn in_place_stamp(&self) -> Option<&str> {
        self.in_place_stamp.as_deref()
    }

    /// Returns whether `stamp` marks a file that this in-place run must not rewrite again.
    pub(crate) fn is_completed(&self, stamp: &str) -> bool {
        self.completed_prefixes
            .iter()
            .any(|prefix| stamp.starts_with(prefix))
    }

    /// Returns whether `stamp` would mark a completed file of this in-place run, except that its
    /// hash keys differ.
    pub(crate) fn has_other_hash_key(&self, stamp: &str) -> bool {
        let prefix = &self.prefixes[0];
        self.completed_prefixes.contains(prefix)
            && stamp.split('.').next() == prefix.split('.').next()
            && !stamp.starts_with(prefix)
    }

    /// Returns the stamp of the new outputs that are made from `inputs`.
    pub(crate) fn compute_output_stamp<'a>(
        &self,
        inputs: impl IntoIterator<Item = StampedInput<'a>>,
    ) -> String {
        let mut origin = Digest::new();
        for input in inputs {
            origin
                .add_value(input.plan_id)
                .add_value(input.relative_path)
                .add_value(input.version);
            if let Some(digest) = input.derivation_digest {
                origin.add_value(digest);
            }
        }
        format!("{}{}", self.prefixes[0], origin.finish())
    }

    /// Compares `actual`, the stamp of an existing output, with the `expected` output stamp.
    pub(crate) fn compare_stamps(&self, expected: &str, actual: &str) -> StampMatch {
        let expected_origin = expected.strip_prefix(&self.prefixes[0]);
        let actual_origin = self
            .prefixes
            .iter()
            .find_map(|prefix| actual.strip_prefix(prefix));
        match actual_origin {
            None => StampMatch::Foreign,
            Some(_) if actual_origin == expected_origin => StampMatch::Current,
            Some(_) => StampMatch::Outdated,
        }
    }
}

impl From<[String; 2]> for StoredStamps {
    fn from([stamp, completed_prefix]: [String; 2]) -> Self {
        Self {
            stamp,
            completed_prefix,
        }
    }
}

impl From<StoredStamps> for [String; 2] {
    fn from(stamps: StoredStamps) -> Self {
        [stamps.stamp, stamps.completed_prefix]
    }
}
