use super::reference::{assert_kernels_match, decode_levels};
use super::*;
use crate::error::{DecodeError, DecodeErrorKind, DecodeResult};
use crate::io::Buffer;
use crate::thrift::write_varint;

/// Returns an optional node that is present from the input level `min_level`.
fn optional_node(min_level: u8) -> LevelNode {
    LevelNode {
        min_definition_level: min_level,
        adds_level: true,
    }
}

/// Returns a required node that is present from the input level `min_level`.
fn required_node(min_level: u8) -> LevelNode {
    LevelNode {
        min_definition_level: min_level,
        adds_level: false,
    }
}

/// Returns the output level of each input level of the leaf at the end of `path`.
fn build_table(path: &[LevelNode]) -> Vec<u8> {
    let map = LevelMap::new(path);
    map.table[..=map.max_input_level.into()].to_vec()
}

fn map_levels(path: &[LevelNode], input: &[u8], level_count: usize) -> DecodeResult<()> {
    LevelMap::new(path).map_encoded_levels(input, level_count, &mut Buffer::default())
}

/// Returns random RLE and bit-packed runs of levels up to `max_level`, and the number of levels.
fn generate_runs(rng: &mut fastrand::Rng, max_level: u8) -> (Vec<u8>, usize) {
    let bit_width = get_bit_width(max_level);
    let mut bytes = Vec::new();
    let mut level_count = 0;
    for _ in 0..rng.usize(1..12) {
        let run_length = if rng.bool() {
            rng.usize(1..6)
        } else {
            rng.usize(1..90)
        };
        if rng.bool() {
            write_varint(&mut bytes, (run_length << 1) as u64);
            bytes.push(rng.u8(..=max_level));
            level_count += run_length;
        } else {
            write_varint(&mut bytes, (run_length << 1 | 1) as u64);
            for _ in 0..run_length {
                let group: u64 = (0..8)
                    .map(|lane| u64::from(rng.u8(..=max_level)) << (lane * bit_width))
                    .sum();
                bytes.extend(&group.to_le_bytes()[..bit_width]);
            }
            level_count += run_length * 8;
        }
    }
    (bytes, level_count)
}

#[test]
fn table_counts_present_output_nodes() {
    assert_eq!(
        build_table(&[optional_node(2)]),
        [0, 0, 1],
        "an optional leaf whose optional parent is flattened"
    );
    assert_eq!(
        build_table(&[2, 3, 5].map(optional_node)),
        [0, 0, 1, 2, 2, 3],
        "structs that are flattened outside and inside a list"
    );
    assert_eq!(
        build_table(&[0, 1].map(optional_node)),
        [1, 2],
        "an optional struct that is never null"
    );
    assert_eq!(
        build_table(&[optional_node(0)]),
        [1],
        "required to optional"
    );
    assert_eq!(
        build_table(&[optional_node(1), required_node(2)]),
        [0, INVALID_LEVEL, 1],
        "optional to required"
    );
    assert!(LevelMap::new(&[required_node(0), optional_node(1)]).is_identity());
    assert!(LevelMap::new(&[optional_node(1), required_node(2)]).forbids_nulls_from(0));
    assert!(!LevelMap::new(&[optional_node(2)]).forbids_nulls_from(0));
}

#[test]
fn kernels_match_reference_at_every_bit_width() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1500 {
        let max_level = rng.u8(1..=101) >> rng.u8(..6) | 1;
        let ancestor_count = rng.u8(..100) >> rng.u8(..7);
        let mut min_levels: Vec<_> = (0..ancestor_count).map(|_| rng.u8(..=max_level)).collect();
        min_levels.sort();
        min_levels.push(max_level);
        let path: Vec<_> = min_levels.iter().copied().map(optional_node).collect();
        let (input, level_count) = generate_runs(&mut rng, max_level);

        let mut expected = decode_levels(&input, get_bit_width(max_level), level_count).unwrap();
        expected.truncate(level_count - rng.usize(..level_count.min(20)));
        for level in &mut expected {
            *level = min_levels.partition_point(|min_level| min_level <= level) as u8;
        }
        let actual = assert_kernels_match(&LevelMap::new(&path), &input, expected.len());
        assert_eq!(actual, Some(expected));
    }
}

#[test]
fn level_above_maximum_is_rejected_unless_it_is_padding() {
    let path = [optional_node(2)];
    let expected = DecodeErrorKind::DefinitionLevelTooHigh {
        level: 3,
        max_level: 2,
    };
    let rle_run: &[u8] = &[2, 3];
    for (input, level_count) in [(rle_run, 1), (&[3, 0b11_00_10_10, 0], 4)] {
        let error = map_levels(&path, input, level_count).unwrap_err();
        assert_eq!(error.kind(), &expected);
        assert_eq!(error.offset(), Some(1));
    }
    assert_eq!(map_levels(&path, &[3, 0b11_00_10_10], 3), Ok(()));
}

#[test]
fn invalid_level_is_located_across_blocks_and_byte_boundaries() {
    // Five groups of 3-bit zeros, in which level 34 is 7. It has bits 6 and 7 of byte 12 of the
    // groups, and bit 0 of byte 13.
    let mut input = [0; 16];
    input[0] = 5 << 1 | 1;
    input[13] = 0b1100_0000;
    input[14] = 0b0000_0001;
    let error = map_levels(&[optional_node(4)], &input, 40).unwrap_err();
    let expected = DecodeErrorKind::DefinitionLevelTooHigh {
        level: 7,
        max_level: 4,
    };
    assert_eq!(error.kind(), &expected);
    assert_eq!(error.offset(), Some(13));
}

#[test]
fn null_in_required_field_is_rejected() {
    let error = map_levels(&[optional_node(1), required_node(2)], &[2, 1], 1).unwrap_err();
    let expected = DecodeErrorKind::NullInRequiredField {
        level: 1,
        max_level: 2,
    };
    assert_eq!(error.kind(), &expected);
}

#[test]
fn truncated_levels_are_rejected() {
    let path = [optional_node(2)];
    assert_eq!(
        map_levels(&path, &[3, 0], 5),
        Err(DecodeError::unexpected_end(1, 2, 1))
    );
    assert_eq!(
        map_levels(&path, &[4, 1], 3),
        Err(DecodeError::count_mismatch("definition levels", 3, 2).with_offset(2))
    );
}

#[test]
fn histograms_are_mapped_page_by_page() {
    let map = LevelMap::new(&[optional_node(2)]);
    assert_eq!(
        map.map_histograms(&[1, 2, 3, 10, 20, 30]),
        Some(vec![3, 3, 30, 30])
    );
    assert_eq!(map.map_histograms(&[1, 2]), None);
}

#[test]
fn bit_packed_example_of_specification_is_converted() {
    let hybrid = convert_bit_packed_to_hybrid(&[0b0000_0101, 0b0011_1001, 0b0111_0111], 7);
    assert_eq!(
        decode_levels(&hybrid, 3, 8).unwrap(),
        [0, 1, 2, 3, 4, 5, 6, 7]
    );
}
