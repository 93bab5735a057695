//! Numbers the rows of the tables across all inputs, before any is written.

use std::collections::HashMap;

use nestwright_exec::relational::Relationalizer;
use nestwright_io::Control;
use nestwright_io::digest::Digest;
use nestwright_schema_ops::relational::RelationalPlan;

use super::splitter::{InputPosition, TableSplitter};
use crate::error::{Error, Result, ResultExt};
use crate::parallelism::limit_file_threads;

use crate::scan::scan_in_order;
use crate::task::TaskInput;

/// Returns the position of each of `inputs`, which are in path order, by its relative path.
///
/// It counts the rows of every input but the last, unless the run is dry or `tables` has no ids.
pub(super) fn compute_positions(
    splitter: &TableSplitter,
    inputs: &[TaskInput],
    tables: &RelationalPlan,
    control: &Control,
) -> Result<HashMap<String, InputPosition>> {
    let table_count = tables.tables().len();
    let mut first_row_ids = vec![vec![0; table_count]];
    if table_count > 1 && !splitter.context.options.dry_run {
        scan_in_order(
            inputs[..inputs.len() - 1].iter(),
            control,
            |input, control| {
                let control = limit_file_threads(control, input.size(), inputs.len());
                count_rows(splitter, input, &control).with_path(input)
            },
            |row_counts| {
                let last_ids = &first_row_ids[first_row_ids.len() - 1];
                let next_ids = last_ids
                    .iter()
                    .zip(row_counts)
                    .map(|(id, count)| id + count);
                first_row_ids.push(next_ids.collect());
                Ok(())
            },
        )?;
    }

    let mut first_row_ids = first_row_ids.into_iter();
    let mut digest = Digest::new();
    let mut positions = HashMap::with_capacity(inputs.len());
    for input in inputs {
        let position = InputPosition {
            digest: digest.finish(),
            first_row_ids: first_row_ids.next().unwrap_or_default(),
        };
        positions.insert(input.relative_path().to_owned(), position);
        if let Some(input) = input.as_file() {
            digest
                .add_value(&input.file.relative_path)
                .add_value(&input.file.metadata.version);
        }
    }
    Ok(positions)
}

/// Returns the number of rows of each table in `input`. It may be 0 for a table without children.
fn count_rows(splitter: &TableSplitter, input: &TaskInput, control: &Control) -> Result<Vec<u64>> {
    let opened = splitter.open_input(input, control)?;
    let Some(file) = opened.reader.parquet_file() else {
        let (plan, batches) = splitter.read_batches(opened, None, control)?;
        let mut relationalizer = Relationalizer::new(&plan);
        for batch in batches {
            relationalizer.split_batch(&batch?, |_| Ok::<_, Error>(()))?;
        }
        return Ok(relationalizer.next_row_ids().to_vec());
    };
    let context = &splitter.context;
    let plan = splitter.get_tables(&opened.cached_plan.plan)?;
    let mut row_counts = vec![0; plan.tables().len()];
    for (index, table) in plan.tables().iter().enumerate() {
        if table.has_children() {
            let table_plan = context
                .plans
                .bind_plan(plan.plan_table(index), input.relative_path())?;
            row_counts[index] = file.count_output_rows(&table_plan, control)?;
        }
    }
    Ok(row_counts)
}
