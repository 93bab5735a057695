//! Concurrent writers, repaired files and late task attempts. No edit is lost, and no recipe is
//! applied twice.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use nestwright::{ErrorKind, Recipe, RejectionReason, Rewrite, Setting};

use crate::support::*;

/// Two file names for each format.
const FILE_NAME_PAIRS: [[&str; 2]; 3] = [
    ["1.parquet", "2.parquet"],
    ["1.jsonl", "2.jsonl"],
    ["1.arrow", "2.arrow"],
];

/// Returns a directory in which the file `in/{names[i]}` contains `rows[i]`.
fn create_dataset(names: [&str; 2], rows: [&str; 2]) -> TestDirectory {
    let directory = TestDirectory::new();
    for (name, rows) in names.into_iter().zip(rows) {
        directory.write_rows(&format!("in/{name}"), rows);
    }
    directory
}

#[test]
fn resume_rewrites_a_repaired_file() {
    let valid_row = r#"{"n":"1","secret":"x"}"#;
    for names in FILE_NAME_PAIRS {
        let directory = create_dataset(names, [valid_row, r#"{"n":"invalid","secret":"x"}"#]);
        let rewrite = Rewrite::new(&Recipe::new().cast([("n", "int")]).drop(["secret"]));
        let error = assert_one_failure(directory.run_in_place(&rewrite, "in"), names[1]);
        assert_eq!(error.report().unwrap().files, 1);

        directory.write_rows(&format!("in/{}", names[1]), valid_row);
        let report = directory.run_in_place(&rewrite.resume(true), "in").unwrap();
        assert_eq!((report.files, report.already_done), (1, 1));
        directory.assert_files("in", &names, r#"{"n":1}"#);
    }
}

#[test]
fn resume_rejects_a_completed_json_file_that_was_modified() {
    let directory = create_files(&["in/1.jsonl", "in/2.jsonl"]);
    assert_cancelled(directory.run_in_place(&cancel_after(1, create_swap()), "in"));
    let modified_rows = format!("{SWAPPED_ROW}\n{SWAPPED_ROW}");
    directory.write("in/1.jsonl", &modified_rows);
    assert_failure_cause(
        directory.run_in_place(&create_swap().resume(true), "in"),
        "1.jsonl",
        RejectionReason::ModifiedSinceInterruption { receipt: None },
    );
    assert_eq!(directory.read_rows("in/1.jsonl"), modified_rows);
    assert_eq!(directory.read_rows("in/2.jsonl"), SWAPPED_ROW);
}

#[test]
fn resume_accepts_added_lossy() {
    for names in FILE_NAME_PAIRS {
        let directory = create_dataset(
            names,
            [r#"{"a":1,"b":2,"n":3.0}"#, r#"{"a":1,"b":2,"n":3.25}"#],
        );
        let recipe = Recipe::new().rename([("a", "b"), ("b", "a")]);
        let exact_cast = Rewrite::new(&recipe.clone().cast([("n", "int")]));
        let error = assert_one_failure(directory.run_in_place(&exact_cast, "in"), names[1]);
        let hint = error.hint().unwrap();
        assert!(hint.contains_setting(Setting::Resume), "{hint}");
        assert!(hint.contains_setting(Setting::Lossy), "{hint}");

        let lossy_cast = Rewrite::new(&recipe.cast_lossy([("n", "int")])).resume(true);
        assert_eq!(
            directory
                .run_in_place(&lossy_cast, "in")
                .unwrap()
                .already_done,
            1
        );
        if names[0].ends_with(".parquet") {
            assert_eq!(
                directory
                    .run_in_place(&lossy_cast, "in")
                    .unwrap()
                    .already_done,
                2
            );
        }
        directory.assert_files("in", &names, r#"{"b":1,"a":2,"n":3}"#);
    }
}

#[test]
fn resume_replaces_a_foreign_output_only_with_overwrite() {
    let foreign_row = r#"{"foreign":1}"#;
    for names in FILE_NAME_PAIRS {
        let directory = create_dataset(names, [ROW, ROW]);
        assert_cancelled(directory.run_rewrite(&cancel_after(1, create_swap()), "in", "out"));
        let foreign_name = format!("out/{}", names[1]);
        directory.write_rows(&foreign_name, foreign_row);

        let rewrite = create_swap().resume(true);
        let error = assert_exists(directory.run_rewrite(&rewrite, "in", "out"));
        assert_error_file(&error, &foreign_name);
        assert_eq!(directory.read_rows(&foreign_name), foreign_row);

        let report = directory
            .run_rewrite(&rewrite.overwrite(true), "in", "out")
            .unwrap();
        assert_eq!(report.already_done, 1);
        directory.assert_files("out", &names, SWAPPED_ROW);
    }
}

#[test]
fn late_task_attempt_leaves_a_later_edit_unchanged() {
    for (name, patch_footer) in [
        ("1.parquet", false),
        ("1.parquet", true),
        ("1.arrow", false),
    ] {
        let path = format!("in/{name}");
        let directory = create_files(&[&path]);
        let rewrite = create_swap().patch_footer(patch_footer);
        let job = rewrite
            .prepare_in_place(directory.resolve_path("in"))
            .unwrap();
        let tasks = job.tasks();
        rewrite.run_tasks(&tasks).unwrap();
        job.finish([rewrite.run_tasks(&tasks).unwrap()]).unwrap();
        for rename in [("a", "c"), ("c", "a")] {
            let later_edit =
                Rewrite::new(&Recipe::new().rename([rename])).patch_footer(patch_footer);
            directory.run_in_place(&later_edit, "in").unwrap();
        }

        let content = directory.read(&path);
        assert_failure_cause(rewrite.run_tasks(&tasks), name, ErrorKind::Changed);
        assert_eq!(directory.read(&path), content);
        directory.assert_files("in", &[name], SWAPPED_ROW);
    }
}

#[test]
fn late_task_attempt_leaves_a_later_output_unchanged() {
    let directory = create_files(&["in/1.parquet", "out/1.parquet"]);
    let rewrite = create_swap().overwrite(true);
    let job = rewrite
        .prepare(directory.resolve_path("in"), directory.resolve_path("out"))
        .unwrap();
    let tasks = job.tasks();
    job.finish([rewrite.run_tasks(&tasks).unwrap()]).unwrap();
    directory
        .run_in_place(&Rewrite::new(&Recipe::new().drop(["a"])), "out")
        .unwrap();
    assert_failure_cause(rewrite.run_tasks(&tasks), "1.parquet", ErrorKind::Exists);
    directory.assert_files("out", &["1.parquet"], r#"{"b":1}"#);
}

#[test]
#[cfg(unix)]
fn locked_file_is_not_edited() {
    let directory = create_files(&["in/1.parquet", "other.parquet"]);
    let locked_file = File::open(directory.resolve_path("in/1.parquet")).unwrap();
    locked_file.lock().unwrap();
    let swap = create_swap();
    let patch = create_swap().patch_footer(true);
    let reason = RejectionReason::FileLocked;
    assert_failure_cause(directory.run_in_place(&swap, "in"), "1.parquet", &reason);
    for result in [
        directory.run_in_place(&swap, "in/1.parquet"),
        directory.run_in_place(&patch, "in"),
        directory.run_in_place(&patch, "in/1.parquet"),
        directory.run_rewrite(&swap.overwrite(true), "other.parquet", "in/1.parquet"),
    ] {
        assert_rejected(result, reason.clone());
    }
    directory.assert_files("in", &["1.parquet"], ROW);
}

#[test]
fn append_during_an_edit_is_kept_and_resume_rewrites_it() {
    let directory = create_files(&["in/1.jsonl", "in/2.jsonl"]);
    let path = directory.resolve_path("in/2.jsonl");
    let has_appended = AtomicBool::new(false);
    let appending_rewrite = create_swap().jobs(1).progress(move |progress| {
        let is_reading_second_file =
            progress.files_done == 1 && 2 * progress.bytes_done > progress.bytes_total;
        if is_reading_second_file && !has_appended.swap(true, Ordering::Relaxed) {
            let mut file = File::options().append(true).open(&path).unwrap();
            file.write_all(ROW.as_bytes()).unwrap();
        }
    });
    let result = directory.run_in_place(&appending_rewrite, "in");
    assert_failure_cause(result, "2.jsonl", ErrorKind::Changed);
    assert_eq!(directory.read_rows("in/2.jsonl"), format!("{ROW}\n{ROW}"));

    directory
        .run_in_place(&create_swap().resume(true), "in")
        .unwrap();
    assert_eq!(
        directory.read_rows("in/2.jsonl"),
        format!("{SWAPPED_ROW}\n{SWAPPED_ROW}")
    );
    assert_eq!(directory.list_files("in"), ["1.jsonl", "2.jsonl"]);
}

#[test]
#[cfg(target_os = "linux")]
fn edit_keeps_user_attributes() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};

    let directory = create_files(&["in/1.parquet"]);
    let path = directory.resolve_path("in/1.parquet");
    setxattr(&path, "user.owner", b"analytics", XattrFlags::empty()).unwrap();
    for input in ["in", "in/1.parquet"] {
        directory.run_in_place(&create_swap(), input).unwrap();
        let mut value = [0; 16];
        let length = getxattr(&path, "user.owner", &mut value).unwrap();
        assert_eq!(&value[..length], b"analytics");
    }
}
