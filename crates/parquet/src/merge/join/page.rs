//! The pages of an input chunk. Their values are decompressed only on demand.

use std::ops::Range;
use std::sync::OnceLock;

use bytes::{Buf, Bytes};
use parquet::basic::Encoding;

use super::levels::PageLevels;
use crate::codec::{CodecContexts, CompressionCodec, SnappySplice};
use crate::column::statistics::Bounds;
use crate::column::{ValueBuffer, create_fallback_decoder};
use crate::error::{DecodeError, DecodeResult};
use crate::footer::Statistics;
use crate::io::Buffer;
use crate::levels::convert_bit_packed_to_hybrid;
use crate::merge::format::OutputLeaf;
use crate::page::{PageHeader, PageKind};
use crate::rle::RleDecoder;
use crate::thrift::enums::encoding;
use crate::thrift::fields::{data_page_header, data_page_header_v2};
use crate::types::PhysicalType;

/// A page of at least this many bytes or entries gains nothing from being joined.
const MIN_MOVED_SIZE: usize = 32 << 10;
const MIN_MOVED_ENTRY_COUNT: usize = 8192;

/// The state that one thread reuses to read pages.
#[derive(Default)]
pub(super) struct ReadBuffers {
    codecs: CodecContexts,
    prefix: Buffer,
    packed_levels: Vec<u8>,
}

/// Bytes of a page as they are stored.
#[derive(Clone)]
pub(super) struct StoredBytes {
    pub bytes: Bytes,
    pub codec: CompressionCodec,
    pub uncompressed_size: usize,
}

impl StoredBytes {
    fn from_uncompressed(bytes: Bytes) -> Self {
        Self {
            uncompressed_size: bytes.len(),
            codec: CompressionCodec::Uncompressed,
            bytes,
        }
    }

    fn decompress(&self, buffers: &mut ReadBuffers) -> DecodeResult<Bytes> {
        if self.codec == CompressionCodec::Uncompressed
            && self.bytes.len() == self.uncompressed_size
        {
            return Ok(self.bytes.clone());
        }
        let mut output = Buffer::default();
        buffers
            .codecs
            .decompress(self.codec, &self.bytes, self.uncompressed_size, &mut output)?;
        Ok(output.into_bytes())
    }
}

/// The dictionary page of an input chunk.
pub(super) struct InputDictionary {
    pub stored: StoredBytes,
    pub len: usize,
    values: OnceLock<ValueBuffer>,
}

impl InputDictionary {
    /// Describes the dictionary page that has `header` and the compressed `body`.
    pub(super) fn new(header: &PageHeader, bytes: Bytes, codec: CompressionCodec) -> Self {
        Self {
            stored: StoredBytes {
                bytes,
                codec,
                uncompressed_size: header.uncompressed_size,
            },
            len: header.value_count,
            values: OnceLock::new(),
        }
    }

    /// Returns the entries, which are values of `leaf`.
    pub(super) fn load_values(
        &self,
        leaf: &OutputLeaf,
        buffers: &mut ReadBuffers,
    ) -> DecodeResult<&ValueBuffer> {
        if let Some(values) = self.values.get() {
            return Ok(values);
        }
        let mut bytes = decode_to_plain(
            self.stored.decompress(buffers)?,
            encoding::PLAIN,
            self.len,
            leaf,
        )?;
        let mut values = ValueBuffer::new(&leaf.column.descriptor);
        values.read_plain(&mut bytes, self.len)?;
        values.dictionary_len = self.len;
        Ok(self.values.get_or_init(|| values))
    }
}

/// The uncompressed values of a data page.
#[derive(Clone)]
pub(super) enum PageValues {
    Indices(RleDecoder),
    /// Plain-encoded values, in which a boolean takes one byte.
    Plain(Bytes),
}

/// The values of a data page, before or after they are loaded.
#[derive(Clone)]
pub(super) enum LazyValues {
    /// The values start at `offset` after decompression.
    Stored {
        bytes: StoredBytes,
        offset: usize,
    },
    Loaded(PageValues),
}

/// A data page with validated levels, or consecutive entries of one.
#[derive(Clone)]
pub(super) struct DataPage {
    pub entry_count: usize,
    /// The number of rows that start in the page.
    pub row_count: usize,
    pub non_null_count: usize,
    /// Whether the first entry belongs to a row that started earlier.
    pub continues_row: bool,
    pub repetition_levels: PageLevels,
    pub definition_levels: PageLevels,
    /// The `Encoding` of the values in the input.
    pub encoding: i32,
    pub values: LazyValues,
    /// The exact bounds of the values, if valid statistics have them.
    pub bounds: Option<Bounds>,
    /// The header and the compressed body, if the page is large and valid in another chunk.
    pub movable_bytes: Option<Bytes>,
}

impl DataPage {
    /// Parses the data page `bytes` of `leaf`, which starts with `header` and is compressed with
    /// `codec`. Its statistics are used only if `has_valid_statistics`.
    pub(super) fn parse(
        header: &PageHeader,
        bytes: &Bytes,
        codec: CompressionCodec,
        has_valid_statistics: bool,
        leaf: &OutputLeaf,
        buffers: &mut ReadBuffers,
    ) -> DecodeResult<Self> {
        let body = StoredBytes {
            bytes: bytes.slice(header.encoded.len()..),
            codec,
            uncompressed_size: header.uncompressed_size,
        };
        let mut is_movable = !is_dictionary_encoding(header.encoding)
            && (header.uncompressed_size >= MIN_MOVED_SIZE
                || header.value_count >= MIN_MOVED_ENTRY_COUNT);
        let (levels, values) = match header.kind {
            PageKind::DataV2 {
                repetition_size,
                definition_size,
                is_compressed,
                ..
            } => split_v2_body(body, repetition_size, definition_size, is_compressed),
            _ => split_v1_body(header, body, &mut is_movable, leaf, buffers)?,
        };
        let [repetition_bytes, definition_bytes] = levels;
        let mut parse_levels = |bytes, max_level, level_name| {
            PageLevels::new(
                bytes,
                header.value_count,
                max_level,
                level_name,
                &mut buffers.packed_levels,
            )
        };
        let mut page = Self::from_levels(
            parse_levels(
                repetition_bytes,
                leaf.max_repetition_level,
                "repetition level",
            )?,
            parse_levels(
                definition_bytes,
                leaf.max_definition_level,
                "definition level",
            )?,
            header.value_count,
            header.encoding,
            values,
            leaf,
        )?;
        if has_valid_statistics && page.non_null_count > 0 {
            let statistics =
                Statistics::from_field(header.encoded_type_header, get_statistics_field_id(header));
            page.bounds = leaf.column.read_exact_bounds(&statistics);
        }
        page.movable_bytes = (is_movable && !page.continues_row).then(|| bytes.clone());
        Ok(page)
    }

    /// Returns a page of `leaf` with `entry_count` entries that has no bounds and cannot be moved.
    pub(super) fn from_levels(
        repetition_levels: PageLevels,
        definition_levels: PageLevels,
        entry_count: usize,
        encoding: i32,
        values: LazyValues,
        leaf: &OutputLeaf,
    ) -> DecodeResult<Self> {
        Ok(Self {
            entry_count,
            row_count: repetition_levels.count_level(0),
            non_null_count: definition_levels.count_level(leaf.max_definition_level),
            continues_row: repetition_levels.starts_above_zero()?,
            repetition_levels,
            definition_levels,
            encoding,
            values,
            bounds: None,
            movable_bytes: None,
        })
    }

    pub(super) fn is_dictionary_encoded(&self) -> bool {
        is_dictionary_encoding(self.encoding)
    }

    /// Returns the size of the values, if they are stored in the plain encoding.
    pub(super) fn get_plain_size(&self) -> Option<usize> {
        match &self.values {
            LazyValues::Stored { bytes, offset } if self.encoding == encoding::PLAIN => {
                bytes.uncompressed_size.checked_sub(*offset)
            }
            LazyValues::Loaded(PageValues::Plain(bytes)) => Some(bytes.len()),
            _ => None,
        }
    }

    /// Decompresses the values, which are those of `leaf`, and returns them from their start.
    pub(super) fn load_values(
        &mut self,
        leaf: &OutputLeaf,
        buffers: &mut ReadBuffers,
    ) -> DecodeResult<PageValues> {
        let mut bytes = match &self.values {
            LazyValues::Loaded(values) => return Ok(values.clone()),
            LazyValues::Stored { bytes, offset } => bytes.decompress(buffers)?.slice(offset..),
        };
        let values = if self.is_dictionary_encoded() {
            // A page of nulls may lack even the bit width.
            let bit_width = bytes.try_get_u8().unwrap_or(0);
            PageValues::Indices(RleDecoder::new(bytes, bit_width.into())?)
        } else {
            PageValues::Plain(decode_to_plain(
                bytes,
                self.encoding,
                self.non_null_count,
                leaf,
            )?)
        };
        self.values = LazyValues::Loaded(values.clone());
        Ok(values)
    }
}

fn is_dictionary_encoding(encoding: i32) -> bool {
    matches!(
        encoding,
        encoding::RLE_DICTIONARY | encoding::PLAIN_DICTIONARY
    )
}

/// Returns the id of the statistics in the type header of the data page `header`.
pub(super) fn get_statistics_field_id(header: &PageHeader) -> i16 {
    match header.kind {
        PageKind::DataV2 { .. } => data_page_header_v2::STATISTICS,
        _ => data_page_header::STATISTICS,
    }
}

/// Returns the repetition and definition levels of a v2 page with `body`, and its values.
fn split_v2_body(
    mut body: StoredBytes,
    repetition_size: usize,
    definition_size: usize,
    is_compressed: bool,
) -> ([Bytes; 2], LazyValues) {
    let levels = [repetition_size, definition_size].map(|size| body.bytes.split_to(size));
    body.uncompressed_size -= repetition_size + definition_size;
    if !is_compressed {
        body.codec = CompressionCodec::Uncompressed;
    }
    (
        levels,
        LazyValues::Stored {
            bytes: body,
            offset: 0,
        },
    )
}

/// Returns the repetition and definition levels of the v1 page with `header` and `body` in the
/// hybrid encoding, and its values. Clears `is_movable` if the levels have another encoding.
fn split_v1_body(
    header: &PageHeader,
    mut body: StoredBytes,
    is_movable: &mut bool,
    leaf: &OutputLeaf,
    buffers: &mut ReadBuffers,
) -> DecodeResult<([Bytes; 2], LazyValues)> {
    let (max_repetition_level, max_definition_level) =
        (leaf.max_repetition_level, leaf.max_definition_level);
    if max_definition_level == 0 {
        return Ok((
            Default::default(),
            LazyValues::Stored {
                bytes: body,
                offset: 0,
            },
        ));
    }
    // The values of a page that is moved may never be needed.
    let (ranges, prefix) = if *is_movable && body.codec == CompressionCodec::Snappy {
        let mut splice =
            SnappySplice::new(&body.bytes, body.uncompressed_size, &mut buffers.prefix)?;
        let ranges =
            header.find_level_ranges(&mut splice, max_repetition_level, max_definition_level)?;
        let prefix = Bytes::copy_from_slice(splice.decompress_prefix(ranges.definition.end)?);
        (ranges, prefix)
    } else {
        body = StoredBytes::from_uncompressed(body.decompress(buffers)?);
        let ranges = header.find_level_ranges(
            &mut &body.bytes[..],
            max_repetition_level,
            max_definition_level,
        )?;
        (ranges, body.bytes.clone())
    };
    let mut previous_end = 0;
    let mut to_hybrid = |range: Range<usize>, max_level: u8| {
        // Only RLE levels have a length prefix, which precedes their range.
        let is_bit_packed = max_level > 0 && range.start == previous_end;
        previous_end = range.end;
        *is_movable &= !is_bit_packed;
        if is_bit_packed {
            convert_bit_packed_to_hybrid(&prefix[range], max_level).into()
        } else {
            prefix.slice(range)
        }
    };
    let offset = ranges.definition.end;
    let levels = [
        to_hybrid(ranges.repetition, max_repetition_level),
        to_hybrid(ranges.definition, max_definition_level),
    ];
    Ok((
        levels,
        LazyValues::Stored {
            bytes: body,
            offset,
        },
    ))
}

/// Converts `count` values of `leaf` from `bytes` in the `Encoding` `encoding_id` to the form of
/// [`PageValues::Plain`].
fn decode_to_plain(
    bytes: Bytes,
    encoding_id: i32,
    count: usize,
    leaf: &OutputLeaf,
) -> DecodeResult<Bytes> {
    if count == 0
        || (encoding_id == encoding::PLAIN && leaf.column.physical_type != PhysicalType::Boolean)
    {
        return Ok(bytes);
    }
    let encoding = Encoding::VARIANTS
        .iter()
        .find(|&&encoding| encoding as i32 == encoding_id);
    let encoding = encoding.ok_or_else(|| {
        DecodeError::invalid(format!("page has the unknown encoding {encoding_id}"))
    })?;
    let descriptor = &leaf.column.descriptor;
    let mut decode = create_fallback_decoder(descriptor, *encoding, bytes, count as u32);
    let mut values = ValueBuffer::new(descriptor);
    while values.len() < count {
        decode(
            (count - values.len()).min(MIN_MOVED_ENTRY_COUNT),
            &mut values,
        )?;
    }
    Ok(values.into_bytes().into())
}
