//! Stores the tables of an input that is not Parquet, so that the input is decoded only once.

use std::fs::File;
use std::io::{self, Write};
use std::mem;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::Schema;
use nestwright_formats::compact_views;
use nestwright_io::scheduler::lock;
use nestwright_io::{FileSource, Source, create_temp_file};

use crate::error::Result;

/// A table's bytes are moved to the file once there are this many.
const MIN_SEGMENT_BYTES: usize = 64 << 10;

/// One temporary file with the interleaved IPC streams of any number of tables. A file for each
/// would exceed the limit on open files.
pub(super) struct SpoolFile {
    /// The file and its size.
    writer: Mutex<(File, u64)>,
    reader: FileSource,
}

impl SpoolFile {
    pub(super) fn create() -> io::Result<Arc<Self>> {
        let file = create_temp_file()?;
        Ok(Arc::new(Self {
            reader: FileSource::new(file.try_clone()?)?,
            writer: Mutex::new((file, 0)),
        }))
    }

    /// Appends `bytes`, and returns their offset.
    fn append_bytes(&self, bytes: &[u8]) -> io::Result<u64> {
        let (file, size) = &mut *lock(&self.writer);
        file.write_all(bytes)?;
        Ok(mem::replace(size, *size + bytes.len() as u64))
    }
}

/// Writes the batches of one table to a [`SpoolFile`].
pub(super) struct TableWriter {
    encoder: StreamWriter<Vec<u8>>,
    stream: SpooledStream,
}

impl TableWriter {
    pub(super) fn new(file: &Arc<SpoolFile>, schema: &Schema) -> Result<Self> {
        Ok(Self {
            encoder: StreamWriter::try_new(Vec::new(), schema)?,
            stream: SpooledStream {
                file: file.clone(),
                segments: Vec::new(),
            },
        })
    }

    pub(super) fn write_batch(&mut self, batch: RecordBatch) -> Result<()> {
        self.encoder.write(&compact_views(batch)?)?;
        if self.encoder.get_ref().len() >= MIN_SEGMENT_BYTES {
            self.write_segment()?;
        }
        Ok(())
    }

    /// Returns the IPC stream of the batches.
    pub(super) fn finish(mut self) -> Result<Arc<dyn Source>> {
        self.encoder.finish()?;
        self.write_segment()?;
        Ok(Arc::new(self.stream))
    }

    fn write_segment(&mut self) -> io::Result<()> {
        let bytes = mem::take(self.encoder.get_mut());
        let start = self.stream.size();
        self.stream.segments.push(Segment {
            start,
            end: start + bytes.len() as u64,
            file_offset: self.stream.file.append_bytes(&bytes)?,
        });
        Ok(())
    }
}

/// The concatenation of some byte ranges of a [`SpoolFile`].
struct SpooledStream {
    file: Arc<SpoolFile>,
    segments: Vec<Segment>,
}

/// The bytes `start..end` of a stream, which are at `file_offset` in its file.
struct Segment {
    start: u64,
    end: u64,
    file_offset: u64,
}

impl Source for SpooledStream {
    fn size(&self) -> u64 {
        self.segments.last().map_or(0, |segment| segment.end)
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        let first_index = (self.segments).partition_point(|segment| segment.end <= offset);
        let mut segments = self.segments[first_index..].iter();
        while !buffer.is_empty() {
            let segment = segments.next().ok_or(io::ErrorKind::UnexpectedEof)?;
            let length = (segment.end - offset).min(buffer.len() as u64);
            let (target, remainder) = buffer.split_at_mut(length as usize);
            let file_offset = segment.file_offset + (offset - segment.start);
            self.file.reader.read_at(file_offset, target)?;
            offset += length;
            buffer = remainder;
        }
        Ok(())
    }
}
