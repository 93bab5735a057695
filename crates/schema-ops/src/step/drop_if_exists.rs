//! The `drop-if-exists` step: like `drop`, but ignores paths that match no field.

use crate::context::{IfMissing, StepContext};
use crate::definition::path_list::{PathList, PathListStep};
use crate::definition::{ColumnScope, StepProperties, StepSyntax, ValueKind};
use crate::edit::removal::remove_fields;
use crate::field_builder::FieldBuilder;
use crate::recipe::Recipe;

/// The step of [`Recipe::drop_if_exists`].
pub(super) type DropIfExists = PathList<DropIfExistsStep>;

#[derive(Debug)]
pub(super) struct DropIfExistsStep;

impl Recipe {
    /// Like [`drop`](Self::drop), but ignores a path that matches no field. It is still an error if
    /// a path matches only in another letter case, leads into JSON text or a Variant, or names an
    /// entry of a map.
    pub fn drop_if_exists(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.append_step(DropIfExists::new(paths))
    }
}

impl PathListStep for DropIfExistsStep {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "drop-if-exists",
        help: "Remove fields at any depth, and ignore those that are missing",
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
        let fields = context.resolve_sensitive_paths(root, paths, IfMissing::Ignore);
        remove_fields(root, fields, context);
    }
}
