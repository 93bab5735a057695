//! The first output rows of a recipe for an input.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use nestwright_exec::Reshaper;
use nestwright_formats::Format;
use nestwright_io::Control;
use nestwright_schema_ops::{Conform, Recipe};

use super::source::{InputOptions, InputSource};
use crate::error::{Result, ResultExt};
use crate::plan::adapt::{ReadRequest, adapt_plan, check_inference};
use crate::plan::cache::{PlanCache, read_file_schemas};
use crate::plan::union::SchemaUnion;
use crate::read::inference::UnreadableFiles;
use crate::read::reader::InputReader;
use crate::table::data_file::DataFile;

/// For fewer rows than this, IPC and JSON Lines are decoded on one thread, because more threads
/// would decode rows that are not needed. The Parquet reader limits that itself.
const MIN_PARALLEL_ROW_COUNT: usize = 1 << 16;

/// A schema, and batches that have it.
pub(super) struct Rows {
    pub(super) schema: SchemaRef,
    pub(super) batches: Vec<RecordBatch>,
}

/// Returns the first `row_limit` output rows of `recipe`, with the fields of all files.
///
/// `output_format` is the format that the caller will write them as, if any.
pub(super) fn read_head(
    options: &InputOptions,
    recipe: &Recipe,
    row_limit: usize,
    output_format: Option<Format>,
    control: &Control,
) -> Result<Rows> {
    let mut request = ReadRequest {
        output_format,
        row_limit,
    };
    let input = options.resolve_input()?;
    let (source, plans) = options.open_source(input, recipe, UnreadableFiles::Skip, control)?;
    let (files, json_schema) = match source {
        InputSource::Files { files, json_schema } => (files, json_schema),
        InputSource::Pipe { pipe, reader } => {
            return read_first_rows(*reader, "", &plans, request, control).with_path(pipe);
        }
    };

    let mut union = SchemaUnion::default();
    let mut rows_by_file = Vec::new();
    for file in &files {
        let reader = InputReader::from_file(file, json_schema.as_ref(), control)?;
        let rows = read_first_rows(reader, &file.relative_path, &plans, request, control)
            .with_path(&file.location)?;
        union
            .add_schema(&rows.schema, &file.location.to_string())
            .with_path(&file.location)?;
        request.row_limit -= rows
            .batches
            .iter()
            .map(RecordBatch::num_rows)
            .sum::<usize>();
        rows_by_file.push(rows);
        if request.row_limit == 0 {
            break;
        }
    }
    // JSON Lines files all have the same schema.
    if json_schema.is_none() {
        add_output_schemas(&mut union, &files[rows_by_file.len()..], &plans, control);
    }
    plans.check_paths_matched(&files)?;

    let schema = union.into_schema();
    let mut batches = Vec::new();
    for (file, rows) in files.iter().zip(rows_by_file) {
        batches.extend(conform_rows(rows, &schema).with_path(&file.location)?);
    }
    Ok(Rows { schema, batches })
}

/// Adds the output schemas of `files` to `union`. It ignores errors and conflicting columns.
fn add_output_schemas(
    union: &mut SchemaUnion,
    files: &[DataFile],
    plans: &PlanCache,
    control: &Control,
) {
    let schemas = read_file_schemas(&Vec::from_iter(files), None, control);
    let mut visited = HashSet::new();
    for (file, schema) in files.iter().zip(&schemas) {
        if let Ok(schema) = schema
            && visited.insert(Arc::as_ptr(schema))
            && let Ok(cached_plan) = plans.get_plan(schema)
        {
            union.add_compatible_columns(cached_plan.plan.output(), &file.location.to_string());
        }
    }
}

/// Returns up to `request.row_limit` output rows of `reader`, the input at `relative_path`.
fn read_first_rows(
    mut reader: InputReader,
    relative_path: &str,
    plans: &PlanCache,
    request: ReadRequest,
    control: &Control,
) -> Result<Rows> {
    let mut control = *control;
    if request.row_limit < MIN_PARALLEL_ROW_COUNT && reader.parquet_file().is_none() {
        control.jobs = 1;
    }
    check_inference(reader.json_schema(), plans, None)?;
    let plan = plans.get_plan(reader.schema())?.plan.clone();
    let plan = adapt_plan(plan, &mut reader, plans, request, &control)?;
    let plan = plans.bind_plan(plan, relative_path)?;
    let (plan, mut input_batches) = reader.read_batches(&plan, request.row_limit, &control)?;
    let reshaper = Reshaper::new(&plan);

    let mut batches = Vec::new();
    let mut remaining_count = request.row_limit;
    let mut first_row_index = 0;
    while remaining_count > 0
        && let Some(input_batch) = input_batches.next().transpose()?
    {
        // The batch is reshaped in slices, so that a cast fails only for a row that is returned.
        let mut offset = 0;
        while remaining_count > 0 && offset < input_batch.num_rows() {
            let slice = slice_batch(&input_batch, offset, remaining_count);
            let mut output_batches = reshaper.starting_at_row(first_row_index).batches(&slice);
            while remaining_count > 0
                && let Some(output_batch) = output_batches.next().transpose()?
            {
                let output_batch = slice_batch(&output_batch, 0, remaining_count);
                remaining_count -= output_batch.num_rows();
                batches.push(output_batch);
            }
            offset += slice.num_rows();
            first_row_index += slice.num_rows() as u64;
        }
    }
    Ok(Rows {
        schema: reshaper.schema().clone(),
        batches,
    })
}

/// Returns up to `max_row_count` rows of `batch` from `offset` on.
fn slice_batch(batch: &RecordBatch, offset: usize, max_row_count: usize) -> RecordBatch {
    let row_count = max_row_count.min(batch.num_rows() - offset);
    // Slicing takes time for each nested field, which a whole batch does not need.
    if row_count == batch.num_rows() {
        batch.clone()
    } else {
        batch.slice(offset, row_count)
    }
}

/// Converts the `rows` of one file to `schema`, which has the fields of all files.
fn conform_rows(rows: Rows, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
    if rows.batches.is_empty() || rows.schema.fields() == schema.fields() {
        return Ok(rows.batches);
    }
    let plan = Recipe::new()
        .conform(Conform::new(schema.clone()))
        .plan(rows.schema)?;
    let reshaper = Reshaper::new(&plan);
    rows.batches
        .iter()
        .map(|batch| Ok(reshaper.apply(batch)?))
        .collect()
}
