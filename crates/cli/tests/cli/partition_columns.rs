//! Partition keys and file names as columns, and landing new files with `--resume`.

use std::fs;

use serde_json::json;

use crate::test_directory::TestDirectory;

const HASH_STEP: &str = "--hash email,phone --hash-key-env KEY";

/// Returns a directory whose `lake` has the keys `day` and `email`, and three files of one name.
fn create_lake() -> TestDirectory {
    let directory = TestDirectory::new();
    for (id, partition) in [
        (1, "day=1/email=alice%40example.org"),
        (2, "day=1/email=robert%40example.org"),
        (
            3,
            "day=__HIVE_DEFAULT_PARTITION__/email=carol%40example.org",
        ),
    ] {
        let row = format!(r#"{{"id":{id},"phone":"phone-number-{id}"}}"#);
        directory.write(format!("lake/{partition}/data.jsonl"), row);
    }
    directory
}

fn list_files(directory: &TestDirectory, name: &str) -> Vec<String> {
    let paths = directory.run_ok(&format!("cd {name} && find * -type f | LC_ALL=C sort"));
    paths.lines().map(str::to_owned).collect()
}

#[test]
fn keys_and_file_names_are_decoded_columns_at_the_end() {
    let directory = create_lake();
    let input = "lake --partition-columns --filename-column file";
    assert_eq!(
        directory.read_ddl(input),
        "id BIGINT,phone STRING,day STRING,email STRING,file STRING"
    );
    assert_eq!(
        directory.read_rows(&format!("{input} --drop phone"))[2],
        json!({
            "id": 3,
            "day": null,
            "email": "carol@example.org",
            "file": "day=__HIVE_DEFAULT_PARTITION__/email=carol%40example.org/data.jsonl",
        })
    );
}

#[test]
fn unchanged_key_stays_a_directory_and_a_cast_key_is_stored() {
    let directory = create_lake();
    let steps = "--rename email=user --copy user=owner --cast day=int --drop phone";
    directory.run_rewrite(&format!(
        "lake -o out.parquet --partition-columns {steps} --verify"
    ));
    let paths = list_files(&directory, "out.parquet");
    assert_eq!(
        paths,
        ["alice", "carol", "robert"].map(|name| format!("user={name}%40example.org/data.parquet"))
    );
    assert_eq!(
        directory.read_rows(&format!("out.parquet/{}", paths[0])),
        [json!({"id": 1, "day": 1, "owner": "alice@example.org"})]
    );
}

#[test]
fn dropped_key_leaves_the_paths_and_names_get_suffixes() {
    let directory = create_lake();
    directory.write("lake/day=1/email=zoe/data-1.jsonl", r#"{"id":4}"#);
    let report = directory.run_rewrite("lake -o out --partition-columns --select id,day");
    assert_eq!(report["schemas"][0]["removed"], json!(["phone", "email"]));
    assert_eq!(
        list_files(&directory, "out"),
        [
            "day=1/data-1.jsonl",
            "day=1/data-2.jsonl",
            "day=1/data.jsonl",
            "day=__HIVE_DEFAULT_PARTITION__/data.jsonl",
        ]
    );
    assert_eq!(
        directory.read_rows("out/day=1"),
        [4, 2, 1].map(|id| json!({"id": id}))
    );
}

#[test]
fn key_that_the_files_store_too_is_one_column() {
    let directory = TestDirectory::new();
    directory.write("lake/Day=1/a.jsonl", r#"{"day":1,"id":7}"#);
    directory.run_rewrite("lake -o kept --partition-columns");
    assert_eq!(
        directory.read_rows("kept/Day=1/a.jsonl"),
        [json!({"day": 1, "id": 7})]
    );
    directory.run_rewrite("lake -o masked --partition-columns --nullify day");
    assert_eq!(
        directory.read_rows("masked/a.jsonl"),
        [json!({"day": null, "id": 7})]
    );
}

#[test]
fn key_cannot_leave_the_paths_in_place_or_be_revealed_by_the_file_name() {
    let directory = create_lake();
    for steps in [
        "--drop email",
        "--nullify email",
        "--select id,day",
        "--names a,b,c,d --hash d --hash-key-env KEY",
        HASH_STEP,
    ] {
        let command = format!("KEY=secret nestwright rewrite lake --partition-columns {steps}");
        directory.assert_fails(1, &format!("{command} --in-place"), &["in place"]);
        for output in ["out", "all.parquet --single-file"] {
            let command =
                format!("{command} -o {output} --filename-column file --drop-if-exists x");
            let command = command.replace("a,b,c,d", "a,b,c,d,file");
            directory.assert_fails(1, &command, &["would reveal partition key email"]);
        }
    }
    directory.assert_fails(
        1,
        "nestwright rewrite lake -o out --filename-column id",
        &["id"],
    );
    let command = "nestwright rewrite lake -o out --partition-columns --filename-column day";
    directory.assert_fails(1, command, &["both a column and a partition key"]);
    directory.run_rewrite("lake --in-place --partition-columns --copy day=day_number");
    assert_eq!(directory.read_rows("lake")[0]["day_number"], "1");
}

/// Asserts that no path or file below `out` contains an original value or the hash key. A journal
/// may contain the paths of the inputs, in which `@` is percent-encoded.
#[track_caller]
fn assert_no_original_values(directory: &TestDirectory) {
    let root = directory.resolve_path("out");
    for (path, contents) in directory.snapshot_files() {
        let Ok(path) = path.strip_prefix(&root) else {
            continue;
        };
        let text = format!(
            "{path:?}{}",
            String::from_utf8_lossy(&contents.unwrap_or_default())
        );
        let is_journal = path
            .extension()
            .is_some_and(|extension| extension == "journal");
        let names = if is_journal {
            &[][..]
        } else {
            &["alice", "robert", "carol"]
        };
        for value in names
            .iter()
            .chain(&["@example", "phone-number", "hash-key-value"])
        {
            assert!(!text.contains(value), "{path:?} contains {value}");
        }
    }
}

#[test]
fn masked_values_are_in_no_output_journal_or_report() {
    let directory = create_lake();
    directory.run_rewrite("lake -o parquet --to parquet --compression none");
    for steps in [HASH_STEP, "--nullify email,phone"] {
        for arguments in [
            "parquet --compression none",
            "parquet --compression none --target-file-size 1MiB",
            "lake",
        ] {
            let command = format!(
                "KEY=hash-key-value nestwright rewrite {arguments} -o out --partition-columns \
                 {steps} --json --jobs 1"
            );
            // The run is killed before a storage operation that follows its first output.
            let interrupted = directory.run(&format!("NESTWRIGHT_FAULT=13:9 {command}"));
            assert!(
                interrupted.stderr.contains("injected fault"),
                "{interrupted:?}"
            );
            assert!(
                directory
                    .resolve_path("out/.nestwright-dataset.journal")
                    .exists()
            );
            assert_no_original_values(&directory);

            let report = directory.run_ok(&format!("{command} --resume"));
            for value in ["@example", "phone-number", "hash-key-value"] {
                assert!(!report.contains(value), "{report}");
            }
            assert_no_original_values(&directory);
            assert_eq!(directory.read_rows("out").len(), 3);
            fs::remove_dir_all(directory.resolve_path("out")).unwrap();
        }
    }
}

#[test]
fn resume_converts_new_files_or_names_the_changed_fields() {
    let directory = TestDirectory::new();
    let arguments = "dump -o out.parquet --drop-if-exists debug --resume";
    let files = [
        ("b", r#"{"id":1}"#),
        ("c", r#"{"id":2}"#),
        ("a", r#"{"debug":1,"id":0}"#),
    ];
    for (file_count, (name, row)) in files.into_iter().enumerate() {
        directory.write(format!("dump/{name}.jsonl"), row);
        let report = directory.run_rewrite(arguments);
        assert_eq!(
            (&report["files"], &report["already_done"]),
            (&json!(1), &json!(file_count))
        );
    }
    directory.write("dump/d.jsonl", r#"{"id":0.5,"tag":"new"}"#);
    directory.assert_fails(
        1,
        &format!("nestwright rewrite {arguments}"),
        &[
            "inferred schema has changed",
            "id: bigint -> double",
            "+ tag: string",
        ],
    );
    assert_eq!(
        directory.run_rewrite(&format!("{arguments} --overwrite"))["files"],
        4
    );
    assert_eq!(
        directory.read_ddl("out.parquet/a.parquet"),
        "id DOUBLE,tag STRING"
    );
}

#[test]
fn resumed_edit_in_place_keeps_the_inferred_type() {
    let directory = TestDirectory::new();
    fs::create_dir(directory.resolve_path("lake")).unwrap();
    for name in ["a", "b"] {
        let row = json!({"text": json!({name: 1}).to_string()}).to_string();
        directory.write_parquet(&format!("lake/{name}.parquet"), "text string", &row);
    }
    let command = "nestwright rewrite lake --in-place --parse-json text --jobs 1";
    directory.run(&format!("NESTWRIGHT_FAULT=12:9 {command}"));
    let expected = "text STRUCT<a: BIGINT, b: BIGINT>";
    assert_eq!(directory.read_ddl("lake/a.parquet"), expected);
    assert_eq!(directory.read_ddl("lake/b.parquet"), "text STRING");
    for _ in 0..2 {
        directory.run_ok(&format!("{command} --resume"));
        assert_eq!(directory.read_ddl("lake/b.parquet"), expected);
    }
}
