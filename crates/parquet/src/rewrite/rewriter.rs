//! The public interface of a rewrite.

use std::fmt;
use std::ops::Range;

use nestwright_io::{Control, Options, Sink, WriteSummary};
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{Expr, Literal, Stage};

use super::compiled::{CompiledPlan, count_exploded_rows};
use super::exploded::RowGroupSplitter;
use super::footer::build_footer;
use super::report::{ColumnReport, report_columns};
use crate::codec::PageCodec;
use crate::error::{Error, Result};
use crate::file::ParquetFile;
use crate::io::coalesce_ranges;
use crate::output::{FooterWriter, OutputChunk, PageIndexSource};
use crate::row_group::RowGroupSlice;
use crate::schema::{self, EMBEDDED_SCHEMA_KEY, SchemaNode};
use crate::variant::ShreddedPlans;
use crate::writer::{
    ColumnOperation, FileWriter, Route, RowGroupPlan, Workload, check_has_columns,
    estimate_encoded_size,
};

/// A compiled rewrite of one file. Every check that needs no page of the file has passed.
pub struct Rewriter {
    file: ParquetFile,
    output_columns: Vec<SchemaNode>,
    /// One or more equivalent plans, each for some of the input row groups.
    plans: Vec<CompiledPlan>,
    /// The index in `plans` for each input row group. Empty if there is one plan.
    plan_indices: Vec<usize>,
    /// Whether a sequence counts the rows of an explode.
    numbers_exploded_rows: bool,
    footer: FooterWriter,
}

impl Rewriter {
    /// Compiles `plan`, whose input schema must be the schema of `file`.
    pub fn new(file: &ParquetFile, plan: &Plan, options: &Options) -> Result<Self> {
        file.check_plan_input(plan)?;
        check_has_columns(plan.output())?;
        let mut reshaped = schema::reshape_schema(file.columns(), file.dialect(), plan)?;
        schema::check_no_file_type(&reshaped.columns)?;
        let shredded_plans = ShreddedPlans::new(file, plan, &mut reshaped.columns)?;
        let footer = build_footer(file, plan, &reshaped.columns, options)?;
        let compression = options.compression.map(PageCodec::from);
        let (output_columns, plans, plan_indices) = match shredded_plans {
            Some(shredded) => {
                let mut plans = Vec::with_capacity(shredded.plans.len());
                for (view, plan, reshaped) in shredded.plans {
                    let (compiled, _) = CompiledPlan::new(&view, &plan, reshaped, compression)?;
                    plans.push(compiled);
                }
                (reshaped.columns, plans, shredded.plan_indices)
            }
            None => {
                let (compiled, columns) = CompiledPlan::new(file, plan, reshaped, compression)?;
                (columns, vec![compiled], Vec::new())
            }
        };
        Ok(Self {
            file: file.clone(),
            output_columns,
            plans,
            plan_indices,
            numbers_exploded_rows: has_sequence_after_explode(plan),
            footer,
        })
    }

    /// Returns the origin and the route of each output leaf, in schema order.
    pub fn columns(&self) -> Vec<ColumnReport> {
        report_columns(&self.file, &self.output_columns, &self.plans)
    }

    /// Returns a message for each part of the input's metadata that is omitted from the output or
    /// is copied without being understood.
    pub fn warnings(&self) -> Vec<String> {
        let footer = self.file.footer();
        let mut warnings = Vec::new();
        if footer.anomalies.has_unknown_fields {
            warnings.push("the footer has unknown Thrift fields; they are copied unchanged");
        }
        warnings.extend(footer.anomalies.iter_omissions());
        if footer.get_metadata_value(EMBEDDED_SCHEMA_KEY).is_some()
            && self.file.stored_keys().embedded_metadata.is_none()
        {
            warnings.push("the embedded Arrow schema cannot be decoded; it is omitted");
        }
        warnings.into_iter().map(String::from).collect()
    }

    /// Writes the output file to `sink`. After an error, `sink` contains no valid Parquet file.
    pub fn write(&self, sink: &mut dyn Sink, control: &Control) -> Result<WriteSummary> {
        self.write_row_groups(0..self.file.row_group_count(), sink, control)
    }

    /// Like [`write`](Self::write), for only the input row groups `row_group_indices`. Sequences and
    /// the rows of errors still count from the start of the input file.
    pub fn write_row_groups(
        &self,
        row_group_indices: Range<usize>,
        sink: &mut dyn Sink,
        control: &Control,
    ) -> Result<WriteSummary> {
        control.install(|| {
            let plans = self.iter_plans(row_group_indices.clone(), control)?;
            if self.file.source().file().is_none() {
                self.prefetch_input(row_group_indices.clone());
            }
            let workload = self.estimate_workload(row_group_indices);
            let leaf_count = self.plans[0].operations.len();
            let expected_size = workload.expected_file_size();
            let writer = FileWriter::new(sink, &self.footer, leaf_count, expected_size)?;
            writer.write_plans(plans, &workload, control)
        })
    }

    /// Returns each of the input row groups `indices` with its plan.
    fn iter_row_groups(
        &self,
        indices: Range<usize>,
    ) -> impl Iterator<Item = (RowGroupSlice<'_>, &CompiledPlan)> + Send {
        RowGroupSlice::iter_range(&self.file, indices).map(|row_group| {
            let plan_index = self.plan_indices.get(row_group.row_group_index);
            (row_group, &self.plans[plan_index.copied().unwrap_or(0)])
        })
    }

    /// Returns the plans of the output row groups for the input row groups `indices`. Reading them
    /// reads the lengths of the exploded lists.
    fn iter_plans<'a>(
        &'a self,
        indices: Range<usize>,
        control: &'a Control,
    ) -> Result<impl Iterator<Item = Result<RowGroupPlan<'a>>> + Send> {
        let mut first_output_rows = Vec::new();
        if let Some(planner) = &self.plans[0].explode_planner {
            let counted_row_groups = 0..indices.start * usize::from(self.numbers_exploded_rows);
            first_output_rows =
                count_exploded_rows(&self.file, &planner.explodes, counted_row_groups, control)?;
        }
        let mut row_groups = self.iter_row_groups(indices);
        let mut current_splitter: Option<RowGroupSplitter> = None;
        let mut next_plan = move || loop {
            if let Some(splitter) = &mut current_splitter {
                if let Some(plan) = splitter.next_plan(control)? {
                    return Ok(Some(plan));
                }
                first_output_rows = splitter.length_reader.get_output_row_counts();
            }
            let Some((row_group, plan)) = row_groups.next() else {
                return Ok(None);
            };
            let operations = &plan.operations;
            let Some(planner) = &plan.explode_planner else {
                return Ok(Some(RowGroupPlan::for_whole_row_group(
                    row_group, operations,
                )));
            };
            let splitter =
                RowGroupSplitter::new(planner, operations, row_group, &first_output_rows);
            current_splitter = Some(splitter?);
        };
        Ok(std::iter::from_fn(move || next_plan().transpose()))
    }

    /// Announces to the source the byte ranges of the row groups `indices` that will be read, in
    /// order.
    fn prefetch_input(&self, indices: Range<usize>) {
        let footer = self.file.footer();
        let iter_chunks = || {
            self.iter_row_groups(indices.clone())
                .flat_map(|(row_group, plan)| {
                    plan.iter_prefetched_leaves()
                        .map(move |leaf_index| row_group.get_column_chunk(leaf_index))
                })
        };
        let copies_bloom_filters =
            footer.has_bloom_filters && self.plans[0].explode_planner.is_none();
        let bloom_filter_chunks = copies_bloom_filters.then(iter_chunks).into_iter().flatten();
        let ranges = iter_chunks()
            .map(|chunk| chunk.byte_range)
            .chain(bloom_filter_chunks.map(|chunk| chunk.index_ranges.bloom_filter))
            .filter(|range| !range.is_empty());
        self.file.source().prefetch_ranges(&coalesce_ranges(ranges));
    }

    fn estimate_workload(&self, indices: Range<usize>) -> Workload {
        let file = &self.file;
        if let Some(planner) = &self.plans[0].explode_planner {
            let leaf_count = self.plans[0].operations.len() as u64;
            return Workload::NewRowGroups {
                entry_count: planner.estimate_row_count(file).saturating_mul(leaf_count),
            };
        }
        // The totals of the footer need no chunk to be parsed, and a file may have millions.
        let is_whole_file = self.plans.len() == 1 && indices.len() == file.row_group_count();
        let mut transferred_bytes = 0;
        let mut encoded_bytes: u64 = 0;
        let mut max_job_bytes = 0;
        for (row_group, plan) in self.iter_row_groups(indices) {
            for operation in &plan.operations {
                match operation {
                    ColumnOperation::CopyPages(copy) if !is_whole_file => {
                        transferred_bytes += row_group.estimate_input_bytes(copy.input_leaf_index);
                    }
                    ColumnOperation::CopyPages(copy) if row_group.row_group_index == 0 => {
                        let totals = file.footer().get_column_totals(copy.input_leaf_index);
                        transferred_bytes += totals.compressed_size;
                    }
                    ColumnOperation::CopyPages(_) => {}
                    _ => {
                        let job_bytes = estimate_encoded_size(&row_group, operation);
                        encoded_bytes = encoded_bytes.saturating_add(job_bytes);
                        max_job_bytes = max_job_bytes.max(job_bytes);
                        // A call takes long, so the next must start before the chunks between the
                        // two can be written.
                        if matches!(operation, ColumnOperation::Encode(encode) if encode.pipeline.has_calls)
                        {
                            max_job_bytes =
                                max_job_bytes.max(file.size() / file.row_group_count() as u64);
                        }
                    }
                }
            }
        }
        let mut operations = self.plans.iter().flat_map(|plan| &plan.operations);
        if operations.all(|operation| operation.get_route(file) == Route::Copy) {
            return Workload::Copy {
                bytes: transferred_bytes,
            };
        }
        Workload::Rewrite {
            transferred_bytes,
            encoded_bytes,
            max_job_bytes,
        }
    }

    /// Returns the Thrift bytes of a footer that applies the new schema to the input file without
    /// moving its data.
    ///
    /// Returns [`Error::Unsupported`] unless every leaf keeps its index and takes the copy route.
    pub fn build_in_place_footer(&self) -> Result<Vec<u8>> {
        if let Some(reason) = self.find_data_change() {
            let message = format!("a new footer alone cannot apply this recipe: {reason}");
            return Err(Error::Unsupported(message));
        }
        let input_footer = self.file.footer();
        let page_index_source = PageIndexSource::File(self.file.source().as_ref());
        let chunks = (0..input_footer.row_groups.len()).flat_map(|row_group_index| {
            (0..input_footer.column_count()).map(move |leaf_index| {
                let original = input_footer.get_column_chunk(row_group_index, leaf_index);
                let offset = original.byte_range.start;
                OutputChunk {
                    index_ranges: original.index_ranges.clone(),
                    ..OutputChunk::new(original, page_index_source, offset)
                }
            })
        });
        let row_groups: Vec<_> = self
            .iter_row_groups(0..input_footer.row_groups.len())
            .map(|(row_group, plan)| RowGroupPlan::for_whole_row_group(row_group, &plan.operations))
            .map(|plan| plan.to_output_row_group())
            .collect();
        let mut footer = Vec::new();
        self.footer
            .serialize_footer(&row_groups, chunks, &mut |bytes| {
                footer.extend_from_slice(bytes);
                Ok(())
            })?;
        Ok(footer)
    }

    /// Returns a description of the first change that needs more than a new footer.
    fn find_data_change(&self) -> Option<String> {
        let [plan] = &self.plans[..] else {
            return Some("the row groups take different routes".into());
        };
        if plan.explode_planner.is_some() {
            return Some("an explode changes the rows".into());
        }
        for (output_index, operation) in plan.operations.iter().enumerate() {
            let get_path = || self.columns().swap_remove(output_index).path;
            let route = operation.get_route(&self.file);
            if route != Route::Copy {
                return Some(format!("column {} takes the {route} route", get_path()));
            }
            if let &[input_index] = operation.input_leaf_indices()
                && input_index != output_index
            {
                return Some(format!(
                    "column {} moves from leaf index {input_index} to {output_index}",
                    get_path()
                ));
            }
        }
        let input_count = self.file.leaf_count();
        let output_count = plan.operations.len();
        (output_count != input_count)
            .then(|| format!("it keeps only {output_count} of {input_count} leaf columns"))
    }
}

/// Returns whether a stage of `plan` that follows an explode has a [`Literal::Sequence`].
fn has_sequence_after_explode(plan: &Plan) -> bool {
    let is_sequence = |expr: &Expr| {
        matches!(
            expr,
            Expr::Const {
                value: Some(Literal::Sequence { .. }),
                ..
            }
        )
    };
    let mut later_stages = plan
        .stages()
        .iter()
        .skip_while(|stage| stage.preserves_rows());
    later_stages.any(|stage| {
        matches!(stage, Stage::Reshape(reshape) if reshape.columns.iter().any(|column| is_sequence(&column.expr)))
    })
}

impl fmt::Debug for Rewriter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Rewriter")
            .field("file", &self.file)
            .field("columns", &self.columns())
            .finish()
    }
}
