//! A hash table that finds the index of a value in an output dictionary.
//!
//! Its slots hold only indices. A value is compared as one integer, its *key*, unless it is long.

use ahash::RandomState;

use super::values::ValueBuffer;

/// The content of a slot that has no index.
const EMPTY: u32 = u32::MAX;
const MIN_SLOT_COUNT: usize = 64;
/// The plain encoding of a value is its own key if it has at most this many bytes.
const KEY_SIZE: usize = size_of::<u128>();

/// The indices of the distinct values of one [`ValueBuffer`], with linear probing.
pub(super) struct ValueIndex {
    /// A power of two of them, of which at most half are used.
    slots: Vec<u32>,
    /// The key of each value. Empty for numbers of 4 or 8 bytes, which are read from the buffer.
    keys: Vec<u128>,
    hash_state: RandomState,
    /// Random, so that no input can be constructed to collide.
    seeds: [u64; 2],
}

impl ValueIndex {
    pub(super) fn new() -> Self {
        let hash_state = RandomState::new();
        Self {
            slots: vec![EMPTY; MIN_SLOT_COUNT],
            keys: Vec::new(),
            seeds: [0, 1].map(|index| hash_state.hash_one(index)),
            hash_state,
        }
    }

    /// Returns the index in `entries` of the value `value_id` of `values`, and appends it if it is
    /// new. `WIDTH` is the size of the values if that is 4 or 8, and otherwise 0.
    #[inline(always)]
    pub(super) fn find_or_insert<const WIDTH: usize>(
        &mut self,
        entries: &mut ValueBuffer,
        values: &ValueBuffer,
        value_id: u32,
    ) -> u32 {
        let (key, is_long) = match WIDTH {
            0 => self.compute_key(values, value_id),
            _ => (load_number::<WIDTH>(values, value_id), false),
        };
        let mut position = self.hash_key(key);
        loop {
            position &= self.slots.len() - 1;
            let index = self.slots[position];
            if index == EMPTY {
                return self.insert_value::<WIDTH>(
                    entries,
                    values.get_value(value_id),
                    key,
                    position,
                );
            }
            if self.get_key::<WIDTH>(entries, index) == key
                && (!is_long || entries.get_plain(index) == values.get_plain(value_id))
            {
                return index;
            }
            position += 1;
        }
    }

    /// Appends `value`, which has `key`, to `entries`, and stores its index at the slot `position`.
    fn insert_value<const WIDTH: usize>(
        &mut self,
        entries: &mut ValueBuffer,
        value: &[u8],
        key: u128,
        position: usize,
    ) -> u32 {
        let index = entries.len() as u32;
        self.slots[position] = index;
        if WIDTH == 0 {
            self.keys.push(key);
            entries.push_value(value);
        } else {
            entries.push_value(&value[..WIDTH]);
        }
        if 2 * entries.len() > self.slots.len() {
            self.grow_slots::<WIDTH>(entries);
        }
        index
    }

    #[cold]
    fn grow_slots<const WIDTH: usize>(&mut self, entries: &ValueBuffer) {
        self.slots = vec![EMPTY; 4 * self.slots.len()];
        let mask = self.slots.len() - 1;
        for index in 0..entries.len() as u32 {
            let mut position = self.hash_key(self.get_key::<WIDTH>(entries, index));
            while self.slots[position & mask] != EMPTY {
                position += 1;
            }
            self.slots[position & mask] = index;
        }
    }

    #[inline(always)]
    fn get_key<const WIDTH: usize>(&self, entries: &ValueBuffer, index: u32) -> u128 {
        match WIDTH {
            0 => self.keys[index as usize],
            _ => load_number::<WIDTH>(entries, index),
        }
    }

    /// Returns the key of the value `value_id` of `values`, and whether it is only a hash.
    ///
    /// The low 32 bits of a byte array's key are its length or, in a hash, all ones. A short value
    /// therefore never has the key of a long one.
    #[inline(always)]
    fn compute_key(&self, values: &ValueBuffer, value_id: u32) -> (u128, bool) {
        let range = values.get_plain_range(value_id);
        let size = range.len();
        let bytes = &values.as_bytes()[range.start..];
        if size > KEY_SIZE {
            let hash = self.hash_state.hash_one(&bytes[..size]);
            return (u128::from(hash) << 64 | u128::from(u32::MAX), true);
        }
        let block = bytes.first_chunk().copied().unwrap_or_else(|| {
            let mut block = [0; KEY_SIZE];
            block[..bytes.len()].copy_from_slice(bytes);
            block
        });
        (u128::from_le_bytes(block) & KEY_MASKS[size], false)
    }

    #[inline(always)]
    fn hash_key(&self, key: u128) -> usize {
        const ODD_CONSTANT: u64 = 0x9e37_79b9_7f4a_7c15;
        let fold_product = |left: u64, right: u64| {
            let product = u128::from(left) * u128::from(right);
            product as u64 ^ (product >> 64) as u64
        };
        let folded_key = fold_product(
            key as u64 ^ self.seeds[0],
            (key >> 64) as u64 ^ self.seeds[1],
        );
        fold_product(folded_key, ODD_CONSTANT) as usize
    }
}

/// For each size, the mask of that many low bytes.
const KEY_MASKS: [u128; KEY_SIZE + 1] = {
    let mut masks = [0; KEY_SIZE + 1];
    let mut size = 1;
    while size <= KEY_SIZE {
        masks[size] = masks[size - 1] << 8 | 0xff;
        size += 1;
    }
    masks
};

/// Returns the bytes of the value `value_id` of `values`, each of which has `WIDTH` bytes.
#[inline(always)]
fn load_number<const WIDTH: usize>(values: &ValueBuffer, value_id: u32) -> u128 {
    let mut bytes = [0; 8];
    bytes[..WIDTH].copy_from_slice(&values.as_bytes()[value_id as usize * WIDTH..][..WIDTH]);
    u64::from_le_bytes(bytes).into()
}
