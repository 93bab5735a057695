//! Compresses and stores the pages of an output chunk.

use std::sync::Arc;

use super::bloom_filter::BloomFilter;
use super::compression::{CompressionBuffers, SnappyTags};
use super::metadata::{ChunkMetadataBuilder, DataPageSummary};
use super::options::ColumnType;
use super::values::ValueBuffer;
use crate::codec::PageCodec;
use crate::error::{Limit, Result};
use crate::output::{Block, BlockWriter, ChunkData, EncodedChunk, SpillPool};
use crate::thrift::enums::{encoding, page_type};
use crate::thrift::fields::{data_page_header, dictionary_page_header, page_header};
use crate::thrift::{FieldValue, encode_struct};

/// The compressed data pages of a chunk. They are stored until the chunk ends, because the
/// dictionary page precedes them and is complete only then.
pub(crate) struct PageStore<'a> {
    column: &'a ColumnType,
    codec: PageCodec,
    dictionary_page: Vec<u8>,
    data_pages: BlockWriter,
    metadata: ChunkMetadataBuilder<'a>,
}

impl<'a> PageStore<'a> {
    /// Creates a store for pages of `column` in `codec`, which `spill_pool` keeps.
    pub(crate) fn new(
        column: &'a ColumnType,
        codec: PageCodec,
        spill_pool: Arc<SpillPool>,
    ) -> Self {
        Self {
            column,
            codec,
            dictionary_page: Vec::new(),
            data_pages: BlockWriter::new(spill_pool),
            metadata: ChunkMetadataBuilder::new(column, codec.kind),
        }
    }

    pub(crate) fn row_count(&self) -> u64 {
        self.metadata.sum_over_pages(|page| page.row_count)
    }

    /// Compresses and stores the v1 data page `body`, which `summary` describes.
    pub(crate) fn add_data_page(
        &mut self,
        body: &[u8],
        summary: DataPageSummary,
        buffers: &CompressionBuffers,
    ) -> Result<()> {
        buffers.compress_body(self.codec, body, |compressed_body| {
            self.add_compressed_body([compressed_body, &[]], body.len(), summary)
        })
    }

    /// Like [`Self::add_data_page`], for a Snappy page whose `values` are already compressed.
    pub(crate) fn add_snappy_page(
        &mut self,
        levels: &[u8],
        values: &SnappyTags,
        summary: DataPageSummary,
        buffers: &CompressionBuffers,
    ) -> Result<()> {
        let mut prefix = SnappyTags::default();
        prefix.append_bytes(levels, buffers)?;
        let (start, remainder) = values.to_stream(&prefix);
        let uncompressed_size = levels.len() + values.uncompressed_size();
        self.add_compressed_body([&start, remainder], uncompressed_size, summary)
    }

    /// Stores a v1 data page whose compressed body is the concatenation of `parts`.
    fn add_compressed_body(
        &mut self,
        parts: [&[u8]; 2],
        uncompressed_size: usize,
        summary: DataPageSummary,
    ) -> Result<()> {
        use data_page_header::*;

        let data_header = encode_struct(&[
            (NUM_VALUES, self.to_size_field(summary.entry_count)?),
            (ENCODING, FieldValue::I32(summary.encoding)),
            (DEFINITION_LEVEL_ENCODING, FieldValue::I32(encoding::RLE)),
            (REPETITION_LEVEL_ENCODING, FieldValue::I32(encoding::RLE)),
        ]);
        let header = self.encode_page_header(
            page_type::DATA_PAGE,
            (page_header::DATA_PAGE_HEADER, &data_header),
            uncompressed_size,
            parts[0].len() + parts[1].len(),
        )?;
        let page_size = header.len() + uncompressed_size;
        self.add_stored_page(&[&header, parts[0], parts[1]], page_size, summary)
    }

    /// Stores a finished data page of any version, which is the concatenation of `parts` and starts
    /// with its header. `uncompressed_size` includes the header.
    pub(crate) fn add_stored_page(
        &mut self,
        parts: &[&[u8]],
        uncompressed_size: usize,
        summary: DataPageSummary,
    ) -> Result<()> {
        let compressed_size = parts.iter().map(|part| part.len()).sum();
        self.data_pages.write_parts(parts)?;
        self.metadata
            .add_data_page(summary, compressed_size, uncompressed_size);
        Ok(())
    }

    /// Compresses and stores the dictionary page of `values`, unless there are none.
    pub(crate) fn set_dictionary(
        &mut self,
        values: &ValueBuffer,
        buffers: &CompressionBuffers,
    ) -> Result<()> {
        use dictionary_page_header::*;

        if values.len() == 0 {
            return Ok(());
        }
        let body = values.as_bytes();
        let dictionary_header = encode_struct(&[
            (NUM_VALUES, self.to_size_field(values.len())?),
            (ENCODING, FieldValue::I32(encoding::PLAIN)),
        ]);
        buffers.compress_body(self.codec, body, |compressed_body| {
            let header = self.encode_page_header(
                page_type::DICTIONARY_PAGE,
                (page_header::DICTIONARY_PAGE_HEADER, &dictionary_header),
                body.len(),
                compressed_body.len(),
            )?;
            let page = [&header, compressed_body].concat();
            self.set_stored_dictionary(page, header.len() + body.len());
            Ok(())
        })
    }

    /// Stores the finished dictionary `page`. It and `uncompressed_size` include the header.
    pub(crate) fn set_stored_dictionary(&mut self, page: Vec<u8>, uncompressed_size: usize) {
        self.metadata
            .set_dictionary_page(page.len(), uncompressed_size);
        self.dictionary_page = page;
    }

    /// Returns a `PageHeader`. `type_header` is the id and the value of the field of that struct
    /// which is specific to `page_type`.
    fn encode_page_header(
        &self,
        page_type: i32,
        type_header: (i16, &[u8]),
        uncompressed_size: usize,
        compressed_size: usize,
    ) -> Result<Vec<u8>> {
        use page_header::*;

        Ok(encode_struct(&[
            (TYPE, FieldValue::I32(page_type)),
            (
                UNCOMPRESSED_PAGE_SIZE,
                self.to_size_field(uncompressed_size)?,
            ),
            (COMPRESSED_PAGE_SIZE, self.to_size_field(compressed_size)?),
            (type_header.0, FieldValue::Struct(type_header.1)),
        ]))
    }

    /// Converts `size` to a 32-bit page header field, or returns an error if it does not fit.
    fn to_size_field(&self, size: usize) -> Result<FieldValue<'static>> {
        Limit::PageSize.check_value(size as u64).map_err(|error| {
            error.with_location(format!("output column {}", self.column.descriptor.path()))
        })?;
        Ok(FieldValue::I32(size as i32))
    }

    /// Returns the chunk that consists of the stored pages and `bloom_filter`.
    pub(crate) fn finish(self, bloom_filter: Option<BloomFilter>) -> Result<EncodedChunk> {
        let mut blocks = vec![Block::Memory(self.dictionary_page.into())];
        blocks.extend(self.data_pages.finish()?);
        let bloom_filter = bloom_filter.map(BloomFilter::encode).transpose()?;
        Ok(EncodedChunk {
            metadata: self.metadata.finish(),
            data: ChunkData::Blocks(blocks),
            bloom_filter: bloom_filter.unwrap_or_default(),
        })
    }
}
