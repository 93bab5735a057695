//! Decodes columns to Arrow record batches of bounded size.
//!
//! This crate locates, validates and decompresses the pages, and the `parquet` crate decodes their
//! values. That crate never parses the file's footer, so it also decodes files whose footers it
//! would reject.
//!
//! | Module | Job |
//! |---|---|
//! | `pages` | Reads the pages of one column chunk |
//! | `delta`, `page_size` | Estimate the decoded size of a page before it is decoded |
//! | `batch_size` | Selects the row count of a batch, and tracks its size in bytes |
//! | `dictionary` | Selects the chunks that are decoded as dictionary arrays |
//! | `row_groups` | Supplies pages to the `parquet` crate |
//! | `decoder` | Decodes a set of columns on one thread |
//! | `parallel`, `single_batch` | Distribute columns over threads |
//! | `reader`, `int96` | The methods of `ParquetFile` that read values |

mod batch_size;
mod decoder;
mod delta;
mod dictionary;
mod int96;
mod page_size;
mod pages;
mod parallel;
mod reader;
mod row_groups;
mod single_batch;
#[cfg(test)]
mod tests;

pub(crate) use batch_size::MAX_BATCH_ROWS;
pub(crate) use decoder::{ArrowDecoder, DecodedBatches, build_schema};
pub(crate) use dictionary::{has_dictionary_encoded_chunk, is_dictionary_encoded};
pub use int96::DecodeScope;
pub(crate) use pages::{ChunkPageReader, LeafDescriptor};
