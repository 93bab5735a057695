//! Tests of `write_batches`.

use arrow_array::{ArrayRef, BooleanArray, Int32Array, RecordBatchIterator, StructArray};
use arrow_schema::ArrowError;

use super::*;
use crate::batches::write_batches;
use crate::error::Error;

/// Sixteen batches fill a row group.
const BATCH_LEN: usize = 1 << 16;

fn build_numbered_batch(batch_index: usize) -> RecordBatch {
    let rows = batch_index * BATCH_LEN..(batch_index + 1) * BATCH_LEN;
    let numbers = Int32Array::from_iter_values(rows.clone().map(|row| (row / 999) as i32));
    let flags: BooleanArray = rows
        .map(|row| (row % 7 > 0).then_some(row % 3 == 0))
        .collect();
    let flags: ArrayRef = Arc::new(flags);
    let children = vec![("n", Arc::new(numbers) as ArrayRef), ("b", flags.clone())];
    let parent: ArrayRef = Arc::new(StructArray::try_from(children).unwrap());
    RecordBatch::try_from_iter([("s", parent), ("b", flags)]).unwrap()
}

fn write_with_jobs(batches: Vec<Result<RecordBatch, ArrowError>>, jobs: usize) -> Result<Bytes> {
    let reader = RecordBatchIterator::new(batches, build_numbered_batch(0).schema());
    let control = Control {
        jobs,
        ..Control::default()
    };
    let mut bytes = Vec::new();
    write_batches(reader, &mut bytes, &Options::default(), &control)?;
    Ok(bytes.into())
}

#[test]
fn output_does_not_depend_on_thread_count() {
    for (batch_count, batches_per_row_group) in [(0, &[][..]), (16, &[16]), (18, &[16, 2])] {
        let input: Vec<_> = (0..batch_count).map(build_numbered_batch).collect();
        let interleave_empty_batches = || {
            let pairs = input.iter().map(|batch| [batch.clone(), batch.slice(0, 0)]);
            pairs.flatten().map(Ok).collect()
        };
        let output = write_with_jobs(interleave_empty_batches(), 5).unwrap();
        assert!(output == write_with_jobs(interleave_empty_batches(), 1).unwrap());

        let expected_lens = batches_per_row_group
            .iter()
            .map(|count| count * BATCH_LEN as i64);
        assert_eq!(
            get_row_group_lens(&output),
            expected_lens.collect::<Vec<_>>()
        );
        let builder = ParquetRecordBatchReaderBuilder::try_new(output).unwrap();
        let reader = builder.with_batch_size(BATCH_LEN).build().unwrap();
        assert!(reader.map(Result::unwrap).eq(input));
    }
}

#[test]
fn reader_error_inside_row_group_is_returned() {
    let batches = vec![
        Ok(build_numbered_batch(0)),
        Ok(build_numbered_batch(1)),
        Err(ArrowError::ParseError("third batch".into())),
        Ok(build_numbered_batch(2)),
    ];
    let error = write_with_jobs(batches, 5).unwrap_err();
    let Error::Batches(ArrowError::ParseError(message)) = error else {
        panic!("expected the reader's error, got {error:?}");
    };
    assert_eq!(message, "third batch");
}

#[test]
fn schema_without_columns_is_rejected() {
    let reader = RecordBatchIterator::new([], Arc::new(Schema::empty()));
    let result = write_batches(
        reader,
        &mut Vec::new(),
        &Options::default(),
        &Control::default(),
    );
    assert!(
        matches!(&result, Err(Error::Unsupported(message)) if message.contains("no columns")),
        "{result:?}"
    );
}
