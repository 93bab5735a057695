//! A rewrite of local files that is repeated with a fault at each storage operation.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{
    Fault, Files, SWAP_STEPS, assert_failure, assert_files_equal, assert_files_intact,
    assert_success, create_command, is_hidden_path, mask_stamp, run_with_fault,
};

/// A temporary directory in which the binary runs.
pub(crate) struct TestDirectory {
    directory: TempDir,
}

impl TestDirectory {
    pub(crate) fn with_files(files: &Files) -> Self {
        let directory = Self {
            directory: TempDir::new().unwrap(),
        };
        for (relative_path, contents) in files {
            directory.put_file(relative_path, contents);
        }
        directory
    }

    pub(crate) fn put_file(&self, relative_path: &str, contents: &[u8]) {
        let path = self.path().join(relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub(crate) fn path(&self) -> &Path {
        self.directory.path()
    }

    pub(crate) fn create_command(&self, arguments: &str) -> Command {
        create_command(self.path(), arguments)
    }

    /// Reads all files recursively, with their stamps masked.
    pub(crate) fn read_files(&self) -> Files {
        let mut files = Files::new();
        let mut directories = vec![self.path().to_owned()];
        while let Some(directory) = directories.pop() {
            for entry in fs::read_dir(directory).unwrap() {
                let path = entry.unwrap().path();
                if path.is_dir() {
                    directories.push(path);
                    continue;
                }
                let relative_path = path.strip_prefix(self.path()).unwrap().to_str().unwrap();
                let contents = mask_stamp(fs::read(&path).unwrap());
                files.insert(relative_path.to_owned(), contents);
            }
        }
        files
    }
}

/// Asserts that `rewrite ARGUMENTS` on `initial_files` leaves every file intact after any fault,
/// and that resuming it produces the same files as a run without a fault.
pub(crate) fn assert_recoverable(initial_files: Files, arguments: &str) {
    let scenario = Scenario::new(initial_files, arguments);
    scenario.assert_recovery_from_file_size_limit();
    for fault in [
        Fault::Error,
        Fault::Signal(libc::SIGINT),
        Fault::Signal(libc::SIGKILL),
    ] {
        scenario.assert_recovery_at_every_point(fault);
    }
}

/// A command line, with the files before and after a run without a fault.
struct Scenario {
    arguments: String,
    /// The files with their stamps.
    initial_files: Files,
    before: Files,
    after: Files,
}

impl Scenario {
    fn new(initial_files: Files, arguments: &str) -> Self {
        let arguments = format!("rewrite {arguments} {SWAP_STEPS}");
        let directory = TestDirectory::with_files(&initial_files);
        let before = directory.read_files();
        assert_success(&mut directory.create_command(&arguments));
        let after = directory.read_files();
        assert!(before != after);
        assert!(!after.keys().any(|path| is_hidden_path(path)));
        Self {
            arguments,
            initial_files,
            before,
            after,
        }
    }

    /// Injects `fault` at each fault point in turn, and resumes the run. After SIGKILL, the first
    /// resumption is killed too, at a random point.
    fn assert_recovery_at_every_point(&self, fault: Fault) {
        let is_kill = fault == Fault::Signal(libc::SIGKILL);
        let mut rng = fastrand::Rng::with_seed(0);
        let mut operations = Vec::new();
        let mut intermediate_state_count = 0;
        for point_index in 0.. {
            let directory = TestDirectory::with_files(&self.initial_files);
            let mut command = directory.create_command(&self.arguments);
            let Some(run) = run_with_fault(&mut command, point_index, fault) else {
                assert_files_equal(&directory.read_files(), &self.after);
                break;
            };
            println!("{fault:?} before {} at {point_index}", run.operation);
            let files = self.assert_intact(&directory);
            if run.status.success() {
                assert_files_equal(&files, &self.after);
            }
            intermediate_state_count += usize::from(files != self.before && files != self.after);
            if !is_kill {
                assert_no_temp_files(&files);
            } else if let Some(mut command) = self.create_resume_command(&directory) {
                run_with_fault(&mut command, rng.usize(..=point_index), fault);
                self.assert_intact(&directory);
            }
            self.assert_resume_completes(&directory);
            operations.push(run.operation);
        }
        assert!(operations.iter().any(|operation| operation == "write"));
        assert!(!is_kill || intermediate_state_count > 0, "{operations:?}");
    }

    /// Runs with a limit of 8 KiB on the size of a file, and then resumes without the limit.
    fn assert_recovery_from_file_size_limit(&self) {
        let directory = TestDirectory::with_files(&self.initial_files);
        let mut command = Command::new("sh");
        command
            .args(["-c", "trap '' XFSZ; ulimit -f 16; exec \"$@\"", "sh"])
            .arg(env!("CARGO_BIN_EXE_nestwright"))
            .args(self.arguments.split_whitespace())
            .current_dir(directory.path());
        let stderr = assert_failure(&mut command);
        assert!(stderr.contains("File too large"), "{stderr}");
        let files = directory.read_files();
        assert_files_intact(&files, &self.before, &self.after, |_| false);
        assert_no_temp_files(&files);
        self.assert_resume_completes(&directory);
    }

    /// Asserts that every file in `directory` is intact, and returns the files.
    fn assert_intact(&self, directory: &TestDirectory) -> Files {
        let files = directory.read_files();
        assert_files_intact(&files, &self.before, &self.after, |path| {
            self.is_partially_patched(directory, path)
        });
        files
    }

    /// Returns whether `path` is between the writes of a footer patch: it has grown, and still has
    /// its old rows.
    fn is_partially_patched(&self, directory: &TestDirectory, path: &str) -> bool {
        if !self.arguments.contains("--patch-footer") {
            return false;
        }
        let read_rows = |directory: &TestDirectory| {
            assert_success(&mut directory.create_command(&format!("head {path} --format jsonl")))
        };
        let contents = fs::read(directory.path().join(path)).unwrap();
        contents.starts_with(&self.initial_files[path])
            && read_rows(directory) == read_rows(&TestDirectory::with_files(&self.initial_files))
    }

    /// Returns the command that completes an interrupted run, or `None` if none is needed.
    ///
    /// JSON Lines has no stamps. Without a journal, the run has either not started or finished, and
    /// the user must look at the files to know which.
    fn create_resume_command(&self, directory: &TestDirectory) -> Option<Command> {
        let files = directory.read_files();
        let is_resumable = files
            .keys()
            .any(|path| path.ends_with(".parquet") || path.ends_with(".journal"));
        if is_resumable {
            Some(directory.create_command(&format!("{} --resume", self.arguments)))
        } else if files != self.after {
            Some(directory.create_command(&self.arguments))
        } else {
            None
        }
    }

    fn assert_resume_completes(&self, directory: &TestDirectory) {
        if let Some(mut command) = self.create_resume_command(directory) {
            assert_success(&mut command);
        }
        assert_files_equal(&directory.read_files(), &self.after);
    }
}

#[track_caller]
fn assert_no_temp_files(files: &Files) {
    for path in files.keys() {
        assert!(!path.ends_with(".tmp"), "{path} was not removed");
    }
}
