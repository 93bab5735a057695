//! The options, the warning and the rejections of CSV output.

use serde_json::json;

use crate::test_directory::TestDirectory;

/// Returns a directory in which `dump` has two files, each with one formula.
fn create_dump() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write("dump/a.jsonl", r#"{"a":"=1+1","b":1}"#);
    directory.write("dump/b.jsonl", r#"{"a":"@x","b":2}"#);
    directory
}

fn read_lines(directory: &TestDirectory, name: &str) -> Vec<String> {
    let text = String::from_utf8(directory.read(name)).unwrap();
    text.lines().map(str::to_owned).collect()
}

#[test]
fn one_warning_counts_the_escaped_cells_of_all_files() {
    let directory = create_dump();
    let report = directory.run_rewrite("dump -o out.csv");
    assert_eq!(report["escaped_cells"], 2);
    assert_eq!(report["warnings"].as_array().unwrap().len(), 1);
    assert_eq!(read_lines(&directory, "out.csv/a.csv"), ["a,b", "'=1+1,1"]);

    let report = directory.run_rewrite("dump -o raw --to tsv --csv-raw");
    assert_eq!(report["warnings"], json!([]));
    assert_eq!(read_lines(&directory, "raw/a.tsv"), ["a\tb", "=1+1\t1"]);
}

#[test]
fn resume_requires_the_same_escaping() {
    let directory = create_dump();
    directory.write("dump/b.jsonl", "{");
    assert_eq!(
        directory.run("nestwright rewrite dump -o out.csv").status,
        Some(1)
    );
    directory.write("dump/b.jsonl", r#"{"a":"@x","b":2}"#);
    directory.assert_fails(
        1,
        "nestwright rewrite dump -o out.csv --resume --csv-raw",
        &["journal"],
    );
    let report = directory.run_rewrite("dump -o out.csv --resume");
    assert_eq!([&report["files"], &report["already_done"]], [1, 1]);
}

#[test]
fn csv_is_never_read() {
    let directory = create_dump();
    directory.write("dump/export.csv", "a,b\n1,2\n");
    for arguments in [
        "dump -o out.csv --verify",
        "dump/a.jsonl -o - --to tsv --verify",
        "dump --in-place --to csv",
        "dump/export.csv --in-place",
        "dump/export.csv -o out.parquet",
        "dump --from csv -o out",
    ] {
        directory.assert_fails(2, &format!("nestwright rewrite {arguments}"), &["sv"]);
    }
    assert_eq!(directory.read_rows("dump").len(), 2);
    assert_eq!(directory.read_rows("dump --from jsonl").len(), 2);
}

#[test]
fn unrelated_csv_conflicts_only_with_csv_output() {
    let directory = create_dump();
    directory.write("out/old.csv", "a,b\n1,2\n");
    directory.assert_fails(1, "nestwright rewrite dump -o out --to csv", &["old.csv"]);
    directory.run_rewrite("dump -o out --to parquet");
}

#[test]
fn compressed_json_converts_to_compressed_csv() {
    let directory = create_dump();
    directory.run_ok("gzip dump/a.jsonl");
    directory.run_rewrite("dump/a.jsonl.gz -o out.csv.gz");
    directory.run_ok("gzip -d out.csv.gz");
    assert_eq!(read_lines(&directory, "out.csv"), ["a,b", "'=1+1,1"]);
}
