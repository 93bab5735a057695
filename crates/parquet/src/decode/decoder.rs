//! Decodes a set of columns to record batches on the calling thread.

use std::ops::{Bound, Range, RangeBounds};
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Fields, Schema, SchemaRef};
use nestwright_exec::retype::{replace_arrays, schema_contains_type};
use nestwright_io::catch_decoder_panic;
use nestwright_io::scheduler::lock;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::{FileMetaData, ParquetMetaData};

use super::batch_size::{BatchBudget, SizeLimits, estimate_leaf_bytes};
use super::page_size::ValueLayout;
use super::pages::LeafDescriptor;
use super::row_groups::{DecodedLeaf, ReadFailure, ReaderState, RowGroupRange};
use crate::error::{DecodeError, Error, Result};
use crate::file::ParquetFile;
use crate::schema::{self, Annotation, SchemaNode};
use crate::types::ValueDecoder;

/// The decoder of a subset of a file's leaves. It has no position, and is cheap to clone.
#[derive(Clone)]
pub(crate) struct ArrowDecoder {
    columns: Arc<DecodedColumns>,
}

struct DecodedColumns {
    schema: SchemaRef,
    /// The schema of the batches that the `parquet` crate returns.
    transport_schema: SchemaRef,
    field_levels: FieldLevels,
    /// Contains only the schema.
    metadata: ParquetMetaData,
    leaves: Vec<DecodedLeaf>,
}

impl ArrowDecoder {
    /// Creates the decoder of `columns`. `schema` must have their fields.
    pub(crate) fn new(columns: &[SchemaNode], schema: SchemaRef) -> Result<Self> {
        let descriptor = schema::build_schema_descriptor(columns)?;
        let transport_schema = build_transport_schema(columns, &schema);
        let transport_fields = Some(transport_schema.fields());
        let field_levels =
            parquet_to_arrow_field_levels(&descriptor, ProjectionMask::all(), transport_fields)
                .map_err(|error| Error::corrupt("the schema", error))?;
        let file_metadata = FileMetaData::new(1, 0, None, None, descriptor, None);
        let leaves = schema::map_leaves(columns, |ancestors, leaf| DecodedLeaf {
            descriptor: Arc::new(LeafDescriptor::new(ancestors, leaf)),
            layout: ValueLayout::new(ancestors),
        });
        let columns = Arc::new(DecodedColumns {
            schema,
            transport_schema,
            field_levels,
            metadata: ParquetMetaData::new(file_metadata, Vec::new()),
            leaves,
        });
        Ok(Self { columns })
    }

    /// Creates the decoder of `columns`, for a schema without metadata.
    pub(super) fn from_columns(columns: &[SchemaNode]) -> Result<Self> {
        Self::new(columns, build_schema(columns))
    }

    /// Returns the batches of the row groups `row_group_indices` of `file`.
    ///
    /// A batch has at most `max_batch_rows` rows, and fewer where that is needed to
    /// [bound its size](super::batch_size).
    pub(crate) fn read_row_groups(
        &self,
        file: &ParquetFile,
        row_group_indices: impl RangeBounds<usize>,
        max_batch_rows: usize,
    ) -> Result<DecodedBatches> {
        let footer = file.footer();
        let start = match row_group_indices.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start + 1,
            Bound::Unbounded => 0,
        };
        let end = match row_group_indices.end_bound() {
            Bound::Included(&end) => end + 1,
            Bound::Excluded(&end) => end,
            Bound::Unbounded => footer.row_groups.len(),
        };
        let leaves = &self.columns.leaves;
        let total_bytes = leaves
            .iter()
            .map(|leaf| estimate_leaf_bytes(file, leaf.descriptor.column_index, leaf.layout))
            .fold(0, u64::saturating_add);
        let limits = SizeLimits::new(leaves.len());
        let rows_per_batch = limits.select_row_count(file.num_rows(), total_bytes, max_batch_rows);

        let calendar = &file.dialect().calendar;
        let schema = &self.columns.schema;
        let needs_conversion = !Arc::ptr_eq(schema, &self.columns.transport_schema)
            || (calendar.is_legacy
                && schema_contains_type(schema, &|leaf| calendar.needs_rebase(leaf)));
        Ok(DecodedBatches {
            reader: RangeReader::new(&self.columns, file, start..end, rows_per_batch)?,
            columns: self.columns.clone(),
            file: file.clone(),
            end_row_group_index: end,
            default_rows_per_batch: rows_per_batch,
            min_reduced_row_count: rows_per_batch as u64,
            needs_conversion,
            is_finished: false,
        })
    }
}

/// Returns the schema that has the fields of `columns` and no metadata.
pub(crate) fn build_schema(columns: &[SchemaNode]) -> SchemaRef {
    let fields: Fields = columns.iter().map(|column| column.field.clone()).collect();
    Arc::new(Schema::new(fields))
}

/// Returns the schema in which the `parquet` crate decodes `columns`. INT96 and INTERVAL leaves
/// have their physical types in it. Without such leaves, it is the same `Arc` as `schema`.
fn build_transport_schema(columns: &[SchemaNode], schema: &SchemaRef) -> SchemaRef {
    let needs_transport_type = |leaf: &SchemaNode| match leaf.field.data_type() {
        DataType::Timestamp(..) => Annotation::from_encoded(&leaf.annotation).is_int96(),
        data_type => matches!(data_type, DataType::Interval(_)),
    };
    let leaf_flags = schema::map_leaves(columns, |ancestors, _| {
        needs_transport_type(ancestors[ancestors.len() - 1])
    });
    if !leaf_flags.contains(&true) {
        return schema.clone();
    }
    let fields: Fields = columns
        .iter()
        .map(|column| column.to_physical_where(needs_transport_type).field)
        .collect();
    Arc::new(Schema::new(fields))
}

/// An iterator of decoded batches, which ends after the first error.
///
/// It is an error if the pages do not have exactly the number of rows that the footer declares.
pub(crate) struct DecodedBatches {
    columns: Arc<DecodedColumns>,
    file: ParquetFile,
    reader: RangeReader,
    /// The exclusive end of the requested row groups. The range of `reader` may end earlier.
    end_row_group_index: usize,
    default_rows_per_batch: usize,
    /// The minimum number of rows for which the next reduction of the batch size stays in effect.
    /// It doubles each time, so that a file whose row groups all need a reduction has few restarts.
    min_reduced_row_count: u64,
    /// Whether the batches of the `parquet` crate have transport types or legacy calendar values.
    needs_conversion: bool,
    is_finished: bool,
}

impl DecodedBatches {
    fn read_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            match self.reader.read_batch(&self.columns.transport_schema) {
                Ok(Some(batch)) if self.needs_conversion => {
                    let mut converter = ValueDecoder {
                        dialect: self.file.dialect(),
                    };
                    let batch = replace_arrays(&batch, &self.columns.schema, &mut converter)?;
                    return Ok(Some(batch));
                }
                Ok(Some(batch)) => return Ok(Some(batch)),
                Ok(None) => {
                    let remaining = self.reader.row_group_indices.end..self.end_row_group_index;
                    if remaining.is_empty() {
                        return Ok(None);
                    }
                    let rows_per_batch = self.default_rows_per_batch;
                    self.reader =
                        RangeReader::new(&self.columns, &self.file, remaining, rows_per_batch)?;
                }
                Err(ReadFailure::BatchTooLarge { estimated_bytes }) => {
                    self.reduce_batch_size(estimated_bytes)?;
                }
                Err(ReadFailure::Error(error)) => return Err(error),
            }
        }
    }

    /// Replaces the reader, whose next batch has at least `estimated_bytes`, by one with smaller
    /// batches. The new reader starts at the current row group and discards the returned rows.
    fn reduce_batch_size(&mut self, estimated_bytes: usize) -> Result<()> {
        let row_groups = &self.file.footer().row_groups;
        let mut indices = self.reader.row_group_indices.clone();
        let mut returned_row_count = self.reader.returned_row_count;
        while indices.len() > 1 && returned_row_count >= row_groups[indices.start].row_count {
            returned_row_count -= row_groups[indices.start].row_count;
            indices.start += 1;
        }
        // The first reduction ends with a row group, after which the default size is tried again.
        if !self.reader.is_reduced {
            let min_row_count = returned_row_count.saturating_add(self.min_reduced_row_count);
            let mut row_count: u64 = 0;
            for index in indices.clone() {
                row_count = row_count.saturating_add(row_groups[index].row_count);
                if row_count >= min_row_count {
                    indices.end = index + 1;
                    break;
                }
            }
            self.min_reduced_row_count = row_count.saturating_mul(2);
        }
        let old_rows_per_batch = self.reader.rows_per_batch;
        let rows_per_batch = SizeLimits::new(self.columns.leaves.len()).select_row_count(
            old_rows_per_batch as u64,
            estimated_bytes as u64,
            old_rows_per_batch,
        );
        // Frees the partial batch.
        self.reader.arrow_reader = None;
        self.reader = RangeReader::new(&self.columns, &self.file, indices, rows_per_batch)?;
        self.reader.returned_row_count = returned_row_count;
        self.reader.is_reduced = true;
        Ok(())
    }
}

impl Iterator for DecodedBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_finished {
            return None;
        }
        let batch = self.read_batch().transpose();
        self.is_finished = !matches!(batch, Some(Ok(_)));
        batch
    }
}

/// Decodes a range of row groups with a fixed number of rows per batch.
struct RangeReader {
    /// `None` if there are no leaves, in which case the batches have only a row count.
    arrow_reader: Option<ParquetRecordBatchReader>,
    state: Arc<Mutex<ReaderState>>,
    row_group_indices: Range<usize>,
    rows_per_batch: usize,
    /// Whether this reader replaces one whose batches were too large.
    is_reduced: bool,
    /// The number of rows that the footer declares for the range.
    expected_row_count: u64,
    decoded_row_count: u64,
    /// The number of rows of the range that the caller has received, also from a replaced reader.
    returned_row_count: u64,
}

impl RangeReader {
    fn new(
        columns: &DecodedColumns,
        file: &ParquetFile,
        row_group_indices: Range<usize>,
        max_batch_rows: usize,
    ) -> Result<Self> {
        let row_count = file.footer().row_groups[row_group_indices.clone()]
            .iter()
            .map(|row_group| row_group.row_count)
            .fold(0, u64::saturating_add);
        let rows_per_batch = row_count.clamp(1, max_batch_rows as u64) as usize;
        let leaf_count = columns.leaves.len();
        let state = Arc::new(Mutex::new(ReaderState {
            budget: BatchBudget::new(SizeLimits::new(leaf_count), leaf_count),
            failure: None,
        }));
        let mut arrow_reader = None;
        if leaf_count > 0 {
            let input = RowGroupRange {
                file,
                leaves: &columns.leaves,
                metadata: &columns.metadata,
                row_group_indices: row_group_indices.clone(),
                row_count,
                rows_per_batch,
                state: &state,
            };
            let levels = &columns.field_levels;
            arrow_reader = Some(call_parquet_crate(&row_group_indices, || {
                ParquetRecordBatchReader::try_new_with_row_groups(
                    levels,
                    &input,
                    rows_per_batch,
                    None,
                )
            })?);
        }
        Ok(Self {
            arrow_reader,
            state,
            row_group_indices,
            rows_per_batch,
            is_reduced: false,
            expected_row_count: row_count,
            decoded_row_count: 0,
            returned_row_count: 0,
        })
    }

    /// Returns the next rows that the caller has not received, as a batch of `schema`.
    fn read_batch(&mut self, schema: &SchemaRef) -> Result<Option<RecordBatch>, ReadFailure> {
        loop {
            let (arrays, row_count) = self.decode_arrays()?;
            self.decoded_row_count = self.decoded_row_count.saturating_add(row_count as u64);
            let is_at_end = row_count == 0;
            if self.decoded_row_count > self.expected_row_count
                || (is_at_end && self.decoded_row_count < self.expected_row_count)
            {
                let error = DecodeError::count_mismatch(
                    "rows",
                    self.expected_row_count,
                    self.decoded_row_count,
                );
                let location = describe_row_groups(&self.row_group_indices);
                return Err(error.with_location(location).into());
            }
            if is_at_end {
                return Ok(None);
            }
            if self.decoded_row_count <= self.returned_row_count {
                continue;
            }
            let new_row_count = (self.decoded_row_count - self.returned_row_count) as usize;
            self.returned_row_count = self.decoded_row_count;
            let options = RecordBatchOptions::new().with_row_count(Some(row_count));
            let batch = call_parquet_crate(&self.row_group_indices, || {
                RecordBatch::try_new_with_options(schema.clone(), arrays, &options)
            })?;
            if new_row_count < row_count {
                return Ok(Some(batch.slice(row_count - new_row_count, new_row_count)));
            }
            return Ok(Some(batch));
        }
    }

    /// Returns the columns and the row count of the next batch. The row count is 0 at the end.
    fn decode_arrays(&mut self) -> Result<(Vec<ArrayRef>, usize), ReadFailure> {
        let Some(arrow_reader) = &mut self.arrow_reader else {
            let remaining_row_count = self.expected_row_count - self.decoded_row_count;
            let row_count = remaining_row_count.min(self.rows_per_batch as u64);
            return Ok((Vec::new(), row_count as usize));
        };
        lock(&self.state).budget.start_batch();
        match call_parquet_crate(&self.row_group_indices, || arrow_reader.next().transpose()) {
            Ok(Some(batch)) => {
                let (_, arrays, row_count) = batch.into_parts();
                Ok((arrays, row_count))
            }
            Ok(None) => Ok((Vec::new(), 0)),
            Err(error) => Err(lock(&self.state)
                .failure
                .take()
                .unwrap_or(ReadFailure::Error(error))),
        }
    }
}

/// Calls `decode`, and reports its error or its panic as corruption of `row_group_indices`. The
/// `parquet` crate panics on some corrupt pages.
fn call_parquet_crate<T, E: ToString>(
    row_group_indices: &Range<usize>,
    decode: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    let message = match catch_decoder_panic(decode) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(panic) => panic.to_string(),
    };
    Err(Error::corrupt(
        describe_row_groups(row_group_indices),
        message,
    ))
}

/// Returns the location of the values of the row groups `indices`, for error messages.
fn describe_row_groups(indices: &Range<usize>) -> String {
    if indices.len() > 1 {
        format!(
            "the values of row groups {} to {}",
            indices.start,
            indices.end - 1
        )
    } else {
        format!("the values of row group {}", indices.start)
    }
}
