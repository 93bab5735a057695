//! Byte ranges and reusable buffers.

use std::io::{self, Write};
use std::ops::{Deref, DerefMut, Range};

use bytes::Bytes;
pub(crate) use nestwright_io::Source;

use crate::error::{Error, Result};

/// Returns the number of bytes in `range`.
pub(crate) fn range_length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

/// Returns `ranges`, with each merged into its predecessor if it starts where that ends.
pub(crate) fn coalesce_ranges(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut coalesced: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match coalesced.last_mut() {
            Some(previous) if previous.end == range.start => previous.end = range.end,
            _ => coalesced.push(range),
        }
    }
    coalesced
}

/// Reads `range` of `source`. The caller must have checked that `range` is inside `source`, because
/// its length is allocated first.
pub(crate) fn read_range(source: &dyn Source, range: &Range<u64>) -> Result<Bytes> {
    let mut bytes = vec![0; range_length(range) as usize];
    source
        .read_at(range.start, &mut bytes)
        .map_err(Error::Read)?;
    Ok(bytes.into())
}

/// A byte buffer whose memory is zeroed only on first use, however often it is refilled.
#[derive(Default)]
pub(crate) struct Buffer {
    /// The contents are `data[..len]`. The remainder is initialized spare capacity.
    data: Vec<u8>,
    len: usize,
}

impl Buffer {
    /// Shortens the contents to at most `len` bytes.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Appends `additional` bytes of arbitrary content, and returns them for the caller to fill.
    pub(crate) fn grow_by(&mut self, additional: usize) -> &mut [u8] {
        let start = self.len;
        self.len += additional;
        if self.data.len() < self.len {
            self.data.resize(self.len, 0);
        }
        &mut self.data[start..self.len]
    }

    /// Appends `bytes`.
    pub(crate) fn extend_from_slice(&mut self, bytes: &[u8]) {
        self.grow_by(bytes.len()).copy_from_slice(bytes);
    }

    /// Appends `range` of `source`.
    pub(crate) fn extend_from_source(
        &mut self,
        source: &dyn Source,
        range: &Range<u64>,
    ) -> Result<()> {
        source
            .read_at(range.start, self.grow_by(range_length(range) as usize))
            .map_err(Error::Read)
    }

    /// Returns the largest length that the contents have had.
    pub(crate) fn capacity(&self) -> usize {
        self.data.len()
    }

    /// Converts the contents to [`Bytes`] without copying them.
    pub(crate) fn into_bytes(mut self) -> Bytes {
        self.data.truncate(self.len);
        self.data.into()
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.data[..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.data[..self.len]
    }
}

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
