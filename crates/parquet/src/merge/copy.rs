//! Copies the chunks of a whole input row group.

use std::ops::Range;

use super::format::OutputFormat;
use super::prepare::{InputChunk, PreparedInput};
use crate::error::Result;
use crate::footer::read_bloom_filter_range;
use crate::io::read_range;
use crate::output::{Block, ChunkData, EncodedChunk, EncodedMetadata, PageIndexes, RangeCache};

/// Returns, for each output leaf, its chunk in the row group `row_group_index` of `input`, or
/// `None` if that needs another codec or new statistics. The pages are not read yet.
pub(super) fn copy_chunks(
    input: &PreparedInput,
    row_group_index: usize,
    format: &OutputFormat,
) -> Result<Vec<Option<EncodedChunk>>> {
    let get_copied_chunk = |leaf_index: usize| {
        let chunk = input.get_chunk(row_group_index, leaf_index);
        let is_copied = chunk.leaf.has_valid_statistics
            && !chunk.leaf.is_converted
            && format.leaves[leaf_index]
                .codec
                .accepts_pages_of(chunk.metadata.codec);
        is_copied.then_some(chunk)
    };
    let chunks: Vec<_> = (0..format.leaves.len()).map(get_copied_chunk).collect();
    let index_ranges = chunks.iter().flatten().flat_map(|chunk| {
        let ranges = &chunk.metadata.index_ranges;
        [ranges.column_index.clone(), ranges.offset_index.clone()]
    });
    let indexes = match chunks.iter().flatten().next() {
        Some(chunk) => {
            let index_ranges = index_ranges.filter(|range| !range.is_empty());
            RangeCache::read(chunk.file.source.as_ref(), index_ranges.collect())?
        }
        None => RangeCache::default(),
    };
    let copy_chunk = |chunk: &InputChunk| copy_chunk(chunk, &indexes);
    chunks
        .iter()
        .map(|chunk| chunk.as_ref().map(copy_chunk).transpose())
        .collect()
}

/// Returns `chunk`, whose page indexes are in `indexes`.
fn copy_chunk(chunk: &InputChunk, indexes: &RangeCache) -> Result<EncodedChunk> {
    let file = chunk.file;
    let metadata = &chunk.metadata;
    let copy_index = |range: &Range<u64>| {
        if range.is_empty() {
            Box::default()
        } else {
            indexes.get_bytes(range).into()
        }
    };
    let page_indexes = PageIndexes {
        column_index: copy_index(&metadata.index_ranges.column_index),
        offset_index: copy_index(&metadata.index_ranges.offset_index),
    };
    let source = chunk.file.source.as_ref();
    let bloom_filter = match read_bloom_filter_range(source, metadata, file.footer.file_offset)? {
        range if range.is_empty() => Vec::new(),
        range => read_range(source, &range)?.into(),
    };
    let range = metadata.byte_range.clone();
    let pages = match &chunk.file.bytes {
        Some(bytes) => Block::Memory(bytes.slice(range.start as usize..range.end as usize)),
        None => Block::Range(file.source.clone(), range),
    };
    Ok(EncodedChunk {
        metadata: EncodedMetadata::from_input_chunk(metadata, page_indexes).map_err(|error| {
            let offset = metadata.index_ranges.offset_index.start;
            error.with_location(format!("the page index at file offset {offset}"))
        })?,
        data: ChunkData::Blocks(vec![pages]),
        bloom_filter,
    })
}
