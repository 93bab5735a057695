//! Decodes and encodes the embedded Arrow schema, which records the types that Parquet cannot.

use std::sync::Arc;

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, FieldRef, Fields, Metadata, Schema};
use base64::prelude::{BASE64_STANDARD, Engine};
use nestwright_schema_ops::plan::with_children;

use super::{Leaf, NodeKind, SchemaNode};
use crate::ipc_metadata::{self, EscapedStrings};
use crate::types::{get_embedded_type, get_stored_type};

/// The key of the embedded schema in the key-value metadata of a footer.
pub(crate) const EMBEDDED_SCHEMA_KEY: &str = parquet::arrow::ARROW_SCHEMA_META_KEY;

/// The marker that starts an encapsulated IPC message. A 32-bit length follows it.
const CONTINUATION_MARKER: [u8; 4] = [0xff; 4];

/// Decodes the Base64 IPC message `encoded`. Returns `None` if it is not a valid schema.
pub(crate) fn decode_embedded_schema(encoded: &[u8]) -> Option<Schema> {
    let mut message = BASE64_STANDARD.decode(encoded).ok()?;
    if message.starts_with(&CONTINUATION_MARKER) {
        let prefix_size = CONTINUATION_MARKER.len() + size_of::<u32>();
        message.drain(..message.len().min(prefix_size));
    }
    let decode_schema = |bytes: &[u8]| {
        let schema =
            ipc_metadata::verify_flatbuffer::<arrow_ipc::Message>(bytes)?.header_as_schema();
        Ok(schema.and_then(|schema| arrow_ipc::convert::try_fb_to_schema(schema).ok()))
    };
    ipc_metadata::repair_flatbuffer(&mut message, decode_schema).ok()?
}

/// Returns the embedded schema of `columns` and the schema `metadata`, as a Base64 IPC message.
pub(crate) fn encode_embedded_schema(columns: &[SchemaNode], metadata: Metadata) -> String {
    let fields: Fields = columns.iter().map(build_embedded_field).collect();
    let schema = Schema::new_with_metadata(fields, metadata);
    let encoded = parquet::arrow::encode_arrow_schema(&schema);
    let escaped_strings = EscapedStrings::from_schema(&schema);
    if escaped_strings.is_empty() {
        return encoded;
    }
    let mut message = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    escaped_strings.restore_bytes(&mut message);
    BASE64_STANDARD.encode(message)
}

/// Returns the field of `node` with the types of the input's embedded schema, and without the
/// metadata that reading added.
fn build_embedded_field(node: &SchemaNode) -> FieldRef {
    if let NodeKind::Leaf(leaf) = &node.kind {
        return Arc::new(build_embedded_leaf_field(node, leaf));
    }
    let mut field = Field::clone(&node.field);
    let stored_type = get_stored_type(field.data_type());
    let data_type = with_children(
        stored_type.as_ref().unwrap_or(field.data_type()),
        node.children.iter().map(build_embedded_field),
    );
    field.set_data_type(data_type);
    if matches!(
        node.kind,
        NodeKind::Struct {
            has_added_extension_name: true
        }
    ) {
        field.metadata_mut().remove(EXTENSION_TYPE_NAME_KEY);
    }
    Arc::new(field)
}

/// Like [`build_embedded_field`], for a `node` that is `leaf`.
fn build_embedded_leaf_field(node: &SchemaNode, leaf: &Leaf) -> Field {
    let mut field = Field::clone(&node.field);
    if let Some(embedded_field) = &leaf.embedded_field {
        field = Field::clone(embedded_field)
            .with_name(field.name())
            .with_nullable(field.is_nullable())
            .with_metadata(field.metadata().clone());
    } else if let DataType::Interval(_) = field.data_type()
        && let Some(data_type) = get_embedded_type(field.data_type(), node.get_leaf_type().physical)
    {
        field.set_data_type(data_type);
    }
    let has_derived_metadata = leaf
        .derived_metadata
        .iter()
        .all(|(key, value)| field.metadata().get(key) == Some(value));
    if has_derived_metadata {
        field
            .metadata_mut()
            .retain(|key, _| !leaf.derived_metadata.contains_key(key));
    }
    field
}
