//! Compares two sequences of batches row by row, in parallel.

use arrow_array::{ArrayRef, RecordBatch, StructArray};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use nestwright_exec::retype::{replace_arrays, retype_schema};
use nestwright_io::Control;
use nestwright_io::scheduler::{Job, run_ordered};
use nestwright_parquet::get_stored_type;
use nestwright_parquet::verify::Comparison;

use super::values::build_comparator;
use crate::batch_size::estimate_batch_bytes;
use crate::error::Error;
use crate::reader::BatchReader;

/// Returns an [`Error::Mismatch`] for the first row in which the sides of `comparison` differ.
pub(super) fn compare_rows(comparison: Comparison, control: &Control) -> Result<(), Error> {
    let mut builder = CompareJobBuilder {
        expected: RowCursor::new(comparison.expected),
        actual: RowCursor::new(comparison.actual),
        next_row: 0,
    };
    let jobs = std::iter::from_fn(|| builder.build_next_job().transpose());
    run_ordered(jobs, control, Ok)
}

/// Returns the rows of a reader in slices of any length.
struct RowCursor<'a> {
    batches: BatchReader<'a>,
    /// The rows of the current batch that have not been returned.
    remaining_rows: RecordBatch,
}

impl<'a> RowCursor<'a> {
    fn new(batches: BatchReader<'a>) -> Self {
        Self {
            batches,
            remaining_rows: RecordBatch::new_empty(arrow_schema::Schema::empty().into()),
        }
    }

    /// Returns the maximum length of the next slice, which is 0 only at the end.
    fn count_available_rows(&mut self) -> Result<usize, Error> {
        while self.remaining_rows.num_rows() == 0
            && let Some(batch) = self.batches.next()
        {
            self.remaining_rows = batch?;
        }
        Ok(self.remaining_rows.num_rows())
    }

    /// Returns the next `row_count` rows, which must be available.
    fn take_rows(&mut self, row_count: usize) -> RecordBatch {
        let rows = self.remaining_rows.slice(0, row_count);
        let remaining_count = self.remaining_rows.num_rows() - row_count;
        self.remaining_rows = self.remaining_rows.slice(row_count, remaining_count);
        rows
    }
}

/// Aligns two readers whose batches end at different rows.
struct CompareJobBuilder<'a> {
    expected: RowCursor<'a>,
    actual: RowCursor<'a>,
    next_row: u64,
}

impl CompareJobBuilder<'_> {
    /// Returns a job that compares the next rows, or `None` if both readers have ended.
    fn build_next_job(&mut self) -> Result<Option<Job<(), Error>>, Error> {
        let first_row = self.next_row;
        let expected_count = self.expected.count_available_rows()?;
        let actual_count = self.actual.count_available_rows()?;
        let row_count = match (expected_count, actual_count) {
            (0, 0) => return Ok(None),
            (0, _) => {
                let error = Error::from_mismatch("row count", first_row, format!("> {first_row}"));
                return Err(error.with_row(first_row));
            }
            (_, 0) => {
                let error = Error::from_mismatch("row count", format!("> {first_row}"), first_row);
                return Err(error.with_row(first_row));
            }
            _ => expected_count.min(actual_count),
        };
        self.next_row += row_count as u64;
        let expected = self.expected.take_rows(row_count);
        let actual = self.actual.take_rows(row_count);
        let job_bytes = estimate_batch_bytes(&expected);
        Ok(Some(Job::new(job_bytes, move || {
            compare_batches(&expected, &actual, first_row)
        })))
    }
}

/// Compares two batches of equal length, whose first row has the index `first_row` in the output.
fn compare_batches(
    expected: &RecordBatch,
    actual: &RecordBatch,
    first_row: u64,
) -> Result<(), Error> {
    let has_other_buffers = |&index: &usize| {
        !have_equal_buffers(
            &expected.column(index).to_data(),
            &actual.column(index).to_data(),
        )
    };
    let column_indices: Vec<_> = (0..expected.num_columns())
        .filter(has_other_buffers)
        .collect();
    let mut expected = expected.project(&column_indices)?;
    let mut actual = actual.project(&column_indices)?;
    let have_equal_types = std::iter::zip(expected.columns(), actual.columns())
        .all(|(expected, actual)| expected.data_type().equals_datatype(actual.data_type()));
    if !have_equal_types {
        expected = convert_to_stored_types(&expected)?;
        actual = convert_to_stored_types(&actual)?;
    }
    let row_count = expected.num_rows();
    let expected = StructArray::from(expected);
    let actual = StructArray::from(actual);
    let compare_values = build_comparator(&expected, &actual)?;
    for index in 0..row_count {
        compare_values(index, index).map_err(|error| error.with_row(first_row + index as u64))?;
    }
    Ok(())
}

/// Returns whether two arrays have identical buffers, including the slots under nulls. That is
/// usual if one decoder produced both, and much faster to test than the values.
fn have_equal_buffers(left: &ArrayData, right: &ArrayData) -> bool {
    left.data_type().equals_datatype(right.data_type())
        && left.len() == right.len()
        && left.offset() == right.offset()
        && left.nulls() == right.nulls()
        && left.buffers() == right.buffers()
        && std::iter::zip(left.child_data(), right.child_data())
            .all(|(left, right)| have_equal_buffers(left, right))
}

/// Converts each type that Parquet lacks to the type that it is stored as. A value without an
/// equivalent becomes null.
fn convert_to_stored_types(batch: &RecordBatch) -> Result<RecordBatch, Error> {
    let schema = retype_schema(batch.schema_ref(), &mut get_stored_type);
    let needs_conversion = |data_type: &DataType| get_stored_type(data_type).is_some();
    let cast_array =
        |array: ArrayRef, data_type: &DataType| Ok(arrow_cast::cast(&array, data_type)?);
    Ok(replace_arrays(
        batch,
        &schema,
        &mut (needs_conversion, cast_array),
    )?)
}
