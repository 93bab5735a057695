//! Reads Variant values from Arrow arrays, converts them to and from JSON text, and infers their type.
//!
//! Everything here uses one reader, which hides whether a value is shredded.

mod builder;
mod encoded;
mod infer;
mod reader;
mod scalar;
mod scalar_types;
mod storage;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use builder::VariantColumnBuilder;
pub use infer::VariantInferrer;
pub use storage::{METADATA_NAME, NULL_BYTES, TYPED_VALUE_NAME, VALUE_NAME, is_variant};
pub use text::VariantEncoder;
