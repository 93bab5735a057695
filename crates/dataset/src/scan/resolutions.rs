//! The results of the scans of one recipe, in the form that journals and tasks store.

use std::io;
use std::sync::Arc;

use arrow_schema::{Field, Schema};
use nestwright_schema_ops::Recipe;
use nestwright_schema_ops::plan::Resolution;
use serde::{Deserialize, Serialize};

use super::encoded_schema::EncodedSchema;
use crate::error::Result;

/// For each step that needed a scan, in order, the path and the result of each of its fields.
///
/// Unlike the resolved recipe, it can be serialized even if the recipe has a naming function.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Resolutions {
    steps: Vec<Vec<(String, StoredResolution)>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredResolution {
    /// A schema with one field.
    Type(EncodedSchema),
    Keys(Vec<String>),
}

impl Resolutions {
    pub(crate) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Returns `recipe`, for which the scans ran, with their results as explicit types and keys.
    pub(crate) fn apply_to(&self, recipe: &Recipe) -> Result<Recipe> {
        let mut recipe = recipe.clone();
        for stored_fields in &self.steps {
            let mut fields = Vec::with_capacity(stored_fields.len());
            for (path, resolution) in stored_fields {
                fields.push((path.clone(), resolution.decode()?));
            }
            recipe = recipe.resolve_next_step(fields)?;
        }
        Ok(recipe)
    }

    /// Appends `fields`, the result of the next step's scan.
    pub(super) fn add_step(&mut self, fields: &[(String, Resolution)]) -> Result<()> {
        let mut stored_fields = Vec::with_capacity(fields.len());
        for (path, resolution) in fields {
            stored_fields.push((path.clone(), StoredResolution::new(resolution)?));
        }
        self.steps.push(stored_fields);
        Ok(())
    }
}

impl StoredResolution {
    fn new(resolution: &Resolution) -> Result<Self> {
        Ok(match resolution {
            Resolution::Type(field) => {
                Self::Type(EncodedSchema::new(Arc::new(Schema::new(vec![
                    field.clone(),
                ])))?)
            }
            Resolution::Keys(keys) => Self::Keys(keys.clone()),
        })
    }

    fn decode(&self) -> Result<Resolution> {
        match self {
            Self::Keys(keys) => Ok(Resolution::Keys(keys.clone())),
            Self::Type(schema) => match &**schema.decode()?.fields() {
                [field] => Ok(Resolution::Type(Field::clone(field))),
                fields => {
                    let message = format!("a stored type has {} fields, expected 1", fields.len());
                    Err(io::Error::new(io::ErrorKind::InvalidData, message).into())
                }
            },
        }
    }
}
