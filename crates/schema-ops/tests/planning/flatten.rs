//! The `flatten` and `unflatten` steps.

use nestwright_schema_ops::{ErrorKind, Flatten, OnCollision, Recipe, Setting};

use crate::support::{ErrorAssertions, assert_output, assert_rejected};

const USER: &str = "id int, u struct<n: int, g: struct<x: int, y: int>>";

fn build_flatten(options: Flatten) -> Recipe {
    Recipe::new().flatten(options)
}

fn build_unflatten(separator: &str) -> Recipe {
    Recipe::new().unflatten(separator)
}

#[test]
fn flatten_replaces_struct_with_its_leaves() {
    assert_output("a int, s struct<x: int>, z int", "flatten", "a, s_x, z");
    assert_output("e struct<>", "flatten", "");
    assert_output(
        "s struct<l: array<struct<a: int>>, m: map<int, int>, v: variant>",
        "flatten; drop s_v",
        "s_l[{a}], s_m<key!, value>",
    );
    assert_output(
        "s struct<a: int comment '#2'> comment '#1'",
        "flatten",
        "s_a#2",
    );
}

#[test]
fn leaf_is_nullable_if_any_ancestor_is() {
    assert_output("s struct<a: int not null>", "flatten", "s_a");
    assert_output(
        "s struct<a: int not null, t: struct<b: int not null>> not null",
        "flatten",
        "s_a!, s_t_b",
    );
}

#[test]
fn options_control_names_and_depth() {
    for (options, expected) in [
        (Flatten::new().separator("+"), "id, u+n, u+g+x, u+g+y"),
        (
            Flatten::new().leaf_names(true).name("u.g.y", "why"),
            "id, n, x, why",
        ),
        (Flatten::new().max_depth(1), "id, u_n, u_g{x, y}"),
        (
            Flatten::new().name_with(|path| path.join("/").to_uppercase()),
            "ID, U/N, U/G/X, U/G/Y",
        ),
        (
            Flatten::new().path("u.g").name_with(|path| path.join("/")),
            "id, u{n, u/g/x, u/g/y}",
        ),
    ] {
        assert_output(USER, build_flatten(options), expected);
    }
}

#[test]
fn invalid_options_are_rejected() {
    assert_rejected(
        USER,
        build_flatten(Flatten::new().max_depth(0)),
        ErrorKind::Syntax,
    );
    assert_rejected(
        USER,
        build_flatten(Flatten::new().name("u.g", "g")),
        ErrorKind::Type,
    )
    .assert_path("u.g")
    .assert_message_contains("not a leaf");
    let failing = Flatten::new().try_name_with(|_| Err("no name"));
    assert_rejected(USER, build_flatten(failing), ErrorKind::Callback)
        .assert_path("id")
        .assert_message_contains("no name");
}

#[test]
fn path_limits_the_flattened_structs() {
    assert_output(USER, "flatten u.g", "id, u{n, g_x, g_y}");
    assert_output(
        "a struct<x: int>, b struct<x: int>",
        "flatten b",
        "a{x}, b_x",
    );
    assert_output(
        "l array<array<struct<a: int, b: struct<c: int>>>>",
        "flatten l",
        "l[[{a, b_c}]]",
    );
    for flag in ["flatten m", "flatten m.value"] {
        assert_output(
            "m map<int, struct<b: struct<c: int>>>",
            flag,
            "m<key!, value{b_c}>",
        );
    }
    assert_output(
        "g struct<g: struct<x: int>>, l array<struct<g: struct<y: int>>>",
        "flatten **.g",
        "g_g_x, l[{g_y}]",
    );
    assert_rejected(USER, "flatten id", ErrorKind::Type)
        .assert_path("id")
        .assert_message_contains("found int");
    assert_rejected(
        "m map<struct<s: struct<a: int>>, int>",
        "flatten m.key",
        ErrorKind::Type,
    )
    .assert_path("m.key");
}

#[test]
fn through_lists_produces_a_list_for_each_leaf() {
    let recipe = build_flatten(Flatten::new().through_lists(true));
    assert_output(
        "l array<struct<a: int not null, b: array<struct<c: int>>>> not null, n array<int>",
        recipe.clone(),
        "l_a[]!, l_b_c[[]]!, n[]",
    );
    assert_output(
        "l array<struct<a: int not null> not null>",
        recipe.clone(),
        "l_a[!]",
    );
    assert_output(
        "l array<struct<a: int comment '#3', b: int comment '#4'> comment '#2'> comment '#1'",
        recipe,
        "l_a[#3]#1, l_b[#4]",
    );
}

#[test]
fn collision_error_names_both_sources() {
    assert_rejected("a struct<b: int>, a_b int", "flatten", ErrorKind::Collision)
        .assert_path("a_b")
        .assert_message_contains("a.b and a_b")
        .assert_hint_setting(Setting::Separator)
        .assert_hint_setting(Setting::OnCollisionSuffix);
    assert_rejected("a_b int, a struct<b: int>", "flatten", ErrorKind::Collision)
        .assert_path("a.b")
        .assert_message_contains("a_b and a.b");
    let cities = "home struct<city: int>, work struct<city: int>";
    let recipe = build_flatten(Flatten::new().leaf_names(true));
    assert_rejected(cities, recipe, ErrorKind::Collision)
        .assert_path("work.city")
        .assert_message_contains("home.city and work.city");
    assert_output("a int, a int, s struct<x: int>", "flatten", "a, a, s_x");
}

#[test]
fn suffixes_do_not_take_existing_names() {
    let options = Flatten::new()
        .leaf_names(true)
        .on_collision(OnCollision::Suffix);
    assert_output(
        "s struct<x: int>, x int, t struct<x: int, x_2: int>",
        build_flatten(options),
        "x_3, x, x_4, x_2",
    );
}

#[test]
fn unflatten_nests_at_every_depth() {
    assert_output(
        "a_x int, z int, a_b_c int not null, _id int",
        build_unflatten("_"),
        "a{x, b{c!}!}!, z, _id",
    );
    assert_output(
        "l array<struct<`p.x`: int, `p.y`: int>>",
        build_unflatten("."),
        "l[{p{x, y}!}]",
    );
    assert_output("a___b int", build_unflatten("__"), "a{_b}!");
}

#[test]
fn unflatten_rejects_conflicts_and_missing_separator() {
    for ddl in ["a int, a_b int", "a_b int, a struct<c: int>"] {
        assert_rejected(ddl, build_unflatten("_"), ErrorKind::Collision)
            .assert_path("a")
            .assert_message_contains("a_b");
    }
    assert_rejected("a int", build_unflatten(""), ErrorKind::Syntax);
    assert_rejected("a int", "unflatten", ErrorKind::Syntax)
        .assert_hint_setting(Setting::Separator);
}
