//! Assigns dictionary indices to physical values.

use std::ops::Range;

use ahash::RandomState;
use parquet::schema::types::ColumnDescriptor;

use crate::column::ValueBuffer;

/// The longest value that a [`Key`] contains.
const MAX_INLINE_BYTES: usize = 15;

/// The table has at least this many slots for each value, so that most lookups probe only one.
const SLOTS_PER_VALUE: usize = 4;
const MIN_SLOT_COUNT: usize = 64;
const EMPTY_SLOT: u32 = u32::MAX;

/// A short value with its length in the last byte, or the hash of a longer value and `u64::MAX`.
type Key = (u64, u64);

/// The distinct values of a chunk, in the order of first occurrence.
///
/// It is a table with linear probing. A lookup in `hashbrown` is not inlined, and its larger slots
/// miss the cache more often.
pub(super) struct Interner {
    pub(super) values: ValueBuffer,
    /// The key of each value.
    keys: Vec<Key>,
    /// The index of a value, or [`EMPTY_SLOT`]. The length is a power of two.
    slots: Vec<u32>,
    hash_state: RandomState,
}

impl Interner {
    pub(super) fn new(column: &ColumnDescriptor) -> Self {
        Self {
            values: ValueBuffer::new(column),
            keys: Vec::new(),
            slots: vec![EMPTY_SLOT; MIN_SLOT_COUNT],
            hash_state: RandomState::new(),
        }
    }

    /// Returns the index of the fixed-width `value`, of at most 8 bytes.
    #[inline(always)]
    pub(super) fn intern_number<const WIDTH: usize>(&mut self, value: &[u8; WIDTH]) -> u32 {
        let mut bytes = [0; 8];
        bytes[..WIDTH].copy_from_slice(value);
        self.intern_key((u64::from_le_bytes(bytes), 0), value, false)
    }

    /// Returns the index of the value at `range` of `bytes`.
    #[inline(always)]
    pub(super) fn intern_bytes(&mut self, bytes: &[u8], range: Range<usize>) -> u32 {
        let value = &bytes[range.clone()];
        if value.len() > MAX_INLINE_BYTES {
            return self.intern_key((self.hash_state.hash_one(value), u64::MAX), value, true);
        }
        let bits = match bytes[range.start..].first_chunk() {
            Some(block) => u128::from_le_bytes(*block) & ((1 << (8 * value.len())) - 1),
            None => value
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | u128::from(byte)),
        };
        let key = (
            bits as u64,
            (bits >> 64) as u64 | (value.len() as u64) << 56,
        );
        self.intern_key(key, value, false)
    }

    /// Returns the index of `value`, which has `key`. If that `is_hash`, the values are compared.
    #[inline(always)]
    fn intern_key(&mut self, key: Key, value: &[u8], is_hash: bool) -> u32 {
        let mut slot = self.get_first_slot(key);
        loop {
            let index = self.slots[slot];
            let Some(other_key) = self.keys.get(index as usize) else {
                return self.insert_value(slot, key, value);
            };
            if (other_key.0 ^ key.0) | (other_key.1 ^ key.1) == 0
                && (!is_hash || self.values.get_value(index) == value)
            {
                return index;
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(always)]
    fn get_first_slot(&self, (low, high): Key) -> usize {
        let hash = self
            .hash_state
            .hash_one(u128::from(high) << 64 | u128::from(low));
        hash as usize & (self.slots.len() - 1)
    }

    /// Adds the new `value` with `key` at the empty `slot`, and returns its index.
    #[inline(never)]
    fn insert_value(&mut self, slot: usize, key: Key, value: &[u8]) -> u32 {
        let index = self.keys.len() as u32;
        self.values.push_value(value);
        self.keys.push(key);
        self.slots[slot] = index;
        if self.keys.len() * SLOTS_PER_VALUE > self.slots.len() {
            self.slots = vec![EMPTY_SLOT; 2 * self.slots.len()];
            for (index, &key) in (0..).zip(&self.keys) {
                let mut slot = self.get_first_slot(key);
                while self.slots[slot] != EMPTY_SLOT {
                    slot = (slot + 1) & (self.slots.len() - 1);
                }
                self.slots[slot] = index;
            }
        }
        index
    }

    /// Frees the memory that only further values would need. None may be interned afterwards.
    pub(super) fn drop_indices(&mut self) {
        self.keys = Vec::new();
        self.slots = Vec::new();
    }
}
