//! Reads one version of an object. Ranges from `prefetch_ranges` are downloaded ahead of the
//! reader in large blocks, and all others on demand.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt, Shared};
use object_store::GetOptions;

use super::error::to_io_error;
use super::object::{ObjectLocation, get_version};
use crate::scheduler::lock;
use crate::source::{Source, out_of_range_error};
use crate::storage::error::FileChanged;
use crate::storage::metadata::FileMetadata;

/// The maximum size of a prefetch request.
const BLOCK_SIZE: u64 = 8 << 20;
/// The maximum size of a request on demand.
const MAX_REQUEST_SIZE: u64 = 4 * BLOCK_SIZE;
/// The lower bound of a reader's memory limit.
const MIN_MEMORY_LIMIT: u64 = 4 * BLOCK_SIZE;
/// Ranges with at most this many bytes between them are coalesced into one request.
const MAX_GAP_SIZE: u64 = 16 << 10;
/// The size of the object's end, which contains any footer. It is downloaded once, as a whole.
const TAIL_SIZE: u64 = 64 << 10;
/// The maximum number of blocks that are requested and not yet read.
const MAX_PREFETCHED_BLOCKS: usize = 8;
/// The maximum number of blocks that are kept after they were read.
const MAX_CACHED_BLOCKS: usize = 256;

/// The download of a block. It yields `None` on failure; the reader then repeats the request on
/// demand, and returns the error of that request.
type BlockDownload = Shared<BoxFuture<'static, Option<Bytes>>>;

/// A [`Source`] for one version of an object. Reads fail with `FileChanged` once it is replaced.
pub(crate) struct PrefetchReader {
    object: ObjectLocation,
    size: u64,
    /// The entity tag, which is empty if the store has none.
    version: String,
    /// Half of it is for prefetched blocks, and half for cached blocks.
    memory_limit: u64,
    tail: OnceLock<Bytes>,
    cache: Mutex<BlockCache>,
}

#[derive(Default)]
struct BlockCache {
    /// The blocks by start offset. They never overlap. An evicted block is removed, so no block is
    /// downloaded twice.
    blocks: BTreeMap<u64, Block>,
    /// The start offsets of the blocks that are not yet requested, in the expected order of reads.
    pending: VecDeque<u64>,
    /// The blocks that are requested and not yet read.
    prefetched: Vec<Range<u64>>,
    /// The blocks that were read, least recently used first.
    cached: VecDeque<Range<u64>>,
}

struct Block {
    end: u64,
    /// `None` while the block is pending.
    download: Option<BlockDownload>,
}

fn sum_lengths<'a>(ranges: impl IntoIterator<Item = &'a Range<u64>>) -> u64 {
    ranges
        .into_iter()
        .map(|range| range.end - range.start)
        .sum()
}

impl PrefetchReader {
    /// Creates a reader for the version of `object` that `metadata` describes. It buffers about
    /// `memory_limit` bytes, or [`MIN_MEMORY_LIMIT`] if that is more.
    pub(crate) fn new(
        object: ObjectLocation,
        metadata: &FileMetadata,
        memory_limit: usize,
    ) -> Self {
        Self {
            object,
            size: metadata.size,
            version: metadata.version.clone(),
            memory_limit: (memory_limit as u64).max(MIN_MEMORY_LIMIT),
            tail: OnceLock::new(),
            cache: Mutex::default(),
        }
    }

    fn tail_start(&self) -> u64 {
        self.size.saturating_sub(TAIL_SIZE)
    }

    /// Returns a future that downloads `range` of the expected version.
    fn create_request(&self, range: Range<u64>) -> impl Future<Output = io::Result<Bytes>> + use<> {
        let client = self.object.bucket.client.clone();
        let path = self.object.to_object_path();
        let version = self.version.clone();
        async move {
            let if_match = (!version.is_empty()).then(|| format!("\"{version}\""));
            let options = GetOptions::new()
                .with_range(Some(range))
                .with_if_match(if_match);
            let response = client
                .get_opts(&path?, options)
                .await
                .map_err(to_io_error)?;
            // Some stores ignore `If-Match`.
            if !version.is_empty() && get_version(&response.meta) != version {
                return Err(io::Error::other(FileChanged));
            }
            response.bytes().await.map_err(to_io_error)
        }
    }

    /// Downloads `range`, and waits for it.
    fn download_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        let runtime = &self.object.bucket.runtime;
        runtime.run_cancellable(self.create_request(range))?
    }

    /// Starts the download of the block at offset `start`.
    fn request_block(&self, cache: &mut BlockCache, start: u64) {
        let Some(block) = cache.blocks.get_mut(&start) else {
            return;
        };
        let request = self.create_request(start..block.end);
        let task = self.object.bucket.runtime.spawn_task(request);
        block.download = Some(task.map(|result| result.ok()?.ok()).boxed().shared());
        cache.prefetched.push(start..block.end);
    }

    /// Requests pending blocks up to the limits of prefetching.
    fn request_pending_blocks(&self, cache: &mut BlockCache) {
        while cache.prefetched.len() < MAX_PREFETCHED_BLOCKS
            && sum_lengths(&cache.prefetched) < self.memory_limit / 2
            && let Some(start) = cache.pending.pop_front()
        {
            self.request_block(cache, start);
        }
    }

    /// Returns the start offset and the download of the block that contains `offset`, and marks it
    /// as the most recently used. Returns `None` if no such block exists, or if it was evicted.
    fn get_block(&self, offset: u64) -> Option<(u64, BlockDownload)> {
        let cache = &mut *lock(&self.cache);
        let (&start, block) = cache.blocks.range(..=offset).next_back()?;
        let range = start..block.end;
        if !range.contains(&offset) {
            return None;
        }
        if block.download.is_none() {
            let index = cache.pending.iter().position(|&other| other == start)?;
            cache.pending.remove(index);
            self.request_block(cache, start);
        }
        let download = cache.blocks[&start].download.clone()?;
        if cache.cached.back() != Some(&range) {
            cache.prefetched.retain(|other| *other != range);
            cache.cached.retain(|other| *other != range);
            cache.cached.push_back(range);
            while cache.cached.len() > MAX_CACHED_BLOCKS
                || sum_lengths(&cache.cached) > self.memory_limit / 2
            {
                let evicted = cache.cached.pop_front()?;
                cache.blocks.remove(&evicted.start);
            }
            self.request_pending_blocks(cache);
        }
        Some((start, download))
    }

    /// Returns one or more bytes at `range.start`. They may extend beyond `range.end`.
    fn read_partial(&self, range: Range<u64>) -> io::Result<Bytes> {
        let tail_start = self.tail_start();
        if range.start >= tail_start {
            let tail = match self.tail.get() {
                Some(tail) => tail,
                None => {
                    let bytes = self.download_range(tail_start..self.size)?;
                    self.tail.get_or_init(|| bytes)
                }
            };
            return Ok(tail.slice((range.start - tail_start) as usize..));
        }
        if let Some((block_start, download)) = self.get_block(range.start) {
            let block_bytes = match download.peek() {
                Some(completed) => completed.clone(),
                None => self.object.bucket.runtime.run_cancellable(download)?,
            };
            if let Some(bytes) = block_bytes {
                return Ok(bytes.slice((range.start - block_start) as usize..));
            }
        }
        self.download_range(range.start..range.end.min(range.start + MAX_REQUEST_SIZE))
    }
}

impl Source for PrefetchReader {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        if end > self.size {
            return Err(out_of_range_error(offset, buffer.len(), self.size));
        }
        while offset < end {
            let bytes = self.read_partial(offset..end)?;
            let length = bytes.len().min(buffer.len());
            buffer[..length].copy_from_slice(&bytes[..length]);
            buffer = &mut buffer[length..];
            offset += length as u64;
        }
        Ok(())
    }

    fn prefetch_ranges(&self, ranges: &[Range<u64>]) {
        let cache = &mut *lock(&self.cache);
        for Range { mut start, mut end } in split_into_blocks(ranges, self.tail_start()) {
            if let Some((_, previous)) = cache.blocks.range(..=start).next_back() {
                start = start.max(previous.end);
            }
            if let Some((&next_start, _)) = cache.blocks.range(start..).next() {
                end = end.min(next_start);
            }
            if start < end {
                let download = None;
                cache.blocks.insert(start, Block { end, download });
                cache.pending.push_back(start);
            }
        }
        self.request_pending_blocks(cache);
    }
}

/// Returns the blocks that cover `ranges` below the offset `limit`. Each block is ordered by the
/// first of `ranges` that needs it.
fn split_into_blocks(ranges: &[Range<u64>], limit: u64) -> Vec<Range<u64>> {
    let mut sorted_ranges: Vec<_> = ranges
        .iter()
        .map(|range| range.start..range.end.min(limit))
        .enumerate()
        .collect();
    sorted_ranges.sort_by_key(|(_, range)| range.start);

    let mut blocks: Vec<(usize, Range<u64>)> = Vec::new();
    for (range_index, mut range) in sorted_ranges {
        if let Some((first_range_index, block)) = blocks.last_mut() {
            let max_block_end = block.start + BLOCK_SIZE;
            let is_adjacent = range.start <= block.end + MAX_GAP_SIZE;
            if !range.is_empty() && is_adjacent && range.start < max_block_end {
                *first_range_index = range_index.min(*first_range_index);
                block.end = block.end.max(range.end.min(max_block_end));
            }
            range.start = range.start.max(block.end);
        }
        for start in range.clone().step_by(BLOCK_SIZE as usize) {
            blocks.push((range_index, start..range.end.min(start + BLOCK_SIZE)));
        }
    }
    blocks.sort_by_key(|(first_range_index, _)| *first_range_index);
    blocks.into_iter().map(|(_, block)| block).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adjacent_ranges_are_coalesced_and_long_ranges_are_split() {
        let offset = 10 * BLOCK_SIZE;
        let ranges = [
            offset..offset + BLOCK_SIZE + 5,
            100..200,
            4..50,
            150..160,
            3 * offset..4 * offset,
            1000 + MAX_GAP_SIZE..2000 + MAX_GAP_SIZE,
        ];
        let expected = [
            offset..offset + BLOCK_SIZE,
            offset + BLOCK_SIZE..offset + BLOCK_SIZE + 5,
            4..200,
            1000 + MAX_GAP_SIZE..2000 + MAX_GAP_SIZE,
        ];
        assert_eq!(split_into_blocks(&ranges, 2 * offset), expected);
    }
}
