//! Stores a named pandas range index as a column, for a reader whose row count is unknown.

use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;
use nestwright_schema_ops::Plan;

/// Returns `plan` with [the range index as a column](Plan::with_range_index_column), and a reader
/// of all the batches of `reader`.
///
/// The index applies only if its length equals the row count. If the plan would lose an index, up
/// to that many rows are therefore buffered, which is acceptable because they were once one data
/// frame in memory. Otherwise nothing is read.
///
/// # Errors
///
/// Those of `reader`.
pub fn add_range_index_column(
    plan: &Plan,
    mut reader: impl RecordBatchReader + Send + 'static,
) -> Result<(Plan, Box<dyn RecordBatchReader + Send>), ArrowError> {
    let Some(index_length) = plan.get_lost_range_index_length() else {
        return Ok((plan.clone(), Box::new(reader)));
    };
    let schema = reader.schema();
    let mut buffered_batches = Vec::new();
    let mut row_count = 0;
    while row_count <= index_length
        && let Some(batch) = reader.next().transpose()?
    {
        row_count += batch.num_rows() as u64;
        buffered_batches.push(Ok(batch));
    }
    // A reader that has ended is not polled again.
    let unfinished_reader = (row_count > index_length).then_some(reader);
    let remaining_batches = unfinished_reader.into_iter().flatten();
    let batches = buffered_batches.into_iter().chain(remaining_batches);
    let reader = RecordBatchIterator::new(batches, schema);
    Ok((plan.with_range_index_column(row_count), Box::new(reader)))
}
