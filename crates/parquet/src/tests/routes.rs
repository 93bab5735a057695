//! Tests of the route that each leaf takes, and of what each route preserves.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Int64Array, StructArray};
use arrow_schema::{DataType, Field, TimeUnit};
use nestwright_schema_ops::Conform;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterVersion;

use super::*;
use crate::codec::PageCodec;
use crate::error::Error;
use crate::writer::Route::{Copy, Encode, Recompress, Relevel};

const CODEC_NAMES: [&str; 6] = ["none", "snappy", "lz4", "zstd", "gzip", "brotli"];

/// Returns the pages of the leaf `leaf_index` in the first row group of the file `bytes`.
fn get_chunk_bytes(bytes: &Bytes, leaf_index: usize) -> Bytes {
    let (start, len) = read_metadata(bytes)
        .row_group(0)
        .column(leaf_index)
        .byte_range();
    bytes.slice(start as usize..(start + len) as usize)
}

/// Returns a file with a few megabytes in one row group, so that each chunk takes several jobs.
fn write_large_file(properties: WriterPropertiesBuilder) -> Bytes {
    const ROW_COUNT: usize = 150_000;
    let mut rng = fastrand::Rng::with_seed(3);
    let values: Int64Array = (0..ROW_COUNT)
        .map(|_| (rng.u8(..10) > 0).then(|| rng.i64(..1 << 40)))
        .collect();
    let values: ArrayRef = Arc::new(values);
    let validity = (0..ROW_COUNT).map(|_| rng.u8(..20) > 0).collect();
    let fields = parse_schema("a bigint").fields().clone();
    let parent: ArrayRef = Arc::new(StructArray::new(
        fields,
        vec![values.clone()],
        Some(validity),
    ));
    let batch = RecordBatch::try_from_iter([("s", parent), ("b", values)]).unwrap();
    write_batch(&batch, properties.set_dictionary_enabled(false))
}

#[test]
fn routes_are_mixed_in_one_file_and_copied_chunks_keep_their_bytes() {
    let json = r#"{"s":{"a":1,"b":2},"c":3} {"s":{"b":4}} {}"#;
    let input = write_json_rows("s struct<a:int,b:int not null>, c int", json);
    let recipe = flatten_recipe()
        .cast([("c", "bigint")])
        .add_default("d", "string", "x");
    assert_eq!(get_routes(&input, &recipe), [Relevel, Copy, Encode, Encode]);
    let output = rewrite_file(&input, &recipe).unwrap();
    let expected =
        "{s_a:1,s_b:2,c:3,d:x} {s_a:null,s_b:4,c:null,d:x} {s_a:null,s_b:null,c:null,d:x}";
    assert_eq!(read_rows(&output), expected);
    assert_eq!(get_chunk_bytes(&output, 1), get_chunk_bytes(&input, 1));
}

/// Returns a file whose three string leaves each have a value that is not UTF-8, so that converting
/// any of them to its Arrow type fails.
fn write_file_with_invalid_strings() -> Bytes {
    let ddl = "s string, a int, l array<struct<t:string,k:array<int>>>, m map<string,int>";
    let json = r#"{"s":"~~~","a":1,"l":[{"t":"~~~","k":[2,3]},{"k":[4]}],"m":{"~~~":5}} {"a":6}"#;
    let mut bytes = write_json_rows(ddl, json).to_vec();
    let data_end = Footer::read(&Bytes::from(bytes.clone()))
        .unwrap()
        .get_column_chunk(0, 5)
        .byte_range
        .end;
    while let Some(offset) = bytes[..data_end as usize]
        .windows(3)
        .position(|window| window == b"~~~")
    {
        bytes[offset..offset + 3].fill(0xff);
    }
    let bytes = Bytes::from(bytes);
    for path in ["s", "l.t", "m"] {
        let file = open_file(&bytes).unwrap();
        let plan = Recipe::new()
            .select([path])
            .plan(file.schema().clone())
            .unwrap();
        let control = Control::default();
        let (_, mut batches) = file.read_projected(&plan, 10, u64::MAX, &control).unwrap();
        assert!(batches.next().unwrap().is_err(), "{path} must be invalid");
    }
    bytes
}

/// Asserts that `recipe` reports the `expected` routes for [`write_file_with_invalid_strings`], and
/// that each leaf was written by the component that its route names.
fn assert_routes_are_executed(recipe: &Recipe, expected: &[Route]) {
    let input = write_file_with_invalid_strings();
    let rewriter = compile_rewriter(&input, recipe, &Options::default()).unwrap();
    let reports = rewriter.columns();
    assert_eq!(
        reports
            .iter()
            .map(|report| report.route)
            .collect::<Vec<_>>(),
        expected
    );
    let output = run_rewriter(&rewriter).unwrap();
    let input_metadata = read_metadata(&input);
    let output_metadata = read_metadata(&output);
    for (leaf_index, report) in reports.iter().enumerate() {
        let chunk = output_metadata.row_group(0).column(leaf_index);
        let chunk_bytes = get_chunk_bytes(&output, leaf_index);
        let input_leaf_count = input_metadata.row_group(0).num_columns();
        let is_copied =
            (0..input_leaf_count).any(|index| get_chunk_bytes(&input, index) == chunk_bytes);
        // The `parquet` crate writes size statistics, and a `ColumnChunkWriter` does not.
        let actual_route = match chunk.definition_level_histogram() {
            _ if is_copied => Copy,
            Some(_) => Encode,
            None => Relevel,
        };
        assert_eq!(actual_route, report.route, "{}", report.path);
        if matches!(report.source.as_deref(), Some("s" | "l.t" | "m.key")) {
            assert!(contains_bytes(&chunk_bytes, &[0xff; 3]), "{}", report.path);
        }
    }
}

#[test]
fn two_explodes_convert_no_leaf_to_arrow() {
    assert_routes_are_executed(&Recipe::new().explode("l").explode("l.k"), &[Relevel; 6]);
}

#[test]
fn casts_convert_no_other_leaf_to_arrow() {
    let casts = [
        ("a", "double"),
        ("l.k", "array<double>"),
        ("m.value", "string"),
    ];
    let recipe = Recipe::new().cast(casts).add_default("l.new", "int", "7");
    assert_routes_are_executed(&recipe, &[Copy, Encode, Copy, Encode, Encode, Copy, Encode]);
    assert_routes_are_executed(
        &recipe.explode("l").explode("m"),
        &[Relevel, Encode, Relevel, Encode, Encode, Relevel, Encode],
    );
}

#[test]
fn exploded_leaves_report_their_source_and_a_change_of_codec() {
    let input = write_json_rows("a int, b int, l array<int>", r#"{"a":1,"b":2,"l":[3,4]}"#);
    let recipe = Recipe::new()
        .explode("l")
        .cast([("b", "bigint")])
        .add("c", "int");
    for (codec_name, route) in [("none", Relevel), ("zstd", Recompress)] {
        let rewriter = compile_rewriter(&input, &recipe, &options_with_codec(codec_name)).unwrap();
        let reports = rewriter.columns();
        let actual: Vec<_> = reports
            .iter()
            .map(|report| (report.source.as_deref(), report.route))
            .collect();
        assert_eq!(
            actual,
            [
                (Some("a"), route),
                (Some("b"), Encode),
                (Some("l"), route),
                (None, Encode)
            ]
        );
        let output = read_metadata(&run_rewriter(&rewriter).unwrap());
        for chunk in output.row_group(0).columns() {
            assert_eq!(
                chunk.compression() == Compression::UNCOMPRESSED,
                route == Relevel
            );
        }
    }
}

#[test]
fn conform_and_field_ids_copy_every_existing_leaf() {
    let input = write_json_rows(
        "a int, s struct<x:string,y:double>",
        r#"{"a":1,"s":{"x":"p","y":0.5}} {}"#,
    );
    assert_eq!(
        get_routes(&input, &Recipe::new().field_ids_auto()),
        [Copy; 3]
    );
    let with_ids = rewrite_file(&input, &Recipe::new().field_ids_auto()).unwrap();

    let evolution = Recipe::new()
        .select(["s", "a"])
        .rename([("s.x", "z")])
        .add("s.n", "int")
        .field_ids_auto();
    let evolution_plan = evolution
        .plan(open_file(&with_ids).unwrap().schema().clone())
        .unwrap();
    let target = Conform::new(evolution_plan.output().clone()).match_by("id".parse().unwrap());
    let recipe = Recipe::new().conform(target);
    assert_eq!(get_routes(&with_ids, &recipe), [Copy, Copy, Encode, Copy]);
    let output = rewrite_file(&with_ids, &recipe).unwrap();
    assert_eq!(
        read_rows(&output),
        "{s:{z:p,y:0.5,n:null},a:1} {s:null,a:null}"
    );
}

#[test]
fn null_in_a_field_that_becomes_required_is_reported_with_its_row() {
    let recipe = Recipe::new().conform(Conform::new(parse_schema("s struct<a:int not null>")));
    let with_null_parent = write_json_rows("s struct<a:int>", r#"{"s":{"a":1}} {}"#);
    assert_eq!(get_routes(&with_null_parent, &recipe), [Relevel]);
    assert_eq!(
        read_rows(&rewrite_file(&with_null_parent, &recipe).unwrap()),
        "{s:{a:1}} {s:null}"
    );

    let with_null_field = write_batch(
        &parse_batch(
            parse_schema("s struct<a:int>"),
            r#"{"s":{"a":1}} {} {} {"s":{}}"#,
        ),
        WriterProperties::builder().set_max_row_group_row_count(Some(2)),
    );
    let Err(Error::Value(error)) = rewrite_file(&with_null_field, &recipe) else {
        panic!("expected Error::Value");
    };
    assert_eq!(error.path(), Some("s.a"));
    assert_eq!(error.row(), Some(3));
}

#[test]
fn output_and_progress_do_not_depend_on_thread_count_or_memory() {
    for (version, codec) in [
        (WriterVersion::PARQUET_1_0, Compression::SNAPPY),
        (WriterVersion::PARQUET_2_0, Compression::SNAPPY),
        (
            WriterVersion::PARQUET_1_0,
            Compression::ZSTD(Default::default()),
        ),
    ] {
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_compression(codec);
        let input = write_large_file(properties);
        let rewriter = compile_rewriter(&input, &flatten_recipe(), &Options::default()).unwrap();
        let input_bytes: u64 = rewriter.columns().iter().map(|column| column.bytes).sum();
        let write_output = |jobs, memory| {
            let reported_bytes = AtomicU64::new(0);
            let report_progress = |bytes| _ = reported_bytes.fetch_add(bytes, Relaxed);
            let control = Control {
                jobs,
                memory,
                progress: Some(&report_progress),
                cancel: None,
            };
            let mut output = Vec::new();
            rewriter.write(&mut output, &control).unwrap();
            assert_eq!(reported_bytes.into_inner(), input_bytes);
            Bytes::from(output)
        };
        let output = write_output(1, 128 << 20);
        assert!(output == write_output(4, 1));
        let expected = apply_in_memory(&read_single_batch(&input), &flatten_recipe()).unwrap();
        assert_eq!(read_single_batch(&output).columns(), expected.columns());
    }
}

#[test]
fn rewrite_stops_when_cancelled() {
    let input = write_large_file(WriterProperties::builder());
    let rewriter = compile_rewriter(&input, &flatten_recipe(), &Options::default()).unwrap();
    let is_cancelled = AtomicBool::new(false);
    let control = Control {
        cancel: Some(&is_cancelled),
        progress: Some(&|_| is_cancelled.store(true, Relaxed)),
        ..Control::default()
    };
    assert!(matches!(
        rewriter.write(&mut Vec::new(), &control),
        Err(Error::Cancelled)
    ));
}

#[test]
fn every_codec_converts_to_every_other_without_decoding() {
    let json = r#"{"s":{"a":"x","b":[1,2]}} {"s":{}} {}"#;
    let input_batch = parse_batch(parse_schema("s struct<a:string,b:array<int>>"), json);
    let expected = "{s_a:x,s_b:[1,2]} {s_a:null,s_b:null} {s_a:null,s_b:null}";
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_compression(Compression::LZ4);
        let hadoop_lz4_file = write_batch(&input_batch, properties);
        assert_eq!(
            read_rows(&rewrite_file(&hadoop_lz4_file, &flatten_recipe()).unwrap()),
            expected
        );
        for input_codec in CODEC_NAMES {
            let options = options_with_codec(input_codec);
            let input = run_rewriter(
                &compile_rewriter(&hadoop_lz4_file, &Recipe::new(), &options).unwrap(),
            )
            .unwrap();
            for output_codec in CODEC_NAMES {
                let options = options_with_codec(output_codec);
                let rewriter = compile_rewriter(&input, &flatten_recipe(), &options).unwrap();
                let expected_route = if input_codec == output_codec {
                    Relevel
                } else {
                    Recompress
                };
                assert_eq!(rewriter.columns()[0].route, expected_route);
                let output = run_rewriter(&rewriter).unwrap();
                assert_eq!(
                    read_rows(&output),
                    expected,
                    "{input_codec} to {output_codec}"
                );
                let expected_id = PageCodec::from(options.compression.unwrap()).kind as i32;
                assert_eq!(
                    Footer::read(&output).unwrap().get_column_chunk(0, 1).codec,
                    expected_id
                );
            }
        }
    }
}

#[test]
fn relevel_keeps_the_size_at_an_unrecorded_compression_level() {
    let json: String = (0..8000_u64)
        .map(|n| {
            format!(
                r#"{{"s":{{"a":"/shop/{}/item/{}"}}}}"#,
                n * n % 97,
                n * n % 1009
            )
        })
        .collect();
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(19).unwrap()))
        .set_dictionary_enabled(false);
    let input = write_batch(
        &parse_batch(parse_schema("s struct<a:string>"), &json),
        properties,
    );
    let output = rewrite_file(&input, &flatten_recipe()).unwrap();
    assert!(get_chunk_bytes(&output, 0).len() * 100 <= get_chunk_bytes(&input, 0).len() * 103);
}

#[test]
fn in_place_footer_applies_a_rename_and_rejects_data_changes() {
    let input = write_json_rows("s struct<a:int>, b array<int>", r#"{"s":{"a":1},"b":[2]}"#);
    let build_footer = |recipe: Recipe| {
        compile_rewriter(&input, &recipe, &Options::default())
            .unwrap()
            .build_in_place_footer()
    };
    let footer = build_footer(Recipe::new().rename([("s.a", "x")])).unwrap();
    assert_eq!(
        read_rows(&append_footer(&input, &footer)),
        "{s:{x:1},b:[2]}"
    );
    for (recipe, reason) in [
        (flatten_recipe(), "column s_a takes the relevel route"),
        (
            Recipe::new().select(["b", "s"]),
            "column b moves from leaf index 1 to 0",
        ),
        (
            Recipe::new().drop(["b"]),
            "it keeps only 1 of 2 leaf columns",
        ),
        (Recipe::new().explode("b"), "an explode changes the rows"),
    ] {
        let result = build_footer(recipe);
        assert!(
            matches!(&result, Err(Error::Unsupported(message)) if message.ends_with(reason)),
            "{result:?}"
        );
    }
}

#[test]
fn cast_that_changes_only_the_arrow_layout_is_a_copy() {
    let input =
        remove_key_value_metadata(&write_json_rows("s string, t timestamp", r#"{"s":"x"}"#));
    let paris_time = DataType::Timestamp(TimeUnit::Microsecond, Some("Europe/Paris".into()));
    let target = Schema::new(vec![
        Field::new("s", DataType::Utf8View, true),
        Field::new("t", paris_time, true),
    ]);
    let recipe = Recipe::new().conform(Conform::new(target.clone()));
    assert_eq!(get_routes(&input, &recipe), [Copy, Copy]);
    let output = read_single_batch(&rewrite_file(&input, &recipe).unwrap());
    assert_eq!(output.schema().fields(), target.fields());
    assert_eq!(output.column(0).as_string_view().value(0), "x");
}

#[test]
fn projected_read_decodes_only_the_leaves_of_the_plan() {
    let ddl = "a int, s struct<x:int,y:int>, m map<string,struct<p:int,q:int>>, \
               l array<struct<b:int,c:int>>";
    let json_rows =
        r#"{"a":1,"s":{"x":2,"y":3},"m":{"k":{"p":4,"q":5}},"l":[{"b":6,"c":7},null]} {}"#;
    let input = write_json_rows(ddl, json_rows);
    let input_file = open_file(&input).unwrap();
    let control = Control::default();
    for (recipe, expected_ddl) in [
        (
            Recipe::new().select(["l.c", "s.y"]),
            "s struct<y:int>, l array<struct<c:int>>",
        ),
        (
            Recipe::new().select(["m.value.q"]),
            "m map<string,struct<q:int>>",
        ),
        (
            Recipe::new().add_default("s.n", "int", "9").keep(["s.n"]),
            "s struct<x:int>",
        ),
        (
            Recipe::new().keep(["l"]).explode("l"),
            "l array<struct<b:int,c:int>>",
        ),
    ] {
        let plan = recipe.plan(input_file.schema().clone()).unwrap();
        let (plan, batches) = input_file
            .read_projected(&plan, 10, u64::MAX, &control)
            .unwrap();
        assert_eq!(
            text::to_ddl(&batches.schema()),
            text::to_ddl(&parse_schema(expected_ddl))
        );
        assert_eq!(
            format_batches(Reshaper::new(&plan).reader(batches)),
            read_rows(&rewrite_file(&input, &recipe).unwrap())
        );
    }
}

#[test]
fn parallel_decoding_returns_the_same_batches() {
    let file = open_file(&write_large_file(WriterProperties::builder())).unwrap();
    let plan = Recipe::new().plan(file.schema().clone()).unwrap();
    let control = Control {
        jobs: 3,
        ..Control::default()
    };
    let (_, parallel_batches) = file
        .read_projected(&plan, 40_000, u64::MAX, &control)
        .unwrap();
    let serial_batches = file.read_batches(40_000).unwrap();
    assert!(
        parallel_batches
            .map(Result::unwrap)
            .eq(serial_batches.map(Result::unwrap))
    );
}
