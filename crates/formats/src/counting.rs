//! Counts the bytes that pass through a reader or a writer.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A number of bytes. Clones refer to the same number, and can be used on other threads.
#[derive(Clone, Default)]
pub(crate) struct ByteCounter {
    bytes: Arc<AtomicU64>,
}

impl ByteCounter {
    pub(crate) fn add_bytes(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    /// Returns the number and resets it to 0.
    pub(crate) fn take_bytes(&self) -> u64 {
        self.bytes.swap(0, Ordering::Relaxed)
    }

    /// Returns a reader or a writer that forwards to `inner` and adds each transfer to this
    /// counter.
    pub(crate) fn wrap_io<T>(&self, inner: T) -> CountingIo<T> {
        CountingIo {
            inner,
            counter: self.clone(),
        }
    }
}

/// The result of [`ByteCounter::wrap_io`].
pub(crate) struct CountingIo<T> {
    inner: T,
    counter: ByteCounter,
}

impl<R: Read> Read for CountingIo<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.counter.add_bytes(length as u64);
        Ok(length)
    }
}

impl<W: Write> Write for CountingIo<W> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let length = self.inner.write(buffer)?;
        self.counter.add_bytes(length as u64);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
