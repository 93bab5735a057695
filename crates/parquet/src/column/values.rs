//! The physical values of a column chunk, addressed by value id.

use std::ops::Range;

use bytes::{Buf, Bytes};
use parquet::basic::Type;
use parquet::schema::types::ColumnDescriptor;

use crate::error::{DecodeError, DecodeResult};

/// The size of the length before a plain-encoded `BYTE_ARRAY` value.
pub(crate) const LENGTH_PREFIX_SIZE: usize = 4;

/// Plain-encoded values: first those of the dictionary page, then those of the buffered rows.
#[derive(Default)]
pub(crate) struct ValueBuffer {
    /// The size of every value, or `None` if each has a length prefix. A boolean takes one byte.
    fixed_width: Option<usize>,
    bytes: Vec<u8>,
    /// Without a fixed width, the offset of each value in `bytes`, and then the end of the last.
    offsets: Vec<usize>,
    len: usize,
    /// The number of values that belong to the dictionary.
    pub dictionary_len: usize,
    /// An upper bound on the plain-encoded size of every value so far.
    pub max_value_size: usize,
}

impl ValueBuffer {
    /// Creates an empty buffer for values of `column`.
    pub(crate) fn new(column: &ColumnDescriptor) -> Self {
        let fixed_width = Self::get_fixed_width(column);
        Self {
            fixed_width,
            offsets: vec![0],
            max_value_size: fixed_width.unwrap_or(0),
            ..Self::default()
        }
    }

    /// Returns the size of every value of `column`, or `None` if each has a length prefix.
    pub(crate) fn get_fixed_width(column: &ColumnDescriptor) -> Option<usize> {
        match column.physical_type() {
            Type::BOOLEAN => Some(1),
            Type::INT32 | Type::FLOAT => Some(4),
            Type::INT64 | Type::DOUBLE => Some(8),
            Type::INT96 => Some(12),
            Type::FIXED_LEN_BYTE_ARRAY => Some(column.type_length() as usize),
            Type::BYTE_ARRAY => None,
        }
    }

    /// Returns the size of the first `count` plain-encoded values of `column` in `page`.
    pub(crate) fn measure_plain(
        column: &ColumnDescriptor,
        page: &[u8],
        count: usize,
    ) -> DecodeResult<usize> {
        scan_plain(Self::get_fixed_width(column), page, count, |_, _| ())
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// Returns the plain encoding of the first `count` values.
    pub(crate) fn get_plain_prefix(&self, count: usize) -> &[u8] {
        &self.bytes[..self.get_offset(count)]
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Returns the size of every value, or `None` if each has a length prefix.
    pub(crate) fn fixed_width(&self) -> Option<usize> {
        self.fixed_width
    }

    /// Returns the plain-encoded size of the values `value_ids`.
    pub(crate) fn sum_plain_sizes(&self, value_ids: &[u32]) -> usize {
        let get_size = |&id: &u32| self.offsets[id as usize + 1] - self.offsets[id as usize];
        match self.fixed_width {
            Some(width) => width * value_ids.len(),
            None => value_ids.iter().map(get_size).sum(),
        }
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    fn get_offset(&self, value_id: usize) -> usize {
        match self.fixed_width {
            Some(width) => value_id * width,
            None => self.offsets[value_id],
        }
    }

    /// Returns the range of the value `value_id` in the bytes, including any length prefix.
    #[inline]
    pub(crate) fn get_plain_range(&self, value_id: u32) -> Range<usize> {
        self.get_offset(value_id as usize)..self.get_offset(value_id as usize + 1)
    }

    /// Returns the plain encoding of the value `value_id`, including any length prefix.
    #[inline]
    pub(crate) fn get_plain(&self, value_id: u32) -> &[u8] {
        &self.bytes[self.get_plain_range(value_id)]
    }

    /// Returns the value `value_id` without a length prefix.
    #[inline]
    pub(crate) fn get_value(&self, value_id: u32) -> &[u8] {
        let plain = self.get_plain(value_id);
        match self.fixed_width {
            Some(_) => plain,
            None => &plain[LENGTH_PREFIX_SIZE..],
        }
    }

    /// Appends `value`, which has no length prefix.
    #[inline]
    pub(crate) fn push_value(&mut self, value: &[u8]) {
        if self.fixed_width.is_none() {
            let length_prefix = (value.len() as u32).to_le_bytes();
            self.bytes.extend_from_slice(&length_prefix);
            self.offsets.push(self.bytes.len() + value.len());
            self.max_value_size = self.max_value_size.max(LENGTH_PREFIX_SIZE + value.len());
        }
        self.bytes.extend_from_slice(value);
        self.len += 1;
    }

    /// Moves the first `count` plain-encoded values of `page` into this buffer.
    pub(crate) fn read_plain(&mut self, page: &mut Bytes, count: usize) -> DecodeResult<()> {
        if self.fixed_width.is_none() {
            self.offsets
                .reserve(count.min(page.len() / LENGTH_PREFIX_SIZE));
        }
        let size = scan_plain(self.fixed_width, page, count, |value_size, end| {
            self.max_value_size = self.max_value_size.max(value_size);
            self.offsets.push(self.bytes.len() + end);
        })?;
        self.bytes.extend_from_slice(&page[..size]);
        page.advance(size);
        self.len += count;
        Ok(())
    }

    /// Removes the first `count` values after the dictionary. Later ids decrease by `count`.
    pub(crate) fn remove_plain_values(&mut self, count: usize) {
        let first_id = self.dictionary_len;
        let removed_bytes = self.get_offset(first_id)..self.get_offset(first_id + count);
        if self.fixed_width.is_none() {
            self.offsets.drain(first_id..first_id + count);
            for offset in &mut self.offsets[first_id..] {
                *offset -= removed_bytes.len();
            }
        }
        self.bytes.drain(removed_bytes);
        self.len -= count;
    }

    /// Appends the plain encoding of the values `value_ids` to `output`.
    pub(crate) fn gather_plain(&self, value_ids: &[u32], output: &mut Vec<u8>) {
        match self.fixed_width {
            Some(4) => gather_fixed_width::<4>(&self.bytes, value_ids, output),
            Some(8) => gather_fixed_width::<8>(&self.bytes, value_ids, output),
            _ => {
                for &value_id in value_ids {
                    output.extend_from_slice(self.get_plain(value_id));
                }
            }
        }
    }
}

/// Returns the size of the first `count` plain-encoded values in `page`. Without a `fixed_width`,
/// calls `visit_value` with the size and the end offset of each.
fn scan_plain(
    fixed_width: Option<usize>,
    page: &[u8],
    count: usize,
    mut visit_value: impl FnMut(usize, usize),
) -> DecodeResult<usize> {
    let truncation_error = |needed| DecodeError::unexpected_end(0, needed, page.len());
    let mut size = count.saturating_mul(fixed_width.unwrap_or(0));
    if fixed_width.is_none() {
        for _ in 0..count {
            let length_prefix = page
                .get(size..)
                .and_then(<[u8]>::first_chunk)
                .ok_or_else(|| truncation_error(size + LENGTH_PREFIX_SIZE))?;
            let value_size = LENGTH_PREFIX_SIZE + u32::from_le_bytes(*length_prefix) as usize;
            size += value_size;
            visit_value(value_size, size);
        }
    }
    if size > page.len() {
        return Err(truncation_error(size));
    }
    Ok(size)
}

fn gather_fixed_width<const WIDTH: usize>(bytes: &[u8], value_ids: &[u32], output: &mut Vec<u8>) {
    let (values, _) = bytes.as_chunks::<WIDTH>();
    output.extend(
        value_ids
            .iter()
            .flat_map(|&value_id| values[value_id as usize]),
    );
}

/// Removes the duplicates from sequences of value ids, without hashing.
#[derive(Default)]
pub(crate) struct DistinctIds {
    /// Counts the calls of [`Self::find_distinct`].
    generation: u32,
    /// For each value id, the last generation that had it.
    generations_by_id: Vec<u32>,
    ids: Vec<u32>,
}

impl DistinctIds {
    /// Returns the first occurrence of each of `value_ids`, which are below `value_count`.
    pub(crate) fn find_distinct(&mut self, value_ids: &[u32], value_count: usize) -> &[u32] {
        self.generation += 1;
        self.generations_by_id.resize(value_count, 0);
        let generation = self.generation;
        let generations_by_id = &mut self.generations_by_id[..];
        filter_map_branchless(&mut self.ids, value_ids, |value_id| {
            let last_use = std::mem::replace(&mut generations_by_id[value_id as usize], generation);
            (value_id, last_use != generation)
        });
        &self.ids
    }
}

/// Fills `output` with the values that `map` returns for `input` together with `true`.
///
/// The condition would be hard to predict, so the loop has no branch.
pub(super) fn filter_map_branchless(
    output: &mut Vec<u32>,
    input: &[u32],
    mut map: impl FnMut(u32) -> (u32, bool),
) {
    output.resize(input.len(), 0);
    let slots = &mut output[..];
    let mut len = 0;
    for &item in input {
        let (value, is_kept) = map(item);
        slots[len] = value;
        len += usize::from(is_kept);
    }
    output.truncate(len);
}
