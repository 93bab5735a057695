//! Kernels that map one block of 32 bit-packed levels. A *group* is eight levels, which take as
//! many bytes as one level takes bits.

use super::{INVALID_LEVEL, LevelMap, TABLE_SIZE, get_bit_width};

/// The number of groups in a block.
pub(super) const BLOCK_GROUPS: usize = 4;

/// The number of levels in a block.
pub(super) const BLOCK_LEVELS: usize = 8 * BLOCK_GROUPS;

/// The size of a block at any bit width, with space to access its last group as a whole `u64`.
pub(super) const BLOCK_BYTES: usize = 32;

/// Applies a [`LevelMap`] to bit-packed levels.
pub(super) trait LevelKernel {
    /// Maps the 32 levels at the start of `input` to the start of `output`, whose other bytes it
    /// may overwrite. Bit `i` of the result is set if level `i` has no output level.
    fn map_block(&self, input: &[u8; BLOCK_BYTES], output: &mut [u8; BLOCK_BYTES]) -> u32;
}

/// Returns a word whose low bits are the group `group_index` of `block`.
///
/// `bit_width` is at most 7. Masking it lets the compiler remove the bounds checks.
#[inline(always)]
fn load_group(block: &[u8; BLOCK_BYTES], group_index: usize, bit_width: usize) -> u64 {
    block[group_index * (bit_width & 7)..]
        .first_chunk()
        .map_or(0, |word| u64::from_le_bytes(*word))
}

/// Writes all eight bytes of `group` at the offset of the group `group_index` in `block`.
#[inline(always)]
fn store_group(block: &mut [u8; BLOCK_BYTES], group_index: usize, bit_width: usize, group: u64) {
    block[group_index * (bit_width & 7)..][..8].copy_from_slice(&group.to_le_bytes());
}

/// Maps each group in a general-purpose register, on any processor.
pub(super) struct PortableKernel<'a> {
    pub map: &'a LevelMap,
}

impl LevelKernel for PortableKernel<'_> {
    #[inline(always)]
    fn map_block(&self, input: &[u8; BLOCK_BYTES], output: &mut [u8; BLOCK_BYTES]) -> u32 {
        let input_width = get_bit_width(self.map.max_input_level);
        let output_width = get_bit_width(self.map.max_output_level);
        let level_mask = ((1 << input_width) - 1) & (TABLE_SIZE - 1);
        let mut invalid_mask = 0;
        for group_index in 0..BLOCK_GROUPS {
            let group = load_group(input, group_index, input_width);
            let mut mapped = 0;
            for lane in 0..8 {
                let level = self.map.table[(group >> (lane * input_width)) as usize & level_mask];
                invalid_mask |= u32::from(level >> 7) << (group_index * 8 + lane);
                mapped |= u64::from(level & !INVALID_LEVEL) << (lane * output_width);
            }
            store_group(output, group_index, output_width, mapped);
        }
        invalid_mask
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) use x86::Avx2Kernel;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{
        BLOCK_BYTES, LevelKernel, LevelMap, TABLE_SIZE, get_bit_width, load_group, store_group,
    };

    /// The number of table entries that one byte shuffle can select from.
    const SHUFFLE_SIZE: usize = 16;

    /// Unpacks the levels to bytes, looks up all 32 with byte shuffles, and packs the results.
    ///
    /// A value exists only if the processor supports AVX2 and BMI2.
    pub(in crate::levels) struct Avx2Kernel {
        /// The lookup table in parts of 16 entries. Each part is in both 128-bit lanes.
        table_parts: [__m256i; TABLE_SIZE / SHUFFLE_SIZE],
        input_width: usize,
        output_width: usize,
    }

    impl Avx2Kernel {
        /// Returns the kernel for `map`, or `None` if the processor lacks AVX2 or BMI2.
        pub(in crate::levels) fn try_new(map: &LevelMap) -> Option<Self> {
            if !is_x86_feature_detected!("avx2") || !is_x86_feature_detected!("bmi2") {
                return None;
            }
            let (parts, _) = map.table.as_chunks::<SHUFFLE_SIZE>();
            Some(Self {
                table_parts: std::array::from_fn(|index| bytemuck::cast([parts[index]; 2])),
                input_width: get_bit_width(map.max_input_level),
                output_width: get_bit_width(map.max_output_level),
            })
        }

        /// Calls `function` with AVX2 and BMI2 enabled, so that the compiler can inline
        /// [`LevelKernel::map_block`] into it.
        pub(in crate::levels) fn with_target_features<T>(
            &self,
            function: impl FnOnce(&Self) -> T,
        ) -> T {
            #[target_feature(enable = "avx2,bmi2")]
            fn call_function<T>(kernel: &Avx2Kernel, function: impl FnOnce(&Avx2Kernel) -> T) -> T {
                function(kernel)
            }
            // SAFETY: `try_new` has detected AVX2 and BMI2.
            unsafe { call_function(self, function) }
        }

        #[inline]
        #[target_feature(enable = "avx2,bmi2")]
        fn shuffle_block(&self, input: &[u8; BLOCK_BYTES], output: &mut [u8; BLOCK_BYTES]) -> u32 {
            // The low `bit_width` bits of each byte.
            let get_mask = |bit_width: usize| 0x0101_0101_0101_0101u64 * ((1 << bit_width) - 1);
            let unpack = |group_index| {
                let group = load_group(input, group_index, self.input_width);
                _pdep_u64(group, get_mask(self.input_width)) as i64
            };
            let levels = _mm256_set_epi64x(unpack(3), unpack(2), unpack(1), unpack(0));
            let mut mapped = _mm256_shuffle_epi8(self.table_parts[0], levels);
            let part_count = (1 << (self.input_width & 7)) / SHUFFLE_SIZE;
            for (index, part) in self.table_parts.iter().enumerate().take(part_count).skip(1) {
                let previous_max = _mm256_set1_epi8((index * SHUFFLE_SIZE - 1) as i8);
                let is_in_part = _mm256_cmpgt_epi8(levels, previous_max);
                mapped = _mm256_blendv_epi8(mapped, _mm256_shuffle_epi8(*part, levels), is_in_part);
            }
            let groups = [
                _mm256_extract_epi64::<0>(mapped),
                _mm256_extract_epi64::<1>(mapped),
                _mm256_extract_epi64::<2>(mapped),
                _mm256_extract_epi64::<3>(mapped),
            ];
            for (group_index, group) in groups.into_iter().enumerate() {
                let packed = _pext_u64(group as u64, get_mask(self.output_width));
                store_group(output, group_index, self.output_width, packed);
            }
            _mm256_movemask_epi8(mapped) as u32
        }
    }

    impl LevelKernel for Avx2Kernel {
        #[inline(always)]
        fn map_block(&self, input: &[u8; BLOCK_BYTES], output: &mut [u8; BLOCK_BYTES]) -> u32 {
            // SAFETY: `try_new` has detected AVX2 and BMI2.
            unsafe { self.shuffle_block(input, output) }
        }
    }
}
