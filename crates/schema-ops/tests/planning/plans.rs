//! The structure of plans, and the diagnostics of recipes with several steps.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use nestwright_schema_ops::plan::{Expr, FieldIndex, Projection, Stage};
use nestwright_schema_ops::{Error, ErrorKind, Flatten, OnCollision, PositionalBindings, Recipe};
use serde_json::json;

use crate::support::{
    ErrorAssertions, IntoRecipe, assert_output, assert_rejected, build_plan, build_schema,
    format_schema, get_columns, parse_schema,
};

const MIXED: &str = "a int not null, s struct<b: int, t: struct<c: string>>, \
                     l array<struct<b: int, c: int>>, m map<int, struct<b: int>>";

#[test]
fn unchanged_subtree_is_one_input_node() {
    let plan = build_plan(
        MIXED,
        "rename s.b=x; rename l.b=y; rename l.y=b; rename m=n",
    );
    let [leaf, structure, list, map] = get_columns(&plan) else {
        panic!("expected 4 columns")
    };
    for node in [leaf, &structure.children()[1], list, map] {
        assert!(matches!(node.expr, Expr::Input(_)), "{node:?}");
    }
    assert!(Arc::ptr_eq(&leaf.field, &plan.input().fields()[0]));
    assert!(Arc::ptr_eq(&list.field, &plan.input().fields()[2]));
}

#[test]
fn struct_of_all_columns_is_not_an_input_node() {
    let plan = build_plan("a int", "nest s=*");
    let column = &get_columns(&plan)[0];
    assert!(matches!(column.expr, Expr::Struct { .. }));
    assert_eq!(column.anchor(), FieldIndex::ROW);
}

#[test]
fn null_struct_remains_null_when_edited() {
    let flags = "add n=struct<x: int>; add n.y=int default 1; cast n.x=bigint not null; \
                 nest g=n.y; copy n.g.y=z";
    assert_output("a int", flags, "a, n{x:Int64!, g{y}!}, z");
    let plan = build_plan("a int", flags);
    for node in &get_columns(&plan)[1..] {
        assert!(matches!(node.expr, Expr::Const { value: None, .. }));
    }
    assert_rejected(
        "a int",
        "add n=int; cast n=int not null",
        ErrorKind::Mismatch,
    )
    .assert_path("n")
    .assert_message_contains("always null");
}

#[test]
fn explode_is_a_separate_stage() {
    let plan = build_plan(MIXED, "drop a; explode l; flatten");
    let [
        Stage::Reshape(_),
        Stage::Explode(explode),
        Stage::Reshape(_),
    ] = plan.stages()
    else {
        panic!("unexpected stages: {:?}", plan.stages())
    };
    assert_eq!(explode.inputs.format_path(explode.lists[0]), "l");
    assert_eq!(build_plan(MIXED, "drop a; explode l").stages().len(), 2);
}

#[test]
fn pruned_plan_reads_only_the_fields_that_its_output_needs() {
    for (flags, expected_input) in [
        ("select s.t.c", "s{t{c:Utf8}}"),
        ("add s.n=int default 1; select s.n", "s{b}"),
        ("explode l; select a,l.c", "a!, l[{c}]"),
        ("explode l; select s.b", "s{b}, l[{b}]"),
        ("explode m; keep m.key", "m<key!, value{b}>"),
        (
            "cast a=bigint; explode l; explode m; keep l.c",
            "l[{c}], m<key!, value{b}>",
        ),
        ("copy s=n; explode l; select n.b,l", "s{b}, l[{b, c}]"),
    ] {
        let plan = build_plan(MIXED, flags);
        let (_, pruned) = plan.prune_input().unwrap();
        assert_eq!(format_schema(pruned.input()), expected_input, "{flags}");
        assert_eq!(pruned.output(), plan.output(), "{flags}");
    }
    let plan = build_plan(MIXED, "explode l; flatten");
    let (projection, _) = plan.prune_input().unwrap();
    assert_eq!(projection, Projection::All);
}

#[test]
fn projected_plan_reads_only_the_fields_that_the_projection_needs() {
    for (flags, index_path, expected_output, expected_input) in [
        ("cast a=bigint", &[0][..], "a:Int64!", "a!"),
        ("select a,s,l; explode l", &[1, 0], "s{b}", "s{b}, l[{b}]"),
        (
            "select m,l; explode l; rename l=k",
            &[0, 0, 1],
            "m<key!, value{b}>",
            "l[{b}], m<key!, value{b}>",
        ),
    ] {
        let mut projection = Projection::All;
        for &index in index_path.iter().rev() {
            projection = Projection::Children([(index, projection)].into());
        }
        let projected = build_plan(MIXED, flags).project_output(&mut projection);
        let (_, plan) = projected.unwrap().prune_input().unwrap();
        assert_eq!(format_schema(plan.output()), expected_output, "{flags}");
        assert_eq!(format_schema(plan.input()), expected_input, "{flags}");
    }
}

#[test]
fn geoparquet_bounding_box_is_pruned_by_field() {
    let metadata = json!({
        "primary_column": "g",
        "columns": {"g": {"covering": {"bbox": {"xmin": ["box", "x"]}}}},
    });
    let schema = parse_schema("g binary, box struct<x: int, y: int>, l array<int>");
    let schema = Schema::clone(&schema).with_metadata([("geo", metadata.to_string())]);
    let recipe = "drop g; explode l; select box.y".into_recipe();
    let plan = recipe.plan(Arc::new(schema)).unwrap();
    assert_eq!(format_schema(plan.stages()[0].output()), "box{y}, l[]");
    assert_eq!(format_schema(plan.output()), "y");
}

#[test]
fn recipe_equals_its_steps_planned_separately() {
    let steps = [
        "flatten",
        "flatten l",
        "rename **.b=B",
        "drop **.c",
        "keep s,l.*",
        "select *,l.b=k",
        "copy s.t=a",
        "nest g=a,s",
        "nest g=l.*",
        "add s.n=array<struct<c: int>>",
        "cast **.b=string",
        "field-ids auto",
        "explode l",
        "explode m",
        "rename-all upper",
    ]
    .map(IntoRecipe::into_recipe);
    let plan_output = |schema, recipe: &Recipe| Some(recipe.plan(schema).ok()?.output().clone());
    let mut success_count = 0;
    for number in 0..steps.len().pow(3) {
        let chain = [0, 1, 2].map(|digit| &steps[number / steps.len().pow(digit) % steps.len()]);
        let expected = chain.into_iter().try_fold(parse_schema(MIXED), plan_output);
        let recipe = chain.into_iter().cloned().fold(Recipe::new(), Recipe::then);
        success_count += usize::from(expected.is_some());
        assert_eq!(
            plan_output(parse_schema(MIXED), &recipe),
            expected,
            "{chain:?}"
        );
    }
    assert!(success_count > 1000);
}

#[test]
fn keys_sorted_flag_is_cleared_when_keys_change() {
    let key = Field::new_struct("key", parse_schema("a int, b int").fields().clone(), false);
    let value = Field::new("value", DataType::Int32, true);
    let schema = build_schema([Field::new_map("m", "entries", key, value, true, true)]);
    let has_sorted_keys = |flags: &str| {
        let plan = flags.into_recipe().plan(schema.clone()).unwrap();
        matches!(plan.output().field(0).data_type(), DataType::Map(_, true))
    };
    assert!(has_sorted_keys("rename m.key.a=z; cast m.value=string"));
    assert!(!has_sorted_keys("cast m.key.a=string"));
    assert!(!has_sorted_keys(
        "conform m map<struct<b: int, a: int>, int>"
    ));
}

#[test]
fn spark_metadata_determines_leaves_and_follows_renames() {
    let key = "org.apache.spark.sql.parquet.row.metadata";
    let build_spark_schema = |name: &str| {
        let field = json!({"name": name, "type": "variant", "nullable": true, "metadata": {}});
        json!({"type": "struct", "fields": [field]}).to_string()
    };
    let input = parse_schema("v struct<value: binary not null, metadata: binary not null>");
    let input = Schema::clone(&input).with_metadata([(key, build_spark_schema("v"))]);
    let recipe = "flatten; rename v=w; cast w=variant".into_recipe();
    let plan = recipe.plan(Arc::new(input)).unwrap();
    assert_eq!(plan.output().field(0).name(), "w");
    assert_eq!(plan.output().metadata()[key], build_spark_schema("w"));
}

/// Returns the step number and the path of each diagnostic of `error`.
fn list_error_locations(error: &Error) -> Vec<(usize, &str)> {
    error
        .mistakes()
        .iter()
        .map(|diagnostic| {
            let step_number = diagnostic.step.unwrap().number;
            (step_number, diagnostic.path.as_deref().unwrap())
        })
        .collect()
}

#[test]
fn errors_of_later_steps_are_reported_unless_they_depend_on_a_failed_step() {
    let recipe = Recipe::new()
        .rename([("aa", "x"), ("s.zz", "y")])
        .drop(["x"])
        .drop(["l.q"])
        .flatten(Flatten::new())
        .drop(["gone"])
        .cast([("a", "nonsense")]);
    let error = assert_rejected(MIXED, recipe, ErrorKind::NotFound);
    assert_eq!(
        list_error_locations(&error),
        [(1, "aa"), (1, "s.zz"), (3, "l.q"), (6, "a")]
    );
    let error = assert_rejected(
        "m map<int, array<struct<a: int>>>, l array<int>",
        "drop m.value.a; explode l; drop q",
        ErrorKind::Type,
    );
    assert_eq!(list_error_locations(&error), [(1, "m.value"), (3, "q")]);
}

/// Returns whether `steps` can be planned for both schemas with the same bindings.
#[track_caller]
fn is_consistent(steps: impl IntoRecipe, first_ddl: &str, second_ddl: &str) -> bool {
    let recipe = steps.into_recipe();
    let mut bindings = PositionalBindings::default();
    recipe
        .plan_with_bindings(parse_schema(first_ddl), &mut bindings)
        .unwrap();
    let result = recipe.plan_with_bindings(parse_schema(second_ddl), &mut bindings);
    if let Err(error) = &result {
        assert_eq!(error.kind(), ErrorKind::Disagreement);
    }
    result.is_ok()
}

#[test]
fn positional_steps_must_have_the_same_results_in_every_schema() {
    for (flags, first_ddl, second_ddl, expected) in [
        ("names x,y", "a int, b int", "a bigint, b int", true),
        ("names x,y", "a int, a int", "a bigint, a int", true),
        ("names x,y", "a int, b int", "a int, c int", false),
        (
            "select a,b; names x,y",
            "a int, b int",
            "b int, a int",
            true,
        ),
        (
            "cast s=struct<p: int, q: int>",
            "s struct<a: int, b: int>",
            "s struct<b: int, a: int>",
            false,
        ),
        ("field-ids auto", "a int", "a int, b int", true),
        ("field-ids auto", "a int", "b int, a int", false),
    ] {
        let actual = is_consistent(flags, first_ddl, second_ddl);
        assert_eq!(actual, expected, "{flags} for {second_ddl}");
    }
    let suffix = Recipe::new().flatten(Flatten::new().on_collision(OnCollision::Suffix));
    assert!(!is_consistent(
        suffix,
        "a struct<b: int>",
        "a struct<b: int>, a_b int"
    ));
}
