//! Shredded Variants.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, ListArray, RecordBatch, RecordBatchIterator};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{Field, Schema};
use bytes::Bytes;
use fastrand::Rng;
use nestwright_exec::{ScanAccumulator, Scanner};
use nestwright_io::Options;
use nestwright_schema_ops::{Extra, OnInvalid, Parse, Recipe, text};
use nestwright_testkit::{build_variant_column, choose_one, for_each_seed, one_in};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use serde_json::{Value, json};

use super::{
    apply_in_memory, compile_rewriter, format_batches, get_routes, open_file, read_rows,
    read_sample, rewrite_file, write_batch,
};
use crate::error::Error;
use crate::scan_shredded_variants;
use crate::writer::Route::{Copy, Encode, Relevel};

const SHREDDING: &str =
    "struct<a: bigint, b: struct<c: string, d: double>, e: array<struct<f: int>>, g: boolean>";

/// Returns a batch with the Variant column `v` of `values`, which is shredded as `shredding`.
fn build_batch(values: &[Option<Value>], shredding: Option<&str>) -> RecordBatch {
    let schema = shredding.map(|shredding| text::parse_ddl(&format!("v {shredding}")).unwrap());
    let shredding = schema.as_ref().map(|schema| schema.field(0).data_type());
    let (field, array) = build_variant_column("v", values, shredding);
    RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![array]).unwrap()
}

/// Writes `values` in row groups of two rows.
fn write_values(values: impl IntoIterator<Item = Value>, shredding: &str) -> Bytes {
    let values: Vec<_> = values.into_iter().map(Some).collect();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(2));
    write_batch(&build_batch(&values, Some(shredding)), properties)
}

fn parse_as(target: &str) -> Parse {
    Parse::new().typed_path("v", target)
}

fn build_flat_recipe(parse: Parse) -> Recipe {
    Recipe::new()
        .parse_variant(parse)
        .flatten(Default::default())
}

#[test]
fn leaves_with_null_siblings_are_not_decoded() {
    let values = [
        json!({"a": 1, "b": {"c": "x", "d": 0.5}}),
        json!({"a": null, "b": null}),
        json!(null),
    ];
    let input = write_values(values, SHREDDING);
    let recipe = build_flat_recipe(parse_as(
        "struct<b: struct<d: double, c: string>, a: bigint, z: int>",
    ));
    assert_eq!(
        get_routes(&input, &recipe),
        [Relevel, Relevel, Relevel, Encode]
    );
    assert_eq!(
        read_rows(&rewrite_file(&input, &recipe).unwrap()),
        "{v_b_d:0.5,v_b_c:x,v_a:1,v_z:null} {v_b_d:null,v_b_c:null,v_a:null,v_z:null} \
         {v_b_d:null,v_b_c:null,v_a:null,v_z:null}"
    );
}

#[test]
fn only_fields_with_encoded_values_are_decoded() {
    let shredding = "struct<a: bigint, b: string>";
    for (encoded, expected) in [(json!(7), "7"), (json!([7]), "[7]")] {
        let clean = json!({"a": 1, "b": "x"});
        let input = write_values(
            [clean.clone(), clean, json!({"a": 2, "b": encoded})],
            shredding,
        );
        let recipe = build_flat_recipe(parse_as(shredding));
        assert_eq!(get_routes(&input, &recipe), [Relevel, Encode]);
        assert_eq!(
            read_rows(&rewrite_file(&input, &recipe).unwrap()),
            format!("{{v_a:1,v_b:x}} {{v_a:1,v_b:x}} {{v_a:2,v_b:{expected}}}")
        );
    }
}

#[test]
fn invalid_value_is_rejected_even_if_its_field_is_dropped() {
    let shredding = "struct<a: bigint, b: bigint>";
    let values = [json!({"a": 1}), json!({"a": 2}), json!({"a": 3, "b": "x"})];
    let input = write_values(values, shredding);
    let recipe = build_flat_recipe(parse_as(shredding));
    for recipe in [recipe.clone(), recipe.drop(["v_b"])] {
        let Err(Error::Value(error)) = rewrite_file(&input, &recipe) else {
            panic!("expected a value error");
        };
        assert_eq!((error.path(), error.row()), (Some("v.b"), Some(2)));
    }
    let recipe = build_flat_recipe(parse_as(shredding).on_invalid(OnInvalid::Null));
    assert_eq!(
        read_rows(&rewrite_file(&input, &recipe).unwrap()),
        "{v_a:1,v_b:null} {v_a:2,v_b:null} {v_a:null,v_b:null}"
    );
}

#[test]
fn shredded_field_that_the_type_lacks_is_an_extra_key() {
    let input = write_values([json!({"a": 1}), json!({"g": null})], SHREDDING);
    let parse = parse_as("struct<a: bigint>");
    assert!(rewrite_file(&input, &build_flat_recipe(parse.clone())).is_err());
    assert_eq!(
        get_routes(&input, &build_flat_recipe(parse.extra(Extra::Drop))),
        [Relevel]
    );
}

#[test]
fn files_of_other_writers_take_the_shredded_route() {
    let target = "struct<user: struct<id: bigint, plan: string>, tags: array<string>, day: date>";
    let recipe = Recipe::new().parse_variant(Parse::new().typed_path("event", target));
    let input = read_sample("duckdb_variant");
    assert_eq!(
        get_routes(&input, &recipe),
        [Copy, Encode, Relevel, Relevel, Relevel]
    );
    assert_eq!(
        read_rows(&rewrite_file(&input, &recipe).unwrap()),
        "{id:1,event:{user:{id:7,plan:pro},tags:[new,eu],day:2026-03-01}} \
         {id:2,event:{user:{id:8,plan:null},tags:[],day:null}} {id:3,event:null}"
    );
    let recipe = build_flat_recipe(parse_as(
        "struct<n: string, note: string, price: decimal(18,2)>",
    ));
    assert_eq!(
        get_routes(&read_sample("spark_variant"), &recipe),
        [Copy, Encode, Encode, Relevel]
    );
}

/// Returns a value that is mostly of the type [`SHREDDING`]. One in `odds` parts is not.
fn generate_value(rng: &mut Rng, path: &str, odds: usize) -> Value {
    if one_in(rng, 6) {
        return Value::Null;
    }
    if one_in(rng, odds) {
        return choose_one(
            rng,
            &[json!(3), json!("4"), json!({"a": 5, "z": 6}), json!([])],
        );
    }
    let keys = match path {
        "a" | "f" => return json!(rng.i8(..)),
        "c" => return json!(rng.alphabetic()),
        "d" => return json!(f64::from(rng.i8(..)) / 4.0),
        "g" => return json!(rng.bool()),
        "e" => {
            return (0..rng.usize(..3))
                .map(|_| generate_value(rng, "element", odds))
                .collect();
        }
        "element" => &["f"][..],
        "b" => &["c", "d"],
        _ => &["a", "b", "e", "g"],
    };
    let mut members = serde_json::Map::new();
    for key in keys {
        if !one_in(rng, 5) {
            members.insert(key.to_string(), generate_value(rng, key, odds));
        }
    }
    Value::Object(members)
}

/// Returns the same random rows unshredded and shredded. The Variant `v` is the element of a list if
/// `is_in_list`.
fn generate_batches(rng: &mut Rng, is_in_list: bool) -> [RecordBatch; 2] {
    let odds = choose_one(rng, &[15, 60, usize::MAX]);
    let values: Vec<_> = (0..12)
        .map(|_| (!one_in(rng, 8)).then(|| generate_value(rng, "", odds)))
        .collect();
    [None, Some(SHREDDING)]
        .map(|shredding| add_structure(&build_batch(&values, shredding), is_in_list))
}

/// Adds the column `id` to the 12 rows of `batch`, after moving them into lists if `is_in_list`.
fn add_structure(batch: &RecordBatch, is_in_list: bool) -> RecordBatch {
    let (mut field, mut array) = (batch.schema().field(0).clone(), batch.column(0).clone());
    if is_in_list {
        let offsets = OffsetBuffer::from_lengths([2, 0, 0, 1, 5, 4]);
        let nulls = [true, true, false, true, true, true].into_iter().collect();
        array = Arc::new(ListArray::new(
            field.with_name("element").into(),
            offsets,
            array,
            Some(nulls),
        ));
        field = Field::new("v", array.data_type().clone(), true);
    }
    let ids: ArrayRef = Arc::new(Int32Array::from_iter_values(0..array.len() as i32));
    let schema = Schema::new(vec![
        field,
        Field::new("id", ids.data_type().clone(), false),
    ]);
    RecordBatch::try_new(schema.into(), vec![array, ids]).unwrap()
}

fn write_with_random_properties(rng: &mut Rng, batch: &RecordBatch) -> Bytes {
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(choose_one(rng, &[2, 5, 20])))
        .set_writer_version(choose_one(
            rng,
            &[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0],
        ))
        .set_dictionary_enabled(rng.bool())
        .set_statistics_enabled(choose_one(
            rng,
            &[EnabledStatistics::None, EnabledStatistics::Page],
        ));
    write_batch(batch, properties)
}

#[test]
fn shredded_input_gives_the_result_of_unshredded_input() {
    const TARGETS: [&str; 4] = [
        SHREDDING,
        "struct<g: string, e: array<struct<f: bigint>>, b: struct<c: string, d: double, z: int>, a: bigint>",
        "struct<a: string, b: string, e: array<string>, g: boolean, z: struct<y: int>>",
        "struct<e: array<struct<f: int>>, b: struct<d: double>, a: int>",
    ];
    let mut relevel_count = 0;
    for_each_seed(200, |rng| {
        let is_in_list = one_in(rng, 4);
        let [batch, shredded_batch] = generate_batches(rng, is_in_list);
        let input = write_with_random_properties(rng, &shredded_batch);
        let parse = parse_as(choose_one(rng, &TARGETS))
            .extra(choose_one(rng, &[Extra::Error, Extra::Drop, Extra::Drop]))
            .on_invalid(choose_one(rng, &[OnInvalid::Error, OnInvalid::Null]));
        let mut recipe = Recipe::new();
        if is_in_list {
            recipe = recipe.explode("v");
        }
        if one_in(rng, 4) {
            recipe = recipe
                .copy([("v", "w")])
                .parse_variant(Parse::new().typed_path("w", "string"));
        }
        recipe = recipe.parse_variant(parse);
        recipe = match rng.u8(..5) {
            0 => recipe.explode("v.e"),
            1 => recipe.drop(["v.b"]),
            2 => recipe.to_json(["v.e"]),
            _ => recipe,
        };
        if rng.bool() {
            recipe = recipe.flatten(Default::default());
        }
        let format_result = |batch: &RecordBatch| {
            let output = apply_in_memory(batch, &recipe).ok()?;
            let schema = output.schema();
            Some(format_batches(RecordBatchIterator::new(
                [Ok(output)],
                schema,
            )))
        };
        let expected_slice = format_result(&batch.slice(3, 2));
        assert_eq!(format_result(&shredded_batch.slice(3, 2)), expected_slice);
        let actual = rewrite_file(&input, &recipe);
        let Some(expected) = format_result(&batch) else {
            assert!(matches!(actual, Err(Error::Value(_))), "{recipe:?}");
            return;
        };
        assert_eq!(read_rows(&actual.unwrap()), expected, "{recipe:?}");
        let rewriter = compile_rewriter(&input, &recipe, &Options::default()).unwrap();
        let is_shredded = |source: &String| source.ends_with("typed_value");
        relevel_count += (rewriter.columns().iter())
            .filter(|column| {
                column.route == Relevel && column.source.as_ref().is_some_and(is_shredded)
            })
            .count();
    });
    assert!(relevel_count > 50, "{relevel_count}");
}

#[test]
fn inference_from_metadata_agrees_with_decoding() {
    let mut undecoded_count = 0;
    for_each_seed(100, |rng| {
        let is_in_list = rng.bool();
        let [batch, shredded_batch] = generate_batches(rng, is_in_list);
        let input = write_with_random_properties(rng, &shredded_batch);
        let file = open_file(&input).unwrap();
        let recipe = if is_in_list {
            Recipe::new().explode("v")
        } else {
            Recipe::new()
        };
        let recipe = recipe.parse_variant(Parse::new().path("v"));
        let [scan, plain_scan] = [file.schema().clone(), batch.schema()]
            .map(|schema| recipe.plan_next_scan(schema).unwrap().unwrap());
        let mut first_row = 0;
        for (index, row_group) in file.footer().row_groups.iter().enumerate() {
            let rows = batch.slice(first_row, row_group.row_count as usize);
            first_row += rows.num_rows();
            if let Some(actual) = scan_shredded_variants(&file, &scan, index).unwrap() {
                let mut expected = ScanAccumulator::default();
                Scanner::new(&plain_scan)
                    .scan_batch(&rows, 0, &mut expected)
                    .unwrap();
                assert_eq!(actual.finish().unwrap(), expected.finish().unwrap());
                undecoded_count += 1;
            }
        }
    });
    assert!(undecoded_count > 50, "{undecoded_count}");
}
