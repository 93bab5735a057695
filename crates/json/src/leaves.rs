//! Replaces the leaves of a schema, and traces them through a plan.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use nestwright_schema_ops::plan::{Shape, with_children};
use nestwright_schema_ops::quote_name;

use crate::variant::is_variant;

/// One leaf of a schema.
pub(crate) struct Leaf<'a> {
    pub(crate) field: &'a Field,
    /// The depth-first index among all leaves that are visited.
    pub(crate) index: usize,
    /// The path, as a step would name the leaf.
    pub(crate) path: &'a str,
}

/// Returns `schema` with each leaf replaced by the result of `map_leaf`, if it has one. The keys of
/// maps and the storage of Variants are not visited.
pub(crate) fn map_leaf_fields(
    schema: &Schema,
    mut map_leaf: impl FnMut(Leaf) -> Option<Field>,
) -> SchemaRef {
    let mut mapper = LeafMapper {
        map_leaf: &mut map_leaf,
        leaf_count: 0,
        path: String::new(),
    };
    let fields = schema.fields().iter();
    let fields: Vec<_> = fields
        .map(|field| mapper.map_child(field.name(), field))
        .collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

struct LeafMapper<'a> {
    map_leaf: &'a mut dyn FnMut(Leaf) -> Option<Field>,
    leaf_count: usize,
    /// The path of the current field.
    path: String,
}

impl LeafMapper<'_> {
    /// Maps `field`, which adds `name` to the path.
    fn map_child(&mut self, name: &str, field: &FieldRef) -> FieldRef {
        let path_length = self.path.len();
        append_name(&mut self.path, name);
        let field = self.map_field(field, false);
        self.path.truncate(path_length);
        field
    }

    fn map_field(&mut self, field: &FieldRef, is_map_entries: bool) -> FieldRef {
        let data_type = field.data_type();
        let children = match Shape::from_data_type(data_type) {
            _ if is_variant(field) => return field.clone(),
            Shape::Leaf => {
                self.leaf_count += 1;
                let leaf = Leaf {
                    field,
                    index: self.leaf_count - 1,
                    path: &self.path,
                };
                return (self.map_leaf)(leaf).map_or_else(|| field.clone(), Arc::new);
            }
            Shape::List(element) => {
                vec![self.map_field(element, matches!(data_type, DataType::Map(..)))]
            }
            shape => match shape.children() {
                [key, value] if is_map_entries => vec![key.clone(), self.map_child("value", value)],
                children => children
                    .iter()
                    .map(|child| self.map_child(child.name(), child))
                    .collect(),
            },
        };
        Arc::new(Field::clone(field).with_data_type(with_children(data_type, children)))
    }
}

/// Appends the field `name` to `path`, which is empty for the root.
pub(crate) fn append_name(path: &mut String, name: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    path.push_str(&quote_name(name));
}

/// Returns an invalid type that identifies the input leaf `leaf_index` wherever a plan moves it.
pub(crate) fn encode_leaf_index(leaf_index: usize) -> DataType {
    DataType::FixedSizeBinary(!(leaf_index as i32))
}

/// The inverse of [`encode_leaf_index`]. Returns `None` for a valid type.
pub(crate) fn decode_leaf_index(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::FixedSizeBinary(width @ ..0) => Some(!width as usize),
        _ => None,
    }
}

/// Returns the types of the leaves of `fields`, depth first.
pub(crate) fn iter_leaf_types(fields: &[FieldRef]) -> Box<dyn Iterator<Item = &DataType> + '_> {
    let leaf_types =
        fields
            .iter()
            .flat_map(|field| match Shape::from_data_type(field.data_type()) {
                Shape::Leaf => Box::new(std::iter::once(field.data_type())),
                shape => iter_leaf_types(shape.children()),
            });
    Box::new(leaf_types)
}
