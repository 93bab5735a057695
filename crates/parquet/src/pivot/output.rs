//! Builds the levels and the value ids of one output leaf from the routes of some rows.

use std::ops::Range;

use super::router::{PivotSpec, RoutedEntry, Routes};
use crate::column::{ColumnChunkWriter, LevelBatch};
use crate::error::Result;
use crate::levels::LevelMap;

/// The number of levels that are passed to a writer at once. It computes statistics and dictionary
/// indices once for each distinct value of a call.
const WRITE_LEVEL_COUNT: usize = 20_000;

/// Some rows of an input leaf at or under the value of the entries.
pub(super) struct ValueRows<'a> {
    pub batch: &'a LevelBatch,
    /// The index in `batch` of the first level of the rows.
    start: usize,
    /// If the leaf is inside a list of the value, the index in `batch` of the first level for each
    /// level of the key leaf, and then the end. Otherwise the two leaves have equally many levels.
    entry_starts: Option<Vec<u32>>,
}

impl<'a> ValueRows<'a> {
    /// Pairs the rows at `range` of `batch` with the same rows at `key_range` of `keys`. Returns
    /// `None` if the two leaves disagree about the lists, which they do only in a corrupt file.
    pub(super) fn new(
        spec: &PivotSpec,
        (batch, range): (&'a LevelBatch, Range<usize>),
        (keys, key_range): (&LevelBatch, Range<usize>),
    ) -> Option<Self> {
        let key_repetition_levels = &keys.repetition_levels[key_range.clone()];
        let key_definition_levels = &keys.definition_levels[key_range];
        // These bits are set where the leaves disagree about a null or empty list.
        let compare_levels = |key_level: u32, value_level: u32| {
            let entry_level = spec.empty_list_level + 1;
            key_level.min(entry_level) ^ value_level.min(entry_level)
        };
        let mut entry_starts = None;
        let mut differences = 0;
        if batch.repetition_levels[range.clone()] == *key_repetition_levels {
            for (&key_level, &value_level) in key_definition_levels
                .iter()
                .zip(&batch.definition_levels[range.clone()])
            {
                differences |= compare_levels(key_level, value_level);
            }
        } else {
            let starts_entry = |&index: &u32| {
                batch.repetition_levels[index as usize] <= spec.entry_repetition_level
            };
            let mut starts: Vec<_> = (range.start as u32..range.end as u32)
                .filter(starts_entry)
                .collect();
            if starts.len() != key_repetition_levels.len() {
                return None;
            }
            for (position, &start) in starts.iter().enumerate() {
                differences |=
                    key_repetition_levels[position] ^ batch.repetition_levels[start as usize];
                differences |= compare_levels(
                    key_definition_levels[position],
                    batch.definition_levels[start as usize],
                );
            }
            starts.push(range.end as u32);
            entry_starts = Some(starts);
        }
        (differences == 0).then_some(Self {
            batch,
            start: range.start,
            entry_starts,
        })
    }
}

/// The levels and the value ids of the rows of one output leaf that have not been written.
#[derive(Default)]
pub(super) struct OutputRows {
    repetition_levels: Vec<u32>,
    definition_levels: Vec<u32>,
    /// The ids of the values that are not null.
    value_ids: Vec<u32>,
}

/// An output leaf, and its entries in some rows.
pub(super) struct OutputLeafRows<'a> {
    pub routes: &'a Routes,
    pub entries: &'a [RoutedEntry],
    pub values: &'a ValueRows<'a>,
    /// Maps input definition levels, where a missing key has that of an empty list.
    pub level_map: &'a LevelMap,
    pub is_repeated: bool,
}

impl OutputRows {
    /// Appends the rows of `leaf`, and passes the buffered rows to `writer` if they are enough or if
    /// `is_last` is set.
    pub(super) fn write_leaf(
        &mut self,
        leaf: &OutputLeafRows,
        is_last: bool,
        writer: &mut ColumnChunkWriter,
    ) -> Result<()> {
        match &leaf.values.entry_starts {
            None => self.scatter_values(leaf),
            Some(entry_starts) => self.merge_value_lists(leaf, entry_starts),
        }
        let values = &leaf.values.batch.values;
        // The id of a plain-encoded value is valid only while its row is buffered by the reader.
        let has_plain_values = values.len() > values.dictionary_len;
        if is_last || has_plain_values || self.definition_levels.len() >= WRITE_LEVEL_COUNT {
            writer.write_rows(
                values,
                &self.repetition_levels,
                &self.definition_levels,
                &self.value_ids,
            )?;
            self.repetition_levels.clear();
            self.definition_levels.clear();
            self.value_ids.clear();
        }
        Ok(())
    }

    /// Outputs one level for each slot of `leaf`, whose entries have one level each.
    fn scatter_values(&mut self, leaf: &OutputLeafRows) {
        let OutputLeafRows {
            routes,
            level_map,
            values,
            ..
        } = *leaf;
        if leaf.is_repeated {
            self.repetition_levels
                .extend_from_slice(&routes.repetition_levels);
        }
        let map_level = |&level: &u32| u32::from(level_map.map_level(level));
        let slot_levels = &routes.definition_levels;
        let (level_start, id_start) = (self.definition_levels.len(), self.value_ids.len());
        if routes.has_only_lists {
            self.definition_levels
                .resize(level_start + slot_levels.len(), map_level(&slot_levels[0]));
        } else {
            self.definition_levels
                .extend(slot_levels.iter().map(map_level));
        }
        let input_levels = &values.batch.definition_levels[values.start..];
        let input_ids = &values.batch.value_ids[values.start..];
        let max_level = u32::from(level_map.max_input_level());
        // Branch-free: every id is stored, and kept only if its value is not null.
        self.value_ids.resize(id_start + leaf.entries.len(), 0);
        let output_levels = &mut self.definition_levels[level_start..];
        let output_ids = &mut self.value_ids[id_start..];
        let mut value_count = 0;
        for entry in leaf.entries {
            let level = input_levels[entry.key_position as usize];
            output_levels[entry.slot as usize] = map_level(&level);
            output_ids[value_count] = input_ids[entry.key_position as usize];
            value_count += usize::from(level == max_level);
        }
        self.value_ids.truncate(id_start + value_count);
    }

    /// Outputs the slots of `leaf`, whose entries have the levels that `entry_starts` delimits.
    fn merge_value_lists(&mut self, leaf: &OutputLeafRows, entry_starts: &[u32]) {
        let OutputLeafRows {
            routes, level_map, ..
        } = *leaf;
        let batch = leaf.values.batch;
        let mut entries = leaf.entries.iter().peekable();
        for (slot, &slot_level) in routes.definition_levels.iter().enumerate() {
            self.repetition_levels.push(routes.repetition_levels[slot]);
            let Some(entry) = entries.next_if(|entry| entry.slot as usize == slot) else {
                self.definition_levels
                    .push(level_map.map_level(slot_level).into());
                continue;
            };
            let position = entry.key_position as usize;
            let range = entry_starts[position] as usize..entry_starts[position + 1] as usize;
            // The output lacks the repetition level of the pivoted list.
            let inner_levels = &batch.repetition_levels[range.start + 1..range.end];
            self.repetition_levels
                .extend(inner_levels.iter().map(|level| level - 1));
            for index in range {
                let level = batch.definition_levels[index];
                self.definition_levels
                    .push(level_map.map_level(level).into());
                if level == u32::from(level_map.max_input_level()) {
                    self.value_ids.push(batch.value_ids[index]);
                }
            }
        }
    }
}
