//! Properties of `parse-json` and `parse-variant` on random documents.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use nestwright::{Parse, Recipe, Reshaper, Resolve};
use nestwright_testkit::{
    DocumentEncoding, Documents, Rng, TypeSet, choose_one, for_each_seed, generate_documents,
};
use serde_json::Value;

use crate::fixtures::pick_row_count;
use crate::in_memory::assert_output_matches_model;
use crate::other_formats::{assert_ipc_matches_model, assert_json_matches_model};
use crate::parquet_files::{assert_rewrite_matches_model, write_with_random_properties};

const ENCODINGS: [DocumentEncoding; 2] = [DocumentEncoding::JsonText, DocumentEncoding::Variant];

fn generate_input(rng: &mut Rng, encodings: &[DocumentEncoding]) -> Documents {
    let encoding = choose_one(rng, encodings);
    let row_count = pick_row_count(rng);
    let has_mismatches = rng.bool();
    generate_documents(rng, encoding, row_count, has_mismatches)
}

#[test]
fn parsed_batch_matches_model() {
    for_each_seed(300, |rng| {
        let documents = generate_input(rng, &ENCODINGS);
        let chain = documents.generate_chain(rng, TypeSet::Arrow);
        assert_output_matches_model(rng, &documents.batch, &chain);
    });
}

#[test]
fn parsed_parquet_file_matches_model() {
    for_each_seed(200, |rng| {
        let documents = generate_input(rng, &ENCODINGS);
        let chain = documents.generate_chain(rng, TypeSet::Parquet);
        let input = write_with_random_properties(rng, &documents.batch);
        assert_rewrite_matches_model(rng, &input, &chain);
    });
}

#[test]
fn parsed_ipc_file_matches_model() {
    for_each_seed(50, |rng| {
        let documents = generate_input(rng, &ENCODINGS);
        let chain = documents.generate_chain(rng, TypeSet::Parquet);
        assert_ipc_matches_model(rng, &documents.batch, &chain);
    });
}

#[test]
fn parsed_json_file_matches_model() {
    for_each_seed(50, |rng| {
        let documents = generate_input(rng, &[DocumentEncoding::JsonText]);
        assert_json_matches_model(rng, &documents.text_batch, |rng, _| {
            documents.generate_chain(rng, TypeSet::Parquet)
        });
    });
}

#[test]
fn inferred_type_loses_no_value() {
    for_each_seed(200, |rng| {
        let encoding = choose_one(rng, &ENCODINGS);
        let row_count = pick_row_count(rng);
        let documents = generate_documents(rng, encoding, row_count, false);
        let input = &documents.batch;
        let split_index = rng.usize(..=row_count);
        let slices = [
            input.slice(0, split_index),
            input.slice(split_index, row_count - split_index),
        ];
        let recipe = documents.build_recipe(Parse::new().path(&documents.path));
        let saved_text = recipe.resolve(&slices).unwrap().to_toml().unwrap();
        let resolved = Recipe::from_toml(&saved_text, |_| Err("no files")).unwrap();

        let select = Recipe::new().select([&documents.path]);
        let actual = apply_recipe(resolved.then(select.clone()).to_json(["document"]), input);
        let texts = apply_recipe(select, &documents.text_batch);
        for row_index in 0..row_count {
            assert_eq!(
                parse_documents(actual.column(0), row_index),
                parse_documents(texts.column(0), row_index),
                "row {row_index} with\n{saved_text}"
            );
        }
    });
}

fn apply_recipe(recipe: Recipe, input: &RecordBatch) -> RecordBatch {
    let plan = recipe.plan(input.schema()).unwrap();
    Reshaper::new(&plan).apply(input).unwrap()
}

/// Parses the JSON text, or the list of texts, at `index` of `array`. Null members are removed.
fn parse_documents(array: &dyn Array, index: usize) -> Value {
    if array.is_null(index) {
        return Value::Null;
    }
    if let Some(lists) = array.as_list_opt::<i32>() {
        let texts = lists.value(index);
        return (0..texts.len())
            .map(|index| parse_documents(&texts, index))
            .collect();
    }
    remove_null_members(serde_json::from_str(array.as_string::<i32>().value(index)).unwrap())
}

fn remove_null_members(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(remove_null_members).collect(),
        Value::Object(members) => members
            .into_iter()
            .filter(|(_, member)| !member.is_null())
            .map(|(key, member)| (key, remove_null_members(member)))
            .collect(),
        scalar => scalar,
    }
}
