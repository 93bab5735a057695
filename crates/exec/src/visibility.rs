//! Determines which slots of a nested array are visible to a reader of the batch.
//!
//! A slot is not visible if an ancestor is null, or if no list refers to it. Computing that takes a
//! pass over each level, so it is deferred until a slot is found that would be an error.

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};

use crate::array_transform::TransformError;
use crate::error::Error;
use crate::list::ListParts;
use crate::nulls::add_nulls;

/// The output array that will contain the one being built, linked to its own ancestors.
#[derive(Clone, Copy)]
pub(crate) struct ParentArray<'a> {
    pub(crate) nulls: Option<&'a NullBuffer>,
    /// The offsets, if this array is a list or a map.
    pub(crate) lists: Option<&'a ListParts>,
    /// The array that contains this one. `None` for the row.
    pub(crate) parent: Option<&'a ParentArray<'a>>,
}

/// A visible slot of a child array.
pub(crate) struct VisibleSlot {
    /// The index in the child array.
    pub(crate) index: usize,
    /// The index of the batch's row that contains the slot.
    pub(crate) row: u64,
}

impl ParentArray<'_> {
    /// The parent of the top-level columns.
    pub(crate) const ROW: Self = Self {
        nulls: None,
        lists: None,
        parent: None,
    };

    /// Returns the first visible slot of a child array whose bit is set in `candidates`.
    pub(crate) fn find_first_visible(&self, candidates: &BooleanBuffer) -> Option<VisibleSlot> {
        let child_len = candidates.len();
        let visible_candidates = candidates & &self.get_visible_children(child_len);
        let index = visible_candidates.set_indices().next()?;
        Some(VisibleSlot {
            index,
            row: self.find_row(index, child_len) as u64,
        })
    }

    /// Calls `visit` with the array `child`, in which each slot that is not visible is null. Adds
    /// `path` and the row to its error.
    pub(crate) fn visit_child<T>(
        &self,
        child: &ArrayRef,
        path: &str,
        visit: impl FnOnce(&ArrayRef) -> Result<T, TransformError>,
    ) -> Result<T, Error> {
        let visible = NullBuffer::new(self.get_visible_children(child.len()));
        let result = match visible.null_count() {
            0 => visit(child),
            _ => add_nulls(child, &visible)
                .map_err(TransformError::from)
                .and_then(|masked_child| visit(&masked_child)),
        };
        result.map_err(|error| {
            error.with_location(path.to_owned(), |index| {
                self.find_row(index, child.len()) as u64
            })
        })
    }

    /// Returns which of the `len` slots of this array are visible and not null.
    fn get_valid_slots(&self, len: usize) -> BooleanBuffer {
        let visible = match self.parent {
            Some(parent) => parent.get_visible_children(len),
            None => BooleanBuffer::new_set(len),
        };
        match self.nulls {
            Some(nulls) => &visible & nulls.inner(),
            None => visible,
        }
    }

    /// Returns which of the `child_len` slots of a child array are visible.
    fn get_visible_children(&self, child_len: usize) -> BooleanBuffer {
        let Some(lists) = self.lists else {
            return self.get_valid_slots(child_len);
        };
        let mut ranges: Vec<_> = self
            .get_valid_slots(lists.len())
            .set_indices()
            .map(|index| lists.get_element_range(index))
            .collect();
        // The ranges of a list view may overlap and be in any order.
        ranges.sort_unstable_by_key(|range| range.start);
        let mut visible = BooleanBufferBuilder::new(child_len);
        for range in ranges {
            visible.append_n(range.start.saturating_sub(visible.len()), false);
            visible.append_n(range.end.saturating_sub(visible.len()), true);
        }
        visible.append_n(child_len - visible.len(), false);
        visible.finish()
    }

    /// Returns the row that contains the visible slot `child_index` of a child of `child_len`.
    fn find_row(&self, child_index: usize, child_len: usize) -> usize {
        let (index, len) = match self.lists {
            Some(lists) => {
                let list_index = self
                    .get_valid_slots(lists.len())
                    .set_indices()
                    .find(|&index| lists.get_element_range(index).contains(&child_index));
                (list_index.unwrap_or_default(), lists.len())
            }
            None => (child_index, child_len),
        };
        match self.parent {
            Some(parent) => parent.find_row(index, len),
            None => index,
        }
    }
}
