//! The effect of a recipe on one schema, in the form that back ends compile.
//!
//! A back end never sees a step. It sees a tree of output [`Node`]s, each anchored at a field of
//! the input schema.

mod hash_key;
mod metadata;
mod node;
mod opaque;
mod parameters;
mod projection;
mod pushdown;
mod retype;
mod scan;
mod schema_index;
mod stage;
#[cfg(test)]
mod tests;
mod transform;

pub use hash_key::HashKey;
pub use node::{Expr, Function, Literal, Node};
pub use parameters::UnboundParameterError;
pub use projection::{Projection, ProjectionError};
pub(crate) use pushdown::push_down_projection;
pub use retype::CallHandling;
pub use scan::{KeyFilter, MAX_PIVOT_KEYS, Resolution, Scan, ScanField, ScanKind};
pub use schema_index::{FieldIndex, SchemaIndex};
pub use stage::{Explode, Note, Plan, Reshape, Stage};
pub use transform::{ParseOptions, Transform, TransformCall, TransformFunction};

pub use crate::types::{MAX_DEPTH, MAX_LEAVES, Shape, with_children};
