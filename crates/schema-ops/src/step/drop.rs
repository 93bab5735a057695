//! The `drop` step: removes fields at any depth.

use crate::context::{IfMissing, StepContext};
use crate::definition::path_list::{PathList, PathListStep};
use crate::definition::{ColumnScope, StepProperties, StepSyntax, ValueKind};
use crate::edit::removal::remove_fields;
use crate::field_builder::FieldBuilder;
use crate::recipe::Recipe;

/// The step of [`Recipe::drop`].
pub(super) type DropFields = PathList<DropFieldsStep>;

#[derive(Debug)]
pub(super) struct DropFieldsStep;

impl Recipe {
    /// Removes the fields at `paths`, at any depth. A struct that becomes empty is removed too.
    pub fn drop(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.append_step(DropFields::new(paths))
    }
}

impl PathListStep for DropFieldsStep {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "drop",
        help: "Remove fields at any depth",
        value_names: &["PATH,..."],
        value_kind: ValueKind::Text,
        example: r#"["user.email"]"#,
        options: &[],
    };

    fn get_properties(paths: &[String]) -> StepProperties<'_> {
        StepProperties {
            paths: paths.iter().collect(),
            scope: ColumnScope::Paths,
            can_restructure: false,
            selects_columns: false,
            specifies_types: false,
            dropped_paths: paths,
            has_naming_function: false,
        }
    }

    fn apply_step(paths: &[String], root: &mut FieldBuilder, context: &mut StepContext) {
        let fields = context.resolve_sensitive_paths(root, paths, IfMissing::Fail);
        remove_fields(root, fields, context);
    }
}
