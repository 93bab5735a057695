//! Resolves paths to the fields of a [`FieldBuilder`] tree.

mod name_index;
mod pattern;
mod suggestion;
mod wildcard;

use std::collections::HashSet;

pub(crate) use name_index::NameIndex;
pub(crate) use pattern::NamePattern;
pub(crate) use suggestion::find_similar_names;
pub(crate) use wildcard::{MatchMode, WildcardMatch, is_variant};

use self::name_index::NameIndexCache;
use self::suggestion::MissingChild;
use crate::error::{Diagnostic, ErrorKind};
use crate::field_builder::{FieldBuilder, IndexPath};
use crate::hint::{Setting, hint};
use crate::name::quote_name;
use crate::path::{Path, Segment, append_name};

/// The text that follows [`Setting::IgnoreCase`] in a hint.
pub(crate) const IGNORE_CASE_EFFECT: &str = " matches names that differ only in letter case";

/// The reason that a path resolved to no field.
pub(crate) enum ResolveError {
    /// The path is an error even in a step that ignores missing fields.
    Invalid(Diagnostic),
    /// A segment of a path without wildcards matches no field.
    MissingChild(MissingChild),
    /// A path with a wildcard matches no field.
    NoWildcardMatch,
}

/// Resolves the paths of one step against one tree, and caches the name lookups.
pub(crate) struct PathResolver<'a> {
    root: &'a FieldBuilder,
    ignore_case: bool,
    name_indexes: NameIndexCache<'a>,
}

impl<'a> PathResolver<'a> {
    pub(crate) fn new(root: &'a FieldBuilder, ignore_case: bool) -> Self {
        Self {
            root,
            ignore_case,
            name_indexes: NameIndexCache::default(),
        }
    }

    /// Parses `text`. If it is the path of a field when its patterns are read as names, returns it
    /// in that form, so that the rules for wildcards do not apply to it.
    pub(crate) fn parse_path(&mut self, text: &str) -> Result<Path, Diagnostic> {
        let path = Path::parse(text)?;
        let literal_path = path.clone().without_patterns();
        if !path.has_wildcard() || literal_path.has_wildcard() {
            return Ok(path);
        }
        Ok(match self.resolve_literal_path(&literal_path) {
            Ok(_) => literal_path,
            Err(ResolveError::Invalid(error)) if error.kind == ErrorKind::Ambiguous => literal_path,
            Err(_) => path,
        })
    }

    /// Returns the fields that `path` matches, in schema order. `Ok` contains at least one.
    pub(crate) fn resolve_path(&mut self, path: &Path) -> Result<Vec<IndexPath>, ResolveError> {
        if !path.has_wildcard() {
            return Ok(vec![self.resolve_literal_path(path)?]);
        }
        let mode = if self.ignore_case {
            MatchMode::IgnoreCase
        } else {
            MatchMode::Exact
        };
        let matches = self.find_wildcard_matches(path, mode);
        if !matches.is_empty() {
            return Ok(matches.into_iter().map(|found| found.index_path).collect());
        }
        match self.find_near_miss(path, &HashSet::new()) {
            Some(index_path) => Err(self.build_case_error(path, &index_path)),
            None => Err(ResolveError::NoWildcardMatch),
        }
    }

    /// Returns the matches of `path` under `mode`, in schema order.
    pub(crate) fn find_wildcard_matches(
        &mut self,
        path: &Path,
        mode: MatchMode,
    ) -> Vec<WildcardMatch> {
        wildcard::find_wildcard_matches(self.root, path, mode, &mut self.name_indexes)
    }

    /// Returns the first field that the wildcard `path` matches when letter case is ignored, and
    /// that is neither one of `matched_fields` nor inside one.
    pub(crate) fn find_near_miss(
        &mut self,
        path: &Path,
        matched_fields: &HashSet<&[usize]>,
    ) -> Option<IndexPath> {
        self.find_wildcard_matches(path, MatchMode::IgnoreCase)
            .into_iter()
            .map(|found| found.index_path)
            .find(|index_path| !is_within_any(index_path, matched_fields))
    }

    /// Converts the `error` of `path` to a diagnostic. `suggest_names` adds a hint with similar
    /// names, which costs a traversal of the tree.
    pub(crate) fn build_diagnostic(
        &self,
        path: &Path,
        error: ResolveError,
        suggest_names: bool,
    ) -> Diagnostic {
        match error {
            ResolveError::Invalid(diagnostic) => diagnostic,
            ResolveError::MissingChild(missing) if suggest_names => {
                build_not_found_error(path).with_hint(missing.build_hint(self.root))
            }
            ResolveError::MissingChild(_) | ResolveError::NoWildcardMatch => {
                build_not_found_error(path)
            }
        }
    }

    /// Returns the one field that `path`, which has no wildcard, matches.
    fn resolve_literal_path(&mut self, path: &Path) -> Result<IndexPath, ResolveError> {
        let names: Vec<_> = path.segments.iter().filter_map(Segment::as_name).collect();
        let mut index_path = IndexPath::new();
        let mut field = self.root;
        for (depth, name) in names.iter().enumerate() {
            let parent = field.descend_through_lists(&mut index_path);
            let siblings = self.name_indexes.get_index(parent);
            match siblings.find_matches(name, self.ignore_case)[..] {
                [index] => {
                    index_path.push(index);
                    field = &parent.children[index];
                }
                [] => return Err(self.build_missing_error(path, index_path, &names[depth..])),
                ref indices => return Err(build_ambiguous_error(path, name, indices.len())),
            }
        }
        Ok(index_path)
    }

    /// Returns the error for a `path` whose `remaining_names` match nothing in the field `parent`.
    fn build_missing_error(
        &mut self,
        path: &Path,
        mut parent: IndexPath,
        remaining_names: &[&str],
    ) -> ResolveError {
        let root = self.root;
        let siblings = self.name_indexes.get_index(root.get_descendant(&parent));
        let name = remaining_names[0];
        if let Some(&index) = siblings.find_ignoring_case(name).first() {
            parent.push(index);
            return self.build_case_error(path, &parent);
        }
        let remaining_path = remaining_names.join(".");
        let dotted_matches = siblings.find_matches(&remaining_path, self.ignore_case);
        if !dotted_matches.is_empty() {
            let quoted_path = append_name(&root.format_path(&parent), &remaining_path);
            return ResolveError::Invalid(build_not_found_error(path).with_hint(format!(
                "did you mean {quoted_path}? A name that contains a dot needs backticks"
            )));
        }
        ResolveError::MissingChild(MissingChild {
            parent,
            name: name.into(),
            remaining_path,
        })
    }

    /// Returns the error for a `path` that matches `near_miss` only in another letter case.
    fn build_case_error(&self, path: &Path, near_miss: &[usize]) -> ResolveError {
        let suggestion = format!("did you mean {}? ", self.root.format_path(near_miss));
        let hint = hint!(suggestion, Setting::IgnoreCase, IGNORE_CASE_EFFECT);
        ResolveError::Invalid(build_not_found_error(path).with_hint(hint))
    }
}

/// Returns whether `index_path` is one of `fields` or a descendant of one.
pub(crate) fn is_within_any(index_path: &[usize], fields: &HashSet<&[usize]>) -> bool {
    (1..=index_path.len()).any(|length| fields.contains(&index_path[..length]))
}

/// Returns the error for a wildcard `path` that matches some fields exactly, and the field
/// `near_miss` only in another letter case.
pub(crate) fn build_near_miss_error(
    root: &FieldBuilder,
    path: &Path,
    near_miss: &[usize],
) -> Diagnostic {
    let problem = format!(
        "does not match {}, which differs only in letter case",
        root.format_path(near_miss)
    );
    Diagnostic::for_field(ErrorKind::Ambiguous, path.to_string(), problem).with_hint(hint!(
        Setting::IgnoreCase,
        IGNORE_CASE_EFFECT,
        "; to exclude the field, use paths without wildcards"
    ))
}

fn build_not_found_error(path: &Path) -> Diagnostic {
    Diagnostic::new(ErrorKind::NotFound, format!("no field matches {path}"))
        .with_path(path.to_string())
}

fn build_ambiguous_error(path: &Path, name: &str, match_count: usize) -> ResolveError {
    let problem = format!(
        "is ambiguous: {match_count} fields match {}",
        quote_name(name)
    );
    let diagnostic = Diagnostic::for_field(ErrorKind::Ambiguous, path.to_string(), problem);
    ResolveError::Invalid(diagnostic.with_hint(hint!(
        "rename them by position first, with ",
        Setting::Step("names"),
        " or a struct cast"
    )))
}
