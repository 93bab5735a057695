//! Combines the key-value metadata of the inputs.

use std::collections::BTreeSet;

use arrow_schema::Metadata;
use bytes::Bytes;

use super::geo::{GEO_KEY, GeoMetadata};
use super::pandas::{PANDAS_KEY, PandasMetadata};
use crate::footer::KeyValue;
use crate::key_value_metadata::InputMetadata;
use crate::merge::error::Incompatibility;
use crate::merge::input::MergeInput;
use crate::schema::{self, SchemaNode};
use crate::types::{Calendar, LogicalType};

/// Without this key, Spark rejects or rebases ancient dates, depending on its configuration.
const SPARK_VERSION_KEY: &str = "org.apache.spark.version";

/// The footer keys of an output that has the rows of some inputs.
#[derive(Clone)]
pub(crate) struct FooterKeys {
    /// The schema metadata that is equal in all inputs.
    common_metadata: Metadata,
    /// The entries that are equal in all inputs and are not text.
    opaque_entries: Vec<KeyValue>,
    /// The entries that describe stored values. Each comes from the first input that has it.
    value_entries: Metadata,
    /// The keys whose values differ between inputs.
    omitted_keys: BTreeSet<String>,
    geo: GeoMetadata,
    pandas: Option<PandasMetadata>,
    /// Spark's legacy calendar and the entries that declare it, if all inputs have the same one.
    legacy_calendar: Option<(Calendar, Vec<KeyValue>)>,
    /// Whether any input has INT96 values in the legacy calendar.
    has_legacy_int96: bool,
    pub has_embedded_schema: bool,
}

impl FooterKeys {
    /// Returns the keys of `input`, which is called `name` and has `columns` after its plan.
    pub(super) fn new(name: &str, input: &MergeInput, columns: &[SchemaNode]) -> Self {
        let stored_keys = input.file.stored_keys();
        let calendar = &stored_keys.calendar;
        let mut metadata = input.metadata().clone();
        let geo = GeoMetadata::new(name, &mut metadata, columns);
        let pandas = PandasMetadata::new(&mut metadata);

        let mut value_keys = vec![SPARK_VERSION_KEY.to_owned()];
        schema::for_each_leaf(columns, |path, _| {
            if let LogicalType::Spatial(spatial_type) = path[path.len() - 1].get_leaf_type().logical
            {
                value_keys.extend(spatial_type.crs.strip_prefix("projjson:").map(String::from));
            }
        });
        let mut value_entries = Metadata::new();
        for key in value_keys {
            if let Some(value) = metadata.remove(&key) {
                value_entries.insert(key, value);
            }
        }
        // The copies do not keep the footer of the input in memory.
        let copy_entry = |entry: &KeyValue| KeyValue {
            key: Bytes::copy_from_slice(&entry.key),
            value: entry.value.as_deref().map(Bytes::copy_from_slice),
        };
        let entries = stored_keys.footer_entries.iter();
        let calendar_entries = entries.filter(|entry| calendar.is_declared_by(&entry.key));
        Self {
            common_metadata: metadata,
            opaque_entries: stored_keys.iter_opaque_entries().map(copy_entry).collect(),
            value_entries,
            omitted_keys: BTreeSet::new(),
            geo,
            pandas,
            legacy_calendar: (calendar.is_legacy || calendar.is_legacy_int96)
                .then(|| (calendar.clone(), calendar_entries.map(copy_entry).collect())),
            has_legacy_int96: calendar.is_legacy_int96,
            has_embedded_schema: stored_keys.embedded_metadata.is_some(),
        }
    }

    /// Extends these keys to the inputs of `next`.
    pub(super) fn append(&mut self, next: Self) -> Result<(), Incompatibility> {
        self.geo.append(next.geo)?;
        if self.common_metadata != next.common_metadata {
            let (metadata, next_metadata) = (&mut self.common_metadata, &next.common_metadata);
            let keys = metadata.keys().chain(next_metadata.keys());
            let omitted_keys = keys.filter(|key| metadata.get(key) != next_metadata.get(key));
            self.omitted_keys.extend(omitted_keys.cloned());
            metadata.retain(|key, _| !self.omitted_keys.contains(key));
        }
        self.omitted_keys.extend(next.omitted_keys);
        self.opaque_entries
            .retain(|entry| next.opaque_entries.contains(entry));
        for (key, value) in next.value_entries.iter() {
            if !self.value_entries.contains_key(key) {
                self.value_entries.insert(key, value);
            }
        }
        if self.pandas.is_some() || next.pandas.is_some() {
            let both = self.pandas.take().zip(next.pandas);
            self.pandas = both.and_then(|(pandas, next_pandas)| pandas.merge(next_pandas));
            if self.pandas.is_none() {
                self.omitted_keys.insert(PANDAS_KEY.to_owned());
            }
        }
        let next_calendar = next.legacy_calendar.map(|(calendar, _)| calendar);
        self.legacy_calendar
            .take_if(|(calendar, _)| Some(&*calendar) != next_calendar.as_ref());
        self.has_legacy_int96 |= next.has_legacy_int96;
        self.has_embedded_schema |= next.has_embedded_schema;
        Ok(())
    }

    /// Returns whether some input has INT96 values in another calendar than the output.
    pub(crate) fn has_mixed_int96_calendars(&self) -> bool {
        self.has_legacy_int96 && self.legacy_calendar.is_none()
    }

    /// Returns the footer entries of an output. `may_split` is whether there can be several.
    ///
    /// With `embedded_columns`, they include an embedded schema of those columns. `extra_entries`
    /// replace any entry with the same key.
    pub(crate) fn build_entries(
        &self,
        may_split: bool,
        embedded_columns: Option<&[SchemaNode]>,
        extra_entries: &[(String, String)],
    ) -> Vec<KeyValue> {
        let mut metadata = self.common_metadata.clone();
        for (key, value) in self.value_entries.iter() {
            metadata.insert(key, value);
        }
        if let Some(geo) = self.geo.to_json() {
            metadata.insert(GEO_KEY, geo);
        }
        if let Some(pandas) = &self.pandas {
            metadata.insert(PANDAS_KEY, pandas.to_json(may_split));
        }
        let mut entries = self.opaque_entries.clone();
        if let Some((_, calendar_entries)) = &self.legacy_calendar {
            entries.extend_from_slice(calendar_entries);
        }
        let no_input = InputMetadata::default();
        entries.extend(no_input.build_output_entries(&metadata, embedded_columns, extra_entries));
        entries
    }

    /// Returns a message for each kind of metadata that an output with all the rows omits.
    pub(super) fn describe_omissions(&self) -> impl Iterator<Item = String> {
        let keys: Vec<_> = self
            .omitted_keys
            .iter()
            .map(|key| format!("{key:?}"))
            .collect();
        let omitted_keys = (!keys.is_empty()).then(|| {
            let keys = keys.join(", ");
            format!("the inputs differ in the metadata keys {keys}; they are omitted")
        });
        let omitted_index = self
            .pandas
            .as_ref()
            .and_then(PandasMetadata::describe_omitted_index);
        omitted_keys.into_iter().chain(omitted_index)
    }
}
