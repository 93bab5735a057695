//! Joining the tables of `relationalize` rebuilds the values of the input.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::FileWriter;
use arrow_schema::DataType;
use bytes::Bytes;
use nestwright::{Format, Recipe, Relationalize, Relationalizer, Reshaper, Rewrite};
use nestwright_testkit::{
    Rng, StepChain, Table, TestDirectory, TypeSet, choose_one, for_each_seed, format_rows,
    generate_batch, generate_schema, one_in,
};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use crate::fixtures::{pick_row_count, plan_chain};
use crate::footer_checks::assert_footer_matches_pages;
use crate::parquet_files::{open_reference_reader, write_with_random_properties};

/// A row or a list element, without its nulls and empty lists, by flattened name.
#[derive(Debug, Default, PartialEq)]
struct Record {
    values: BTreeMap<String, String>,
    lists: BTreeMap<String, Vec<Record>>,
}

/// Returns the flattened name of the field `name` of a struct, whose own name is `prefix`.
fn join_name(prefix: Option<&str>, name: &str) -> String {
    prefix.map_or_else(|| name.to_owned(), |prefix| format!("{prefix}_{name}"))
}

impl Record {
    /// Adds the value of `array` at `index`. Without a `name`, it is the whole element.
    fn add_arrow_value(&mut self, name: Option<&str>, array: &ArrayRef, index: usize) {
        let column_name = name.unwrap_or("value").to_owned();
        let elements = match array.data_type() {
            DataType::Union(..) => None,
            _ if array.is_null(index) => return,
            DataType::Struct(fields) => {
                for (field, column) in fields.iter().zip(array.as_struct().columns()) {
                    self.add_arrow_value(Some(&join_name(name, field.name())), column, index);
                }
                return;
            }
            DataType::Map(..) => {
                let entries = array.as_map().value(index);
                for entry_index in 0..entries.len() {
                    let mut entry = Self::default();
                    entry.add_arrow_value(Some("key"), entries.column(0), entry_index);
                    entry.add_arrow_value(Some("value"), entries.column(1), entry_index);
                    self.lists
                        .entry(column_name.clone())
                        .or_default()
                        .push(entry);
                }
                return;
            }
            DataType::List(_) => Some(array.as_list::<i32>().value(index)),
            DataType::LargeList(_) => Some(array.as_list::<i64>().value(index)),
            DataType::ListView(_) => Some(array.as_list_view::<i32>().value(index)),
            DataType::LargeListView(_) => Some(array.as_list_view::<i64>().value(index)),
            DataType::FixedSizeList(..) => Some(array.as_fixed_size_list().value(index)),
            _ => None,
        };
        let Some(elements) = elements else {
            let cell =
                RecordBatch::try_from_iter_with_nullable([("", array.slice(index, 1), true)]);
            let row = format_rows(&cell.unwrap()).remove(0);
            let text = &row["{: ".len()..row.len() - 1];
            if text != "null" {
                self.values.insert(column_name, text.to_owned());
            }
            return;
        };
        for element_index in 0..elements.len() {
            let mut element = Self::default();
            element.add_arrow_value(None, &elements, element_index);
            self.lists
                .entry(column_name.clone())
                .or_default()
                .push(element);
        }
    }

    /// Like [`add_arrow_value`](Self::add_arrow_value), for JSON.
    fn add_json_value(&mut self, name: Option<&str>, value: &Value) {
        let column_name = name.unwrap_or("value").to_owned();
        match value {
            Value::Null => {}
            Value::Object(members) => {
                for (key, member) in members {
                    self.add_json_value(Some(&join_name(name, key)), member);
                }
            }
            Value::Array(elements) => {
                for element in elements {
                    let list = self.lists.entry(column_name.clone()).or_default();
                    list.push(Self::from_json(element));
                }
            }
            _ => drop(self.values.insert(column_name, value.to_string())),
        }
    }

    fn from_json(value: &Value) -> Self {
        let mut record = Self::default();
        record.add_json_value(None, value);
        record
    }

    /// Removes the generated `column`, and returns its value.
    fn take_id(&mut self, column: &str) -> Option<usize> {
        Some(self.values.remove(column)?.parse().unwrap())
    }
}

fn convert_batch(batch: &RecordBatch) -> Vec<Record> {
    let convert_row = |index| {
        let mut record = Record::default();
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            record.add_arrow_value(Some(field.name()), column, index);
        }
        record
    };
    (0..batch.num_rows()).map(convert_row).collect()
}

/// Reads the file at `path` with a reader that is not nestwright's.
fn read_records(path: &Path, format: Format) -> Vec<Record> {
    let batches: Vec<_> = match format {
        Format::JsonLines => {
            let text = fs::read_to_string(path).unwrap();
            let rows = text.lines().map(|line| serde_json::from_str(line).unwrap());
            return rows.map(|row| Record::from_json(&row)).collect();
        }
        Format::Parquet => {
            let file = Bytes::from(fs::read(path).unwrap());
            let builder = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
            builder.build().unwrap().collect()
        }
        _ => FileReader::try_new(File::open(path).unwrap(), None)
            .unwrap()
            .collect(),
    };
    let batches = batches.into_iter().map(Result::unwrap);
    batches.flat_map(|batch| convert_batch(&batch)).collect()
}

/// The name of a table, that of its parent, and its rows.
type FlatTable = (String, Option<String>, Vec<Record>);

/// Returns the root rows of `tables`, in which each parent precedes its children, with all their
/// descendants. Asserts that the ids and positions count the rows.
fn join_tables(mut tables: Vec<FlatTable>) -> Vec<Record> {
    let parent_names: Vec<_> = tables.iter().filter_map(|table| table.1.clone()).collect();
    for (name, _, rows) in &mut tables {
        for (position, row) in rows.iter_mut().enumerate() {
            assert!(row.lists.is_empty(), "{name} has a list");
            let expected_id = parent_names.contains(name).then_some(position);
            assert_eq!(row.take_id("_row_id"), expected_id, "{name}");
        }
    }
    loop {
        let (name, parent_name, rows) = tables.pop().unwrap();
        let Some(parent_name) = parent_name else {
            return rows;
        };
        let column_name = name.strip_prefix(&format!("{parent_name}__")).unwrap();
        let (.., parent_rows) = tables
            .iter_mut()
            .find(|table| table.0 == parent_name)
            .unwrap();
        for mut row in rows {
            let parent = &mut parent_rows[row.take_id("_parent_id").unwrap()];
            let list = parent.lists.entry(column_name.to_owned()).or_default();
            assert_eq!(row.take_id("_index"), Some(list.len()), "{name}");
            list.push(row);
        }
    }
}

#[test]
fn tables_of_batches_rebuild_the_output_of_any_recipe() {
    for_each_seed(200, |rng| {
        let schema = generate_schema(rng, TypeSet::Arrow);
        let row_count = pick_row_count(rng);
        let batch = generate_batch(rng, &schema, row_count);
        let chain = StepChain::new(rng, Table::from_batch(&batch), TypeSet::Arrow);
        let rows_plan = plan_chain(&chain, schema);
        let Ok(expected) = Reshaper::new(&rows_plan).apply(&batch) else {
            return;
        };
        // Steps can create names that collide when they are flattened.
        let plan = match Relationalize::new().plan(&rows_plan) {
            Err(error) if error.kind() == nestwright::DiagnosticKind::Collision => return,
            result => result.unwrap(),
        };

        let mut tables: Vec<FlatTable> = Vec::new();
        for table in plan.tables() {
            let parent_name = table.parent_index().map(|index| tables[index].0.clone());
            tables.push((table.name().to_owned(), parent_name, Vec::new()));
        }
        let mut relationalizer = Relationalizer::new(&plan);
        let split_row = rng.usize(..=row_count);
        for part in [
            batch.slice(0, split_row),
            batch.slice(split_row, row_count - split_row),
        ] {
            for output in relationalizer.apply(&part).unwrap() {
                tables[output.table_index]
                    .2
                    .extend(convert_batch(&output.batch));
            }
        }
        for (table_index, (name, _, rows)) in tables.iter().enumerate() {
            let output = Reshaper::new(&plan.plan_table(table_index)).apply(&batch);
            assert_eq!(convert_batch(&output.unwrap()), *rows, "{name}");
        }
        assert_eq!(join_tables(tables), convert_batch(&expected));
    });
}

/// Relationalizes `files`, which have `format`, with random options, and asserts that the joined
/// tables have their values.
fn assert_tables_rebuild_files(rng: &mut Rng, format: Format, files: &[Vec<u8>]) {
    let directory = TestDirectory::new();
    let mut expected = Vec::new();
    let mut input = directory.resolve_path("in");
    for (index, file) in files.iter().enumerate() {
        let name = format!("in/{index}.{}", format.extension());
        directory.write(&name, file);
        expected.extend(read_records(&directory.resolve_path(&name), format));
        if files.len() == 1 {
            input = directory.resolve_path(name);
        }
    }
    let is_merged = one_in(rng, 4);
    let report = Rewrite::new(&Recipe::new())
        .verify(true)
        .single_file(is_merged)
        .jobs(choose_one(rng, &[1, 2]))
        .relationalize(Relationalize::new())
        .run(input, directory.resolve_path("out"))
        .unwrap();

    let mut tables = Vec::new();
    for table in report.tables {
        let location = Path::new(&table.location);
        let paths = if location.is_dir() {
            let names = directory.list_files(location);
            names.iter().map(|name| location.join(name)).collect()
        } else {
            vec![location.to_owned()]
        };
        let rows: Vec<_> = paths
            .iter()
            .flat_map(|path| read_records(path, format))
            .collect();
        assert_eq!(
            (table.files, table.rows),
            (paths.len() as u64, rows.len() as u64)
        );
        for path in paths.iter().filter(|_| format == Format::Parquet) {
            let file = Bytes::from(fs::read(path).unwrap());
            assert_footer_matches_pages(&file, open_reference_reader(&file).metadata());
        }
        tables.push((table.name, table.parent, rows));
    }
    assert_eq!(join_tables(tables), expected);
}

/// Returns one to three files with one random schema of `types`, each encoded by `encode_batch`.
fn generate_files(
    rng: &mut Rng,
    types: TypeSet,
    encode_batch: impl Fn(&mut Rng, &RecordBatch) -> Vec<u8>,
) -> Vec<Vec<u8>> {
    let schema = generate_schema(rng, types);
    let mut files = Vec::new();
    for _ in 0..rng.usize(1..4) {
        let row_count = pick_row_count(rng);
        let batch = generate_batch(rng, &schema, row_count);
        files.push(encode_batch(rng, &batch));
    }
    files
}

#[test]
fn tables_of_parquet_files_rebuild_the_input() {
    for_each_seed(60, |rng| {
        // The seed is shared, so that either all files embed their Arrow schema or none does.
        let writer_seed = rng.u64(..);
        let files = generate_files(rng, TypeSet::Parquet, |_, batch| {
            write_with_random_properties(&mut Rng::with_seed(writer_seed), batch).into()
        });
        assert_tables_rebuild_files(rng, Format::Parquet, &files);
    });
}

#[test]
fn tables_of_ipc_files_rebuild_the_input() {
    for_each_seed(30, |rng| {
        let files = generate_files(rng, TypeSet::Arrow, |_, batch| {
            let mut writer = FileWriter::try_new(Vec::new(), batch.schema_ref()).unwrap();
            writer.write(batch).unwrap();
            writer.into_inner().unwrap()
        });
        assert_tables_rebuild_files(rng, Format::IpcFile, &files);
    });
}

/// Returns a JSON value of up to `max_depth` levels, whose scalars and arrays stand for their types.
fn generate_json_type(rng: &mut Rng, max_depth: usize) -> Value {
    match rng.usize(..if max_depth == 0 { 3 } else { 7 }) {
        0 => json!(0),
        1 => json!(""),
        2 => json!(false),
        3 | 4 => json!([generate_json_type(rng, max_depth - 1)]),
        _ => generate_object_type(rng, max_depth - 1),
    }
}

fn generate_object_type(rng: &mut Rng, max_depth: usize) -> Value {
    let keys = ["a", "b/c", "é %", "key"].into_iter().take(rng.usize(1..5));
    Value::Object(
        keys.map(|key| (key.to_owned(), generate_json_type(rng, max_depth)))
            .collect(),
    )
}

/// Returns a value of `json_type` that is not null, but may contain nulls and lack keys.
fn generate_json_value(rng: &mut Rng, json_type: &Value) -> Value {
    let generate_child = |rng: &mut Rng, child_type| {
        if one_in(rng, 5) {
            Value::Null
        } else {
            generate_json_value(rng, child_type)
        }
    };
    match json_type {
        Value::Array(element) => (0..rng.usize(..4))
            .map(|_| generate_child(rng, &element[0]))
            .collect(),
        Value::Object(members) => {
            let mut object = serde_json::Map::new();
            for (key, member) in members {
                if !one_in(rng, 8) {
                    object.insert(key.clone(), generate_child(rng, member));
                }
            }
            object.into()
        }
        Value::Number(_) => rng.i64(..).into(),
        Value::Bool(_) => rng.bool().into(),
        _ => format!("\"{}", rng.u8(..)).into(),
    }
}

#[test]
fn tables_of_json_files_rebuild_the_input() {
    for_each_seed(30, |rng| {
        let row_type = generate_object_type(rng, 4);
        let mut files = Vec::new();
        for _ in 0..rng.usize(1..4) {
            let rows = (0..=pick_row_count(rng))
                .map(|_| format!("{}\n", generate_json_value(rng, &row_type)));
            files.push(rows.collect::<String>().into_bytes());
        }
        assert_tables_rebuild_files(rng, Format::JsonLines, &files);
    });
}
