//! Divides row group plans into tasks, with one for each part of the output, in order.

use std::ops::Range;
use std::sync::Arc;

use super::encode_job::{EncodeInput, EncodeJob};
use super::handoff::PendingReaders;
use super::operation::{ColumnOperation, PageCopy};
use super::plan::RowGroupPlan;
use crate::column::ColumnChunkReader;
use crate::compute::BatchReader;
use crate::error::Result;
use crate::file::ParquetFile;
use crate::footer::read_bloom_filter_range;
use crate::io::range_length;
use crate::output::OutputRowGroup;
use crate::row_group::describe_chunk;

/// A part of the output.
pub(super) enum Task<'a> {
    Transfer(Transfer<'a>),
    Encode(EncodeJob<'a>),
}

/// A byte range of an input file that is copied, or whose pages are rewritten.
pub(super) struct Transfer<'a> {
    pub file: &'a ParquetFile,
    pub range: Range<u64>,
    /// `None` if the bytes are copied.
    pub rewrite: Option<PageRewriteChunk<'a>>,
}

/// An input chunk whose pages get new levels or another codec.
#[derive(Clone, Copy)]
pub(super) struct PageRewriteChunk<'a> {
    pub file: &'a ParquetFile,
    pub row_group_index: usize,
    pub operation: &'a PageCopy,
    pub codec_id: i32,
    /// The size and the level count that the input's footer declares.
    pub compressed_size: u64,
    pub level_count: u64,
    pub has_offset_index: bool,
}

impl PageRewriteChunk<'_> {
    /// Returns the location of the chunk, for errors.
    pub(super) fn describe_chunk(&self) -> String {
        describe_chunk(
            self.file,
            self.row_group_index,
            self.operation.input_leaf_index,
        )
    }
}

/// An output row group whose tasks have been produced.
pub(super) struct RowGroupRecord<'a> {
    pub metadata: OutputRowGroup<'a>,
    /// `None` if the row group is not a whole input row group, so that all its chunks are new.
    pub copy_source: Option<CopySource<'a>>,
}

/// The input row group that has the metadata of the copied chunks of an output row group.
pub(super) struct CopySource<'a> {
    pub file: &'a ParquetFile,
    pub row_group_index: usize,
    pub columns: &'a [ColumnOperation],
}

/// Produces the tasks of all chunks of `plans`, and then those of the copied bloom filters.
pub(super) struct TaskSource<'a, I> {
    plans: std::iter::Fuse<I>,
    current_plan: Option<Arc<RowGroupPlan<'a>>>,
    next_column_index: usize,
    entry_readers: PendingReaders<ColumnChunkReader>,
    batch_readers: PendingReaders<BatchReader>,
    /// The row groups so far that are not omitted.
    pub row_groups: Vec<RowGroupRecord<'a>>,
    /// The bloom filters of the copied chunks so far, each with its range in its file.
    pub bloom_filters: Vec<(&'a ParquetFile, Range<u64>)>,
    next_bloom_filter_index: usize,
}

impl<'a, I: Iterator<Item = Result<RowGroupPlan<'a>>>> TaskSource<'a, I> {
    pub(super) fn new(plans: I) -> Self {
        Self {
            plans: plans.fuse(),
            current_plan: None,
            next_column_index: 0,
            entry_readers: PendingReaders::new(),
            batch_readers: PendingReaders::new(),
            row_groups: Vec::new(),
            bloom_filters: Vec::new(),
            next_bloom_filter_index: 0,
        }
    }

    /// Returns the next task, or `None` after the last.
    pub(super) fn next_task(&mut self) -> Result<Option<Task<'a>>> {
        loop {
            let Some(plan) = &self.current_plan else {
                if self.start_next_plan()? {
                    continue;
                }
                return Ok(self.next_bloom_filter().map(Task::Transfer));
            };
            let column_index = self.next_column_index;
            let Some(operation) = plan.columns.get(column_index) else {
                self.current_plan = None;
                continue;
            };
            self.next_column_index += 1;
            let input = match operation {
                ColumnOperation::CopyPages(copy) => {
                    let slice = plan
                        .as_whole_row_group()
                        .expect("pages are copied only from a whole row group");
                    match self.plan_transfer(slice.file, slice.row_group_index, copy)? {
                        Some(transfer) => return Ok(Some(Task::Transfer(transfer))),
                        None => continue,
                    }
                }
                ColumnOperation::RewriteEntries(rewrite) => {
                    let handoff = self.entry_readers.connect_job(column_index, &plan.slices);
                    EncodeInput::Entries(rewrite, handoff)
                }
                ColumnOperation::Encode(encode) => {
                    let handoff = self.batch_readers.connect_job(column_index, &plan.slices);
                    EncodeInput::Arrays(encode, handoff)
                }
                ColumnOperation::EncodedEarlier { .. } => EncodeInput::EncodedEarlier,
            };
            return Ok(Some(Task::Encode(EncodeJob {
                plan: plan.clone(),
                column_index,
                input,
            })));
        }
    }

    /// Makes the next plan current and records its row group. Returns whether there was one.
    fn start_next_plan(&mut self) -> Result<bool> {
        let Some(plan) = self.plans.next().transpose()? else {
            return Ok(false);
        };
        if !plan.is_omitted() {
            let copy_source = plan.as_whole_row_group().map(|slice| CopySource {
                file: slice.file,
                row_group_index: slice.row_group_index,
                columns: plan.columns,
            });
            self.row_groups.push(RowGroupRecord {
                metadata: plan.to_output_row_group(),
                copy_source,
            });
        }
        self.current_plan = Some(Arc::new(plan));
        self.next_column_index = 0;
        Ok(true)
    }

    /// Returns the transfer that applies `operation` to the row group `row_group_index` of `file`,
    /// or `None` if there is nothing to copy. Records the chunk's bloom filter.
    fn plan_transfer(
        &mut self,
        file: &'a ParquetFile,
        row_group_index: usize,
        operation: &'a PageCopy,
    ) -> Result<Option<Transfer<'a>>> {
        let footer = file.footer();
        let chunk = footer.get_column_chunk(row_group_index, operation.input_leaf_index);
        if chunk.index_ranges.bloom_filter.start > 0 {
            let range =
                read_bloom_filter_range(file.source().as_ref(), &chunk, footer.file_offset)?;
            self.bloom_filters.push((file, range));
        }
        let mut rewrite = None;
        if operation.get_transform(file, chunk.codec)?.is_some() {
            rewrite = Some(PageRewriteChunk {
                file,
                row_group_index,
                operation,
                codec_id: chunk.codec,
                compressed_size: range_length(&chunk.byte_range),
                level_count: chunk.value_count,
                has_offset_index: !chunk.index_ranges.offset_index.is_empty(),
            });
        } else if chunk.byte_range.is_empty() {
            return Ok(None);
        }
        Ok(Some(Transfer {
            file,
            range: chunk.byte_range,
            rewrite,
        }))
    }

    fn next_bloom_filter(&mut self) -> Option<Transfer<'a>> {
        let (file, range) = self
            .bloom_filters
            .get(self.next_bloom_filter_index)?
            .clone();
        self.next_bloom_filter_index += 1;
        Some(Transfer {
            file,
            range,
            rewrite: None,
        })
    }
}
