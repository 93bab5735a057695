//! The steps that end a stage, and the resolution of types and keys.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use nestwright_schema_ops::annotation::{HIDDEN_KEYS_KEY, is_json};
use nestwright_schema_ops::plan::{MAX_PIVOT_KEYS, Note, Resolution, ScanKind, Stage};
use nestwright_schema_ops::text::{SPARK_SCHEMA_KEY, parse_ddl};
use nestwright_schema_ops::{
    ErrorKind, ExplodeOptions, Extra, Flatten, Parse, Pivot, Plan, Recipe, Setting,
};
use serde_json::json;

use crate::support::{
    ErrorAssertions, IntoRecipe, assert_output, assert_rejected, build_plan, build_schema,
    format_schema, parse_schema,
};

fn count_calls(plan: &Plan) -> usize {
    let count_stage_calls = |stage: &Stage| match stage {
        Stage::Transform(transform) => transform.calls.len(),
        _ => 0,
    };
    plan.stages().iter().map(count_stage_calls).sum()
}

#[test]
fn parse_replaces_text_at_any_depth_and_keeps_field_ids() {
    assert_output(
        "a string not null comment '#3', s struct<l: array<binary>>, n void",
        "parse-json a=struct<x: int, y: decimal(9,2)>, s.l=int, n=array<int>; flatten",
        "a_x, a_y:Decimal128(9, 2), s_l[], n[]",
    );
    assert_output("a string not null comment '#3'", "parse-json a=int", "a#3");
    assert_output("v variant", "parse-variant v=struct<x: int>", "v{x}");
}

#[test]
fn parse_rejects_other_types_and_map_keys() {
    assert_rejected("a int", "parse-json a=int", ErrorKind::Type).assert_path("a");
    assert_rejected(
        "m map<string, int>",
        "parse-json m.key=int",
        ErrorKind::Type,
    );
    assert_rejected("a string", "parse-json a=array<variant>", ErrorKind::Type);
    assert_rejected("a string", "parse-json a=int,a=int", ErrorKind::Ambiguous);
    assert_rejected("v variant", "parse-json v=int", ErrorKind::Type)
        .assert_hint_setting(Setting::Step("parse-variant"));
    assert_rejected("a string", "parse-variant a=int", ErrorKind::Type)
        .assert_hint_setting(Setting::Step("parse-json"));
    let keep_extra = Recipe::new().parse_json(Parse::new().path("a").extra(Extra::Keep));
    assert_rejected("a string", keep_extra, ErrorKind::Syntax);
}

#[test]
fn items_with_and_without_types_are_split() {
    let recipe = "parse-json a, `b,=`, c=map<string, int>, d, e".into_recipe();
    assert_eq!(
        recipe.to_json_with_placeholders()["steps"][0]["parse-json"],
        json!(["a", "`b,=`", {"path": "c", "type": "map<string, int>"}, "d", "e"])
    );
    let recipe = "pivot m=a:`b:c`: d.e ".into_recipe();
    assert_eq!(
        recipe.to_json_with_placeholders()["steps"],
        json!([{"pivot": [{"path": "m", "keys": ["a", "b:c", "d.e"]}]}])
    );
    assert_rejected("m map<string, int>", "pivot m=a::b", ErrorKind::Syntax);
    assert_rejected("m map<string, int>", "pivot m=a:a", ErrorKind::Syntax);
}

#[test]
fn to_json_annotates_its_result_and_skips_json_text() {
    let plan = build_plan("s struct<a: int> not null", "to-json s; to-json s");
    assert_eq!(format_schema(plan.output()), "s:Utf8!");
    assert!(is_json(plan.output().field(0)));
    assert_eq!(count_calls(&plan), 1);
    assert_rejected("s struct<a: int>", "to-json s,s.a", ErrorKind::Ambiguous);
}

#[test]
fn pivot_builds_a_nullable_field_for_each_key() {
    let entries = "l array<struct<v: int not null comment '#2', k: bigint, note: string>>";
    let pivot = Pivot::new("l").keys(["2", "1"]);
    let build_recipe = |pivot: &Pivot| Recipe::new().pivot(pivot.clone());
    assert_rejected(entries, build_recipe(&pivot), ErrorKind::NotFound)
        .assert_hint_setting(Setting::KeyField);
    let pivot = pivot.key_field("k").value_field("v");
    assert_rejected(entries, build_recipe(&pivot), ErrorKind::Mismatch)
        .assert_path("l.note")
        .assert_hint_setting(Setting::ExtraDrop);
    assert_output(entries, build_recipe(&pivot.extra(Extra::Drop)), "l{2, 1}");
    assert_output("l array<map<string, int>>", "pivot l=a", "l[{a}]");
    assert_output(
        "l array<void>, n void",
        "pivot l=a,n=b",
        "l{a:Null}, n{b:Null}",
    );
    assert_rejected("m map<string, int>", "pivot m=a,b", ErrorKind::NotFound);
    assert_rejected("l array<int>", "pivot l=a", ErrorKind::Type);
    assert_rejected("m map<struct<a: int>, int>", "pivot m=a", ErrorKind::Type);
}

#[test]
fn explode_zips_lists_unless_the_comma_is_part_of_a_name() {
    let lists = "a array<int>, b array<int>";
    assert_output(lists, "explode a,b", "a, b");
    assert_output(
        &format!("{lists}, `a,b` array<int>"),
        "explode a,b",
        "a[], b[], a,b",
    );
    assert_rejected(lists, "explode a,a", ErrorKind::Ambiguous);
    assert_rejected(lists, "explode *", ErrorKind::Ambiguous);

    let with_index = |name| Recipe::new().explode_with(ExplodeOptions::new(["a"]).index(name));
    assert_output(lists, with_index("i"), "a, b[], i:Int64");
    assert_rejected(lists, with_index("b"), ErrorKind::Collision);
}

#[test]
fn pushdown_removes_unread_calls_but_no_zipped_list() {
    let plan = build_plan(
        "a string, b string, c int",
        "parse-json a=int,b=int; keep b",
    );
    assert_eq!(count_calls(&plan), 1);
    assert_eq!(
        format_schema(plan.prune_input().unwrap().1.input()),
        "b:Utf8"
    );

    let plan = build_plan("a array<int>, b array<int>, c int", "explode a,b; keep a");
    assert_eq!(
        format_schema(plan.prune_input().unwrap().1.input()),
        "a[], b[]"
    );
}

#[test]
fn recipe_is_resolved_one_step_at_a_time() {
    let schema = parse_schema("id int, s struct<n: int, a_json: string, b_json: string>");
    let recipe = "rename s=t; parse-json t.*_json; pivot t.a_json".into_recipe();
    assert_eq!(
        recipe.plan(schema.clone()).unwrap_err().kind(),
        ErrorKind::Unresolved
    );

    let scan = recipe.plan_next_scan(schema.clone()).unwrap().unwrap();
    assert_eq!(
        format_schema(scan.plan.output()),
        "t{a_json:Utf8, b_json:Utf8}"
    );
    let types = parse_schema("a map<string, int>, b date");
    let results = scan
        .fields
        .iter()
        .zip(types.fields())
        .map(|(scanned, field)| {
            assert_eq!(scan.outputs.format_path(scanned.argument), scanned.path);
            (scanned.path.clone(), Resolution::Type(Field::clone(field)))
        });
    let recipe = recipe.resolve_next_step(results).unwrap();

    let scan = recipe.plan_next_scan(schema.clone()).unwrap().unwrap();
    assert_eq!((scan.step.number, scan.kind), (3, ScanKind::PivotKeys));
    let resolve_keys =
        |keys| recipe.resolve_next_step([("t.a_json".into(), Resolution::Keys(keys))]);
    let too_many_keys = (0..=MAX_PIVOT_KEYS).map(|key| key.to_string()).collect();
    assert_eq!(
        resolve_keys(too_many_keys).unwrap_err().kind(),
        ErrorKind::Limit
    );
    let text = resolve_keys(vec!["y".into(), "x".into()])
        .unwrap()
        .to_toml()
        .unwrap();

    let recipe = Recipe::from_toml(&text, |_| Err("no files")).unwrap();
    assert!(recipe.plan_next_scan(schema.clone()).unwrap().is_none());
    assert_eq!(
        format_schema(recipe.plan(schema).unwrap().output()),
        "id, t{n, a_json{x, y}, b_json:Date32}"
    );
}

#[test]
fn resolved_wildcard_applies_to_a_schema_with_some_of_its_matches() {
    let resolve = |steps: &str| {
        let resolution = Resolution::Type(Field::new("", DataType::Int32, true));
        let results = ["a", "b"].map(|path| (path.into(), resolution.clone()));
        let text = steps
            .into_recipe()
            .resolve_next_step(results)
            .unwrap()
            .to_toml()
            .unwrap();
        Recipe::from_toml(&text, |_| Err("no files")).unwrap()
    };
    assert_output("a string", resolve("parse-json *"), "a");
    assert_rejected("a string", resolve("parse-json a,b"), ErrorKind::NotFound);
}

#[test]
fn sensitive_path_before_the_step_that_creates_its_field_is_reported() {
    let parse = "parse-json p=struct<email: string>";
    assert_rejected(
        "p string",
        &*format!("drop-if-exists p.email; {parse}"),
        ErrorKind::Mismatch,
    )
    .assert_path("p.email");
    let plan = build_plan("p string", &*format!("drop-if-exists **.email; {parse}"));
    assert_eq!(plan.notes(), [Note::NotSearched { path: "p".into() }]);
    assert_rejected(
        "p struct<email: int>",
        "to-json p; drop-if-exists p.email",
        ErrorKind::Type,
    );
}

#[test]
fn wildcard_that_matches_a_hidden_key_is_rejected() {
    let build_field = |ddl: &str, keys: serde_json::Value| {
        let field = parse_ddl(ddl).unwrap().field(0).clone();
        field.with_metadata([(HIDDEN_KEYS_KEY, keys.to_string())])
    };
    let map = build_field(
        "m map<string, struct<n: int, x: int>>",
        json!({"*": {}, "Email": {}}),
    );
    let text = build_field("t string", json!({"a": {"phone": {}}}));
    let schema = build_schema([map.clone(), text]);
    let get_error_kind = |steps: &str| Some(steps.into_recipe().plan(schema.clone()).err()?.kind());
    for path in ["**.email", "*.email.n", "**.phone", "*.a.ph*", "t.x"] {
        let steps = format!("drop-if-exists {path}");
        assert_eq!(get_error_kind(&steps), Some(ErrorKind::Type), "{path}");
    }
    assert_eq!(get_error_kind("drop-if-exists **.n,**.other,*.phone"), None);
    assert_eq!(get_error_kind("drop m; drop-if-exists **.email"), None);

    let resolve = |steps: &str| {
        let results = [("p".into(), Resolution::Type(map.clone()))];
        steps.into_recipe().resolve_next_step(results).unwrap()
    };
    assert_rejected(
        "p string",
        resolve("parse-json p; drop-if-exists **.email"),
        ErrorKind::Type,
    );
    let recipe = resolve("parse-json p; drop-if-exists **.other");
    assert!(!recipe.to_toml().unwrap().contains("Email"));
    assert!(
        build_plan("p string", recipe)
            .output()
            .field(0)
            .metadata()
            .is_empty()
    );
}

#[test]
fn key_filter_selects_the_names_of_sensitive_wildcards() {
    assert!(
        "drop a; keep **.b"
            .into_recipe()
            .build_key_filter()
            .is_none()
    );
    let filter = "drop a,**.user.*mail"
        .into_recipe()
        .build_key_filter()
        .unwrap();
    assert_eq!(["a", "USER", "Email"].map(&*filter), [false, true, true]);
}

#[test]
fn parameter_columns_are_traced_until_a_step_converts_them() {
    let fields = ["day", "hour"].map(|name| Field::new(name, DataType::Utf8, true));
    let recipe = "explode l; rename day=d; cast hour=int"
        .into_recipe()
        .parameter_columns(fields);
    let plan = build_plan("l array<int>", recipe.clone());
    let parameters = [0, 1, 2].map(|index| plan.find_source_parameter(index));
    assert_eq!(parameters, [None, Some("day"), None]);
    assert_rejected("l array<int>, day int", recipe, ErrorKind::Collision);
}

#[test]
fn schema_metadata_describes_the_results() {
    let spark_field = |name, data_type| json!({"name": name, "type": data_type, "nullable": true, "metadata": {}});
    let spark_struct = |fields| json!({"type": "struct", "fields": fields});
    let spark_list = json!({"type": "array", "elementType": "integer", "containsNull": true});
    let spark = spark_struct(json!([
        spark_field("p", json!("string")),
        spark_field("l", spark_list)
    ]));
    let range = json!({"kind": "range", "name": "n", "start": 0, "stop": 2, "step": 1});
    let pandas = json!({"index_columns": [range], "columns": []});
    let metadata = [
        (SPARK_SCHEMA_KEY, spark.to_string()),
        ("pandas", pandas.to_string()),
    ];
    let schema =
        Arc::new(Schema::clone(&parse_schema("p string, l array<int>")).with_metadata(metadata));

    let parse = "parse-json p=struct<x: bigint>".into_recipe();
    assert_eq!(
        parse
            .plan(schema.clone())
            .unwrap()
            .get_lost_range_index_length(),
        None
    );
    let recipe = parse.explode_with(ExplodeOptions::new(["l"]).index("i"));
    let plan = recipe.plan(schema.clone()).unwrap();
    let parsed = spark_struct(json!([spark_field("x", json!("long"))]));
    let expected = [("p", parsed), ("l", json!("integer")), ("i", json!("long"))];
    let expected = spark_struct(
        expected
            .map(|(name, data_type)| spark_field(name, data_type))
            .into(),
    );
    assert_eq!(
        plan.output().metadata()[SPARK_SCHEMA_KEY],
        expected.to_string()
    );

    let plan = recipe
        .flatten(Flatten::new())
        .plan(schema)
        .unwrap()
        .with_range_index_column(2);
    assert_eq!(
        format_schema(plan.output()),
        "p_x:Int64, l, i:Int64, n:Int64"
    );
    let Some(Stage::Reshape(last_stage)) = plan.stages().last() else {
        panic!("the last stage is not a reshape");
    };
    let sources = last_stage
        .columns
        .iter()
        .map(|column| last_stage.inputs.format_path(column.anchor()));
    assert_eq!(sources.collect::<Vec<_>>(), ["p.x", "l", "i", "n"]);
}
