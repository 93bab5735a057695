//! The stored form of journals, stamps and receipts.
//!
//! `testdata/journal_v1` has runs that release 0.1.0 left unfinished. In each, `1.*` is complete
//! and `2.*` is pending.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use nestwright::text::parse_ddl;
use nestwright::{ErrorKind, Format, Recipe, RejectionReason, Rewrite};
use serde_json::{Value, json};

use crate::support::*;

const JOURNAL_NAME: &str = ".nestwright-dataset.journal";
const FILE_NAMES: [&str; 2] = ["1.parquet", "2.parquet"];
const INPUT_ROW: &str = r#"{"a":1,"b":2,"s":{"l":[3]}}"#;
const OUTPUT_ROW: &str = r#"{"b":1,"a":2,"s":{"l":[3]}}"#;

/// Copies each fixture directory in `names` to the same relative path in a new directory.
fn copy_fixtures(names: &[&str]) -> TestDirectory {
    let fixture_root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/journal_v1");
    let directory = TestDirectory::new();
    for name in names {
        for entry in fs::read_dir(fixture_root.join(name)).unwrap() {
            let entry = entry.unwrap();
            let content = fs::read(entry.path()).unwrap();
            directory.write(Path::new(name).join(entry.file_name()), content);
        }
    }
    directory
}

#[test]
fn parquet_edit_resumes() {
    for (name, patch_footer) in [("parquet_in_place", false), ("patch_footer", true)] {
        let directory = copy_fixtures(&[name]);
        let rewrite = create_swap().patch_footer(patch_footer).resume(true);
        let report = directory.run_in_place(&rewrite, name).unwrap();
        assert_eq!((report.files, report.already_done), (1, 1));
        assert_eq!(
            directory.run_in_place(&rewrite, name).unwrap().already_done,
            2
        );
        directory.assert_files(name, &FILE_NAMES, OUTPUT_ROW);
    }
}

#[test]
fn edit_with_naming_function_resumes_only_with_that_function() {
    let directory = copy_fixtures(&["naming_function"]);
    let resume_with_suffix = |suffix: &'static str| {
        let recipe =
            Recipe::new().rename_with(move |path| format!("{}{suffix}", path[path.len() - 1]));
        directory.run_in_place(&Rewrite::new(&recipe).resume(true), "naming_function")
    };
    assert_rejected(resume_with_suffix("y"), RejectionReason::JournalMismatch);
    assert_eq!(resume_with_suffix("x").unwrap().already_done, 1);
    assert_rejected(
        resume_with_suffix("x"),
        RejectionReason::ResumeWithNamingFunction,
    );
    directory.assert_files(
        "naming_function",
        &FILE_NAMES,
        r#"{"ax":1,"bx":2,"sx":{"lx":[3]}}"#,
    );
}

#[test]
fn conversion_to_new_directory_resumes() {
    let directory = copy_fixtures(&["copy/input", "copy/output"]);
    let journal_path = format!("copy/output/{JOURNAL_NAME}");
    let root = directory.resolve_path("").canonicalize().unwrap();
    let journal = String::from_utf8(directory.read(&journal_path)).unwrap();
    directory.write(
        &journal_path,
        journal.replace("/fixture", root.to_str().unwrap()),
    );

    let schema = Arc::new(parse_ddl("a bigint, b bigint, s struct<l: array<bigint>>").unwrap());
    let rewrite = create_swap()
        .to(Format::Parquet)
        .schema(schema)
        .resume(true);
    directory
        .run_rewrite(&rewrite, "copy/input", "copy/output")
        .unwrap();
    directory.assert_files("copy/output", &FILE_NAMES, OUTPUT_ROW);
}

#[test]
fn json_edit_finishes_unchanged_files_and_names_changed_ones() {
    let directory = copy_fixtures(&["jsonl_in_place"]);
    assert_eq!(directory.read_rows("jsonl_in_place/2.jsonl"), INPUT_ROW);
    for _ in 0..2 {
        assert_failure_cause(
            directory.run_in_place(&create_swap().resume(true), "jsonl_in_place"),
            "1.jsonl",
            RejectionReason::ModifiedSinceInterruption { receipt: None },
        );
        for name in ["1.jsonl", "2.jsonl"] {
            assert_eq!(
                directory.read_rows(&format!("jsonl_in_place/{name}")),
                OUTPUT_ROW
            );
        }
    }
}

#[test]
fn version_2_edit_has_the_stored_form_and_resumes() {
    const STAMP: &str = "79781f8efdf0c361.1eeae4e2a9eb56dd";
    const RECEIPT_PATH: &str = "in/.nestwright-af31c2ab0f24f554.receipt";
    let stored_journal = json!({
        "version": 2,
        "input": ".",
        "settings": {
            "recipe": {
                "steps": [{"rename": ["a=b", "b=a"]}, {"cast": [{"path": "n", "type": "int"}]}],
            },
            "compression": null,
            "to": null,
            "schema": null,
            "patch_footer": false,
        },
        "edit": [STAMP, STAMP],
        "plans": {"b3012c7035b5b752": ["3811d52733abb3d8"]},
        "marks": {},
    });
    let stored_receipt = json!({
        "stamp": STAMP,
        "input_version": "22-1799404673470208497",
        "output": {"size": 20, "crc": 1375690890},
    });
    let directory = TestDirectory::new();
    let valid_row = r#"{"a":1,"b":2,"n":"1"}"#;
    directory.write("in/1.jsonl", valid_row);
    directory.write("in/2.jsonl", r#"{"a":1,"b":2,"n":"x"}"#);
    let recipe = Recipe::new().rename([("a", "b"), ("b", "a")]);
    let rewrite = Rewrite::new(&recipe.cast([("n", "int")]));
    assert_one_failure(directory.run_in_place(&rewrite, "in"), "2.jsonl");

    // The second half of a stamp and the input version depend on the file system.
    let journal_path = format!("in/{JOURNAL_NAME}");
    let receipt: Value = serde_json::from_slice(&directory.read(RECEIPT_PATH)).unwrap();
    let stamp = receipt["stamp"].as_str().unwrap();
    assert_eq!(stamp.split('.').next(), STAMP.split('.').next());
    assert_eq!(receipt["output"], stored_receipt["output"]);
    let journal = String::from_utf8(directory.read(&journal_path)).unwrap();
    assert_eq!(journal.replace(stamp, STAMP), stored_journal.to_string());

    directory.write(&journal_path, stored_journal.to_string());
    directory.write(RECEIPT_PATH, stored_receipt.to_string());
    directory.write("in/2.jsonl", valid_row);
    let report = directory.run_in_place(&rewrite.resume(true), "in").unwrap();
    assert_eq!((report.files, report.already_done), (1, 1));
    directory.assert_files("in", &["1.jsonl", "2.jsonl"], r#"{"b":1,"a":2,"n":1}"#);
}

#[test]
fn newer_or_corrupt_journal_is_rejected() {
    let directory = create_files(&["in/1.parquet"]);
    let rewrite = create_swap().resume(true);
    directory.write(
        format!("in/{JOURNAL_NAME}"),
        r#"{"version": 3, "tasks": []}"#,
    );
    assert_rejected(
        directory.run_in_place(&rewrite, "in"),
        RejectionReason::UnsupportedJournalVersion {
            version: 3,
            max_version: 2,
        },
    );
    directory.write(format!("in/{JOURNAL_NAME}"), r#"{"version": 2"#);
    assert_error_kind!(
        directory.run_in_place(&rewrite, "in"),
        ErrorKind::Rejected(RejectionReason::CorruptJournal { .. }),
    );
    assert_eq!(directory.read_rows("in/1.parquet"), ROW);
}
