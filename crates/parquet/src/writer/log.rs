//! Records the written chunks until the footer is serialized.
//!
//! A file may have millions of chunks. The log has nothing for a copied chunk, whose metadata is in
//! the footer of its input, and a few bytes for each rewritten page.

use std::ops::Range;

use super::operation::{ColumnOperation, PageCopy};
use super::tasks::{CopySource, PageRewriteChunk};
use crate::error::{DecodeError, DecodeResult};
use crate::io::range_length;
use crate::output::{EncodedMetadata, OutputChunk, PageIndexSource, RewrittenPages};
use crate::page::PageStats;
use crate::thrift::{read_varint, write_varint};

/// A newly encoded chunk in the output.
pub(super) struct EncodedChunkRecord {
    pub metadata: EncodedMetadata,
    /// The file range of its bloom filter.
    pub bloom_filter: Range<u64>,
    /// The file offset of the next chunk, which is after any bloom filters that follow this one.
    pub next_chunk_offset: u64,
}

/// The metadata of all written chunks. Every vector is in output order.
#[derive(Default)]
pub(super) struct ChunkMetadataLog<'a> {
    /// One element for each row group.
    pub copy_sources: Vec<Option<CopySource<'a>>>,
    pub encoded_chunks: Vec<EncodedChunkRecord>,
    /// The output file range of each copied bloom filter.
    pub copied_bloom_filters: Vec<Range<u64>>,
    /// The page statistics of each rewritten chunk, as varints.
    packed_page_stats: Vec<u8>,
    /// The page statistics of the rewritten chunk that is incomplete.
    current_page_stats: PageStats,
}

impl<'a> ChunkMetadataLog<'a> {
    /// Records the next rewritten pages of `chunk`, which `stats` describes.
    pub(super) fn add_rewritten_pages(
        &mut self,
        chunk: &PageRewriteChunk,
        stats: PageStats,
    ) -> DecodeResult<()> {
        let total = &mut self.current_page_stats;
        // Without an offset index, the footer needs only the first data page.
        let recorded_count = if chunk.has_offset_index {
            stats.data_page_ranges.len()
        } else {
            usize::from(total.data_page_ranges.is_empty())
        };
        for page in stats.data_page_ranges.iter().take(recorded_count) {
            total
                .data_page_ranges
                .push(total.compressed_size + page.start..total.compressed_size + page.end);
        }
        total.compressed_size += stats.compressed_size;
        total.uncompressed_size += stats.uncompressed_size;
        total.level_count += stats.level_count;
        total.input_size += stats.input_size;
        total.has_dictionary_page |= stats.has_dictionary_page;
        if total.input_size < chunk.compressed_size {
            return Ok(());
        }
        if total.level_count != chunk.level_count {
            return Err(DecodeError::count_mismatch(
                "values",
                chunk.level_count,
                total.level_count,
            ));
        }
        pack_page_stats(&std::mem::take(total), &mut self.packed_page_stats);
        Ok(())
    }

    /// Returns whether any chunk may have a page index.
    pub(super) fn may_have_page_indexes(&self) -> bool {
        let mut copy_sources = self.copy_sources.iter().flatten();
        !self.encoded_chunks.is_empty()
            || copy_sources.any(|source| source.file.footer().has_page_indexes)
    }

    /// Returns all chunks in output order. Each row group has `leaf_count` chunks, and the first
    /// chunk is at the file offset `first_offset`.
    pub(super) fn iter_chunks(
        &self,
        leaf_count: usize,
        first_offset: u64,
    ) -> impl Iterator<Item = OutputChunk<'_>> + Clone {
        let mut cursor = LogCursor {
            next_offset: first_offset,
            packed_page_stats: &self.packed_page_stats,
            encoded_chunks: self.encoded_chunks.iter(),
            copied_bloom_filters: self.copied_bloom_filters.iter(),
        };
        let chunk_positions = self.copy_sources.iter().flat_map(move |source| {
            (0..leaf_count).map(move |column_index| (source, column_index))
        });
        chunk_positions.map(move |(source, column_index)| {
            let chunk = match source {
                Some(source)
                    if let ColumnOperation::CopyPages(copy) = &source.columns[column_index] =>
                {
                    cursor.next_copied_chunk(source, copy)
                }
                _ => cursor.next_encoded_chunk(),
            };
            chunk.expect("every chunk has been written")
        })
    }
}

/// A position in a [`ChunkMetadataLog`].
#[derive(Clone)]
struct LogCursor<'a> {
    next_offset: u64,
    packed_page_stats: &'a [u8],
    encoded_chunks: std::slice::Iter<'a, EncodedChunkRecord>,
    copied_bloom_filters: std::slice::Iter<'a, Range<u64>>,
}

impl<'a> LogCursor<'a> {
    fn next_copied_chunk(
        &mut self,
        source: &CopySource<'a>,
        operation: &'a PageCopy,
    ) -> Option<OutputChunk<'a>> {
        let file = source.file;
        let original = file
            .footer()
            .get_column_chunk(source.row_group_index, operation.input_leaf_index);
        let page_index_source = PageIndexSource::File(file.source().as_ref());
        let mut chunk = OutputChunk::new(original, page_index_source, self.next_offset);
        if let Some(transform) = operation.get_transform(file, chunk.original.codec).ok()? {
            chunk.rewritten_pages = Some(RewrittenPages {
                level_map: transform.level_map,
                codec: transform
                    .output_codec
                    .map_or(transform.input_codec, |codec| codec.kind)
                    as i32,
                stats: unpack_page_stats(&mut self.packed_page_stats).ok()?,
            });
        }
        if chunk.original.index_ranges.bloom_filter.start > 0 {
            chunk.index_ranges.bloom_filter = self.copied_bloom_filters.next()?.clone();
        }
        self.next_offset += chunk.compressed_size();
        Some(chunk)
    }

    fn next_encoded_chunk(&mut self) -> Option<OutputChunk<'a>> {
        let record = self.encoded_chunks.next()?;
        let mut chunk = record.metadata.to_output_chunk(self.next_offset);
        chunk.index_ranges.bloom_filter = record.bloom_filter.clone();
        self.next_offset = record.next_chunk_offset;
        Some(chunk)
    }
}

/// Appends the fields of `stats` that the footer needs to `output`.
fn pack_page_stats(stats: &PageStats, output: &mut Vec<u8>) {
    write_varint(output, stats.compressed_size);
    write_varint(output, stats.uncompressed_size);
    write_varint(output, stats.has_dictionary_page.into());
    write_varint(output, stats.data_page_ranges.len() as u64);
    let mut previous_end = 0;
    for page in &stats.data_page_ranges {
        write_varint(output, page.start - previous_end);
        write_varint(output, range_length(page));
        previous_end = page.end;
    }
}

/// Reads what [`pack_page_stats`] has written from the start of `bytes`, and advances `bytes`.
fn unpack_page_stats(bytes: &mut &[u8]) -> DecodeResult<PageStats> {
    let mut stats = PageStats {
        compressed_size: read_varint(bytes)?,
        uncompressed_size: read_varint(bytes)?,
        has_dictionary_page: read_varint(bytes)? > 0,
        ..PageStats::default()
    };
    let mut previous_end = 0;
    for _ in 0..read_varint(bytes)? {
        let start = previous_end + read_varint(bytes)?;
        previous_end = start + read_varint(bytes)?;
        stats.data_page_ranges.push(start..previous_end);
    }
    Ok(stats)
}
