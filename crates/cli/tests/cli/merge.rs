//! Merging and splitting with `--single-file`, `--target-file-size` and `--row-group-size`.

use std::fs;

use serde_json::{Value, json};

use crate::test_directory::TestDirectory;

/// Returns a directory whose `lake` has two partitions, and three files with their own schemas.
fn create_lake() -> TestDirectory {
    let directory = TestDirectory::new();
    for (name, ddl, rows) in [
        (
            "day=1/a",
            "id int, user struct<name: string>",
            r#"{"id":1,"user":{"name":"a"}}"#,
        ),
        (
            "day=1/old/b",
            "id int, tags array<int>",
            r#"{"id":2,"tags":[7,8]}"#,
        ),
        (
            "day=2/c",
            "user struct<age: int>, id bigint",
            r#"{"id":3,"user":{"age":30}}"#,
        ),
    ] {
        let path = format!("lake/{name}.parquet");
        fs::create_dir_all(directory.resolve_path(&path).parent().unwrap()).unwrap();
        directory.write_parquet(&path, ddl, rows);
    }
    directory
}

/// Writes JSON Lines with the `ids`, and an incompressible text for each, to the file `name`.
fn write_numbered_rows(directory: &TestDirectory, name: &str, ids: std::ops::Range<u64>) {
    let format_row = |id: u64| {
        let text = fastrand::Rng::with_seed(id).u128(..);
        format!("{{\"id\":{id},\"text\":\"{text:032x}\"}}\n")
    };
    directory.write(name, ids.map(format_row).collect::<String>());
}

fn read_ids(directory: &TestDirectory, input: &str) -> Vec<u64> {
    let rows = directory.read_rows(input);
    rows.iter().map(|row| row["id"].as_u64().unwrap()).collect()
}

/// Returns the paths of all files below `name`, including hidden ones, in order.
fn list_files(directory: &TestDirectory, name: &str) -> Vec<String> {
    let paths = directory.run_ok(&format!("find {name} -type f | LC_ALL=C sort"));
    paths.lines().map(str::to_owned).collect()
}

#[test]
fn single_file_has_the_unified_rows_in_every_format() {
    let directory = create_lake();
    let expected = [
        json!({"id": 1, "user": {"name": "a", "age": null}, "day": "1", "tags": null}),
        json!({"id": 2, "user": null, "day": "1", "tags": [7, 8]}),
        json!({"id": 3, "user": {"name": null, "age": 30}, "day": "2", "tags": null}),
    ];
    for output in ["all.parquet", "all.arrow", "all.jsonl", "all.jsonl.gz"] {
        let report = directory.run_rewrite(&format!("lake -o {output} --single-file --verify"));
        assert_eq!((&report["files"], &report["rows"]), (&json!(1), &json!(3)));
        assert_eq!(directory.read_rows(output), expected, "{output}");
    }
    assert_eq!(
        directory.read_ddl("all.parquet"),
        "id BIGINT,user STRUCT<name: STRING, age: INT>,day STRING,tags ARRAY<INT>"
    );
    assert_eq!(
        directory.run_ok("nestwright rewrite lake -o - --single-file --to csv --select day,id"),
        directory.run_ok("nestwright rewrite all.parquet -o - --to csv --select day,id"),
    );
    directory.run_ok("nestwright rewrite lake -o - --single-file > piped.parquet");
    assert_eq!(directory.read_rows("piped.parquet"), expected);
}

#[test]
fn unification_does_not_decode_unchanged_columns() {
    let directory = TestDirectory::new();
    fs::create_dir(directory.resolve_path("in")).unwrap();
    directory.write_parquet("in/a.parquet", "s struct<x: bigint>", r#"{"s":{"x":1}}"#);
    directory.write_parquet(
        "in/b.parquet",
        "n int, s struct<x: bigint>",
        r#"{"s":{"x":2}}"#,
    );
    let report = directory.run_rewrite("in -o out.parquet --single-file --flatten");
    let column = &report["schemas"][0]["columns"][0];
    assert_eq!(column["source"], "s.x");
    assert_ne!(column["route"], "encode");
}

#[test]
fn json_values_keep_their_text_in_a_single_json_file() {
    let directory = TestDirectory::new();
    directory.write("in/a.jsonl", "{\"x\":1.50}\n");
    directory.write("in/b.jsonl", "{\"x\":1e3}\n");
    assert_eq!(
        directory.run_ok("nestwright rewrite in -o - --single-file --verify"),
        "{\"x\":1.50}\n{\"x\":1e3}\n"
    );
}

#[test]
fn files_are_merged_within_each_partition() {
    let directory = create_lake();
    directory.run_rewrite("lake -o out --target-file-size 1MiB --rename day=d --verify");
    let paths = list_files(&directory, "out");
    assert_eq!(
        paths,
        [
            "out/d=1/part-00000-00000.parquet",
            "out/d=2/part-00000-00000.parquet"
        ]
    );
    assert_eq!(read_ids(&directory, &paths[0]), [1, 2]);
    assert_eq!(directory.read_ddl(&paths[0]), directory.read_ddl(&paths[1]));

    directory.run_rewrite("lake -o flat --target-file-size 1MiB --partition-columns --drop day");
    assert_eq!(
        list_files(&directory, "flat"),
        ["flat/part-00000-00000.parquet"]
    );
    assert_eq!(read_ids(&directory, "flat"), [1, 2, 3]);
}

#[test]
fn parts_have_about_the_target_size_in_every_format() {
    const TARGET_SIZE: u64 = 16 << 10;
    let directory = TestDirectory::new();
    write_numbered_rows(&directory, "json/a.jsonl", 0..3);
    write_numbered_rows(&directory, "json/b.jsonl", 3..2990);
    write_numbered_rows(&directory, "json/c.jsonl", 2990..3000);
    directory.run_rewrite("json -o parquet --to parquet");
    directory.run_rewrite("json -o ipc --to ipc");
    for (input, output) in [
        ("parquet", "1.parquet"),
        ("json", "2.parquet"),
        ("ipc", "3.parquet"),
        ("parquet", "4.jsonl"),
        ("json", "5.jsonl.gz"),
        ("ipc", "6.arrow"),
        ("parquet/b.parquet", "7.csv"),
    ] {
        let is_csv = output.ends_with(".csv");
        let verify = if is_csv { "" } else { "--verify" };
        let arguments = format!("{input} -o {output} --target-file-size {TARGET_SIZE} {verify}");
        let report = directory.run_rewrite(&arguments);
        let paths = list_files(&directory, output);
        assert_eq!(report["files"], paths.len());
        let sizes: Vec<_> = paths
            .iter()
            .map(|path| directory.read(path).len() as u64)
            .collect();
        let (last_size, other_sizes) = sizes.split_last().unwrap();
        let expected_range = TARGET_SIZE / 2..=TARGET_SIZE * 5 / 4;
        assert!(
            other_sizes.len() > 1
                && other_sizes.iter().all(|size| expected_range.contains(size))
                && last_size <= expected_range.end(),
            "{output}: {sizes:?}"
        );
        if is_csv {
            let line_count = directory.run_ok("cat 7.csv/*").lines().count();
            assert_eq!(line_count, 2987 + paths.len());
        } else {
            assert_eq!(
                read_ids(&directory, output),
                Vec::from_iter(0..3000),
                "{output}"
            );
        }
    }
}

#[test]
fn pipe_is_split_and_regrouped() {
    let directory = TestDirectory::new();
    write_numbered_rows(&directory, "in.jsonl", 0..500);
    for arguments in [
        "-o parts --target-file-size 8KiB",
        "-o one.parquet --row-group-size 100",
    ] {
        directory.run_ok(&format!(
            "nestwright rewrite - --from jsonl {arguments} --verify < in.jsonl"
        ));
    }
    assert!(list_files(&directory, "parts").len() > 2);
    for output in ["parts", "one.parquet"] {
        assert_eq!(read_ids(&directory, output), Vec::from_iter(0..500));
    }
}

#[test]
fn row_group_size_alone_keeps_the_files_and_their_schemas() {
    let directory = create_lake();
    let paths = list_files(&directory, "lake");
    let describe_files = || Vec::from_iter(paths.iter().map(|path| directory.read_rows(path)));
    let expected = describe_files();
    directory.run_rewrite("lake --in-place --row-group-size 1 --verify");
    assert_eq!(list_files(&directory, "lake"), paths);
    assert_eq!(describe_files(), expected);
}

#[test]
fn conflict_names_both_files_and_the_field_before_anything_is_written() {
    let directory = create_lake();
    directory.write_parquet("lake/day=2/d.parquet", "user struct<name: int>", "{}");
    for arguments in [
        "-o all.parquet --single-file",
        "-o out --target-file-size 1MiB",
    ] {
        let fragments = ["day=1/a.parquet", "day=2/d.parquet", "user.name"];
        directory.assert_fails(
            1,
            &format!("nestwright rewrite lake {arguments}"),
            &fragments,
        );
    }
}

#[test]
fn partitions_with_their_own_schemas_get_the_unified_one() {
    let directory = create_lake();
    fs::remove_dir_all(directory.resolve_path("lake/day=1/old")).unwrap();
    directory.run_rewrite("lake -o out --target-file-size 1MiB --verify");
    for partition in ["out/day=1", "out/day=2"] {
        assert_eq!(
            directory.read_ddl(partition),
            "id BIGINT,user STRUCT<name: STRING, age: INT>"
        );
    }
}

#[test]
fn unreadable_input_fails_the_whole_run() {
    let directory = create_lake();
    directory.write("lake/day=2/d.parquet", "corrupt");
    directory.write("json/a.jsonl", "{\"a\":1}\n");
    directory.write("json/b.jsonl", "{\"a\":");
    for (input, name) in [("lake", "d.parquet"), ("json", "b.jsonl")] {
        for arguments in [
            "-o all.parquet --single-file",
            "-o out --target-file-size 1MiB",
        ] {
            directory.assert_fails(
                1,
                &format!("nestwright rewrite {input} {arguments}"),
                &[name],
            );
        }
    }
}

#[test]
fn invalid_value_names_its_file_and_leaves_no_part() {
    let directory = TestDirectory::new();
    write_numbered_rows(&directory, "json/a.jsonl", 0..30_000);
    write_numbered_rows(&directory, "json/b.jsonl", 40_000..40_001);
    directory.run_rewrite("json -o parquet --to parquet");
    for input in ["json", "parquet"] {
        let arguments = "-o out --target-file-size 200KiB --cast id=smallint";
        let output = directory.run(&format!("nestwright rewrite {input} {arguments}"));
        assert_eq!(output.status, Some(1));
        assert!(
            output.stderr.contains(&format!("{input}/b.")),
            "{}",
            output.stderr
        );
        assert_eq!(list_files(&directory, "out"), [""; 0]);
    }
}

#[test]
fn unsafe_and_conflicting_arguments_are_refused() {
    let directory = create_lake();
    for (status, arguments, fragment) in [
        (2, "lake --in-place --single-file", "in place"),
        (2, "lake --in-place --target-file-size 1MiB", "in place"),
        (
            2,
            "lake -o lake --overwrite --target-file-size 1MiB",
            "in place",
        ),
        (
            2,
            "people.parquet -o . --overwrite --target-file-size 1MiB",
            "in place",
        ),
        (
            2,
            "lake -o - --target-file-size 1MiB",
            "must be a directory",
        ),
        (
            2,
            "lake -o out --single-file --target-file-size 1MiB",
            "--single-file",
        ),
        (
            2,
            "lake -o out --row-group-size 5 --to jsonl",
            "only to Parquet",
        ),
        (
            1,
            "lake -o lake/all.parquet --single-file",
            "inside the input",
        ),
        (
            1,
            "lake -o lake/new --target-file-size 1MiB",
            "inside the input",
        ),
        (1, "lake -o testdata --single-file", "found a directory"),
        (1, "lake -o people.parquet --single-file", "already exists"),
        (
            1,
            "lake -o testdata --overwrite --target-file-size 1MiB",
            "would not replace",
        ),
    ] {
        directory.assert_fails(
            status,
            &format!("nestwright rewrite {arguments}"),
            &[fragment],
        );
    }
}

#[test]
fn dry_run_reports_the_rows_and_writes_nothing() {
    let directory = create_lake();
    let initial_files = directory.snapshot_files();
    for (arguments, file_count) in [
        ("-o all.parquet --single-file", 1),
        ("-o all.csv --single-file", 1),
        ("-o out --target-file-size 1MiB", 2),
    ] {
        let report = directory.run_rewrite(&format!("lake {arguments} --drop tags --dry-run"));
        assert_eq!(
            (&report["files"], &report["rows"]),
            (&json!(file_count), &json!(3))
        );
        assert_eq!(report["schemas"][1]["removed"], json!(["tags"]));
    }
    assert!(directory.snapshot_files() == initial_files);
}

#[test]
fn overwrite_removes_the_parts_of_an_earlier_run() {
    let directory = TestDirectory::new();
    write_numbered_rows(&directory, "in.jsonl", 0..500);
    directory.run_rewrite("in.jsonl -o out --target-file-size 4KiB");
    let command = "nestwright rewrite in.jsonl -o out --target-file-size 1MiB";
    directory.assert_fails(1, command, &["already exists"]);
    directory.run_ok(&format!("{command} --overwrite"));
    assert_eq!(
        list_files(&directory, "out"),
        ["out/part-00000-00000.jsonl"]
    );
    directory.run_ok(&format!("{command} --overwrite --to parquet"));
    assert_eq!(
        list_files(&directory, "out"),
        ["out/part-00000-00000.parquet"]
    );
    assert_eq!(read_ids(&directory, "out"), Vec::from_iter(0..500));
}

#[test]
fn resume_merges_only_new_partitions() {
    let directory = create_lake();
    let arguments = "lake -o out --target-file-size 1MiB --resume";
    let count_files = |report: Value| (report["files"].as_u64(), report["already_done"].as_u64());
    directory.run_rewrite(arguments);
    directory.write(
        "lake/day=3/c.parquet",
        directory.read("lake/day=2/c.parquet"),
    );
    assert_eq!(
        count_files(directory.run_rewrite(arguments)),
        (Some(1), Some(2))
    );

    // The output may be the only copy of the rows of an input that is gone.
    fs::remove_file(directory.resolve_path("lake/day=1/a.parquet")).unwrap();
    let command = format!("nestwright rewrite {arguments}");
    directory.assert_fails(1, &command, &["user.name"]);
    directory.write(
        "lake/day=1/new.parquet",
        directory.read("out/day=2/part-00000-00000.parquet"),
    );
    directory.assert_fails(1, &command, &["day=1", "--overwrite"]);
    directory.run_ok(&format!("{command} --overwrite"));
    assert_eq!(read_ids(&directory, "out"), [3, 2, 3, 3]);
}

#[test]
fn merge_needs_few_file_descriptors() {
    let directory = TestDirectory::new();
    write_numbered_rows(&directory, "row.jsonl", 0..1);
    directory.run_rewrite("row.jsonl -o row.parquet");
    for index in 0..300 {
        directory.write(format!("in/{index}.parquet"), directory.read("row.parquet"));
    }
    for output in ["all.parquet", "all.jsonl"] {
        directory.run_ok(&format!(
            "ulimit -n 32; nestwright rewrite in -o {output} --single-file --verify"
        ));
        assert_eq!(read_ids(&directory, output), [0; 300]);
    }
}
