//! The RLE/bit-packing hybrid encoding, which stores levels and dictionary indices.

use bitpacking::{BitPacker, BitPacker1x};
use bytes::{Buf, Bytes};

use crate::error::{DecodeError, DecodeResult};
use crate::thrift::{read_varint, write_varint};

/// The number of values that are packed or unpacked together, in Parquet's own bit order.
pub(crate) const BLOCK_LEN: usize = BitPacker1x::BLOCK_LEN;
/// The longest bit-packed run that is written: whole blocks, with a header of one byte.
const MAX_PACKED_RUN_LEN: usize = 15 * BLOCK_LEN;

#[cold]
pub(crate) fn missing_values_error(missing_count: usize) -> DecodeError {
    DecodeError::invalid(format!(
        "RLE data ends early: {missing_count} more levels or dictionary indices were expected"
    ))
}

/// An incremental decoder that returns any number of values for each call.
#[derive(Clone, Default)]
pub(crate) struct RleDecoder {
    bytes: Bytes,
    bit_width: usize,
    /// The number of values that remain in the current run.
    run_remaining: usize,
    /// The value of the current run, or `None` if the run is bit-packed.
    repeated_value: Option<u32>,
    /// Values of the last unpacked block that have not been returned yet.
    buffered_values: Vec<u32>,
}

impl RleDecoder {
    /// Creates a decoder for `bytes`. Returns an error if `bit_width` exceeds 32.
    pub(crate) fn new(bytes: Bytes, bit_width: usize) -> DecodeResult<Self> {
        if bit_width > 32 {
            return Err(DecodeError::invalid(format!(
                "dictionary index bit width {bit_width} exceeds the maximum of 32"
            )));
        }
        Ok(Self {
            bytes,
            bit_width,
            ..Self::default()
        })
    }

    /// Appends the next `count` values to `output`.
    pub(crate) fn read(&mut self, count: usize, output: &mut Vec<u32>) -> DecodeResult<()> {
        let end = output.len() + count;
        output.append(&mut self.buffered_values);
        let mut input = &self.bytes[..];
        let mut position = output.len();
        output.resize(position.max(end) + BLOCK_LEN, 0);
        while position < end {
            if self.run_remaining == 0 {
                let header =
                    read_varint(&mut input).map_err(|_| missing_values_error(end - position))?;
                self.run_remaining = usize::try_from(header >> 1).unwrap_or(usize::MAX);
                if header & 1 == 0 {
                    let value_bytes = input
                        .split_off(..self.bit_width.div_ceil(8))
                        .ok_or_else(|| missing_values_error(end - position))?;
                    let value = value_bytes
                        .iter()
                        .rfold(0, |high, &low| high << 8 | u32::from(low));
                    self.repeated_value = Some(value);
                } else {
                    // The last run may lack its padding bytes.
                    let available_count = (input.len() * 8)
                        .checked_div(self.bit_width)
                        .unwrap_or(usize::MAX);
                    self.run_remaining = self.run_remaining.saturating_mul(8).min(available_count);
                    self.repeated_value = None;
                }
            }
            let decoded_count = if let Some(value) = self.repeated_value {
                let len = self.run_remaining.min(end - position);
                output[position..position + len].fill(value);
                len
            } else {
                let len = self.run_remaining.min(BLOCK_LEN);
                let block = &mut output[position..position + BLOCK_LEN];
                unpack_block(input, self.bit_width, block);
                input = &input[(len * self.bit_width).div_ceil(8)..];
                len
            };
            position += decoded_count;
            self.run_remaining -= decoded_count;
        }
        self.buffered_values
            .extend_from_slice(&output[end..position]);
        output.truncate(end);
        self.bytes.advance(self.bytes.len() - input.len());
        Ok(())
    }
}

/// Unpacks one block from `bytes`, which are padded with zeros if they are too short.
pub(crate) fn unpack_block(bytes: &[u8], bit_width: usize, block: &mut [u32]) {
    if bytes.len() >= 4 * bit_width {
        BitPacker1x.decompress(bytes, block, bit_width as u8);
    } else {
        let mut padded = [0; 4 * BLOCK_LEN];
        padded[..bytes.len()].copy_from_slice(bytes);
        BitPacker1x.decompress(&padded, block, bit_width as u8);
    }
}

/// Appends the hybrid encoding of `values`, which must fit in `bit_width` bits, to `output`.
pub(crate) fn encode_hybrid(values: &[u32], bit_width: usize, output: &mut Vec<u8>) {
    // An RLE run must save more bytes than the run headers that it adds.
    let min_run_len = if bit_width > 2 { 8 } else { 32 };
    let mut encoded_count = 0;
    let mut position = 0;
    while let Some(group) = values.get(position..position + min_run_len) {
        let run_value = group[0];
        let is_uniform = |block: &[u32]| {
            let different_bits = block
                .iter()
                .fold(0, |bits, value| bits | (value ^ run_value));
            different_bits == 0
        };
        if run_value != group[min_run_len - 1] || !is_uniform(group) {
            position += min_run_len;
            continue;
        }
        write_packed_runs(&values[encoded_count..position], bit_width, output);
        let (blocks, _) = values[position..].as_chunks::<BLOCK_LEN>();
        let block_count = blocks.iter().take_while(|block| is_uniform(*block)).count();
        let tail = &values[position + block_count * BLOCK_LEN..];
        let tail_len = tail.iter().take_while(|&&value| value == run_value).count();
        let run_len = block_count * BLOCK_LEN + tail_len;
        write_varint(output, (run_len as u64) << 1);
        output.extend_from_slice(&run_value.to_le_bytes()[..bit_width.div_ceil(8)]);
        position += run_len;
        encoded_count = position;
    }
    write_packed_runs(&values[encoded_count..], bit_width, output);
}

/// Appends the level section of a v1 data page to `output`: a 4-byte length, then `levels`.
pub(crate) fn encode_v1_levels(levels: &[u32], bit_width: usize, output: &mut Vec<u8>) {
    let start = output.len() + 4;
    output.resize(start, 0);
    encode_hybrid(levels, bit_width, output);
    let len = (output.len() - start) as u32;
    output[start - 4..start].copy_from_slice(&len.to_le_bytes());
}

fn write_packed_runs(values: &[u32], bit_width: usize, output: &mut Vec<u8>) {
    for run in values.chunks(MAX_PACKED_RUN_LEN) {
        output.push((run.len().div_ceil(8) << 1 | 1) as u8);
        pack_bits(run, bit_width, output);
    }
}

/// Appends the plain encoding of `booleans`, each of which is a byte, to `output`.
pub(crate) fn pack_booleans(booleans: &[u8], output: &mut Vec<u8>) {
    let bits: Vec<u32> = booleans.iter().map(|&byte| byte.into()).collect();
    pack_bits(&bits, 1, output);
}

/// Appends `values` to `output`, bit-packed in whole groups of eight and without a header.
pub(crate) fn pack_bits(values: &[u32], bit_width: usize, output: &mut Vec<u8>) {
    let start = output.len();
    let (blocks, remainder) = values.as_chunks::<BLOCK_LEN>();
    let mut last_block = [0; BLOCK_LEN];
    last_block[..remainder.len()].copy_from_slice(remainder);
    let last_block = (!remainder.is_empty()).then_some(&last_block);
    output.resize(start + (blocks.len() + 1) * 4 * bit_width, 0);
    let mut position = start;
    for block in blocks.iter().chain(last_block) {
        position += BitPacker1x.compress(block, &mut output[position..], bit_width as u8);
    }
    output.truncate(start + values.len().div_ceil(8) * bit_width);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::levels::reference;

    #[test]
    fn round_trips_every_bit_width_with_any_read_size() {
        let mut rng = fastrand::Rng::with_seed(1);
        for bit_width in (1..=32).flat_map(|bit_width| [bit_width; 6]) {
            let mut values = Vec::new();
            for _ in 0..rng.usize(..700) {
                let is_run = rng.u8(..100) == 0;
                let run_len = if is_run { rng.usize(..200) } else { 1 };
                let value = rng.u32(..) >> (32 - bit_width);
                values.extend(std::iter::repeat_n(value, run_len));
            }
            let mut bytes = Vec::new();
            encode_hybrid(&values, bit_width, &mut bytes);
            if bit_width <= 8 {
                let reference = reference::decode_levels(&bytes, bit_width, values.len()).unwrap();
                let reference: Vec<_> = reference.into_iter().map(u32::from).collect();
                assert_eq!(reference, values);
            }
            let mut decoder = RleDecoder::new(bytes.into(), bit_width).unwrap();
            let mut decoded = Vec::new();
            while decoded.len() < values.len() {
                let count = rng.usize(..90).min(values.len() - decoded.len());
                decoder.read(count, &mut decoded).unwrap();
            }
            assert_eq!(decoded, values, "bit width {bit_width}");
            // Padding adds at most 7 values.
            assert!(decoder.read(8, &mut decoded).is_err());
        }
    }

    #[test]
    fn decodes_specification_example_without_padding() {
        let bytes = vec![0b11, 0b1000_1000, 0b1100_0110];
        let mut decoder = RleDecoder::new(bytes.into(), 3).unwrap();
        let mut decoded = Vec::new();
        decoder.read(5, &mut decoded).unwrap();
        assert_eq!(decoded, [0, 1, 2, 3, 4]);
        assert_eq!(decoder.read(1, &mut decoded), Err(missing_values_error(1)));
    }
}
