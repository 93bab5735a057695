//! The list of removed leaves in the report and in a dry run.

use serde_json::json;

use crate::test_directory::TestDirectory;

#[test]
fn report_lists_each_leaf_that_does_not_reach_the_output() {
    let directory = TestDirectory::new();
    directory.write_parquet(
        "in.parquet",
        "id int, s struct<a: int, `b c`: int>, l array<struct<x: int, y: int>>, m map<string, struct<v: int, w: int>>, n void",
        r#"{"id":1,"s":{"a":2},"l":[{"x":3}],"m":{"k":{"v":4}}}"#,
    );
    directory.write("target.ddl", "id bigint, s struct<a: int>, n string");
    let cases: [(&str, &[&str]); 10] = [
        ("--flatten --rename id=key --cast n=int", &[]),
        ("--drop s,l.y", &["s.a", "s.`b c`", "l.y"]),
        ("--keep id,s,l,m.value.v", &["m.value.w", "n"]),
        ("--select id,s.a,l.x,m,n", &["s.`b c`", "l.y"]),
        ("--copy s.a=id", &["id"]),
        ("--copy id=key --drop id --cast key=string", &[]),
        ("--drop id --add id=int", &["id"]),
        (
            "--explode l --explode m --drop l,m.key",
            &["l.x", "l.y", "m.key"],
        ),
        ("--drop s.a --explode l --drop l.x", &["s.a", "l.x"]),
        (
            "--conform target.ddl --extra drop",
            &["s.`b c`", "l.x", "l.y", "m.key", "m.value.v", "m.value.w"],
        ),
    ];
    for (steps, expected) in cases {
        for output in ["out.parquet --dry-run", "out.jsonl --overwrite"] {
            let report = directory.run_rewrite(&format!("in.parquet -o {output} {steps}"));
            assert_eq!(report["schemas"][0]["removed"], json!(expected), "{steps}");
        }
    }
    let table = directory.run_ok("nestwright rewrite in.parquet --in-place --dry-run --drop l");
    assert!(table.ends_with("\nremoved\n-------\nl.x\nl.y\n"), "{table}");
}
