//! Mixed types, inferred maps and type overrides in JSON input.

use serde_json::json;

use crate::test_directory::TestDirectory;

const MIXED_LINES: &str = r#"{"id":1,"zip":9008,"meta":{"email":"a@example.com"},"note":null}
{"id":2,"zip":"LS1","meta":"none","note":null}
{"id":3,"zip":1.10,"meta":[],"note":null}
"#;

/// Creates `mixed.jsonl`, and a directory `maps` in whose files together `m` is a map.
fn create_inputs() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write("mixed.jsonl", MIXED_LINES);
    for file_index in 0..2 {
        let build_line = |id| format!("{{\"id\":{id},\"m\":{{\"k{id}\":{{\"phone\":1}}}}}}\n");
        let mut text: String = (600 * file_index..600 * (file_index + 1))
            .map(build_line)
            .collect();
        text += "{\"m\":{\"Email\":{\"phone\":2}}}\n";
        directory.write(format!("maps/{file_index}.jsonl"), text);
    }
    directory
}

/// Returns the suggestion at the end of each warning of a rewrite with `arguments`.
fn list_suggestions(directory: &TestDirectory, arguments: &str) -> Vec<String> {
    let report = directory.run_rewrite(&format!("{arguments} --overwrite"));
    let warnings = report["warnings"].as_array().unwrap().iter();
    let mut suggestions: Vec<String> = warnings
        .filter_map(|warning| Some(warning.as_str()?.split_once("--type ")?.1.into()))
        .collect();
    suggestions.sort();
    suggestions
}

#[test]
fn warnings_cover_the_fields_that_reach_the_output() {
    let directory = create_inputs();
    let cases: [(_, &[_]); 9] = [
        (
            "mixed.jsonl -o o.parquet",
            &["note=string", "zip=string,meta=string"],
        ),
        (
            "mixed.jsonl -o o.parquet --dry-run --drop zip,meta",
            &["note=string"],
        ),
        (
            "mixed.jsonl -o o.arrow --select id,note,meta",
            &["meta=string"],
        ),
        (
            "mixed.jsonl -o o.parquet --select note --rename note=n",
            &["note=string"],
        ),
        (
            "mixed.jsonl -o o.parquet --select note --cast note=int",
            &[],
        ),
        (
            "mixed.jsonl -o o.parquet --type zip=string,meta=string --type note=int",
            &[],
        ),
        (
            "maps -o o1 --to parquet",
            &["'m=map<string,struct<phone:bigint>>'"],
        ),
        (
            "maps -o o2 --to parquet --type 'm=map<string,struct<phone:bigint>>'",
            &[],
        ),
        ("maps -o o3 --to parquet --drop m", &[]),
    ];
    for (arguments, expected) in cases {
        assert_eq!(
            list_suggestions(&directory, arguments),
            expected,
            "{arguments}"
        );
    }
}

#[test]
fn conflicts_are_one_error_unless_the_recipe_drops_the_fields() {
    let directory = create_inputs();
    let expected = [
        "zip: a number on line 1, and a string on line 2",
        "meta: an object on line 1, and a string on line 2",
    ];
    for command in [
        "rewrite mixed.jsonl -o o.parquet",
        "rewrite mixed.jsonl --in-place --rename id=key",
        "rewrite - --from jsonl -o - < mixed.jsonl",
        "head mixed.jsonl",
        "schema mixed.jsonl",
    ] {
        let line = format!("nestwright {command} --on-conflict error");
        directory.assert_fails(1, &line, &expected);
    }
    directory
        .run_rewrite("mixed.jsonl -o o.parquet --on-conflict error --drop meta --type zip=string");

    directory.write("maps/2.jsonl", "\n{\"id\":true}");
    let line = "nestwright rewrite maps -o out --on-conflict error";
    directory.assert_fails(
        1,
        line,
        &["line 1 of maps/0.jsonl", "line 2 of maps/2.jsonl"],
    );
}

#[test]
fn mixed_fields_are_written_back_as_they_were() {
    let directory = create_inputs();
    let command = "nestwright rewrite mixed.jsonl -o - --verify";
    assert_eq!(directory.run_ok(command), MIXED_LINES);
    let converted = directory.run_ok(&format!("{command} --select zip --type zip=string"));
    assert_eq!(
        converted,
        "{\"zip\":\"9008\"}\n{\"zip\":\"LS1\"}\n{\"zip\":\"1.10\"}\n"
    );

    directory.write(
        "indented.json",
        "[{\"a\": {\n  \"b\": [1, \" \"]\n}},\n{\"a\": 1}]",
    );
    let output = directory.run_ok("nestwright rewrite indented.json -o - --verify");
    assert_eq!(output, "{\"a\":{\"b\":[1,\" \"]}}\n{\"a\":1}\n");

    directory.run_rewrite("mixed.jsonl -o o.parquet --verify");
    let expected = json!({"id": 2, "zip": "LS1", "meta": "\"none\"", "note": null});
    assert_eq!(directory.read_rows("o.parquet")[1], expected);
}

#[test]
fn inference_does_not_hide_a_key_from_a_step_that_removes_or_masks_fields() {
    let directory = create_inputs();
    for (input, steps, fragment) in [
        ("mixed.jsonl", "--drop-if-exists meta.email", "meta"),
        ("mixed.jsonl", "--drop-if-exists zip.code", "zip"),
        ("mixed.jsonl", "--drop-if-exists '**.*mail'", "email"),
        (
            "mixed.jsonl",
            "--rename meta=m --nullify '**.email,**.id'",
            "email",
        ),
        ("maps", "--drop-if-exists m.k7", "m"),
        ("maps", "--drop-if-exists '**.email'", "Email"),
        ("maps", "--drop-if-exists '**.k1199.phone'", "k1199"),
    ] {
        for command in [
            format!("rewrite {input} -o out --to parquet"),
            format!("rewrite {input} -o out --to jsonl --dry-run"),
            format!("head {input}"),
        ] {
            directory.assert_fails(1, &format!("nestwright {command} {steps}"), &[fragment]);
        }
    }
    let rows = directory.read_rows("mixed.jsonl --drop meta --drop-if-exists '**.email,note'");
    assert_eq!(rows[1], json!({"id": 2, "zip": "LS1"}));
    let ddl = directory.read_ddl("maps --nullify '**.phone' --drop-if-exists '**.ssn'");
    assert_eq!(ddl, "id BIGINT,m MAP<STRING, STRUCT<phone: BIGINT>>");
}

#[test]
fn an_overridden_type_is_checked() {
    let directory = create_inputs();
    let command = "nestwright rewrite mixed.jsonl -o o.parquet";
    directory.assert_fails(
        1,
        &format!("{command} --type zip=int"),
        &["line 2: field zip"],
    );
    directory.assert_fails(1, &format!("{command} --type ZIP=string"), &["ZIP"]);
    directory.assert_fails(2, &format!("{command} --type zip=text_"), &["text_"]);
    directory.write("zip.ddl", "zip string");
    directory.assert_fails(
        2,
        &format!("{command} --type zip=int --schema zip.ddl"),
        &[],
    );
    directory.assert_fails(
        2,
        "nestwright head people.parquet --type dob=string",
        &["JSON"],
    );
}

#[test]
fn in_place_a_type_applies_to_the_files_that_have_the_field() {
    let directory = TestDirectory::new();
    directory.write("lake/a.jsonl", "{\"id\":1,\"n\":\"7\"}\n");
    directory.write("lake/b.jsonl", "{\"id\":2}\n");
    directory.run_rewrite("lake --in-place --type n=int --rename id=key");
    assert_eq!(directory.read("lake/a.jsonl"), b"{\"key\":1,\"n\":7}\n");
    assert_eq!(directory.read("lake/b.jsonl"), b"{\"key\":2}\n");
}

#[test]
fn a_dropped_field_is_not_decoded() {
    let directory = TestDirectory::new();
    directory.write(
        "a.jsonl",
        r#"{"s":[{"x":1,"bad":{"k":1,"k":2},"y":{"u":2,"v":3}}]}"#,
    );
    let rows = directory.read_rows("a.jsonl --drop s.bad,s.y.u");
    assert_eq!(rows, [json!({"s": [{"x": 1, "y": {"v": 3}}]})]);
    directory.assert_fails(1, "nestwright head a.jsonl --drop s.x", &["duplicate key"]);
    let line = "nestwright head a.jsonl --drop s.bad --type 's.y=struct<u:int>'";
    directory.assert_fails(1, line, &["s.y.v"]);
}

#[test]
fn parse_json_hides_no_key_and_reads_json_text() {
    let directory = create_inputs();
    let line = "nestwright rewrite mixed.jsonl -o - --select meta --parse-json meta";
    let steps = "--drop-if-exists '**.email'";
    directory.assert_fails(1, &format!("{line} {steps}"), &["email"]);
    let output = directory.run_ok(&format!("{line}='struct<email:string>' --on-invalid null"));
    let expected = r#"{"meta":{"email":"a@example.com"}} {"meta":null} {"meta":{"email":null}} "#;
    assert_eq!(output.replace('\n', " "), expected);
}
