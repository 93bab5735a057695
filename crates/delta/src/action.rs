//! The actions of the log, with the field names of the Delta protocol.

use std::collections::BTreeMap;

use arrow_json::WriterBuilder;
use arrow_json::writer::JsonArray;
use delta_kernel::EngineData;
use delta_kernel::engine::arrow_data::EngineDataArrowExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// The number of leaves that get statistics, unless the table configures another.
const DEFAULT_INDEXED_LEAF_COUNT: usize = 32;

/// A data file of a table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AddFile {
    /// A URI reference, which [`TableStorage::resolve_path`](crate::TableStorage::resolve_path)
    /// resolves.
    pub path: String,
    /// The serialized value of each partition column, by its physical name. An empty string is
    /// null.
    pub partition_values: BTreeMap<String, Option<String>>,
    /// The size in bytes.
    pub size: u64,
    /// The time at which the file was created, in milliseconds since 1970.
    pub modification_time: i64,
    /// The statistics, as JSON text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
    /// The rows of the file that are not part of the table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
}

impl AddFile {
    /// Describes a new file of `size` bytes at the URI reference `path`.
    pub fn new(path: String, size: u64) -> Self {
        Self {
            path,
            size,
            modification_time: get_current_millis(),
            ..Self::default()
        }
    }
}

/// The location of a set of deleted rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    pub(crate) storage_type: String,
    pub(crate) path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) offset: Option<i32>,
    pub(crate) size_in_bytes: i32,
    /// The number of deleted rows.
    pub cardinality: i64,
}

/// The schema and the properties of a table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    /// The UUID of the table, which no commit changes.
    pub id: String,
    /// The name that the user gave to the table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The comment that the user gave to the table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    format: FileFormat,
    /// The logical schema, as Spark JSON. It includes the partition columns.
    pub schema_string: String,
    /// The logical names of the partition columns, outermost first.
    pub partition_columns: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    created_time: Option<i64>,
    /// The table properties.
    pub configuration: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct FileFormat {
    provider: String,
    options: BTreeMap<String, String>,
}

impl Metadata {
    /// Returns the metadata of a new table, with a random id and no properties.
    pub fn new(schema_string: String, partition_columns: Vec<String>) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            name: None,
            description: None,
            format: FileFormat {
                provider: "parquet".into(),
                options: BTreeMap::new(),
            },
            schema_string,
            partition_columns,
            created_time: Some(get_current_millis()),
            configuration: BTreeMap::new(),
        }
    }

    /// Returns whether the Boolean table property `key` is set and true.
    pub fn is_enabled(&self, key: &str) -> bool {
        let value = self.configuration.get(key);
        value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Returns how many leading leaves of a data file get statistics. If the table lists the
    /// columns instead, all leaves do.
    pub(crate) fn get_indexed_leaf_count(&self) -> usize {
        let properties = &self.configuration;
        if properties.contains_key("delta.dataSkippingStatsColumns") {
            return usize::MAX;
        }
        match properties.get("delta.dataSkippingNumIndexedCols") {
            // The value -1 selects all leaves.
            Some(count) => count.parse().unwrap_or(usize::MAX),
            None => DEFAULT_INDEXED_LEAF_COUNT,
        }
    }
}

/// Returns the current time in milliseconds since 1970.
pub(crate) fn get_current_millis() -> i64 {
    let elapsed = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_millis() as i64
}

/// Converts each row of `data`, a batch that the kernel has read from the log, to a `T`.
pub(crate) fn deserialize_rows<T: DeserializeOwned>(data: Box<dyn EngineData>) -> Result<Vec<T>> {
    let batch = data.try_into_record_batch()?;
    let mut writer = WriterBuilder::new()
        .with_explicit_nulls(true)
        .build::<_, JsonArray>(Vec::new());
    writer.write(&batch).map_err(Error::from_log_error)?;
    writer.finish().map_err(Error::from_log_error)?;
    serde_json::from_slice(&writer.into_inner()).map_err(Error::from_log_error)
}

/// Converts `action`, which the kernel has parsed, to the corresponding type of this crate.
pub(crate) fn convert_action<T: DeserializeOwned>(action: &impl Serialize) -> Result<T> {
    let value = serde_json::to_value(action);
    value
        .and_then(serde_json::from_value)
        .map_err(Error::from_log_error)
}
