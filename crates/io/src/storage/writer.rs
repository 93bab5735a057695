//! The interface for writing an output atomically, and its implementation for pipes.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use super::metadata::FileMetadata;
use crate::scheduler::BlockingIo;
use crate::source::{Sink, Source};

/// The buffer size of a [`PipeWriter`], which is the default capacity of a Linux pipe.
const PIPE_BUFFER_SIZE: usize = 64 << 10;

/// An output that becomes visible when it is committed. Dropping it discards what was written.
pub trait AtomicWriter: Send {
    /// Returns the sink that receives the contents.
    fn sink(&mut self) -> &mut dyn Sink;

    /// Opens the contents written so far, or returns `None` if they cannot be read before the
    /// commit.
    fn open_uncommitted(&self) -> Option<io::Result<Arc<dyn Source>>> {
        None
    }

    /// Makes the contents durable if the commit requires that, so that the commit itself is fast.
    fn sync_contents(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Makes the output visible under its name.
    ///
    /// Fails with `FileChanged` if the existing file is no longer the version in the
    /// [`WriteOptions`], and with [`io::ErrorKind::AlreadyExists`] if none was expected.
    fn commit(self: Box<Self>) -> io::Result<()>;
}

/// The options of an [`AtomicWriter`].
#[derive(Clone, Copy, Default)]
pub struct WriteOptions<'a> {
    /// The input from which the output is derived. A local output is readable by no more users.
    pub input: Option<&'a FileMetadata>,
    /// The file that the output replaces. With `None`, the commit fails if the name exists.
    pub replaced_file: Option<&'a FileMetadata>,
    /// Whether the output replaces its own input. An object then keeps its user metadata, content
    /// type, storage class and tags.
    pub is_in_place: bool,
    /// Whether a new file is synced before the commit. A file that replaces another always is.
    pub is_durable: bool,
    /// The number of bytes that may be buffered for an upload.
    pub memory_limit: usize,
}

/// An [`AtomicWriter`] for standard output or a device. It is not atomic: written bytes cannot be
/// discarded, and the commit only flushes the buffer.
pub struct PipeWriter {
    writer: BufWriter<BlockingIo<Box<dyn Write + Send>>>,
}

impl PipeWriter {
    /// Creates a buffered writer for `pipe`.
    pub fn new(pipe: Box<dyn Write + Send>) -> Self {
        Self {
            writer: BufWriter::with_capacity(PIPE_BUFFER_SIZE, BlockingIo::new(pipe)),
        }
    }
}

impl Write for PipeWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl Sink for PipeWriter {}

impl AtomicWriter for PipeWriter {
    fn sink(&mut self) -> &mut dyn Sink {
        self
    }

    fn commit(mut self: Box<Self>) -> io::Result<()> {
        self.flush()
    }
}
