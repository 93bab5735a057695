//! Combines consecutive transfers into jobs of a fixed size, reads their bytes, and rewrites their
//! pages.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use nestwright_io::Control;
use nestwright_io::scheduler::lock;

use super::encode_job::EncodeJob;
use super::plan::RowGroupPlan;
use super::tasks::{PageRewriteChunk, Task, TaskSource, Transfer};
use crate::error::{DecodeError, Error, Result};
use crate::file::ParquetFile;
use crate::io::{Buffer, range_length};
use crate::page::{PageRewriter, PageScanner, PageStats};
use crate::row_group::RowGroupSlice;

/// The input and the output of a job of this size fit in the cache of one core.
const JOB_BYTES: usize = 512 << 10;
/// A larger buffer is freed after use.
const MAX_POOLED_CAPACITY: usize = 16 * JOB_BYTES;

/// The unit of work of one thread.
pub(super) enum WriteJob<'a> {
    Buffered(BufferedJob<'a>),
    Encode(EncodeJob<'a>),
}

/// Input bytes that are copied or whose pages are rewritten.
pub(super) struct BufferedJob<'a> {
    input: Buffer,
    /// The consecutive parts of `input`.
    segments: Vec<Segment<'a>>,
}

/// Bytes to copy, or whole pages of one chunk to rewrite.
struct Segment<'a> {
    len: usize,
    file_offset: u64,
    rewrite: Option<PageRewriteChunk<'a>>,
}

/// The result of a [`BufferedJob`].
pub(super) struct BufferedOutput<'a> {
    pub bytes: Buffer,
    pub input_size: usize,
    /// The statistics of each rewritten segment, with its chunk.
    pub rewritten_pages: Vec<(PageRewriteChunk<'a>, PageStats)>,
}

/// Reusable buffers. Touching newly allocated memory costs more than the work that is done in it.
#[derive(Default)]
pub(super) struct BufferPool {
    buffers: Mutex<Vec<Buffer>>,
}

impl BufferPool {
    fn acquire_buffer(&self) -> Buffer {
        lock(&self.buffers).pop().unwrap_or_default()
    }

    pub(super) fn release_buffer(&self, mut buffer: Buffer) {
        buffer.truncate(0);
        if buffer.capacity() <= MAX_POOLED_CAPACITY {
            lock(&self.buffers).push(buffer);
        }
    }
}

/// Turns tasks into jobs, and reads the input of each [`BufferedJob`].
pub(super) struct JobReader<'a, 'p, I> {
    pub tasks: TaskSource<'a, I>,
    /// The next task, or its remainder if earlier jobs have taken a part.
    pending_task: Option<Task<'a>>,
    /// The position in the chunk of `pending_task`, if its pages take more than one job.
    scanner: Option<PageScanner>,
    pool: &'p BufferPool,
}

impl<'a, 'p, I: Iterator<Item = Result<RowGroupPlan<'a>>>> JobReader<'a, 'p, I> {
    pub(super) fn new(plans: I, pool: &'p BufferPool) -> Self {
        Self {
            tasks: TaskSource::new(plans),
            pending_task: None,
            scanner: None,
            pool,
        }
    }

    /// Returns the next job and the bytes to reserve for it, or `None` after the last.
    pub(super) fn next_job(&mut self) -> Result<Option<(WriteJob<'a>, usize)>> {
        Ok(match self.take_task()? {
            None => None,
            Some(Task::Encode(job)) => {
                let memory = job.estimate_memory();
                Some((WriteJob::Encode(job), memory))
            }
            Some(Task::Transfer(transfer)) => {
                let job = self.read_transfers(transfer)?;
                let memory = job.input.capacity();
                Some((WriteJob::Buffered(job), memory))
            }
        })
    }

    fn take_task(&mut self) -> Result<Option<Task<'a>>> {
        match self.pending_task.take() {
            Some(task) => Ok(Some(task)),
            None => self.tasks.next_task(),
        }
    }

    /// Reads `transfer` and the transfers that follow it, until a job is full.
    fn read_transfers(&mut self, mut transfer: Transfer<'a>) -> Result<BufferedJob<'a>> {
        let mut reader = CoalescingReader {
            buffer: self.pool.acquire_buffer(),
            file: transfer.file,
            pending_range: 0..0,
        };
        let mut segments: Vec<Segment> = Vec::new();
        let mut job_size = 0;
        loop {
            let segment = self.read_segment(&mut transfer, &mut reader, JOB_BYTES - job_size)?;
            job_size += segment.len;
            match segments.last_mut() {
                Some(last) if last.rewrite.is_none() && segment.rewrite.is_none() => {
                    last.len += segment.len;
                }
                _ => segments.push(segment),
            }
            if job_size >= JOB_BYTES {
                if !transfer.range.is_empty() {
                    self.pending_task = Some(Task::Transfer(transfer));
                }
                break;
            }
            if transfer.range.is_empty() {
                match self.take_task()? {
                    Some(Task::Transfer(next_transfer)) => transfer = next_transfer,
                    other_task => {
                        self.pending_task = other_task;
                        break;
                    }
                }
            }
        }
        reader.flush()?;
        Ok(BufferedJob {
            input: reader.buffer,
            segments,
        })
    }

    /// Moves about `target_len` bytes from the start of `transfer` to `reader`. Pages are never
    /// split, and neither is a chunk to rewrite that fits one job.
    fn read_segment(
        &mut self,
        transfer: &mut Transfer<'a>,
        reader: &mut CoalescingReader<'a>,
        target_len: usize,
    ) -> Result<Segment<'a>> {
        let file_offset = transfer.range.start;
        let remaining_len = range_length(&transfer.range);
        let len = match transfer.rewrite {
            Some(chunk) if chunk.compressed_size > JOB_BYTES as u64 => {
                reader.flush()?;
                let scanner = self
                    .scanner
                    .get_or_insert_with(|| PageScanner::new(transfer.range.clone()));
                let initial_len = reader.buffer.len();
                let source = transfer.file.source().as_ref();
                scanner.read_pages(source, &mut reader.buffer, target_len, || {
                    chunk.describe_chunk()
                })?;
                if scanner.is_done() {
                    self.scanner = None;
                }
                (reader.buffer.len() - initial_len) as u64
            }
            Some(_) => {
                reader.add_range(transfer.file, transfer.range.clone())?;
                remaining_len
            }
            None => {
                let len = remaining_len.min(target_len as u64);
                reader.add_range(transfer.file, file_offset..file_offset + len)?;
                len
            }
        };
        transfer.range.start += len;
        Ok(Segment {
            len: len as usize,
            file_offset,
            rewrite: transfer.rewrite,
        })
    }
}

/// Fills a buffer, with one read for adjacent ranges.
struct CoalescingReader<'a> {
    buffer: Buffer,
    file: &'a ParquetFile,
    /// The range of `file` that follows the contents of `buffer` and has not been read yet.
    pending_range: Range<u64>,
}

impl<'a> CoalescingReader<'a> {
    fn add_range(&mut self, file: &'a ParquetFile, range: Range<u64>) -> Result<()> {
        let is_same_source = Arc::ptr_eq(self.file.source(), file.source());
        if self.pending_range.end != range.start || !is_same_source {
            self.flush()?;
            self.file = file;
            self.pending_range.start = range.start;
        }
        self.pending_range.end = range.end;
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if !self.pending_range.is_empty() {
            self.buffer
                .extend_from_source(self.file.source().as_ref(), &self.pending_range)?;
            self.pending_range.start = self.pending_range.end;
        }
        Ok(())
    }
}

impl<'a> BufferedJob<'a> {
    /// Runs the job. `page_rewriter` belongs to the calling thread.
    pub(super) fn rewrite_segments(
        self,
        page_rewriter: &mut PageRewriter,
        pool: &BufferPool,
        control: &Control,
    ) -> Result<BufferedOutput<'a>> {
        let input_size = self.input.len();
        let mut rewritten_pages = Vec::new();
        if self
            .segments
            .iter()
            .all(|segment| segment.rewrite.is_none())
        {
            return Ok(BufferedOutput {
                bytes: self.input,
                input_size,
                rewritten_pages,
            });
        }
        let mut output = pool.acquire_buffer();
        let mut remaining_input = &self.input[..];
        for segment in self.segments {
            let bytes;
            (bytes, remaining_input) = remaining_input.split_at(segment.len);
            if let Some(chunk) = segment.rewrite
                && let Some(transform) =
                    chunk.operation.get_transform(chunk.file, chunk.codec_id)?
            {
                let stats = page_rewriter
                    .rewrite_pages(bytes, segment.file_offset, &transform, &mut output)
                    .map_err(|error| chunk.diagnose_error(error, control))?;
                rewritten_pages.push((chunk, stats));
            } else {
                output.extend_from_slice(bytes);
            }
        }
        pool.release_buffer(self.input);
        Ok(BufferedOutput {
            bytes: output,
            input_size,
            rewritten_pages,
        })
    }
}

impl PageRewriteChunk<'_> {
    /// Adds the location to `error`. If the cause is a null in a required field, decodes the chunk
    /// and returns the error that names its row instead.
    fn diagnose_error(&self, error: DecodeError, control: &Control) -> Error {
        if error.is_invalid_definition_level()
            && let Some(null_check) = &self.operation.null_check
            && let Some(slice) = RowGroupSlice::iter_row_groups(self.file).nth(self.row_group_index)
            && let Err(error @ (Error::Value(_) | Error::Cancelled)) =
                null_check.check_values(&slice, control)
        {
            return error;
        }
        error.with_location(self.describe_chunk())
    }
}
