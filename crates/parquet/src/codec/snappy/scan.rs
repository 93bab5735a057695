//! Scans over Snappy tags that do not decompress them.

use super::tags::{
    COPY_WITH_1_BYTE_DISTANCE, COPY_WITH_2_BYTE_DISTANCE, COPY_WITH_4_BYTE_DISTANCE, LITERAL,
    MAX_SHORT_LITERAL_LENGTH, parse_tag, truncated_tag_error,
};
use crate::error::DecodeResult;

/// What the first byte determines of a *common* tag: a short literal, or a copy with a distance
/// below 64 KiB.
#[derive(Clone, Copy)]
struct CommonTag {
    /// The number of decompressed bytes, or 0 if the tag is not a common one.
    length: u8,
    /// The bits of the next two bytes that belong to the distance.
    distance_mask: u16,
    /// The bits of the distance that the first byte contains.
    distance_high_bits: u16,
}

/// The [`CommonTag`] for each first byte.
static COMMON_TAGS: [CommonTag; 256] = {
    let mut table = [CommonTag {
        length: 0,
        distance_mask: 0,
        distance_high_bits: 0,
    }; 256];
    let mut first_byte = 0;
    while first_byte < table.len() {
        let entry = &mut table[first_byte];
        let length_field = (first_byte >> 2) as u8;
        match first_byte as u8 & 3 {
            LITERAL if length_field < MAX_SHORT_LITERAL_LENGTH => entry.length = length_field + 1,
            COPY_WITH_1_BYTE_DISTANCE => {
                entry.length = (length_field & 7) + 4;
                entry.distance_mask = 0xff;
                entry.distance_high_bits = (length_field as u16) >> 3 << 8;
            }
            COPY_WITH_2_BYTE_DISTANCE => {
                entry.length = length_field + 1;
                entry.distance_mask = 0xffff;
            }
            _ => {}
        }
        first_byte += 1;
    }
    table
};

/// The start of a tag, as an offset in the tags and the corresponding offset in their output.
#[derive(Clone, Copy)]
pub(super) struct StreamPosition {
    pub(super) tag_offset: usize,
    pub(super) output_offset: usize,
}

/// Advances `position` over `tags` until its output offset reaches `output_limit` or `tags` end.
///
/// Returns the output offset at which the last copy from the first `prefix_length` bytes ends, if
/// there is such a copy.
pub(super) fn find_last_prefix_copy(
    tags: &[u8],
    position: &mut StreamPosition,
    prefix_length: usize,
    output_limit: usize,
) -> DecodeResult<Option<usize>> {
    let mut tag_offset = position.tag_offset;
    let mut output_offset = position.output_offset;
    let mut last_copy_end = None;
    while output_offset < output_limit && tag_offset < tags.len() {
        // The tag type is unpredictable, so the common tags are decoded without a branch on it.
        let (encoded_size, length, distance) = match tags[tag_offset..].first_chunk() {
            Some(&[first_byte, low, high]) if COMMON_TAGS[usize::from(first_byte)].length > 0 => {
                let tag = COMMON_TAGS[usize::from(first_byte)];
                let encoded_size = std::hint::select_unpredictable(
                    first_byte & 3 == LITERAL,
                    (first_byte >> 2) + 2,
                    (first_byte & 3) + 1,
                );
                let distance =
                    u16::from_le_bytes([low, high]) & tag.distance_mask | tag.distance_high_bits;
                (encoded_size.into(), tag.length.into(), distance.into())
            }
            _ => {
                let tag = parse_tag(&tags[tag_offset..])?;
                (tag.encoded_size(), tag.length, tag.distance)
            }
        };
        if distance + prefix_length > output_offset {
            last_copy_end = Some(output_offset + length);
        }
        tag_offset += encoded_size;
        output_offset += length;
    }
    *position = StreamPosition {
        tag_offset,
        output_offset,
    };
    if tag_offset > tags.len() {
        return Err(truncated_tag_error(tag_offset, tags.len()));
    }
    Ok(last_copy_end)
}

/// Returns whether `tags` are complete and contain no copy with a four-byte distance.
pub(super) fn has_only_short_copies(tags: &[u8]) -> bool {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor supports AVX2.
        return unsafe { has_only_short_copies_avx2(tags) };
    }
    has_only_short_copies_scalar(tags)
}

fn has_only_short_copies_scalar(mut tags: &[u8]) -> bool {
    while let Some(first_byte) = tags.first() {
        match parse_tag(tags) {
            Ok(tag) if first_byte & 3 != COPY_WITH_4_BYTE_DISTANCE => {
                tags = &tags[tag.encoded_size()..];
            }
            _ => return false,
        }
    }
    true
}

/// Following tags one by one waits for a load at each. This instead computes, for all bytes of a
/// block at once, where a scan that starts at the byte leaves its 16-byte lane. It then takes one
/// step for each lane.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn has_only_short_copies_avx2(tags: &[u8]) -> bool {
    const BLOCK_SIZE: usize = 256;

    let mut block_start = 0;
    let mut jumps = [0u8; BLOCK_SIZE];
    while let Some(block) = tags
        .get(block_start..)
        .and_then(<[u8]>::first_chunk::<BLOCK_SIZE>)
    {
        let (byte_vectors, _) = block.as_chunks();
        let (jump_vectors, _) = jumps.as_chunks_mut();
        for (bytes, jumps) in byte_vectors.iter().zip(jump_vectors) {
            *jumps = compute_lane_jumps(*bytes);
        }
        let mut offset = 0;
        while let Some(&jump) = jumps.get(offset) {
            offset += match jump {
                // The tag is a long literal, or a copy with a four-byte distance.
                0 => match parse_tag(&tags[block_start + offset..]) {
                    Ok(tag) if tag.distance == 0 => tag.encoded_size(),
                    _ => return false,
                },
                _ => jump.into(),
            };
        }
        block_start += offset;
    }
    tags.get(block_start..)
        .is_some_and(has_only_short_copies_scalar)
}

/// Treats each of `bytes` as the start of a tag, and returns its distance to the first tag that is
/// beyond its 16-byte lane or is not a common tag.
#[cfg(target_arch = "x86_64")]
#[inline]
#[target_feature(enable = "avx2")]
fn compute_lane_jumps(bytes: [u8; 32]) -> [u8; 32] {
    use std::arch::x86_64::*;

    let bytes: __m256i = bytemuck::cast(bytes);
    let splat = |value| _mm256_set1_epi8(value);
    let tag_types = _mm256_and_si256(bytes, splat(3));
    let length_fields = _mm256_and_si256(_mm256_srli_epi16::<2>(bytes), splat(63));
    // The encoded size of each tag, or 0 if it is not a common tag.
    let literal_sizes = _mm256_andnot_si256(
        _mm256_cmpgt_epi8(length_fields, splat(MAX_SHORT_LITERAL_LENGTH as i8 - 1)),
        _mm256_add_epi8(length_fields, splat(2)),
    );
    let copy_sizes = _mm256_shuffle_epi8(_mm256_set1_epi32(0x00_03_02_00), tag_types);
    let is_literal = _mm256_cmpeq_epi8(tag_types, splat(0));
    let encoded_sizes = _mm256_blendv_epi8(copy_sizes, literal_sizes, is_literal);

    let low_indices = 0x0706_0504_0302_0100;
    let high_indices = 0x0f0e_0d0c_0b0a_0908;
    let lane_indices = _mm256_set_epi64x(high_indices, low_indices, high_indices, low_indices);
    let mut next_indices = _mm256_add_epi8(lane_indices, encoded_sizes);
    // Each round doubles the number of tags skipped, and a lane contains at most 8. Adding 0x70
    // makes the shuffle return 0 for an index beyond the lane.
    for _ in 0..3 {
        let shuffle_indices = _mm256_add_epi8(next_indices, splat(0x70));
        let following_indices = _mm256_shuffle_epi8(next_indices, shuffle_indices);
        next_indices = _mm256_max_epu8(next_indices, following_indices);
    }
    bytemuck::cast(_mm256_sub_epi8(next_indices, lane_indices))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectorized_scan_agrees_with_scalar_scan() {
        let mut rng = fastrand::Rng::with_seed(4);
        for case in 0..2000 {
            let may_have_long_copies = case % 2 == 1;
            let mut tags = Vec::new();
            for _ in 0..rng.usize(..300) {
                let stored_length = [rng.u8(..3), rng.u8(..60), rng.u8(..)][rng.usize(..3)];
                match rng.u8(..3) {
                    LITERAL if stored_length < 60 => tags.push(stored_length << 2),
                    LITERAL => tags.extend([60 << 2, stored_length]),
                    copy_type => {
                        tags.push(rng.u8(..64) << 2 | copy_type);
                        tags.extend((0..copy_type).map(|_| rng.u8(1..)));
                        continue;
                    }
                }
                tags.extend((0..=stored_length).map(|_| rng.u8(..)));
                if may_have_long_copies && rng.u8(..50) == 0 {
                    tags.extend([COPY_WITH_4_BYTE_DISTANCE, 1, 0, 1, 0]);
                }
            }
            assert!(may_have_long_copies || has_only_short_copies_scalar(&tags));
            tags.truncate(tags.len().saturating_sub(case % 3));
            assert_eq!(
                has_only_short_copies(&tags),
                has_only_short_copies_scalar(&tags)
            );
        }
    }
}
