//! Test data, assertions on sets of files, and runs of the binary with an injected fault.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// Steps that swap two columns. Applying them twice restores the input, so a file that is rewritten
/// twice differs from the expected output.
pub(crate) const SWAP_STEPS: &str = "--rename a=b,b=a";

/// The contents of files by relative path.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

/// Returns a command that runs the binary in `directory`, without the caller's environment.
pub(crate) fn create_command(directory: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_nestwright"));
    command
        .env_clear()
        .current_dir(directory)
        .args(arguments.split_whitespace());
    command
}

/// Asserts that `command` succeeds, and returns its standard output.
#[track_caller]
pub(crate) fn assert_success(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {stderr}");
    String::from_utf8(output.stdout).unwrap()
}

/// Asserts that `command` exits with status 1, and returns its standard error.
#[track_caller]
pub(crate) fn assert_failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{command:?}: {stderr}");
    stderr
}

/// What happens at a fault point of `nestwright_io::storage`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// The operation returns an I/O error.
    Error,
    /// The process receives this signal before the operation.
    Signal(i32),
}

/// The result of a run that reached its fault point.
pub(crate) struct FaultedRun {
    pub(crate) status: ExitStatus,
    /// The name of the storage operation at the fault point, such as `commit`.
    pub(crate) operation: String,
}

/// Runs `command` with `fault` at the fault point with `point_index`.
///
/// Returns `None` if the run has fewer fault points, and then asserts that it succeeds. Otherwise
/// asserts that it ends as `fault` requires, or succeeds despite it.
#[track_caller]
pub(crate) fn run_with_fault(
    command: &mut Command,
    point_index: usize,
    fault: Fault,
) -> Option<FaultedRun> {
    let action = match fault {
        Fault::Error => "error".to_owned(),
        Fault::Signal(signal) => signal.to_string(),
    };
    command.env("NESTWRIGHT_FAULT", format!("{point_index}:{action}"));
    let output = command.output().unwrap();
    let status = output.status;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let Some(operation) = stderr
        .lines()
        .find_map(|line| line.strip_prefix("injected fault before "))
    else {
        assert!(status.success(), "{command:?}: {stderr}");
        return None;
    };
    let is_expected_failure = match fault {
        Fault::Error => status.code() == Some(1) && stderr.contains("simulated"),
        Fault::Signal(signal) => status.signal() == Some(signal),
    };
    assert!(
        is_expected_failure || status.success(),
        "{command:?}: {status}: {stderr}"
    );
    Some(FaultedRun {
        status,
        operation: operation.to_owned(),
    })
}

/// Returns an uncompressed file of `row_count` rows, in the format of `extension`. Column `a` has
/// `value_length` random characters, and column `b` is the row index.
pub(crate) fn generate_file(extension: &str, row_count: usize, value_length: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(row_count as u64);
    let mut lines = String::new();
    for row_index in 0..row_count {
        let value: String = (0..value_length / 8)
            .map(|_| format!("{:08x}", rng.u32(..)))
            .collect();
        lines += &format!("{{\"a\":\"{value}\",\"b\":{row_index}}}\n");
    }
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("rows.json"), lines).unwrap();
    let arguments = format!("rewrite rows.json -o data.{extension} --compression none");
    assert_success(&mut create_command(directory.path(), &arguments));
    fs::read(directory.path().join(format!("data.{extension}"))).unwrap()
}

/// Returns three small files in two partitions of the directory `in`. Only the first file,
/// `in/p=0/0.EXTENSION`, is larger than 8 KiB.
pub(crate) fn generate_dataset(extension: &str) -> Files {
    let mut files = Files::new();
    for (index, row_count) in [200, 1, 40].into_iter().enumerate() {
        let path = format!("in/p={}/{index}.{extension}", index % 2);
        files.insert(path, generate_file(extension, row_count, 64));
    }
    files
}

/// Overwrites the stamp in the footer of `contents`, which differs between copies of one input.
pub(crate) fn mask_stamp(mut contents: Vec<u8>) -> Vec<u8> {
    const STAMP_KEY: &[u8] = b"nestwright.stamp";
    /// The Thrift field header and the length of the value.
    const VALUE_HEADER_SIZE: usize = 2;
    /// Two digests, and the dot between them.
    const VALUE_LENGTH: usize = 33;

    let tail_start = contents.len().saturating_sub(4096);
    let tail = &mut contents[tail_start..];
    if let Some(key_offset) = tail
        .windows(STAMP_KEY.len())
        .rposition(|window| window == STAMP_KEY)
    {
        tail[key_offset + STAMP_KEY.len() + VALUE_HEADER_SIZE..][..VALUE_LENGTH].fill(b'0');
    }
    contents
}

pub(crate) fn is_hidden_path(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.'))
}

/// Asserts that `actual` has each file that is in both `before` and `after`, and that each of its
/// visible files equals its version in one of those, or satisfies `is_valid_intermediate`.
#[track_caller]
pub(crate) fn assert_files_intact(
    actual: &Files,
    before: &Files,
    after: &Files,
    is_valid_intermediate: impl Fn(&str) -> bool,
) {
    for path in before.keys().filter(|path| after.contains_key(*path)) {
        assert!(actual.contains_key(path), "{path} is missing");
    }
    for (path, contents) in actual {
        let is_intact = is_hidden_path(path)
            || before.get(path) == Some(contents)
            || after.get(path) == Some(contents)
            || is_valid_intermediate(path);
        assert!(is_intact, "{path} is partially written");
    }
}

/// Asserts that `actual` equals `expected`, without printing the contents of any file.
#[track_caller]
pub(crate) fn assert_files_equal(actual: &Files, expected: &Files) {
    assert_eq!(
        Vec::from_iter(actual.keys()),
        Vec::from_iter(expected.keys())
    );
    for (path, contents) in actual {
        assert!(*contents == expected[path], "{path} differs");
    }
}
