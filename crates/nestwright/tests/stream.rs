//! Tests of `ReshapeStream`, the adapter for async streams.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, ListArray, RecordBatch, record_batch};
use arrow_schema::ArrowError;
use futures::channel::mpsc;
use futures::executor::block_on;
use futures::stream::{self, FusedStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use nestwright::stream::ReshapeStream;
use nestwright::{BatchError, Recipe, Reshaper};

fn build_reshaper(recipe: Recipe, batch: &RecordBatch) -> Reshaper {
    Reshaper::new(&recipe.plan(batch.schema()).unwrap())
}

#[test]
fn yields_each_batch_when_source_yields_it() {
    let batch = record_batch!(("a", Int32, [1, 2])).unwrap();
    let (sender, receiver) = mpsc::unbounded::<Result<_, ArrowError>>();
    let mut renamed = ReshapeStream::new(
        build_reshaper(Recipe::new().rename([("a", "b")]), &batch),
        receiver,
    );
    assert_eq!(renamed.schema().field(0).name(), "b");
    assert!(renamed.next().now_or_never().is_none());

    sender.unbounded_send(Ok(batch.clone())).unwrap();
    let first = renamed.next().now_or_never().unwrap().unwrap().unwrap();
    assert_eq!(first.schema(), renamed.schema());
    assert_eq!(first.columns(), batch.columns());

    drop(sender);
    assert!(block_on(renamed.next()).is_none());
    assert!(renamed.is_terminated());
}

#[tokio::test]
async fn explodes_long_list_into_several_batches_on_spawned_task() {
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>([Some((0..300_000).map(Some))]);
    let batch = RecordBatch::try_from_iter([("n", Arc::new(list) as ArrayRef)]).unwrap();
    let reshaper = build_reshaper(Recipe::new().explode("n"), &batch);
    let exploded = ReshapeStream::new(reshaper, stream::once(async { Ok::<_, ArrowError>(batch) }));
    let batches: Vec<_> = tokio::spawn(exploded.try_collect()).await.unwrap().unwrap();
    assert!(batches.len() > 1);
    let values = batches.iter().flat_map(|batch| {
        batch
            .column(0)
            .as_primitive::<Int32Type>()
            .values()
            .to_vec()
    });
    assert!(values.eq(0..300_000));
}

#[test]
fn error_has_row_index_in_whole_stream_and_terminates_it() {
    let build_batch = |values: [&str; 2]| record_batch!(("a", Utf8, [values[0], values[1]]));
    let reshaper = build_reshaper(
        Recipe::new().cast([("a", "int")]),
        &build_batch(["0", "0"]).unwrap(),
    );
    let source = stream::iter([["1", "2"], ["3", "4"], ["5", "x"], ["7", "8"]].map(build_batch));
    let results: Vec<_> = block_on(ReshapeStream::new(reshaper, source).collect());
    let [Ok(_), Ok(_), Err(ArrowError::ExternalError(error))] = &results[..] else {
        panic!("{results:?}")
    };
    assert_eq!(error.downcast_ref::<BatchError>().unwrap().row(), Some(5));
}

#[test]
fn source_error_keeps_its_type() {
    #[derive(Debug, PartialEq)]
    struct SourceError(&'static str);
    impl From<ArrowError> for SourceError {
        fn from(_: ArrowError) -> Self {
            Self("arrow")
        }
    }
    let batch = record_batch!(("a", Int32, [1])).unwrap();
    let reshaped = ReshapeStream::new(
        build_reshaper(Recipe::new(), &batch),
        stream::iter([Err(SourceError("disconnected")), Ok(batch)]),
    );
    assert_eq!(
        block_on(reshaped.collect::<Vec<_>>()),
        [Err(SourceError("disconnected"))]
    );
}
