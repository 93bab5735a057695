//! Tests of the schema comparison.

use arrow_schema::{DataType, Field, Schema};

use super::diff;
use crate::plan::{Shape, with_children};
use crate::text::{COMMENT_KEY, FIELD_ID_KEY, SPARK_SCHEMA_KEY, parse_ddl};

/// Parses `ddl`, and converts the comment of each field to its field id.
fn parse_schema_with_ids(ddl: &str) -> Schema {
    fn convert_comments_to_ids(field: &Field) -> Field {
        let children = Shape::from_field(field)
            .children()
            .iter()
            .map(|child| convert_comments_to_ids(child).into());
        let mut field = field
            .clone()
            .with_data_type(with_children(field.data_type(), children));
        let id = field.metadata_mut().remove(COMMENT_KEY);
        field.metadata_mut().extend(id.map(|id| (FIELD_ID_KEY, id)));
        field
    }
    Schema::new(
        parse_ddl(ddl)
            .unwrap()
            .fields()
            .iter()
            .map(|field| convert_comments_to_ids(field))
            .collect::<Vec<_>>(),
    )
}

#[track_caller]
fn assert_diff(old: &str, new: &str, expected: &[&str]) {
    let actual = diff(&parse_schema_with_ids(old), &parse_schema_with_ids(new));
    assert_eq!(actual.to_string().lines().collect::<Vec<_>>(), expected);
    assert_eq!(actual.is_empty(), expected.is_empty());
}

#[test]
fn finds_changes_at_any_depth() {
    assert_diff(
        "removed date, l array<struct<a: int, b: int>>, m map<string, struct<x: int not null>>, `i d` array<array<int>>",
        "l array<struct<a: long, c: int>>, m map<int, struct<x: int>>, `i d` array<array<long not null>> not null",
        &[
            "- removed: date",
            "- l.b: int",
            "~ l.a: int -> bigint",
            "+ l.c: int",
            "~ m.key: string -> int",
            "~ m.value.x: required -> nullable",
            "~ `i d`: nullable -> required",
            "~ `i d`[][]: nullable -> required",
            "~ `i d`[][]: int -> bigint",
        ],
    );
    assert_diff(
        "a array<int>",
        "a map<int,int>",
        &["~ a: array<int> -> map<int,int>"],
    );
    assert_diff(
        "a array<int>",
        "a FixedSizeList(2 x Int32)",
        &["~ a: array<int> -> array<int> of 2"],
    );
    assert_diff("a int, a date", "a int", &["- a: date"]);
}

#[test]
fn reports_smallest_set_of_moved_fields() {
    assert_diff(
        "a int, b int, c int, d int",
        "b int, c int, d int, a int",
        &["~ a: moved from position 1 to 4"],
    );
    assert_diff("a int, b int", "n int, a int, b int", &["+ n: int"]);
}

#[test]
fn detects_renames_by_field_id() {
    let swapped = ["~ b: renamed from a", "~ a: renamed from b"];
    assert_diff(
        "a int comment '1', b int comment '2'",
        "b int comment '1', a int comment '2'",
        &swapped,
    );
    assert_diff(
        "a int comment '1'",
        "a int comment '2'",
        &["~ a: field id 1 -> 2"],
    );
    assert_diff("a int comment '1'", "a int", &[]);
    assert_diff(
        "s struct<a: int comment '1'>",
        "s_a int comment '1'",
        &["- s: struct<a:int>", "~ s_a: renamed from s.a"],
    );
    assert_diff(
        "a int comment '1'",
        "s struct<a: int comment '1'>",
        &["+ s: struct<a:int>", "~ s.a: renamed from a"],
    );
    assert_diff(
        "a int comment '1', b int comment '1'",
        "a int comment '1', b int comment '1'",
        &[],
    );
}

#[test]
fn ignores_layouts() {
    assert_diff(
        "a string, l array<binary>",
        "a Utf8View, l LargeList(LargeBinary)",
        &[],
    );
    let json = r#"{"type":"struct","fields":[{"name":"t","type":"timestamp"}]}"#;
    let int96 = Field::new(
        "t",
        DataType::Timestamp(arrow_schema::TimeUnit::Nanosecond, None),
        true,
    );
    assert!(
        diff(
            &Schema::new(vec![int96]).with_metadata([(SPARK_SCHEMA_KEY, json)]),
            &parse_schema_with_ids("t timestamp")
        )
        .is_empty()
    );
}

#[test]
fn serializes_to_json() {
    let json = serde_json::to_string(&diff(
        &parse_schema_with_ids("a int"),
        &parse_schema_with_ids("a long, b date"),
    ))
    .unwrap();
    let expected = concat!(
        r#"{"changes":[{"path":"a","kind":"retyped","from":"int","to":"bigint"},"#,
        r#"{"path":"b","kind":"added","type":"date"}]}"#
    );
    assert_eq!(json, expected);
}
