//! Collects from the data what a step needs before it can be planned: the type of JSON text or of a
//! Variant, or the keys of a pivot.
//!
//! A [`Scanner`] adds batches to a [`ScanAccumulator`]. The accumulators of several threads or files
//! are merged, and their result resolves one step of the recipe. [`Resolve`] does all of that for
//! batches in memory.

mod accumulator;
mod resolve;
mod scanner;

pub use self::accumulator::ScanAccumulator;
pub use self::resolve::{Resolve, ResolveError};
pub use self::scanner::Scanner;
