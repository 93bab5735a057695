//! Decides where row groups and files end.
//!
//! The size of a joined row group is known only after it is built. It is predicted from the size of
//! its input, and a row group that misses its budget by too much is built again. No decision
//! depends on timing, threads or the memory limit.

use std::num::NonZeroU64;

use super::options::MergeOptions;

/// The limits of a row group without an explicit row count.
const DEFAULT_ROW_COUNT: u64 = 1 << 20;
const DEFAULT_ROW_GROUP_SIZE: u64 = 128 << 20;
/// The number of times that a row group is built again because it is too small.
const MAX_GROWTH_COUNT: u32 = 4;

/// Returns `percent` percent of `count`.
fn take_percentage(count: u64, percent: u64) -> u64 {
    u64::try_from(u128::from(count) * u128::from(percent) / 100).unwrap_or(u64::MAX)
}

/// The size options of a merge.
#[derive(Clone, Copy)]
pub(super) struct SizeLimits {
    row_group_size: Option<u64>,
    /// `u64::MAX` if there is one output.
    target_file_size: u64,
}

impl SizeLimits {
    pub(super) fn new(options: &MergeOptions) -> Self {
        Self {
            row_group_size: options.row_group_size.map(NonZeroU64::get),
            target_file_size: options.target_file_size.map_or(u64::MAX, NonZeroU64::get),
        }
    }

    /// Returns whether an input row group of `row_count` rows and `size` bytes need not be cut.
    pub(super) fn fits_row_group(self, row_count: u64, size: u64) -> bool {
        self.row_group_size
            .is_none_or(|rows| row_count <= take_percentage(rows, 110))
            && size <= take_percentage(self.target_file_size, 115)
    }

    /// Returns whether such a row group is neither cut nor joined.
    pub(super) fn keeps_row_group(self, row_count: u64, size: u64) -> bool {
        let is_large = match self.row_group_size {
            Some(rows) => row_count >= rows - rows / 10,
            None => row_count >= 1_000_000 / 4 || size >= DEFAULT_ROW_GROUP_SIZE / 4,
        };
        is_large && self.fits_row_group(row_count, size)
    }
}

/// The limits of one attempt to build a row group.
#[derive(Clone, Copy)]
pub(super) struct RowGroupBudget {
    limits: SizeLimits,
    pub max_row_count: u64,
    /// Whether an input row group is cut to reach exactly `max_row_count`.
    is_exact: bool,
    max_input_size: u64,
}

/// The input that a row group has taken so far.
#[derive(Clone, Copy, Default)]
pub(super) struct InputTotals {
    pub row_count: u64,
    pub size: u64,
    /// Whether more rows would exceed the input size of the budget.
    pub is_limited_by_size: bool,
}

impl RowGroupBudget {
    /// Returns how many of the next `row_count` rows, which have `size` bytes, a row group with
    /// `totals` takes. `is_whole` is whether they are a whole input row group.
    pub(super) fn choose_row_count(
        &self,
        totals: &mut InputTotals,
        row_count: u64,
        size: u64,
        is_whole: bool,
    ) -> u64 {
        let is_empty = totals.row_count == 0;
        if !is_empty && is_whole && self.limits.keeps_row_group(row_count, size) {
            return 0;
        }
        // Unless the limit is exact, input row groups are not cut for a small gain.
        let choose_for_limit = |used: u64, needed: u64, limit: u64| {
            if used.saturating_add(needed) <= take_percentage(limit, 110) {
                row_count
            } else if used >= take_percentage(limit, 85) {
                0
            } else {
                (row_count as f64 * (limit - used) as f64 / needed as f64) as u64
            }
        };
        let count_by_rows = if self.is_exact {
            row_count.min(self.max_row_count - totals.row_count)
        } else {
            choose_for_limit(totals.row_count, row_count, self.max_row_count)
        };
        let count_by_size = choose_for_limit(totals.size, size, self.max_input_size);
        totals.is_limited_by_size = count_by_size < count_by_rows;
        count_by_rows.min(count_by_size).max(is_empty.into())
    }

    /// Returns whether a row group with `totals` takes no further rows.
    pub(super) fn is_exhausted(&self, totals: &InputTotals) -> bool {
        self.is_exact && totals.row_count == self.max_row_count
    }
}

/// What to do with a row group that has been built.
pub(super) enum SizeDecision {
    Accept,
    /// Build it again from the same position with this budget.
    Retry(RowGroupBudget),
}

/// Tracks the size of the current output, and chooses the budget of each row group.
pub(super) struct SizePlanner {
    limits: SizeLimits,
    /// The size of a file without row groups.
    empty_file_size: u64,
    /// An upper bound on the size of the current file.
    file_size: u64,
    /// The ratio of output to input bytes in the last row group that was joined or cut.
    size_ratio: f64,
    /// The number of times that the current row group may still be enlarged.
    remaining_growth_count: u32,
}

impl SizePlanner {
    pub(super) fn new(limits: SizeLimits, empty_file_size: u64) -> Self {
        Self {
            limits,
            empty_file_size,
            file_size: empty_file_size,
            size_ratio: 1.0,
            remaining_growth_count: 0,
        }
    }

    /// Returns whether no row group of the current file has been accepted.
    pub(super) fn is_file_empty(&self) -> bool {
        self.file_size == self.empty_file_size
    }

    fn get_remaining_size(&self) -> u64 {
        self.limits.target_file_size.saturating_sub(self.file_size)
    }

    /// Returns the first budget of a row group, and starts a new file if that is needed for it. The
    /// next `row_count` input rows have `size` bytes, and are a whole row group if `is_whole`.
    pub(super) fn start_row_group(
        &mut self,
        row_count: u64,
        size: u64,
        is_whole: bool,
    ) -> RowGroupBudget {
        let target_size = self.limits.target_file_size;
        self.remaining_growth_count = MAX_GROWTH_COUNT;
        let is_kept = is_whole && self.limits.keeps_row_group(row_count, size);
        let fits_file = |file_size: u64| file_size + size <= take_percentage(target_size, 120);
        if self.file_size >= take_percentage(target_size, 85)
            || (is_kept
                && !fits_file(self.file_size)
                && self.file_size >= take_percentage(target_size, 60))
        {
            self.file_size = self.empty_file_size;
        }
        if is_kept && fits_file(self.file_size) {
            return self.limit_rows(row_count);
        }
        self.create_budget()
    }

    fn create_budget(&self) -> RowGroupBudget {
        let mut max_size = self.get_remaining_size();
        if self.limits.row_group_size.is_none() {
            max_size = max_size.min(DEFAULT_ROW_GROUP_SIZE);
        }
        RowGroupBudget {
            limits: self.limits,
            max_row_count: self.limits.row_group_size.unwrap_or(DEFAULT_ROW_COUNT),
            is_exact: self.limits.row_group_size.is_some(),
            max_input_size: (max_size as f64 / self.size_ratio) as u64,
        }
    }

    /// Returns the budget of exactly `row_count` rows. The row group is not enlarged afterwards.
    pub(super) fn limit_rows(&mut self, row_count: u64) -> RowGroupBudget {
        self.remaining_growth_count = 0;
        RowGroupBudget {
            limits: self.limits,
            max_row_count: row_count,
            is_exact: true,
            max_input_size: u64::MAX,
        }
    }

    /// Checks a row group that has the input `totals` and adds at most `size` bytes to a file.
    /// `is_copy` is whether its chunks were copied.
    pub(super) fn check_row_group_size(
        &mut self,
        totals: InputTotals,
        size: u64,
        is_copy: bool,
    ) -> SizeDecision {
        if !is_copy || totals.is_limited_by_size {
            self.size_ratio = size as f64 / totals.size as f64;
        }
        let max_file_size = take_percentage(self.limits.target_file_size, 125);
        let remaining_size = self.get_remaining_size();
        if self.file_size + size > max_file_size {
            if totals.row_count > 1 {
                let row_count = totals.row_count as f64 * remaining_size as f64 / size as f64;
                return SizeDecision::Retry(
                    self.limit_rows((row_count as u64).clamp(1, totals.row_count - 1)),
                );
            }
            self.file_size = self.empty_file_size;
        } else if totals.is_limited_by_size
            && self.remaining_growth_count > 0
            && self.limits.target_file_size != u64::MAX
            && self.file_size + size < take_percentage(self.limits.target_file_size, 85)
            && size < take_percentage(DEFAULT_ROW_GROUP_SIZE, 50)
        {
            self.remaining_growth_count -= 1;
            return SizeDecision::Retry(self.create_budget());
        }
        SizeDecision::Accept
    }

    /// Adds an accepted row group of at most `size` bytes to the current file.
    pub(super) fn add_row_group(&mut self, size: u64) {
        self.file_size += size;
    }
}
