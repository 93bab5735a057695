//! The JSON Lines format, which includes a file that is one array of objects.
//!
//! Input is split into chunks of complete objects. One pass over the chunks infers the schema, and
//! another decodes them. Both passes, and encoding, run the `nestwright-json` crate in parallel.

mod array_splitter;
mod array_writer;
mod chunks;
mod infer;
mod layout;
mod object_end;
mod read;
mod write;

use std::io::Read;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use nestwright_io::{
    CodecKind, Control, Options, Sink, Source, SourceReader, WriteSummary, spool_to_temp_file,
};
use nestwright_json::InferenceOptions;

use self::array_writer::ArrayWriter;
pub use self::infer::scan_json;
pub use self::layout::{JsonLayout, detect_json_layout};
pub use self::read::read_inferred_json;
use self::read::{ChunkDecoder, decode_text};
pub use self::write::write_json_lines;
use self::write::write_lines;
use crate::counting::ByteCounter;
use crate::error::Error;
use crate::file_format::FileFormat;
use crate::reader::BatchReader;

pub(crate) struct JsonLinesFormat;

impl FileFormat for JsonLinesFormat {
    fn name(&self) -> &'static str {
        "jsonl"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["jsonl", "ndjson", "json"]
    }

    fn read<'a>(
        &self,
        source: Arc<dyn Source>,
        schema: Option<SchemaRef>,
        control: &Control<'a>,
    ) -> Result<BatchReader<'a>, Error> {
        let decoder = match schema {
            Some(schema) => ChunkDecoder::new(schema),
            None => {
                let inferrer = scan_json(source.clone(), None, None, control)?;
                let inferred = inferrer.into_schema(&InferenceOptions::default(), false)?;
                ChunkDecoder::new(inferred.schema().clone()).keep_json_text()
            }
        };
        decode_text(SourceReader::new(source), decoder, control)
    }

    fn read_pipe<'a>(
        &self,
        pipe: Box<dyn Read + Send>,
        schema: Option<SchemaRef>,
        control: &Control<'a>,
    ) -> Result<BatchReader<'a>, Error> {
        match schema {
            Some(schema) => decode_text(pipe, ChunkDecoder::new(schema), control),
            None => self.read(spool_to_temp_file(pipe)?, None, control),
        }
    }

    fn check_options(&self, options: &Options) -> Result<(), Error> {
        match options.compression.map(|codec| codec.kind()) {
            None | Some(CodecKind::Uncompressed) => Ok(()),
            Some(codec) => Err(Error::UnsupportedCodec {
                format: "JSON Lines",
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
        let output_bytes = ByteCounter::default();
        let mut output = output_bytes.wrap_io(sink);
        let rows = if options.json_array {
            let mut array_writer = ArrayWriter::new(output);
            let row_count = write_lines(batches, &mut array_writer, control)?;
            array_writer.finish()?;
            row_count
        } else {
            write_lines(batches, &mut output, control)?
        };
        let bytes = output_bytes.take_bytes();
        Ok(WriteSummary {
            rows,
            bytes,
            ..WriteSummary::default()
        })
    }
}
