//! Maps levels in the RLE/bit-packing hybrid encoding run by run, without decoding them.

use super::kernel::{BLOCK_BYTES, BLOCK_GROUPS, BLOCK_LEVELS, LevelKernel, PortableKernel};
use super::{INVALID_LEVEL, LevelMap, get_bit_width};
use crate::error::{DecodeError, DecodeResult};
use crate::io::Buffer;
use crate::thrift::{read_varint, write_varint};

impl LevelMap {
    /// Maps the first `level_count` hybrid-encoded levels of `input`, and appends them to `output`
    /// in the same encoding. Input or output levels whose maximum is zero take no bytes.
    pub(crate) fn map_encoded_levels(
        &self,
        input: &[u8],
        level_count: usize,
        output: &mut Buffer,
    ) -> DecodeResult<()> {
        #[cfg(target_arch = "x86_64")]
        if let Some(kernel) = super::kernel::Avx2Kernel::try_new(self) {
            return kernel.with_target_features(
                #[inline(always)]
                |kernel| self.map_with_kernel(kernel, input, level_count, output),
            );
        }
        self.map_with_kernel(&PortableKernel { map: self }, input, level_count, output)
    }

    /// Like [`Self::map_encoded_levels`], with `kernel` for the bit-packed runs.
    #[inline(always)]
    pub(super) fn map_with_kernel(
        &self,
        kernel: &impl LevelKernel,
        input: &[u8],
        level_count: usize,
        output: &mut Buffer,
    ) -> DecodeResult<()> {
        let start = output.len();
        let input_width = get_bit_width(self.max_input_level);
        let output_width = get_bit_width(self.max_output_level);
        // A run grows at most by the ratio of the bit widths. Two more blocks are needed, because
        // the last run may be padded and the kernel writes whole blocks.
        let growth_factor = output_width.div_ceil(input_width.max(1)).max(1);
        let reserved = output.grow_by(input.len() * growth_factor + 2 * BLOCK_BYTES);
        let length = match input_width {
            0 if level_count == 0 => 0,
            0 => write_rle_run(reserved, 0, level_count, self.table[0]),
            _ => self.map_runs(kernel, input, level_count, reserved)?,
        };
        output.truncate(if output_width == 0 {
            start
        } else {
            start + length
        });
        Ok(())
    }

    /// Maps the runs of `input` that contain `level_count` levels to the start of `output`.
    /// Returns the number of bytes written.
    #[inline(always)]
    fn map_runs(
        &self,
        kernel: &impl LevelKernel,
        input: &[u8],
        level_count: usize,
        output: &mut [u8],
    ) -> DecodeResult<usize> {
        let input_width = get_bit_width(self.max_input_level);
        let output_width = get_bit_width(self.max_output_level);
        let get_offset = |unread: &[u8]| input.len() - unread.len();
        let mut unread = input;
        let mut remaining_count = level_count;
        let mut output_offset = 0;
        while remaining_count > 0 {
            let Ok(header) = read_varint(&mut unread) else {
                let offset = get_offset(unread);
                return Err(missing_levels_error(offset, level_count, remaining_count));
            };
            let run_length = (header >> 1).min(remaining_count as u64) as usize;
            if header & 1 == 0 {
                let Some(&level) = unread.split_off_first() else {
                    let offset = input.len();
                    return Err(missing_levels_error(offset, level_count, remaining_count));
                };
                match self.table.get(usize::from(level)) {
                    _ if run_length == 0 => {}
                    None | Some(&INVALID_LEVEL) => {
                        return Err(self.invalid_level_error(level, get_offset(unread) - 1));
                    }
                    Some(&level) => {
                        output_offset = write_rle_run(output, output_offset, run_length, level);
                    }
                }
                remaining_count -= run_length;
            } else if run_length > 0 {
                // The last run may declare more groups than the page has levels for, and may omit
                // the bytes of its padding.
                let packed_count = remaining_count.min(run_length * 8);
                let group_count = packed_count.div_ceil(8);
                let packed_size = (packed_count * input_width).div_ceil(8);
                if packed_size > unread.len() {
                    let offset = get_offset(unread);
                    return Err(DecodeError::unexpected_end(
                        offset,
                        packed_size,
                        unread.len(),
                    ));
                }
                output_offset = write_run_header(output, output_offset, group_count << 1 | 1);
                let packed_output = &mut output[output_offset..];
                let result = map_bit_packed_run(
                    kernel,
                    unread,
                    packed_count,
                    packed_output,
                    input_width,
                    output_width,
                );
                if let Err(level_index) = result {
                    return Err(self.packed_level_error(input, get_offset(unread), level_index));
                }
                unread = unread.get(group_count * input_width..).unwrap_or_default();
                output_offset += group_count * output_width;
                remaining_count -= packed_count;
            }
        }
        Ok(output_offset)
    }

    /// Returns the error for the input `level` at `offset`, which has no output level.
    #[cold]
    fn invalid_level_error(&self, level: u8, offset: usize) -> DecodeError {
        DecodeError::invalid_definition_level(level.into(), self.max_input_level)
            .with_offset(offset)
    }

    /// Returns the error for the level `level_index` of the bit-packed levels that start at
    /// `run_offset` in `input`.
    #[cold]
    #[inline(never)]
    fn packed_level_error(
        &self,
        input: &[u8],
        run_offset: usize,
        level_index: usize,
    ) -> DecodeError {
        let bit_width = get_bit_width(self.max_input_level);
        let first_bit = level_index * bit_width;
        let offset = run_offset + first_bit / 8;
        let next_byte = input.get(offset + 1).copied().unwrap_or(0);
        let bits = u16::from_le_bytes([input[offset], next_byte]) >> (first_bit % 8);
        self.invalid_level_error((bits & ((1 << bit_width) - 1)) as u8, offset)
    }
}

/// Returns the error for runs that end at `offset` with `missing_count` of `expected_count` levels
/// still to come.
#[cold]
fn missing_levels_error(offset: usize, expected_count: usize, missing_count: usize) -> DecodeError {
    let actual_count = expected_count - missing_count;
    DecodeError::count_mismatch(
        "definition levels",
        expected_count as u64,
        actual_count as u64,
    )
    .with_offset(offset)
}

/// Maps `level_count` bit-packed levels from `input` to `output`, which must have space for a whole
/// last block. The error is the index of the first level that has no output level.
#[inline(always)]
fn map_bit_packed_run(
    kernel: &impl LevelKernel,
    input: &[u8],
    level_count: usize,
    output: &mut [u8],
    input_width: usize,
    output_width: usize,
) -> Result<(), usize> {
    let mut group_index = 0;
    let mut remaining_count = level_count;
    loop {
        let unread = &input[group_index * input_width..];
        let output_block = output[group_index * output_width..]
            .first_chunk_mut()
            .expect("the output has space for a whole last block");
        let invalid_mask = match unread.first_chunk() {
            Some(block) => kernel.map_block(block, output_block),
            None => kernel.map_block(&pad_block(unread), output_block),
        };
        let first_invalid_index = invalid_mask.trailing_zeros() as usize;
        if first_invalid_index < remaining_count.min(BLOCK_LEVELS) {
            return Err(group_index * 8 + first_invalid_index);
        }
        if remaining_count <= BLOCK_LEVELS {
            return Ok(());
        }
        group_index += BLOCK_GROUPS;
        remaining_count -= BLOCK_LEVELS;
    }
}

/// Returns `bytes`, which are fewer than a block, followed by zeros.
#[cold]
fn pad_block(bytes: &[u8]) -> [u8; BLOCK_BYTES] {
    let mut block = [0; BLOCK_BYTES];
    block[..bytes.len()].copy_from_slice(bytes);
    block
}

/// Writes `run_length` repetitions of `level` at `offset`, and returns the offset after the run.
#[inline(always)]
fn write_rle_run(output: &mut [u8], offset: usize, run_length: usize, level: u8) -> usize {
    let offset = write_run_header(output, offset, run_length << 1);
    output[offset] = level;
    offset + 1
}

/// Writes `header` as a varint at `offset`, and returns the offset after it.
#[inline(always)]
fn write_run_header(output: &mut [u8], mut offset: usize, mut header: usize) -> usize {
    while header >= 0x80 {
        output[offset] = header as u8 | 0x80;
        offset += 1;
        header >>= 7;
    }
    output[offset] = header as u8;
    offset + 1
}

/// Converts levels of at most `max_level` from the deprecated `BIT_PACKED` encoding, which fills
/// each byte from its most significant bit, to one bit-packed run of the hybrid encoding.
pub(crate) fn convert_bit_packed_to_hybrid(packed: &[u8], max_level: u8) -> Vec<u8> {
    let bit_width = get_bit_width(max_level);
    let mut run = Vec::new();
    write_varint(&mut run, (packed.len().div_ceil(bit_width) << 1 | 1) as u64);
    for group in packed.chunks(bit_width) {
        let mut bytes = [0; 8];
        bytes[..group.len()].copy_from_slice(group);
        let word = u64::from_be_bytes(bytes);
        let mut reordered = 0;
        for lane in 0..8 {
            let level = word << (lane * bit_width) >> (64 - bit_width);
            reordered |= level << (lane * bit_width);
        }
        run.extend(&reordered.to_le_bytes()[..bit_width]);
    }
    run
}
