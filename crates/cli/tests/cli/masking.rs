//! Steps that remove or mask fields in a dataset.

use crate::test_directory::TestDirectory;

const HASH_STEP: &str = "--hash dob --hash-key-env KEY";

fn create_lake() -> TestDirectory {
    let directory = TestDirectory::new();
    for name in ["lake/day=1/a.parquet", "lake/day=2/b.parquet"] {
        directory.write(name, directory.read("people.parquet"));
    }
    directory
}

#[test]
fn journal_rejects_another_key_and_does_not_contain_the_key() {
    let directory = create_lake();
    directory.write("lake/day=2/b.parquet", "corrupt");
    let command = format!("nestwright rewrite lake -o out {HASH_STEP} --resume");
    assert_eq!(
        directory.run(&format!("KEY=first-secret {command}")).status,
        Some(1)
    );
    assert_eq!(directory.run("grep -r first-secret out").status, Some(1));
    directory.write("lake/day=2/b.parquet", directory.read("people.parquet"));
    directory.assert_fails(1, &format!("KEY=other {command}"), &["another hash key"]);
    directory.assert_fails(1, &command, &["KEY"]);
    directory.run_ok(&format!("KEY=first-secret {command}"));
    assert_eq!(
        directory.read_rows("out/day=1"),
        directory.read_rows("out/day=2")
    );
    directory.assert_fails(1, &format!("KEY=other {command}"), &["already exists"]);
}

#[test]
fn stamp_rejects_another_key_in_place() {
    let directory = create_lake();
    let command = format!("nestwright rewrite lake --in-place {HASH_STEP}");
    directory.run_ok(&format!("KEY=first {command}"));
    directory.write("lake/day=3/c.parquet", directory.read("people.parquet"));
    directory.assert_fails(
        1,
        &format!("KEY=other {command} --resume"),
        &["another hash key"],
    );
    directory.run_ok(&format!("KEY=first {command} --resume"));
    assert_eq!(
        directory.read_rows("lake/day=1"),
        directory.read_rows("lake/day=3")
    );
}

#[test]
fn masking_a_partition_key_is_rejected() {
    let directory = create_lake();
    for step in ["--nullify day", "--hash day --hash-key-env KEY"] {
        let command = format!("KEY=first nestwright rewrite lake -o out {step}");
        directory.assert_fails(1, &command, &["partition key day"]);
    }
}

#[test]
fn masked_path_may_be_missing_in_some_files() {
    let directory = create_lake();
    directory.run_rewrite("lake/day=2 --in-place --drop dob,gender");
    let output = directory.run_ok(&format!(
        "KEY=first nestwright rewrite lake -o out {HASH_STEP} --nullify gender --json"
    ));
    let report: serde_json::Value = serde_json::from_str(&output).unwrap();
    assert_eq!(
        report["schemas"][0]["removed"],
        serde_json::json!(["gender"])
    );
    let first_row = &directory.read_rows("out")[0];
    assert_eq!(first_row["dob"].as_str().unwrap().len(), 64);
    assert!(first_row["gender"].is_null());
    directory.assert_fails(
        1,
        "nestwright rewrite lake --in-place --nullify phone",
        &["phone"],
    );
}
