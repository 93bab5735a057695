//! Compares the chunks of the direct encoder with those of the `parquet` crate.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, MapBuilder, StringBuilder, UInt32Builder};
use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, NullArray, RecordBatch, RecordBatchIterator,
    StringArray, StructArray,
};
use arrow_schema::Field;
use bytes::Bytes;
use nestwright_io::{Control, Options};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::column::ChunkOptions;
use crate::encode::ArrowEncoder;
use crate::encode::leaf_writer::LeafWriter;
use crate::types::Dialect;
use crate::write_batches;

const ROW_COUNT: usize = 40_000;

/// Returns columns with nulls at every level, and with strings that overflow the dictionary.
fn build_batch() -> RecordBatch {
    let rows = 0..ROW_COUNT;
    let mut lists = ListBuilder::new(MapBuilder::new(
        None,
        StringBuilder::new(),
        UInt32Builder::new(),
    ));
    for row in rows.clone() {
        for element in row..row + row % 4 {
            let maps = lists.values();
            for entry in 0..element % 3 {
                maps.keys().append_value("k\0".repeat((row + entry) % 10));
                maps.values()
                    .append_option((row % 5 > 0).then_some(!(entry as u32 * 7) << (row % 2)));
            }
            maps.append(element % 7 > 0).unwrap();
        }
        lists.append(row % 11 > 0);
    }
    let required = Int64Array::from_iter_values(rows.clone().map(|row| row as i64 - 9));
    let children: [(_, ArrayRef, _); 3] = [
        ("lists", Arc::new(lists.finish()), true),
        ("required", Arc::new(required), false),
        ("nulls", Arc::new(NullArray::new(ROW_COUNT)), true),
    ];
    let (fields, arrays): (Vec<_>, _) = children
        .into_iter()
        .map(|(name, array, is_nullable)| {
            (
                Field::new(name, array.data_type().clone(), is_nullable),
                array,
            )
        })
        .unzip();
    let nulls = rows.clone().map(|row| row % 13 > 0).collect();
    let strings = rows
        .clone()
        .map(|row| (row > 17_000).then(|| format!("{row:060}")));
    let floats = rows
        .clone()
        .map(|row| (row % 3 > 0).then_some(row as f64 / 7.0 - 99.5));
    let booleans = rows.map(|row| (row % 3 > 0).then_some(row % 2 == 0));
    let columns: [(_, ArrayRef); 4] = [
        (
            "struct",
            Arc::new(StructArray::new(fields.into(), arrays, Some(nulls))),
        ),
        ("strings", Arc::new(StringArray::from_iter(strings))),
        ("floats", Arc::new(Float64Array::from_iter(floats))),
        ("booleans", Arc::new(BooleanArray::from_iter(booleans))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn values_and_statistics_equal_those_of_the_parquet_crate() {
    let batch = build_batch().slice(3, ROW_COUNT - 5);
    let schema = batch.schema();
    let encoder = ArrowEncoder::new(&schema, &Dialect::default(), ChunkOptions::new(None)).unwrap();
    assert!(matches!(
        encoder.create_writers(&[]).unwrap()[0],
        LeafWriter::Direct(_)
    ));

    let slices = [
        batch.slice(0, 1001),
        batch.slice(1001, batch.num_rows() - 1001),
    ];
    let batches = RecordBatchIterator::new(slices.map(Ok), schema.clone());
    let mut actual_bytes = Vec::new();
    write_batches(
        batches,
        &mut actual_bytes,
        &Options::default(),
        &Control::default(),
    )
    .unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), schema, None).unwrap();
    writer.write(&batch).unwrap();
    let [actual, expected] = [actual_bytes, writer.into_inner().unwrap()]
        .map(|bytes| ParquetRecordBatchReaderBuilder::try_new(Bytes::from(bytes)).unwrap());

    let [actual_chunks, expected_chunks] =
        [&actual, &expected].map(|file| file.metadata().row_group(0).columns());
    for (actual, expected) in actual_chunks.iter().zip(expected_chunks) {
        let [actual, expected] = [actual, expected].map(|chunk| {
            let statistics = chunk.statistics().unwrap();
            (
                (statistics.min_bytes_opt(), statistics.max_bytes_opt()),
                (chunk.num_values(), statistics.null_count_opt()),
                chunk.unencoded_byte_array_data_bytes(),
                chunk.repetition_level_histogram(),
                chunk.definition_level_histogram(),
            )
        });
        assert_eq!(actual, expected);
    }
    let mut reader = actual.with_batch_size(ROW_COUNT).build().unwrap();
    assert!(reader.next().unwrap().unwrap().columns() == batch.columns());
}
