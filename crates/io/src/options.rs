//! The options and the result of writing a file, in any format.

use crate::codec::Codec;
use crate::stream_compression::StreamCompression;

/// Settings that affect the contents of an output file.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The codec for every column. By default a rewritten Parquet column keeps its codec, and
    /// batches are written to Parquet with Snappy.
    pub compression: Option<Codec>,
    /// The compression of the whole file, for a text format. If it is set, `compression` must be
    /// `None` or the same algorithm, and then selects the level.
    pub stream_compression: Option<StreamCompression>,
    /// Whether JSON output is one array of objects instead of lines.
    pub json_array: bool,
    /// Key-value metadata to add to the file. Keys that start with `nestwright.` describe one file,
    /// and a rewrite does not copy them to its output.
    pub key_value_metadata: Vec<(String, String)>,
    /// Whether CSV and TSV output has every string unchanged. By default, a string or a header
    /// that a spreadsheet would evaluate as a formula gets a leading apostrophe.
    pub csv_raw: bool,
}

/// The size of a finished output file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WriteSummary {
    /// The number of rows written.
    pub rows: u64,
    /// The number of bytes written.
    pub bytes: u64,
    /// The number of CSV or TSV cells, including headers, that got a leading apostrophe.
    pub escaped_cells: u64,
    /// The number of invalid values that a step replaced with null.
    pub invalid_values: u64,
}
