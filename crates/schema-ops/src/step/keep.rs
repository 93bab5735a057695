//! The `keep` step: removes all fields except the listed ones, and preserves the nesting.

use crate::context::StepContext;
use crate::definition::path_list::{PathList, PathListStep};
use crate::definition::{ColumnScope, StepProperties, StepSyntax, ValueKind};
use crate::edit::removal::{build_map_value_error, retain_children, retain_outermost};
use crate::field_builder::{FieldBuilder, FieldKind, IndexPath, MAP_VALUE_INDEX};
use crate::recipe::Recipe;

/// The step of [`Recipe::keep`].
pub(super) type Keep = PathList<KeepStep>;

#[derive(Debug)]
pub(super) struct KeepStep;

impl Recipe {
    /// Removes every field that is not at, inside or above one of `paths`. Nesting and order are
    /// preserved.
    pub fn keep(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.append_step(Keep::new(paths))
    }
}

impl PathListStep for KeepStep {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "keep",
        help: "Remove all other fields, and preserve the nesting",
        value_names: &["PATH,..."],
        value_kind: ValueKind::Text,
        example: r#"["id", "user.name"]"#,
        options: &[],
    };

    fn get_properties(paths: &[String]) -> StepProperties<'_> {
        StepProperties {
            paths: paths.iter().collect(),
            scope: ColumnScope::All,
            can_restructure: false,
            selects_columns: true,
            specifies_types: false,
            dropped_paths: &[],
            has_naming_function: false,
        }
    }

    fn apply_step(paths: &[String], root: &mut FieldBuilder, context: &mut StepContext) {
        let mut kept_fields = context.resolve_paths(root, paths).concat();
        retain_outermost(&mut kept_fields);
        retain_descendants(root, "", &kept_fields, 0, context);
    }
}

/// Removes the descendants of `parent`, whose path is `path`, that `kept_fields` do not include.
///
/// `kept_fields` are sorted, and their first `depth` indices lead to `parent`. A map always keeps
/// its whole key.
fn retain_descendants(
    parent: &mut FieldBuilder,
    path: &str,
    kept_fields: &[IndexPath],
    depth: usize,
    context: &mut StepContext,
) {
    let mut is_retained = vec![false; parent.children.len()];
    for group in kept_fields.chunk_by(|left, right| left[depth] == right[depth]) {
        let index = group[0][depth];
        is_retained[index] = true;
        if group[0].len() > depth + 1 && !parent.is_map_key(index) {
            let child_path = parent.format_child_path(path, index);
            let child = &mut parent.children[index];
            retain_descendants(child, &child_path, group, depth + 1, context);
        }
    }
    if parent.kind != FieldKind::MapEntries {
        retain_children(parent, is_retained);
    } else if !is_retained[MAP_VALUE_INDEX] {
        let value_path = parent.format_child_path(path, MAP_VALUE_INDEX);
        context.report_error(
            build_map_value_error(value_path).with_hint("keep the whole map, or explode it first"),
        );
    }
}
