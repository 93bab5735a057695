//! Merges and splits Parquet files by joining and cutting row groups, without decoding values.
//!
//! A [`MergeLayout`] checks from the footers that the inputs can be combined. A [`Merger`] then
//! opens the inputs a few at a time, and writes one output for each call. The bytes of the outputs
//! depend only on the inputs and the [`MergeOptions`].
//!
//! ```
//! use std::{fs::File, sync::Arc};
//! use nestwright_parquet::merge::{MergeInput, MergeLayout, MergeOptions, Merger};
//! use nestwright_parquet::{Control, FileSource, ParquetFile};
//!
//! let source = FileSource::new(File::open("../../testdata/spark_people.parquet")?)?;
//! let file = ParquetFile::open(Arc::new(source))?;
//! let inputs = vec![MergeInput::from_file(file.clone()); 3];
//!
//! let control = Control::default();
//! let layout = MergeLayout::scan(&inputs, &control)?;
//! let mut merger = Merger::new(&inputs, &layout, &MergeOptions::default())?;
//! let summary = merger.write_next_file(&mut Vec::new(), &control)?;
//! assert_eq!(summary.rows, 3 * file.num_rows());
//! assert!(!merger.has_next_file());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod copy;
mod error;
mod file;
mod format;
mod geospatial;
mod input;
mod join;
mod layout;
mod merger;
mod options;
mod prepare;
mod queue;
mod row_group;
mod sizing;
mod sorting;

pub use error::{Incompatibility, MergeError, OpenError};
pub use input::{MergeInput, MergeInputs};
pub use layout::MergeLayout;
pub use merger::Merger;
pub use options::MergeOptions;
