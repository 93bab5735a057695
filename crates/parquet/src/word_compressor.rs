//! Compresses plain 8-byte values with Snappy, without searching for matches.
//!
//! Where an explode repeats values, nearly all that Snappy finds is in the previous value: the
//! whole of it, or the high bytes of a nearby number. Both are copies from eight bytes back.

use std::hint::select_unpredictable;

use crate::thrift::write_varint;

const WORD_SIZE: usize = 8;
/// One page in this many is also compressed by the codec, to compare the sizes.
const TRIAL_INTERVAL: u32 = 32;
/// The percentage by which a page may exceed the size that the codec achieves.
const MAX_EXCESS_PERCENT: usize = 6;

/// The limits of a literal with a one-byte tag, and of copies with two-byte and three-byte tags.
const MAX_LITERAL_LEN: usize = 60;
const MIN_COPY_LEN: usize = 4;
const MAX_SHORT_COPY_LEN: usize = 11;
const MAX_COPY_LEN: usize = 64;

/// Compresses the values of consecutive pages of one column chunk.
#[derive(Default)]
pub(crate) struct WordCompressor {
    page_count: u32,
    /// Whether the last trial showed that the codec finds little more.
    is_competitive: bool,
    run_starts: Vec<u32>,
    stream: Vec<u8>,
}

impl WordCompressor {
    /// Returns the Snappy stream of the values `plain`, or `None` if the codec should compress them
    /// because it finds more distant matches.
    pub(crate) fn compress_page(&mut self, plain: &[u8]) -> Option<&[u8]> {
        let is_trial = self.page_count.is_multiple_of(TRIAL_INTERVAL);
        self.page_count += 1;
        if !is_trial && !self.is_competitive {
            return None;
        }
        let size = self.write_stream(plain);
        if is_trial {
            let codec_size = snap::raw::Encoder::new().compress_vec(plain).ok()?.len();
            self.is_competitive = size * 100 <= codec_size * (100 + MAX_EXCESS_PERCENT);
        }
        self.is_competitive.then(|| &self.stream[..size])
    }

    /// Writes the stream of `plain` to the start of `self.stream`, and returns its size. The loops
    /// have few branches, because the lengths of the runs are hard to predict.
    fn write_stream(&mut self, plain: &[u8]) -> usize {
        let (words, _) = plain.as_chunks::<WORD_SIZE>();
        self.run_starts.resize(words.len() + 1, 0);
        let run_starts = &mut self.run_starts[..];
        run_starts[0] = 0;
        let mut run_count = usize::from(!words.is_empty());
        for (index, [previous, word]) in (1..).zip(words.array_windows()) {
            run_starts[run_count] = index;
            run_count += usize::from(previous != word);
        }
        run_starts[run_count] = words.len() as u32;

        let mut preamble = Vec::new();
        write_varint(&mut preamble, plain.len() as u64);
        // No value takes more than one byte beyond its own, and blocks are written whole.
        let max_size = preamble.len() + words.len() * (WORD_SIZE + 1) + 2 * WORD_SIZE;
        self.stream.resize(self.stream.len().max(max_size), 0);
        let output = &mut self.stream[..];
        output[..preamble.len()].copy_from_slice(&preamble);
        let mut size = preamble.len();
        // The last tag, if it is a literal. Otherwise its length is 0.
        let mut literal_offset = 0;
        let mut literal_len = 0;
        let mut previous = words.first().map_or(0, |&word| !u64::from_le_bytes(word));
        for &[start, end] in run_starts[..=run_count].array_windows() {
            let word = words[start as usize];
            let value = u64::from_le_bytes(word);
            let shared_len = (value ^ previous).leading_zeros() as usize / 8;
            previous = value;
            let repeated_len = (end - start - 1) as usize * WORD_SIZE;
            let has_copy = shared_len + repeated_len >= MIN_COPY_LEN;
            let shared_len = shared_len * usize::from(has_copy);

            let starts_literal = (literal_len == 0) | (literal_len + WORD_SIZE > MAX_LITERAL_LEN);
            literal_offset = select_unpredictable(starts_literal, size, literal_offset);
            literal_len =
                select_unpredictable(starts_literal, 0, literal_len) + WORD_SIZE - shared_len;
            size += usize::from(starts_literal);
            output[literal_offset] = ((literal_len - 1) << 2) as u8;
            output[size..][..WORD_SIZE].copy_from_slice(&word);
            size += WORD_SIZE - shared_len;

            let mut copy_len = shared_len + repeated_len;
            while copy_len > MAX_COPY_LEN {
                // The remainder is then not below the minimum.
                size += write_copy(&mut output[size..], MAX_COPY_LEN - MIN_COPY_LEN);
                copy_len -= MAX_COPY_LEN - MIN_COPY_LEN;
            }
            size +=
                write_copy(&mut output[size..], copy_len.max(MIN_COPY_LEN)) * usize::from(has_copy);
            literal_len *= usize::from(!has_copy);
        }
        size
    }
}

/// Writes the tag that copies `len` bytes from one word back to `output`, and returns its size.
#[inline(always)]
fn write_copy(output: &mut [u8], len: usize) -> usize {
    let is_short = len <= MAX_SHORT_COPY_LEN;
    let tag = select_unpredictable(
        is_short,
        (len - MIN_COPY_LEN) << 2 | 0b01,
        (len - 1) << 2 | 0b10,
    );
    output[..3].copy_from_slice(&[tag as u8, WORD_SIZE as u8, 0]);
    3 - usize::from(is_short)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streams_decompress_to_their_values() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut compressor = WordCompressor::default();
        for run_count in 0..300 {
            let max_run_len = rng.choice([1, 2, 4, 40]).unwrap();
            let min_shift = rng.u32(..64);
            let mut value = rng.u64(..);
            let mut plain = Vec::new();
            for _ in 0..run_count {
                value ^= rng.u64(..) >> rng.u32(min_shift..64.min(min_shift + 24));
                plain.extend(value.to_le_bytes().repeat(rng.usize(1..=max_run_len)));
            }
            let size = compressor.write_stream(&plain);
            let decompressed = snap::raw::Decoder::new().decompress_vec(&compressor.stream[..size]);
            assert_eq!(decompressed.unwrap(), plain);
        }
    }

    #[test]
    fn values_with_distant_matches_are_left_to_the_codec() {
        let mut rng = fastrand::Rng::with_seed(4);
        let distinct_values: Vec<_> = (0..2000)
            .map(|_| rng.u64(..).to_le_bytes().repeat(2))
            .collect();
        let plain = distinct_values.concat();
        assert!(WordCompressor::default().compress_page(&plain).is_some());
        let plain = distinct_values[..20].concat().repeat(100);
        assert!(WordCompressor::default().compress_page(&plain).is_none());
    }
}
