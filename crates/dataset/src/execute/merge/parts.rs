//! Writes the files of a task that merges, splits or regroups its inputs.

use std::sync::Arc;

use arrow_array::RecordBatch;
use nestwright_formats::{Format, verify_batches, verify_merge};
use nestwright_io::storage::Location;
use nestwright_io::{Control, Sink, Source, WriteSummary};
use nestwright_parquet::merge::Merger;
use nestwright_schema_ops::Recipe;

use super::report::{create_merge_options, describe_group};
use super::rows::RowStream;
use super::size_limit::SizeLimit;
use super::time_units::adopt_time_units;
use crate::error::Result;
use crate::execute::content::{OutputContent, StagedOutput, stage_output};
use crate::execute::output::{commit_file, create_writer};
use crate::plan::context::RunContext;
use crate::plan::merge_inputs::{InputGroup, uses_parquet_merge};
use crate::plan::rewriter::OutputEncoding;
use crate::plan::status::OpenedVersion;
use crate::read::reader::without_progress;
use crate::table::parts::{iter_later_parts, list_later_parts};
use crate::table::sidecars::remove_with_checksums;
use crate::task::{OutputFile, RewriteTask, TaskOutput, TaskResult};

/// The new parts that a task has committed before its first. Dropping it removes them.
#[derive(Default)]
pub(in crate::execute) struct CommittedParts {
    locations: Vec<Location>,
}

impl CommittedParts {
    pub(in crate::execute) fn keep(mut self) {
        self.locations.clear();
    }
}

impl Drop for CommittedParts {
    fn drop(&mut self) {
        // The parts that remain after an error are consecutive, and the journal covers them.
        let _ = self
            .locations
            .iter()
            .rev()
            .try_for_each(Location::remove_file);
    }
}

/// Writes the rows of `task`, whose input files have `versions`, to files with `stamp`.
///
/// It returns the first file uncommitted. It commits the later parts, and records the new ones in
/// `later_parts`. It removes the parts after those, which an earlier run or attempt has left.
pub(in crate::execute) fn write_merge(
    context: &RunContext,
    task: &RewriteTask,
    versions: &[OpenedVersion],
    stamp: Option<&str>,
    later_parts: &mut CommittedParts,
    control: &Control,
) -> Result<(TaskResult, StagedOutput)> {
    let options = &context.options;
    let output = &task.outputs[0];
    let encoding = OutputEncoding::new(
        output.format(),
        output.get_stream_compression(),
        options,
        stamp,
    )?;
    let group = InputGroup::new(context, task);
    let parquet_inputs = group.as_merge_inputs(control);
    let mut warnings = Vec::new();
    let producer = if uses_parquet_merge(context, task) {
        let layout = match context
            .merge_layouts
            .get(task.first_input().relative_path())
        {
            Some(layout) => layout.clone(),
            None => group.scan_layout(control)?,
        };
        warnings = layout.warnings();
        let merge_options = create_merge_options(options, &encoding);
        Producer::Parquet(Box::new(Merger::new(
            &parquet_inputs,
            &layout,
            &merge_options,
        )?))
    } else {
        let size_limit = options.target_file_size.map(SizeLimit::new);
        Producer::Rows(RowStream::open(&group, control)?, size_limit)
    };
    let expected_group = group.without_records();
    let expected_rows = options
        .verify
        .then(|| RowStream::open(&expected_group, &without_progress(control)));
    let mut content = MergedContent {
        group: &group,
        encoding,
        producer,
        expected_rows: expected_rows.transpose()?,
    };

    let mut result = TaskResult {
        warnings,
        ..TaskResult::default()
    };
    let mut stage_part = |content: &mut MergedContent, output: TaskOutput| -> Result<_> {
        let writer = create_writer(context, &output, versions, control)?;
        let staged = stage_output(context, content, output, writer, control)?;
        result.add_file(&staged.output, &staged.summary);
        Ok(staged)
    };
    let first_part = stage_part(&mut content, output.clone())?;
    if let Some(first_file) = output
        .as_file()
        .filter(|_| options.target_file_size.is_some())
    {
        let mut last_location = first_file.location.clone();
        for location in iter_later_parts(&first_file.location) {
            if !content.has_next_file()? {
                break;
            }
            let existing = location.get_metadata()?;
            let is_removable = existing.is_none() && !context.config.is_distributed;
            let part = TaskOutput::File(OutputFile {
                location: location.clone(),
                existing,
                may_replace: true,
                ..first_file.clone()
            });
            commit_file(context, &location, stage_part(&mut content, part)?.writer)?;
            if is_removable {
                later_parts.locations.push(location.clone());
            }
            last_location = location;
        }
        let old_parts = list_later_parts(&last_location)?;
        remove_with_checksums(old_parts.iter().rev().map(|(location, _)| location))?;
    }
    let columns = match &content.producer {
        Producer::Parquet(merger) => Some(merger.columns()),
        Producer::Rows(..) => None,
    };
    describe_group(&mut result, &group, columns);
    Ok((result, first_part))
}

/// The source of the bytes of a task's files.
enum Producer<'a> {
    Parquet(Box<Merger<'a>>),
    /// Decoded rows, and the size of each file if there can be several.
    Rows(RowStream<'a>, Option<SizeLimit>),
}

/// The content of each file of a task, in turn.
struct MergedContent<'a> {
    group: &'a InputGroup<'a>,
    encoding: OutputEncoding,
    producer: Producer<'a>,
    /// The rows that have not been verified, if verification is enabled.
    expected_rows: Option<RowStream<'a>>,
}

impl MergedContent<'_> {
    fn has_next_file(&mut self) -> Result<bool> {
        match &mut self.producer {
            Producer::Parquet(merger) => Ok(merger.has_next_file()),
            Producer::Rows(rows, _) => rows.has_rows(),
        }
    }
}

impl OutputContent for MergedContent<'_> {
    fn write_content(&mut self, sink: &mut dyn Sink, control: &Control) -> Result<WriteSummary> {
        let encoding = &self.encoding;
        match &mut self.producer {
            Producer::Parquet(merger) => merger
                .write_next_file(sink, control)
                .map_err(|error| self.group.convert_error(error)),
            Producer::Rows(rows, size_limit) => {
                if let Some(size_limit) = size_limit {
                    size_limit.start_file();
                }
                rows.consume(
                    rows.schema().clone(),
                    |batch| match size_limit {
                        Some(size_limit) => size_limit.admit_rows(batch, encoding),
                        None => Ok(batch.num_rows()),
                    },
                    |batches| {
                        encoding
                            .format
                            .write(batches, sink, &encoding.options, control)
                    },
                )
            }
        }
    }

    fn verify_content(
        &mut self,
        output: Arc<dyn Source>,
        row_count: u64,
        control: &Control,
    ) -> Result<()> {
        // The last file must have all remaining rows, whatever its writer has counted.
        let mut remaining_count = if self.has_next_file()? {
            row_count
        } else {
            u64::MAX
        };
        let Some(expected_rows) = &mut self.expected_rows else {
            return Ok(());
        };
        let format = self.encoding.format;
        let select_rows = |batch: &RecordBatch| {
            let count = remaining_count.min(batch.num_rows() as u64);
            remaining_count -= count;
            Ok(count as usize)
        };
        let schema = expected_rows.schema().clone();
        if format == Format::Parquet && self.group.inputs()[0].format() == Format::Parquet {
            let output_schema = format.read(output.clone(), None, control)?.schema();
            let schema = adopt_time_units(&schema, &output_schema, |_| true);
            return expected_rows.consume(schema, select_rows, |batches| {
                verify_merge(batches, output, control)
            });
        }
        let plan = Recipe::new().plan(schema.clone())?;
        expected_rows.consume(schema, select_rows, |batches| {
            verify_batches(batches, &plan, format, output, control)
        })
    }
}
