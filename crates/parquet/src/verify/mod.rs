//! The Parquet-specific checks of verifying an output.
//!
//! A leaf that no step changes is compared by its physical values and its annotation. No type
//! mapping is applied to either side, so a defect in the mapping cannot cancel out.

mod annotations;
mod comparison;
mod decoding;
mod page_index;
mod rewrite;

pub use annotations::{AnnotationMismatch, find_annotation_mismatch};
pub use comparison::Comparison;
pub use decoding::build_decoding_comparisons;
pub use page_index::check_page_index;
pub use rewrite::RewriteVerifier;
