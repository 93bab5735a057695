//! A uniform view of Arrow's nested layouts, for code that visits values row by row.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ListLikeArray, StructArray, UnionArray, downcast_dictionary_array, downcast_run_array,
};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

/// Maps the index of a list to the index range of its elements.
pub type ElementRangeFn<'a> = Box<dyn Fn(usize) -> Range<usize> + 'a>;

/// The children of an array, and the mapping from its indices to theirs.
pub enum ArrayView<'a> {
    /// An array without children.
    Leaf,
    /// A struct array.
    Struct(&'a StructArray),
    /// A list array of any layout, or a map array.
    List {
        /// The elements of the lists, or the entries of the maps.
        elements: &'a dyn Array,
        /// Returns the range of `elements` for an index of the array.
        get_range: ElementRangeFn<'a>,
    },
    /// A dictionary array or a run-end encoded array.
    Encoded {
        /// The dictionary, or the value of each run.
        values: &'a dyn Array,
        /// Returns the index in `values` for a non-null index of the array.
        get_index: Box<dyn Fn(usize) -> usize + 'a>,
    },
    /// A union array.
    Union(&'a UnionArray),
}

impl<'a> ArrayView<'a> {
    /// Creates the view of `array`.
    pub fn new(array: &'a dyn Array) -> Self {
        match array.data_type() {
            DataType::Struct(_) => Self::Struct(array.as_struct()),
            DataType::List(_) => Self::from_list(array.as_list::<i32>()),
            DataType::LargeList(_) => Self::from_list(array.as_list::<i64>()),
            DataType::ListView(_) => Self::from_list(array.as_list_view::<i32>()),
            DataType::LargeListView(_) => Self::from_list(array.as_list_view::<i64>()),
            DataType::FixedSizeList(..) => Self::from_list(array.as_fixed_size_list()),
            DataType::Map(..) => {
                let offsets = array.as_map().value_offsets();
                Self::List {
                    elements: array.as_map().entries(),
                    get_range: Box::new(|index| {
                        offsets[index].as_usize()..offsets[index + 1].as_usize()
                    }),
                }
            }
            DataType::Dictionary(..) => downcast_dictionary_array! {
                array => Self::Encoded {
                    values: array.values().as_ref(),
                    get_index: Box::new(|index| array.keys().value(index).as_usize()),
                },
                _ => Self::Leaf,
            },
            DataType::RunEndEncoded(..) => downcast_run_array! {
                array => Self::Encoded {
                    values: array.values().as_ref(),
                    get_index: Box::new(|index| array.get_physical_index(index)),
                },
                _ => Self::Leaf,
            },
            DataType::Union(..) => Self::Union(array.as_union()),
            _ => Self::Leaf,
        }
    }

    fn from_list(array: &'a impl ListLikeArray) -> Self {
        Self::List {
            elements: array.values().as_ref(),
            get_range: Box::new(|index| array.element_range(index)),
        }
    }
}
