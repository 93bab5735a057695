//! Word-wise kernels for two validity bitmaps that have the same bit offset.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};

use super::simd::InstructionSet;

/// The number of bytes that the subset test compares between two checks for an early exit.
const BLOCK_BYTES: usize = 128;

/// Two non-empty validity bitmaps of equal length that start at the same bit of their first bytes.
pub(super) struct AlignedBitmaps<'a> {
    left: &'a [u8],
    right: &'a [u8],
    /// The index of the first bit in the first byte.
    bit_offset: usize,
    bit_count: usize,
}

/// The location of a computed validity bitmap in a vector of words.
pub(super) struct BitmapRange {
    word_range: Range<usize>,
    /// The bits of the bitmap, relative to the start of `word_range`.
    bit_range: Range<usize>,
    null_count: usize,
}

impl<'a> AlignedBitmaps<'a> {
    /// Returns `None` if `left` and `right` are empty, or differ in length or in bit offset.
    pub(super) fn new(left: &'a NullBuffer, right: &'a NullBuffer) -> Option<Self> {
        let bit_offset = left.offset() % 8;
        let bit_count = left.len();
        if bit_offset != right.offset() % 8 || bit_count != right.len() || bit_count == 0 {
            return None;
        }
        let byte_count = (bit_offset + bit_count).div_ceil(8);
        Some(Self {
            left: &left.validity()[left.offset() / 8..][..byte_count],
            right: &right.validity()[right.offset() / 8..][..byte_count],
            bit_offset,
            bit_count,
        })
    }

    /// Returns the number of 64-bit words that [`Self::append_null_union`] appends.
    pub(super) fn word_count(&self) -> usize {
        self.left.len().div_ceil(8)
    }

    /// Returns whether the word after the first byte has a bit that is set only in `left`. For
    /// unrelated bitmaps it nearly always has.
    pub(super) fn first_word_disproves_subset(&self) -> bool {
        self.left.len() > 9
            && iter_words(&self.left[1..9])
                .zip(iter_words(&self.right[1..9]))
                .any(|(left, right)| left & !right != 0)
    }

    /// Returns whether every bit that is set in `left` is set in `right`.
    #[inline(always)]
    pub(super) fn is_subset(&self) -> bool {
        let last_index = self.left.len() - 1;
        let get_extra_bits = |index: usize| self.left[index] & !self.right[index];
        let first_mask = u8::MAX << self.bit_offset;
        let last_mask = u8::MAX >> (self.left.len() * 8 - self.bit_offset - self.bit_count);
        if last_index == 0 {
            return get_extra_bits(0) & first_mask & last_mask == 0;
        }
        if (get_extra_bits(0) & first_mask) | (get_extra_bits(last_index) & last_mask) != 0 {
            return false;
        }
        // Full bytes at the ends are compared again, so that a typical bitmap has no partial block.
        let full_bytes =
            usize::from(first_mask != u8::MAX)..last_index + usize::from(last_mask == u8::MAX);
        let (left_blocks, left_tail) = self.left[full_bytes.clone()].as_chunks::<BLOCK_BYTES>();
        let (right_blocks, right_tail) = self.right[full_bytes].as_chunks::<BLOCK_BYTES>();
        for (left_block, right_block) in left_blocks.iter().zip(right_blocks) {
            let extra_bits = iter_words(left_block)
                .zip(iter_words(right_block))
                .fold(0, |extra_bits, (left, right)| extra_bits | (left & !right));
            if extra_bits != 0 {
                return false;
            }
        }
        let extra_bits = left_tail
            .iter()
            .zip(right_tail)
            .fold(0, |extra_bits, (left, right)| extra_bits | (left & !right));
        extra_bits == 0
    }

    /// Appends a validity bitmap that is null wherever either bitmap is to `words`, and returns its
    /// location.
    pub(super) fn append_null_union(
        &self,
        instruction_set: InstructionSet,
        words: &mut Vec<u64>,
    ) -> BitmapRange {
        let start = words.len();
        let valid_count = instruction_set.run_vectorized(
            #[inline(always)]
            || self.append_bitwise_and(words),
        );
        BitmapRange {
            word_range: start..words.len(),
            bit_range: self.bit_offset..self.bit_offset + self.bit_count,
            null_count: self.bit_count - valid_count,
        }
    }

    /// Appends the bitwise AND of the bitmaps to `words`, in little-endian byte order. Returns the
    /// number of set bits, excluding the padding at both ends.
    #[inline(always)]
    fn append_bitwise_and(&self, words: &mut Vec<u64>) -> usize {
        let start = words.len();
        let word_count = self.word_count();
        let full_word_count = self.left.len() / 8;
        let mut set_count = 0;
        words.reserve(word_count);
        let word_pairs = iter_words(self.left).zip(iter_words(self.right));
        for (word, (left, right)) in words.spare_capacity_mut().iter_mut().zip(word_pairs) {
            set_count += word.write(left & right).count_ones() as usize;
        }
        // SAFETY: both bitmaps have `full_word_count` full words, capacity for those was reserved,
        // and the loop initialized all of them.
        unsafe { words.set_len(start + full_word_count) };
        if full_word_count < word_count {
            let tail_start = full_word_count * 8;
            let byte_pairs = self.left[tail_start..]
                .iter()
                .zip(&self.right[tail_start..]);
            let mut tail = [0; 8];
            for (byte, (left, right)) in tail.iter_mut().zip(byte_pairs) {
                *byte = left & right;
            }
            let tail = u64::from_ne_bytes(tail);
            words.push(tail);
            set_count += tail.count_ones() as usize;
        }
        let first_mask = u64::MAX << self.bit_offset;
        let last_mask = u64::MAX >> (word_count * 64 - self.bit_offset - self.bit_count);
        let first_padding = words[start] & !first_mask.to_le();
        let last_padding = words[start + word_count - 1] & !last_mask.to_le();
        set_count - (first_padding.count_ones() + last_padding.count_ones()) as usize
    }
}

impl BitmapRange {
    /// Returns the number of 64-bit words of the bitmap.
    pub(super) fn word_count(&self) -> usize {
        self.word_range.len()
    }

    /// Returns the bitmap as a slice of `words`, which must be the words that it was appended to.
    pub(super) fn into_null_buffer(self, words: &Buffer) -> NullBuffer {
        let bytes = words.slice_with_length(self.word_range.start * 8, self.word_count() * 8);
        let bits = BooleanBuffer::new(bytes, self.bit_range.start, self.bit_range.len());
        // SAFETY: `append_null_union` counted the unset bits in this range of these words.
        unsafe { NullBuffer::new_unchecked(bits, self.null_count) }
    }
}

/// Returns the full 64-bit words of `bytes`, in native byte order.
#[inline(always)]
fn iter_words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let (words, _) = bytes.as_chunks::<8>();
    words.iter().map(|word| u64::from_ne_bytes(*word))
}
