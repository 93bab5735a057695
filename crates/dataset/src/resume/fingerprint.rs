//! The size and checksum that identify the content of a file.

use std::io::{self, Write};

use nestwright_io::{Sink, Source};
use serde::{Deserialize, Serialize};

/// The number of bytes that [`FileFingerprint::from_tail`] covers.
const TAIL_SIZE: u64 = 4096;

/// The maximum size of one read.
const BLOCK_SIZE: u64 = 4 << 20;

/// The size of a file, and the CRC-32 of its content or of its tail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileFingerprint {
    pub(crate) size: u64,
    crc: u32,
}

impl FileFingerprint {
    /// Returns the fingerprint of the tail of the first `size` bytes of `source`.
    ///
    /// It identifies a file that is only ever appended to, without reading all of it.
    pub(crate) fn from_tail(source: &dyn Source, size: u64) -> io::Result<Self> {
        Self::from_range(source, size.saturating_sub(TAIL_SIZE), size)
    }

    /// Returns whether this is the fingerprint of the whole content of `source`.
    pub(crate) fn matches_contents(self, source: &dyn Source) -> io::Result<bool> {
        Ok(source.size() == self.size && Self::from_range(source, 0, self.size)? == self)
    }

    fn from_range(source: &dyn Source, start: u64, end: u64) -> io::Result<Self> {
        let mut hasher = crc32fast::Hasher::new();
        let mut buffer = Vec::new();
        for offset in (start..end).step_by(BLOCK_SIZE as usize) {
            buffer.resize((end - offset).min(BLOCK_SIZE) as usize, 0);
            source.read_at(offset, &mut buffer)?;
            hasher.update(&buffer);
        }
        Ok(Self {
            size: end,
            crc: hasher.finalize(),
        })
    }
}

/// Forwards bytes to a sink, and computes their fingerprint.
pub(crate) struct FingerprintSink<'a> {
    sink: &'a mut dyn Sink,
    hasher: crc32fast::Hasher,
    size: u64,
}

impl<'a> FingerprintSink<'a> {
    pub(crate) fn new(sink: &'a mut dyn Sink) -> Self {
        Self {
            sink,
            hasher: crc32fast::Hasher::new(),
            size: 0,
        }
    }

    /// Returns the fingerprint of all bytes written.
    pub(crate) fn into_fingerprint(self) -> FileFingerprint {
        FileFingerprint {
            size: self.size,
            crc: self.hasher.finalize(),
        }
    }
}

impl Write for FingerprintSink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written_size = self.sink.write(bytes)?;
        self.hasher.update(&bytes[..written_size]);
        self.size += written_size as u64;
        Ok(written_size)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

impl Sink for FingerprintSink<'_> {}
