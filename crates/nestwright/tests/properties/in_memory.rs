//! Properties of the in-memory back end.

use std::collections::HashSet;

use arrow_array::{Array, RecordBatch};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use nestwright::Reshaper;
use nestwright::plan::{Expr, Node};
use nestwright_testkit::{
    Rng, StepChain, Table, TypeSet, for_each_seed, generate_batch, generate_schema,
};

use crate::fixtures::{assert_matches_model, describe_case, pick_row_count, plan_chain};

/// Returns a random batch and a random chain of steps that is valid for its schema.
fn generate_case(rng: &mut Rng) -> (RecordBatch, StepChain) {
    let input_schema = generate_schema(rng, TypeSet::Arrow);
    let row_count = pick_row_count(rng);
    let input = generate_batch(rng, &input_schema, row_count);
    let chain = StepChain::new(rng, Table::from_batch(&input), TypeSet::Arrow);
    (input, chain)
}

/// Runs Arrow's full validation on `output`, and converts it to the model's representation.
fn validate_output(output: RecordBatch) -> Table {
    for column in output.columns() {
        column.to_data().validate_full().unwrap();
    }
    Table::from_batch(&RecordBatch::try_new(output.schema(), output.columns().to_vec()).unwrap())
}

#[test]
fn output_matches_model() {
    for_each_seed(600, |rng| {
        let (input, chain) = generate_case(rng);
        assert_output_matches_model(rng, &input, &chain);
    });
}

/// Asserts that `chain` has its expected result for `input`, as one batch and as two.
pub(crate) fn assert_output_matches_model(rng: &mut Rng, input: &RecordBatch, chain: &StepChain) {
    let reshaper = Reshaper::new(&plan_chain(chain, input.schema()));
    let output = reshaper.apply(input).map(validate_output);
    assert_matches_model(output, chain, &input.schema());

    let split_index = rng.usize(..=input.num_rows());
    let slices = [
        input.slice(0, split_index),
        input.slice(split_index, input.num_rows() - split_index),
    ];
    let batches: Result<Vec<_>, _> = slices
        .iter()
        .flat_map(|slice| reshaper.batches(slice))
        .collect();
    let output = batches.map(|batches| Table::from_batches(reshaper.schema(), &batches));
    assert_matches_model(output, chain, &input.schema());
}

#[test]
fn chain_equals_its_steps_applied_separately() {
    for_each_seed(300, |rng| {
        let (input, chain) = generate_case(rng);
        let stepwise_result = chain.steps.iter().try_fold(input.clone(), |current, step| {
            Reshaper::new(&step.plan(current.schema()).unwrap()).apply(&current)
        });
        if let Ok(stepwise_output) = &stepwise_result {
            assert_eq!(
                plan_chain(&chain, input.schema()).output(),
                stepwise_output.schema_ref(),
                "{}",
                describe_case(&chain, &input.schema())
            );
        }
        assert_matches_model(
            stepwise_result.map(validate_output),
            &chain,
            &input.schema(),
        );
    });
}

#[test]
fn error_reports_row_that_also_fails_in_isolation() {
    for_each_seed(300, |rng| {
        let (input, chain) = generate_case(rng);
        if chain.expected.is_none() {
            let reshaper = Reshaper::new(&plan_chain(&chain, input.schema()));
            let row_index = reshaper.apply(&input).unwrap_err().row().unwrap() as usize;
            let error = reshaper.apply(&input.slice(row_index, 1)).unwrap_err();
            assert_eq!(error.row(), Some(0));
        }
    });
}

/// Adds the addresses of the value and offset buffers of `data` and its descendants to `addresses`.
/// Skips unions and run-end arrays, which have no validity bitmap and may therefore be copied.
fn collect_buffer_addresses(data: &ArrayData, addresses: &mut HashSet<*const u8>) {
    if matches!(
        data.data_type(),
        DataType::Union(..) | DataType::RunEndEncoded(..)
    ) {
        return;
    }
    for buffer in data.buffers() {
        if !buffer.is_empty() {
            addresses.insert(buffer.as_ptr());
        }
    }
    for child in data.child_data() {
        collect_buffer_addresses(child, addresses);
    }
}

/// Returns whether neither `node` nor any of its descendants computes new values.
fn is_zero_copy(node: &Node) -> bool {
    !matches!(node.expr, Expr::Const { .. } | Expr::Call { .. })
        && node.children().iter().all(is_zero_copy)
}

#[test]
fn buffers_keep_their_addresses() {
    for_each_seed(300, |rng| {
        let (input, chain) = generate_case(rng);
        let plan = plan_chain(&chain, input.schema());
        // `conform` can make a dictionary required. Its masked null keys must then be replaced.
        let recipe = chain.to_recipe();
        if recipe.steps().iter().any(|step| step.name() == "conform") {
            return;
        }
        let Some(stage) = plan.as_reshape() else {
            return;
        };
        let Ok(output) = Reshaper::new(&plan).apply(&input) else {
            return;
        };

        let mut input_addresses = HashSet::new();
        for column in input.columns() {
            collect_buffer_addresses(&column.to_data(), &mut input_addresses);
        }
        let mut output_addresses = HashSet::new();
        for (node, column) in stage.columns.iter().zip(output.columns()) {
            if is_zero_copy(node) {
                collect_buffer_addresses(&column.to_data(), &mut output_addresses);
            }
        }
        assert!(
            output_addresses.is_subset(&input_addresses),
            "{}",
            describe_case(&chain, &input.schema())
        );
    });
}
