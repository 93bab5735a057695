//! The files, the report and the failures of `relationalize`.

use serde_json::{Value, json};

use crate::test_directory::TestDirectory;

const SCHEMA: &str = "id string, items array<struct<price: string, taxes: array<int>>>";
const ROWS: &str = r#"{"id":"1","items":[{"price":"2","taxes":[3,4]},null]}
{"id":"5","items":[]}"#;

fn run_relationalize(directory: &TestDirectory, arguments: &str) -> Value {
    let line = format!("nestwright relationalize {arguments} --json");
    serde_json::from_str(&directory.run_ok(&line)).unwrap()
}

fn list_files(directory: &TestDirectory, name: &str) -> Vec<String> {
    let listing = directory.run_ok(&format!("cd {name} && find . -type f | LC_ALL=C sort"));
    listing.lines().map(|line| line[2..].to_owned()).collect()
}

fn read_column(directory: &TestDirectory, input: &str, name: &str) -> Value {
    let rows = directory.read_rows(input);
    rows.iter().map(|row| row[name].clone()).collect()
}

/// Returns a directory in which the dataset `in` has a file with [`ROWS`] for each of `names`.
fn create_dataset(names: &[&str]) -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_parquet("rows.parquet", SCHEMA, ROWS);
    for name in names {
        directory.write(format!("in/{name}.parquet"), directory.read("rows.parquet"));
    }
    directory
}

#[test]
fn report_describes_each_table() {
    let directory = create_dataset(&[]);
    let initial_files = directory.snapshot_files();
    let report = run_relationalize(&directory, "rows.parquet -o out --dry-run");
    assert_eq!(directory.snapshot_files(), initial_files);
    assert_eq!(report["tables"].as_array().unwrap().len(), 3);

    let report = run_relationalize(&directory, "rows.parquet -o out --root-name r --verify");
    let expected_table = json!({
        "name": "r__items",
        "parent": "r",
        "location": "out/r__items.parquet",
        "columns": ["_row_id", "_parent_id", "_index", "price"],
        "files": 1,
        "rows": 2,
        "ddl": null,
    });
    assert_eq!(report["tables"][1], expected_table);
    assert_eq!([&report["files"], &report["rows"]], [3, 6]);
    for schema in report["schemas"].as_array().unwrap() {
        assert_eq!(schema["removed"], json!([]));
        for column in schema["columns"].as_array().unwrap() {
            let is_generated = column["path"].as_str().unwrap().starts_with('_');
            assert_eq!(column["route"] == "encode", is_generated, "{column}");
        }
    }
}

#[test]
fn failure_in_one_table_leaves_no_table() {
    let directory = TestDirectory::new();
    let rows = ROWS.replace(r#""2""#, r#""x""#);
    directory.write("bad.jsonl", &rows);
    directory.write_parquet("bad.parquet", SCHEMA, &rows);
    for input in ["bad.jsonl", "bad.parquet"] {
        let line = format!("nestwright relationalize {input} -o out --cast items.price=int");
        directory.assert_fails(1, &line, &[input, "price"]);
    }

    directory.write("out/bad__items__taxes.parquet", "other");
    let line = "nestwright relationalize bad.parquet -o out";
    directory.assert_fails(1, line, &["bad__items__taxes.parquet", "--overwrite"]);
    directory.run_ok(&format!("{line} --overwrite"));
}

#[test]
fn output_is_neither_a_pipe_nor_the_input() {
    let directory = create_dataset(&["a"]);
    directory.assert_fails(
        2,
        "nestwright relationalize rows.parquet -o -",
        &["directory"],
    );
    for arguments in [
        "rows.parquet -o . --overwrite",
        "in -o . --overwrite",
        "in -o in",
        "in -o out --root-name ..",
        "in -o people.parquet",
    ] {
        let initial_files = directory.snapshot_files();
        let output = directory.run(&format!("nestwright relationalize {arguments}"));
        assert_ne!(output.status, Some(0), "{arguments}");
        assert!(directory.snapshot_files() == initial_files, "{arguments}");
    }
}

#[test]
fn file_names_are_percent_encoded() {
    let directory = TestDirectory::new();
    directory.write("in/a.jsonl", r#"{"../é%\n":[1],"x.csv":[2]}"#);
    run_relationalize(&directory, "in/a.jsonl -o out");
    assert_eq!(
        list_files(&directory, "out"),
        ["a.jsonl", "a__..%2Fé%25%0A.jsonl", "a__x.csv.jsonl"]
    );
    run_relationalize(&directory, "in -o lake");
    assert_eq!(
        list_files(&directory, "lake"),
        [
            "in/a.jsonl",
            "in__..%2Fé%25%0A/a.jsonl",
            "in__x.csv/a.jsonl"
        ]
    );
}

#[test]
fn piped_json_keeps_the_text_of_its_values() {
    let directory = TestDirectory::new();
    directory.write(
        "a.txt",
        r#"{"n":1.10,"l":[{"n":1e400},{"n":12345678901234567890123}]}"#,
    );
    directory.run_ok("cat a.txt | nestwright relationalize - --from jsonl -o out --key n --verify");
    assert_eq!(
        directory.read("out/root.jsonl"),
        b"{\"_row_id\":0,\"n\":1.10}\n"
    );
    let expected = r#"{"_parent_id":0,"_index":0,"root_n":1.10,"n":1e400}
{"_parent_id":0,"_index":1,"root_n":1.10,"n":12345678901234567890123}
"#;
    assert_eq!(directory.read("out/root__l.jsonl"), expected.as_bytes());
}

#[test]
fn resume_accepts_only_new_files_that_sort_last() {
    let directory = create_dataset(&["b", "c"]);
    run_relationalize(&directory, "in -o out");
    directory.run_ok("cp rows.parquet in/a.parquet");
    let line = "nestwright relationalize in -o out --resume";
    directory.assert_fails(1, line, &["row ids"]);

    directory.run_ok("mv in/a.parquet in/d.parquet");
    let report = run_relationalize(&directory, "in -o out --resume");
    assert_eq!([&report["files"], &report["already_done"]], [3, 6]);
    let parent_ids = read_column(&directory, "out/in__items__taxes", "_parent_id");
    assert_eq!(parent_ids, json!([0, 0, 2, 2, 4, 4]));

    directory.run_ok("rm in/c.parquet");
    directory.assert_fails(1, line, &["c.parquet"]);
}

#[test]
fn failed_file_of_a_dataset_has_no_table_and_can_be_resumed() {
    let directory = TestDirectory::new();
    directory.write("in/a.jsonl", ROWS);
    directory.write("in/b.jsonl", ROWS.replace(r#""2""#, r#""x""#));
    let arguments = "in -o out --to csv --cast items.price=int";
    let output = directory.run(&format!("nestwright relationalize {arguments}"));
    assert_eq!(output.status, Some(1));
    assert!(
        !list_files(&directory, "out")
            .iter()
            .any(|name| name.contains("b.csv"))
    );

    directory.write("in/b.jsonl", ROWS);
    let report = run_relationalize(&directory, &format!("{arguments} --resume"));
    assert_eq!([&report["files"], &report["already_done"]], [3, 3]);
    assert_eq!(list_files(&directory, "out").len(), 6);
}

#[test]
fn merge_options_apply_to_each_table() {
    let directory = create_dataset(&["day=1/a", "day=1/b", "day=2/a"]);
    run_relationalize(&directory, "in -o one --single-file --key day --verify");
    assert_eq!(
        list_files(&directory, "one"),
        [
            "in.parquet",
            "in__items.parquet",
            "in__items__taxes.parquet"
        ]
    );
    let days = read_column(&directory, "one/in__items__taxes.parquet", "day");
    assert_eq!(days, json!(["1", "1", "1", "1", "2", "2"]));

    run_relationalize(&directory, "in -o sized --target-file-size 1MiB --verify");
    assert_eq!(list_files(&directory, "sized/in__items").len(), 2);
    let row_ids = read_column(&directory, "sized/in__items", "_row_id");
    assert_eq!(row_ids, json!([0, 1, 2, 3, 4, 5]));
}

#[test]
fn inferred_type_covers_every_file() {
    let directory = TestDirectory::new();
    directory.run_ok("mkdir in");
    directory.write_parquet(
        "in/a.parquet",
        "body string",
        r#"{"body":"{\"l\":[[1],[2]]}"}"#,
    );
    directory.write_parquet(
        "in/b.parquet",
        "body string",
        r#"{"body":"{\"l\":[[3]],\"n\":4}"}"#,
    );
    run_relationalize(&directory, "in -o out --parse-json body --verify");
    assert_eq!(
        read_column(&directory, "out/in/a.parquet", "body_n"),
        json!([null])
    );
    let parent_ids = read_column(&directory, "out/in__body_l__value", "_parent_id");
    assert_eq!(parent_ids, json!([0, 1, 2]));
}

#[test]
fn invalid_values_count_once() {
    let directory = TestDirectory::new();
    let rows = r#"{"a":"[[1]]","b":"x"}
{"a":"y","b":"[2]"}
{"a":"z","b":"[3]"}"#;
    directory.write_parquet("log.parquet", "a string, b string", rows);
    for (paths, expected_count) in [("a", 2), ("a,b", 3)] {
        let arguments = format!("log.parquet -o out{paths} --parse-json {paths} --on-invalid null");
        let report = run_relationalize(&directory, &arguments);
        assert_eq!(report["invalid_values"], expected_count, "{paths}");
    }
}

/// Runs `line` with a fault of `action` at each storage operation in turn, in a new directory with
/// the dataset `in`, and calls `check` after each run.
fn inject_each_fault(action: &str, line: &str, check: impl Fn(&TestDirectory)) {
    let directory = create_dataset(&["a", "b"]);
    for index in 0.. {
        let output = directory.run(&format!(
            "rm -rf out; NESTWRIGHT_FAULT={index}:{action} {line}"
        ));
        if !output.stderr.contains("injected fault") {
            assert!(index > 0);
            return;
        }
        directory.run_ok("mkdir -p out");
        check(&directory);
    }
}

#[test]
fn storage_error_leaves_all_tables_of_a_file_or_none() {
    inject_each_fault(
        "error",
        "nestwright relationalize rows.parquet -o out",
        |directory| {
            let files = list_files(directory, "out");
            assert!(matches!(files.len(), 0 | 3), "{files:?}");
        },
    );
}

#[test]
fn killed_run_of_a_dataset_can_be_resumed() {
    let line = "nestwright relationalize in -o out --jobs 1";
    inject_each_fault("9", line, |directory| {
        directory.run_ok(&format!("{line} --resume"));
        assert_eq!(list_files(directory, "out").len(), 6);
        let parent_ids = read_column(directory, "out/in__items__taxes", "_parent_id");
        assert_eq!(parent_ids, json!([0, 0, 2, 2]));
    });
}
