//! Reads and writes column chunks as levels and physical values, without Arrow.
//!
//! An *entry* is a repetition level, a definition level and, unless it is null, a *value id*: an
//! index into a [`ValueBuffer`]. The ids of dictionary-encoded values are
//! their dictionary indices, so such values are neither copied nor hashed for each entry.
//!
//! A [`ColumnChunkReader`] returns whole rows in a [`LevelBatch`]. A
//! [`ColumnChunkWriter`] takes any selection of its entries, maps their levels, and produces the
//! pages, a dictionary of the used values, statistics, page indexes and a bloom filter.

mod bloom_filter;
mod compression;
mod dictionary;
mod fallback;
mod metadata;
mod options;
mod pages;
mod reader;
pub(crate) mod statistics;
#[cfg(test)]
mod tests;
mod value_index;
mod values;
mod writer;

pub(crate) use bloom_filter::BloomFilter;
pub(crate) use compression::{CompressionBuffers, SnappyTags};
pub(crate) use dictionary::DictionaryBuilder;
pub(crate) use fallback::create_fallback_decoder;
pub(crate) use metadata::{DataPageSummary, SizeStatistics};
pub(crate) use options::{ChunkOptions, ColumnType, ValueEstimate};
pub(crate) use pages::PageStore;
pub(crate) use reader::{BATCH_ENTRY_COUNT, ColumnChunkReader, LevelBatch, decode_levels};
pub(crate) use values::{DistinctIds, LENGTH_PREFIX_SIZE, ValueBuffer};
pub(crate) use writer::{ColumnChunkWriter, LevelTransform, WriteError};
