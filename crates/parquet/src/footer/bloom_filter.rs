//! Finds the byte range of a bloom filter.

use std::ops::Range;

use super::ColumnChunk;
use crate::error::{DecodeError, DecodeResult, Result};
use crate::io::{self, Source};
use crate::thrift::fields::bloom_filter_header;
use crate::thrift::{ThriftReader, WireType};

/// An upper bound on the size of a `BloomFilterHeader` in bytes.
const MAX_HEADER_SIZE: u64 = 256;

/// Returns the file range of the bloom filter of `chunk`, or `0..0` if it has none.
///
/// If the footer has no length for it, this reads its header from `source`, and checks that the
/// filter ends at or before the file offset `data_end`.
pub(crate) fn read_bloom_filter_range(
    source: &dyn Source,
    chunk: &ColumnChunk,
    data_end: u64,
) -> Result<Range<u64>> {
    let declared_range = &chunk.index_ranges.bloom_filter;
    let start = declared_range.start;
    if start == 0 || !declared_range.is_empty() {
        return Ok(declared_range.clone());
    }
    let add_location = |error: DecodeError| {
        error.with_location(format!("the bloom filter at file offset {start}"))
    };
    let header = io::read_range(source, &(start..data_end.min(start + MAX_HEADER_SIZE)))?;
    let end = start + parse_filter_size(&header).map_err(add_location)?;
    if end > data_end {
        let error = DecodeError::range_out_of_bounds("bloom filter", 0..data_end, start..end);
        return Err(add_location(error));
    }
    Ok(start..end)
}

/// Returns the size of the `BloomFilterHeader` at the start of `bytes` plus that of its bitset.
fn parse_filter_size(bytes: &[u8]) -> DecodeResult<u64> {
    let mut bitset_size = 0;
    let header =
        ThriftReader::new(bytes).read_struct(WireType::STRUCT, |reader, field_id, wire_type| {
            if field_id == bloom_filter_header::NUM_BYTES {
                bitset_size = reader.read_size(wire_type)?;
            }
            Ok(())
        })?;
    Ok((header.len() + bitset_size) as u64)
}
