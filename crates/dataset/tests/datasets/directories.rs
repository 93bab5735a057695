//! Directories and globs that are rewritten to another directory.

use nestwright::{
    DiagnosticKind, ErrorKind, Format, Recipe, RejectionReason, Rewrite, TableFormat, UsageReason,
};

use crate::support::*;

#[test]
fn relative_paths_are_kept_and_other_files_are_skipped() {
    let data_names = ["_k=1/000000_0", "at=10%3A30/x/a b.parquet", "top.parquet"];
    let directory = create_files(&["in/_temporary/0/part.parquet", "in/.hidden.parquet"]);
    for name in data_names {
        directory.write_rows(&format!("in/{name}"), ROW);
    }
    for name in ["_SUCCESS", "_metadata", ".top.parquet.crc", "README.md"] {
        directory.write(format!("in/{name}"), "text");
    }
    let report = directory
        .run_rewrite(&create_swap(), "in", "out/nested")
        .unwrap();
    directory.assert_files("out/nested", &data_names, SWAPPED_ROW);
    assert_eq!((report.files, report.rows), (3, 3));
    assert_eq!((report.schemas.len(), report.schemas[0].files), (1, 3));
    let skipped_names: Vec<_> = report
        .warnings
        .iter()
        .map(|warning| warning.rsplit_once(": ").unwrap().1)
        .collect();
    assert_eq!(
        skipped_names,
        [".hidden.parquet, _temporary/0/part.parquet", "README.md"]
    );
}

#[test]
fn hidden_data_files_are_named_in_a_warning() {
    let directory = create_files(&[
        "in/1.parquet",
        "in/_2.parquet",
        "in/_2024/3.parquet",
        "in/4.parquet._COPYING_",
    ]);
    directory.write("in/_SUCCESS", "");
    directory.write("in/_manifest.json", "{}");
    let url = format!("file:{}", directory.resolve_path("in").display());
    let report = create_swap().run_in_place(url).unwrap();
    assert_eq!((report.files, report.warnings.len()), (1, 1), "{report:?}");
    assert!(
        report.warnings[0].ends_with(": _2.parquet, _2024/3.parquet"),
        "{report:?}"
    );
}

#[test]
fn glob_selects_files_and_directories_below_its_literal_prefix() {
    let names = [
        "1.parquet",
        "y=1/2.parquet",
        "y=1/z/3.parquet",
        "y=2/4.parquet",
    ];
    let directory = TestDirectory::new();
    for name in names {
        directory.write_rows(&format!("in/{name}"), ROW);
    }
    let swap = create_swap();
    let cases = [
        ("in/*.parquet", &names[..1]),
        ("in/y=[1]", &names[1..3]),
        ("in/**/*.parquet", &names),
        ("in/{y=2/4,none}.*", &names[3..]),
    ];
    for (index, (glob, expected_names)) in cases.into_iter().enumerate() {
        let output = format!("out{index}");
        directory.run_rewrite(&swap, glob, &output).unwrap();
        directory.assert_files(&output, expected_names, SWAPPED_ROW);
    }
    assert_not_found(directory.run_rewrite(&swap, "in/*.arrow", "out"));
    assert_error_kind!(
        directory.run_rewrite(&swap, "in/y=[1", "out"),
        ErrorKind::Usage(UsageReason::InvalidGlob { pattern, .. }) if pattern == "y=[1",
    );
}

#[test]
fn existing_path_is_not_a_glob() {
    let directory = create_files(&["in[1]/x.parquet"]);
    directory
        .run_rewrite(&create_swap(), "in[1]", "out")
        .unwrap();
    directory.assert_files("out", &["x.parquet"], SWAPPED_ROW);
}

#[test]
fn every_schema_is_planned_before_anything_is_written() {
    let directory = create_files(&["in/1.parquet"]);
    directory.write_rows("in/2.parquet", r#"{"a":1}"#);
    directory.write_rows("in/3.parquet", r#"{"b":1}"#);
    directory.write_rows("in/4.parquet", r#"{"b":2}"#);
    let error = directory
        .run_rewrite(&create_swap(), "in", "out")
        .unwrap_err();
    let ErrorKind::Plans(errors) = error.kind() else {
        panic!("expected several plan errors, found {error:?}");
    };
    let paths_and_file_counts: Vec<_> = errors
        .iter()
        .map(|error| {
            (
                error.path(),
                error.file().unwrap().matches(".parquet").count(),
            )
        })
        .collect();
    assert_eq!(paths_and_file_counts, [(Some("b"), 1), (Some("a"), 2)]);
    assert!(!directory.resolve_path("out").exists());
}

#[test]
fn positional_step_must_bind_the_same_fields_in_every_file() {
    let directory = create_files(&["in/1.parquet"]);
    directory.write_rows("in/2.parquet", SWAPPED_ROW);
    let rewrite = Rewrite::new(&Recipe::new().names(["x", "y"]));
    assert_error_kind!(
        directory.run_rewrite(&rewrite, "in", "out"),
        ErrorKind::Plan(error) if error.kind() == DiagnosticKind::Disagreement,
    );
    assert!(!directory.resolve_path("out").exists());
}

#[test]
fn output_directory_must_contain_only_the_rows_of_this_run() {
    let directory = create_files(&["in/1.parquet", "same/1.parquet", "extra/p=1/000000_0"]);
    let swap = create_swap();
    let overwriting_swap = create_swap().overwrite(true);
    for (input, output) in [
        ("in", "in/out"),
        ("in", "new/../in/out"),
        ("in/**/*.parquet", "in/out"),
    ] {
        let result = directory.run_rewrite(&swap, input, output);
        assert_rejected(result, RejectionReason::OutputInsideInput);
    }
    assert_rejected(
        directory.run_rewrite(&overwriting_swap, "in", "extra"),
        RejectionReason::UnrelatedDataInOutput {
            files: vec!["p=1/000000_0".into()],
        },
    );
    assert_rejected(
        directory.run_rewrite(&overwriting_swap, "in", ""),
        RejectionReason::UnrelatedDataInOutput {
            files: directory.list_files(""),
        },
    );
    assert_rejected(
        directory.run_rewrite(&overwriting_swap, "in", "same/1.parquet"),
        RejectionReason::OutputIsFile,
    );
    assert_exists(directory.run_rewrite(&swap, "in", "in"));
    assert_exists(directory.run_rewrite(&swap, "in", "same"));
    assert_exists(directory.run_rewrite(&create_swap().resume(true), "in", "same"));
    assert_eq!(
        directory.list_files(""),
        ["extra/p=1/000000_0", "in/1.parquet", "same/1.parquet"]
    );

    directory.write("same/_common_metadata", "stale");
    directory
        .run_rewrite(&overwriting_swap, "in", "same")
        .unwrap();
    directory.assert_files("same", &["1.parquet"], SWAPPED_ROW);
    directory
        .run_rewrite(&swap, "in/*.parquet", "in/out")
        .unwrap();
    directory.assert_files("in/out", &["1.parquet"], SWAPPED_ROW);
}

#[test]
fn enclosing_and_nested_tables_are_rejected() {
    let swap = create_swap();
    for (log_file, format) in [
        ("_delta_log/0.json", TableFormat::Delta),
        (".hoodie/hoodie.properties", TableFormat::Hudi),
        ("_spark_metadata/0", TableFormat::SparkStreaming),
        ("metadata/v1.metadata.json", TableFormat::Iceberg),
    ] {
        let directory = create_files(&["root/table/data/x.parquet", "plain/y.parquet"]);
        directory.write(format!("root/table/{log_file}"), "{}");
        for result in [
            directory.run_rewrite(&swap, "root", "out"),
            directory.run_rewrite(&swap, "root/table/data", "out"),
            directory.run_rewrite(&swap, "root/*/data/*.parquet", "out"),
            directory.run_rewrite(&swap, "plain", "root/table/new"),
            directory.run_in_place(&swap, "root/table/data/x.parquet"),
        ] {
            assert_rejected(result, RejectionReason::UnsupportedTable(format));
        }
        if format != TableFormat::Delta {
            let result = directory.run_rewrite(&swap, "root/table", "out");
            assert_rejected(result, RejectionReason::UnsupportedTable(format));
        }
        directory
            .run_rewrite(&swap, "root/table/data/x.parquet", "copy.parquet")
            .unwrap();
    }
}

#[test]
fn json_lines_files_have_one_inferred_schema() {
    let directory = create_files(&["in/1.jsonl"]);
    directory.write("in/2.json", r#"{"a":3,"c":"x"}"#);
    directory
        .run_rewrite(&create_swap().to(Format::Parquet), "in", "out")
        .unwrap();
    assert_eq!(
        directory.read_rows("out/1.parquet"),
        r#"{"b":1,"a":2,"c":null}"#
    );
    assert_eq!(
        directory.read_rows("out/2.parquet"),
        r#"{"b":3,"a":null,"c":"x"}"#
    );
}

#[test]
fn inputs_with_the_same_output_path_are_rejected() {
    let directory = create_files(&["in/1.jsonl", "in/1.ndjson"]);
    assert_rejected(
        directory.run_rewrite(&create_swap().to(Format::Parquet), "in", "out"),
        RejectionReason::DuplicateOutput {
            first_input: "1.jsonl".into(),
            second_input: "1.ndjson".into(),
        },
    );
}

#[test]
fn directory_with_several_formats_requires_an_input_format() {
    let directory = create_files(&["in/1.parquet", "in/manifest.json"]);
    assert_rejected(
        directory.run_rewrite(&create_swap(), "in", "out"),
        RejectionReason::MixedFormats {
            first_file: "1.parquet".into(),
            first_format: Format::Parquet,
            other_file: "manifest.json".into(),
            other_format: Format::JsonLines,
        },
    );
    directory
        .run_rewrite(&create_swap().from(Format::Parquet), "in", "out")
        .unwrap();
    directory.assert_files("out", &["1.parquet"], SWAPPED_ROW);
}
