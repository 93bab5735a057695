//! Addresses the descendants of a [`FieldBuilder`] by index, and formats their paths.

use super::{FieldBuilder, FieldKind, MAP_ENTRY_NAMES, MAP_KEY_INDEX};
use crate::path::{append_name, join_names};

/// The child index at each level from the root to a field, including list elements and map entries.
pub(crate) type IndexPath = Vec<usize>;

impl FieldBuilder {
    /// Returns the field at `index_path`, which is `self` if `index_path` is empty.
    pub(crate) fn get_descendant(&self, index_path: &[usize]) -> &Self {
        index_path
            .iter()
            .fold(self, |parent, &index| &parent.children[index])
    }

    /// Like [`Self::get_descendant`], for modification.
    pub(crate) fn get_descendant_mut(&mut self, index_path: &[usize]) -> &mut Self {
        index_path
            .iter()
            .fold(self, |parent, &index| &mut parent.children[index])
    }

    /// Returns the path segment of the child at `index`. List elements and map entries have none.
    pub(crate) fn get_child_segment(&self, index: usize) -> Option<&str> {
        match self.kind {
            FieldKind::Struct => Some(self.children[index].name()),
            FieldKind::MapEntries => Some(MAP_ENTRY_NAMES[index]),
            FieldKind::Leaf | FieldKind::List | FieldKind::Map => None,
        }
    }

    /// Returns the path of the child at `index`, given the `path` of this field.
    pub(crate) fn format_child_path(&self, path: &str, index: usize) -> String {
        match self.get_child_segment(index) {
            Some(name) => append_name(path, name),
            None => path.into(),
        }
    }

    /// Returns the path segments from this field to the descendant at `index_path`.
    pub(crate) fn collect_segments(&self, index_path: &[usize]) -> Vec<&str> {
        self.iter_ancestors(index_path)
            .filter_map(|(ancestor, index)| ancestor.get_child_segment(index))
            .collect()
    }

    /// Returns the path of the descendant at `index_path`.
    pub(crate) fn format_path(&self, index_path: &[usize]) -> String {
        join_names(self.collect_segments(index_path))
    }

    /// Returns the first field at or below this one that is neither a list nor a map, and appends
    /// the indices that lead to it to `index_path`.
    pub(crate) fn descend_through_lists(&self, index_path: &mut IndexPath) -> &Self {
        let mut field = self;
        while matches!(field.kind, FieldKind::List | FieldKind::Map) {
            index_path.push(0);
            field = &field.children[0];
        }
        field
    }

    /// Returns whether the child at `index` is the key of a map.
    pub(crate) fn is_map_key(&self, index: usize) -> bool {
        self.kind == FieldKind::MapEntries && index == MAP_KEY_INDEX
    }

    /// Returns whether the descendant at `index_path` is the key or the value of a map.
    pub(crate) fn is_map_key_or_value(&self, index_path: &[usize]) -> bool {
        index_path.split_last().is_some_and(|(_, parent_path)| {
            self.get_descendant(parent_path).kind == FieldKind::MapEntries
        })
    }

    /// Returns whether the descendant at `index_path` is the key of a map, or is inside one.
    pub(crate) fn is_in_map_key(&self, index_path: &[usize]) -> bool {
        self.iter_ancestors(index_path)
            .any(|(ancestor, index)| ancestor.is_map_key(index))
    }

    /// Returns each ancestor of the descendant at `index_path`, starting with this field, and the
    /// index of the child that leads to the descendant.
    fn iter_ancestors(&self, index_path: &[usize]) -> impl Iterator<Item = (&Self, usize)> {
        index_path.iter().scan(self, |next, &index| {
            let ancestor = *next;
            *next = &ancestor.children[index];
            Some((ancestor, index))
        })
    }
}
