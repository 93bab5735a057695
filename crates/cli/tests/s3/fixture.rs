//! The key prefix, proxy and local directory of one test.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use crate::proxy::FaultProxy;
use crate::server::{ACCESS_KEY_ID, BUCKET, S3Server, SECRET_ACCESS_KEY};
use crate::support::{Files, SWAP_STEPS, assert_success, create_command, mask_stamp};

/// A unique key prefix on the test server, a proxy for that server, and a working directory.
pub(crate) struct S3Fixture {
    pub(crate) server: Arc<S3Server>,
    pub(crate) proxy: FaultProxy,
    pub(crate) directory: TempDir,
    prefix: String,
}

impl S3Fixture {
    /// Creates an empty prefix. Returns `None` if the server is not installed.
    pub(crate) fn new() -> Option<Self> {
        let server = S3Server::get_or_start()?;
        let directory = TempDir::new().unwrap();
        let prefix = format!("test{}/", directory.path().file_name().unwrap().display());
        Some(Self {
            proxy: FaultProxy::new(server.s3_port()),
            server,
            directory,
            prefix,
        })
    }

    /// Returns the key of `relative_path` below the prefix.
    pub(crate) fn get_key(&self, relative_path: &str) -> String {
        format!("{}{relative_path}", self.prefix)
    }

    pub(crate) fn put_file(&self, relative_path: &str, contents: &[u8]) {
        self.server
            .put_object(&self.get_key(relative_path), contents);
    }

    pub(crate) fn put_files(&self, files: &Files) {
        for (relative_path, contents) in files {
            self.put_file(relative_path, contents);
        }
    }

    /// Reads all objects below the prefix, with their stamps masked.
    pub(crate) fn read_files(&self) -> Files {
        self.server.read_files(&self.prefix)
    }

    /// Replaces each `@` in `text` with the URL of the prefix.
    pub(crate) fn expand_urls(&self, text: &str) -> String {
        text.replace('@', &format!("s3://{BUCKET}/{}", self.prefix))
    }

    /// Returns a command with static credentials and the proxy as its endpoint. Each `@` in
    /// `arguments` stands for the URL of the prefix.
    pub(crate) fn create_command(&self, arguments: &str) -> Command {
        let endpoint = format!("http://127.0.0.1:{}", self.proxy.port);
        let mut command = create_command(self.directory.path(), &self.expand_urls(arguments));
        command
            .env("AWS_ENDPOINT", endpoint)
            .env("AWS_ALLOW_HTTP", "true")
            .env("AWS_ACCESS_KEY_ID", ACCESS_KEY_ID)
            .env("AWS_SECRET_ACCESS_KEY", SECRET_ACCESS_KEY);
        command
    }

    /// Returns the result of [`SWAP_STEPS`] on a local file with `contents`, with its stamp masked.
    pub(crate) fn swap_locally(&self, contents: &[u8]) -> Vec<u8> {
        let path = self.directory.path().join("local.parquet");
        fs::write(&path, contents).unwrap();
        let arguments = format!("rewrite local.parquet --in-place {SWAP_STEPS}");
        assert_success(&mut self.create_command(&arguments));
        mask_stamp(fs::read(path).unwrap())
    }
}
