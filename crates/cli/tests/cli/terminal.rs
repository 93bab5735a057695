//! Terminal output, broken pipes and signals.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::ptr::null_mut;

use crate::test_directory::TestDirectory;

/// Runs `line` on a pseudo-terminal of 60 columns, and returns its output.
fn run_in_terminal(directory: &TestDirectory, line: &str) -> String {
    let mut controller = 0;
    let mut terminal = 0;
    let mut size = libc::winsize {
        ws_row: 24,
        ws_col: 60,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: the pointers are valid or null, and on success the two descriptors have no other owner.
    let (mut controller, terminal) = unsafe {
        assert_eq!(
            libc::openpty(
                &mut controller,
                &mut terminal,
                null_mut(),
                null_mut(),
                &raw mut size
            ),
            0
        );
        (File::from_raw_fd(controller), File::from_raw_fd(terminal))
    };
    // The child of a concurrent test may inherit the terminal and keep it open, so the output ends
    // with a sentinel byte instead of EOF.
    let mut shell = directory.create_shell_command(&format!("{line}\nprintf '\\004'"));
    let mut child = shell
        .env("TERM", "xterm")
        .stdout(terminal.try_clone().unwrap())
        .stderr(terminal)
        .spawn()
        .unwrap();
    let mut output = Vec::new();
    let mut byte = [0];
    while controller.read_exact(&mut byte).is_ok() && byte != [4] {
        output.extend(byte);
    }
    child.wait().unwrap();
    String::from_utf8(output).unwrap().replace("\r\n", "\n")
}

/// Writes `control.jsonl`, whose field name and value contain sequences that set the window title,
/// clear the screen and reverse the text direction.
fn create_input_with_control_characters() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write(
        "control.jsonl",
        r#"{"a\u001b]0;x\u0007\u009b": {"b": "\u001b[2J\u009b\u202e\n"}}"#,
    );
    directory
}

#[test]
fn control_characters_are_escaped_on_terminal() {
    let directory = create_input_with_control_characters();
    for arguments in [
        "schema control.jsonl",
        "schema control.jsonl --format ddl",
        "schema control.jsonl --format json",
        "head control.jsonl",
        "head control.jsonl --format jsonl",
        "rewrite control.jsonl -o out.parquet --dry-run",
        "rewrite control.jsonl -o out.parquet --dry-run --json",
        "diff control.jsonl people.parquet",
        "diff control.jsonl people.parquet --json",
        "head control.jsonl --drop a",
        "head control.jsonl --flatten --names x --cast x=int",
        "head \"$(printf 'no\\033[2Jfile')\"",
        "head control.jsonl --flatten \"$(printf '\\033[2J')\"",
    ] {
        let output = run_in_terminal(&directory, &format!("NO_COLOR=1 nestwright {arguments}"));
        assert!(
            !output.contains(|c: char| c != '\n' && c.is_control() || c == '\u{202e}'),
            "{arguments}: {output:?}"
        );
        assert!(
            output.contains("u001b") || output.contains("u{1b}"),
            "{arguments}: {output:?}"
        );
    }
    assert!(
        run_in_terminal(
            &directory,
            "nestwright rewrite control.jsonl -o - --to jsonl"
        )
        .contains("standard output is a terminal")
    );
}

#[test]
fn pipe_receives_unescaped_names_and_equivalent_json() {
    let directory = create_input_with_control_characters();
    assert!(
        directory
            .read_ddl("control.jsonl")
            .contains("a\u{1b}]0;x\u{7}\u{9b}")
    );
    let output = run_in_terminal(&directory, "nestwright head control.jsonl --format jsonl");
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&output).unwrap(),
        directory.read_rows("control.jsonl")[0]
    );
}

#[test]
fn color_requires_terminal_and_respects_no_color() {
    let directory = TestDirectory::new();
    for arguments in [
        "head people.parquet",
        "head missing.parquet",
        "diff people.parquet testdata/pandas_index.parquet",
        "-h",
    ] {
        assert!(
            run_in_terminal(&directory, &format!("nestwright {arguments}")).contains('\u{1b}'),
            "{arguments}"
        );
        assert!(
            !run_in_terminal(&directory, &format!("NO_COLOR=1 nestwright {arguments}"))
                .contains('\u{1b}'),
            "{arguments}"
        );
        assert!(
            !directory
                .run(&format!("nestwright {arguments} 2>&1"))
                .stdout
                .contains('\u{1b}'),
            "{arguments}"
        );
    }
}

#[test]
fn table_fits_terminal_width() {
    let output = run_in_terminal(
        &TestDirectory::new(),
        "NO_COLOR=1 nestwright head testdata/duckdb_events.parquet --flatten",
    );
    assert!(
        output.lines().all(|line| line.chars().count() <= 60),
        "{output}"
    );
    assert!(
        output.contains("user_geo_city") && output.contains("tags"),
        "{output}"
    );
}

#[test]
fn broken_pipe_exits_without_message() {
    let directory = TestDirectory::new();
    for (arguments, status) in [
        ("schema people.parquet", 0),
        ("head people.parquet", 0),
        ("head people.parquet --format jsonl", 0),
        ("rewrite people.parquet -o - --to jsonl", 0),
        ("rewrite people.parquet -o - --to parquet", 0),
        ("rewrite people.parquet -o out.parquet --json --quiet", 0),
        ("diff people.parquet testdata/pandas_index.parquet", 1),
        ("completions zsh", 0),
        ("--help", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = directory
            .create_shell_command(&format!("nestwright {arguments}"))
            .stdout(writer)
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), output.stderr.as_slice()),
            (Some(status), &b""[..]),
            "{arguments}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn full_disk_on_stdout_is_reported() {
    TestDirectory::new().assert_fails(
        1,
        "nestwright schema people.parquet > /dev/full",
        &["No space left"],
    );
}

/// Ctrl-C also stops the producer of a pipe, so truncated input looks complete.
#[test]
fn signal_cancels_and_removes_output() {
    let directory = TestDirectory::new();
    let initial_files = directory.snapshot_files();
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let mut shell =
            directory.create_shell_command("exec nestwright rewrite - --from jsonl -o out.parquet");
        let mut child = shell
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // This exceeds the pipe buffer, so the command is reading when the write returns.
        child
            .stdin
            .as_mut()
            .unwrap()
            .write_all("{\"a\":1}\n".repeat(200_000).as_bytes())
            .unwrap();
        directory.run_ok(&format!("kill -{signal} {}", child.id()));
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.signal(), Some(signal));
        assert!(
            String::from_utf8_lossy(&output.stderr).contains("cancelled"),
            "{output:?}"
        );
        assert!(initial_files == directory.snapshot_files());
    }
}
