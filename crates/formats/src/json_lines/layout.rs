//! Detects how a JSON input stores its rows.

use std::sync::Arc;

use nestwright_io::{Source, SourceReader, StreamCompression};

use super::chunks::TextChunkReader;
use crate::compression::detect_compression;
use crate::error::Error;

/// The chunk size with which the first token is read.
const DETECTION_CHUNK_BYTES: usize = 4 << 10;

/// The properties of a JSON file that its rows do not determine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JsonLayout {
    /// The compression of the whole file.
    pub compression: Option<StreamCompression>,
    /// Whether the rows are the elements of one top-level array.
    pub is_array: bool,
}

/// Returns the layout of `source`, which it reads up to the first JSON token.
///
/// # Errors
///
/// If that part of `source` cannot be read or decompressed.
pub fn detect_json_layout(source: &Arc<dyn Source>) -> Result<JsonLayout, Error> {
    let open_reader = || SourceReader::with_range(source.clone(), 0..source.size());
    let (compression, _) = detect_compression(open_reader())?;
    let is_array = TextChunkReader::new(open_reader(), DETECTION_CHUNK_BYTES).detect_array()?;
    Ok(JsonLayout {
        compression,
        is_array,
    })
}
