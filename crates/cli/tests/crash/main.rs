//! Injects an error, SIGINT and SIGKILL before each storage operation of a rewrite. Every file must
//! stay intact, and `--resume` must produce the result of a run without a fault.

#![cfg(unix)]
#![forbid(unsafe_code)]

mod scenario;
mod support;
#[cfg(feature = "delta")]
mod tables;

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use scenario::{TestDirectory, assert_recoverable};
use support::{
    Fault, Files, assert_files_equal, assert_success, generate_dataset, generate_file,
    run_with_fault,
};

/// Returns `in.parquet`, which is large enough to be copied in several writes.
fn generate_single_file() -> Files {
    Files::from([("in.parquet".to_owned(), generate_file("parquet", 300, 4096))])
}

#[test]
fn new_file_is_recoverable() {
    assert_recoverable(generate_single_file(), "in.parquet -o out.parquet");
}

#[test]
fn overwritten_file_is_recoverable() {
    let mut files = generate_single_file();
    files.insert("out.parquet".to_owned(), generate_file("parquet", 1, 8));
    assert_recoverable(files, "in.parquet -o out.parquet --overwrite");
}

#[test]
fn in_place_file_is_recoverable() {
    assert_recoverable(generate_single_file(), "in.parquet --in-place");
}

#[test]
fn patched_file_is_recoverable() {
    let arguments = "in/p=0/0.parquet --in-place --patch-footer";
    assert_recoverable(generate_dataset("parquet"), arguments);
}

#[test]
fn new_directory_is_recoverable() {
    assert_recoverable(generate_dataset("parquet"), "in -o out");
}

#[test]
fn overwritten_directory_is_recoverable() {
    let mut files = generate_dataset("parquet");
    for (path, contents) in files.clone() {
        files.insert(path.replacen("in", "out", 1), contents);
    }
    assert_recoverable(files, "in -o out --overwrite");
}

#[test]
fn in_place_directory_is_recoverable() {
    assert_recoverable(generate_dataset("parquet"), "in --in-place");
}

#[test]
fn patched_directory_is_recoverable() {
    assert_recoverable(generate_dataset("parquet"), "in --in-place --patch-footer");
}

#[test]
fn new_json_lines_directory_is_recoverable() {
    assert_recoverable(generate_dataset("jsonl"), "in -o out");
}

#[test]
fn in_place_json_lines_directory_is_recoverable() {
    assert_recoverable(generate_dataset("jsonl"), "in --in-place");
}

#[test]
fn single_file_is_recoverable() {
    assert_recoverable(
        generate_dataset("parquet"),
        "in -o out.parquet --single-file",
    );
}

#[test]
fn parts_are_recoverable() {
    assert_recoverable(
        generate_dataset("parquet"),
        "in -o out --target-file-size 9KiB",
    );
}

#[test]
fn overwritten_parts_are_recoverable() {
    let mut files = generate_dataset("parquet");
    let old_part = generate_file("parquet", 1, 8);
    for name in [
        "0-00000", "0-00001", "0-00002", "0-00003", "0-00004", "1-00000",
    ] {
        files.insert(format!("out/p=0/part-0000{name}.parquet"), old_part.clone());
    }
    assert_recoverable(files, "in -o out --target-file-size 9KiB --overwrite");
}

#[test]
fn json_lines_parts_are_recoverable() {
    assert_recoverable(
        generate_dataset("jsonl"),
        "in -o out --target-file-size 9KiB",
    );
}

#[test]
#[cfg(target_os = "linux")]
fn full_device_error_includes_its_cause() {
    let directory = TestDirectory::with_files(&generate_single_file());
    let mut command = directory.create_command("rewrite in.parquet -o /dev/full");
    let stderr = support::assert_failure(&mut command);
    assert!(stderr.contains("No space left"), "{stderr}");
}

/// Rewrites `in.parquet` in place through the program `launcher`, and raises `signal` before the
/// first write to the temporary file.
fn signal_during_rewrite(directory: &TestDirectory, launcher: &str, signal: i32) -> ExitStatus {
    let mut command = Command::new(launcher);
    command
        .arg(env!("CARGO_BIN_EXE_nestwright"))
        .args(["rewrite", "in.parquet", "--in-place", "--drop", "b"])
        .current_dir(directory.path());
    let run = run_with_fault(&mut command, 1, Fault::Signal(signal)).unwrap();
    assert_eq!(run.operation, "write");
    run.status
}

#[test]
fn next_rewrite_removes_the_temp_file_of_a_killed_rewrite() {
    let files = generate_single_file();
    for input in ["in.parquet", "."] {
        let directory = TestDirectory::with_files(&files);
        signal_during_rewrite(&directory, "env", libc::SIGKILL);
        assert_eq!(directory.read_files().len(), 2);
        let arguments = format!("rewrite {input} --in-place --drop a");
        assert_success(&mut directory.create_command(&arguments));
        let paths = Vec::from_iter(directory.read_files().into_keys());
        assert_eq!(paths, ["in.parquet"]);
    }
}

#[test]
fn sighup_cancels_unless_it_is_ignored() {
    let directory = TestDirectory::with_files(&generate_single_file());
    let before = directory.read_files();
    let status = signal_during_rewrite(&directory, "env", libc::SIGHUP);
    assert_eq!(status.signal(), Some(libc::SIGHUP));
    assert_files_equal(&directory.read_files(), &before);
    assert!(signal_during_rewrite(&directory, "nohup", libc::SIGHUP).success());
}
