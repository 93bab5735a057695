//! Failures, interruptions and the journal.

use nestwright::{Format, Recipe, RejectionReason, Rewrite};

use crate::support::*;

/// Returns a directory with three files of [`ROW`] in `in`, and their names.
fn create_dataset(extension: &str) -> (TestDirectory, [String; 3]) {
    let names = [1, 2, 3].map(|number| format!("{number}.{extension}"));
    let directory = TestDirectory::new();
    for name in &names {
        directory.write_rows(&format!("in/{name}"), ROW);
    }
    (directory, names)
}

#[test]
fn failed_file_does_not_stop_the_others() {
    let (directory, names) = create_dataset("parquet");
    directory.write("in/2.parquet", "corrupt");
    let error = assert_one_failure(directory.run_in_place(&create_swap(), "in"), "2.parquet");
    assert_eq!(error.report().unwrap().files, 2);
    assert!(
        error.to_string().starts_with("1 of 3 files failed"),
        "{error}"
    );

    directory.write_rows("in/2.parquet", ROW);
    let report = directory
        .run_in_place(&create_swap().resume(true), "in")
        .unwrap();
    assert_eq!((report.files, report.already_done), (1, 2));
    directory.assert_files("in", &names, SWAPPED_ROW);
}

#[test]
fn repeatedly_interrupted_edit_is_applied_once() {
    for (extension, patch_footer) in [
        ("parquet", false),
        ("parquet", true),
        ("jsonl", false),
        ("arrow", false),
    ] {
        let (directory, names) = create_dataset(extension);
        let rewrite = create_swap().patch_footer(patch_footer);
        let resumed_rewrite = rewrite.clone().resume(true);
        assert_cancelled(directory.run_in_place(&cancel_after(1, rewrite), "in"));
        assert_cancelled(directory.run_in_place(&cancel_after(1, resumed_rewrite.clone()), "in"));
        let report = directory.run_in_place(&resumed_rewrite, "in").unwrap();
        assert_eq!((report.files, report.already_done), (1, 2));
        directory.assert_files("in", &names, SWAPPED_ROW);
    }
}

#[test]
fn stamps_of_an_earlier_run_with_the_same_recipe_do_not_count() {
    let (directory, names) = create_dataset("parquet");
    directory.run_in_place(&create_swap(), "in").unwrap();
    assert_cancelled(directory.run_in_place(&cancel_after(1, create_swap()), "in"));
    directory
        .run_in_place(&create_swap().resume(true), "in")
        .unwrap();
    directory.assert_files("in", &names, ROW);
}

#[test]
fn resuming_a_finished_run_changes_nothing() {
    let (directory, names) = create_dataset("parquet");
    directory.run_in_place(&create_swap(), "in").unwrap();
    let rewrite = create_swap().resume(true);
    for input in ["in", "in/1.parquet"] {
        assert_eq!(directory.run_in_place(&rewrite, input).unwrap().files, 0);
    }
    directory.assert_files("in", &names, SWAPPED_ROW);

    let (directory, _) = create_dataset("jsonl");
    assert_rejected(
        directory.run_in_place(&rewrite, "in"),
        RejectionReason::ResumeWithoutStamp {
            format: Format::JsonLines,
        },
    );
}

#[test]
fn unfinished_journal_allows_only_the_same_run() {
    let directory = create_files(&["root/in/1.parquet", "root/in/p=1/2.parquet"]);
    assert_cancelled(directory.run_in_place(&cancel_after(1, create_swap()), "root/in"));
    let resumed_swap = create_swap().resume(true);
    for result in [
        directory.run_in_place(&create_swap(), "root/in"),
        directory.run_rewrite(&create_swap(), "root/in", "out"),
        directory.run_in_place(&resumed_swap, "root"),
        directory.run_in_place(&resumed_swap, "root/in/p=1"),
        directory.run_in_place(&resumed_swap, "root/in/1.parquet"),
    ] {
        let error = assert_rejected(result, RejectionReason::UnfinishedRun);
        assert_error_file(&error, "root/in/.nestwright-dataset.journal");
    }
    for other_rewrite in [
        Rewrite::new(&Recipe::new().drop(["a"])),
        create_swap().patch_footer(true),
    ] {
        let result = directory.run_in_place(&other_rewrite.resume(true), "root/in");
        assert_rejected(result, RejectionReason::JournalMismatch);
    }
    assert_eq!(directory.read_rows("root/in/1.parquet"), SWAPPED_ROW);
    assert_eq!(directory.read_rows("root/in/p=1/2.parquet"), ROW);
}

#[test]
fn naming_functions_are_identified_by_their_plans() {
    let (directory, _) = create_dataset("parquet");
    let append_suffix = |suffix: &'static str| {
        Rewrite::new(&Recipe::new().rename_with(move |path| path.concat() + suffix))
    };
    assert_cancelled(directory.run_in_place(&cancel_after(1, append_suffix("x")), "in"));
    let result = directory.run_in_place(&append_suffix("y").resume(true), "in");
    assert_rejected(result, RejectionReason::JournalMismatch);
    let report = directory
        .run_in_place(&append_suffix("x").resume(true), "in")
        .unwrap();
    assert_eq!(report.files, 2);
}

#[test]
fn output_is_written_again_if_its_input_changed() {
    let (directory, names) = create_dataset("parquet");
    assert_cancelled(directory.run_rewrite(&cancel_after(2, create_swap()), "in", "out"));
    directory.write_rows("in/1.parquet", "{\"a\":5,\"b\":6}\n{\"a\":7,\"b\":8}");
    let report = directory
        .run_rewrite(&create_swap().resume(true), "in", "out")
        .unwrap();
    assert_eq!((report.files, report.already_done), (2, 1));
    assert_eq!(
        directory.read_rows("out/1.parquet"),
        "{\"b\":5,\"a\":6}\n{\"b\":7,\"a\":8}"
    );
    assert_eq!(directory.list_files("out"), names);
}

#[test]
fn footer_patch_is_recovered_from_every_crash_state() {
    const TRAILER_SIZE: usize = 8;
    let directory = create_files(&["x.parquet"]);
    let path = directory.resolve_path("x.parquet");
    let rewrite = create_swap().patch_footer(true);
    let old_content = directory.read("x.parquet");
    rewrite.run_in_place(&path).unwrap();
    let new_content = directory.read("x.parquet");

    let old_trailer = &old_content[old_content.len() - TRAILER_SIZE..];
    let old_footer_length = u32::from_le_bytes(old_trailer[..4].try_into().unwrap());
    let appended_size = new_content.len() - old_content.len();
    let length_to_old_footer = old_footer_length + appended_size as u32;
    let trailer = [length_to_old_footer.to_le_bytes(), *b"PAR1"].concat();
    let new_footer = &new_content[old_content.len()..new_content.len() - TRAILER_SIZE];
    let zeros = vec![0; new_footer.len()];
    // The appended bytes of each state, and whether readers can open it.
    let crash_states = [
        (vec![0; appended_size], false),
        ([&zeros[..], &trailer].concat(), true),
        ([&new_footer[..20], &zeros[20..], &trailer].concat(), true),
        ([new_footer, &trailer].concat(), true),
    ];
    for (appended_bytes, is_readable) in crash_states {
        directory.write("x.parquet", &old_content);
        // A dropped job leaves the journal that a crashed run would.
        drop(rewrite.prepare_in_place(&path).unwrap());
        directory.write("x.parquet", [&old_content[..], &appended_bytes].concat());
        if is_readable {
            assert_eq!(directory.read_rows("x.parquet"), ROW);
        }
        assert_rejected(
            create_swap().run_in_place(&path),
            RejectionReason::UnfinishedRun,
        );
        rewrite.clone().resume(true).run_in_place(&path).unwrap();
        directory.assert_files(".", &["x.parquet"], SWAPPED_ROW);
        assert_eq!(directory.read("x.parquet").len(), new_content.len());
    }
}
