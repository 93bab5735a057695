//! Compression and decompression of whole page bodies.

use std::io::{Read, Write};

use super::kind::CompressionCodec;
use super::lz4;
use crate::error::{DecodeError, DecodeResult};
use crate::io::Buffer;

/// No Snappy tag expands by more than this factor: a copy of 3 bytes produces 64.
pub(super) const SNAPPY_MAX_EXPANSION: usize = 22;
/// The most bytes that are allocated ahead of a streaming decompressor's output.
const STREAM_CHUNK_SIZE: usize = 1 << 20;
const BROTLI_INPUT_BUFFER_SIZE: usize = 32 << 10;

/// The working memory of the codecs, which is too expensive to allocate for each page.
#[derive(Default)]
pub(crate) struct CodecContexts {
    snappy_encoder: Option<Box<snap::raw::Encoder>>,
    zstd_decompressor: Option<zstd::bulk::Decompressor<'static>>,
    zstd_compressor: Option<zstd::bulk::Compressor<'static>>,
}

impl CodecContexts {
    /// Decompresses `input` with `codec`, and appends the result to `output`.
    ///
    /// Fails unless the result has `expected_size` bytes. That size comes from the file, so it is
    /// allocated in advance only if it is plausible for the size of `input`.
    pub(crate) fn decompress(
        &mut self,
        codec: CompressionCodec,
        input: &[u8],
        expected_size: usize,
        output: &mut Buffer,
    ) -> DecodeResult<()> {
        // Some writers store an empty body as zero bytes, which is not a valid stream of any codec.
        if expected_size == 0 {
            return Ok(());
        }
        let is_plausible = expected_size <= input.len().saturating_mul(get_max_expansion(codec));
        let actual_size = match codec {
            CompressionCodec::Gzip => {
                let decoder = flate2::bufread::MultiGzDecoder::new(input);
                read_stream(decoder, expected_size, output)
            }
            CompressionCodec::Brotli => {
                let decoder = brotli::Decompressor::new(input, BROTLI_INPUT_BUFFER_SIZE);
                read_stream(decoder, expected_size, output)
            }
            CompressionCodec::Zstd if !is_plausible => zstd::Decoder::with_buffer(input)
                .ok()
                .and_then(|decoder| read_stream(decoder, expected_size, output)),
            _ if !is_plausible => None,
            CompressionCodec::Uncompressed => output.write(input).ok(),
            CompressionCodec::Snappy => snap::raw::Decoder::new()
                .decompress(input, output.grow_by(expected_size))
                .ok(),
            CompressionCodec::Zstd => self
                .zstd_decompressor
                .get_or_insert_default()
                .decompress_to_buffer(input, output.grow_by(expected_size))
                .ok(),
            CompressionCodec::Lz4Raw => lz4::decompress_block(input, output.grow_by(expected_size)),
            CompressionCodec::HadoopLz4 => {
                lz4::decompress_any_framing(input, output.grow_by(expected_size))
            }
        };
        if actual_size == Some(expected_size) {
            Ok(())
        } else {
            Err(decompression_error(
                codec,
                input.len(),
                expected_size,
                actual_size,
            ))
        }
    }

    /// Compresses `input` with `codec` at `level`, and appends the result to `output`.
    pub(crate) fn compress(
        &mut self,
        codec: CompressionCodec,
        level: i32,
        input: &[u8],
        output: &mut Buffer,
    ) -> DecodeResult<()> {
        let start = output.len();
        let compressed_size = match codec {
            CompressionCodec::Uncompressed => output.write(input).ok(),
            CompressionCodec::Snappy => self.compress_snappy(input, output),
            CompressionCodec::Zstd => self.compress_zstd(level, input, output),
            CompressionCodec::Gzip => compress_gzip(level, input, output),
            CompressionCodec::Brotli => compress_brotli(level, input, output),
            CompressionCodec::Lz4Raw => lz4::compress_block(input, output),
            CompressionCodec::HadoopLz4 => lz4::compress_hadoop_frames(input, output),
        };
        let Some(compressed_size) = compressed_size else {
            return Err(DecodeError::invalid(format!(
                "cannot compress a page of {} bytes with {codec:?} at level {level}",
                input.len()
            )));
        };
        output.truncate(start + compressed_size);
        Ok(())
    }

    fn compress_snappy(&mut self, input: &[u8], output: &mut Buffer) -> Option<usize> {
        let encoder = self
            .snappy_encoder
            .get_or_insert_with(|| Box::new(snap::raw::Encoder::new()));
        let max_size = snap::raw::max_compress_len(input.len());
        encoder.compress(input, output.grow_by(max_size)).ok()
    }

    fn compress_zstd(&mut self, level: i32, input: &[u8], output: &mut Buffer) -> Option<usize> {
        let compressor = self.zstd_compressor.get_or_insert_default();
        compressor.set_compression_level(level).ok()?;
        let max_size = zstd::zstd_safe::compress_bound(input.len());
        compressor
            .compress_to_buffer(input, output.grow_by(max_size))
            .ok()
    }
}

fn compress_gzip(level: i32, input: &[u8], output: &mut Buffer) -> Option<usize> {
    let start = output.len();
    let mut encoder = flate2::write::GzEncoder::new(output, flate2::Compression::new(level as u32));
    encoder.write_all(input).ok()?;
    Some(encoder.finish().ok()?.len() - start)
}

fn compress_brotli(level: i32, mut input: &[u8], output: &mut Buffer) -> Option<usize> {
    let window_bits = (input.len().max(1).ilog2() as i32 + 1).clamp(16, 22);
    let parameters = brotli::enc::BrotliEncoderParams {
        quality: level,
        lgwin: window_bits,
        size_hint: input.len(),
        ..Default::default()
    };
    brotli::BrotliCompress(&mut input, output, &parameters).ok()
}

/// Returns the largest ratio of output to input for which the output is allocated in advance. It is
/// the format's limit, except for the codecs that can also be decompressed as a stream.
fn get_max_expansion(codec: CompressionCodec) -> usize {
    match codec {
        CompressionCodec::Uncompressed => 1,
        CompressionCodec::Snappy => SNAPPY_MAX_EXPANSION,
        CompressionCodec::HadoopLz4 | CompressionCodec::Lz4Raw => 255,
        CompressionCodec::Zstd | CompressionCodec::Gzip | CompressionCodec::Brotli => 256,
    }
}

/// Appends `stream` to `output`, and returns its length, or `None` if reading fails. It stops one
/// byte after `expected_size`, and allocates only as bytes arrive.
fn read_stream(stream: impl Read, expected_size: usize, output: &mut Buffer) -> Option<usize> {
    let max_size = expected_size + 1;
    let mut stream = stream.take(max_size as u64);
    let start = output.len();
    let mut size = 0;
    loop {
        let chunk = output.grow_by((max_size - size).min(STREAM_CHUNK_SIZE));
        let read_count = stream.read(chunk).ok()?;
        size += read_count;
        output.truncate(start + size);
        if read_count == 0 {
            return Some(size);
        }
    }
}

/// Returns the error for `input_size` bytes that decompress to `actual_size` bytes, or not at all.
#[cold]
fn decompression_error(
    codec: CompressionCodec,
    input_size: usize,
    expected_size: usize,
    actual_size: Option<usize>,
) -> DecodeError {
    match actual_size {
        Some(actual_size) if actual_size < expected_size => DecodeError::count_mismatch(
            "decompressed bytes",
            expected_size as u64,
            actual_size as u64,
        ),
        _ => DecodeError::invalid(format!(
            "cannot decompress {input_size} bytes with {codec:?} to the declared page size of \
             {expected_size} bytes"
        )),
    }
}
