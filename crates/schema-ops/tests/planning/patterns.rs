//! Name patterns such as `*_at`.

use nestwright_schema_ops::{ErrorKind, Flatten, Recipe, Setting};
use serde_json::json;

use crate::support::{ErrorAssertions, IntoRecipe, assert_output, assert_rejected};

#[test]
fn star_stands_for_any_text_in_a_name() {
    let ddl = "a int, aa int, aba int, abc int, été int";
    assert_output(ddl, "keep a*", "a, aa, aba, abc");
    assert_output(ddl, "keep a*a", "aa, aba");
    assert_output(ddl, "keep *b*", "aba, abc");
    assert_output(ddl, "keep *a*a*, é**é", "aa, aba, été");
    assert_rejected(ddl, "keep *z", ErrorKind::NotFound).assert_path("*z");
}

#[test]
fn patterns_apply_at_any_depth_and_in_each_selecting_step() {
    let ddl = "id int, born_at int, l array<struct<work_email: int, sent_at: int>>";
    assert_output(ddl, "drop **.*email*", "id, born_at, l[{sent_at}]");
    assert_output(ddl, "select *_at, l*.*_at", "born_at, sent_at[]");
    assert_output(ddl, "drop l; cast *_at=bigint", "id, born_at:Int64");
    assert_output(ddl, "drop l; nest t=*_at", "id, t{born_at}!");
}

#[test]
fn pattern_does_not_match_the_key_or_value_of_a_map() {
    let ddl = "m map<int, struct<api_key: int, n: int>>";
    assert_output(ddl, "drop **.*key*", "m<key!, value{n}>");
}

#[test]
fn exact_name_takes_precedence_and_backticks_disable_patterns() {
    assert_output("`a*` int, ab int, `A*` int", "drop a*", "ab, A*");
    assert_output(
        "`s*` struct<ab: int, c: int>, st int",
        "drop s*.a*",
        "s*{c}, st",
    );
    assert_rejected("ab int", "drop `a*`", ErrorKind::NotFound).assert_path("`a*`");
    assert_rejected("`a*` int, `a*` int", "drop a*", ErrorKind::Ambiguous);
}

#[test]
fn steps_that_give_a_new_name_have_no_patterns() {
    for flag in ["rename a*=x", "copy a*=x", "select a*=x", "add a*.x=int"] {
        assert_rejected("ab struct<c: int>", flag, ErrorKind::NotFound).assert_path("`a*`");
    }
    let flatten = Recipe::new().flatten(Flatten::new().name("s.a*", "x"));
    assert_rejected("s struct<ab: int>", flatten, ErrorKind::NotFound);
    assert_output("ab int", "rename-if-exists a*=x", "ab");
    assert_output("ab int", "add a*=int; rename a*=x", "ab, x");
}

#[test]
fn pattern_rejects_near_miss_in_letter_case() {
    let ddl = "email int, workEmail int, id int";
    for flag in ["drop *email*", "drop-if-exists **.*email*", "keep *email"] {
        assert_rejected(ddl, flag, ErrorKind::Ambiguous)
            .assert_message_contains("workEmail")
            .assert_hint_setting(Setting::IgnoreCase);
    }
    assert_rejected(
        "workEmail int",
        "drop-if-exists *email*",
        ErrorKind::NotFound,
    )
    .assert_hint_setting(Setting::IgnoreCase);
    assert_output(ddl, "drop *email*".into_recipe().ignore_case(true), "id");
    assert_output(ddl, "drop *email*, *Email*", "id");
}

#[test]
fn serialized_recipe_distinguishes_patterns_from_names() {
    let recipe = "select a*, `b*`, c*=d; rename e*=f".into_recipe();
    assert_eq!(
        recipe.to_json_with_placeholders(),
        json!({"steps": [{"select": ["a*", "`b*`", "`c*`=d"]}, {"rename": ["`e*`=f"]}]})
    );
}
