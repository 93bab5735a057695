//! The bytes of output chunks that wait to be written, in memory or in a file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use nestwright_io::scheduler::lock;
use nestwright_io::{Source, create_temp_file};

use crate::error::{Error, Result};
use crate::io::{Buffer, range_length};

/// A block of new pages ends after this many bytes.
const TARGET_BLOCK_SIZE: usize = 256 << 10;

/// Consecutive bytes of an output chunk.
pub(crate) enum Block {
    Memory(Bytes),
    /// A range of an input file or of a spill file.
    Range(Arc<dyn Source>, Range<u64>),
}

impl Block {
    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Range(_, range) => range_length(range),
        }
    }

    /// Appends `block` to `blocks`, or extends their last range if `block` continues it.
    pub(crate) fn push_coalesced(blocks: &mut Vec<Self>, block: Self) {
        match (blocks.last_mut(), &block) {
            (Some(Self::Range(last_source, last_range)), Self::Range(source, range))
                if Arc::ptr_eq(last_source, source) && last_range.end == range.start =>
            {
                last_range.end = range.end;
            }
            _ => blocks.push(block),
        }
    }

    /// Returns the same bytes in blocks among which no range exceeds `max_size` bytes.
    pub(crate) fn split_range(self, max_size: u64) -> impl Iterator<Item = Self> {
        let mut remainder = Some(self);
        std::iter::from_fn(move || match &mut remainder {
            Some(Self::Range(source, range)) if range_length(range) > max_size => {
                range.start += max_size;
                Some(Self::Range(
                    source.clone(),
                    range.start - max_size..range.start,
                ))
            }
            _ => remainder.take(),
        })
    }

    /// Returns the bytes. A range is read into `buffer`.
    pub(crate) fn read_bytes<'a>(&'a self, buffer: &'a mut Buffer) -> Result<&'a [u8]> {
        match self {
            Self::Memory(bytes) => Ok(bytes),
            Self::Range(source, range) => {
                buffer.truncate(0);
                buffer.extend_from_source(source.as_ref(), range)?;
                Ok(buffer)
            }
        }
    }
}

/// A memory budget for the blocks of any number of chunks. Further blocks share one temporary file.
pub(crate) struct SpillPool {
    remaining_bytes: AtomicUsize,
    file: Mutex<Option<File>>,
}

impl SpillPool {
    /// Creates a pool that keeps the first `memory_limit` bytes in memory.
    pub(crate) fn new(memory_limit: usize) -> Arc<Self> {
        Arc::new(Self {
            remaining_bytes: AtomicUsize::new(memory_limit),
            file: Mutex::new(None),
        })
    }

    fn store_block(self: &Arc<Self>, bytes: Vec<u8>) -> io::Result<Block> {
        let reserve_bytes = |remaining: usize| remaining.checked_sub(bytes.capacity());
        let reservation =
            self.remaining_bytes
                .try_update(Ordering::Relaxed, Ordering::Relaxed, reserve_bytes);
        if reservation.is_ok() {
            return Ok(Block::Memory(bytes.into()));
        }
        let mut guard = lock(&self.file);
        let file = match &mut *guard {
            Some(file) => file,
            no_file => no_file.insert(create_temp_file()?),
        };
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(&bytes)?;
        Ok(Block::Range(
            self.clone(),
            start..start + bytes.len() as u64,
        ))
    }
}

/// The contents of the temporary file.
impl Source for SpillPool {
    fn size(&self) -> u64 {
        let metadata = lock(&self.file).as_ref().map(File::metadata);
        metadata
            .and_then(io::Result::ok)
            .map_or(0, |metadata| metadata.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut guard = lock(&self.file);
        let file = guard.as_mut().ok_or(io::ErrorKind::UnexpectedEof)?;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(buffer)
    }
}

/// Collects the pages of one chunk in blocks of a [`SpillPool`].
pub(crate) struct BlockWriter {
    pool: Arc<SpillPool>,
    blocks: Vec<Block>,
    current_block: Vec<u8>,
}

impl BlockWriter {
    pub(crate) fn new(pool: Arc<SpillPool>) -> Self {
        Self {
            pool,
            blocks: Vec::new(),
            current_block: Vec::new(),
        }
    }

    /// Appends the concatenation of `parts`.
    pub(crate) fn write_parts(&mut self, parts: &[&[u8]]) -> Result<()> {
        let size: usize = parts.iter().map(|part| part.len()).sum();
        // A block grows only while it is small, so that large pages are copied once.
        let spare_capacity = self.current_block.capacity() - self.current_block.len();
        if size > spare_capacity && self.current_block.len() + size > TARGET_BLOCK_SIZE / 8 {
            self.flush_block()?;
            let page_count = (TARGET_BLOCK_SIZE / size).clamp(1, self.blocks.len().max(1));
            self.current_block.reserve_exact(size * page_count);
        }
        for part in parts {
            self.current_block.extend_from_slice(part);
        }
        Ok(())
    }

    fn flush_block(&mut self) -> Result<()> {
        if !self.current_block.is_empty() {
            let block = self
                .pool
                .store_block(std::mem::take(&mut self.current_block));
            self.blocks.push(block.map_err(Error::Write)?);
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Vec<Block>> {
        self.flush_block()?;
        Ok(self.blocks)
    }
}
