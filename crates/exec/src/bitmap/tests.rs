//! Compares the bitmap kernels with bit-by-bit implementations.

use super::*;

/// Returns a buffer of `bits` that starts at `offset`, surrounded by random bits.
fn build_padded_nulls(rng: &mut fastrand::Rng, offset: usize, bits: &[bool]) -> NullBuffer {
    let mut padded: Vec<_> = (0..offset + bits.len() + 70).map(|_| rng.bool()).collect();
    padded[offset..][..bits.len()].copy_from_slice(bits);
    NullBuffer::from(padded).slice(offset, bits.len())
}

#[test]
fn batched_unions_equal_separate_unions() {
    let mut rng = fastrand::Rng::with_seed(2);
    for (len, offset) in [(1, 0), (70, 3), (9000, 5), (140_000, 0)] {
        let bits: Vec<_> = (0..len + 40).map(|_| rng.bool()).collect();
        let buffers: Vec<_> = (0..40)
            .map(|start| build_padded_nulls(&mut rng, offset, &bits[start..][..len]))
            .collect();
        let mut batch = NullUnionBatch::new(buffers.len());
        let mut actual = Vec::new();
        for (index, nulls) in buffers.iter().enumerate() {
            assert!(batch.try_push(index, nulls, &buffers[0]));
            if batch.is_full() {
                let collect_union = |index, union| {
                    actual.push((index, union));
                    Ok::<_, ()>(())
                };
                batch.drain_unions(collect_union).unwrap();
            }
        }
        let expected = buffers
            .iter()
            .map(|nulls| NullBuffer::new(nulls.inner() & buffers[0].inner()));
        assert!(actual.into_iter().eq(expected.enumerate()), "{len} bits");
    }
}

#[test]
fn every_instruction_set_matches_bitwise_reference() {
    let mut rng = fastrand::Rng::with_seed(1);
    let lengths = (0..200).chain([1023, 1024, 1025, 2048, 3000]);
    for len in lengths.flat_map(|len| [len; 12]) {
        let parent_bits: Vec<_> = (0..len).map(|_| rng.u8(..4) > 0).collect();
        let mut child_bits: Vec<_> = parent_bits
            .iter()
            .map(|&is_valid| is_valid && rng.u8(..4) > 0)
            .collect();
        if len > 0 && rng.bool() {
            let candidate_indices = [0, len - 1, rng.usize(..len)];
            child_bits[candidate_indices[rng.usize(..3)]] = true;
        }
        let child_offset = rng.usize(..2) * rng.usize(..70);
        let parent_offset = if rng.u8(..4) > 0 {
            child_offset + 8 * rng.usize(..9)
        } else {
            rng.usize(..70)
        };
        let child = build_padded_nulls(&mut rng, child_offset, &child_bits);
        let parent = build_padded_nulls(&mut rng, parent_offset, &parent_bits);
        let expected_bits: Vec<_> = child_bits
            .iter()
            .zip(&parent_bits)
            .map(|(child, parent)| child & parent)
            .collect();
        let expected_null_count = expected_bits.iter().filter(|is_valid| !**is_valid).count();

        for instruction_set in InstructionSet::detect_all() {
            let context = format!("{instruction_set:?}, {len} bits");
            let contains = contains_nulls_with(instruction_set, &child, &parent);
            assert_eq!(contains, expected_bits == child_bits, "{context}");
            let union = union_nulls_with(instruction_set, &child, &parent);
            assert_eq!(union.iter().collect::<Vec<_>>(), expected_bits, "{context}");
            assert_eq!(union.null_count(), expected_null_count, "{context}");
        }
    }
}
