//! The CSV and TSV formats, which are written but never read.

mod block;
mod column;
mod dialect;
mod write;

use std::io::Read;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use nestwright_io::{CodecKind, Control, Options, Sink, Source, WriteSummary};

use self::dialect::Dialect;
use self::write::write_csv;
use crate::error::Error;
use crate::file_format::FileFormat;
use crate::reader::BatchReader;

/// Delimited text with a header, quoted as in RFC 4180.
pub(crate) struct CsvFormat {
    /// The name for messages.
    title: &'static str,
    /// The only extension, which is also the name of the format.
    extensions: &'static [&'static str; 1],
    delimiter: u8,
}

impl CsvFormat {
    pub(crate) const CSV: Self = Self {
        title: "CSV",
        extensions: &["csv"],
        delimiter: b',',
    };
    pub(crate) const TSV: Self = Self {
        title: "TSV",
        extensions: &["tsv"],
        delimiter: b'\t',
    };

    fn build_read_error(&self) -> Error {
        Error::from_unsupported(
            format!("{} is an output format and cannot be read", self.title),
            Some("convert the file to Parquet or JSON Lines first, for example with DuckDB".into()),
        )
    }
}

impl FileFormat for CsvFormat {
    fn name(&self) -> &'static str {
        self.extensions[0]
    }

    fn extensions(&self) -> &'static [&'static str] {
        self.extensions
    }

    fn read<'a>(
        &self,
        _source: Arc<dyn Source>,
        _schema: Option<SchemaRef>,
        _control: &Control<'a>,
    ) -> Result<BatchReader<'a>, Error> {
        Err(self.build_read_error())
    }

    fn read_pipe<'a>(
        &self,
        _pipe: Box<dyn Read + Send>,
        _schema: Option<SchemaRef>,
        _control: &Control<'a>,
    ) -> Result<BatchReader<'a>, Error> {
        Err(self.build_read_error())
    }

    fn check_options(&self, options: &Options) -> Result<(), Error> {
        match options.compression.map(|codec| codec.kind()) {
            None | Some(CodecKind::Uncompressed) => Ok(()),
            Some(codec) => Err(Error::UnsupportedCodec {
                format: self.title,
                codec,
                hint: "to compress the file, end its name with `.gz` or `.zst`".into(),
            }),
        }
    }

    fn write(
        &self,
        batches: BatchReader,
        sink: &mut dyn Sink,
        options: &Options,
        control: &Control,
    ) -> Result<WriteSummary, Error> {
        let dialect = Dialect {
            delimiter: self.delimiter,
            escapes_formulas: !options.csv_raw,
        };
        write_csv(batches, sink, dialect, control)
    }
}
