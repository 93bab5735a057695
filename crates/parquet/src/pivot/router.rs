//! Groups the entries of a pivoted list by key.
//!
//! A *slot* is one list, or one null or empty ancestor in its place. It becomes one struct.

use std::ops::Range;

use ahash::AHashMap;

use crate::column::LevelBatch;

/// The field index of a key that the result lacks.
const UNLISTED: u32 = u32::MAX;

/// The keys of a pivot and the levels of its list.
pub(super) struct PivotSpec {
    /// The index among the fields of the result of each key.
    pub field_indices: AHashMap<Box<[u8]>, u32>,
    /// Whether an entry whose key the result lacks is ignored.
    pub drop_extra: bool,
    /// The definition level of an empty list. Any higher level belongs to an entry.
    pub empty_list_level: u32,
    /// The definition level of a key that is not null.
    pub key_level: u32,
    /// The repetition level of each entry of a list after the first.
    pub entry_repetition_level: u32,
}

/// An entry of a list. Both indices count from the start of the routed rows.
#[derive(Clone, Copy)]
pub(super) struct RoutedEntry {
    pub slot: u32,
    /// The index of its levels in the key leaf.
    pub key_position: u32,
}

/// The slots of some rows, and their entries by key.
#[derive(Default)]
pub(super) struct Routes {
    /// The repetition level of each slot.
    pub repetition_levels: Vec<u32>,
    /// The definition level of each slot, as if its list were empty.
    pub definition_levels: Vec<u32>,
    /// Whether each of `definition_levels` is [`PivotSpec::empty_list_level`].
    pub has_only_lists: bool,
    /// For each field of the result, the entries with its key, in order.
    pub entries_by_field: Vec<Vec<RoutedEntry>>,
}

/// Computes the [`Routes`] of consecutive rows of one key chunk.
pub(super) struct KeyRouter<'a> {
    spec: &'a PivotSpec,
    /// The field index of each entry of the chunk's dictionary.
    fields_by_id: Vec<u32>,
    /// For each field, the number of slots up to the last one that has its key.
    slot_counts_by_field: Vec<u32>,
    routes: Routes,
}

impl<'a> KeyRouter<'a> {
    /// Creates a router for a result with `field_count` fields.
    pub(super) fn new(spec: &'a PivotSpec, field_count: usize) -> Self {
        Self {
            spec,
            fields_by_id: Vec::new(),
            slot_counts_by_field: vec![0; field_count],
            routes: Routes {
                entries_by_field: vec![Vec::new(); field_count],
                ..Routes::default()
            },
        }
    }

    /// Routes the whole rows at `range` of `keys`. Returns `None` if a key is null, is repeated in a
    /// list, or is unlisted and must not be.
    pub(super) fn route_rows(&mut self, keys: &LevelBatch, range: Range<usize>) -> Option<&Routes> {
        let spec = self.spec;
        let find_field = |id: u32| {
            let field_index = spec.field_indices.get(keys.values.get_value(id));
            field_index.copied().unwrap_or(UNLISTED)
        };
        let unmapped_ids = self.fields_by_id.len() as u32..keys.values.dictionary_len as u32;
        self.fields_by_id.extend(unmapped_ids.map(find_field));

        let routes = &mut self.routes;
        routes.entries_by_field.iter_mut().for_each(Vec::clear);
        let repetition_levels = &keys.repetition_levels[range.clone()];
        let definition_levels = &keys.definition_levels[range.clone()];
        let entries = repetition_levels
            .iter()
            .zip(definition_levels)
            .zip(&keys.value_ids[range]);
        let entries_by_field = &mut routes.entries_by_field[..];
        let slot_counts_by_field = &mut self.slot_counts_by_field[..entries_by_field.len()];
        slot_counts_by_field.fill(0);
        let fields_by_id = &self.fields_by_id[..];
        let (key_level, entry_repetition_level) = (spec.key_level, spec.entry_repetition_level);
        let mut has_duplicate = false;
        let mut slot_count = 0;
        let mut has_only_lists = true;
        for (key_position, ((&repetition_level, &definition_level), &id)) in (0..).zip(entries) {
            slot_count += u32::from(repetition_level < entry_repetition_level);
            if definition_level != key_level {
                let continues_list = repetition_level == entry_repetition_level;
                if definition_level > spec.empty_list_level || continues_list {
                    return None;
                }
                has_only_lists &= definition_level == spec.empty_list_level;
                continue;
            }
            let field_index = match fields_by_id.get(id as usize) {
                Some(&field_index) => field_index,
                None => find_field(id),
            };
            if let Some(entries) = entries_by_field.get_mut(field_index as usize) {
                let last_count = &mut slot_counts_by_field[field_index as usize];
                has_duplicate |= std::mem::replace(last_count, slot_count) == slot_count;
                let slot = slot_count - 1;
                entries.push(RoutedEntry { slot, key_position });
            } else if !spec.drop_extra {
                return None;
            }
        }
        if has_duplicate {
            return None;
        }
        routes.has_only_lists = has_only_lists;
        routes.repetition_levels.clear();
        routes.definition_levels.clear();
        if has_only_lists && spec.entry_repetition_level == 1 {
            routes.repetition_levels.resize(slot_count as usize, 0);
            routes
                .definition_levels
                .resize(slot_count as usize, spec.empty_list_level);
        } else {
            routes.collect_slot_levels(spec, repetition_levels, definition_levels);
        }
        Some(routes)
    }
}

impl Routes {
    /// Sets the levels of the slots from those of the key leaf.
    fn collect_slot_levels(
        &mut self,
        spec: &PivotSpec,
        repetition_levels: &[u32],
        definition_levels: &[u32],
    ) {
        // Branch-free: every level is stored, and kept only if it starts a slot.
        self.repetition_levels.resize(repetition_levels.len(), 0);
        self.definition_levels.resize(repetition_levels.len(), 0);
        let mut slot_count = 0;
        for (&repetition_level, &definition_level) in
            repetition_levels.iter().zip(definition_levels)
        {
            self.repetition_levels[slot_count] = repetition_level;
            self.definition_levels[slot_count] = definition_level.min(spec.empty_list_level);
            slot_count += usize::from(repetition_level < spec.entry_repetition_level);
        }
        self.repetition_levels.truncate(slot_count);
        self.definition_levels.truncate(slot_count);
    }
}
