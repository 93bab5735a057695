//! Inferred maps, overridden types and hidden keys.

use std::sync::Arc;

use nestwright_json::{
    Error, ErrorKind, InferenceOptions, InferredSchema, KeyFilter, SchemaInferrer,
};
use nestwright_schema_ops::annotation::HIDDEN_KEYS_KEY;
use nestwright_schema_ops::plan::MAX_LEAVES;
use nestwright_schema_ops::text::format_type;

/// Scans `rows` in parts of `part_length`, and merges the parts.
fn scan_rows(rows: &[String], part_length: usize, key_filter: Option<KeyFilter>) -> SchemaInferrer {
    let mut merged = SchemaInferrer::default().with_key_filter(key_filter);
    let mut line = 0;
    for part in rows.chunks(part_length) {
        let mut inferrer = merged.create_part();
        for row in part {
            line += 1;
            inferrer.scan_value(row.as_bytes(), &|| line).unwrap();
        }
        merged.merge(inferrer).unwrap();
    }
    merged
}

fn infer_schema(rows: &[String], field_types: &[(&str, &str)]) -> Result<InferredSchema, Error> {
    let mut options = InferenceOptions::default();
    for &(path, ddl) in field_types {
        options.add_field_type(path, ddl);
    }
    scan_rows(rows, usize::MAX, None).into_schema(&options, false)
}

/// Returns the DDL of the first column.
fn format_first_type(inferred: &InferredSchema) -> String {
    format_type(inferred.schema().field(0).data_type())
}

/// Returns a row with the key `m` for each of the JSON `values`.
fn build_rows<T: ToString>(values: impl IntoIterator<Item = T>) -> Vec<String> {
    let build_row = |value: T| format!(r#"{{"m":{}}}"#, value.to_string());
    values.into_iter().map(build_row).collect()
}

/// Returns objects that have `keys_per_object` consecutive ones of `key_count` keys.
fn build_objects(key_count: usize, keys_per_object: usize) -> impl Iterator<Item = String> {
    (0..key_count).map(move |start| {
        let keys = start..start + keys_per_object;
        let members: Vec<_> = keys
            .map(|key| format!(r#""k{}":1"#, key % key_count))
            .collect();
        format!("{{{}}}", members.join(","))
    })
}

#[test]
fn a_map_has_over_1000_keys_and_under_one_percent_of_them_in_a_mean_object() {
    for (key_count, keys_per_object, is_map) in [
        (1000, 1, false),
        (1001, 1, true),
        (1100, 11, false),
        (1101, 11, true),
    ] {
        let rows = build_rows(build_objects(key_count, keys_per_object));
        let inferred = infer_schema(&rows, &[]).unwrap();
        assert_eq!(format_first_type(&inferred) == "map<string,bigint>", is_map);
        assert_eq!(
            inferred.check_fields(&[]).unwrap().len(),
            usize::from(is_map)
        );
        assert_eq!(inferred.check_fields(&["m.key".into()]).unwrap(), []);
    }
}

#[test]
fn a_dense_start_does_not_prevent_a_map_and_a_sparse_start_does_not_force_one() {
    let dense_rows = build_rows(build_objects(1200, 1200).take(20));
    let sparse_rows = build_rows(build_objects(1200, 1));
    let mut rows = [sparse_rows.clone(), dense_rows.clone()].concat();
    assert!(format_first_type(&infer_schema(&rows, &[]).unwrap()).starts_with("struct<k0:"));
    rows = [dense_rows, sparse_rows.clone(), sparse_rows].concat();
    assert_eq!(
        format_first_type(&infer_schema(&rows, &[]).unwrap()),
        "map<string,bigint>"
    );
}

#[test]
fn the_values_of_a_map_are_unified_in_input_order_for_any_division() {
    // Each key has ten leaves, so the object is collapsed during the scan.
    let row_count = MAX_LEAVES / 5;
    let common = r#""a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"g":1,"h":1,"i":1"#;
    let rows = build_rows((0..row_count).map(|index| match index {
        3000 => r#"{"k2000":{"y":true}}"#.into(),
        4000 => r#"{"k1":{"x":null,"a":0.5}}"#.into(),
        _ if index == row_count - 1 => r#"{"k0":{"j":"late"},"email":{"z":[]}}"#.into(),
        _ => format!(r#"{{"k{index}":{{{common},"j":1}}}}"#),
    }));
    let expected = "map<string,struct<a:double,b:bigint,c:bigint,d:bigint,e:bigint,f:bigint,\
                    g:bigint,h:bigint,i:bigint,j:string,y:boolean,x:void,z:array<void>>>";
    for part_length in [997, row_count - 2] {
        let inferrer = scan_rows(&rows, part_length, Some(Arc::new(|key| key == "email")));
        let inferred = inferrer
            .into_schema(&InferenceOptions::default(), false)
            .unwrap();
        assert_eq!(format_first_type(&inferred), expected);
        let [mixed_field] = inferred.mixed_fields() else {
            panic!("expected 1 mixed field");
        };
        assert_eq!(mixed_field.path, "m.value.j");
        assert_eq!(mixed_field.first.1.line, 1);
        assert_eq!(mixed_field.conflicting.1.line, row_count as u64);
        let map = inferred.schema_with_hidden_keys().unwrap().field(0);
        assert_eq!(map.metadata()[HIDDEN_KEYS_KEY], r#"{"email":{"z":{}}}"#);
        assert!(inferred.schema().field(0).metadata().is_empty());
    }
}

#[test]
fn json_text_has_the_keys_of_its_objects_and_arrays() {
    let rows = build_rows([r#"{"a":{"b":1}}"#, r#"[[{"a":[{"c":1}],"d":2}]]"#]);
    let inferrer = scan_rows(&rows, 1, Some(Arc::new(|_| false)));
    let inferred = inferrer
        .into_schema(&InferenceOptions::default(), false)
        .unwrap();
    let field = inferred.schema_with_hidden_keys().unwrap().field(0);
    assert_eq!(
        field.metadata()[HIDDEN_KEYS_KEY],
        r#"{"a":{"b":{},"c":{}},"d":{}}"#
    );
}

#[test]
fn a_type_overrides_one_field_at_any_depth() {
    let nested_rows = build_rows([r#"[{"a.b":1,"c":{"d":"x"}},{"a.b":"2","c":[]}]"#]);
    let map_rows = build_rows((0..1001).map(|key| format!(r#"{{"k{key}":{{"x":1}}}}"#)));
    let cases: [(_, &[_], _); 4] = [
        (
            &nested_rows,
            &[("m.`a.b`", "int"), ("m.c.d", "binary")],
            "array<struct<`a.b`:int,c:struct<d:binary>>>",
        ),
        (&nested_rows, &[("m", "string")], "string"),
        (
            &map_rows,
            &[("m.value.x", "int")],
            "map<string,struct<x:int>>",
        ),
        (&map_rows, &[("m.value", "string")], "map<string,string>"),
    ];
    for (rows, field_types, expected) in cases {
        let inferred = infer_schema(rows, field_types).unwrap();
        assert_eq!(format_first_type(&inferred), expected);
        assert_eq!(inferred.mixed_fields(), []);
    }
}

#[test]
fn the_suggested_type_of_a_mixed_field_settles_it() {
    for (values, expected) in [
        (["1", "true"], "string"),
        (["[[1]]", "[2]"], "array<string>"),
        (["[]", r#"{"a":1}"#], "struct<a:bigint>"),
        (["[1]", r#"{"a":1}"#], "string"),
    ] {
        let rows = build_rows(values);
        let inferred = infer_schema(&rows, &[]).unwrap();
        let field = &inferred.mixed_fields()[0];
        assert_eq!(field.suggested_type, expected);
        let inferred = infer_schema(&rows, &[(&field.path, expected)]).unwrap();
        assert_eq!(inferred.check_fields(&[]).unwrap(), []);
    }
}

#[test]
fn a_type_must_name_one_field_of_the_input() {
    let rows = build_rows([r#"{"a":{"b":1}}"#, r#"{"a":1}"#]);
    for path in ["M", "m.c", "m.a.b"] {
        let error = infer_schema(&rows, &[(path, "int")]).unwrap_err();
        assert_eq!(
            (error.kind(), error.path()),
            (&ErrorKind::FieldNotFound, Some(path))
        );
    }
    let invalid_types: [&[_]; 4] = [
        &[("m", "no_type")],
        &[("m.*", "int")],
        &[("m", "string"), ("`m`", "string")],
        &[("m.a", "string"), ("m", "string")],
    ];
    for field_types in invalid_types {
        let error = infer_schema(&rows, field_types).unwrap_err();
        assert!(
            matches!(error.kind(), ErrorKind::InvalidFieldType(_)),
            "{error:?}"
        );
    }
}
