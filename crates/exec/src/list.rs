//! A common representation of the six layouts that store a range of elements in each slot.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, GenericListArray, GenericListViewArray, MapArray,
    OffsetSizeTrait,
};
use arrow_buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field, FieldRef};
use nestwright_schema_ops::plan::Shape;

/// The components of a valid list array of any kind, or of a map array, without the nulls.
#[derive(Clone)]
pub(crate) struct ListParts {
    layout: ListLayout,
    item_field: FieldRef,
    len: usize,
    values: ArrayRef,
}

#[derive(Clone)]
enum ListLayout {
    List(OffsetBuffer<i32>),
    LargeList(OffsetBuffer<i64>),
    ListView(ListViews<i32>),
    LargeListView(ListViews<i64>),
    FixedSizeList(i32),
    Map {
        offsets: OffsetBuffer<i32>,
        keys_sorted: bool,
    },
}

#[derive(Clone)]
struct ListViews<O: OffsetSizeTrait> {
    offsets: ScalarBuffer<O>,
    sizes: ScalarBuffer<O>,
}

impl ListParts {
    /// Returns the components of `array`, or `None` if it is not a list or a map.
    pub(crate) fn from_array(array: &dyn Array) -> Option<Self> {
        let Shape::List(item_field) = Shape::from_data_type(array.data_type()) else {
            return None;
        };
        let (layout, values) = match array.data_type() {
            DataType::List(_) => split_list(array, ListLayout::List)?,
            DataType::LargeList(_) => split_list(array, ListLayout::LargeList)?,
            DataType::ListView(_) => split_list_view(array, ListLayout::ListView)?,
            DataType::LargeListView(_) => split_list_view(array, ListLayout::LargeListView)?,
            DataType::FixedSizeList(_, size) => {
                let values = array.as_fixed_size_list_opt()?.values().clone();
                (ListLayout::FixedSizeList(*size), values)
            }
            &DataType::Map(_, keys_sorted) => {
                let map = array.as_map_opt()?;
                let layout = ListLayout::Map {
                    offsets: map.offsets().clone(),
                    keys_sorted,
                };
                (layout, Arc::new(map.entries().clone()) as ArrayRef)
            }
            _ => return None,
        };
        Some(Self {
            layout,
            item_field: item_field.clone(),
            len: array.len(),
            values,
        })
    }

    /// Returns the number of slots.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Returns the elements of all slots. It may include elements that no slot refers to.
    pub(crate) fn values(&self) -> &ArrayRef {
        &self.values
    }

    /// Returns whether this is a list view, whose slots can overlap and be in any order.
    pub(crate) fn is_view(&self) -> bool {
        matches!(
            self.layout,
            ListLayout::ListView(_) | ListLayout::LargeListView(_)
        )
    }

    /// Returns the range of the elements of the slot at `index`, even if the slot is null.
    #[inline]
    pub(crate) fn get_element_range(&self, index: usize) -> Range<usize> {
        match &self.layout {
            ListLayout::List(offsets) | ListLayout::Map { offsets, .. } => {
                offsets[index] as usize..offsets[index + 1] as usize
            }
            ListLayout::LargeList(offsets) => offsets[index] as usize..offsets[index + 1] as usize,
            ListLayout::ListView(views) => views.get_element_range(index),
            ListLayout::LargeListView(views) => views.get_element_range(index),
            ListLayout::FixedSizeList(size) => index * *size as usize..(index + 1) * *size as usize,
        }
    }

    /// Returns the shortest range that contains the elements of all slots.
    pub(crate) fn get_referenced_range(&self) -> Range<usize> {
        if self.len > 0 && !self.is_view() {
            return self.get_element_range(0).start..self.get_element_range(self.len - 1).end;
        }
        (0..self.len)
            .map(|index| self.get_element_range(index))
            .filter(|range| !range.is_empty())
            .reduce(|left, right| left.start.min(right.start)..left.end.max(right.end))
            .unwrap_or(0..0)
    }

    /// Returns the same lists without the elements outside [`Self::get_referenced_range`]. The
    /// offsets are copied, and the values are sliced.
    pub(crate) fn trim_values(self) -> Self {
        let range = self.get_referenced_range();
        let layout = match self.layout {
            ListLayout::List(offsets) => ListLayout::List(rebase_offsets(offsets)),
            ListLayout::LargeList(offsets) => ListLayout::LargeList(rebase_offsets(offsets)),
            ListLayout::ListView(views) => ListLayout::ListView(views.rebase_to(&range)),
            ListLayout::LargeListView(views) => ListLayout::LargeListView(views.rebase_to(&range)),
            ListLayout::FixedSizeList(size) => ListLayout::FixedSizeList(size),
            ListLayout::Map {
                offsets,
                keys_sorted,
            } => ListLayout::Map {
                offsets: rebase_offsets(offsets),
                keys_sorted,
            },
        };
        Self {
            layout,
            values: self.values.slice(range.start, range.len()),
            ..self
        }
    }

    /// Reassembles the original array with `nulls`, which must include its original nulls.
    pub(crate) fn into_array(self, nulls: NullBuffer) -> ArrayRef {
        let item_field = self.item_field.clone();
        let values = self.values.clone();
        // SAFETY: the field and the values are those of the original, valid array.
        unsafe { self.into_array_with_values(item_field, values, Some(nulls)) }
    }

    /// Builds an array with the same layout and offsets from `item_field`, `values` and `nulls`.
    ///
    /// # Panics
    ///
    /// If the length of `values` or `nulls` differs from the original.
    ///
    /// # Safety
    ///
    /// `values` must have the type of `item_field`. For a map, that must be a required struct of a
    /// required key and a value.
    pub(crate) unsafe fn into_array_with_values(
        self,
        item_field: FieldRef,
        values: ArrayRef,
        nulls: Option<NullBuffer>,
    ) -> ArrayRef {
        assert_eq!(values.len(), self.values.len());
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == self.len));
        // SAFETY: the offsets are valid for values of this length, and the caller guarantees their
        // type.
        unsafe {
            match self.layout {
                ListLayout::List(offsets) => Arc::new(GenericListArray::new_unchecked(
                    item_field, offsets, values, nulls,
                )),
                ListLayout::LargeList(offsets) => Arc::new(GenericListArray::new_unchecked(
                    item_field, offsets, values, nulls,
                )),
                ListLayout::ListView(ListViews { offsets, sizes }) => Arc::new(
                    GenericListViewArray::new_unchecked(item_field, offsets, sizes, values, nulls),
                ),
                ListLayout::LargeListView(ListViews { offsets, sizes }) => Arc::new(
                    GenericListViewArray::new_unchecked(item_field, offsets, sizes, values, nulls),
                ),
                ListLayout::FixedSizeList(size) => Arc::new(FixedSizeListArray::new_unchecked(
                    item_field, size, values, nulls, self.len,
                )),
                ListLayout::Map {
                    offsets,
                    keys_sorted,
                } => Arc::new(MapArray::new_unchecked(
                    item_field,
                    offsets,
                    values.as_struct().clone(),
                    nulls,
                    keys_sorted,
                )),
            }
        }
    }
}

impl<O: OffsetSizeTrait> ListViews<O> {
    fn get_element_range(&self, index: usize) -> Range<usize> {
        let start = self.offsets[index].as_usize();
        start..start + self.sizes[index].as_usize()
    }

    /// Returns the same views for values that are sliced to `range`. Only an empty view can be
    /// outside it.
    fn rebase_to(self, range: &Range<usize>) -> Self {
        let rebase_offset =
            |offset: &O| O::usize_as(offset.as_usize().clamp(range.start, range.end) - range.start);
        Self {
            offsets: self.offsets.iter().map(rebase_offset).collect(),
            sizes: self.sizes,
        }
    }
}

/// Returns whether `field` is a required struct of a required key and a value.
pub(crate) fn is_valid_map_entries(field: &Field) -> bool {
    let DataType::Struct(children) = field.data_type() else {
        return false;
    };
    !field.is_nullable() && matches!(&children[..], [key, _] if !key.is_nullable())
}

/// Returns the layout, which `to_layout` constructs, and the values of the list `array`.
fn split_list<O: OffsetSizeTrait>(
    array: &dyn Array,
    to_layout: fn(OffsetBuffer<O>) -> ListLayout,
) -> Option<(ListLayout, ArrayRef)> {
    let list = array.as_list_opt()?;
    Some((to_layout(list.offsets().clone()), list.values().clone()))
}

/// Returns the layout, which `to_layout` constructs, and the values of the list view `array`.
fn split_list_view<O: OffsetSizeTrait>(
    array: &dyn Array,
    to_layout: fn(ListViews<O>) -> ListLayout,
) -> Option<(ListLayout, ArrayRef)> {
    let list = array.as_list_view_opt()?;
    let views = ListViews {
        offsets: list.offsets().clone(),
        sizes: list.sizes().clone(),
    };
    Some((to_layout(views), list.values().clone()))
}

/// Shifts `offsets` so that they start at 0.
fn rebase_offsets<O: OffsetSizeTrait>(offsets: OffsetBuffer<O>) -> OffsetBuffer<O> {
    let first_offset = offsets.first();
    offsets.subtract(first_offset)
}
