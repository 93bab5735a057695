//! Checks that every step is registered, documented and consistent with its declaration.

use std::collections::BTreeSet;

use nestwright_schema_ops::{
    Argument, ArgumentError, ErrorKind, Hint, HintPart, OptionKind, Recipe, Setting, Step,
    StepOptions, hint, list_step_options, list_steps,
};
use serde_json::json;

use crate::support::{IntoRecipe, parse_schema};

const CRATE_DIRECTORY: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn every_step_file_is_registered() {
    let mut file_names = BTreeSet::new();
    for entry in std::fs::read_dir(format!("{CRATE_DIRECTORY}/src/step")).unwrap() {
        let path = entry.unwrap().path();
        file_names.insert(path.file_stem().unwrap().display().to_string());
    }
    file_names.remove("mod");
    let step_names: BTreeSet<_> = list_steps()
        .map(|syntax| syntax.name.replace('-', "_"))
        .collect();
    assert_eq!(
        step_names.len(),
        list_steps().count(),
        "duplicate step names"
    );
    let is_registered = |file_name: &&String| {
        let mut names = step_names.iter();
        names.any(|name| name.starts_with(file_name.as_str()))
    };
    let unmatched: Vec<_> = file_names
        .iter()
        .filter(|name| !is_registered(name))
        .collect();
    assert!(
        unmatched.is_empty(),
        "each file in src/step must register a step that starts with its name: {unmatched:?}"
    );
}

#[test]
fn every_step_and_option_is_documented() {
    let manual = std::fs::read_to_string(format!("{CRATE_DIRECTORY}/../../docs/steps.md")).unwrap();
    // Returns whether `text` has the code span `--NAME`, with or without a value.
    let has_flag = |text: &str, name: &str| {
        ["`", " ", "["]
            .iter()
            .any(|end| text.contains(&format!("`--{name}{end}")))
    };
    for syntax in list_steps().filter(|syntax| syntax.has_text_form()) {
        let name = syntax.name;
        let is_table_row = |line: &&str| line.starts_with('|');
        let mut first_cells = manual
            .lines()
            .filter(is_table_row)
            .filter_map(|row| row.split('|').nth(1));
        assert!(
            first_cells.any(|cell| has_flag(cell, name)),
            "docs/steps.md has no table row for --{name}"
        );
    }
    for option in list_step_options() {
        let name = option.name;
        let is_documented = match option.kind {
            OptionKind::Structured => manual.contains(&format!("`{name}`")),
            _ => has_flag(&manual, name),
        };
        assert!(is_documented, "docs/steps.md lacks the option {name}");
    }
}

#[test]
fn option_names_are_unique() {
    let mut names: BTreeSet<_> = list_steps().map(|syntax| syntax.name).collect();
    names.extend(["ignore-case", "recipe"]);
    for option in list_step_options() {
        assert!(names.insert(option.name), "{} is also a step", option.name);
        let options = list_steps().flat_map(|syntax| syntax.options);
        for other in options.filter(|other| other.name == option.name) {
            assert_eq!(
                (other.help, other.kind, other.scope),
                (option.help, option.kind, option.scope)
            );
        }
    }
}

#[test]
fn example_of_every_step_parses_and_round_trips() {
    for syntax in list_steps().filter(|syntax| syntax.has_text_form()) {
        let mut text = format!("[[steps]]\n{} = {}\n", syntax.name, syntax.example);
        // A text option may be required.
        for option in syntax.options {
            if option.kind == OptionKind::Text {
                text += &format!("{} = '_'\n", option.name);
            }
        }
        let load_schema = |_: &str| Ok::<_, String>(parse_schema("a int"));
        let recipe = Recipe::from_toml(&text, load_schema).unwrap();
        assert_eq!(recipe.steps()[0].name(), syntax.name);
        let document = serde_json::to_value(&recipe).unwrap();
        let restored: Recipe = serde_json::from_value(document).unwrap();
        assert_eq!(
            format!("{:?}", restored.steps()),
            format!("{:?}", recipe.steps())
        );
    }
}

#[test]
fn flag_with_unknown_name_or_wrong_value_count_is_rejected() {
    for (name, values) in [
        ("unknown", &["a"][..]),
        ("rename-with", &[]),
        ("drop", &[]),
        ("rename-regex", &["a"]),
        ("flatten", &["a", "b"]),
    ] {
        let result = Step::parse_flag(name, values, &StepOptions::new(), |_| Err("no files"));
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Syntax, "{name}");
    }
}

#[test]
fn binding_arguments_are_checked() {
    let path = || Argument::Text("a".into());
    let build_explode = |positional, keyword: &str, value: &str| {
        let keywords = vec![(keyword.into(), Argument::Scalar(value.into()))];
        Step::from_arguments("explode", positional, keywords)
    };
    let step = build_explode(vec![path()], "drop-empty", "True").unwrap();
    assert_eq!(
        Recipe::new().with_step(step).to_json_with_placeholders(),
        json!({"steps": [{"explode": "a", "drop-empty": true}]})
    );
    for result in [
        build_explode(vec![], "drop-empty", "True"),
        Step::from_arguments("unflatten", vec![path(), path()], vec![]),
        build_explode(vec![path()], "drop-empty", "1"),
        build_explode(vec![path()], "lossy", "True"),
        Step::from_arguments("unknown", vec![], vec![]),
    ] {
        assert!(
            matches!(result, Err(ArgumentError::Signature(_))),
            "{result:?}"
        );
    }
    let result = Step::from_arguments("rename-all", vec![path()], vec![]);
    assert!(matches!(result, Err(ArgumentError::Value(_))), "{result:?}");
}

#[test]
fn steps_report_their_properties() {
    let recipe = "rename a=b; rename-all upper; names x; keep a; select a; drop a,b; cast a=int; \
                  conform a int; add a=int; flatten"
        .into_recipe();
    let list_names = |predicate: fn(&Step) -> bool| -> Vec<_> {
        let steps = recipe.steps().iter().filter(|step| predicate(step));
        steps.map(Step::name).collect()
    };
    assert_eq!(list_names(Step::selects_columns), ["keep", "select"]);
    assert_eq!(list_names(Step::specifies_types), ["cast", "conform"]);
    assert_eq!(
        list_names(|step| !step.dropped_paths().is_empty()),
        ["drop"]
    );
    assert_eq!(recipe.steps()[5].dropped_paths(), ["a", "b"]);
    assert_eq!(
        recipe
            .map_steps(Step::to_optional_rename)
            .to_json_with_placeholders(),
        json!({"steps": [{"rename-if-exists": ["a=b"]}, {"rename-all": "upper"}]})
    );
}

#[test]
fn hint_parts_round_trip_through_serde() {
    let hint = hint!("use ", Setting::Step("drop"), " or ", Setting::ExtraKeep);
    let json = serde_json::to_string(hint.parts()).unwrap();
    let parts: Vec<HintPart> = serde_json::from_str(&json).unwrap();
    assert_eq!(Hint::new(parts), hint);
}
