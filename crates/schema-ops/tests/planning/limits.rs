//! The limits on depth and leaf count, and the cost of wide schemas.

use arrow_schema::{DataType, Field, SchemaRef};
use nestwright_schema_ops::plan::{MAX_DEPTH, MAX_LEAVES};
use nestwright_schema_ops::{Conform, ErrorKind, Flatten, OnCollision, Recipe};

use crate::support::{ErrorAssertions, IntoRecipe, assert_rejected, build_plan, build_schema};

fn build_wide_schema(column_count: usize) -> SchemaRef {
    let build_column = |index| Field::new(format!("c{index}"), DataType::Int32, true);
    build_schema((0..column_count).map(build_column))
}

/// Returns a schema of one leaf to which `wrap` was applied `level_count` times.
fn build_deep_schema(level_count: usize, wrap: fn(Field) -> Field) -> SchemaRef {
    let leaf = Field::new("x", DataType::Int32, true);
    build_schema([(0..level_count).fold(leaf, |inner, _| wrap(inner))])
}

#[track_caller]
fn assert_limit_error(recipe: &Recipe, schema: SchemaRef) {
    assert_eq!(recipe.plan(schema).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn structs_lists_and_maps_are_one_level_each() {
    let wrappers: [fn(Field) -> Field; 3] = [
        |inner| Field::new_struct("x", vec![inner], true),
        |inner| Field::new_list("x", inner, true),
        |inner| {
            let key = Field::new("key", DataType::Int32, false);
            Field::new_map("x", "entries", key, inner, false, true)
        },
    ];
    for wrap in wrappers {
        let deepest = build_deep_schema(MAX_DEPTH, wrap);
        let recipe = Recipe::new()
            .conform(Conform::new(deepest.clone()))
            .unflatten("_");
        let json = serde_json::to_string(&recipe).unwrap();
        let recipe: Recipe = serde_json::from_str(&json).unwrap();
        assert_eq!(recipe.plan(deepest.clone()).unwrap().output(), &deepest);
        assert_limit_error(&recipe.nest("s", ["x"]), deepest);
        assert_limit_error(&Recipe::new(), build_deep_schema(MAX_DEPTH + 1, wrap));
    }
}

#[test]
fn steps_cannot_exceed_the_limits() {
    let build_ddl = |part_count| format!("{} int", vec!["x"; part_count].join("_"));
    let unflatten = Recipe::new().unflatten("_");
    build_plan(&build_ddl(MAX_DEPTH + 1), unflatten.clone());
    for part_count in [MAX_DEPTH + 2, 100_000] {
        assert_rejected(&build_ddl(part_count), unflatten.clone(), ErrorKind::Limit)
            .assert_message_contains("50 levels");
    }
    let doubling = (0..40).fold(Recipe::new(), |recipe, _| {
        recipe.copy([("a", "b")]).nest("a", ["a", "b"])
    });
    assert_rejected("a int", doubling, ErrorKind::Limit).assert_message_contains("200000 leaves");
    let casts = (0..1000).fold(Recipe::new(), |recipe, _| {
        recipe.cast([("a", "string")]).cast([("a", "int")])
    });
    assert_rejected("a int", casts, ErrorKind::Limit)
        .assert_path("a")
        .assert_message_contains("converted");
}

#[test]
fn input_leaf_count_is_limited() {
    assert!(Recipe::new().plan(build_wide_schema(MAX_LEAVES)).is_ok());
    assert_limit_error(&Recipe::new(), build_wide_schema(MAX_LEAVES + 1));
    // Shared fields make this schema small in memory, although it has 2^40 leaves.
    let shared = build_deep_schema(40, |inner| Field::new_struct("x", vec![inner; 2], true));
    assert_limit_error(&Recipe::new(), shared);
}

/// An implementation that is quadratic in the number of columns would not finish.
#[test]
fn wide_schema_accepts_an_item_for_each_column() {
    const WIDTH: usize = 50_000;
    let join_items = |format_item: fn(usize) -> String| {
        (0..WIDTH).map(format_item).collect::<Vec<_>>().join(",")
    };
    let flags = format!(
        "rename {}; cast {}",
        join_items(|index| format!("C{index}=s_{index}")),
        join_items(|index| format!("s_{index}=bigint"))
    );
    let same_name = Flatten::new()
        .name_with(|_| "c".into())
        .on_collision(OnCollision::Suffix);
    let recipe = flags
        .into_recipe()
        .ignore_case(true)
        .unflatten("_")
        .flatten(same_name);
    let plan = recipe.plan(build_wide_schema(WIDTH)).unwrap();
    assert_eq!(plan.output().field(WIDTH - 1).name(), "c_50000");

    let flags = format!("drop {}", join_items(|index| format!("d{index}")));
    let error = flags
        .into_recipe()
        .plan(build_wide_schema(WIDTH))
        .unwrap_err();
    assert_eq!(error.mistakes().len(), WIDTH);
    assert!(error.to_string().ends_with("and 49980 more"));

    let flags = format!("drop {}", join_items(|index| format!("c{index}.*")));
    let columns = (0..WIDTH).map(|index| {
        let leaf = Field::new("x", DataType::Int32, true);
        Field::new_struct(format!("c{index}"), vec![leaf], true)
    });
    let plan = flags.into_recipe().plan(build_schema(columns)).unwrap();
    assert!(plan.output().fields().is_empty());
}
