//! Path syntax, wildcards, letter case and suggestions.

use arrow_schema::{DataType, Field};
use nestwright_schema_ops::{ErrorKind, Recipe, Setting};

use crate::support::{
    ErrorAssertions, IntoRecipe, assert_output, assert_rejected, build_schema, parse_schema,
};

#[test]
fn backticks_quote_names() {
    let ddl = "`a.b` int, a struct<b: int>";
    assert_output(ddl, "rename `a.b`=x", "x, a{b}");
    assert_output(ddl, "rename a.b=x", "a.b, a{x}");
    assert_output(
        "`a,=``` int, `*` int, `first name` int",
        "rename `a,=```=`x,y`, `*`=star, first name = n",
        "x,y, star, n",
    );
    let recipe = Recipe::new().with_column_renamed("a.b", "x");
    assert_rejected("`a.b` int", recipe, ErrorKind::NotFound)
        .assert_path("a.b")
        .assert_hint_contains("did you mean `a.b`?")
        .assert_hint_contains("backticks");
    assert_rejected(ddl, "rename a.b=a.c", ErrorKind::Syntax)
        .assert_hint_contains("write c, or `a.c`");
}

#[test]
fn malformed_items_are_syntax_errors() {
    for flag in [
        "rename a",
        "rename a=",
        "rename =b",
        "rename a=b,",
        "rename a=b=c",
        "drop a..b",
        "drop `a",
        "drop a`b`",
    ] {
        assert_rejected("a int", flag, ErrorKind::Syntax);
    }
}

#[test]
fn missing_path_error_has_step_path_and_suggestion() {
    let error = assert_rejected("s struct<a: int>", "rename s.aa=b", ErrorKind::NotFound);
    error.assert_path("s.aa");
    assert_eq!(error.hint().as_deref(), Some("did you mean s.a?"));
    let step = error.step().unwrap();
    assert_eq!((step.number, step.name), (1, "rename"));
}

#[test]
fn hint_depends_on_why_the_path_is_missing() {
    for (ddl, flags, expected_hint) in [
        ("s struct<city: int>", "drop city", "did you mean s.city?"),
        ("a int, b int", "drop zzz", "the schema has a, b"),
        (
            "n struct<first: int, last: int>",
            "flatten; drop n.first",
            "did you mean n_first?",
        ),
        (
            "firstname int, lastname int",
            "drop fristname",
            "did you mean firstname?",
        ),
        (
            "l array<struct<a: int>>",
            "drop l[0].a",
            "no brackets: write l",
        ),
        ("a int", "drop a.b", "a has the type int"),
        ("a_1 int", "rename a_*=b", "not a pattern"),
    ] {
        assert_rejected(ddl, flags, ErrorKind::NotFound).assert_hint_contains(expected_hint);
    }
    assert_rejected("a int", "drop **.b", ErrorKind::NotFound).assert_path("**.b");
}

#[test]
fn letter_case_is_significant_unless_ignored() {
    let rename_ignoring_case = |path: &str| Recipe::new().rename([(path, "x")]).ignore_case(true);
    assert_output("k int, K int", "rename k=x", "x, K");
    assert_output("k int, K int", rename_ignoring_case("K"), "k, x");
    assert_output("S struct<Été: int>", rename_ignoring_case("s.éTÉ"), "S{x}");
    assert_rejected(
        "ab int, AB int",
        rename_ignoring_case("Ab"),
        ErrorKind::Ambiguous,
    )
    .assert_path("Ab");
    assert_rejected(
        "userId int",
        "rename-if-exists userid=x",
        ErrorKind::NotFound,
    )
    .assert_hint_contains("did you mean userId?")
    .assert_hint_setting(Setting::IgnoreCase);
    assert_rejected(
        "s struct<ID: int>",
        "rename-if-exists **.id=x",
        ErrorKind::NotFound,
    )
    .assert_hint_contains("did you mean s.ID?")
    .assert_hint_setting(Setting::IgnoreCase);

    let reset = rename_ignoring_case("A")
        .then(Recipe::new().drop(["b"]))
        .ignore_case(false);
    assert_rejected("a int, B int", reset, ErrorKind::NotFound).assert_path("A");
    let appended = Recipe::new().then(rename_ignoring_case("A")).drop(["B"]);
    assert_output("a int, B int", appended, "x");
}

#[test]
fn wildcards_pass_through_lists_and_maps() {
    let ddl = "a struct<a: struct<b: int>, l: array<struct<b: int>>>, m map<int, struct<b: int>>";
    assert_output(ddl, "rename **.b=x", "a{a{x}, l[{x}]}, m<key!, value{x}>");
    assert_output(ddl, "rename a.*.b=x", "a{a{x}, l[{x}]}, m<key!, value{b}>");
    assert_output(ddl, "rename **.a=x", "x{x{b}, l[{b}]}, m<key!, value{b}>");
    // A final `**` matches a list as a whole, and matches each field once.
    assert_output(ddl, "select **.a.**", "b, l[{b}]");
    assert_output(ddl, "select a.l.**", "b[]");
}

#[test]
fn wildcard_rejects_near_miss_in_another_struct() {
    let ddl = "s struct<email: int>, t struct<Email: int>";
    assert_rejected(ddl, "rename **.email=x", ErrorKind::Ambiguous)
        .assert_path("**.email")
        .assert_message_contains("t.Email")
        .assert_hint_setting(Setting::IgnoreCase);
    assert_output(ddl, "rename **.email=x, t.Email=y", "s{x}, t{y}");
}

#[test]
fn wildcard_drop_rejects_or_removes_sibling_in_another_case() {
    let ddl = "email int, Email int, z int";
    assert_output(ddl, "rename **.email=x", "x, Email, z");
    assert_rejected(ddl, "drop **.email", ErrorKind::Ambiguous)
        .assert_message_contains("match Email");
    assert_output(ddl, "drop **.email".into_recipe().ignore_case(true), "z");
}

#[test]
fn wildcard_drop_rejects_match_inside_a_leaf() {
    let storage = parse_schema("inner struct<Email: int>").fields().clone();
    let extension = Field::new_struct("e", storage, true)
        .with_metadata([("ARROW:extension:name", "example.user")]);
    let schema = build_schema([Field::new("email", DataType::Int32, true), extension]);
    let error = "drop **.email"
        .into_recipe()
        .plan(schema.clone())
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Type);
    error
        .assert_path("e")
        .assert_message_contains("inner.Email");
    assert!("drop **.email, e".into_recipe().plan(schema).is_ok());
}
