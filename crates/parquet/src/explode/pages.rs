//! Explodes a leaf that is inside all exploded lists by replacing only the levels of its pages.
//!
//! Such a leaf keeps its values in their order, so their bytes, the dictionary, the bounds and the
//! bloom filter remain valid. Only the entries of dropped null or empty lists are removed.

use nestwright_io::Control;
use parquet::basic::Encoding;

use super::bounds::{ConvertValues, InputBounds};
use super::leaf::LeafRewriter;
use super::level_filter::LevelFilter;
use crate::codec::{CodecContexts, CompressionCodec, PageCodec};
use crate::column::statistics::SortOrder;
use crate::column::{CompressionBuffers, DataPageSummary, PageStore, ValueBuffer};
use crate::decode::ChunkPageReader;
use crate::error::{DecodeError, DecodeResult, Result};
use crate::footer::read_bloom_filter_range;
use crate::io::{Buffer, read_range};
use crate::output::{EncodedChunk, SpillPool};
use crate::page::{PageHeader, PageKind, PageRewriter, PageScanner, PageTransform, iter_pages};
use crate::row_group::RowGroupSlice;
use crate::thrift::enums::encoding;
use crate::types::PhysicalType;

/// The number of bytes that are read at a time.
const READ_SIZE: usize = 512 << 10;
/// The levels of a page are decoded at once, so a page with more takes the route of entries.
const MAX_PAGE_ENTRY_COUNT: usize = 1 << 22;

/// The parameters of [`LeafRewriter::relevel_pages`].
#[derive(Clone, Copy)]
pub(crate) struct PageOptions {
    /// The requested codec. `None` keeps that of the input.
    pub compression: Option<PageCodec>,
    /// The conversion of the dictionary, if any. All data pages must then be dictionary-encoded.
    pub convert_values: Option<ConvertValues>,
    /// The size of the pages above which they are stored in a temporary file.
    pub spill_threshold: usize,
}

impl LeafRewriter {
    /// Returns the output chunk for `slice` with the pages of the input chunk, or `None` if this
    /// leaf, the slice or the chunk does not allow that.
    pub(crate) fn relevel_pages(
        &self,
        slice: &RowGroupSlice,
        options: PageOptions,
        page_rewriter: &mut PageRewriter,
        buffers: &CompressionBuffers,
        control: &Control,
    ) -> Result<Option<EncodedChunk>> {
        let (Some(min_kept_level), Some(sort_order)) =
            (self.min_kept_level, self.column_type.sort_order)
        else {
            return Ok(None);
        };
        if slice.rows.start > 0 || !slice.ends_row_group() {
            return Ok(None);
        }
        let file = slice.file;
        let chunk = slice.get_column_chunk(self.input_leaf_index);
        let Some(bounds) = InputBounds::read(file, &chunk, sort_order, options.convert_values)?
        else {
            return Ok(None);
        };
        // Readers that prune by bounds disagree about NaN, so a chunk with one gets no bounds.
        if sort_order == SortOrder::Float
            && !bounds.excludes_nan()
            && self.may_contain_nan(slice, options.convert_values, control)?
        {
            return Ok(None);
        }
        let input_codec = CompressionCodec::from_id(chunk.codec)?;
        let max_repetition_level = self.input_column.max_repetition_level;
        let transform =
            file.plan_page_transform(input_codec, options.compression, max_repetition_level);
        let codec = transform.output_codec.unwrap_or(input_codec.into());
        let mut writer = PageWriter {
            levels: LevelFilter::new(self, min_kept_level),
            transform,
            bounds,
            convert_values: options.convert_values,
            page_rewriter,
            buffers,
            pages: PageStore::new(
                &self.column_type,
                codec,
                SpillPool::new(options.spill_threshold),
            ),
            input_page_count: 0,
            input_entry_count: 0,
            null_count: 0,
        };

        let describe_chunk = || slice.describe_chunk(self.input_leaf_index);
        let add_location = |error: DecodeError| error.with_location(describe_chunk());
        let source = file.source().as_ref();
        let mut scanner = PageScanner::new(chunk.byte_range.clone());
        let mut buffer = Buffer::default();
        while writer.input_entry_count < chunk.value_count {
            control.check_cancelled()?;
            buffer.truncate(0);
            scanner.read_pages(source, &mut buffer, READ_SIZE, describe_chunk)?;
            for page in iter_pages(&buffer) {
                let (header, body) = page.map_err(add_location)?;
                if !writer.can_write_page(&header) {
                    return Ok(None);
                }
                writer.write_page(&header, body, &describe_chunk)?;
            }
        }
        if writer.input_entry_count != chunk.value_count {
            let actual = writer.input_entry_count;
            return Err(add_location(DecodeError::count_mismatch(
                "values",
                chunk.value_count,
                actual,
            )));
        }
        let row_count = writer.pages.row_count();
        if row_count != slice.output_row_count {
            let error =
                DecodeError::list_length_mismatch("rows", slice.output_row_count, row_count);
            return Err(add_location(error));
        }
        let output = writer.pages.finish(None)?;
        let metadata = writer
            .bounds
            .apply_to_metadata(output.metadata, writer.null_count);
        let bloom_filter_range =
            read_bloom_filter_range(source, &chunk, file.footer().file_offset)?;
        let mut bloom_filter = Vec::new();
        if !bloom_filter_range.is_empty() {
            bloom_filter = read_range(source, &bloom_filter_range)?.into();
        }
        Ok(Some(EncodedChunk {
            metadata: metadata.map_err(add_location)?,
            data: output.data,
            bloom_filter,
        }))
    }

    /// Returns whether the input chunk of `slice`, whose values are floats after `convert_values`,
    /// has a NaN, or a page in an encoding that is not searched.
    fn may_contain_nan(
        &self,
        slice: &RowGroupSlice,
        convert_values: Option<ConvertValues>,
        control: &Control,
    ) -> Result<bool> {
        let column = &self.input_column;
        let mut pages = ChunkPageReader::new(slice.file, column.clone(), slice.row_group_index, 1);
        while let Some(page) = pages.read_next_page()? {
            control.check_cancelled()?;
            let Some(mut values) = column.get_plain_values(&page) else {
                match page.encoding() {
                    Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY => continue,
                    _ => return Ok(true),
                }
            };
            if let Some(convert_values) = convert_values {
                values = convert_values(&values).into();
            }
            let has_nan = match self.column_type.physical_type {
                PhysicalType::Float => values
                    .as_chunks()
                    .0
                    .iter()
                    .any(|&bytes| f32::from_le_bytes(bytes).is_nan()),
                PhysicalType::Double => values
                    .as_chunks()
                    .0
                    .iter()
                    .any(|&bytes| f64::from_le_bytes(bytes).is_nan()),
                _ => true,
            };
            if has_nan {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Converts the pages of one input chunk to those of the output chunk.
struct PageWriter<'a> {
    levels: LevelFilter<'a>,
    transform: PageTransform<'a>,
    bounds: InputBounds<'a>,
    convert_values: Option<ConvertValues>,
    page_rewriter: &'a mut PageRewriter,
    buffers: &'a CompressionBuffers,
    pages: PageStore<'a>,
    /// The number of data pages so far, and of their entries.
    input_page_count: usize,
    input_entry_count: u64,
    null_count: u64,
}

impl PageWriter<'_> {
    /// Returns whether the page with `header` has few enough levels, and supported encodings.
    fn can_write_page(&self, header: &PageHeader) -> bool {
        let input = &self.levels.leaf.input_column;
        // Some writers name another encoding for levels that are absent.
        let is_rle = |max_level, encoding_id| max_level == 0 || encoding_id == encoding::RLE;
        let has_rle_levels = match header.kind {
            PageKind::DataV1 {
                repetition_encoding,
                definition_encoding,
            } => {
                is_rle(input.max_repetition_level, repetition_encoding)
                    && is_rle(input.max_definition_level, definition_encoding)
            }
            PageKind::DataV2 { .. } => true,
            PageKind::Dictionary | PageKind::Other => return true,
        };
        let has_indices = matches!(
            header.encoding,
            encoding::RLE_DICTIONARY | encoding::PLAIN_DICTIONARY
        );
        has_rle_levels
            && header.value_count <= MAX_PAGE_ENTRY_COUNT
            && (has_indices || self.convert_values.is_none())
    }

    /// Returns the values of the dictionary page with `header` and `body`, after `convert_values`.
    fn convert_dictionary(
        &self,
        header: &PageHeader,
        body: &[u8],
        convert_values: ConvertValues,
    ) -> DecodeResult<ValueBuffer> {
        header.verify_checksum(body)?;
        let mut plain = Buffer::default();
        let codec = self.transform.input_codec;
        CodecContexts::default().decompress(codec, body, header.uncompressed_size, &mut plain)?;
        let mut values = ValueBuffer::new(&self.levels.leaf.column_type.descriptor);
        values.read_plain(&mut convert_values(&plain).into(), header.value_count)?;
        Ok(values)
    }

    /// Writes the input page with `header` and `body`, unless none of its entries remains.
    fn write_page(
        &mut self,
        header: &PageHeader,
        body: &[u8],
        describe_chunk: &dyn Fn() -> String,
    ) -> Result<()> {
        let add_location = |error: DecodeError| error.with_location(describe_chunk());
        match header.kind {
            PageKind::Other => return Ok(()),
            PageKind::Dictionary if self.input_page_count > 0 => {
                let message = "a dictionary page follows a data page of its chunk";
                return Err(add_location(DecodeError::invalid(message)));
            }
            PageKind::Dictionary if let Some(convert_values) = self.convert_values => {
                let values = self.convert_dictionary(header, body, convert_values);
                return self
                    .pages
                    .set_dictionary(&values.map_err(add_location)?, self.buffers);
            }
            PageKind::Dictionary => {
                let page = self
                    .page_rewriter
                    .rewrite_page(header, body, &self.transform);
                let page = page.map_err(add_location)?;
                self.pages
                    .set_stored_dictionary(page.parts.concat(), page.uncompressed_size);
                return Ok(());
            }
            PageKind::DataV1 { .. } | PageKind::DataV2 { .. } => {}
        }
        let max_definition_level = self.levels.leaf.input_column.max_definition_level;
        let (page, levels) = self
            .page_rewriter
            .replace_levels(
                header,
                body,
                &self.transform,
                max_definition_level,
                |repetition, definition| {
                    self.levels
                        .filter_levels(repetition, definition, header.value_count)
                },
            )
            .map_err(add_location)?;
        let page_index = self.input_page_count;
        self.input_page_count += 1;
        self.input_entry_count += header.value_count as u64;
        if levels.entry_count == 0 {
            return Ok(());
        }
        self.null_count += levels.null_count as u64;
        let has_values = levels.null_count < levels.entry_count;
        let summary = DataPageSummary {
            encoding: header.encoding,
            is_v2: matches!(header.kind, PageKind::DataV2 { .. }),
            entry_count: levels.entry_count,
            row_count: levels.row_count,
            continues_row: levels.continues_row,
            null_count: levels.null_count,
            bounds: has_values.then(|| self.bounds.get_page_bounds(page_index, header)),
            ..DataPageSummary::default()
        };
        self.pages
            .add_stored_page(&page.parts, page.uncompressed_size, summary)
    }
}
