//! One input file and one output file.

use std::fs;
use std::sync::{Arc, Mutex};

use nestwright::{
    ErrorKind, Flatten, Format, Progress, Recipe, RejectionReason, Report, Rewrite, Route, Setting,
    UsageReason,
};

use crate::support::*;

#[test]
fn existing_output_is_replaced_only_with_overwrite() {
    let directory = create_files(&["in.parquet", "out.parquet"]);
    directory.write(".out.parquet.crc", "stale");
    let error = assert_exists(directory.run_rewrite(&create_swap(), "in.parquet", "out.parquet"));
    assert_error_file(&error, "out.parquet");
    assert!(error.hint().unwrap().contains_setting(Setting::Overwrite));
    assert_eq!(directory.read_rows("out.parquet"), ROW);

    let rewrite = create_swap().overwrite(true).verify(true);
    let report = directory
        .run_rewrite(&rewrite, "in.parquet", "out.parquet")
        .unwrap();
    assert_eq!((report.files, report.rows), (1, 1));
    assert_eq!(
        report.output_bytes,
        directory.read("out.parquet").len() as u64
    );
    assert_eq!(directory.read_rows("in.parquet"), ROW);
    assert_eq!(directory.read_rows("out.parquet"), SWAPPED_ROW);
    assert_eq!(directory.list_files(""), ["in.parquet", "out.parquet"]);
}

#[test]
fn output_format_follows_the_extension() {
    let directory = create_files(&["in.jsonl"]);
    for name in ["x.arrow", "x.arrows", "x.parquet"] {
        directory
            .run_rewrite(&create_swap().verify(true), "in.jsonl", name)
            .unwrap();
        assert_eq!(directory.read_rows(name), SWAPPED_ROW);
    }
    assert_usage_error(
        directory.run_rewrite(&create_swap(), "in.jsonl", "x.xlsx"),
        UsageReason::UnknownOutputExtension {
            extension: "xlsx".into(),
        },
    );
}

#[test]
fn output_in_a_directory_has_the_name_of_the_input() {
    let directory = create_files(&["in.jsonl", "occupied/in.jsonl/x.jsonl"]);
    directory
        .run_rewrite(&create_swap().to(Format::Parquet), "in.jsonl", "new/")
        .unwrap();
    directory.assert_files("new", &["in.parquet"], SWAPPED_ROW);
    assert_rejected(
        directory.run_rewrite(&create_swap(), "in.jsonl", "occupied"),
        RejectionReason::OutputIsDirectory,
    );
}

#[test]
fn missing_input_or_parent_directory_is_not_found() {
    let directory = create_files(&["in.jsonl"]);
    let swap = create_swap();
    let error = assert_not_found(directory.run_rewrite(&swap, "in.jsonl", "missing/x.parquet"));
    assert_error_file(&error, "missing/x.parquet");
    let error = assert_not_found(directory.run_rewrite(&swap, "missing.parquet", "y.parquet"));
    assert_error_file(&error, "missing.parquet");
}

#[test]
fn conflicting_arguments_are_usage_errors() {
    let directory = create_files(&["in.parquet", "in.jsonl"]);
    let input = directory.resolve_path("in.parquet");
    assert_usage_error(create_swap().run("", &input), UsageReason::EmptyInputPath);
    assert_usage_error(create_swap().run(&input, ""), UsageReason::EmptyOutputPath);
    assert_usage_error(
        create_swap().to(Format::JsonLines).run_in_place(&input),
        UsageReason::FormatChangeInPlace {
            input_format: Format::Parquet,
            output_format: Format::JsonLines,
        },
    );
    assert_usage_error(
        create_swap()
            .schema(nestwright::load_schema(&input).unwrap())
            .run_in_place(&input),
        UsageReason::SchemaForSelfDescribingFormat {
            format: Format::Parquet,
        },
    );
    assert_usage_error(
        directory.run_in_place(&create_swap().patch_footer(true), "in.jsonl"),
        UsageReason::PatchRequiresLocalParquet,
    );
    directory.assert_files(".", &["in.jsonl", "in.parquet"], ROW);
}

#[test]
fn dry_run_reports_routes_and_writes_nothing() {
    let directory = TestDirectory::new();
    directory.write_rows("in/x.parquet", r#"{"s":{"a":1},"b":2}"#);
    let rewrite = Rewrite::new(&Recipe::new().flatten(Flatten::new())).dry_run(true);
    for (input, output) in [
        ("in/x.parquet", "out.parquet"),
        ("in/x.parquet", "out/"),
        ("in", "out"),
    ] {
        let report = directory.run_rewrite(&rewrite, input, output).unwrap();
        let routes: Vec<_> = report.schemas[0]
            .columns
            .iter()
            .map(|column| (column.path.as_str(), column.route))
            .collect();
        assert_eq!(routes, [("s_a", Route::Relevel), ("b", Route::Copy)]);
        let json = serde_json::to_value(&report).unwrap();
        assert_eq!(serde_json::from_value::<Report>(json).unwrap(), report);
    }
    assert_eq!(fs::read_dir(directory.resolve_path("")).unwrap().count(), 1);
}

#[test]
fn failure_or_cancellation_leaves_no_file() {
    let directory = TestDirectory::new();
    directory.write_rows("in.parquet", r#"{"a":"x","b":2}"#);
    let cast = Rewrite::new(&Recipe::new().cast([("a", "int")]));
    let result = directory.run_rewrite(&cast, "in.parquet", "out.parquet");
    let error = assert_error_kind!(result, ErrorKind::Batch(_));
    assert_eq!(error.file(), directory.resolve_path("in.parquet").to_str());
    assert_eq!(error.path(), Some("a"));

    let cancelled_swap = cancel_after(0, create_swap());
    assert_cancelled(directory.run_rewrite(&cancelled_swap, "in.parquet", "out.parquet"));
    assert_eq!(directory.list_files(""), ["in.parquet"]);
}

#[test]
fn input_that_changes_during_the_rewrite_fails() {
    const NEW_ROW: &str = r#"{"a":3,"b":4,"c":5}"#;
    for is_in_place in [true, false] {
        let directory = Arc::new(create_files(&["x.parquet"]));
        let shared_directory = directory.clone();
        let replace_input = move |progress: Progress| {
            if progress.bytes_done > 0 && progress.files_done == 0 {
                shared_directory.write_rows("new.parquet", NEW_ROW);
                let new_path = shared_directory.resolve_path("new.parquet");
                fs::rename(new_path, shared_directory.resolve_path("x.parquet")).unwrap();
            }
        };
        let rewrite = create_swap().progress(replace_input);
        let result = if is_in_place {
            directory.run_in_place(&rewrite, "x.parquet")
        } else {
            directory.run_rewrite(&rewrite, "x.parquet", "out.parquet")
        };
        assert_error_kind!(result, ErrorKind::Changed);
        directory.assert_files(".", &["x.parquet"], NEW_ROW);
    }
}

#[tokio::test]
async fn progress_increases_to_the_total_inside_a_runtime() {
    let directory = create_files(&["in/1.arrow", "in/2.arrow", "in/3.arrow"]);
    let events = Arc::new(Mutex::new(Vec::new()));
    let shared_events = events.clone();
    let rewrite =
        create_swap().progress(move |progress| shared_events.lock().unwrap().push(progress));
    let report = directory.run_rewrite(&rewrite, "in", "out").unwrap();

    let events = events.lock().unwrap();
    assert!(events.is_sorted_by_key(|progress| (progress.files_done, progress.bytes_done)));
    let last_event = events.last().unwrap();
    assert_eq!((last_event.files_done, last_event.files_total), (3, 3));
    assert_eq!(last_event.bytes_done, report.input_bytes);
    assert_eq!(last_event.bytes_total, report.input_bytes);
}
