//! The tree of output fields.

use arrow_schema::FieldRef;

use super::hash_key::HashKey;
use super::schema_index::{FieldIndex, SchemaIndex};
use crate::value::EpochUnit;

/// An output field, and the expression that computes its values.
///
/// A node is null wherever its [anchor](Node::anchor) or an ancestor of the anchor is null, like
/// `a.b.c` in SQL. Its parent's anchor is the same field or an ancestor of it, and there is no list
/// strictly between the two.
///
/// `field` determines the declared nullability. If it is required although
/// [`SchemaIndex::is_nullable_between`] is true for the two anchors, a back end must fail on a null
/// that is not under a null parent.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The name, type, nullability and metadata. The children of a nested type are exactly the
    /// fields of the child nodes.
    pub field: FieldRef,
    /// The expression that computes the values.
    pub expr: Expr,
}

/// Computes the values of a [`Node`].
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// An input field with all of its descendants. The node has that field's data type.
    Input(FieldIndex),
    /// A struct of other nodes.
    Struct {
        /// The fields of the struct.
        children: Vec<Node>,
        /// The input field that supplies the nulls. A struct that is never null has its parent's.
        anchor: FieldIndex,
    },
    /// The offsets of an input list or map, with new elements. The kind of list never changes.
    List {
        /// The input list or map.
        anchor: FieldIndex,
        /// The element, or a map's struct of key and value. It is anchored at or below the element
        /// of the input list.
        item: Box<Node>,
    },
    /// The same value wherever the anchor is not null.
    Const {
        /// The value of a leaf, or `None` for null, which may have any type, including nested ones.
        value: Option<Literal>,
        /// The input field that supplies the nulls.
        anchor: FieldIndex,
    },
    /// A function applied to each value of `argument`. The result has the node's type, and is null
    /// where the argument is. Two calls are never fused.
    Call {
        /// The function.
        function: Function,
        /// The values to transform. Only the data type and the expression of this node are used.
        argument: Box<Node>,
    },
}

/// Identifies the function of an [`Expr::Call`]. `nestwright-exec` has the implementations.
#[derive(Clone, Debug, PartialEq)]
pub enum Function {
    /// Converts a leaf to the type of the node.
    Cast {
        /// Whether rounding and truncation are allowed.
        lossy: bool,
    },
    /// Converts a number to a timestamp or a date, or the reverse.
    EpochCast {
        /// The unit that the number counts since 1970-01-01 00:00:00 UTC.
        unit: EpochUnit,
        /// Whether rounding is allowed.
        lossy: bool,
    },
    /// Converts the 16 bytes of a UUID to its canonical text, or the reverse.
    UuidCast,
    /// Converts a string, a binary value or the decimal text of an integer to its HMAC-SHA-256, as
    /// lower-case hexadecimal `Utf8`.
    Hash {
        /// The key of the HMAC.
        key: HashKey,
    },
}

impl Node {
    /// Returns a node that outputs the field `index` of `inputs` unchanged.
    pub(super) fn from_input(inputs: &SchemaIndex, index: FieldIndex) -> Self {
        Self {
            field: inputs.field(index).clone(),
            expr: Expr::Input(index),
        }
    }

    /// Returns the input field that supplies the nulls of this node.
    pub fn anchor(&self) -> FieldIndex {
        match &self.expr {
            Expr::Input(index)
            | Expr::Struct { anchor: index, .. }
            | Expr::List { anchor: index, .. }
            | Expr::Const { anchor: index, .. } => *index,
            Expr::Call { argument, .. } => argument.anchor(),
        }
    }

    /// Returns the fields of an [`Expr::Struct`], or the element of an [`Expr::List`].
    pub fn children(&self) -> &[Node] {
        match &self.expr {
            Expr::Struct { children, .. } => children,
            Expr::List { item, .. } => std::slice::from_ref(item),
            Expr::Input(_) | Expr::Const { .. } | Expr::Call { .. } => &[],
        }
    }

    /// Returns whether the node is a constant, or a call on one. It then reads no input values.
    pub fn is_constant(&self) -> bool {
        match &self.expr {
            Expr::Const { .. } => true,
            Expr::Call { argument, .. } => argument.is_constant(),
            Expr::Input(_) | Expr::Struct { .. } | Expr::List { .. } => false,
        }
    }

    /// Returns the nodes that the expression contains directly: its children or its argument.
    pub(super) fn operands_mut(&mut self) -> &mut [Node] {
        match &mut self.expr {
            Expr::Struct { children, .. } => children,
            Expr::List { item: operand, .. }
            | Expr::Call {
                argument: operand, ..
            } => std::slice::from_mut(operand),
            Expr::Input(_) | Expr::Const { .. } => &mut [],
        }
    }
}

/// The value of an [`Expr::Const`]. It must be a value of its node's type.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// A boolean.
    Boolean(bool),
    /// An integer, the unscaled value of a decimal, or the stored integer of a temporal type.
    Integer(i128),
    /// A floating-point number.
    Float(f64),
    /// A string.
    Text(String),
    /// A binary value.
    Bytes(Vec<u8>),
    /// The 64-bit integer `start + step * row_index`, for a top-level column of any reshape stage.
    /// `row_index` counts the rows of that stage, across batches and row groups.
    Sequence {
        /// The value in the first row of the stage.
        start: i64,
        /// The difference between consecutive rows.
        step: i64,
    },
    /// The name of a value that differs between files, such as a partition value or a file name.
    /// [`Plan::bind_parameters`](super::Plan::bind_parameters) must replace it before execution.
    Parameter(String),
}
