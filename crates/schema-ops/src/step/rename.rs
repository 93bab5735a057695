//! The `rename` and `rename-if-exists` steps: assign new names to fields at any depth.

use serde_json::Value;

use crate::context::{IfMissing, StepContext};
use crate::definition::items::{
    collect_pairs, deserialize_named_paths, iter_names, iter_paths, parse_list, parse_named_path,
    serialize_named_paths,
};
use crate::definition::{
    ArgumentError, Arguments, ColumnScope, ParseContext, SerializedStep, Step, StepDefinition,
    StepOptions, StepProperties, StepSyntax, ValueKind,
};
use crate::edit::renaming::rename_paths;
use crate::error::{Diagnostic, Error};
use crate::field_builder::FieldBuilder;
use crate::recipe::Recipe;

pub(super) type Rename = RenameStep<false>;
pub(super) type RenameIfExists = RenameStep<true>;

/// The arguments of [`Recipe::rename`] or, with `IF_EXISTS`, of [`Recipe::rename_if_exists`].
#[derive(Debug)]
pub(super) struct RenameStep<const IF_EXISTS: bool> {
    /// Pairs of a path and a new name.
    renames: Vec<(String, String)>,
}

impl Recipe {
    /// Renames the field at each path, at any depth. Each item is a path and a new name.
    pub fn rename(
        self,
        renames: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let renames = collect_pairs(renames);
        self.append_step(Rename { renames })
    }

    /// Like [`rename`](Self::rename), but ignores a path that matches no field. A path that matches
    /// only in another letter case is still an error.
    pub fn rename_if_exists(
        self,
        renames: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let renames = collect_pairs(renames);
        self.append_step(RenameIfExists { renames })
    }

    /// Spark's `withColumnRenamed`: [`rename_if_exists`](Self::rename_if_exists) for one field.
    pub fn with_column_renamed(self, path: impl Into<String>, name: impl Into<String>) -> Self {
        self.rename_if_exists([(path, name)])
    }
}

impl<const IF_EXISTS: bool> StepDefinition for RenameStep<IF_EXISTS> {
    const SYNTAX: StepSyntax = StepSyntax {
        name: if IF_EXISTS {
            "rename-if-exists"
        } else {
            "rename"
        },
        help: if IF_EXISTS {
            "Rename fields at any depth, and ignore those that are missing"
        } else {
            "Rename fields at any depth"
        },
        value_names: &["PATH=NAME,..."],
        value_kind: ValueKind::Text,
        example: r#"["user.id=user_id"]"#,
        options: &[],
    };

    fn parse_flag(values: &[&str], _context: &mut ParseContext<'_>) -> Result<Self, Error> {
        let renames = parse_list(values[0], parse_named_path)?;
        Ok(Self { renames })
    }

    fn deserialize_value(value: &Value, _options: &StepOptions) -> Result<Self, Error> {
        let renames = deserialize_named_paths(value)?;
        Ok(Self { renames })
    }

    fn from_arguments(
        arguments: &mut Arguments,
        _options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let renames = arguments.take_next().into_text_entries()?;
        Ok(Self { renames })
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        serialize_named_paths(&self.renames).map(SerializedStep::new)
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: iter_paths(&self.renames).collect(),
            scope: ColumnScope::PathsAndNames(iter_names(&self.renames).collect()),
            can_restructure: false,
            selects_columns: false,
            specifies_types: false,
            dropped_paths: &[],
            has_naming_function: false,
        }
    }

    fn to_optional_rename(&self) -> Option<Step> {
        let renames = self.renames.clone();
        Some(Step::new(RenameIfExists { renames }))
    }

    fn validate_arguments(&self) -> Vec<Diagnostic> {
        Vec::new()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let if_missing = if IF_EXISTS {
            IfMissing::Ignore
        } else {
            IfMissing::Fail
        };
        rename_paths(&self.renames, if_missing, root, context);
    }
}
