//! Paths of `drop` that match in only some files of a dataset.

use nestwright::{ErrorKind, Input, Recipe, RejectionReason, Rewrite};

use crate::support::*;

const FILE_NAMES: [&str; 3] = ["1.parquet", "2.parquet", "3.parquet"];
const ROW_WITHOUT_EMAIL: &str = r#"{"id":1}"#;

/// Returns a directory in which only the file `FILE_NAMES[email_index]` of `in` has `email`.
fn create_dataset(email_index: usize) -> TestDirectory {
    let directory = TestDirectory::new();
    for (index, name) in FILE_NAMES.iter().enumerate() {
        let row = if index == email_index {
            r#"{"id":1,"email":"x"}"#
        } else {
            ROW_WITHOUT_EMAIL
        };
        directory.write_rows(&format!("in/{name}"), row);
    }
    directory
}

#[test]
fn match_in_one_file_is_sufficient() {
    let directory = create_dataset(2);
    let recipe = Recipe::new().drop(["email"]);
    let input = Input::new(directory.resolve_path("in"));
    assert_eq!(input.output_schema(&recipe).unwrap().fields().len(), 1);
    assert_eq!(input.head(&recipe, 1).unwrap().0.fields().len(), 1);

    let rewrite = Rewrite::new(&recipe);
    let report = directory.run_rewrite(&rewrite, "in", "out").unwrap();
    directory.assert_files("out", &FILE_NAMES, ROW_WITHOUT_EMAIL);
    assert!(report.schemas[0].removed.is_empty());
    assert_eq!(report.schemas[1].removed, ["email"]);

    let job = rewrite
        .prepare_in_place(directory.resolve_path("in"))
        .unwrap();
    let tasks = job.tasks();
    job.finish(
        tasks
            .chunks(1)
            .map(|tasks| rewrite.run_tasks(tasks).unwrap()),
    )
    .unwrap();
    directory.assert_files("in", &FILE_NAMES, ROW_WITHOUT_EMAIL);
}

#[test]
fn path_without_any_match_fails_before_writing() {
    let directory = create_dataset(0);
    let recipe = Recipe::new().drop(["email", "phone"]);
    let input = Input::new(directory.resolve_path("in"));
    let rewrite = Rewrite::new(&recipe);
    for result in [
        input.output_schema(&recipe).map(drop),
        input.head(&recipe, 1).map(drop),
        directory.run_rewrite(&rewrite, "in", "out").map(drop),
        directory
            .run_in_place(&rewrite.clone().resume(true), "in")
            .map(drop),
        rewrite
            .prepare_in_place(directory.resolve_path("in"))
            .map(drop),
    ] {
        let error = assert_error_kind!(result, ErrorKind::Plan(_));
        assert_eq!(error.path(), Some("phone"));
    }
    assert!(!directory.resolve_path("out").exists());
    assert_eq!(directory.list_files("in"), FILE_NAMES);
}

#[test]
fn near_miss_in_any_file_fails() {
    let directory = create_dataset(0);
    directory.write_rows("in/4.parquet", r#"{"id":1,"Email":"x"}"#);
    let rewrite = Rewrite::new(&Recipe::new().drop(["email"]));
    let error = assert_error_kind!(
        directory.run_rewrite(&rewrite, "in", "out"),
        ErrorKind::Plan(_)
    );
    assert_error_file(&error, "4.parquet");
}

#[test]
fn resume_succeeds_after_the_only_matching_file_is_complete() {
    let directory = create_dataset(0);
    let rewrite = Rewrite::new(&Recipe::new().drop(["email"]));
    assert_cancelled(directory.run_in_place(&cancel_after(1, rewrite.clone()), "in"));
    let report = directory.run_in_place(&rewrite.resume(true), "in").unwrap();
    assert_eq!((report.already_done, report.files), (1, 2));
    directory.assert_files("in", &FILE_NAMES, ROW_WITHOUT_EMAIL);
}

#[test]
fn optional_drop_of_a_partition_key_is_rejected() {
    let directory = create_files(&["in/day=1/x.parquet", "in/day=2/x.parquet"]);
    let rewrite = Rewrite::new(&Recipe::new().drop_if_exists(["day"]));
    assert_error_kind!(
        directory.run_rewrite(&rewrite, "in", "out"),
        ErrorKind::Rejected(RejectionReason::PartitionKeyDropped { key, .. }) if key == "day",
    );
}
