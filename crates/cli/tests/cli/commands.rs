//! The output and options of each command.

use serde_json::{Value, json};

use crate::test_directory::TestDirectory;

#[test]
fn steps_run_in_argument_order() {
    let directory = TestDirectory::new();
    let steps = "--rename name=n --flatten=n --rename-regex '^n.(.).*' 'x+$1' --drop dob --unflatten --separator + \
                 --rename-regex salary pay --rename x.l=z,gender=g --flatten --rename pay=dob --drop x+m";
    assert_eq!(
        directory.read_ddl(&format!("people.parquet {steps}")),
        "`x+f` STRING,`x+z` STRING,g STRING,dob INT"
    );
}

#[test]
fn flags_may_come_before_the_input() {
    let directory = TestDirectory::new();
    assert_eq!(
        directory.read_ddl("--keep name.lastname --flatten people.parquet"),
        "name_lastname STRING"
    );
}

#[test]
fn printed_schema_round_trips() {
    let directory = TestDirectory::new();
    let file = "testdata/spark_nested.parquet";
    directory.run_ok(&format!(
        "nestwright schema {file} --format json > schema.json"
    ));
    assert_eq!(
        directory.run_ok(&format!("nestwright diff {file} schema.json")),
        ""
    );
    directory.run_ok("nestwright schema people.parquet --format ddl > schema.ddl");
    assert_eq!(
        directory.run_ok("nestwright diff people.parquet schema.ddl"),
        ""
    );
}

#[test]
fn head_limits_output_rows() {
    let directory = TestDirectory::new();
    let count_lines = |arguments: &str| {
        directory
            .run_ok(&format!("nestwright head {arguments}"))
            .lines()
            .count()
    };
    assert_eq!(
        count_lines("testdata/duckdb_events.parquet --format jsonl"),
        10
    );
    assert_eq!(
        count_lines("testdata/duckdb_events.parquet --format jsonl -n 3 --explode order.items"),
        3
    );
    assert_eq!(count_lines("people.parquet -n 0"), 2);
    assert_eq!(count_lines("testdata/pyarrow_no_rows.parquet"), 2);
}

#[test]
fn head_prints_every_test_file_as_table_and_json() {
    let directory = TestDirectory::new();
    for file in directory.run_ok("ls testdata/*.parquet").lines() {
        let table = directory.run_ok(&format!("nestwright head {file} -n 1000"));
        assert_eq!(
            table.lines().count(),
            directory.read_rows(file).len() + 2,
            "{file}"
        );
    }
}

#[test]
fn rewrite_prints_summary_to_stderr() {
    let directory = TestDirectory::new();
    let output = directory.run("nestwright rewrite people.parquet -o a.parquet --flatten");
    assert!(
        output.stderr.ends_with("s)\n"),
        "expected no routes: {output:?}"
    );
    assert_eq!(
        (output.stdout.as_str(), output.stderr.lines().count()),
        ("", 1)
    );
    assert!(
        output.stderr.starts_with("Wrote 5 rows to 1 file"),
        "{output:?}"
    );
    let output =
        directory.run("nestwright rewrite people.parquet -o b.parquet --flatten --quiet --jobs 1");
    assert_eq!(
        (
            output.status,
            output.stdout.as_str(),
            output.stderr.as_str()
        ),
        (Some(0), "", "")
    );
    assert_eq!(directory.read("a.parquet"), directory.read("b.parquet"));
}

#[test]
fn dry_run_reports_routes_and_writes_nothing() {
    let directory = TestDirectory::new();
    let initial_files = directory.snapshot_files();
    let steps = "--select name.lastname=last,dob,salary --cast salary=bigint --add n=int";
    let report = directory.run_rewrite(&format!("people.parquet -o out.parquet --dry-run {steps}"));
    let columns = report["schemas"][0]["columns"].as_array().unwrap();
    assert_eq!(
        columns
            .iter()
            .map(|column| json!([column["path"], column["source"], column["route"]]))
            .collect::<Value>(),
        json!([
            ["last", "name.lastname", "relevel"],
            ["dob", "dob", "copy"],
            ["salary", "salary", "encode"],
            ["n", null, "encode"]
        ])
    );
    assert!(initial_files == directory.snapshot_files());
}

#[test]
fn json_report_contains_counts_or_error() {
    let directory = TestDirectory::new();
    let report = directory.run_rewrite("people.parquet -o out.parquet --compression zstd:3");
    assert_eq!((&report["rows"], &report["files"]), (&json!(5), &json!(1)));
    assert_eq!(report["output_bytes"], directory.read("out.parquet").len());
    assert_eq!(report["schemas"][0]["columns"][0]["route"], "recompress");

    let output = directory
        .run("nestwright rewrite people.parquet -o new.parquet --drop name.lastnam --json");
    let error = &serde_json::from_str::<Value>(&output.stdout).unwrap()["error"];
    assert_eq!(
        (output.status, &error["path"], &error["file"]),
        (Some(1), &json!("name.lastnam"), &json!("people.parquet"))
    );
    assert!(
        error["hint"].as_str().unwrap().contains("name.lastname"),
        "{error}"
    );
}

#[test]
fn failed_file_is_reported_and_resume_retries_it() {
    let directory = TestDirectory::new();
    directory.run_ok("mkdir data");
    directory.write_parquet("data/a.parquet", "n string", r#"{"n":"1"}"#);
    directory.write_parquet("data/b.parquet", "n string", r#"{"n":"two"}"#);
    let output = directory.run("nestwright rewrite data -o out --cast n=int --json");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!((output.status, &report["files"]), (Some(1), &json!(1)));
    assert_eq!(report["failures"][0]["file"], "data/b.parquet");
    assert!(
        output.stderr.contains("data/b.parquet") && output.stderr.contains("--resume"),
        "{output:?}"
    );

    directory.run_ok("rm data/b.parquet");
    directory.write_parquet("data/b.parquet", "n string", r#"{"n":"2"}"#);
    let report = directory.run_rewrite("data -o out --cast n=int --resume");
    assert_eq!(
        (&report["files"], &report["already_done"]),
        (&json!(1), &json!(1))
    );
    assert_eq!(
        directory.read_rows("out"),
        [json!({"n": 1}), json!({"n": 2})]
    );
}

#[test]
fn edits_in_place() {
    let directory = TestDirectory::new();
    let expected = directory.read_rows("people.parquet --rename dob=gender,gender=dob");
    for mode in ["", "--patch-footer"] {
        directory.write("copy.parquet", directory.read("people.parquet"));
        directory.run_ok(&format!(
            "nestwright rewrite copy.parquet --in-place {mode} --rename dob=gender,gender=dob"
        ));
        assert_eq!(directory.read_rows("copy.parquet"), expected);
    }
}

#[test]
fn works_in_a_pipeline() {
    let directory = TestDirectory::new();
    let line = r#"echo '{"a":{"b":1}}' | nestwright rewrite - --from jsonl -o - --to parquet --flatten \
                  | nestwright head - --from parquet --format jsonl"#;
    assert_eq!(directory.run_ok(line), "{\"a_b\":1}\n");
}

#[test]
fn diff_exit_status_reports_differences() {
    let directory = TestDirectory::new();
    directory.run_ok("nestwright rewrite people.parquet -o new.parquet --drop name.middlename");
    assert_eq!(
        directory.run_ok("nestwright diff people.parquet people.parquet"),
        ""
    );
    assert_eq!(
        directory.run_ok("nestwright diff people.parquet people.parquet --json"),
        "{\n  \"changes\": []\n}\n"
    );
    let output = directory.run("nestwright diff people.parquet new.parquet --json");
    let changes = &serde_json::from_str::<Value>(&output.stdout).unwrap()["changes"];
    assert_eq!(
        (output.status, &changes[0]["kind"], &changes[0]["path"]),
        (Some(1), &json!("removed"), &json!("name.middlename"))
    );
}

#[test]
fn lossy_options_apply_to_preceding_step() {
    let directory = TestDirectory::new();
    directory.write(
        "lists.jsonl",
        r#"{"a":[1],"b":[2]} {"a":[],"b":[3]} {"a":[4],"b":[]}"#,
    );
    let count_rows = |steps: &str| directory.read_rows(&format!("lists.jsonl {steps}")).len();
    assert_eq!(count_rows("--explode a --drop-empty --explode b"), 2);
    assert_eq!(
        count_rows("--explode a --explode b --flatten --drop-empty"),
        2
    );
    assert_eq!(
        count_rows("--explode a --drop-empty --explode b --drop-empty"),
        1
    );
    assert_eq!(count_rows("--drop-empty --explode a --explode b"), 1);

    directory.write("numbers.jsonl", r#"{"x":1.25,"y":2.25,"z":0}"#);
    directory.assert_fails(
        1,
        "nestwright head numbers.jsonl --cast x=int --lossy --cast y=int",
        &["2.25"],
    );
    assert_eq!(
        directory.read_rows("numbers.jsonl --lossy --cast x=int --cast y=int"),
        [json!({"x": 1, "y": 2, "z": 0})]
    );

    directory.write("xy.ddl", "x double, y double");
    directory.write("x.ddl", "x double");
    directory.assert_fails(
        1,
        "nestwright head numbers.jsonl --conform xy.ddl --extra drop --conform x.ddl",
        &["y is not in"],
    );
    assert_eq!(
        directory
            .read_ddl("numbers.jsonl --extra drop --conform xy.ddl --conform x.ddl --extra keep"),
        "x DOUBLE,y DOUBLE"
    );
}

#[test]
fn dry_run_shows_that_only_cast_leaves_are_encoded() {
    let directory = TestDirectory::new();
    let ddl = "id int, a int, b int, l array<array<struct<x: int, y: string>>>";
    directory.write_parquet(
        "in.parquet",
        ddl,
        r#"{"id":1,"a":2,"b":3,"l":[[{"x":4,"y":"z"}]]}"#,
    );
    let list_encoded_paths = |steps: &str| {
        let report = directory.run_rewrite(&format!("in.parquet -o out.parquet --dry-run {steps}"));
        let columns = report["schemas"][0]["columns"].as_array().unwrap();
        assert_eq!(columns.len(), 5);
        let encoded_columns = columns.iter().filter(|column| column["route"] == "encode");
        encoded_columns
            .map(|column| column["path"].clone())
            .collect::<Value>()
    };
    assert_eq!(list_encoded_paths("--explode l --explode l"), json!([]));
    assert_eq!(
        list_encoded_paths("--explode l --explode l --cast a=bigint"),
        json!(["a"])
    );
    assert_eq!(
        list_encoded_paths("--explode l --cast id=bigint,a=bigint,b=string,l.x=bigint"),
        json!(["id", "a", "b", "l.x"])
    );
}
