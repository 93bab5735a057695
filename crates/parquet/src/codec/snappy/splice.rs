//! Partial decompression of a Snappy stream, and replacement of its prefix.

use super::scan::{StreamPosition, find_last_prefix_copy, has_only_short_copies};
use super::tags::{parse_tag, write_literal};
use crate::codec::contexts::{CodecContexts, SNAPPY_MAX_EXPANSION};
use crate::codec::kind::CompressionCodec;
use crate::error::{DecodeError, DecodeResult};
use crate::io::Buffer;
use crate::thrift::{read_varint, write_varint};

/// Only a copy with a four-byte distance reaches further back than this.
const MAX_SHORT_COPY_DISTANCE: usize = 1 << 16;
/// The padding after the decompressed prefix. A tag of up to this length is copied as a block of
/// exactly this size, which compiles to a few instructions.
const COPY_BLOCK_SIZE: usize = 64;

/// A Snappy stream of which a prefix has been decompressed.
pub(crate) struct SnappySplice<'a, 'b> {
    uncompressed_size: usize,
    /// The size of all tags of the stream.
    compressed_size: usize,
    /// The bytes that have been decompressed.
    prefix: &'b mut Buffer,
    /// The remainder of the literal in which `prefix` ends.
    remaining_literal: &'a [u8],
    /// The tags after `remaining_literal`.
    remaining_tags: &'a [u8],
}

impl<'a, 'b> SnappySplice<'a, 'b> {
    /// Starts to decompress `stream` into `scratch`. Fails unless the stream's header declares
    /// `uncompressed_size` bytes.
    pub(crate) fn new(
        mut stream: &'a [u8],
        uncompressed_size: usize,
        scratch: &'b mut Buffer,
    ) -> DecodeResult<Self> {
        let declared_size = read_varint(&mut stream)?;
        if declared_size != uncompressed_size as u64 {
            return Err(size_mismatch_error(uncompressed_size, declared_size));
        }
        scratch.truncate(0);
        Ok(Self {
            uncompressed_size,
            compressed_size: stream.len(),
            prefix: scratch,
            remaining_literal: &[],
            remaining_tags: stream,
        })
    }

    /// Decompresses and returns at least the first `length` bytes.
    pub(crate) fn decompress_prefix(&mut self, length: usize) -> DecodeResult<&[u8]> {
        if length > self.uncompressed_size || length / SNAPPY_MAX_EXPANSION > self.compressed_size {
            return Err(self.prefix_too_long_error(length));
        }
        let mut offset = self.prefix.len();
        self.prefix
            .grow_by(length.saturating_sub(offset) + COPY_BLOCK_SIZE);
        let output = &mut self.prefix[..];
        let mut literal = self.remaining_literal;
        let mut tags = self.remaining_tags;
        while offset < length {
            if !literal.is_empty() {
                let bytes = literal
                    .split_off(..literal.len().min(length - offset))
                    .unwrap_or_default();
                output[offset..][..bytes.len()].copy_from_slice(bytes);
                offset += bytes.len();
                continue;
            }
            let tag = parse_tag(tags)?;
            let Some(source_offset) = offset.checked_sub(tag.distance) else {
                return Err(copy_distance_error(tag.distance, offset));
            };
            let after_header = &tags[tag.header_size..];
            tags = &tags[tag.encoded_size()..];
            match (tag.distance, after_header.first_chunk::<COPY_BLOCK_SIZE>()) {
                (0, Some(block)) if tag.length <= COPY_BLOCK_SIZE => {
                    output[offset..][..COPY_BLOCK_SIZE].copy_from_slice(block);
                }
                (0, _) => {
                    literal = &after_header[..tag.length];
                    continue;
                }
                (distance, _) if distance >= tag.length => {
                    output.copy_within(source_offset..source_offset + COPY_BLOCK_SIZE, offset);
                }
                // The copy overlaps its own output.
                (distance, _) => {
                    for index in offset..offset + tag.length {
                        output[index] = output[index - distance];
                    }
                }
            }
            offset += tag.length;
        }
        self.remaining_literal = literal;
        self.remaining_tags = tags;
        self.prefix.truncate(offset);
        Ok(self.prefix)
    }

    /// Builds the stream in which `new_prefix` replaces the first `replaced_length` bytes.
    ///
    /// Appends the start of that stream to `output`, and returns its remainder, which is a suffix
    /// of the input stream. `new_prefix` is also used as scratch space.
    pub(crate) fn replace_prefix(
        mut self,
        replaced_length: usize,
        new_prefix: &mut Buffer,
        codecs: &mut CodecContexts,
        output: &mut Buffer,
    ) -> DecodeResult<&'a [u8]> {
        let new_size = self.uncompressed_size.saturating_sub(replaced_length) + new_prefix.len();
        self.decompress_prefix(replaced_length)?;
        let dependent_end = self.find_dependent_end(replaced_length)?;
        new_prefix.extend_from_slice(&self.decompress_prefix(dependent_end)?[replaced_length..]);

        let mut preamble = Vec::with_capacity(5);
        write_varint(&mut preamble, new_size as u64);
        output.extend_from_slice(&preamble);
        // The new prefix is compressed only if the page would otherwise grow by more than 1%.
        let consumed_size =
            self.compressed_size - self.remaining_literal.len() - self.remaining_tags.len();
        if new_prefix.len() <= consumed_size + self.compressed_size / 100 {
            write_literal(output, new_prefix);
        } else {
            self.prefix.truncate(0);
            codecs.compress(CompressionCodec::Snappy, 0, new_prefix, self.prefix)?;
            let mut tags = &self.prefix[..];
            read_varint(&mut tags)?;
            output.extend_from_slice(tags);
        }
        write_literal(output, self.remaining_literal);
        Ok(self.remaining_tags)
    }

    /// Returns the uncompressed offset at which the last tag that copies from the first
    /// `prefix_length` bytes ends, or `prefix_length` if there is no such tag.
    fn find_dependent_end(&self, prefix_length: usize) -> DecodeResult<usize> {
        let tags = self.remaining_tags;
        let mut position = StreamPosition {
            tag_offset: 0,
            output_offset: self.prefix.len() + self.remaining_literal.len(),
        };
        let short_copy_limit = prefix_length + MAX_SHORT_COPY_DISTANCE;
        let short_copy_end =
            find_last_prefix_copy(tags, &mut position, prefix_length, short_copy_limit)?;
        if position.tag_offset < tags.len() && has_only_short_copies(&tags[position.tag_offset..]) {
            return Ok(short_copy_end.unwrap_or(prefix_length));
        }
        let long_copy_end = find_last_prefix_copy(tags, &mut position, prefix_length, usize::MAX)?;
        if position.output_offset != self.uncompressed_size {
            let actual_size = position.output_offset as u64;
            return Err(size_mismatch_error(self.uncompressed_size, actual_size));
        }
        Ok(long_copy_end.or(short_copy_end).unwrap_or(prefix_length))
    }

    #[cold]
    fn prefix_too_long_error(&self, length: usize) -> DecodeError {
        let max_length = self
            .compressed_size
            .saturating_mul(SNAPPY_MAX_EXPANSION)
            .min(self.uncompressed_size);
        DecodeError::unexpected_end(0, length, max_length)
    }
}

#[cold]
fn size_mismatch_error(expected_size: usize, actual_size: u64) -> DecodeError {
    DecodeError::count_mismatch("decompressed bytes", expected_size as u64, actual_size)
}

/// Returns the error for a copy at `output_offset` whose `distance` points before the stream.
#[cold]
fn copy_distance_error(distance: usize, output_offset: usize) -> DecodeError {
    let valid_distances = 1..=output_offset as i64;
    DecodeError::value_out_of_range("Snappy copy distance", valid_distances, distance as i64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::DecodeErrorKind;

    /// Splices `new_prefix` into `stream`, and returns the decompressed result.
    fn splice_and_decompress(
        stream: &[u8],
        uncompressed_size: usize,
        replaced_length: usize,
        new_prefix: &[u8],
    ) -> DecodeResult<Vec<u8>> {
        let mut scratch = Buffer::default();
        let mut output = Buffer::default();
        let mut prefix_buffer = Buffer::default();
        prefix_buffer.extend_from_slice(new_prefix);
        let suffix = SnappySplice::new(stream, uncompressed_size, &mut scratch)?.replace_prefix(
            replaced_length,
            &mut prefix_buffer,
            &mut CodecContexts::default(),
            &mut output,
        )?;
        output.extend_from_slice(suffix);
        Ok(snap::raw::Decoder::new().decompress_vec(&output).unwrap())
    }

    #[test]
    fn splice_equals_editing_the_decompressed_bytes() {
        let mut rng = fastrand::Rng::with_seed(2);
        for case in 0..400 {
            let max_byte = [1, 3, 20, 255][case % 4];
            let size = if case % 50 < 4 {
                150_000
            } else {
                rng.usize(..3000)
            };
            let input: Vec<u8> = (0..size).map(|_| rng.u8(..=max_byte)).collect();
            let new_prefix: Vec<u8> = (0..rng.usize(..400)).map(|_| rng.u8(..=max_byte)).collect();
            let replaced_length = rng.usize(..=size) >> rng.u8(..4);
            let stream = snap::raw::Encoder::new().compress_vec(&input).unwrap();
            assert_eq!(
                splice_and_decompress(&stream, size, replaced_length, &new_prefix).unwrap(),
                [&new_prefix, &input[replaced_length..]].concat()
            );
        }
    }

    #[test]
    fn copy_with_four_byte_distance_is_rewritten() {
        let input: Vec<u8> = (0..200_000u32).map(|index| (index % 251) as u8).collect();
        let size = input.len() + 4 + 1000;
        let mut tags = Buffer::default();
        for literal in input.chunks(7) {
            write_literal(&mut tags, literal);
        }
        // A copy of 4 bytes from offset 1.
        tags.extend_from_slice(&[3 << 2 | 3]);
        tags.extend_from_slice(&199_999u32.to_le_bytes());
        for literal in input[..1000].chunks(7) {
            write_literal(&mut tags, literal);
        }
        let mut stream = Vec::new();
        write_varint(&mut stream, size as u64);
        stream.extend(&*tags);
        assert_eq!(
            splice_and_decompress(&stream, size, 10, b"x").unwrap(),
            [b"x", &input[10..], &input[1..5], &input[..1000]].concat()
        );
    }

    #[test]
    fn corrupt_streams_are_rejected() {
        let get_error_kind = |stream: &[u8], replaced_length| {
            let error = splice_and_decompress(stream, 4, replaced_length, b"").unwrap_err();
            error.kind().clone()
        };
        let size_mismatch = |actual| DecodeErrorKind::CountMismatch {
            subject: "decompressed bytes",
            expected: 4,
            actual,
        };
        let copy_before_start = [4, 0, b'a', 1, 9];
        assert_eq!(get_error_kind(&copy_before_start, 1), size_mismatch(5));
        assert!(matches!(
            get_error_kind(&copy_before_start, 2),
            DecodeErrorKind::ValueOutOfRange { actual: 9, .. }
        ));
        let truncated_literal = [4, 3 << 2, b'a'];
        assert_eq!(
            get_error_kind(&truncated_literal, 1),
            DecodeErrorKind::UnexpectedEnd {
                needed: 5,
                remaining: 2
            }
        );
        assert_eq!(get_error_kind(&[4, 0, b'a'], 1), size_mismatch(1));
        assert_eq!(get_error_kind(&[7, 0, b'a'], 1), size_mismatch(7));
    }
}
