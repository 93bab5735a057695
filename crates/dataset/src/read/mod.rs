//! Opens inputs, and reads their schemas and rows.

pub(crate) mod inference;
pub(crate) mod json_schema;
pub(crate) mod reader;
