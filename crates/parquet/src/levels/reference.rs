//! A slow reference implementation of level mapping, which tests compare the kernels with.

use super::kernel::PortableKernel;
use super::{INVALID_LEVEL, LevelMap, get_bit_width};
use crate::io::Buffer;
use crate::thrift::read_varint;

/// Decodes `level_count` hybrid-encoded levels of `bit_width` bits from `bytes`, one bit at a time.
/// Returns `None` if `bytes` has fewer.
pub(crate) fn decode_levels(
    mut bytes: &[u8],
    bit_width: usize,
    level_count: usize,
) -> Option<Vec<u8>> {
    if bit_width == 0 {
        return Some(vec![0; level_count]);
    }
    let mut levels = Vec::new();
    while levels.len() < level_count {
        let header = read_varint(&mut bytes).ok()?;
        let run_length = (header >> 1).min(level_count as u64) as usize;
        let remaining_count = level_count - levels.len();
        if header & 1 == 0 {
            let level = *bytes.split_off_first()?;
            levels.extend(std::iter::repeat_n(level, run_length.min(remaining_count)));
            continue;
        }
        for level_index in 0..remaining_count.min(run_length * 8) {
            let mut level = 0;
            for bit in 0..bit_width {
                let bit_offset = level_index * bit_width + bit;
                level |= (bytes.get(bit_offset / 8)? >> (bit_offset % 8) & 1) << bit;
            }
            levels.push(level);
        }
        bytes = bytes.get(run_length * bit_width..).unwrap_or_default();
    }
    Some(levels)
}

/// Maps `level_count` levels of `input` by decoding them and looking each up in `map`. Returns the
/// output levels, or `None` if `input` is not valid.
///
/// # Panics
///
/// If the default kernel or the portable kernel has a different result.
pub(crate) fn assert_kernels_match(
    map: &LevelMap,
    input: &[u8],
    level_count: usize,
) -> Option<Vec<u8>> {
    let map_level = |level: u8| {
        let entry = map.table.get(usize::from(level)).copied();
        entry.filter(|&output_level| output_level != INVALID_LEVEL)
    };
    let expected: Option<Vec<u8>> =
        decode_levels(input, get_bit_width(map.max_input_level), level_count)
            .and_then(|levels| levels.into_iter().map(map_level).collect());
    let decode_output = |output: &Buffer| {
        decode_levels(output, get_bit_width(map.max_output_level), level_count)
            .expect("the output is valid")
    };

    let mut output = Buffer::default();
    let result = map.map_encoded_levels(input, level_count, &mut output);
    assert_eq!(result.ok().map(|()| decode_output(&output)), expected);

    let mut output = Buffer::default();
    let result = map.map_with_kernel(&PortableKernel { map }, input, level_count, &mut output);
    assert_eq!(result.ok().map(|()| decode_output(&output)), expected);
    expected
}
