//! Tests of the mechanisms that bound the memory of the writer.

use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::{ArrayRef, Int32Array, Int64Array, ListArray, RecordBatchIterator, StructArray};
use arrow_buffer::{Buffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::Field;
use parquet::basic::Compression;

use super::*;
use crate::batches::write_batches;
use crate::column::ChunkOptions;
use crate::compute::{ArrowPipeline, PlanProjector};
use crate::page::iter_pages;
use crate::row_group::RowGroupSlice;
use nestwright_schema_ops::plan::Projection;

fn build_lists(elements: ArrayRef, lengths: impl IntoIterator<Item = usize>) -> ArrayRef {
    let element_field = Arc::new(Field::new_list_field(elements.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths(lengths);
    Arc::new(ListArray::new(element_field, offsets, elements, None))
}

#[test]
fn bloom_filters_are_allocated_for_the_value_count() {
    let json = r#"{"a":1,"b":1,"l":[[1],[2]]} {"a":2,"b":2,"l":[[3]]} {"a":3,"b":3}"#;
    let input = write_batch(
        &parse_batch(parse_schema("a int, b int, l array<array<int>>"), json),
        WriterProperties::builder().set_bloom_filter_enabled(true),
    );
    let input_footer = Footer::read(&input).unwrap();
    let options = ChunkOptions::inherit_from([input_footer.get_column_chunk(0, 0)], None).unwrap();
    assert_eq!(options.bloom_filter_capacity, Some(3));

    let cast = Recipe::new().cast([("b", "bigint")]);
    for recipe in [cast.clone(), cast.explode("l").explode("l")] {
        let output = rewrite_file(&input, &recipe).unwrap();
        let builder = ParquetRecordBatchReaderBuilder::try_new(output).unwrap();
        let read_filter = |index| {
            builder
                .get_row_group_column_bloom_filter(0, index)
                .unwrap()
                .unwrap()
        };
        for value in 1..=3_i32 {
            assert!(read_filter(0).check(&value));
            assert!(read_filter(1).check(&i64::from(value)));
        }
        assert_eq!(read_filter(1).num_blocks(), 1);
    }
}

#[test]
fn row_with_millions_of_values_is_encoded_in_segments() {
    const LONG_LEN: usize = 1_100_000;
    // The second row has a long inner list between two short ones.
    let inner_lengths = [2, 1, LONG_LEN, 0, 3];
    let value_count = inner_lengths.iter().sum::<usize>() as i32;
    let values: Int32Array = (0..value_count)
        .map(|n| (n % 1000 > 0).then_some(n))
        .collect();
    let inner_lists = build_lists(Arc::new(values), inner_lengths);
    let structs = StructArray::try_from(vec![("v", inner_lists)]).unwrap();
    let outer_lists = build_lists(Arc::new(structs), [1, 3, 0, 1]);
    let input_batch = RecordBatch::try_from_iter([("l", outer_lists)]).unwrap();
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_compression(Compression::SNAPPY);
    let recipe = Recipe::new().cast([("l.v", "array<bigint>")]);
    let output = rewrite_file(&write_batch(&input_batch, properties), &recipe).unwrap();

    let expected = apply_in_memory(&input_batch, &recipe).unwrap();
    assert!(read_single_batch(&output).columns() == expected.columns());
    let mut row_count = 0;
    for batch in open_file(&output).unwrap().read_batches(10).unwrap() {
        let batch = batch.unwrap();
        assert!(batch.columns() == expected.slice(row_count, batch.num_rows()).columns());
        row_count += batch.num_rows();
    }
    assert_eq!(row_count, expected.num_rows());

    let footer = Footer::read(&output).unwrap();
    let chunk = footer.get_column_chunk(0, 0);
    let chunk_bytes = &output[chunk.byte_range.start as usize..chunk.byte_range.end as usize];
    let max_page_len = iter_pages(chunk_bytes)
        .map(|page| page.unwrap().0.level_count())
        .max();
    assert!(max_page_len.unwrap() < 1 << 20, "{max_page_len:?}");
    // A page index requires every page to start a row.
    assert!(
        chunk.index_ranges.offset_index.is_empty() && chunk.index_ranges.column_index.is_empty()
    );
}

#[test]
fn batches_of_a_cast_are_bounded_in_bytes() {
    const VALUE_SIZE: usize = 400_000;
    const ROW_COUNT: usize = 400;
    let dictionary = Arc::new(arrow_array::BinaryArray::from_iter_values([vec![
        b'x';
        VALUE_SIZE
    ]]));
    let values =
        arrow_array::DictionaryArray::new(Int32Array::from(vec![0; ROW_COUNT]), dictionary);
    let input_batch = RecordBatch::try_from_iter([("a", Arc::new(values) as ArrayRef)]).unwrap();
    let input = remove_key_value_metadata(&write_batch(&input_batch, WriterProperties::builder()));
    let file = open_file(&input).unwrap();
    let plan = Recipe::new()
        .cast([("a", "string")])
        .plan(file.schema().clone())
        .unwrap();
    let output_schema =
        crate::schema::reshape_schema(file.columns(), file.dialect(), &plan).unwrap();
    let request = Projection::Children([(0, Projection::All)].into());
    let mut projector = PlanProjector::new(&file, &plan);
    let pipeline =
        ArrowPipeline::for_output(&mut projector, &request, &output_schema.columns, &[]).unwrap();

    let slice = RowGroupSlice::iter_row_groups(&file).next().unwrap();
    let mut reader = pipeline.open_reader(&slice).unwrap();
    let mut batch_lens = Vec::new();
    let mut record_len = |batch: RecordBatch| {
        batch_lens.push(batch.num_rows());
        Ok(())
    };
    pipeline
        .compute_slice(&slice, &mut reader, &Control::default(), &mut record_len)
        .unwrap();
    assert_eq!(batch_lens.iter().sum::<usize>(), ROW_COUNT);
    assert!(
        batch_lens.iter().all(|len| len * VALUE_SIZE <= 65 << 20),
        "{batch_lens:?}"
    );
}

#[test]
fn batches_that_wait_for_the_encoder_stay_within_the_memory_limit() {
    const BATCH_LEN: usize = 8192;
    const BATCH_BYTES: usize = BATCH_LEN * size_of::<i64>();
    const MEMORY_LIMIT: usize = 4 * BATCH_BYTES;
    let buffers: Vec<Buffer> = (0..64 * BATCH_LEN as i64)
        .step_by(BATCH_LEN)
        .map(|start| Buffer::from_vec(Vec::from_iter(start..start + BATCH_LEN as i64)))
        .collect();
    let max_retained_count = AtomicUsize::new(0);
    // Reading a batch costs nothing, so without a limit all of them would wait for the one leaf.
    let batches = buffers.iter().map(|buffer| {
        let retained_count = buffers
            .iter()
            .filter(|buffer| buffer.strong_count() > 1)
            .count();
        max_retained_count.fetch_max(retained_count, Ordering::Relaxed);
        let values = Int64Array::new(ScalarBuffer::from(buffer.clone()), None);
        RecordBatch::try_from_iter_with_nullable([("a", Arc::new(values) as ArrayRef, true)])
    });
    let control = Control {
        jobs: 4,
        memory: MEMORY_LIMIT,
        ..Control::default()
    };
    let reader = RecordBatchIterator::new(batches, parse_schema("a bigint"));
    write_batches(reader, &mut Vec::new(), &Options::default(), &control).unwrap();
    let max_retained_bytes = max_retained_count.into_inner() * BATCH_BYTES;
    assert!(
        max_retained_bytes <= 2 * MEMORY_LIMIT,
        "{max_retained_bytes}"
    );
}
