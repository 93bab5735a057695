//! The methods of [`ParquetFile`] that decode it to record batches.

use std::ops::Range;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use nestwright_io::Control;
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::CallHandling;

use super::batch_size::{MAX_BATCH_ROWS, SizeLimits, estimate_leaf_bytes};
use super::decoder::{ArrowDecoder, build_schema};
use super::dictionary::is_dictionary_encoded;
use super::page_size::ValueLayout;
use super::parallel::ParallelBatches;
use super::single_batch::{LEAVES_PER_GROUP, read_single_batch};
use crate::error::Result;
use crate::file::ParquetFile;
use crate::schema::{self, SchemaNode};

/// The lowest row limit for which columns are decoded in parallel. The threads decode ahead of the
/// consumer, which is wasted on fewer rows.
const MIN_PARALLEL_ROW_LIMIT: u64 = 1 << 16;

type BatchIterator = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

impl ParquetFile {
    /// Decodes all columns on the calling thread, and verifies page checksums.
    ///
    /// A batch has at most `max_batch_rows` rows. It has fewer where that is needed to bound its
    /// size: the target is 8 MiB, and the limit about 64 MiB plus the largest row. Both grow up to
    /// fourfold for more than 2,048 leaves.
    pub fn read_batches(
        &self,
        max_batch_rows: usize,
    ) -> Result<impl RecordBatchReader + Send + use<>> {
        let control = Control {
            jobs: 1,
            ..Control::default()
        };
        self.read_columns(
            self.columns(),
            self.schema(),
            max_batch_rows,
            u64::MAX,
            &control,
        )
    }

    /// Decodes only the leaves that `plan` reads, on up to `control.jobs` threads.
    ///
    /// Returns the batches, and a plan that computes from them what `plan` computes from the whole
    /// file. The batches may end after `row_limit` rows. Their size is bounded as for
    /// [`read_batches`](Self::read_batches), on each thread.
    ///
    /// The reader checks `control.cancel` before each batch. It reports progress in proportion to
    /// the rows, up to the size of the file.
    ///
    /// # Errors
    ///
    /// If the input schema of `plan` is not the schema of this file.
    pub fn read_projected<'a>(
        &self,
        plan: &Plan,
        max_batch_rows: usize,
        row_limit: u64,
        control: &Control<'a>,
    ) -> Result<(Plan, impl RecordBatchReader + Send + use<'a>)> {
        self.check_plan_input(plan)?;
        let (projection, plan) = plan.prune_input()?;
        let columns = schema::project_nodes(self.columns(), &projection);
        let reader =
            self.read_columns(&columns, plan.input(), max_batch_rows, row_limit, control)?;
        Ok((plan, reader))
    }

    /// Decodes the leaves that `plan` reads in the row groups `row_group_indices`, on the calling
    /// thread. Returns a plan for the batches, like [`read_projected`](Self::read_projected).
    ///
    /// If `keeps_dictionaries`, a string or binary leaf that is dictionary-encoded in all of these
    /// row groups is a dictionary in the batches, and in the output of the returned plan.
    ///
    /// # Errors
    ///
    /// If the input schema of `plan` is not the schema of this file.
    ///
    /// # Panics
    ///
    /// If `row_group_indices` ends after [`row_group_count`](Self::row_group_count).
    pub fn read_row_groups(
        &self,
        plan: &Plan,
        row_group_indices: Range<usize>,
        keeps_dictionaries: bool,
    ) -> Result<(
        Plan,
        impl Iterator<Item = Result<RecordBatch>> + Send + use<>,
    )> {
        self.check_plan_input(plan)?;
        let (projection, mut plan) = plan.prune_input()?;
        let mut columns = schema::project_nodes(self.columns(), &projection);
        if keeps_dictionaries {
            let has_dictionary = |leaf_index| {
                let mut indices = row_group_indices.clone();
                indices.all(|index| {
                    is_dictionary_encoded(&self.footer().get_column_chunk(index, leaf_index))
                })
            };
            let nodes = columns.iter();
            columns = nodes
                .map(|node| node.to_dictionary_where(has_dictionary))
                .collect();
            plan = plan.with_input_types(build_schema(&columns), CallHandling::Keep);
        }
        let decoder = ArrowDecoder::new(&columns, plan.input().clone())?;
        Ok((
            plan,
            decoder.read_row_groups(self, row_group_indices, MAX_BATCH_ROWS)?,
        ))
    }

    /// Decodes all columns on up to `control.jobs` threads, like
    /// [`read_projected`](Self::read_projected) without a plan or a row limit.
    pub fn read_parallel<'a>(
        &self,
        max_batch_rows: usize,
        control: &Control<'a>,
    ) -> Result<impl RecordBatchReader + Send + use<'a>> {
        self.read_columns(
            self.columns(),
            self.schema(),
            max_batch_rows,
            u64::MAX,
            control,
        )
    }

    /// Decodes `columns`, whose fields are those of `schema`. The other parameters are those of
    /// [`read_projected`](Self::read_projected).
    pub(crate) fn read_columns<'a>(
        &self,
        columns: &[SchemaNode],
        schema: &SchemaRef,
        max_batch_rows: usize,
        row_limit: u64,
        control: &Control<'a>,
    ) -> Result<impl RecordBatchReader + Send + use<'a>> {
        Ok(ControlledReader {
            batches: Some(self.start_decoding(
                columns,
                schema,
                max_batch_rows,
                row_limit,
                control,
            )?),
            schema: schema.clone(),
            control: *control,
            file_size: self.size(),
            file_row_count: self.num_rows(),
            returned_row_count: 0,
            reported_bytes: 0,
        })
    }

    /// Selects the single-batch, the parallel or the sequential decoder.
    fn start_decoding(
        &self,
        columns: &[SchemaNode],
        schema: &SchemaRef,
        max_batch_rows: usize,
        row_limit: u64,
        control: &Control,
    ) -> Result<BatchIterator> {
        let leaf_sizes = schema::map_leaves(columns, |ancestors, leaf| {
            let column_index = leaf.input_index.unwrap_or_default();
            estimate_leaf_bytes(self, column_index, ValueLayout::new(ancestors))
        });
        let total_bytes = leaf_sizes.iter().copied().fold(0, u64::saturating_add);
        let limits = SizeLimits::new(leaf_sizes.len());
        let batch_rows = limits.select_row_count(self.num_rows(), total_bytes, max_batch_rows);

        let row_count = row_limit.min(self.num_rows());
        if leaf_sizes.len() > LEAVES_PER_GROUP
            && (1..=batch_rows as u64).contains(&row_count)
            && let Some(batch) =
                read_single_batch(self, columns, schema, row_count as usize, control).transpose()
        {
            return Ok(Box::new(std::iter::once(batch)));
        }
        if row_limit >= MIN_PARALLEL_ROW_LIMIT
            && let Some(batches) =
                ParallelBatches::try_new(self, columns, schema, batch_rows, control)?
        {
            return Ok(Box::new(batches));
        }
        let decoder = ArrowDecoder::new(columns, schema.clone())?;
        Ok(Box::new(decoder.read_row_groups(self, .., batch_rows)?))
    }
}

/// Adds cancellation and progress reports to the batches of a file.
struct ControlledReader<'a> {
    /// `None` after the last batch or an error.
    batches: Option<BatchIterator>,
    schema: SchemaRef,
    control: Control<'a>,
    file_size: u64,
    file_row_count: u64,
    returned_row_count: u64,
    reported_bytes: u64,
}

impl ControlledReader<'_> {
    fn read_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(mut batches) = self.batches.take() else {
            return Ok(None);
        };
        self.control.check_cancelled()?;
        let batch = batches.next().transpose()?;
        if let Some(batch) = &batch {
            self.returned_row_count += batch.num_rows() as u64;
            self.batches = Some(batches);
        }
        let processed_bytes = (u128::from(self.file_size) * u128::from(self.returned_row_count))
            .checked_div(self.file_row_count.into())
            .map_or(self.file_size, |bytes| bytes as u64);
        if processed_bytes > self.reported_bytes {
            self.control
                .report_progress(processed_bytes - self.reported_bytes);
            self.reported_bytes = processed_bytes;
        }
        Ok(batch)
    }
}

impl Iterator for ControlledReader<'_> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_batch()
            .map_err(|error| ArrowError::ExternalError(Box::new(error)))
            .transpose()
    }
}

impl RecordBatchReader for ControlledReader<'_> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
