//! LZ4 blocks, and the framings that Parquet writers have used for the deprecated `LZ4` codec.
//!
//! Each function returns the size of its output, or `None` on failure.

use std::io::Read;

use crate::io::Buffer;

/// Hadoop's decompressor has a buffer of 256 KiB for a block, before and after decompression.
const MAX_HADOOP_BLOCK_SIZE: usize = 192 << 10;

/// Appends `input` as one raw block. `output` is left longer than the returned size.
pub(super) fn compress_block(input: &[u8], output: &mut Buffer) -> Option<usize> {
    let max_size = lz4_flex::block::get_maximum_output_size(input.len());
    lz4_flex::block::compress_into(input, output.grow_by(max_size)).ok()
}

/// Decompresses the raw block `input` into `output`.
pub(super) fn decompress_block(input: &[u8], output: &mut [u8]) -> Option<usize> {
    lz4_flex::block::decompress_into(input, output).ok()
}

/// Appends `input` as Hadoop frames of one block each. An empty `input` is one empty frame.
pub(super) fn compress_hadoop_frames(input: &[u8], output: &mut Buffer) -> Option<usize> {
    let start = output.len();
    if input.is_empty() {
        compress_hadoop_frame(input, output)?;
    }
    for block in input.chunks(MAX_HADOOP_BLOCK_SIZE) {
        compress_hadoop_frame(block, output)?;
    }
    Some(output.len() - start)
}

fn compress_hadoop_frame(block: &[u8], output: &mut Buffer) -> Option<()> {
    output.extend_from_slice(&(block.len() as u32).to_be_bytes());
    let size_offset = output.len();
    output.grow_by(size_of::<u32>());
    let block_offset = output.len();
    let compressed_size = compress_block(block, output)?;
    output[size_offset..block_offset].copy_from_slice(&(compressed_size as u32).to_be_bytes());
    output.truncate(block_offset + compressed_size);
    Some(())
}

/// Decompresses `input` into `output` as Hadoop frames, an LZ4 frame or a raw block. Writers have
/// stored all three under one codec id.
pub(super) fn decompress_any_framing(input: &[u8], output: &mut [u8]) -> Option<usize> {
    decompress_hadoop_frames(input, output)
        .or_else(|| decompress_lz4_frame(input, output))
        .or_else(|| decompress_block(input, output))
}

fn decompress_lz4_frame(input: &[u8], output: &mut [u8]) -> Option<usize> {
    let mut decoder = lz4_flex::frame::FrameDecoder::new(input);
    decoder.read_exact(output).ok()?;
    Some(output.len())
}

/// A Hadoop frame is its uncompressed size, followed by blocks that add up to that size. Each block
/// is preceded by its compressed size.
fn decompress_hadoop_frames(mut input: &[u8], output: &mut [u8]) -> Option<usize> {
    let mut output_offset = 0;
    while !input.is_empty() {
        let frame_end = output_offset + read_big_endian_size(&mut input)?;
        while output_offset < frame_end {
            let compressed_size = read_big_endian_size(&mut input)?;
            let block = input.split_off(..compressed_size)?;
            output_offset += decompress_block(block, output.get_mut(output_offset..frame_end)?)?;
        }
    }
    (output_offset == output.len()).then_some(output_offset)
}

fn read_big_endian_size(input: &mut &[u8]) -> Option<usize> {
    let (bytes, remaining) = input.split_first_chunk()?;
    *input = remaining;
    Some(u32::from_be_bytes(*bytes) as usize)
}
