//! The input rows of an output row group, and the size limits of new row groups.

use std::ops::Range;

use crate::file::ParquetFile;
use crate::footer::ColumnChunk;
use crate::io::range_length;
use crate::schema;

/// The size at which a row group ends if it does not correspond to an input row group.
///
/// The limits do not depend on the memory limit or the thread count, so the output does not either.
#[derive(Clone, Copy)]
pub(crate) struct RowGroupLimits {
    pub max_row_count: u64,
    /// The maximum size of the values before compression.
    pub max_bytes: u64,
}

impl RowGroupLimits {
    /// Returns the limits for `leaf_count` leaves. Wide files get larger row groups, so that their
    /// chunks are not tiny.
    pub(crate) fn for_leaf_count(leaf_count: usize) -> Self {
        const BYTES_PER_LEAF: u64 = 64 << 10;
        Self {
            max_row_count: 1 << 20,
            max_bytes: (leaf_count as u64 * BYTES_PER_LEAF).clamp(32 << 20, 256 << 20),
        }
    }

    /// Returns whether a row group of `row_count` rows and `bytes` bytes must end.
    pub(crate) fn is_reached(self, row_count: u64, bytes: u64) -> bool {
        row_count >= self.max_row_count || bytes >= self.max_bytes
    }

    /// Returns the rows per row group that split `row_count` rows of `bytes` bytes evenly into as
    /// few row groups as possible.
    pub(crate) fn split_evenly(self, row_count: u64, bytes: u64) -> u64 {
        let count_by_rows = row_count.div_ceil(self.max_row_count);
        let count_by_bytes = bytes.div_ceil(self.max_bytes);
        row_count.div_ceil(count_by_rows.max(count_by_bytes).max(1))
    }
}

/// The lengths of the lists of one explode in one slice.
#[derive(Clone)]
pub(crate) struct ExplodeLengths {
    /// The length for each input row of the explode. A null list has the length 0.
    pub list_lengths: Vec<u32>,
    /// The number of rows that a null or empty list produces, which is 0 or 1.
    pub min_row_count: u32,
    /// The number of rows that the explode produces from the earlier rows of the file.
    pub first_output_row: u64,
}

impl ExplodeLengths {
    /// Returns the number of rows that each input row of the explode produces.
    pub(crate) fn iter_row_counts(&self) -> impl Iterator<Item = u32> {
        let lengths = self.list_lengths.iter();
        lengths.map(|&length| length.max(self.min_row_count))
    }
}

/// Consecutive rows of one input row group, and the output rows that they produce.
#[derive(Clone)]
pub(crate) struct RowGroupSlice<'a> {
    pub file: &'a ParquetFile,
    pub row_group_index: usize,
    /// The index in `file` of the row group's first row.
    pub row_group_start: u64,
    /// The range of input rows, relative to the row group.
    pub rows: Range<u64>,
    /// One element for each explode of the plan. Empty if every input row is one output row.
    pub explodes: Vec<ExplodeLengths>,
    pub output_row_count: u64,
}

impl<'a> RowGroupSlice<'a> {
    /// Returns one slice without explodes for each row group of `file`.
    pub(crate) fn iter_row_groups(file: &'a ParquetFile) -> impl Iterator<Item = Self> + Send {
        let mut next_row = 0_u64;
        let row_groups = file.footer().row_groups.iter().enumerate();
        row_groups.map(move |(row_group_index, row_group)| {
            let row_group_start = next_row;
            next_row = next_row.saturating_add(row_group.row_count);
            Self {
                file,
                row_group_index,
                row_group_start,
                rows: 0..row_group.row_count,
                explodes: Vec::new(),
                output_row_count: row_group.row_count,
            }
        })
    }

    /// Like [`Self::iter_row_groups`], for only the row groups `indices`.
    pub(crate) fn iter_range(
        file: &'a ParquetFile,
        indices: Range<usize>,
    ) -> impl Iterator<Item = Self> + Send {
        Self::iter_row_groups(file)
            .take(indices.end)
            .skip(indices.start)
    }

    /// Extends this slice with `next`, which has the following rows of the same row group.
    pub(crate) fn append(&mut self, next: Self) {
        self.rows.end = next.rows.end;
        self.output_row_count += next.output_row_count;
        for (explode, next_explode) in self.explodes.iter_mut().zip(next.explodes) {
            explode.list_lengths.extend(next_explode.list_lengths);
        }
    }

    /// Returns the index of the first row of this slice among all rows of the file after the first
    /// `explode_count` explodes.
    pub(crate) fn get_first_row(&self, explode_count: usize) -> u64 {
        match self.explodes[..explode_count].last() {
            Some(explode) => explode.first_output_row,
            None => self.row_group_start.saturating_add(self.rows.start),
        }
    }

    /// Returns the number of rows in the whole input row group.
    pub(crate) fn row_group_len(&self) -> u64 {
        self.file.footer().row_groups[self.row_group_index].row_count
    }

    pub(crate) fn ends_row_group(&self) -> bool {
        self.rows.end == self.row_group_len()
    }

    /// Returns whether the output rows are exactly the rows of the input row group.
    pub(crate) fn is_whole_row_group(&self) -> bool {
        self.explodes.is_empty() && self.rows.start == 0 && self.ends_row_group()
    }

    /// Returns the row group's chunk of the input leaf `leaf_index`.
    pub(crate) fn get_column_chunk(&self, leaf_index: usize) -> ColumnChunk<'a> {
        self.file
            .footer()
            .get_column_chunk(self.row_group_index, leaf_index)
    }

    /// Returns the location of the row group's chunk of the input leaf `leaf_index`, for errors.
    pub(crate) fn describe_chunk(&self, leaf_index: usize) -> String {
        describe_chunk(self.file, self.row_group_index, leaf_index)
    }

    /// Returns the compressed bytes of the input leaf `leaf_index` in proportion to the rows of
    /// this slice. The results for the slices of a row group add up to the size of the chunk.
    pub(crate) fn estimate_input_bytes(&self, leaf_index: usize) -> u64 {
        let chunk_size = range_length(&self.get_column_chunk(leaf_index).byte_range);
        if self.is_whole_row_group() {
            return chunk_size;
        }
        let row_group_len = u128::from(self.row_group_len().max(1));
        let to_byte_offset = |row: u64| u128::from(chunk_size) * u128::from(row) / row_group_len;
        (to_byte_offset(self.rows.end) - to_byte_offset(self.rows.start)) as u64
    }

    /// Returns the index in the file of the input row that produces the row `row_index` after the
    /// first `explode_count` explodes. `row_index` is relative to this slice.
    pub(crate) fn find_input_row(&self, explode_count: usize, mut row_index: u64) -> u64 {
        for explode in self.explodes[..explode_count].iter().rev() {
            let mut row_end = 0;
            let mut source_index = 0;
            for count in explode.iter_row_counts() {
                row_end += u64::from(count);
                if row_end > row_index {
                    break;
                }
                source_index += 1;
            }
            row_index = source_index;
        }
        self.row_group_start
            .saturating_add(self.rows.start + row_index)
    }
}

/// Returns the location of the chunk of the leaf `leaf_index` in the row group `row_group_index` of
/// `file`, for errors.
#[cold]
pub(crate) fn describe_chunk(
    file: &ParquetFile,
    row_group_index: usize,
    leaf_index: usize,
) -> String {
    let path = schema::format_path(&schema::find_leaf_path(file.columns(), leaf_index));
    format!("column {path} in row group {row_group_index}")
}
