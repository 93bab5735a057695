//! Implements the traits through which the `parquet` crate's Arrow reader obtains pages.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use nestwright_io::Cancelled;
use nestwright_io::scheduler::lock;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};

use super::batch_size::BatchBudget;
use super::page_size::{PageSizeEstimator, ValueLayout};
use super::pages::{ChunkPageReader, LeafDescriptor};
use crate::error::Error;
use crate::file::ParquetFile;

/// A leaf that a decoder reads.
#[derive(Clone)]
pub(super) struct DecodedLeaf {
    pub(super) descriptor: Arc<LeafDescriptor>,
    pub(super) layout: ValueLayout,
}

/// The reason why a reader did not return a batch.
pub(super) enum ReadFailure {
    /// The batch would have about `estimated_bytes`, or more, which exceeds the limit.
    BatchTooLarge { estimated_bytes: usize },
    /// The file could not be read or is corrupt.
    Error(Error),
}

impl From<Error> for ReadFailure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Cancelled> for ReadFailure {
    fn from(_: Cancelled) -> Self {
        Self::Error(Error::Cancelled)
    }
}

/// The state that all page readers of one Arrow reader share with its caller.
pub(super) struct ReaderState {
    pub(super) budget: BatchBudget,
    /// The failure of a page reader. The `parquet` crate would convert it to text.
    pub(super) failure: Option<ReadFailure>,
}

/// A range of row groups, as the input of one Arrow reader.
pub(super) struct RowGroupRange<'a> {
    pub(super) file: &'a ParquetFile,
    pub(super) leaves: &'a [DecodedLeaf],
    pub(super) metadata: &'a ParquetMetaData,
    pub(super) row_group_indices: Range<usize>,
    pub(super) row_count: u64,
    pub(super) rows_per_batch: usize,
    pub(super) state: &'a Arc<Mutex<ReaderState>>,
}

impl RowGroups for RowGroupRange<'_> {
    fn num_rows(&self) -> usize {
        self.row_count as usize
    }

    fn column_chunks(&self, leaf_index: usize) -> ParquetResult<Box<dyn PageIterator>> {
        Ok(Box::new(ChunkIterator {
            file: self.file.clone(),
            leaf: self.leaves[leaf_index].clone(),
            leaf_index,
            leaf_count: self.leaves.len(),
            row_group_indices: self.row_group_indices.clone(),
            rows_per_batch: self.rows_per_batch,
            state: self.state.clone(),
        }))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::empty())
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

/// Returns a page reader for the chunk of one leaf in each non-empty row group.
struct ChunkIterator {
    file: ParquetFile,
    leaf: DecodedLeaf,
    /// The index of `leaf` among the `leaf_count` leaves of the Arrow reader.
    leaf_index: usize,
    leaf_count: usize,
    row_group_indices: Range<usize>,
    rows_per_batch: usize,
    state: Arc<Mutex<ReaderState>>,
}

impl PageIterator for ChunkIterator {}

impl Iterator for ChunkIterator {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        let row_groups = &self.file.footer().row_groups;
        let row_group_index = self
            .row_group_indices
            .find(|&index| row_groups[index].row_count > 0)?;
        let DecodedLeaf { descriptor, layout } = &self.leaf;
        // A batch of one row cannot be made smaller.
        let needs_estimates = layout.has_variable_row_size() && self.rows_per_batch > 1;
        Some(Ok(Box::new(BudgetedPageReader {
            pages: ChunkPageReader::new(
                &self.file,
                descriptor.clone(),
                row_group_index,
                self.leaf_count,
            ),
            estimator: needs_estimates
                .then(|| PageSizeEstimator::new(descriptor.clone(), *layout, self.rows_per_batch)),
            leaf_index: self.leaf_index,
            state: self.state.clone(),
        })))
    }
}

/// Returns the pages of one chunk, and fails at the first page that exceeds the batch's budget.
struct BudgetedPageReader {
    pages: ChunkPageReader,
    estimator: Option<PageSizeEstimator>,
    leaf_index: usize,
    state: Arc<Mutex<ReaderState>>,
}

impl BudgetedPageReader {
    fn read_page(&mut self) -> Result<Option<Page>, ReadFailure> {
        let page = self.pages.read_next_page()?;
        if let Some(page) = &page
            && let Some(estimator) = &mut self.estimator
        {
            let budget = &mut lock(&self.state).budget;
            if let Some(size) = estimator.estimate_page(page, budget.spare_bytes()) {
                budget.add_page(self.leaf_index, size);
            }
            if budget.is_exceeded() {
                let estimated_bytes = budget.used_bytes();
                return Err(ReadFailure::BatchTooLarge { estimated_bytes });
            }
        }
        Ok(page)
    }
}

impl Iterator for BudgetedPageReader {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for BudgetedPageReader {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        self.read_page().map_err(|failure| {
            lock(&self.state).failure = Some(failure);
            ParquetError::General("the page reader stopped; see ReaderState::failure".into())
        })
    }

    /// No rows are skipped, so the `parquet` crate only uses this to test for a further page.
    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        Ok(self.pages.has_next_page().then_some(PageMetadata {
            num_rows: None,
            num_levels: None,
            is_dict: false,
        }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}
