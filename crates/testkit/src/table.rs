//! Tables of plain values, for comparing results independently of their Arrow layout.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema};

use crate::cell::Cell;

/// A schema and its rows, in a form that can be compared.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The schema, as a row in which every column is null.
    pub(crate) prototype: Cell,
    pub(crate) rows: Vec<Cell>,
}

impl Table {
    /// Returns the rows of `batches`. Panics unless each has the fields of `schema`.
    pub fn from_batches(schema: &Schema, batches: &[RecordBatch]) -> Self {
        let mut prototype = Cell::new_null(&Field::new_struct("", schema.fields().clone(), false));
        prototype.value = Some(String::new());
        let mut rows = Vec::new();
        for batch in batches {
            assert_eq!(batch.schema().fields(), schema.fields());
            for row_index in 0..batch.num_rows() {
                let mut row = prototype.clone();
                row.read_struct(batch.columns(), row_index);
                rows.push(row);
            }
        }
        Self { prototype, rows }
    }

    /// Returns the rows of `batch`.
    pub fn from_batch(batch: &RecordBatch) -> Self {
        Self::from_batches(&batch.schema(), std::slice::from_ref(batch))
    }

    /// Returns a table of the rows whose indices are in `ranges`.
    pub fn select_rows(&self, ranges: &[Range<usize>]) -> Self {
        let rows = ranges.iter().flat_map(|range| &self.rows[range.clone()]);
        Self {
            prototype: self.prototype.clone(),
            rows: rows.cloned().collect(),
        }
    }

    /// Describes the first difference from `expected`. Returns `None` if the tables are equal.
    pub fn find_difference(&self, expected: &Self) -> Option<String> {
        if self.prototype != expected.prototype {
            return Some(format!(
                "the schemas differ\n  actual:   {}\n  expected: {}",
                self.prototype.format_type(),
                expected.prototype.format_type()
            ));
        }
        for (index, (actual, expected)) in self.rows.iter().zip(&expected.rows).enumerate() {
            if actual != expected {
                return Some(format!(
                    "row {index} differs\n  actual:   {actual}\n  expected: {expected}"
                ));
            }
        }
        let actual_count = self.rows.len();
        let expected_count = expected.rows.len();
        (actual_count != expected_count)
            .then(|| format!("expected {expected_count} rows, found {actual_count}"))
    }
}

/// Returns each row of `batch` as text, such as `{a: 1, s: {b: null}, l: [x, y]}`.
pub fn format_rows(batch: &RecordBatch) -> Vec<String> {
    Table::from_batch(batch)
        .rows
        .iter()
        .map(Cell::to_string)
        .collect()
}
