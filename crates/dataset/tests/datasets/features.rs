//! The dependencies that each feature of `nestwright` adds to a build.

use std::process::Command;

/// The Parquet, codec, async and cloud packages.
const LARGE_PACKAGES: [&str; 7] = [
    "parquet",
    "zstd",
    "snap",
    "futures-core",
    "tokio",
    "object_store",
    "reqwest",
];

/// Returns those of [`LARGE_PACKAGES`] that `nestwright` depends on with `features`.
fn list_large_dependencies(features: &str) -> Vec<&'static str> {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--offline", "--package", "nestwright"])
        .args(["--edges", "normal,build", "--prefix", "none"])
        .args(["--features", features])
        // A dependent crate does not get the features that other workspace members enable.
        .env("CARGO_RESOLVER_FEATURE_UNIFICATION", "selected")
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let tree = String::from_utf8(output.stdout).unwrap();
    let packages: Vec<_> = tree
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    LARGE_PACKAGES
        .into_iter()
        .filter(|name| packages.contains(name))
        .collect()
}

#[test]
fn default_build_has_no_parquet_codec_async_or_cloud_code() {
    assert_eq!(list_large_dependencies(""), [""; 0]);
    assert_eq!(list_large_dependencies("stream"), ["futures-core"]);
    assert_eq!(
        list_large_dependencies("files"),
        ["parquet", "zstd", "snap"]
    );
}
