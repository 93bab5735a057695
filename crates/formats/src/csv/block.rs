//! Stores the finished cells of a few rows column by column, and joins them into lines.
//!
//! A column is thus encoded in a loop that is specific to its type, and the loop that joins the
//! cells does not depend on any type.

/// A cell of at most this length is copied with one fixed-size move instead of a `memcpy` call.
const SHORT_CELL_BYTES: usize = 32;

/// The cells of consecutive rows, in column-major order.
pub(super) struct CellBlock {
    /// The quoted and escaped cells, without delimiters.
    pub(super) text: Vec<u8>,
    /// The start of each cell in `text`, followed by the end of the last.
    pub(super) offsets: Vec<usize>,
    /// The number of cells that have a leading apostrophe.
    pub(super) escaped_cell_count: u64,
    /// The length of `text` at which a column may stop appending cells.
    pub(super) max_text_bytes: usize,
}

impl CellBlock {
    /// Creates an empty block without a size limit.
    pub(super) fn new() -> Self {
        Self {
            text: Vec::new(),
            offsets: vec![0],
            escaped_cell_count: 0,
            max_text_bytes: usize::MAX,
        }
    }

    /// Removes all cells, and sets the size limit to `max_text_bytes`.
    pub(super) fn reset(&mut self, max_text_bytes: usize) {
        self.text.clear();
        self.offsets.truncate(1);
        self.escaped_cell_count = 0;
        self.max_text_bytes = max_text_bytes;
    }

    /// Ends the cell whose text has been appended.
    #[inline]
    pub(super) fn finish_cell(&mut self) {
        self.offsets.push(self.text.len());
    }

    /// Returns whether the text exceeds the size limit, in which case cells may be missing.
    #[inline]
    pub(super) fn exceeds_limit(&self) -> bool {
        self.text.len() > self.max_text_bytes
    }

    /// Appends the block's `row_count` rows to `output`, each with `delimiter` between its cells
    /// and CRLF at its end. The block must have at least one column, and needs a reset afterwards.
    pub(super) fn append_lines(&mut self, row_count: usize, delimiter: u8, output: &mut Vec<u8>) {
        let cell_count = self.offsets.len() - 1;
        let mut position = output.len();
        let output_end = position + self.text.len() + cell_count + row_count;
        // The fixed-size move reads and writes past the end of a cell.
        self.text.extend_from_slice(&[0; SHORT_CELL_BYTES]);
        output.resize(output_end + SHORT_CELL_BYTES, 0);
        let text = &self.text[..];
        let offsets = &self.offsets[..];
        let lines = &mut output[..];
        for row_index in 0..row_count {
            let mut cell_index = row_index;
            while let Some(&[start, end]) = offsets.get(cell_index..cell_index + 2) {
                let length = end - start;
                if length <= SHORT_CELL_BYTES {
                    lines[position..position + SHORT_CELL_BYTES]
                        .copy_from_slice(&text[start..start + SHORT_CELL_BYTES]);
                } else {
                    copy_long_cell(&text[start..end], &mut lines[position..]);
                }
                lines[position + length] = delimiter;
                position += length + 1;
                cell_index += row_count;
            }
            lines[position - 1..position + 1].copy_from_slice(b"\r\n");
            position += 1;
        }
        output.truncate(output_end);
    }
}

/// Copies `cell` to the start of `output`. If it were inlined, the compiler could merge it with
/// the fixed-size move into one `memcpy` call.
#[inline(never)]
fn copy_long_cell(cell: &[u8], output: &mut [u8]) {
    output[..cell.len()].copy_from_slice(cell);
}
