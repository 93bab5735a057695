//! Named pipes as the input or the output.

use std::fs::{self, File};
use std::thread::{self, JoinHandle};

use nestwright::{Format, RejectionReason, UsageReason};
use rustix::fs::{CWD, Mode, mkfifoat};

use crate::support::*;

fn create_pipe(directory: &TestDirectory, name: &str) {
    mkfifoat(CWD, directory.resolve_path(name), Mode::RUSR | Mode::WUSR).unwrap();
}

/// Writes [`ROW`] to the pipe `name` once it has a reader.
fn spawn_writer(directory: &TestDirectory, name: &str) -> JoinHandle<()> {
    let path = directory.resolve_path(name);
    thread::spawn(move || fs::write(path, ROW).unwrap())
}

#[test]
fn output_pipe_is_written_and_not_replaced() {
    let directory = create_files(&["in.parquet"]);
    create_pipe(&directory, "pipe");
    let path = directory.resolve_path("pipe");
    let reader = thread::spawn(move || fs::read_to_string(path).unwrap());
    let rewrite = create_swap().to(Format::JsonLines).verify(true);
    directory
        .run_rewrite(&rewrite, "in.parquet", "pipe")
        .unwrap();
    assert_eq!(reader.join().unwrap().trim_end(), SWAPPED_ROW);
}

#[test]
fn input_pipe_replaces_a_file_as_an_input_file_does() {
    let directory = create_files(&["out/x.parquet"]);
    directory.write("out/_metadata", "stale");
    create_pipe(&directory, "in.jsonl");
    assert_exists(directory.run_rewrite(&create_swap(), "in.jsonl", "out/x.parquet"));

    let rewrite = create_swap().overwrite(true).verify(true);
    let locked_file = File::open(directory.resolve_path("out/x.parquet")).unwrap();
    locked_file.lock().unwrap();
    assert_rejected(
        directory.run_rewrite(&rewrite, "in.jsonl", "out/x.parquet"),
        RejectionReason::FileLocked,
    );
    locked_file.unlock().unwrap();

    let writer = spawn_writer(&directory, "in.jsonl");
    let report = directory
        .run_rewrite(&rewrite, "in.jsonl", "out/x.parquet")
        .unwrap();
    writer.join().unwrap();
    assert_eq!((report.files, report.rows), (1, 1));
    directory.assert_files("out", &["x.parquet"], SWAPPED_ROW);
}

#[test]
fn operations_that_need_a_file_reject_a_pipe() {
    let directory = create_files(&["in/x.parquet"]);
    create_pipe(&directory, "pipe");
    let swap = create_swap();
    let json_swap = create_swap().from(Format::JsonLines);
    let pipe_path = directory.resolve_path("pipe");
    let file_path = directory.resolve_path("in/x.parquet");
    assert_usage_error(
        swap.run(&pipe_path, &file_path),
        UsageReason::UnknownPipeFormat,
    );
    assert_usage_error(json_swap.run_in_place(&pipe_path), UsageReason::PipeInPlace);
    assert_usage_error(
        directory.run_rewrite(&json_swap, "pipe", "in"),
        UsageReason::PipeToDirectory,
    );
    assert_usage_error(
        swap.run(directory.resolve_path("in"), "-"),
        UsageReason::DatasetToPipe,
    );
    assert_usage_error(
        json_swap.prepare(&pipe_path, &file_path),
        UsageReason::PipeInJob,
    );
    assert_usage_error(swap.prepare(&file_path, &pipe_path), UsageReason::PipeInJob);
}
