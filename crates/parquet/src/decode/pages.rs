//! Reads the pages of a column chunk, and converts them to the `parquet` crate's [`Page`].

use std::cell::RefCell;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::basic::Encoding;
use parquet::column::page::Page;

use crate::codec::{CodecContexts, CompressionCodec};
use crate::error::{DecodeError, DecodeResult, Result};
use crate::file::ParquetFile;
use crate::io::Buffer;
use crate::levels::convert_bit_packed_to_hybrid;
use crate::page::{PageHeader, PageKind, PageScanner, iter_pages};
use crate::schema::{self, Leaf, SchemaNode};

/// The number of bytes that one chunk reads ahead from a local file.
const LOCAL_READ_AHEAD_BYTES: usize = 64 << 10;
/// The number of bytes that one chunk reads ahead from any other source.
const REMOTE_READ_AHEAD_BYTES: usize = 8 << 20;
/// The maximum sum of the read-ahead of all chunks that are read concurrently.
const TOTAL_READ_AHEAD_BYTES: usize = 64 << 20;

thread_local! {
    /// The decompression contexts, which all chunks on a thread reuse.
    static CODECS: RefCell<CodecContexts> = RefCell::default();
}

/// The properties of an input leaf that are needed to read its pages.
pub(crate) struct LeafDescriptor {
    /// The index of the leaf among the columns of a row group.
    pub(super) column_index: usize,
    path: String,
    pub max_repetition_level: u8,
    pub max_definition_level: u8,
}

/// The sections of an uncompressed data page. The levels have no length prefix.
pub(super) struct DataPageSections {
    pub(super) repetition_levels: Bytes,
    pub(super) definition_levels: Bytes,
    pub(super) values: Bytes,
}

impl LeafDescriptor {
    /// Describes `leaf`. `ancestors` are the nodes from the top-level column to the leaf itself.
    pub(crate) fn new(ancestors: &[&SchemaNode], leaf: &Leaf) -> Self {
        Self {
            column_index: leaf.input_index.unwrap_or_default(),
            path: schema::format_path(ancestors),
            max_repetition_level: ancestors
                .iter()
                .filter(|node| node.is_list_or_map())
                .count() as u8,
            max_definition_level: ancestors[ancestors.len() - 1].definition_level,
        }
    }

    /// Splits a `page` of this leaf. Returns `None` for a dictionary page or a truncated page.
    pub(super) fn split_data_page(&self, page: &Page) -> Option<DataPageSections> {
        let mut values = page.buffer().clone();
        let mut split_levels = |max_level: u8, v2_length: Option<u32>| {
            let length = match v2_length {
                Some(length) => length as usize,
                None if max_level == 0 => 0,
                None => values.try_get_u32_le().ok()? as usize,
            };
            (length <= values.len()).then(|| values.split_to(length))
        };
        let (repetition_length, definition_length) = match *page {
            Page::DictionaryPage { .. } => return None,
            Page::DataPage { .. } => (None, None),
            Page::DataPageV2 {
                rep_levels_byte_len,
                def_levels_byte_len,
                ..
            } => (Some(rep_levels_byte_len), Some(def_levels_byte_len)),
        };
        Some(DataPageSections {
            repetition_levels: split_levels(self.max_repetition_level, repetition_length)?,
            definition_levels: split_levels(self.max_definition_level, definition_length)?,
            values,
        })
    }

    /// Returns the values of a dictionary page or of a PLAIN data page, without the levels.
    pub(crate) fn get_plain_values(&self, page: &Page) -> Option<Bytes> {
        if page.is_dictionary_page() {
            Some(page.buffer().clone())
        } else if page.encoding() == Encoding::PLAIN {
            Some(self.split_data_page(page)?.values)
        } else {
            None
        }
    }

    /// Returns the location of this leaf's chunk in `row_group_index`, for error messages.
    fn describe_chunk(&self, row_group_index: usize) -> String {
        format!("column {} in row group {row_group_index}", self.path)
    }

    /// Verifies the checksum of a page and decompresses its `body` with `codec`. Returns `None` for
    /// a page type that readers skip.
    fn decompress_page(
        &self,
        header: &PageHeader,
        body: &[u8],
        codec: CompressionCodec,
    ) -> DecodeResult<Option<Page>> {
        header.verify_checksum(body)?;
        let num_values = header.value_count as u32;
        let encoding = parse_encoding(header.encoding)?;
        let page = match header.kind {
            PageKind::Other => return Ok(None),
            PageKind::Dictionary => {
                let buffer = decompress_body(header, body, 0, codec)?;
                // The `parquet` crate allocates `num_values` entries before it reads any.
                if header.value_count / 8 > buffer.len() {
                    return Err(DecodeError::invalid(format!(
                        "dictionary page of {} bytes cannot contain {num_values} values",
                        buffer.len()
                    )));
                }
                Page::DictionaryPage {
                    buf: buffer.into_bytes(),
                    num_values,
                    encoding,
                    is_sorted: false,
                }
            }
            PageKind::DataV1 { .. } => {
                let buffer = decompress_body(header, body, 0, codec)?;
                Page::DataPage {
                    buf: self.convert_levels_to_rle(header, buffer)?.into_bytes(),
                    num_values,
                    encoding,
                    def_level_encoding: Encoding::RLE,
                    rep_level_encoding: Encoding::RLE,
                    statistics: None,
                }
            }
            PageKind::DataV2 {
                repetition_size: repetition_length,
                definition_size: definition_length,
                null_count,
                row_count,
                is_compressed,
            } => {
                let codec = if is_compressed {
                    codec
                } else {
                    CompressionCodec::Uncompressed
                };
                let levels_length = repetition_length + definition_length;
                Page::DataPageV2 {
                    buf: decompress_body(header, body, levels_length, codec)?.into_bytes(),
                    num_values,
                    encoding,
                    num_nulls: null_count as u32,
                    num_rows: row_count as u32,
                    def_levels_byte_len: definition_length as u32,
                    rep_levels_byte_len: repetition_length as u32,
                    is_compressed: false,
                    statistics: None,
                }
            }
        };
        Ok(Some(page))
    }

    /// Returns the uncompressed v1 `page` with any BIT_PACKED levels converted to RLE. The
    /// `parquet` crate reads BIT_PACKED levels in the wrong bit order.
    fn convert_levels_to_rle(&self, header: &PageHeader, page: Buffer) -> DecodeResult<Buffer> {
        let sections = header.find_level_ranges(
            &mut &page[..],
            self.max_repetition_level,
            self.max_definition_level,
        )?;
        // Only RLE levels have a length prefix, which precedes their range.
        let is_repetition_packed = self.max_repetition_level > 0 && sections.repetition.start == 0;
        let is_definition_packed =
            self.max_definition_level > 0 && sections.definition.start == sections.repetition.end;
        if !is_repetition_packed && !is_definition_packed {
            return Ok(page);
        }
        let values = &page[sections.definition.end..];
        let mut converted_page = Buffer::default();
        for (max_level, range, is_packed) in [
            (
                self.max_repetition_level,
                sections.repetition,
                is_repetition_packed,
            ),
            (
                self.max_definition_level,
                sections.definition,
                is_definition_packed,
            ),
        ] {
            if max_level == 0 {
                continue;
            }
            let levels = if is_packed {
                convert_bit_packed_to_hybrid(&page[range], max_level)
            } else {
                page[range].to_vec()
            };
            converted_page.extend_from_slice(&(levels.len() as u32).to_le_bytes());
            converted_page.extend_from_slice(&levels);
        }
        converted_page.extend_from_slice(values);
        Ok(converted_page)
    }
}

/// Returns the uncompressed `body`, whose first `levels_length` bytes are stored uncompressed.
fn decompress_body(
    header: &PageHeader,
    body: &[u8],
    levels_length: usize,
    codec: CompressionCodec,
) -> DecodeResult<Buffer> {
    let (levels, compressed_values) = body.split_at(levels_length);
    let mut buffer = Buffer::default();
    buffer.extend_from_slice(levels);
    let size = header.uncompressed_size - levels_length;
    CODECS
        .with_borrow_mut(|codecs| codecs.decompress(codec, compressed_values, size, &mut buffer))?;
    Ok(buffer)
}

fn parse_encoding(encoding_id: i32) -> DecodeResult<Encoding> {
    let mut encodings = Encoding::VARIANTS.iter().copied();
    encodings
        .find(|&encoding| encoding as i32 == encoding_id)
        .ok_or_else(|| DecodeError::invalid(format!("page has the unknown encoding {encoding_id}")))
}

/// Reads the validated, uncompressed pages of one column chunk in order.
pub(crate) struct ChunkPageReader {
    file: ParquetFile,
    leaf: Arc<LeafDescriptor>,
    row_group_index: usize,
    read_ahead_bytes: usize,
    codec_id: i32,
    scanner: PageScanner,
    /// Complete pages as stored in the file. Those from `buffer_offset` on have not been returned.
    buffer: Buffer,
    buffer_offset: usize,
    /// The number of values, including nulls, that the footer declares for the chunk.
    expected_value_count: u64,
    /// The number of values, including nulls, in the pages that have been returned.
    value_count: u64,
}

impl ChunkPageReader {
    /// Creates the reader of the chunk of `leaf` in `row_group_index`. `concurrent_leaf_count` is
    /// the number of leaves that the caller reads at once, which limits the read-ahead of each.
    pub(crate) fn new(
        file: &ParquetFile,
        leaf: Arc<LeafDescriptor>,
        row_group_index: usize,
        concurrent_leaf_count: usize,
    ) -> Self {
        let chunk = file
            .footer()
            .get_column_chunk(row_group_index, leaf.column_index);
        let max_read_ahead_bytes = match file.source().file() {
            Some(_) => LOCAL_READ_AHEAD_BYTES,
            None => REMOTE_READ_AHEAD_BYTES,
        };
        Self {
            file: file.clone(),
            leaf,
            row_group_index,
            read_ahead_bytes: max_read_ahead_bytes
                .min(TOTAL_READ_AHEAD_BYTES / concurrent_leaf_count.max(1)),
            codec_id: chunk.codec,
            scanner: PageScanner::new(chunk.byte_range),
            buffer: Buffer::default(),
            buffer_offset: 0,
            expected_value_count: chunk.value_count,
            value_count: 0,
        }
    }

    /// Returns the column and the row group of the chunk, for error messages.
    pub(crate) fn describe_location(&self) -> String {
        self.leaf.describe_chunk(self.row_group_index)
    }

    /// Returns whether the footer declares more values than the returned pages contain.
    pub(super) fn has_next_page(&self) -> bool {
        self.value_count < self.expected_value_count
    }

    /// Returns the next dictionary or data page, or `None` after the last value of the chunk.
    pub(crate) fn read_next_page(&mut self) -> Result<Option<Page>> {
        let describe_location = || self.leaf.describe_chunk(self.row_group_index);
        let add_location = |error: DecodeError| error.with_location(describe_location());
        let codec = CompressionCodec::from_id(self.codec_id)?;
        while self.has_next_page() {
            let Some(stored_page) = iter_pages(&self.buffer[self.buffer_offset..]).next() else {
                self.buffer.truncate(0);
                self.buffer_offset = 0;
                self.scanner.read_pages(
                    &**self.file.source(),
                    &mut self.buffer,
                    self.read_ahead_bytes,
                    describe_location,
                )?;
                continue;
            };
            let (header, body) = stored_page.map_err(add_location)?;
            self.buffer_offset += header.encoded.len() + body.len();
            self.value_count += header.level_count() as u64;
            if self.value_count > self.expected_value_count {
                return Err(add_location(DecodeError::count_mismatch(
                    "values",
                    self.expected_value_count,
                    self.value_count,
                )));
            }
            let page = self.leaf.decompress_page(&header, body, codec);
            if let Some(page) = page.map_err(add_location)? {
                return Ok(Some(page));
            }
        }
        Ok(None)
    }
}
