//! Plans a pivot on the page route, and builds its chunks for one row group.

use std::ops::Range;
use std::sync::Arc;

use nestwright_io::Control;
use nestwright_schema_ops::plan::{Shape, TransformFunction};

use super::keys::{find_key_leaf_index, open_key_reader};
use super::output::{OutputLeafRows, OutputRows, ValueRows};
use super::router::{KeyRouter, PivotSpec};
use crate::codec::PageCodec;
use crate::column::{
    ChunkOptions, ColumnChunkReader, ColumnChunkWriter, ColumnType, CompressionBuffers,
};
use crate::decode::LeafDescriptor;
use crate::direct_call::{DirectCall, ResultLeaf};
use crate::error::Result;
use crate::levels::LevelMap;
use crate::output::{EncodedChunk, SpillPool};
use crate::row_group::RowGroupSlice;
use crate::schema::NodeKind;
use crate::writer::{ChunkBuilder, Route};

/// The memory for the writers that are open at once. More output leaves take several passes.
const MAX_PASS_BYTES: usize = 96 << 20;
/// The memory of the rows of an output leaf that are not compressed yet.
const WRITER_BYTES: usize = 768 << 10;
/// The memory of a writer for each entry of its input's dictionary.
const WRITER_BYTES_PER_ENTRY: usize = 8;
/// The size of the pages of all chunks above which they are spilled to a temporary file.
const SPILL_THRESHOLD: usize = 64 << 20;

/// Builds the output leaves of one pivot.
struct PivotBuilder {
    spec: PivotSpec,
    field_count: usize,
    key_column: Arc<LeafDescriptor>,
    outputs: Vec<OutputLeaf>,
    /// The requested codec. `None` keeps that of each value leaf.
    compression: Option<PageCodec>,
}

/// A leaf at or under one field of the result.
struct OutputLeaf {
    /// The index of that field, and so of its key.
    field_index: usize,
    input_leaf_index: usize,
    input_column: Arc<LeafDescriptor>,
    column_type: ColumnType,
    level_map: LevelMap,
}

/// Returns the builder of the leaves of `call`, or `None` if it is not a pivot whose keys and values
/// can be used as they are stored.
pub(crate) fn plan_pivot(call: &DirectCall) -> Option<Box<dyn ChunkBuilder>> {
    let TransformFunction::Pivot { drop_extra } = call.call.function else {
        return None;
    };
    let key_column = call.input_columns[find_key_leaf_index(call.argument)?].clone();
    let fields = Shape::from_data_type(call.call.result.data_type()).children();
    let keys = fields.iter().map(|field| field.name().as_bytes().into());
    let outputs = call.leaves.iter().map(|leaf| OutputLeaf::new(call, leaf));
    Some(Box::new(PivotBuilder {
        spec: PivotSpec {
            field_indices: keys.zip(0..).collect(),
            drop_extra,
            empty_list_level: call.argument.definition_level.into(),
            key_level: key_column.max_definition_level.into(),
            entry_repetition_level: key_column.max_repetition_level.into(),
        },
        field_count: fields.len(),
        key_column,
        outputs: outputs.collect::<Option<_>>()?,
        compression: call.compression,
    }))
}

impl OutputLeaf {
    /// Returns `None` unless `leaf` stores its values as the input does, and accepts its nulls.
    fn new(call: &DirectCall, leaf: &ResultLeaf) -> Option<Self> {
        let (&field_index, value_positions) = leaf.result_positions.split_first()?;
        let mut input = call.argument.children.first()?.children.get(1)?;
        let mut result_levels = vec![call.argument.definition_level, input.definition_level];
        for &position in value_positions {
            input = input.children.get(position)?;
            result_levels.push(input.definition_level);
        }
        let NodeKind::Leaf(input_leaf) = &input.kind else {
            return None;
        };
        let input_leaf_index = input_leaf.input_index?;
        let level_map = leaf.build_level_map(&result_levels);
        if input.get_leaf_type() != leaf.node.get_leaf_type() || level_map.forbids_nulls_from(0) {
            return None;
        }
        Some(Self {
            field_index,
            input_leaf_index,
            input_column: call.input_columns[input_leaf_index].clone(),
            column_type: ColumnType::new(leaf.node, leaf.descriptor.clone())
                .without_unused_values(),
            level_map,
        })
    }
}

/// The readers and the writers of consecutive output leaves.
#[derive(Default)]
struct Pass<'a> {
    /// The index of each distinct value leaf, and its reader.
    readers: Vec<(usize, ColumnChunkReader)>,
    /// Each output leaf, with its index in `readers` and its writer.
    writers: Vec<(&'a OutputLeaf, usize, ColumnChunkWriter<'a>)>,
}

impl ChunkBuilder for PivotBuilder {
    fn build_chunks(
        &self,
        row_group: &RowGroupSlice,
        buffers: &CompressionBuffers,
        control: &Control,
    ) -> Result<Option<Vec<EncodedChunk>>> {
        let mut chunks = Vec::with_capacity(self.outputs.len());
        let spill_pool = SpillPool::new(SPILL_THRESHOLD);
        while chunks.len() < self.outputs.len() {
            let mut pass = self.start_pass(
                &self.outputs[chunks.len()..],
                row_group,
                &spill_pool,
                buffers,
            )?;
            if !self.write_rows(&mut pass, row_group, control)? {
                return Ok(None);
            }
            for (_, _, writer) in pass.writers {
                chunks.push(writer.finish()?);
            }
        }
        Ok(Some(chunks))
    }

    fn get_route(&self) -> Route {
        Route::Relevel
    }
}

impl PivotBuilder {
    /// Opens the first of `outputs`, and as many more as fit in [`MAX_PASS_BYTES`].
    fn start_pass<'a>(
        &self,
        outputs: &'a [OutputLeaf],
        row_group: &RowGroupSlice,
        spill_pool: &Arc<SpillPool>,
        buffers: &'a CompressionBuffers,
    ) -> Result<Pass<'a>> {
        let mut pass = Pass::default();
        let mut memory_size = 0;
        for output in outputs {
            let leaf_index = output.input_leaf_index;
            let reader_index = pass
                .readers
                .iter()
                .position(|(index, _)| *index == leaf_index);
            let reader_index = reader_index.unwrap_or_else(|| {
                let reader = ColumnChunkReader::new(
                    row_group.file,
                    row_group.row_group_index,
                    &output.input_column,
                    Some(output.column_type.descriptor.clone()),
                    row_group.file.leaf_count(),
                );
                pass.readers.push((leaf_index, reader));
                pass.readers.len() - 1
            });
            let mut options = ChunkOptions::inherit_from(
                [row_group.get_column_chunk(leaf_index)],
                self.compression,
            )?;
            if let Some(capacity) = &mut options.bloom_filter_capacity {
                if output.column_type.descriptor.max_rep_level() == 0 {
                    *capacity = row_group.row_group_len().clamp(1, *capacity);
                }
                memory_size += *capacity as usize;
            }
            let has_many_duplicates = false;
            let writer = ColumnChunkWriter::with_spill_pool(
                &output.column_type,
                options,
                has_many_duplicates,
                spill_pool.clone(),
                buffers,
            )?;
            pass.writers.push((output, reader_index, writer));
            memory_size += WRITER_BYTES;
            if row_group.row_group_len() > 0 {
                let (batch, _) = pass.readers[reader_index].1.read_rows(0)?;
                memory_size += WRITER_BYTES_PER_ENTRY * batch.values.dictionary_len;
            }
            if memory_size >= MAX_PASS_BYTES {
                break;
            }
        }
        Ok(pass)
    }

    /// Writes all rows of `row_group` to the writers of `pass`. Returns whether they are valid.
    fn write_rows(
        &self,
        pass: &mut Pass,
        row_group: &RowGroupSlice,
        control: &Control,
    ) -> Result<bool> {
        let (file, row_group_index) = (row_group.file, row_group.row_group_index);
        let mut key_reader =
            open_key_reader(file, row_group_index, &self.key_column, file.leaf_count());
        let mut router = KeyRouter::new(&self.spec, self.field_count);
        let mut output_rows: Vec<_> = pass.writers.iter().map(|_| OutputRows::default()).collect();
        let mut remaining_row_count = row_group.row_group_len() as usize;
        while remaining_row_count > 0 {
            control.check_cancelled()?;
            let mut row_count = remaining_row_count.min(key_reader.peek_row_count()?);
            for (_, reader) in &mut pass.readers {
                row_count = row_count.min(reader.peek_row_count()?);
            }
            remaining_row_count -= row_count;
            let (keys, key_offsets) = key_reader.read_rows(row_count)?;
            let Some(routes) = router.route_rows(keys, to_level_range(key_offsets)) else {
                return Ok(false);
            };
            let mut value_rows = Vec::with_capacity(pass.readers.len());
            for (_, reader) in &mut pass.readers {
                let (values, offsets) = reader.read_rows(row_count)?;
                let key_rows = (keys, to_level_range(key_offsets));
                match ValueRows::new(&self.spec, (values, to_level_range(offsets)), key_rows) {
                    Some(rows) => value_rows.push(rows),
                    None => return Ok(false),
                }
            }
            for ((output, reader_index, writer), rows) in
                pass.writers.iter_mut().zip(&mut output_rows)
            {
                let leaf = OutputLeafRows {
                    routes,
                    entries: &routes.entries_by_field[output.field_index],
                    values: &value_rows[*reader_index],
                    level_map: &output.level_map,
                    is_repeated: output.column_type.descriptor.max_rep_level() > 0,
                };
                rows.write_leaf(&leaf, remaining_row_count == 0, writer)?;
            }
        }
        key_reader.check_exhausted()?;
        for (_, reader) in &mut pass.readers {
            reader.check_exhausted()?;
        }
        Ok(true)
    }
}

/// Returns the indices of the levels of the rows that `row_offsets` delimits.
fn to_level_range(row_offsets: &[u32]) -> Range<usize> {
    row_offsets[0] as usize..row_offsets[row_offsets.len() - 1] as usize
}
