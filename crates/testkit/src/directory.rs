//! A temporary directory for tests that read and write files.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// A temporary directory that is deleted on drop. Its methods take relative paths, and panic on
/// I/O errors.
pub struct TestDirectory {
    root: TempDir,
}

impl TestDirectory {
    /// Creates an empty directory.
    pub fn new() -> Self {
        Self {
            root: TempDir::new().unwrap(),
        }
    }

    /// Returns the absolute path of `name`, which need not exist.
    pub fn resolve_path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(name)
    }

    /// Writes `content` to the file `name`, and creates its parent directories.
    #[track_caller]
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.resolve_path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Returns the content of the file `name`.
    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.resolve_path(name)).unwrap()
    }

    /// Returns the sorted paths of all files below the directory `name`, including hidden ones.
    ///
    /// They are relative to that directory, with `/` separators. A missing directory has no files.
    pub fn list_files(&self, name: impl AsRef<Path>) -> Vec<String> {
        let root = self.resolve_path(name);
        let mut file_paths = Vec::new();
        let mut pending_prefixes = vec![String::new()];
        while let Some(prefix) = pending_prefixes.pop() {
            let entries = fs::read_dir(root.join(&prefix)).into_iter().flatten();
            for entry in entries.flatten() {
                let path = format!("{prefix}{}", entry.file_name().display());
                if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                    pending_prefixes.push(path + "/");
                } else {
                    file_paths.push(path);
                }
            }
        }
        file_paths.sort();
        file_paths
    }
}

impl Default for TestDirectory {
    fn default() -> Self {
        Self::new()
    }
}
