//! Tests of parameter binding, and of the errors of projection.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Metadata};

use super::*;
use crate::text::parse_ddl;

fn build_index(ddl: &str) -> SchemaIndex {
    SchemaIndex::new(Arc::new(parse_ddl(ddl).unwrap()))
}

fn build_plan(inputs: &SchemaIndex, columns: Vec<Node>) -> Plan {
    let stage = Reshape::new(inputs.clone(), columns, Metadata::new());
    Plan::new(stage, Vec::new(), Vec::new())
}

fn build_node(data_type: DataType, expr: Expr) -> Node {
    Node {
        field: Arc::new(Field::new("x", data_type, true)),
        expr,
    }
}

/// Returns a struct whose only field is the string constant `value`, cast to an integer.
fn build_nested_constant(value: Option<Literal>) -> Node {
    let constant = Expr::Const {
        value,
        anchor: FieldIndex::ROW,
    };
    let call = Expr::Call {
        function: Function::Cast { lossy: false },
        argument: Box::new(build_node(DataType::Utf8, constant)),
    };
    let child = build_node(DataType::Int32, call);
    let data_type = DataType::Struct(vec![child.field.clone()].into());
    let expr = Expr::Struct {
        children: vec![child],
        anchor: FieldIndex::ROW,
    };
    build_node(data_type, expr)
}

fn build_parameterized_plan() -> Plan {
    let column = build_nested_constant(Some(Literal::Parameter("year".into())));
    build_plan(&build_index("a int"), vec![column])
}

#[test]
fn bind_parameters_replaces_nested_parameters_by_constants() {
    let plan = build_parameterized_plan();
    for value in [Some(Literal::Text("2024".into())), None] {
        let values = HashMap::from([("year".into(), value.clone()), ("unused".into(), None)]);
        let bound_plan = plan.bind_parameters(&values).unwrap();
        let expected_columns = [build_nested_constant(value)];
        assert_eq!(bound_plan.as_reshape().unwrap().columns, expected_columns);
        assert_eq!(bound_plan.output(), plan.output());
    }
}

#[test]
fn bind_parameters_rejects_missing_value() {
    let values = HashMap::from([("month".into(), None)]);
    let result = build_parameterized_plan().bind_parameters(&values);
    assert_eq!(result.unwrap_err().name, "year");
}

#[test]
fn project_output_rejects_position_out_of_range() {
    let inputs = build_index("s struct<a: int, b: int>");
    let columns = projection::build_identity_nodes(&inputs, FieldIndex::ROW);
    let children = Projection::Children([(2, Projection::All)].into());
    let mut projection = Projection::Children([(0, children)].into());
    let result = build_plan(&inputs, columns).project_output(&mut projection);
    let expected = ProjectionError::ChildOutOfRange {
        path: "s".into(),
        position: 2,
        child_count: 2,
    };
    assert_eq!(result.unwrap_err(), expected);
}

#[test]
fn projection_rejects_anchor_out_of_range() {
    let wider_inputs = build_index("a int, b int");
    let anchor = wider_inputs.children(FieldIndex::ROW).last().unwrap();
    let column = build_node(DataType::Int32, Expr::Input(anchor));
    let plan = build_plan(&build_index("a int"), vec![column]);
    let expected = ProjectionError::AnchorOutOfRange {
        name: "x".into(),
        index: 2,
        field_count: 2,
    };
    assert_eq!(plan.prune_input().unwrap_err(), expected);
    let result = plan.project_output(&mut Projection::All);
    assert_eq!(result.unwrap_err(), expected);
}
