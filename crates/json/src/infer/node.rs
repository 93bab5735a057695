//! The tree of observed values, with one node for each path.
//!
//! An object whose keys are data would make the tree as large as the input. Once it has too many
//! descendants to become a struct, it is *collapsed*: the values of all its keys share one node.
//! That condition stays true as values are added, so it gives the same tree for any division of the
//! input.

use std::mem;

use nestwright_schema_ops::plan::{KeyFilter, MAX_LEAVES};

use super::numeric_stats::NumericTypeStats;
use crate::error::ValueKind;
use crate::field_names::{FieldNames, push_compactly};

/// An object with at most this many distinct keys is never a map.
pub(super) const MAX_STRUCT_KEYS: usize = 1000;

/// An object is sparse if its distinct keys are more than this multiple of its mean key count.
const SPARSITY_FACTOR: u64 = 100;

/// The first occurrence of a key or a kind.
#[derive(Clone, Copy, Debug)]
pub(super) struct Occurrence {
    /// It increases with the position in the inputs.
    pub(super) order: u64,
    pub(super) line: u64,
}

/// The state that all nodes of one tree share.
#[derive(Default)]
pub(super) struct TreeState {
    /// The number of nodes below the root.
    pub(super) node_count: usize,
    /// Whether an object was collapsed since this flag was last reset.
    pub(super) has_new_collapse: bool,
    pub(super) key_filter: Option<KeyFilter>,
}

impl TreeState {
    /// Returns whether a collapsed object keeps a separate node for `key`.
    pub(super) fn keeps_key(&self, key: &str) -> bool {
        self.key_filter.as_ref().is_some_and(|filter| filter(key))
    }
}

/// A summary of all values at one path.
#[derive(Default)]
pub(super) struct TypeNode {
    /// One bit for each element of `kinds`.
    kind_bits: u8,
    /// Each kind of value, in the order of first occurrence.
    pub(super) kinds: Vec<(ValueKind, Occurrence)>,
    pub(super) numeric_stats: NumericTypeStats,
    /// The elements of all arrays. It is `None` if they are all empty.
    pub(super) element: Option<Box<TypeNode>>,
    pub(super) object: Option<Box<ObjectNode>>,
}

/// A summary of all objects at one path.
#[derive(Default)]
pub(super) struct ObjectNode {
    /// The keys, in the order of `members`.
    pub(super) names: FieldNames<Box<str>>,
    pub(super) members: Vec<Member>,
    /// If the object is collapsed, the values of all keys that are not in `names`.
    pub(super) other_values: Option<TypeNode>,
    pub(super) object_count: u64,
    /// The sum of the key counts of all objects.
    pub(super) key_count: u64,
}

/// The values of one key.
pub(super) struct Member {
    pub(super) first: Occurrence,
    pub(super) node: TypeNode,
}

impl TypeNode {
    #[inline(always)]
    pub(super) fn has_kind(&self, kind: ValueKind) -> bool {
        self.kind_bits & (1 << kind as u8) != 0
    }

    /// Records `occurrence` for `kind`, unless the kind has an earlier one.
    pub(super) fn add_kind(&mut self, kind: ValueKind, occurrence: Occurrence) {
        match self.kinds.iter_mut().find(|entry| entry.0 == kind) {
            Some((_, first)) if first.order <= occurrence.order => return,
            Some((_, first)) => *first = occurrence,
            None => push_compactly(&mut self.kinds, (kind, occurrence)),
        }
        self.kind_bits |= 1 << kind as u8;
        self.kinds.sort_by_key(|(_, first)| first.order);
    }

    /// Returns the first two entries of `kinds` that no single Arrow type stores.
    pub(super) fn find_conflict(&self) -> Option<[(ValueKind, Occurrence); 2]> {
        use ValueKind::{NonFiniteString, Number, String};
        self.kinds.iter().enumerate().find_map(|(index, &later)| {
            let earlier = self.kinds[..index].iter().find(|earlier| {
                !matches!(
                    (earlier.0, later.0),
                    (NonFiniteString, Number | String) | (Number | String, NonFiniteString)
                )
            })?;
            Some([*earlier, later])
        })
    }

    /// Adds `offset` to the order of each occurrence in this subtree.
    pub(super) fn shift_order(&mut self, offset: u64) {
        for (_, first) in &mut self.kinds {
            first.order += offset;
        }
        if let Some(object) = &mut self.object {
            for member in &mut object.members {
                member.first.order += offset;
            }
        }
        self.visit_children(|child| child.shift_order(offset));
    }

    fn visit_children(&mut self, mut visit: impl FnMut(&mut Self)) {
        if let Some(element) = &mut self.element {
            visit(element);
        }
        if let Some(object) = &mut self.object {
            let members = object.members.iter_mut().map(|member| &mut member.node);
            members.chain(&mut object.other_values).for_each(visit);
        }
    }

    /// Adds the values of `other`, which `state` no longer counts afterwards.
    pub(super) fn merge_node(&mut self, other: Self, state: &mut TreeState) {
        state.node_count -= 1;
        for (kind, occurrence) in other.kinds {
            self.add_kind(kind, occurrence);
        }
        self.numeric_stats.merge_stats(other.numeric_stats);
        match (&mut self.element, other.element) {
            (_, None) => {}
            (Some(element), Some(other_element)) => element.merge_node(*other_element, state),
            (None, other_element) => self.element = other_element,
        }
        match (&mut self.object, other.object) {
            (_, None) => {}
            (Some(object), Some(other_object)) => object.merge_object(*other_object, state),
            (None, other_object) => self.object = other_object,
        }
    }

    /// Collapses each object below this node that [is too wide](ObjectNode::is_too_wide).
    pub(super) fn collapse_wide_descendants(&mut self, state: &mut TreeState) {
        self.visit_children(|child| {
            if let Some(object) = &mut child.object
                && object.is_too_wide()
            {
                object.collapse(state);
            }
            child.collapse_wide_descendants(state);
        });
    }

    /// Returns a tree without values that has the collapsed objects of this one, if there are any.
    /// It adds its nodes below the root to `node_count`.
    pub(super) fn copy_collapsed_objects(&self, node_count: &mut usize) -> Option<Self> {
        let mut copy_child = |child: &Self, is_required: bool| {
            let copy = child.copy_collapsed_objects(node_count);
            let copy = copy.or_else(|| is_required.then(Self::default));
            *node_count += usize::from(copy.is_some());
            copy
        };
        let element = self
            .element
            .as_ref()
            .and_then(|element| copy_child(element, false));
        let object = self.object.as_ref().and_then(|object| {
            let mut copy = ObjectNode {
                other_values: object
                    .other_values
                    .as_ref()
                    .and_then(|values| copy_child(values, true)),
                ..ObjectNode::default()
            };
            for (name, member) in object.names.as_slice().iter().zip(&object.members) {
                if let Some(node) = copy_child(&member.node, false) {
                    copy.add_member(name.clone(), Member { node, ..*member });
                }
            }
            (copy.other_values.is_some() || !copy.members.is_empty()).then_some(copy)
        });
        (element.is_some() || object.is_some()).then(|| Self {
            element: element.map(Box::new),
            object: object.map(Box::new),
            ..Self::default()
        })
    }

    /// Returns the number of leaves of this subtree, but at most [`MAX_STRUCT_KEYS`], so that
    /// collapsing a descendant does not lower it.
    fn count_capped_leaves(&self) -> usize {
        let mut count = self.element.as_deref().map_or(0, Self::count_capped_leaves);
        if let Some(object) = &self.object {
            if object.other_values.is_some() {
                return MAX_STRUCT_KEYS;
            }
            for member in &object.members {
                if count >= MAX_STRUCT_KEYS {
                    break;
                }
                count += member.node.count_capped_leaves();
            }
        }
        count.clamp(1, MAX_STRUCT_KEYS)
    }
}

impl ObjectNode {
    /// Adds a member for the new key `name`, and returns its index.
    pub(super) fn add_member(&mut self, name: Box<str>, member: Member) -> usize {
        push_compactly(&mut self.members, member);
        self.names.add_name(name)
    }

    /// Returns whether the object is not collapsed, and has more leaves than a schema can have.
    pub(super) fn is_too_wide(&self) -> bool {
        let leaf_counts = self
            .members
            .iter()
            .map(|member| member.node.count_capped_leaves());
        self.other_values.is_none()
            && self.members.len() > MAX_STRUCT_KEYS
            && leaf_counts.sum::<usize>() > MAX_LEAVES
    }

    /// Returns whether the keys are data. The tree must have all values of the input.
    pub(super) fn is_map(&self) -> bool {
        let distinct_count = self.members.len();
        let is_sparse = u128::from(self.key_count) * u128::from(SPARSITY_FACTOR)
            < u128::from(self.object_count) * distinct_count as u128;
        self.other_values.is_some()
            || (distinct_count > MAX_STRUCT_KEYS && is_sparse)
            || self.is_too_wide()
    }

    /// Merges into `other_values` the members whose keys `state` does not keep.
    pub(super) fn collapse(&mut self, state: &mut TreeState) {
        if self.other_values.is_some() {
            return;
        }
        state.node_count += 1;
        state.has_new_collapse = true;
        self.other_values = Some(TypeNode::default());
        for (name, member) in self.take_members() {
            self.merge_member(name, member, state);
        }
    }

    /// Removes and returns the keys and their members.
    pub(super) fn take_members(&mut self) -> impl Iterator<Item = (Box<str>, Member)> + use<> {
        let names = mem::take(&mut self.names).into_names().into_iter();
        names.zip(mem::take(&mut self.members))
    }

    fn merge_object(&mut self, mut other: Self, state: &mut TreeState) {
        self.object_count += other.object_count;
        self.key_count += other.key_count;
        if let Some(other_values) = other.other_values.take() {
            self.collapse(state);
            self.other_values
                .get_or_insert_default()
                .merge_node(other_values, state);
        }
        for (name, member) in other.take_members() {
            self.merge_member(name, member, state);
        }
    }

    fn merge_member(&mut self, name: Box<str>, member: Member, state: &mut TreeState) {
        if let Some(index) = self.names.find_index(&name) {
            let existing = &mut self.members[index];
            if member.first.order < existing.first.order {
                existing.first = member.first;
            }
            existing.node.merge_node(member.node, state);
        } else if let Some(other_values) = &mut self.other_values
            && !state.keeps_key(&name)
        {
            other_values.merge_node(member.node, state);
        } else {
            self.add_member(name, member);
        }
    }
}
