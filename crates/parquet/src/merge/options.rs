//! The options of a merge.

use std::num::NonZeroU64;

use nestwright_io::Codec;

/// Settings that affect the contents of the outputs of a merge.
#[derive(Clone, Debug, Default)]
pub struct MergeOptions {
    /// The number of rows in a row group. By default, small row groups are joined up to about a
    /// million rows or 128 MiB, and those of at least a quarter of that are kept.
    pub row_group_size: Option<NonZeroU64>,
    /// The size of an output in bytes. No output exceeds 1.25 times this size unless it has only
    /// one row. `None` produces exactly one output.
    pub target_file_size: Option<NonZeroU64>,
    /// The codec for every column. By default a column has its codec in the first input.
    pub compression: Option<Codec>,
    /// Key-value metadata to add to every output.
    pub key_value_metadata: Vec<(String, String)>,
}
