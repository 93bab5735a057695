//! Tests of the pivot on levels and value ids, and of its key scan.

use arrow_array::{DictionaryArray, Int32Array, ListArray, StringArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use nestwright_exec::{Resolve, ScanAccumulator, ValueErrorKind};
use nestwright_schema_ops::plan::Resolution;
use nestwright_schema_ops::{Extra, Pivot};
use parquet::file::properties::WriterVersion;
use serde_json::{Value, json};

use super::*;
use crate::error::Error;
use crate::pivot::scan_pivot_keys;

const ENTRIES_DDL: &str = "m array<struct<key: string, value: string>>";

/// Returns `value`, or null in one of six calls.
fn generate_nullable(rng: &mut fastrand::Rng, value: Value) -> Value {
    if rng.u8(..6) == 0 { Value::Null } else { value }
}

fn generate_list(rng: &mut fastrand::Rng, generate: &dyn Fn(&mut fastrand::Rng) -> Value) -> Value {
    let elements = (0..rng.usize(..4)).map(|_| generate(rng)).collect();
    generate_nullable(rng, elements)
}

/// Returns entries with distinct keys in any order, whose values have a leaf inside a list.
fn generate_entries(rng: &mut fastrand::Rng) -> Value {
    let mut keys: Vec<_> = (0..7).map(|index| format!("key{index}")).collect();
    rng.shuffle(&mut keys);
    keys.truncate(rng.usize(..6));
    let generate_integer = |rng: &mut fastrand::Rng| {
        let integer = rng.i64(..).into();
        generate_nullable(rng, integer)
    };
    let entries = keys.into_iter().map(|key| {
        let text = format!("text{}", rng.u16(..300)).into();
        let value = json!({
            "text": generate_nullable(rng, text),
            "flag": rng.bool(),
            "numbers": generate_list(rng, &generate_integer),
        });
        json!({"key": key, "value": generate_nullable(rng, value)})
    });
    let entries = entries.collect();
    generate_nullable(rng, entries)
}

fn scan_keys(bytes: &Bytes, path: &str) -> Result<Vec<String>> {
    let file = open_file(bytes)?;
    let recipe = Recipe::new().pivot(Pivot::new(path));
    let scan = recipe
        .plan_next_scan(file.schema().clone())
        .unwrap()
        .unwrap();
    let mut total = ScanAccumulator::default();
    for index in 0..file.footer().row_groups.len() {
        total.merge(scan_pivot_keys(&file, &scan, index, &Control::default())?.unwrap())?;
    }
    match total.finish()?.remove(0).1 {
        Resolution::Keys(keys) => Ok(keys),
        other => panic!("expected keys, found {other:?}"),
    }
}

#[test]
fn page_route_agrees_with_arrow_back_end() {
    let entries = "array<struct<key: string, value: struct<text: string, flag: boolean, numbers: array<bigint>>>>";
    let schema = parse_schema(&format!(
        "top {entries}, outer array<struct<inner: {entries}>>"
    ));
    let mut rng = fastrand::Rng::with_seed(14);
    let generate_parent = |rng: &mut fastrand::Rng| {
        let parent = json!({"inner": generate_entries(rng)});
        generate_nullable(rng, parent)
    };
    let rows: String = (0..600)
        .map(|_| json!({"top": generate_entries(&mut rng), "outer": generate_list(&mut rng, &generate_parent)}).to_string())
        .collect();
    let batch = parse_batch(schema, &rows);
    let small_pages = || {
        WriterProperties::builder()
            .set_write_batch_size(16)
            .set_data_page_row_count_limit(37)
    };
    let listed_keys = Pivot::new("outer.inner")
        .keys(["key5", "absent", "key1"])
        .extra(Extra::Drop);
    let recipes = [
        Recipe::new()
            .pivot(Pivot::new("top"))
            .pivot(Pivot::new("outer.inner")),
        Recipe::new()
            .pivot(Pivot::new("top"))
            .pivot(listed_keys)
            .drop(["top.key3.text"])
            .flatten(Default::default()),
    ];
    for properties in [
        WriterProperties::builder(),
        small_pages()
            .set_max_row_group_row_count(Some(250))
            .set_dictionary_page_size_limit(40),
        small_pages()
            .set_dictionary_enabled(false)
            .set_writer_version(WriterVersion::PARQUET_2_0),
    ] {
        let input = write_batch(&batch, properties);
        assert_eq!(scan_keys(&input, "outer.inner").unwrap().len(), 7);
        for recipe in &recipes {
            let recipe = recipe.resolve(std::slice::from_ref(&batch)).unwrap();
            assert!(
                get_routes(&input, &recipe)
                    .iter()
                    .all(|&route| route == Route::Relevel)
            );
            let output = read_single_batch(&rewrite_file(&input, &recipe).unwrap());
            assert_eq!(
                output.columns(),
                apply_in_memory(&batch, &recipe).unwrap().columns()
            );
        }
    }
}

#[test]
fn many_keys_are_written_in_several_passes() {
    let rows: String = (0..450)
        .map(|index| {
            json!({"m": [{"key": format!("k{index:03}"), "value": index.to_string()}]}).to_string()
        })
        .collect();
    let batch = parse_batch(parse_schema(ENTRIES_DDL), &rows);
    let recipe = Recipe::new()
        .pivot(Pivot::new("m"))
        .resolve(std::slice::from_ref(&batch))
        .unwrap();
    let output = rewrite_file(&write_batch(&batch, WriterProperties::builder()), &recipe).unwrap();
    assert_eq!(
        read_single_batch(&output).columns(),
        apply_in_memory(&batch, &recipe).unwrap().columns()
    );
}

#[test]
fn invalid_key_is_reported_with_its_row() {
    let recipe = Recipe::new().pivot(Pivot::new("m").keys(["a"]));
    for (entries, expected_kind) in [
        (
            r#"{"key": "a"}, {"key": "a"}"#,
            ValueErrorKind::DuplicateKey,
        ),
        (r#"{"key": "b"}"#, ValueErrorKind::ExtraKey),
        (r#"{"value": "x"}"#, ValueErrorKind::NullKey),
        ("null", ValueErrorKind::NullKey),
    ] {
        let rows = format!(r#"{{"m": [{{"key": "a"}}]}} {{}} {{"m": []}} {{"m": [{entries}]}}"#);
        let batch = parse_batch(parse_schema(ENTRIES_DDL), &rows);
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(2));
        let error = rewrite_file(&write_batch(&batch, properties), &recipe).unwrap_err();
        assert!(
            matches!(&error, Error::Value(nestwright_exec::Error::Value { path, row: 3, kind, .. })
                if path == "m" && *kind == expected_kind),
            "{error:?}"
        );
    }
}

#[test]
fn output_chunk_has_only_its_own_values() {
    let keys: DictionaryArray<_> = DictionaryArray::new(
        Int32Array::from(vec![0, 1, 2]),
        Arc::new(StringArray::from(vec!["a", "b", "password"])),
    );
    let values = keys.with_values(Arc::new(StringArray::from(vec![
        "apple", "berry", "secret",
    ])));
    let entries = StructArray::try_from(vec![
        ("key", Arc::new(keys) as _),
        ("value", Arc::new(values) as _),
    ])
    .unwrap();
    let item = Arc::new(Field::new_struct("element", entries.fields().clone(), true));
    let lists = ListArray::new(
        item,
        OffsetBuffer::from_lengths([2, 1]),
        Arc::new(entries),
        None,
    );
    let batch = RecordBatch::try_from_iter([("m", Arc::new(lists) as _)]).unwrap();
    let input = write_batch(
        &batch,
        WriterProperties::builder().set_bloom_filter_enabled(true),
    );
    let recipe = Recipe::new().pivot(Pivot::new("m").keys(["a", "b"]).extra(Extra::Drop));
    assert_eq!(get_routes(&input, &recipe), [Route::Relevel; 2]);

    let output = rewrite_file(&input, &recipe).unwrap();
    assert_eq!(
        read_rows(&output),
        "{m:{a:apple,b:berry}} {m:{a:null,b:null}}"
    );
    assert!(!contains_bytes(&output, b"secret"));
    let reader = ParquetRecordBatchReaderBuilder::try_new(output.clone()).unwrap();
    for (index, own_value, other_value) in [(0, "apple", "berry"), (1, "berry", "apple")] {
        let chunk = reader.metadata().row_group(0).column(index);
        let (start, len) = chunk.byte_range();
        assert!(!contains_bytes(
            &output[start as usize..][..len as usize],
            other_value.as_bytes()
        ));
        let statistics = chunk.statistics().unwrap();
        assert_eq!(statistics.min_bytes_opt(), Some(own_value.as_bytes()));
        assert_eq!(statistics.max_bytes_opt(), Some(own_value.as_bytes()));
        let filter = reader
            .get_row_group_column_bloom_filter(0, index)
            .unwrap()
            .unwrap();
        assert!(filter.check(own_value) && !filter.check(other_value));
    }
}

#[test]
fn key_scan_finds_a_late_key_after_dictionary_fallback() {
    let rows =
        r#"{"m": [{"key": "a long first key"}]}"#.repeat(200) + r#"{"m": [{"key": "late"}]}"#;
    let batch = parse_batch(parse_schema(ENTRIES_DDL), &rows);
    for dictionary_limit in [4, 1 << 20] {
        let properties = WriterProperties::builder()
            .set_write_batch_size(16)
            .set_data_page_row_count_limit(16)
            .set_dictionary_page_size_limit(dictionary_limit);
        let keys = scan_keys(&write_batch(&batch, properties), "m").unwrap();
        assert_eq!(keys, ["a long first key", "late"]);
    }
}

#[test]
fn key_scan_rejects_too_many_keys() {
    let rows: String = (0..=10_000)
        .map(|index| format!(r#"{{"m": [{{"key": "{index}"}}]}}"#))
        .collect();
    let error = scan_keys(&write_json_rows(ENTRIES_DDL, &rows), "m").unwrap_err();
    assert!(
        matches!(
            error,
            Error::Value(nestwright_exec::Error::TooManyKeys { .. })
        ),
        "{error:?}"
    );
}
