//! Benchmarks of reshaping in memory. `cargo run --release -p nestwright-benches` prints the
//! results as Markdown tables.
//!
//! The samples of the compared operations are interleaved. Each result is the median time for one
//! batch, including the time to drop the output.

#![forbid(unsafe_code)]

mod data;

use std::hint::black_box;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use nestwright_exec::Reshaper;
use nestwright_schema_ops::{Flatten, Recipe};

use data::{BatchGenerator, ChildNulls, SHAPES, SMALL_SHAPE};

const ROW_COUNTS: [usize; 3] = [1_024, 8_192, 65_536];
const SAMPLE_COUNT: usize = 21;
const MIN_SAMPLE_DURATION: Duration = Duration::from_millis(2);

/// Returns the median duration of each of `operations`, in microseconds.
fn measure_microseconds<const N: usize>(operations: [&dyn Fn(); N]) -> [f64; N] {
    let iteration_counts = operations.map(calibrate_iteration_count);
    let mut samples = [[0.0; SAMPLE_COUNT]; N];
    for sample_index in 0..SAMPLE_COUNT {
        for (index, operation_samples) in samples.iter_mut().enumerate() {
            let iteration_count = iteration_counts[index];
            let duration = time_iterations(operations[index], iteration_count);
            operation_samples[sample_index] = duration.as_secs_f64() / f64::from(iteration_count);
        }
    }
    samples.map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        seconds[SAMPLE_COUNT / 2] * 1e6
    })
}

/// Returns the smallest power of two of iterations that take longer than [`MIN_SAMPLE_DURATION`].
fn calibrate_iteration_count(operation: &dyn Fn()) -> u32 {
    let mut iteration_count = 1;
    while time_iterations(operation, iteration_count) <= MIN_SAMPLE_DURATION {
        iteration_count *= 2;
    }
    iteration_count
}

fn time_iterations(operation: &dyn Fn(), iteration_count: u32) -> Duration {
    let start = Instant::now();
    for _ in 0..iteration_count {
        operation();
    }
    start.elapsed()
}

fn build_reshaper(recipe: &Recipe, batch: &RecordBatch) -> Reshaper {
    Reshaper::new(&recipe.plan(batch.schema()).unwrap())
}

/// Plans `recipe` now, and returns an operation that applies the plan to `batch`.
fn build_apply_operation(recipe: &Recipe, batch: RecordBatch) -> impl Fn() + use<> {
    let reshaper = build_reshaper(recipe, &batch);
    move || drop(black_box(reshaper.apply(black_box(&batch)).unwrap()))
}

/// Compares `flatten` with arrow-rs's `RecordBatch::normalize`.
fn benchmark_flatten() {
    println!("| Flatten | Child nulls | Rows | nestwright, µs | normalize, µs | Speedup |");
    println!("|---|---|--:|--:|--:|--:|");
    let recipe = Recipe::new().flatten(Flatten::new());
    for (child_nulls, label) in [
        (ChildNulls::Repeated, "repeated"),
        (ChildNulls::Independent, "independent"),
    ] {
        for shape in SHAPES {
            for row_count in ROW_COUNTS {
                let batch =
                    BatchGenerator::new(row_count, child_nulls).generate_nested_batch(shape);
                let first_rows = batch.slice(0, 100);
                assert_eq!(
                    build_reshaper(&recipe, &first_rows)
                        .apply(&first_rows)
                        .unwrap(),
                    first_rows.normalize("_", None).unwrap()
                );
                let flatten = build_apply_operation(&recipe, batch.clone());
                let normalize = || drop(black_box(black_box(&batch).normalize("_", None).unwrap()));
                let [flatten_micros, normalize_micros] =
                    measure_microseconds([&flatten, &normalize]);
                println!(
                    "| {} | {label} | {row_count} | {flatten_micros:.2} | {normalize_micros:.2} \
                     | {:.1} |",
                    shape.name,
                    normalize_micros / flatten_micros
                );
            }
        }
    }
}

/// Shows that the time to rename every field does not depend on the row count.
fn benchmark_rename() {
    let headers = ROW_COUNTS.map(|row_count| format!("{row_count} rows"));
    println!(
        "\n| Rename every field, µs | {} | Max / min |",
        headers.join(" | ")
    );
    println!("|---|--:|--:|--:|--:|");
    let recipe = Recipe::new().rename_regex("^", "new_");
    for shape in SHAPES {
        let operations = ROW_COUNTS.map(|row_count| {
            let mut generator = BatchGenerator::new(row_count, ChildNulls::Independent);
            build_apply_operation(&recipe, generator.generate_nested_batch(shape))
        });
        let [small, medium, large] = measure_microseconds(
            operations
                .each_ref()
                .map(|operation| operation as &dyn Fn()),
        );
        println!(
            "| {} | {small:.2} | {medium:.2} | {large:.2} | {:.2} |",
            shape.name,
            small.max(medium).max(large) / small.min(medium).min(large)
        );
    }
}

/// Measures `explode` for several list lengths.
fn benchmark_explode() {
    println!("\n| Explode with three other columns | Output rows | ns per row |");
    println!("|---|--:|--:|");
    for (row_count, max_length) in [(65_536, 2), (65_536, 8), (4_096, 200), (4, 500_000)] {
        let mut generator = BatchGenerator::new(row_count, ChildNulls::Independent);
        let batch = generator.generate_list_batch(max_length);
        let reshaper = build_reshaper(&Recipe::new().explode("list"), &batch);
        let count_output_rows = || {
            reshaper
                .batches(&batch)
                .map(|output| output.unwrap().num_rows())
                .sum::<usize>()
        };
        let [micros] = measure_microseconds([&|| _ = black_box(count_output_rows())]);
        let output_row_count = count_output_rows();
        println!(
            "| lists of up to {max_length} | {output_row_count} | {:.1} |",
            micros * 1e3 / output_row_count as f64
        );
    }
}

/// Measures casts between common types.
fn benchmark_cast() {
    println!("\n| Cast | To | ns per value |");
    println!("|---|---|--:|");
    let batch =
        BatchGenerator::new(65_536, ChildNulls::Independent).generate_nested_batch(SMALL_SHAPE);
    for (column, source_type, target_types) in [
        (
            "leaf0",
            "bigint",
            ["int", "double", "decimal(20,2)", "string"],
        ),
        (
            "leaf1",
            "string",
            ["int", "double", "decimal(20,2)", "binary"],
        ),
        (
            "leaf2",
            "double",
            ["int", "float", "decimal(20,2)", "string"],
        ),
    ] {
        for target_type in target_types {
            let recipe = Recipe::new().cast_lossy([(column, target_type)]);
            let [micros] = measure_microseconds([&build_apply_operation(&recipe, batch.clone())]);
            println!(
                "| {source_type} | {target_type} | {:.2} |",
                micros * 1e3 / batch.num_rows() as f64
            );
        }
    }
}

fn main() {
    benchmark_flatten();
    benchmark_rename();
    benchmark_explode();
    benchmark_cast();
}
