//! The parsed form of the types that override inference.

use std::collections::{BTreeMap, HashSet};

use arrow_schema::Field;
use nestwright_schema_ops::resolve_typed_path;

use super::options::InferenceOptions;
use crate::error::{Error, ErrorKind};
use crate::leaves::append_name;

/// The overridden fields that have not been used, by their canonical path.
#[derive(Default)]
pub(super) struct FieldTypes {
    fields: BTreeMap<String, Field>,
    /// The paths of all their ancestors.
    ancestor_paths: HashSet<String>,
}

impl FieldTypes {
    pub(super) fn new(options: &InferenceOptions) -> Result<Self, Error> {
        let mut types = Self::default();
        for (path, ddl) in &options.field_types {
            let (names, field) = resolve_typed_path(path, &ddl.as_str().into())
                .map_err(|error| ErrorKind::InvalidFieldType(error.to_string()))?;
            let mut path = String::new();
            for name in names {
                types.ancestor_paths.insert(path.clone());
                append_name(&mut path, &name);
            }
            if types.fields.insert(path.clone(), field).is_some() {
                return Err(build_overlap_error(&path));
            }
        }
        let mut paths = types.fields.keys();
        match paths.find(|path| types.ancestor_paths.contains(*path)) {
            Some(path) => Err(build_overlap_error(path)),
            None => Ok(types),
        }
    }

    /// Removes and returns the field that overrides `path`.
    pub(super) fn take_field(&mut self, path: &str) -> Option<Field> {
        self.fields.remove(path)
    }

    /// Returns whether an overridden field is inside the field `path`.
    pub(super) fn has_descendant(&self, path: &str) -> bool {
        self.ancestor_paths.contains(path)
    }

    /// Fails if a field has not been taken.
    pub(super) fn check_all_used(&self) -> Result<(), Error> {
        match self.fields.keys().next() {
            Some(path) => Err(Error::from(ErrorKind::FieldNotFound).with_path(path)),
            None => Ok(()),
        }
    }
}

impl InferenceOptions {
    /// Checks the options without an input.
    ///
    /// # Errors
    ///
    /// If a path or a type is malformed, or if a field has two types.
    pub fn validate(&self) -> Result<(), Error> {
        FieldTypes::new(self).map(drop)
    }
}

fn build_overlap_error(path: &str) -> Error {
    let message = "a type is given twice, or for both this field and a field inside it";
    Error::from(ErrorKind::InvalidFieldType(message.into())).with_path(path)
}
