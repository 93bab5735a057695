//! A compiled reshape stage.
//!
//! Arrays are assembled without Arrow's validation, which would compare types and bitmaps again for
//! every batch. This is sound because:
//!
//! - compilation checks that every operation outputs the type that its parent declares;
//! - [`Program::run_unchecked`] requires columns of the types that it was compiled for;
//! - the type and length of each function's output are checked for every batch.

mod compile;
mod evaluate;
mod operation;

pub(crate) use operation::Program;
