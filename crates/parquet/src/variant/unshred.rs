//! Builds the reshape that replaces a `parse-variant` call in one row group.
//!
//! A field whose `value` chunk has other values than nulls, or whose shredded type is not the
//! target type, remains a call: a *residual call*, whose argument has only that field's leaves.
//! That is impossible if the field needs the `metadata` leaf, which is outside the anchor of the
//! field's parent. The field is then a *placeholder*, which the original call must compute.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};
use nestwright_exec::variant::is_shredded_leaf_convertible;
use nestwright_json::variant::METADATA_NAME;
use nestwright_schema_ops::plan::{
    Expr, FieldIndex, Function, Literal, Node, ParseOptions, SchemaIndex, Shape, with_children,
};

use super::chunks::{ChunkInspector, ValueContent};
use super::group::ValueGroup;
use crate::error::Result;
use crate::schema::{NodeKind, SchemaNode, TYPE_ORDER};
use crate::types::{Dialect, LeafType};

/// The encoding of a Variant dictionary without keys.
const EMPTY_METADATA: [u8; 3] = [1, 0, 0];

/// The replacement of one call.
#[derive(PartialEq)]
pub(super) struct Unshredded {
    /// The result of the call, with each residual call's argument instead of its result.
    pub node: Node,
    /// For each residual call, the positions from `node` down to its argument, and its result.
    pub residual_calls: Vec<(Vec<usize>, FieldRef)>,
    /// Whether `node` has a null in place of some field.
    pub has_placeholders: bool,
}

/// Builds the replacement of one call.
pub(super) struct Unshredder<'a> {
    /// The input of the call's stage, in which the Variant is a struct.
    pub inputs: &'a SchemaIndex,
    pub options: ParseOptions,
    pub inspector: &'a ChunkInspector<'a>,
    /// The dialect of the output, if a leaf may be copied only if it has the physical type and the
    /// column order of an encoded one.
    pub encoded_dialect: Option<&'a Dialect>,
}

impl Unshredder<'_> {
    /// Returns the conversion to `target` of `group`, which is the input field `index`. Returns
    /// `None` if the group must be decoded as a whole.
    pub(super) fn unshred_group(
        &self,
        group: &ValueGroup,
        index: FieldIndex,
        target: &FieldRef,
    ) -> Result<Option<Unshredded>> {
        if self.inspector.get_value_content(group)? > ValueContent::VariantNulls {
            return Ok(None);
        }
        let Some((position, typed_value)) = group.typed_value else {
            return Ok(Some(build_null(target, index)));
        };
        let Some(anchor) = self.inputs.children(index).nth(position) else {
            return Ok(None);
        };
        let shape = Shape::from_field(target);
        if shape.children().iter().any(|child| !child.is_nullable()) {
            return Ok(None);
        }
        match (typed_value.field.data_type(), target.data_type(), shape) {
            (DataType::Struct(_), _, Shape::Struct(fields)) => {
                self.unshred_object(group, anchor, target, fields)
            }
            (DataType::List(_), DataType::List(_), Shape::List(element)) => {
                let indices = self.inputs.children(anchor);
                let item = match group.children.iter().zip(indices).next() {
                    Some((group, index)) => self.unshred_child(group, index, element)?,
                    None => None,
                };
                Ok(item.map(|item| build_parent(target, anchor, vec![item])))
            }
            _ => match self.build_leaf(typed_value, anchor, target) {
                Some(node) => Ok(Some(node.into())),
                None if self.inspector.count_present(typed_value)? == 0 => {
                    Ok(Some(build_null(target, anchor)))
                }
                None => Ok(None),
            },
        }
    }

    /// Converts the shredded object of `group`, which is the input field `anchor`, to the struct
    /// `target` with `fields`.
    fn unshred_object(
        &self,
        group: &ValueGroup,
        anchor: FieldIndex,
        target: &FieldRef,
        fields: &[FieldRef],
    ) -> Result<Option<Unshredded>> {
        let mut shredded_fields: HashMap<_, _> = (group.children.iter())
            .zip(self.inputs.children(anchor))
            .map(|(group, index)| (group.node.field.name(), (group, index)))
            .collect();
        let mut children = Vec::with_capacity(fields.len());
        for field in fields {
            let child = match shredded_fields.remove(field.name()) {
                Some((group, index)) => self.unshred_child(group, index, field)?,
                None => Some(build_null(field, anchor)),
            };
            match child {
                Some(child) => children.push(child),
                None => return Ok(None),
            }
        }
        if !self.options.drop_extra {
            for (extra_field, _) in shredded_fields.into_values() {
                if !self.is_missing(extra_field)? {
                    return Ok(None);
                }
            }
        }
        Ok(Some(build_parent(target, anchor, children)))
    }

    /// Like [`Self::unshred_group`], for a field or an element, which can become a residual call or
    /// a placeholder.
    fn unshred_child(
        &self,
        group: &ValueGroup,
        index: FieldIndex,
        target: &FieldRef,
    ) -> Result<Option<Unshredded>> {
        if let Some(unshredded) = self.unshred_group(group, index, target)? {
            return Ok(Some(unshredded));
        }
        // An invalid field would make the whole result null.
        if self.options.null_invalid {
            return Ok(None);
        }
        if self.has_encoded_containers(group)? {
            return Ok(Some(Unshredded {
                has_placeholders: true,
                ..build_null(target, index)
            }));
        }
        let metadata = Node {
            field: Arc::new(Field::new(METADATA_NAME, DataType::Binary, false)),
            expr: Expr::Const {
                value: Some(Literal::Bytes(EMPTY_METADATA.into())),
                anchor: index,
            },
        };
        let storage = self.inputs.children(index);
        let storage = storage.map(|index| build_input_node(self.inputs, index));
        let children: Vec<_> = std::iter::once(metadata).chain(storage).collect();
        let fields: Vec<_> = children.iter().map(|child| child.field.clone()).collect();
        let node = Node {
            field: Arc::new(Field::new_struct(target.name(), fields, true)),
            expr: Expr::Struct {
                children,
                anchor: index,
            },
        };
        Ok(Some(Unshredded {
            node,
            residual_calls: vec![(Vec::new(), target.clone())],
            has_placeholders: false,
        }))
    }

    /// Returns the conversion to `target` of `typed_value`, which is the input field `index`, if
    /// that is a leaf and no value can fail.
    fn build_leaf(
        &self,
        typed_value: &SchemaNode,
        index: FieldIndex,
        target: &FieldRef,
    ) -> Option<Node> {
        let NodeKind::Leaf(leaf) = &typed_value.kind else {
            return None;
        };
        if !is_shredded_leaf_convertible(typed_value.field.data_type(), target) {
            return None;
        }
        if let Some(dialect) = self.encoded_dialect {
            let encoded_type = LeafType::from_field(&typed_value.field, dialect)?;
            if encoded_type.physical != typed_value.get_leaf_type().physical
                || leaf.column_order.as_deref() != Some(TYPE_ORDER)
            {
                return None;
            }
        }
        let expr = if typed_value.field.data_type() == target.data_type() {
            Expr::Input(index)
        } else {
            Expr::Call {
                function: Function::Cast { lossy: false },
                argument: Box::new(build_input_node(self.inputs, index)),
            }
        };
        Some(Node {
            field: target.clone(),
            expr,
        })
    }

    /// Returns whether no object has the shredded field `group`.
    fn is_missing(&self, group: &ValueGroup) -> Result<bool> {
        if self.inspector.get_value_content(group)? != ValueContent::Missing {
            return Ok(false);
        }
        match group.typed_value {
            Some((_, typed_value)) => Ok(self.inspector.count_present(typed_value)? == 0),
            None => Ok(true),
        }
    }

    /// Returns whether a `value` chunk at any depth of `group` has an object or an array.
    fn has_encoded_containers(&self, group: &ValueGroup) -> Result<bool> {
        for child in &group.children {
            if self.has_encoded_containers(child)? {
                return Ok(true);
            }
        }
        Ok(self.inspector.get_value_content(group)? == ValueContent::Containers)
    }
}

impl From<Node> for Unshredded {
    fn from(node: Node) -> Self {
        Self {
            node,
            residual_calls: Vec::new(),
            has_placeholders: false,
        }
    }
}

/// Returns the node that outputs the field `index` of `inputs` unchanged.
pub(super) fn build_input_node(inputs: &SchemaIndex, index: FieldIndex) -> Node {
    Node {
        field: inputs.field(index).clone(),
        expr: Expr::Input(index),
    }
}

fn build_null(field: &FieldRef, anchor: FieldIndex) -> Unshredded {
    Unshredded::from(Node {
        field: field.clone(),
        expr: Expr::Const {
            value: None,
            anchor,
        },
    })
}

/// Returns the struct, list or map `field` with `children`, and with the nulls of `anchor`.
fn build_parent(field: &Field, anchor: FieldIndex, children: Vec<Unshredded>) -> Unshredded {
    let has_placeholders = children.iter().any(|child| child.has_placeholders);
    let mut nodes = Vec::with_capacity(children.len());
    let mut residual_calls = Vec::new();
    for (position, child) in children.into_iter().enumerate() {
        nodes.push(child.node);
        for (mut positions, result) in child.residual_calls {
            positions.insert(0, position);
            residual_calls.push((positions, result));
        }
    }
    Unshredded {
        node: build_parent_node(field, anchor, nodes),
        residual_calls,
        has_placeholders,
    }
}

/// Like [`build_parent`], for plain nodes. A list or a map has exactly one child.
pub(super) fn build_parent_node(
    field: &Field,
    anchor: FieldIndex,
    mut children: Vec<Node>,
) -> Node {
    let child_fields = children.iter().map(|child| child.field.clone());
    let data_type = with_children(field.data_type(), child_fields);
    let expr = match data_type {
        DataType::Struct(_) => Expr::Struct { children, anchor },
        _ => Expr::List {
            anchor,
            item: Box::new(children.swap_remove(0)),
        },
    };
    Node {
        field: Arc::new(field.clone().with_data_type(data_type)),
        expr,
    }
}
