//! The containment test and the union of null buffers, with the widest vector instructions that the
//! processor supports.

mod aligned;
mod batch;
mod simd;
#[cfg(test)]
mod tests;

use arrow_buffer::{Buffer, NullBuffer};

use self::aligned::AlignedBitmaps;
pub(crate) use self::batch::NullUnionBatch;
use self::simd::InstructionSet;

/// Returns whether `nulls` is null wherever `other` is.
pub(crate) fn contains_nulls(nulls: &NullBuffer, other: &NullBuffer) -> bool {
    contains_nulls_with(InstructionSet::detect_best(), nulls, other)
}

/// Returns a buffer that is null wherever `left` or `right` is.
pub(crate) fn union_nulls(left: &NullBuffer, right: &NullBuffer) -> NullBuffer {
    union_nulls_with(InstructionSet::detect_best(), left, right)
}

fn contains_nulls_with(
    instruction_set: InstructionSet,
    nulls: &NullBuffer,
    other: &NullBuffer,
) -> bool {
    if nulls.null_count() < other.null_count() {
        return false;
    }
    if other.null_count() == 0 || nulls.inner().ptr_eq(other.inner()) {
        return true;
    }
    match AlignedBitmaps::new(nulls, other) {
        Some(bitmaps) if bitmaps.first_word_disproves_subset() => false,
        Some(bitmaps) => instruction_set.run_vectorized(
            #[inline(always)]
            || bitmaps.is_subset(),
        ),
        None => nulls.contains(other),
    }
}

fn union_nulls_with(
    instruction_set: InstructionSet,
    left: &NullBuffer,
    right: &NullBuffer,
) -> NullBuffer {
    let Some(bitmaps) = AlignedBitmaps::new(left, right) else {
        return NullBuffer::new(left.inner() & right.inner());
    };
    let mut words = Vec::new();
    let range = bitmaps.append_null_union(instruction_set, &mut words);
    range.into_null_buffer(&Buffer::from_vec(words))
}
