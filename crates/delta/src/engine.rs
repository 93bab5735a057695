//! The `Engine` through which `delta_kernel` decodes the files of a log.
//!
//! The kernel's default engine needs its own async runtime and store clients. This one blocks, and
//! uses the locations of the run, so it shares their credentials, retries and cancellation.

use std::io::Cursor;
use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;
use delta_kernel::engine::arrow_conversion::TryFromArrow;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::engine::arrow_expression::ArrowEvaluationHandler;
use delta_kernel::engine::{arrow_utils, reader_options};
use delta_kernel::schema::{SchemaRef, StructType};
use delta_kernel::{
    Engine, EngineData, EvaluationHandler, FileDataReadResultIterator, FileMeta, FileSize,
    FilteredEngineData, JsonHandler, KernelResult, KernelResultIterator, ParquetFooter,
    ParquetHandler, PredicateRef, StorageHandler,
};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use url::Url;

use crate::storage::{TableStorage, build_read_only_error};

/// Decodes the `contents` of the file at a URL to batches that have a schema.
type DecodeFn = fn(Bytes, String, SchemaRef) -> KernelResult<FileDataReadResultIterator>;

impl Engine for TableStorage {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        Arc::new(ArrowEvaluationHandler)
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::new(self.clone())
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        Arc::new(self.clone())
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(self.clone())
    }
}

/// Returns the batches of `files` in order. A file is read when its first batch is requested.
fn decode_files(
    storage: &TableStorage,
    files: &[FileMeta],
    schema: SchemaRef,
    decode: DecodeFn,
) -> FileDataReadResultIterator {
    let storage = storage.clone();
    let urls: Vec<_> = files.iter().map(|file| file.location.clone()).collect();
    Box::new(urls.into_iter().flat_map(move |url| {
        storage
            .read_url(&url)
            .and_then(|contents| decode(contents, url.into(), schema.clone()))
            .unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
    }))
}

/// Converts each batch of `reader` to the kernel's schema with `convert`.
fn convert_batches(
    reader: impl Iterator<Item = Result<RecordBatch, arrow_schema::ArrowError>> + Send + 'static,
    convert: impl Fn(RecordBatch) -> KernelResult<ArrowEngineData> + Send + 'static,
) -> FileDataReadResultIterator {
    Box::new(reader.map(move |batch| Ok(Box::new(convert(batch?)?) as Box<dyn EngineData>)))
}

fn decode_commit(
    contents: Bytes,
    url: String,
    schema: SchemaRef,
) -> KernelResult<FileDataReadResultIterator> {
    let column_order = arrow_utils::build_json_reorder_indices(&schema)?;
    let stored_schema = arrow_utils::json_arrow_schema(&schema)?;
    // Some writers store numbers in maps whose values the protocol defines as strings.
    let builder = arrow_json::ReaderBuilder::new(stored_schema.into()).with_coerce_primitive(true);
    Ok(convert_batches(
        builder.build(Cursor::new(contents))?,
        move |batch| arrow_utils::fixup_json_read(batch, &column_order, &url),
    ))
}

fn decode_checkpoint(
    contents: Bytes,
    url: String,
    schema: SchemaRef,
) -> KernelResult<FileDataReadResultIterator> {
    let footer = ArrowReaderMetadata::load(&contents, reader_options())?;
    let (column_order, projection) = arrow_utils::parquet_read_plan(&schema, &footer)?;
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(contents, footer)
        .with_projection(projection.unwrap_or_else(ProjectionMask::all));
    Ok(convert_batches(builder.build()?, move |batch| {
        arrow_utils::fixup_parquet_read(batch, &column_order, None, Some(&url), Some(&schema))
    }))
}

// A predicate is only a hint, so both handlers ignore it.
impl JsonHandler for TableStorage {
    fn parse_json(
        &self,
        texts: Box<dyn EngineData>,
        schema: SchemaRef,
    ) -> KernelResult<Box<dyn EngineData>> {
        arrow_utils::parse_json(texts, schema)
    }

    fn read_json_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _predicate: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        Ok(decode_files(self, files, schema, decode_commit))
    }

    fn write_json_file(
        &self,
        _url: &Url,
        _batches: Box<dyn KernelResultIterator<FilteredEngineData> + '_>,
        _overwrite: bool,
    ) -> KernelResult<FileSize> {
        Err(build_read_only_error())
    }
}

impl ParquetHandler for TableStorage {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _predicate: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        Ok(decode_files(self, files, schema, decode_checkpoint))
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        let footer = ArrowReaderMetadata::load(&self.read_url(&file.location)?, reader_options())?;
        Ok(ParquetFooter {
            schema: StructType::try_from_arrow(footer.schema().as_ref())?.into(),
        })
    }

    fn write_parquet_file(
        &self,
        _url: Url,
        _batches: Box<dyn KernelResultIterator<Box<dyn EngineData>>>,
    ) -> KernelResult<FileSize> {
        Err(build_read_only_error())
    }
}
