//! Edge cases of nulls, names and casts, in memory (`head`) and in Parquet (`rewrite`).

use serde_json::Value;

use crate::test_directory::TestDirectory;

/// A directory that contains `in.parquet`.
struct ParquetInput {
    directory: TestDirectory,
}

/// Creates `in.parquet` with the schema `ddl` and the JSON objects `rows`.
#[track_caller]
fn create_input(ddl: &str, rows: &[&str]) -> ParquetInput {
    let directory = TestDirectory::new();
    directory.write_parquet("in.parquet", ddl, &rows.join("\n"));
    ParquetInput { directory }
}

impl ParquetInput {
    /// Writes `ddl` to `target.ddl`.
    fn with_target_schema(self, ddl: &str) -> Self {
        self.directory.write("target.ddl", ddl);
        self
    }

    /// Applies `steps` to the input, for properties that DDL cannot express.
    #[track_caller]
    fn rewrite_in_place(self, steps: &str) -> Self {
        self.directory
            .run_ok(&format!("nestwright rewrite in.parquet --in-place {steps}"));
        self
    }

    #[track_caller]
    fn assert_output(&self, steps: &str, ddl: &str, rows: &[&str]) -> &Self {
        let rows: Vec<Value> = rows
            .iter()
            .map(|row| serde_json::from_str(row).unwrap())
            .collect();
        self.directory.run_ok(&format!(
            "nestwright rewrite in.parquet -o out.parquet --overwrite --verify {steps}"
        ));
        for result in [&format!("in.parquet {steps}"), "out.parquet"] {
            assert_eq!(
                (
                    self.directory.read_ddl(result).as_str(),
                    &self.directory.read_rows(result)
                ),
                (ddl, &rows),
                "{result}"
            );
        }
        self
    }

    #[track_caller]
    fn assert_rejected(&self, steps: &str, expected_fragments: &[&str]) -> &Self {
        self.directory.assert_fails(
            1,
            &format!("nestwright head in.parquet {steps}"),
            expected_fragments,
        );
        self.directory.assert_fails(
            1,
            &format!("nestwright rewrite in.parquet -o new.parquet {steps}"),
            expected_fragments,
        );
        self
    }
}

#[test]
fn required_leaf_of_nullable_struct_becomes_nullable() {
    let ddl = "s struct<a: int not null>";
    create_input(ddl, &[r#"{"s":{"a":1}}"#, "{}"]).assert_output(
        "--flatten",
        "s_a INT",
        &[r#"{"s_a":1}"#, r#"{"s_a":null}"#],
    );
    create_input(ddl, &[r#"{"s":{"a":1}}"#]).assert_output(
        "--flatten",
        "s_a INT",
        &[r#"{"s_a":1}"#],
    );
}

#[test]
fn null_struct_stays_null() {
    create_input(
        "s struct<a: int, b: int>",
        &["{}", r#"{"s":{"a":1,"b":2}}"#],
    )
    .assert_output(
        "--drop s.a",
        "s STRUCT<b: INT>",
        &[r#"{"s":null}"#, r#"{"s":{"b":2}}"#],
    )
    .assert_output(
        "--drop s.a --add 's.d=int default 5'",
        "s STRUCT<b: INT, d: INT>",
        &[r#"{"s":null}"#, r#"{"s":{"b":2,"d":5}}"#],
    );
}

#[test]
fn null_elements_and_empty_and_null_lists_are_preserved() {
    create_input(
        "l array<struct<a: int>>",
        &[r#"{"l":[{"a":1},null]}"#, r#"{"l":[]}"#, "{}"],
    )
    .assert_output(
        "--rename l.a=b",
        "l ARRAY<STRUCT<b: INT>>",
        &[r#"{"l":[{"b":1},null]}"#, r#"{"l":[]}"#, r#"{"l":null}"#],
    )
    .assert_output(
        "--flatten --through-lists",
        "l_a ARRAY<INT>",
        &[r#"{"l_a":[1,null]}"#, r#"{"l_a":[]}"#, r#"{"l_a":null}"#],
    );
}

#[test]
fn parquet_output_without_columns_is_rejected() {
    let directory = TestDirectory::new();
    directory.write("in.jsonl", "{\"e\":{}}\n".repeat(3));
    directory.write("in.ddl", "e struct<>");
    assert_eq!(
        directory.run_ok("nestwright head in.jsonl --schema in.ddl --flatten --format jsonl"),
        "{}\n".repeat(3)
    );
    directory.assert_fails(
        1,
        "nestwright rewrite in.jsonl --schema in.ddl -o out.parquet --flatten",
        &["column"],
    );
}

#[test]
fn inexact_cast_requires_lossy() {
    create_input("s struct<t: string>", &[r#"{"s":{"t":"1"}}"#, "{}"]).assert_output(
        "--cast s.t=int",
        "s STRUCT<t: INT>",
        &[r#"{"s":{"t":1}}"#, r#"{"s":null}"#],
    );
    create_input("x double", &[r#"{"x":1.9}"#])
        .assert_rejected("--cast x=int", &["1.9", "--lossy"])
        .assert_output("--cast x=int --lossy", "x INT", &[r#"{"x":1}"#]);
    create_input("x bigint", &[r#"{"x":9007199254740993}"#])
        .assert_rejected("--cast x=double", &["9007199254740993"]);
    create_input(
        "x timestamp_ntz",
        &[r#"{"x":"2020-01-02T00:00:00.000001"}"#],
    )
    .assert_rejected("--cast x=date", &["--lossy"]);
}

#[test]
fn explode_keeps_null_and_empty_lists() {
    create_input(
        "l array<int>",
        &[r#"{"l":[1]}"#, "{}", r#"{"l":[]}"#, r#"{"l":[3]}"#],
    )
    .assert_output(
        "--explode l",
        "l INT",
        &[r#"{"l":1}"#, r#"{"l":null}"#, r#"{"l":null}"#, r#"{"l":3}"#],
    )
    .assert_output(
        "--explode l --drop-empty",
        "l INT",
        &[r#"{"l":1}"#, r#"{"l":3}"#],
    );
}

#[test]
fn name_collision_reports_both_paths() {
    create_input("a struct<b: int>, a_b int", &[]).assert_rejected("--flatten", &["a.b", "a_b"]);
    create_input("a_b int, a struct<b: int>", &[]).assert_rejected("--flatten", &["a.b", "a_b"]);
    create_input(
        "home struct<city: string>, work struct<city: string>",
        &[r#"{"work":{"city":"Oslo"}}"#],
    )
    .assert_rejected("--flatten --leaf-names", &["home.city", "work.city"])
    .assert_output(
        "--flatten --leaf-names --on-collision suffix",
        "city STRING,city_2 STRING",
        &[r#"{"city":null,"city_2":"Oslo"}"#],
    );
    create_input("a int, a_b int", &[]).assert_rejected("--unflatten --separator _", &["a_b"]);
}

#[test]
fn names_are_case_sensitive() {
    create_input("k int, K int", &[r#"{"k":1,"K":2}"#])
        .assert_output("--rename k=j", "j INT,K INT", &[r#"{"j":1,"K":2}"#])
        .assert_rejected("--rename-all lower", &["k and K"]);
    create_input("userId int", &[r#"{"userId":1}"#])
        .with_target_schema("userid int")
        .assert_rejected("--conform target.ddl", &["--ignore-case"])
        .assert_rejected("--rename-if-exists userid=u", &["--ignore-case"])
        .assert_output(
            "--conform target.ddl --ignore-case",
            "userid INT",
            &[r#"{"userid":1}"#],
        );
}

#[test]
fn backticks_quote_name_containing_dot() {
    create_input("`a.b` int, a struct<b: int>", &[r#"{"a.b":1,"a":{"b":2}}"#])
        .assert_output(
            "--rename '`a.b`=x'",
            "x INT,a STRUCT<b: INT>",
            &[r#"{"x":1,"a":{"b":2}}"#],
        )
        .assert_output(
            "--rename a.b=x",
            "`a.b` INT,a STRUCT<x: INT>",
            &[r#"{"a.b":1,"a":{"x":2}}"#],
        );
}

#[test]
fn flatten_keeps_column_order_and_typo_suggests_nearest_path() {
    create_input(
        "a int, s struct<x: int>, z int",
        &[r#"{"a":1,"s":{"x":2},"z":3}"#],
    )
    .assert_output(
        "--flatten",
        "a INT,s_x INT,z INT",
        &[r#"{"a":1,"s_x":2,"z":3}"#],
    )
    .assert_rejected("--rename s.xx=y", &["s.xx", "did you mean s.x?"]);
}

#[test]
fn cast_matches_by_position_and_conform_by_name() {
    let input = create_input("s struct<a: int, b: int>", &[r#"{"s":{"a":1,"b":2}}"#]);
    input
        .assert_output(
            "--cast 's=struct<p:int,q:int>'",
            "s STRUCT<p: INT, q: INT>",
            &[r#"{"s":{"p":1,"q":2}}"#],
        )
        .assert_rejected("--cast 's=struct<p:int>'", &["2 fields", "1 field"])
        .assert_rejected("--cast 's=struct<b:int,a:int>'", &["conform"]);
    let input = input.with_target_schema("s struct<b: int, a: int, n: int>");
    input.assert_output(
        "--conform target.ddl",
        "s STRUCT<b: INT, a: INT, n: INT>",
        &[r#"{"s":{"b":2,"a":1,"n":null}}"#],
    );
    input
        .with_target_schema("s struct<p: int, q: int>")
        .assert_rejected("--conform target.ddl --extra drop", &["match"]);
}

#[test]
fn conform_by_id_needs_ids() {
    let input = create_input(
        "s struct<a: int, b: int, c: string>",
        &[r#"{"s":{"a":10,"b":5,"c":"z"}}"#],
    );
    input
        .directory
        .run_ok("nestwright rewrite in.parquet -o target.parquet --field-ids auto --rename s.a=z");
    input.assert_rejected("--conform target.parquet --match id", &["field id"]);
    input
        .rewrite_in_place("--field-ids auto --drop s.b")
        .assert_output(
            "--conform target.parquet --match id",
            "s STRUCT<z: INT, b: INT, c: STRING>",
            &[r#"{"s":{"z":10,"b":null,"c":"z"}}"#],
        );
}

#[test]
fn embedded_schemas_are_updated() {
    let directory = TestDirectory::new();
    let contains_text = |file: &str, text: &str| {
        directory
            .read(file)
            .windows(text.len())
            .any(|bytes| bytes == text.as_bytes())
    };
    directory.run_ok("nestwright rewrite people.parquet -o spark.parquet --rename name.firstname=given --drop salary");
    assert!(contains_text("spark.parquet", r#""name":"given""#));
    assert!(
        !contains_text("spark.parquet", "firstname") && !contains_text("spark.parquet", "salary")
    );

    directory.run_ok("nestwright rewrite testdata/pandas_index.parquet -o pandas.parquet --rename key=id,big=large");
    assert!(contains_text("pandas.parquet", r#"["id"]"#));
    assert_eq!(
        directory.read_rows("pandas.parquet")[0]["large"],
        9_007_199_254_740_993_u64
    );

    let steps = "testdata/pyarrow_arrow_types.parquet --flatten --select s_paris,b,a";
    directory.run_ok(&format!("nestwright rewrite {steps} -o types.parquet"));
    assert_eq!(
        directory.read_rows("types.parquet"),
        directory.read_rows(steps)
    );
    assert_eq!(
        directory.read_ddl("types.parquet"),
        r#"s_paris Timestamp(ms, "Europe/Paris"),b Duration(ms),a Duration(s)"#
    );
}
