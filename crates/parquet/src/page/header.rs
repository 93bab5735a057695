//! Parses a `PageHeader`, and splits a buffer into pages.

use crate::error::{DecodeError, DecodeErrorKind, DecodeResult};
use crate::thrift::enums::page_type;
use crate::thrift::fields::{
    data_page_header, data_page_header_v2, dictionary_page_header, page_header,
};
use crate::thrift::{ThriftReader, WireType};

/// The parsed fields of a `PageHeader`, and its encoded form.
pub(crate) struct PageHeader<'a> {
    /// The encoded `PageHeader`.
    pub encoded: &'a [u8],
    /// The part of `encoded` that is the header of the page type, such as a `DataPageHeader`.
    pub encoded_type_header: &'a [u8],
    pub uncompressed_size: usize,
    /// The size of the body in the file.
    pub compressed_size: usize,
    /// The CRC-32 of the body in the file.
    pub crc: Option<i32>,
    /// The number of values including nulls, or of dictionary entries.
    pub value_count: usize,
    /// The `Encoding` of the values.
    pub encoding: i32,
    pub kind: PageKind,
}

/// The type of a page, with the header fields that only this type has.
#[derive(Clone, Copy)]
pub(crate) enum PageKind {
    /// A data page whose levels and values are compressed together.
    DataV1 {
        repetition_encoding: i32,
        definition_encoding: i32,
    },
    /// A data page that starts with its levels, which are never compressed.
    DataV2 {
        /// The size of the repetition levels in bytes.
        repetition_size: usize,
        /// The size of the definition levels in bytes.
        definition_size: usize,
        null_count: usize,
        row_count: usize,
        /// Whether the values are compressed.
        is_compressed: bool,
    },
    Dictionary,
    /// An index page or a page of an unknown type, which readers skip.
    Other,
}

/// The fields of a `DataPageHeader`, `DataPageHeaderV2` or `DictionaryPageHeader`. An absent field
/// has its default value.
#[derive(Default)]
struct TypeHeader<'a> {
    /// The field of `PageHeader` that contains it, or zero if there is none.
    field_id: i16,
    encoded: &'a [u8],
    value_count: usize,
    encoding: i32,
    repetition_encoding: i32,
    definition_encoding: i32,
    repetition_size: usize,
    definition_size: usize,
    null_count: usize,
    row_count: usize,
    is_marked_uncompressed: bool,
}

impl<'a> TypeHeader<'a> {
    /// Reads the struct in the field `header_id` of `PageHeader` from `reader` into `self`.
    #[inline]
    fn read(
        &mut self,
        reader: &mut ThriftReader<'a>,
        header_id: i16,
        wire_type: WireType,
    ) -> DecodeResult<()> {
        use page_header::{
            DATA_PAGE_HEADER as V1, DATA_PAGE_HEADER_V2 as V2, DICTIONARY_PAGE_HEADER as DICTIONARY,
        };
        self.field_id = header_id;
        self.encoded = reader.read_struct(wire_type, |reader, field_id, wire_type| {
            match (header_id, field_id) {
                (V1, data_page_header::NUM_VALUES)
                | (V2, data_page_header_v2::NUM_VALUES)
                | (DICTIONARY, dictionary_page_header::NUM_VALUES) => {
                    self.value_count = reader.read_size(wire_type)?;
                }
                (V1, data_page_header::ENCODING)
                | (V2, data_page_header_v2::ENCODING)
                | (DICTIONARY, dictionary_page_header::ENCODING) => {
                    self.encoding = reader.read_size(wire_type)? as i32;
                }
                (V1, data_page_header::DEFINITION_LEVEL_ENCODING) => {
                    self.definition_encoding = reader.read_size(wire_type)? as i32;
                }
                (V1, data_page_header::REPETITION_LEVEL_ENCODING) => {
                    self.repetition_encoding = reader.read_size(wire_type)? as i32;
                }
                (V2, data_page_header_v2::NUM_NULLS) => {
                    self.null_count = reader.read_size(wire_type)?
                }
                (V2, data_page_header_v2::NUM_ROWS) => {
                    self.row_count = reader.read_size(wire_type)?
                }
                (V2, data_page_header_v2::DEFINITION_LEVELS_BYTE_LENGTH) => {
                    self.definition_size = reader.read_size(wire_type)?;
                }
                (V2, data_page_header_v2::REPETITION_LEVELS_BYTE_LENGTH) => {
                    self.repetition_size = reader.read_size(wire_type)?;
                }
                (V2, data_page_header_v2::IS_COMPRESSED) => {
                    self.is_marked_uncompressed = !reader.read_bool(wire_type)?;
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Returns the kind of a page that has this header, the `PageType` `type_id` and these sizes.
    #[inline]
    fn to_page_kind(
        &self,
        type_id: i32,
        compressed_size: usize,
        uncompressed_size: usize,
    ) -> DecodeResult<PageKind> {
        match (type_id, self.field_id) {
            (page_type::DATA_PAGE, page_header::DATA_PAGE_HEADER) => Ok(PageKind::DataV1 {
                repetition_encoding: self.repetition_encoding,
                definition_encoding: self.definition_encoding,
            }),
            (page_type::DATA_PAGE_V2, page_header::DATA_PAGE_HEADER_V2) => {
                let levels_size = self.repetition_size + self.definition_size;
                let page_size = compressed_size.min(uncompressed_size);
                if levels_size > page_size {
                    return Err(DecodeError::value_out_of_range(
                        "size of the levels",
                        0..=page_size as i64,
                        levels_size as i64,
                    ));
                }
                Ok(PageKind::DataV2 {
                    repetition_size: self.repetition_size,
                    definition_size: self.definition_size,
                    null_count: self.null_count,
                    row_count: self.row_count,
                    // Arrow C++ before 3.0 compressed pages that it marked as uncompressed.
                    is_compressed: !self.is_marked_uncompressed
                        || compressed_size != uncompressed_size,
                })
            }
            (page_type::DICTIONARY_PAGE, page_header::DICTIONARY_PAGE_HEADER) => {
                Ok(PageKind::Dictionary)
            }
            (page_type::DATA_PAGE, _) => {
                Err(DecodeError::missing_field("PageHeader.data_page_header"))
            }
            (page_type::DATA_PAGE_V2, _) => {
                Err(DecodeError::missing_field("PageHeader.data_page_header_v2"))
            }
            (page_type::DICTIONARY_PAGE, _) => Err(DecodeError::missing_field(
                "PageHeader.dictionary_page_header",
            )),
            _ => Ok(PageKind::Other),
        }
    }
}

impl<'a> PageHeader<'a> {
    /// Parses the page header at the start of `bytes`.
    pub(crate) fn parse(bytes: &'a [u8]) -> DecodeResult<Self> {
        use page_header::*;
        let mut type_id = None;
        let mut uncompressed_size = None;
        let mut compressed_size = None;
        let mut crc = None;
        let mut type_header = TypeHeader::default();
        let encoded = ThriftReader::new(bytes).read_struct(
            WireType::STRUCT,
            |reader, field_id, wire_type| {
                match field_id {
                    TYPE => type_id = Some(reader.read_i32(wire_type)?),
                    UNCOMPRESSED_PAGE_SIZE => {
                        uncompressed_size = Some(reader.read_size(wire_type)?)
                    }
                    COMPRESSED_PAGE_SIZE => compressed_size = Some(reader.read_size(wire_type)?),
                    CRC => crc = Some(reader.read_i32(wire_type)?),
                    DATA_PAGE_HEADER | DICTIONARY_PAGE_HEADER | DATA_PAGE_HEADER_V2 => {
                        type_header.read(reader, field_id, wire_type)?;
                    }
                    _ => {}
                }
                Ok(())
            },
        )?;
        let type_id = type_id.ok_or_else(|| DecodeError::missing_field("PageHeader.type"))?;
        let uncompressed_size = uncompressed_size
            .ok_or_else(|| DecodeError::missing_field("PageHeader.uncompressed_page_size"))?;
        let compressed_size = compressed_size
            .ok_or_else(|| DecodeError::missing_field("PageHeader.compressed_page_size"))?;
        Ok(Self {
            encoded,
            encoded_type_header: type_header.encoded,
            uncompressed_size,
            compressed_size,
            crc,
            value_count: type_header.value_count,
            encoding: type_header.encoding,
            kind: type_header.to_page_kind(type_id, compressed_size, uncompressed_size)?,
        })
    }

    /// Returns the size of the header and the body in the file.
    pub(crate) fn page_size(&self) -> usize {
        self.encoded.len() + self.compressed_size
    }

    /// Returns the number of levels, which is zero unless this is a data page.
    pub(crate) fn level_count(&self) -> usize {
        match self.kind {
            PageKind::DataV1 { .. } | PageKind::DataV2 { .. } => self.value_count,
            PageKind::Dictionary | PageKind::Other => 0,
        }
    }

    /// Checks the compressed `body` against the checksum in the header, if there is one.
    pub(crate) fn verify_checksum(&self, body: &[u8]) -> DecodeResult<()> {
        let Some(expected) = self.crc.map(i32::cast_unsigned) else {
            return Ok(());
        };
        let actual = crc32fast::hash(body);
        if actual != expected {
            return Err(DecodeError::new(DecodeErrorKind::ChecksumMismatch {
                expected,
                actual,
            }));
        }
        Ok(())
    }
}

/// Returns the header and the compressed body of each page in `bytes`. Ends after the first error.
pub(crate) fn iter_pages(
    mut bytes: &[u8],
) -> impl Iterator<Item = DecodeResult<(PageHeader<'_>, &[u8])>> {
    std::iter::from_fn(move || {
        if bytes.is_empty() {
            return None;
        }
        let page = split_off_page(&mut bytes);
        if page.is_err() {
            bytes = &[];
        }
        Some(page)
    })
}

/// Returns the header and the compressed body of the first page, and advances `bytes` past it.
#[inline]
fn split_off_page<'a>(bytes: &mut &'a [u8]) -> DecodeResult<(PageHeader<'a>, &'a [u8])> {
    let header = PageHeader::parse(bytes)?;
    *bytes = &bytes[header.encoded.len()..];
    let body = bytes.split_off(..header.compressed_size).ok_or_else(|| {
        DecodeError::unexpected_end(header.encoded.len(), header.compressed_size, bytes.len())
    })?;
    Ok((header, body))
}
