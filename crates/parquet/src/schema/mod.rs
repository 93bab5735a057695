//! The Parquet schema as a tree of [`SchemaNode`]s.
//!
//! The tree has the shape of the Arrow fields, and also keeps what only Parquet records, such as
//! annotations and legacy list layouts. Two terms recur:
//!
//! - The *annotation* of a node is its encoded `SchemaElement` without name, repetition, child
//!   count and field id. It has the physical, converted and logical type, and any unknown field.
//! - The *embedded schema* is the Arrow schema that Arrow writers store in the footer.

mod element;
mod embedded;
mod explode;
mod field;
mod from_arrow;
mod leaf_builder;
mod leaves;
mod lookup;
mod node;
mod read;
mod relabel;
mod reshape;
mod retype;
mod transform;
mod write;

pub(crate) use element::Annotation;
pub(crate) use embedded::{EMBEDDED_SCHEMA_KEY, decode_embedded_schema, encode_embedded_schema};
pub(crate) use explode::{ExplodeStage, ExplodedList};
pub(crate) use from_arrow::{TYPE_ORDER, build_nodes};
pub(crate) use leaves::{
    check_no_file_type, count_leaves, find_leaf_ancestor, find_leaf_path, find_node, for_each_leaf,
    format_path, list_leaf_positions, map_leaves,
};
pub(crate) use node::{Leaf, NodeKind, SchemaNode};
pub(crate) use read::{SchemaSource, read_schema};
pub(crate) use relabel::has_same_annotation_metadata;
pub(crate) use reshape::{ReshapedSchema, project_nodes, reshape_schema};
pub(crate) use transform::{ResolvedCall, find_call_group};
pub(crate) use write::{EncodedSchema, build_schema_descriptor};

/// The location of an error that concerns the whole schema.
const SCHEMA_LOCATION: &str = "the schema";
