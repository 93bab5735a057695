//! Collects the distinct keys of a pivoted list from its dictionary indices.

use std::sync::Arc;

use ahash::AHashSet;
use nestwright_exec::ScanAccumulator;
use nestwright_io::Control;
use nestwright_schema_ops::plan::{MAX_PIVOT_KEYS, Scan, ScanKind};

use super::keys::{find_key_leaf_index, open_key_reader};
use crate::decode::LeafDescriptor;
use crate::error::{DecodeResult, Result};
use crate::file::ParquetFile;
use crate::footer::ColumnChunk;
use crate::schema;
use crate::thrift::enums::{encoding, page_type};
use crate::thrift::fields::{column_metadata, page_encoding_stats};
use crate::thrift::{ThriftReader, WireType};

/// Runs `scan` on the row group `row_group_index` of `file`, whose schema it was planned for. It
/// reads only the key leaves, and converts no value to an Arrow type.
///
/// Returns `None` unless `scan` collects pivot keys that are stored as strings. The caller must then
/// use a [`Scanner`](nestwright_exec::Scanner).
///
/// # Errors
///
/// If a key chunk cannot be read, or has too many distinct keys.
pub fn scan_pivot_keys(
    file: &ParquetFile,
    scan: &Scan,
    row_group_index: usize,
    control: &Control,
) -> Result<Option<ScanAccumulator>> {
    if scan.kind != ScanKind::PivotKeys || scan.plan.as_reshape().is_none() {
        return Ok(None);
    }
    file.check_plan_input(&scan.plan)?;
    // The Arrow route supports outputs that Parquet cannot store.
    let Ok(output) = schema::reshape_schema(file.columns(), file.dialect(), &scan.plan) else {
        return Ok(None);
    };
    let mut key_leaf_indices = Vec::with_capacity(scan.fields.len());
    for field in &scan.fields {
        let positions = scan.outputs.list_positions(field.argument);
        let column = &output.columns[positions[0]];
        let list = positions[1..]
            .iter()
            .fold(column, |node, &position| &node.children[position]);
        match find_key_leaf_index(list) {
            Some(leaf_index) => key_leaf_indices.push(leaf_index),
            None => return Ok(None),
        }
    }
    let mut accumulator = ScanAccumulator::default();
    for (field, leaf_index) in scan.fields.iter().zip(key_leaf_indices) {
        let keys = read_distinct_keys(file, row_group_index, leaf_index, control)?;
        accumulator.add_keys(&field.path, keys)?;
    }
    Ok(Some(accumulator))
}

/// Returns the distinct values of the leaf `leaf_index` in the row group `row_group_index` of
/// `file`. It stops once it has more than [`MAX_PIVOT_KEYS`].
fn read_distinct_keys(
    file: &ParquetFile,
    row_group_index: usize,
    leaf_index: usize,
    control: &Control,
) -> Result<AHashSet<Box<[u8]>>> {
    let mut column = None;
    schema::for_each_leaf(file.columns(), |path, leaf| {
        if leaf.input_index == Some(leaf_index) {
            column = Some(Arc::new(LeafDescriptor::new(path, leaf)));
        }
    });
    let column = column.expect("the file has the leaf");
    let key_level = u32::from(column.max_definition_level);
    let footer = file.footer();
    let chunk = footer.get_column_chunk(row_group_index, leaf_index);
    let is_dictionary_encoded = has_only_dictionary_indices(&chunk).unwrap_or(false);
    let mut reader = open_key_reader(file, row_group_index, &column, file.leaf_count());
    let mut keys = AHashSet::new();
    // A dictionary may have entries that no row refers to.
    let mut is_referenced = Vec::new();
    let mut referenced_count = 0;
    let mut remaining_row_count = footer.row_groups[row_group_index].row_count as usize;
    while remaining_row_count > 0 && keys.len() <= MAX_PIVOT_KEYS {
        control.check_cancelled()?;
        let (batch, row_offsets) = reader.read_rows(remaining_row_count)?;
        let row_count = row_offsets.len() - 1;
        remaining_row_count -= row_count;
        is_referenced.resize(batch.values.dictionary_len, false);
        let range = row_offsets[0] as usize..row_offsets[row_count] as usize;
        for (&level, &id) in batch.definition_levels[range.clone()]
            .iter()
            .zip(&batch.value_ids[range])
        {
            match is_referenced.get_mut(id as usize) {
                Some(true) => continue,
                _ if level != key_level => continue,
                Some(flag) => {
                    *flag = true;
                    referenced_count += 1;
                }
                None => {}
            }
            let key = batch.values.get_value(id);
            if !keys.contains(key) {
                keys.insert(key.into());
            }
        }
        if is_dictionary_encoded && referenced_count == is_referenced.len() {
            break;
        }
    }
    Ok(keys)
}

/// Returns whether the encoding statistics of `chunk` show that every data page has dictionary
/// indices.
fn has_only_dictionary_indices(chunk: &ColumnChunk) -> DecodeResult<bool> {
    let mut uses_dictionary = Vec::new();
    let mut reader = ThriftReader::new(&chunk.encoded[chunk.metadata_offset..]);
    reader.read_struct(WireType::STRUCT, |reader, field_id, wire_type| {
        if field_id != column_metadata::ENCODING_STATS {
            return Ok(());
        }
        uses_dictionary = reader.read_list(wire_type, |reader, wire_type| {
            let mut is_dictionary_related = false;
            reader.read_struct(wire_type, |reader, field_id, wire_type| {
                is_dictionary_related |= match field_id {
                    page_encoding_stats::PAGE_TYPE => {
                        reader.read_i32(wire_type)? == page_type::DICTIONARY_PAGE
                    }
                    page_encoding_stats::ENCODING => matches!(
                        reader.read_i32(wire_type)?,
                        encoding::PLAIN_DICTIONARY | encoding::RLE_DICTIONARY
                    ),
                    _ => false,
                };
                Ok(())
            })?;
            Ok(is_dictionary_related)
        })?;
        Ok(())
    })?;
    // The dictionary page has one element, and the data pages have at least one more.
    Ok(uses_dictionary.len() > 1 && !uses_dictionary.contains(&false))
}
