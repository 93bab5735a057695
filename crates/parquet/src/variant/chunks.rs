//! Summarizes the chunks of a shredded Variant in one row group.

use std::cell::OnceCell;
use std::sync::Arc;

use nestwright_json::variant::NULL_BYTES;
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr};

use super::group::ValueGroup;
use crate::column::{ColumnChunkReader, LevelBatch};
use crate::decode::LeafDescriptor;
use crate::error::Result;
use crate::file::ParquetFile;
use crate::footer::ColumnChunk;
use crate::schema::{self, NodeKind, SchemaNode};

/// The bit that is set in the first byte of an encoded object or array.
const CONTAINER_BIT: u8 = 0b10;

/// The most general kind of value in a `value` chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ValueContent {
    /// The chunk has only nulls.
    Missing,
    VariantNulls,
    /// Primitives and short strings, which are decoded without the Variant's `metadata`.
    Scalars,
    Containers,
}

/// Answers questions about the chunks of one file. Each `node` parameter has input leaves only.
pub(super) struct ChunkInspector<'a> {
    file: &'a ParquetFile,
    leaves: Vec<Arc<LeafDescriptor>>,
    /// The types of the leaves, which are needed only to read values.
    schema_descriptor: OnceCell<SchemaDescPtr>,
    /// The row group that the methods inspect.
    pub row_group_index: usize,
}

impl<'a> ChunkInspector<'a> {
    pub(super) fn new(file: &'a ParquetFile, row_group_index: usize) -> Self {
        Self {
            file,
            leaves: schema::map_leaves(file.columns(), |path, leaf| {
                Arc::new(LeafDescriptor::new(path, leaf))
            }),
            schema_descriptor: OnceCell::new(),
            row_group_index,
        }
    }

    /// Returns the content of the `value` leaf of `group`.
    pub(super) fn get_value_content(&self, group: &ValueGroup) -> Result<ValueContent> {
        let Some(value) = group.value else {
            return Ok(ValueContent::Missing);
        };
        let leaf_index = value.input_leaves.start as usize;
        let chunk = self.get_chunk(leaf_index);
        let statistics = chunk.parse_statistics();
        if statistics.null_count == Some(chunk.value_count) {
            return Ok(ValueContent::Missing);
        }
        if statistics.min_value == Some(NULL_BYTES) && statistics.max_value == Some(NULL_BYTES) {
            return Ok(ValueContent::VariantNulls);
        }
        let mut content = ValueContent::Missing;
        let value_type = self.get_value_type(leaf_index)?;
        self.visit_entries(leaf_index, Some(value_type), |batch, entry_index| {
            if batch.definition_levels[entry_index] == u32::from(value.definition_level) {
                content = content.max(match batch.values.get_value(batch.value_ids[entry_index]) {
                    NULL_BYTES => ValueContent::VariantNulls,
                    [header, ..] if header & CONTAINER_BIT == 0 => ValueContent::Scalars,
                    _ => ValueContent::Containers,
                });
            }
            content != ValueContent::Containers
        })?;
        Ok(content)
    }

    /// Returns the number of times that `node` is not null.
    pub(super) fn count_present(&self, node: &SchemaNode) -> Result<u64> {
        let leaf_index = (node.input_leaves.clone())
            .map(|index| index as usize)
            .min_by_key(|&index| self.get_chunk(index).uncompressed_size)
            .unwrap_or_default();
        let chunk = self.get_chunk(leaf_index);
        // Writers disagree on whether the null count includes empty lists.
        if matches!(node.kind, NodeKind::Leaf(_))
            && let Some(null_count) = chunk.parse_statistics().null_count
            && (null_count == chunk.value_count
                || self.leaves[leaf_index].max_repetition_level == 0)
        {
            return Ok(chunk.value_count.saturating_sub(null_count));
        }
        let inner_list_count = count_lists_above_leaf(node, leaf_index as u32);
        let repetition_level = self.leaves[leaf_index].max_repetition_level - inner_list_count;
        let mut count = 0;
        self.visit_entries(leaf_index, None, |batch, entry_index| {
            count += u64::from(
                batch.definition_levels[entry_index] >= node.definition_level.into()
                    && batch.repetition_levels[entry_index] <= repetition_level.into(),
            );
            true
        })?;
        Ok(count)
    }

    /// Returns the largest absolute value of the integers that store the leaf `node`, if its
    /// statistics give that.
    pub(super) fn get_max_magnitude(&self, node: &SchemaNode) -> Option<u64> {
        use crate::types::PhysicalType::{ByteArray, FixedLength, Int32, Int64};
        let statistics = self
            .get_chunk(node.input_leaves.start as usize)
            .parse_statistics();
        let physical_type = node.get_leaf_type().physical;
        let get_magnitude = |bytes: &[u8]| {
            let value = match physical_type {
                Int32 => i32::from_le_bytes(bytes.try_into().ok()?).into(),
                Int64 => i64::from_le_bytes(bytes.try_into().ok()?).into(),
                ByteArray | FixedLength(_) if bytes.len() <= size_of::<i128>() => {
                    let sign_extension = i128::from(*bytes.first()? as i8) >> 8;
                    (bytes.iter())
                        .fold(sign_extension, |value, &byte| value << 8 | i128::from(byte))
                }
                _ => return None,
            };
            u64::try_from(i128::unsigned_abs(value)).ok()
        };
        Some(get_magnitude(statistics.min_value?)?.max(get_magnitude(statistics.max_value?)?))
    }

    fn get_chunk(&self, leaf_index: usize) -> ColumnChunk<'a> {
        (self.file.footer()).get_column_chunk(self.row_group_index, leaf_index)
    }

    fn get_value_type(&self, leaf_index: usize) -> Result<ColumnDescPtr> {
        if let Some(descriptor) = self.schema_descriptor.get() {
            return Ok(descriptor.column(leaf_index));
        }
        let descriptor = schema::build_schema_descriptor(self.file.columns())?;
        Ok((self.schema_descriptor.get_or_init(|| descriptor)).column(leaf_index))
    }

    /// Calls `visit` with each entry of a chunk until it returns `false`. Values are read only if
    /// `value_type` is given.
    fn visit_entries(
        &self,
        leaf_index: usize,
        value_type: Option<ColumnDescPtr>,
        mut visit: impl FnMut(&LevelBatch, usize) -> bool,
    ) -> Result<()> {
        let leaf = &self.leaves[leaf_index];
        let mut reader =
            ColumnChunkReader::new(self.file, self.row_group_index, leaf, value_type, 1);
        let mut remaining_rows = self.file.footer().row_groups[self.row_group_index].row_count;
        while remaining_rows > 0 {
            let (batch, row_offsets) =
                reader.read_rows(remaining_rows.try_into().unwrap_or(usize::MAX))?;
            let row_count = row_offsets.len() - 1;
            remaining_rows -= row_count as u64;
            let mut entry_indices = row_offsets[0] as usize..row_offsets[row_count] as usize;
            if !entry_indices.all(|entry_index| visit(batch, entry_index)) {
                break;
            }
        }
        Ok(())
    }
}

/// Returns the number of lists from `node`, inclusive, down to its input leaf `leaf_index`.
fn count_lists_above_leaf(node: &SchemaNode, leaf_index: u32) -> u8 {
    let mut children = node.children.iter();
    let child = children.find(|child| child.input_leaves.contains(&leaf_index));
    u8::from(node.is_list_or_map())
        + child.map_or(0, |child| count_lists_above_leaf(child, leaf_index))
}
