//! Encodes Arrow arrays as column chunks.
//!
//! The `direct` module encodes a schema that has only common types, and the `parquet` crate any
//! other. That crate writes each row group as a small file in memory. Its chunks are then extracted
//! with their Thrift metadata, so that one footer writer serves every route.

mod direct;
mod distinct;
mod encoder;
mod float_statistics;
mod leaf_writer;
mod long_rows;
mod parallel;

pub(crate) use encoder::{ArrowEncoder, EncodedRowGroup};
pub(crate) use parallel::encode_row_groups;
