//! The recipe and the options that determine a run's output, as journals store them.

use nestwright_exec::compute_key_check_values;
use nestwright_io::digest::compute_digest;
use nestwright_schema_ops::Recipe;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::field_digest::digest_fields;
use crate::error::Result;
use crate::options::RewriteOptions;

/// The entry with the check value of each `hash` step's key, which does not reveal the key.
const KEY_CHECKS_ENTRY: &str = "hash_key_checks";

/// The settings of a run as JSON. A naming function appears as a placeholder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct RunSettings {
    document: Value,
}

impl RunSettings {
    /// Fails if the environment lacks the key of a `hash` step.
    pub(crate) fn new(options: &RewriteOptions) -> Result<Self> {
        let schema = options.declared_schema.as_ref();
        let mut document = json!({
            "recipe": options.recipe.to_json_with_placeholders(),
            "compression": options.compression.map(|codec| codec.to_string()),
            "to": options.output_format,
            "schema": schema.map(|schema| digest_fields(schema.fields()).finish()),
            "patch_footer": options.patch_footer,
        });
        // A key is absent at its default, so that the digests of stored runs remain valid.
        let inference = Some(&options.inference).filter(|inference| !inference.is_default());
        let derivation = options.derivation.as_ref();
        for (key, value) in [
            ("csv_raw", json!(options.csv_raw)),
            ("inference", json!(inference)),
            ("partition_columns", json!(options.partition_columns)),
            ("filename_column", json!(options.filename_column)),
            ("single_file", json!(options.single_file)),
            ("target_file_size", json!(options.target_file_size)),
            ("row_group_size", json!(options.row_group_size)),
            (
                "table",
                json!(derivation.map(|table| table.describe_settings())),
            ),
        ] {
            if !matches!(value, Value::Null | Value::Bool(false)) {
                document[key] = value;
            }
        }
        let key_checks = compute_key_check_values(&options.recipe)?;
        if !key_checks.is_empty() {
            document[KEY_CHECKS_ENTRY] = key_checks.into();
        }
        Ok(Self { document })
    }

    /// Returns whether both settings have hash keys, and these differ.
    pub(crate) fn has_other_hash_key(&self, other: &Self) -> bool {
        let [checks, other_checks] =
            [self, other].map(|settings| settings.document.get(KEY_CHECKS_ENTRY));
        checks.is_some() && other_checks.is_some() && checks != other_checks
    }

    /// Returns whether a run with the `current` settings and `recipe` may resume the run that
    /// stored these settings.
    ///
    /// `lossy` may differ: it does not change the output of a file that succeeds without it.
    pub(crate) fn can_resume_with(&self, current: &Self, recipe: &Recipe) -> bool {
        let mut stored = self.clone();
        let Some(stored_recipe) = stored.document.get_mut("recipe") else {
            return false;
        };
        if let Ok(recipe) = serde_json::from_value::<Recipe>(stored_recipe.clone()) {
            *stored_recipe = recipe.to_json_with_placeholders();
        } else if stored_recipe.is_string() && recipe.has_naming_function() {
            // Version 1 stores such a recipe as unstructured text. The plan digests identify it.
            *stored_recipe = current.document["recipe"].clone();
        }
        stored.without_lossy() == current.without_lossy()
    }

    pub(crate) fn compute_digest(&self) -> String {
        compute_digest(self.document.to_string().as_bytes())
    }

    /// Returns the prefixes of the stamps of runs with these settings. New stamps have the first.
    ///
    /// The first ignores `lossy`, so that a run can be finished with it. Version 1 stamps have the
    /// second.
    pub(crate) fn compute_stamp_prefixes(&self) -> [String; 2] {
        [self.without_lossy(), self.clone()].map(Self::into_stamp_prefix)
    }

    /// Returns `settings.`, or `settings.keys.` if there are hash keys. Their separate digest
    /// identifies a stamp that differs only in them.
    fn into_stamp_prefix(mut self) -> String {
        let key_checks = self
            .document
            .as_object_mut()
            .and_then(|entries| entries.shift_remove(KEY_CHECKS_ENTRY));
        let digest = self.compute_digest();
        match key_checks {
            Some(checks) => format!(
                "{digest}.{}.",
                compute_digest(checks.to_string().as_bytes())
            ),
            None => format!("{digest}."),
        }
    }

    fn without_lossy(&self) -> Self {
        let mut settings = self.clone();
        if let Some(recipe) = settings.document.get_mut("recipe") {
            Recipe::remove_error_suppressing_options(recipe);
        }
        settings
    }
}
