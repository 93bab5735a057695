//! Rejected commands name the cause and modify no file.

use crate::test_directory::TestDirectory;

#[test]
fn existing_output_requires_overwrite() {
    let directory = TestDirectory::new();
    directory.write("out.parquet", "existing contents");
    directory.assert_fails(
        1,
        "nestwright rewrite people.parquet -o out.parquet --flatten",
        &["out.parquet", "--overwrite"],
    );
    directory.run_ok("nestwright rewrite people.parquet -o out.parquet --flatten --overwrite");
    assert_eq!(
        directory.read_rows("out.parquet"),
        directory.read_rows("people.parquet --flatten")
    );
}

#[test]
fn error_names_unreadable_file() {
    let directory = TestDirectory::new();
    let people = directory.read("people.parquet");
    directory.write("empty.parquet", "");
    directory.write("text.parquet", "name,dob\nJames,36636\n");
    directory.write("truncated.parquet", &people[..people.len() - 100]);
    for file in [
        "missing.parquet",
        "empty.parquet",
        "text.parquet",
        "truncated.parquet",
    ] {
        directory.assert_fails(1, &format!("nestwright schema {file}"), &[file]);
        directory.assert_fails(1, &format!("nestwright head {file}"), &[file]);
        directory.assert_fails(
            1,
            &format!("nestwright rewrite {file} -o out.parquet --flatten"),
            &[file],
        );
        directory.assert_fails(
            1,
            &format!("nestwright rewrite people.parquet -o out.parquet --conform {file}"),
            &[file],
        );
        directory.assert_fails(
            1,
            &format!("nestwright rewrite people.parquet -o out.parquet --recipe {file}.toml"),
            &[file],
        );
        directory.assert_fails(
            2,
            &format!("nestwright diff people.parquet {file}"),
            &[file],
        );
    }
}

#[test]
fn invalid_value_leaves_input_unchanged() {
    TestDirectory::new().assert_fails(
        1,
        "nestwright rewrite people.parquet --in-place --cast gender=int",
        &["gender", "\"M\""],
    );
}

#[test]
fn patch_footer_rejects_dropping_column() {
    TestDirectory::new().assert_fails(
        1,
        "nestwright rewrite people.parquet --in-place --patch-footer --drop dob",
        &["footer"],
    );
}

#[test]
fn all_files_are_planned_before_writing() {
    let directory = TestDirectory::new();
    directory.run_ok("mkdir data && cp people.parquet data/a.parquet && cp testdata/spark_nested.parquet data/b.parquet");
    directory.assert_fails(
        1,
        "nestwright rewrite data -o out --rename dob=born",
        &["b.parquet", "dob"],
    );
    directory.assert_fails(
        1,
        "nestwright rewrite data --in-place --rename dob=born",
        &["b.parquet", "dob"],
    );
    directory.assert_fails(
        1,
        "nestwright rewrite data -o data/out --flatten",
        &["inside"],
    );
}

#[test]
fn recipe_error_reports_line_number() {
    let directory = TestDirectory::new();
    directory.write("recipe.toml", "# Tidy up\n\nstepz = []\n");
    directory.assert_fails(
        1,
        "nestwright head people.parquet --recipe recipe.toml",
        &["recipe.toml", "line 3", "stepz"],
    );
}
