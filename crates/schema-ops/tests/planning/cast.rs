//! The `cast` step, and the widening rules.

use arrow_schema::{DataType, Field, TimeUnit};
use nestwright_schema_ops::plan::{Expr, Function, Node};
use nestwright_schema_ops::text::parse_type;
use nestwright_schema_ops::{Argument, ErrorKind, Recipe, Step, can_widen};

use crate::support::{
    ErrorAssertions, IntoRecipe, assert_output, assert_rejected, build_plan, build_schema,
    get_columns,
};

const PAIR: &str = "s struct<a: int not null, b: int comment '#3'>";

/// Returns the `lossy` option and the argument of `node`, which must be a cast.
#[track_caller]
fn unwrap_cast(node: &Node) -> (bool, &Node) {
    match &node.expr {
        Expr::Call {
            function: Function::Cast { lossy },
            argument,
        } => (*lossy, argument),
        other => panic!("expected a cast, found {other:?}"),
    }
}

#[test]
fn struct_fields_are_paired_by_position() {
    assert_output(PAIR, "cast s=struct<p: int, q: bigint>", "s{p!, q:Int64#3}");
    assert_output(
        PAIR,
        "cast s=struct<a: int, b: int not null>",
        "s{a!, b!#3}",
    );
    assert_rejected(PAIR, "cast s=struct<p: int>", ErrorKind::Mismatch)
        .assert_path("s")
        .assert_message_contains("2 fields");
    assert_rejected(PAIR, "cast s=struct<b: int, a: int>", ErrorKind::Mismatch)
        .assert_path("s")
        .assert_hint_contains("conform");
    assert_rejected(PAIR, "cast s=struct<p: int, p: int>", ErrorKind::Collision).assert_path("s");
    assert_rejected(
        PAIR,
        "cast s=struct<p: int, q: int>,s.a=bigint",
        ErrorKind::Ambiguous,
    )
    .assert_path("s.a");
}

#[test]
fn elements_of_lists_and_maps_are_cast() {
    assert_output(
        "l array<int>, m map<int, int>",
        "cast l=array<string>, m=map<bigint, int>",
        "l[:Utf8], m<key:Int64!, value>",
    );
    assert_rejected("l array<int>", "cast l=string", ErrorKind::Type)
        .assert_path("l")
        .assert_hint_contains("array<TYPE>");
    assert_output("n void", "cast n=array<struct<a: int>>", "n[{a}]");
}

#[test]
fn spark_type_names_match_every_layout_and_unit() {
    for (source_type, target_type) in [
        ("LargeUtf8", "string"),
        ("Dictionary(Int8, Utf8)", "string"),
        ("FixedSizeBinary(4)", "binary"),
        ("Timestamp(ms, \"Europe/Paris\")", "timestamp"),
        ("Timestamp(ns)", "timestamp"),
        ("Timestamp(s)", "timestamp_ntz"),
        ("Decimal64(9, 2)", "decimal(9, 2)"),
        ("LargeList(Utf8View)", "array<string>"),
        ("variant", "variant"),
    ] {
        let recipe = Recipe::new().cast([("x", target_type)]);
        let plan = build_plan(&format!("x {source_type}"), recipe);
        assert_eq!(plan.input(), plan.output());
        assert!(
            matches!(get_columns(&plan)[0].expr, Expr::Input(_)),
            "{source_type}"
        );
    }
}

#[test]
fn arrow_types_are_matched_exactly() {
    assert_output("x LargeUtf8", "cast x=Utf8", "x:Utf8");
    let microseconds = DataType::Timestamp(TimeUnit::Microsecond, None);
    assert_output(
        "x Timestamp(ns)",
        Recipe::new().cast([("x", microseconds.clone())]),
        &format!("x:{microseconds}"),
    );
}

#[test]
fn numbers_and_times_do_not_convert() {
    assert_rejected("x bigint", "cast x=timestamp", ErrorKind::Type)
        .assert_path("x")
        .assert_hint_contains("unit");
    assert_rejected("x date", "cast x=int", ErrorKind::Type)
        .assert_path("x")
        .assert_hint_contains("unit");
}

fn build_extension_field(extension_name: &str) -> Field {
    Field::new("x", DataType::FixedSizeBinary(16), true)
        .with_metadata([("ARROW:extension:name", extension_name)])
}

#[test]
fn only_annotating_extension_types_convert() {
    assert_rejected("x variant", "cast x=string", ErrorKind::Type)
        .assert_path("x")
        .assert_message_contains("variant");
    let cast_extension = |extension_name: &str| {
        let schema = build_schema([build_extension_field(extension_name)]);
        "cast x=string".into_recipe().plan(schema)
    };
    assert_eq!(
        cast_extension("example.point").unwrap_err().kind(),
        ErrorKind::Type
    );
    // A UUID only annotates its bytes.
    assert_eq!(
        cast_extension("arrow.uuid").unwrap().output().field(0),
        &Field::new("x", DataType::Utf8, true)
    );
}

#[test]
fn extension_type_argument_other_than_uuid_specifies_its_storage_type() {
    let plan_cast_to = |extension_name: &str| {
        let target_type = Argument::Field(build_extension_field(extension_name));
        let types = Argument::Map(vec![("x".into(), target_type)]);
        let step = Step::from_arguments("cast", vec![types], Vec::new()).unwrap();
        let plan = build_plan("x binary", Recipe::new().with_step(step));
        plan.output().field(0).clone()
    };
    let storage_field = Field::new("x", DataType::FixedSizeBinary(16), true);
    assert_eq!(plan_cast_to("example.token"), storage_field);
    assert_eq!(
        plan_cast_to("arrow.uuid").extension_type_name(),
        Some("arrow.uuid")
    );
}

#[test]
fn consecutive_casts_are_not_fused() {
    let recipe = Recipe::new()
        .cast_lossy([("x", "int")])
        .cast([("x", "double")]);
    let plan = build_plan("x double", recipe);
    let (is_outer_lossy, argument) = unwrap_cast(&get_columns(&plan)[0]);
    let (is_inner_lossy, _) = unwrap_cast(argument);
    assert_eq!((is_inner_lossy, is_outer_lossy), (true, false));
}

#[test]
fn map_keys_are_never_rounded() {
    let recipe = Recipe::new().cast_lossy([("m", "map<int, int>")]);
    let plan = build_plan("m map<double, double>", recipe);
    let entries = &get_columns(&plan)[0].children()[0];
    let (is_key_lossy, _) = unwrap_cast(&entries.children()[0]);
    let (is_value_lossy, _) = unwrap_cast(&entries.children()[1]);
    assert_eq!((is_key_lossy, is_value_lossy), (false, true));
}

#[test]
fn map_keys_are_never_parsed() {
    for flag in ["cast m=map<int, string>", "cast m.key=date"] {
        assert_rejected("m map<string, string>", flag, ErrorKind::Type)
            .assert_path("m.key")
            .assert_hint_contains("could become equal");
    }
    assert_output(
        "m map<string, string>",
        "cast m=map<binary, int>",
        "m<key:Binary!, value>",
    );
}

#[test]
fn cast_removes_polars_enum_metadata() {
    let field = Field::new_dictionary("x", DataType::UInt8, DataType::Utf8, true);
    let schema = build_schema([field.with_metadata([("_PL_ENUM_VALUES2", "1;1"), ("unit", "m")])]);
    let plan = "cast x=int".into_recipe().plan(schema).unwrap();
    assert_eq!(
        plan.output().field(0).metadata().keys().collect::<Vec<_>>(),
        ["unit"]
    );
}

#[test]
fn widening_never_rounds() {
    let widens =
        |source, target| can_widen(&parse_type(source).unwrap(), &parse_type(target).unwrap());
    for (narrow, wide) in [
        ("int", "bigint"),
        ("UInt32", "bigint"),
        ("smallint", "float"),
        ("float", "double"),
        ("int", "decimal(12, 2)"),
        ("decimal(5, 1)", "decimal(7, 3)"),
        ("Timestamp(ms)", "timestamp_ntz"),
        ("date", "timestamp_ntz"),
        ("FixedSizeBinary(2)", "binary"),
    ] {
        assert!(widens(narrow, wide), "{narrow} to {wide}");
        assert!(!widens(wide, narrow), "{wide} to {narrow}");
    }
    for (left, right) in [
        ("int", "UInt64"),
        ("int", "float"),
        ("int", "decimal(11, 2)"),
        ("decimal(5, 1)", "decimal(5, 2)"),
        ("timestamp_ntz", "timestamp"),
        ("int", "string"),
        ("binary", "string"),
    ] {
        assert!(!widens(left, right), "{left} to {right}");
        assert!(!widens(right, left), "{right} to {left}");
    }
}
