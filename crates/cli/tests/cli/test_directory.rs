//! A temporary directory in which tests run command lines.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) fn get_repository_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A temporary directory with a copy of `testdata/`, and Spark's example file as `people.parquet`.
pub(crate) struct TestDirectory {
    root: TempDir,
}

/// The exit status and the output of a command line.
#[derive(Debug)]
pub(crate) struct CommandOutput {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl TestDirectory {
    pub(crate) fn new() -> Self {
        let directory = Self {
            root: TempDir::new().unwrap(),
        };
        for entry in fs::read_dir(get_repository_root().join("testdata")).unwrap() {
            let entry = entry.unwrap();
            if entry.path().is_file() {
                directory.write(
                    Path::new("testdata").join(entry.file_name()),
                    fs::read(entry.path()).unwrap(),
                );
            }
        }
        directory.write(
            "people.parquet",
            directory.read("testdata/spark_people.parquet"),
        );
        directory
    }

    pub(crate) fn resolve_path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(name)
    }

    pub(crate) fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.resolve_path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.resolve_path(name)).unwrap()
    }

    /// Returns every path, including hidden ones, with its contents, or `None` for a directory.
    pub(crate) fn snapshot_files(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let mut contents = BTreeMap::new();
        let mut pending_directories = vec![self.resolve_path("")];
        while let Some(directory) = pending_directories.pop() {
            for path in fs::read_dir(directory)
                .unwrap()
                .map(|entry| entry.unwrap().path())
            {
                if path.is_dir() {
                    pending_directories.push(path.clone());
                }
                contents.insert(path.clone(), fs::read(path).ok());
            }
        }
        contents
    }

    /// Returns a shell command for `line`, with `nestwright` on `PATH`. It inherits no other
    /// environment variable, so it has no store credentials.
    pub(crate) fn create_shell_command(&self, line: &str) -> Command {
        let binary_directory = Path::new(env!("CARGO_BIN_EXE_nestwright"))
            .parent()
            .unwrap()
            .to_owned();
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(
            [binary_directory]
                .into_iter()
                .chain(env::split_paths(&path)),
        )
        .unwrap();
        let mut command = Command::new("sh");
        command
            .args(["-c", line])
            .current_dir(self.resolve_path(""))
            .env_clear()
            .env("PATH", path)
            .stdin(Stdio::null());
        command
    }

    pub(crate) fn run(&self, line: &str) -> CommandOutput {
        let output = self.create_shell_command(line).output().unwrap();
        let decode_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        CommandOutput {
            status: output.status.code(),
            stdout: decode_text(&output.stdout),
            stderr: decode_text(&output.stderr),
        }
    }

    /// Asserts that `line` succeeds, and returns its standard output.
    #[track_caller]
    pub(crate) fn run_ok(&self, line: &str) -> String {
        let output = self.run(line);
        assert_eq!(output.status, Some(0), "{line}\n{}", output.stderr);
        output.stdout
    }

    /// Asserts that `line` exits with `status`, prints each of `expected_fragments` to standard error,
    /// prints nothing to standard output and modifies no file.
    #[track_caller]
    pub(crate) fn assert_fails(&self, status: i32, line: &str, expected_fragments: &[&str]) {
        let initial_files = self.snapshot_files();
        let output = self.run(line);
        assert_eq!(
            (output.status, output.stdout.as_str()),
            (Some(status), ""),
            "{line}\n{}",
            output.stderr
        );
        for fragment in expected_fragments {
            assert!(
                output.stderr.contains(fragment),
                "{line}\nstderr lacks {fragment:?}:\n{}",
                output.stderr
            );
        }
        assert!(
            initial_files == self.snapshot_files(),
            "{line}\nchanged the files"
        );
    }

    /// Returns the rows of `input`, which is a path optionally followed by steps.
    #[track_caller]
    pub(crate) fn read_rows(&self, input: &str) -> Vec<Value> {
        let lines = self.run_ok(&format!("nestwright head {input} -n 100000 --format jsonl"));
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Returns the schema of `input` as DDL. `input` is a path optionally followed by steps.
    #[track_caller]
    pub(crate) fn read_ddl(&self, input: &str) -> String {
        self.run_ok(&format!("nestwright schema {input} --format ddl"))
            .trim_end()
            .into()
    }

    /// Runs `nestwright rewrite` with `arguments`, and returns its JSON report.
    #[track_caller]
    pub(crate) fn run_rewrite(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run_ok(&format!("nestwright rewrite {arguments} --json")))
            .unwrap()
    }

    /// Writes the JSON Lines `rows` to the Parquet file `name`, with the schema `ddl`.
    #[track_caller]
    pub(crate) fn write_parquet(&self, name: &str, ddl: &str, rows: &str) {
        self.write("generated.ddl", ddl);
        self.write("generated.jsonl", rows);
        self.run_ok(&format!(
            "nestwright rewrite generated.jsonl --schema generated.ddl -o {name} && rm generated.ddl generated.jsonl"
        ));
    }
}
