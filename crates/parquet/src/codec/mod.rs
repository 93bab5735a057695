//! Compression and decompression of pages, and splicing of compressed pages.

mod contexts;
mod kind;
mod lz4;
mod snappy;
pub(crate) mod zstd;

pub(crate) use contexts::CodecContexts;
pub(crate) use kind::{CompressionCodec, PageCodec};
pub(crate) use snappy::SnappySplice;
