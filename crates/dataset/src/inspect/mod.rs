//! Read-only operations on an input: its schema, its first rows, and recipe and schema files.

mod head;
pub(crate) mod input;
pub(crate) mod load;
pub(crate) mod schema;
mod source;
