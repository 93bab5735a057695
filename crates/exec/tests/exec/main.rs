//! Tests of what is specific to running a plan on Arrow arrays. The property tests of the
//! `nestwright` crate compare results with a model.

mod cast_values;
mod casts;
mod explode;
mod fixtures;
mod invalid_input;
mod memory;
mod parameters;
mod temporal_syntax;
#[cfg(feature = "json")]
mod transform;
mod zero_copy;
