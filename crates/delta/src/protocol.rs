//! The protocol of a table: which features it has, and which of them this crate can write.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// The protocol versions from which the features are listed by name.
const FEATURES_READER_VERSION: u32 = 3;
const FEATURES_WRITER_VERSION: u32 = 7;

/// The features that each legacy writer version adds to the one before it.
const LEGACY_WRITER_FEATURES: [(u32, &str); 7] = [
    (2, "appendOnly"),
    (2, "invariants"),
    (3, "checkConstraints"),
    (4, "changeDataFeed"),
    (4, "generatedColumns"),
    (5, COLUMN_MAPPING),
    (6, "identityColumns"),
];
const COLUMN_MAPPING: &str = "columnMapping";

/// The other features under which a commit that adds and removes whole files is valid.
const WRITABLE_FEATURES: [&str; 14] = [
    "allowColumnDefaults",
    "checkpointProtection",
    "deletionVectors",
    "domainMetadata",
    "inCommitTimestamp",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantShredding-preview",
    "variantType",
    "variantType-preview",
];

/// What readers and writers of a table must implement. The default is that of a new plain table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    min_reader_version: u32,
    min_writer_version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    reader_features: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writer_features: Option<BTreeSet<String>>,
}

impl Default for Protocol {
    fn default() -> Self {
        Self {
            min_reader_version: 1,
            min_writer_version: 2,
            reader_features: None,
            writer_features: None,
        }
    }
}

impl Protocol {
    /// Returns whether the table supports `feature`, by name or through a legacy version.
    pub fn has_feature(&self, feature: &str) -> bool {
        self.list_writer_features().contains(feature)
    }

    /// Returns whether readers honor the table's column mapping mode.
    pub(crate) fn has_column_mapping(&self) -> bool {
        let mut features = self.reader_features.iter().flatten();
        self.min_reader_version == 2 || features.any(|feature| feature == COLUMN_MAPPING)
    }

    /// Adds `feature`, which both readers and writers must implement, such as `timestampNtz`.
    pub fn add_reader_feature(&mut self, feature: &str) {
        if self.has_feature(feature) {
            return;
        }
        let mut writer_features = self.list_writer_features();
        let reader_features = self.reader_features.get_or_insert_default();
        if self.min_reader_version == 2 {
            reader_features.insert(COLUMN_MAPPING.into());
        }
        reader_features.insert(feature.into());
        writer_features.extend(reader_features.iter().cloned());
        self.writer_features = Some(writer_features);
        self.min_reader_version = FEATURES_READER_VERSION;
        self.min_writer_version = FEATURES_WRITER_VERSION;
    }

    /// Returns [`Error::UnsupportedFeatures`] unless this crate can commit to the table.
    pub fn check_writable(&self) -> Result<()> {
        let mut features = self.list_writer_features();
        features.retain(|feature| {
            !WRITABLE_FEATURES.contains(&feature.as_str())
                && !LEGACY_WRITER_FEATURES
                    .iter()
                    .any(|(_, name)| name == feature)
        });
        if self.min_writer_version > FEATURES_WRITER_VERSION {
            features.insert(format!("minWriterVersion {}", self.min_writer_version));
        }
        if features.is_empty() {
            return Ok(());
        }
        Err(Error::UnsupportedFeatures(features.into_iter().collect()))
    }

    fn list_writer_features(&self) -> BTreeSet<String> {
        if self.min_writer_version >= FEATURES_WRITER_VERSION {
            return self.writer_features.clone().unwrap_or_default();
        }
        LEGACY_WRITER_FEATURES
            .iter()
            .filter(|(version, _)| *version <= self.min_writer_version)
            .map(|(_, name)| name.to_string())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parse_protocol(value: Value) -> Protocol {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn upgrade_lists_the_features_of_the_legacy_versions() {
        let mut protocol = parse_protocol(json!({"minReaderVersion": 2, "minWriterVersion": 5}));
        protocol.add_reader_feature("timestampNtz");
        let expected = json!({
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": ["columnMapping", "timestampNtz"],
            "writerFeatures": [
                "appendOnly", "changeDataFeed", "checkConstraints", "columnMapping",
                "generatedColumns", "invariants", "timestampNtz",
            ],
        });
        assert_eq!(protocol, parse_protocol(expected));
        assert!(protocol.check_writable().is_ok());
    }

    #[test]
    fn unsupported_writer_features_are_named() {
        let protocol = parse_protocol(json!({
            "minReaderVersion": 1,
            "minWriterVersion": 7,
            "writerFeatures": ["rowTracking", "domainMetadata", "futureFeature"],
        }));
        let Err(Error::UnsupportedFeatures(features)) = protocol.check_writable() else {
            panic!("expected unsupported features");
        };
        assert_eq!(features, ["futureFeature", "rowTracking"]);
    }
}
