//! The buffers of an array under construction. Unlike Arrow's builders, they can be truncated, and
//! a non-null value does not touch the null buffer.

use std::ops::Range;

use arrow_array::GenericByteArray;
use arrow_array::types::ByteArrayType;
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};

use crate::error::{Error, ErrorKind};

/// A bitmap with a set bit for each null. It ends with the word of the last null.
#[derive(Default)]
pub(super) struct NullBitmap {
    words: Vec<u64>,
}

impl NullBitmap {
    /// Marks `indices` as null. They must follow all earlier nulls.
    #[inline]
    pub(super) fn set_nulls(&mut self, mut indices: Range<usize>) {
        self.words.resize(indices.end.div_ceil(64), 0);
        while !indices.is_empty() {
            let offset = indices.start % 64;
            let count = indices.len().min(64 - offset);
            self.words[indices.start / 64] |= u64::MAX >> (64 - count) << offset;
            indices.start += count;
        }
    }

    /// Removes the nulls from the index `length` on.
    pub(super) fn truncate(&mut self, length: usize) {
        self.words.truncate(length.div_ceil(64));
        if let Some(word) = self.words.get_mut(length / 64) {
            *word &= (1 << (length % 64)) - 1;
        }
    }

    /// Returns the null buffer of an array of `length` values, or `None` if it has no nulls.
    pub(super) fn build_buffer(mut self, length: usize) -> Option<NullBuffer> {
        if self.words.iter().all(|&word| word == 0) {
            return None;
        }
        self.words.resize(length.div_ceil(64), 0);
        for word in &mut self.words {
            *word = (!*word).to_le();
        }
        Some(BooleanBuffer::new(Buffer::from_vec(self.words), 0, length).into())
    }
}

/// The values of a string or binary array.
pub(super) struct ByteValues {
    offsets: Vec<i32>,
    /// All values. The bytes after the last offset belong to the value that is being appended.
    pub(super) bytes: Vec<u8>,
}

impl Default for ByteValues {
    fn default() -> Self {
        Self {
            offsets: vec![0],
            bytes: Vec::new(),
        }
    }
}

impl ByteValues {
    /// Completes the value that was appended to `bytes`.
    #[inline(always)]
    pub(super) fn finish_value(&mut self) {
        self.offsets.push(self.bytes.len() as i32);
    }

    #[inline]
    pub(super) fn append_value(&mut self, value: &[u8]) {
        self.bytes.extend_from_slice(value);
        self.finish_value();
    }

    /// Appends `json`, the text of one value, without the whitespace between its tokens.
    #[inline]
    pub(super) fn append_json(&mut self, json: &[u8]) -> Result<(), Error> {
        if !json.is_ascii() {
            str::from_utf8(json).map_err(|_| ErrorKind::InvalidUtf8)?;
        }
        if !matches!(json, [b'{' | b'[', ..]) {
            self.append_value(json);
            return Ok(());
        }
        let (mut is_in_string, mut is_escaped) = (false, false);
        self.bytes.extend(json.iter().filter(|&&byte| {
            is_in_string ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            is_in_string || byte > b' '
        }));
        self.finish_value();
        Ok(())
    }

    pub(super) fn reserve_multiple(&mut self, factor: f64) {
        reserve_multiple(&mut self.offsets, factor);
        reserve_multiple(&mut self.bytes, factor);
    }

    /// Sets the number of values to `length`. Any new values are empty.
    #[inline]
    pub(super) fn resize(&mut self, length: usize) {
        if let Some(&offset) = self.offsets.get(length) {
            self.bytes.truncate(offset as usize);
        }
        self.offsets.resize(length + 1, self.bytes.len() as i32);
    }

    pub(super) fn build_array<T: ByteArrayType<Offset = i32>>(
        self,
        nulls: Option<NullBuffer>,
    ) -> Result<GenericByteArray<T>, Error> {
        if i32::try_from(self.bytes.len()).is_err() {
            let message = format!("{} bytes exceed the size of an array", self.bytes.len());
            return Err(ErrorKind::Conversion(message).into());
        }
        let offsets = OffsetBuffer::new(self.offsets.into());
        Ok(GenericByteArray::try_new(
            offsets,
            self.bytes.into(),
            nulls,
        )?)
    }
}

/// Raises the capacity of `values` to `factor` times its length.
pub(super) fn reserve_multiple<T>(values: &mut Vec<T>, factor: f64) {
    values.reserve_exact((values.len() as f64 * (factor - 1.0)) as usize);
}
