//! The key leaf of a pivoted list.

use std::sync::Arc;

use parquet::basic::Type as ParquetType;
use parquet::schema::types::{ColumnDescriptor, ColumnPath, Type};

use crate::column::ColumnChunkReader;
use crate::decode::LeafDescriptor;
use crate::file::ParquetFile;
use crate::schema::{NodeKind, SchemaNode};
use crate::types::PhysicalType;

/// Returns the index of the input leaf that has the keys of the map or list of entries `list`, or
/// `None` if they are not the unchanged bytes of one.
pub(super) fn find_key_leaf_index(list: &SchemaNode) -> Option<usize> {
    let key = list.children.first()?.children.first()?;
    match &key.kind {
        NodeKind::Leaf(leaf) if key.get_leaf_type().physical == PhysicalType::ByteArray => {
            leaf.input_index
        }
        _ => None,
    }
}

/// Opens the chunk of the key leaf `column` in the row group `row_group_index` of `file`. The
/// read-ahead budget is divided among `open_reader_count` readers.
pub(super) fn open_key_reader(
    file: &ParquetFile,
    row_group_index: usize,
    column: &Arc<LeafDescriptor>,
    open_reader_count: usize,
) -> ColumnChunkReader {
    let byte_array = Type::primitive_type_builder("key", ParquetType::BYTE_ARRAY).build();
    let byte_array = Arc::new(byte_array.expect("a type without an annotation is valid"));
    let value_type = Arc::new(ColumnDescriptor::new(
        byte_array,
        0,
        0,
        ColumnPath::from("key"),
    ));
    ColumnChunkReader::new(
        file,
        row_group_index,
        column,
        Some(value_type),
        open_reader_count,
    )
}
