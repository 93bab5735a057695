//! Infers the Arrow type that stores every value of an input without loss.
//!
//! A [`SchemaInferrer`] scans part of an input into a tree with one node for each path, and merges
//! the trees of later parts. The types are selected only from the complete tree, so they do not
//! depend on how the input was divided.

mod field_types;
mod inferrer;
mod node;
mod numeric_stats;
mod options;
mod scanner;
mod schema;
mod type_selector;

pub use inferrer::SchemaInferrer;
pub use nestwright_schema_ops::plan::KeyFilter;
pub use options::{InferenceOptions, OnConflict};
pub use schema::InferredSchema;
