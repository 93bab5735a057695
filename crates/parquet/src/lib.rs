//! Applies a nestwright plan to a Parquet file without decoding values.
//!
//! Each output leaf takes one [`Route`]. Most are copied byte for byte under a new footer. Where
//! nulls merge or a list is exploded, only levels are rewritten. A cast or a new field converts
//! that leaf alone to an Arrow type.
//!
//! ```
//! use std::{fs::File, sync::Arc};
//! use nestwright_parquet::{Control, FileSource, Options, ParquetFile, Rewriter};
//! use nestwright_schema_ops::Recipe;
//!
//! let source = FileSource::new(File::open("../../testdata/spark_people.parquet")?)?;
//! let file = ParquetFile::open(Arc::new(source))?;
//! let plan = Recipe::new().with_column_renamed("dob", "born").plan(file.schema().clone())?;
//!
//! let mut output = Vec::new();
//! let rewriter = Rewriter::new(&file, &plan, &Options::default())?;
//! let summary = rewriter.write(&mut output, &Control::default())?;
//! assert_eq!(summary.rows, file.num_rows());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batches;
mod codec;
mod column;
mod compute;
mod decode;
mod direct_call;
mod encode;
mod error;
mod explode;
mod file;
mod footer;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod generate;
mod io;
pub mod ipc_metadata;
mod key_value_metadata;
mod levels;
pub mod merge;
mod output;
mod page;
mod pivot;
mod provenance;
mod rewrite;
mod rle;
mod row_group;
mod schema;
#[cfg(test)]
mod tests;
mod thrift;
mod types;
mod variant;
pub mod verify;
mod widen;
mod word_compressor;
mod writer;

pub use batches::write_batches;
pub use decode::DecodeScope;
pub use error::{DecodeError, DecodeErrorKind, Error, Limit, Result};
pub use file::ParquetFile;
pub use nestwright_io::{Codec, Control, FileSource, Options, Sink, Source, WriteSummary};
pub use pivot::scan_pivot_keys;
pub use rewrite::{ColumnReport, Rewriter};
pub use types::get_stored_type;
pub use variant::scan_shredded_variants;
pub use writer::Route;
