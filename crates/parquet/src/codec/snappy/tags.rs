//! The encoding of single Snappy tags.

use crate::error::{DecodeError, DecodeErrorKind, DecodeResult};
use crate::io::Buffer;

// The tag types, in the low two bits of the first byte. The other six bits are its length field.
pub(super) const LITERAL: u8 = 0;
pub(super) const COPY_WITH_1_BYTE_DISTANCE: u8 = 1;
pub(super) const COPY_WITH_2_BYTE_DISTANCE: u8 = 2;
pub(super) const COPY_WITH_4_BYTE_DISTANCE: u8 = 3;

/// The longest literal whose length fits in the first byte. A length field of 60 to 63 means that
/// the length follows in 1 to 4 bytes.
pub(super) const MAX_SHORT_LITERAL_LENGTH: u8 = 60;

/// A literal or a copy.
pub(super) struct Tag {
    /// The size of the tag without the bytes of a literal, which follow the header.
    pub(super) header_size: usize,
    /// The number of decompressed bytes.
    pub(super) length: usize,
    /// How far back a copy starts, or 0 for a literal.
    pub(super) distance: usize,
}

impl Tag {
    /// Returns the number of bytes that the tag occupies in the stream.
    pub(super) fn encoded_size(&self) -> usize {
        self.header_size + if self.distance == 0 { self.length } else { 0 }
    }
}

/// Parses the first tag of `tags`. Fails if it is truncated, or is a copy with a distance of 0.
#[inline(always)]
pub(super) fn parse_tag(tags: &[u8]) -> DecodeResult<Tag> {
    let word = match tags.first_chunk() {
        Some(bytes) => u64::from_le_bytes(*bytes),
        None => tags
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let tag_type = word as u8 & 3;
    let length_field = word as usize >> 2 & 63;
    let read_operand = |width: usize| (word >> 8 & ((1 << (8 * width)) - 1)) as usize;
    let tag = match tag_type {
        LITERAL if length_field < MAX_SHORT_LITERAL_LENGTH.into() => Tag {
            header_size: 1,
            length: length_field + 1,
            distance: 0,
        },
        LITERAL => {
            let width = length_field + 1 - usize::from(MAX_SHORT_LITERAL_LENGTH);
            Tag {
                header_size: 1 + width,
                length: read_operand(width).saturating_add(1),
                distance: 0,
            }
        }
        COPY_WITH_1_BYTE_DISTANCE => Tag {
            header_size: 2,
            length: (length_field & 7) + 4,
            distance: length_field >> 3 << 8 | read_operand(1),
        },
        COPY_WITH_2_BYTE_DISTANCE => Tag {
            header_size: 3,
            length: length_field + 1,
            distance: read_operand(2),
        },
        _ => Tag {
            header_size: 5,
            length: length_field + 1,
            distance: read_operand(4),
        },
    };
    let Some(size_after_header) = tags.len().checked_sub(tag.header_size) else {
        return Err(truncated_tag_error(tag.header_size, tags.len()));
    };
    if tag_type == LITERAL {
        if tag.length > size_after_header {
            let encoded_size = tag.header_size.saturating_add(tag.length);
            return Err(truncated_tag_error(encoded_size, tags.len()));
        }
    } else if tag.distance == 0 {
        return Err(zero_distance_error());
    }
    Ok(tag)
}

/// Returns the error for tags that occupy `needed` bytes where only `remaining` are left.
#[cold]
pub(super) fn truncated_tag_error(needed: usize, remaining: usize) -> DecodeError {
    DecodeError::new(DecodeErrorKind::UnexpectedEnd { needed, remaining })
}

#[cold]
fn zero_distance_error() -> DecodeError {
    DecodeError::invalid("a Snappy copy has distance 0, expected at least 1")
}

/// Appends `bytes` to `output` as one literal, unless they are empty.
pub(super) fn write_literal(output: &mut Buffer, bytes: &[u8]) {
    let Some(stored_length) = bytes.len().checked_sub(1) else {
        return;
    };
    if stored_length < MAX_SHORT_LITERAL_LENGTH.into() {
        output.extend_from_slice(&[(stored_length as u8) << 2]);
    } else {
        let width = stored_length.ilog2() as usize / 8 + 1;
        output.extend_from_slice(&[(MAX_SHORT_LITERAL_LENGTH - 1 + width as u8) << 2]);
        output.extend_from_slice(&stored_length.to_le_bytes()[..width]);
    }
    output.extend_from_slice(bytes);
}
