//! The Python class `Schema`.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_ipc::convert::try_schema_from_flatbuffer_bytes;
use arrow_ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions};
use arrow_schema::SchemaRef;
use nestwright::{diff, text};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::capsule::{self, Capsule};
use crate::error::{convert_arrow_error, convert_file_error, convert_parse_error};
use crate::json::to_json;
use crate::worker::run_read_only;

/// An Arrow schema. `str()` formats it like Spark's `printSchema`, and `pyarrow.schema()` converts
/// it to a pyarrow schema.
///
/// `Schema(schema)` accepts any object that has `__arrow_c_schema__`, and Spark's `StructType`.
#[pyclass(frozen, eq, module = "nestwright")]
#[derive(PartialEq)]
pub(crate) struct Schema {
    inner: SchemaRef,
}

impl Schema {
    pub(crate) fn inner(&self) -> &SchemaRef {
        &self.inner
    }
}

impl From<SchemaRef> for Schema {
    fn from(inner: SchemaRef) -> Self {
        Self { inner }
    }
}

#[pymethods]
impl Schema {
    #[new]
    fn new(schema: &Bound<'_, PyAny>) -> PyResult<Self> {
        if !schema.hasattr("__arrow_c_schema__")? && schema.hasattr("fieldNames")? {
            return Self::parse(&schema.call_method0("json")?.extract::<String>()?);
        }
        capsule::to_table_schema(&capsule::import_field(schema)?).map(Self::from)
    }

    /// Parses `text` as Spark DDL, such as `id bigint, tags array<string>`, or as the JSON that
    /// Spark's `df.schema.json()` returns. Raises `PlanError` on a syntax error.
    #[staticmethod]
    fn parse(text: &str) -> PyResult<Self> {
        let schema = text::parse_schema(text).map_err(convert_parse_error)?;
        Ok(Arc::new(schema).into())
    }

    /// Reads the schema at `path`: a data file, a dataset, or a file of Spark DDL or JSON.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        run_read_only(py, move || nestwright::load_schema(path))?
            .map(Self::from)
            .map_err(convert_file_error)
    }

    /// The names of the top-level columns.
    #[getter]
    fn get_names(&self) -> Vec<&String> {
        let fields = self.inner.fields();
        fields.iter().map(|field| field.name()).collect()
    }

    /// Returns the schema as Spark DDL.
    fn to_ddl(&self) -> String {
        text::to_ddl(&self.inner)
    }

    /// Returns the schema as Spark JSON.
    fn to_json(&self) -> String {
        text::to_json(&self.inner)
    }

    fn __str__(&self) -> String {
        let tree = text::to_tree(&self.inner);
        tree.trim_end_matches('\n').to_owned()
    }

    fn __repr__(&self) -> String {
        format!("<Schema {}>", self.to_ddl())
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Capsule<'py>> {
        capsule::export_schema(py, &self.inner)
    }

    /// Returns the differences from `self` to `new`, as text and as JSON.
    fn _compute_diff(&self, py: Python<'_>, new: &Self) -> PyResult<(String, String)> {
        let differences = py.detach(|| diff::diff(&self.inner, &new.inner));
        Ok((differences.to_string(), to_json(&differences)?))
    }

    /// Pickles the schema as an Arrow IPC schema message.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (Vec<u8>,))> {
        let message = IpcDataGenerator::default().schema_to_bytes_with_dictionary_tracker(
            &self.inner,
            &mut DictionaryTracker::new(false),
            &IpcWriteOptions::default(),
        );
        let constructor = py.get_type::<Self>().getattr("_from_ipc")?;
        Ok((constructor, (message.ipc_message,)))
    }

    /// Restores a schema from the `message` that `__reduce__` returned.
    #[classmethod]
    fn _from_ipc(_class: &Bound<'_, PyType>, message: &[u8]) -> PyResult<Self> {
        let schema = try_schema_from_flatbuffer_bytes(message).map_err(convert_arrow_error)?;
        Ok(Arc::new(schema).into())
    }
}
