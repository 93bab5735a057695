//! Parses page headers, reads the pages of a column chunk, and rewrites their levels or codec.

mod header;
mod level_ranges;
mod rewrite;
mod scan;
mod v1;

pub(crate) use header::{PageHeader, PageKind, iter_pages};
pub(crate) use rewrite::{NewLevels, PageRewriter, PageStats, PageTransform};
pub(crate) use scan::PageScanner;
