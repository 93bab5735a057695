//! Generates the steps that end a stage: `explode`, `pivot`, `to-json` and `parse-json`.

use std::cell::RefCell;
use std::collections::BTreeSet;

use arrow_schema::{DataType, Field};
use nestwright_schema_ops::{ExplodeOptions, Extra, OnInvalid, Parse, Pivot, Recipe};

use super::field_info::{FieldInfo, format_path};
use super::model_step::ModelStep;
use super::state::StepGenerator;
use crate::cell::{Cell, CellKind, get_value_type};
use crate::model::{FieldPath, ParseOptions};
use crate::random::one_in;
use crate::schemas::generate_name;

/// Generates an `explode` of one list, of two lists, or of a list and a new copy of it.
pub(super) fn generate_explode(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let is_explodable = |field: &FieldInfo| field.cell.is_list_or_map() && !field.is_in_list;
    let mut paths = vec![generator.choose_field(is_explodable)?.path];
    let mut copy_step = None;
    match generator.rng.u8(..8) {
        0 => {
            let other =
                generator.choose_field(|field| is_explodable(field) && field.path != paths[0]);
            paths.push(other?.path);
        }
        1 | 2 => {
            let name = format!("copy{}", generator.rng.u32(..));
            copy_step = Some(ModelStep::new_copy(paths[0].clone(), name.clone()));
            paths.push(vec![name]);
        }
        _ => {}
    }
    let drop_empty = generator.rng.bool();
    let index_name = one_in(generator.rng, 3).then(|| generate_name(generator.rng));
    let mut options =
        ExplodeOptions::new(paths.iter().map(|path| format_path(path))).drop_empty(drop_empty);
    if let Some(name) = &index_name {
        options = options.index(name);
    }
    let recipe = Recipe::new().explode_with(options);
    Some(ModelStep::new_explode(recipe, paths, drop_empty, index_name).after(copy_step))
}

pub(super) fn generate_pivot(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let FieldInfo { path, cell, .. } = generator.choose_field(|field| {
        let entry = field.cell.children.first();
        field.cell.is_list_or_map()
            && entry.is_some_and(|entry| !entry.is_list_or_map() && entry.children.len() > 1)
    })?;
    let entry_fields = &cell.children[0].children;
    let mut pivot = Pivot::new(format_path(&path));
    let mut positions: Vec<_> = (0..entry_fields.len()).collect();
    if cell.kind != CellKind::Map {
        generator.rng.shuffle(&mut positions);
        pivot = pivot
            .key_field(&entry_fields[positions[0]].name)
            .value_field(&entry_fields[positions[1]].name);
    }
    let (key_index, value_index) = (positions[0], positions[1]);
    let CellKind::Leaf(key_type) = &entry_fields[key_index].kind else {
        return None;
    };
    if !get_value_type(key_type).is_string() && !get_value_type(key_type).is_integer() {
        return None;
    }

    let (mut keys, repeated_keys) = collect_keys(generator.rows, &path, key_index);
    let drop_extra = entry_fields.len() > 2 || keys.len() > 20 || !one_in(generator.rng, 3);
    if !one_in(generator.rng, 8) {
        keys.retain(|key| !repeated_keys.contains(key));
    }
    keys.push("unused key".into());
    generator.rng.shuffle(&mut keys);
    if drop_extra {
        keys.truncate(generator.rng.usize(1..6));
        pivot = pivot.extra(Extra::Drop);
    }
    let recipe = Recipe::new().pivot(pivot.keys(&keys));
    let step = ModelStep::new(recipe, move |row| {
        row.visit_path(&path, &|cell| {
            cell.pivot_entries((key_index, value_index), &keys, drop_extra);
        });
    });
    Some(step)
}

/// Returns the keys of the lists at `path` in `rows`, and those that one list repeats.
fn collect_keys(
    rows: &[Cell],
    path: &FieldPath,
    key_index: usize,
) -> (Vec<String>, BTreeSet<String>) {
    let sets = RefCell::new((BTreeSet::new(), BTreeSet::new()));
    for row in rows {
        row.clone().visit_path(path, &|list| {
            let (keys, repeated_keys) = &mut *sets.borrow_mut();
            let mut list_keys = BTreeSet::new();
            for key in list.list_keys(key_index).into_iter().flatten() {
                if !list_keys.insert(key) {
                    repeated_keys.insert(key.to_owned());
                }
                keys.insert(key.to_owned());
            }
        });
    }
    let (keys, repeated_keys) = sets.into_inner();
    (keys.into_iter().collect(), repeated_keys)
}

pub(super) fn generate_to_json(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    // A cell does not record whether a `Utf8` leaf is annotated as JSON.
    let field = generator.choose_field(|field| {
        let is_supported =
            field.cell.can_format_json() && field.cell.kind != CellKind::Leaf(DataType::Utf8);
        is_supported && !field.path.is_empty() && !field.is_map_key
    })?;
    let recipe = Recipe::new().to_json([format_path(&field.path)]);
    Some(ModelStep::new(recipe, move |row| {
        row.visit_path(&field.path, &Cell::convert_to_json);
    }))
}

/// Generates a `parse-json` of a string as a number. [`generate_documents`](crate::generate_documents)
/// covers the other types.
pub(super) fn generate_parse_json(generator: &mut StepGenerator<'_>) -> Option<ModelStep> {
    let field = generator.choose_field(|field| match &field.cell.kind {
        CellKind::Leaf(data_type) => get_value_type(data_type).is_string() && !field.is_map_key,
        _ => false,
    })?;
    let options = ParseOptions {
        drop_extra: false,
        null_invalid: generator.rng.bool(),
    };
    let parse = Parse::new().typed_path(format_path(&field.path), DataType::Int64);
    let target = Cell::new_null(&Field::new("", DataType::Int64, true));
    let recipe = Recipe::new().parse_json(with_parse_options(parse, options));
    Some(ModelStep::new(recipe, move |row| {
        row.visit_path(&field.path, &|cell| cell.parse_json(&target, options));
    }))
}

/// Returns `parse` with `options`.
pub(crate) fn with_parse_options(mut parse: Parse, options: ParseOptions) -> Parse {
    if options.drop_extra {
        parse = parse.extra(Extra::Drop);
    }
    if options.null_invalid {
        parse = parse.on_invalid(OnInvalid::Null);
    }
    parse
}
