//! The traits through which the file formats read and write bytes.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::scheduler::BlockingIo;

/// The buffer size with which [`spool_to_temp_file`] reads a pipe.
const SPOOL_BUFFER_SIZE: usize = 1 << 20;

/// An input that supports reads at any offset.
pub trait Source: Send + Sync {
    /// Returns the size in bytes.
    fn size(&self) -> u64;

    /// Fills all of `buffer` with the bytes at `offset`, or returns an error.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Hints that `ranges` will be read next, in approximately this order. The caller may also
    /// read other ranges.
    fn prefetch_ranges(&self, _ranges: &[Range<u64>]) {}

    /// Returns the local file, if the source is one. Other sources are read in larger blocks.
    fn file(&self) -> Option<&File> {
        None
    }
}

/// An output that is written sequentially.
pub trait Sink: Write + Send {
    /// Returns the local file, if the sink is one, so that the writer can preallocate disk space.
    fn file(&self) -> Option<&File> {
        None
    }
}

/// A local file as a [`Source`].
#[derive(Debug)]
pub struct FileSource {
    file: File,
    size: u64,
}

impl FileSource {
    /// Creates a source whose size is the current size of `file`.
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self {
            size: file.metadata()?.len(),
            file,
        })
    }
}

impl Source for FileSource {
    fn size(&self) -> u64 {
        self.size
    }

    #[cfg(unix)]
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.file, buffer, offset)
    }

    #[cfg(windows)]
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let read_count = std::os::windows::fs::FileExt::seek_read(&self.file, buffer, offset)?;
        if read_count == buffer.len() {
            Ok(())
        } else {
            Err(out_of_range_error(offset, buffer.len(), self.size))
        }
    }

    fn file(&self) -> Option<&File> {
        Some(&self.file)
    }
}

impl Source for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let start = usize::try_from(offset).unwrap_or(usize::MAX);
        let remaining = self.get(start..).unwrap_or_default();
        let Some(bytes) = remaining.get(..buffer.len()) else {
            return Err(out_of_range_error(offset, buffer.len(), self.size()));
        };
        buffer.copy_from_slice(bytes);
        Ok(())
    }
}

/// Returns the error for a read of `length` bytes at `offset` in a source of `size` bytes.
#[cold]
pub(crate) fn out_of_range_error(offset: u64, length: usize, size: u64) -> io::Error {
    let message = format!("cannot read {length} bytes at offset {offset}: the size is {size}");
    io::Error::new(io::ErrorKind::UnexpectedEof, message)
}

impl Sink for File {
    fn file(&self) -> Option<&File> {
        Some(self)
    }
}

impl Sink for Vec<u8> {}

/// A sequential reader over a byte range of a [`Source`].
pub struct SourceReader {
    source: Arc<dyn Source>,
    remaining: Range<u64>,
}

impl SourceReader {
    /// Creates a reader over all of `source`, and starts to prefetch it.
    pub fn new(source: Arc<dyn Source>) -> Self {
        let remaining = 0..source.size();
        source.prefetch_ranges(std::slice::from_ref(&remaining));
        Self { source, remaining }
    }

    /// Creates a reader over `range`, truncated to the size of `source`. Nothing is prefetched.
    pub fn with_range(source: Arc<dyn Source>, range: Range<u64>) -> Self {
        Self {
            remaining: range.start..range.end.min(source.size()),
            source,
        }
    }
}

impl Read for SourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let remaining_length = self.remaining.end.saturating_sub(self.remaining.start);
        let length = remaining_length.min(buffer.len() as u64) as usize;
        if length > 0 {
            self.source
                .read_at(self.remaining.start, &mut buffer[..length])?;
            self.remaining.start += length as u64;
        }
        Ok(length)
    }
}

/// Copies `pipe` to an unnamed temporary file, which is deleted when the source is dropped.
pub fn spool_to_temp_file(pipe: impl Read) -> io::Result<Arc<dyn Source>> {
    let mut file = create_temp_file()?;
    let mut reader = BufReader::with_capacity(SPOOL_BUFFER_SIZE, BlockingIo::new(pipe));
    io::copy(&mut reader, &mut file)?;
    Ok(Arc::new(FileSource::new(file)?))
}

/// Creates an unnamed file in the system's temporary directory. An error names that directory.
pub fn create_temp_file() -> io::Result<File> {
    tempfile::tempfile().map_err(|error| {
        let directory = std::env::temp_dir();
        let message = format!(
            "cannot create a temporary file in {}: {error}",
            directory.display()
        );
        io::Error::new(error.kind(), message)
    })
}
