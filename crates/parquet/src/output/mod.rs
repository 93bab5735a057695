//! The parts of an output file: column chunks, page indexes and the footer, and their byte stream.
//!
//! This module serializes those parts. [`FileWriter`](crate::writer::FileWriter) orders them.

mod aligned;
mod blocks;
mod chunk;
mod encoded;
mod footer;
mod page_index;

pub(crate) use aligned::AlignedWriter;
pub(crate) use blocks::{Block, BlockWriter, SpillPool};
pub(crate) use chunk::{OutputChunk, PageIndexSource, PageIndexes, RewrittenPages};
pub(crate) use encoded::{ChunkData, EncodedChunk, EncodedMetadata};
pub(crate) use footer::{FooterWriter, OutputRowGroup};
pub(crate) use page_index::RangeCache;
