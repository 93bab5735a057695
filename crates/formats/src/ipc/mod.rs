//! The Arrow IPC file and stream formats.
//!
//! `arrow-ipc` decodes the arrays, and this module reads the framing. It checks every length before
//! allocating, decompresses batches in parallel, and rejects a stream that is truncated or is
//! followed by further data.

mod dictionaries;
mod layout;
mod message;
mod parallel_writer;
mod read;
mod schema;
mod views;
mod write;

use std::io::Read;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use nestwright_io::{Control, Options, Sink, Source, WriteSummary};

pub(crate) use self::layout::IpcLayout;
pub use self::views::compact_views;
use crate::counting::ByteCounter;
use crate::error::Error;
use crate::file_format::FileFormat;
use crate::reader::BatchReader;

/// Arrow IPC. It reads both layouts, and writes `output_layout`.
pub(crate) struct IpcFormat {
    pub(crate) output_layout: IpcLayout,
}

impl FileFormat for IpcFormat {
    fn name(&self) -> &'static str {
        match self.output_layout {
            IpcLayout::File => "ipc",
            IpcLayout::Stream => "ipc-stream",
        }
    }

    fn extensions(&self) -> &'static [&'static str] {
        match self.output_layout {
            IpcLayout::File => &["arrow", "feather", "ipc"],
            IpcLayout::Stream => &["arrows"],
        }
    }

    fn read<'a>(
        &self,
        source: Arc<dyn Source>,
        _schema: Option<SchemaRef>,
        control: &Control<'a>,
    ) -> Result<BatchReader<'a>, Error> {
        read::read_source(source, control)
    }

    fn read_pipe<'a>(
        &self,
        pipe: Box<dyn Read + Send>,
        _schema: Option<SchemaRef>,
        control: &Control<'a>,
    ) -> Result<BatchReader<'a>, Error> {
        read::read_pipe(pipe, control)
    }

    fn check_options(&self, options: &Options) -> Result<(), Error> {
        write::select_compression(options).map(drop)
    }

    fn write(
        &self,
        batches: BatchReader,
        sink: &mut dyn Sink,
        options: &Options,
        control: &Control,
    ) -> Result<WriteSummary, Error> {
        let output_bytes = ByteCounter::default();
        let output = output_bytes.wrap_io(&mut *sink);
        let rows = write::write_batches(batches, output, self.output_layout, options, control)?;
        sink.flush()?;
        let bytes = output_bytes.take_bytes();
        Ok(WriteSummary {
            rows,
            bytes,
            ..WriteSummary::default()
        })
    }
}
