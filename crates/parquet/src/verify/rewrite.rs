//! Verifies a rewrite from Parquet to Parquet.

use nestwright_exec::Reshaper;
use nestwright_io::Control;
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{CallHandling, Projection};

use super::annotations::{AnnotationMismatch, find_rewrite_mismatch};
use super::comparison::{Comparison, read_all_rows};
use crate::error::Result;
use crate::file::ParquetFile;
use crate::provenance::Provenance;
use crate::schema::{self, SchemaNode};

/// The checks that one Parquet file is the result of a plan for another.
pub struct RewriteVerifier<'a> {
    input: &'a ParquetFile,
    plan: &'a Plan,
    output: &'a ParquetFile,
    provenance: Provenance,
}

impl<'a> RewriteVerifier<'a> {
    /// Creates the verifier. The caller must have checked that `output` has the fields of the
    /// output schema of `plan`.
    ///
    /// # Errors
    ///
    /// If `plan` cannot be applied to the Parquet schema of `input`.
    pub fn new(input: &'a ParquetFile, plan: &'a Plan, output: &'a ParquetFile) -> Result<Self> {
        Ok(Self {
            input,
            plan,
            output,
            provenance: Provenance::new(input, plan)?,
        })
    }

    /// Returns the first output field with a wrong annotation.
    ///
    /// An unchanged leaf must have the annotation of its input leaf, under a footer that defines
    /// the same meaning for its values. Any other leaf must be annotated as its Arrow type
    /// requires.
    pub fn find_annotation_mismatch(&self) -> Option<AnnotationMismatch> {
        find_rewrite_mismatch(self.input, &self.provenance.columns, self.plan, self.output)
    }

    /// Returns the comparisons that together cover the values of every output leaf, in batches of
    /// at most `max_batch_rows`.
    ///
    /// # Errors
    ///
    /// If a decoder cannot be created for one of the files.
    pub fn build_comparisons<'c>(
        &self,
        max_batch_rows: usize,
        control: &Control<'c>,
    ) -> Result<Vec<Comparison<'c>>> {
        let read_physical_values = |file: &ParquetFile, projection: &Projection| {
            let columns = schema::project_nodes(file.columns(), projection);
            let columns: Vec<_> = columns.iter().map(SchemaNode::to_physical).collect();
            read_all_rows(file, &columns, max_batch_rows, control)
        };
        let decode_changed_leaves = |mut projection: Projection| -> Result<_> {
            let plan = self.plan.project_output(&mut projection)?;
            let (plan, input_batches) =
                self.input
                    .read_projected(&plan, max_batch_rows, u64::MAX, control)?;
            let output_columns = schema::project_nodes(self.output.columns(), &projection);
            Ok(Comparison {
                expected: Box::new(Reshaper::new(&plan).reader(input_batches)),
                actual: read_all_rows(self.output, &output_columns, max_batch_rows, control)?,
            })
        };
        // The rows of every leaf then depend on a call, which does not accept physical values.
        if self.provenance.explodes_computed_list {
            return Ok(vec![decode_changed_leaves(Projection::All)?]);
        }
        let mut comparisons = Vec::new();
        if let Some(mut unchanged_leaves) = self.provenance.get_unchanged_projection() {
            let (input_leaves, plan) = self
                .plan
                .project_output(&mut unchanged_leaves)?
                .prune_input()?;
            let input_batches = read_physical_values(self.input, &input_leaves)?;
            // A cast that remains in this plan only supplies the lengths of an exploded list.
            let plan = plan.with_input_types(input_batches.schema(), CallHandling::Remove);
            comparisons.push(Comparison {
                expected: Box::new(Reshaper::new(&plan).reader(input_batches)),
                actual: read_physical_values(self.output, &unchanged_leaves)?,
            });
        }
        if let Some(changed_leaves) = self.provenance.get_changed_projection() {
            comparisons.push(decode_changed_leaves(changed_leaves)?);
        }
        Ok(comparisons)
    }
}
