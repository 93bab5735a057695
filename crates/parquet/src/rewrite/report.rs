//! Describes the origin and the route of each output leaf of a rewrite.

use super::compiled::CompiledPlan;
use crate::file::ParquetFile;
use crate::schema::{self, SchemaNode};
use crate::writer::{ColumnOperation, Route};

/// The origin and the route of one output leaf.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct ColumnReport {
    /// The path of the leaf in the output.
    pub path: String,
    /// The path of the input leaf that the values come from, or of the innermost field that contains
    /// all such leaves. `None` for a new field.
    pub source: Option<String>,
    /// How the leaf is produced.
    pub route: Route,
    /// The compressed size of those input leaves in bytes, or zero if there are none. Output leaves
    /// that are computed together share it equally.
    pub bytes: u64,
}

/// Returns the report of each leaf of `output_columns`, which each of `plans` produces from some row
/// groups of `file`. A leaf has the most expensive of its routes.
pub(super) fn report_columns(
    file: &ParquetFile,
    output_columns: &[SchemaNode],
    plans: &[CompiledPlan],
) -> Vec<ColumnReport> {
    let input_paths = schema::map_leaves(file.columns(), |path, _| schema::format_path(path));
    let build_report = |(column_index, path): (usize, String)| {
        let operations = plans
            .iter()
            .map(|plan| match &plan.operations[column_index] {
                &ColumnOperation::EncodedEarlier { job_column_index } => {
                    &plan.operations[job_column_index]
                }
                operation => operation,
            });
        let (route, operation) = operations
            .map(|operation| (operation.get_route(file), operation))
            .max_by_key(|&(route, _)| route)
            .expect("a rewrite has a plan");
        let leaf_indices = operation.value_leaf_indices();
        let sizes = leaf_indices
            .iter()
            .map(|&index| file.footer().get_column_totals(index).compressed_size);
        ColumnReport {
            path,
            source: match *leaf_indices {
                [] => None,
                [index] => Some(input_paths[index].clone()),
                [first_index, .., last_index] => {
                    Some(format_common_path(file, first_index, last_index))
                }
            },
            route,
            bytes: sizes.fold(0, u64::saturating_add) / operation.output_leaf_count() as u64,
        }
    };
    let output_paths = schema::map_leaves(output_columns, |path, _| schema::format_path(path));
    output_paths
        .into_iter()
        .enumerate()
        .map(build_report)
        .collect()
}

/// Returns the path of the innermost field of `file` that contains the leaves from `first_index` to
/// `last_index`. If only the row does, returns the path of the column of the first.
fn format_common_path(file: &ParquetFile, first_index: usize, last_index: usize) -> String {
    let mut node_path = schema::find_leaf_path(file.columns(), first_index);
    let common_len = node_path.partition_point(|node| last_index < node.input_leaves.end as usize);
    node_path.truncate(common_len.max(1));
    schema::format_path(&node_path)
}
