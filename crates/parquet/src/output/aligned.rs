//! Writes to a sink in aligned blocks, after preallocating the file.
//!
//! On ext4, preallocation and writes on block boundaries each save about a third of the time.
//! Reading and writing like this on two threads is twice as fast as `copy_file_range`.

use std::fs::File;
use std::io::{self, IoSlice};

use nestwright_io::Sink;

use crate::error::{Error, Result};

/// Writes end at multiples of this size, so that the page cache can use folios as large.
const ALIGNMENT: usize = 128 << 10;
/// A smaller file gains nothing from preallocation.
const MIN_PREALLOCATION: u64 = 1 << 20;

/// A buffered writer that tracks its file offset.
pub(crate) struct AlignedWriter<'a> {
    sink: &'a mut dyn Sink,
    position: u64,
    /// The bytes after the last aligned offset, which the sink has not received yet.
    buffer: Vec<u8>,
    is_preallocated: bool,
}

impl<'a> AlignedWriter<'a> {
    /// Creates a writer for about `expected_size` bytes, which is zero if the size is unknown.
    pub(crate) fn new(sink: &'a mut dyn Sink, expected_size: u64) -> Self {
        let mut is_preallocated = false;
        if expected_size >= MIN_PREALLOCATION
            && let Some(file) = sink.file()
        {
            preallocate_file(file, expected_size);
            is_preallocated = true;
        }
        Self {
            sink,
            position: 0,
            buffer: Vec::new(),
            is_preallocated,
        }
    }

    /// Returns the file offset of the next byte.
    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// Appends `bytes`. The part after the last aligned offset is buffered.
    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        let unaligned_len = (self.buffer.len() + bytes.len()) % ALIGNMENT;
        let (aligned, unaligned) = bytes.split_at(bytes.len().saturating_sub(unaligned_len));
        if !aligned.is_empty() {
            self.write_through(aligned).map_err(Error::Write)?;
        }
        self.buffer.extend_from_slice(unaligned);
        Ok(())
    }

    /// Flushes the sink, releases unused preallocated space, and returns the file size.
    pub(crate) fn finish(mut self) -> Result<u64> {
        self.write_through(&[]).map_err(Error::Write)?;
        self.sink.flush().map_err(Error::Write)?;
        if self.is_preallocated
            && let Some(file) = self.sink.file()
        {
            // This fails only where preallocation has failed too, such as on a pipe.
            _ = file
                .metadata()
                .and_then(|metadata| file.set_len(metadata.len()));
        }
        Ok(self.position)
    }

    /// Writes the buffer and then `bytes` to the sink.
    fn write_through(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut slices = &mut [IoSlice::new(&self.buffer), IoSlice::new(bytes)][..];
        while slices.iter().any(|slice| !slice.is_empty()) {
            match self.sink.write_vectored(slices) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written_len) => IoSlice::advance_slices(&mut slices, written_len),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.buffer.clear();
        Ok(())
    }
}

/// Allocates `size` bytes for `file` without changing its length. Only speed depends on this, so
/// errors are ignored: if the disk is full, a write reports it.
#[cfg(target_os = "linux")]
fn preallocate_file(file: &File, size: u64) {
    _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, 0, size);
}

#[cfg(not(target_os = "linux"))]
fn preallocate_file(_file: &File, _size: u64) {}
