//! Decides how many rows fit in a file of a format that is written as a stream.
//!
//! A writer encodes and compresses ahead of its sink, so its byte count lags too much to end a file
//! by. Each slice of rows is therefore encoded once more, only to measure it.

use std::io::{self, Write};
use std::num::NonZeroU64;

use arrow_array::{RecordBatch, RecordBatchIterator};
use nestwright_io::{Control, Sink};

use crate::error::Result;
use crate::plan::rewriter::OutputEncoding;

/// A file may exceed the target size by the reciprocal of this, and ends once less than half of
/// that fraction remains.
const TOLERANCE_DIVISOR: u64 = 8;

/// The state of dividing rows among files of about one size.
pub(super) struct SizeLimit {
    target_size: u64,
    /// The size of a file without rows, once it is measured.
    empty_size: Option<u64>,
    /// The size that the current file may reach.
    capacity: u64,
    /// The size of the current file, or `None` while it has no rows.
    used_size: Option<u64>,
    /// The mean size of the rows that were measured last.
    row_size: f64,
}

impl SizeLimit {
    pub(super) fn new(target_size: NonZeroU64) -> Self {
        Self {
            target_size: target_size.get(),
            empty_size: None,
            capacity: target_size.get(),
            used_size: None,
            row_size: 0.0,
        }
    }

    pub(super) fn start_file(&mut self) {
        self.used_size = None;
    }

    /// Returns how many of the first rows of `batch` belong to the current file, and counts them.
    /// A file gets at least one row.
    pub(super) fn admit_rows(
        &mut self,
        batch: &RecordBatch,
        encoding: &OutputEncoding,
    ) -> Result<usize> {
        let empty_size = match self.empty_size {
            Some(size) => size,
            None => *self.empty_size.insert(measure_rows(batch, 0, encoding)?),
        };
        let measure = |row_count| -> Result<u64> {
            Ok(measure_rows(batch, row_count, encoding)?.saturating_sub(empty_size))
        };
        let used_size = self.used_size.unwrap_or(empty_size);
        if self.used_size.is_none() {
            // A file with one row can be too large because of a dictionary that all rows share.
            let minimum_size = empty_size + measure(1)?;
            let is_too_large = minimum_size > self.target_size.saturating_add(self.target_size / 4);
            self.capacity = if is_too_large {
                minimum_size
            } else {
                self.target_size
            };
        }
        let tolerance = self.capacity / TOLERANCE_DIVISOR;
        let free_size = self.capacity.saturating_sub(used_size);
        if self.used_size.is_some() && free_size <= tolerance / 2 {
            return Ok(0);
        }

        let mut max_count = batch.num_rows();
        loop {
            let row_count = ((free_size as f64 / self.row_size) as usize).clamp(1, max_count);
            let size = measure(row_count)?;
            self.row_size = size.max(1) as f64 / row_count as f64;
            let fits = used_size + size <= self.capacity.saturating_add(tolerance);
            if fits || (row_count == 1 && self.used_size.is_none()) {
                self.used_size = Some(used_size + size);
                return Ok(row_count);
            }
            if row_count == 1 {
                return Ok(0);
            }
            max_count = row_count - 1;
        }
    }
}

/// Returns the size of a file with `encoding` and the first `row_count` rows of `batch`.
fn measure_rows(batch: &RecordBatch, row_count: usize, encoding: &OutputEncoding) -> Result<u64> {
    let rows = (row_count > 0).then(|| Ok(batch.slice(0, row_count)));
    let batches = RecordBatchIterator::new(rows, batch.schema());
    let control = Control {
        jobs: 1,
        ..Control::default()
    };
    let mut sink = CountingSink { byte_count: 0 };
    (encoding.format).write(batches, &mut sink, &encoding.options, &control)?;
    Ok(sink.byte_count)
}

/// Counts bytes, and discards them.
struct CountingSink {
    byte_count: u64,
}

impl Write for CountingSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.byte_count += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for CountingSink {}
