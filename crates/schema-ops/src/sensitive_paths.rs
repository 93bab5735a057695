//! Resolves the paths of the steps that remove or mask values.
//!
//! A field that such a path misses would reach the output unnoticed, so every way in which a path
//! could have been meant to match more is an error.

use std::collections::HashSet;

use arrow_schema::Field;

use crate::annotation::{HIDDEN_KEYS_KEY, is_json};
use crate::context::{IfMissing, StepContext};
use crate::edit::removal::retain_outermost;
use crate::error::{Diagnostic, ErrorKind, MAX_DISPLAYED_DIAGNOSTICS};
use crate::field_builder::{FieldBuilder, FieldKind, IndexPath, MAP_ENTRY_NAMES};
use crate::path::{Path, Segment};
use crate::plan::{Note, TransformFunction};
use crate::resolver::{
    MatchMode, PathResolver, ResolveError, WildcardMatch, build_near_miss_error, is_variant,
    is_within_any,
};
use crate::types::{MAX_DEPTH, get_plain_type};

impl StepContext {
    /// Returns the fields under `root` that `paths` match, sorted, and without those that are
    /// inside another.
    ///
    /// With [`IfMissing::Fail`], a path that matches nothing is reported, or is recorded in
    /// `path_outcomes` if the recipe allows missing paths. In every case, a path is reported if it
    /// misses a field because of its letter case, or because it is inside a leaf or a map's data.
    pub(crate) fn resolve_sensitive_paths(
        &mut self,
        root: &FieldBuilder,
        paths: &[String],
        if_missing: IfMissing,
    ) -> Vec<IndexPath> {
        let previous_error_count = self.error_count();
        let mut resolver = PathResolver::new(root, self.ignore_case);
        let paths: Vec<_> = paths
            .iter()
            .filter_map(|text| self.ok_or_report(resolver.parse_path(text)))
            .collect();
        let mut fields = Vec::new();
        let mut results = Vec::new();
        for path in &paths {
            results.push(
                resolver
                    .resolve_path(path)
                    .map(|found| fields.extend(found)),
            );
        }
        let mut candidates = Vec::new();
        for path in paths.iter().filter(|path| path.has_wildcard()) {
            for found in resolver.find_wildcard_matches(path, MatchMode::Exhaustive) {
                if self.ignore_case && found.inner_path.is_none() {
                    fields.push(found.index_path);
                } else {
                    candidates.push((path, found));
                }
            }
        }
        retain_outermost(&mut fields);

        let matched_fields: HashSet<_> = fields.iter().map(Vec::as_slice).collect();
        for (path, result) in paths.iter().zip(results) {
            if result.is_err() || path.has_wildcard() {
                self.open_sensitive_paths.push(path.clone());
            }
            self.check_result(&mut resolver, path, result, if_missing, &matched_fields);
        }
        if self.error_count() == previous_error_count {
            for (path, found) in candidates {
                if !is_within_any(&found.index_path, &matched_fields) {
                    self.report_error(build_missed_field_error(root, path, &found));
                }
            }
        }
        if self.error_count() == previous_error_count {
            for path in &paths {
                self.ok_or_report(check_prefixes(root, &mut resolver, path, &matched_fields));
            }
        }
        if paths.iter().any(Path::has_wildcard) {
            self.add_not_searched_notes(root, &mut IndexPath::new(), &matched_fields);
        }
        fields
    }

    /// Checks the `results` of `function` under `root` for fields that an earlier step would have
    /// removed or masked if they had existed. A path without wildcards that matches one is reported.
    /// For a wildcard, the parsed field gets a note.
    pub(crate) fn check_exposed_fields(
        &mut self,
        root: &FieldBuilder,
        function: TransformFunction,
        results: &HashSet<&[usize]>,
    ) {
        let is_pivot = matches!(function, TransformFunction::Pivot { .. });
        let mut resolver = PathResolver::new(root, self.ignore_case);
        for path in self.open_sensitive_paths.clone() {
            for found in resolver.find_wildcard_matches(&path, MatchMode::Exhaustive) {
                let mut ancestors = (0..found.index_path.len()).map(|end| &found.index_path[..end]);
                let Some(result) = ancestors.find(|ancestor| results.contains(ancestor)) else {
                    continue;
                };
                let result_path = root.format_path(result);
                if !path.has_wildcard() {
                    let problem = format!(
                        "matched nothing in an earlier step, but this step creates it from \
                         {result_path}"
                    );
                    self.report_error(
                        Diagnostic::for_field(ErrorKind::Mismatch, path.to_string(), problem)
                            .with_hint("move the step that removes or masks it after this one"),
                    );
                } else if let note = (Note::NotSearched { path: result_path })
                    && !is_pivot
                    && !self.notes.contains(&note)
                {
                    self.notes.push(note);
                }
            }
        }
    }

    /// Adds a note for each JSON or Variant leaf at or below `index_path` that is neither one of
    /// `matched_fields` nor inside one.
    fn add_not_searched_notes(
        &mut self,
        root: &FieldBuilder,
        index_path: &mut IndexPath,
        matched_fields: &HashSet<&[usize]>,
    ) {
        if matched_fields.contains(index_path.as_slice()) {
            return;
        }
        let field = root.get_descendant(index_path);
        if field.kind == FieldKind::Leaf && (is_json(&field.field) || is_variant(&field.field)) {
            let path = root.format_path(index_path);
            self.notes.push(Note::NotSearched { path });
        }
        for index in 0..field.children.len() {
            index_path.push(index);
            self.add_not_searched_notes(root, index_path, matched_fields);
            index_path.pop();
        }
    }

    /// Reports, records or ignores the `result` of resolving `path`. `matched_fields` are those of
    /// all paths of the step.
    fn check_result(
        &mut self,
        resolver: &mut PathResolver<'_>,
        path: &Path,
        result: Result<(), ResolveError>,
        if_missing: IfMissing,
        matched_fields: &HashSet<&[usize]>,
    ) {
        let is_recorded = if_missing == IfMissing::Fail && self.allow_missing_paths;
        let may_be_missing = if_missing == IfMissing::Ignore || self.allow_missing_paths;
        let Err(error) = result else {
            self.path_outcomes.extend(is_recorded.then_some(Ok(())));
            return;
        };
        let is_allowed = may_be_missing
            && match &error {
                ResolveError::MissingChild(_) | ResolveError::NoWildcardMatch => true,
                // A near miss is harmless if the step also lists the other spelling.
                ResolveError::Invalid(diagnostic) if diagnostic.kind == ErrorKind::NotFound => {
                    let near_misses = resolver.find_wildcard_matches(path, MatchMode::Exhaustive);
                    !near_misses.is_empty()
                        && near_misses
                            .iter()
                            .all(|found| is_within_any(&found.index_path, matched_fields))
                }
                ResolveError::Invalid(_) => false,
            };
        if !is_allowed {
            let suggest_names = self.error_count() < MAX_DISPLAYED_DIAGNOSTICS;
            self.report_error(resolver.build_diagnostic(path, error, suggest_names));
        } else if is_recorded {
            let suggest_names = self.path_outcomes.len() < MAX_DISPLAYED_DIAGNOSTICS;
            let diagnostic = resolver.build_diagnostic(path, error, suggest_names);
            self.path_outcomes.push(Err(diagnostic));
        }
    }
}

/// Fails if `path` names a field and then continues into data that has no fields in the schema,
/// unless that field is one of `matched_fields` or is inside one.
fn check_prefixes(
    root: &FieldBuilder,
    resolver: &mut PathResolver<'_>,
    path: &Path,
    matched_fields: &HashSet<&[usize]>,
) -> Result<(), Diagnostic> {
    // A `**` may precede each name, and a longer prefix matches no field.
    let pairs = path.segments.windows(2).take(2 * (MAX_DEPTH + 1));
    for (index, pair) in pairs.enumerate() {
        if pair[0].as_name().is_none() {
            continue;
        }
        let prefix = Path {
            segments: path.segments[..=index].to_vec(),
        };
        for found in resolver.find_wildcard_matches(&prefix, MatchMode::IgnoreCase) {
            let mut index_path = found.index_path;
            let field = root
                .get_descendant(&index_path)
                .descend_through_lists(&mut index_path);
            if is_within_any(&index_path, matched_fields) {
                continue;
            }
            let problem = match field.kind {
                FieldKind::Leaf if has_hidden_fields(&field.field) => format!(
                    "leads into {}, but steps cannot change fields inside {}",
                    root.format_path(&index_path),
                    field.describe_type()
                ),
                FieldKind::MapEntries if is_entry_name(&pair[1]) => format!(
                    "names an entry of the map {}, whose only fields are key and value",
                    root.format_path(&index_path)
                ),
                _ => continue,
            };
            let hint = format!("apply the step to all of {}", root.format_path(&index_path));
            return Err(
                Diagnostic::for_field(ErrorKind::Type, path.to_string(), problem).with_hint(hint),
            );
        }
    }
    Ok(())
}

/// Returns whether the values of the leaf `field` can have fields, as those of JSON text, a Variant
/// and a mixed JSON field do.
fn has_hidden_fields(field: &Field) -> bool {
    is_json(field)
        || field.metadata().contains_key(HIDDEN_KEYS_KEY)
        || get_plain_type(field.data_type()).is_nested()
}

/// Returns whether `segment`, which follows the name of a map, can only refer to a key in its data.
fn is_entry_name(segment: &Segment) -> bool {
    match segment {
        Segment::Name(name) => !MAP_ENTRY_NAMES.contains(&name.to_lowercase().as_str()),
        Segment::Pattern(_) => true,
        Segment::AnyName | Segment::AnyDepth => false,
    }
}

/// Returns the error for the field `missed`, which the wildcard `path` does not match.
fn build_missed_field_error(
    root: &FieldBuilder,
    path: &Path,
    missed: &WildcardMatch,
) -> Diagnostic {
    let Some(inner_path) = &missed.inner_path else {
        return build_near_miss_error(root, path, &missed.index_path);
    };
    let leaf_type = root.get_descendant(&missed.index_path).describe_type();
    let problem = format!(
        "contains {inner_path}, which {path} matches, but steps cannot remove fields inside \
         {leaf_type}"
    );
    Diagnostic::for_field(
        ErrorKind::Type,
        root.format_path(&missed.index_path),
        problem,
    )
    .with_hint("drop that whole field too, or use paths without wildcards")
}
