//! Edits in place, links and permissions.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use nestwright::{ErrorKind, Flatten, Recipe, RejectionReason, Rewrite, Setting, UsageReason};

use crate::support::*;

fn set_mode(directory: &TestDirectory, name: &str, mode: u32) {
    fs::set_permissions(directory.resolve_path(name), Permissions::from_mode(mode)).unwrap();
}

fn get_mode(directory: &TestDirectory, name: &str) -> u32 {
    fs::metadata(directory.resolve_path(name)).unwrap().mode() & 0o777
}

#[test]
fn new_file_has_the_mode_of_its_input_and_replaced_file_keeps_its_mode() {
    let directory = create_files(&["in/p=1/x.parquet"]);
    set_mode(&directory, "in/p=1/x.parquet", 0o600);
    set_mode(&directory, "in/p=1", 0o700);
    directory.run_rewrite(&create_swap(), "in", "out").unwrap();
    assert_eq!(get_mode(&directory, "out/p=1"), 0o700);
    assert_eq!(get_mode(&directory, "out/p=1/x.parquet"), 0o600);

    set_mode(&directory, "in/p=1/x.parquet", 0o666);
    directory.run_in_place(&create_swap(), "in").unwrap();
    assert_eq!(get_mode(&directory, "in/p=1/x.parquet"), 0o666);
}

#[test]
fn stale_checksums_and_summaries_are_removed() {
    for input in ["in", "in/p=1/x.parquet"] {
        for patch_footer in [false, true] {
            let directory = create_files(&["in/p=1/x.parquet"]);
            for name in [
                "p=1/.x.parquet.crc",
                "_metadata",
                "._metadata.crc",
                "_SUCCESS",
            ] {
                directory.write(format!("in/{name}"), "");
            }
            let rewrite = create_swap().patch_footer(patch_footer);
            let report = directory.run_in_place(&rewrite, input).unwrap();
            assert_eq!(directory.list_files("in"), ["_SUCCESS", "p=1/x.parquet"]);
            assert_eq!(directory.read_rows("in/p=1/x.parquet"), SWAPPED_ROW);
            assert!(report.warnings[0].ends_with("in/_metadata"), "{report:?}");
        }
    }
}

#[test]
fn failed_edit_of_one_file_keeps_the_summaries() {
    let directory = create_files(&["x.parquet"]);
    directory.write("_metadata", "");
    let rewrite = Rewrite::new(&Recipe::new().drop(["missing"]));
    assert_error_kind!(
        directory.run_in_place(&rewrite, "x.parquet"),
        ErrorKind::Plan(_)
    );
    assert_eq!(directory.list_files(""), ["_metadata", "x.parquet"]);
}

#[test]
fn symbolic_links_are_followed_and_each_file_is_rewritten_once() {
    let directory = create_files(&["in/x.parquet", "outside/y.parquet"]);
    symlink("x.parquet", directory.resolve_path("in/link.parquet")).unwrap();
    symlink("../outside", directory.resolve_path("in/linked_directory")).unwrap();
    assert_eq!(
        directory.run_in_place(&create_swap(), "in").unwrap().files,
        2
    );
    assert_eq!(directory.read_rows("in/x.parquet"), SWAPPED_ROW);
    assert_eq!(directory.read_rows("outside/y.parquet"), SWAPPED_ROW);

    let error =
        assert_exists(directory.run_rewrite(&create_swap(), "in/x.parquet", "in/link.parquet"));
    assert!(error.hint().unwrap().contains_setting(Setting::InPlace));
    let rewrite = create_swap().overwrite(true);
    directory
        .run_rewrite(&rewrite, "in/x.parquet", "in/link.parquet")
        .unwrap();
    assert!(directory.resolve_path("in/link.parquet").is_symlink());
    assert_eq!(directory.read_rows("in/x.parquet"), ROW);
}

#[test]
fn output_that_resolves_to_an_input_is_rejected() {
    let directory = create_files(&["in/p=1/x.parquet"]);
    fs::create_dir(directory.resolve_path("out")).unwrap();
    symlink("../in/p=1", directory.resolve_path("out/p=1")).unwrap();
    assert_error_kind!(
        directory.run_rewrite(&create_swap().overwrite(true), "in", "out"),
        ErrorKind::Rejected(RejectionReason::AliasedOutput { resolved_path })
            if resolved_path.ends_with("in/p=1/x.parquet"),
    );
    directory.assert_files("in", &["p=1/x.parquet"], ROW);
}

#[test]
fn hard_links_are_rejected() {
    let directory = create_files(&["in/1.parquet", "in/2.parquet"]);
    let link = directory.resolve_path("backup.parquet");
    fs::hard_link(directory.resolve_path("in/2.parquet"), link).unwrap();
    for input in ["in", "in/2.parquet"] {
        for patch_footer in [false, true] {
            let result = directory.run_in_place(&create_swap().patch_footer(patch_footer), input);
            let error = assert_rejected(result, RejectionReason::HardLinks);
            assert_error_file(&error, "2.parquet");
        }
    }
    directory.assert_files("in", &["1.parquet", "2.parquet"], ROW);
}

#[test]
fn footer_patch_only_appends() {
    let directory = create_files(&["x.parquet"]);
    let get_inode = || {
        fs::metadata(directory.resolve_path("x.parquet"))
            .unwrap()
            .ino()
    };
    let rewrite = create_swap().patch_footer(true).verify(true);
    for expected_rows in [SWAPPED_ROW, ROW] {
        let old_content = directory.read("x.parquet");
        let old_inode = get_inode();
        let report = directory.run_in_place(&rewrite, "x.parquet").unwrap();
        let new_content = directory.read("x.parquet");
        assert!(new_content.starts_with(&old_content));
        assert_eq!(report.output_bytes, new_content.len() as u64);
        assert_eq!(get_inode(), old_inode);
        directory.assert_files(".", &["x.parquet"], expected_rows);
    }
}

#[test]
fn footer_patch_is_rejected_for_all_files_unless_every_column_is_copied() {
    let directory = create_files(&["in/1.parquet"]);
    directory.write_rows("in/2.parquet", r#"{"a":1,"b":{"c":2}}"#);
    let old_content = directory.read("in/1.parquet");
    for recipe in [
        Recipe::new().drop(["a"]),
        Recipe::new().select(["b", "a"]),
        Recipe::new().flatten(Flatten::new()),
    ] {
        let rewrite = Rewrite::new(&recipe).patch_footer(true);
        let error = directory.run_in_place(&rewrite, "in").unwrap_err();
        let schema_errors = match error.kind() {
            ErrorKind::Plans(errors) => errors.as_slice(),
            _ => std::slice::from_ref(&error),
        };
        for error in schema_errors {
            assert!(matches!(error.kind(), ErrorKind::Parquet(_)), "{error:?}");
            assert!(error.hint().unwrap().contains_setting(Setting::PatchFooter));
        }
    }
    let result = directory.run_rewrite(&create_swap().patch_footer(true), "in", "out");
    let error = assert_usage_error(result, UsageReason::PatchWithOutput);
    assert!(error.hint().unwrap().contains_setting(Setting::InPlace));
    assert_eq!(directory.read("in/1.parquet"), old_content);
    assert_eq!(directory.list_files("in"), ["1.parquet", "2.parquet"]);
}
