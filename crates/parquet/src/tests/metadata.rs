//! Tests that the footer, the page indexes and the bloom filters describe the output correctly.

use arrow_schema::{DataType, Field, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, RowSelector};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::file::metadata::{KeyValue, SortingColumn};

use super::*;
use crate::schema::{EMBEDDED_SCHEMA_KEY, decode_embedded_schema};

fn read_embedded_schema(bytes: &Bytes) -> Option<Schema> {
    decode_embedded_schema(
        Footer::read(bytes)
            .unwrap()
            .get_metadata_value(EMBEDDED_SCHEMA_KEY)?,
    )
}

/// Returns a file of two row groups with two pages in each chunk, page indexes and bloom filters.
fn write_indexed_file() -> Bytes {
    let format_row = |row: usize| match row % 4 {
        0 => format!(r#"{{"secret":"hidden{row}"}}"#),
        1 => r#"{"s":{}}"#.into(),
        _ => format!(r#"{{"s":{{"a":{row}}}}}"#),
    };
    let json: String = (0..32).map(format_row).collect();
    let properties = WriterProperties::builder()
        .set_write_batch_size(8)
        .set_data_page_row_count_limit(8)
        .set_max_row_group_row_count(Some(16))
        .set_bloom_filter_enabled(true);
    write_batch(
        &parse_batch(parse_schema("secret string, s struct<a:int>"), &json),
        properties,
    )
}

#[test]
fn page_indexes_histograms_and_bloom_filters_follow_their_chunk() {
    let relevel = flatten_recipe().select(["s_a"]);
    let encode = relevel.clone().cast([("s_a", "bigint")]);
    for (recipe, value_bytes) in [
        (relevel, &26_i32.to_le_bytes()[..]),
        (encode, &26_i64.to_le_bytes()),
    ] {
        let output = rewrite_file(&write_indexed_file(), &recipe).unwrap();
        let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required);
        let builder =
            ParquetRecordBatchReaderBuilder::try_new_with_options(output, options).unwrap();
        let chunk = builder.metadata().row_group(1).column(0);
        assert_eq!(chunk.definition_level_histogram().unwrap().values(), [8, 8]);
        assert_eq!(chunk.statistics().unwrap().null_count_opt(), Some(8));

        let bloom_filter = builder
            .get_row_group_column_bloom_filter(1, 0)
            .unwrap()
            .unwrap();
        assert!(bloom_filter.check(value_bytes));
        let selection = vec![RowSelector::skip(25), RowSelector::select(2)];
        let reader = builder
            .with_row_selection(selection.into())
            .build()
            .unwrap();
        assert_eq!(format_batches(reader), "{s_a:null} {s_a:26}");
    }
}

#[test]
fn copied_and_new_bloom_filters_are_found_in_any_column_order() {
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(1))
        .set_bloom_filter_enabled(true);
    let input = write_batch(
        &parse_batch(
            parse_schema("a int, b int"),
            r#"{"a":1,"b":2} {"a":3,"b":4}"#,
        ),
        properties,
    );
    for (cast_index, cast_name) in ["a", "b"].into_iter().enumerate() {
        let output = rewrite_file(&input, &Recipe::new().cast([(cast_name, "bigint")])).unwrap();
        assert_eq!(read_rows(&output), "{a:1,b:2} {a:3,b:4}");
        let builder = ParquetRecordBatchReaderBuilder::try_new(output).unwrap();
        for chunk_index in 0..4 {
            let column_index = chunk_index % 2;
            let filter = builder.get_row_group_column_bloom_filter(chunk_index / 2, column_index);
            let value_size = if column_index == cast_index { 8 } else { 4 };
            let value = (chunk_index as i64 + 1).to_le_bytes();
            assert!(
                filter.unwrap().unwrap().check(&value[..value_size]),
                "chunk {chunk_index}"
            );
        }
    }
}

#[test]
fn dropped_column_leaves_no_bytes_in_the_file() {
    let input = write_indexed_file();
    let output = rewrite_file(&input, &Recipe::new().drop(["secret"])).unwrap();
    assert!(contains_bytes(&input, b"secret") && contains_bytes(&input, b"hidden"));
    assert!(!contains_bytes(&output, b"secret") && !contains_bytes(&output, b"hidden"));
    assert_eq!(read_embedded_schema(&output).unwrap().fields().len(), 1);
}

#[test]
fn chunk_without_page_indexes_gets_none() {
    let remove_indexes = [
        (column_chunk::OFFSET_INDEX_OFFSET, FieldValue::Absent),
        (column_chunk::OFFSET_INDEX_LENGTH, FieldValue::Absent),
        (column_chunk::COLUMN_INDEX_OFFSET, FieldValue::Absent),
        (column_chunk::COLUMN_INDEX_LENGTH, FieldValue::Absent),
    ];
    let input = edit_footer(&write_indexed_file(), COLUMN_CHUNKS_PATH, &|chunk| {
        if contains_bytes(chunk, b"secret") {
            patch_to_vec(chunk, &remove_indexes)
        } else {
            chunk.to_vec()
        }
    });
    let output = read_metadata(&rewrite_file(&input, &flatten_recipe()).unwrap());
    let chunks = output.row_group(0).columns();
    let has_index: Vec<_> = chunks
        .iter()
        .map(|chunk| chunk.offset_index_offset().is_some())
        .collect();
    assert_eq!(has_index, [false, true]);
}

#[test]
fn sorting_columns_are_renumbered_and_truncated() {
    let sorting_columns = (0..3).map(|column_idx| SortingColumn {
        column_idx,
        descending: column_idx == 1,
        nulls_first: false,
    });
    let properties =
        WriterProperties::builder().set_sorting_columns(Some(sorting_columns.collect()));
    let input = write_batch(
        &parse_batch(parse_schema("p int, s struct<a:int>, z int"), "{}"),
        properties,
    );
    let get_sort_order = |recipe: Recipe| -> Vec<_> {
        let output = read_metadata(&rewrite_file(&input, &recipe).unwrap());
        let columns = output.row_group(0).sorting_columns().into_iter().flatten();
        columns
            .map(|column| (column.column_idx, column.descending))
            .collect()
    };
    assert_eq!(
        get_sort_order(Recipe::new().select(["s", "z", "p"])),
        [(2, false), (0, true), (1, false)]
    );
    assert_eq!(get_sort_order(Recipe::new().drop(["s"])), [(0, false)]);
    assert_eq!(get_sort_order(Recipe::new().drop(["p"])), []);
    assert_eq!(get_sort_order(flatten_recipe()), [(0, false), (1, true)]);
    assert_eq!(
        get_sort_order(Recipe::new().cast([("s.a", "string")])),
        [(0, false)]
    );
}

#[test]
fn rename_keeps_annotations_type_lengths_and_field_ids_and_updates_paths() {
    let mut fields = parse_schema("a string, b decimal(20,2), d array<int>")
        .fields()
        .to_vec();
    fields.push(Field::new("c", DataType::FixedSizeBinary(3), true).into());
    let without_ids = write_batch(
        &parse_batch(Schema::new(fields).into(), "{}"),
        Default::default(),
    );
    let with_ids = rewrite_file(&without_ids, &Recipe::new().field_ids_auto()).unwrap();
    let input = remove_key_value_metadata(&with_ids);
    let format_schema = |bytes: &Bytes| {
        let mut text = Vec::new();
        parquet::schema::printer::print_schema(
            &mut text,
            read_metadata(bytes).file_metadata().schema(),
        );
        String::from_utf8(text).unwrap()
    };
    let to_uppercase = Recipe::new().rename_all("upper".parse().unwrap());
    let output_schema = format_schema(&rewrite_file(&input, &to_uppercase).unwrap());
    assert!(
        output_schema.contains("FIXED_LEN_BYTE_ARRAY (3) C ["),
        "{output_schema}"
    );
    assert_eq!(
        output_schema.to_lowercase(),
        format_schema(&input).to_lowercase()
    );

    let output = rewrite_file(&input, &Recipe::new().rename([("d", "e")])).unwrap();
    let footer = Footer::read(&output).unwrap();
    assert!(
        contains_bytes(
            footer.get_column_chunk(0, 2).encoded,
            b"\x01e\x04list\x07element"
        ),
        "parquet-java finds chunks by path_in_schema"
    );
}

#[test]
fn created_by_custom_keys_and_column_orders_are_kept() {
    let entries = vec![
        KeyValue::new("owner".into(), Some("data".into())),
        KeyValue::new("flag".into(), None),
    ];
    let properties = WriterProperties::builder()
        .set_key_value_metadata(Some(entries.clone()))
        .set_created_by("w 1".into());
    let input = write_batch(
        &parse_batch(parse_schema("a double, b int"), "{}"),
        properties,
    );
    let recipe = Recipe::new().select(["b", "a"]);
    let output = rewrite_file(&input, &recipe).unwrap();
    let output_metadata = read_metadata(&output);
    let file_fields = output_metadata.file_metadata();
    assert_eq!(file_fields.key_value_metadata().unwrap()[..2], entries);
    assert_eq!(file_fields.created_by(), Some("w 1"));
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(
        open_file(&output)
            .unwrap()
            .get_metadata_value("nestwright.version"),
        Some(version)
    );

    let read_column_orders = |bytes: &Bytes| Footer::read(bytes).unwrap().column_orders;
    let mut expected_orders = read_column_orders(&input).unwrap();
    expected_orders.reverse();
    assert_eq!(read_column_orders(&output), Some(expected_orders));
    let without_orders = patch_footer(
        &input,
        FILE_METADATA_PATH,
        &[(file_metadata::COLUMN_ORDERS, FieldValue::Absent)],
    );
    assert_eq!(
        read_column_orders(&rewrite_file(&without_orders, &recipe).unwrap()),
        None
    );
}

#[test]
fn embedded_schema_keeps_types_that_only_other_readers_restore() {
    let get_leaf_types = |bytes: &Bytes| -> Vec<_> {
        let schema = read_embedded_schema(bytes).unwrap();
        let fields = schema.flattened_fields().into_iter();
        let leaves = fields.filter(|field| !field.data_type().is_nested());
        leaves
            .map(|field| (field.data_type().clone(), field.dict_is_ordered()))
            .collect()
    };
    let input = read_sample("pyarrow_arrow_types");
    assert_eq!(
        get_leaf_types(&rewrite_file(&input, &flatten_recipe()).unwrap()),
        get_leaf_types(&input)
    );

    // pyarrow stores seconds as milliseconds, and only its embedded schema has the time zone.
    let build_schema = |name: &str, unit| {
        let data_type = DataType::Timestamp(unit, Some("Europe/Paris".into()));
        Schema::new(vec![Field::new(name, data_type, true)])
    };
    let stored_schema = build_schema("t", TimeUnit::Millisecond).into();
    let options = ArrowWriterOptions::new().with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), stored_schema, options).unwrap();
    let embedded_schema = parquet::arrow::encode_arrow_schema(&build_schema("t", TimeUnit::Second));
    writer.append_key_value_metadata(KeyValue::new(EMBEDDED_SCHEMA_KEY.into(), embedded_schema));
    let input = writer.into_inner().unwrap().into();
    let output = rewrite_file(&input, &Recipe::new().rename([("t", "u")])).unwrap();
    assert_eq!(
        read_embedded_schema(&output).unwrap().fields(),
        build_schema("u", TimeUnit::Second).fields()
    );
}

#[test]
fn embedded_schema_is_added_only_if_a_new_type_needs_it() {
    let input = remove_key_value_metadata(&write_json_rows("a int", "{}"));
    let output = rewrite_file(&input, &Recipe::new().add("b", "timestamp")).unwrap();
    assert_eq!(read_embedded_schema(&output), None);

    let duration = DataType::Duration(TimeUnit::Second);
    let output = rewrite_file(&input, &Recipe::new().add("b", duration.clone())).unwrap();
    assert_eq!(
        *open_file(&output).unwrap().schema().field(1).data_type(),
        duration
    );
}

#[test]
fn both_copies_of_the_pandas_key_are_rewritten() {
    let input = read_sample("pandas_index");
    let old_name = open_file(&input).unwrap().schema().field(0).name().clone();
    let recipe = Recipe::new().rename([(nestwright_schema_ops::quote_name(&old_name), "renamed")]);
    let output = rewrite_file(&input, &recipe).unwrap();
    let footer_value = open_file(&output)
        .unwrap()
        .get_metadata_value("pandas")
        .unwrap()
        .to_owned();
    assert!(footer_value.contains("\"renamed\""));
    assert!(!footer_value.contains(&format!("\"{old_name}\"")));
    let embedded_schema = read_embedded_schema(&output).unwrap();
    assert_eq!(
        embedded_schema.metadata().get("pandas"),
        Some(&footer_value)
    );
}

#[test]
fn unknown_footer_fields_are_kept_with_a_warning() {
    let input = patch_footer(
        &write_json_rows("s struct<a:int>", "{}"),
        COLUMN_METADATA_PATH,
        &[(99, FieldValue::Binary(b"vendor"))],
    );
    let rewriter = compile_rewriter(&input, &flatten_recipe(), &Options::default()).unwrap();
    assert!(contains_bytes(&run_rewriter(&rewriter).unwrap(), b"vendor"));
    let warnings = rewriter.warnings();
    assert_eq!(warnings.len(), 1);
    assert!(
        warnings[0].contains("unknown Thrift fields"),
        "{warnings:?}"
    );
}
