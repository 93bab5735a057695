//! Encodes 64-bit integers as `DELTA_BINARY_PACKED`.

use crate::rle::pack_bits;
use crate::thrift::write_varint;

/// The layout that all writers use.
const BLOCK_LEN: usize = 128;
const MINIBLOCK_LEN: usize = 32;
const MINIBLOCK_COUNT: usize = BLOCK_LEN / MINIBLOCK_LEN;

/// Appends the encoding of `values` to `output`. The differences between consecutive values must be
/// within [`u32::MAX`] of each other.
pub(super) fn encode_deltas(values: &[i64], output: &mut Vec<u8>) {
    write_varint(output, BLOCK_LEN as u64);
    write_varint(output, MINIBLOCK_COUNT as u64);
    write_varint(output, values.len() as u64);
    write_zigzag(output, values.first().copied().unwrap_or(0));
    let later_values = values.get(1..).unwrap_or_default();
    for (previous, block) in values.chunks(BLOCK_LEN).zip(later_values.chunks(BLOCK_LEN)) {
        let deltas = block
            .iter()
            .zip(previous)
            .map(|(value, previous)| value - previous);
        let min_delta = deltas.clone().fold(i64::MAX, i64::min);
        let mut offsets = [0; BLOCK_LEN];
        for (offset, delta) in offsets.iter_mut().zip(deltas) {
            *offset = (delta - min_delta) as u32;
        }
        let (miniblocks, _) = offsets.as_chunks::<MINIBLOCK_LEN>();
        let bit_widths: [u8; MINIBLOCK_COUNT] = std::array::from_fn(|index| {
            let used_bits = miniblocks[index]
                .iter()
                .fold(0, |bits, offset| bits | offset);
            (u32::BITS - used_bits.leading_zeros()) as u8
        });
        write_zigzag(output, min_delta);
        output.extend_from_slice(&bit_widths);
        // A miniblock after the last value has the bit width 0, and so no bytes.
        for (miniblock, bit_width) in miniblocks.iter().zip(bit_widths) {
            if bit_width > 0 {
                pack_bits(miniblock, bit_width.into(), output);
            }
        }
    }
}

fn write_zigzag(output: &mut Vec<u8>, value: i64) {
    write_varint(output, ((value << 1) ^ (value >> 63)).cast_unsigned());
}
