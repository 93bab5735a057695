//! The report of a task that merges, splits or regroups its inputs.

use std::collections::{HashMap, HashSet};

use nestwright_formats::Format;
use nestwright_io::Control;
use nestwright_parquet::ColumnReport;
use nestwright_parquet::merge::MergeOptions;

use crate::error::{Result, ResultExt};
use crate::execute::description::{describe_plan, list_encoded_columns};
use crate::options::RewriteOptions;
use crate::plan::context::RunContext;
use crate::plan::merge_inputs::{InputGroup, InputRecord, uses_parquet_merge};
use crate::plan::rewriter::OutputEncoding;
use crate::task::{RewriteTask, TaskResult};

pub(super) fn create_merge_options(
    options: &RewriteOptions,
    encoding: &OutputEncoding,
) -> MergeOptions {
    MergeOptions {
        row_group_size: options.row_group_size,
        target_file_size: options.target_file_size,
        compression: encoding.options.compression,
        key_value_metadata: encoding.options.key_value_metadata.clone(),
    }
}

/// Returns the result of `task` in a dry run. The number of parts is estimated from the input size.
pub(in crate::execute) fn predict_merge(
    context: &RunContext,
    task: &RewriteTask,
    control: &Control,
) -> Result<TaskResult> {
    let options = &context.options;
    let output = &task.outputs[0];
    let encoding = OutputEncoding::new(
        output.format(),
        output.get_stream_compression(),
        options,
        None,
    )?;
    let group = InputGroup::new(context, task);
    let mut result = TaskResult::default();
    let mut columns = None;
    if uses_parquet_merge(context, task) {
        let layout = group.scan_layout(control)?;
        result.warnings = layout.warnings();
        columns = Some(layout.columns(&create_merge_options(options, &encoding)));
    } else {
        for (index, input) in task.inputs.iter().enumerate() {
            group.open_input(index, control).with_path(input)?;
        }
    }
    let mut row_count = describe_group(&mut result, &group, columns);
    let part_count =
        (options.target_file_size).map_or(1, |size| result.input_bytes.div_ceil(size.get()));
    // A part has at least one row, and no more are known than the footers declare.
    let part_count = if row_count > 0 {
        part_count.min(row_count)
    } else {
        part_count
    };
    for _ in 0..part_count.max(1) {
        result
            .written_files
            .push(output.describe_file(row_count, 0));
        row_count = 0;
    }
    Ok(result)
}

/// Adds the schemas, sizes and invalid values of the inputs that `group` has opened to `result`.
/// Returns the number of rows that their footers declare.
///
/// `merged_columns` are those of a Parquet merge. Each schema gets a share of their bytes.
pub(super) fn describe_group(
    result: &mut TaskResult,
    group: &InputGroup,
    merged_columns: Option<Vec<ColumnReport>>,
) -> u64 {
    let records = group.take_records();
    let mut records_by_schema: HashMap<&str, Vec<(usize, &InputRecord)>> = HashMap::new();
    for (&index, record) in &records {
        result.input_bytes += record.size;
        result.warnings.extend_from_slice(&record.warnings);
        if let Some(reshaper) = &record.reshaper {
            result.invalid_values += reshaper.get_invalid_value_counts().values().sum::<u64>();
        }
        let schema_records = records_by_schema.entry(&record.cached_plan.id).or_default();
        schema_records.push((index, record));
    }
    let is_parquet_input = group.inputs()[0].format() == Format::Parquet;
    for schema_records in records_by_schema.into_values() {
        let (first_index, InputRecord { cached_plan, .. }) = schema_records[0];
        let mut columns = list_encoded_columns(&cached_plan.plan);
        if let Some(merged_columns) = merged_columns.as_ref().filter(|_| is_parquet_input) {
            let size: u64 = schema_records.iter().map(|(_, record)| record.size).sum();
            let share = size as f64 / result.input_bytes.max(1) as f64;
            columns = select_columns(merged_columns, &columns, share);
        }
        let file_count = schema_records.len() as u64;
        describe_plan(
            result,
            cached_plan,
            &group.inputs()[first_index],
            file_count,
            columns,
        );
    }
    records.values().map(|record| record.row_count).sum()
}

/// Returns `merged_columns` with `share` of their bytes, for a plan that outputs `own_columns`. The
/// others have no source in its inputs.
fn select_columns(
    merged_columns: &[ColumnReport],
    own_columns: &[ColumnReport],
    share: f64,
) -> Vec<ColumnReport> {
    let own_paths: HashSet<_> = own_columns
        .iter()
        .map(|column| column.path.as_str())
        .collect();
    let mut columns = merged_columns.to_vec();
    for column in &mut columns {
        // The leaves of a Variant or a geometry are inside a leaf of the plan.
        let mut prefixes = column
            .path
            .match_indices('.')
            .map(|(end, _)| &column.path[..end]);
        if own_paths.contains(&*column.path) || prefixes.any(|prefix| own_paths.contains(prefix)) {
            column.bytes = (column.bytes as f64 * share).round() as u64;
        } else {
            column.source = None;
            column.bytes = 0;
        }
    }
    columns
}
