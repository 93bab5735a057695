//! Computes the null buffers of several sibling arrays in one allocation.

use arrow_buffer::{Buffer, NullBuffer};

use super::aligned::{AlignedBitmaps, BitmapRange};
use super::simd::InstructionSet;

/// The maximum number of words of other arrays that an array keeps allocated if it outlives them.
const MAX_SHARED_WORDS: usize = 2048;

/// With fewer arrays than this, sharing an allocation is no faster.
const MIN_ARRAY_COUNT: usize = 5;

/// Unions of null buffers of equal length that share allocations. For a short record batch,
/// allocating each separately takes longer than computing it.
pub(crate) struct NullUnionBatch {
    /// The number of sibling arrays, which is the exclusive upper bound of their indices.
    array_count: usize,
    words: Vec<u64>,
    /// The index of each array that has a pending union, and the location of that in `words`.
    pending: Vec<(usize, BitmapRange)>,
}

impl NullUnionBatch {
    pub(crate) fn new(array_count: usize) -> Self {
        Self {
            array_count,
            words: Vec::new(),
            pending: Vec::new(),
        }
    }

    /// Adds the union of `left` and `right` for the array at `array_index`. Returns `false`, and
    /// adds nothing, if they are not aligned or there are too few arrays.
    pub(crate) fn try_push(
        &mut self,
        array_index: usize,
        left: &NullBuffer,
        right: &NullBuffer,
    ) -> bool {
        if self.array_count < MIN_ARRAY_COUNT {
            return false;
        }
        let Some(bitmaps) = AlignedBitmaps::new(left, right) else {
            return false;
        };
        if self.pending.is_empty() {
            let word_count = bitmaps.word_count();
            let capacity = (self.array_count - array_index).min(1 + MAX_SHARED_WORDS / word_count);
            self.words.reserve_exact(capacity * word_count);
            self.pending.reserve_exact(capacity);
        }
        let range = bitmaps.append_null_union(InstructionSet::detect_best(), &mut self.words);
        self.pending.push((array_index, range));
        true
    }

    /// Returns whether the batch must be [drained](Self::drain_unions) before another push.
    pub(crate) fn is_full(&self) -> bool {
        let spare_word_count = self.words.capacity() - self.words.len();
        self.pending
            .last()
            .is_some_and(|(_, range)| spare_word_count < range.word_count())
    }

    /// Removes each pending union, and passes it to `consume` with the index of its array.
    pub(crate) fn drain_unions<E>(
        &mut self,
        mut consume: impl FnMut(usize, NullBuffer) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let words = Buffer::from_vec(std::mem::take(&mut self.words));
        for (array_index, range) in self.pending.drain(..) {
            consume(array_index, range.into_null_buffer(&words))?;
        }
        Ok(())
    }
}
