//! Removes the entries of dropped lists from the levels of a page, and maps the remaining levels.

use bytes::Bytes;

use super::leaf::LeafRewriter;
use crate::column::decode_levels;
use crate::error::DecodeResult;
use crate::levels::get_bit_width;
use crate::page::NewLevels;
use crate::rle::{self, RleDecoder};

/// Converts the levels of input pages to those of output pages. The vectors are reusable buffers.
pub(super) struct LevelFilter<'a> {
    pub leaf: &'a LeafRewriter,
    min_kept_level: u32,
    repetition_levels: Vec<u32>,
    definition_levels: Vec<u32>,
}

impl<'a> LevelFilter<'a> {
    /// Creates the filter that keeps the entries of `leaf` from the definition level `min_kept_level`.
    pub(super) fn new(leaf: &'a LeafRewriter, min_kept_level: u8) -> Self {
        Self {
            leaf,
            min_kept_level: min_kept_level.into(),
            repetition_levels: Vec::new(),
            definition_levels: Vec::new(),
        }
    }

    /// Returns the output levels for the `entry_count` encoded levels of an input page.
    pub(super) fn filter_levels(
        &mut self,
        encoded_repetition: &[u8],
        encoded_definition: &[u8],
        entry_count: usize,
    ) -> DecodeResult<NewLevels> {
        let leaf = self.leaf;
        let decode = |encoded: &[u8], level_name, max_level, output: &mut Vec<u32>| {
            output.clear();
            let bytes = Bytes::copy_from_slice(encoded);
            let mut decoder = RleDecoder::new(bytes, get_bit_width(max_level))?;
            decode_levels(&mut decoder, level_name, max_level, entry_count, output)
        };
        let definition_levels = &mut self.definition_levels;
        let max_level = leaf.input_column.max_definition_level;
        decode(
            encoded_definition,
            "definition level",
            max_level,
            definition_levels,
        )?;

        let descriptor = &leaf.column_type.descriptor;
        let min_kept_level = self.min_kept_level;
        let mut levels = NewLevels::default();
        let mut continuation_count = 0;
        // If the output has no list, every entry that remains is a row.
        if descriptor.max_rep_level() > 0 {
            let repetition_levels = &mut self.repetition_levels;
            let max_level = leaf.input_column.max_repetition_level;
            decode(
                encoded_repetition,
                "repetition level",
                max_level,
                repetition_levels,
            )?;
            let removed_count = leaf.level_transform.removed_list_count;
            filter_in_place(repetition_levels, |index, level| {
                let is_kept = definition_levels[index] >= min_kept_level;
                (level.saturating_sub(removed_count), is_kept)
            });
            continuation_count = repetition_levels.iter().filter(|&&level| level > 0).count();
            levels.continues_row = repetition_levels.first().is_some_and(|&level| level > 0);
            let bit_width = get_bit_width(descriptor.max_rep_level() as u8);
            rle::encode_hybrid(repetition_levels, bit_width, &mut levels.repetition);
        }

        // These counts have no branch, so they are vectorized.
        let count_from = |min_level: u32| {
            let levels = definition_levels.iter();
            levels
                .map(|&level| u32::from(level >= min_level))
                .sum::<u32>() as usize
        };
        levels.entry_count = count_from(min_kept_level);
        levels.null_count = levels.entry_count - count_from(max_level.into());
        levels.row_count = levels.entry_count - continuation_count;
        let level_map = &leaf.level_transform.definition_levels;
        let max_output_level = level_map.max_output_level();
        if max_output_level == 0 {
            return Ok(levels);
        }
        if levels.null_count == 0 {
            definition_levels.truncate(levels.entry_count);
            definition_levels.fill(max_output_level.into());
        } else {
            filter_in_place(definition_levels, |_, level| {
                (level_map.map_level(level).into(), level >= min_kept_level)
            });
        }
        rle::encode_hybrid(
            definition_levels,
            get_bit_width(max_output_level),
            &mut levels.definition,
        );
        Ok(levels)
    }
}

/// Replaces `levels` with the values that `map` returns together with `true`, given the index and
/// the level. The condition would be hard to predict, so the loop has no branch.
#[inline(always)]
fn filter_in_place(levels: &mut Vec<u32>, map: impl Fn(usize, u32) -> (u32, bool)) {
    let slots = &mut levels[..];
    let mut len = 0;
    for index in 0..slots.len() {
        let (level, is_kept) = map(index, slots[index]);
        slots[len] = level;
        len += usize::from(is_kept);
    }
    levels.truncate(len);
}
