//! The size limits that errors report.

use std::fmt;

use nestwright_schema_ops::plan::{MAX_DEPTH, MAX_LEAVES};

/// A size limit of this crate or of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// The size of a footer in bytes.
    FooterSize,
    /// The compressed or uncompressed size of a page in bytes.
    PageSize,
    /// The number of structs, lists and maps that enclose a leaf.
    NestingDepth,
    /// The number of leaves in a schema.
    LeafCount,
}

impl Limit {
    /// Returns the largest allowed value.
    pub const fn maximum(self) -> u64 {
        match self {
            Self::FooterSize => 1 << 30,
            Self::PageSize => i32::MAX as u64,
            Self::NestingDepth => MAX_DEPTH as u64,
            Self::LeafCount => MAX_LEAVES as u64,
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::FooterSize => "footer size in bytes",
            Self::PageSize => "page size in bytes",
            Self::NestingDepth => "nesting depth",
            Self::LeafCount => "leaf count",
        })
    }
}
