//! Builds the bloom filter of an output chunk.

use parquet::bloom_filter::Sbbf;
use parquet::file::properties::DEFAULT_BLOOM_FILTER_FPP;

use super::values::ValueBuffer;
use crate::error::{Error, Result};

/// A bloom filter is allocated for at most this many distinct values, which takes 16 MiB.
const MAX_CAPACITY: u64 = 1 << 24;

/// A split block bloom filter of physical values.
pub(crate) struct BloomFilter {
    filter: Sbbf,
}

impl BloomFilter {
    /// Returns the capacity to allocate for up to `value_count` distinct values.
    pub(super) fn limit_capacity(value_count: u64) -> u64 {
        value_count.clamp(1, MAX_CAPACITY)
    }

    /// Creates a filter for up to `value_count` distinct values.
    pub(crate) fn new(value_count: u64) -> Result<Self> {
        let capacity = Self::limit_capacity(value_count);
        let filter = Sbbf::new_with_ndv_fpp(capacity, DEFAULT_BLOOM_FILTER_FPP)
            .map_err(Error::from_encoder_error)?;
        Ok(Self { filter })
    }

    /// Inserts the `values` with the ids `value_ids`.
    pub(crate) fn insert_values(
        &mut self,
        values: &ValueBuffer,
        value_ids: impl IntoIterator<Item = u32>,
    ) {
        for value_id in value_ids {
            self.filter.insert(values.get_value(value_id));
        }
    }

    /// Folds the filter to the size that its contents need, and returns its header and bitset.
    pub(super) fn encode(mut self) -> Result<Vec<u8>> {
        let mut encoded = Vec::new();
        self.filter.fold_to_target_fpp(DEFAULT_BLOOM_FILTER_FPP);
        self.filter
            .write(&mut encoded)
            .map_err(Error::from_encoder_error)?;
        Ok(encoded)
    }
}
