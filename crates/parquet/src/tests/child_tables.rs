//! Tests of the parts of a child table: pages that keep their values, positions and row numbers.

use std::ops::Range;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, Metadata};
use nestwright_schema_ops::ExplodeOptions;
use nestwright_schema_ops::plan::{Expr, FieldIndex, Literal, Node, Reshape, SchemaIndex, Stage};
use parquet::basic::{Compression, Encoding};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::properties::{EnabledStatistics, WriterVersion};

use super::*;

const DDL: &str = "l array<struct<name:string,tags:array<int>>>";

/// Returns `row_count` random rows of [`DDL`], with nulls and empty lists at every level. The rows
/// `empty_rows` have no elements.
fn generate_rows(row_count: usize, empty_rows: Range<usize>) -> RecordBatch {
    fn format_list(rng: &mut fastrand::Rng, element: fn(&mut fastrand::Rng) -> String) -> String {
        if rng.u8(..6) == 0 {
            return "null".into();
        }
        let elements: Vec<_> = (0..rng.usize(..4))
            .map(|_| {
                if rng.u8(..8) == 0 {
                    "null".into()
                } else {
                    element(rng)
                }
            })
            .collect();
        format!("[{}]", elements.join(","))
    }
    let mut rng = fastrand::Rng::with_seed(7);
    let format_row = |row| {
        let list = format_list(&mut rng, |rng| {
            let tags = format_list(rng, |rng| rng.u8(..).to_string());
            format!(r#"{{"name":"name {}","tags":{tags}}}"#, rng.u16(..500))
        });
        format!(
            r#"{{"l":{}}}"#,
            if empty_rows.contains(&row) {
                "[]"
            } else {
                &list
            }
        )
    };
    parse_batch(
        parse_schema(DDL),
        &(0..row_count).map(format_row).collect::<String>(),
    )
}

fn explode_child(recipe: Recipe, path: &str, index: &str) -> Recipe {
    recipe.explode_with(ExplodeOptions::new([path]).drop_empty(true).index(index))
}

fn small_page_properties() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_write_batch_size(20)
        .set_data_page_row_count_limit(20)
}

#[test]
fn child_leaves_keep_their_value_encoding_and_get_exact_null_counts() {
    let batch = generate_rows(400, 100..200);
    for (version, compression, statistics) in [
        (
            WriterVersion::PARQUET_1_0,
            Compression::SNAPPY,
            EnabledStatistics::Page,
        ),
        (
            WriterVersion::PARQUET_1_0,
            Compression::ZSTD(Default::default()),
            EnabledStatistics::Chunk,
        ),
        (
            WriterVersion::PARQUET_2_0,
            Compression::SNAPPY,
            EnabledStatistics::Page,
        ),
        (
            WriterVersion::PARQUET_2_0,
            Compression::UNCOMPRESSED,
            EnabledStatistics::Page,
        ),
    ] {
        let properties = small_page_properties()
            .set_writer_version(version)
            .set_compression(compression)
            .set_statistics_enabled(statistics)
            .set_dictionary_enabled(false)
            .set_column_encoding(
                vec!["l".into(), "list".into(), "element".into(), "name".into()].into(),
                Encoding::DELTA_BYTE_ARRAY,
            )
            .set_bloom_filter_enabled(true);
        let input = write_batch(&batch, properties);
        let recipe = explode_child(Recipe::new(), "l", "i").flatten(Default::default());
        let output = check_recipe(&input, &recipe);
        check_recipe(
            &input,
            &explode_child(recipe.clone(), "l_tags", "j").select(["l_tags", "i", "j"]),
        );
        check_recipe(&input, &Recipe::new().explode("l"));

        // A chunk that is rebuilt from its entries has only plain and dictionary-encoded pages.
        let metadata = read_metadata(&output);
        let chunk = metadata.row_group(0).column(0);
        let input_metadata = read_metadata(&input);
        let mut input_encodings = input_metadata.row_group(0).column(0).encodings();
        assert!(input_encodings.all(|input| chunk.encodings().any(|output| output == input)));

        let names = read_single_batch(&output)["l_name"].clone();
        let null_count = chunk.statistics().unwrap().null_count_opt();
        assert_eq!(null_count, Some(names.null_count() as u64));
        let indexes = metadata.page_index_for_row_group(0);
        let pages = indexes.page_locations(0).unwrap();
        assert!(pages.len() > 10);
        let Some(ColumnIndexMetaData::BYTE_ARRAY(column_index)) = indexes.column_index(0) else {
            panic!("expected the column index of a string");
        };
        let ends = pages[1..].iter().map(|page| page.first_row_index as usize);
        for (index, (page, end)) in pages.iter().zip(ends.chain([names.len()])).enumerate() {
            let start = page.first_row_index as usize;
            let page_names = names.slice(start, end - start);
            assert_eq!(
                column_index.null_count(index),
                Some(page_names.null_count() as i64)
            );
            let bounds = column_index.min_value(index)..=column_index.max_value(index);
            let mut values = page_names.as_string::<i32>().iter().flatten();
            assert!(values.all(|name| bounds.contains(&Some(name.as_bytes()))));
        }
        let builder = ParquetRecordBatchReaderBuilder::try_new(output).unwrap();
        let bloom_filter = builder
            .get_row_group_column_bloom_filter(0, 0)
            .unwrap()
            .unwrap();
        assert!(
            names
                .as_string::<i32>()
                .iter()
                .flatten()
                .all(|name| bloom_filter.check(name))
        );
    }
}

#[test]
fn copy_of_an_exploded_list_is_repeated() {
    let input = write_batch(&generate_rows(50, 0..0), small_page_properties());
    let recipe = explode_child(Recipe::new().copy([("l", "copy")]), "l", "i");
    check_recipe(&input, &recipe);
    check_recipe(&input, &explode_child(recipe, "copy", "j"));
}

#[test]
fn child_leaves_take_a_requested_codec() {
    let input = write_batch(&generate_rows(200, 0..0), small_page_properties());
    let recipe = explode_child(Recipe::new(), "l", "i");
    let rewriter = compile_rewriter(&input, &recipe, &options_with_codec("gzip")).unwrap();
    let output = run_rewriter(&rewriter).unwrap();
    assert_eq!(
        read_rows(&output),
        read_rows(&check_recipe(&input, &recipe))
    );
    let metadata = read_metadata(&output);
    let mut chunks = metadata.row_group(0).columns().iter();
    assert!(chunks.all(|chunk| matches!(chunk.compression(), Compression::GZIP(_))));
}

/// Returns `plan`, followed by a stage that appends the sequence `name`, and then by `recipe`.
fn append_sequence(plan: &Plan, name: &str, step: i64, recipe: &Recipe) -> Plan {
    let inputs = SchemaIndex::new(plan.output().clone());
    let mut columns: Vec<_> = inputs
        .children(FieldIndex::ROW)
        .map(|index| Node {
            field: inputs.field(index).clone(),
            expr: Expr::Input(index),
        })
        .collect();
    columns.push(Node {
        field: Field::new(name, DataType::Int64, false).into(),
        expr: Expr::Const {
            value: Some(Literal::Sequence { start: -5, step }),
            anchor: FieldIndex::ROW,
        },
    });
    let reshape = Reshape::new(inputs, columns, Metadata::new());
    let later_plan = recipe.plan(reshape.output.clone()).unwrap();
    let stages = [
        plan.stages(),
        &[Stage::Reshape(reshape)],
        later_plan.stages(),
    ]
    .concat();
    plan.with_stages(stages)
}

/// Returns a plan for `file` with two explodes, their positions, and a sequence of `step` for the
/// rows before, between and after them.
fn plan_numbered_rows(file: &ParquetFile, step: i64, drop_empty: bool) -> Plan {
    let explode = |path, index| {
        Recipe::new().explode_with(
            ExplodeOptions::new([path])
                .drop_empty(drop_empty)
                .index(index),
        )
    };
    let plan = Recipe::new().plan(file.schema().clone()).unwrap();
    let plan = append_sequence(&plan, "root", step, &explode("l", "i"));
    let plan = append_sequence(&plan, "parent", step, &explode("l.tags", "j"));
    append_sequence(&plan, "row", step, &Recipe::new())
}

#[test]
fn sequences_count_the_rows_of_their_stage_across_row_groups() {
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(100));
    let file = open_file(&write_batch(&generate_rows(400, 100..200), properties)).unwrap();
    let control = Control::default();
    for (step, drop_empty) in [(1, true), (1, false), (-3, true)] {
        let plan = plan_numbered_rows(&file, step, drop_empty);
        let output = rewrite_like_in_memory(&file, &plan);
        let row_count = open_file(&output).unwrap().num_rows();
        assert_eq!(file.count_output_rows(&plan, &control).unwrap(), row_count);

        let rewriter = Rewriter::new(&file, &plan, &Options::default()).unwrap();
        let parts = [0..1, 1..3, 3..4].map(|row_groups| {
            let mut part = Vec::new();
            rewriter
                .write_row_groups(row_groups, &mut part, &control)
                .unwrap();
            read_rows(&part.into())
        });
        assert!(parts.join(" ") == read_rows(&output));
    }
}

#[test]
fn generated_columns_span_pages_and_are_small() {
    let long_list = format!(r#"{{"l":[{}]}}"#, ["{}"; 45_000].join(","));
    let json = [
        "{}".repeat(21_000),
        long_list,
        r#"{"l":[{"tags":[1,2]}]}"#.repeat(50),
    ]
    .concat();
    let file = open_file(&write_json_rows(DDL, &json)).unwrap();
    let output = rewrite_like_in_memory(&file, &plan_numbered_rows(&file, 1, false));
    let metadata = read_metadata(&output);
    for chunk in &metadata.row_group(0).columns()[2..] {
        assert!(
            chunk.uncompressed_size() < chunk.num_values() / 8,
            "{}",
            chunk.column_path()
        );
    }
}
