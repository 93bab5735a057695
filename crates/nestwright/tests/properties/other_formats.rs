//! Properties of rewriting Arrow IPC and JSON files.

use std::io::Cursor;

use arrow_array::RecordBatch;
use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::FileWriter;
use nestwright::{Error, Recipe, Rewrite};
use nestwright_testkit::{
    Rng, StepChain, Table, TestDirectory, TypeSet, for_each_seed, generate_batch, generate_schema,
};

use crate::fixtures::{assert_matches_model, pick_row_count};

/// Returns a directory with `input` in the file `input.arrow`, as two batches.
fn write_ipc_input(rng: &mut Rng, input: &RecordBatch) -> TestDirectory {
    let split_index = rng.usize(..=input.num_rows());
    let mut writer = FileWriter::try_new(Vec::new(), &input.schema()).unwrap();
    writer.write(&input.slice(0, split_index)).unwrap();
    let remaining_count = input.num_rows() - split_index;
    writer
        .write(&input.slice(split_index, remaining_count))
        .unwrap();
    let directory = TestDirectory::new();
    directory.write("input.arrow", writer.into_inner().unwrap());
    directory
}

/// Runs `rewrite` on the file `input_name` of `directory`, and returns the rows of its IPC output.
fn rewrite_to_table(
    rewrite: Rewrite,
    directory: &TestDirectory,
    input_name: &str,
) -> Result<Table, Error> {
    let output_path = directory.resolve_path("output.arrow");
    let rewrite = rewrite.jobs(1).overwrite(true);
    rewrite.run(directory.resolve_path(input_name), output_path)?;
    let reader = FileReader::try_new(Cursor::new(directory.read("output.arrow")), None).unwrap();
    let schema = reader.schema();
    let batches: Vec<_> = reader.map(Result::unwrap).collect();
    Ok(Table::from_batches(&schema, &batches))
}

/// Asserts that `chain` has its expected result for `input` in an IPC file.
pub(crate) fn assert_ipc_matches_model(rng: &mut Rng, input: &RecordBatch, chain: &StepChain) {
    let directory = write_ipc_input(rng, input);
    let output = rewrite_to_table(Rewrite::new(&chain.to_recipe()), &directory, "input.arrow");
    assert_matches_model(output, chain, &input.schema());
}

/// Writes `input` as JSON Lines, and asserts that the chain that `generate_chain` returns for the
/// rows of that file has its expected result.
pub(crate) fn assert_json_matches_model(
    rng: &mut Rng,
    input: &RecordBatch,
    generate_chain: impl FnOnce(&mut Rng, Table) -> StepChain,
) {
    let directory = write_ipc_input(rng, input);
    let [ipc_path, json_path] =
        ["input.arrow", "input.jsonl"].map(|name| directory.resolve_path(name));
    Rewrite::new(&Recipe::new())
        .jobs(1)
        .run(ipc_path, json_path)
        .unwrap();
    let rewrite_json = |recipe: &Recipe| {
        let rewrite = Rewrite::new(recipe).schema(input.schema());
        rewrite_to_table(rewrite, &directory, "input.jsonl")
    };
    let table =
        rewrite_json(&Recipe::new()).unwrap_or_else(|error| panic!("{error}\n{}", input.schema()));
    let chain = generate_chain(rng, table);
    assert_matches_model(rewrite_json(&chain.to_recipe()), &chain, &input.schema());
}

fn generate_input(rng: &mut Rng) -> RecordBatch {
    let schema = generate_schema(rng, TypeSet::Parquet);
    let row_count = pick_row_count(rng);
    generate_batch(rng, &schema, row_count)
}

#[test]
fn ipc_rewrite_matches_model() {
    for_each_seed(100, |rng| {
        let input = generate_input(rng);
        let chain = StepChain::new(rng, Table::from_batch(&input), TypeSet::Parquet);
        assert_ipc_matches_model(rng, &input, &chain);
    });
}

#[test]
fn json_rewrite_matches_model() {
    for_each_seed(100, |rng| {
        let input = generate_input(rng);
        assert_json_matches_model(rng, &input, |rng, table| {
            StepChain::new(rng, table, TypeSet::Parquet)
        });
    });
}
