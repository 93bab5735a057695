//! Replaces the levels of a v1 data page, which are compressed together with its values.
//!
//! If the codec stays the same, Snappy and Zstandard pages keep most of their compressed bytes.
//! Other pages are compressed again.

use super::level_ranges::{LENGTH_PREFIX_SIZE, LevelRanges, PageBody};
use super::rewrite::{BodyBuffers, RewrittenBody};
use super::{PageHeader, PageTransform};
use crate::codec::{CompressionCodec, SnappySplice, zstd};
use crate::error::DecodeResult;
use crate::io::Buffer;
use crate::levels::{LevelMap, convert_bit_packed_to_hybrid};

impl PageBody for &mut dyn PageBody {
    fn read_prefix(&mut self, length: usize) -> DecodeResult<&[u8]> {
        (**self).read_prefix(length)
    }
}

impl BodyBuffers {
    /// Applies the codecs of `transform` to the compressed `body` of the v1 data page with `header`,
    /// and replaces its levels. `self.compressed` must be empty.
    ///
    /// `write_levels` sets the buffer to the new level sections, given the uncompressed body, and
    /// returns the offset of the values in that body.
    pub(super) fn relevel_v1<'a>(
        &mut self,
        header: &PageHeader,
        body: &'a [u8],
        transform: &PageTransform,
        write_levels: impl FnOnce(&mut dyn PageBody, &mut Buffer) -> DecodeResult<usize>,
    ) -> DecodeResult<RewrittenBody<'a>> {
        let Self {
            codecs,
            input,
            uncompressed,
            compressed,
        } = self;
        let input_size = header.uncompressed_size;
        match (transform.input_codec, transform.output_codec) {
            (CompressionCodec::Uncompressed, None) => {
                let values_offset = write_levels(&mut &*body, compressed)?;
                let suffix = &body[values_offset..];
                Ok(RewrittenBody {
                    uncompressed_size: compressed.len() + suffix.len(),
                    suffix,
                })
            }
            (CompressionCodec::Snappy, None) if input_size > 0 => {
                let mut splice = SnappySplice::new(body, input_size, input)?;
                let values_offset = write_levels(&mut splice, uncompressed)?;
                let uncompressed_size = uncompressed.len() + input_size - values_offset;
                Ok(RewrittenBody {
                    uncompressed_size,
                    suffix: splice.replace_prefix(
                        values_offset,
                        uncompressed,
                        codecs,
                        compressed,
                    )?,
                })
            }
            (input_codec, output_codec) => {
                input.truncate(0);
                codecs.decompress(input_codec, body, input_size, input)?;
                let values_offset = write_levels(&mut &input[..], uncompressed)?;
                uncompressed.extend_from_slice(&input[values_offset..]);
                match output_codec {
                    Some(codec) => {
                        codecs.compress(codec.kind, codec.level(), uncompressed, compressed)?;
                    }
                    None => self.compress_like_input(body, input_size, values_offset, transform)?,
                }
                Ok(RewrittenBody {
                    uncompressed_size: self.uncompressed.len(),
                    suffix: &[],
                })
            }
        }
    }

    /// Compresses `self.uncompressed` with the input codec, to about the size of the input `body`.
    ///
    /// `body` decompresses to `input_size` bytes, in which the values start at `values_offset`.
    fn compress_like_input(
        &mut self,
        body: &[u8],
        input_size: usize,
        values_offset: usize,
        transform: &PageTransform,
    ) -> DecodeResult<()> {
        let output_size = self.uncompressed.len();
        // The page may grow by the growth of its levels, plus 2% and a constant.
        let max_growth = output_size.saturating_sub(input_size) + body.len() / 50 + 16;
        let may_splice = transform.input_codec == CompressionCodec::Zstd
            && values_offset <= zstd::MAX_BLOCK_SIZE
            && output_size <= zstd::MAX_SPLICED_FRAME_SIZE;
        if may_splice && self.try_splice_zstd(body, input_size, max_growth, transform) {
            return Ok(());
        }
        self.compress_to_target_size(output_size, body.len() + max_growth, transform)
    }

    /// Compresses only the first block of `self.uncompressed`, and reuses the other blocks of the
    /// Zstandard frame `body`, which decompresses to `input_size` bytes. The first block should
    /// grow by at most `max_growth` bytes.
    ///
    /// Returns whether the frame allows this and the result decompresses to `self.uncompressed`.
    fn try_splice_zstd(
        &mut self,
        body: &[u8],
        input_size: usize,
        max_growth: usize,
        transform: &PageTransform,
    ) -> bool {
        let Some(splice) = zstd::ZstdSplice::new(body, input_size) else {
            return false;
        };
        let output_size = self.uncompressed.len();
        let prefix_length = output_size - (input_size - zstd::MAX_BLOCK_SIZE);
        let target_size = splice.first_block_size() + max_growth;
        if self
            .compress_to_target_size(prefix_length, target_size, transform)
            .is_err()
        {
            return false;
        }
        let Self {
            codecs,
            input: scratch,
            uncompressed,
            compressed,
        } = self;
        std::mem::swap(scratch, compressed);
        compressed.truncate(0);
        if splice
            .write_frame(scratch, output_size, compressed)
            .is_none()
        {
            return false;
        }
        scratch.truncate(0);
        let result = codecs.decompress(CompressionCodec::Zstd, compressed, output_size, scratch);
        result.is_ok() && **scratch == **uncompressed
    }

    /// Compresses the first `length` bytes of `self.uncompressed` into `self.compressed` with the
    /// input codec.
    ///
    /// Files do not record their compression level, so this tries increasing levels until the
    /// result has at most `target_size` bytes. If none does, it keeps the result of the highest.
    fn compress_to_target_size(
        &mut self,
        length: usize,
        target_size: usize,
        transform: &PageTransform,
    ) -> DecodeResult<()> {
        // Data that barely compresses, such as dictionary indices, gains nothing from a high level.
        let first_index = if target_size > length / 10 * 9 {
            0
        } else {
            transform.default_level_index
        };
        let candidate_levels = transform.input_codec.candidate_levels();
        let input = &self.uncompressed[..length];
        for &level in &candidate_levels[first_index.min(candidate_levels.len() - 1)..] {
            self.compressed.truncate(0);
            self.codecs
                .compress(transform.input_codec, level, input, &mut self.compressed)?;
            if self.compressed.len() <= target_size {
                break;
            }
        }
        Ok(())
    }
}

impl PageTransform<'_> {
    /// Sets `output` to the repetition levels of the v1 data page with `header` and `body`, followed by
    /// its definition levels after `map`. Returns the offset of the values in `body`.
    pub(super) fn write_mapped_levels(
        &self,
        header: &PageHeader,
        mut body: &mut dyn PageBody,
        map: &LevelMap,
        output: &mut Buffer,
    ) -> DecodeResult<usize> {
        let LevelRanges {
            repetition,
            definition,
        } = header.find_level_ranges(
            &mut body,
            self.max_repetition_level,
            map.max_input_level(),
        )?;
        let prefix = body.read_prefix(definition.end)?;
        output.truncate(0);
        output.extend_from_slice(&prefix[..repetition.end]);
        output.grow_by(LENGTH_PREFIX_SIZE);
        let levels_start = output.len();
        let levels = &prefix[definition.clone()];
        // Only `BIT_PACKED` levels have no length prefix.
        let is_bit_packed = definition.start == repetition.end && map.max_input_level() > 0;
        if is_bit_packed {
            let hybrid_levels = convert_bit_packed_to_hybrid(levels, map.max_input_level());
            map.map_encoded_levels(&hybrid_levels, header.value_count, output)?;
        } else {
            map.map_encoded_levels(levels, header.value_count, output)?;
        }
        let levels_size = (output.len() - levels_start) as u32;
        output[repetition.end..levels_start].copy_from_slice(&levels_size.to_le_bytes());
        if map.max_output_level() == 0 {
            output.truncate(repetition.end);
        }
        Ok(definition.end)
    }
}
