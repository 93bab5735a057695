//! Counts and concatenates levels in the hybrid encoding without expanding their runs.

use bytes::Bytes;

use crate::column::decode_levels;
use crate::error::DecodeResult;
use crate::levels::get_bit_width;
use crate::rle::{self, BLOCK_LEN, RleDecoder};
use crate::thrift::{read_varint, write_varint};

/// The levels of a smaller page are encoded again with those of its neighbors, which saves space.
const MIN_COPIED_LEVEL_COUNT: usize = 512;
/// The number of packed levels that are unpacked and counted at a time.
const COUNTED_BATCH_LEN: usize = 16 * BLOCK_LEN;

/// The validated repetition or definition levels of one page.
#[derive(Clone, Default)]
pub(super) struct PageLevels {
    encoded: Bytes,
    bit_width: usize,
    count: usize,
    /// The runs that have no padding are `encoded[..unpadded_size]`.
    unpadded_size: usize,
    /// The remaining levels, in runs without padding.
    last_runs: Vec<u8>,
    /// The number of entries that have each level. Empty if the maximum level is zero.
    histogram: Vec<u64>,
}

impl PageLevels {
    /// Validates and counts the first `count` levels in `encoded`, which are at most `max_level`.
    /// Errors call them `level_name`. `packed` is a reusable buffer.
    pub(super) fn new(
        encoded: Bytes,
        count: usize,
        max_level: u8,
        level_name: &'static str,
        packed: &mut Vec<u8>,
    ) -> DecodeResult<Self> {
        let mut levels = Self {
            bit_width: get_bit_width(max_level),
            count,
            ..Self::default()
        };
        if max_level > 0 {
            levels.histogram = vec![0; usize::from(max_level) + 1];
            packed.clear();
            levels.scan_runs(&encoded, packed)?;
            levels.encoded = encoded;
            if levels.histogram.iter().sum::<u64>() != count as u64 {
                let mut decoder = levels.create_decoder();
                // Decoding them returns the error that names the level above the maximum.
                for start in (0..count).step_by(COUNTED_BATCH_LEN) {
                    let len = COUNTED_BATCH_LEN.min(count - start);
                    decode_levels(&mut decoder, level_name, max_level, len, &mut Vec::new())?;
                }
            }
        }
        Ok(levels)
    }

    /// Encodes `levels`, which are valid levels of at most `max_level`.
    pub(super) fn from_levels(levels: &[u32], max_level: u8) -> DecodeResult<Self> {
        let mut encoded = Vec::new();
        if max_level > 0 {
            rle::encode_hybrid(levels, get_bit_width(max_level), &mut encoded);
        }
        Self::new(
            encoded.into(),
            levels.len(),
            max_level,
            "level",
            &mut Vec::new(),
        )
    }

    /// Adds the levels in `encoded` to the histogram, and finds the padding. A level above the
    /// maximum is not counted.
    fn scan_runs(&mut self, encoded: &[u8], packed: &mut Vec<u8>) -> DecodeResult<()> {
        let bit_width = self.bit_width;
        let mut input = encoded;
        let mut remaining_count = self.count;
        let mut packed_count = 0;
        while remaining_count > 0 {
            let truncation_error = || rle::missing_values_error(remaining_count);
            let header = read_varint(&mut input).map_err(|_| truncation_error())?;
            let is_packed = header & 1 == 1;
            let declared_count = (header >> 1).saturating_mul(if is_packed { 8 } else { 1 });
            let run_count = declared_count.min(remaining_count as u64) as usize;
            let size = if is_packed {
                (run_count * bit_width).div_ceil(8)
            } else {
                1
            };
            let run = input.get(..size).ok_or_else(truncation_error)?;
            if is_packed {
                // Most runs are short, and a copy of a constant size needs no call.
                match input.first_chunk::<16>() {
                    Some(block) if size <= block.len() => {
                        packed.extend_from_slice(block);
                        packed.truncate(packed.len() - block.len() + size);
                    }
                    _ => packed.extend_from_slice(run),
                }
                packed_count += run_count;
            } else if let Some(count) = self.histogram.get_mut(usize::from(run[0])) {
                *count += run_count as u64;
            }
            input = &input[size..];
            remaining_count -= run_count;
            if declared_count == run_count as u64 {
                self.unpadded_size = encoded.len() - input.len();
            } else if is_packed {
                self.write_last_packed_run(run, run_count);
            } else {
                write_repeated_run(&mut self.last_runs, run[0], run_count);
            }
        }
        self.count_packed_levels(packed, packed_count);
        Ok(())
    }

    /// Sets `last_runs` to the first `count` levels of the bit-packed `run`.
    fn write_last_packed_run(&mut self, run: &[u8], count: usize) {
        let (groups, partial_group) = run.split_at(count / 8 * self.bit_width);
        if !groups.is_empty() {
            write_varint(&mut self.last_runs, (count as u64 / 8) << 1 | 1);
            self.last_runs.extend_from_slice(groups);
        }
        let mut block = [0; BLOCK_LEN];
        rle::unpack_block(partial_group, self.bit_width, &mut block);
        for levels in block[..count % 8].chunk_by(u32::eq) {
            write_repeated_run(&mut self.last_runs, levels[0] as u8, levels.len());
        }
    }

    /// Adds the first `count` bit-packed levels of `packed` to the histogram.
    fn count_packed_levels(&mut self, packed: &[u8], mut count: usize) {
        let block_size = BLOCK_LEN / 8 * self.bit_width;
        let mut levels = [0; COUNTED_BATCH_LEN];
        let mut bytes = [0; COUNTED_BATCH_LEN];
        for batch in packed.chunks(COUNTED_BATCH_LEN / BLOCK_LEN * block_size) {
            for (block, output) in batch
                .chunks(block_size)
                .zip(levels.as_chunks_mut::<BLOCK_LEN>().0)
            {
                rle::unpack_block(block, self.bit_width, output);
            }
            let bytes = &mut bytes[..count.min(COUNTED_BATCH_LEN)];
            count -= bytes.len();
            for (byte, &level) in bytes.iter_mut().zip(&levels) {
                *byte = level as u8;
            }
            for (level, total) in (0..).zip(&mut self.histogram) {
                // Sums that fit in a byte are vectorized 16 at a time.
                let count_level = |bytes: &[u8]| {
                    bytes
                        .iter()
                        .map(|&byte| u8::from(byte == level))
                        .sum::<u8>()
                };
                *total += bytes
                    .chunks(128)
                    .map(|bytes| u64::from(count_level(bytes)))
                    .sum::<u64>();
            }
        }
    }

    /// Returns the number of entries that have `level`.
    pub(super) fn count_level(&self, level: u8) -> usize {
        self.histogram
            .get(usize::from(level))
            .map_or(self.count, |&count| count as usize)
    }

    pub(super) fn histogram(&self) -> &[u64] {
        &self.histogram
    }

    /// Returns whether the first level is above zero.
    pub(super) fn starts_above_zero(&self) -> DecodeResult<bool> {
        let mut first_level = Vec::new();
        if self.bit_width > 0 && self.count > 0 {
            self.create_decoder().read(1, &mut first_level)?;
        }
        Ok(first_level.first().is_some_and(|&level| level > 0))
    }

    pub(super) fn create_decoder(&self) -> RleDecoder {
        RleDecoder::new(self.encoded.clone(), self.bit_width).expect("a level has at most 8 bits")
    }
}

fn write_repeated_run(output: &mut Vec<u8>, level: u8, count: usize) {
    write_varint(output, (count as u64) << 1);
    output.push(level);
}

/// The repetition or definition levels of an output page.
#[derive(Default)]
pub(super) struct LevelBuffer {
    /// Runs without padding.
    encoded: Vec<u8>,
    /// The levels that follow `encoded`.
    pending: Vec<u32>,
    /// The number of entries that have each level. Empty if the maximum level is zero.
    histogram: Vec<u64>,
}

impl LevelBuffer {
    pub(super) fn append(&mut self, levels: &PageLevels) -> DecodeResult<()> {
        if levels.histogram.is_empty() {
            return Ok(());
        }
        self.histogram.resize(levels.histogram.len(), 0);
        for (total, count) in self.histogram.iter_mut().zip(&levels.histogram) {
            *total += count;
        }
        if levels.count >= MIN_COPIED_LEVEL_COUNT {
            self.encode_pending()?;
            self.append_runs(levels);
        } else {
            levels
                .create_decoder()
                .read(levels.count, &mut self.pending)?;
            if self.pending.len() >= 2 * MIN_COPIED_LEVEL_COUNT {
                self.encode_pending()?;
            }
        }
        Ok(())
    }

    fn append_runs(&mut self, levels: &PageLevels) {
        self.encoded
            .extend_from_slice(&levels.encoded[..levels.unpadded_size]);
        self.encoded.extend_from_slice(&levels.last_runs);
    }

    fn encode_pending(&mut self) -> DecodeResult<()> {
        if !self.pending.is_empty() {
            let max_level = (self.histogram.len() - 1) as u8;
            self.append_runs(&PageLevels::from_levels(&self.pending, max_level)?);
            self.pending.clear();
        }
        Ok(())
    }

    /// Appends the level section of a v1 page to `output`, and returns the histogram.
    pub(super) fn finish(mut self, output: &mut Vec<u8>) -> Vec<u64> {
        if let Some(max_level) = self.histogram.len().checked_sub(1) {
            rle::encode_hybrid(
                &self.pending,
                get_bit_width(max_level as u8),
                &mut self.encoded,
            );
            output.extend_from_slice(&(self.encoded.len() as u32).to_le_bytes());
            output.extend_from_slice(&self.encoded);
        }
        self.histogram
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::DecodeError;
    use crate::levels::reference;

    #[test]
    fn concatenated_pages_decode_to_all_their_levels() {
        let mut rng = fastrand::Rng::with_seed(1);
        for max_level in [1, 2, 3, 5, 9, 100].repeat(10) {
            let mut buffer = LevelBuffer::default();
            let mut expected = Vec::new();
            for _ in 0..rng.usize(1..8) {
                let mut levels = Vec::new();
                for _ in 0..rng.usize(..300) {
                    let run_len = if rng.u8(..20) == 0 {
                        rng.usize(..100)
                    } else {
                        1
                    };
                    levels.extend(std::iter::repeat_n(
                        u32::from(rng.u8(..=max_level)),
                        run_len,
                    ));
                }
                let mut encoded = Vec::new();
                rle::encode_hybrid(&levels, get_bit_width(max_level), &mut encoded);
                // The last run may be longer than the page.
                levels.truncate(levels.len().saturating_sub(rng.usize(..40)));
                let page = PageLevels::new(
                    encoded.into(),
                    levels.len(),
                    max_level,
                    "level",
                    &mut Vec::new(),
                );
                buffer.append(&page.unwrap()).unwrap();
                expected.extend(levels.into_iter().map(|level| level as u8));
            }
            let mut section = Vec::new();
            let histogram = buffer.finish(&mut section);
            let actual =
                reference::decode_levels(&section[4..], get_bit_width(max_level), expected.len());
            assert_eq!(actual.unwrap(), expected);
            for (level, count) in (0..).zip(histogram) {
                assert_eq!(
                    count,
                    expected.iter().filter(|&&actual| actual == level).count() as u64
                );
            }
        }
    }

    #[test]
    fn level_above_the_maximum_is_rejected() {
        for encoded in [vec![2 << 1, 3], vec![0b11, 0b1100, 0]] {
            let error = PageLevels::new(encoded.into(), 2, 2, "level", &mut Vec::new()).err();
            assert_eq!(
                error,
                Some(DecodeError::value_out_of_range("level", 0..=2, 3))
            );
        }
    }
}
