//! The key-value metadata of a footer, and the metadata inside its embedded Arrow schema.
//!
//! A plan sees both as the metadata of the schema, and rewrites the entries that describe the
//! schema. This module merges the two for reading, and writes each entry back where it came from.

use arrow_schema::{Metadata, Schema};
use bytes::Bytes;

use crate::footer::KeyValue;
use crate::ipc_metadata::unescape_text;
use crate::schema::{EMBEDDED_SCHEMA_KEY, SchemaNode, encode_embedded_schema};
use crate::types::Calendar;

/// The prefix of this project's own keys. They describe one file, not its data, so they are not
/// copied to an output.
const RESERVED_PREFIX: &str = "nestwright.";

/// The key of the version of this crate that wrote a file.
const VERSION_KEY: &str = "nestwright.version";

/// Returns the footer entry for `key` and `value`, which may be escaped.
fn build_entry(key: &str, value: &str) -> KeyValue {
    KeyValue {
        key: Bytes::copy_from_slice(&unescape_text(key)),
        value: Some(Bytes::copy_from_slice(&unescape_text(value))),
    }
}

/// Returns whether `entry` describes the data, and so is copied to an output.
fn is_user_entry(entry: &KeyValue) -> bool {
    entry.key != EMBEDDED_SCHEMA_KEY && !entry.key.starts_with(RESERVED_PREFIX.as_bytes())
}

/// Returns the key and the value of `entry`, if both are UTF-8, as schema metadata requires.
fn get_entry_text(entry: &KeyValue) -> Option<(&str, &str)> {
    let key = str::from_utf8(&entry.key).ok()?;
    let value = str::from_utf8(entry.value.as_ref()?).ok()?;
    Some((key, value))
}

/// Returns the metadata of a file's schema: that of `embedded_schema`, overridden by
/// `footer_entries`.
///
/// The keys that declare a legacy `calendar` are omitted, because decoded values are not in it.
pub(crate) fn merge_metadata(
    footer_entries: &[KeyValue],
    embedded_schema: Option<&Schema>,
    calendar: &Calendar,
) -> Metadata {
    let mut metadata = embedded_schema
        .map(|schema| schema.metadata().clone())
        .unwrap_or_default();
    let user_entries = footer_entries.iter().filter(|entry| is_user_entry(entry));
    for (key, value) in user_entries.filter_map(get_entry_text) {
        metadata.insert(key, value);
    }
    metadata.retain(|key, _| !calendar.is_declared_by(key.as_bytes()));
    metadata
}

/// The key-value metadata of an input file. The default is that of a file without any.
#[derive(Default)]
pub(crate) struct InputMetadata {
    pub footer_entries: Vec<KeyValue>,
    /// The metadata of the embedded schema, if the file has a valid one.
    pub embedded_metadata: Option<Metadata>,
    /// The result of [`merge_metadata`].
    pub merged_metadata: Metadata,
    pub calendar: Calendar,
}

impl InputMetadata {
    /// Returns the footer entries that describe the data but are not text, so that no plan sees them.
    pub(crate) fn iter_opaque_entries(&self) -> impl Iterator<Item = &KeyValue> {
        let entries = self
            .footer_entries
            .iter()
            .filter(|entry| is_user_entry(entry));
        entries.filter(|entry| {
            get_entry_text(entry).is_none() && !self.calendar.is_declared_by(&entry.key)
        })
    }

    /// Returns the footer entries of an output file whose schema has `output_metadata`.
    ///
    /// With `embedded_columns`, they include an embedded schema of those columns. `extra_entries`
    /// are added last, and replace any entry with the same key.
    pub(crate) fn build_output_entries(
        &self,
        output_metadata: &Metadata,
        embedded_columns: Option<&[SchemaNode]>,
        extra_entries: &[(String, String)],
    ) -> Vec<KeyValue> {
        let mut entries: Vec<_> = self
            .footer_entries
            .iter()
            .filter_map(|entry| self.update_entry(entry, output_metadata))
            .collect();
        for (key, value) in self.iter_added_entries(output_metadata) {
            let entry = build_entry(key, value);
            // Some readers reject a footer entry that is not UTF-8. The embedded schema keeps it.
            if get_entry_text(&entry).is_some() {
                entries.push(entry);
            }
        }
        if let Some(columns) = embedded_columns {
            let embedded_schema =
                encode_embedded_schema(columns, self.build_embedded_metadata(output_metadata));
            entries.push(KeyValue {
                key: EMBEDDED_SCHEMA_KEY.into(),
                value: Some(embedded_schema.into()),
            });
        }
        entries.push(build_entry(VERSION_KEY, env!("CARGO_PKG_VERSION")));
        for (key, value) in extra_entries {
            entries.retain(|entry| entry.key != key.as_str());
            entries.push(build_entry(key, value));
        }
        entries
    }

    /// Returns the input footer `entry` as it is in a file with `output_metadata`, or `None` if it
    /// is removed. An entry that the plan could not see is preserved.
    fn update_entry(&self, entry: &KeyValue, output_metadata: &Metadata) -> Option<KeyValue> {
        if !is_user_entry(entry) {
            return None;
        }
        if !self.calendar.is_declared_by(&entry.key)
            && let Some((key, _)) = get_entry_text(entry)
        {
            if !output_metadata.contains_key(key) {
                return None;
            }
            if let Some(value) = self.get_changed_value(key, output_metadata) {
                return Some(build_entry(key, value));
            }
        }
        Some(entry.clone())
    }

    /// Returns the metadata of the embedded schema of a file with `output_metadata`.
    fn build_embedded_metadata(&self, output_metadata: &Metadata) -> Metadata {
        // pyarrow takes a table's metadata from the embedded schema alone, so an embedded schema
        // that the input did not have gets every entry.
        let input_metadata = self
            .embedded_metadata
            .as_ref()
            .unwrap_or(&self.merged_metadata);
        let retained_entries = input_metadata
            .iter()
            .filter(|(key, _)| output_metadata.contains_key(key));
        let mut metadata = Metadata::new();
        for (key, value) in retained_entries.chain(self.iter_added_entries(output_metadata)) {
            let changed_value = self.get_changed_value(key, output_metadata);
            metadata.insert(key, changed_value.unwrap_or(value));
        }
        metadata
    }

    /// Returns the entries of `output_metadata` whose keys the input schema does not have.
    fn iter_added_entries<'a>(
        &'a self,
        output_metadata: &'a Metadata,
    ) -> impl Iterator<Item = (&'a String, &'a String)> {
        output_metadata.iter().filter(|(key, _)| {
            !self.merged_metadata.contains_key(key) && *key != EMBEDDED_SCHEMA_KEY
        })
    }

    /// Returns the value of `key` in `output_metadata`, if it differs from the input schema's.
    fn get_changed_value<'a>(
        &self,
        key: &str,
        output_metadata: &'a Metadata,
    ) -> Option<&'a String> {
        output_metadata
            .get(key)
            .filter(|&value| Some(value) != self.merged_metadata.get(key))
    }
}
