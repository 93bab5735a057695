//! The Parquet format, as an adapter for the `nestwright-parquet` crate.

use std::io::Read;
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use nestwright_io::{Control, Options, Sink, Source, WriteSummary, spool_to_temp_file};
use nestwright_parquet::{DecodeScope, ParquetFile, write_batches};
use nestwright_schema_ops::Plan;

use crate::batch_size::count_fields;
use crate::error::Error;
use crate::file_format::FileFormat;
use crate::reader::BatchReader;

pub(crate) struct ParquetFormat;

impl FileFormat for ParquetFormat {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["parquet", "parq", "pq"]
    }

    fn read<'a>(
        &self,
        source: Arc<dyn Source>,
        _schema: Option<SchemaRef>,
        control: &Control<'a>,
    ) -> Result<BatchReader<'a>, Error> {
        let mut file = ParquetFile::open(source)?;
        if let Some(resolved_file) = file.resolve_int96_units(DecodeScope::File, control)? {
            file = resolved_file;
        }
        let max_batch_rows = select_max_batch_rows(file.size(), file.num_rows(), file.schema());
        Ok(Box::new(file.read_parallel(max_batch_rows, control)?))
    }

    fn read_pipe<'a>(
        &self,
        pipe: Box<dyn Read + Send>,
        schema: Option<SchemaRef>,
        control: &Control<'a>,
    ) -> Result<BatchReader<'a>, Error> {
        self.read(spool_to_temp_file(pipe)?, schema, control)
    }

    fn check_options(&self, _options: &Options) -> Result<(), Error> {
        Ok(())
    }

    fn write(
        &self,
        batches: BatchReader,
        sink: &mut dyn Sink,
        options: &Options,
        control: &Control,
    ) -> Result<WriteSummary, Error> {
        Ok(write_batches(batches, sink, options, control)?)
    }
}

/// Decodes only the leaves of `file` that `plan` reads. The batches may end after `row_limit` rows.
///
/// Returns the batches, and a plan that computes from them what `plan` computes from the whole
/// file. The reader uses `control` as in [`Format::read`](crate::Format::read).
///
/// # Errors
///
/// If the input schema of `plan` is not the schema of `file`.
pub fn read_parquet<'a>(
    file: &ParquetFile,
    plan: &Plan,
    row_limit: u64,
    control: &Control<'a>,
) -> Result<(Plan, BatchReader<'a>), Error> {
    let max_batch_rows = select_max_batch_rows(file.size(), file.num_rows(), file.schema());
    let max_batch_rows = row_limit.clamp(1, max_batch_rows as u64) as usize;
    let (plan, batches) =
        control.install(|| file.read_projected(plan, max_batch_rows, row_limit, control))?;
    Ok((plan, Box::new(batches)))
}

/// Returns the number of rows that occupy about 4 MiB of a file with `file_size` bytes,
/// `row_count` rows and `schema`. The decoder uses fewer rows where they expand too much.
///
/// The result is a power of two, so that the batches of files of similar size end at the same rows.
pub(crate) fn select_max_batch_rows(file_size: u64, row_count: u64, schema: &Schema) -> usize {
    const STORED_BYTES_PER_BATCH: u64 = 4 << 20;
    // A null or a repeated value occupies almost no bytes in the file, but a slot in memory.
    let row_bytes = file_size / row_count.max(1) + count_fields(schema.fields()) as u64;
    1 << (STORED_BYTES_PER_BATCH / row_bytes.max(1))
        .clamp(16, 32_768)
        .ilog2()
}
