//! Looks up the children of one field by name.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::hash::Hash;

use super::pattern::NamePattern;
use crate::field_builder::{FieldBuilder, FieldKind};
use crate::name::quote_name;

/// The number of exact lookups that scan the children before a hash map is built.
const MAX_LINEAR_SCANS: usize = 8;
/// The number of names that [`NameIndex::format_names`] lists.
const MAX_LISTED_NAMES: usize = 10;

/// Maps names to the indices of the children of one field. The hash maps are built on demand.
pub(crate) struct NameIndex<'a> {
    parent: &'a FieldBuilder,
    scan_count: Cell<usize>,
    by_name: OnceCell<HashMap<&'a str, Vec<usize>>>,
    by_lowercase_name: OnceCell<HashMap<String, Vec<usize>>>,
}

impl<'a> NameIndex<'a> {
    pub(crate) fn new(parent: &'a FieldBuilder) -> Self {
        Self {
            parent,
            scan_count: Cell::new(0),
            by_name: OnceCell::new(),
            by_lowercase_name: OnceCell::new(),
        }
    }

    /// Returns the index and the path segment of each child that has one.
    pub(super) fn iter_names(&self) -> impl Iterator<Item = (usize, &'a str)> + use<'a> {
        let parent = self.parent;
        (0..parent.children.len())
            .filter_map(move |index| Some((index, parent.get_child_segment(index)?)))
    }

    /// Returns the first names as a comma-separated list, for a hint.
    pub(crate) fn format_names(&self) -> String {
        let mut names: Vec<_> = self
            .iter_names()
            .take(MAX_LISTED_NAMES)
            .map(|(_, name)| quote_name(name))
            .collect();
        if names.is_empty() {
            return "no fields".into();
        }
        if self.parent.children.len() > names.len() {
            names.push("...".into());
        }
        names.join(", ")
    }

    /// Returns the indices of the children named exactly `name`.
    pub(crate) fn find_exact(&self, name: &str) -> Vec<usize> {
        if self.scan_count.get() < MAX_LINEAR_SCANS {
            self.scan_count.update(|count| count + 1);
            return self
                .iter_names()
                .filter(|&(_, child_name)| child_name == name)
                .map(|(index, _)| index)
                .collect();
        }
        let by_name = self.by_name.get_or_init(|| self.build_map(|name| name));
        by_name.get(name).cloned().unwrap_or_default()
    }

    /// Returns the indices of the children named `name` in any letter case.
    pub(crate) fn find_ignoring_case(&self, name: &str) -> &[usize] {
        self.by_lowercase_name
            .get_or_init(|| self.build_map(str::to_lowercase))
            .get(&name.to_lowercase())
            .map_or(&[], Vec::as_slice)
    }

    /// Returns the exact matches of `name`. If there are none and `ignore_case` is set, returns
    /// the matches in any letter case.
    pub(crate) fn find_matches(&self, name: &str, ignore_case: bool) -> Vec<usize> {
        let exact_matches = self.find_exact(name);
        if exact_matches.is_empty() && ignore_case {
            self.find_ignoring_case(name).to_vec()
        } else {
            exact_matches
        }
    }

    /// Returns the indices of the children whose names match the pattern `text`. The key and the
    /// value of a map have no names of their own, and never match.
    pub(super) fn find_by_pattern(&self, text: &str, ignore_case: bool) -> Vec<usize> {
        if self.parent.kind == FieldKind::MapEntries {
            return Vec::new();
        }
        let pattern = NamePattern::new(text, ignore_case);
        self.iter_names()
            .filter(|(_, name)| pattern.matches_name(name))
            .map(|(index, _)| index)
            .collect()
    }

    fn build_map<K: Hash + Eq>(&self, to_key: impl Fn(&'a str) -> K) -> HashMap<K, Vec<usize>> {
        let mut map = HashMap::<_, Vec<_>>::new();
        for (index, name) in self.iter_names() {
            map.entry(to_key(name)).or_default().push(index);
        }
        map
    }
}

/// The [`NameIndex`] of each field of one tree that has been searched, keyed by address.
#[derive(Default)]
pub(super) struct NameIndexCache<'a> {
    indexes: HashMap<*const FieldBuilder, NameIndex<'a>>,
}

impl<'a> NameIndexCache<'a> {
    pub(super) fn get_index(&mut self, parent: &'a FieldBuilder) -> &NameIndex<'a> {
        self.indexes
            .entry(parent)
            .or_insert_with(|| NameIndex::new(parent))
    }
}
