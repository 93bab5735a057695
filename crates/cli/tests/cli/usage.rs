//! Help text and invalid command lines.

use crate::test_directory::TestDirectory;

#[test]
fn help_starts_with_valid_examples() {
    let directory = TestDirectory::new();
    for command in ["", "schema", "head", "rewrite", "diff"] {
        let help = directory.run_ok(&format!("nestwright {command} --help"));
        assert_eq!(help.lines().nth(2), Some("Examples:"), "{help}");
        for example in help
            .lines()
            .filter(|line| line.starts_with("  nestwright ") && !line.contains("://"))
        {
            // The inputs do not exist, which is detected only after the arguments have been parsed.
            let stderr = directory.run(example).stderr;
            assert!(stderr.contains("no such file"), "{example}\n{stderr}");
        }
    }
    assert_eq!(
        directory.run_ok("nestwright --version"),
        format!("nestwright {}\n", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn usage_errors_suggest_correction() {
    let directory = TestDirectory::new();
    for (arguments, expected_fragment) in [
        ("", "Examples:"),
        ("rewirte people.parquet", "'rewrite'"),
        ("flatten people.parquet", "-o OUTPUT --flatten"),
        ("people.parquet", "nestwright head people.parquet"),
        (
            "head people.parquet -o out.parquet",
            "only nestwright rewrite",
        ),
        ("head people.parquet -25", "-n 25"),
        ("schema people.parquet --json", "--format json"),
        ("rewrite people.parquet --flatten", "--in-place"),
        (
            "rewrite people.parquet out.parquet --flatten",
            "specify the output with -o",
        ),
        (
            "rewrite people.parquet -o out.parquet --in-place",
            "cannot be used with",
        ),
        (
            "rewrite people.parquet -o out.parquet --patch-footer",
            "--in-place",
        ),
        ("rewrite people.parquet -o out.parquet --jobs 0", "--jobs"),
        (
            "rewrite people.parquet -o out.parquet --compression zip",
            "zstd",
        ),
        (
            "rewrite people.parquet -o - --to jsonl --json",
            "standard output",
        ),
        ("rewrite testdata/*.parquet -o out/", "a quoted glob"),
        ("head people.parquet --flaten", "'--flatten'"),
        ("head people.parquet --flatten name", "--flatten=name"),
        (
            "head people.parquet --flatten --separator '->'",
            "--separator=->",
        ),
        ("head people.parquet --rename dob born", "--rename dob=born"),
        ("head people.parquet --rename dob", "="),
        ("head people.parquet --drop dob gender", "commas"),
        ("head people.parquet --add n=int default 5", "quotes"),
        ("head people.parquet --cast dob=strng", "strng"),
        ("head people.parquet --rename-all kebab", "snake"),
        ("head people.parquet --rename-regex '(' x", "("),
        ("head people.parquet --rename-regex '-x' y", "[-]"),
        ("head people.parquet --unflatten", "separator"),
        (
            "head people.parquet --leaf-names",
            "--leaf-names does nothing without --flatten",
        ),
        ("head people.parquet --drop dob --lossy", "--cast"),
        ("head people.parquet -n many", "many"),
        ("schema people.parquet --format yaml", "ddl"),
        ("diff people.parquet", "required"),
        ("completions cmd", "bash"),
    ] {
        directory.assert_fails(2, &format!("nestwright {arguments}"), &[expected_fragment]);
    }
}

#[test]
fn completions_include_steps() {
    let directory = TestDirectory::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = directory.run_ok(&format!("nestwright completions {shell}"));
        assert!(
            script.contains("rename-if-exists") && !script.contains('\0'),
            "{shell}"
        );
    }
}
