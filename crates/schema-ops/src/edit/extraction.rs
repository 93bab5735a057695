//! Copies a nested field to the top level.

use std::collections::HashSet;

use crate::error::{Diagnostic, ErrorKind};
use crate::field_builder::{FieldBuilder, FieldKind};

/// Returns the field at `index_path` as a top-level column called `name`.
///
/// Enclosing structs are removed, and make the column nullable if they are. Enclosing lists and
/// maps remain. Returns an error for a field in a map key.
pub(crate) fn extract_column(
    root: &FieldBuilder,
    index_path: &[usize],
    name: &str,
) -> Result<FieldBuilder, Diagnostic> {
    if root.is_in_map_key(index_path) {
        let path = root.format_path(index_path);
        let reason = "it is part of a map key";
        return Err(
            Diagnostic::for_operation(ErrorKind::Type, "extract", path, reason)
                .with_hint("explode the map first, which makes its key a struct field"),
        );
    }
    let mut column = root.get_descendant(index_path).clone();
    for depth in (1..index_path.len()).rev() {
        let parent = root.get_descendant(&index_path[..depth]);
        if parent.kind == FieldKind::Struct {
            column.set_nullable(column.field.is_nullable() || parent.field.is_nullable());
        } else {
            let index = index_path[depth];
            column.set_name(parent.children[index].name());
            // Only the value of a map has a preceding sibling: the key.
            let mut children = parent.children[..index].to_vec();
            children.push(column);
            column = parent.with_children(children);
        }
    }
    column.set_name(name);
    Ok(column)
}

/// Keeps the first occurrence of each field id in `fields` and their descendants, and clears the
/// others.
pub(crate) fn clear_duplicate_field_ids(fields: &mut [FieldBuilder]) {
    let mut seen_ids = HashSet::new();
    for field in fields {
        field.visit_mut(&mut |descendant| {
            if let Some(field_id) = descendant.field_id()
                && !seen_ids.insert(field_id)
            {
                descendant.clear_field_id();
            }
        });
    }
}
