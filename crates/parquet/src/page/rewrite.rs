//! Rewrites the levels of pages, their codec, or both. Values are not decoded.

use std::ops::Range;

use super::{PageHeader, PageKind, iter_pages};
use crate::codec::{CodecContexts, CompressionCodec, PageCodec};
use crate::error::{DecodeResult, Limit};
use crate::io::Buffer;
use crate::levels::LevelMap;
use crate::thrift::enums::encoding;
use crate::thrift::fields::{data_page_header, data_page_header_v2, page_header};
use crate::thrift::{FieldValue, patch_struct};

/// The changes to make to the pages of one column chunk.
#[derive(Clone, Copy)]
pub(crate) struct PageTransform<'a> {
    /// `None` keeps the definition levels.
    pub level_map: Option<&'a LevelMap>,
    pub max_repetition_level: u8,
    pub input_codec: CompressionCodec,
    /// `None` keeps the input codec, at a compression level that keeps the size of each page.
    pub output_codec: Option<PageCodec>,
    /// The index, among the candidate compression levels of the input codec, of the level that the
    /// writer of the input uses by default.
    pub default_level_index: usize,
}

/// The levels that replace those of a data page. They describe the same values.
#[derive(Default)]
pub(crate) struct NewLevels {
    /// The levels in the RLE encoding, without a length prefix. Empty if the column has none.
    pub repetition: Vec<u8>,
    pub definition: Vec<u8>,
    pub entry_count: usize,
    pub null_count: usize,
    /// The number of rows that start in the page.
    pub row_count: usize,
    /// Whether the first entry belongs to a row of the previous page.
    pub continues_row: bool,
}

/// A page that borrows from its input and from a [`PageRewriter`].
pub(crate) struct RewrittenPage<'a> {
    /// The header, and the two parts of the compressed body.
    pub parts: [&'a [u8]; 3],
    /// The size before compression, including the header.
    pub uncompressed_size: usize,
}

/// The sizes and counts of consecutive rewritten pages of one column chunk.
#[derive(Default)]
pub(crate) struct PageStats {
    /// The size of the pages in the input.
    pub input_size: u64,
    /// The size of the pages in the output, with their headers.
    pub compressed_size: u64,
    /// The size of the pages in the output before compression, with their headers.
    pub uncompressed_size: u64,
    pub level_count: u64,
    pub has_dictionary_page: bool,
    /// The range of each data page in the output, relative to the start of the first page.
    pub data_page_ranges: Vec<Range<u64>>,
}

impl PageStats {
    /// Appends `page`, which replaces the one with `input_header`, to `output` and to these counts.
    #[inline]
    fn append_page(
        &mut self,
        input_header: &PageHeader,
        page: &RewrittenPage,
        output: &mut Buffer,
    ) {
        let page_start = self.compressed_size;
        for part in page.parts {
            output.extend_from_slice(part);
            self.compressed_size += part.len() as u64;
        }
        self.input_size += input_header.page_size() as u64;
        self.uncompressed_size += page.uncompressed_size as u64;
        self.level_count += input_header.level_count() as u64;
        match input_header.kind {
            PageKind::DataV1 { .. } | PageKind::DataV2 { .. } => {
                self.data_page_ranges.push(page_start..self.compressed_size);
            }
            PageKind::Dictionary => self.has_dictionary_page = true,
            PageKind::Other => {}
        }
    }
}

/// Rewrites pages. It owns the buffers and codec contexts that one thread reuses.
#[derive(Default)]
pub(crate) struct PageRewriter {
    buffers: BodyBuffers,
    encoded_type_header: Vec<u8>,
    encoded_header: Vec<u8>,
}

/// The body of one page at each stage of a rewrite.
#[derive(Default)]
pub(super) struct BodyBuffers {
    pub codecs: CodecContexts,
    /// The input body, as far as it has been decompressed.
    pub input: Buffer,
    /// The output body, or a prefix of it, before compression.
    pub uncompressed: Buffer,
    /// The output body, or a prefix of it, after compression.
    pub compressed: Buffer,
}

/// The body of a rewritten page: [`BodyBuffers::compressed`], followed by `suffix`.
pub(super) struct RewrittenBody<'a> {
    pub uncompressed_size: usize,
    /// The end of the compressed input body, which is copied unchanged.
    pub suffix: &'a [u8],
}

impl PageRewriter {
    /// Applies `transform` to the whole pages in `input`, and appends the results to `output`.
    ///
    /// `file_offset` is the offset of `input` in its file, and is used only in errors.
    pub(crate) fn rewrite_pages(
        &mut self,
        input: &[u8],
        file_offset: u64,
        transform: &PageTransform,
        output: &mut Buffer,
    ) -> DecodeResult<PageStats> {
        let mut stats = PageStats::default();
        for page in iter_pages(input) {
            page.and_then(|(header, body)| {
                let page = self.rewrite_page(&header, body, transform)?;
                stats.append_page(&header, &page, output);
                Ok(())
            })
            .map_err(|error| error.with_page_offset(file_offset + stats.input_size))?;
        }
        Ok(stats)
    }

    /// Applies `transform` to the page with `header` and `body`.
    #[inline]
    pub(crate) fn rewrite_page<'a>(
        &'a mut self,
        header: &PageHeader,
        body: &'a [u8],
        transform: &PageTransform,
    ) -> DecodeResult<RewrittenPage<'a>> {
        header.verify_checksum(body)?;
        self.buffers.compressed.truncate(0);
        self.encoded_type_header.clear();
        let rewritten = match header.kind {
            PageKind::DataV1 {
                definition_encoding,
                ..
            } if let Some(map) = transform.level_map => {
                if definition_encoding != encoding::RLE {
                    let change = (
                        data_page_header::DEFINITION_LEVEL_ENCODING,
                        FieldValue::I32(encoding::RLE),
                    );
                    patch_struct(
                        &mut self.encoded_type_header,
                        header.encoded_type_header,
                        &[change],
                    )?;
                }
                self.buffers
                    .relevel_v1(header, body, transform, |input, output| {
                        transform.write_mapped_levels(header, input, map, output)
                    })?
            }
            PageKind::DataV1 { .. } | PageKind::Dictionary => RewrittenBody {
                uncompressed_size: header.uncompressed_size,
                suffix: self.recompress_bytes(
                    body,
                    header.uncompressed_size,
                    transform.input_codec,
                    transform.output_codec,
                )?,
            },
            PageKind::DataV2 {
                repetition_size,
                definition_size,
                ..
            } => {
                let (repetition, definition) =
                    body[..repetition_size + definition_size].split_at(repetition_size);
                let output = &mut self.buffers.compressed;
                output.extend_from_slice(repetition);
                match transform.level_map {
                    Some(map) => map.map_encoded_levels(definition, header.value_count, output)?,
                    None => output.extend_from_slice(definition),
                }
                self.finish_v2(header, body, repetition_size, None, transform)?
            }
            PageKind::Other => RewrittenBody {
                uncompressed_size: header.uncompressed_size,
                suffix: body,
            },
        };
        self.finish_page(header, &rewritten)
    }

    /// Applies the codecs of `transform` to the data page with `header` and `body`, whose levels are
    /// in the RLE encoding. `build_levels` returns the levels that replace the repetition levels
    /// and the definition levels that it is given. The statistics in the header are removed.
    pub(crate) fn replace_levels<'a>(
        &'a mut self,
        header: &PageHeader,
        body: &'a [u8],
        transform: &PageTransform,
        max_definition_level: u8,
        build_levels: impl FnOnce(&[u8], &[u8]) -> DecodeResult<NewLevels>,
    ) -> DecodeResult<(RewrittenPage<'a>, NewLevels)> {
        header.verify_checksum(body)?;
        self.buffers.compressed.truncate(0);
        self.encoded_type_header.clear();
        if let PageKind::DataV2 {
            repetition_size,
            definition_size,
            ..
        } = header.kind
        {
            let (repetition, definition) =
                body[..repetition_size + definition_size].split_at(repetition_size);
            let levels = build_levels(repetition, definition)?;
            self.buffers
                .compressed
                .extend_from_slice(&levels.repetition);
            self.buffers
                .compressed
                .extend_from_slice(&levels.definition);
            let rewritten = self.finish_v2(
                header,
                body,
                levels.repetition.len(),
                Some(&levels),
                transform,
            )?;
            return Ok((self.finish_page(header, &rewritten)?, levels));
        }
        let mut levels = NewLevels::default();
        let rewritten = self
            .buffers
            .relevel_v1(header, body, transform, |mut input, output| {
                let ranges = header.find_level_ranges(
                    &mut input,
                    transform.max_repetition_level,
                    max_definition_level,
                )?;
                let values_offset = ranges.definition.end;
                let prefix = input.read_prefix(values_offset)?;
                levels = build_levels(&prefix[ranges.repetition], &prefix[ranges.definition])?;
                output.truncate(0);
                for section in [&levels.repetition, &levels.definition] {
                    if !section.is_empty() {
                        output.extend_from_slice(&(section.len() as u32).to_le_bytes());
                        output.extend_from_slice(section);
                    }
                }
                Ok(values_offset)
            })?;
        let changes = [
            (
                data_page_header::NUM_VALUES,
                FieldValue::I32(levels.entry_count as i32),
            ),
            (data_page_header::STATISTICS, FieldValue::Absent),
        ];
        patch_struct(
            &mut self.encoded_type_header,
            header.encoded_type_header,
            &changes,
        )?;
        Ok((self.finish_page(header, &rewritten)?, levels))
    }

    /// Returns the page that has `body`, and replaces the one with `input_header`.
    #[inline]
    fn finish_page<'a>(
        &'a mut self,
        input_header: &PageHeader,
        body: &RewrittenBody<'a>,
    ) -> DecodeResult<RewrittenPage<'a>> {
        self.encode_header(input_header, body)?;
        Ok(RewrittenPage {
            parts: [&self.encoded_header, &self.buffers.compressed, body.suffix],
            uncompressed_size: self.encoded_header.len() + body.uncompressed_size,
        })
    }

    /// Sets `encoded_header` to `input_header` with the sizes and the checksum of `body`, and with
    /// `encoded_type_header` unless that is empty.
    fn encode_header(
        &mut self,
        input_header: &PageHeader,
        body: &RewrittenBody,
    ) -> DecodeResult<()> {
        let compressed_size = self.buffers.compressed.len() + body.suffix.len();
        Limit::PageSize.check_value(compressed_size.max(body.uncompressed_size) as u64)?;
        let crc = if input_header.crc.is_some() {
            let mut hasher = crc32fast::Hasher::new();
            hasher.update(&self.buffers.compressed);
            hasher.update(body.suffix);
            FieldValue::I32(hasher.finalize().cast_signed())
        } else {
            FieldValue::Unchanged
        };
        let type_header = if self.encoded_type_header.is_empty() {
            FieldValue::Unchanged
        } else {
            FieldValue::Struct(&self.encoded_type_header)
        };
        // Only the type header of a data page ever changes.
        let type_header_id = match input_header.kind {
            PageKind::DataV2 { .. } => page_header::DATA_PAGE_HEADER_V2,
            _ => page_header::DATA_PAGE_HEADER,
        };
        let changes = [
            (
                page_header::UNCOMPRESSED_PAGE_SIZE,
                FieldValue::I32(body.uncompressed_size as i32),
            ),
            (
                page_header::COMPRESSED_PAGE_SIZE,
                FieldValue::I32(compressed_size as i32),
            ),
            (page_header::CRC, crc),
            (type_header_id, type_header),
        ];
        self.encoded_header.clear();
        patch_struct(&mut self.encoded_header, input_header.encoded, &changes)
    }

    /// Converts `bytes` from `input_codec` to `output_codec`, and appends the result to the
    /// compressed buffer. Returns the suffix to copy: all of `bytes` if `output_codec` is `None`.
    fn recompress_bytes<'a>(
        &mut self,
        bytes: &'a [u8],
        uncompressed_size: usize,
        input_codec: CompressionCodec,
        output_codec: Option<PageCodec>,
    ) -> DecodeResult<&'a [u8]> {
        let Some(codec) = output_codec else {
            return Ok(bytes);
        };
        let BodyBuffers {
            codecs,
            input,
            compressed,
            ..
        } = &mut self.buffers;
        input.truncate(0);
        codecs.decompress(input_codec, bytes, uncompressed_size, input)?;
        codecs.compress(codec.kind, codec.level(), input, compressed)?;
        Ok(&[])
    }

    /// Applies the codecs of `transform` to the values in the `body` of a v2 data page, and sets
    /// `encoded_type_header`.
    ///
    /// The compressed buffer has the output levels, of which the repetition levels take
    /// `output_repetition_size` bytes. `new_levels` is present if the entries have changed.
    fn finish_v2<'a>(
        &mut self,
        header: &PageHeader,
        body: &'a [u8],
        output_repetition_size: usize,
        new_levels: Option<&NewLevels>,
        transform: &PageTransform,
    ) -> DecodeResult<RewrittenBody<'a>> {
        use data_page_header_v2::*;

        let PageKind::DataV2 {
            repetition_size,
            definition_size,
            is_compressed,
            ..
        } = header.kind
        else {
            unreachable!("the caller has matched a v2 data page");
        };
        let (levels, values) = body.split_at(repetition_size + definition_size);
        let output_levels_size = self.buffers.compressed.len();
        let values_size = header.uncompressed_size - levels.len();
        let input_codec = if is_compressed {
            transform.input_codec
        } else {
            CompressionCodec::Uncompressed
        };
        let suffix =
            self.recompress_bytes(values, values_size, input_codec, transform.output_codec)?;

        let to_field = |size: usize| FieldValue::I32(size as i32);
        let get_count = |select_count: fn(&NewLevels) -> usize| {
            new_levels.map_or(FieldValue::Unchanged, |levels| {
                to_field(select_count(levels))
            })
        };
        let changes = [
            (NUM_VALUES, get_count(|levels| levels.entry_count)),
            (NUM_NULLS, get_count(|levels| levels.null_count)),
            (NUM_ROWS, get_count(|levels| levels.row_count)),
            (
                DEFINITION_LEVELS_BYTE_LENGTH,
                to_field(output_levels_size - output_repetition_size),
            ),
            (
                REPETITION_LEVELS_BYTE_LENGTH,
                to_field(output_repetition_size),
            ),
            (
                IS_COMPRESSED,
                match transform.output_codec {
                    Some(codec) => FieldValue::Bool(codec.kind != CompressionCodec::Uncompressed),
                    None => FieldValue::Unchanged,
                },
            ),
            (
                STATISTICS,
                new_levels.map_or(FieldValue::Unchanged, |_| FieldValue::Absent),
            ),
        ];
        patch_struct(
            &mut self.encoded_type_header,
            header.encoded_type_header,
            &changes,
        )?;
        Ok(RewrittenBody {
            uncompressed_size: output_levels_size + values_size,
            suffix,
        })
    }
}
