//! Matches a path that contains `*`, `**` or a pattern against a field tree.
//!
//! The path is run as a nondeterministic automaton over the field names from the root downward.
//! A state is the index of the next segment to match.

use arrow_schema::{DataType, Field};
use serde_json::{Map, Value};

use super::name_index::NameIndexCache;
use super::pattern::NamePattern;
use crate::annotation::{HIDDEN_KEYS_KEY, VARIANT_EXTENSION};
use crate::field_builder::{FieldBuilder, FieldKind, IndexPath, MAP_ENTRY_NAMES, MAP_VALUE_INDEX};
use crate::path::{Path, Segment, append_name};
use crate::types::{Shape, get_plain_type};

/// The fields that store a Variant. They are not part of the path of a shredded field.
const VARIANT_STORAGE_NAMES: [&str; 3] = ["metadata", "value", "typed_value"];

/// How a name segment is compared with field names, and which fields are searched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MatchMode {
    /// Names match exactly.
    Exact,
    /// A name that matches no sibling exactly matches those that differ only in letter case.
    IgnoreCase,
    /// Names match in every letter case, and also inside leaves with nested types and among
    /// [hidden keys](HIDDEN_KEYS_KEY). The descendants of a match are omitted. A step that removes
    /// values uses this to find what it would miss.
    Exhaustive,
}

/// A field that a path matches.
pub(crate) struct WildcardMatch {
    /// The field, or the leaf that contains it.
    pub(crate) index_path: IndexPath,
    /// The path of the field inside that leaf. Only [`MatchMode::Exhaustive`] sets it.
    pub(crate) inner_path: Option<String>,
}

/// A child index, and one state of the automaton after the name of that child.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Transition {
    child_index: usize,
    state: usize,
}

/// The search for one path.
struct Matcher<'a, 'tree> {
    segments: &'a [Segment],
    mode: MatchMode,
    name_indexes: &'a mut NameIndexCache<'tree>,
    /// The field that is being visited.
    index_path: IndexPath,
    matches: Vec<WildcardMatch>,
}

/// Returns the matches of `path` under `root`, in schema order.
pub(super) fn find_wildcard_matches<'tree>(
    root: &'tree FieldBuilder,
    path: &Path,
    mode: MatchMode,
    name_indexes: &mut NameIndexCache<'tree>,
) -> Vec<WildcardMatch> {
    let mut matcher = Matcher {
        segments: &path.segments,
        mode,
        name_indexes,
        index_path: IndexPath::new(),
        matches: Vec::new(),
    };
    matcher.search_field(root, &[0]);
    matcher.matches
}

impl<'tree> Matcher<'_, 'tree> {
    /// Collects the matches inside `field`, given the `states` after its name.
    fn search_field(&mut self, field: &'tree FieldBuilder, states: &[usize]) {
        if self.mode == MatchMode::Exhaustive
            && let Some(inner_path) = self.search_hidden_keys(field, states)
        {
            return self.push_match(Some(inner_path));
        }
        match field.kind {
            FieldKind::Struct | FieldKind::MapEntries => self.search_children(field, states),
            FieldKind::List | FieldKind::Map => {
                self.index_path.push(0);
                self.search_field(&field.children[0], states);
                self.index_path.pop();
            }
            FieldKind::Leaf if self.mode == MatchMode::Exhaustive => {
                let is_variant = is_variant(&field.field);
                if let Some(path) = self.search_type(field.field.data_type(), states, is_variant) {
                    self.push_match(Some(path));
                }
            }
            FieldKind::Leaf => {}
        }
    }

    fn search_children(&mut self, parent: &'tree FieldBuilder, states: &[usize]) {
        let mode = self.mode;
        let transitions = compute_transitions(
            self.segments,
            states,
            parent.children.len(),
            |name, is_pattern| {
                let names = self.name_indexes.get_index(parent);
                if is_pattern && names.find_exact(name).is_empty() {
                    return names.find_by_pattern(name, mode != MatchMode::Exact);
                }
                match mode {
                    MatchMode::Exact => names.find_exact(name),
                    MatchMode::IgnoreCase => names.find_matches(name, true),
                    MatchMode::Exhaustive => names.find_ignoring_case(name).to_vec(),
                }
            },
        );
        // A final `**` matches the fields at which structs end, with lists and maps as a whole.
        let ends_with_any_depth = self.segments.last() == Some(&Segment::AnyDepth);
        let mut child_states = Vec::new();
        for group in transitions.chunk_by(|left, right| left.child_index == right.child_index) {
            let child_index = group[0].child_index;
            let child = &parent.children[child_index];
            child_states.clear();
            child_states.extend(group.iter().map(|transition| transition.state));
            let has_fields = child.kind == FieldKind::Struct && !child.children.is_empty();
            let is_match = self.is_accepting(&child_states) && !(ends_with_any_depth && has_fields);

            self.index_path.push(child_index);
            if is_match {
                self.push_match(None);
            }
            if !(is_match && (ends_with_any_depth || mode == MatchMode::Exhaustive)) {
                self.search_field(child, &child_states);
            }
            self.index_path.pop();
        }
    }

    /// Returns the path of the first match inside `data_type`, which is (part of) a leaf's type.
    fn search_type(
        &self,
        data_type: &DataType,
        states: &[usize],
        is_variant: bool,
    ) -> Option<String> {
        let data_type = get_plain_type(data_type);
        if let DataType::Union(members, _) = data_type {
            return members
                .iter()
                .find_map(|(_, member)| self.search_type(member.data_type(), states, is_variant));
        }
        match Shape::from_data_type(data_type) {
            Shape::Struct(fields) => fields
                .iter()
                .find_map(|field| self.search_inner_field(field, states, is_variant)),
            Shape::List(element) => self.search_type(element.data_type(), states, is_variant),
            Shape::Leaf => None,
        }
    }

    /// Like [`Self::search_type`] for one `field` of a struct. `states` are those before its name.
    fn search_inner_field(
        &self,
        field: &Field,
        states: &[usize],
        is_variant: bool,
    ) -> Option<String> {
        if is_variant && VARIANT_STORAGE_NAMES.contains(&field.name().as_str()) {
            return self.search_type(field.data_type(), states, is_variant);
        }
        self.search_name(field.name(), states, |next_states| {
            self.search_type(field.data_type(), next_states, is_variant)
        })
    }

    /// Returns the path of the first match among the hidden keys of `field`, if it has any.
    fn search_hidden_keys(&self, field: &FieldBuilder, states: &[usize]) -> Option<String> {
        let keys = serde_json::from_str(field.field.metadata().get(HIDDEN_KEYS_KEY)?).ok()?;
        match field.kind {
            FieldKind::Leaf => self.search_keys(&keys, states),
            FieldKind::Map => self.search_map_keys(field, &keys, states),
            FieldKind::Struct | FieldKind::List | FieldKind::MapEntries => None,
        }
    }

    /// Returns the path of the first match in `keys`, the hidden keys of JSON text.
    fn search_keys(&self, keys: &Map<String, Value>, states: &[usize]) -> Option<String> {
        keys.iter().find_map(|(key, inner_keys)| {
            self.search_name(key, states, |next_states| {
                self.search_keys(inner_keys.as_object()?, next_states)
            })
        })
    }

    /// Returns the path of the first match that leads through one of `keys`, the hidden keys of
    /// `map`. A field of the map's values that the path also matches by itself is not such a match.
    fn search_map_keys(
        &self,
        map: &FieldBuilder,
        keys: &Map<String, Value>,
        states: &[usize],
    ) -> Option<String> {
        let value = map.get_descendant(&[0, MAP_VALUE_INDEX]);
        let value_states = self.advance_states(MAP_ENTRY_NAMES[MAP_VALUE_INDEX], states);
        keys.keys().find_map(|key| {
            self.search_name(key, states, |next_states| {
                let mut key_states = next_states.to_vec();
                key_states.retain(|state| !value_states.contains(state));
                self.search_builder(value, &key_states)
            })
        })
    }

    /// Returns the path of the first match inside `field`, given the `states` after its name.
    fn search_builder(&self, field: &FieldBuilder, states: &[usize]) -> Option<String> {
        if states.is_empty() {
            return None;
        }
        if let Some(inner_path) = self.search_hidden_keys(field, states) {
            return Some(inner_path);
        }
        let mut children = field.children.iter().enumerate();
        children.find_map(|(index, child)| match field.get_child_segment(index) {
            Some(name) => self.search_name(name, states, |next| self.search_builder(child, next)),
            None => self.search_builder(child, states),
        })
    }

    /// Returns `name` as a path if it completes a match from `states`. Otherwise returns the path of
    /// the match inside it, which `search_inside` finds from the states after `name`.
    fn search_name(
        &self,
        name: &str,
        states: &[usize],
        search_inside: impl FnOnce(&[usize]) -> Option<String>,
    ) -> Option<String> {
        let next_states = self.advance_states(name, states);
        if self.is_accepting(&next_states) {
            return Some(append_name("", name));
        }
        let inner_path = search_inside(&next_states)?;
        Some(format!("{}.{inner_path}", append_name("", name)))
    }

    /// Returns the states after `name`, which is compared without regard to letter case.
    fn advance_states(&self, name: &str, states: &[usize]) -> Vec<usize> {
        let transitions = compute_transitions(self.segments, states, 1, |text, is_pattern| {
            let is_match = if is_pattern {
                NamePattern::new(text, true).matches_name(name)
            } else {
                text.to_lowercase() == name.to_lowercase()
            };
            if is_match { vec![0] } else { Vec::new() }
        });
        transitions
            .iter()
            .map(|transition| transition.state)
            .collect()
    }

    fn is_accepting(&self, states: &[usize]) -> bool {
        states.contains(&self.segments.len())
    }

    fn push_match(&mut self, inner_path: Option<String>) {
        self.matches.push(WildcardMatch {
            index_path: self.index_path.clone(),
            inner_path,
        });
    }
}

/// Returns the sorted transitions from `states` into the `child_count` children of one field.
///
/// `find_children` takes the text of a segment and whether it is a pattern, and returns the indices
/// of the children that it matches. With an index behind it, a name segment costs the same however
/// many children there are.
fn compute_transitions(
    segments: &[Segment],
    states: &[usize],
    child_count: usize,
    mut find_children: impl FnMut(&str, bool) -> Vec<usize>,
) -> Vec<Transition> {
    let mut transitions = Vec::new();
    for &state in states {
        let to_state = |state| move |child_index| Transition { child_index, state };
        let mut segment_index = state;
        if segments.get(state) == Some(&Segment::AnyDepth) {
            // `**` consumes the name and remains active. It may also match no name, unless it is
            // the last segment.
            transitions.extend((0..child_count).map(to_state(state)));
            if state + 1 < segments.len() {
                segment_index += 1;
            }
        }
        let advance = to_state(segment_index + 1);
        match segments.get(segment_index) {
            Some(Segment::Name(name)) => {
                transitions.extend(find_children(name, false).into_iter().map(advance));
            }
            Some(Segment::Pattern(text)) => {
                transitions.extend(find_children(text, true).into_iter().map(advance));
            }
            Some(Segment::AnyName | Segment::AnyDepth) => {
                transitions.extend((0..child_count).map(advance));
            }
            None => {}
        }
    }
    transitions.sort();
    transitions.dedup();
    transitions
}

/// Returns whether the leaf `field` is a Variant. Spark marks its Variants only in the schema
/// metadata, so a leaf without an extension type is recognized by its storage fields.
pub(crate) fn is_variant(field: &Field) -> bool {
    match (field.extension_type_name(), field.data_type()) {
        (None, DataType::Struct(fields)) => fields.find("metadata").is_some(),
        (extension_name, _) => extension_name == Some(VARIANT_EXTENSION),
    }
}
