//! Applies a [`Plan`](nestwright_schema_ops::Plan) to Arrow batches by reassembling their child
//! arrays.
//!
//! A [`Reshaper`] compiles the plan once. Its output shares value and offset buffers with its
//! input, so the cost of a batch is proportional to the number of fields, plus one pass over a
//! validity bitmap where the nulls of two levels merge. Only [functions](ScalarFunction) such as
//! casts, constants, `explode` and the steps that parse, format or pivot a field write values.

mod array_transform;
mod bitmap;
mod byte_values;
mod constant;
mod display;
mod error;
mod explode;
mod function;
mod input_check;
mod list;
mod nulls;
#[cfg(feature = "json")]
mod parse;
mod pivot;
mod program;
mod range_index;
pub mod relational;
mod reshaper;
pub mod retype;
mod scan;
mod stages;
mod take;
#[cfg(feature = "json")]
mod to_json;
mod transform;
#[cfg(feature = "json")]
pub mod variant;
mod visibility;

pub use display::{create_field_formatter, create_formatter};
pub use error::{Error, ValueErrorKind};
#[cfg(feature = "hash")]
pub use function::compute_key_check_values;
pub use function::{FunctionOutput, ScalarFunction};
pub use nestwright_schema_ops::value::CastErrorKind;
pub use range_index::add_range_index_column;
pub use reshaper::{OutputBatches, Reshaper};
pub use scan::{Resolve, ResolveError, ScanAccumulator, Scanner};
