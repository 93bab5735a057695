//! Selects the unit of INT96 timestamps, for which the format has no annotation.
//!
//! Nanoseconds keep every digit, but cover only the years 1677 to 2262. A leaf with a value outside
//! that range, such as the common 9999-12-31, is read as microseconds. Only the values show this,
//! so the leaf is scanned before it is decoded.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_schema::{DataType, TimeUnit};
use nestwright_io::Control;
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::Projection;

use super::pages::{ChunkPageReader, LeafDescriptor};
use crate::error::Result;
use crate::file::ParquetFile;
use crate::provenance::Provenance;
use crate::schema::{self, Annotation, SchemaNode};
use crate::types::decode_int96_nanos;

/// The values that a caller is going to decode.
#[derive(Clone, Copy, Debug)]
pub enum DecodeScope<'a> {
    /// All columns.
    File,
    /// The leaves that a [`Rewriter`](crate::Rewriter) decodes for this plan.
    Rewrite(&'a Plan),
    /// The leaves that this plan reads, in this many rows from the start of the file.
    Rows(&'a Plan, u64),
}

impl ParquetFile {
    /// Scans the INT96 leaves in `scope` for values outside the range of nanosecond timestamps.
    ///
    /// Returns the file with microseconds as the unit of those leaves, or `None` if there are none.
    /// That file has a different schema, so the recipe must be planned again.
    pub fn resolve_int96_units(
        &self,
        scope: DecodeScope,
        control: &Control,
    ) -> Result<Option<Self>> {
        if find_nanosecond_leaves(self.columns()).is_empty() {
            return Ok(None);
        }
        let (projection, row_limit) = match scope {
            DecodeScope::File => (Projection::All, u64::MAX),
            DecodeScope::Rows(plan, row_limit) => (get_input_projection(plan)?, row_limit),
            DecodeScope::Rewrite(plan) => {
                let Some(mut changed_leaves) =
                    Provenance::new(self, plan)?.get_changed_projection()
                else {
                    return Ok(None);
                };
                let decoding_plan = plan.project_output(&mut changed_leaves)?;
                (get_input_projection(&decoding_plan)?, u64::MAX)
            }
        };
        let mut microsecond_leaves = BTreeSet::new();
        for leaf in find_nanosecond_leaves(&schema::project_nodes(self.columns(), &projection)) {
            if self.exceeds_nanosecond_range(&leaf, row_limit, control)? {
                microsecond_leaves.insert(leaf.column_index);
            }
        }
        if microsecond_leaves.is_empty() {
            return Ok(None);
        }
        Self::open_with_units(self.source().clone(), &microsecond_leaves).map(Some)
    }

    /// Returns whether `leaf` has a value outside the range of nanosecond timestamps, in the row
    /// groups that contain the first `row_limit` rows.
    fn exceeds_nanosecond_range(
        &self,
        leaf: &Arc<LeafDescriptor>,
        row_limit: u64,
        control: &Control,
    ) -> Result<bool> {
        let is_out_of_range = |value: &[u8; 12]| i64::try_from(decode_int96_nanos(value)).is_err();
        let mut scanned_row_count = 0;
        for (row_group_index, row_group) in self.footer().row_groups.iter().enumerate() {
            if scanned_row_count >= row_limit {
                break;
            }
            scanned_row_count = scanned_row_count.saturating_add(row_group.row_count);
            let mut pages = ChunkPageReader::new(self, leaf.clone(), row_group_index, 1);
            while let Some(page) = pages.read_next_page()? {
                control.check_cancelled()?;
                let plain_values = leaf.get_plain_values(&page).unwrap_or_default();
                let (values, _) = plain_values.as_chunks();
                if values.iter().any(is_out_of_range) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// Returns the input leaves that `plan` reads.
fn get_input_projection(plan: &Plan) -> Result<Projection> {
    let (projection, _) = plan.prune_input()?;
    Ok(projection)
}

/// Returns the INT96 leaves of `columns` that have the default unit.
fn find_nanosecond_leaves(columns: &[SchemaNode]) -> Vec<Arc<LeafDescriptor>> {
    let mut leaves = Vec::new();
    schema::for_each_leaf(columns, |ancestors, leaf| {
        let node = ancestors[ancestors.len() - 1];
        if leaf.input_index.is_some()
            && *node.field.data_type() == DataType::Timestamp(TimeUnit::Nanosecond, None)
            && Annotation::from_encoded(&node.annotation).is_int96()
        {
            leaves.push(Arc::new(LeafDescriptor::new(ancestors, leaf)));
        }
    });
    leaves
}
