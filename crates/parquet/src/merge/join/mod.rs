//! Joins and cuts column chunks page by page.
//!
//! | Input page | Work |
//! |---|---|
//! | Large, and not dictionary-encoded | It is moved still compressed |
//! | Dictionary-encoded | Each used dictionary entry is hashed once, and the indices are remapped |
//! | The same, after the output dictionary is full | The entries are gathered as plain values. A Snappy dictionary of unique values is moved still compressed |
//! | Small | Its levels and plain values are appended to the current page |
//!
//! Levels are counted and concatenated run by run, and decoded only in a page that is cut.

mod buffer;
mod cursor;
mod joiner;
mod levels;
mod page;
mod pages;
mod slicer;

pub(super) use cursor::ChunkCursor;
pub(super) use joiner::{ChunkJoiner, JoinBuffers};
