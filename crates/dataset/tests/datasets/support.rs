//! Fixtures and assertions that the tests share.

use std::fmt::{Debug, Display};
use std::io::{self, Cursor};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use nestwright::formats::{Control, Options, write_json_lines};
use nestwright::{Error, ErrorKind, Format, Recipe, RejectionReason, Rewrite, UsageReason};

pub(crate) use nestwright_testkit::TestDirectory;

pub(crate) const ROW: &str = r#"{"a":1,"b":2}"#;

/// [`ROW`] after [`create_swap`].
pub(crate) const SWAPPED_ROW: &str = r#"{"b":1,"a":2}"#;

/// Returns a rewrite that swaps the names `a` and `b`. Applying it twice restores the input, which
/// makes a repeated application visible.
pub(crate) fn create_swap() -> Rewrite {
    Rewrite::new(&Recipe::new().rename([("a", "b"), ("b", "a")]))
}

/// Returns `rewrite` on one thread, cancelled once `file_count` files are done.
pub(crate) fn cancel_after(file_count: u64, rewrite: Rewrite) -> Rewrite {
    let flag = Arc::new(AtomicBool::new(false));
    rewrite
        .jobs(1)
        .cancel(flag.clone())
        .progress(move |progress| flag.store(progress.files_done >= file_count, Ordering::Relaxed))
}

/// Returns a directory in which each of the files `names` contains [`ROW`].
pub(crate) fn create_files(names: &[&str]) -> TestDirectory {
    let directory = TestDirectory::new();
    for name in names {
        directory.write_rows(name, ROW);
    }
    directory
}

/// Data files in a [`TestDirectory`]. Rows are JSON Lines, and a file has the format of its
/// extension, or else Parquet.
pub(crate) trait DataFiles {
    fn write_rows(&self, name: &str, rows: &str);

    fn read_rows(&self, name: &str) -> String;

    /// Asserts that `directory` contains exactly the files `names`, each with `expected_rows`.
    fn assert_files(&self, directory: &str, names: &[impl AsRef<str>], expected_rows: &str);

    /// Runs `rewrite` with paths that are relative to this directory.
    fn run_rewrite(&self, rewrite: &Rewrite, input: &str, output: &str) -> RunResult;

    /// Runs `rewrite` in place with a path that is relative to this directory.
    fn run_in_place(&self, rewrite: &Rewrite, input: &str) -> RunResult;
}

pub(crate) type RunResult = Result<nestwright::Report, Error>;

impl DataFiles for TestDirectory {
    fn write_rows(&self, name: &str, rows: &str) {
        let control = Control::default();
        let batches = Format::JsonLines
            .read_pipe(Cursor::new(rows.to_owned()), None, &control)
            .unwrap();
        let mut content = Vec::new();
        get_format(name)
            .write(batches, &mut content, &Options::default(), &control)
            .unwrap();
        self.write(name, content);
    }

    #[track_caller]
    fn read_rows(&self, name: &str) -> String {
        let source = Arc::new(Bytes::from(self.read(name)));
        let batches = get_format(name)
            .read(source, None, &Control::default())
            .unwrap();
        let mut text = Vec::new();
        write_json_lines(batches, &mut text).unwrap();
        String::from_utf8(text).unwrap().trim_end().to_owned()
    }

    #[track_caller]
    fn assert_files(&self, directory: &str, names: &[impl AsRef<str>], expected_rows: &str) {
        let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
        assert_eq!(self.list_files(directory), names);
        for name in names {
            assert_eq!(
                self.read_rows(&format!("{directory}/{name}")),
                expected_rows,
                "{name}"
            );
        }
    }

    fn run_rewrite(&self, rewrite: &Rewrite, input: &str, output: &str) -> RunResult {
        rewrite.run(self.resolve_path(input), self.resolve_path(output))
    }

    fn run_in_place(&self, rewrite: &Rewrite, input: &str) -> RunResult {
        rewrite.run_in_place(self.resolve_path(input))
    }
}

fn get_format(name: &str) -> Format {
    Format::from_path(name).unwrap_or(Format::Parquet)
}

/// Asserts that `result` is an error whose kind matches a pattern, and returns the error.
macro_rules! assert_error_kind {
    ($result:expr, $pattern:pat $(if $guard:expr)? $(,)?) => {{
        let error: nestwright::Error = $result.unwrap_err();
        assert!(matches!(error.kind(), $pattern $(if $guard)?), "{error:?}");
        error
    }};
}
pub(crate) use assert_error_kind;

#[track_caller]
pub(crate) fn assert_rejected<T: Debug>(
    result: Result<T, Error>,
    expected: RejectionReason,
) -> Error {
    assert_error_kind!(result, ErrorKind::Rejected(reason) if *reason == expected)
}

#[track_caller]
pub(crate) fn assert_usage_error<T: Debug>(
    result: Result<T, Error>,
    expected: UsageReason,
) -> Error {
    assert_error_kind!(result, ErrorKind::Usage(reason) if *reason == expected)
}

#[track_caller]
pub(crate) fn assert_exists<T: Debug>(result: Result<T, Error>) -> Error {
    assert_error_kind!(result, ErrorKind::Exists)
}

#[track_caller]
pub(crate) fn assert_not_found<T: Debug>(result: Result<T, Error>) -> Error {
    assert_error_kind!(result, ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::NotFound)
}

#[track_caller]
pub(crate) fn assert_cancelled<T: Debug>(result: Result<T, Error>) {
    assert_error_kind!(result, ErrorKind::Cancelled);
}

/// Asserts that the file of `error` ends with `expected_suffix`.
#[track_caller]
pub(crate) fn assert_error_file(error: &Error, expected_suffix: &str) {
    assert!(
        error
            .file()
            .is_some_and(|file| file.ends_with(expected_suffix)),
        "{error:?}"
    );
}

/// Asserts that `result` is incomplete, that only the file `name` failed, and returns the error.
#[track_caller]
pub(crate) fn assert_one_failure(result: RunResult, name: &str) -> Error {
    assert_error_kind!(
        result,
        ErrorKind::Incomplete(report)
            if report.failures.len() == 1 && report.failures[0].file.ends_with(name)
    )
}

/// Like [`assert_one_failure`], for a failure with `expected_cause`.
#[track_caller]
pub(crate) fn assert_failure_cause(result: RunResult, name: &str, expected_cause: impl Display) {
    let error = assert_one_failure(result, name);
    let message = &error.report().unwrap().failures[0].message;
    assert!(message.ends_with(&expected_cause.to_string()), "{message}");
}
