//! The schemas of a directory, and the selection of input and output formats.

use serde_json::{Value, json};

use crate::test_directory::TestDirectory;

/// Returns a directory in which `lake` has two schemas and two partition keys.
fn create_lake() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.run_ok("mkdir -p lake/year=1/day=1 lake/year=2/day=1");
    directory.write_parquet("lake/year=1/day=1/a.parquet", "id int", r#"{"id":1}"#);
    directory.write_parquet("lake/year=1/day=1/b.parquet", "id int", r#"{"id":2}"#);
    directory.write_parquet(
        "lake/year=2/day=1/c.parquet",
        "id bigint, tag string",
        r#"{"id":5000000000,"tag":"x"}"#,
    );
    directory
}

#[test]
fn unified_schema_is_a_target_for_conform() {
    let directory = create_lake();
    assert_eq!(directory.read_ddl("lake"), "id BIGINT,tag STRING");
    let tree = directory.run_ok("nestwright schema lake --rename year=y");
    assert!(tree.ends_with("\npartition keys: y, day\n"), "{tree}");
    let expected_rows = [
        json!({"id": 1, "tag": null}),
        json!({"id": 2, "tag": null}),
        json!({"id": 5_000_000_000_i64, "tag": "x"}),
    ];
    assert_eq!(directory.read_rows("lake"), expected_rows);
    for format in ["ddl", "json"] {
        directory.run_ok(&format!(
            "nestwright schema lake --format {format} > target.{format}"
        ));
        directory.run_rewrite(&format!("lake -o {format} --conform target.{format}"));
        assert_eq!(directory.read_rows(format), expected_rows);
        let first_file = format!("{format}/year=1/day=1/a.parquet");
        assert_eq!(directory.read_ddl(&first_file), "id BIGINT,tag STRING");
    }
}

#[test]
fn per_schema_lists_conflicting_schemas() {
    let directory = create_lake();
    directory.write_parquet("lake/year=2/day=1/d.parquet", "id string", r#"{"id":"x"}"#);
    directory.assert_fails(
        1,
        "nestwright schema lake",
        &["c.parquet", "d.parquet", "bigint", "string"],
    );
    let list_groups = |steps: &str| {
        let line = format!("nestwright schema lake --per-schema --format json {steps}");
        serde_json::from_str::<Vec<Value>>(&directory.run_ok(&line)).unwrap()
    };
    let groups = list_groups("");
    assert_eq!(
        Vec::from_iter(groups.iter().map(|group| &group["files"])),
        [2, 1, 1]
    );
    assert_eq!(groups[1]["example"], "lake/year=2/day=1/c.parquet");
    assert_eq!(groups[1]["schema"]["fields"][0]["type"], "long");
    let groups = list_groups("--keep id --cast id=string");
    assert_eq!((groups.len(), &groups[0]["files"]), (1, &json!(4)));
}

#[test]
fn extension_of_an_output_directory_selects_the_format() {
    let directory = TestDirectory::new();
    directory.write("dump/a.jsonl", r#"{"a":1}"#);
    directory.write("dump/day=2/b.json", r#"{"a":2}"#);
    directory.run_rewrite("dump -o out.parquet");
    assert!(directory.read("out.parquet/a.parquet").starts_with(b"PAR1"));
    assert_eq!(
        directory.read_rows("out.parquet/day=2/b.parquet"),
        [json!({"a": 2})]
    );
    assert_eq!(
        directory.run_rewrite("dump -o out.parquet --resume")["already_done"],
        2
    );
    directory.run_rewrite("dump -o text.parquet --to jsonl");
    assert_eq!(directory.read("text.parquet/a.jsonl"), b"{\"a\":1}\n");
}

#[test]
fn unknown_input_extension_is_not_reported_as_truncated_parquet() {
    let directory = TestDirectory::new();
    for name in ["rows.txt", "rows.gz", "rows.csv", "rows.csv.gz"] {
        directory.write(name, "a,b\n1,2\n3,4\n5,6\n");
        for command in ["schema", "head", "rewrite -o out.parquet"] {
            let output = directory.run(&format!("nestwright {command} {name}"));
            assert_ne!(output.status, Some(0));
            assert!(
                output.stderr.contains(name) && !output.stderr.contains("truncated"),
                "{output:?}"
            );
        }
    }
    directory.write("people.bin", directory.read("people.parquet"));
    assert_eq!(directory.read_rows("people.bin").len(), 5);
}
