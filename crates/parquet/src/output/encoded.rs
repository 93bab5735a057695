//! A newly encoded column chunk that has not been written to the output yet.

use std::ops::Range;

use bytes::Bytes;

use super::aligned::AlignedWriter;
use super::blocks::Block;
use super::chunk::{OutputChunk, PageIndexSource, PageIndexes, RangeFields, RewrittenPages};
use super::page_index::relocate_offset_index;
use crate::error::{DecodeResult, Result};
use crate::footer::ColumnChunk;
use crate::io::{Buffer, range_length};
use crate::thrift::fields::column_chunk;
use crate::thrift::{FieldValue, ListBuilder, WireType, encode_struct};

/// The result of encoding one column of one row group.
pub(crate) struct EncodedChunk {
    pub metadata: EncodedMetadata,
    pub data: ChunkData,
    /// The header and the bitset. Empty if the chunk has no bloom filter.
    pub bloom_filter: Vec<u8>,
}

impl EncodedChunk {
    /// Returns an upper bound on the bytes that the chunk adds to a file, apart from its path.
    pub(crate) fn compute_max_size(&self) -> u64 {
        /// The growth of the offsets and lengths in a `ColumnChunk`, if the file is below 4 TiB.
        const MAX_FIELD_GROWTH: usize = 48;

        let chunk = ColumnChunk::parse_validated(&self.metadata.column_chunk);
        let indexes = &self.metadata.page_indexes;
        // A page location has at least 7 bytes, and its offset grows by at most 6.
        let index_size = indexes.column_index.len() + 2 * indexes.offset_index.len();
        let metadata_size = chunk.encoded.len() + MAX_FIELD_GROWTH + index_size;
        range_length(&chunk.byte_range) + (metadata_size + self.bloom_filter.len()) as u64
    }
}

/// The pages of an [`EncodedChunk`], with their headers.
pub(crate) enum ChunkData {
    Contiguous(Bytes),
    Blocks(Vec<Block>),
}

impl ChunkData {
    pub(crate) fn into_blocks(self) -> Vec<Block> {
        match self {
            Self::Contiguous(pages) => vec![Block::Memory(pages)],
            Self::Blocks(blocks) => blocks,
        }
    }

    /// Appends the pages to `output`.
    pub(crate) fn write_to(self, output: &mut AlignedWriter) -> Result<()> {
        let mut buffer = Buffer::default();
        for block in self.into_blocks() {
            output.write(block.read_bytes(&mut buffer)?)?;
        }
        Ok(())
    }
}

/// The `ColumnChunk` and the page indexes of an [`EncodedChunk`].
///
/// Their page offsets are provisional. They are relocated like those of a copied chunk.
pub(crate) struct EncodedMetadata {
    column_chunk: Box<[u8]>,
    page_indexes: PageIndexes,
}

impl EncodedMetadata {
    /// Combines an encoded `ColumnMetaData` and its `page_indexes`.
    pub(crate) fn new(column_metadata: &[u8], page_indexes: PageIndexes) -> Self {
        // Until the indexes are written, only their lengths and nonzero offsets matter.
        let to_fields =
            |index: &[u8]| RangeFields::new(&(1..1 + index.len() as u64), FieldValue::Absent);
        let offset_index = to_fields(&page_indexes.offset_index);
        let column_index = to_fields(&page_indexes.column_index);
        let column_chunk = encode_struct(&[
            (column_chunk::META_DATA, FieldValue::Struct(column_metadata)),
            (column_chunk::OFFSET_INDEX_OFFSET, offset_index.offset),
            (column_chunk::OFFSET_INDEX_LENGTH, offset_index.length),
            (column_chunk::COLUMN_INDEX_OFFSET, column_index.offset),
            (column_chunk::COLUMN_INDEX_LENGTH, column_index.length),
        ]);
        Self {
            column_chunk: column_chunk.into(),
            page_indexes,
        }
    }

    /// Copies the metadata of `chunk` of an input file, which has `page_indexes`. Returns an error
    /// if the offset index is invalid.
    pub(crate) fn from_input_chunk(
        chunk: &ColumnChunk,
        page_indexes: PageIndexes,
    ) -> DecodeResult<Self> {
        let source = PageIndexSource::Memory(&page_indexes);
        let mut original = chunk.clone();
        // The bloom filter is removed, like a stale one, until it has a range in the output.
        original.has_stale_bloom_filter |= original.index_ranges.bloom_filter.start > 0;
        let copy = OutputChunk::new(original, source, chunk.byte_range.start);
        let mut column_metadata = Vec::new();
        copy.write_column_metadata(&mut column_metadata, &ListBuilder::new(WireType::BINARY))?;
        if !page_indexes.offset_index.is_empty() {
            relocate_offset_index(&mut Vec::new(), &page_indexes.offset_index, &copy)?;
        }
        Ok(Self::new(&column_metadata, page_indexes))
    }

    /// Copies the metadata of `chunk`, which belongs to the in-memory Parquet file `file`.
    pub(crate) fn from_file(chunk: &ColumnChunk, file: &[u8]) -> Self {
        let copy_range = |range: &Range<u64>| file[range.start as usize..range.end as usize].into();
        Self {
            column_chunk: chunk.encoded.into(),
            page_indexes: PageIndexes {
                column_index: copy_range(&chunk.index_ranges.column_index),
                offset_index: copy_range(&chunk.index_ranges.offset_index),
            },
        }
    }

    /// Returns the `ColumnMetaData` and the page indexes. This is the inverse of [`Self::new`].
    pub(crate) fn into_parts(self) -> (Vec<u8>, PageIndexes) {
        let chunk = ColumnChunk::parse_validated(&self.column_chunk);
        (
            chunk.encoded[chunk.metadata_offset..].to_vec(),
            self.page_indexes,
        )
    }

    /// Returns the metadata of the same chunk after its pages were replaced by `pages`.
    pub(crate) fn with_rewritten_pages(&self, pages: RewrittenPages) -> DecodeResult<Self> {
        let mut chunk = self.to_output_chunk(0);
        chunk.offset = chunk.original.byte_range.start;
        chunk.rewritten_pages = Some(pages);
        let mut column_metadata = Vec::new();
        chunk.write_column_metadata(&mut column_metadata, &ListBuilder::new(WireType::BINARY))?;
        let mut offset_index = Vec::new();
        if !self.page_indexes.offset_index.is_empty() {
            relocate_offset_index(&mut offset_index, &self.page_indexes.offset_index, &chunk)?;
        }
        let page_indexes = PageIndexes {
            column_index: self.page_indexes.column_index.clone(),
            offset_index: offset_index.into(),
        };
        Ok(Self::new(&column_metadata, page_indexes))
    }

    /// Describes the chunk at the output file offset `offset`.
    pub(crate) fn to_output_chunk(&self, offset: u64) -> OutputChunk<'_> {
        let page_index_source = PageIndexSource::Memory(&self.page_indexes);
        OutputChunk::new(
            ColumnChunk::parse_validated(&self.column_chunk),
            page_index_source,
            offset,
        )
    }
}
