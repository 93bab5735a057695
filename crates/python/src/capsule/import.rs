//! Imports batches from the Arrow C data and C stream interfaces.
//!
//! arrow-rs's own stream reader is not used, because it rejects the null arrays that Polars exports
//! and exposes the child values of a null row.

use std::ffi::{CStr, c_int, c_void};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchOptions, StructArray};
use arrow_schema::{ArrowError, DataType, Field, SchemaRef};
use nestwright::plan::Shape;

use super::schema::import_field;

/// The leading members of the C struct `ArrowArray`, which `FFI_ArrowArray` keeps private.
#[repr(C)]
struct RawArray {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *mut c_void,
    children: *mut *mut RawArray,
}

/// Sets the buffer count to 0 in `array` and in each of its descendants that has the null type.
/// Polars exports such arrays with a validity buffer, although the interface specifies none.
///
/// # Safety
///
/// Apart from that buffer, `array` must be a valid `ArrowArray` of `data_type`. Nothing else may
/// access it during the call.
unsafe fn clear_null_array_buffers(array: *mut RawArray, data_type: &DataType) {
    // SAFETY: the caller's guarantee includes the children. The array does not own the ignored
    // buffer through this count, so changing the count leaks nothing.
    unsafe {
        if data_type.is_null() {
            (*array).n_buffers = 0;
        }
        let child_fields = Shape::from_data_type(data_type).children();
        let child_count = (*array).n_children as usize;
        for (index, field) in child_fields.iter().enumerate().take(child_count) {
            clear_null_array_buffers(*(*array).children.add(index), field.data_type());
        }
    }
}

/// Converts `array` to a batch of `schema`. Returns an error if the struct has null rows.
///
/// # Safety
///
/// `array` must be a valid struct array with the fields of `schema`.
pub(super) unsafe fn import_struct_array(
    mut array: FFI_ArrowArray,
    schema: SchemaRef,
) -> Result<RecordBatch, ArrowError> {
    let data_type = DataType::Struct(schema.fields().clone());
    // SAFETY: the caller guarantees the type, and `FFI_ArrowArray` has the layout of the C struct.
    let data = unsafe {
        clear_null_array_buffers((&raw mut array).cast(), &data_type);
        from_ffi_and_data_type(array, data_type)?
    };
    if data.null_count() > 0 {
        return Err(ArrowError::InvalidArgumentError(format!(
            "cannot import a struct array as a table: {} of its {} rows are null; pass it as a \
             column of a table",
            data.null_count(),
            data.len()
        )));
    }
    let options = RecordBatchOptions::new().with_row_count(Some(data.len()));
    let (_, columns, _) = StructArray::from(data).into_parts();
    RecordBatch::try_new_with_options(schema, columns, &options)
}

/// A stream from another library.
pub(super) struct ImportedStream {
    /// Must be valid or released.
    pub(super) inner: FFI_ArrowArrayStream,
}

/// A stream callback that writes a `T` and returns 0, or returns an error code.
type StreamCallback<T> = unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut T) -> c_int;

impl ImportedStream {
    /// Returns the field that describes every array of the stream.
    pub(super) fn read_field(&mut self) -> Result<Field, ArrowError> {
        let schema = self.invoke_callback(self.inner.get_schema(), FFI_ArrowSchema::empty())?;
        import_field(&schema)
    }

    /// Returns an iterator over the batches, which ends after an error of the producer. `schema`
    /// must have the children of [`read_field`](Self::read_field) as its fields.
    pub(super) fn into_batches(
        self,
        schema: SchemaRef,
    ) -> impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send {
        let mut open_stream = Some(self);
        std::iter::from_fn(move || {
            let mut stream = open_stream.take()?;
            match stream.invoke_callback(stream.inner.get_next(), FFI_ArrowArray::empty()) {
                Err(error) => Some(Err(error)),
                // A released array marks the end of the stream.
                Ok(array) if array.is_released() => None,
                Ok(array) => {
                    open_stream = Some(stream);
                    // SAFETY: the arrays of a stream are valid and have the stream's type.
                    Some(unsafe { import_struct_array(array, schema.clone()) })
                }
            }
        })
    }

    /// Calls `callback`, which must belong to this stream, and returns the `output` that it wrote.
    fn invoke_callback<T>(
        &mut self,
        callback: Option<StreamCallback<T>>,
        mut output: T,
    ) -> Result<T, ArrowError> {
        let (Some(callback), Some(get_last_error), Some(_)) =
            (callback, self.inner.get_last_error(), self.inner.release())
        else {
            return Err(ArrowError::CDataInterface(
                "cannot read the stream: it was already consumed".into(),
            ));
        };
        // SAFETY: the stream is not released, and `self` has exclusive access to it. The error text
        // is valid until the next call on the stream, and is copied before that.
        let message = unsafe {
            let error_code = callback(&raw mut self.inner, &raw mut output);
            if error_code == 0 {
                return Ok(output);
            }
            let text = get_last_error(&raw mut self.inner);
            if text.is_null() {
                format!("error code {error_code}")
            } else {
                CStr::from_ptr(text).to_string_lossy().into_owned()
            }
        };
        Err(ArrowError::CDataInterface(format!(
            "the producer of the input stream failed: {message}"
        )))
    }
}
