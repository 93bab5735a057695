//! Paths that may be missing in the steps that remove values.

use arrow_schema::{DataType, Field, SchemaRef};
use nestwright_schema_ops::annotation::{JSON_EXTENSION, VARIANT_EXTENSION};
use nestwright_schema_ops::plan::Note;
use nestwright_schema_ops::{Error, ErrorKind, PathMatches, PositionalBindings, Setting};

use crate::support::{
    ErrorAssertions, IntoRecipe, assert_output, assert_rejected, build_schema, parse_schema,
};

#[test]
fn drop_if_exists_ignores_missing_paths() {
    let ddl = "a int, s struct<b: int>, l array<struct<c: int, d: int>>";
    assert_output(
        ddl,
        "drop-if-exists x, a.x, **.y, *_at, s.b, l.c",
        "a, l[{d}]",
    );
}

#[test]
fn drop_if_exists_rejects_near_misses() {
    let ddl = "id int, user struct<Email: int, n: int>";
    for flag in ["drop-if-exists user.email", "drop-if-exists **.email"] {
        assert_rejected(ddl, flag, ErrorKind::NotFound).assert_hint_setting(Setting::IgnoreCase);
        assert_output(ddl, flag.into_recipe().ignore_case(true), "id, user{n}");
    }
    assert_output(ddl, "drop-if-exists user.email, user.Email", "id, user{n}");
    assert_rejected("`a.b` int", "drop-if-exists a.b", ErrorKind::NotFound).assert_path("a.b");
}

fn build_opaque_schema() -> SchemaRef {
    let annotate = |field: Field, name: &str| field.with_metadata([("ARROW:extension:name", name)]);
    let json = annotate(Field::new("j", DataType::Utf8, true), JSON_EXTENSION);
    let storage = parse_schema("metadata binary, value binary")
        .fields()
        .clone();
    build_schema([
        json.clone(),
        Field::new_list("l", json, true),
        annotate(Field::new_struct("v", storage, true), VARIANT_EXTENSION),
        parse_schema("m map<string, struct<a: int>>")
            .field(0)
            .clone(),
    ])
}

#[test]
fn path_into_json_variant_or_map_entry_is_rejected() {
    for path in [
        "j.email",
        "j.a.b",
        "j.*",
        "**.j.email",
        "l.email",
        "v.email",
        "v.**.email",
        "m.email",
        "m.*email*",
        "m.home.a",
    ] {
        for step in ["drop-if-exists", "drop"] {
            let recipe = format!("{step} {path}").as_str().into_recipe();
            let result = recipe.allow_missing_paths(true).plan(build_opaque_schema());
            let error = result.expect_err(path);
            assert_eq!(error.kind(), ErrorKind::Type, "{error}");
            error.assert_path(path);
        }
    }
    for paths in ["j.email, j", "m.value.email", "**.email", "*.email"] {
        let recipe = format!("drop-if-exists {paths}").as_str().into_recipe();
        recipe.plan(build_opaque_schema()).expect(paths);
    }
}

/// Plans `flags` for each of `schemas`, and checks that every path matched in one of them.
fn plan_dataset(flags: &str, schemas: &[&str]) -> Result<(), Error> {
    let recipe = flags.into_recipe().allow_missing_paths(true);
    let mut bindings = PositionalBindings::default();
    let mut matches = PathMatches::default();
    for ddl in schemas {
        recipe.plan_with_matches(parse_schema(ddl), &mut bindings, &mut matches)?;
    }
    matches.check_all_matched()
}

#[test]
fn path_needs_a_match_in_one_schema_of_a_dataset() {
    let schemas = ["id int, email int", "id int, phone int", "id int"];
    plan_dataset("drop email, ph*; drop-if-exists x", &schemas).unwrap();

    let error = plan_dataset("drop phone; drop emial, email", &schemas).unwrap_err();
    assert_eq!(
        (error.kind(), error.mistakes().len()),
        (ErrorKind::NotFound, 1)
    );
    assert_eq!(error.step().unwrap().number, 2);
    error
        .assert_path("emial")
        .assert_hint_contains("did you mean email?");

    plan_dataset("keep email", &schemas)
        .unwrap_err()
        .assert_path("email");
    plan_dataset("drop email", &["id int, email int", "id int, Email int"])
        .unwrap_err()
        .assert_hint_setting(Setting::IgnoreCase);
}

#[test]
fn wildcard_notes_the_remaining_json_and_variant_fields() {
    let get_notes = |flags: &str| {
        let plan = flags.into_recipe().plan(build_opaque_schema()).unwrap();
        plan.notes().to_vec()
    };
    let expected = ["l", "v"].map(|path| Note::NotSearched { path: path.into() });
    assert_eq!(get_notes("drop-if-exists **.email, j"), expected);
    assert_eq!(get_notes("drop j"), []);
}
