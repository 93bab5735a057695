//! Divides the rows of a rewrite with explodes into output row groups.
//!
//! Each input row group is split into slices of about equal output size, by the lengths of the
//! exploded lists. Each slice becomes one output row group. The row groups of a child table are not
//! split, so that its leaves can keep their pages.

use nestwright_io::Control;

use crate::error::Result;
use crate::explode::{ListExplode, ListLengthReader};
use crate::file::ParquetFile;
use crate::row_group::{RowGroupLimits, RowGroupSlice};
use crate::schema::{self, SchemaNode};
use crate::writer::{ColumnOperation, RowGroupPlan};

/// The maximum number of output rows of an input row group that stays whole to keep its pages.
const MAX_UNSPLIT_ROW_COUNT: u64 = 1 << 24;

/// The explodes of a plan, resolved against an input file.
pub(super) struct ExplodePlanner {
    pub explodes: Vec<ListExplode>,
    /// For each output leaf, the index of the innermost explode whose list it was inside.
    innermost_explodes: Vec<Option<u32>>,
}

impl ExplodePlanner {
    /// Creates the planner for `explodes`, in a plan whose output is `output_columns`.
    pub(super) fn new(explodes: Vec<ListExplode>, output_columns: &[SchemaNode]) -> Self {
        Self {
            explodes,
            innermost_explodes: schema::map_leaves(output_columns, |path, _| {
                path[path.len() - 1].exploded_by.last().copied()
            }),
        }
    }

    /// Returns the indices of the input leaves that the list lengths are read from.
    pub(super) fn iter_length_leaves(&self) -> impl Iterator<Item = usize> + Clone {
        self.explodes
            .iter()
            .filter_map(ListExplode::find_length_leaf)
    }

    /// Returns the estimated number of output rows for all of `file`.
    pub(super) fn estimate_row_count(&self, file: &ParquetFile) -> u64 {
        let footer = file.footer();
        let entry_counts = self
            .iter_length_leaves()
            .map(|index| footer.get_column_totals(index).value_count);
        entry_counts.max().unwrap_or(footer.row_count())
    }

    /// Returns the estimated number of elements in `row_group` of the list of the explode
    /// `explode_index`, or the number of rows if that is `None`. The result is at least 1.
    fn estimate_element_count(&self, row_group: &RowGroupSlice, explode_index: Option<u32>) -> f64 {
        // A length source has at least one entry for each element of its list and its ancestors.
        let length_leaf_index =
            explode_index.and_then(|index| self.explodes[index as usize].find_length_leaf());
        let count = match length_leaf_index {
            Some(leaf_index) => row_group.get_column_chunk(leaf_index).value_count,
            None => row_group.row_group_len(),
        };
        count.max(1) as f64
    }
}

/// Splits one input row group into slices.
pub(super) struct RowGroupSplitter<'a> {
    operations: &'a [ColumnOperation],
    pub length_reader: ListLengthReader<'a>,
    /// The number of rows of any explode at which a slice ends.
    max_row_count: u64,
    /// The number of output rows at which a slice ends.
    target_row_count: u64,
    /// The estimated number of output rows for each input row.
    expansion_factor: u64,
    /// For each output leaf, the estimated uncompressed bytes in one output row.
    bytes_per_row: Vec<f64>,
}

impl<'a> RowGroupSplitter<'a> {
    /// Creates the splitter that applies `operations` to the whole `row_group`. `first_output_rows`
    /// has the number of rows that each explode has produced from earlier row groups.
    pub(super) fn new(
        planner: &'a ExplodePlanner,
        operations: &'a [ColumnOperation],
        row_group: RowGroupSlice<'a>,
        first_output_rows: &[u64],
    ) -> Result<Self> {
        let count_elements =
            |explode_index| planner.estimate_element_count(&row_group, explode_index);
        let mut expansion_factor = 1.0;
        for (explode_index, explode) in (0..).zip(&planner.explodes) {
            let list_count = count_elements(explode.lists[0].list.exploded_by.last().copied());
            expansion_factor *= (count_elements(Some(explode_index)) / list_count).max(1.0);
        }
        let input_row_count = row_group.row_group_len().max(1);
        let output_row_count = (input_row_count as f64 * expansion_factor) as u64;

        let mut bytes_per_row = Vec::with_capacity(operations.len());
        for (operation, &explode_index) in operations.iter().zip(&planner.innermost_explodes) {
            let leaf_indices = operation.value_leaf_indices().iter();
            let sizes =
                leaf_indices.map(|&index| row_group.get_column_chunk(index).uncompressed_size);
            let input_bytes = sizes.fold(0, u64::saturating_add);
            bytes_per_row.push(input_bytes as f64 / count_elements(explode_index));
        }
        let limits = RowGroupLimits::for_leaf_count(operations.len());
        let mut sources = planner.explodes.iter().flat_map(|explode| &explode.lists);
        // The footer does not show how long a computed list is, so only the limits end a slice.
        let max_row_count = if sources.any(|source| source.list.is_computed) {
            output_row_count.max(limits.max_row_count)
        } else {
            output_row_count
        };
        let output_bytes = (bytes_per_row.iter().sum::<f64>() * max_row_count as f64) as u64;
        let explodes = &planner.explodes;
        let mut target_row_count = limits.split_evenly(max_row_count, output_bytes);
        let mut row_limit = limits.max_row_count;
        // A child table is no larger than its input, unless it repeats much of its parent.
        if explodes.iter().all(|explode| explode.drop_empty)
            && operations.iter().any(ColumnOperation::may_keep_pages)
            && max_row_count <= MAX_UNSPLIT_ROW_COUNT
        {
            let leaves = operations.iter().zip(&bytes_per_row);
            let new_leaves = leaves.filter(|(operation, _)| !operation.may_keep_pages());
            let new_bytes = new_leaves.map(|(_, bytes)| bytes).sum::<f64>() * max_row_count as f64;
            if new_bytes as u64 <= limits.max_bytes {
                target_row_count = MAX_UNSPLIT_ROW_COUNT;
                row_limit = MAX_UNSPLIT_ROW_COUNT;
            }
        }
        Ok(Self {
            operations,
            length_reader: ListLengthReader::new(
                explodes,
                row_group,
                first_output_rows,
                operations.len(),
            )?,
            max_row_count: row_limit,
            target_row_count,
            expansion_factor: output_row_count.div_ceil(input_row_count),
            bytes_per_row,
        })
    }

    /// Reads the list lengths of the next slice, and returns its plan. Returns `None` after the
    /// last. A slice has at least one input row, however many output rows that produces.
    pub(super) fn next_plan(&mut self, control: &Control) -> Result<Option<RowGroupPlan<'a>>> {
        if self.length_reader.is_finished() {
            return Ok(None);
        }
        let mut slice = self.read_rows(0, control)?;
        while !self.length_reader.is_finished() && !self.is_full(&slice) {
            slice.append(self.read_rows(slice.output_row_count, control)?);
        }
        let row_count = slice.output_row_count as f64;
        let sizes = self.bytes_per_row.iter();
        Ok(Some(RowGroupPlan {
            slices: vec![slice],
            columns: self.operations,
            estimated_chunk_sizes: Some(sizes.map(|bytes| (bytes * row_count) as u64).collect()),
        }))
    }

    /// Reads the next input rows for a slice that has `output_row_count` rows so far. At the mean
    /// list length, their output does not exceed the target.
    fn read_rows(&mut self, output_row_count: u64, control: &Control) -> Result<RowGroupSlice<'a>> {
        let max_row_count =
            (self.target_row_count - output_row_count).div_ceil(self.expansion_factor);
        self.length_reader.read_slice(max_row_count, control)
    }

    fn is_full(&self, slice: &RowGroupSlice) -> bool {
        // Rows that a later explode removes take memory too.
        let mut explodes = slice.explodes.iter();
        slice.output_row_count >= self.target_row_count
            || explodes.any(|explode| explode.list_lengths.len() as u64 >= self.max_row_count)
    }
}
