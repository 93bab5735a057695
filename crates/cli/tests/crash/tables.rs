//! Concurrent commits and faults in runs on local Delta tables.

#[path = "table_scenario.rs"]
mod table_scenario;

use std::process::Command;

use table_scenario::{
    TestStorage, assert_concurrent_append_is_kept, assert_incremental_run_is_recoverable,
};

use crate::scenario::TestDirectory;
use crate::support::{Fault, Files};

impl TestStorage for TestDirectory {
    fn create_command(&self, arguments: &str) -> Command {
        self.create_command(&arguments.replace('@', ""))
    }

    fn put_file(&self, relative_path: &str, contents: &[u8]) {
        self.put_file(relative_path, contents);
    }

    fn read_files(&self) -> Files {
        self.read_files()
    }
}

fn create_storage() -> TestDirectory {
    TestDirectory::with_files(&Files::new())
}

#[test]
fn concurrent_append_is_kept() {
    assert_concurrent_append_is_kept(create_storage);
}

#[test]
fn incremental_run_is_recoverable() {
    for fault in [Fault::Error, Fault::Signal(libc::SIGKILL)] {
        assert_incremental_run_is_recoverable(create_storage, fault);
    }
}
