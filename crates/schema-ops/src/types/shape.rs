//! The children of nested types, and the limits on nesting.

use arrow_schema::{DataType, Field, FieldRef};

/// The maximum nesting depth of a schema. Each struct, list and map is one level.
pub const MAX_DEPTH: usize = 50;

/// The maximum number of leaves in a schema.
pub const MAX_LEAVES: usize = 200_000;

/// The structure of a field, as far as steps can address it.
#[derive(Clone, Copy, Debug)]
pub enum Shape<'a> {
    /// A primitive, a dictionary, a union, a run-end array or an extension type. No path can name
    /// anything inside it.
    Leaf,
    /// A struct, with its fields.
    Struct(&'a [FieldRef]),
    /// A list of any kind with its element, or a map with its struct of key and value.
    List(&'a FieldRef),
}

impl<'a> Shape<'a> {
    /// Returns the shape of `field`. A field with an extension type is a leaf.
    pub fn from_field(field: &'a Field) -> Self {
        if field.extension_type_name().is_some() {
            Self::Leaf
        } else {
            Self::from_data_type(field.data_type())
        }
    }

    /// Returns the shape of `data_type`, regardless of any extension type that its field has.
    pub fn from_data_type(data_type: &'a DataType) -> Self {
        match data_type {
            DataType::Struct(fields) => Self::Struct(fields),
            DataType::List(item)
            | DataType::LargeList(item)
            | DataType::ListView(item)
            | DataType::LargeListView(item)
            | DataType::FixedSizeList(item, _)
            | DataType::Map(item, _) => Self::List(item),
            _ => Self::Leaf,
        }
    }

    /// Returns the direct child fields.
    pub fn children(self) -> &'a [FieldRef] {
        match self {
            Self::Leaf => &[],
            Self::Struct(fields) => fields,
            Self::List(item) => std::slice::from_ref(item),
        }
    }
}

/// Returns `data_type` with its child fields replaced by `children`: the inverse of
/// [`Shape::children`]. A list or a map takes the first child, and a leaf is unchanged.
pub fn with_children(
    data_type: &DataType,
    children: impl IntoIterator<Item = FieldRef>,
) -> DataType {
    let mut children = children.into_iter();
    let mut replace_item = |item: &FieldRef| children.next().unwrap_or_else(|| item.clone());
    match data_type {
        DataType::List(item) => DataType::List(replace_item(item)),
        DataType::LargeList(item) => DataType::LargeList(replace_item(item)),
        DataType::ListView(item) => DataType::ListView(replace_item(item)),
        DataType::LargeListView(item) => DataType::LargeListView(replace_item(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(replace_item(item), *size),
        DataType::Map(entries, keys_sorted) => DataType::Map(replace_item(entries), *keys_sorted),
        DataType::Struct(_) => DataType::Struct(children.collect()),
        leaf => leaf.clone(),
    }
}
