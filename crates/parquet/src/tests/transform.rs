//! Tests of transform stages, in combination with each other and with explodes.

use nestwright_exec::ValueErrorKind;
use nestwright_schema_ops::{ExplodeOptions, OnInvalid, Parse, Pivot};

use super::*;
use crate::error::Error;
use crate::writer::Route::{Copy, Encode, Relevel};

const DDL: &str = "id int, text string, l array<struct<j:string,n:int>>, m map<string,string>";
const ROWS: &str = r#"
    {"id":1,"text":"{\"a\":1,\"b\":[\"x\",\"y\"],\"c\":{\"k\":2}}","l":[{"j":"[1]","n":1},null],"m":{"p":"{\"a\":1,\"b\":2}"}}
    {"id":2,"text":"null","l":[],"m":{"p":null,"q":"{\"b\":3}"}}
    {"id":3,"l":[{"n":2},{"j":"[2,3]"}],"m":{}}
    {"text":"{\"b\":[],\"c\":{}}"}
    {"id":5,"text":"{\"a\":4,\"b\":[null]}","l":[{"j":"[]"}]}"#;

/// Returns a file with [`ROWS`] in row groups of two rows.
fn write_input() -> Bytes {
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(2));
    write_batch(&parse_batch(parse_schema(DDL), ROWS), properties)
}

fn parse_field(recipe: Recipe, path: &str, data_type: &str) -> Recipe {
    recipe.parse_json(Parse::new().typed_path(path, data_type))
}

fn parse_text() -> Recipe {
    parse_field(
        Recipe::new(),
        "text",
        "struct<a:int,b:array<string>,c:map<string,int>>",
    )
}

#[test]
fn leaves_of_one_call_need_not_be_adjacent() {
    let recipe = parse_text().select(["text.b", "id", "text.a", "l"]);
    let input = write_input();
    check_recipe(&input, &recipe);
    assert_eq!(
        get_routes(&input, &recipe),
        [Encode, Copy, Encode, Copy, Copy]
    );
    let reports = compile_rewriter(&input, &recipe, &Options::default())
        .unwrap()
        .columns();
    assert_eq!(reports[2].source.as_deref(), Some("text"));
}

#[test]
fn siblings_of_an_argument_inside_a_list_are_copied() {
    let recipe = parse_field(Recipe::new().select(["l", "m"]), "l.j", "array<int>");
    let recipe = parse_field(recipe, "m.value", "struct<a:int,b:int>");
    let input = write_input();
    check_recipe(&input, &recipe);
    assert_eq!(
        get_routes(&input, &recipe),
        [Encode, Copy, Copy, Encode, Encode]
    );
}

#[test]
fn calls_read_the_results_of_earlier_calls() {
    let parse_values = || parse_field(Recipe::new(), "m.value", "struct<a:int,b:int>");
    for recipe in [
        parse_text().to_json(["text"]),
        parse_text()
            .to_json(["text.c"])
            .cast([("text.a", "string")]),
        parse_text()
            .drop(["text.a"])
            .add_default("text.z", "int", "7"),
        parse_text().pivot(Pivot::new("text.c").keys(["k", "other"])),
        parse_text().nullify(["text.c.value"]).to_json(["text.c"]),
        Recipe::new()
            .to_json(["l.j"])
            .nullify(["l.j"])
            .select(["l.j"]),
        parse_values().drop(["m.value.a"]).to_json(["m"]),
        parse_values().pivot(Pivot::new("m").keys(["q", "p"])),
        parse_field(
            parse_text().to_json(["l"]),
            "l",
            "array<struct<j:string,n:int>>",
        ),
    ] {
        check_recipe(&write_input(), &recipe.flatten(Default::default()));
    }
}

#[test]
fn calls_and_explodes_combine_in_any_order() {
    let explode_with_index = |path| ExplodeOptions::new([path]).index("i");
    for recipe in [
        parse_text().explode_with(explode_with_index("text.b")),
        parse_text().explode("text.c").explode("l"),
        parse_text()
            .explode("l")
            .explode_with(explode_with_index("text.b").drop_empty(true)),
        parse_text().explode("text.b").select(["id"]),
        parse_field(Recipe::new().explode("l"), "l.j", "array<int>").explode("l.j"),
        parse_field(Recipe::new(), "l.j", "array<int>")
            .explode("l")
            .to_json(["l"]),
        Recipe::new()
            .explode_with(explode_with_index("m"))
            .to_json(["i", "l"]),
    ] {
        check_recipe(&write_input(), &recipe);
    }
    let recipe = parse_text().explode("text.b").select(["id", "text.b"]);
    assert_eq!(get_routes(&write_input(), &recipe), [Relevel, Encode]);
}

/// Returns a file of `row_count` texts in two row groups. Those in `invalid_rows` are not JSON.
fn write_texts(row_count: usize, invalid_rows: &[usize], has_dictionary: bool) -> Bytes {
    let format_row = |row| match invalid_rows.contains(&row) {
        true => r#"{"text":"[","l":[1,2]}"#.to_owned(),
        false => format!(r#"{{"text":"[{}]","l":[1,2]}}"#, row % 7),
    };
    let json: String = (0..row_count).map(format_row).collect();
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(has_dictionary)
        .set_max_row_group_row_count(Some(row_count / 2));
    write_batch(
        &parse_batch(parse_schema("text string, l array<int>"), &json),
        properties,
    )
}

#[test]
fn error_has_the_path_and_the_first_invalid_row_of_the_file() {
    for has_dictionary in [false, true] {
        let input = write_texts(36_000, &[35_000, 35_999], has_dictionary);
        for recipe in [Recipe::new(), Recipe::new().explode("l")] {
            let error = rewrite_file(&input, &parse_field(recipe, "text", "array<int>"));
            let Err(Error::Value(error)) = error else {
                panic!("expected a value error");
            };
            assert_eq!((error.path(), error.row()), (Some("text"), Some(35_000)));
        }
    }
}

#[test]
fn each_invalid_value_is_counted_once_in_each_write() {
    let parse = Parse::new()
        .typed_path("text", "array<int>")
        .on_invalid(OnInvalid::Null);
    let recipe = Recipe::new().parse_json(parse);
    let input = write_texts(100, &[3, 4, 99], true);
    // The lengths of the parsed list are computed in a pass of their own.
    for recipe in [recipe.clone(), recipe.explode("text")] {
        let rewriter = compile_rewriter(&input, &recipe, &Options::default()).unwrap();
        for _ in 0..2 {
            let summary = rewriter
                .write(&mut Vec::new(), &Control::default())
                .unwrap();
            assert_eq!(summary.invalid_values, 3);
        }
    }
}

#[test]
fn call_whose_result_is_dropped_does_not_run() {
    let recipe = parse_field(Recipe::new(), "text", "array<int>").drop(["text"]);
    let input = write_texts(4, &[1], true);
    assert_eq!(get_routes(&input, &recipe), [Copy]);
    rewrite_file(&input, &recipe).unwrap();
}

#[test]
fn zipped_lists_of_unequal_lengths_are_an_error_with_the_row() {
    let ddl = "a array<int>, s struct<b:array<string>>";
    let equal_rows =
        r#"{"a":[1,2],"s":{"b":["x",null]}} {"a":[]} {"s":{"b":[]}} {"a":[3],"s":{"b":["y"]}}"#;
    let recipe = Recipe::new().explode_with(ExplodeOptions::new(["a", "s.b"]).index("i"));
    let output = check_recipe(&write_json_rows(ddl, equal_rows), &recipe);
    assert_eq!(
        read_rows(&output),
        "{a:1,s:{b:x},i:0} {a:2,s:{b:null},i:1} {a:null,s:null,i:null} {a:null,s:{b:null},i:null} \
         {a:3,s:{b:y},i:0}"
    );

    let batch = parse_batch(parse_schema(ddl), &format!(r#"{equal_rows} {{"a":[4]}}"#));
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(3));
    // The lengths are compared even if one list does not reach the output.
    let result = rewrite_file(&write_batch(&batch, properties), &recipe.drop(["s"]));
    assert!(matches!(
        result,
        Err(Error::Value(nestwright_exec::Error::Value {
            kind: ValueErrorKind::UnequalLengths,
            row: 4,
            ..
        }))
    ));
}
