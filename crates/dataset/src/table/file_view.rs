//! How the log of a table changes what a reader sees of one data file.

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch, RecordBatchIterator};
use arrow_schema::SchemaRef;
use arrow_select::filter::filter_record_batch;
use nestwright_formats::Format;
use nestwright_io::storage::Location;
use nestwright_io::{Control, FileSource, Options, Source, create_temp_file};
use nestwright_schema_ops::FieldMapping;
use serde_json::Value;

use crate::error::Result;

/// The view of a data file. The default, for a file of a plain directory, changes nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct FileView {
    /// The mapping from the file's fields to those of the table.
    pub(crate) mapping: Option<FieldMapping>,
    pub(crate) deletion_vector: Option<Box<DeletionVector>>,
    /// Set for the placeholder of a table without files, which is read as an empty file with this
    /// schema.
    pub(crate) placeholder_schema: Option<SchemaRef>,
}

/// The rows of a file that a Delta table has deleted.
#[derive(Clone, Debug)]
pub(crate) struct DeletionVector {
    pub(crate) table_root: Location,
    /// The descriptor in the log.
    pub(crate) descriptor: Value,
}

impl DeletionVector {
    /// Returns a temporary copy of the Parquet file `source` without the deleted rows.
    pub(super) fn remove_rows(
        &self,
        source: Arc<dyn Source>,
        control: &Control,
    ) -> Result<Arc<dyn Source>> {
        let mut deleted_rows = self.read_row_indices()?.into_iter().peekable();
        let control = Control {
            progress: None,
            ..*control
        };
        let batches = Format::Parquet.read(source, None, &control)?;
        let schema = batches.schema();
        let mut row_index = 0;
        let remaining_batches = batches.map(move |batch| {
            let batch = batch?;
            let rows = row_index..row_index + batch.num_rows() as u64;
            row_index = rows.end;
            let is_kept = rows.map(|row| deleted_rows.next_if_eq(&row).is_none());
            filter_record_batch(&batch, &BooleanArray::from_iter(is_kept))
        });
        write_temp_file(remaining_batches, schema, &control)
    }

    #[cfg(feature = "delta")]
    fn read_row_indices(&self) -> Result<Vec<u64>> {
        let storage = nestwright_delta::TableStorage::new(&self.table_root)?;
        Ok(storage.read_deleted_rows(&self.descriptor)?)
    }

    #[cfg(not(feature = "delta"))]
    fn read_row_indices(&self) -> Result<Vec<u64>> {
        use crate::reason::{RejectionReason, TableFormat};
        Err(RejectionReason::UnsupportedTable(TableFormat::Delta).into())
    }
}

/// Returns a temporary Parquet file with `batches`, which have `schema`.
pub(super) fn write_temp_file(
    batches: impl Iterator<Item = Result<RecordBatch, arrow_schema::ArrowError>> + Send,
    schema: SchemaRef,
    control: &Control,
) -> Result<Arc<dyn Source>> {
    let mut file = create_temp_file()?;
    let reader = RecordBatchIterator::new(batches, schema);
    Format::Parquet.write(reader, &mut file, &Options::default(), control)?;
    Ok(Arc::new(FileSource::new(file)?))
}
