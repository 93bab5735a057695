//! Splits batches into the tables of a [`RelationalPlan`].

use std::sync::Arc;

use arrow_array::RecordBatch;
use nestwright_schema_ops::relational::RelationalPlan;

use crate::error::Error;
use crate::reshaper::Reshaper;

/// Splits consecutive batches into tables. Row ids continue from one batch to the next.
///
/// ```
/// use std::sync::Arc;
///
/// use arrow_array::types::Int32Type;
/// use arrow_array::{ArrayRef, ListArray, RecordBatch};
/// use nestwright_exec::relational::Relationalizer;
/// use nestwright_schema_ops::Recipe;
/// use nestwright_schema_ops::relational::Relationalize;
///
/// let scores = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(7), Some(9)])]);
/// let batch = RecordBatch::try_from_iter([("scores", Arc::new(scores) as ArrayRef)])?;
///
/// let plan = Relationalize::new().plan(&Recipe::new().plan(batch.schema())?)?;
/// let tables = Relationalizer::new(&plan).apply(&batch)?;
/// assert_eq!((&*tables[1].name, tables[1].batch.num_rows()), ("root__scores", 2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Relationalizer {
    /// Computes the root's nested rows. It is positioned at the next input row.
    rows: Reshaper,
    tables: Vec<CompiledTable>,
    /// For each table, the id of its next row.
    next_row_ids: Vec<u64>,
}

#[derive(Clone, Debug)]
struct CompiledTable {
    name: Arc<str>,
    output: Reshaper,
    /// The index of each child table, and the reshaper that computes its nested rows.
    children: Vec<(usize, Reshaper)>,
}

/// Consecutive rows of one table.
#[derive(Clone, Debug, PartialEq)]
pub struct TableBatch {
    /// The index of the table among [`RelationalPlan::tables`].
    pub table_index: usize,
    /// The name of the table.
    pub name: Arc<str>,
    /// The rows.
    pub batch: RecordBatch,
}

impl Relationalizer {
    /// Compiles `plan`. The row ids of every table start at 0.
    pub fn new(plan: &RelationalPlan) -> Self {
        let mut tables: Vec<CompiledTable> = Vec::with_capacity(plan.tables().len());
        for (table_index, table) in plan.tables().iter().enumerate() {
            if let Some((parent_index, explode_plan)) =
                table.parent_index().zip(table.explode_plan())
            {
                let children = &mut tables[parent_index].children;
                children.push((table_index, Reshaper::new(explode_plan)));
            }
            tables.push(CompiledTable {
                name: table.name().into(),
                output: Reshaper::new(table.output_plan()),
                children: Vec::new(),
            });
        }
        Self {
            rows: Reshaper::new(plan.rows_plan()),
            next_row_ids: vec![0; tables.len()],
            tables,
        }
    }

    /// Sets the id of the next row of each table, in the order of [`RelationalPlan::tables`].
    #[must_use]
    pub fn starting_at_row_ids(mut self, row_ids: &[u64]) -> Self {
        for (next_row_id, &row_id) in self.next_row_ids.iter_mut().zip(row_ids) {
            *next_row_id = row_id;
        }
        self
    }

    /// Returns the id of the next row of each table, in the order of [`RelationalPlan::tables`].
    pub fn next_row_ids(&self) -> &[u64] {
        &self.next_row_ids
    }

    /// Returns the reshaper of [`RelationalPlan::rows_plan`], which counts the invalid values.
    pub fn rows_reshaper(&self) -> &Reshaper {
        &self.rows
    }

    /// Returns the rows that `batch` adds to the tables. A table may have any number of batches,
    /// and a parent row precedes its children.
    ///
    /// # Errors
    ///
    /// As for [`Reshaper::apply`]. The row ids are then unchanged.
    pub fn apply(&mut self, batch: &RecordBatch) -> Result<Vec<TableBatch>, Error> {
        let first_row_ids = self.next_row_ids.clone();
        let mut outputs = Vec::new();
        let result = self.split_batch(batch, |output| {
            outputs.push(output);
            Ok(())
        });
        if result.is_err() {
            self.next_row_ids = first_row_ids;
        }
        result.map(|()| outputs)
    }

    /// Like [`apply`](Self::apply), but passes each output to `consume` as soon as it is computed.
    /// The outputs are bounded in size as those of [`Reshaper::batches`].
    ///
    /// # Errors
    ///
    /// As for [`Reshaper::apply`], or the first error of `consume`.
    pub fn split_batch<E: From<Error>>(
        &mut self,
        batch: &RecordBatch,
        mut consume: impl FnMut(TableBatch) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut root_batches = self.rows.batches(batch);
        for rows in &mut root_batches {
            self.split_rows(0, &rows?, &mut consume)?;
        }
        self.rows = root_batches.next_reshaper();
        Ok(())
    }

    /// Outputs `rows`, the next nested rows of the table at `table_index`, and their descendants.
    fn split_rows<E: From<Error>>(
        &mut self,
        table_index: usize,
        rows: &RecordBatch,
        consume: &mut impl FnMut(TableBatch) -> Result<(), E>,
    ) -> Result<(), E> {
        let first_row_id = self.next_row_ids[table_index];
        self.next_row_ids[table_index] += rows.num_rows() as u64;
        let table = &self.tables[table_index];
        consume(TableBatch {
            table_index,
            name: table.name.clone(),
            batch: table.output.starting_at_row(first_row_id).apply(rows)?,
        })?;
        for position in 0..self.tables[table_index].children.len() {
            let (child_index, explode) = &self.tables[table_index].children[position];
            let child_index = *child_index;
            for child_rows in explode.starting_at_row(first_row_id).batches(rows) {
                self.split_rows(child_index, &child_rows?, consume)?;
            }
        }
        Ok(())
    }
}
