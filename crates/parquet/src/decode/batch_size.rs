//! Bounds the size of decoded batches in bytes.
//!
//! A reader of the `parquet` crate has a fixed row count for its batches. [`SizeLimits`] derives it
//! from the mean row size in the footer. The footer does not show how far values expand or how
//! unevenly they are distributed, so a [`BatchBudget`] also adds up each page before it is decoded.
//! If a batch would exceed the limit, the decoder starts a new reader with fewer rows per batch.

use super::page_size::{PageSize, ValueLayout};
use crate::file::ParquetFile;

/// The maximum row count of the batches that a rewrite decodes.
pub(crate) const MAX_BATCH_ROWS: usize = 8192;

/// The size of a batch that the row count is chosen for. It is smaller in unit tests, so that they
/// reach the limit with little data.
pub(super) const TARGET_BATCH_BYTES: usize = if cfg!(test) { 512 << 10 } else { 8 << 20 };
/// Each array has a fixed cost in time, so a wide file has a target of this size for each leaf, up
/// to [`MAX_WIDE_TARGET_BYTES`].
const TARGET_BYTES_PER_LEAF: usize = TARGET_BATCH_BYTES / 2048;
const MAX_WIDE_TARGET_BYTES: usize = 4 * TARGET_BATCH_BYTES;
/// The ratio of the maximum size of a batch to its target size.
const MAX_TO_TARGET_RATIO: usize = 8;

/// Returns the estimated size in memory of all values of the leaf `column_index`.
pub(super) fn estimate_leaf_bytes(
    file: &ParquetFile,
    column_index: usize,
    layout: ValueLayout,
) -> u64 {
    let totals = file.footer().get_column_totals(column_index);
    let mut slot_count = totals.value_count;
    if layout.min_slots_per_row > 1 {
        slot_count = slot_count.max(
            file.num_rows()
                .saturating_mul(layout.min_slots_per_row as u64),
        );
    }
    let content_bytes = if layout.is_byte_array {
        totals.uncompressed_size
    } else {
        0
    };
    slot_count
        .saturating_mul(layout.fixed_bytes as u64)
        .saturating_add(content_bytes)
}

/// The target and the maximum size of the batches of a set of leaves.
#[derive(Clone, Copy)]
pub(super) struct SizeLimits {
    target_bytes: usize,
}

impl SizeLimits {
    pub(super) fn new(leaf_count: usize) -> Self {
        Self {
            target_bytes: (leaf_count * TARGET_BYTES_PER_LEAF)
                .clamp(TARGET_BATCH_BYTES, MAX_WIDE_TARGET_BYTES),
        }
    }

    /// Returns the maximum size of a batch, without its largest row.
    pub(super) fn max_bytes(self) -> usize {
        self.target_bytes * MAX_TO_TARGET_RATIO
    }

    /// Returns the row count for batches of the target size, from 1 to `max_row_count`, given that
    /// `sample_row_count` rows occupy `sample_bytes`.
    ///
    /// A result below `max_row_count` is a power of two, so that the batches of similar files, or
    /// of different columns of one file, end at the same rows.
    pub(super) fn select_row_count(
        self,
        sample_row_count: u64,
        sample_bytes: u64,
        max_row_count: usize,
    ) -> usize {
        let row_count = u128::from(sample_row_count) * self.target_bytes as u128
            / u128::from(sample_bytes.max(1));
        if sample_bytes == 0 || row_count >= max_row_count as u128 {
            return max_row_count.max(1);
        }
        1 << row_count.max(1).ilog2()
    }
}

/// The estimated size of the batch that a reader is decoding, from the pages that it has requested.
///
/// It covers the leaves with a variable row size. The largest row of each leaf does not count,
/// because no smaller row count would divide it.
pub(super) struct BatchBudget {
    max_bytes: usize,
    /// The sum of [`LeafUsage::counted_bytes`] over `leaves`.
    used_bytes: usize,
    leaves: Vec<LeafUsage>,
}

/// The contribution of one leaf to the current batch.
#[derive(Clone, Copy, Default)]
struct LeafUsage {
    total_bytes: usize,
    max_row_bytes: usize,
    /// The most recent page, whose rows may continue in the next batch.
    last_page: PageSize,
}

impl LeafUsage {
    fn counted_bytes(&self) -> usize {
        self.total_bytes.saturating_sub(self.max_row_bytes)
    }
}

impl BatchBudget {
    pub(super) fn new(limits: SizeLimits, leaf_count: usize) -> Self {
        Self {
            max_bytes: limits.max_bytes(),
            used_bytes: 0,
            leaves: vec![LeafUsage::default(); leaf_count],
        }
    }

    pub(super) fn used_bytes(&self) -> usize {
        self.used_bytes
    }

    pub(super) fn is_exceeded(&self) -> bool {
        self.used_bytes > self.max_bytes
    }

    /// Returns how many more bytes may be counted as loose upper bounds. These get at most half of
    /// the budget, so that they do not exceed it for a batch near the target size.
    pub(super) fn spare_bytes(&self) -> usize {
        (self.max_bytes / 2).saturating_sub(self.used_bytes)
    }

    /// Starts a new batch, which initially consists of the open page of each leaf.
    pub(super) fn start_batch(&mut self) {
        self.used_bytes = 0;
        for leaf in &mut self.leaves {
            leaf.total_bytes = leaf.last_page.batch_bytes;
            leaf.max_row_bytes = leaf.last_page.max_row_bytes;
            self.used_bytes = self.used_bytes.saturating_add(leaf.counted_bytes());
        }
    }

    /// Adds a `page` of the reader's leaf `leaf_index` to the current batch.
    pub(super) fn add_page(&mut self, leaf_index: usize, page: PageSize) {
        let leaf = &mut self.leaves[leaf_index];
        let other_leaves_bytes = self.used_bytes.saturating_sub(leaf.counted_bytes());
        leaf.total_bytes = leaf.total_bytes.saturating_add(page.batch_bytes);
        leaf.max_row_bytes = leaf.max_row_bytes.max(page.max_row_bytes);
        leaf.last_page = page;
        self.used_bytes = other_leaves_bytes.saturating_add(leaf.counted_bytes());
    }
}
