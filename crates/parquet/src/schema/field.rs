//! Builds the Arrow field of a `SchemaElement`, and the node of a group.

use std::sync::Arc;

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, FieldRef};
use nestwright_schema_ops::plan::{Shape, with_children};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use super::element::{Repetition, SchemaElement};
use super::{Annotation, NodeKind, SchemaNode};

/// Returns the Parquet field id in the metadata of `field`.
pub(super) fn get_field_id(field: &Field) -> Option<i32> {
    let text = field.metadata().get(PARQUET_FIELD_ID_META_KEY)?;
    text.parse().ok()
}

/// Returns a field of `data_type` with the name, nullability and field id of `element`, and the
/// metadata and dictionary ordering of `embedded_field`.
pub(super) fn build_field(
    element: &SchemaElement,
    data_type: DataType,
    embedded_field: Option<&FieldRef>,
) -> Field {
    let is_nullable = element.repetition == Some(Repetition::Optional);
    let mut field = match embedded_field {
        Some(embedded_field) => Field::clone(embedded_field)
            .with_name(element.name)
            .with_data_type(data_type)
            .with_nullable(is_nullable),
        None => Field::new(element.name, data_type, is_nullable),
    };
    let metadata = field.metadata_mut();
    match element.field_id {
        Some(field_id) => metadata.insert(PARQUET_FIELD_ID_META_KEY, field_id.to_string()),
        None => metadata.remove(PARQUET_FIELD_ID_META_KEY),
    };
    field
}

/// Returns the element field of `field`, if that is a list of any layout other than a map.
pub(super) fn get_list_element(field: &FieldRef) -> Option<&FieldRef> {
    match (field.data_type(), Shape::from_data_type(field.data_type())) {
        (DataType::Map(..), _) => None,
        (_, Shape::List(element)) => Some(element),
        _ => None,
    }
}

/// Returns the entries field of `field`, if that is a map.
pub(super) fn get_map_entries(field: &FieldRef) -> Option<&FieldRef> {
    match field.data_type() {
        DataType::Map(entries, _) => Some(entries),
        _ => None,
    }
}

/// Returns the node of the group `element`, which has at least one of `children` and is not null
/// from `definition_level`.
///
/// `embedded_field` supplies the metadata and the list layout. For a list or a map, it is ignored
/// unless it is of the same `kind`.
pub(super) fn build_group_node(
    element: &SchemaElement,
    annotation: Vec<u8>,
    mut kind: NodeKind,
    children: Vec<SchemaNode>,
    embedded_field: Option<&FieldRef>,
    definition_level: u8,
) -> SchemaNode {
    let embedded_field = match kind {
        NodeKind::List { .. } => embedded_field.filter(|field| get_list_element(field).is_some()),
        NodeKind::Map => embedded_field.filter(|field| get_map_entries(field).is_some()),
        _ => embedded_field,
    };
    let child_fields = children.iter().map(|child| child.field.clone());
    let data_type = match (&kind, embedded_field) {
        (NodeKind::Struct { .. }, _) => DataType::Struct(child_fields.collect()),
        (_, Some(embedded_field)) => with_children(embedded_field.data_type(), child_fields),
        (NodeKind::Map, None) => DataType::Map(children[0].field.clone(), false),
        (_, None) => DataType::List(children[0].field.clone()),
    };
    let mut field = build_field(element, data_type, embedded_field);

    let type_ids = Annotation::from_encoded(&annotation);
    if let NodeKind::Struct {
        has_added_extension_name,
    } = &mut kind
        && let Some(extension_name) = type_ids.extension_name()
        && !type_ids.is_map()
        && field.extension_type_name().is_none()
    {
        *has_added_extension_name = true;
        field
            .metadata_mut()
            .insert(EXTENSION_TYPE_NAME_KEY, extension_name);
    }

    let last_child = &children[children.len() - 1];
    SchemaNode {
        is_optional: field.is_nullable(),
        field: Arc::new(field),
        definition_level,
        annotation: annotation.into(),
        kind,
        input_leaves: children[0].input_leaves.start..last_child.input_leaves.end,
        children,
        legacy_elements: None,
        exploded_by: Vec::new(),
        call_index: None,
    }
}
