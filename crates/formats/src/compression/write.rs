//! Compresses the output of a text format.

use std::io::{self, Write};

use flate2::Compression;
use nestwright_io::{Control, Sink, StreamCompression, WriteSummary};

use super::gzip_writer::GzipWriter;
use crate::counting::ByteCounter;
use crate::error::Error;

/// Calls `write_text` with a sink that compresses into `sink`, and returns its summary with the
/// compressed size. `level` must be valid for `compression`; `None` selects the default.
///
/// After an error the stream has no trailer, so its reader detects that it is incomplete.
pub(crate) fn write_compressed(
    sink: &mut dyn Sink,
    compression: StreamCompression,
    level: Option<i32>,
    control: &Control,
    write_text: impl FnOnce(&mut dyn Sink) -> Result<WriteSummary, Error>,
) -> Result<WriteSummary, Error> {
    let output_bytes = ByteCounter::default();
    let output = output_bytes.wrap_io(&mut *sink);
    let mut summary;
    match compression {
        StreamCompression::Gzip => {
            let level = level.map(|level| Compression::new(level.unsigned_abs()));
            let mut encoder = GzipWriter::new(output, level.unwrap_or_default(), control.jobs)?;
            summary = write_text(&mut EncoderSink(&mut encoder))?;
            encoder.finish()?;
        }
        StreamCompression::Zstd => {
            let level = level.unwrap_or(zstd::DEFAULT_COMPRESSION_LEVEL);
            let mut encoder = zstd::Encoder::new(output, level)?;
            encoder.include_checksum(true)?;
            summary = write_text(&mut EncoderSink(&mut encoder))?;
            encoder.finish()?;
        }
    }
    sink.flush()?;
    summary.bytes = output_bytes.take_bytes();
    Ok(summary)
}

/// An encoder as a [`Sink`].
struct EncoderSink<'a>(&'a mut (dyn Write + Send));

impl Write for EncoderSink<'_> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.0.write(buffer)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Sink for EncoderSink<'_> {}
