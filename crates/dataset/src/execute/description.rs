//! Describes the effect of a plan for a task's report.

use std::collections::BTreeSet;

use nestwright_parquet::{ColumnReport, Route};
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{FieldIndex, Note, SchemaIndex};

use crate::plan::cache::CachedPlan;
use crate::report::SchemaReport;
use crate::task::{TaskInput, TaskResult};

/// Adds the report and the warnings of `cached_plan` to `result`. The plan applies to `file_count`
/// inputs, of which `example` is the first, and produces `columns`.
pub(super) fn describe_plan(
    result: &mut TaskResult,
    cached_plan: &CachedPlan,
    example: &TaskInput,
    file_count: u64,
    columns: Vec<ColumnReport>,
) {
    let warnings = &mut result.warnings;
    warnings.extend_from_slice(&cached_plan.warnings);
    let mut schema = SchemaReport {
        id: cached_plan.id.clone(),
        example: example.to_string(),
        files: file_count,
        columns,
        removed: cached_plan.get_removed_leaves().to_vec(),
        dropped: Vec::new(),
        filled: Vec::new(),
        table: None,
    };
    let mut unsearched_paths = BTreeSet::new();
    for note in cached_plan.plan.notes() {
        match note {
            Note::NotSearched { path } => {
                unsearched_paths.insert(path.as_str());
            }
            Note::Dropped { path } => schema.dropped.push(path.clone()),
            Note::Filled { path } => schema.filled.push(path.clone()),
            Note::KeyRemoved { key } => warnings.push(format!(
                "removed the metadata key {key}, which describes the old schema"
            )),
            _ => {}
        }
    }
    if !unsearched_paths.is_empty() {
        warnings.push(format!(
            "wildcards did not search the contents of these JSON or Variant fields: {}",
            Vec::from_iter(unsearched_paths).join(", ")
        ));
    }
    result.schemas.push(schema);
}

/// Returns the output leaves of `plan` in order, for an output that is encoded from Arrow arrays.
pub(super) fn list_encoded_columns(plan: &Plan) -> Vec<ColumnReport> {
    let schema_index = SchemaIndex::new(plan.output().clone());
    let mut columns = Vec::new();
    let mut stack = vec![FieldIndex::ROW];
    while let Some(field_index) = stack.pop() {
        let children: Vec<_> = schema_index.children(field_index).collect();
        if children.is_empty() && field_index != FieldIndex::ROW {
            columns.push(ColumnReport {
                path: schema_index.format_path(field_index),
                source: None,
                route: Route::Encode,
                bytes: 0,
            });
        }
        stack.extend(children.into_iter().rev());
    }
    columns
}
