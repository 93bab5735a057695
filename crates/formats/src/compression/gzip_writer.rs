//! Writes one gzip member, and compresses its blocks in parallel.
//!
//! Each block is deflated independently and ends with a sync flush, so the concatenated blocks are
//! one deflate stream. Some readers would ignore all but the first of several members.

use std::io::{self, Write};

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use nestwright_io::scheduler::map_parallel;

/// The uncompressed size of a block. It is fixed, so the output is the same for any thread count.
const BLOCK_BYTES: usize = 256 << 10;
/// The number of blocks that are buffered for each thread.
const BLOCKS_PER_THREAD: usize = 4;
/// The limit of the buffer, in blocks.
const MAX_BUFFERED_BLOCKS: usize = 64;

/// The magic number, the deflate method, no flags, no modification time and an unknown system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// An empty deflate block that is marked as the last one.
const FINAL_BLOCK: [u8; 2] = [0x03, 0x00];

/// A gzip encoder. The stream is incomplete until [`finish`](Self::finish) is called.
pub(super) struct GzipWriter<W> {
    output: W,
    level: Compression,
    thread_count: usize,
    pending_bytes: Vec<u8>,
    /// The checksum and the length of the blocks that have been written.
    checksum: Crc,
}

impl<W: Write> GzipWriter<W> {
    /// Writes the header to `output`. The writer compresses on up to `thread_count` threads.
    pub(super) fn new(mut output: W, level: Compression, thread_count: usize) -> io::Result<Self> {
        output.write_all(&HEADER)?;
        Ok(Self {
            output,
            level,
            thread_count: thread_count.clamp(1, MAX_BUFFERED_BLOCKS),
            pending_bytes: Vec::new(),
            checksum: Crc::new(),
        })
    }

    /// Writes the remaining blocks and the trailer.
    pub(super) fn finish(mut self) -> io::Result<()> {
        self.write_pending_blocks()?;
        self.output.write_all(&FINAL_BLOCK)?;
        self.output.write_all(&self.checksum.sum().to_le_bytes())?;
        self.output.write_all(&self.checksum.amount().to_le_bytes())
    }

    fn write_pending_blocks(&mut self) -> io::Result<()> {
        let blocks: Vec<_> = self.pending_bytes.chunks(BLOCK_BYTES).collect();
        let level = self.level;
        let deflate = |block: &&[u8]| deflate_block(block, level);
        for deflated_block in map_parallel(&blocks, self.thread_count, deflate) {
            self.output.write_all(&deflated_block?)?;
        }
        self.checksum.update(&self.pending_bytes);
        self.pending_bytes.clear();
        Ok(())
    }
}

impl<W: Write> Write for GzipWriter<W> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let block_count = (self.thread_count * BLOCKS_PER_THREAD).min(MAX_BUFFERED_BLOCKS);
        let capacity = block_count * BLOCK_BYTES;
        if self.pending_bytes.len() == capacity {
            self.write_pending_blocks()?;
        }
        let length = buffer.len().min(capacity - self.pending_bytes.len());
        self.pending_bytes.extend_from_slice(&buffer[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_pending_blocks()?;
        self.output.flush()
    }
}

/// Returns `block` as non-final deflate blocks that end at a byte boundary.
fn deflate_block(block: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), level);
    encoder.write_all(block)?;
    encoder.flush()?;
    Ok(std::mem::take(encoder.get_mut()))
}
