//! Plans with parameters.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Int32Array, RecordBatch, StringArray};
use arrow_schema::DataType;
use nestwright_exec::{Error, Reshaper};
use nestwright_schema_ops::plan::{Expr, FieldIndex, Literal, Plan, SchemaIndex};

use crate::fixtures::{build_batch, build_cast_node, build_node, build_plan};

fn build_input() -> RecordBatch {
    build_batch([("a", Arc::new(Int32Array::from(vec![1, 2])))])
}

/// Returns a plan whose only column is the string parameter `region`.
fn build_parameterized_plan() -> Plan {
    let parameter = Expr::Const {
        value: Some(Literal::Parameter("region".into())),
        anchor: FieldIndex::ROW,
    };
    let inputs = SchemaIndex::new(build_input().schema());
    build_plan(&inputs, build_node(DataType::Utf8, parameter))
}

#[test]
fn bound_parameter_is_constant_column() {
    let plan = build_parameterized_plan();
    for region in [Some("eu"), Some("us"), None] {
        let literal = region.map(|text| Literal::Text(text.into()));
        let values = HashMap::from([("region".into(), literal)]);
        let reshaper = Reshaper::new(&plan.bind_parameters(&values).unwrap());
        let output = reshaper.apply(&build_input()).unwrap();
        let expected = StringArray::from(vec![region; 2]);
        assert_eq!(output.column(0).as_string::<i32>(), &expected);
    }
}

#[test]
fn unbound_parameter_is_error() {
    let result = Reshaper::new(&build_parameterized_plan()).apply(&build_input());
    let Err(Error::UnboundParameter(error)) = result else {
        panic!("expected an unbound parameter, found {result:?}");
    };
    assert_eq!(error.name, "region");
}

#[test]
fn error_in_a_constant_has_the_name_of_its_field() {
    let input = build_input();
    let inputs = SchemaIndex::new(input.schema());
    let constant = Expr::Const {
        value: Some(Literal::Text("text".into())),
        anchor: FieldIndex::ROW,
    };
    let column = build_cast_node(build_node(DataType::Utf8, constant), DataType::Int32, false);
    let error = Reshaper::new(&build_plan(&inputs, column))
        .apply(&input)
        .unwrap_err();
    assert_eq!((error.path(), error.row()), (Some("x"), Some(0)));
}
