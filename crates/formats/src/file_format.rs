//! The interface that each file format implements.

use std::io::Read;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use nestwright_io::{Control, Options, Sink, Source, WriteSummary};

use crate::error::Error;
use crate::reader::BatchReader;

/// The implementation of one format. The methods of [`Format`](crate::Format) with the same names
/// document the parameters.
pub(crate) trait FileFormat {
    /// Returns the name by which users select the format.
    fn name(&self) -> &'static str;

    /// Returns the file name extensions, in lower case and without a dot. New files get the first.
    fn extensions(&self) -> &'static [&'static str];

    /// Opens `source`. The reader must check `control.cancel` and report progress.
    fn read<'a>(
        &self,
        source: Arc<dyn Source>,
        schema: Option<SchemaRef>,
        control: &Control<'a>,
    ) -> Result<BatchReader<'a>, Error>;

    /// Like [`read`](Self::read), for input that cannot be read twice.
    fn read_pipe<'a>(
        &self,
        pipe: Box<dyn Read + Send>,
        schema: Option<SchemaRef>,
        control: &Control<'a>,
    ) -> Result<BatchReader<'a>, Error>;

    /// Checks that the format supports `options`.
    fn check_options(&self, options: &Options) -> Result<(), Error>;

    /// Writes `batches` to `sink`. The caller has checked `options`.
    fn write(
        &self,
        batches: BatchReader,
        sink: &mut dyn Sink,
        options: &Options,
        control: &Control,
    ) -> Result<WriteSummary, Error>;
}
