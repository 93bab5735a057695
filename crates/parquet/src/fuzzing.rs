//! Property checks of the private parsers of this crate, for the fuzz targets. Each takes arbitrary
//! bytes, and panics if the property does not hold.

use crate::codec::{CodecContexts, SnappySplice};
use crate::io::Buffer;
use crate::levels::{LevelMap, LevelNode, reference};
use crate::page::PageHeader;
use crate::thrift::{ThriftReader, WireType, patch_struct};

/// The largest uncompressed size of a Snappy stream that is checked.
const MAX_SNAPPY_SIZE: usize = (1 << 24) - 1;

/// Checks that parsing `bytes` as a page header does not panic, and that an empty patch of a valid
/// struct yields a valid struct, which a second empty patch does not change.
pub fn check_thrift(bytes: &[u8]) {
    _ = PageHeader::parse(bytes);
    let mut patched_once = Vec::new();
    if patch_struct(&mut patched_once, bytes, &[]).is_err() {
        return;
    }
    assert_eq!(
        ThriftReader::new(&patched_once).read_struct(WireType::STRUCT, |_, _, _| Ok(())),
        Ok(&patched_once[..])
    );
    let mut patched_twice = Vec::new();
    assert_eq!(patch_struct(&mut patched_twice, &patched_once, &[]), Ok(()));
    assert_eq!(patched_once, patched_twice);
}

/// Checks that both level kernels accept the same input, and produce the same output, as the
/// reference implementation.
///
/// The first three of `bytes` define the level map, and the next two the number of levels.
pub fn check_levels(bytes: &[u8]) {
    let [
        max_level,
        ancestor_count,
        stride,
        count_low,
        count_high,
        levels @ ..,
    ] = bytes
    else {
        return;
    };
    let max_level = max_level % 102;
    let level_count = usize::from(u16::from_le_bytes([*count_low, *count_high]));
    let mut min_levels: Vec<_> = (0..ancestor_count % 101)
        .map(|index| index.wrapping_mul(*stride) % (max_level + 1))
        .collect();
    min_levels.sort_unstable();
    min_levels.push(max_level);
    let required_index = usize::from(stride >> 4);
    let path: Vec<_> = min_levels
        .into_iter()
        .enumerate()
        .map(|(index, min_level)| LevelNode {
            min_definition_level: min_level,
            adds_level: index != required_index,
        })
        .collect();
    reference::assert_kernels_match(&LevelMap::new(&path), levels, level_count);
}

/// Checks that a Snappy splice accepts every stream that a decompressor does, and that its result
/// equals decompressing the stream and replacing the prefix.
///
/// The first of `bytes` is the length of the replaced prefix in 1024ths of the stream, and the
/// second is the length of its replacement.
pub fn check_snappy(bytes: &[u8]) {
    let [replaced_fraction, replacement_length, stream @ ..] = bytes else {
        return;
    };
    let Ok(size @ ..=MAX_SNAPPY_SIZE) = snap::raw::decompress_len(stream) else {
        return;
    };
    let replaced_length = size * usize::from(*replaced_fraction) / 1024;
    let replacement = &bytes[..bytes.len().min(usize::from(*replacement_length))];
    let mut scratch = Buffer::default();
    let mut new_prefix = Buffer::default();
    let mut output = Buffer::default();
    new_prefix.extend_from_slice(replacement);
    let suffix = SnappySplice::new(stream, size, &mut scratch).and_then(|splice| {
        let codecs = &mut CodecContexts::default();
        splice.replace_prefix(replaced_length, &mut new_prefix, codecs, &mut output)
    });
    if let Ok(original) = snap::raw::Decoder::new().decompress_vec(stream) {
        output.extend_from_slice(suffix.expect("the splice accepts a valid stream"));
        assert_eq!(
            snap::raw::Decoder::new().decompress_vec(&output),
            Ok([replacement, &original[replaced_length..]].concat())
        );
    }
}
