//! Splits text into chunks of complete JSON objects, and iterates over the objects of a chunk.

use std::cell::Cell;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use nestwright_io::scheduler::lock;
use nestwright_json::{ValueEnd, find_value_end, truncate_for_message};

use super::array_splitter::{ArraySplitter, UnexpectedByte};
use crate::compression::{DecompressingReader, convert_read_error};
use crate::error::Error;

/// The default size of a chunk. A chunk is larger if one object is.
pub(super) const DEFAULT_CHUNK_BYTES: usize = 2 << 20;

/// The maximum size of an object. It keeps all string and list offsets of a batch within 32 bits.
const MAX_OBJECT_BYTES: usize = 1 << 30;

/// It starts a file, so it also occurs between objects where files were concatenated.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The buffers of dropped chunks. Faulting in new memory costs about as much as parsing it.
type BufferPool = Arc<Mutex<Vec<Vec<u8>>>>;

/// A byte offset in a chunk, and its one-based line number in the input.
#[derive(Clone, Copy)]
struct LinePosition {
    offset: usize,
    line: u64,
}

/// Complete objects and the whitespace around them, in UTF-8.
pub(super) struct TextChunk {
    buffer: Vec<u8>,
    /// The range of `buffer` that has not been parsed.
    remaining: Range<usize>,
    /// The position up to which lines have been counted.
    counted_position: Cell<LinePosition>,
    buffer_pool: BufferPool,
}

impl TextChunk {
    /// Returns the number of bytes that have not been parsed.
    pub(super) fn remaining_bytes(&self) -> usize {
        self.remaining.len()
    }

    /// Returns the line on which the current object starts. It is counted on demand, because few
    /// objects need it.
    pub(super) fn get_current_line(&self) -> u64 {
        let counted = self.counted_position.get();
        let offset = self.remaining.start;
        let line = counted.line + count_newlines(&self.buffer[counted.offset..offset]);
        self.counted_position.set(LinePosition { offset, line });
        line
    }

    /// Calls `parse_object` with the text from the start of the next object, and with this chunk.
    /// It must return the length of the object. Returns whether there was an object.
    pub(super) fn parse_next_object(
        &mut self,
        parse_object: impl FnOnce(&[u8], &Self) -> Result<usize, nestwright_json::Error>,
    ) -> Result<bool, Error> {
        loop {
            self.remaining.start += match &self.buffer[self.remaining.clone()] {
                [] => return Ok(false),
                [b'{', ..] => break,
                [byte, ..] if byte.is_ascii_whitespace() => 1,
                text if text.starts_with(BYTE_ORDER_MARK) => BYTE_ORDER_MARK.len(),
                text => return Err(build_not_object_error(text, self.get_current_line())),
            };
        }
        let object_length = parse_object(&self.buffer[self.remaining.clone()], self)
            .map_err(|error| error.with_line(self.get_current_line()))?;
        self.remaining.start += object_length;
        Ok(true)
    }
}

impl Drop for TextChunk {
    fn drop(&mut self) {
        lock(&self.buffer_pool).push(std::mem::take(&mut self.buffer));
    }
}

fn count_newlines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// Returns the error for `text` on `line`, which does not start with an object.
#[cold]
fn build_not_object_error(text: &[u8], line: u64) -> Error {
    let hint = match text {
        [b'[', ..] => "an array of objects must be the only top-level value of its input",
        [b',', ..] => "JSON Lines has no commas between objects",
        // The magic numbers of gzip and Zstandard.
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            "the input is compressed twice or only in part; decompress it into a pipe"
        }
        _ => "JSON Lines has exactly one object on each line",
    };
    Error::NotJsonObject {
        line,
        text: format_first_line(text),
        hint: hint.into(),
    }
}

/// Returns the first line of `text`, truncated for an error message.
fn format_first_line(text: &[u8]) -> String {
    let prefix = String::from_utf8_lossy(&text[..text.len().min(256)]);
    truncate_for_message(prefix.lines().next().unwrap_or_default())
}

/// The top-level structure of an input, which its first token determines.
enum Framing {
    /// Only whitespace has been read.
    Unknown,
    Lines,
    Array(ArraySplitter),
}

impl Framing {
    fn from_text(mut text: &[u8]) -> Self {
        while let Some(remainder) = text.trim_ascii_start().strip_prefix(BYTE_ORDER_MARK) {
            text = remainder;
        }
        match text.trim_ascii_start() {
            [b'[', ..] => Self::Array(ArraySplitter::default()),
            text if BYTE_ORDER_MARK.starts_with(text) => Self::Unknown,
            _ => Self::Lines,
        }
    }
}

/// An iterator over the chunks of an input. It decompresses gzip and Zstandard, converts UTF-16 with
/// a byte order mark to UTF-8, and removes the punctuation of a top-level array.
pub(super) struct TextChunkReader {
    input: DecodeReaderBytes<DecompressingReader, Vec<u8>>,
    framing: Framing,
    is_input_finished: bool,
    chunk_bytes: usize,
    max_object_bytes: usize,
    /// The bytes that were read after the end of the previous chunk.
    pending_bytes: Vec<u8>,
    /// The line on which the next chunk starts.
    next_line: u64,
    buffer_pool: BufferPool,
}

impl TextChunkReader {
    /// Creates a reader that splits `input` into chunks of about `chunk_bytes`.
    pub(super) fn new(input: impl Read + Send + 'static, chunk_bytes: usize) -> Self {
        Self {
            input: DecodeReaderBytesBuilder::new()
                .utf8_passthru(true)
                .build(DecompressingReader::new(input)),
            framing: Framing::Unknown,
            is_input_finished: false,
            chunk_bytes,
            max_object_bytes: MAX_OBJECT_BYTES,
            pending_bytes: Vec::new(),
            next_line: 1,
            buffer_pool: BufferPool::default(),
        }
    }

    /// Reads up to the first token, and returns whether it starts an array.
    pub(super) fn detect_array(mut self) -> Result<bool, Error> {
        while matches!(self.framing, Framing::Unknown) && self.read_chunk()?.is_some() {}
        Ok(matches!(self.framing, Framing::Array(_)))
    }

    fn read_chunk(&mut self) -> Result<Option<TextChunk>, Error> {
        let mut buffer = lock(&self.buffer_pool).pop().unwrap_or_default();
        let mut length = self.pending_bytes.len();
        buffer.resize(buffer.len().max(length), 0);
        buffer[..length].copy_from_slice(&self.pending_bytes);
        let end = loop {
            if length >= self.max_object_bytes {
                return Err(Error::JsonObjectTooLarge {
                    line: self.next_line,
                    max_bytes: self.max_object_bytes,
                });
            }
            let target_length = self.chunk_bytes.max(2 * length).min(self.max_object_bytes);
            length = self
                .fill_buffer(&mut buffer, length, target_length)
                .map_err(convert_read_error)?;
            if let Some(end) = self.find_chunk_end(&mut buffer[..length], length < target_length)? {
                break end;
            }
        };
        buffer[end..length].clone_into(&mut self.pending_bytes);
        if end == 0 {
            return Ok(None);
        }
        let line = self.next_line;
        self.next_line += count_newlines(&buffer[..end]);
        Ok(Some(TextChunk {
            buffer,
            remaining: 0..end,
            counted_position: Cell::new(LinePosition { offset: 0, line }),
            buffer_pool: self.buffer_pool.clone(),
        }))
    }

    /// Returns the length of the chunk at the start of `text`, or `None` if its first object is
    /// incomplete. `is_last_text` is set if the input ends with `text`.
    fn find_chunk_end(
        &mut self,
        text: &mut [u8],
        is_last_text: bool,
    ) -> Result<Option<usize>, Error> {
        if matches!(self.framing, Framing::Unknown) {
            self.framing = Framing::from_text(text);
        }
        let line = self.next_line;
        match &mut self.framing {
            Framing::Array(splitter) if text.is_empty() && !splitter.is_complete() => {
                Err(Error::TruncatedJsonArray { line })
            }
            Framing::Array(splitter) => {
                splitter
                    .split_text(text, is_last_text)
                    .map_err(|UnexpectedByte { expected }| Error::InvalidJsonArray {
                        line,
                        expected,
                        text: format_first_line(text),
                    })
            }
            _ if is_last_text => Ok(Some(text.len())),
            _ => Ok(find_boundary_at_newline(text).or_else(|| find_boundary_by_parsing(text))),
        }
    }

    /// Reads into `buffer`, which has `length` valid bytes, until it has `target_length` or the
    /// input ends. Returns the new length. The buffer grows in steps, so a short input stays small.
    fn fill_buffer(
        &mut self,
        buffer: &mut Vec<u8>,
        mut length: usize,
        target_length: usize,
    ) -> io::Result<usize> {
        while length < target_length && !self.is_input_finished {
            if length == buffer.len() {
                buffer.resize((8 * length).max(16 << 10).min(target_length), 0);
            }
            let end = target_length.min(buffer.len());
            match self.input.read(&mut buffer[length..end]) {
                Ok(0) => self.is_input_finished = true,
                Ok(read_length) => length += read_length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(length)
    }
}

impl Iterator for TextChunkReader {
    type Item = Result<TextChunk, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_chunk().transpose()
    }
}

/// Returns the offset after the last newline in `text` that is between a `}` and a `{`. No valid
/// object contains such a newline, even if it is indented over several lines.
fn find_boundary_at_newline(text: &[u8]) -> Option<usize> {
    let mut search_end = text.len();
    while let Some(newline) = memchr::memrchr(b'\n', &text[..search_end]) {
        let preceding_text = text[..newline].trim_ascii_end();
        if preceding_text.ends_with(b"}") && text[newline..].trim_ascii_start().starts_with(b"{") {
            return Some(newline + 1);
        }
        search_end = preceding_text.len();
    }
    None
}

/// Returns the offset after the last complete object in `text`, or `None` if the first object is
/// incomplete. For malformed text it returns the length: parsing the chunk will report the error.
fn find_boundary_by_parsing(text: &[u8]) -> Option<usize> {
    let mut offset = 0;
    loop {
        let remaining_text = text[offset..].trim_ascii_start();
        offset = text.len() - remaining_text.len();
        let end = if remaining_text.starts_with(b"{") {
            find_value_end(remaining_text)
        } else if remaining_text.starts_with(BYTE_ORDER_MARK) {
            ValueEnd::Offset(BYTE_ORDER_MARK.len())
        } else if BYTE_ORDER_MARK.starts_with(remaining_text) {
            ValueEnd::Truncated
        } else {
            ValueEnd::Malformed
        };
        match end {
            ValueEnd::Offset(length) => offset += length,
            ValueEnd::Truncated => return (offset > 0).then_some(offset),
            ValueEnd::Malformed => return Some(text.len()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use flate2::read::GzEncoder;

    use super::*;

    #[test]
    fn a_compressed_object_that_expands_past_the_limit_is_rejected_at_the_limit() {
        const MAX_BYTES: usize = 1 << 16;
        let compress_gzip = |text: &[u8]| {
            let mut bytes = Vec::new();
            let mut encoder = GzEncoder::new(text, flate2::Compression::best());
            encoder.read_to_end(&mut bytes).unwrap();
            bytes
        };
        let compress_zstd = |text: &[u8]| zstd::encode_all(text, 1).unwrap();
        for compress in [compress_gzip as fn(&[u8]) -> _, compress_zstd] {
            for start in ["{}\n{\"a\":\"", "[{},\n{\"a\":\""] {
                // Reading all of it, which is 4 GiB, would end in the error for trailing data.
                let mut bytes = compress(start.as_bytes());
                bytes.extend(compress(&[b'x'; 1 << 20]).repeat(4096));
                bytes.extend(b"trailing data");
                let mut chunks = TextChunkReader::new(Cursor::new(bytes), 1 << 10);
                chunks.max_object_bytes = MAX_BYTES;
                let error = chunks.find_map(Result::err).unwrap();
                assert!(
                    matches!(
                        error,
                        Error::JsonObjectTooLarge {
                            max_bytes: MAX_BYTES,
                            ..
                        }
                    ),
                    "{error:?}"
                );
            }
        }
    }
}
