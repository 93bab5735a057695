//! Compiles one plan for one file, and counts the rows that its explodes produce.

use std::ops::Range;
use std::sync::Arc;

use nestwright_io::Control;
use nestwright_io::scheduler::map_parallel;
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::TransformFunction;

use super::exploded::ExplodePlanner;
use super::operations::{OperationContext, choose_operations};
use crate::codec::PageCodec;
use crate::compute::PlanProjector;
use crate::decode::{LeafDescriptor, has_dictionary_encoded_chunk};
use crate::error::Result;
use crate::explode::{ListExplode, ListLengthReader, SourceContext};
use crate::file::ParquetFile;
use crate::row_group::RowGroupSlice;
use crate::schema::{self, ExplodeStage, NodeKind, ReshapedSchema, ResolvedCall, SchemaNode};
use crate::writer::ColumnOperation;

/// The operations that apply one plan to the row groups of one file.
pub(crate) struct CompiledPlan {
    /// One for each output leaf. They are both reported and executed.
    pub operations: Vec<ColumnOperation>,
    /// `None` if the output has the row groups of the input.
    pub(super) explode_planner: Option<ExplodePlanner>,
}

impl CompiledPlan {
    /// Compiles `plan`, which produces `reshaped` from the schema of `file`, and returns it with
    /// the output columns. `compression` is the requested codec.
    pub(crate) fn new(
        file: &ParquetFile,
        plan: &Plan,
        reshaped: ReshapedSchema,
        compression: Option<PageCodec>,
    ) -> Result<(Self, Vec<SchemaNode>)> {
        let changes_rows = !reshaped.explodes.is_empty();
        let mut input_columns = Vec::new();
        if changes_rows || !reshaped.calls.is_empty() {
            input_columns = describe_input_leaves(file);
        }
        let dictionary_leaves = list_dictionary_leaves(file, &reshaped.calls);
        let mut projector = PlanProjector::new(file, plan);
        let context = OperationContext {
            file,
            plan,
            reshaped: &reshaped,
            input_columns: &input_columns,
            dictionary_leaves: &dictionary_leaves,
            changes_rows,
            compression,
        };
        let operations = choose_operations(&context, &mut projector)?;

        let mut explode_planner = None;
        if changes_rows {
            let mut is_leaf_read = vec![false; input_columns.len()];
            for &leaf_index in operations
                .iter()
                .flat_map(ColumnOperation::input_leaf_indices)
            {
                is_leaf_read[leaf_index] = true;
            }
            let context = SourceContext {
                file,
                projector: &mut projector,
                input_columns: &input_columns,
                is_leaf_read: &is_leaf_read,
                dictionary_leaves: &dictionary_leaves,
            };
            let explodes = resolve_explodes(reshaped.explodes, context)?;
            explode_planner = Some(ExplodePlanner::new(explodes, &reshaped.columns));
        }
        let compiled = Self {
            operations,
            explode_planner,
        };
        Ok((compiled, reshaped.columns))
    }

    /// Returns the indices of the input leaves whose chunks are read ahead, in the order of reading.
    pub(super) fn iter_prefetched_leaves(&self) -> impl Iterator<Item = usize> {
        let planner = self.explode_planner.as_ref();
        // In a row group that is kept, a job that encodes reads independently of the transfers.
        let operations = self.operations.iter().filter(move |operation| {
            planner.is_some() || matches!(operation, ColumnOperation::CopyPages(_))
        });
        let length_leaves = planner
            .into_iter()
            .flat_map(ExplodePlanner::iter_length_leaves);
        length_leaves.chain(
            operations
                .flat_map(ColumnOperation::input_leaf_indices)
                .copied(),
        )
    }
}

impl ParquetFile {
    /// Returns the number of rows that `plan` produces from this file.
    ///
    /// It reads only the levels of one leaf of each exploded list, and nothing if the plan has no
    /// explode. A list that a step parses is computed.
    ///
    /// # Errors
    ///
    /// If the input schema of `plan` is not the schema of this file, the levels cannot be read, or
    /// lists that are exploded together differ in length.
    pub fn count_output_rows(&self, plan: &Plan, control: &Control) -> Result<u64> {
        self.check_plan_input(plan)?;
        if plan.preserves_rows() {
            return Ok(self.num_rows());
        }
        let reshaped = schema::reshape_schema(self.columns(), self.dialect(), plan)?;
        let context = SourceContext {
            file: self,
            projector: &mut PlanProjector::new(self, plan),
            input_columns: &describe_input_leaves(self),
            is_leaf_read: &vec![false; self.leaf_count()],
            dictionary_leaves: &list_dictionary_leaves(self, &reshaped.calls),
        };
        let explodes = resolve_explodes(reshaped.explodes, context)?;
        let row_groups = 0..self.row_group_count();
        let row_counts =
            control.install(|| count_exploded_rows(self, &explodes, row_groups, control))?;
        Ok(row_counts[row_counts.len() - 1])
    }
}

/// Returns the number of rows that each of `explodes` produces from the row groups
/// `row_group_indices` of `file`.
pub(super) fn count_exploded_rows(
    file: &ParquetFile,
    explodes: &[ListExplode],
    row_group_indices: Range<usize>,
    control: &Control,
) -> Result<Vec<u64>> {
    let mut totals = vec![0; explodes.len()];
    let row_groups: Vec<_> = RowGroupSlice::iter_range(file, row_group_indices).collect();
    let count_rows = |row_group: &RowGroupSlice| {
        let mut reader = ListLengthReader::new(explodes, row_group.clone(), &totals, control.jobs)?;
        while !reader.is_finished() {
            reader.read_slice(u64::MAX, control)?;
        }
        Result::Ok(reader.get_output_row_counts())
    };
    let results: Vec<Result<_>> = map_parallel(&row_groups, control.jobs, count_rows);
    for row_counts in results {
        for (total, row_count) in totals.iter_mut().zip(row_counts?) {
            *total += row_count;
        }
    }
    Ok(totals)
}

fn resolve_explodes(
    stages: Vec<ExplodeStage>,
    mut context: SourceContext,
) -> Result<Vec<ListExplode>> {
    let stages = stages.into_iter();
    stages
        .map(|stage| ListExplode::new(stage, &mut context))
        .collect()
}

/// Returns the description of each leaf of `file`.
pub(crate) fn describe_input_leaves(file: &ParquetFile) -> Vec<Arc<LeafDescriptor>> {
    schema::map_leaves(file.columns(), |path, leaf| {
        Arc::new(LeafDescriptor::new(path, leaf))
    })
}

/// Returns the sorted indices of the leaves of `file` whose dictionary entries one of `calls` needs
/// to examine only once: JSON text, and the keys of a pivot.
fn list_dictionary_leaves(file: &ParquetFile, calls: &[ResolvedCall]) -> Vec<usize> {
    let find_leaf = |resolved: &ResolvedCall| {
        let node = match resolved.call.function {
            TransformFunction::ParseJson(_) => &resolved.argument,
            TransformFunction::Pivot { .. } => {
                resolved.argument.children.first()?.children.first()?
            }
            TransformFunction::ParseVariant(_) | TransformFunction::ToJson => return None,
        };
        let NodeKind::Leaf(leaf) = &node.kind else {
            return None;
        };
        leaf.input_index
            .filter(|&index| has_dictionary_encoded_chunk(file, index))
    };
    let mut leaf_indices: Vec<_> = calls.iter().filter_map(find_leaf).collect();
    leaf_indices.sort_unstable();
    leaf_indices
}
