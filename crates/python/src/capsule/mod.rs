//! Imports and exports Arrow data through the Arrow PyCapsule interface. All unsafe code of this
//! crate is in this module.
//!
//! An exported capsule drops its C struct when Python frees it. That releases the data, unless a
//! consumer has moved the struct out of the capsule.

mod export;
mod import;
mod schema;

use std::ffi::CStr;
use std::sync::Arc;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, RecordBatch, RecordBatchIterator, StructArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::{convert_arrow_error, new_usage_error};
pub(crate) use export::BatchReader;
use import::ImportedStream;

const SCHEMA_CAPSULE_NAME: &CStr = c"arrow_schema";
const ARRAY_CAPSULE_NAME: &CStr = c"arrow_array";
const STREAM_CAPSULE_NAME: &CStr = c"arrow_array_stream";

pub(crate) type Capsule<'py> = Bound<'py, PyCapsule>;

/// Imports `object`, which is a field, a type or a schema that has `__arrow_c_schema__`.
pub(crate) fn import_field(object: &Bound<'_, PyAny>) -> PyResult<Field> {
    let capsule = object.call_method0(intern!(object.py(), "__arrow_c_schema__"))?;
    read_schema_capsule(capsule.cast()?)
}

/// Copies the field in `capsule`, and leaves the capsule valid.
fn read_schema_capsule(capsule: &Capsule<'_>) -> PyResult<Field> {
    let pointer = capsule
        .pointer_checked(Some(SCHEMA_CAPSULE_NAME))?
        .cast::<FFI_ArrowSchema>();
    // SAFETY: a capsule with this name owns an `ArrowSchema`. The reference is only read, and does
    // not outlive the capsule.
    let schema = unsafe { pointer.as_ref() };
    if schema.release().is_none() {
        return Err(new_usage_error(
            "cannot import the schema: it was already consumed",
        ));
    }
    schema::import_field(schema).map_err(convert_arrow_error)
}

/// Returns the schema of a table whose rows have the type of `field`. Raises `TypeError` if `field`
/// is not a struct.
pub(crate) fn to_table_schema(field: &Field) -> PyResult<SchemaRef> {
    let DataType::Struct(fields) = field.data_type() else {
        return Err(PyTypeError::new_err(format!(
            "expected a table or its schema, not a column of {}",
            field.data_type()
        )));
    };
    let schema = Schema::new_with_metadata(fields.clone(), field.metadata().clone());
    Ok(Arc::new(schema))
}

/// Imports `object`, which has `__arrow_c_array__`, as a batch.
pub(crate) fn import_batch(object: &Bound<'_, PyAny>) -> PyResult<RecordBatch> {
    let (schema_capsule, array_capsule): (Capsule, Capsule) = object
        .call_method0(intern!(object.py(), "__arrow_c_array__"))?
        .extract()?;
    let schema = to_table_schema(&read_schema_capsule(&schema_capsule)?)?;
    let pointer = array_capsule
        .pointer_checked(Some(ARRAY_CAPSULE_NAME))?
        .cast::<FFI_ArrowArray>();
    // SAFETY: a capsule with this name owns an `ArrowArray`. A consumer may move it out if it
    // leaves a released one behind, which `from_raw` does.
    let array = unsafe { FFI_ArrowArray::from_raw(pointer.as_ptr()) };
    if array.is_released() {
        return Err(new_usage_error(
            "cannot import the batch: it was already consumed",
        ));
    }
    // SAFETY: the interface guarantees that the array is valid and has the accompanying schema.
    unsafe { import::import_struct_array(array, schema) }.map_err(convert_arrow_error)
}

/// Imports `object`, which has `__arrow_c_stream__`, as a reader. Reads no batch yet.
pub(crate) fn import_stream(object: &Bound<'_, PyAny>) -> PyResult<BatchReader> {
    let capsule: Capsule = object
        .call_method0(intern!(object.py(), "__arrow_c_stream__"))?
        .cast_into()?;
    let pointer = capsule
        .pointer_checked(Some(STREAM_CAPSULE_NAME))?
        .cast::<FFI_ArrowArrayStream>();
    // SAFETY: a capsule with this name owns a valid `ArrowArrayStream`. A consumer may move it out
    // if it leaves a released one behind, which `from_raw` does.
    let inner = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr()) };
    let mut stream = ImportedStream { inner };
    let schema = to_table_schema(&stream.read_field().map_err(convert_arrow_error)?)?;
    let batches = stream.into_batches(schema.clone());
    Ok(Box::new(RecordBatchIterator::new(batches, schema)))
}

/// Returns the capsule that `__arrow_c_schema__` returns for `schema`.
pub(crate) fn export_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Capsule<'py>> {
    let exported = schema::export_schema(schema).map_err(convert_arrow_error)?;
    PyCapsule::new_with_value(py, exported, SCHEMA_CAPSULE_NAME)
}

/// Returns the array capsule that `__arrow_c_array__` returns for `batch`.
pub(crate) fn export_array(py: Python<'_>, batch: RecordBatch) -> PyResult<Capsule<'_>> {
    let exported = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
    PyCapsule::new_with_value(py, exported, ARRAY_CAPSULE_NAME)
}

/// Returns the capsule that `__arrow_c_stream__` returns for `reader`.
pub(crate) fn export_stream(py: Python<'_>, reader: BatchReader) -> PyResult<Capsule<'_>> {
    PyCapsule::new_with_value(py, export::export_stream(reader), STREAM_CAPSULE_NAME)
}
