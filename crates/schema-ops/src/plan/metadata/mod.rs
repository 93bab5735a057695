//! Rewrites the descriptions of a schema that other tools store in its metadata.
//!
//! Readers trust these over the actual schema, so a stale one causes wrong data without an error.
//! Each is rewritten to describe a stage's output, or is removed.

mod geo;
mod huggingface;
mod lineage;
mod numpy;
mod pandas;
mod range_index;
mod spark;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::sync::Arc;

use arrow_schema::{Metadata, Schema};
use serde_json::Value;

use self::geo::NestedGeometryError;
use self::lineage::StageLineage;
use super::opaque::GEO_KEY;
use super::stage::{Note, Plan, Stage};
use crate::error::{Diagnostic, Error};
use crate::text::SPARK_SCHEMA_KEY;

impl Stage {
    /// Updates the metadata of the output schema to describe the output, and returns a note for
    /// each key that was removed.
    ///
    /// The keys of Spark, pandas, GeoParquet and Hugging Face are rewritten. Other known copies of
    /// the schema, such as Avro's and Iceberg's, are removed unless the stage changes nothing. Any
    /// other key is kept.
    pub(crate) fn update_output_metadata(&mut self) -> Result<Vec<Note>, NestedGeometryError> {
        let (metadata, notes) = self.rewrite_metadata(self.inputs().schema().metadata())?;
        let output = match self {
            Self::Reshape(stage) => &mut stage.output,
            Self::Explode(stage) => &mut stage.output,
            Self::Transform(stage) => &mut stage.output,
        };
        if metadata != *output.metadata() {
            *output = Arc::new(Schema::new_with_metadata(output.fields().clone(), metadata));
        }
        Ok(notes)
    }

    /// Returns the output's metadata for an input with `input_metadata`, and a note for each key
    /// that is removed.
    fn rewrite_metadata(
        &self,
        input_metadata: &Metadata,
    ) -> Result<(Metadata, Vec<Note>), NestedGeometryError> {
        let lineage = LazyCell::new(|| StageLineage::new(self));
        let mut metadata = input_metadata.clone();
        let mut notes = Vec::new();
        for (key, text) in input_metadata {
            let Some(format) = MetadataFormat::from_key(key) else {
                continue;
            };
            match format.rewrite_value(text, &lineage)? {
                Some(new_text) => {
                    metadata.insert(key, new_text);
                }
                None => {
                    metadata.remove(key);
                    notes.push(Note::KeyRemoved { key: key.clone() });
                }
            }
        }
        Ok((metadata, notes))
    }
}

impl Plan {
    /// Returns the output's metadata for an input that has the plan's fields but `input_metadata`.
    ///
    /// # Errors
    ///
    /// If `input_metadata` declares a GeoParquet geometry column that the plan nests.
    pub fn derive_output_metadata(&self, input_metadata: &Metadata) -> Result<Metadata, Error> {
        let mut metadata = input_metadata.clone();
        if iter_schema_entries(input_metadata).eq(iter_schema_entries(self.input().metadata())) {
            metadata.retain(|key, _| MetadataFormat::from_key(key).is_none());
            metadata.extend(iter_schema_entries(self.output().metadata()));
            return Ok(metadata);
        }
        for stage in self.stages() {
            (metadata, _) = stage
                .rewrite_metadata(&metadata)
                .map_err(Diagnostic::from)?;
        }
        Ok(metadata)
    }
}

/// Returns the entries of `metadata` that describe the schema.
fn iter_schema_entries(metadata: &Metadata) -> impl Iterator<Item = (&String, &String)> {
    metadata
        .iter()
        .filter(|(key, _)| MetadataFormat::from_key(key).is_some())
}

/// The format of a metadata value that describes the schema.
#[derive(Clone, Copy)]
enum MetadataFormat {
    Spark,
    Pandas,
    /// `DataFrame.attrs`, which has no fixed structure but often contains column names.
    PandasAttributes,
    GeoParquet,
    HuggingFace,
    /// A copy of the schema in a format that is not rewritten.
    Unsupported,
}

impl MetadataFormat {
    /// Returns the format of the value of `key`, or `None` if it does not describe the schema.
    fn from_key(key: &str) -> Option<Self> {
        Some(match key {
            SPARK_SCHEMA_KEY => Self::Spark,
            pandas::PANDAS_KEY => Self::Pandas,
            "PANDAS_ATTRS" => Self::PandasAttributes,
            GEO_KEY => Self::GeoParquet,
            "huggingface" => Self::HuggingFace,
            "parquet.avro.schema"
            | "avro.schema"
            | "thrift.class"
            | "thrift.descriptor"
            | "pig.schema"
            | "iceberg.schema"
            | "gdal:schema"
            | "ARROW:schema" => Self::Unsupported,
            _ if key.starts_with("parquet.proto.") || key.starts_with("dremio.arrow.schema") => {
                Self::Unsupported
            }
            _ => return None,
        })
    }

    /// Rewrites `text`, which describes the input of the stage with `lineage`, for its output.
    /// Returns `None` if the key must be removed.
    fn rewrite_value(
        self,
        text: &str,
        lineage: &StageLineage,
    ) -> Result<Option<String>, NestedGeometryError> {
        Ok(match self {
            Self::Spark => spark::rewrite_metadata(text, lineage),
            Self::Pandas => edit_json(text, |json| pandas::rewrite_metadata(json, lineage)),
            Self::PandasAttributes => edit_json(text, |json| {
                pandas::remove_dropped_names(json, lineage);
                Some(())
            }),
            Self::GeoParquet => {
                geo::check_geometries_not_nested(text, lineage)?;
                edit_json(text, |json| geo::rewrite_metadata(json, lineage))
            }
            Self::HuggingFace => {
                edit_json(text, |json| huggingface::rewrite_metadata(json, lineage))
            }
            Self::Unsupported => lineage.is_identity().then(|| text.to_owned()),
        })
    }
}

/// Applies `edit` to the JSON object `text`. Returns `text` byte for byte if the edit changes
/// nothing, and `None` if `text` is not an object or `edit` returns `None`.
fn edit_json(text: &str, edit: impl FnOnce(&mut Value) -> Option<()>) -> Option<String> {
    let mut json: Value = serde_json::from_str(text).ok().filter(Value::is_object)?;
    // Texts are compared because, unlike values, they differ if only the order of members does.
    let original_text = json.to_string();
    edit(&mut json)?;
    let edited_text = json.to_string();
    Some(if edited_text == original_text {
        text.to_owned()
    } else {
        edited_text
    })
}
