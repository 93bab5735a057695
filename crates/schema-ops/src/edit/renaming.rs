//! Renames fields, and reports the name collisions that result.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::collision::{OnCollision, add_suffixes};
use super::sql_name::shorten_sql_name;
use crate::context::{IfMissing, StepContext};
use crate::definition::items::{iter_names, iter_quoted_paths};
use crate::error::{Diagnostic, ErrorKind};
use crate::field_builder::{FieldBuilder, FieldKind, IndexPath};
use crate::hint::{Hint, Setting, hint};
use crate::path::{append_name, join_names};
use crate::positional::PositionalResult;

/// Returns the new name of the field whose path has the given segments.
type ComputeName<'a> = &'a dyn Fn(&[&str]) -> Result<String, Diagnostic>;

/// How [`rename_every_field`] keeps the names of siblings unique.
#[derive(Clone, Copy, Default)]
pub(crate) struct NameRules {
    /// `None` for a step without that option, in which a collision is an error.
    pub(crate) on_collision: Option<OnCollision>,
    /// Whether names are SQL identifiers: duplicates in the input collide too, and a suffix must
    /// not exceed the length limit.
    pub(crate) is_sql: bool,
}

impl NameRules {
    fn build_collision_hint(self) -> Hint {
        match self.on_collision {
            Some(_) => hint!(
                "rename or drop one of them first, or use ",
                Setting::OnCollisionSuffix
            ),
            None => hint!("rename or drop one of them first"),
        }
    }
}

/// Renames the fields that the path of each of `renames` matches to the name beside it.
pub(crate) fn rename_paths(
    renames: &[(String, String)],
    if_missing: IfMissing,
    root: &mut FieldBuilder,
    context: &mut StepContext,
) {
    let matches = context.resolve_paths_with(root, iter_quoted_paths(renames), if_missing);
    let renames = context.zip_unique_matches(root, matches, iter_names(renames));
    rename_fields(&renames, root, context);
}

/// Applies all `renames` simultaneously, so that two fields can exchange their names.
pub(crate) fn rename_fields(
    renames: &[(IndexPath, impl AsRef<str>)],
    root: &mut FieldBuilder,
    context: &mut StepContext,
) {
    apply_renames(renames, NameRules::default(), root, context);
}

/// Like [`rename_fields`], with the collision hint of `rules`.
fn apply_renames(
    renames: &[(IndexPath, impl AsRef<str>)],
    rules: NameRules,
    root: &mut FieldBuilder,
    context: &mut StepContext,
) {
    let mut renames_by_parent = BTreeMap::<&[usize], Vec<_>>::new();
    for (index_path, name) in renames {
        match index_path.split_last() {
            Some((&index, parent)) if !root.is_map_key_or_value(index_path) => {
                let parent_renames = renames_by_parent.entry(parent).or_default();
                parent_renames.push((index, name.as_ref()));
            }
            _ => context.report_error(Diagnostic::for_operation(
                ErrorKind::Type,
                "rename",
                root.format_path(index_path),
                "it is the key or the value of a map",
            )),
        }
    }
    // Descendants are renamed before their ancestors, so that errors contain the old paths.
    for (parent, parent_renames) in renames_by_parent.into_iter().rev() {
        let parent_path = root.format_path(parent);
        let siblings = &mut root.get_descendant_mut(parent).children;
        let mut old_names = HashMap::new();
        for (index, name) in parent_renames {
            let old_name = siblings[index].name().to_owned();
            if siblings[index].set_name(name) || rules.is_sql {
                old_names.insert(index, old_name);
            }
        }
        let format_old_path = |index| match old_names.get(&index) {
            Some(old_name) => append_name(&parent_path, old_name),
            None => append_name(&parent_path, siblings[index].name()),
        };
        context.check_unique_names(
            siblings,
            |index| old_names.contains_key(&index),
            format_old_path,
            || rules.build_collision_hint(),
        );
    }
}

/// Renames every field of every struct to the result of `compute_name`, which receives the old
/// segments of the field's path. If it fails, nothing is renamed.
pub(crate) fn rename_every_field(
    compute_name: ComputeName<'_>,
    rules: NameRules,
    root: &mut FieldBuilder,
    context: &mut StepContext,
) {
    let mut collector = RenameCollector {
        compute_name,
        rules,
        index_path: IndexPath::new(),
        segments: Vec::new(),
        renames: Vec::new(),
    };
    let result = collector.visit_children(root, context);
    let renames = collector.renames;
    if context.ok_or_report(result).is_some() {
        apply_renames(&renames, rules, root, context);
    }
}

/// A pre-order traversal that collects the fields whose names change.
struct RenameCollector<'a> {
    compute_name: ComputeName<'a>,
    rules: NameRules,
    /// The field that is being visited.
    index_path: IndexPath,
    /// The path segments of that field.
    segments: Vec<&'a str>,
    renames: Vec<(IndexPath, String)>,
}

impl<'a> RenameCollector<'a> {
    fn visit_children(
        &mut self,
        parent: &'a FieldBuilder,
        context: &mut StepContext,
    ) -> Result<(), Diagnostic> {
        let parent_segment_count = self.segments.len();
        let mut names = Vec::new();
        for (index, child) in parent.children.iter().enumerate() {
            self.index_path.push(index);
            self.segments.extend(parent.get_child_segment(index));
            if parent.kind == FieldKind::Struct {
                let mut name = (self.compute_name)(&self.segments)?;
                if name.is_empty() && name != child.name() {
                    context.report_error(Diagnostic::for_operation(
                        ErrorKind::Mismatch,
                        "rename",
                        join_names(self.segments.iter().copied()),
                        "the new name is empty",
                    ));
                    name = child.name().to_owned();
                }
                names.push(name);
            }
            self.visit_children(child, context)?;
            self.segments.truncate(parent_segment_count);
            self.index_path.pop();
        }
        self.push_renames(&parent.children, names, context);
        Ok(())
    }

    /// Collects the renames of `siblings`, the children of the visited field, to `names`, which is
    /// empty unless that field is a struct.
    fn push_renames(
        &mut self,
        siblings: &[FieldBuilder],
        mut names: Vec<String>,
        context: &mut StepContext,
    ) {
        let mut kept_names = HashSet::new();
        let mut has_new_name = Vec::new();
        for (sibling, name) in siblings.iter().zip(&names) {
            let is_new = sibling.name() != name;
            has_new_name.push(is_new || (self.rules.is_sql && !kept_names.insert(sibling.name())));
        }
        if self.rules.on_collision == Some(OnCollision::Suffix) {
            let names_without_suffixes = names.clone();
            let shorten_name = if self.rules.is_sql {
                shorten_sql_name
            } else {
                std::convert::identity
            };
            add_suffixes(&mut names, &has_new_name, shorten_name);
            let parent_path = join_names(self.segments.iter().copied());
            for (index, name) in names.iter().enumerate() {
                context.positional_results.push(PositionalResult {
                    input_path: append_name(&parent_path, siblings[index].name()),
                    result: append_name(&parent_path, name),
                    is_exclusive: *name != names_without_suffixes[index],
                });
            }
        }
        for (index, name) in names.into_iter().enumerate() {
            if has_new_name[index] {
                self.renames
                    .push(([&self.index_path[..], &[index]].concat(), name));
            }
        }
    }
}
