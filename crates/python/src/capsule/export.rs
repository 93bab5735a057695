//! Exports a reader as a stream of the Arrow C stream interface.

use std::ffi::{c_char, c_int};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};

use super::schema::export_schema;

const EINVAL: c_int = 22;

pub(crate) type BatchReader = Box<dyn RecordBatchReader + Send>;

/// The private data of an exported stream. arrow-rs's stream exports the batches, but the schema
/// comes from [`export_schema`], which also exports the metadata of dictionary values.
struct StreamData {
    batches: FFI_ArrowArrayStream,
    schema: SchemaRef,
}

/// Returns a C stream that yields the batches of `reader`.
pub(super) fn export_stream(reader: BatchReader) -> FFI_ArrowArrayStream {
    // Errors are exported as C strings, and arrow-rs aborts the process if one contains a NUL byte.
    let escape_error = |error: ArrowError| match error.to_string() {
        message if message.contains('\0') => {
            ArrowError::CDataInterface(message.replace('\0', "\\0"))
        }
        _ => error,
    };
    let schema = reader.schema();
    let batches = RecordBatchIterator::new(
        reader.map(move |batch| batch.map_err(escape_error)),
        schema.clone(),
    );
    let data = Box::new(StreamData {
        batches: FFI_ArrowArrayStream::new(Box::new(batches)),
        schema,
    });
    // SAFETY: the callbacks implement the interface for private data of type `StreamData`, which
    // `release_stream` frees.
    unsafe {
        FFI_ArrowArrayStream::new_unchecked(
            Some(get_schema),
            Some(get_next),
            Some(get_last_error),
            Some(release_stream),
            Box::into_raw(data).cast(),
        )
    }
}

/// Returns the private data of `stream`.
///
/// # Safety
///
/// `stream` must come from [`export_stream`], must not be released, and must have no other user.
unsafe fn get_private_data<'a>(stream: *mut FFI_ArrowArrayStream) -> &'a mut StreamData {
    // SAFETY: guaranteed by the caller.
    unsafe { &mut *(*stream).private_data().cast() }
}

unsafe extern "C" fn get_schema(
    stream: *mut FFI_ArrowArrayStream,
    output: *mut FFI_ArrowSchema,
) -> c_int {
    // SAFETY: the interface requires a live stream, and `output` to be writable.
    unsafe {
        let Ok(schema) = export_schema(&get_private_data(stream).schema) else {
            return EINVAL;
        };
        output.write(schema);
        0
    }
}

unsafe extern "C" fn get_next(
    stream: *mut FFI_ArrowArrayStream,
    output: *mut FFI_ArrowArray,
) -> c_int {
    // SAFETY: as for `get_schema`. The inner stream lives as long as the outer one.
    unsafe {
        let batches = &mut get_private_data(stream).batches;
        batches
            .get_next()
            .map_or(EINVAL, |callback| callback(batches, output))
    }
}

unsafe extern "C" fn get_last_error(stream: *mut FFI_ArrowArrayStream) -> *const c_char {
    // SAFETY: as for `get_next`.
    unsafe {
        let batches = &mut get_private_data(stream).batches;
        batches
            .get_last_error()
            .map_or(std::ptr::null(), |callback| callback(batches))
    }
}

unsafe extern "C" fn release_stream(stream: *mut FFI_ArrowArrayStream) {
    // SAFETY: the interface releases a stream once. `write` marks it as released without running
    // its destructor.
    unsafe {
        drop(Box::from_raw((*stream).private_data().cast::<StreamData>()));
        stream.write(FFI_ArrowArrayStream::empty());
    }
}
