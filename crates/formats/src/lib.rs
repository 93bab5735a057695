//! Reads, writes and verifies Parquet, Arrow IPC and JSON Lines as Arrow record batches, and writes
//! CSV and TSV.
//!
//! [`Format`] is the entry point. It reads from a [`Source`] or a pipe and writes to a [`Sink`], so
//! it needs no file system.
//!
//! ```
//! use nestwright_formats::{Control, Format, write_json_lines};
//!
//! let text = "{\"id\": 1}\n{\"id\": 2, \"tags\": [\"new\"]}\n";
//! let batches = Format::JsonLines.read_pipe(text.as_bytes(), None, &Control::default())?;
//!
//! let mut output = Vec::new();
//! write_json_lines(batches, &mut output)?;
//! assert_eq!(output, b"{\"id\":1,\"tags\":null}\n{\"id\":2,\"tags\":[\"new\"]}\n");
//! # Ok::<(), nestwright_formats::Error>(())
//! ```
//!
//! | Task | Items |
//! |---|---|
//! | Read only the Parquet leaves that a plan needs | [`read_parquet`] |
//! | Infer one schema for several JSON Lines files | [`scan_json`], [`read_inferred_json`] |
//! | Keep the exact text of values from JSON to JSON | [`plan_source_text`] |
//! | Get the format and the compression of a name such as `a.json.gz` | [`FileType`] |
//! | Detect a JSON array or compressed JSON | [`detect_json_layout`] |
//! | Distinguish an IPC file from an IPC stream | [`detect_ipc_format`] |
//! | Check an output | [`verify_batches`], [`verify_rewrite`], [`verify_merge`], [`verify_decoding`] |

#![forbid(unsafe_code)]

mod batch_size;
mod compression;
mod counting;
mod csv;
mod error;
mod file_format;
mod file_type;
mod format;
mod ipc;
mod json_lines;
mod parquet;
mod reader;
mod text_writer;
mod verify;

pub use error::{Error, IpcError};
pub use file_type::FileType;
pub use format::{Format, detect_ipc_format};
pub use ipc::compact_views;
pub use json_lines::{
    JsonLayout, detect_json_layout, read_inferred_json, scan_json, write_json_lines,
};
pub use nestwright_exec::{create_field_formatter, create_formatter};
pub use nestwright_io::{
    CodecKind, Control, FileSource, Options, Sink, Source, StreamCompression, WriteSummary,
};
pub use nestwright_json::{
    Error as JsonError, ErrorKind as JsonErrorKind, InferenceOptions, InferredSchema, KeyFilter,
    Location as JsonLocation, MixedField, OnConflict, SchemaInferrer, SchemaOrigin,
    ValueKind as JsonValueKind, plan_source_text,
};
pub use parquet::read_parquet;
pub use reader::BatchReader;
pub use verify::{verify_batches, verify_decoding, verify_merge, verify_rewrite};
