//! Schemas and types as text: Spark DDL, Spark JSON and the tree of `printSchema`.
//!
//! A type that Spark lacks is parsed and formatted by its Arrow name, such as `UInt32` or
//! `Duration(ms)`. Layouts with the same values share a name: `Utf8View` is formatted as `string`
//! and `LargeList` as `array`. If the schema's metadata contains a Spark schema, the comments and
//! type names are taken from that.
//!
//! ```
//! use nestwright_schema_ops::text;
//!
//! let schema = text::parse_schema("id bigint not null, tags array<string>")?;
//! assert_eq!(text::to_ddl(&schema), "id BIGINT NOT NULL,tags ARRAY<STRING>");
//! assert_eq!(text::parse_schema(&text::to_json(&schema))?, schema);
//! # Ok::<(), text::ParseError>(())
//! ```

mod ddl;
mod error;
mod format;
mod json;
mod keys;
mod leaf_parser;
pub(crate) mod spark;
#[cfg(test)]
mod tests;
mod tokenizer;
mod type_names;

use arrow_schema::Schema;

pub use ddl::{parse_ddl, parse_type};
pub use error::ParseError;
pub use format::{format_type, to_ddl, to_tree};
pub use json::{parse_json, to_json};
pub(crate) use keys::COMMENT_KEY;
pub use keys::{FIELD_ID_KEY, SPARK_SCHEMA_KEY};

/// Parses `text` as Spark JSON if it starts with `{` or `[`, and as Spark DDL otherwise.
///
/// # Errors
///
/// Those of [`parse_json`] or [`parse_ddl`].
pub fn parse_schema(text: &str) -> Result<Schema, ParseError> {
    let content = tokenizer::strip_byte_order_mark(text).trim_start();
    if content.starts_with(['{', '[']) {
        parse_json(text)
    } else {
        parse_ddl(text)
    }
}
