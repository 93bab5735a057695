//! Runs the plan of a scan, and passes the visible values of its fields to an accumulator.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use nestwright_schema_ops::plan::Scan;

use super::accumulator::ScanAccumulator;
use crate::error::Error;
use crate::list::ListParts;
use crate::reshaper::Reshaper;
use crate::visibility::ParentArray;

/// A [`Scan`] that was compiled for Arrow batches. It is cheap to clone, and threads can share it.
#[derive(Clone, Debug)]
pub struct Scanner {
    scan: Arc<Scan>,
    reshaper: Reshaper,
}

impl Scanner {
    /// Compiles `scan`. If that fails, every batch returns the error.
    pub fn new(scan: &Scan) -> Self {
        Self {
            scan: Arc::new(scan.clone()),
            reshaper: Reshaper::new(&scan.plan),
        }
    }

    /// Adds the values in `batch` of the fields of the scan to `accumulator`. `batch` is input for
    /// the scan's plan, and its first row has the index `first_row`.
    ///
    /// # Errors
    ///
    /// If an earlier step fails, a value is malformed, or there are too many keys.
    pub fn scan_batch(
        &self,
        batch: &RecordBatch,
        first_row: u64,
        accumulator: &mut ScanAccumulator,
    ) -> Result<(), Error> {
        let mut outputs = self.reshaper.starting_at_row(first_row).batches(batch);
        while let Some(output) = outputs.next().transpose()? {
            for field in &self.scan.fields {
                let positions = self.scan.outputs.list_positions(field.argument);
                let column = output.column(positions[0]);
                let state = accumulator.get_or_add_field(&self.scan, &field.path)?;
                visit_descendant(
                    column,
                    &positions[1..],
                    &ParentArray::ROW,
                    &mut |array, parent| {
                        parent.visit_child(array, &field.path, |array| state.add_array(array))
                    },
                )
                .map_err(|error| outputs.with_input_row(error))?;
                state.check_limits(&field.path)?;
            }
        }
        Ok(())
    }
}

/// Calls `visit` with the array at `positions` inside `array`, and with its parent. `array` is a
/// child of `parent`.
fn visit_descendant(
    array: &ArrayRef,
    positions: &[usize],
    parent: &ParentArray,
    visit: &mut dyn FnMut(&ArrayRef, &ParentArray) -> Result<(), Error>,
) -> Result<(), Error> {
    let Some((&position, child_positions)) = positions.split_first() else {
        return visit(array, parent);
    };
    let lists = ListParts::from_array(array).map(ListParts::trim_values);
    let child = match &lists {
        Some(lists) => lists.values(),
        None => array.as_struct().column(position),
    };
    let this_array = ParentArray {
        nulls: array.nulls(),
        lists: lists.as_ref(),
        parent: Some(parent),
    };
    visit_descendant(child, child_positions, &this_array, visit)
}
