//! Tests of the schema parsers and formatters.

use arrow_schema::{DataType, Field, Schema, TimeUnit};

use super::*;
use crate::types::MAX_DEPTH;

// The expected texts in the first two tests are the output of Spark 4.3, except for the escaped
// newline in a comment.
#[test]
fn formatting_matches_spark() {
    let schema = parse_ddl(
        r"a tinyint not null comment 'it\'s \n \\ x',
          `b c` struct<x:long not null comment 'k', é: void, 1a:date>,
          m map<struct<a:int>,array<decimal>>, u timestamp, v variant,
          i interval day to second, e struct<>",
    )
    .unwrap();
    let tree = "root
 |-- a: byte (nullable = false)
 |-- b c: struct (nullable = true)
 |    |-- x: long (nullable = false)
 |    |-- é: void (nullable = true)
 |    |-- 1a: date (nullable = true)
 |-- m: map (nullable = true)
 |    |-- key: struct
 |    |    |-- a: integer (nullable = true)
 |    |-- value: array (valueContainsNull = true)
 |    |    |-- element: decimal(10,0) (containsNull = true)
 |-- u: timestamp (nullable = true)
 |-- v: variant (nullable = true)
 |-- i: interval day to second (nullable = true)
 |-- e: struct (nullable = true)
";
    let ddl = concat!(
        r"a TINYINT NOT NULL COMMENT 'it\'s \n \\ x',",
        "`b c` STRUCT<x: BIGINT NOT NULL COMMENT 'k', `é`: VOID, `1a`: DATE>,",
        "m MAP<STRUCT<a: INT>, ARRAY<DECIMAL(10,0)>>,",
        "u TIMESTAMP,v VARIANT,i INTERVAL DAY TO SECOND,e STRUCT<>"
    );
    assert_eq!(to_tree(&schema), tree);
    assert_eq!(to_ddl(&schema), ddl);
    assert_eq!(parse_ddl(ddl).unwrap(), schema);
    assert_eq!(parse_json(&to_json(&schema)).unwrap(), schema);
}

#[test]
fn spark_metadata_supplies_type_names() {
    let json = concat!(
        r#"{"type":"struct","fields":[{"name":"f","type":{"type":"udt","class":"a.b.VectorUDT","#,
        r#""pyClass":"a.VectorUDT","sqlType":{"type":"struct","fields":["#,
        r#"{"name":"type","type":"byte","nullable":false,"metadata":{}}]}},"#,
        r#""nullable":true,"metadata":{}},"#,
        r#"{"name":"c","type":"varchar(3)","nullable":true,"metadata":{"n":1.0}},"#,
        r#"{"name":"l","type":{"type":"array","elementType":"string","containsNull":false},"#,
        r#""nullable":true,"metadata":{"__COLLATIONS":{"l.element":"spark.UTF8_LCASE"}}}]}"#
    );
    let fields =
        parse_ddl("f struct<type: byte not null>, c string, l array<string not null>").unwrap();
    let schema = fields.with_metadata([(SPARK_SCHEMA_KEY, json)]);
    let tree = "root
 |-- f: vector (nullable = true)
 |-- c: varchar(3) (nullable = true)
 |-- l: array (nullable = true)
 |    |-- element: string collate UTF8_LCASE (containsNull = false)
";
    assert_eq!(to_tree(&schema), tree);
    assert_eq!(
        to_ddl(&schema),
        "f STRUCT<type: TINYINT NOT NULL>,c VARCHAR(3),l ARRAY<STRING COLLATE UTF8_LCASE>"
    );
    assert_eq!(to_json(&schema), json);
    assert_eq!(parse_json(json).unwrap().field(0), schema.field(0));

    let mismatched = parse_ddl("f struct<x: int>, c int")
        .unwrap()
        .with_metadata([(SPARK_SCHEMA_KEY, json)]);
    assert_eq!(to_ddl(&mismatched), "f STRUCT<x: INT>,c INT");
}

#[test]
fn arrow_only_types_round_trip() {
    let member = Field::new("a) '", DataType::Int8, true);
    let types = [
        DataType::UInt64,
        DataType::Float16,
        DataType::Date64,
        DataType::Time32(TimeUnit::Second),
        DataType::Duration(TimeUnit::Nanosecond),
        DataType::Timestamp(TimeUnit::Microsecond, Some("Europe/Paris".into())),
        DataType::Timestamp(TimeUnit::Nanosecond, None),
        DataType::Interval(arrow_schema::IntervalUnit::DayTime),
        DataType::FixedSizeBinary(16),
        DataType::Decimal256(50, 2),
        DataType::Decimal128(5, -2),
        DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into()),
        Field::new_union("", [0], [member], arrow_schema::UnionMode::Dense)
            .data_type()
            .clone(),
    ];
    for data_type in types {
        assert_eq!(
            parse_type(&format_type(&data_type)).as_ref(),
            Ok(&data_type)
        );
        let schema = Schema::new(vec![Field::new_list(
            "l",
            Field::new("element", data_type, true),
            false,
        )]);
        assert_eq!(parse_schema(&to_ddl(&schema)).unwrap(), schema);
        assert_eq!(parse_schema(&to_json(&schema)).unwrap(), schema);
    }
}

#[test]
fn field_ids_round_trip_through_json() {
    let schema = Schema::new(vec![
        Field::new("a", DataType::Int32, true).with_metadata([(FIELD_ID_KEY, "7")]),
    ]);
    assert!(to_json(&schema).contains(r#""metadata":{"parquet.field.id":7}"#));
    assert_eq!(parse_json(&to_json(&schema)).unwrap(), schema);
}

#[test]
fn white_space_comments_and_byte_order_mark_are_ignored() {
    let expected = parse_ddl("a int, struct struct<b: string>").unwrap();
    let json = to_json(&expected);
    for text in [
        "\u{feff}a INT,\r\nstruct STRUCT<b STRING>;\r\n",
        "-- header\n(\n\ta:\u{a0}Integer, /* why */\n\t`struct` struct <b:varchar(9),>,\n);",
        "STRUCT<a:int32,struct:struct<b:string collate utf8_lcase>>\n",
        &format!("\u{feff} {};\r\n", json.replace(',', ",\r\n")),
        r#"{"fields": [{"name": "a", "type": "int"},
            {"name": "struct", "type": "struct<b:string>"}], "type": "struct"}"#,
    ] {
        assert_eq!(parse_schema(text).as_ref(), Ok(&expected), "{text}");
    }
}

#[test]
fn syntax_errors_report_position_and_cause() {
    for (text, position, cause) in [
        ("", (1, 1), "expected a field name, found the end"),
        ("a timestamptz", (1, 3), "did you mean `timestamp`?"),
        ("a TIMESTAMP_TZ", (1, 3), "did you mean `timestamp`?"),
        ("a timestampntz", (1, 3), "did you mean `timestamp_ntz`?"),
        ("a int,\n é strng", (2, 4), "did you mean `string`"),
        ("a int\nb int", (2, 1), "end of the schema, found `b`"),
        ("a struct<b:int", (1, 15), "`,` or `>`, found the end"),
        ("a.b int", (1, 2), "expected a type, found `.`"),
        ("`a int", (1, 1), "unterminated backtick"),
        ("a int comment 'x", (1, 15), "unterminated string"),
        ("a decimal(3,4)", (1, 10), "invalid type decimal(3,4)"),
        ("a time(10)", (1, 7), "invalid type time(10)"),
        ("a Time32(ns)", (1, 3), "`Time32(ns)` is not a type"),
        ("a Dictionary(Utf8, Utf8)", (1, 3), "Utf8)` is not a type"),
        ("{\n\"type\" 1}", (2, 8), "invalid JSON: expected `:`"),
    ] {
        let error = parse_schema(text).unwrap_err();
        assert_eq!(error.position, Some(position), "{text}");
        assert!(error.message.contains(cause), "{text}: {error}");
        let (line, column) = position;
        let expected = format!("{} at line {line}, column {column}", error.message);
        assert_eq!(error.to_string(), expected);
    }
}

#[test]
fn invalid_json_schemas_report_field_and_cause() {
    for (text, expected_message) in [
        (
            "[]",
            r#"expected a JSON schema of the form {"type": "struct", "fields": […]}"#,
        ),
        (
            r#"{"type":"struct","fields":[{"name":"a","type":{"type":"array"}}]}"#,
            "field a: the array type has no `elementType` key",
        ),
        (
            r#"{"type":"struct","fields":[{"name":"a","type":"what"}]}"#,
            "field a: `what` is not a type",
        ),
        (
            r#"{"type":"struct","fields":[{"name":"a","type":"long","nulable":false}]}"#,
            "unknown field `nulable`, expected one of `name`, `type`, `nullable`, `metadata`",
        ),
    ] {
        let error = parse_schema(text).unwrap_err();
        assert_eq!(error.position, None, "{text}");
        assert_eq!(error.to_string(), expected_message);
    }
}

#[test]
fn nesting_beyond_max_depth_is_rejected() {
    let nest_type = |open: &str, close: &str, depth| {
        format!("a {}Int8{}", open.repeat(depth), close.repeat(depth))
    };
    let deepest = parse_ddl(&nest_type("struct<a:", ">", MAX_DEPTH)).unwrap();
    assert_eq!(parse_json(&to_json(&deepest)).unwrap(), deepest);

    let too_deep = Schema::new(vec![Field::new_struct("a", deepest.fields().clone(), true)]);
    for text in [
        to_json(&too_deep),
        to_ddl(&too_deep),
        nest_type("array<", ">", 100_000),
        nest_type("List(", ")", 100_000),
    ] {
        assert!(
            parse_schema(&text)
                .unwrap_err()
                .message
                .ends_with("more than 50 levels deep")
        );
    }
}

#[test]
fn truncated_schemas_do_not_panic() {
    let text = concat!(
        r#"`é``` map<char(2), array<Timestamp(ms, "é)")>> /* é */ "#,
        r"comment '\u00e9\é''', b interval day to hour"
    );
    assert_eq!(
        parse_ddl(text).unwrap().field(0).metadata()[COMMENT_KEY],
        "éé'"
    );
    let valid_prefix_count = text
        .char_indices()
        .filter(|&(end, _)| parse_schema(&text[..end]).is_ok())
        .count();
    assert!(valid_prefix_count < text.len() / 2);
}

#[test]
fn uuid_is_an_extension_type() {
    let schema = parse_ddl("id UUID").unwrap();
    assert_eq!(schema.field(0).data_type(), &DataType::FixedSizeBinary(16));
    assert_eq!(schema.field(0).extension_type_name(), Some("arrow.uuid"));
}
