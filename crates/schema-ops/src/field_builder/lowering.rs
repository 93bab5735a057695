//! Converts a [`FieldBuilder`] to a [`Node`] of a plan.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef};

use super::{FieldBuilder, FieldKind, MAP_KEY_INDEX, Origin};
use crate::plan::{Expr, FieldIndex, Node, SchemaIndex};
use crate::types::with_children;

impl FieldBuilder {
    /// Returns the plan node of this field, whose parent is anchored at `parent_anchor`.
    ///
    /// A subtree that equals its input field becomes a single [`Expr::Input`].
    pub(crate) fn into_node(self, inputs: &SchemaIndex, parent_anchor: FieldIndex) -> Node {
        let anchor = self.get_anchor().unwrap_or(parent_anchor);
        let mut field = self.field;
        let mut children: Vec<_> = self
            .children
            .into_iter()
            .map(|child| child.into_node(inputs, anchor))
            .collect();
        let has_input_children = self.kind == FieldKind::Leaf
            || (anchor != parent_anchor && are_unchanged_children(inputs, anchor, &children));
        if self.kind != FieldKind::Leaf {
            let child_fields = children.iter().map(|child| child.field.clone());
            let data_type = with_children(field.data_type(), child_fields);
            if data_type != *field.data_type() {
                Arc::make_mut(&mut field).set_data_type(data_type);
            }
        }
        let expr = match self.origin {
            Origin::Null => Expr::Const {
                value: None,
                anchor: parent_anchor,
            },
            Origin::Const { value, anchor } => Expr::Const {
                value: Some(value),
                anchor,
            },
            Origin::Call { function, argument } => Expr::Call {
                function,
                argument: Box::new(argument.into_node(inputs, parent_anchor)),
            },
            Origin::Input(index)
                if has_input_children && field.data_type() == inputs.field(index).data_type() =>
            {
                Expr::Input(index)
            }
            Origin::Input(index) if matches!(self.kind, FieldKind::List | FieldKind::Map) => {
                Expr::List {
                    anchor: index,
                    item: Box::new(children.remove(0)),
                }
            }
            Origin::Input(index) => Expr::Struct {
                children,
                anchor: index,
            },
        };
        Node { field, expr }
    }

    /// Returns the Arrow field, with the current children in its data type.
    pub(crate) fn to_field(&self, inputs: &SchemaIndex) -> FieldRef {
        let mut builder = self.clone();
        builder.update_keys_sorted(inputs);
        builder.into_node(inputs, FieldIndex::ROW).field
    }

    /// Clears the `keys_sorted` flag of each map whose keys may no longer compare as in `inputs`.
    pub(crate) fn update_keys_sorted(&mut self, inputs: &SchemaIndex) {
        self.visit_mut(&mut |map| {
            if map.kind == FieldKind::Map
                && let DataType::Map(entries, true) = map.field.data_type()
                && let Some(anchor) = map.get_anchor()
            {
                let key = map.get_descendant(&[0, MAP_KEY_INDEX]);
                let input_key = inputs
                    .children(anchor)
                    .flat_map(|entries| inputs.children(entries))
                    .next();
                if !input_key.is_some_and(|index| key.has_input_values(inputs, index)) {
                    let unsorted_type = DataType::Map(entries.clone(), false);
                    map.field_mut().set_data_type(unsorted_type);
                }
            }
        });
    }

    /// Returns whether this field equals the input field `index`, except for names and metadata.
    fn has_input_values(&self, inputs: &SchemaIndex, index: FieldIndex) -> bool {
        if !matches!(self.origin, Origin::Input(origin_index) if origin_index == index) {
            return false;
        }
        if self.kind == FieldKind::Leaf {
            return true;
        }
        let mut pairs = self.children.iter().zip(inputs.children(index));
        inputs.children(index).count() == self.children.len()
            && pairs.all(|(child, child_index)| child.has_input_values(inputs, child_index))
    }
}

/// Returns whether `nodes` are exactly the children of the input field `parent`.
fn are_unchanged_children(inputs: &SchemaIndex, parent: FieldIndex, nodes: &[Node]) -> bool {
    let mut pairs = nodes.iter().zip(inputs.children(parent));
    inputs.children(parent).count() == nodes.len()
        && pairs.all(|(node, index)| {
            node.expr == Expr::Input(index) && node.field == *inputs.field(index)
        })
}
