//! Finds the repetition and definition levels in the body of a v1 data page.

use std::ops::Range;

use super::{PageHeader, PageKind};
use crate::codec::SnappySplice;
use crate::error::{DecodeError, DecodeResult};
use crate::levels::get_bit_width;
use crate::thrift::enums::encoding;

/// The size of the little-endian length that precedes `RLE` levels in a v1 data page.
pub(super) const LENGTH_PREFIX_SIZE: usize = 4;

/// The ranges of the levels in the uncompressed body of a v1 data page, without their length
/// prefixes. The values follow the definition levels.
pub(crate) struct LevelRanges {
    pub repetition: Range<usize>,
    pub definition: Range<usize>,
}

/// The uncompressed body of a page, which may be decompressed only as far as it is read.
pub(crate) trait PageBody {
    /// Returns at least the first `length` bytes, or an error if the body is shorter.
    fn read_prefix(&mut self, length: usize) -> DecodeResult<&[u8]>;
}

impl PageBody for &[u8] {
    fn read_prefix(&mut self, length: usize) -> DecodeResult<&[u8]> {
        self.get(..length).ok_or_else(|| {
            DecodeError::range_out_of_bounds("level data", 0..self.len() as u64, 0..length as u64)
        })
    }
}

impl PageBody for SnappySplice<'_, '_> {
    fn read_prefix(&mut self, length: usize) -> DecodeResult<&[u8]> {
        self.decompress_prefix(length)
    }
}

impl PageHeader<'_> {
    /// Returns the ranges of the levels in `body`, which belongs to this v1 data page, in a column
    /// with the given maximum levels.
    pub(crate) fn find_level_ranges(
        &self,
        body: &mut impl PageBody,
        max_repetition_level: u8,
        max_definition_level: u8,
    ) -> DecodeResult<LevelRanges> {
        let PageKind::DataV1 {
            repetition_encoding,
            definition_encoding,
        } = self.kind
        else {
            return Err(DecodeError::invalid(
                "expected a v1 data page, found another page type",
            ));
        };
        let repetition = self.find_levels(body, 0, max_repetition_level, repetition_encoding)?;
        let definition = self.find_levels(
            body,
            repetition.end,
            max_definition_level,
            definition_encoding,
        )?;
        Ok(LevelRanges {
            repetition,
            definition,
        })
    }

    /// Returns the range of the levels of at most `max_level` that start at `offset` in `body` and
    /// have the `Encoding` `encoding_id`.
    fn find_levels(
        &self,
        body: &mut impl PageBody,
        offset: usize,
        max_level: u8,
        encoding_id: i32,
    ) -> DecodeResult<Range<usize>> {
        let range = match encoding_id {
            // parquet-mr declares an encoding even for levels that are absent.
            _ if max_level == 0 => offset..offset,
            encoding::RLE => {
                let start = offset + LENGTH_PREFIX_SIZE;
                let prefix = &body.read_prefix(start)?[offset..];
                let length = prefix.first_chunk().ok_or_else(|| {
                    DecodeError::unexpected_end(offset, LENGTH_PREFIX_SIZE, prefix.len())
                })?;
                start..start + u32::from_le_bytes(*length) as usize
            }
            encoding::BIT_PACKED => {
                offset..offset + (self.value_count * get_bit_width(max_level)).div_ceil(8)
            }
            _ => {
                return Err(DecodeError::value_out_of_range(
                    "level encoding",
                    encoding::RLE.into()..=encoding::BIT_PACKED.into(),
                    encoding_id.into(),
                ));
            }
        };
        body.read_prefix(range.end)?;
        Ok(range)
    }
}
