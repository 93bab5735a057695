//! The fields that store a Variant.

use std::fmt::Display;

use arrow_schema::Field;
use nestwright_schema_ops::annotation::VARIANT_EXTENSION;
use parquet_variant::MAX_NESTING_DEPTH;

use crate::error::{Error, ErrorKind};

/// The name of the field with the dictionary of object keys.
pub const METADATA_NAME: &str = "metadata";
/// The name of the field with the values that are not shredded, in the Variant encoding.
pub const VALUE_NAME: &str = "value";
/// The name of the field with the shredded values.
pub const TYPED_VALUE_NAME: &str = "typed_value";
/// The encoding of a Variant null.
pub const NULL_BYTES: &[u8] = &[0];

/// Returns whether `field` has the Variant extension type.
pub fn is_variant(field: &Field) -> bool {
    field.extension_type_name() == Some(VARIANT_EXTENSION)
}

/// Returns the error for storage that violates the Variant specification.
#[cold]
pub(super) fn build_invalid_error(reason: impl Display) -> Error {
    ErrorKind::InvalidVariant(reason.to_string()).into()
}

/// Returns the error for a value with too many levels of objects and arrays.
#[cold]
pub(super) fn build_depth_error() -> Error {
    build_invalid_error(format_args!(
        "the nesting depth exceeds the limit of {MAX_NESTING_DEPTH} levels"
    ))
}
