//! Suggests corrections for names that match nothing.

use super::name_index::NameIndex;
use crate::field_builder::{FieldBuilder, FieldKind, IndexPath};
use crate::path::append_name;

/// The Jaro-Winkler similarity above which a candidate is considered at all.
const MIN_SIMILARITY: f64 = 0.75;
/// How far the score of a suggestion may be below the best score.
const MAX_SCORE_GAP: f64 = 0.1;
/// The number of leading characters that are compared, which bounds the cost of one comparison.
const MAX_COMPARED_LENGTH: usize = 64;
const MAX_SIMILAR_NAMES: usize = 3;
/// The number of suggested fields that have the correct name but another parent.
const MAX_OTHER_PARENTS: usize = 2;

/// Returns up to three `candidates` that are similar to `name`, the most similar first.
pub(crate) fn find_similar_names<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Vec<&'a str> {
    let normalize = |name: &str| -> String {
        let prefix = name.chars().take(MAX_COMPARED_LENGTH);
        prefix.flat_map(char::to_lowercase).collect()
    };
    let name = normalize(name);
    let mut scored_candidates = Vec::new();
    for candidate in candidates {
        let normalized = normalize(candidate);
        if strsim::jaro_winkler(&name, &normalized) > MIN_SIMILARITY {
            let score = strsim::normalized_damerau_levenshtein(&name, &normalized);
            scored_candidates.push((score, candidate));
        }
    }
    scored_candidates.sort_by(|(left, _), (right, _)| right.total_cmp(left));
    let Some(&(best_score, _)) = scored_candidates.first() else {
        return Vec::new();
    };
    scored_candidates
        .into_iter()
        .take(MAX_SIMILAR_NAMES)
        .filter(|&(score, _)| score > best_score - MAX_SCORE_GAP)
        .map(|(_, candidate)| candidate)
        .collect()
}

/// The point at which the resolution of a path without wildcards stopped.
pub(crate) struct MissingChild {
    /// The last field that the path matched.
    pub(super) parent: IndexPath,
    /// The segment that matches no child of `parent`.
    pub(super) name: String,
    /// `name` and all later segments, joined by dots.
    pub(super) remaining_path: String,
}

impl MissingChild {
    /// Returns a hint for correcting the path. This traverses the whole tree under `root`.
    pub(super) fn build_hint(&self, root: &FieldBuilder) -> String {
        if self.name.contains('*') {
            return "a name is not a pattern in backticks, or in a step that gives a new name"
                .into();
        }
        let parent = root.get_descendant(&self.parent);
        let parent_path = root.format_path(&self.parent);
        let siblings = NameIndex::new(parent);
        if let Some((list_name, _)) = self.name.split_once('[')
            && !siblings.find_exact(list_name).is_empty()
        {
            let list_path = append_name(&parent_path, list_name);
            return format!(
                "a path applies to every element of a list, with no brackets: write {list_path}"
            );
        }

        let mut same_name_fields = Vec::new();
        self.collect_same_names(root, &mut IndexPath::new(), &mut same_name_fields);
        let mut suggestions: Vec<_> = same_name_fields
            .iter()
            .map(|index_path| root.format_path(index_path))
            .collect();
        for name in self.find_similar_siblings(&siblings) {
            suggestions.push(append_name(&parent_path, name));
        }
        if !suggestions.is_empty() {
            format!("did you mean {}?", suggestions.join(" or "))
        } else if parent.kind == FieldKind::Leaf {
            let type_name = parent.describe_type();
            format!("{parent_path} has the type {type_name}, which has no fields")
        } else if parent_path.is_empty() {
            format!("the schema has {}", siblings.format_names())
        } else {
            format!("{parent_path} has {}", siblings.format_names())
        }
    }

    fn find_similar_siblings<'a>(&self, siblings: &NameIndex<'a>) -> Vec<&'a str> {
        let iter_names = || siblings.iter_names().map(|(_, name)| name);
        if self.remaining_path != self.name {
            // After a flatten step, the remaining segments are a single name.
            let long_names = iter_names().filter(|name| name.len() >= self.remaining_path.len());
            let flattened_names = find_similar_names(&self.remaining_path, long_names);
            if !flattened_names.is_empty() {
                return flattened_names;
            }
        }
        find_similar_names(&self.name, iter_names())
    }

    /// Appends to `matches` the first descendants of `field` that have the missing name.
    /// `index_path` is that of `field`.
    fn collect_same_names(
        &self,
        field: &FieldBuilder,
        index_path: &mut IndexPath,
        matches: &mut Vec<IndexPath>,
    ) {
        for (index, child) in field.children.iter().enumerate() {
            if matches.len() == MAX_OTHER_PARENTS {
                return;
            }
            index_path.push(index);
            if field.get_child_segment(index).is_some() && child.name() == self.name {
                matches.push(index_path.clone());
            }
            self.collect_same_names(child, index_path, matches);
            index_path.pop();
        }
    }
}
