//! Concurrent commits and faults in runs on Delta tables in a bucket.

#[path = "../crash/table_scenario.rs"]
mod table_scenario;

use std::process::Command;

use table_scenario::{
    TestStorage, assert_concurrent_append_is_kept, assert_incremental_run_is_recoverable,
};

use crate::fixture::S3Fixture;
use crate::server::S3Server;
use crate::support::{Fault, Files};

impl TestStorage for S3Fixture {
    fn create_command(&self, arguments: &str) -> Command {
        self.create_command(arguments)
    }

    fn put_file(&self, relative_path: &str, contents: &[u8]) {
        self.put_file(relative_path, contents);
    }

    fn read_files(&self) -> Files {
        self.read_files()
    }

    fn wait_until_idle(&self) {
        self.proxy.wait_until_idle();
    }
}

#[test]
fn concurrent_append_is_kept() {
    if let Some(_server) = S3Server::get_or_start() {
        assert_concurrent_append_is_kept(|| S3Fixture::new().unwrap());
    }
}

#[test]
fn incremental_run_is_recoverable() {
    if let Some(_server) = S3Server::get_or_start() {
        let fault = Fault::Signal(libc::SIGKILL);
        assert_incremental_run_is_recoverable(|| S3Fixture::new().unwrap(), fault);
    }
}
