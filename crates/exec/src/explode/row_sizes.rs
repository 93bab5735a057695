//! Estimates the memory that a copy of each row takes.

use arrow_array::cast::AsArray;
use arrow_array::{Array, OffsetSizeTrait};
use arrow_schema::DataType;

use crate::list::ListParts;

/// The maximum number of bytes that a bounded output batch copies. A single row may be larger.
pub(super) const MAX_BATCH_BYTES: u64 = 32 << 20;

/// The estimate for a slot of a view, a dictionary or another type without a primitive width.
const DEFAULT_SLOT_BYTES: usize = 16;

/// The estimate for the offset of a list.
const LIST_OFFSET_BYTES: u64 = 8;

/// The number of bytes that a copy of each row takes.
pub(super) struct RowSizes {
    row_count: usize,
    /// The bytes that every row takes.
    fixed_bytes: u64,
    /// The additional bytes of each row. It is empty if there are none.
    variable_bytes: Vec<u64>,
}

impl RowSizes {
    /// Creates the sizes of `row_count` rows without columns.
    pub(super) fn new(row_count: usize) -> Self {
        Self {
            row_count,
            fixed_bytes: 0,
            variable_bytes: Vec::new(),
        }
    }

    /// Returns the sizes of the slots of `array`.
    pub(super) fn from_array(array: &dyn Array) -> Self {
        let mut sizes = Self::new(array.len());
        sizes.add_array(array);
        sizes
    }

    #[inline]
    pub(super) fn get_row_bytes(&self, row: usize) -> u64 {
        self.fixed_bytes + self.variable_bytes.get(row).unwrap_or(&0)
    }

    pub(super) fn max_row_bytes(&self) -> u64 {
        self.fixed_bytes + self.variable_bytes.iter().max().unwrap_or(&0)
    }

    /// Adds `byte_count` to the size of every row.
    pub(super) fn add_fixed_bytes(&mut self, byte_count: u64) {
        self.fixed_bytes += byte_count;
    }

    /// Adds the size of each slot of `array` to the size of its row.
    pub(super) fn add_array(&mut self, array: &dyn Array) {
        match array.data_type() {
            DataType::Utf8 => self.add_byte_array(array.as_string::<i32>().offsets()),
            DataType::LargeUtf8 => self.add_byte_array(array.as_string::<i64>().offsets()),
            DataType::Binary => self.add_byte_array(array.as_binary::<i32>().offsets()),
            DataType::LargeBinary => self.add_byte_array(array.as_binary::<i64>().offsets()),
            DataType::FixedSizeBinary(size) => self.fixed_bytes += *size as u64,
            DataType::Struct(_) => {
                for child in array.as_struct().columns() {
                    self.add_array(child);
                }
            }
            DataType::Union(fields, _) => {
                for (type_id, _) in fields.iter() {
                    let child = array.as_union().child(type_id);
                    self.fixed_bytes += Self::from_array(child).max_row_bytes();
                }
            }
            // Repeating a row only lengthens its run. This size limits a batch to the number of
            // rows that 16-bit run ends can count.
            DataType::RunEndEncoded(run_ends, _) if *run_ends.data_type() == DataType::Int16 => {
                self.fixed_bytes += MAX_BATCH_BYTES.div_ceil(i16::MAX as u64);
            }
            other => match ListParts::from_array(array) {
                Some(lists) if !lists.is_view() => self.add_lists(&lists.trim_values()),
                _ => {
                    self.fixed_bytes += other.primitive_width().unwrap_or(DEFAULT_SLOT_BYTES) as u64
                }
            },
        }
    }

    /// Adds the sizes of the strings or binary values with `offsets`.
    fn add_byte_array<O: OffsetSizeTrait>(&mut self, offsets: &[O]) {
        let sizes = offsets
            .array_windows()
            .map(|&[start, end]| ((end - start).as_usize() + size_of::<O>()) as u64);
        self.add_variable_bytes(sizes);
    }

    fn add_lists(&mut self, lists: &ListParts) {
        let elements = Self::from_array(lists.values());
        self.add_variable_bytes((0..lists.len()).map(|index| {
            let range = lists.get_element_range(index);
            let fixed_bytes = elements.fixed_bytes.max(1) * range.len() as u64;
            let variable_bytes = match elements.variable_bytes.get(range) {
                Some(sizes) => sizes.iter().sum(),
                None => 0,
            };
            LIST_OFFSET_BYTES + fixed_bytes + variable_bytes
        }));
    }

    fn add_variable_bytes(&mut self, sizes: impl Iterator<Item = u64>) {
        self.variable_bytes.resize(self.row_count, 0);
        for (total, size) in self.variable_bytes.iter_mut().zip(sizes) {
            *total += size;
        }
    }
}
