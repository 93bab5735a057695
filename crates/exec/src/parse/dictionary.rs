//! Parses each entry of a dictionary once, when the first slot refers to it, also if consecutive
//! batches share the dictionary.

use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow_array::{Array, ArrayRef};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType};
use arrow_select::interleave::interleave;

use super::decoder::ParsedValues;
use crate::array_transform::{TransformError, TransformOutput};
use crate::byte_values::ByteValues;
use crate::nulls::try_new_null_array;

/// The memory that the dictionaries of one cache may retain, with their parsed entries.
const MAX_CACHE_BYTES: usize = 32 << 20;
/// The number of dictionaries in one cache. Each thread that shares it reads one at a time.
const MAX_CACHED_DICTIONARIES: usize = 16;

/// The most recently used dictionaries of one field, oldest first.
#[derive(Debug, Default)]
pub(super) struct DictionaryCache(Mutex<Vec<ParsedDictionary>>);

/// The entries of one dictionary that have been parsed.
#[derive(Debug)]
struct ParsedDictionary {
    /// The texts. Their buffers identify the dictionary.
    entries: ArrayData,
    /// The values that each batch added. The first array is one null.
    chunks: Vec<ArrayRef>,
    /// The location of each entry in `chunks`.
    locations: Vec<Location>,
    memory_size: usize,
}

/// The index of a chunk, and the index of a value in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Location(u32, u32);

impl Location {
    /// The location of an entry whose text is invalid, which is that of the null.
    const INVALID: Self = Self(0, 0);
    const UNPARSED: Self = Self(u32::MAX, 0);
}

impl DictionaryCache {
    /// Returns the values, of `data_type`, of the `len` slots of the dictionary array `texts`.
    ///
    /// `parse_slots` is called with one slot for each entry that has not been parsed.
    pub(super) fn parse_array(
        &self,
        texts: &ByteValues,
        len: usize,
        data_type: &DataType,
        parse_slots: impl FnOnce(&[usize]) -> Result<ParsedValues, TransformError>,
    ) -> Result<TransformOutput, TransformError> {
        let entries = texts.entries().to_data();
        let mut dictionary = match self.remove_dictionary(&entries) {
            Some(dictionary) => dictionary,
            None => ParsedDictionary {
                chunks: vec![try_new_null_array(data_type, 1)?],
                locations: vec![Location::UNPARSED; entries.len()],
                memory_size: entries.get_buffer_memory_size()
                    + entries.len() * size_of::<Location>(),
                entries,
            },
        };
        dictionary.parse_new_entries(texts, len, parse_slots)?;
        let mut invalid_count = 0;
        let indices: Vec<_> = (0..len)
            .map(|slot| {
                let Some(entry_index) = texts.get_entry_index(slot) else {
                    return (0, 0);
                };
                let location = dictionary.locations[entry_index];
                invalid_count += u64::from(location == Location::INVALID);
                (location.0 as usize, location.1 as usize)
            })
            .collect();
        let values = dictionary.take_values(&indices)?;
        self.insert_dictionary(dictionary);
        Ok(TransformOutput {
            values,
            invalid_count,
        })
    }

    /// Locks the cache. No thread computes or waits while it has the lock.
    fn lock_dictionaries(&self) -> MutexGuard<'_, Vec<ParsedDictionary>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remove_dictionary(&self, entries: &ArrayData) -> Option<ParsedDictionary> {
        let mut dictionaries = self.lock_dictionaries();
        let index = dictionaries
            .iter()
            .position(|cached| cached.entries.ptr_eq(entries))?;
        Some(dictionaries.remove(index))
    }

    /// Adds `dictionary`, and evicts the oldest ones while the cache is too large.
    fn insert_dictionary(&self, dictionary: ParsedDictionary) {
        let mut dictionaries = self.lock_dictionaries();
        dictionaries.push(dictionary);
        while dictionaries.len() > MAX_CACHED_DICTIONARIES
            || dictionaries
                .iter()
                .map(|cached| cached.memory_size)
                .sum::<usize>()
                > MAX_CACHE_BYTES
        {
            dictionaries.remove(0);
        }
    }
}

impl ParsedDictionary {
    /// Returns the values at `indices`, each of which is a chunk and an index in it.
    fn take_values(&self, indices: &[(usize, usize)]) -> Result<ArrayRef, ArrowError> {
        // If every slot has a new entry of its own, the last chunk is already the result.
        let last_index = self.chunks.len() - 1;
        let last_chunk = &self.chunks[last_index];
        if (0..last_chunk.len())
            .map(|index| (last_index, index))
            .eq(indices.iter().copied())
        {
            return Ok(last_chunk.clone());
        }
        let chunks: Vec<_> = self.chunks.iter().map(AsRef::as_ref).collect();
        interleave(&chunks, indices)
    }

    /// Adds a chunk with the unparsed entries that the `len` slots of `texts` refer to. After an
    /// error, the dictionary must be discarded.
    fn parse_new_entries(
        &mut self,
        texts: &ByteValues,
        len: usize,
        parse_slots: impl FnOnce(&[usize]) -> Result<ParsedValues, TransformError>,
    ) -> Result<(), TransformError> {
        let mut new_slots = Vec::new();
        let mut new_entry_indices = Vec::new();
        for slot in 0..len {
            if let Some(entry_index) = texts.get_entry_index(slot)
                && self.locations[entry_index] == Location::UNPARSED
            {
                self.locations[entry_index] =
                    Location(self.chunks.len() as u32, new_slots.len() as u32);
                new_slots.push(slot);
                new_entry_indices.push(entry_index);
            }
        }
        if new_slots.is_empty() {
            return Ok(());
        }
        let ParsedValues {
            values: chunk,
            invalid_indices,
        } = parse_slots(&new_slots)?;
        for index in invalid_indices {
            self.locations[new_entry_indices[index]] = Location::INVALID;
        }
        self.memory_size += chunk.get_array_memory_size();
        self.chunks.push(chunk);
        Ok(())
    }
}
