//! The `nullify` step: replaces every value of a field with null.

use crate::context::{IfMissing, StepContext};
use crate::definition::path_list::{PathList, PathListStep};
use crate::definition::{ColumnScope, StepProperties, StepSyntax, ValueKind};
use crate::edit::conversion::nullify_field;
use crate::error::{Diagnostic, ErrorKind};
use crate::field_builder::FieldBuilder;
use crate::hint::{Setting, hint};
use crate::recipe::Recipe;

/// The step of [`Recipe::nullify`].
pub(super) type Nullify = PathList<NullifyStep>;

#[derive(Debug)]
pub(super) struct NullifyStep;

impl Recipe {
    /// Replaces every value of the fields at `paths` with null. Each field keeps its name and its
    /// type, and becomes nullable. A struct, list or map becomes null as a whole.
    pub fn nullify(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.append_step(Nullify::new(paths))
    }
}

impl PathListStep for NullifyStep {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "nullify",
        help: "Replace every value with null; names and types stay",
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
        for index_path in context.resolve_sensitive_paths(root, paths, IfMissing::Fail) {
            if root.is_in_map_key(&index_path) {
                let path = root.format_path(&index_path);
                let reason = "it is part of a map key";
                context.report_error(
                    Diagnostic::for_operation(ErrorKind::Type, "nullify", path, reason).with_hint(
                        hint!(
                            "nullify the map, or mask its keys with ",
                            Setting::Step("hash")
                        ),
                    ),
                );
            } else {
                nullify_field(root.get_descendant_mut(&index_path));
            }
        }
    }
}
