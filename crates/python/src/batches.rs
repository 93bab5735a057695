//! The Python classes `Batch` and `Stream`, which export Arrow data to other libraries.

use std::sync::Mutex;
use std::time::Instant;

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::SchemaRef;
use nestwright::text::to_ddl;
use nestwright_io::scheduler::lock;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::capsule::{self, BatchReader, Capsule};
use crate::error::{convert_arrow_error, new_usage_error};
use crate::schema::Schema;
use crate::worker::SIGNAL_POLL_INTERVAL;

/// One record batch. Pass it to a function that accepts `__arrow_c_array__`, such as
/// `pyarrow.record_batch()`.
#[pyclass(frozen, module = "nestwright")]
pub(crate) struct Batch {
    inner: RecordBatch,
}

impl From<RecordBatch> for Batch {
    fn from(inner: RecordBatch) -> Self {
        Self { inner }
    }
}

#[pymethods]
impl Batch {
    /// The schema of the batch.
    #[getter]
    fn get_schema(&self) -> Schema {
        self.inner.schema().into()
    }

    fn __len__(&self) -> usize {
        self.inner.num_rows()
    }

    fn __repr__(&self) -> String {
        let ddl = to_ddl(self.inner.schema_ref());
        format!("<Batch of {} rows: {ddl}>", self.inner.num_rows())
    }

    /// Exports the schema and the array. Ignores `requested_schema`, as the interface permits.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Capsule<'py>, Capsule<'py>)> {
        drop(requested_schema);
        Ok((
            capsule::export_schema(py, self.inner.schema_ref())?,
            capsule::export_array(py, self.inner.clone())?,
        ))
    }
}

/// A sequence of batches that can be read once. Iterate over it, call `to_arrow`, `to_polars` or
/// `to_pandas`, or pass it to a function that accepts `__arrow_c_stream__`.
#[pyclass(frozen, module = "nestwright")]
pub(crate) struct Stream {
    schema: SchemaRef,
    /// `None` after the stream has been exported. Lock it only after releasing the GIL, because the
    /// producer of the batches may need the GIL.
    reader: Mutex<Option<BatchReader>>,
}

impl Stream {
    pub(crate) fn new(reader: BatchReader) -> Self {
        Self {
            schema: reader.schema(),
            reader: Mutex::new(Some(reader)),
        }
    }

    pub(crate) fn from_batches(schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        let reader = RecordBatchIterator::new(batches.into_iter().map(Ok), schema);
        Self::new(Box::new(reader))
    }

    /// Calls `operation` on the reader without the GIL. Raises `UsageError` if it returns `None`,
    /// which means that the stream has been exported.
    fn with_reader<T: Send>(
        &self,
        py: Python<'_>,
        operation: impl FnOnce(&mut Option<BatchReader>) -> Option<T> + Send,
    ) -> PyResult<T> {
        py.detach(|| operation(&mut lock(&self.reader)))
            .ok_or_else(|| new_usage_error("cannot read the stream: it was already consumed"))
    }

    /// Consumes the stream, and returns a stream of its remaining batches that cannot fail.
    ///
    /// An error is therefore raised here with its class and attributes, which the C stream
    /// interface would discard.
    fn buffer_batches(&self, py: Python<'_>) -> PyResult<Self> {
        let batches = read_batches(py, self.with_reader(py, Option::take)?)?;
        Ok(Self::from_batches(self.schema.clone(), batches))
    }
}

#[pymethods]
impl Stream {
    /// The schema of every batch.
    #[getter]
    fn get_schema(&self) -> Schema {
        self.schema.clone().into()
    }

    fn __repr__(&self) -> String {
        format!("<Stream of {}>", to_ddl(&self.schema))
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Batch>> {
        let next = self.with_reader(py, |reader| reader.as_mut().map(Iterator::next))?;
        let batch = next.transpose().map_err(convert_arrow_error)?;
        Ok(batch.map(Batch::from))
    }

    /// Reads the remaining batches into a `pyarrow.Table`.
    fn to_arrow<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let pyarrow = py.import("pyarrow")?;
        pyarrow.call_method1("table", (self.buffer_batches(py)?,))
    }

    /// Reads the remaining batches into a `polars.DataFrame`. It does not require pyarrow.
    fn to_polars<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let polars = py.import("polars")?;
        polars.call_method1("DataFrame", (self.buffer_batches(py)?,))
    }

    /// Reads the remaining batches into a `pandas.DataFrame`. It requires pyarrow, and passes
    /// `options` to `pyarrow.Table.to_pandas`.
    #[pyo3(signature = (**options))]
    fn to_pandas<'py>(
        &self,
        py: Python<'py>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // A missing library must raise before the stream is consumed.
        py.import("pandas")?;
        self.to_arrow(py)?.call_method("to_pandas", (), options)
    }

    /// Raises `TypeError`. Without this method, pandas and NumPy would iterate over the stream and
    /// store each batch in one cell.
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn __array__(
        &self,
        _arguments: &Bound<'_, PyTuple>,
        _keywords: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<()> {
        Err(PyTypeError::new_err(
            "cannot pass a Stream to pandas.DataFrame() or numpy.array(); call stream.to_pandas()",
        ))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Capsule<'py>> {
        capsule::export_schema(py, &self.schema)
    }

    /// Exports the remaining batches. Ignores `requested_schema`, as the interface permits.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Capsule<'py>> {
        drop(requested_schema);
        capsule::export_stream(py, self.with_reader(py, Option::take)?)
    }
}

/// Returns all batches of `reader`. It releases the GIL, and checks for signals between time slices.
pub(crate) fn read_batches(py: Python<'_>, mut reader: BatchReader) -> PyResult<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    let mut read_time_slice = || {
        let start = Instant::now();
        while start.elapsed() < SIGNAL_POLL_INTERVAL {
            match reader.next() {
                Some(batch) => batches.push(batch?),
                None => return Ok(false),
            }
        }
        Ok(true)
    };
    while py
        .detach(&mut read_time_slice)
        .map_err(convert_arrow_error)?
    {
        py.check_signals()?;
    }
    Ok(batches)
}
