//! Input builders and assertions that the test modules share.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{Schema, SchemaRef};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use nestwright::{BatchError, Diagnostic, DiagnosticKind, Flatten, Format, Recipe, Reshaper, text};
use nestwright_parquet::{Control, Error as ParquetError, Options, ParquetFile, Rewriter};
use nestwright_testkit::{Table, format_rows};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

pub(crate) fn parse_schema(ddl: &str) -> SchemaRef {
    Arc::new(text::parse_ddl(ddl).unwrap())
}

/// Parses `json_rows`, which are JSON objects separated by one space, into a batch of `schema`.
pub(crate) fn parse_batch_with_schema(schema: SchemaRef, json_rows: &str) -> RecordBatch {
    let lines = Arc::new(Bytes::from(json_rows.replace("} {", "}\n{")));
    Format::JsonLines
        .read(lines, Some(schema), &Control::default())
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
}

/// Calls [`parse_batch_with_schema`] with the schema that `ddl` describes.
pub(crate) fn parse_batch(ddl: &str, json_rows: &str) -> RecordBatch {
    parse_batch_with_schema(parse_schema(ddl), json_rows)
}

/// Returns a recipe with one `flatten` step that has the default options.
pub(crate) fn build_flatten_recipe() -> Recipe {
    Recipe::new().flatten(Flatten::new())
}

/// Applies `recipe` to `input` with the in-memory back end, and validates the output arrays.
pub(crate) fn apply_in_memory(
    input: &RecordBatch,
    recipe: &Recipe,
) -> Result<RecordBatch, BatchError> {
    let output = Reshaper::new(&recipe.plan(input.schema()).unwrap()).apply(input)?;
    for column in output.columns() {
        column.to_data().validate_full().unwrap();
    }
    Ok(output)
}

/// Encodes `batch` as a Parquet file with the `parquet` crate.
pub(crate) fn write_parquet(batch: &RecordBatch) -> Bytes {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap().into()
}

/// Decodes the Parquet file `file` into one batch with the `parquet` crate.
pub(crate) fn read_parquet(file: Bytes) -> RecordBatch {
    let reader = ParquetRecordBatchReader::try_new(file, 1024).unwrap();
    let schema = reader.schema();
    let batches = reader.collect::<Result<Vec<_>, _>>().unwrap();
    concat_batches(&schema, &batches).unwrap()
}

/// Applies `recipe` to the file `input` with the Parquet back end, and returns the decoded output.
pub(crate) fn rewrite_parquet(input: Bytes, recipe: &Recipe) -> Result<RecordBatch, ParquetError> {
    let file = ParquetFile::open(Arc::new(input))?;
    let plan = recipe.plan(file.schema().clone()).unwrap();
    let mut output = Vec::new();
    Rewriter::new(&file, &plan, &Options::default())?.write(&mut output, &Control::default())?;
    Ok(read_parquet(output.into()))
}

/// Asserts that both back ends produce `expected_rows` and the same schema. Returns that schema.
#[track_caller]
pub(crate) fn assert_output(
    input: &RecordBatch,
    recipe: &Recipe,
    expected_rows: &[&str],
) -> Schema {
    let memory_output = apply_in_memory(input, recipe).unwrap();
    assert_eq!(format_rows(&memory_output), expected_rows);
    let parquet_output = rewrite_parquet(write_parquet(input), recipe).unwrap();
    assert_eq!(
        Table::from_batch(&parquet_output).find_difference(&Table::from_batch(&memory_output)),
        None
    );
    memory_output.schema_ref().as_ref().clone()
}

/// Asserts that planning `recipe` fails with `expected_kind`, both for the schema of `input` and
/// for the schema of its Parquet file. Returns the first diagnostic, which is the same for both.
#[track_caller]
pub(crate) fn assert_rejected(
    input: &RecordBatch,
    recipe: &Recipe,
    expected_kind: DiagnosticKind,
) -> Diagnostic {
    let file = ParquetFile::open(Arc::new(write_parquet(input))).unwrap();
    let error = recipe.plan(input.schema()).unwrap_err();
    assert_eq!(error.kind(), expected_kind, "{error}");
    assert_eq!(recipe.plan(file.schema().clone()).unwrap_err(), error);
    error.mistakes()[0].clone()
}

/// Asserts that each of `expected_tokens` is a whole word, path or number in `text`.
#[track_caller]
pub(crate) fn assert_contains_tokens(text: &str, expected_tokens: &[&str]) {
    let is_delimiter = |character: char| !character.is_alphanumeric() && !"._".contains(character);
    let tokens: Vec<_> = text
        .split(is_delimiter)
        .map(|token| token.trim_end_matches('.'))
        .collect();
    for expected in expected_tokens {
        assert!(tokens.contains(expected), "{expected:?} is not in {text:?}");
    }
}
