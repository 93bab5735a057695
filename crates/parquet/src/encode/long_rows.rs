//! Encodes a row with millions of values in bounded memory.
//!
//! The `parquet` crate encodes a whole row at once, and needs about ten times the row's size for
//! it. Such a row is therefore split into segments, which that crate encodes as separate rows. The
//! first repetition level of each later segment is corrected afterwards. The row then spans pages,
//! which v1 pages allow unless the chunk has a page index, so the page index is removed.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;
use bytes::Bytes;

use crate::codec::{CodecContexts, PageCodec};
use crate::error::{DecodeError, DecodeResult, Limit, Result};
use crate::io::Buffer;
use crate::levels::get_bit_width;
use crate::output::{EncodedMetadata, PageIndexes, RewrittenPages};
use crate::page::{PageHeader, PageKind, PageStats, iter_pages};
use crate::rle::{self, RleDecoder};
use crate::thrift::fields::{column_metadata, page_header};
use crate::thrift::{FieldValue, patch_struct};

/// The maximum number of leaf values in one call of the `parquet` crate.
const MAX_SEGMENT_VALUE_COUNT: usize = 1 << 20;

/// A segment that the `parquet` crate has encoded as a row, although it continues the previous row.
pub(super) struct Continuation {
    /// The index of that row among those that the `parquet` crate has encoded.
    pub encoded_row_index: u64,
    /// The correct repetition level of the segment's first entry.
    pub repetition_level: u32,
}

/// Receives a segment and the repetition level of its first entry.
type WriteSegment<'a> = &'a mut dyn FnMut(ArrayRef, u32) -> Result<()>;

/// Splits `array` into segments of a bounded number of values, and passes each to `write_segment`.
///
/// The elements of `array` start at `repetition_level`, which is zero for rows. Only plain lists
/// and structs with one field are split, which are what an `ArrowPipeline` returns.
pub(super) fn split_into_segments(
    array: ArrayRef,
    repetition_level: u32,
    write_segment: WriteSegment,
) -> Result<()> {
    let len = array.len();
    if count_leaf_values(&array, 0, len) <= MAX_SEGMENT_VALUE_COUNT {
        return write_segment(array, repetition_level);
    }
    if len > 1 {
        let middle = len / 2;
        split_into_segments(array.slice(0, middle), repetition_level, write_segment)?;
        return split_into_segments(
            array.slice(middle, len - middle),
            repetition_level,
            write_segment,
        );
    }
    match array.data_type() {
        DataType::Struct(fields) if array.is_valid(0) => {
            let child = array.as_struct().column(0).clone();
            split_into_segments(child, repetition_level, &mut |segment, level| {
                let parent = StructArray::try_new(fields.clone(), vec![segment], None)?;
                write_segment(Arc::new(parent), level)
            })
        }
        DataType::List(element_field) if array.is_valid(0) => {
            let elements = array.as_list::<i32>().value(0);
            let mut first_level = Some(repetition_level);
            split_into_segments(elements, repetition_level + 1, &mut |segment, level| {
                let offsets = OffsetBuffer::from_lengths([segment.len()]);
                let list = ListArray::try_new(element_field.clone(), offsets, segment, None)?;
                write_segment(Arc::new(list), first_level.take().unwrap_or(level))
            })
        }
        _ => write_segment(array, repetition_level),
    }
}

/// Returns the size of the elements `start..end` of `array`: their largest count at any depth.
fn count_leaf_values(array: &dyn Array, start: usize, end: usize) -> usize {
    match array.data_type() {
        DataType::Struct(fields) if fields.len() == 1 => {
            count_leaf_values(array.as_struct().column(0), start, end)
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let offsets = list.value_offsets();
            let elements = offsets[start] as usize..offsets[end] as usize;
            count_leaf_values(list.values(), elements.start, elements.end).max(end - start)
        }
        _ => end - start,
    }
}

/// Corrects the repetition levels of `continuations` in a chunk of v1 pages.
pub(super) struct RowJoiner<'a> {
    /// The continuations that are not in the pages so far, in order.
    continuations: &'a [Continuation],
    /// The number of entries with repetition level zero in the pages so far, before correction.
    encoded_row_count: u64,
    codec: PageCodec,
    codecs: CodecContexts,
    bit_width: usize,
}

impl<'a> RowJoiner<'a> {
    /// Creates a joiner for a chunk with `max_repetition_level` that is compressed with `codec`.
    pub(super) fn new(
        continuations: &'a [Continuation],
        max_repetition_level: u8,
        codec: PageCodec,
    ) -> Self {
        Self {
            continuations,
            encoded_row_count: 0,
            codec,
            codecs: CodecContexts::default(),
            bit_width: get_bit_width(max_repetition_level),
        }
    }

    /// Returns the corrected form of the chunk that has `metadata` and the pages `input`.
    pub(super) fn join_rows(
        mut self,
        metadata: EncodedMetadata,
        input: &[u8],
    ) -> DecodeResult<(EncodedMetadata, Bytes)> {
        let mut output = Vec::with_capacity(input.len() + input.len() / 16);
        let mut stats = PageStats::default();
        for page in iter_pages(input) {
            let (header, body) = page?;
            let page_start = output.len() as u64;
            let corrected_body = match header.kind {
                PageKind::DataV1 { .. } => self.correct_levels(&header, body)?,
                _ => None,
            };
            stats.uncompressed_size += match corrected_body {
                Some(corrected_body) => self.write_page(&header, &corrected_body, &mut output)?,
                None => {
                    output.extend_from_slice(header.encoded);
                    output.extend_from_slice(body);
                    (header.encoded.len() + header.uncompressed_size) as u64
                }
            };
            match header.kind {
                PageKind::Dictionary => stats.has_dictionary_page = true,
                _ => stats.data_page_ranges.push(page_start..output.len() as u64),
            }
        }
        stats.compressed_size = output.len() as u64;

        // The size statistics have a histogram of the uncorrected repetition levels.
        let (original_metadata, _) = metadata.into_parts();
        let mut corrected_metadata = Vec::new();
        let changes = [(column_metadata::SIZE_STATISTICS, FieldValue::Absent)];
        patch_struct(&mut corrected_metadata, &original_metadata, &changes)?;
        let metadata = EncodedMetadata::new(&corrected_metadata, PageIndexes::default())
            .with_rewritten_pages(RewrittenPages {
                level_map: None,
                codec: self.codec.kind as i32,
                stats,
            })?;
        Ok((metadata, output.into()))
    }

    /// Returns the uncompressed body of a data page with corrected repetition levels, or `None` if
    /// the page has no continuation.
    fn correct_levels(
        &mut self,
        header: &PageHeader,
        body: &[u8],
    ) -> DecodeResult<Option<Vec<u8>>> {
        if self.continuations.is_empty() {
            return Ok(None);
        }
        let mut uncompressed = Buffer::default();
        self.codecs.decompress(
            self.codec.kind,
            body,
            header.uncompressed_size,
            &mut uncompressed,
        )?;
        let uncompressed = uncompressed.into_bytes();
        let Some(&length_prefix) = uncompressed.first_chunk() else {
            return Err(DecodeError::unexpected_end(0, 4, uncompressed.len()));
        };
        let levels_range = 4..4 + u32::from_le_bytes(length_prefix) as usize;
        let mut decoder =
            RleDecoder::new(uncompressed.slice(levels_range.clone()), self.bit_width)?;
        let mut levels = Vec::new();
        decoder.read(header.value_count, &mut levels)?;

        let mut is_changed = false;
        for level in levels.iter_mut().filter(|level| **level == 0) {
            if let [continuation, later @ ..] = self.continuations
                && continuation.encoded_row_index == self.encoded_row_count
            {
                *level = continuation.repetition_level;
                self.continuations = later;
                is_changed = true;
            }
            self.encoded_row_count += 1;
        }
        if !is_changed {
            return Ok(None);
        }
        let mut corrected_body = Vec::with_capacity(uncompressed.len() + 16);
        rle::encode_v1_levels(&levels, self.bit_width, &mut corrected_body);
        corrected_body.extend_from_slice(&uncompressed[levels_range.end..]);
        Ok(Some(corrected_body))
    }

    /// Appends the page with `original_header` and the uncompressed `body` to `output`. Returns its
    /// uncompressed size, including the header.
    fn write_page(
        &mut self,
        original_header: &PageHeader,
        body: &[u8],
        output: &mut Vec<u8>,
    ) -> DecodeResult<u64> {
        let mut compressed = Buffer::default();
        self.codecs
            .compress(self.codec.kind, self.codec.level(), body, &mut compressed)?;
        Limit::PageSize.check_value(body.len().max(compressed.len()) as u64)?;
        let changes = [
            (
                page_header::UNCOMPRESSED_PAGE_SIZE,
                FieldValue::I32(body.len() as i32),
            ),
            (
                page_header::COMPRESSED_PAGE_SIZE,
                FieldValue::I32(compressed.len() as i32),
            ),
        ];
        let header_start = output.len();
        patch_struct(output, original_header.encoded, &changes)?;
        let header_size = output.len() - header_start;
        output.extend_from_slice(&compressed);
        Ok((header_size + body.len()) as u64)
    }
}
