//! The explode stage: one output row for each element of a list, in batches of bounded size.

mod cursor;
mod row_runs;
mod row_sizes;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{ArrowError, DataType, Fields, SchemaRef};
use nestwright_schema_ops::plan::{Explode, FieldIndex, Shape};

use self::cursor::ListLocation;
pub(crate) use self::cursor::{BatchSize, ExplodeCursor};
use crate::error::{CompileError, Error};
use crate::take::build_struct;

/// A compiled explode stage. It validates the types of each output, so an invalid output schema in
/// the plan is an error.
#[derive(Debug)]
pub(crate) struct Exploder {
    /// One or more lists, which are exploded side by side.
    lists: Vec<ListLocation>,
    drop_empty: bool,
    has_index: bool,
    output_schema: SchemaRef,
}

impl Exploder {
    /// Compiles `stage`. It fails unless it has lists, whose ancestors are all structs.
    pub(crate) fn new(stage: &Explode) -> Result<Self, CompileError> {
        let inputs = &stage.inputs;
        let is_struct_field =
            |index| matches!(inputs.shape(inputs.parent(index)), Shape::Struct(_));
        let mut lists = Vec::with_capacity(stage.lists.len());
        for &list in &stage.lists {
            if list.index() >= inputs.field_count()
                || !matches!(inputs.shape(list), Shape::List(_))
                || !inputs
                    .iter_between(FieldIndex::ROW, list)
                    .all(is_struct_field)
            {
                return Err(CompileError::InvalidPlan(format!(
                    "the exploded field {} is not a list whose ancestors are all structs",
                    list.index()
                )));
            }
            lists.push(ListLocation {
                positions: inputs.list_positions(list),
                path: inputs.format_path(list),
            });
        }
        if lists.is_empty() {
            return Err(CompileError::InvalidPlan(
                "an explode stage has no list".into(),
            ));
        }
        Ok(Self {
            lists,
            drop_empty: stage.drop_empty,
            has_index: stage.has_index,
            output_schema: stage.output.clone(),
        })
    }

    /// Returns a cursor at the start of `batch`, which must have the stage's input types. It fails
    /// if the lists have different lengths in a row.
    pub(crate) fn create_cursor(
        &self,
        batch: RecordBatch,
        batch_size: BatchSize,
    ) -> Result<ExplodeCursor, Error> {
        ExplodeCursor::new(batch, &self.lists, batch_size)
    }

    /// Returns the next output batch of `cursor`. It is empty only if `cursor` is then finished.
    pub(crate) fn next_batch(&self, cursor: &mut ExplodeCursor) -> Result<RecordBatch, Error> {
        cursor.advance_batch(self.drop_empty);
        self.build_batch(cursor).map_err(|cause| Error::Arrow {
            path: self.lists[0].path.clone(),
            cause,
        })
    }

    fn build_batch(&self, cursor: &ExplodeCursor) -> Result<RecordBatch, ArrowError> {
        let fields = self.output_schema.fields();
        let mut columns =
            self.build_columns(cursor, cursor.input_columns(), fields, &mut Vec::new())?;
        if self.has_index {
            columns.push(cursor.build_index_column());
        }
        let row_count = cursor.current_runs().row_count();
        let options = RecordBatchOptions::new().with_row_count(Some(row_count));
        RecordBatch::try_new_with_options(self.output_schema.clone(), columns, &options)
    }

    /// Returns the arrays of `output_fields` for the current rows of `cursor`: `input_arrays`
    /// repeated, with each list replaced by its elements. `positions` is the location of their
    /// parent.
    fn build_columns(
        &self,
        cursor: &ExplodeCursor,
        input_arrays: &[ArrayRef],
        output_fields: &Fields,
        positions: &mut Vec<usize>,
    ) -> Result<Vec<ArrayRef>, ArrowError> {
        let runs = cursor.current_runs();
        let mut columns = Vec::with_capacity(output_fields.len());
        for (position, (array, field)) in input_arrays.iter().zip(output_fields).enumerate() {
            positions.push(position);
            let is_inside_array = |list: &ListLocation| list.positions.starts_with(positions);
            let list_index = self.lists.iter().position(is_inside_array);
            columns.push(
                match (list_index, array.as_struct_opt(), field.data_type()) {
                    (None, ..) => runs.repeat_array(array.as_ref())?,
                    (Some(_), Some(parent), DataType::Struct(fields)) => {
                        let children =
                            self.build_columns(cursor, parent.columns(), fields, positions)?;
                        build_struct(
                            fields,
                            children,
                            runs.repeat_nulls(parent)?,
                            runs.row_count(),
                        )?
                    }
                    (Some(list_index), _, output_type) => {
                        rename_entry_fields(cursor.take_elements(list_index)?, output_type)?
                    }
                },
            );
            positions.pop();
        }
        Ok(columns)
    }
}

/// Returns `elements` with `output_type`, in which the fields of a map's entries are renamed to
/// `key` and `value`.
fn rename_entry_fields(elements: ArrayRef, output_type: &DataType) -> Result<ArrayRef, ArrowError> {
    match (output_type, elements.as_struct_opt()) {
        (DataType::Struct(fields), Some(entries)) if fields != entries.fields() => {
            let children = entries.columns().to_vec();
            build_struct(fields, children, entries.nulls().cloned(), entries.len())
        }
        _ => Ok(elements),
    }
}
