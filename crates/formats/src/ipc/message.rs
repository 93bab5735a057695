//! Reads, validates and decodes one IPC message. No length or offset in it is trusted.

use std::collections::HashMap;
use std::io::{self, Read};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::reader::{read_dictionary, read_record_batch};
use arrow_schema::{ArrowError, SchemaRef};
use flatbuffers::InvalidFlatbuffer;
use nestwright_io::catch_decoder_panic;
use nestwright_parquet::ipc_metadata::{repair_flatbuffer, verify_flatbuffer};
use nestwright_schema_ops::plan::MAX_DEPTH;

use crate::error::{Error, IpcError};

/// Precedes the length of a message, except in the framing of Arrow before version 0.15.
const CONTINUATION_MARKER: [u8; 4] = [0xff; 4];
/// The initial allocation for a length that cannot be checked against the size of the input.
const MAX_UNCHECKED_ALLOCATION: usize = 1 << 20;
/// The exclusive maximum length of an array. No buffer bounds the length of an array of nulls.
const MAX_ARRAY_LENGTH: i64 = 1 << 40;

/// The values of each dictionary, by dictionary id.
pub(super) type Dictionaries = HashMap<i64, ArrayRef>;

/// Returns an [`IpcError::Corrupt`]. `message` names the invalid values.
#[cold]
pub(super) fn build_corrupt_error(message: impl Into<String>) -> Error {
    IpcError::Corrupt(message.into()).into()
}

/// The undecoded flatbuffer metadata and the body of one message.
pub(super) struct Message {
    metadata: Vec<u8>,
    body: Buffer,
}

impl Message {
    /// Reads the next message from `input`, whose size is `input_size` if that is known. Returns
    /// `None` at an end-of-stream marker or at the end of `input`.
    pub(super) fn read(
        input: &mut impl Read,
        input_size: Option<u64>,
    ) -> Result<Option<Self>, Error> {
        let mut prefix = Vec::with_capacity(4);
        if input.take(4).read_to_end(&mut prefix)? == 0 {
            return Ok(None);
        }
        if prefix == CONTINUATION_MARKER {
            prefix = read_bytes(input, 4, input_size)?;
        }
        let Some(&length_bytes) = prefix.first_chunk() else {
            return Err(IpcError::Truncated { expected_bytes: 4 }.into());
        };
        let mut metadata = match i32::from_le_bytes(length_bytes) {
            0 => return Ok(None),
            length => read_bytes(input, length.into(), input_size)?,
        };
        let body_length = repair_flatbuffer(&mut metadata, |bytes| {
            Ok(verify_flatbuffer::<arrow_ipc::Message>(bytes)?.bodyLength())
        });
        let body = read_bytes(
            input,
            body_length.map_err(convert_flatbuffer_error)?,
            input_size,
        )?;
        Ok(Some(Self {
            metadata,
            body: Buffer::from_vec(body),
        }))
    }

    pub(super) fn parse_metadata(&self) -> Result<arrow_ipc::Message<'_>, Error> {
        verify_flatbuffer::<arrow_ipc::Message>(&self.metadata).map_err(convert_flatbuffer_error)
    }

    /// Returns the size of this message after decompression, as its parsed `metadata` declares it.
    pub(super) fn estimate_decoded_bytes(&self, metadata: &arrow_ipc::Message) -> usize {
        let mut size = self.metadata.len() + self.body.len();
        if let Some(batch) = metadata.header_as_record_batch()
            && batch.compression().is_some()
        {
            // A compressed buffer starts with its uncompressed length, or -1 if it is stored as is.
            let get_length = |buffer: &arrow_ipc::Buffer| {
                let bytes = self.body.get(usize::try_from(buffer.offset()).ok()?..)?;
                usize::try_from(i64::from_le_bytes(*bytes.first_chunk()?)).ok()
            };
            for buffer in batch.buffers().into_iter().flatten() {
                if buffer.length() > 0 {
                    size = size.saturating_add(get_length(buffer).unwrap_or(0));
                }
            }
        }
        size
    }

    /// Decodes a dictionary message, and adds or replaces its values in `dictionaries`.
    pub(super) fn decode_dictionary(
        &self,
        schema: &SchemaRef,
        dictionaries: &mut Dictionaries,
    ) -> Result<(), Error> {
        let metadata = self.parse_metadata()?;
        let dictionary = metadata
            .header_as_dictionary_batch()
            .ok_or_else(|| build_message_type_error("DictionaryBatch", &metadata))?;
        if let Some(batch) = dictionary.data() {
            check_lengths(batch)?;
        }
        call_arrow_decoder("a dictionary", || {
            read_dictionary(
                &self.body,
                dictionary,
                schema,
                dictionaries,
                &metadata.version(),
            )
        })
    }

    /// Decodes a record batch message of `schema`, whose keys refer to `dictionaries`.
    pub(super) fn decode_batch(
        &self,
        schema: SchemaRef,
        dictionaries: &Dictionaries,
    ) -> Result<RecordBatch, Error> {
        let metadata = self.parse_metadata()?;
        let batch = metadata
            .header_as_record_batch()
            .ok_or_else(|| build_message_type_error("RecordBatch", &metadata))?;
        check_lengths(batch)?;
        call_arrow_decoder("a record batch", || {
            read_record_batch(
                &self.body,
                batch,
                schema,
                dictionaries,
                None,
                &metadata.version(),
            )
        })
    }
}

/// Returns the error for a message with `metadata` that does not have the `expected` header type.
pub(super) fn build_message_type_error(expected: &str, metadata: &arrow_ipc::Message) -> Error {
    let actual = metadata.header_type();
    build_corrupt_error(format!("expected a {expected} message, found {actual:?}"))
}

/// Reads exactly `length` bytes from `input`.
///
/// `length` comes from the input. It is checked against `input_size` before the allocation. If
/// that is unknown, the buffer grows only as bytes arrive.
pub(super) fn read_bytes(
    input: &mut impl Read,
    length: i64,
    input_size: Option<u64>,
) -> Result<Vec<u8>, Error> {
    let length = usize::try_from(length)
        .map_err(|_| build_corrupt_error(format!("expected a length, found {length}")))?;
    let truncated_error = IpcError::Truncated {
        expected_bytes: length,
    };
    let initial_length = match input_size {
        Some(input_size) if length as u64 > input_size => return Err(truncated_error.into()),
        Some(_) => length,
        None => length.min(MAX_UNCHECKED_ALLOCATION),
    };
    let mut bytes = vec![0; initial_length];
    let mut filled_length = 0;
    while filled_length < length {
        bytes.resize(bytes.len().max(length.min(2 * filled_length)), 0);
        match input.read_exact(&mut bytes[filled_length..]) {
            Ok(()) => filled_length = bytes.len(),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Err(truncated_error.into());
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(bytes)
}

/// Converts an error of the flatbuffer verifier. Its depth limit corresponds to [`MAX_DEPTH`].
pub(super) fn convert_flatbuffer_error(error: InvalidFlatbuffer) -> Error {
    if error == InvalidFlatbuffer::DepthLimitReached {
        let message = format!("the nesting depth exceeds the limit of {MAX_DEPTH} levels");
        return Error::from_unsupported(message, None);
    }
    // The further lines are a trace of the verifier.
    let description = error.to_string();
    let cause = description.lines().next().unwrap_or_default();
    build_corrupt_error(format!("malformed flatbuffer metadata: {cause}"))
}

/// Checks the lengths, null counts and buffer offsets of `batch`, which `arrow-ipc` relies on.
fn check_lengths(batch: arrow_ipc::RecordBatch) -> Result<(), Error> {
    let row_count = batch.length();
    if !(0..=i32::MAX.into()).contains(&row_count) {
        let message = format!(
            "row count {row_count} is outside the range 0 to {}",
            i32::MAX
        );
        return Err(build_corrupt_error(message));
    }
    for node in batch.nodes().into_iter().flatten() {
        let length = node.length();
        let null_count = node.null_count();
        if length >= MAX_ARRAY_LENGTH || !(0..=length).contains(&null_count) {
            return Err(build_corrupt_error(format!(
                "an array has length {length} and null count {null_count}; \
                 expected 0 <= null count <= length < {MAX_ARRAY_LENGTH}"
            )));
        }
    }
    for buffer in batch.buffers().into_iter().flatten() {
        let offset = buffer.offset();
        if buffer.length() > 0 && offset % 4 != 0 {
            let message = format!("buffer offset {offset} is not a multiple of 4");
            return Err(build_corrupt_error(message));
        }
    }
    Ok(())
}

/// Calls `decode`, and reports its error or its panic as a failure to decode `subject`. `arrow-ipc`
/// panics on some malformed input.
pub(super) fn call_arrow_decoder<T>(
    subject: &str,
    decode: impl FnOnce() -> Result<T, ArrowError>,
) -> Result<T, Error> {
    let cause = match catch_decoder_panic(decode) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(panic) => panic.to_string(),
    };
    Err(build_corrupt_error(format!(
        "failed to decode {subject}: {cause}"
    )))
}
