//! Encodes the leaves of the common Arrow types without the `parquet` crate, in about half the time.
//!
//! It applies where the Arrow values are already the physical values, inside structs, lists and
//! maps. The pages, statistics and page indexes come from the `column` module.

mod interner;
mod leaf;
#[cfg(test)]
mod tests;
mod writer;

pub(super) use leaf::DirectLeaf;
pub(super) use writer::{DirectBuffers, DirectWriter};
