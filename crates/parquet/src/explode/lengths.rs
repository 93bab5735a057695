//! Reads the lengths of the exploded lists, which determine the output rows of every leaf.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use nestwright_io::Control;
use nestwright_schema_ops::plan::Projection;

use super::cursor::{ExplodeCursor, count_elements, for_each_exploded_row};
use crate::column::{BATCH_ENTRY_COUNT, ColumnChunkReader};
use crate::compute::{ArrowPipeline, BatchReader, NULLS_ONLY, PlanProjector, add_request};
use crate::decode::LeafDescriptor;
use crate::error::{DecodeError, Error, Result};
use crate::file::ParquetFile;
use crate::row_group::{ExplodeLengths, RowGroupSlice};
use crate::schema::{ExplodeStage, ExplodedList};

/// One explode of a plan, with the source of the lengths of each of its lists.
pub(crate) struct ListExplode {
    pub lists: Vec<ListSource>,
    pub drop_empty: bool,
}

/// An exploded list, and where its lengths come from.
pub(crate) struct ListSource {
    pub list: ExplodedList,
    lengths: LengthSource,
}

enum LengthSource {
    /// A step added the list, so it is always null.
    Null,
    /// The levels of the input leaf with this index.
    Levels(usize, Arc<LeafDescriptor>),
    /// A call computes the list.
    Computed(Box<ArrowPipeline>),
}

/// What the length sources of a file are chosen from.
pub(crate) struct SourceContext<'a, 'p> {
    pub file: &'a ParquetFile,
    pub projector: &'a mut PlanProjector<'p>,
    /// The description of each input leaf.
    pub input_columns: &'a [Arc<LeafDescriptor>],
    /// Whether each input leaf is read for the output anyway.
    pub is_leaf_read: &'a [bool],
    /// See [`ArrowPipeline::for_output`].
    pub dictionary_leaves: &'a [usize],
}

impl ListExplode {
    /// Chooses the source of the lengths of each list of `stage`.
    pub(crate) fn new(stage: ExplodeStage, context: &mut SourceContext) -> Result<Self> {
        let resolve_list = |list| {
            let lengths = LengthSource::new(&list, stage.stage_index, context)?;
            Ok(ListSource { list, lengths })
        };
        Ok(Self {
            lists: stage
                .lists
                .into_iter()
                .map(resolve_list)
                .collect::<Result<_>>()?,
            drop_empty: stage.drop_empty,
        })
    }

    /// Returns the index of an input leaf whose levels have the lengths.
    pub(crate) fn find_length_leaf(&self) -> Option<usize> {
        self.lists.iter().find_map(|source| match source.lengths {
            LengthSource::Levels(leaf_index, _) => Some(leaf_index),
            LengthSource::Null | LengthSource::Computed(_) => None,
        })
    }
}

impl LengthSource {
    /// Returns the source for `list` of the stage `stage_index`. Of its input leaves, that is the
    /// smallest, preferably among those that are read anyway.
    fn new(list: &ExplodedList, stage_index: usize, context: &mut SourceContext) -> Result<Self> {
        if list.is_computed {
            let mut request = NULLS_ONLY;
            let elements = Projection::Children([(0, NULLS_ONLY)].into());
            add_request(&mut request, &list.positions, &elements);
            let dictionary_leaves = context.dictionary_leaves;
            let pipeline = ArrowPipeline::for_stage_input(
                context.projector,
                stage_index,
                &request,
                dictionary_leaves,
            )?;
            return Ok(Self::Computed(Box::new(pipeline)));
        }
        let get_cost = |&index: &usize| {
            let totals = context.file.footer().get_column_totals(index);
            (!context.is_leaf_read[index], totals.uncompressed_size)
        };
        let leaf_indices = list.input_leaves.clone().map(|index| index as usize);
        Ok(match leaf_indices.min_by_key(get_cost) {
            Some(index) => Self::Levels(index, context.input_columns[index].clone()),
            None => Self::Null,
        })
    }
}

/// The open [`LengthSource`] of one list in one row group.
enum SourceReader<'a> {
    Null,
    Levels(Box<ColumnChunkReader>),
    Computed(&'a ArrowPipeline, Box<BatchReader>),
}

/// Reads the list lengths of a sequence of explodes over one input row group.
pub(crate) struct ListLengthReader<'a> {
    explodes: &'a [ListExplode],
    /// The reader of each list of each explode.
    readers: Vec<Vec<SourceReader<'a>>>,
    /// The input row group, with the rows that have not been read. Its explodes have no lengths,
    /// and start at those rows.
    remainder: RowGroupSlice<'a>,
}

impl<'a> ListLengthReader<'a> {
    /// Creates a reader for the whole `row_group`. `explodes` is not empty, and `first_output_rows`
    /// has the number of rows that each has produced from earlier row groups. The read-ahead budget
    /// is divided among `open_reader_count` readers.
    pub(crate) fn new(
        explodes: &'a [ListExplode],
        mut row_group: RowGroupSlice<'a>,
        first_output_rows: &[u64],
        open_reader_count: usize,
    ) -> Result<Self> {
        let open_reader = |source: &'a ListSource| {
            Ok(match &source.lengths {
                LengthSource::Null => SourceReader::Null,
                LengthSource::Levels(_, column) => {
                    SourceReader::Levels(Box::new(ColumnChunkReader::new(
                        row_group.file,
                        row_group.row_group_index,
                        column,
                        None,
                        open_reader_count,
                    )))
                }
                LengthSource::Computed(pipeline) => {
                    SourceReader::Computed(pipeline, Box::new(pipeline.open_reader(&row_group)?))
                }
            })
        };
        let readers = explodes
            .iter()
            .map(|explode| explode.lists.iter().map(open_reader).collect())
            .collect::<Result<_>>()?;
        let start_explode = |(explode, &first_output_row): (&ListExplode, &u64)| ExplodeLengths {
            list_lengths: Vec::new(),
            min_row_count: u32::from(!explode.drop_empty),
            first_output_row,
        };
        row_group.explodes = explodes
            .iter()
            .zip(first_output_rows)
            .map(start_explode)
            .collect();
        Ok(Self {
            explodes,
            readers,
            remainder: row_group,
        })
    }

    /// Returns whether all rows of the row group have been read.
    pub(crate) fn is_finished(&self) -> bool {
        self.remainder.rows.is_empty()
    }

    /// Returns the number of rows that each explode has produced so far, also in earlier row groups.
    pub(crate) fn get_output_row_counts(&self) -> Vec<u64> {
        let explodes = self.remainder.explodes.iter();
        explodes.map(|explode| explode.first_output_row).collect()
    }

    /// Returns the slice of the next input rows: at least one and at most `max_row_count`. The
    /// reader must not be finished.
    pub(crate) fn read_slice(
        &mut self,
        max_row_count: u64,
        control: &Control,
    ) -> Result<RowGroupSlice<'a>> {
        control.check_cancelled()?;
        let buffered_row_count = match &mut self.readers[0][0] {
            SourceReader::Levels(reader) => reader.peek_row_count()?,
            SourceReader::Null | SourceReader::Computed(..) => BATCH_ENTRY_COUNT,
        };
        let remaining_rows = &mut self.remainder.rows;
        let first_row = remaining_rows.start;
        let row_count = max_row_count.min(buffered_row_count as u64);
        remaining_rows.start = remaining_rows.end.min(first_row + row_count);
        let mut slice = RowGroupSlice {
            rows: first_row..remaining_rows.start,
            explodes: Vec::with_capacity(self.explodes.len()),
            output_row_count: remaining_rows.start - first_row,
            ..self.remainder
        };
        let explodes = self.explodes.iter().zip(&mut self.readers);
        for ((explode, readers), next_explode) in explodes.zip(&mut self.remainder.explodes) {
            let lengths = ExplodeLengths {
                list_lengths: read_equal_lengths(&explode.lists, readers, &slice, control)?,
                ..*next_explode
            };
            slice.output_row_count = lengths.iter_row_counts().map(u64::from).sum();
            next_explode.first_output_row += slice.output_row_count;
            slice.explodes.push(lengths);
        }
        if self.is_finished() {
            for reader in self.readers.iter_mut().flatten() {
                if let SourceReader::Levels(reader) = reader {
                    reader.check_exhausted()?;
                }
            }
        }
        Ok(slice)
    }
}

/// Returns the lengths that all of `lists` have in the output rows of `slice`, which has only the
/// earlier explodes. Returns an error for the first row in which they differ.
fn read_equal_lengths(
    lists: &[ListSource],
    readers: &mut [SourceReader],
    slice: &RowGroupSlice,
    control: &Control,
) -> Result<Vec<u32>> {
    let first_list = &lists[0].list;
    let first_lengths = readers[0].read_lengths(first_list, slice, control)?;
    let mut mismatches = Vec::new();
    for (source, reader) in lists.iter().zip(readers).skip(1) {
        let lengths = reader.read_lengths(&source.list, slice, control)?;
        let mut pairs = first_lengths.iter().zip(&lengths);
        if let Some(row) = pairs.position(|(first, other)| first != other) {
            mismatches.push((row, &source.list.path, lengths[row]));
        }
    }
    let Some((row, path, length)) = mismatches.into_iter().min_by_key(|&(row, ..)| row) else {
        return Ok(first_lengths);
    };
    Err(Error::Value(nestwright_exec::Error::unequal_lengths(
        &first_list.path,
        first_lengths[row] as usize,
        path,
        length as usize,
        slice.find_input_row(slice.explodes.len(), row as u64),
    )))
}

impl SourceReader<'_> {
    /// Returns the length of `list` in each output row of `slice`. A null list has the length 0.
    fn read_lengths(
        &mut self,
        list: &ExplodedList,
        slice: &RowGroupSlice,
        control: &Control,
    ) -> Result<Vec<u32>> {
        let row_count = slice.output_row_count as usize;
        let mut lengths = Vec::with_capacity(row_count.min(BATCH_ENTRY_COUNT));
        match self {
            Self::Null => lengths.resize(row_count, 0),
            Self::Levels(reader) => read_level_lengths(list, reader, slice, &mut lengths)?,
            Self::Computed(pipeline, reader) => {
                pipeline.compute_slice(slice, reader, control, &mut |batch| {
                    append_array_lengths(&batch, list.positions.len(), &mut lengths);
                    Ok(())
                })?;
            }
        }
        Ok(lengths)
    }
}

/// Reads the input rows of `slice` from `reader`, applies the explodes of `slice` to them, and
/// appends the length of `list` in each resulting row to `lengths`.
fn read_level_lengths(
    list: &ExplodedList,
    reader: &mut ColumnChunkReader,
    slice: &RowGroupSlice,
    lengths: &mut Vec<u32>,
) -> Result<()> {
    let cursors = &mut ExplodeCursor::build_cursors(&slice.explodes, &list.exploded_by);
    let element_level = list.exploded_by.len() as u32 + 1;
    let is_innermost_list = u32::from(reader.max_repetition_level()) == element_level;
    let empty_list_level = u32::from(list.definition_level);
    let mut remaining_row_count = (slice.rows.end - slice.rows.start) as usize;
    while remaining_row_count > 0 {
        let (batch, row_offsets) = reader.read_rows(remaining_row_count)?;
        remaining_row_count -= row_offsets.len() - 1;
        let repetition_levels = &batch.repetition_levels[..];
        let result = for_each_exploded_row(cursors, repetition_levels, row_offsets, |entries| {
            let levels = &repetition_levels[entries.start as usize..entries.end as usize];
            let element_count = if is_innermost_list {
                levels.len()
            } else {
                count_elements(levels, element_level)
            };
            let has_elements = batch.definition_levels[entries.start as usize] > empty_list_level;
            lengths.push(element_count as u32 * u32::from(has_elements));
            Ok::<_, DecodeError>(())
        });
        result.map_err(|error| reader.add_location(error))?;
    }
    Ok(())
}

/// Appends to `lengths` the length in each row of the list at `depth` of `batch`, which has only
/// the path to that list.
fn append_array_lengths(batch: &RecordBatch, depth: usize, lengths: &mut Vec<u32>) {
    let mut list = batch.column(0);
    let mut path = vec![list];
    for _ in 1..depth {
        list = list.as_struct().column(0);
        path.push(list);
    }
    let get_length = |row| match list.data_type() {
        _ if path.iter().any(|array| array.is_null(row)) => 0,
        DataType::List(_) => list.as_list::<i32>().value_length(row) as u32,
        DataType::LargeList(_) => list.as_list::<i64>().value_length(row) as u32,
        DataType::ListView(_) => list.as_list_view::<i32>().value_size(row) as u32,
        DataType::LargeListView(_) => list.as_list_view::<i64>().value_size(row) as u32,
        DataType::FixedSizeList(_, length) => length.unsigned_abs(),
        _ => list.as_map().value_length(row) as u32,
    };
    lengths.extend((0..batch.num_rows()).map(get_length));
}
