//! Parses a `ColumnChunk` and its `ColumnMetaData`.

use std::ops::Range;

use super::FooterAnomalies;
use crate::error::{DecodeError, DecodeErrorKind, DecodeResult};
use crate::thrift::fields::{column_chunk, column_metadata};
use crate::thrift::{ThriftReader, WireType};

/// The parsed fields of a `ColumnChunk`, and its encoded form.
#[derive(Clone, Default)]
pub(crate) struct ColumnChunk<'a> {
    /// The encoded `ColumnChunk`.
    pub encoded: &'a [u8],
    /// The offset of the `ColumnMetaData` in `encoded`.
    pub metadata_offset: usize,
    /// The `CompressionCodec` id.
    pub codec: i32,
    /// The number of values including nulls, which is the number of levels.
    pub value_count: u64,
    /// The file range of the pages.
    pub byte_range: Range<u64>,
    pub uncompressed_size: u64,
    /// The file offset of the first data page, or zero if there is none.
    pub data_page_offset: u64,
    /// The file offset of the dictionary page, or zero if there is none.
    pub dictionary_page_offset: u64,
    /// The file offset of the first index page, or zero if there is none.
    pub index_page_offset: u64,
    pub index_ranges: IndexRanges,
    /// Whether `encoded` has the offset of a bloom filter that is outside the file.
    pub has_stale_bloom_filter: bool,
}

/// The file ranges of the bloom filter and the page indexes of a column chunk. A range that starts
/// at zero means that the structure is absent.
#[derive(Clone, Default)]
pub(crate) struct IndexRanges {
    /// Empty, with a nonzero start, if the footer has an offset but no length.
    pub bloom_filter: Range<u64>,
    pub column_index: Range<u64>,
    pub offset_index: Range<u64>,
}

/// An offset field and a length field. Each is zero if it is absent.
#[derive(Default)]
struct DeclaredRange {
    offset: u64,
    length: u64,
}

impl DeclaredRange {
    /// Returns the file range, or `0..0` if there is no offset.
    fn to_range(&self) -> Range<u64> {
        match self.offset {
            0 => 0..0,
            offset => offset..offset + self.length,
        }
    }
}

impl<'a> ColumnChunk<'a> {
    /// Parses the `ColumnChunk` at the start of `bytes`.
    ///
    /// # Panics
    ///
    /// If it is not valid. `bytes` must have been parsed before, or encoded by this crate.
    pub(crate) fn parse_validated(bytes: &'a [u8]) -> Self {
        Self::read(
            &mut ThriftReader::new(bytes),
            WireType::STRUCT,
            &mut FooterAnomalies::default(),
        )
        .expect("the column chunk has been validated")
    }

    /// Reads a `ColumnChunk` from `reader`, and records its unknown fields in `anomalies`.
    pub(super) fn read(
        reader: &mut ThriftReader<'a>,
        wire_type: WireType,
        anomalies: &mut FooterAnomalies,
    ) -> DecodeResult<Self> {
        use column_chunk::*;
        let start = reader.byte_offset();
        let mut chunk = Self::default();
        let mut column_index = DeclaredRange::default();
        let mut offset_index = DeclaredRange::default();
        chunk.encoded = reader.read_struct(wire_type, |reader, field_id, wire_type| {
            match field_id {
                FILE_PATH => {
                    let file_path = reader.read_binary(wire_type)?;
                    if !file_path.is_empty() {
                        return Err(external_file_error(file_path));
                    }
                }
                META_DATA => {
                    chunk.metadata_offset = reader.byte_offset() - start;
                    chunk.read_metadata(reader, wire_type, anomalies)?;
                }
                OFFSET_INDEX_OFFSET => offset_index.offset = read_or_zero(reader, wire_type)?,
                OFFSET_INDEX_LENGTH => offset_index.length = read_or_zero(reader, wire_type)?,
                COLUMN_INDEX_OFFSET => column_index.offset = read_or_zero(reader, wire_type)?,
                COLUMN_INDEX_LENGTH => column_index.length = read_or_zero(reader, wire_type)?,
                CRYPTO_METADATA | ENCRYPTED_COLUMN_METADATA => {
                    return Err(DecodeError::new(DecodeErrorKind::Encrypted));
                }
                _ => anomalies.record_field(field_id, LAST_KNOWN),
            }
            Ok(())
        })?;
        if chunk.metadata_offset == 0 {
            return Err(DecodeError::missing_field("ColumnChunk.meta_data").with_offset(start));
        }
        chunk.index_ranges.column_index = column_index.to_range();
        chunk.index_ranges.offset_index = offset_index.to_range();
        Ok(chunk)
    }

    /// Reads a `ColumnMetaData` from `reader` into `self`, and checks its page offsets.
    fn read_metadata(
        &mut self,
        reader: &mut ThriftReader,
        wire_type: WireType,
        anomalies: &mut FooterAnomalies,
    ) -> DecodeResult<()> {
        use column_metadata::*;
        let start = reader.byte_offset();
        let mut compressed_size = None;
        let mut bloom_filter = DeclaredRange::default();
        reader.read_struct(wire_type, |reader, field_id, wire_type| {
            match field_id {
                CODEC => self.codec = reader.read_i32(wire_type)?,
                NUM_VALUES => self.value_count = reader.read_count(wire_type)?,
                TOTAL_UNCOMPRESSED_SIZE => self.uncompressed_size = reader.read_count(wire_type)?,
                TOTAL_COMPRESSED_SIZE => compressed_size = Some(reader.read_count(wire_type)?),
                DATA_PAGE_OFFSET => self.data_page_offset = read_or_zero(reader, wire_type)?,
                INDEX_PAGE_OFFSET => self.index_page_offset = read_or_zero(reader, wire_type)?,
                DICTIONARY_PAGE_OFFSET => {
                    self.dictionary_page_offset = read_or_zero(reader, wire_type)?
                }
                // A vendor used these two ids, with other types, before the format assigned them.
                BLOOM_FILTER_OFFSET if wire_type == WireType::I64 => {
                    bloom_filter.offset = read_or_zero(reader, wire_type)?;
                }
                BLOOM_FILTER_LENGTH if wire_type == WireType::I32 => {
                    bloom_filter.length = read_or_zero(reader, wire_type)?;
                }
                _ => anomalies.record_field(field_id, LAST_KNOWN),
            }
            Ok(())
        })?;
        self.byte_range = self
            .compute_byte_range(compressed_size)
            .map_err(|error| error.with_offset(start))?;
        self.index_ranges.bloom_filter = bloom_filter.to_range();
        Ok(())
    }

    /// Returns the file range of `compressed_size` bytes that starts at the first page, and checks
    /// that the other page offset is inside it.
    #[inline]
    fn compute_byte_range(&self, compressed_size: Option<u64>) -> DecodeResult<Range<u64>> {
        let size = compressed_size
            .ok_or_else(|| DecodeError::missing_field("ColumnMetaData.total_compressed_size"))?;
        let first_page_offset = [self.data_page_offset, self.dictionary_page_offset]
            .into_iter()
            .filter(|&offset| offset > 0)
            .min();
        let range = match first_page_offset {
            Some(start) => start..start + size,
            None if size == 0 => 0..0,
            None => {
                return Err(DecodeError::missing_field(
                    "ColumnMetaData.data_page_offset",
                ));
            }
        };
        let last_page_offset = self.data_page_offset.max(self.dictionary_page_offset);
        if last_page_offset > range.end {
            return Err(DecodeError::value_out_of_range(
                "page offset",
                range.start as i64..=range.end as i64,
                last_page_offset as i64,
            ));
        }
        Ok(range)
    }

    /// Removes the bloom filter and the page indexes that end after the file offset `data_end`.
    /// Returns whether there were any.
    ///
    /// Tools that copy column chunks to another file leave such offsets. The two page indexes are
    /// removed together, because a column index is useless without its offset index.
    pub(super) fn remove_stale_indexes(&mut self, data_end: u64) -> bool {
        let ranges = &mut self.index_ranges;
        self.has_stale_bloom_filter = ranges.bloom_filter.end > data_end;
        if self.has_stale_bloom_filter {
            ranges.bloom_filter = 0..0;
        }
        let has_stale_page_index = ranges.column_index.end.max(ranges.offset_index.end) > data_end;
        if has_stale_page_index {
            ranges.column_index = 0..0;
            ranges.offset_index = 0..0;
        }
        self.has_stale_bloom_filter || has_stale_page_index
    }
}

/// Reads an offset or a length. Writers denote an absent one by zero or a negative number, and
/// both yield zero.
fn read_or_zero(reader: &mut ThriftReader, wire_type: WireType) -> DecodeResult<u64> {
    Ok(reader.read_i64(wire_type)?.max(0) as u64)
}

#[cold]
fn external_file_error(file_path: &[u8]) -> DecodeError {
    DecodeError::new(DecodeErrorKind::ExternalFile {
        file_path: String::from_utf8_lossy(file_path).into_owned(),
    })
}
