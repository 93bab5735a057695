//! Builds the dictionary of an output chunk from the values that its entries use.

use parquet::schema::types::ColumnDescriptor;

use super::value_index::ValueIndex;
use super::values::ValueBuffer;
use crate::rle;

/// Above this page size, values that are plain-encoded in the input are no longer added.
const MAX_PAGE_SIZE: usize = 1 << 20;
/// The output index of a value that no entry has used yet.
const UNASSIGNED: u32 = u32::MAX;

/// An output dictionary, and the map from input value ids to its indices.
pub(crate) struct DictionaryBuilder {
    /// The entries. Their plain encoding is the body of the dictionary page.
    values: ValueBuffer,
    /// The output index for each value id of the current input chunk.
    indices_by_id: Vec<u32>,
    /// The output index of each value. Present only if values are deduplicated.
    indices_by_value: Option<ValueIndex>,
}

impl DictionaryBuilder {
    /// Creates an empty dictionary for `column`. If `deduplicates`, it hashes each added value.
    pub(crate) fn new(column: &ColumnDescriptor, deduplicates: bool) -> Self {
        Self {
            values: ValueBuffer::new(column),
            indices_by_id: Vec::new(),
            indices_by_value: deduplicates.then(ValueIndex::new),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn values(&self) -> &ValueBuffer {
        &self.values
    }

    /// Returns the number of bits that encode an index.
    pub(crate) fn bit_width(&self) -> usize {
        self.len().next_power_of_two().ilog2().max(1) as usize
    }

    /// Returns whether values that are not in the input's dictionary may be added.
    pub(crate) fn accepts_plain_values(&self) -> bool {
        self.indices_by_value.is_some() && self.values.as_bytes().len() < MAX_PAGE_SIZE
    }

    /// Clears the map from value ids, which are specific to one input chunk.
    pub(crate) fn clear_value_ids(&mut self) {
        self.indices_by_id.clear();
    }

    /// Assigns an output index to each of the `values` with the ids `value_ids`. Returns the number
    /// of ids that had none.
    pub(crate) fn add_values(
        &mut self,
        values: &ValueBuffer,
        value_ids: impl Iterator<Item = u32>,
    ) -> usize {
        self.indices_by_id.resize(values.len(), UNASSIGNED);
        match values.fixed_width() {
            Some(4) => self.assign_indices::<4>(values, value_ids),
            Some(8) => self.assign_indices::<8>(values, value_ids),
            _ => self.assign_indices::<0>(values, value_ids),
        }
    }

    /// Implements [`Self::add_values`] with the `WIDTH` of [`ValueIndex::find_or_insert`].
    fn assign_indices<const WIDTH: usize>(
        &mut self,
        values: &ValueBuffer,
        value_ids: impl Iterator<Item = u32>,
    ) -> usize {
        let mut assigned_count = 0;
        for value_id in value_ids {
            // The id of a plain-encoded value is valid only while its row is buffered.
            let has_stable_id = (value_id as usize) < values.dictionary_len;
            if has_stable_id && self.indices_by_id[value_id as usize] != UNASSIGNED {
                continue;
            }
            let index = match &mut self.indices_by_value {
                Some(indices) => {
                    indices.find_or_insert::<WIDTH>(&mut self.values, values, value_id)
                }
                None => {
                    self.values.push_value(values.get_value(value_id));
                    self.values.len() as u32 - 1
                }
            };
            self.indices_by_id[value_id as usize] = index;
            assigned_count += 1;
        }
        assigned_count
    }

    /// Appends the output indices of `value_ids` to `output`. They must have been passed to
    /// [`Self::add_values`].
    pub(crate) fn append_indices(&self, value_ids: &[u32], output: &mut Vec<u32>) {
        output.extend(value_ids.iter().map(|&id| self.indices_by_id[id as usize]));
    }

    /// Appends the values section of a data page that has `indices` to `output`.
    pub(crate) fn encode_indices(&self, indices: &[u32], output: &mut Vec<u8>) {
        output.push(self.bit_width() as u8);
        rle::encode_hybrid(indices, self.bit_width(), output);
    }
}
