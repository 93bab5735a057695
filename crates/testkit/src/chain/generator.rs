//! Generates a random step, with its model, for a schema.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use fastrand::Rng;
use nestwright_schema_ops::value::EpochUnit;
use nestwright_schema_ops::{Conform, Extra, Flatten, MatchBy, OnCollision, Recipe, Style};

use super::field_info::{FieldInfo, format_path, list_fields};
use super::model_step::ModelStep;
use super::state::{Selection, StepGenerator};
use super::targets::{SchemaEvolver, randomize_cast_target};
use super::transformations::{
    generate_explode, generate_parse_json, generate_pivot, generate_to_json,
};
use crate::cell::{Cell, CellKind};
use crate::model::{FieldPath, FlattenOptions, HASH_KEY_VARIABLE};
use crate::random::{choose_one, one_in};
use crate::schemas::{TypeSet, generate_name, generate_nullable_field};
use crate::table::Table;

/// Returns a random step, or `None` if the schema has no field that the step applies to.
type GenerateStep = fn(&mut StepGenerator<'_>) -> Option<ModelStep>;

/// The generators with their relative frequencies. They must cover every registered step but
/// `parse-variant`, which [`Documents`](crate::Documents) generates together with its input.
const GENERATORS: &[(u8, GenerateStep)] = &[
    (4, generate_flatten),
    (2, generate_rename),
    (2, generate_cast),
    (1, generate_select),
    (1, generate_copy),
    (1, generate_drop),
    (1, generate_keep),
    (1, generate_nullify),
    (1, generate_hash),
    (1, generate_names),
    (1, generate_rename_all),
    (1, generate_nest),
    (1, generate_unflatten),
    (1, generate_add),
    (2, generate_conform),
    (1, generate_field_ids),
    (4, generate_explode),
    (3, generate_pivot),
    (2, generate_to_json),
    (2, generate_parse_json),
    (1, generate_epoch_cast),
    (1, generate_uuid_cast),
    (1, generate_colliding_rename),
];

/// Returns a random step for `table`, or `None` if the chosen kind does not apply.
///
/// New fields have types from `types`. `may_require` allows making a nullable field non-nullable.
pub(super) fn generate_step(
    rng: &mut Rng,
    table: &Table,
    types: TypeSet,
    may_require: bool,
) -> Option<ModelStep> {
    let mut weighted_generators = Vec::new();
    for &(weight, generate) in GENERATORS {
        weighted_generators.extend(std::iter::repeat_n(generate, weight.into()));
    }
    let generate = weighted_generators[usize::from(rng.u8(..weighted_generators.len() as u8))];
    generate(&mut StepGenerator {
        rng,
        prototype: &table.prototype,
        rows: &table.rows,
        fields: list_fields(&table.prototype),
        types,
        may_require,
    })
}

fn to_schema(row: &Cell) -> SchemaRef {
    let fields: Fields = row.children.iter().map(Cell::to_field).collect();
    Arc::new(Schema::new(fields))
}

/// Returns a step whose model applies `renames`, which are pairs of an old path and a new name.
fn build_rename_step(recipe: Recipe, renames: Vec<(FieldPath, String)>) -> ModelStep {
    ModelStep::new_rename(recipe, move |path| {
        let (_, name) = renames.iter().find(|(old_path, _)| old_path == path)?;
        Some(name.clone())
    })
}

fn generate_flatten(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let rng = &mut *generator.rng;
    let options = FlattenOptions {
        separator: choose_one(rng, &["_", "_", "__", "."]),
        leaf_names: one_in(rng, 5),
        max_depth: choose_one(rng, &[1, 2, 50, 50, 50]),
        through_lists: one_in(rng, 3),
    };
    // A chain has no name collisions, so suffixes must have no effect.
    let mut flatten = Flatten::new()
        .separator(options.separator)
        .max_depth(options.max_depth)
        .through_lists(options.through_lists)
        .on_collision(choose_one(rng, &[OnCollision::Error, OnCollision::Suffix]));
    flatten = if options.leaf_names && rng.bool() {
        flatten.name_with(|path| path[path.len() - 1].into())
    } else {
        flatten.leaf_names(options.leaf_names)
    };
    let is_whole_row = rng.bool();
    let field = generator
        .choose_field(|field| field.contains_struct() && field.path.is_empty() == is_whole_row)?;
    let mut parent_path = field.path;
    let mut selected_name = None;
    if !is_whole_row {
        flatten = flatten.path(format_path(&parent_path));
        // Otherwise the field itself remains, and the structs inside it are flattened.
        if !field.is_map_key_or_value
            && (field.cell.kind == CellKind::Struct || options.through_lists)
        {
            selected_name = parent_path.pop();
        }
    }
    Some(ModelStep::new(Recipe::new().flatten(flatten), move |row| {
        row.visit_structs(&parent_path, &|parent| {
            parent.flatten_fields(selected_name.as_deref(), &options);
        });
    }))
}

/// Generates `rename` or `rename-if-exists`.
fn generate_rename(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let paths = generator.choose_paths(|field| !field.is_map_key_or_value)?;
    let mut renames = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        // Taking the name of the next field produces swaps.
        let name = if generator.rng.bool() {
            paths[(index + 1) % paths.len()].last()?.clone()
        } else {
            generate_name(generator.rng)
        };
        renames.push((path.clone(), name));
    }
    let items = renames
        .iter()
        .map(|(path, name)| (format_path(path), name.clone()));
    let recipe = if generator.rng.bool() {
        Recipe::new().rename(items)
    } else {
        Recipe::new().rename_if_exists(items.chain([("absent".into(), "a".into())]))
    };
    Some(build_rename_step(recipe, renames))
}

fn generate_names(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let mut renames = Vec::new();
    for column in &generator.prototype.children {
        renames.push((vec![column.name.clone()], generate_name(generator.rng)));
    }
    let recipe = Recipe::new().names(renames.iter().map(|(_, name)| name));
    Some(build_rename_step(recipe, renames))
}

/// Generates `rename-all`, `rename-regex` or `rename-with`.
fn generate_rename_all(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let recipe = Recipe::new();
    Some(match generator.rng.u8(..5) {
        0 => ModelStep::new_rename(recipe.rename_all(Style::Upper), |path| {
            Some(path.last()?.to_uppercase())
        }),
        1 => ModelStep::new_rename(recipe.rename_all(Style::Lower), |path| {
            Some(path.last()?.to_lowercase())
        }),
        2 => ModelStep::new_rename(recipe.rename_regex("([a1])", "${1}_z"), |path| {
            Some(path.last()?.replace('a', "a_z").replace('1', "1_z"))
        }),
        // The model covers the names in which `sql` finds no change of case, no sign, no JSON syntax
        // and nothing to shorten.
        3 => {
            let is_modelled = |name: &str| {
                name.len() < 60
                    && !name.contains(['-', '[', '{', '\\'])
                    && !name.chars().skip(1).any(char::is_uppercase)
            };
            if !generator
                .fields
                .iter()
                .all(|field| is_modelled(&field.cell.name))
            {
                return None;
            }
            ModelStep::new_rename(recipe.rename_all(Style::Sql), |path| {
                let name = path.last()?.to_lowercase().replace('é', "e");
                let mut words: Vec<_> = name.split(['_', '.', '`', ' ', '"']).collect();
                words.retain(|word| !word.is_empty());
                let has_leading_digit = name.starts_with(char::is_numeric);
                let underscore_count = name.len() - name.trim_start_matches('_').len();
                Some(
                    "_".repeat(underscore_count + usize::from(has_leading_digit))
                        + &words.join("_"),
                )
            })
        }
        _ => ModelStep::new_rename(
            recipe.rename_with(|path| format!("{}{}", path[path.len() - 1], path.len())),
            |path| Some(format!("{}{}", path.last()?, path.len())),
        ),
    })
}

fn generate_cast(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let FieldInfo { path, cell, .. } =
        generator.choose_field(|field| !field.path.is_empty() && !field.is_map_key)?;
    let lossy = generator.rng.bool();
    let mut target = cell.clone();
    randomize_cast_target(generator.rng, &mut target);
    let items = [(format_path(&path), target.to_field().data_type().clone())];
    let recipe = if lossy {
        Recipe::new().cast_lossy(items)
    } else {
        Recipe::new().cast(items)
    };
    Some(ModelStep::new(recipe, move |row| {
        row.visit_path(&path, &|cell| cell.cast_to(&target, lossy));
    }))
}

fn generate_select(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let Selection { patterns, matches } = generator.choose_selection(|field| !field.is_map_key)?;
    let is_renamed = matches.len() == 1 && !patterns[0].contains('*') && generator.rng.bool();
    let new_name = is_renamed.then(|| generate_name(generator.rng));
    let columns = patterns.iter().map(|pattern| (pattern, new_name.as_ref()));
    let recipe = Recipe::new().select_as(columns);
    Some(ModelStep::new(recipe, move |row| {
        let extract_column = |path: &FieldPath| {
            let name = new_name.as_ref().unwrap_or(&path[path.len() - 1]);
            row.extract_field(path).with_name(name)
        };
        row.children = matches.iter().map(extract_column).collect();
    }))
}

fn generate_copy(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let path = generator.choose_paths(|field| !field.is_map_key)?.remove(0);
    let name = if one_in(generator.rng, 4) {
        let replaced_column = generator.rng.choice(&generator.prototype.children)?;
        replaced_column.name.clone()
    } else {
        generate_name(generator.rng)
    };
    if path == [name.as_str()] {
        return None;
    }
    Some(ModelStep::new_copy(path, name))
}

/// Generates `drop` or `drop-if-exists`.
fn generate_drop(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let selection = generator.choose_selection(|field| !field.is_map_key_or_value)?;
    let recipe = if generator.rng.bool() {
        Recipe::new().drop(selection.patterns)
    } else {
        let missing_paths = ["absent".into(), "**.absent*".into()];
        Recipe::new().drop_if_exists(selection.patterns.into_iter().chain(missing_paths))
    };
    Some(ModelStep::new_retain(recipe, move |path, cell| {
        !selection.matches.contains(path) && !cell.is_empty_struct()
    }))
}

fn generate_keep(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let selection = generator.choose_selection(|field| !field.is_map_key)?;
    let recipe = Recipe::new().keep(selection.patterns);
    Some(ModelStep::new_retain(recipe, move |path, _| {
        let mut kept_paths = selection.matches.iter();
        kept_paths.any(|kept| kept.starts_with(path) || path.starts_with(kept))
    }))
}

fn generate_nullify(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let Selection { patterns, matches } = generator.choose_selection(|field| !field.is_map_key)?;
    // A field inside another match keeps its nullability.
    let is_outermost = |path: &&FieldPath| {
        !matches
            .iter()
            .any(|other| other != *path && path.starts_with(other))
    };
    let paths: Vec<_> = matches.iter().filter(is_outermost).cloned().collect();
    let step = ModelStep::new(Recipe::new().nullify(patterns), move |row| {
        for path in &paths {
            row.visit_path(path, &Cell::nullify_value);
        }
    });
    Some(step.with_null_fields())
}

fn generate_hash(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let selection = generator.choose_selection(|field| field.cell.can_hash())?;
    let key = std::env::var(HASH_KEY_VARIABLE).expect("the tests run through Cargo");
    let recipe = Recipe::new().hash(selection.patterns, HASH_KEY_VARIABLE);
    Some(ModelStep::new(recipe, move |row| {
        for path in &selection.matches {
            row.visit_path(path, &|cell| cell.hash_values(&key));
        }
    }))
}

fn generate_nest(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let parent = generator
        .choose_field(|field| field.contains_struct())?
        .path;
    let paths = generator.choose_paths(|field| field.path[..field.path.len() - 1] == parent)?;
    let name = generate_name(generator.rng);
    let member_names: Vec<_> = paths.iter().flat_map(|path| path.last().cloned()).collect();
    let recipe = Recipe::new().nest(&name, paths.iter().map(|path| format_path(path)));
    Some(ModelStep::new(recipe, move |row| {
        row.visit_structs(&parent, &|cell| cell.nest_fields(&name, &member_names));
    }))
}

fn generate_unflatten(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let separator = choose_one(generator.rng, &["_", "__", "."]);
    let recipe = Recipe::new().unflatten(separator);
    Some(ModelStep::new(recipe, |row| {
        row.unflatten_fields(separator)
    }))
}

fn generate_add(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let constants = [
        (DataType::Int32, "-5"),
        (DataType::Utf8, "constant"),
        (DataType::Float64, "1.5"),
        (DataType::Boolean, "true"),
        (DataType::Date32, "2024-02-29"),
        (DataType::Decimal128(20, 2), "1.25"),
    ];
    let parent = generator.choose_field(|field| field.contains_struct())?;
    let name = format!("{}added", generate_name(generator.rng));
    let path = format_path(&parent.build_child_path(&name));
    let mut field = generate_nullable_field(generator.rng, generator.types, &name);
    let (constant_type, constant) = choose_one(generator.rng, &constants);
    let has_default = generator.rng.bool();
    let recipe = if has_default {
        field.set_data_type(constant_type.clone());
        Recipe::new().add_default(path, constant_type, constant)
    } else {
        Recipe::new().add(path, field.data_type().clone())
    };
    let mut new_cell = Cell::new_null(&field);
    new_cell.value = has_default.then(|| constant.to_owned());
    let step = ModelStep::new(recipe, move |row| {
        row.visit_structs(&parent.path, &|cell| cell.children.push(new_cell.clone()));
    });
    Some(step.with_null_fields())
}

fn generate_conform(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let rng = &mut *generator.rng;
    let has_field_ids = generator.fields[1..]
        .iter()
        .all(|field| field.cell.field_id.is_some() || field.is_map_key_or_value);
    let match_by_id = has_field_ids && rng.bool();
    let last_field_id = match_by_id.then(|| rng.i32(1..1_000_000) * 1000);
    let keep_extra = rng.bool();
    let mut target = generator.prototype.clone();
    let mut evolver = SchemaEvolver {
        rng,
        types: generator.types,
        last_field_id,
        may_require: generator.may_require,
    };
    evolver.evolve_children(&mut target);
    let options = Conform::new(to_schema(&target))
        .match_by(if match_by_id {
            MatchBy::Id
        } else {
            MatchBy::Name
        })
        .extra(if keep_extra { Extra::Keep } else { Extra::Drop });
    let step = ModelStep::new(Recipe::new().conform(options), move |row| {
        row.conform_to(&target, match_by_id, keep_extra);
    });
    Some(step.with_null_fields())
}

fn generate_field_ids(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let recipe = if generator.rng.bool() {
        Recipe::new().field_ids_auto()
    } else {
        let mut source = generator.prototype.clone();
        source.assign_field_ids();
        Recipe::new().field_ids_from(to_schema(&source))
    };
    Some(ModelStep::new(recipe, Cell::assign_field_ids))
}

/// Generates a cast between numbers and times.
fn generate_epoch_cast(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let source_types = [DataType::Int32, DataType::Int64, DataType::Date32].map(CellKind::Leaf);
    let FieldInfo { path, cell, .. } = generator
        .choose_field(|field| source_types.contains(&field.cell.kind) && !field.is_map_key)?;
    let (target_type, convert): (_, fn(&mut Cell)) = match cell.kind {
        CellKind::Leaf(DataType::Date32) => ("bigint", Cell::cast_date_to_epoch_seconds),
        _ => ("timestamp_ntz", Cell::cast_epoch_seconds),
    };
    let recipe = Recipe::new().cast_epoch([(format_path(&path), target_type)], EpochUnit::Second);
    Some(ModelStep::new(recipe, move |row| {
        row.visit_path(&path, &convert)
    }))
}

/// Generates a new field with the text of a UUID, a cast to `uuid`, and sometimes a cast back.
fn generate_uuid_cast(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let parent = generator.choose_field(|field| field.contains_struct())?;
    let name = format!("uuid{}", generator.rng.u32(..));
    let path = format_path(&parent.build_child_path(&name));
    let text = format!(
        "{:08X}-00ff-4Abc-8000-{:012x}",
        generator.rng.u32(..),
        generator.rng.u32(..)
    );
    let mut recipe = Recipe::new()
        .add_default(&path, "string", &text)
        .cast([(&path, "uuid")]);
    let mut new_cell = Cell::new_null(&Field::new(name, DataType::Utf8, true));
    new_cell.value = Some(text);
    new_cell.cast_to_uuid();
    if generator.rng.bool() {
        recipe = recipe.cast([(&path, "string")]);
        new_cell.cast_from_uuid();
    }
    Some(ModelStep::new(recipe, move |row| {
        row.visit_structs(&parent.path, &|cell| cell.children.push(new_cell.clone()));
    }))
}

/// Generates a `rename-regex` that keeps only the first character of each name, so that names collide.
fn generate_colliding_rename(_generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let recipe = Recipe::new().rename_regex_on_collision("(?s)^(.).+", "${1}", OnCollision::Suffix);
    Some(ModelStep::new(recipe, |row| {
        row.rename_with_suffixes(|name| &name[..name.ceil_char_boundary(1)]);
    }))
}
