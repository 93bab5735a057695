//! Splits the output rows of an exploded batch into batches of bounded size.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_schema::ArrowError;

use super::row_runs::{RowRun, RowRuns};
use super::row_sizes::{MAX_BATCH_BYTES, RowSizes};
use crate::error::Error;
use crate::list::ListParts;

/// The maximum number of rows in a bounded output batch.
const MAX_BATCH_ROWS: usize = 65_536;

/// Whether the output of an explode is split into several batches.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BatchSize {
    /// Each batch has at most [`MAX_BATCH_ROWS`] rows, and copies at most [`MAX_BATCH_BYTES`].
    Bounded,
    /// One batch has all the output rows.
    Unbounded,
}

/// The location of an exploded list in the input schema.
#[derive(Debug)]
pub(super) struct ListLocation {
    /// The position among its siblings of each struct that contains the list, and then of the list.
    pub(super) positions: Vec<usize>,
    /// The path of the list, for errors.
    pub(super) path: String,
}

/// The array of an exploded list.
struct ExplodedList {
    parts: ListParts,
    /// The rows in which the list or one of its ancestors is null.
    nulls: Option<NullBuffer>,
}

impl ExplodedList {
    /// Finds the list at `positions` in `columns`.
    fn new(columns: &[ArrayRef], positions: &[usize]) -> Self {
        let mut array = &columns[positions[0]];
        let mut nulls = array.nulls().cloned();
        for &position in &positions[1..] {
            array = array.as_struct().column(position);
            nulls = NullBuffer::union(nulls.as_ref(), array.nulls());
        }
        let parts = ListParts::from_array(array).expect("compilation checked that it is a list");
        Self { parts, nulls }
    }

    /// Returns the range of the elements of `row`, which is empty if the list is null.
    #[inline]
    fn get_element_range(&self, row: usize) -> Range<usize> {
        match &self.nulls {
            Some(nulls) if nulls.is_null(row) => 0..0,
            _ => self.parts.get_element_range(row),
        }
    }

    /// Returns the bytes that one output row copies for its element.
    fn estimate_element_bytes(&mut self) -> u64 {
        // List views can repeat an element, so its size counts. For other lists only the fixed size
        // counts, which the null element of an empty list also takes.
        let counted_elements = if self.parts.is_view() {
            self.parts = self.parts.clone().trim_values();
            self.parts.values().clone()
        } else {
            self.parts.values().slice(0, 0)
        };
        RowSizes::from_array(&counted_elements).max_row_bytes()
    }
}

/// The progress of an explode through one input batch.
pub(crate) struct ExplodeCursor {
    batch: RecordBatch,
    /// One or more lists of equal lengths. `current_runs` has the element indices of the first.
    lists: Vec<ExplodedList>,
    /// The bytes that one output row copies, by input row.
    row_sizes: RowSizes,
    max_output_rows: usize,
    /// The first input row that has not been output completely.
    next_row: usize,
    /// The number of elements of `next_row` that have been output.
    element_offset: usize,
    /// The rows of the current output batch.
    current_runs: RowRuns,
}

impl ExplodeCursor {
    /// Creates a cursor at the start of `batch`, which must have a list at each of `locations`. It
    /// fails if those lists have different lengths in a row.
    pub(super) fn new(
        batch: RecordBatch,
        locations: &[ListLocation],
        batch_size: BatchSize,
    ) -> Result<Self, Error> {
        let mut lists: Vec<_> = locations
            .iter()
            .map(|location| ExplodedList::new(batch.columns(), &location.positions))
            .collect();
        if lists.len() > 1 {
            check_equal_lengths(&lists, locations)?;
        }
        let is_bounded = batch_size == BatchSize::Bounded;
        let mut row_sizes = RowSizes::new(batch.num_rows());
        if is_bounded {
            add_repeated_sizes(batch.columns(), &mut Vec::new(), locations, &mut row_sizes);
            for list in &mut lists {
                row_sizes.add_fixed_bytes(list.estimate_element_bytes());
            }
        }
        Ok(Self {
            batch,
            lists,
            row_sizes,
            max_output_rows: if is_bounded {
                MAX_BATCH_ROWS
            } else {
                usize::MAX
            },
            next_row: 0,
            element_offset: 0,
            current_runs: RowRuns::default(),
        })
    }

    /// Returns whether every input row has been output.
    pub(crate) fn is_finished(&self) -> bool {
        self.next_row == self.batch.num_rows()
    }

    /// Returns the input row of `output_row`, a row of the current output batch.
    pub(crate) fn get_input_row(&self, output_row: u64) -> u64 {
        self.current_runs.input_rows().value(output_row as usize)
    }

    pub(super) fn input_columns(&self) -> &[ArrayRef] {
        self.batch.columns()
    }

    /// Returns the elements of the list `list_index` for the rows of the current output batch.
    pub(super) fn take_elements(&self, list_index: usize) -> Result<ArrayRef, ArrowError> {
        let list = &self.lists[list_index].parts;
        if list_index == 0 {
            return self.current_runs.take_elements(list.values());
        }
        let runs = self.current_runs.map_elements(|run| {
            list.get_element_range(run.input_row).start + self.get_position_in_list(run)
        });
        runs.take_elements(list.values())
    }

    /// Returns the position in its list of each element of the current output batch.
    pub(super) fn build_index_column(&self) -> ArrayRef {
        let runs = self
            .current_runs
            .map_elements(|run| self.get_position_in_list(run));
        Arc::new(runs.build_element_indices())
    }

    fn get_position_in_list(&self, run: &RowRun) -> usize {
        run.first_element - self.lists[0].parts.get_element_range(run.input_row).start
    }

    pub(super) fn current_runs(&self) -> &RowRuns {
        &self.current_runs
    }

    /// Selects the rows of the next output batch. Unless `drop_empty` is set, a null or empty list
    /// has one output row. The batch has at least one row if any remains, whatever its size.
    pub(super) fn advance_batch(&mut self, drop_empty: bool) {
        let mut runs = RowRuns::default();
        let mut remaining_bytes = MAX_BATCH_BYTES;
        let first_list = &self.lists[0];
        while !self.is_finished() {
            let row = self.next_row;
            let elements = first_list.get_element_range(row);
            let (first_element, remaining_rows) = if elements.is_empty() {
                (RowRun::NULL_ELEMENT, usize::from(!drop_empty))
            } else {
                let first_element = elements.start + self.element_offset;
                (first_element, elements.end - first_element)
            };
            let row_bytes = self.row_sizes.get_row_bytes(row);
            let mut len = remaining_rows.min(self.max_output_rows - runs.row_count());
            if row_bytes.saturating_mul(len as u64) > remaining_bytes {
                let min_len = usize::from(runs.row_count() == 0);
                len = ((remaining_bytes / row_bytes) as usize).max(min_len);
            }
            if len > 0 {
                runs.push_run(RowRun {
                    input_row: row,
                    first_element,
                    len,
                });
                remaining_bytes = remaining_bytes.saturating_sub(row_bytes * len as u64);
            }
            if len < remaining_rows {
                self.element_offset += len;
                break;
            }
            self.next_row += 1;
            self.element_offset = 0;
        }
        self.current_runs = runs;
    }
}

/// Returns the error for the first row in which `lists`, which are at `locations`, differ in length.
fn check_equal_lengths(lists: &[ExplodedList], locations: &[ListLocation]) -> Result<(), Error> {
    for row in 0..lists[0].parts.len() {
        let first_len = lists[0].get_element_range(row).len();
        for (list, location) in lists.iter().zip(locations).skip(1) {
            let len = list.get_element_range(row).len();
            if len != first_len {
                let first_path = &locations[0].path;
                let row = row as u64;
                return Err(Error::unequal_lengths(
                    first_path,
                    first_len,
                    &location.path,
                    len,
                    row,
                ));
            }
        }
    }
    Ok(())
}

/// Adds to `row_sizes` the parts of `siblings` that are outside the lists at `locations`.
/// `positions` is the location of their parent.
fn add_repeated_sizes(
    siblings: &[ArrayRef],
    positions: &mut Vec<usize>,
    locations: &[ListLocation],
    row_sizes: &mut RowSizes,
) {
    for (position, array) in siblings.iter().enumerate() {
        positions.push(position);
        if !locations
            .iter()
            .any(|list| list.positions.starts_with(positions))
        {
            row_sizes.add_array(array);
        } else if let Some(parent) = array.as_struct_opt() {
            add_repeated_sizes(parent.columns(), positions, locations, row_sizes);
        }
        positions.pop();
    }
}
