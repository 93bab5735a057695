//! Compressed JSON, JSON arrays and `.geojsonl` in files and directories. The `gzip` program is
//! the independent writer and reader.

use serde_json::json;

use crate::test_directory::TestDirectory;

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// Returns a directory in which `dump` has a compressed array and a `.geojsonl` file.
fn create_dump() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write("dump/a.json", r#"[{"a":1},{"a":2}]"#);
    directory.write("dump/b.geojsonl", "{\"a\":3}\n");
    directory.run_ok("gzip dump/a.json");
    directory
}

#[test]
fn output_name_selects_the_compression() {
    let directory = create_dump();
    directory.run_rewrite("dump/a.json.gz -o out.jsonl.gz --verify --compression gzip:1");
    assert_eq!(
        directory.run_ok("gzip -dc out.jsonl.gz"),
        "{\"a\":1}\n{\"a\":2}\n"
    );
    directory.run_rewrite("dump/a.json.gz -o out.jsonl");
    assert_eq!(directory.read("out.jsonl"), b"{\"a\":1}\n{\"a\":2}\n");
    directory.run_rewrite("dump/a.json.gz -o out.jsonl.zst");
    assert!(directory.read("out.jsonl.zst").starts_with(ZSTD_MAGIC));
    assert_eq!(
        directory.read_rows("out.jsonl.zst"),
        directory.read_rows("out.jsonl")
    );
    directory.run_ok("nestwright diff out.jsonl.zst dump/b.geojsonl");
}

#[test]
fn directory_outputs_replace_all_known_extensions() {
    let directory = create_dump();
    for (output, expected_names) in [
        ("copy", "a.json.gz\nb.geojsonl\n"),
        ("out.parquet", "a.parquet\nb.parquet\n"),
        ("out.jsonl", "a.jsonl\nb.geojsonl\n"),
        ("out.jsonl.zst", "a.jsonl.zst\nb.jsonl.zst\n"),
    ] {
        directory.run_rewrite(&format!("dump -o {output}"));
        assert_eq!(directory.run_ok(&format!("ls -A {output}")), expected_names);
        assert_eq!(
            directory.read_rows(output),
            [1, 2, 3].map(|a| json!({"a": a}))
        );
    }
    directory.run_ok("gzip -t copy/a.json.gz");
}

#[test]
fn compressed_json_is_skipped_beside_parquet() {
    let directory = create_dump();
    directory.write("dump/people.parquet", directory.read("people.parquet"));
    assert_eq!(directory.read_rows("dump").len(), 5);
    assert_eq!(directory.read_rows("dump --from jsonl").len(), 3);
    let report = directory.run_rewrite("dump -o out");
    assert!(
        report["warnings"][0]
            .as_str()
            .unwrap()
            .contains("a.json.gz")
    );
}

#[test]
fn unrelated_compressed_json_conflicts_only_with_json_output() {
    let directory = create_dump();
    directory.run_ok("mkdir out && cp dump/a.json.gz out/old.json.gz");
    directory.assert_fails(1, "nestwright rewrite dump -o out", &["old.json.gz"]);
    directory.run_rewrite("dump -o out --to parquet");
}

#[test]
fn array_and_compression_are_preserved_in_place() {
    let directory = create_dump();
    directory.run_rewrite("dump --in-place --rename a=b --verify");
    directory.run_rewrite("dump/a.json.gz --in-place --compression gzip:9");
    let text = directory.run_ok("gzip -dc dump/a.json.gz");
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&text).unwrap(),
        json!([{"b": 1}, {"b": 2}])
    );
    assert_eq!(directory.read("dump/b.geojsonl"), b"{\"b\":3}\n");
}

#[test]
fn truncated_stream_leaves_no_output() {
    let directory = create_dump();
    let content = directory.read("dump/a.json.gz");
    directory.write("cut.json.gz", &content[..content.len() - 6]);
    directory.assert_fails(
        1,
        "nestwright rewrite cut.json.gz -o out.parquet",
        &["cut.json.gz", "gzip"],
    );
}
