//! The `add` step.

use arrow_schema::DataType;
use nestwright_schema_ops::plan::{Expr, Literal};
use nestwright_schema_ops::{ErrorKind, Recipe};

use crate::support::{
    ErrorAssertions, assert_output, assert_rejected, build_plan, get_columns,
    get_type_error_message,
};

const PEOPLE: &str = "name struct<first: int not null, last: int>, dob int";
const NESTED: &str = "l array<struct<a: int not null, b: int>>, m map<int, struct<x: int, y: int>>";

#[test]
fn add_appends_fields_at_any_depth() {
    assert_output(
        NESTED,
        "add l.c=map<int, int>, m.value.z=int not null default 1",
        "l[{a!, b, c<key!, value>}], m<key!, value{x, y, z!}>",
    );
    assert_output(
        "a int",
        Recipe::new().add("b", DataType::UInt8),
        "a, b:UInt8",
    );
}

#[test]
fn add_rejects_invalid_paths_and_types() {
    assert_rejected(PEOPLE, "add name.last=int", ErrorKind::Collision)
        .assert_message_contains("name.last and the new name.last");
    assert_rejected(PEOPLE, "add nam.x=int", ErrorKind::NotFound)
        .assert_hint_contains("did you mean name?");
    assert_rejected(PEOPLE, "add dob.x=int", ErrorKind::Type).assert_path("dob");
    assert_rejected(NESTED, "add m.z=int", ErrorKind::Type)
        .assert_path("m")
        .assert_hint_contains("m.value");
    assert_rejected(PEOPLE, "add *.x=int", ErrorKind::Syntax).assert_message_contains("wildcard");
    assert_rejected(PEOPLE, "add x=int not null", ErrorKind::Syntax)
        .assert_message_contains("needs a default");
    assert_rejected(PEOPLE, "add x=itn", ErrorKind::Syntax)
        .assert_path("x")
        .assert_message_contains(&get_type_error_message("itn"));
}

#[test]
fn default_is_parsed_exactly() {
    for (item, expected) in [
        ("int default -5", Some(Literal::Integer(-5))),
        ("int DEFAULT null", None),
        ("string default 'null'", Some(Literal::Text("null".into()))),
        (
            "string default 'it''s, a=b'",
            Some(Literal::Text("it's, a=b".into())),
        ),
        ("string default ''", Some(Literal::Text(String::new()))),
        ("binary default ab", Some(Literal::Bytes(b"ab".into()))),
        ("boolean default TRUE", Some(Literal::Boolean(true))),
        ("double default 1e3", Some(Literal::Float(1000.0))),
        ("decimal(5, 2) default -0.5", Some(Literal::Integer(-50))),
        (
            "decimal(5, 2) default 999.990",
            Some(Literal::Integer(99_999)),
        ),
        ("date default 1969-12-31", Some(Literal::Integer(-1))),
        (
            "timestamp default 1970-01-01T01:00:01+01:00",
            Some(Literal::Integer(1_000_000)),
        ),
        (
            "timestamp_ntz default 1969-12-31 23:59:59.5",
            Some(Literal::Integer(-500_000)),
        ),
        ("time default 00:01:00", Some(Literal::Integer(60_000_000))),
    ] {
        let plan = build_plan("a int", format!("add x={item}").as_str());
        let Expr::Const { value, .. } = &get_columns(&plan)[1].expr else {
            panic!("expected a constant for {item}")
        };
        assert_eq!(*value, expected, "{item}");
    }
}

#[test]
fn inexact_or_malformed_default_is_rejected() {
    for item in [
        "tinyint default 128",
        "int default 1.5",
        "int default -",
        "int default",
        "int default 1 not null",
        "float default 1e39",
        "decimal(5, 2) default 1000",
        "decimal(5, 2) default 0.001",
        "date default 2023-02-29",
        "timestamp default 2024-01-01T00:00:00.0000001Z",
        "timestamp_ntz default 2024-01-01T00:00:00Z",
        "Timestamp(s, \"Europe/Paris\") default 2024-01-01",
        "string default it's",
        "array<int> default 1",
    ] {
        assert_rejected("a int", format!("add x={item}").as_str(), ErrorKind::Syntax);
    }
}
