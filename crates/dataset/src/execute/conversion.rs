//! Applies the plan to one input, for one output with the same row groups.

use std::sync::Arc;

use nestwright_exec::Reshaper;
use nestwright_formats::{
    Format, detect_ipc_format, detect_json_layout, verify_batches, verify_decoding, verify_rewrite,
};
use nestwright_io::{Control, Sink, Source, WriteSummary};
use nestwright_parquet::{ParquetFile, Rewriter};
use nestwright_schema_ops::Plan;

use super::content::OutputContent;
use super::description::{describe_plan, list_encoded_columns};
use crate::error::Result;
use crate::plan::context::RunContext;
use crate::plan::input::OpenInput;
use crate::plan::rewriter::OutputEncoding;
use crate::task::{TaskOutput, TaskResult};

/// The conversion of one input to one output.
pub(super) struct Conversion<'a> {
    pub(super) input: OpenInput<'a>,
    encoding: OutputEncoding,
    plan: Plan,
    /// Present if both the input and the output are Parquet.
    pub(super) rewriter: Option<Rewriter>,
    inference_warnings: Vec<String>,
}

impl<'a> Conversion<'a> {
    /// Prepares to convert `input` to `output`, which gets `stamp`.
    pub(super) fn new(
        context: &RunContext,
        mut input: OpenInput<'a>,
        output: &TaskOutput,
        stamp: Option<&str>,
        control: &Control,
    ) -> Result<Self> {
        let mut format = output.format();
        // Either IPC layout occurs under either extension, and its readers depend on the layout.
        if context.is_in_place()
            && matches!(format, Format::IpcFile | Format::IpcStream)
            && let Some(source) = input.reader.source()
        {
            format = detect_ipc_format(source)?;
        }
        // In place, the content determines the layout, whatever the name is.
        let layout = match input.reader.source() {
            Some(source) if context.is_in_place() && format == Format::JsonLines => {
                Some(detect_json_layout(source)?)
            }
            _ => None,
        };
        let compression = match &layout {
            Some(layout) => layout.compression,
            None => output.get_stream_compression(),
        };
        let mut encoding = OutputEncoding::new(format, compression, &context.options, stamp)?;
        encoding.options.json_array = layout.is_some_and(|layout| layout.is_array);
        let inference_warnings = input.check_inference(context, format)?;
        let plan = input.prepare_plan(context, Some(format), control)?;
        Ok(Self {
            rewriter: encoding.create_rewriter(&input.reader, &plan)?,
            input,
            encoding,
            plan,
            inference_warnings,
        })
    }

    /// Returns the result of the task as far as it is known before `output` is written.
    pub(super) fn predict_result(&self, output: &TaskOutput) -> TaskResult {
        let OpenInput {
            input, cached_plan, ..
        } = &self.input;
        let rewriter = self.rewriter.as_ref();
        let row_count = (self.input.reader.parquet_file()).map_or(0, ParquetFile::num_rows);
        let mut result = TaskResult {
            written_files: vec![output.describe_file(row_count, 0)],
            input_bytes: self.input.size,
            warnings: rewriter.map(Rewriter::warnings).unwrap_or_default(),
            ..TaskResult::default()
        };
        result.warnings.extend_from_slice(&self.inference_warnings);
        let columns = rewriter.map_or_else(
            || list_encoded_columns(&cached_plan.plan),
            Rewriter::columns,
        );
        describe_plan(&mut result, cached_plan, input, 1, columns);
        result
    }
}

impl OutputContent for Conversion<'_> {
    fn write_content(&mut self, sink: &mut dyn Sink, control: &Control) -> Result<WriteSummary> {
        if let Some(rewriter) = &self.rewriter {
            return Ok(rewriter.write(sink, control)?);
        }
        let (plan, batches) = (self.input.reader).read_batches(&self.plan, usize::MAX, control)?;
        let reshaper = Reshaper::new(&plan);
        let OutputEncoding { format, options } = &self.encoding;
        let summary = format.write(reshaper.reader(batches), sink, options, control)?;
        Ok(WriteSummary {
            invalid_values: reshaper.get_invalid_value_counts().values().sum(),
            ..summary
        })
    }

    fn verify_content(&mut self, output: Arc<dyn Source>, _: u64, control: &Control) -> Result<()> {
        let format = self.encoding.format;
        if let Some(file) = self.input.reader.parquet_file() {
            if format == Format::Parquet {
                return Ok(verify_rewrite(file, &self.plan, output, control)?);
            }
            verify_decoding(file, &self.plan, control)?;
        }
        let (plan, batches) = (self.input.reader).read_batches(&self.plan, usize::MAX, control)?;
        Ok(verify_batches(batches, &plan, format, output, control)?)
    }
}
