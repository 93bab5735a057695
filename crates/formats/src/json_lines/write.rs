//! Encodes batches as JSON Lines.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatchReader, StructArray};
use nestwright_io::Control;
use nestwright_json::JsonEncoder;

use crate::error::Error;
use crate::text_writer::{RowEncoder, write_rows};

/// Writes `batches` to `output` as JSON Lines, with every field on every line.
///
/// # Errors
///
/// If a value has no JSON form, or if `batches` or `output` fails.
pub fn write_json_lines(
    batches: impl RecordBatchReader + Send,
    mut output: impl Write + Send,
) -> Result<(), Error> {
    write_lines(batches, &mut output, &Control::default()).map(drop)
}

/// Writes one line for each row of `batches`, flushes `output`, and returns the number of rows.
pub(super) fn write_lines(
    batches: impl RecordBatchReader + Send,
    output: &mut (dyn Write + Send),
    control: &Control,
) -> Result<u64, Error> {
    write_rows(batches, Arc::new(JsonLinesEncoder), output, control)
}

struct JsonLinesEncoder;

impl RowEncoder for JsonLinesEncoder {
    fn encode_rows(
        &self,
        array: &StructArray,
        rows: &mut Range<usize>,
        max_text_bytes: usize,
        text: &mut Vec<u8>,
    ) -> Result<(), Error> {
        Ok(JsonEncoder::new(array)?.encode_lines(rows, max_text_bytes, text)?)
    }
}
