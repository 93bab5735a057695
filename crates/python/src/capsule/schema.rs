//! Converts schemas to and from the Arrow C data interface, including the metadata of dictionary
//! values.
//!
//! That metadata can declare an extension type. arrow-rs has no field for dictionary values, so the
//! metadata is stored in the dictionary's own field, under keys with a prefix.

use std::sync::Arc;

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema};
use nestwright_exec::retype::{get_child_fields, with_child_fields};
use nestwright_schema_ops::annotation::DICTIONARY_VALUES_PREFIX;

/// Converts `schema` to a field, with the metadata of dictionary values at any depth.
pub(super) fn import_field(schema: &FFI_ArrowSchema) -> Result<Field, ArrowError> {
    let field = Field::try_from(schema)?;
    if contains_dictionary(schema) {
        add_value_metadata(field, schema)
    } else {
        Ok(field)
    }
}

fn contains_dictionary(schema: &FFI_ArrowSchema) -> bool {
    schema.dictionary().is_some() || schema.children().any(contains_dictionary)
}

/// Copies the metadata of each dictionary's values in `schema` to the corresponding descendant of
/// `field`, which was imported from `schema`.
fn add_value_metadata(mut field: Field, schema: &FFI_ArrowSchema) -> Result<Field, ArrowError> {
    if let Some(values) = schema.dictionary() {
        for (key, value) in values.metadata()? {
            field
                .metadata_mut()
                .insert(format!("{DICTIONARY_VALUES_PREFIX}{key}"), value);
        }
        return Ok(field);
    }
    let child_fields = get_child_fields(field.data_type());
    let mut children = Vec::new();
    for (child, child_schema) in child_fields.iter().zip(schema.children()) {
        children.push(Arc::new(add_value_metadata(
            Field::clone(child),
            child_schema,
        )?));
    }
    let data_type = with_child_fields(field.data_type(), children);
    Ok(field.with_data_type(data_type))
}

/// Converts `schema` to its C struct, with the metadata of dictionary values at any depth.
pub(super) fn export_schema(schema: &Schema) -> Result<FFI_ArrowSchema, ArrowError> {
    if !schema.fields().iter().any(contains_value_metadata) {
        return schema.try_into();
    }
    export_field(
        &Field::new_struct("", schema.fields().clone(), false)
            .with_metadata(schema.metadata().clone()),
    )
}

fn contains_value_metadata(field: &FieldRef) -> bool {
    field
        .metadata()
        .keys()
        .any(|key| key.starts_with(DICTIONARY_VALUES_PREFIX))
        || get_child_fields(field.data_type())
            .iter()
            .any(contains_value_metadata)
}

/// Exports `field` and its descendants, and moves prefixed metadata keys to the dictionary values.
fn export_field(field: &Field) -> Result<FFI_ArrowSchema, ArrowError> {
    let mut dictionary = None;
    if let DataType::Dictionary(_, value_type) = field.data_type() {
        let mut values = Field::new("", DataType::clone(value_type), true);
        for (key, value) in field.metadata().iter() {
            if let Some(key) = key.strip_prefix(DICTIONARY_VALUES_PREFIX) {
                values.metadata_mut().insert(key, value);
            }
        }
        dictionary = Some(FFI_ArrowSchema::try_from(values)?);
    }
    let children = get_child_fields(field.data_type())
        .into_iter()
        .map(|child| export_field(&child));
    let plain_schema = FFI_ArrowSchema::try_from(field)?;
    let mut schema = FFI_ArrowSchema::try_new(
        plain_schema.format(),
        children.collect::<Result<_, _>>()?,
        dictionary,
    )?;
    if let Some(flags) = plain_schema.flags() {
        schema = schema.with_flags(flags)?;
    }
    let metadata = field
        .metadata()
        .iter()
        .filter(|(key, _)| !key.starts_with(DICTIONARY_VALUES_PREFIX));
    // SAFETY: arrow-rs constructed `schema`, so its private data has the layout that
    // `with_metadata` expects.
    unsafe { schema.with_name(field.name())?.with_metadata(metadata) }
}
