//! Writes runs of 64-bit integers as the pages of one top-level column.

use super::delta::encode_deltas;
use crate::column::statistics::Bounds;
use crate::column::{CompressionBuffers, DataPageSummary, PageStore};
use crate::error::Result;
use crate::output::EncodedChunk;
use crate::rle;
use crate::thrift::enums::encoding;

/// The number of rows in a page.
const PAGE_ROW_COUNT: usize = 20_000;
/// Writing a whole block, whose excess the next run overwrites, saves short runs a branch.
const BLOCK_LEN: usize = 8;

/// Writes one chunk of delta-encoded integers.
pub(super) struct IntegerWriter<'a> {
    pages: PageStore<'a>,
    buffers: &'a CompressionBuffers,
    is_nullable: bool,
    /// The first `value_count` elements are the non-null values of the current page.
    values: Box<[i64; PAGE_ROW_COUNT + BLOCK_LEN]>,
    value_count: usize,
    /// The index in the current page of each row that is null.
    null_rows: Vec<u32>,
    page_body: Vec<u8>,
}

impl<'a> IntegerWriter<'a> {
    pub(super) fn new(
        pages: PageStore<'a>,
        is_nullable: bool,
        buffers: &'a CompressionBuffers,
    ) -> Self {
        let values = vec![0; PAGE_ROW_COUNT + BLOCK_LEN].into_boxed_slice();
        Self {
            pages,
            buffers,
            is_nullable,
            values: values.try_into().expect("the lengths are equal"),
            value_count: 0,
            null_rows: Vec::new(),
            page_body: Vec::new(),
        }
    }

    fn page_row_count(&self) -> usize {
        self.value_count + self.null_rows.len()
    }

    /// Appends `count` values that start at `start` and increase by `STEP`.
    #[inline(always)]
    pub(super) fn write_run<const STEP: i64>(&mut self, start: i64, count: u64) -> Result<()> {
        if count > BLOCK_LEN as u64 || self.page_row_count() + BLOCK_LEN > PAGE_ROW_COUNT {
            return self.write_long_run(start, STEP, count);
        }
        let block: [i64; BLOCK_LEN] = std::array::from_fn(|index| start + STEP * index as i64);
        self.values[self.value_count..][..BLOCK_LEN].copy_from_slice(&block);
        self.value_count += count as usize;
        Ok(())
    }

    /// Like [`Self::write_run`], for a run that may continue in further pages.
    fn write_long_run(&mut self, mut start: i64, step: i64, mut count: u64) -> Result<()> {
        while count > 0 {
            let len = self.reserve_rows(count)?;
            for value in &mut self.values[self.value_count..][..len] {
                *value = start;
                start += step;
            }
            self.value_count += len;
            count -= len as u64;
        }
        Ok(())
    }

    /// Appends `count` nulls. The column must be nullable.
    pub(super) fn write_nulls(&mut self, mut count: u64) -> Result<()> {
        while count > 0 {
            let len = self.reserve_rows(count)?;
            let first_row = self.page_row_count() as u32;
            self.null_rows.extend(first_row..first_row + len as u32);
            count -= len as u64;
        }
        Ok(())
    }

    /// Flushes the page if it is full, and returns how many of `row_count` rows then fit.
    fn reserve_rows(&mut self, row_count: u64) -> Result<usize> {
        if self.page_row_count() == PAGE_ROW_COUNT {
            self.flush_page()?;
        }
        Ok(row_count.min((PAGE_ROW_COUNT - self.page_row_count()) as u64) as usize)
    }

    fn flush_page(&mut self) -> Result<()> {
        let row_count = self.page_row_count();
        let values = &self.values[..std::mem::take(&mut self.value_count)];
        self.page_body.clear();
        if self.is_nullable {
            let mut levels = vec![1; row_count];
            for &row in &self.null_rows {
                levels[row as usize] = 0;
            }
            rle::encode_v1_levels(&levels, 1, &mut self.page_body);
        }
        let mut bounds = None;
        let mut encoding = encoding::PLAIN;
        if !values.is_empty() {
            encoding = encoding::DELTA_BINARY_PACKED;
            encode_deltas(values, &mut self.page_body);
            let (min, max) = values
                .iter()
                .fold((i64::MAX, i64::MIN), |(min, max), &value| {
                    (min.min(value), max.max(value))
                });
            bounds = Some(Bounds {
                min: min.to_le_bytes().into(),
                max: max.to_le_bytes().into(),
            });
        }
        let summary = DataPageSummary {
            encoding,
            entry_count: row_count,
            row_count,
            null_count: self.null_rows.len(),
            bounds,
            ..DataPageSummary::default()
        };
        self.null_rows.clear();
        self.pages
            .add_data_page(&self.page_body, summary, self.buffers)
    }

    /// Flushes the last page, and returns the complete chunk.
    pub(super) fn finish(mut self) -> Result<EncodedChunk> {
        if self.page_row_count() > 0 {
            self.flush_page()?;
        }
        self.pages.finish(None)
    }
}
