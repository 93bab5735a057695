//! The `select`, `copy`, `drop`, `keep`, `nest` and `explode` steps.

use nestwright_schema_ops::{ErrorKind, Recipe};

use crate::support::{ErrorAssertions, assert_output, assert_rejected};

const PEOPLE: &str = "name struct<first: int not null, last: int>, dob int";
const NESTED: &str = "l array<struct<a: int not null, b: int>>, m map<int, struct<x: int, y: int>>";

#[test]
fn select_extracts_fields_and_keeps_enclosing_lists_and_maps() {
    assert_output(PEOPLE, "select dob=born, name.first", "born, first");
    assert_output(PEOPLE, "select name.*,dob", "first, last, dob");
    assert_output(PEOPLE, "select **", "first, last, dob");
    assert_output(NESTED, "select l.a,m.value.y", "a[], y<key!, value>");
    assert_rejected(NESTED, "select m.key", ErrorKind::Type)
        .assert_path("m.key")
        .assert_hint_contains("explode");
    assert_rejected(PEOPLE, "select dob,name.last=dob", ErrorKind::Collision)
        .assert_message_contains("dob and name.last");
}

#[test]
fn field_ids_remain_unique() {
    let ddl = "s struct<a: int comment '#2'> comment '#1', b int comment '#3'";
    assert_output(ddl, "select s.a,s,b,b=c", "a#2, s{a}#1, b#3, c");
    assert_output(ddl, "copy s=t,b=b", "s{a#2}#1, b#3, t{a}");
}

#[test]
fn copy_appends_or_replaces_a_column() {
    assert_output(PEOPLE, "copy name.first=f; drop name", "dob, f");
    assert_output("a int, b string", "copy a=b,b=a", "a:Utf8, b");
    assert_output(
        "a int, b string",
        Recipe::new().with_column("A", "b").ignore_case(true),
        "A:Utf8, b:Utf8",
    );
    assert_rejected(PEOPLE, "copy name.*=x", ErrorKind::Collision)
        .assert_message_contains("name.first and name.last");
    assert_rejected("a int, a int, b int", "copy b=a", ErrorKind::Ambiguous).assert_path("a");
}

#[test]
fn drop_removes_structs_that_become_empty() {
    assert_output(PEOPLE, "drop name.first", "name{last}, dob");
    assert_output(PEOPLE, "drop name.*,name.first", "dob");
    assert_output(NESTED, "drop l.a,l.b,m.value.x", "m<key!, value{y}>");
    assert_output(
        "e struct<>, s struct<k: int, t: struct<k: int, v: int>>, k int",
        "drop **.k",
        "e{}, s{t{v}}",
    );
    assert_output(
        "s struct<m: map<int, int>, t: struct<a: int>>, z int",
        "drop s.**",
        "z",
    );
}

#[test]
fn drop_rejects_map_keys_and_whole_values() {
    assert_rejected(NESTED, "drop m.key", ErrorKind::Type).assert_path("m.key");
    for flag in ["drop m.value", "drop m.value.*"] {
        assert_rejected(NESTED, flag, ErrorKind::Type).assert_path("m.value");
    }
    assert_rejected(
        "m map<struct<a: int, b: int>, int>",
        "drop m.key.a",
        ErrorKind::Type,
    )
    .assert_path("m.key.a")
    .assert_message_contains("map key");
}

#[test]
fn keep_preserves_nesting_and_order() {
    assert_output(PEOPLE, "keep dob,name.last", "name{last}, dob");
    assert_output(PEOPLE, "keep name.last,name", "name{first!, last}");
    assert_output(NESTED, "keep m.value.y,l.a", "l[{a!}], m<key!, value{y}>");
    assert_rejected(NESTED, "keep m.key", ErrorKind::Type).assert_path("m.value");
}

#[test]
fn nest_creates_struct_at_position_of_first_member() {
    assert_output("a int, b int, c int, d int", "nest s=c,a", "b, s{c, a}!, d");
    assert_output("a int, b int", "nest a=a", "a{a}!, b");
    assert_output(NESTED, "nest p=l.*; keep l", "l[{p{a!, b}!}]");
    assert_rejected(PEOPLE, "nest s=dob,name.last", ErrorKind::Mismatch)
        .assert_path("name.last")
        .assert_message_contains("sibling of dob");
    assert_rejected(PEOPLE, "nest name=dob", ErrorKind::Collision);
    assert_rejected(NESTED, "nest s=m.value", ErrorKind::Type).assert_path("m.value");
}

#[test]
fn explode_replaces_list_with_its_element() {
    assert_output(
        NESTED,
        "explode l; explode m; flatten",
        "l_a, l_b, m_key, m_value_x, m_value_y",
    );
    assert_output(
        "s struct<l: array<array<int> not null> not null>",
        "explode s.l",
        "s{l[]}",
    );
    assert_output(
        "l array<int not null comment '#2'> comment '#1'",
        Recipe::new().explode_drop_empty("l"),
        "l!#2",
    );
    assert_rejected(
        "l array<struct<k: array<int>>>",
        "explode l.k",
        ErrorKind::Type,
    )
    .assert_path("l.k")
    .assert_hint_contains("explode l first");
    assert_rejected(PEOPLE, "explode name", ErrorKind::Type)
        .assert_path("name")
        .assert_message_contains("found struct");
    assert_rejected(NESTED, "explode *", ErrorKind::Ambiguous).assert_path("*");
}
