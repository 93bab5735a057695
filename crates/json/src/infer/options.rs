//! The settings with which a user adjusts inference.

use nestwright_schema_ops::Type;
use nestwright_schema_ops::text::format_type;
use serde::{Deserialize, Serialize};

/// What inference does with a *mixed* field, whose values have several JSON kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnConflict {
    /// The field is a string if all its values are scalars, and otherwise JSON text.
    #[default]
    Text,
    /// The field is an error, unless the recipe drops it.
    Error,
}

/// Overrides the inferred types of JSON fields, and selects the handling of mixed fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct InferenceOptions {
    /// The path of each overridden field, and its type as Spark DDL.
    pub field_types: Vec<(String, String)>,
    /// The handling of mixed fields that are not in `field_types`.
    pub on_conflict: OnConflict,
}

impl InferenceOptions {
    /// Reads the field at `path` as `data_type` instead of inferring its type.
    ///
    /// As in a step, `path` passes through arrays, and through the `value` of a map.
    pub fn add_field_type(&mut self, path: impl Into<String>, data_type: impl Into<Type>) {
        let ddl = match data_type.into() {
            Type::Ddl(ddl) => ddl,
            Type::Arrow(data_type) => format_type(&data_type),
            Type::Field(field) => format_type(field.data_type()),
        };
        self.field_types.push((path.into(), ddl));
    }

    /// Returns whether no option is set.
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
