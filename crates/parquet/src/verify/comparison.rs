//! The pair of readers that a verification compares.

use arrow_array::RecordBatchReader;
use nestwright_io::Control;

use crate::decode::build_schema;
use crate::error::Result;
use crate::file::ParquetFile;
use crate::schema::SchemaNode;

pub(super) type BoxedReader<'a> = Box<dyn RecordBatchReader + Send + 'a>;

/// Two sequences of rows that must be equal. Their batches may end at different rows.
pub struct Comparison<'a> {
    /// The correct rows.
    pub expected: Box<dyn RecordBatchReader + Send + 'a>,
    /// The rows to check.
    pub actual: Box<dyn RecordBatchReader + Send + 'a>,
}

/// Decodes all rows of `columns` of `file`, in batches of at most `max_batch_rows`.
pub(super) fn read_all_rows<'a>(
    file: &ParquetFile,
    columns: &[SchemaNode],
    max_batch_rows: usize,
    control: &Control<'a>,
) -> Result<BoxedReader<'a>> {
    let schema = build_schema(columns);
    let reader = file.read_columns(columns, &schema, max_batch_rows, u64::MAX, control)?;
    Ok(Box::new(reader))
}
