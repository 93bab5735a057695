//! Writes the column indexes and offset indexes of a file, a bounded number at a time.

use std::ops::Range;

use bytes::Bytes;
use nestwright_io::Source;

use super::aligned::AlignedWriter;
use super::chunk::{OutputChunk, PageIndexSource, PageIndexes, map_level_histograms};
use crate::error::{DecodeError, DecodeResult, Result};
use crate::footer::IndexRanges;
use crate::io::{self, range_length};
use crate::thrift::fields::{column_index, offset_index, page_location};
use crate::thrift::{FieldValue, ListBuilder, ThriftReader, WireType, patch_struct};

/// The limits of a batch of indexes that is read from the input together.
const MAX_BATCH_LEN: usize = 8192;
const MAX_BATCH_BYTES: u64 = 8 << 20;
/// Indexes that are separated by at most this many bytes are fetched in one read.
const MAX_READ_GAP: u64 = 4 << 10;

#[derive(Clone, Copy)]
enum IndexKind {
    Column,
    Offset,
}

impl IndexKind {
    fn select_range(self, ranges: &IndexRanges) -> &Range<u64> {
        match self {
            Self::Column => &ranges.column_index,
            Self::Offset => &ranges.offset_index,
        }
    }

    fn select_bytes(self, indexes: &PageIndexes) -> &[u8] {
        match self {
            Self::Column => &indexes.column_index,
            Self::Offset => &indexes.offset_index,
        }
    }
}

/// The ranges of the page indexes in the output. The default is a file without page indexes.
#[derive(Default)]
pub(crate) struct PageIndexLayout {
    column_indexes: IndexSection,
    offset_indexes: IndexSection,
}

/// Consecutive indexes of one kind, in chunk order.
#[derive(Default)]
struct IndexSection {
    next_offset: u64,
    lengths: std::vec::IntoIter<u32>,
}

impl IndexSection {
    fn next_range(&mut self) -> Range<u64> {
        let start = self.next_offset;
        self.next_offset += u64::from(self.lengths.next().unwrap_or(0));
        start..self.next_offset
    }
}

impl PageIndexLayout {
    /// Writes all column indexes and then all offset indexes of `chunks` to `output`.
    pub(crate) fn write_indexes<'a>(
        chunks: impl Iterator<Item = OutputChunk<'a>> + Clone,
        output: &mut AlignedWriter,
    ) -> Result<Self> {
        Ok(Self {
            column_indexes: write_section(IndexKind::Column, chunks.clone(), output)?,
            offset_indexes: write_section(IndexKind::Offset, chunks, output)?,
        })
    }

    /// Sets the page index ranges of `chunk`. It must be called for each chunk, in order.
    pub(crate) fn assign_ranges(&mut self, chunk: &mut OutputChunk) {
        if !chunk.original.index_ranges.column_index.is_empty() {
            chunk.index_ranges.column_index = self.column_indexes.next_range();
        }
        if !chunk.original.index_ranges.offset_index.is_empty() {
            chunk.index_ranges.offset_index = self.offset_indexes.next_range();
        }
    }
}

/// Writes the index of `kind` of each of `chunks` that has one.
fn write_section<'a>(
    kind: IndexKind,
    chunks: impl Iterator<Item = OutputChunk<'a>>,
    output: &mut AlignedWriter,
) -> Result<IndexSection> {
    let get_range = |chunk: &OutputChunk| kind.select_range(&chunk.original.index_ranges).clone();
    let mut chunks = chunks
        .filter(|chunk| !get_range(chunk).is_empty())
        .peekable();
    let start = output.position();
    let mut lengths = Vec::new();
    let mut batch = Vec::new();
    let mut index = Vec::new();
    while chunks.peek().is_some() {
        let mut batch_bytes = 0;
        let mut batch_source = None;
        let mut input_ranges = Vec::new();
        while batch.len() < MAX_BATCH_LEN
            && batch_bytes < MAX_BATCH_BYTES
            && let Some(chunk) = chunks.peek()
        {
            if let PageIndexSource::File(source) = chunk.page_index_source {
                if !std::ptr::addr_eq(*batch_source.get_or_insert(source), source) {
                    break;
                }
                input_ranges.push(get_range(chunk));
            }
            batch_bytes += range_length(&get_range(chunk));
            batch.extend(chunks.next());
        }
        let cache = match batch_source {
            Some(source) => RangeCache::read(source, input_ranges)?,
            None => RangeCache::default(),
        };
        for chunk in batch.drain(..) {
            let original = match chunk.page_index_source {
                PageIndexSource::File(_) => cache.get_bytes(&get_range(&chunk)),
                PageIndexSource::Memory(indexes) => kind.select_bytes(indexes),
            };
            index.clear();
            rewrite_index(&mut index, kind, original, &chunk).map_err(|error| {
                let offset = get_range(&chunk).start;
                error.with_location(format!("the page index at file offset {offset}"))
            })?;
            output.write(&index)?;
            lengths.push(index.len() as u32);
        }
    }
    Ok(IndexSection {
        next_offset: start,
        lengths: lengths.into_iter(),
    })
}

/// Appends the index `original` to `output`, adapted to the offset and the levels of `chunk`.
fn rewrite_index(
    output: &mut Vec<u8>,
    kind: IndexKind,
    original: &[u8],
    chunk: &OutputChunk,
) -> DecodeResult<()> {
    match (kind, chunk.level_map()) {
        (IndexKind::Offset, _) => relocate_offset_index(output, original, chunk),
        (IndexKind::Column, Some(level_map)) => {
            let field_id = column_index::DEFINITION_LEVEL_HISTOGRAMS;
            map_level_histograms(output, original, field_id, level_map)
        }
        (IndexKind::Column, None) => {
            output.extend_from_slice(original);
            Ok(())
        }
    }
}

/// Appends the `OffsetIndex` `original` to `output`, with the page offsets and sizes of `chunk`.
pub(super) fn relocate_offset_index(
    output: &mut Vec<u8>,
    original: &[u8],
    chunk: &OutputChunk,
) -> DecodeResult<()> {
    let rewritten_pages = chunk
        .rewritten_pages
        .as_ref()
        .map(|pages| &pages.stats.data_page_ranges);
    let original_range = &chunk.original.byte_range;
    let mut locations = ListBuilder::new(WireType::STRUCT);
    let mut location_count = 0;
    let mut relocate_page = |reader: &mut ThriftReader, wire_type| {
        let mut original_offset = 0;
        let location = reader.read_struct(wire_type, |reader, field_id, wire_type| {
            if field_id == page_location::OFFSET {
                original_offset = reader.read_count(wire_type)?;
            }
            Ok(())
        })?;
        location_count += 1;
        let (offset_in_chunk, size) = match rewritten_pages {
            Some(pages) => match pages.get(location_count - 1) {
                Some(page) => (page.start, FieldValue::I32(range_length(page) as i32)),
                // The mismatch is reported below, once all locations are counted.
                None => return Ok(()),
            },
            None if original_range.contains(&original_offset) => (
                original_offset - original_range.start,
                FieldValue::Unchanged,
            ),
            None => {
                return Err(DecodeError::invalid(format!(
                    "page offset {original_offset} is outside column chunk range {original_range:?}"
                )));
            }
        };
        let changes = [
            (
                page_location::OFFSET,
                FieldValue::from_u64(chunk.offset + offset_in_chunk),
            ),
            (page_location::COMPRESSED_PAGE_SIZE, size),
        ];
        patch_struct(locations.start_element(), location, &changes)
    };
    let passthrough_fields = ThriftReader::new(original).read_struct_with_passthrough(
        WireType::STRUCT,
        |reader, field_id, wire_type| {
            if field_id == offset_index::PAGE_LOCATIONS {
                reader.read_list(wire_type, &mut relocate_page)?;
            }
            Ok(())
        },
    )?;
    if let Some(pages) = rewritten_pages
        && pages.len() != location_count
    {
        return Err(DecodeError::count_mismatch(
            "page locations",
            pages.len() as u64,
            location_count as u64,
        ));
    }
    let changes = [(offset_index::PAGE_LOCATIONS, FieldValue::List(&locations))];
    patch_struct(output, &passthrough_fields, &changes)
}

/// Some byte ranges of an input file, in memory.
#[derive(Default)]
pub(crate) struct RangeCache {
    /// The file offset and the bytes of each read, sorted by offset.
    blocks: Vec<(u64, Bytes)>,
}

impl RangeCache {
    /// Reads `ranges` from `source`, with one read for ranges that are close together.
    pub(crate) fn read(source: &dyn Source, mut ranges: Vec<Range<u64>>) -> Result<Self> {
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, merged| {
            let is_close = next.start <= merged.end + MAX_READ_GAP;
            if is_close {
                merged.end = merged.end.max(next.end);
            }
            is_close
        });
        source.prefetch_ranges(&ranges);
        let mut blocks = Vec::with_capacity(ranges.len());
        for range in &ranges {
            blocks.push((range.start, io::read_range(source, range)?));
        }
        Ok(Self { blocks })
    }

    /// Returns the bytes of `range`, which must be one of the ranges that were read.
    pub(crate) fn get_bytes(&self, range: &Range<u64>) -> &[u8] {
        let block_index = self
            .blocks
            .partition_point(|(start, _)| *start <= range.start)
            - 1;
        let (start, bytes) = &self.blocks[block_index];
        &bytes[(range.start - start) as usize..(range.end - start) as usize]
    }
}
