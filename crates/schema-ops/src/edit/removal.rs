//! Selects and removes subtrees.

use crate::context::StepContext;
use crate::error::{Diagnostic, ErrorKind};
use crate::field_builder::{FieldBuilder, FieldKind, IndexPath};

/// Sorts `index_paths`, and removes each that equals another or is a descendant of another.
pub(crate) fn retain_outermost(index_paths: &mut Vec<IndexPath>) {
    index_paths.sort();
    index_paths.dedup_by(|next, previous| next.starts_with(previous));
}

/// Removes each child of `parent` whose element in `is_retained` is false.
pub(crate) fn retain_children(parent: &mut FieldBuilder, is_retained: Vec<bool>) {
    let mut is_retained = is_retained.into_iter();
    parent.children.retain(|_| is_retained.next() == Some(true));
}

/// Returns the error for dropping the field at `path`, which is a map key or is inside one.
pub(crate) fn build_map_key_error(path: String) -> Diagnostic {
    Diagnostic::for_operation(ErrorKind::Type, "drop", path, "it is part of a map key")
        .with_hint("drop the map, or explode it first")
}

/// Returns the error for dropping the map value at `path`.
pub(crate) fn build_map_value_error(path: String) -> Diagnostic {
    Diagnostic::for_operation(ErrorKind::Type, "drop", path, "a map requires a value")
}

/// Removes `fields`, and each struct that becomes empty, from `root`. `fields` are sorted, and none
/// is a descendant of another.
pub(crate) fn remove_fields(
    root: &mut FieldBuilder,
    mut fields: Vec<IndexPath>,
    context: &mut StepContext,
) {
    for key in fields.extract_if(.., |field| root.is_in_map_key(field)) {
        context.report_error(build_map_key_error(root.format_path(&key)));
    }
    remove_descendants(root, "", &fields, 0, context);
}

/// Removes `dropped_fields` from `parent`, whose path is `path`, and returns whether `parent`
/// became empty.
///
/// `dropped_fields` are sorted, and their first `depth` indices lead to `parent`.
fn remove_descendants(
    parent: &mut FieldBuilder,
    path: &str,
    dropped_fields: &[IndexPath],
    depth: usize,
    context: &mut StepContext,
) -> bool {
    let mut is_retained = vec![true; parent.children.len()];
    for group in dropped_fields.chunk_by(|left, right| left[depth] == right[depth]) {
        let index = group[0][depth];
        let child_path = parent.format_child_path(path, index);
        let child = &mut parent.children[index];
        let is_removed = group[0].len() == depth + 1
            || remove_descendants(child, &child_path, group, depth + 1, context);
        if is_removed && parent.kind == FieldKind::MapEntries {
            context.report_error(
                build_map_value_error(child_path).with_hint("drop the map, or explode it first"),
            );
            return false;
        }
        is_retained[index] = !is_removed;
    }
    retain_children(parent, is_retained);
    parent.children.is_empty()
}
