//! The `conform` and `field-ids` steps.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Metadata, Schema};
use nestwright_schema_ops::plan::{Expr, Note};
use nestwright_schema_ops::{Conform, ErrorKind, Extra, MatchBy, Recipe, Setting};

use crate::support::{
    ErrorAssertions, IntoRecipe, assert_output, assert_rejected, build_plan, get_columns,
    parse_schema,
};

fn build_conform(target_ddl: &str, match_by: MatchBy, extra: Extra) -> Recipe {
    let options = Conform::new(parse_schema(target_ddl));
    Recipe::new().conform(options.match_by(match_by).extra(extra))
}

#[test]
fn conform_by_name_reorders_fills_and_widens() {
    assert_output(
        "s struct<y: int, x: int not null>",
        "conform s struct<x: bigint, y: int, n: array<int>>",
        "s{x:Int64, y, n[]}",
    );
    assert_output(
        "m map<int, array<struct<b: int>>>",
        "conform m map<int, array<struct<a: int, b: int not null>>>",
        "m<key!, value[{a, b!}]>",
    );
    let plan = build_plan(
        "s struct<a: int, b: int>",
        build_conform("s struct<a: int, c: int>", MatchBy::Name, Extra::Drop),
    );
    assert_eq!(
        plan.notes(),
        [
            Note::Filled { path: "s.c".into() },
            Note::Dropped { path: "s.b".into() }
        ]
    );
    assert_output(
        "z int, a int",
        build_conform("a int, b int", MatchBy::Name, Extra::Keep),
        "a, b, z",
    );
    assert_rejected("z int, a int", "conform a int", ErrorKind::Mismatch)
        .assert_path("z")
        .assert_hint_setting(Setting::ExtraDrop)
        .assert_hint_setting(Setting::ExtraKeep);
}

#[test]
fn conform_never_silently_replaces_values_with_nulls() {
    let drop_extra = |target_ddl| build_conform(target_ddl, MatchBy::Name, Extra::Drop);
    assert_rejected(
        "k int, userId int",
        drop_extra("k int, userid int"),
        ErrorKind::Mismatch,
    )
    .assert_path("userId")
    .assert_hint_setting(Setting::IgnoreCase);
    assert_output(
        "k int, userId int",
        drop_extra("k int, userid int").ignore_case(true),
        "k, userid",
    );
    assert_output("k int", drop_extra("k int, K int"), "k, K");
    assert_rejected(
        "s struct<a: int, b: int>",
        drop_extra("s struct<p: int, q: int>"),
        ErrorKind::Mismatch,
    )
    .assert_path("s")
    .assert_message_contains("no field of s");
    assert_rejected("a int", drop_extra("p int"), ErrorKind::Mismatch)
        .assert_message_contains("no field of the schema");
    assert_rejected("a int, a int", drop_extra("a int"), ErrorKind::Ambiguous).assert_path("a");
    assert_rejected(
        "m map<struct<a: int, b: int>, int>",
        drop_extra("m map<struct<a: int>, int>"),
        ErrorKind::Type,
    )
    .assert_path("m.key.b");
}

#[test]
fn all_mismatches_are_reported_together() {
    let error = assert_rejected(
        "a bigint, b int, c int",
        "conform a int, b struct<x: int>, d int not null",
        ErrorKind::Mismatch,
    );
    error.assert_hint_contains("cast it");
    let paths: Vec<_> = error
        .mistakes()
        .iter()
        .map(|diagnostic| diagnostic.path.as_deref().unwrap())
        .collect();
    assert_eq!(paths, ["a", "b", "d", "c"]);
}

#[test]
fn conform_by_id_ignores_names() {
    let match_by_id = |target_ddl| build_conform(target_ddl, MatchBy::Id, Extra::Keep);
    let input = "s struct<a: int comment '#2', c: int comment '#4'> comment '#1'";
    let target =
        "t struct<z: int comment '#2', a: int comment '#3', c: int comment '#4'> comment '#1'";
    assert_output(input, match_by_id(target), "t{z#2, a#3, c#4}#1");
    let plan = build_plan(input, match_by_id(target));
    let children = get_columns(&plan)[0].children();
    let expressions: Vec<_> = children.iter().map(|node| &node.expr).collect();
    assert!(matches!(
        expressions[..],
        [Expr::Input(_), Expr::Const { .. }, Expr::Input(_)]
    ));
    assert_rejected("t struct<z: int>", match_by_id(target), ErrorKind::Mismatch)
        .assert_path("t")
        .assert_message_contains("no field id in the input")
        .assert_hint_setting(Setting::MatchByName);
    assert_rejected(input, match_by_id("s struct<a: int>"), ErrorKind::Mismatch)
        .assert_path("s")
        .assert_message_contains("no field id in the target");
    assert_rejected(
        input,
        match_by_id("s struct<c: int comment '#2'> comment '#1'"),
        ErrorKind::Collision,
    )
    .assert_path("s.c");
}

#[test]
fn target_sets_ids_and_field_metadata_but_not_schema_metadata() {
    assert_output(
        "a int comment '#1', b int comment '#2', c int comment '#3'",
        "conform a int comment '#2', b int, c int",
        "a#2, b, c#3",
    );
    let build_with_metadata = |field_metadata: [(&str, &str); 2],
                               schema_metadata: [(&str, &str); 2]| {
        let field = Field::new("a", DataType::Int32, true).with_metadata(field_metadata);
        Arc::new(Schema::new_with_metadata(vec![field], schema_metadata))
    };
    let target = build_with_metadata([("k", "new"), ("t", "1")], [("k", "new"), ("pandas", "{}")]);
    let input = build_with_metadata([("k", "old"), ("s", "1")], [("k", "old"), ("s", "1")]);
    let plan = Recipe::new()
        .conform(Conform::new(target))
        .plan(input)
        .unwrap();
    assert_eq!(
        *plan.output().field(0).metadata(),
        Metadata::from([("k", "new"), ("s", "1"), ("t", "1")])
    );
    assert_eq!(
        *plan.output().metadata(),
        Metadata::from([("k", "old"), ("s", "1")])
    );
}

#[test]
fn nanosecond_timestamp_conforms_only_if_spark_wrote_it() {
    assert_rejected(
        "t Timestamp(ns)",
        "conform t timestamp",
        ErrorKind::Mismatch,
    )
    .assert_path("t")
    .assert_hint_contains("cast it");
    let spark_schema = r#"{"type":"struct","fields":[
        {"name":"t","type":"timestamp","nullable":true,"metadata":{}}]}"#;
    let spark_schema: String = spark_schema.split_whitespace().collect();
    let metadata = [("org.apache.spark.sql.parquet.row.metadata", spark_schema)];
    let input = Schema::clone(&parse_schema("t Timestamp(ns)")).with_metadata(metadata);
    let plan = "conform t timestamp"
        .into_recipe()
        .plan(input.into())
        .unwrap();
    assert_eq!(plan.output(), plan.input());
}

#[test]
fn list_keeps_its_layout_and_takes_the_element_name() {
    let plan = build_plan("l LargeList(Int32)", "conform l array<int>");
    let column = &get_columns(&plan)[0];
    assert_eq!(
        column.field.data_type(),
        &DataType::LargeList(Field::new("element", DataType::Int32, true).into())
    );
    assert!(matches!(column.children()[0].expr, Expr::Input(_)));
}

#[test]
fn field_ids_are_assigned_in_order() {
    assert_output(
        "a int, l array<struct<x: int comment '#5'>>, m map<int, int>",
        "field-ids auto",
        "a#6, l[{x#5}#8]#7, m<key!#10, value#11>#9",
    );
    assert_rejected(
        "a int comment '#2147483647', b int",
        "field-ids auto",
        ErrorKind::Limit,
    )
    .assert_path("b");
}

#[test]
fn field_ids_are_copied_by_name() {
    let flag = "field-ids l array<int comment '#3'> comment '#2', a int comment '#1', \
                gone int comment '#4'";
    assert_output(
        "a int comment '#9', b int, l array<int>",
        flag,
        "a#1, b, l[#3]#2",
    );
    assert_rejected("a int, b int comment '#1'", flag, ErrorKind::Collision)
        .assert_message_contains("a and b")
        .assert_message_contains("id 1");
    assert_rejected("A int", flag, ErrorKind::Mismatch).assert_hint_setting(Setting::IgnoreCase);
    assert_rejected("z int", flag, ErrorKind::Mismatch).assert_message_contains("no id");
}
