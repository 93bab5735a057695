//! Infers the schema of JSON Lines inputs, scanning their chunks in parallel.

use std::sync::{Arc, Mutex};

use nestwright_io::scheduler::{Job, lock, run_ordered};
use nestwright_io::{Control, Source, SourceReader};
use nestwright_json::{KeyFilter, SchemaInferrer};

use super::chunks::{DEFAULT_CHUNK_BYTES, TextChunk, TextChunkReader};
use crate::error::Error;

/// Scans all of `source`, and returns the inferrer of its rows. The scan checks `control.cancel`,
/// and reports no progress.
///
/// `input_name` and `key_filter` are passed to the inferrer.
///
/// ```
/// use std::sync::Arc;
///
/// use arrow_schema::DataType;
/// use bytes::Bytes;
/// use nestwright_formats::{Control, InferenceOptions, scan_json};
///
/// let control = Control::default();
/// let first = Arc::new(Bytes::from(r#"{"x": 1}"#));
/// let second = Arc::new(Bytes::from(r#"{"x": 0.5, "y": true}"#));
///
/// let mut inferrer = scan_json(first, Some("a.jsonl"), None, &control)?;
/// inferrer.merge(scan_json(second, Some("b.jsonl"), None, &control)?)?;
///
/// let inferred = inferrer.into_schema(&InferenceOptions::default(), false)?;
/// assert_eq!(inferred.schema().field(0).data_type(), &DataType::Float64);
/// assert_eq!(inferred.schema().field(1).data_type(), &DataType::Boolean);
/// # Ok::<(), nestwright_formats::Error>(())
/// ```
///
/// # Errors
///
/// If `source` cannot be read, is malformed, or exceeds a limit.
pub fn scan_json(
    source: Arc<dyn Source>,
    input_name: Option<&str>,
    key_filter: Option<&KeyFilter>,
    control: &Control,
) -> Result<SchemaInferrer, Error> {
    let mut inferrer =
        SchemaInferrer::new(input_name.map(Into::into)).with_key_filter(key_filter.cloned());
    // A copy of the maps so far. It is small, unlike the tree of `inferrer`.
    let known_maps = Mutex::new(inferrer.create_part());
    let chunks = TextChunkReader::new(SourceReader::new(source), DEFAULT_CHUNK_BYTES);
    let jobs = chunks.map(|chunk| {
        let chunk = chunk?;
        let part = lock(&known_maps).create_part();
        Ok(Job::new(chunk.remaining_bytes(), move || {
            scan_chunk(chunk, part)
        }))
    });
    run_ordered(jobs, control, |part| {
        inferrer.merge(part)?;
        if inferrer.take_has_new_map() {
            *lock(&known_maps) = inferrer.create_part();
        }
        Ok(())
    })?;
    Ok(inferrer)
}

fn scan_chunk(mut chunk: TextChunk, mut inferrer: SchemaInferrer) -> Result<SchemaInferrer, Error> {
    let mut scan_object =
        |text: &[u8], chunk: &TextChunk| inferrer.scan_value(text, &|| chunk.get_current_line());
    while chunk.parse_next_object(&mut scan_object)? {}
    Ok(inferrer)
}
