//! The steps that only rename fields.

use nestwright_schema_ops::{ErrorKind, OnCollision, PositionalBindings, Recipe, Setting, Style};

use crate::support::{ErrorAssertions, assert_output, assert_rejected, parse_schema};

#[test]
fn rename_applies_simultaneously_at_any_depth() {
    assert_output("a int, b string", "rename a=b, b=a", "b, a:Utf8");
    assert_output(
        "s struct<a: int comment '#2'>",
        "rename s=t,s.a=b",
        "t{b#2}",
    );
    assert_output(
        "l array<struct<a: int>>, m map<int, struct<a: int>>",
        "rename l.a=b,m.value.a=c",
        "l[{b}], m<key!, value{c}>",
    );
    assert_output(
        "id int, s struct<id: int>",
        "rename **.id=key",
        "key, s{key}",
    );
    assert_rejected("a int, b int", "rename a=b", ErrorKind::Collision)
        .assert_path("b")
        .assert_message_contains("a and b");
    assert_rejected("a int", "rename a=b,a=c", ErrorKind::Ambiguous).assert_path("a");
    assert_rejected("m map<int, int>", "rename m.key=k", ErrorKind::Type).assert_path("m.key");
}

#[test]
fn rename_if_exists_ignores_missing_paths() {
    assert_output("a int", "rename-if-exists b=c,a.x=y,**.z=z,a=d", "d");
}

#[test]
fn duplicate_names_can_only_be_renamed_by_position() {
    assert_rejected("a int, a int", "rename a=x", ErrorKind::Ambiguous)
        .assert_path("a")
        .assert_message_contains("2 fields");
    assert_output("a int, a int", "names x,y", "x, y");
    assert_output("a int, a int, b int", "rename b=c", "a, a, c");
    assert_rejected("a int, b int", "names x", ErrorKind::Mismatch)
        .assert_message_contains("2 columns");
    assert_rejected(
        "a int, b int",
        Recipe::new().to_df(["x", "x"]),
        ErrorKind::Collision,
    )
    .assert_message_contains("a and b");
}

#[test]
fn rename_all_converts_names_to_each_style() {
    let ddl = "`HTTPServer2` int, `user id` int, `_id` int, `ÉtéChaud` int, `1st` int, `%` int";
    for (style, expected) in [
        (
            Style::Snake,
            "http_server2, user_id, _id, été_chaud, 1st, %",
        ),
        (Style::Camel, "httpServer2, userId, _id, étéChaud, 1st, %"),
        (Style::Pascal, "HttpServer2, UserId, _Id, ÉtéChaud, 1st, %"),
        (Style::Lower, "httpserver2, user id, _id, étéchaud, 1st, %"),
        (Style::Upper, "HTTPSERVER2, USER ID, _ID, ÉTÉCHAUD, 1ST, %"),
        (Style::Safe, "HTTPServer2, user_id, _id, ÉtéChaud, _1st, _"),
    ] {
        assert_output(ddl, Recipe::new().rename_all(style), expected);
    }
    assert_output(
        "m map<int, array<struct<a: int>>>",
        "rename-all upper",
        "M<key!, value[{A}]>",
    );
    assert_rejected(
        "s struct<k: int, K: int>",
        "rename-all lower",
        ErrorKind::Collision,
    )
    .assert_message_contains("s.k and s.K");
    assert_rejected("a int", "rename-all kebab", ErrorKind::Syntax).assert_hint_contains("snake");
}

#[test]
fn rename_regex_replaces_matches_and_checks_groups() {
    assert_output(
        "old_a struct<old_b: int>",
        "rename-regex ^old_(.*) ${1}_new",
        "a_new{b_new}",
    );
    assert_output("a int", "rename-regex (?<n>a) $$$n", "$a");
    for replacement in ["$1_x", "$2", "\\1"] {
        let recipe = Recipe::new().rename_regex("(a)", replacement);
        assert_rejected("a int", recipe, ErrorKind::Syntax)
            .assert_message_contains(replacement)
            .assert_hint_contains("${1}");
    }
    assert_rejected("a int", "rename-regex ( x", ErrorKind::Syntax)
        .assert_message_contains("unclosed");
    assert_rejected(
        "a int",
        Recipe::new().rename_regex("a", ""),
        ErrorKind::Mismatch,
    )
    .assert_path("a")
    .assert_message_contains("empty");
}

#[test]
fn rename_with_passes_the_old_path() {
    let recipe = Recipe::new().rename_with(|path| path.join("+") + "2");
    assert_output("s array<struct<a: int>>", recipe, "s2[{s+a2}]");
}

#[test]
fn sql_style_produces_ascii_identifiers_and_is_idempotent() {
    for (name, expected) in [
        ("HTTPServer2", "http_server2"),
        ("Order Total ($)", "order_total"),
        ("_id", "_id"),
        ("1st", "_1st"),
        ("+1", "plus_1"),
        ("reactions_-1", "reactions_minus_1"),
        ("utf-8", "utf_8"),
        ("ÉtéGröße", "ete_grosse"),
        ("имя", "imia"),
        ("%", "_"),
        (&"a".repeat(63), &"a".repeat(63)),
        (&"A".repeat(64), &("a".repeat(54) + "_89b46555")),
    ] {
        let ddl = format!("`{name}` int");
        assert_output(&ddl, "rename-all sql", expected);
        assert_output(&ddl, "rename-all sql; rename-all sql", expected);
    }
}

#[test]
fn computed_names_collide_unless_suffixes_are_allowed() {
    let suffix_sql = || Recipe::new().rename_all_on_collision(Style::Sql, OnCollision::Suffix);
    let ddl = "userId int, user_id int, user_id_2 int, l array<struct<A: int, a: int>>";
    assert_rejected(ddl, "rename-all sql", ErrorKind::Collision)
        .assert_hint_setting(Setting::OnCollisionSuffix);
    assert_output(
        ddl,
        suffix_sql(),
        "user_id_3, user_id, user_id_2, l[{a_2, a}]",
    );

    assert_rejected("a int, a int", "rename-all sql", ErrorKind::Collision).assert_path("a");
    assert_output("a int, a int", suffix_sql(), "a, a_2");

    let longest = "a".repeat(63);
    assert_output(
        &format!("{longest} int, {} int", longest.to_uppercase()),
        suffix_sql(),
        &format!("{longest}, {}_4098b46e", "a".repeat(54)),
    );

    let regex = Recipe::new().rename_regex_on_collision("[0-9]", "", OnCollision::Suffix);
    assert_output("a1 int, a2 int", regex, "a, a_2");
}

#[test]
fn suffixes_must_agree_between_the_schemas_of_a_dataset() {
    let recipe = Recipe::new().rename_all_on_collision(Style::Snake, OnCollision::Suffix);
    let plan_both = |first: &str, second: &str| {
        let mut bindings = PositionalBindings::default();
        recipe.plan_with_bindings(parse_schema(first), &mut bindings)?;
        recipe.plan_with_bindings(parse_schema(second), &mut bindings)
    };
    plan_both("userId int", "UserID int").unwrap();
    plan_both("aB int, `a b` int", "aB int").unwrap();
    for (first, second) in [
        ("aB int, `a b` int", "`a b` int, aB int"),
        ("aB int", "a_b int, aB int"),
        ("a int, A int", "a_2 int"),
        ("a_2 int", "a int, A int"),
    ] {
        let error = plan_both(first, second).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Disagreement, "{error}");
    }
}

#[test]
fn on_collision_is_an_option_in_recipe_files() {
    let text = "[[steps]]\nrename-regex = ['x', '']\non-collision = 'suffix'\n\
                [[steps]]\nrename-all = 'sql'\non-collision = 'suffix'";
    let recipe = Recipe::from_toml(text, |_| Err("no files")).unwrap();
    let restored: Recipe = serde_json::from_value(serde_json::to_value(recipe).unwrap()).unwrap();
    assert_output("a int, ax int, A int", restored, "a, a_2, a_3");
}
