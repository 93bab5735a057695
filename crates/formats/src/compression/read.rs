//! Detects the compression of an input by its magic number, and decompresses it.

use std::io::{self, BufReader, Cursor, Read};

use flate2::bufread::MultiGzDecoder;
use nestwright_io::StreamCompression;

use crate::error::Error;

/// The length of the longest magic number.
const MAGIC_BYTES: u64 = 4;
/// The size of one read of compressed bytes.
const INPUT_BUFFER_BYTES: usize = 256 << 10;
/// The base-2 logarithm of the largest Zstandard window, which the decoder must allocate.
const MAX_ZSTD_WINDOW_LOG: u32 = 27;

type BoxedReader = Box<dyn Read + Send>;

/// Reads the first bytes of `input`, and returns the compression that they identify and the bytes.
pub(crate) fn detect_compression(
    input: impl Read,
) -> io::Result<(Option<StreamCompression>, Vec<u8>)> {
    let mut prefix = Vec::new();
    input.take(MAGIC_BYTES).read_to_end(&mut prefix)?;
    let compression = match prefix[..] {
        [0x1f, 0x8b, ..] => Some(StreamCompression::Gzip),
        // A data frame, or a skippable frame, with which `pzstd` starts a file.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Some(StreamCompression::Zstd),
        _ => None,
    };
    Ok((compression, prefix))
}

/// A reader of the decompressed bytes of an input, or of the input itself if it is not compressed.
///
/// It reads all gzip members or Zstandard frames. Pass its errors to [`convert_read_error`].
pub(crate) struct DecompressingReader {
    /// The input until `is_detected` is set, and then its decoder.
    reader: BoxedReader,
    is_detected: bool,
    compression: Option<StreamCompression>,
}

impl DecompressingReader {
    /// Creates the reader. It does not read `input`, which may block, before the first `read`.
    pub(crate) fn new(input: impl Read + Send + 'static) -> Self {
        Self {
            reader: Box::new(input),
            is_detected: false,
            compression: None,
        }
    }

    fn create_decoder(&mut self) -> io::Result<()> {
        let (compression, prefix) = detect_compression(&mut self.reader)?;
        let remainder = std::mem::replace(&mut self.reader, Box::new(io::empty()));
        let input = Cursor::new(prefix).chain(remainder);
        let buffer_input = |input| BufReader::with_capacity(INPUT_BUFFER_BYTES, InputReader(input));
        self.reader = match compression {
            None => Box::new(input),
            Some(StreamCompression::Gzip) => Box::new(MultiGzDecoder::new(buffer_input(input))),
            Some(StreamCompression::Zstd) => {
                let mut decoder = zstd::Decoder::with_buffer(buffer_input(input))?;
                decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        };
        self.compression = compression;
        self.is_detected = true;
        Ok(())
    }
}

impl Read for DecompressingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.is_detected {
            self.create_decoder()?;
        }
        let result = self.reader.read(buffer);
        match self.compression {
            None => result,
            Some(compression) => result.map_err(|error| classify_error(error, compression)),
        }
    }
}

/// A failure to read compressed bytes, as opposed to a failure to decode them.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct InputError(io::Error);

/// A reader that wraps the errors of the compressed input in [`InputError`].
struct InputReader<R>(R);

impl<R: Read> Read for InputReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = self.0.read(buffer);
        result.map_err(|error| io::Error::new(error.kind(), InputError(error)))
    }
}

/// Returns the input's own error if it caused the decoder's `error`, and otherwise wraps an
/// [`Error`] that describes the defect of the stream.
#[cold]
fn classify_error(error: io::Error, compression: StreamCompression) -> io::Error {
    match error.downcast::<InputError>() {
        Ok(InputError(error)) => error,
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            io::Error::other(Error::TruncatedStream { compression })
        }
        Err(error) => io::Error::other(Error::InvalidStream {
            compression,
            message: error.to_string(),
        }),
    }
}

/// Recovers the typed error from an `error` of a [`DecompressingReader`].
#[cold]
pub(crate) fn convert_read_error(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(Error::Io)
}
