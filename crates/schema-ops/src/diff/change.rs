//! The result of a schema comparison.

use std::fmt;

use serde::Serialize;

/// The differences between two schemas. `Display` writes one line for each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// The changes, depth first in the order of the new schema. Within a struct, the removed fields
    /// come first.
    pub changes: Vec<Change>,
}

impl Diff {
    /// Returns whether the schemas are equal.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }
}

/// One difference between two schemas.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The path of the field in the new schema, or in the old schema if it was removed. `ids[]` is
    /// the element of the list `ids`.
    pub path: String,
    /// The kind of change.
    #[serde(flatten)]
    pub kind: ChangeKind,
}

/// How a field changed. Types are written in Spark DDL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// The field is only in the new schema.
    Added {
        /// The type of the field.
        r#type: String,
    },
    /// The field is only in the old schema.
    Removed {
        /// The type of the field.
        r#type: String,
    },
    /// The field with this id had another name or another parent.
    Renamed {
        /// The path in the old schema.
        from: String,
    },
    /// The field is in a smallest set of siblings that must move to produce the new order.
    Moved {
        /// The old one-based position among the siblings.
        from: usize,
        /// The new one-based position.
        to: usize,
    },
    /// The type changed.
    Retyped {
        /// The old type.
        from: String,
        /// The new type.
        to: String,
    },
    /// The field became nullable or required.
    Nullability {
        /// Whether the field is nullable in the new schema.
        nullable: bool,
    },
    /// The field has a different field id in each schema.
    FieldId {
        /// The old id.
        from: i32,
        /// The new id.
        to: i32,
    },
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.changes
            .iter()
            .try_for_each(|change| writeln!(f, "{change}"))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        match &self.kind {
            ChangeKind::Added { r#type } => write!(f, "+ {path}: {type}"),
            ChangeKind::Removed { r#type } => write!(f, "- {path}: {type}"),
            ChangeKind::Renamed { from } => write!(f, "~ {path}: renamed from {from}"),
            ChangeKind::Moved { from, to } => {
                write!(f, "~ {path}: moved from position {from} to {to}")
            }
            ChangeKind::Retyped { from, to } => write!(f, "~ {path}: {from} -> {to}"),
            ChangeKind::Nullability { nullable: true } => {
                write!(f, "~ {path}: required -> nullable")
            }
            ChangeKind::Nullability { nullable: false } => {
                write!(f, "~ {path}: nullable -> required")
            }
            ChangeKind::FieldId { from, to } => write!(f, "~ {path}: field id {from} -> {to}"),
        }
    }
}
