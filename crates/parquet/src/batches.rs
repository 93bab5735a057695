//! Writes Arrow record batches as a Parquet file.

use arrow_array::RecordBatchReader;
use nestwright_io::{Control, Options, Sink, WriteSummary};

use crate::codec::PageCodec;
use crate::column::ChunkOptions;
use crate::encode::{ArrowEncoder, encode_row_groups};
use crate::error::Result;
use crate::key_value_metadata::InputMetadata;
use crate::output::FooterWriter;
use crate::schema::{self, EncodedSchema};
use crate::types::{Calendar, Dialect};
use crate::writer::{FileWriter, check_has_columns};

/// Writes `batches` to `sink` as one Parquet file, with statistics, page indexes and the embedded
/// Arrow schema. The columns are encoded on up to `control.jobs` threads.
///
/// ```
/// use std::sync::Arc;
/// use arrow_array::{RecordBatchIterator, record_batch};
/// use nestwright_parquet::{Control, Options, ParquetFile, write_batches};
///
/// let batch = record_batch!(("id", Int32, [1, 2, 3]))?;
/// let batches = RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
/// let mut bytes = Vec::new();
/// write_batches(batches, &mut bytes, &Options::default(), &Control::default())?;
/// assert_eq!(ParquetFile::open(Arc::new(bytes::Bytes::from(bytes)))?.num_rows(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn write_batches(
    batches: impl RecordBatchReader + Send,
    sink: &mut dyn Sink,
    options: &Options,
    control: &Control,
) -> Result<WriteSummary> {
    let schema = batches.schema();
    check_has_columns(&schema)?;
    // Arrow's dates are Gregorian, so keys that declare Spark's legacy calendar would be false.
    let mut metadata = schema.metadata().clone();
    let declared_calendar =
        Calendar::from_lookup(|key| schema.metadata().get(key).map(String::as_str));
    metadata.retain(|key, _| !declared_calendar.is_declared_by(key.as_bytes()));
    let dialect = Dialect::default().for_output(&metadata);

    let columns = schema::build_nodes(schema.fields(), &dialect)?;
    let leaf_count = schema::count_leaves(&columns);
    let key_value_metadata = InputMetadata::default().build_output_entries(
        &metadata,
        Some(&columns),
        &options.key_value_metadata,
    );
    let schema_elements = EncodedSchema::with_default_root(&columns)?;
    let footer = FooterWriter::for_new_chunks(schema_elements, key_value_metadata, leaf_count);
    let chunk_options = ChunkOptions::new(options.compression.map(PageCodec::from));
    let encoder = ArrowEncoder::new(&schema, &dialect, chunk_options)?;
    control.install(|| {
        let mut writer = FileWriter::new(sink, &footer, leaf_count, 0)?;
        let batches = batches.map(|batch| Ok(batch?));
        encode_row_groups(&encoder, batches, control, |row_group| {
            writer.append_row_group(row_group)
        })?;
        writer.finish()
    })
}
