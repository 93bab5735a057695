//! Reads the prefix lengths of a DELTA_BYTE_ARRAY page, which determine how much it expands.

use bitpacking::{BitPacker, BitPacker1x};

use crate::thrift::read_varint;

/// The number of values that are unpacked together. The length of a miniblock is a multiple of it.
const GROUP_LEN: usize = BitPacker1x::BLOCK_LEN;

/// Decodes the DELTA_BINARY_PACKED lengths at the start of `bytes`.
///
/// Returns `None` if they are malformed, or if there are more than `max_count`.
pub(super) fn decode_prefix_lengths(mut bytes: &[u8], max_count: usize) -> Option<Vec<u32>> {
    let block_len = read_count(&mut bytes)?;
    let miniblock_count = read_count(&mut bytes)?;
    let count = read_count(&mut bytes)?;
    let mut length = read_zigzag(&mut bytes)?;
    let groups_per_miniblock = block_len.checked_div(miniblock_count)? / GROUP_LEN;
    if count > max_count || (count > 1 && groups_per_miniblock == 0) {
        return None;
    }
    let mut lengths = vec![length];
    while lengths.len() < count {
        let min_delta = read_zigzag(&mut bytes)?;
        let bit_widths = bytes.split_off(..miniblock_count)?;
        for &bit_width in bit_widths {
            let group_count = count.saturating_sub(lengths.len()).div_ceil(GROUP_LEN);
            for _ in 0..group_count.min(groups_per_miniblock) {
                for delta in unpack_group(&mut bytes, bit_width)? {
                    length = length.wrapping_add(min_delta).wrapping_add(delta);
                    lengths.push(length);
                }
            }
        }
    }
    lengths.truncate(count);
    Some(lengths)
}

fn read_count(bytes: &mut &[u8]) -> Option<usize> {
    usize::try_from(read_varint(bytes).ok()?).ok()
}

/// Reads a zigzag varint, modulo 2^32.
fn read_zigzag(bytes: &mut &[u8]) -> Option<u32> {
    let encoded = read_varint(bytes).ok()?;
    Some(((encoded >> 1) ^ (encoded & 1).wrapping_neg()) as u32)
}

/// Reads [`GROUP_LEN`] values of `bit_width` bits.
fn unpack_group(bytes: &mut &[u8], bit_width: u8) -> Option<[u32; GROUP_LEN]> {
    if bit_width > 32 {
        return None;
    }
    let packed_values = bytes.split_off(..usize::from(bit_width) * GROUP_LEN / 8)?;
    let mut values = [0; GROUP_LEN];
    BitPacker1x.decompress(packed_values, &mut values, bit_width);
    Some(values)
}
