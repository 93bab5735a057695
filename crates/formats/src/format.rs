//! The public enumeration of formats, which dispatches to their implementations.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_schema::SchemaRef;
use nestwright_io::scheduler::BlockingIo;
use nestwright_io::{Control, Options, Sink, Source, StreamCompression, WriteSummary};

use crate::compression::write_compressed;
use crate::csv::CsvFormat;
use crate::error::Error;
use crate::file_format::FileFormat;
use crate::ipc::{IpcFormat, IpcLayout};
use crate::json_lines::JsonLinesFormat;
use crate::parquet::ParquetFormat;
use crate::reader::BatchReader;

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Format {
    /// Apache Parquet.
    #[serde(rename = "parquet")]
    Parquet,
    /// An Arrow IPC file, also known as Feather version 2. Reading also accepts an IPC stream.
    #[serde(rename = "ipc")]
    IpcFile,
    /// An Arrow IPC stream. Reading also accepts an IPC file.
    #[serde(rename = "ipc-stream")]
    IpcStream,
    /// JSON Lines: one JSON object for each row.
    #[serde(rename = "jsonl")]
    JsonLines,
    /// Comma-separated values with a header, as in RFC 4180. It can only be written.
    #[serde(rename = "csv")]
    Csv,
    /// Like [`Csv`](Self::Csv), with a tab as the delimiter.
    #[serde(rename = "tsv")]
    Tsv,
}

impl Format {
    /// All formats.
    pub const ALL: [Self; 6] = [
        Self::Parquet,
        Self::IpcFile,
        Self::IpcStream,
        Self::JsonLines,
        Self::Csv,
        Self::Tsv,
    ];

    /// The formats that can be read as well as written.
    pub const READABLE: [Self; 4] = [
        Self::Parquet,
        Self::IpcFile,
        Self::IpcStream,
        Self::JsonLines,
    ];

    /// Returns whether the format is one of [`READABLE`](Self::READABLE).
    pub fn is_readable(self) -> bool {
        Self::READABLE.contains(&self)
    }

    fn get_implementation(self) -> &'static dyn FileFormat {
        match self {
            Self::Parquet => &ParquetFormat,
            Self::IpcFile => &IpcFormat {
                output_layout: IpcLayout::File,
            },
            Self::IpcStream => &IpcFormat {
                output_layout: IpcLayout::Stream,
            },
            Self::JsonLines => &JsonLinesFormat,
            Self::Csv => &CsvFormat::CSV,
            Self::Tsv => &CsvFormat::TSV,
        }
    }

    /// Returns the format that has the extension of `path`, ignoring letter case.
    ///
    /// ```
    /// use nestwright_formats::Format;
    ///
    /// assert_eq!(Format::from_path("logs/today.NDJSON"), Some(Format::JsonLines));
    /// assert_eq!(Format::from_path("logs/_SUCCESS"), None);
    /// ```
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        let extension = path.as_ref().extension()?.to_str()?;
        Self::ALL
            .into_iter()
            .find(|format| format.has_extension(extension))
    }

    /// Returns the name by which users select the format: `parquet`, `ipc`, `ipc-stream`,
    /// `jsonl`, `csv` or `tsv`.
    pub fn name(self) -> &'static str {
        self.get_implementation().name()
    }

    /// Returns the extension for a new file, without a dot.
    pub fn extension(self) -> &'static str {
        self.get_implementation().extensions()[0]
    }

    /// Returns whether the format is text, and therefore supports stream compression.
    pub(crate) fn is_text(self) -> bool {
        !matches!(self, Self::Parquet | Self::IpcFile | Self::IpcStream)
    }

    fn has_extension(self, extension: &str) -> bool {
        let extensions = self.get_implementation().extensions();
        extensions
            .iter()
            .any(|known| known.eq_ignore_ascii_case(extension))
    }

    /// Opens `source` and returns a reader of its batches.
    ///
    /// JSON Lines is decoded as `schema`. If that is `None`, this call first scans all of `source`
    /// to infer it. The other formats store their schema and ignore the argument. JSON may also be
    /// one array of objects, and compressed with gzip or Zstandard; both are detected from the
    /// content.
    ///
    /// The reader decodes on up to `control.jobs` threads. It checks `control.cancel` before each
    /// batch, and its progress reports add up to the size of `source`.
    ///
    /// # Errors
    ///
    /// If the schema cannot be read or inferred. The reader returns later errors as `ArrowError`s,
    /// which convert back to [`Error`].
    pub fn read<'a>(
        self,
        source: Arc<dyn Source>,
        schema: Option<SchemaRef>,
        control: &Control<'a>,
    ) -> Result<BatchReader<'a>, Error> {
        control.install(|| self.get_implementation().read(source, schema, control))
    }

    /// Like [`read`](Self::read), for a `pipe` that can be read only once.
    ///
    /// An IPC stream, and JSON Lines with a `schema`, are decoded as they arrive. Any other input
    /// is first copied to a temporary file.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    pub fn read_pipe<'a>(
        self,
        pipe: impl Read + Send + 'static,
        schema: Option<SchemaRef>,
        control: &Control<'a>,
    ) -> Result<BatchReader<'a>, Error> {
        let pipe = Box::new(BlockingIo::new(pipe));
        control.install(|| self.get_implementation().read_pipe(pipe, schema, control))
    }

    /// Writes `batches` to `sink`, and returns the number of rows and bytes written.
    ///
    /// IPC stores the key-value metadata of `options` in its schema, supports LZ4 and Zstandard
    /// compression, and splits a batch of more than about 64 MiB. JSON Lines ignores the key-value
    /// metadata. Text formats are compressed only by `options.stream_compression`.
    ///
    /// # Errors
    ///
    /// If the format cannot store a type, a value or an option, if `batches` or `sink` fails, or
    /// if `control.cancel` is set.
    pub fn write(
        self,
        batches: impl RecordBatchReader + Send,
        sink: &mut dyn Sink,
        options: &Options,
        control: &Control,
    ) -> Result<WriteSummary, Error> {
        let format = self.get_implementation();
        self.check_options(options)?;
        let write_content =
            |sink: &mut dyn Sink| format.write(Box::new(batches), sink, options, control);
        control.install(|| match options.stream_compression {
            Some(compression) => {
                let level = options.compression.and_then(|codec| codec.level());
                write_compressed(sink, compression, level, control, write_content)
            }
            None => write_content(sink),
        })
    }

    /// Checks that [`write`](Self::write) accepts `options`.
    ///
    /// # Errors
    ///
    /// [`Error::UnsupportedCodec`] if the format does not support `options.compression`, or if that
    /// differs from `options.stream_compression`. [`Error::Unsupported`] for stream compression of
    /// a binary format.
    pub fn check_options(self, options: &Options) -> Result<(), Error> {
        let Some(compression) = options.stream_compression else {
            return self.get_implementation().check_options(options);
        };
        if !self.is_text() {
            let message = format!("a {self} file cannot be written as a {compression} stream");
            return Err(Error::from_unsupported(message, None));
        }
        if let Some(codec) = options.compression
            && codec.kind() != compression.codec_kind()
        {
            return Err(Error::UnsupportedCodec {
                format: match compression {
                    StreamCompression::Gzip => "a `.gz` file",
                    StreamCompression::Zstd => "a `.zst` file",
                },
                codec: codec.kind(),
                hint: "the extension selects the codec: `.gz` for gzip, or `.zst` for zstd".into(),
            });
        }
        self.get_implementation().check_options(&Options {
            compression: None,
            ..options.clone()
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    /// Parses the name of a format or any of its extensions, ignoring letter case.
    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|format| format.name().eq_ignore_ascii_case(name) || format.has_extension(name))
            .ok_or_else(|| Error::UnknownFormat(name.into()))
    }
}

/// Returns [`Format::IpcFile`] if `source` starts with the magic bytes of an IPC file, and
/// otherwise [`Format::IpcStream`]. Both occur under the extension `.arrow`.
///
/// # Errors
///
/// If `source` cannot be read, or is Feather version 1.
pub fn detect_ipc_format(source: &Arc<dyn Source>) -> Result<Format, Error> {
    Ok(match IpcLayout::from_source(source)? {
        IpcLayout::File => Format::IpcFile,
        IpcLayout::Stream => Format::IpcStream,
    })
}
