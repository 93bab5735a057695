//! Pairs the fields of a struct with those of a target struct.

use std::collections::{HashMap, HashSet};

use crate::context::StepContext;
use crate::error::{Diagnostic, ErrorKind};
use crate::field_builder::FieldBuilder;
use crate::hint::{Setting, hint};
use crate::name::quote_name;
use crate::resolver::{IGNORE_CASE_EFFECT, NameIndex};

/// Returns, for each child of `target`, the index of the child of `source` with the same name.
///
/// A match in another letter case is reported unless the step ignores case, and so is an ambiguous
/// match. `source_path` is the path of `source`.
pub(crate) fn pair_by_name(
    source: &FieldBuilder,
    target: &FieldBuilder,
    source_path: &str,
    context: &mut StepContext,
) -> Vec<Option<usize>> {
    let source_names = NameIndex::new(source);
    let target_names = NameIndex::new(target);
    let mut paired_indices = HashSet::new();
    let mut source_indices = Vec::with_capacity(target.children.len());
    for target_child in &target.children {
        let name = target_child.name();
        let mut candidates = source_names.find_exact(name);
        let is_exact = !candidates.is_empty();
        if !is_exact {
            // A field that matches another target field exactly is not a candidate.
            candidates = source_names.find_ignoring_case(name).to_vec();
            candidates.retain(|&index| {
                let source_name = source.children[index].name();
                target_names.find_exact(source_name).is_empty()
            });
        }
        source_indices.push(candidates.first().copied());
        let Some(&index) = candidates.first() else {
            continue;
        };
        if !is_exact && !context.ignore_case {
            let path = source.format_child_path(source_path, index);
            let problem = format!(
                "differs from the target's {} in letter case",
                quote_name(name)
            );
            context.report_error(
                Diagnostic::for_field(ErrorKind::Mismatch, path, problem)
                    .with_hint(hint!(Setting::IgnoreCase, IGNORE_CASE_EFFECT)),
            );
        } else if candidates.len() > 1 || !paired_indices.insert(index) {
            context.report_error(Diagnostic::for_field(
                ErrorKind::Ambiguous,
                source.format_child_path(source_path, index),
                "cannot be paired by name: the name is not unique in the input or in the target",
            ));
        }
    }
    source_indices
}

/// Returns, for each child of `target`, the index of the child of `source` with the same field id.
///
/// Missing and duplicate ids are reported, with paths under `source_path` and `target_path`.
pub(crate) fn pair_by_field_id(
    source: &FieldBuilder,
    target: &FieldBuilder,
    source_path: &str,
    target_path: &str,
    context: &mut StepContext,
) -> Vec<Option<usize>> {
    index_field_ids(target, target_path, "target", context);
    let source_indices = index_field_ids(source, source_path, "input", context);
    target
        .children
        .iter()
        .map(|child| source_indices.get(&child.field_id()?).copied())
        .collect()
}

/// Maps the field id of each child of `parent` to its index, and reports missing and duplicate ids.
/// `schema_name` identifies the schema in those errors.
fn index_field_ids(
    parent: &FieldBuilder,
    parent_path: &str,
    schema_name: &str,
    context: &mut StepContext,
) -> HashMap<i32, usize> {
    let mut indices = HashMap::new();
    for (index, child) in parent.children.iter().enumerate() {
        let build_error = |kind, problem: String| {
            Diagnostic::for_field(kind, parent.format_child_path(parent_path, index), problem)
        };
        let Some(field_id) = child.field_id() else {
            let problem = format!("has no field id in the {schema_name}");
            context.report_error(build_error(ErrorKind::Mismatch, problem).with_hint(hint!(
                "assign ids first with ",
                Setting::Step("field-ids"),
                ", or use ",
                Setting::MatchByName
            )));
            continue;
        };
        if indices.insert(field_id, index).is_some() {
            let problem = format!("has the duplicate field id {field_id} in the {schema_name}");
            context.report_error(build_error(ErrorKind::Ambiguous, problem));
        }
    }
    indices
}
