//! Maps the definition levels of an input column to those of an output column.
//!
//! A [`LevelMap`] is a lookup table. [`hybrid`] applies it to encoded levels run by run, and
//! [`kernel`] to the bit-packed runs among them.

mod hybrid;
mod kernel;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod reference;
#[cfg(test)]
mod tests;

pub(crate) use hybrid::convert_bit_packed_to_hybrid;

/// The number of entries in a lookup table. The schema depth limit keeps every level below it.
const TABLE_SIZE: usize = 128;

/// The table entry of an input level that has no output level. It is the only entry with the top
/// bit set, which the kernels test.
const INVALID_LEVEL: u8 = 0x80;

/// One node on the path from the root of the output schema to a leaf.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LevelNode {
    /// The lowest input definition level at which the node is present.
    pub min_definition_level: u8,
    /// Whether the node is optional or repeated, and so adds an output definition level.
    pub adds_level: bool,
}

/// A lookup table from the input definition levels of a leaf to its output definition levels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LevelMap {
    table: [u8; TABLE_SIZE],
    max_input_level: u8,
    max_output_level: u8,
}

/// Returns the number of bits that encode a level of at most `max_level`.
pub(crate) fn get_bit_width(max_level: u8) -> usize {
    (u8::BITS - max_level.leading_zeros()) as usize
}

impl LevelMap {
    /// Builds the map of the leaf at the end of `path`, which starts at a top-level field.
    pub(crate) fn new(path: &[LevelNode]) -> Self {
        let max_input_level = path.last().map_or(0, |leaf| leaf.min_definition_level);
        let mut table = [INVALID_LEVEL; TABLE_SIZE];
        let mut assigned_count = 0;
        let mut output_level = 0;
        for node in path {
            // At these input levels, `node` is the first absent node. A required one cannot be.
            for entry in table
                .iter_mut()
                .take(node.min_definition_level.into())
                .skip(assigned_count)
            {
                *entry = if node.adds_level {
                    output_level
                } else {
                    INVALID_LEVEL
                };
            }
            assigned_count = assigned_count.max(node.min_definition_level.into());
            output_level += u8::from(node.adds_level);
        }
        table[usize::from(max_input_level)] = output_level;
        Self {
            table,
            max_input_level,
            max_output_level: output_level,
        }
    }

    pub(crate) fn max_input_level(&self) -> u8 {
        self.max_input_level
    }

    pub(crate) fn max_output_level(&self) -> u8 {
        self.max_output_level
    }

    /// Returns whether every input level maps to itself.
    pub(crate) fn is_identity(&self) -> bool {
        (0..=self.max_input_level).all(|level| self.table[usize::from(level)] == level)
    }

    /// Returns the output level for `input_level`, which must not exceed the maximum input level.
    /// The result exceeds the maximum output level for a null in a required field.
    #[inline]
    pub(crate) fn map_level(&self, input_level: u32) -> u8 {
        self.table[input_level as usize % TABLE_SIZE]
    }

    /// Returns whether an input level of at least `min_level` is a null in a required field.
    pub(crate) fn forbids_nulls_from(&self, min_level: u8) -> bool {
        (min_level..self.max_input_level)
            .any(|level| self.table[usize::from(level)] == INVALID_LEVEL)
    }

    /// Converts concatenated histograms of input levels to histograms of output levels.
    ///
    /// Returns `None` if the length of `input_counts` is not a multiple of the number of input
    /// levels.
    pub(crate) fn map_histograms(&self, input_counts: &[i64]) -> Option<Vec<i64>> {
        let input_length = usize::from(self.max_input_level) + 1;
        let output_length = usize::from(self.max_output_level) + 1;
        if !input_counts.len().is_multiple_of(input_length) {
            return None;
        }
        let mut output_counts = vec![0i64; input_counts.len() / input_length * output_length];
        let output_histograms = output_counts.chunks_mut(output_length);
        for (input, output) in input_counts.chunks(input_length).zip(output_histograms) {
            for (&count, &output_level) in input.iter().zip(&self.table) {
                if output_level != INVALID_LEVEL {
                    let total = &mut output[usize::from(output_level)];
                    *total = total.saturating_add(count);
                }
            }
        }
        Some(output_counts)
    }
}
