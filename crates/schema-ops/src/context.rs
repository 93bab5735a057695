//! The settings that a step reads during planning, and the results that it reports.

use std::collections::{HashMap, HashSet};

use crate::error::{Diagnostic, ErrorKind, MAX_DISPLAYED_DIAGNOSTICS};
use crate::field_builder::{FieldBuilder, IndexPath};
use crate::hint::Hint;
use crate::name::quote_name;
use crate::path::Path;
use crate::path_matches::PathOutcome;
use crate::plan::{Note, SchemaIndex};
use crate::positional::PositionalResult;
use crate::resolver::{PathResolver, ResolveError, build_near_miss_error};
use crate::stage_request::StageRequest;
use crate::text::SPARK_SCHEMA_KEY;

/// The state that the planner passes to each step together with the field tree.
///
/// A step that reports an error may leave the tree partially edited. The planner then discards
/// the columns that the step refers to.
pub(crate) struct StepContext {
    /// The schema that the origins in the field tree refer to.
    pub(crate) inputs: SchemaIndex,
    /// Whether the current step matches names that differ only in letter case.
    pub(crate) ignore_case: bool,
    /// See [`Recipe::allow_missing_paths`](crate::Recipe::allow_missing_paths).
    pub(crate) allow_missing_paths: bool,
    /// Whether Spark wrote the input, so that a nanosecond timestamp can only be an INT96.
    pub(crate) is_spark_input: bool,
    /// The errors of all steps so far.
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The notes of all steps so far.
    pub(crate) notes: Vec<Note>,
    /// What the current step decided by field position.
    pub(crate) positional_results: Vec<PositionalResult>,
    /// The outcome of each path of the current step that `allow_missing_paths` applies to.
    pub(crate) path_outcomes: Vec<PathOutcome>,
    /// The paths of earlier steps that remove or mask values, if they have a wildcard or matched
    /// nothing.
    pub(crate) open_sensitive_paths: Vec<Path>,
    /// Whether a step has an inferred type with [hidden keys](crate::annotation::HIDDEN_KEYS_KEY).
    pub(crate) has_hidden_keys: bool,
    /// Whether the fields of such a type keep those keys. The plan is then only a check.
    pub(crate) keeps_hidden_keys: bool,
    /// Set by a step that ends the current stage.
    pub(crate) stage_request: Option<StageRequest>,
}

/// How [`StepContext::resolve_paths_with`] treats a path that matches no field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfMissing {
    /// The path is an error.
    Fail,
    /// The path is ignored, unless it is a near miss in letter case or quoting.
    Ignore,
}

impl StepContext {
    /// Creates the context for planning against `inputs`.
    pub(crate) fn new(inputs: SchemaIndex) -> Self {
        Self {
            is_spark_input: inputs.schema().metadata().contains_key(SPARK_SCHEMA_KEY),
            inputs,
            ignore_case: false,
            allow_missing_paths: false,
            path_outcomes: Vec::new(),
            diagnostics: Vec::new(),
            notes: Vec::new(),
            positional_results: Vec::new(),
            open_sensitive_paths: Vec::new(),
            has_hidden_keys: false,
            keeps_hidden_keys: false,
            stage_request: None,
        }
    }

    pub(crate) fn report_error(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// Returns the value of `result`, or reports its error and returns `None`.
    pub(crate) fn ok_or_report<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(diagnostic) => {
                self.report_error(diagnostic);
                None
            }
        }
    }

    /// Returns the number of errors reported so far, by all steps.
    pub(crate) fn error_count(&self) -> usize {
        self.diagnostics.len()
    }

    /// Records that the field at `input_path` became `result` because of its position.
    pub(crate) fn record_positional_result(&mut self, input_path: String, result: String) {
        self.positional_results.push(PositionalResult {
            input_path,
            result,
            is_exclusive: true,
        });
    }

    /// Returns the fields under `root` that each of `paths` matches. A path that is malformed or
    /// matches nothing is reported, and has an empty entry.
    pub(crate) fn resolve_paths(
        &mut self,
        root: &FieldBuilder,
        paths: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Vec<Vec<IndexPath>> {
        self.resolve_paths_with(root, paths, IfMissing::Fail)
    }

    /// Like [`Self::resolve_paths`], where `if_missing` applies to a path that matches nothing.
    pub(crate) fn resolve_paths_with(
        &mut self,
        root: &FieldBuilder,
        paths: impl IntoIterator<Item = impl AsRef<str>>,
        if_missing: IfMissing,
    ) -> Vec<Vec<IndexPath>> {
        let mut resolver = PathResolver::new(root, self.ignore_case);
        let mut matches = Vec::new();
        let mut matched_wildcards = Vec::new();
        for text in paths {
            let mut fields = Vec::new();
            if let Some(path) = self.ok_or_report(resolver.parse_path(text.as_ref())) {
                fields = self.resolve_path(&mut resolver, &path, if_missing);
                if path.has_wildcard() && !fields.is_empty() {
                    matched_wildcards.push(path);
                }
            }
            matches.push(fields);
        }
        if !self.ignore_case && !matched_wildcards.is_empty() {
            let matched_fields = matches.iter().flatten().map(Vec::as_slice).collect();
            for path in matched_wildcards {
                if let Some(near_miss) = resolver.find_near_miss(&path, &matched_fields) {
                    self.report_error(build_near_miss_error(root, &path, &near_miss));
                }
            }
        }
        matches
    }

    fn resolve_path(
        &mut self,
        resolver: &mut PathResolver<'_>,
        path: &Path,
        if_missing: IfMissing,
    ) -> Vec<IndexPath> {
        match resolver.resolve_path(path) {
            Ok(fields) => return fields,
            Err(ResolveError::MissingChild(_) | ResolveError::NoWildcardMatch)
                if if_missing == IfMissing::Ignore => {}
            Err(error) => {
                let suggest_names = self.error_count() < MAX_DISPLAYED_DIAGNOSTICS;
                self.report_error(resolver.build_diagnostic(path, error, suggest_names));
            }
        }
        Vec::new()
    }

    /// Pairs each field in `matches`, the result of [`Self::resolve_paths`], with the element of
    /// `items` that belongs to its path. A field that several paths match is reported.
    pub(crate) fn zip_unique_matches<T: Copy>(
        &mut self,
        root: &FieldBuilder,
        matches: Vec<Vec<IndexPath>>,
        items: impl IntoIterator<Item = T>,
    ) -> Vec<(IndexPath, T)> {
        let mut seen = HashSet::new();
        let mut pairs = Vec::new();
        for (fields, item) in matches.into_iter().zip(items) {
            for index_path in fields {
                if seen.insert(index_path.clone()) {
                    pairs.push((index_path, item));
                } else {
                    self.report_error(Diagnostic::for_field(
                        ErrorKind::Ambiguous,
                        root.format_path(&index_path),
                        "is matched by more than one path",
                    ));
                }
            }
        }
        pairs
    }

    /// Reports each of `siblings` that has the name of an earlier one.
    ///
    /// Only names that the step assigned are checked, because the input may contain duplicates:
    /// `has_new_name` returns whether the sibling at an index has one. `describe_source` returns
    /// the origin of the sibling at an index, for the message.
    pub(crate) fn check_unique_names(
        &mut self,
        siblings: &[FieldBuilder],
        has_new_name: impl Fn(usize) -> bool,
        describe_source: impl Fn(usize) -> String,
        build_hint: impl Fn() -> Hint,
    ) {
        let mut first_indices: HashMap<_, _> = (0..siblings.len())
            .filter(|&index| has_new_name(index))
            .map(|index| (siblings[index].name(), None))
            .collect();
        for (index, sibling) in siblings.iter().enumerate() {
            let Some(first_index) = first_indices.get_mut(sibling.name()) else {
                continue;
            };
            let first_index = *first_index.get_or_insert(index);
            if first_index != index {
                let first = describe_source(first_index);
                let second = describe_source(index);
                let name = quote_name(sibling.name());
                let message = format!("{first} and {second} would both be named {name}");
                self.report_error(
                    Diagnostic::new(ErrorKind::Collision, message)
                        .with_path(second)
                        .with_hint(build_hint()),
                );
            }
        }
    }
}
