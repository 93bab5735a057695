//! Tests of `FileWriter` with plans that no rewrite produces: several files, and several slices.

use super::*;
use crate::compute::PlanProjector;
use crate::output::FooterWriter;
use crate::rewrite::{OperationContext, choose_operations, describe_input_leaves};
use crate::row_group::RowGroupSlice;
use crate::schema::{self as file_schema, EncodedSchema};
use crate::writer::{ColumnOperation, FileWriter, RowGroupPlan, Workload};

const DDL: &str = "s struct<name:string,tags:array<int>>, n int";

/// Returns two files of the schema `DDL`, with page indexes and bloom filters.
fn open_input_files() -> [ParquetFile; 2] {
    let row_texts = [
        r#"{"s":{"name":"a","tags":[1,2]},"n":1} {"s":{"name":"b"},"n":2} {"n":3}"#,
        r#"{"s":{"name":"b","tags":[]},"n":4} {"s":{"name":"c","tags":[2]}}"#,
    ];
    row_texts.map(|json| {
        let properties = WriterProperties::builder().set_bloom_filter_enabled(true);
        open_file(&write_batch(
            &parse_batch(parse_schema(DDL), json),
            properties,
        ))
        .unwrap()
    })
}

const EXPECTED_ROWS: &str = "{s_name:a,s_tags:[1,2],n:1} {s_name:b,s_tags:null,n:2} \
                             {s_name:null,s_tags:null,n:3} {s_name:b,s_tags:[],n:4} \
                             {s_name:c,s_tags:[2],n:null}";

/// Returns the operations and the footer that flatten `file` and cast its last column. If
/// `changes_row_groups`, the operations can read any slices.
fn compile_operations(
    file: &ParquetFile,
    changes_row_groups: bool,
) -> (Vec<ColumnOperation>, FooterWriter) {
    let plan = flatten_recipe()
        .cast([("n", "bigint")])
        .plan(file.schema().clone())
        .unwrap();
    let reshaped = file_schema::reshape_schema(file.columns(), file.dialect(), &plan).unwrap();
    let context = OperationContext {
        file,
        plan: &plan,
        reshaped: &reshaped,
        input_columns: &describe_input_leaves(file),
        dictionary_leaves: &[],
        changes_rows: changes_row_groups,
        compression: None,
    };
    let operations = choose_operations(&context, &mut PlanProjector::new(file, &plan)).unwrap();
    let elements = EncodedSchema::with_default_root(&reshaped.columns).unwrap();
    let footer = FooterWriter::for_new_chunks(elements, Vec::new(), operations.len());
    (operations, footer)
}

fn slice_rows(file: &ParquetFile, rows: std::ops::Range<u64>) -> RowGroupSlice<'_> {
    RowGroupSlice {
        output_row_count: rows.end - rows.start,
        rows,
        ..RowGroupSlice::iter_row_groups(file).next().unwrap()
    }
}

/// Writes one row group for each element of `row_groups`.
fn write_slices<'a>(
    row_groups: Vec<Vec<RowGroupSlice<'a>>>,
    columns: &'a [ColumnOperation],
    footer: &'a FooterWriter,
) -> Bytes {
    let plans = row_groups.into_iter().map(|slices| {
        Ok(RowGroupPlan {
            slices,
            columns,
            estimated_chunk_sizes: None,
        })
    });
    let workload = Workload::NewRowGroups {
        entry_count: 1 << 20,
    };
    let mut output = Vec::new();
    let writer = FileWriter::new(&mut output, footer, columns.len(), 0).unwrap();
    let summary = writer
        .write_plans(plans, &workload, &Control::default())
        .unwrap();
    assert_eq!(summary.rows, 5);
    assert_eq!(summary.bytes, output.len() as u64);
    output.into()
}

#[test]
fn whole_row_groups_of_two_files_keep_their_indexes() {
    let [first, second] = open_input_files();
    let (operations, footer) = compile_operations(&first, false);
    let row_groups = vec![
        vec![slice_rows(&first, 0..3)],
        vec![slice_rows(&second, 0..2)],
    ];
    let output = write_slices(row_groups, &operations, &footer);
    assert_eq!(read_rows(&output), EXPECTED_ROWS);

    let metadata = read_metadata(&output);
    let page_indexes = metadata.page_index_for_row_group(1);
    let page_offset = page_indexes.page_locations(0).unwrap()[0].offset;
    assert_eq!(
        page_offset,
        metadata.row_group(1).column(0).data_page_offset()
    );
    let builder = ParquetRecordBatchReaderBuilder::try_new(output).unwrap();
    let bloom_filter = builder
        .get_row_group_column_bloom_filter(1, 0)
        .unwrap()
        .unwrap();
    assert!(bloom_filter.check("c") && !bloom_filter.check("a"));
}

#[test]
fn slices_split_and_join_row_groups() {
    let [first, second] = open_input_files();
    let (operations, footer) = compile_operations(&first, true);
    let row_groups = vec![
        vec![slice_rows(&first, 0..1)],
        vec![slice_rows(&first, 1..3), slice_rows(&second, 0..1)],
        vec![slice_rows(&second, 1..2)],
    ];
    let output = write_slices(row_groups, &operations, &footer);
    assert_eq!(read_rows(&output), EXPECTED_ROWS);
    assert_eq!(get_row_group_lens(&output), [1, 3, 1]);
}
