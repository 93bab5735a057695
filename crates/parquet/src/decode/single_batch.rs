//! Decodes the first batch of a wide file, one group of columns at a time.
//!
//! The decoder of a leaf occupies several kilobytes and keeps a page. If only one batch is needed,
//! the decoders need not exist at the same time. Touching their memory would take longer than
//! decoding a few rows.

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;
use nestwright_io::Control;
use nestwright_io::scheduler::run_pipeline;

use super::batch_size::SizeLimits;
use super::decoder::ArrowDecoder;
use super::row_groups::ReadFailure;
use crate::error::{Error, Result};
use crate::file::ParquetFile;
use crate::schema::{self, SchemaNode};

/// The number of leaves from which a group of columns is complete.
pub(super) const LEAVES_PER_GROUP: usize = 256;

/// Decodes the first `row_count` rows of `columns`, whose fields are those of `schema`, into one
/// batch. `row_count` must be from 1 to the file's row count.
///
/// Returns `None` if that batch would exceed the size limit.
pub(super) fn read_single_batch(
    file: &ParquetFile,
    columns: &[SchemaNode],
    schema: &SchemaRef,
    row_count: usize,
    control: &Control,
) -> Result<Option<RecordBatch>> {
    let max_bytes = SizeLimits::new(schema::count_leaves(columns)).max_bytes();
    let mut remaining_columns = columns;
    let next_group = || Ok(split_column_group(&mut remaining_columns).map(|group| (group, 0)));
    let decode_group = |(): &mut (), group| decode_column_group(file, group, row_count);
    let mut arrays = Vec::with_capacity(columns.len());
    let mut estimated_bytes = 0;
    let collect_arrays = |batch: RecordBatch| {
        estimated_bytes += batch
            .columns()
            .iter()
            .map(ArrayRef::get_buffer_memory_size)
            .sum::<usize>();
        if estimated_bytes > max_bytes {
            return Err(ReadFailure::BatchTooLarge { estimated_bytes });
        }
        arrays.extend_from_slice(batch.columns());
        Ok(())
    };
    match run_pipeline(
        control,
        control.jobs,
        1,
        next_group,
        decode_group,
        collect_arrays,
    ) {
        Ok(()) => RecordBatch::try_new(schema.clone(), arrays)
            .map(Some)
            .map_err(|error| Error::corrupt("the decoded columns", error)),
        Err(ReadFailure::BatchTooLarge { .. }) => Ok(None),
        Err(ReadFailure::Error(error)) => Err(error),
    }
}

/// Removes the next group from the start of `columns`. Returns `None` if `columns` is empty.
fn split_column_group<'a>(columns: &mut &'a [SchemaNode]) -> Option<&'a [SchemaNode]> {
    let mut column_count = 0;
    let mut leaf_count = 0;
    while column_count < columns.len() && leaf_count < LEAVES_PER_GROUP {
        leaf_count += schema::count_leaves(&columns[column_count..=column_count]);
        column_count += 1;
    }
    columns
        .split_off(..column_count)
        .filter(|group| !group.is_empty())
}

/// Decodes the first `row_count` rows of `columns` into one batch.
fn decode_column_group(
    file: &ParquetFile,
    columns: &[SchemaNode],
    row_count: usize,
) -> Result<RecordBatch, ReadFailure> {
    let mut batches = ArrowDecoder::from_columns(columns)?.read_row_groups(file, .., row_count)?;
    match batches.next().transpose()? {
        Some(batch) if batch.num_rows() == row_count => {
            // Only a reader that reaches the end detects rows that the footer does not declare.
            if row_count as u64 == file.num_rows() {
                batches.next().transpose()?;
            }
            Ok(batch)
        }
        shorter_batch => Err(ReadFailure::BatchTooLarge {
            estimated_bytes: shorter_batch.map_or(0, |batch| batch.get_array_memory_size()),
        }),
    }
}
