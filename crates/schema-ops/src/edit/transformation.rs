//! Prepares the arguments and the results of a [`Transform`](crate::plan::Transform) stage.

use arrow_schema::Field;
use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;

use crate::annotation::VARIANT_EXTENSION;
use crate::context::{IfMissing, StepContext};
use crate::definition::{OptionDefinition, OptionKind, OptionScope};
use crate::error::{Diagnostic, ErrorKind};
use crate::field_builder::{FieldBuilder, FieldKind, IndexPath};
use crate::path::Path;
use crate::plan::{ScanKind, TransformFunction};
use crate::resolver::is_variant;
use crate::stage_request::{StageRequest, TransformRequest};
use crate::text::{COMMENT_KEY, FIELD_ID_KEY};

/// Resolution sets this option if it replaces a wildcard, whose matches can differ between files.
pub(crate) const IF_EXISTS: OptionDefinition = OptionDefinition {
    name: "if-exists",
    help: "ignore a path that matches no field",
    kind: OptionKind::Structured,
    scope: OptionScope::PrecedingStep,
    only_suppresses_errors: false,
};

/// Removes the `items` that have no type or keys, and returns whether one had a wildcard.
pub(crate) fn remove_unresolved_items<T>(items: &mut Vec<(String, Option<T>)>) -> bool {
    let removed_items: Vec<_> = items.extract_if(.., |(_, item)| item.is_none()).collect();
    let mut paths = removed_items.iter().map(|(path, _)| Path::parse(path));
    paths.any(|path| path.is_ok_and(|path| path.has_wildcard()))
}

impl StepContext {
    /// Returns the field that each path of `items` matches, with the value of that item, in schema
    /// order. While `is_container` returns true for a list, its element is taken instead.
    ///
    /// A field that is matched twice, is inside another match, or is part of a map key is reported
    /// with `verb`, and is omitted. So is a path that matches nothing, unless `if_exists` is set.
    pub(crate) fn resolve_arguments<'a, T>(
        &mut self,
        root: &FieldBuilder,
        items: &'a [(String, T)],
        if_exists: bool,
        verb: &str,
        is_container: impl Fn(&FieldBuilder) -> bool,
    ) -> Vec<(IndexPath, &'a T)> {
        let if_missing = if if_exists {
            IfMissing::Ignore
        } else {
            IfMissing::Fail
        };
        let matches = self.resolve_paths_with(root, items.iter().map(|(path, _)| path), if_missing);
        let mut pairs = self.zip_unique_matches(root, matches, items.iter().map(|(_, item)| item));
        pairs.sort_by(|(left, _), (right, _)| left.cmp(right));
        let mut arguments = Vec::<(IndexPath, &T)>::with_capacity(pairs.len());
        for (mut index_path, item) in pairs {
            let mut field = root.get_descendant(&index_path);
            while field.kind == FieldKind::List && is_container(field) {
                index_path.push(0);
                field = &field.children[0];
            }
            let (kind, reason) = match arguments.last() {
                Some((ancestor, _)) if index_path.starts_with(ancestor) => {
                    let ancestor_path = root.format_path(ancestor);
                    let reason = format!("the step also matches all of {ancestor_path}");
                    (ErrorKind::Ambiguous, reason)
                }
                _ if root.is_in_map_key(&index_path) => {
                    (ErrorKind::Type, "it is part of a map key".into())
                }
                _ => {
                    arguments.push((index_path, item));
                    continue;
                }
            };
            let path = root.format_path(&index_path);
            self.report_error(Diagnostic::for_operation(kind, verb, path, reason));
        }
        arguments
    }

    /// Requests a stage that applies `function` to the argument of each of `calls`, if there is one.
    pub(crate) fn request_transform(
        &mut self,
        function: TransformFunction,
        calls: Vec<(IndexPath, Field)>,
    ) {
        if !calls.is_empty() {
            let request = TransformRequest { function, calls };
            self.stage_request = Some(StageRequest::Transform(request));
        }
    }

    /// Requests a scan of `arguments`, without which the step cannot be planned.
    pub(crate) fn request_scan(&mut self, kind: ScanKind, arguments: Vec<IndexPath>) {
        self.stage_request = Some(StageRequest::Scan(kind, arguments));
    }
}

/// Gives the extension type to each Variant in `argument` that only Spark's schema marks as one.
pub(crate) fn annotate_variants(argument: &mut FieldBuilder) {
    argument.visit_mut(&mut |field| {
        if field.kind == FieldKind::Leaf && is_variant(&field.field) {
            let metadata = field.field_mut().metadata_mut();
            metadata.insert(EXTENSION_TYPE_NAME_KEY, VARIANT_EXTENSION);
        }
    });
}

/// Returns `result` with the name of `argument`, and with its field id and comment unless `result`
/// has its own. Other metadata describes the values of `argument`, and is not inherited.
pub(crate) fn inherit_identity(result: Field, argument: &Field) -> Field {
    let mut metadata = result.metadata().clone();
    for key in [FIELD_ID_KEY, COMMENT_KEY] {
        if let Some(value) = argument.metadata().get(key)
            && !metadata.contains_key(key)
        {
            metadata.insert(key, value);
        }
    }
    result.with_name(argument.name()).with_metadata(metadata)
}
