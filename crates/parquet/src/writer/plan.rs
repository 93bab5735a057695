//! The description of one output row group.

use super::operation::ColumnOperation;
use crate::footer::SortingColumn;
use crate::output::OutputRowGroup;
use crate::row_group::RowGroupSlice;
use crate::thrift::fields::sorting_column;
use crate::thrift::{FieldValue, ListBuilder, WireType, patch_struct};

/// The input rows of one output row group, and how each of its chunks is produced from them.
pub(crate) struct RowGroupPlan<'a> {
    /// The input rows, in output order. All files must have the schema that `columns` refers to.
    ///
    /// A slice starts at the first row of its row group, unless it is the first slice and continues
    /// the last slice of the previous plan. Only the last slice may end inside its row group.
    pub slices: Vec<RowGroupSlice<'a>>,
    /// One operation for each output leaf.
    pub columns: &'a [ColumnOperation],
    /// The estimated uncompressed size of each output chunk. `None` if the chunks are about as
    /// large as their inputs.
    pub estimated_chunk_sizes: Option<Vec<u64>>,
}

impl<'a> RowGroupPlan<'a> {
    /// Returns the plan that applies `columns` to `slice`, which is a whole row group.
    pub(crate) fn for_whole_row_group(
        slice: RowGroupSlice<'a>,
        columns: &'a [ColumnOperation],
    ) -> Self {
        Self {
            slices: vec![slice],
            columns,
            estimated_chunk_sizes: None,
        }
    }

    pub(super) fn row_count(&self) -> u64 {
        self.slices.iter().map(|slice| slice.output_row_count).sum()
    }

    /// Returns the only slice, if the output has exactly the rows of one input row group.
    pub(super) fn as_whole_row_group(&self) -> Option<&RowGroupSlice<'a>> {
        match &self.slices[..] {
            [slice] if slice.is_whole_row_group() => Some(slice),
            _ => None,
        }
    }

    /// Returns whether the row group is left out because an explode has removed all its rows. Its
    /// input is still read, to validate it and to advance the readers.
    pub(super) fn is_omitted(&self) -> bool {
        self.row_count() == 0 && self.as_whole_row_group().is_none()
    }

    /// Returns the footer fields of the row group. Only a whole input row group passes on its own.
    pub(crate) fn to_output_row_group(&self) -> OutputRowGroup<'a> {
        let Some(slice) = self.as_whole_row_group() else {
            return OutputRowGroup::new(self.row_count());
        };
        let row_group = &slice.file.footer().row_groups[slice.row_group_index];
        OutputRowGroup {
            passthrough_fields: &row_group.passthrough_fields,
            row_count: row_group.row_count,
            sorting_columns: self
                .map_sorting_columns(&row_group.sorting_columns, slice.file.leaf_count()),
        }
    }

    /// Returns the prefix of `input_columns` by which the output is still sorted, with the indices
    /// of the output leaves. The input has `input_leaf_count` leaves.
    fn map_sorting_columns(
        &self,
        input_columns: &[SortingColumn],
        input_leaf_count: usize,
    ) -> ListBuilder {
        let mut output_columns = ListBuilder::new(WireType::STRUCT);
        if input_columns.is_empty() {
            return output_columns;
        }
        let mut copies_by_input_leaf = vec![None; input_leaf_count];
        for (output_index, operation) in self.columns.iter().enumerate() {
            if let ColumnOperation::CopyPages(copy) = operation {
                copies_by_input_leaf[copy.input_leaf_index].get_or_insert((output_index, copy));
            }
        }
        for column in input_columns {
            let Some(&Some((output_index, copy))) = copies_by_input_leaf.get(column.column_index)
            else {
                break;
            };
            let changes = [(
                sorting_column::COLUMN_IDX,
                FieldValue::I32(output_index as i32),
            )];
            let result = patch_struct(
                output_columns.start_element(),
                &column.passthrough_fields,
                &changes,
            );
            // Once two kinds of null have merged, later keys no longer order the rows that now tie.
            if result.is_err() || copy.level_map.is_some() {
                break;
            }
        }
        output_columns
    }
}

/// Returns the estimated size of the chunks that `operation` encodes from `slice` without explodes.
pub(crate) fn estimate_encoded_size(slice: &RowGroupSlice, operation: &ColumnOperation) -> u64 {
    const MIN_CHUNK_SIZE: u64 = 4096;
    if operation.output_leaf_count() == 0 {
        return 0;
    }
    count_input_bytes(slice, operation)
        .max(slice.output_row_count / 8)
        .max(MIN_CHUNK_SIZE)
}

/// Returns the compressed bytes in `slice` of the leaves whose values `operation` reads.
pub(super) fn count_input_bytes(slice: &RowGroupSlice, operation: &ColumnOperation) -> u64 {
    let leaf_indices = operation.value_leaf_indices().iter();
    leaf_indices
        .map(|&index| slice.estimate_input_bytes(index))
        .fold(0, u64::saturating_add)
}
