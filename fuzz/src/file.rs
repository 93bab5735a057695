//! The fuzz target for the rewrite of a whole Parquet file.

use std::sync::Arc;

use arrow_schema::Schema;
use bytes::Bytes;
use nestwright_parquet::{Control, Options, ParquetFile, Rewriter};
use nestwright_schema_ops::{Flatten, Recipe, quote_name};

/// The number of recipes that the first byte of an input selects from.
pub(crate) const RECIPE_COUNT: u8 = 8;

/// The index of the recipe that also changes the codec.
const RECOMPRESS_RECIPE_INDEX: u8 = 1;

/// Files with more rows are skipped. A few bytes can validly encode billions of nulls, which take
/// as long to decode, or to add a column to, as any other rows.
const MAX_ROW_COUNT: u64 = 100_000;

/// Checks that rewriting the file `bytes` neither panics nor hangs, and that if the input can be
/// decoded, the output can be too, and has the reported number of rows.
///
/// The first byte, which no reader checks, selects the recipe.
pub(crate) fn check_rewrite(bytes: &[u8]) {
    let Ok(input) = ParquetFile::open(Arc::new(Bytes::copy_from_slice(bytes))) else {
        return;
    };
    if input.num_rows() > MAX_ROW_COUNT {
        return;
    }
    let recipe_index = bytes[0] % RECIPE_COUNT;
    let Some(recipe) = build_recipe(recipe_index, input.schema()) else {
        return;
    };
    let Ok(plan) = recipe.plan(input.schema().clone()) else {
        return;
    };
    let mut options = Options::default();
    if recipe_index == RECOMPRESS_RECIPE_INDEX {
        options.compression = Some("zstd:1".parse().expect("the codec is valid"));
    }
    let Ok(rewriter) = Rewriter::new(&input, &plan, &options) else {
        return;
    };
    _ = rewriter.columns();
    _ = rewriter.build_in_place_footer();

    let control = Control {
        jobs: 1,
        ..Control::default()
    };
    let mut output = Vec::new();
    let Ok(summary) = rewriter.write(&mut output, &control) else {
        return;
    };
    if count_decoded_rows(&input).is_some() {
        let output = ParquetFile::open(Arc::new(Bytes::from(output))).expect("the output is valid");
        assert_eq!(count_decoded_rows(&output), Some(summary.rows));
    }
}

/// Returns the recipe `recipe_index` for `schema`, or `None` if `schema` has no fields.
fn build_recipe(recipe_index: u8, schema: &Schema) -> Option<Recipe> {
    let first_column = quote_name(schema.fields().first()?.name());
    let last_column = quote_name(schema.fields().last()?.name());
    let flatten = Recipe::new().flatten(Flatten::new());
    Some(match recipe_index {
        0 | RECOMPRESS_RECIPE_INDEX => flatten,
        2 => Recipe::new()
            .flatten(Flatten::new().through_lists(true))
            .field_ids_auto(),
        3 => Recipe::new().rename_regex("$", "_x"),
        4 => Recipe::new().add(format!("{first_column}.new"), "array<int>"),
        5 => flatten
            .add_default("new", "string", "x")
            .drop([&*first_column]),
        6 => Recipe::new().cast([(&*first_column, "string")]),
        _ => Recipe::new().explode(last_column),
    })
}

/// Decodes `file` and returns its number of rows, or `None` if decoding fails.
fn count_decoded_rows(file: &ParquetFile) -> Option<u64> {
    let mut row_count = 0;
    for batch in file.read_batches(1024).ok()? {
        row_count += batch.ok()?.num_rows() as u64;
    }
    Some(row_count)
}
