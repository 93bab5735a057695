//! Round trips through `ColumnChunkReader` and `ColumnChunkWriter`, checked by the `parquet` crate.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int32Array, RecordBatch};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::{WriterProperties, WriterVersion};

use super::*;
use crate::decode::LeafDescriptor;
use crate::file::ParquetFile;
use crate::footer::MAGIC;
use crate::levels::LevelMap;
use crate::output::{AlignedWriter, FooterWriter, OutputRowGroup};
use crate::schema::{self, EncodedSchema};

const ROW_COUNT: usize = 12_000;

fn write_input(column: &ArrayRef, properties: WriterProperties) -> ParquetFile {
    let batch = RecordBatch::try_from_iter([("a", column.clone())]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    ParquetFile::open(Arc::new(Bytes::from(writer.into_inner().unwrap()))).unwrap()
}

/// Copies the rows of the only leaf of `file` for whose index `is_selected` is true to a new file.
fn copy_rows(file: &ParquetFile, is_selected: impl Fn(usize) -> bool) -> Bytes {
    let columns = file.columns();
    let descriptor = schema::build_schema_descriptor(columns).unwrap().column(0);
    let (path, leaf) = schema::map_leaves(columns, |path, leaf| (path.to_vec(), leaf)).remove(0);
    let column_type = ColumnType::new(path[path.len() - 1], descriptor.clone());
    let level_nodes: Vec<_> = path.iter().flat_map(|node| node.level_nodes()).collect();
    let identity = LevelTransform {
        definition_levels: LevelMap::new(&level_nodes),
        removed_list_count: 0,
    };
    let estimate = ValueEstimate {
        has_many_duplicates: false,
        spill_threshold: 4096,
    };
    let buffers = CompressionBuffers::default();
    let options = ChunkOptions::new(None);
    let mut writer = ColumnChunkWriter::new(&column_type, options, estimate, &buffers).unwrap();

    let input_column = Arc::new(LeafDescriptor::new(&path, leaf));
    let mut reader = ColumnChunkReader::new(file, 0, &input_column, Some(descriptor), 1);
    let mut row_index = 0;
    while row_index < ROW_COUNT {
        let (batch, row_offsets) = reader.read_rows(777).unwrap();
        let mut entry_indices = Vec::new();
        for row in row_offsets.windows(2) {
            if is_selected(row_index) {
                entry_indices.extend(row[0]..row[1]);
            }
            row_index += 1;
        }
        writer
            .write_entries(batch, &entry_indices, &identity)
            .unwrap();
    }
    reader.check_exhausted().unwrap();
    let row_group = OutputRowGroup::new(writer.row_count());
    let chunk = writer.finish().unwrap();

    let mut bytes = Vec::new();
    let mut output = AlignedWriter::new(&mut bytes, 0);
    output.write(MAGIC).unwrap();
    let output_chunk = chunk.metadata.to_output_chunk(output.position());
    chunk.data.write_to(&mut output).unwrap();
    let footer = FooterWriter::for_new_chunks(
        EncodedSchema::with_default_root(columns).unwrap(),
        Vec::new(),
        1,
    );
    let footer_size = footer
        .serialize_footer(&[row_group], std::iter::once(output_chunk), &mut |bytes| {
            output.write(bytes)
        })
        .unwrap();
    output
        .write(&[footer_size.to_le_bytes(), *MAGIC].concat())
        .unwrap();
    output.finish().unwrap();
    bytes.into()
}

fn read_column(bytes: Bytes) -> ArrayRef {
    let builder = ParquetRecordBatchReaderBuilder::try_new(bytes).unwrap();
    let mut reader = builder.with_batch_size(ROW_COUNT).build().unwrap();
    reader.next().unwrap().unwrap().column(0).clone()
}

fn build_string_lists() -> ArrayRef {
    let mut builder = ListBuilder::new(StringBuilder::new());
    for row in 0..ROW_COUNT {
        // One row is longer than a batch of the reader.
        let len = if row == 5 {
            BATCH_ENTRY_COUNT + 100
        } else {
            row % 4
        };
        for index in 0..len {
            let value = (index % 3 != 1).then(|| format!("value {}", row + index));
            builder.values().append_option(value);
        }
        builder.append(len > 0 || row % 8 == 0);
    }
    Arc::new(builder.finish())
}

#[test]
fn round_trip_preserves_levels_and_values() {
    let rows = 0..ROW_COUNT as i32;
    let columns: [ArrayRef; 4] = [
        Arc::new(Int32Array::from_iter_values(rows.clone())),
        Arc::new(Float64Array::from_iter(
            rows.clone().map(|row| (row % 5 > 0).then_some(row.into())),
        )),
        Arc::new(BooleanArray::from_iter(
            rows.map(|row| (row % 7 > 0).then_some(row % 3 == 0)),
        )),
        build_string_lists(),
    ];
    let builder = || WriterProperties::builder().set_data_page_row_count_limit(5000);
    let variants = [
        ("dictionary", builder()),
        (
            "dictionary, then plain",
            builder().set_dictionary_page_size_limit(2048),
        ),
        (
            "v2",
            builder()
                .set_writer_version(WriterVersion::PARQUET_2_0)
                .set_dictionary_enabled(false),
        ),
    ];
    for (variant_name, properties) in variants {
        let properties = properties.build();
        for column in &columns {
            let output = copy_rows(&write_input(column, properties.clone()), |_| true);
            assert!(
                read_column(output) == column.clone(),
                "{variant_name}: {}",
                column.data_type()
            );
        }
    }
}

#[test]
fn dictionary_and_statistics_have_only_the_written_values() {
    let column: ArrayRef = Arc::new(Int32Array::from_iter_values(0..ROW_COUNT as i32));
    let input = write_input(&column, WriterProperties::default());
    let output = copy_rows(&input, |row| (100..103).contains(&row));
    assert!(read_column(output.clone()) == column.slice(100, 3));

    let builder = ParquetRecordBatchReaderBuilder::try_new(output.clone()).unwrap();
    let chunk = builder.metadata().row_group(0).column(0);
    let statistics = chunk.statistics().unwrap();
    assert_eq!(statistics.min_bytes_opt().unwrap(), 100_i32.to_le_bytes());
    assert_eq!(statistics.max_bytes_opt().unwrap(), 102_i32.to_le_bytes());
    let dictionary_page = &output[chunk.dictionary_page_offset().unwrap() as usize..];
    assert_eq!(
        crate::page::PageHeader::parse(dictionary_page)
            .unwrap()
            .value_count,
        3
    );
}
