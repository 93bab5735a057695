//! Scenarios for Delta tables that run on any storage. In arguments, `@` stands for its root.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Fault, Files, assert_success, generate_file, run_with_fault};

/// The row count of each file that is appended, after the one of the first commit.
const ROW_COUNTS: [usize; 3] = [2, 3, 4];

/// An empty directory or key prefix.
pub(crate) trait TestStorage {
    fn create_command(&self, arguments: &str) -> Command;
    fn put_file(&self, relative_path: &str, contents: &[u8]);
    fn read_files(&self) -> Files;
    /// Waits until every request of a terminated process has been processed.
    fn wait_until_idle(&self) {}
}

/// Commits `version` of the table `t` as another writer would, with a new file whose column `b`
/// counts its rows. Returns false if that version exists.
fn append_file(storage: &impl TestStorage, version: usize) -> bool {
    let commit_path = format!("t/_delta_log/{version:020}.json");
    if storage.read_files().contains_key(&commit_path) {
        return false;
    }
    let contents = generate_file("parquet", ROW_COUNTS[version], 8);
    let path = format!("{version}.parquet");
    storage.put_file(&format!("t/{path}"), &contents);
    let mut actions = vec![json!({"add": {
        "path": path, "size": contents.len(), "partitionValues": {}, "modificationTime": 0, "dataChange": true,
    }})];
    if version == 0 {
        let fields = [("a", "string"), ("b", "long")].map(
            |(name, data_type)| json!({"name": name, "type": data_type, "nullable": true, "metadata": {}}),
        );
        actions.push(json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}));
        actions.push(json!({"metaData": {
            "id": "source", "format": {"provider": "parquet", "options": {}},
            "schemaString": json!({"type": "struct", "fields": fields}).to_string(),
            "partitionColumns": [], "configuration": {},
        }}));
    }
    let lines = Vec::from_iter(actions.iter().map(Value::to_string));
    storage.put_file(&commit_path, lines.join("\n").as_bytes());
    true
}

/// Asserts that `column` of `table` has the values of the first `file_count` files, each once.
#[track_caller]
fn assert_rows(storage: &impl TestStorage, table: &str, column: &str, file_count: usize) {
    let arguments = format!("head @{table} -n 100 --format jsonl");
    let rows = assert_success(&mut storage.create_command(&arguments));
    let read_value = |line| serde_json::from_str::<Value>(line).unwrap()[column].as_u64();
    let mut actual = Vec::from_iter(rows.lines().map(read_value));
    let counts = ROW_COUNTS[..file_count].iter();
    let mut expected = Vec::from_iter(counts.flat_map(|&count| 0..count as u64).map(Some));
    actual.sort_unstable();
    expected.sort_unstable();
    assert_eq!(actual, expected);
}

/// Resumes `child`, which stops itself at most once, and returns whether it succeeds.
fn continue_until_exit(child: &mut Child) -> bool {
    loop {
        if let Some(status) = child.try_wait().unwrap() {
            return status.success();
        }
        let script = format!("kill -CONT {}", child.id());
        Command::new("sh").args(["-c", &script]).status().unwrap();
        thread::sleep(Duration::from_millis(10));
    }
}

/// Stops a run in place before each storage operation, and commits an append meanwhile. Exactly one
/// of the two writers must succeed, and a repeated run must convert the rows of both.
pub(crate) fn assert_concurrent_append_is_kept<S: TestStorage>(create_storage: impl Fn() -> S) {
    let arguments = "rewrite @t --in-place --rename b=c --jobs 1";
    let mut conflict_count = 0;
    for point_index in 0.. {
        let storage = create_storage();
        assert!(append_file(&storage, 0) && append_file(&storage, 1));
        let mut command = storage.create_command(arguments);
        command.env(
            "NESTWRIGHT_FAULT",
            format!("{point_index}:{}", libc::SIGSTOP),
        );
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        let mut text = String::new();
        stderr.read_line(&mut text).unwrap();
        let is_stopped = text.starts_with("injected fault");
        let is_appended = is_stopped && append_file(&storage, 2);
        let is_success = continue_until_exit(&mut child);
        stderr.read_to_string(&mut text).unwrap();
        assert_ne!(is_success, is_appended, "{text}");
        if is_appended {
            conflict_count += 1;
            assert!(
                text.contains("another writer committed version 2"),
                "{text}"
            );
            assert_rows(&storage, "t", "b", 3);
            assert_eq!(storage.read_files().len(), 6, "the run left a file");
            assert_success(&mut storage.create_command(arguments));
        }
        assert_rows(&storage, "t", "c", 2 + usize::from(is_appended));
        if !is_stopped {
            break;
        }
    }
    assert!(conflict_count >= 2, "{conflict_count} conflicts");
}

/// Injects `fault` before each storage operation of the incremental run that creates a table, and of
/// one that appends to it. After a repeated run, the table must have each source row once.
pub(crate) fn assert_incremental_run_is_recoverable<S: TestStorage>(
    create_storage: impl Fn() -> S,
    fault: Fault,
) {
    let arguments = "rewrite @t -o @out --incremental --rename b=c --jobs 1";
    for point_index in 0.. {
        let storage = create_storage();
        let mut has_fault = false;
        assert!(append_file(&storage, 0));
        for version in 1..=2 {
            assert!(append_file(&storage, version));
            let mut command = storage.create_command(arguments);
            has_fault |= run_with_fault(&mut command, point_index, fault).is_some();
            storage.wait_until_idle();
            assert_success(&mut storage.create_command(arguments));
            assert_rows(&storage, "out", "c", version + 1);
        }
        if !has_fault {
            assert!(point_index >= 2, "{point_index} fault points");
            break;
        }
    }
}
