//! Tests of whole files, and their fixtures. They are inside the crate because they modify footers
//! and pages in ways that no writer does.

mod batches;
mod child_tables;
mod compatibility;
mod corruption;
mod explode;
mod limits;
mod memory;
mod merge;
mod metadata;
mod pivot;
mod routes;
mod row_group_plans;
mod transform;
mod variant;
mod widen;

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{Schema, SchemaRef};
use bytes::Bytes;
use nestwright_exec::Reshaper;
use nestwright_io::{Control, Options};
use nestwright_schema_ops::{Plan, Recipe, text};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

use crate::error::Result;
use crate::file::ParquetFile;
use crate::footer::{Footer, MAGIC};
use crate::rewrite::Rewriter;
use crate::thrift::fields::{column_chunk, file_metadata, row_group};
use crate::thrift::{FieldValue, ListBuilder, ThriftReader, WireType, patch_struct};
use crate::writer::Route;

fn parse_schema(ddl: &str) -> SchemaRef {
    Schema::new(text::parse_ddl(ddl).unwrap().fields().clone()).into()
}

/// Parses the JSON objects in `json` as one batch of `schema`.
fn parse_batch(schema: SchemaRef, json: &str) -> RecordBatch {
    let mut reader = arrow_json::ReaderBuilder::new(schema)
        .with_batch_size(1 << 20)
        .build(json.as_bytes())
        .unwrap();
    reader.next().unwrap().unwrap()
}

/// Writes `batch` with the `parquet` crate.
fn write_batch(batch: &RecordBatch, properties: WriterPropertiesBuilder) -> Bytes {
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap().into()
}

/// Returns a Parquet file with the schema `ddl` and the rows `json`.
fn write_json_rows(ddl: &str, json: &str) -> Bytes {
    write_batch(
        &parse_batch(parse_schema(ddl), json),
        WriterProperties::builder(),
    )
}

/// Reads the file `name` of the `testdata` directory.
fn read_sample(name: &str) -> Bytes {
    let path = format!(
        "{}/../../testdata/{name}.parquet",
        env!("CARGO_MANIFEST_DIR")
    );
    std::fs::read(path).unwrap().into()
}

fn open_file(bytes: &Bytes) -> Result<ParquetFile> {
    ParquetFile::open(Arc::new(bytes.clone()))
}

fn compile_rewriter(bytes: &Bytes, recipe: &Recipe, options: &Options) -> Result<Rewriter> {
    let file = open_file(bytes)?;
    Rewriter::new(&file, &recipe.plan(file.schema().clone()).unwrap(), options)
}

/// Returns the output of `rewriter`, after checking the size in its summary.
fn run_rewriter(rewriter: &Rewriter) -> Result<Bytes> {
    let mut output = Vec::new();
    let summary = rewriter.write(&mut output, &Control::default())?;
    assert_eq!(summary.bytes, output.len() as u64);
    Ok(output.into())
}

fn rewrite_file(bytes: &Bytes, recipe: &Recipe) -> Result<Bytes> {
    run_rewriter(&compile_rewriter(bytes, recipe, &Options::default())?)
}

fn get_routes(bytes: &Bytes, recipe: &Recipe) -> Vec<Route> {
    let rewriter = compile_rewriter(bytes, recipe, &Options::default()).unwrap();
    rewriter
        .columns()
        .iter()
        .map(|column| column.route)
        .collect()
}

fn flatten_recipe() -> Recipe {
    Recipe::new().flatten(Default::default())
}

/// Returns the options that request the codec `name`.
fn options_with_codec(name: &str) -> Options {
    Options {
        compression: Some(name.parse().unwrap()),
        ..Options::default()
    }
}

/// Formats `batches` as JSON objects on one line, without quotes.
fn format_batches(batches: impl RecordBatchReader) -> String {
    let builder = arrow_json::WriterBuilder::new().with_explicit_nulls(true);
    let mut writer = builder.build::<_, arrow_json::writer::LineDelimited>(Vec::new());
    for batch in batches {
        writer.write(&batch.unwrap()).unwrap();
    }
    let text = String::from_utf8(writer.into_inner()).unwrap();
    text.trim_end().replace('\n', " ").replace('"', "")
}

/// Reads the file `bytes` with the `parquet` crate alone, and formats its rows as JSON objects on
/// one line, without quotes.
fn read_rows(bytes: &Bytes) -> String {
    let builder = ParquetRecordBatchReaderBuilder::try_new(bytes.clone()).unwrap();
    format_batches(builder.build().unwrap())
}

/// Reads all rows of the file `bytes` as one batch, with the `parquet` crate alone.
fn read_single_batch(bytes: &Bytes) -> RecordBatch {
    let builder = ParquetRecordBatchReaderBuilder::try_new(bytes.clone()).unwrap();
    let row_count = builder.metadata().file_metadata().num_rows() as usize;
    let mut reader = builder.with_batch_size(row_count).build().unwrap();
    let batch = reader.next().unwrap().unwrap();
    assert!(reader.next().is_none());
    batch
}

/// Applies `recipe` to `batch` with the in-memory back end.
fn apply_in_memory(
    batch: &RecordBatch,
    recipe: &Recipe,
) -> Result<RecordBatch, nestwright_exec::Error> {
    Reshaper::new(&recipe.plan(batch.schema()).unwrap()).apply(batch)
}

/// Reads the footer and the page indexes of the file `bytes` with the `parquet` crate.
fn read_metadata(bytes: &Bytes) -> ParquetMetaData {
    ParquetMetaDataReader::new()
        .with_page_index_policy(PageIndexPolicy::Optional)
        .parse_and_finish(bytes)
        .unwrap()
}

fn get_row_group_lens(bytes: &Bytes) -> Vec<i64> {
    let metadata = read_metadata(bytes);
    metadata
        .row_groups()
        .iter()
        .map(|row_group| row_group.num_rows())
        .collect()
}

fn contains_bytes(haystack: &[u8], needle: &[u8]) -> bool {
    haystack
        .windows(needle.len())
        .any(|window| window == needle)
}

/// Returns the file that consists of `data`, `footer`, the footer length and the magic number.
fn append_footer(data: &[u8], footer: &[u8]) -> Bytes {
    [data, footer, &(footer.len() as u32).to_le_bytes(), MAGIC]
        .concat()
        .into()
}

/// Returns the Thrift struct `original` with `changes` applied.
fn patch_to_vec(original: &[u8], changes: &[(i16, FieldValue)]) -> Vec<u8> {
    let mut output = Vec::new();
    patch_struct(&mut output, original, changes).unwrap();
    output
}

/// Returns the Thrift struct `original` with `edit` applied to each struct at the field ids `path`.
/// The path continues in every element of a list.
fn edit_nested_structs(original: &[u8], path: &[i16], edit: &dyn Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let [path_id, nested_path @ ..] = path else {
        return edit(original);
    };
    let mut output = original.to_vec();
    let result =
        ThriftReader::new(original).read_struct(WireType::STRUCT, |reader, field_id, wire_type| {
            if field_id != *path_id {
                return Ok(());
            }
            if wire_type == WireType::STRUCT {
                let edited = edit_nested_structs(reader.skip_value(wire_type)?, nested_path, edit);
                output = patch_to_vec(original, &[(field_id, FieldValue::Struct(&edited))]);
            } else {
                let elements = reader.read_list(wire_type, |reader, wire_type| {
                    Ok(edit_nested_structs(
                        reader.skip_value(wire_type)?,
                        nested_path,
                        edit,
                    ))
                })?;
                let list = ListBuilder::from_values(
                    WireType::STRUCT,
                    elements.iter().map(|element| FieldValue::Struct(element)),
                );
                output = patch_to_vec(original, &[(field_id, FieldValue::List(&list))]);
            }
            Ok(())
        });
    result.unwrap();
    output
}

const FILE_METADATA_PATH: &[i16] = &[];
const SCHEMA_ELEMENTS_PATH: &[i16] = &[file_metadata::SCHEMA];
const COLUMN_CHUNKS_PATH: &[i16] = &[file_metadata::ROW_GROUPS, row_group::COLUMNS];
const COLUMN_METADATA_PATH: &[i16] = &[
    file_metadata::ROW_GROUPS,
    row_group::COLUMNS,
    column_chunk::META_DATA,
];

/// Returns the file `bytes` with `edit` applied to the structs at `path` in its footer.
fn edit_footer(bytes: &Bytes, path: &[i16], edit: &dyn Fn(&[u8]) -> Vec<u8>) -> Bytes {
    let footer_offset = Footer::read(bytes).unwrap().file_offset as usize;
    let (data, footer) = bytes[..bytes.len() - 8].split_at(footer_offset);
    append_footer(data, &edit_nested_structs(footer, path, edit))
}

/// Returns the file `bytes` with `changes` applied to the structs at `path` in its footer.
fn patch_footer(bytes: &Bytes, path: &[i16], changes: &[(i16, FieldValue)]) -> Bytes {
    edit_footer(bytes, path, &|original| patch_to_vec(original, changes))
}

/// Returns the file `bytes` without its key-value metadata, which has the embedded Arrow schema.
fn remove_key_value_metadata(bytes: &Bytes) -> Bytes {
    patch_footer(
        bytes,
        FILE_METADATA_PATH,
        &[(file_metadata::KEY_VALUE_METADATA, FieldValue::Absent)],
    )
}

/// Applies `plan` to `file`. Asserts that the output has valid page indexes and the rows that the
/// in-memory back end produces, and returns it.
fn rewrite_like_in_memory(file: &ParquetFile, plan: &Plan) -> Bytes {
    let output = run_rewriter(&Rewriter::new(file, plan, &Options::default()).unwrap()).unwrap();
    crate::verify::check_page_index(&open_file(&output).unwrap()).unwrap();
    let expected = Reshaper::new(plan).reader(file.read_batches(1000).unwrap());
    assert!(read_rows(&output) == format_batches(expected), "{plan:#?}");
    output
}

/// Like [`rewrite_like_in_memory`], for `recipe` and the file `bytes`.
fn check_recipe(bytes: &Bytes, recipe: &Recipe) -> Bytes {
    let file = open_file(bytes).unwrap();
    rewrite_like_in_memory(&file, &recipe.plan(file.schema().clone()).unwrap())
}
