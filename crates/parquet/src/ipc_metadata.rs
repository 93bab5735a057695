//! Repairs Arrow IPC metadata that other implementations write and read, but that the Rust
//! flatbuffers verifier rejects.
//!
//! There are two deviations. Polars 1.0 to 1.29 do not align `variadicBufferCounts`. Arrow C++
//! allows any bytes in a metadata key or value, where Rust requires UTF-8. Such strings are
//! *escaped* on reading and restored on writing.

use std::borrow::Cow;

use arrow_schema::{DataType, Field, Metadata, Schema};
use flatbuffers::{ErrorTraceDetail, Follow, InvalidFlatbuffer, Verifiable, VerifierOptions};
use nestwright_schema_ops::plan::{MAX_DEPTH, Shape};

/// The first character of an escaped string, in which each following character stands for one
/// byte. It is a Unicode noncharacter.
const ESCAPE_MARKER: char = '\u{fdd0}';

/// The maximum total size of the buffers that one [`repair_flatbuffer`] call verifies. It limits
/// the number of repairs, because the whole buffer is verified again after each.
const MAX_VERIFIED_BYTES: usize = 1 << 30;

/// Verifies the flatbuffer in `bytes` as a `T`, and returns its root. Parts of a flatbuffer may be
/// shared, so the verifier gets limits that are proportional to the length of `bytes`.
///
/// # Errors
///
/// If the buffer is not valid.
pub fn verify_flatbuffer<'a, T: Follow<'a> + Verifiable + 'a>(
    bytes: &'a [u8],
) -> Result<T::Inner, InvalidFlatbuffer> {
    let options = VerifierOptions {
        // A map is two tables deep.
        max_depth: 2 * MAX_DEPTH + 16,
        max_tables: bytes.len(),
        max_apparent_size: bytes.len().saturating_mul(64).saturating_add(1 << 20),
        ..VerifierOptions::default()
    };
    flatbuffers::root_with_opts::<T>(&options, bytes)
}

/// Repairs the flatbuffer in `bytes` until `parse` succeeds, and returns its result. `parse` must
/// call [`verify_flatbuffer`] on its argument.
///
/// # Errors
///
/// The first error of `parse` that is not one of the two known deviations, or its last error if
/// the repairs exceed their size limits.
pub fn repair_flatbuffer<T>(
    bytes: &mut Vec<u8>,
    parse: impl Fn(&[u8]) -> Result<T, InvalidFlatbuffer>,
) -> Result<T, InvalidFlatbuffer> {
    let max_size = 4 * bytes.len() + 64;
    let mut verified_size = 0;
    loop {
        let error = match parse(bytes) {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        verified_size += bytes.len();
        if verified_size > MAX_VERIFIED_BYTES
            || bytes.len() > max_size
            || relocate_field(bytes, &error).is_none()
        {
            return Err(error);
        }
    }
}

/// Appends a valid copy of the vector or string that caused `error` to `bytes`, and points its
/// table field at the copy. Returns `None` if `error` is not one of the two known deviations.
fn relocate_field(bytes: &mut Vec<u8>, error: &InvalidFlatbuffer) -> Option<()> {
    let (InvalidFlatbuffer::Unaligned { error_trace, .. }
    | InvalidFlatbuffer::Utf8Error { error_trace, .. }) = error
    else {
        return None;
    };
    let ErrorTraceDetail::TableField {
        field_name,
        position,
    } = error_trace.as_ref().first()?
    else {
        return None;
    };
    let read_u32 =
        |offset: usize| Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize);
    let start = position + read_u32(*position)?;
    let length = read_u32(start)?;
    let (new_length, content) = match (error, &**field_name) {
        (InvalidFlatbuffer::Unaligned { .. }, "variadicBufferCounts") => {
            (length, bytes.get(start + 4..)?.get(..8 * length)?.to_vec())
        }
        (InvalidFlatbuffer::Utf8Error { range, .. }, "key" | "value") => {
            let text = escape_bytes(bytes.get(range.clone())?);
            (text.len(), [text.as_bytes(), &[0]].concat())
        }
        _ => return None,
    };
    // The content follows a 4-byte length, and must be aligned to 8 bytes.
    let new_start = (bytes.len() + 4).next_multiple_of(8) - 4;
    bytes.resize(new_start, 0);
    bytes.extend(u32::try_from(new_length).ok()?.to_le_bytes());
    bytes.extend(content);
    bytes[*position..*position + 4]
        .copy_from_slice(&u32::try_from(new_start - position).ok()?.to_le_bytes());
    Some(())
}

/// Returns the escaped string for `bytes`.
fn escape_bytes(bytes: &[u8]) -> String {
    let characters = bytes.iter().map(|&byte| char::from(byte));
    std::iter::once(ESCAPE_MARKER).chain(characters).collect()
}

/// Returns the original bytes of the metadata key or value `text`, which may be escaped.
pub(crate) fn unescape_text(text: &str) -> Cow<'_, [u8]> {
    match text.strip_prefix(ESCAPE_MARKER) {
        Some(escaped) => escaped.chars().map(|character| character as u8).collect(),
        None => text.as_bytes().into(),
    }
}

/// The escaped metadata strings of a schema.
#[derive(Debug)]
pub struct EscapedStrings {
    strings: Vec<String>,
}

impl EscapedStrings {
    /// Collects the escaped strings in the metadata of `schema` and of its fields at any depth.
    pub fn from_schema(schema: &Schema) -> Self {
        let mut escaped = Self {
            strings: Vec::new(),
        };
        escaped.add_metadata(schema.metadata());
        for field in schema.fields() {
            escaped.add_field(field);
        }
        escaped.strings.sort();
        escaped.strings.dedup();
        escaped
    }

    fn add_metadata(&mut self, metadata: &Metadata) {
        let strings = metadata.iter().flat_map(|(key, value)| [key, value]);
        self.strings.extend(
            strings
                .filter(|text| text.starts_with(ESCAPE_MARKER))
                .cloned(),
        );
    }

    fn add_field(&mut self, field: &Field) {
        self.add_metadata(field.metadata());
        let data_type = match field.data_type() {
            DataType::Dictionary(_, value_type) => value_type,
            plain_type => plain_type,
        };
        for child in Shape::from_data_type(data_type).children() {
            self.add_field(child);
        }
    }

    /// Returns whether the schema has no escaped string.
    pub fn is_empty(&self) -> bool {
        self.strings.is_empty()
    }

    /// Overwrites each escaped string in the flatbuffer `encoded_schema` with its original bytes,
    /// which are shorter.
    pub fn restore_bytes(&self, encoded_schema: &mut [u8]) {
        let add_length_prefix =
            |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
        for text in &self.strings {
            let pattern = add_length_prefix(text.as_bytes());
            let mut replacement = add_length_prefix(&unescape_text(text));
            replacement.resize(pattern.len(), 0);
            for start in memchr::memmem::find_iter(encoded_schema, &pattern).collect::<Vec<_>>() {
                encoded_schema[start..start + pattern.len()].copy_from_slice(&replacement);
            }
        }
    }
}
