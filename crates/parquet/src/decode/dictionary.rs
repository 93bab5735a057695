//! Determines which column chunks are worth decoding as dictionary arrays.

use crate::file::ParquetFile;
use crate::footer::ColumnChunk;

/// The size of a dictionary index and its levels, for a dictionary page of any usual size.
const MAX_BYTES_PER_INDEX: u64 = 3;
/// An allowance for the headers of the pages of a small chunk.
const HEADER_BYTES: u64 = 4096;

/// Returns whether `chunk` has a dictionary, and data pages of the size of its indices.
///
/// Few writers record whether they fell back to plain pages, whose values the decoder would hash.
/// Plain pages of this size are so repetitive that it is worth doing.
pub(crate) fn is_dictionary_encoded(chunk: &ColumnChunk) -> bool {
    let data_size = chunk.byte_range.end.saturating_sub(chunk.data_page_offset);
    let index_size = chunk.value_count.saturating_mul(MAX_BYTES_PER_INDEX);
    chunk.byte_range.start < chunk.data_page_offset
        && data_size.saturating_sub(HEADER_BYTES) <= index_size
}

/// Returns whether any chunk of the leaf `leaf_index` of `file` [`is_dictionary_encoded`].
pub(crate) fn has_dictionary_encoded_chunk(file: &ParquetFile, leaf_index: usize) -> bool {
    (0..file.row_group_count())
        .any(|index| is_dictionary_encoded(&file.footer().get_column_chunk(index, leaf_index)))
}
