//! Reshapes an async stream of batches.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use futures_core::{FusedStream, Stream};
use nestwright_exec::{OutputBatches, Reshaper};

/// Applies a [`Reshaper`] to each batch of a stream. It needs no particular runtime.
///
/// The error type is that of the source stream, and must convert from [`ArrowError`], as the errors
/// of DataFusion, Flight and Parquet do. If a batch cannot be reshaped, the stream yields an
/// [`ArrowError::ExternalError`] that contains a [`BatchError`](crate::BatchError). The stream ends
/// after its first error.
///
/// ```
/// use arrow_array::record_batch;
/// use arrow_schema::ArrowError;
/// use futures::{TryStreamExt, executor::block_on, stream};
/// use nestwright::{Recipe, Reshaper, stream::ReshapeStream};
///
/// let batch = record_batch!(("dob", Utf8, ["1991-04-01"]))?;
/// let plan = Recipe::new().rename([("dob", "born")]).plan(batch.schema())?;
///
/// let source = stream::iter([Ok::<_, ArrowError>(batch)]);
/// let renamed: Vec<_> = block_on(ReshapeStream::new(Reshaper::new(&plan), source).try_collect())?;
/// assert_eq!(renamed[0].schema().field(0).name(), "born");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "a stream does nothing unless it is polled"]
pub struct ReshapeStream<S> {
    reshaper: Reshaper,
    /// `None` once the stream has ended.
    source: Option<Pin<Box<S>>>,
    /// The remaining output of the last input batch. `explode` can produce many batches from one.
    pending_batches: Option<OutputBatches>,
}

impl<S> ReshapeStream<S> {
    /// Applies `reshaper` to each batch of `source` as it is polled.
    pub fn new(reshaper: Reshaper, source: S) -> Self {
        Self {
            reshaper,
            source: Some(Box::pin(source)),
            pending_batches: None,
        }
    }

    /// Returns the schema of the output batches.
    pub fn schema(&self) -> SchemaRef {
        self.reshaper.schema().clone()
    }
}

impl<S: Stream<Item = Result<RecordBatch, E>>, E: From<ArrowError>> Stream for ReshapeStream<S> {
    type Item = Result<RecordBatch, E>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        let error = loop {
            let Some(source) = &mut this.source else {
                return Poll::Ready(None);
            };
            if let Some(batches) = &mut this.pending_batches {
                match batches.next() {
                    Some(Ok(batch)) => return Poll::Ready(Some(Ok(batch))),
                    Some(Err(error)) => break Some(ArrowError::from(error).into()),
                    None => this.reshaper = batches.next_reshaper(),
                }
                this.pending_batches = None;
            }
            match ready!(source.as_mut().poll_next(context)) {
                Some(Ok(batch)) => this.pending_batches = Some(this.reshaper.batches(&batch)),
                end => break end.and_then(Result::err),
            }
        };
        this.source = None;
        Poll::Ready(error.map(Err))
    }
}

impl<S: Stream<Item = Result<RecordBatch, E>>, E: From<ArrowError>> FusedStream
    for ReshapeStream<S>
{
    fn is_terminated(&self) -> bool {
        self.source.is_none()
    }
}

impl<S> fmt::Debug for ReshapeStream<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReshapeStream")
            .field("schema", &self.schema())
            .finish_non_exhaustive()
    }
}
