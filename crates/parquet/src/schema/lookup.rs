//! Finds the schema node of an input field of a plan.

use nestwright_schema_ops::plan::{FieldIndex, SchemaIndex};

use super::SchemaNode;
use crate::error::{Error, Result};

/// A map from the field indices of a plan stage's input to their schema nodes.
pub(super) struct NodeLookup<'a> {
    pub schema_index: &'a SchemaIndex,
    /// The node of each field index. [`FieldIndex::ROW`] has none.
    nodes: Vec<Option<&'a SchemaNode>>,
}

impl<'a> NodeLookup<'a> {
    /// Pairs the fields of `schema_index` with `columns` and their descendants, by position.
    pub(super) fn new(schema_index: &'a SchemaIndex, columns: &'a [SchemaNode]) -> Self {
        let mut lookup = Self {
            schema_index,
            nodes: vec![None; schema_index.field_count()],
        };
        lookup.insert_children(FieldIndex::ROW, columns);
        lookup
    }

    fn insert_children(&mut self, parent: FieldIndex, children: &'a [SchemaNode]) {
        for (field_index, node) in self.schema_index.children(parent).zip(children) {
            self.nodes[field_index.index()] = Some(node);
            self.insert_children(field_index, &node.children);
        }
    }

    /// Returns the node of `field_index`, or `None` for the row.
    pub(super) fn find_node(&self, field_index: FieldIndex) -> Option<&'a SchemaNode> {
        *self.nodes.get(field_index.index())?
    }

    /// Returns the node of `field_index`, or [`Error::PlanSchemaMismatch`] if it has none.
    pub(super) fn get_node(&self, field_index: FieldIndex) -> Result<&'a SchemaNode> {
        self.find_node(field_index).ok_or(Error::PlanSchemaMismatch)
    }

    /// Returns the lowest input definition level at which `field_index` is not null.
    pub(super) fn get_definition_level(&self, field_index: FieldIndex) -> u8 {
        self.find_node(field_index)
            .map_or(0, |node| node.definition_level)
    }
}
