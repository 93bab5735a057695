//! Batches that do not match their plan, and manually built plans that are invalid.

use std::sync::Arc;

use arrow_array::*;
use arrow_schema::{DataType, Metadata, Schema};
use nestwright_exec::{Error, Reshaper};
use nestwright_schema_ops::plan::{
    Explode, Expr, FieldIndex, Literal, Node, Plan, Reshape, SchemaIndex, Stage,
};
use nestwright_schema_ops::{Flatten, Recipe};

use crate::fixtures::{
    build_batch, build_cast_node, build_first_column_node, build_list, build_node, build_plan,
    build_reshaper, build_struct,
};

fn build_integers() -> ArrayRef {
    Arc::new(Int32Array::from(vec![1, 2]))
}

/// Returns a batch with the integer column `a` and the list column `l`.
fn build_input() -> RecordBatch {
    let lists = build_list(&[2, 0], build_integers());
    build_batch([("a", build_integers()), ("l", lists)])
}

fn build_list_node(anchor: FieldIndex, item: Node) -> Node {
    let data_type = DataType::List(item.field.clone());
    let item = Box::new(item);
    build_node(data_type, Expr::List { anchor, item })
}

#[track_caller]
fn assert_invalid_plan(plan: &Plan) {
    let result = Reshaper::new(plan).apply(&build_input());
    assert!(matches!(result, Err(Error::InvalidPlan { .. })), "{plan:?}");
}

#[test]
fn schema_mismatch_describes_first_difference() {
    let input = build_batch([("s", build_struct("a", build_integers(), None))]);
    let reshaper = build_reshaper(&Recipe::new().flatten(Flatten::new()), &input);
    let retyped_child = build_struct("a", Arc::new(Int8Array::from(vec![1])), None);
    let renamed_child = build_struct("b", build_integers(), None);
    let ignore_names = RecordBatchOptions::new().with_match_field_names(false);
    let inconsistent_batch =
        RecordBatch::try_new_with_options(input.schema(), vec![renamed_child], &ignore_names);
    for (batch, expected_difference) in [
        (
            build_batch([("s", build_integers()), ("t", build_integers())]),
            "the column count is 2, expected 1",
        ),
        (
            build_batch([("t", input.column(0).clone())]),
            "field s is named t in the batch",
        ),
        (
            build_batch([("s", retyped_child)]),
            "field s.a has type Int8, expected Int32",
        ),
        (
            inconsistent_batch.unwrap(),
            "field s.a is named b in the batch",
        ),
    ] {
        let mut results: Vec<_> = reshaper.batches(&batch).collect();
        assert_eq!(results.len(), 1);
        results.push(reshaper.apply(&batch));
        for result in results {
            let Err(Error::Mismatch { difference }) = result else {
                panic!("expected a mismatch, found {result:?}");
            };
            assert_eq!(difference, expected_difference);
        }
    }
}

#[test]
fn invalid_node_is_rejected() {
    let inputs = SchemaIndex::new(build_input().schema());
    let integer_column = build_first_column_node(&inputs);
    let list = inputs.children(FieldIndex::ROW).nth(1).unwrap();
    let element = inputs.children(list).next().unwrap();
    let element_node = build_node(DataType::Int32, Expr::Input(element));
    let wider_schema = Schema::new(vec![integer_column.field.clone(); 9]);
    let wider_inputs = SchemaIndex::new(Arc::new(wider_schema));
    let out_of_range = wider_inputs.children(FieldIndex::ROW).last().unwrap();
    let row_type = inputs.field(FieldIndex::ROW).data_type().clone();
    let mistyped_input = build_node(DataType::Utf8, integer_column.expr.clone());
    let empty_struct = Expr::Struct {
        children: Vec::new(),
        anchor: FieldIndex::ROW,
    };
    let large_constant = Expr::Const {
        value: Some(Literal::Integer(300)),
        anchor: FieldIndex::ROW,
    };
    let valid_list = build_list_node(list, element_node.clone());
    let large_list_type = DataType::LargeList(element_node.field.clone());
    let struct_type = DataType::Struct(vec![integer_column.field.clone()].into());

    for node in [
        mistyped_input.clone(),
        element_node,
        build_node(DataType::Int32, Expr::Input(out_of_range)),
        build_node(row_type, Expr::Input(FieldIndex::ROW)),
        build_node(struct_type, empty_struct),
        build_list_node(list, integer_column.clone()),
        build_list_node(integer_column.anchor(), integer_column.clone()),
        build_list_node(list, valid_list.clone()),
        build_node(large_list_type, valid_list.expr),
        build_node(DataType::Int8, large_constant),
        build_cast_node(integer_column, DataType::Date32, true),
        build_cast_node(mistyped_input, DataType::Int64, true),
    ] {
        assert_invalid_plan(&build_plan(&inputs, node));
    }
}

#[test]
fn invalid_stage_is_rejected() {
    let schema = build_input().schema();
    let inputs = SchemaIndex::new(schema.clone());
    let integer_column = build_first_column_node(&inputs);
    let list = inputs.children(FieldIndex::ROW).nth(1).unwrap();
    let valid_stage = Reshape::new(
        inputs.clone(),
        vec![integer_column.clone()],
        Metadata::new(),
    );
    let build_explode_plan = |inputs: SchemaIndex, column| {
        let explode = Stage::Explode(Explode {
            inputs,
            lists: vec![column],
            drop_empty: false,
            has_index: false,
            output: schema.clone(),
        });
        Plan::new(valid_stage.clone(), vec![explode], Vec::new())
    };

    let wrong_output_schema = Reshape {
        output: schema.clone(),
        ..valid_stage.clone()
    };
    assert_invalid_plan(&Plan::new(wrong_output_schema, Vec::new(), Vec::new()));
    // The first stage dropped the list.
    assert_invalid_plan(&build_explode_plan(inputs, list));
    // The column is not a list.
    let stage_output = SchemaIndex::new(valid_stage.output.clone());
    assert_invalid_plan(&build_explode_plan(stage_output, integer_column.anchor()));
}
