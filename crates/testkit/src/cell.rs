//! The value of one field in one row, independent of its Arrow layout.

use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, downcast_run_array};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field};

/// The metadata key of a Parquet field id.
pub(crate) const FIELD_ID_KEY: &str = "PARQUET:field_id";

/// One field of one row, or the row itself.
///
/// A cell contains its whole schema, so a step is the same edit of a row and of a table's schema.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cell {
    /// Empty for list elements and map entries. The children of an entry are `key` and `value`.
    pub(crate) name: String,
    pub(crate) nullable: bool,
    pub(crate) field_id: Option<i32>,
    pub(crate) kind: CellKind,
    /// The text of a leaf, or an empty string for a nested value. `None` for null, in which case
    /// all descendants are null too.
    pub(crate) value: Option<String>,
    /// The fields of a struct. For a list or a map: a null prototype element that describes the
    /// element type, followed by the actual elements.
    pub(crate) children: Vec<Cell>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CellKind {
    Leaf(DataType),
    Struct,
    List(ListLayout),
    Map,
    MapEntry,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ListLayout {
    Regular,
    Large,
    View,
    LargeView,
    FixedSize(i32),
}

impl Cell {
    /// Returns a null cell with the name and type of `field`.
    pub(crate) fn new_null(field: &Field) -> Self {
        let build_list = |layout, element: &Field| {
            let prototype = Self::new_null(element).with_name("");
            (CellKind::List(layout), vec![prototype])
        };
        let (kind, children) = match field.data_type() {
            DataType::Struct(fields) => {
                let children = fields.iter().map(|field| Self::new_null(field));
                (CellKind::Struct, children.collect())
            }
            DataType::List(element) => build_list(ListLayout::Regular, element),
            DataType::LargeList(element) => build_list(ListLayout::Large, element),
            DataType::ListView(element) => build_list(ListLayout::View, element),
            DataType::LargeListView(element) => build_list(ListLayout::LargeView, element),
            DataType::FixedSizeList(element, size) => {
                build_list(ListLayout::FixedSize(*size), element)
            }
            DataType::Map(entries, _) => {
                let mut entry = Self::new_null(entries).with_name("");
                entry.kind = CellKind::MapEntry;
                for (child, name) in entry.children.iter_mut().zip(["key", "value"]) {
                    child.name = name.into();
                }
                (CellKind::Map, vec![entry])
            }
            leaf_type => (CellKind::Leaf(leaf_type.clone()), Vec::new()),
        };
        let field_id = field.metadata().get(FIELD_ID_KEY);
        Self {
            name: field.name().clone(),
            nullable: field.is_nullable(),
            field_id: field_id.map(|text| text.parse().unwrap()),
            kind,
            value: None,
            children,
        }
    }

    /// Returns a non-nullable struct of `children`.
    pub(crate) fn new_struct(name: &str, children: Vec<Self>) -> Self {
        Self {
            name: name.into(),
            nullable: false,
            field_id: None,
            kind: CellKind::Struct,
            value: Some(String::new()),
            children,
        }
    }

    /// Returns the Arrow field of this cell, with Parquet's names for elements and entries.
    pub(crate) fn to_field(&self) -> Field {
        let build_child = |name| Arc::new(self.children[0].to_field().with_name(name));
        let data_type = match &self.kind {
            CellKind::Leaf(data_type) => data_type.clone(),
            CellKind::Struct | CellKind::MapEntry => {
                DataType::Struct(self.children.iter().map(Self::to_field).collect())
            }
            CellKind::List(layout) => {
                let element = build_child("element");
                match layout {
                    ListLayout::Regular => DataType::List(element),
                    ListLayout::Large => DataType::LargeList(element),
                    ListLayout::View => DataType::ListView(element),
                    ListLayout::LargeView => DataType::LargeListView(element),
                    ListLayout::FixedSize(size) => DataType::FixedSizeList(element, *size),
                }
            }
            CellKind::Map => DataType::Map(build_child("key_value"), false),
        };
        let mut field = Field::new(&self.name, data_type, self.nullable);
        if let Some(field_id) = self.field_id {
            let metadata = field.metadata_mut();
            metadata.insert(FIELD_ID_KEY, field_id.to_string());
        }
        field
    }

    pub(crate) fn with_name(mut self, name: &str) -> Self {
        self.name = name.into();
        self
    }

    pub(crate) fn is_list_or_map(&self) -> bool {
        matches!(self.kind, CellKind::List(_) | CellKind::Map)
    }

    /// Returns the children without the prototype element of a list or map.
    pub(crate) fn get_value_children(&self) -> &[Self] {
        &self.children[usize::from(self.is_list_or_map())..]
    }

    /// Sets this cell, which must be null, to the value of `array` at `index`.
    pub(crate) fn read_value(&mut self, array: &dyn Array, index: usize) {
        let elements: ArrayRef = match self.kind {
            CellKind::Leaf(_) => {
                self.value = format_leaf(array, index);
                return;
            }
            _ if array.is_null(index) => return,
            CellKind::Struct | CellKind::MapEntry => {
                self.read_struct(array.as_struct().columns(), index);
                return;
            }
            CellKind::List(ListLayout::Regular) => array.as_list::<i32>().value(index),
            CellKind::List(ListLayout::Large) => array.as_list::<i64>().value(index),
            CellKind::List(ListLayout::View) => array.as_list_view::<i32>().value(index),
            CellKind::List(ListLayout::LargeView) => array.as_list_view::<i64>().value(index),
            CellKind::List(ListLayout::FixedSize(_)) => array.as_fixed_size_list().value(index),
            CellKind::Map => Arc::new(array.as_map().value(index)),
        };
        self.value = Some(String::new());
        for element_index in 0..elements.len() {
            let mut element = self.children[0].clone();
            element.read_value(&elements, element_index);
            self.children.push(element);
        }
    }

    /// Sets the children of this struct, which must be null, to the values of `columns` at `index`.
    pub(crate) fn read_struct(&mut self, columns: &[ArrayRef], index: usize) {
        self.value = Some(String::new());
        for (child, column) in self.children.iter_mut().zip(columns) {
            child.read_value(column, index);
        }
    }

    /// Returns the type as text, in which `!` marks a non-nullable field and `#` a field id.
    pub(crate) fn format_type(&self) -> String {
        let children = self.format_children(&self.children, Self::format_type);
        let mut text = match &self.kind {
            CellKind::Leaf(data_type) => data_type.to_string(),
            CellKind::List(_) | CellKind::Map => format!("{:?}{children}", self.kind),
            CellKind::Struct | CellKind::MapEntry => children,
        };
        if !self.nullable {
            text.push('!');
        }
        if let Some(field_id) = self.field_id {
            text += &format!("#{field_id}");
        }
        text
    }

    /// Returns `[x, y]` for the `children` of a list or map, and `{a: x, b: y}` for a struct.
    fn format_children(&self, children: &[Self], format_child: fn(&Self) -> String) -> String {
        if self.is_list_or_map() {
            let elements: Vec<_> = children.iter().map(format_child).collect();
            return format!("[{}]", elements.join(", "));
        }
        let fields: Vec<_> = children
            .iter()
            .map(|child| format!("{}: {}", child.name, format_child(child)))
            .collect();
        format!("{{{}}}", fields.join(", "))
    }
}

impl fmt::Display for Cell {
    /// Writes the value.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (&self.kind, &self.value) {
            (_, None) => formatter.write_str("null"),
            (CellKind::Leaf(_), Some(text)) => formatter.write_str(text),
            _ => {
                let children = self.get_value_children();
                formatter.write_str(&self.format_children(children, Self::to_string))
            }
        }
    }
}

/// Returns the type of the values of a dictionary or run-end type, and any other type unchanged.
pub(crate) fn get_value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => values,
        DataType::RunEndEncoded(_, values) => values.data_type(),
        plain_type => plain_type,
    }
}

/// Returns the text of the value of the leaf `array` at `index`, or `None` if it is logically null.
fn format_leaf(array: &dyn Array, index: usize) -> Option<String> {
    match array.data_type() {
        DataType::Null => None,
        DataType::Union(members, _) => {
            let union = array.as_union();
            let type_id = union.type_id(index);
            let (_, member) = members.iter().find(|(id, _)| *id == type_id)?;
            let mut cell = Cell::new_null(member);
            cell.read_value(union.child(type_id), union.value_offset(index));
            cell.value.is_some().then(|| format!("{type_id}={cell}"))
        }
        DataType::RunEndEncoded(..) => downcast_run_array!(
            array => format_leaf(array.values(), array.get_physical_index(index)),
            data_type => unreachable!("{data_type} is not run-end encoded")
        ),
        _ if array.is_null(index) => None,
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let key = array_value_to_string(dictionary.keys(), index).unwrap();
            format_leaf(dictionary.values(), key.parse().unwrap())
        }
        _ => Some(array_value_to_string(array, index).unwrap()),
    }
}
