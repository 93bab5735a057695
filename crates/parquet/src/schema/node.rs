//! The node type of the schema tree.

use std::ops::Range;

use arrow_schema::{FieldRef, Metadata};
use bytes::Bytes;

use crate::levels::LevelNode;

/// The name of the repeated group in the standard layout of a list.
pub(super) const STANDARD_REPEATED_GROUP_NAME: &str = "list";

/// One field and its descendants. Unlike a plan, the tree also descends into extension types.
#[derive(Clone)]
pub(crate) struct SchemaNode {
    pub field: FieldRef,
    /// Whether the stored repetition is `OPTIONAL`. It differs from the nullability of `field` only
    /// for a map key that is optional in violation of the format.
    pub is_optional: bool,
    /// The lowest definition level in the input file at which this field is not null.
    pub definition_level: u8,
    /// The encoded `SchemaElement` without name, repetition, child count and field id.
    pub annotation: Bytes,
    pub kind: NodeKind,
    pub children: Vec<SchemaNode>,
    /// The encoded `SchemaElement`s of a list in a legacy layout. Any change to the list sets this
    /// to `None`, so that it is written in the standard layout.
    pub legacy_elements: Option<Vec<Bytes>>,
    /// For a leaf, a list or a map, the indices of the input leaves under the input field that it
    /// is derived from. Empty if a step added it.
    pub input_leaves: Range<u32>,
    /// The indices, among the explodes of a plan, of those whose lists contained this field.
    pub exploded_by: Vec<u32>,
    /// The index, among the calls of the transform stages of a plan, of the last call whose result
    /// has the values or the nulls of this field.
    pub call_index: Option<u32>,
}

/// The kind of a [`SchemaNode`], with the data that only this kind has.
#[derive(Clone)]
pub(crate) enum NodeKind {
    Leaf(Leaf),
    Struct {
        /// Whether reading added an extension name to the field, so that steps treat it as a leaf.
        has_added_extension_name: bool,
    },
    /// Its only child is the element. The repeated group between the two has no node.
    List {
        repeated_group_name: String,
        repeated_group_id: Option<i32>,
    },
    /// Its only child is the repeated struct of key and value.
    Map,
}

/// The data of a leaf column.
#[derive(Clone)]
pub(crate) struct Leaf {
    /// The index of the input leaf that has its values, or `None` if they are cast or added.
    pub input_index: Option<usize>,
    /// The index, among the leaves of the result of the node's call, of the one that has its values.
    pub result_index: Option<u32>,
    /// The encoded `ColumnOrder`.
    pub column_order: Option<Bytes>,
    /// The field for the embedded schema, if its type is new, or is one that only other readers
    /// restore.
    pub embedded_field: Option<FieldRef>,
    /// The part of the field metadata that comes from the annotation, not from the embedded schema.
    pub derived_metadata: Metadata,
}

impl NodeKind {
    /// A struct without an added extension name.
    pub(crate) const STRUCT: Self = Self::Struct {
        has_added_extension_name: false,
    };

    /// Returns the kind of a list in the standard layout.
    pub(crate) fn new_list() -> Self {
        Self::List {
            repeated_group_name: STANDARD_REPEATED_GROUP_NAME.into(),
            repeated_group_id: None,
        }
    }
}

impl SchemaNode {
    /// Returns a copy with `children`, in the standard layout. The caller updates the field's type.
    pub(crate) fn with_children(&self, children: Vec<Self>) -> Self {
        Self {
            field: self.field.clone(),
            annotation: self.annotation.clone(),
            kind: self.kind.clone(),
            children,
            legacy_elements: None,
            input_leaves: self.input_leaves.clone(),
            exploded_by: self.exploded_by.clone(),
            ..*self
        }
    }

    /// Calls `edit` for this node, and then for each of its descendants in column order.
    pub(super) fn edit_subtree(&mut self, edit: &mut impl FnMut(&mut Self)) {
        edit(self);
        for child in &mut self.children {
            child.edit_subtree(edit);
        }
    }

    pub(crate) fn is_list_or_map(&self) -> bool {
        matches!(self.kind, NodeKind::List { .. } | NodeKind::Map)
    }

    /// Returns the level node of this field and, for a list or a map, that of its repeated group.
    pub(crate) fn level_nodes(&self) -> impl Iterator<Item = LevelNode> + use<> {
        let field_node = LevelNode {
            min_definition_level: self.definition_level,
            adds_level: self.is_optional,
        };
        let repeated_group_node = self.is_list_or_map().then(|| LevelNode {
            min_definition_level: self.definition_level + 1,
            adds_level: true,
        });
        std::iter::once(field_node).chain(repeated_group_node)
    }
}
