//! Encodes batches as a header and delimited lines.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::{RecordBatchReader, StructArray};
use nestwright_io::{Control, WriteSummary};

use super::block::CellBlock;
use super::column::{append_string, build_column_encoder};
use super::dialect::Dialect;
use crate::counting::ByteCounter;
use crate::error::Error;
use crate::text_writer::{RowEncoder, write_rows};

/// The number of cells in a block, for which short cells and their offsets stay in the CPU cache.
const TARGET_BLOCK_CELLS: usize = 6000;
/// The minimum number of rows in a block, over which the work for each column is amortized.
const MIN_BLOCK_ROWS: usize = 30;

/// Writes a header and a line for each row of `batches` to `output`, and flushes it.
pub(super) fn write_csv(
    batches: impl RecordBatchReader + Send,
    output: &mut (dyn Write + Send),
    dialect: Dialect,
    control: &Control,
) -> Result<WriteSummary, Error> {
    let schema = batches.schema();
    if schema.fields().is_empty() {
        let message = "CSV cannot store a schema with no columns";
        return Err(Error::from_unsupported(message, None));
    }
    let mut header = CellBlock::new();
    for field in schema.fields() {
        append_string(field.name().as_bytes(), dialect, &mut header);
        header.finish_cell();
    }
    let mut header_line = Vec::new();
    header.append_lines(1, dialect.delimiter, &mut header_line);

    let output_bytes = ByteCounter::default();
    let mut output = output_bytes.wrap_io(output);
    output.write_all(&header_line)?;
    let encoder = Arc::new(CsvEncoder {
        dialect,
        escaped_cell_count: AtomicU64::new(header.escaped_cell_count),
    });
    let rows = write_rows(batches, encoder.clone(), &mut output, control)?;
    Ok(WriteSummary {
        rows,
        bytes: output_bytes.take_bytes(),
        escaped_cells: encoder.escaped_cell_count.load(Ordering::Relaxed),
        ..WriteSummary::default()
    })
}

struct CsvEncoder {
    dialect: Dialect,
    /// The total of the header and all jobs.
    escaped_cell_count: AtomicU64,
}

impl RowEncoder for CsvEncoder {
    fn encode_rows(
        &self,
        array: &StructArray,
        rows: &mut Range<usize>,
        max_text_bytes: usize,
        text: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let mut columns = (array.fields().iter().zip(array.columns()))
            .map(|(field, column)| build_column_encoder(field, column, self.dialect))
            .collect::<Result<Vec<_>, _>>()?;
        let max_block_rows = MIN_BLOCK_ROWS.max(TARGET_BLOCK_CELLS / columns.len());
        let max_block_bytes = max_text_bytes / 8;
        let mut block_rows = max_block_rows;
        let mut block = CellBlock::new();
        let mut escaped_cell_count = 0;
        while rows.start < rows.end && text.len() < max_text_bytes {
            let row_count = block_rows.min(rows.len());
            // A single row cannot be split, so it has no limit.
            block.reset(if row_count == 1 {
                usize::MAX
            } else {
                max_block_bytes
            });
            for append_cells in &mut columns {
                append_cells(rows.start..rows.start + row_count, &mut block)?;
                if block.exceeds_limit() {
                    break;
                }
            }
            if block.exceeds_limit() {
                block_rows = row_count.div_ceil(4);
                continue;
            }
            if block.text.len() < max_block_bytes / 4 {
                block_rows = max_block_rows.min(2 * block_rows);
            }
            escaped_cell_count += block.escaped_cell_count;
            block.append_lines(row_count, self.dialect.delimiter, text);
            rows.start += row_count;
        }
        self.escaped_cell_count
            .fetch_add(escaped_cell_count, Ordering::Relaxed);
        Ok(())
    }
}
