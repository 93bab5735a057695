//! Converts between JSON text and Arrow arrays, and infers Arrow types from JSON text.
//!
//! The crate works on one JSON value at a time, with a pull parser and no intermediate tree. The
//! caller supplies the values, for example from the lines of a file, and any parallelism.
//!
//! ```
//! use arrow_schema::Field;
//! use nestwright_json::{JsonDecoder, JsonEncoder, SchemaInferrer};
//!
//! let values = [r#"{"id": 1}"#, r#"{"id": 2, "tags": ["new"]}"#];
//!
//! let mut inferrer = SchemaInferrer::new(None);
//! for (line, value) in (1..).zip(values) {
//!     inferrer.scan_value(value.as_bytes(), &|| line)?;
//! }
//!
//! let field = inferrer.into_field()?;
//! let mut decoder = JsonDecoder::new(&field)?;
//! for value in values {
//!     decoder.decode_value(value.as_bytes())?;
//! }
//! let array = decoder.finish()?;
//!
//! let mut text = Vec::new();
//! JsonEncoder::new(&array)?.encode_value(0, &mut text)?;
//! assert_eq!(text, br#"{"id":1,"tags":null}"#);
//! # Ok::<(), nestwright_json::Error>(())
//! ```

#![forbid(unsafe_code)]

mod array_view;
mod decode;
mod encode;
mod error;
mod field_names;
mod infer;
mod leaves;
mod number;
mod parser;
mod source_text_plan;
pub mod variant;

pub use array_view::{ArrayView, ElementRangeFn};
pub use decode::{DecodeOptions, JsonDecoder};
pub use encode::{JsonEncoder, TextEncoder, TextKind};
pub use error::{Error, ErrorKind, Location, MixedField, ValueKind, truncate_for_message};
pub use infer::{InferenceOptions, InferredSchema, KeyFilter, OnConflict, SchemaInferrer};
pub use parser::{ValueEnd, find_value_end};
pub use source_text_plan::{SchemaOrigin, plan_source_text};
