//! An open input whose schema is known.

use std::io::Read;
use std::mem;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use nestwright_exec::add_range_index_column;
use nestwright_formats::{BatchReader, Format, read_inferred_json, read_parquet};
use nestwright_io::{Control, Source, spool_to_temp_file};
use nestwright_parquet::{DecodeScope, ParquetFile};
use nestwright_schema_ops::Plan;

use super::json_schema::JsonSchema;
use crate::error::{Result, ResultExt};
use crate::list::PipeInput;
use crate::reason::UsageReason;
use crate::table::data_file::DataFile;

/// An open file or pipe.
pub(crate) struct InputReader {
    format: Format,
    schema: SchemaRef,
    /// The origin of `schema`, if the input is JSON. It is resolved.
    json_schema: Option<JsonSchema>,
    content: InputContent,
}

enum InputContent {
    Parquet {
        file: ParquetFile,
        source: Arc<dyn Source>,
    },
    /// An IPC or JSON Lines file, which can be read several times.
    Seekable(Arc<dyn Source>),
    /// A pipe whose batches are decoded as they arrive.
    PipedBatches(BatchReader<'static>),
    /// A pipe of JSON Lines that is not decoded yet, because the plan decides the types to read.
    PipedText(Box<dyn Read + Send>),
    /// A pipe that has been read.
    Consumed,
}

impl InputReader {
    /// Opens `source`. JSON Lines is scanned to infer its schema, unless `json_schema` has one.
    pub(crate) fn from_source(
        source: Arc<dyn Source>,
        format: Format,
        json_schema: Option<&JsonSchema>,
        control: &Control,
    ) -> Result<Self> {
        let mut json_schema = json_schema.cloned().unwrap_or_default();
        json_schema.check_format(format)?;
        if format == Format::Parquet {
            let file = ParquetFile::open(source.clone())?;
            return Ok(Self {
                format,
                schema: file.schema().clone(),
                json_schema: None,
                content: InputContent::Parquet { file, source },
            });
        }
        let control = &without_progress(control);
        if format == Format::JsonLines
            && let JsonSchema::Unresolved(settings) = &json_schema
        {
            let inferrer = settings.scan_source(source.clone(), None, control)?;
            json_schema = JsonSchema::Inferred(settings.select_types(inferrer)?);
        }
        let schema = match json_schema.get_schema() {
            Some(schema) => schema.clone(),
            None => format.read(source.clone(), None, control)?.schema(),
        };
        Ok(Self {
            format,
            schema,
            json_schema: (format == Format::JsonLines).then_some(json_schema),
            content: InputContent::Seekable(source),
        })
    }

    /// Opens `file` as [`from_source`](Self::from_source) does. An error names the file.
    pub(crate) fn from_file(
        file: &DataFile,
        json_schema: Option<&JsonSchema>,
        control: &Control,
    ) -> Result<Self> {
        let (source, _) = file.open_source(control.memory, control)?;
        Self::from_source(source, file.format, json_schema, control).with_path(&file.location)
    }

    /// Opens `pipe`. It is copied to a temporary file if it is Parquet, or if its schema must be
    /// inferred.
    pub(crate) fn from_pipe(
        pipe: &PipeInput,
        format: Format,
        json_schema: Option<&JsonSchema>,
        control: &Control,
    ) -> Result<Self> {
        if let Some(json_schema) = json_schema {
            json_schema.check_format(format)?;
        }
        let reader = pipe.open_reader()?;
        let is_declared = matches!(json_schema, Some(JsonSchema::Declared(_)));
        let needs_inference = format == Format::JsonLines && !is_declared;
        if format == Format::Parquet || needs_inference {
            return Self::from_source(spool_to_temp_file(reader)?, format, json_schema, control);
        }
        if let Some(JsonSchema::Declared(schema)) = json_schema {
            return Ok(Self {
                format,
                schema: schema.clone(),
                json_schema: json_schema.cloned(),
                content: InputContent::PipedText(reader),
            });
        }
        let batches = format.read_pipe(reader, None, &without_callbacks(control))?;
        Ok(Self {
            format,
            schema: batches.schema(),
            json_schema: None,
            content: InputContent::PipedBatches(batches),
        })
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Returns the declared or inferred schema of a JSON input.
    pub(crate) fn json_schema(&self) -> Option<&JsonSchema> {
        self.json_schema.as_ref()
    }

    /// Sets the schema that the rows are decoded with.
    pub(crate) fn set_schema(&mut self, schema: SchemaRef) {
        self.schema = schema;
    }

    /// Returns the bytes of the input, unless it is a pipe that is decoded as it arrives.
    pub(crate) fn source(&self) -> Option<&Arc<dyn Source>> {
        match &self.content {
            InputContent::Parquet { source, .. } | InputContent::Seekable(source) => Some(source),
            _ => None,
        }
    }

    pub(crate) fn parquet_file(&self) -> Option<&ParquetFile> {
        match &self.content {
            InputContent::Parquet { file, .. } => Some(file),
            _ => None,
        }
    }

    /// Chooses a unit for each INT96 leaf in `scope` from its values. Returns the file's new
    /// schema, or `None` if it is unchanged.
    pub(crate) fn resolve_int96_units(
        &mut self,
        scope: DecodeScope,
        control: &Control,
    ) -> Result<Option<SchemaRef>> {
        if let InputContent::Parquet { file, .. } = &mut self.content
            && let Some(resolved_file) = file.resolve_int96_units(scope, control)?
        {
            *file = resolved_file;
            return Ok(Some(file.schema().clone()));
        }
        Ok(None)
    }

    /// Returns the batches from the first row on, and the equivalent of `plan` for them.
    ///
    /// Of Parquet and of JSON with an inferred schema, only the leaves that `plan` reads are decoded. The batches may end once they
    /// yield `row_limit` output rows.
    pub(crate) fn read_batches<'a>(
        &mut self,
        plan: &Plan,
        row_limit: usize,
        control: &Control<'a>,
    ) -> Result<(Plan, BatchReader<'a>)> {
        let schema = Some(self.schema.clone());
        let batches = match &self.content {
            InputContent::Parquet { file, .. } => {
                let input_row_limit = get_input_row_limit(plan, row_limit);
                return Ok(read_parquet(file, plan, input_row_limit, control)?);
            }
            InputContent::Seekable(source)
                if matches!(self.json_schema, Some(JsonSchema::Inferred(_))) =>
            {
                return Ok(read_inferred_json(source.clone(), plan, control)?);
            }
            InputContent::Seekable(source) => self.format.read(source.clone(), schema, control)?,
            _ => match mem::replace(&mut self.content, InputContent::Consumed) {
                InputContent::PipedBatches(batches) => batches,
                InputContent::PipedText(text) => self.format.read_pipe(text, schema, control)?,
                _ => return Err(UsageReason::PipeAlreadyRead.into()),
            },
        };
        Ok((plan.clone(), batches))
    }

    /// Returns `plan` with a column for the named pandas range index that it would lose, if any.
    pub(crate) fn add_range_index(&mut self, plan: Plan, control: &Control) -> Result<Plan> {
        if plan.get_lost_range_index_length().is_none() {
            return Ok(plan);
        }
        if let Some(file) = self.parquet_file() {
            return Ok(plan.with_range_index_column(file.num_rows()));
        }
        if self.source().is_none() {
            // The rows of a pipe cannot be counted in advance, so its batches get the column.
            let (plan, batches) =
                self.read_batches(&plan, usize::MAX, &without_callbacks(control))?;
            let (plan, batches) = add_range_index_column(&plan, batches)?;
            self.content = InputContent::PipedBatches(batches);
            return Ok(plan);
        }
        let (plan, batches) = self.read_batches(&plan, usize::MAX, &without_progress(control))?;
        let mut row_count = 0;
        for batch in batches {
            row_count += batch?.num_rows() as u64;
        }
        Ok(plan.with_range_index_column(row_count))
    }
}

/// Returns how many input rows `plan` needs for `row_limit` output rows.
///
/// There is no bound for a plan with an explode, which can drop any number of rows.
pub(crate) fn get_input_row_limit(plan: &Plan, row_limit: usize) -> u64 {
    match plan.as_reshape() {
        Some(_) => row_limit as u64,
        None => u64::MAX,
    }
}

/// Returns `control` for a pass over the input that does not count as progress.
pub(crate) fn without_progress<'a>(control: &Control<'a>) -> Control<'a> {
    Control {
        progress: None,
        ..*control
    }
}

/// Returns the limits of `control`, for a reader that outlives it.
fn without_callbacks(control: &Control) -> Control<'static> {
    Control {
        jobs: control.jobs,
        memory: control.memory,
        cancel: None,
        progress: None,
    }
}
