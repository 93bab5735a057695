//! Creates the writers of a schema's leaves, and extracts the chunks that they produce.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;
use bytes::Bytes;
use nestwright_exec::retype::{replace_arrays, retype_schema, schema_contains_type};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescPtr;

use super::direct::{DirectBuffers, DirectLeaf, DirectWriter};
use super::float_statistics::convert_to_type_order;
use super::leaf_writer::{LeafChunk, LeafInput, LeafWriter};
use super::long_rows::{Continuation, RowJoiner, split_into_segments};
use crate::codec::{CompressionCodec, PageCodec};
use crate::column::{ChunkOptions, ColumnType};
use crate::error::{DecodeResult, Error, Result};
use crate::footer::{ColumnChunk, Footer};
use crate::io::Buffer;
use crate::output::{ChunkData, EncodedChunk, EncodedMetadata, RewrittenPages};
use crate::page::{PageRewriter, PageTransform};
use crate::schema;
use crate::types::{Dialect, ValueEncoder, get_transport_type};

/// The in-memory file to which the `parquet` crate writes one row group.
type MemoryFile = SerializedFileWriter<Vec<u8>>;

/// Encodes row groups of one schema. It writes v1 pages, which readers interpret the same way for
/// every `created_by`.
pub(crate) struct ArrowEncoder {
    /// The schema of the arrays that are passed to the `parquet` crate.
    pub(super) transport_schema: SchemaRef,
    /// Present if arrays must be converted to `transport_schema`.
    conversion_dialect: Option<Dialect>,
    descriptor: SchemaDescPtr,
    properties: WriterPropertiesPtr,
    /// The codec that the `parquet` crate applies.
    writer_codec: PageCodec,
    /// Whether pages are compressed with Hadoop LZ4 afterwards. The `parquet` crate would write
    /// each page as one block, which can exceed Hadoop's buffer.
    needs_hadoop_lz4: bool,
    /// For each leaf, whether it has a floating-point type.
    is_float_leaf: Vec<bool>,
    options: ChunkOptions,
    /// The leaves, if they are all encoded without the `parquet` crate.
    direct_leaves: Option<Vec<DirectLeaf>>,
    /// The number of leaves of each top-level column.
    leaf_counts: Vec<usize>,
}

/// The chunks of one row group, with one for each leaf of the encoder's schema.
pub(crate) struct EncodedRowGroup {
    pub row_count: u64,
    pub chunks: Vec<EncodedChunk>,
}

impl ArrowEncoder {
    /// Creates an encoder for batches of `schema` in a file of `dialect`, with the same `options`
    /// for every leaf.
    pub(crate) fn new(
        schema: &SchemaRef,
        dialect: &Dialect,
        options: ChunkOptions,
    ) -> Result<Self> {
        let columns = schema::build_nodes(schema.fields(), dialect)?;
        let descriptor = schema::build_schema_descriptor(&columns)?;
        let leaf_types =
            schema::map_leaves(&columns, |path, _| path[path.len() - 1].get_leaf_type());
        let needs_hadoop_lz4 = options.codec.kind == CompressionCodec::HadoopLz4;
        let writer_codec = if needs_hadoop_lz4 {
            PageCodec::from(CompressionCodec::Uncompressed)
        } else {
            options.codec
        };
        let statistics_level = if options.has_page_indexes {
            EnabledStatistics::Page
        } else {
            EnabledStatistics::Chunk
        };
        let mut properties = WriterProperties::builder()
            .set_compression(writer_codec.to_parquet_compression()?)
            .set_statistics_enabled(statistics_level)
            .set_offset_index_disabled(!options.has_page_indexes);
        if let Some(capacity) = options.bloom_filter_capacity {
            properties = properties
                .set_bloom_filter_enabled(true)
                .set_bloom_filter_max_ndv(capacity);
        }
        for (column, leaf_type) in descriptor.columns().iter().zip(&leaf_types) {
            // The transport type of such a leaf has a sort order, which would produce bounds.
            if !leaf_type.has_sort_order() && leaf_type.to_transport() != *leaf_type {
                properties = properties
                    .set_column_statistics_enabled(column.path().clone(), EnabledStatistics::None);
            }
        }
        let needs_conversion = schema_contains_type(schema, &|data_type| {
            get_transport_type(data_type, dialect).is_some()
        });
        let transport_schema = retype_schema(schema, &mut |data_type| {
            get_transport_type(data_type, dialect)
        });
        let mut leaf_descriptors = descriptor.columns().iter().cloned();
        let column_types = schema::map_leaves(&columns, |path, _| {
            Some(ColumnType::new(
                path[path.len() - 1],
                leaf_descriptors.next()?,
            ))
        });
        let direct_leaves = Option::from_iter(column_types)
            .filter(|_| options.bloom_filter_capacity.is_none())
            .and_then(|column_types| {
                DirectLeaf::from_fields(transport_schema.fields(), column_types)
            });
        Ok(Self {
            transport_schema,
            options,
            direct_leaves,
            leaf_counts: columns.chunks(1).map(schema::count_leaves).collect(),
            conversion_dialect: needs_conversion.then(|| dialect.clone()),
            descriptor,
            properties: Arc::new(properties.build()),
            writer_codec,
            needs_hadoop_lz4,
            is_float_leaf: leaf_types
                .iter()
                .map(|leaf_type| leaf_type.is_floating_point())
                .collect(),
        })
    }

    pub(super) fn leaf_count(&self) -> usize {
        self.descriptor.num_columns()
    }

    /// Starts a row group that is encoded on the calling thread. The schema must have one column.
    pub(crate) fn start_column(&self) -> Result<ColumnEncoder<'_>> {
        Ok(ColumnEncoder {
            encoder: self,
            writers: self.create_writers(&[])?,
            buffers: DirectBuffers::default(),
            encoded_row_count: 0,
            continuations: Vec::new(),
        })
    }

    /// Returns a writer for each leaf of a new row group. The leaves with the sorted indices
    /// `plain_leaves` get no dictionary.
    pub(super) fn create_writers(&self, plain_leaves: &[usize]) -> Result<Vec<LeafWriter<'_>>> {
        if let Some(leaves) = &self.direct_leaves {
            let create_writer = |(leaf_index, leaf)| {
                let is_plain = plain_leaves.binary_search(&leaf_index).is_ok();
                LeafWriter::Direct(Box::new(DirectWriter::new(leaf, self.options, is_plain)))
            };
            return Ok(leaves.iter().enumerate().map(create_writer).collect());
        }
        let mut properties = self.properties.clone();
        if !plain_leaves.is_empty() {
            let mut builder = WriterProperties::clone(&properties).into_builder();
            for &leaf_index in plain_leaves {
                let path = self.descriptor.column(leaf_index).path().clone();
                builder = builder.set_column_dictionary_enabled(path, false);
            }
            properties = Arc::new(builder.build());
        }
        let file = self.create_file(properties)?;
        let writers = ArrowRowGroupWriterFactory::try_new(&file, self.transport_schema.clone())
            .and_then(|factory| factory.create_column_writers(0))
            .map_err(Error::from_encoder_error)?;
        Ok(writers
            .into_iter()
            .map(Box::new)
            .map(LeafWriter::Library)
            .collect())
    }

    fn create_file(&self, properties: WriterPropertiesPtr) -> Result<MemoryFile> {
        let root = self.descriptor.root_schema_ptr();
        MemoryFile::new(Vec::new(), root, properties).map_err(Error::from_encoder_error)
    }

    /// Returns the input of each leaf of `array`, which is the column `column_index` of a converted
    /// batch. Its first entry has `repetition_level`.
    pub(super) fn split_column(
        &self,
        column_index: usize,
        array: &ArrayRef,
        repetition_level: u32,
    ) -> Result<Vec<LeafInput>> {
        if self.direct_leaves.is_some() {
            let create_input = |_| LeafInput::Direct(array.clone(), repetition_level);
            return Ok((0..self.leaf_counts[column_index])
                .map(create_input)
                .collect());
        }
        let leaves = compute_leaves(self.transport_schema.field(column_index), array)
            .map_err(Error::from_encoder_error)?;
        Ok(leaves
            .into_iter()
            .map(Box::new)
            .map(LeafInput::Library)
            .collect())
    }

    /// Converts `batch` to the transport schema.
    pub(super) fn convert_batch(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let Some(dialect) = &self.conversion_dialect else {
            return Ok(batch);
        };
        Ok(replace_arrays(
            &batch,
            &self.transport_schema,
            &mut ValueEncoder { dialect },
        )?)
    }

    /// Returns the final form of `leaf_chunks`, which are those of one row group. `continuations` are
    /// the segments that continue a long row, which are the same in every leaf.
    pub(super) fn finish_chunks(
        &self,
        leaf_chunks: Vec<LeafChunk>,
        continuations: &[Continuation],
    ) -> Result<Vec<EncodedChunk>> {
        let mut chunks = Vec::with_capacity(self.leaf_count());
        let mut library_chunks = Vec::new();
        for chunk in leaf_chunks {
            match chunk {
                LeafChunk::Direct(chunk) => chunks.push(chunk),
                LeafChunk::Library(chunk) => library_chunks.push(*chunk),
            }
        }
        if library_chunks.is_empty() {
            return Ok(chunks);
        }
        let file = self.create_file(self.properties.clone())?;
        let file_bytes =
            write_memory_file(file, library_chunks).map_err(Error::from_encoder_error)?;
        let footer = Footer::read(&file_bytes)?;
        for leaf_index in 0..self.leaf_count() {
            let chunk = footer.get_column_chunk(0, leaf_index);
            let encoded_chunk = self
                .extract_chunk(&file_bytes, &chunk, leaf_index, continuations)
                .map_err(|error| {
                    let path = self.descriptor.column(leaf_index).path().string();
                    Error::Encode(format!("column {path}: {error}"))
                })?;
            chunks.push(encoded_chunk);
        }
        Ok(chunks)
    }

    /// Extracts `chunk` of the leaf `leaf_index` from `file`, and makes the changes to it that the
    /// `parquet` crate has no option for.
    fn extract_chunk(
        &self,
        file: &Bytes,
        chunk: &ColumnChunk,
        leaf_index: usize,
        continuations: &[Continuation],
    ) -> DecodeResult<EncodedChunk> {
        let slice_file = |range: &Range<u64>| file.slice(range.start as usize..range.end as usize);
        let mut metadata = EncodedMetadata::from_file(chunk, file);
        let mut pages = slice_file(&chunk.byte_range);
        if !continuations.is_empty() {
            let max_level = self.descriptor.column(leaf_index).max_rep_level() as u8;
            let joiner = RowJoiner::new(continuations, max_level, self.writer_codec);
            (metadata, pages) = joiner.join_rows(metadata, &pages)?;
        }
        if self.needs_hadoop_lz4 {
            (metadata, pages) = compress_with_hadoop_lz4(&metadata, &pages)?;
        }
        if self.is_float_leaf[leaf_index] {
            metadata = convert_to_type_order(metadata)?;
        }
        Ok(EncodedChunk {
            metadata,
            data: ChunkData::Contiguous(pages),
            bloom_filter: slice_file(&chunk.index_ranges.bloom_filter).to_vec(),
        })
    }
}

/// Encodes the batches of one top-level column as they arrive, and retains none of them.
pub(crate) struct ColumnEncoder<'a> {
    encoder: &'a ArrowEncoder,
    writers: Vec<LeafWriter<'a>>,
    buffers: DirectBuffers,
    /// The number of rows that `writers` have received, including the continuations.
    encoded_row_count: u64,
    continuations: Vec<Continuation>,
}

impl ColumnEncoder<'_> {
    /// Encodes the rows of `batch`, which has the schema of the encoder.
    pub(crate) fn write_batch(&mut self, batch: RecordBatch) -> Result<()> {
        let encoder = self.encoder;
        let column = encoder.convert_batch(batch)?.column(0).clone();
        split_into_segments(column, 0, &mut |segment, repetition_level| {
            if repetition_level > 0 {
                self.continuations.push(Continuation {
                    encoded_row_index: self.encoded_row_count,
                    repetition_level,
                });
            }
            self.encoded_row_count += segment.len() as u64;
            let inputs = encoder.split_column(0, &segment, repetition_level)?;
            for (writer, input) in self.writers.iter_mut().zip(inputs) {
                writer.write_input(input, &mut self.buffers)?;
            }
            Ok(())
        })
    }

    /// Returns the chunk of each leaf of the column.
    pub(crate) fn finish(mut self) -> Result<Vec<EncodedChunk>> {
        let writers = self.writers.into_iter();
        let chunks = writers.map(|writer| writer.finish(&mut self.buffers));
        self.encoder
            .finish_chunks(chunks.collect::<Result<_>>()?, &self.continuations)
    }
}

/// Writes `chunks` as the only row group of `file`, and returns the bytes of the file.
fn write_memory_file(
    mut file: MemoryFile,
    chunks: Vec<ArrowColumnChunk>,
) -> parquet::errors::Result<Bytes> {
    // A growing vector would copy the pages repeatedly. The margin is for each chunk's metadata.
    let estimate_size =
        |chunk: &ArrowColumnChunk| chunk.close().bytes_written as usize / 32 * 33 + 512;
    file.inner_mut()
        .reserve(chunks.iter().map(estimate_size).sum());
    let mut row_group = file.next_row_group()?;
    for chunk in chunks {
        chunk.append_to_row_group(&mut row_group)?;
    }
    row_group.close()?;
    Ok(file.into_inner()?.into())
}

/// Returns the chunk that has `metadata` and the uncompressed `pages`, compressed with Hadoop LZ4.
fn compress_with_hadoop_lz4(
    metadata: &EncodedMetadata,
    pages: &[u8],
) -> DecodeResult<(EncodedMetadata, Bytes)> {
    let transform = PageTransform {
        level_map: None,
        max_repetition_level: 0,
        input_codec: CompressionCodec::Uncompressed,
        output_codec: Some(CompressionCodec::HadoopLz4.into()),
        default_level_index: 0,
    };
    let mut compressed_pages = Buffer::default();
    let stats =
        PageRewriter::default().rewrite_pages(pages, 0, &transform, &mut compressed_pages)?;
    let metadata = metadata.with_rewritten_pages(RewrittenPages {
        level_map: None,
        codec: CompressionCodec::HadoopLz4 as i32,
        stats,
    })?;
    Ok((metadata, compressed_pages.into_bytes()))
}
