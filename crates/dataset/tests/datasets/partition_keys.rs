//! Steps that rename, drop, omit or shadow partition keys.

use nestwright::text::parse_ddl;
use nestwright::{Conform, ErrorKind, Flatten, Recipe, RejectionReason, Rewrite, StepRef, Style};

use crate::support::*;

/// Returns the reason for an output column `column` that shadows the key `year`.
fn create_shadowing_reason(column: &str) -> RejectionReason {
    RejectionReason::ColumnNamedAsPartitionKey {
        column: column.into(),
        key: "year".into(),
    }
}

#[test]
fn renaming_a_key_renames_the_directories() {
    let directory = create_files(&["in/year=1/k=v/x.parquet"]);
    let cases = [
        (
            Recipe::new().rename([("year", "y"), ("a", "c")]),
            "y=1/k=v/x.parquet",
            r#"{"c":1,"b":2}"#,
        ),
        (
            Recipe::new().rename_all(Style::Upper),
            "YEAR=1/K=v/x.parquet",
            r#"{"A":1,"B":2}"#,
        ),
        (
            Recipe::new()
                .ignore_case(true)
                .rename([("YEAR", "y"), ("A", "c")]),
            "y=1/k=v/x.parquet",
            r#"{"c":1,"b":2}"#,
        ),
    ];
    for (index, (recipe, expected_name, expected_rows)) in cases.into_iter().enumerate() {
        let output = format!("out{index}");
        directory
            .run_rewrite(&Rewrite::new(&recipe), "in", &output)
            .unwrap();
        directory.assert_files(&output, &[expected_name], expected_rows);
    }
}

#[test]
fn steps_may_list_the_keys() {
    let directory = create_files(&["in/year=1/k=v/x.parquet"]);
    let conform = |ddl| Conform::new(parse_ddl(ddl).unwrap());
    let renamed_key = Recipe::new().rename([("year", "y")]);
    let cases = [
        (
            Recipe::new().select(["b", "k", "year"]),
            "year=1/k=v",
            r#"{"b":2}"#,
        ),
        (
            Recipe::new().keep(["a", "year", "k"]),
            "year=1/k=v",
            r#"{"a":1}"#,
        ),
        (
            Recipe::new().names(["c", "d", "y", "k"]),
            "y=1/k=v",
            r#"{"c":1,"d":2}"#,
        ),
        (
            Recipe::new().conform(conform("b long, a long, year int, k string")),
            "year=1/k=v",
            r#"{"b":2,"a":1}"#,
        ),
        (
            renamed_key.conform(conform("a long, b long, y int, k string")),
            "y=1/k=v",
            ROW,
        ),
    ];
    for (index, (recipe, expected_directory, expected_rows)) in cases.into_iter().enumerate() {
        let output = format!("out{index}");
        let report = directory
            .run_rewrite(&Rewrite::new(&recipe), "in", &output)
            .unwrap();
        directory.assert_files(
            &output,
            &[format!("{expected_directory}/x.parquet")],
            expected_rows,
        );
        assert_eq!(
            (report.warnings.len(), report.schemas[0].filled.len()),
            (0, 0),
            "{report:?}"
        );
    }
}

#[test]
fn invalid_uses_of_a_key_are_rejected() {
    let directory = create_files(&["in/year=1/k=v/x.parquet"]);
    let run_recipe = |recipe: Recipe| directory.run_rewrite(&Rewrite::new(&recipe), "in", "out");
    assert_error_kind!(
        run_recipe(Recipe::new().rename([("year", "y"), ("typo", "c")])),
        ErrorKind::Plan(error) if error.path() == Some("typo"),
    );
    assert_rejected(
        run_recipe(Recipe::new().cast([("year", "int")])),
        RejectionReason::PartitionKeyInStep {
            step: Some(StepRef {
                number: 1,
                name: "cast",
            }),
            key: "year".into(),
        },
    );
    assert_rejected(
        run_recipe(Recipe::new().rename([("year", "../up")])),
        RejectionReason::InvalidPartitionKeyName {
            key: "year".into(),
            new_name: "../up".into(),
        },
    );
    assert_rejected(
        run_recipe(Recipe::new().rename([("a", "year")])),
        create_shadowing_reason("year"),
    );
    assert_rejected(
        directory.run_in_place(&Rewrite::new(&Recipe::new().rename([("year", "y")])), "in"),
        RejectionReason::PartitionKeyRenamedInPlace {
            key: "year".into(),
            new_name: "y".into(),
        },
    );
    assert!(!directory.resolve_path("out").exists());
}

#[test]
fn new_column_with_the_name_of_a_key_is_rejected() {
    let directory = create_files(&["in/year=2025/month=1/1.parquet", "flat/1.parquet"]);
    for input in [
        "in",
        "in/year=2025",
        "in/year=2025/month=1",
        "in/year=2025/month=1/1.parquet",
    ] {
        for name in ["year", "Year"] {
            for recipe in [
                Recipe::new().rename([("a", name)]),
                Recipe::new().add(name, "int"),
            ] {
                let result = directory.run_in_place(&Rewrite::new(&recipe), input);
                assert_rejected(result, create_shadowing_reason(name));
            }
        }
    }
    directory.assert_files("in", &["year=2025/month=1/1.parquet"], ROW);

    let rewrite = Rewrite::new(&Recipe::new().rename([("a", "year")]));
    let result = directory.run_rewrite(&rewrite, "flat", "out/year=2025");
    assert_rejected(result, create_shadowing_reason("year"));
    directory
        .run_rewrite(&rewrite, "in/year=2025", "out")
        .unwrap();
}

#[test]
fn existing_column_with_the_name_of_a_key_is_kept() {
    let directory = create_files(&["in/A=1/1.parquet", "in/b=2/2.parquet"]);
    let rewrite = Rewrite::new(&Recipe::new().flatten(Flatten::new()));
    directory.run_in_place(&rewrite, "in").unwrap();
    directory.assert_files("in", &["A=1/1.parquet", "b=2/2.parquet"], ROW);
}

#[test]
fn keys_are_percent_decoded() {
    let directory = create_files(&["in/my%20key=1%2F2/1.parquet"]);
    for (output, recipe, expected_name) in [
        (
            "snake",
            Recipe::new().rename_all(Style::Snake),
            "my_key=1%2F2/1.parquet",
        ),
        (
            "renamed",
            Recipe::new().rename([("`my key`", "k")]),
            "k=1%2F2/1.parquet",
        ),
        ("unchanged", Recipe::new(), "my%20key=1%2F2/1.parquet"),
    ] {
        directory
            .run_rewrite(&Rewrite::new(&recipe), "in", output)
            .unwrap();
        directory.assert_files(output, &[expected_name], ROW);
    }
}

#[test]
fn drop_that_matches_a_key_is_rejected() {
    let directory = create_files(&["in/a=secret/1.parquet"]);
    for (earlier_steps, path) in [
        (Recipe::new(), "a"),
        (Recipe::new(), "**.a"),
        (Recipe::new(), "**.A"),
        (Recipe::new().rename([("a", "c")]), "c"),
    ] {
        let expected = RejectionReason::PartitionKeyDropped {
            step: StepRef {
                number: earlier_steps.steps().len() + 1,
                name: "drop",
            },
            path: path.into(),
            key: "a".into(),
        };
        let rewrite = Rewrite::new(&earlier_steps.drop([path]));
        assert_rejected(
            directory.run_rewrite(&rewrite, "in", "out"),
            expected.clone(),
        );
        for input in ["in/a=secret", "in/a=secret/1.parquet"] {
            assert_rejected(directory.run_in_place(&rewrite, input), expected.clone());
        }
    }
    assert!(directory.list_files("out").is_empty());

    let rewrite = Rewrite::new(&Recipe::new().drop(["a"]));
    directory
        .run_rewrite(&rewrite, "in/a=secret", "out")
        .unwrap();
    directory.assert_files("out", &["1.parquet"], r#"{"b":2}"#);
}

#[test]
fn projection_that_omits_a_key_warns() {
    let directory = create_files(&["in/email=x/a=1/1.parquet"]);
    for recipe in [Recipe::new().keep(["a"]), Recipe::new().select(["a"])] {
        let rewrite = Rewrite::new(&recipe).overwrite(true);
        let report = directory.run_rewrite(&rewrite, "in", "out").unwrap();
        assert_eq!(report.warnings.len(), 1, "{report:?}");
        assert!(report.warnings[0].contains("key email"), "{report:?}");
        directory.assert_files("out", &["email=x/a=1/1.parquet"], r#"{"a":1}"#);
    }
}
